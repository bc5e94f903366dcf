// A paragraph is {text, characters, marks}. A mark's `fixes` are its own and then its alternatives,
// each a list of replacements. Its `decision` is the index of the accepted fix, REJECTED or undefined.
const REJECTED = -1;
const CONTEXT_LENGTH = 3;

const isAccepted = mark => mark.decision >= 0;
const getAcceptedReplacements = paragraph =>
  paragraph.marks.filter(isAccepted).flatMap(mark => mark.fixes[mark.decision].map(replacement => ({ ...replacement, mark })));

function isFixBlocked(replacements, paragraph) {
  return getAcceptedReplacements(paragraph).some(other => replacements.some(({ start, end }) =>
    (start < other.end && other.start < end) || (start === other.start && end === other.end)));
}

// A mark is "replaced" while another mark's accepted fix covers it.
function getState(mark, paragraph) {
  if (mark.decision !== undefined) return isAccepted(mark) ? "accepted" : "rejected";
  const spans = mark.parts.map(part => getBounds(part)).map(([start, end]) => ({ start, end }));
  return isFixBlocked([...spans, ...mark.fixes[0]], paragraph) ? "replaced" : "open";
}

function shiftResultEdit(edit, shift) {
  return {
    ...shiftEdit(edit, shift),
    replacement: edit.replacement && shiftEdit(edit.replacement, shift),
    alternatives: edit.alternatives.map(other => ({ ...other, replacements: other.replacements.map(one => shiftEdit(one, shift)) })),
  };
}

// Split `result` after each line break that no mark or fix crosses.
function splitResult({ text, edits }) {
  const characters = [...text], marks = groupMarks(edits), crossed = new Set(), lines = [];
  for (const { left, right, alternatives } of marks) {
    const offsets = [left, right, ...alternatives.flatMap(other => other.replacements.flatMap(({ start, end }) => [start, end]))];
    for (let offset = Math.min(...offsets); offset < Math.max(...offsets); offset++) crossed.add(offset);
  }
  for (let start = 0, end = 0; end <= characters.length; end++) {
    if (end < characters.length && (characters[end] !== "\n" || crossed.has(end))) continue;
    const own = marks.filter(({ left }) => start <= left && left <= end).flatMap(mark => mark.parts);
    lines.push({ text: characters.slice(start, end).join(""), edits: own.map(edit => shiftResultEdit(edit, -start)) });
    start = end + 1;
  }
  return lines;
}

// A mark's `name` is the one that /api/v1/word/marked takes.
function createParagraph({ text, edits, unchecked_reason }, index) {
  const characters = [...text], marks = groupMarks(edits);
  for (const mark of marks) {
    const own = mark.parts.map(part => part.replacement);
    mark.fixes = [own.includes(null) ? [] : own, ...mark.alternatives.map(other => other.replacements)];
    mark.name = [index + 1, mark.start, mark.end, mark.type].join("-");
    mark.signature = {
      change: JSON.stringify([characters.slice(mark.left, mark.right), mark.parts.map(part => part.answers[0] ?? part.type)]),
      before: characters.slice(Math.max(mark.left - CONTEXT_LENGTH, 0), mark.left).join(""),
      after: characters.slice(mark.right, mark.right + CONTEXT_LENGTH).join(""),
    };
  }
  return { text, characters, marks, uncheckedReason: unchecked_reason };
}

// Whether two signatures are the same mark in two versions of a text, of which one side may be edited.
function isSameMark(first, second) {
  const equalSides = ["before", "after"].filter(side => first[side] === second[side]);
  return first.change === second.change && (equalSides.length === 2 || equalSides.some(side => first[side].length > 1));
}

// The text of `paragraph` with its accepted fixes, and the edits to draw on it.
function applyDecisions(paragraph, isVisible = () => true) {
  const shifts = [], edits = [];
  let text = "", offset = 0, shift = 0;
  for (const { start, end, text: fix, mark } of sortReplacements(getAcceptedReplacements(paragraph))) {
    const length = countCodePoints(fix), { fix_id, tag } = mark;
    text += paragraph.characters.slice(offset, start).join("") + fix;
    edits.push({ type: "accepted", start: start + shift + 1, end: start + shift + length, label: "✓", fix_id, tag });
    shift += length - (end - start);
    shifts.push({ end, shift });
    offset = end;
  }
  for (const part of paragraph.marks.filter(mark => isVisible(mark) && getState(mark, paragraph) === "open").flatMap(getTaggedParts)) {
    edits.push(shiftEdit(part, shifts.findLast(({ end }) => end <= getBounds(part)[0])?.shift ?? 0));
  }
  return { text: text + paragraph.characters.slice(offset).join(""), edits };
}
