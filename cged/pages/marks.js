// Drawing marks and their reasons. Offsets count code points, as [...text] does.
// An edit is as in the JSON API. A mark is one error: the edits that share a fix_id.
const [DATA, STRINGS] = ["data", "strings"].map(id => JSON.parse(document.getElementById(id).textContent));
const MAX_LABEL_LENGTH = 6;
const MAX_LABELLED_LENGTH = 4; // some browsers cannot break a line under a label
const EXCERPT_RADIUS = 16;
const GRAPHEMES = new Intl.Segmenter("zh"), SENTENCES = new Intl.Segmenter("zh", { granularity: "sentence" });

// Text enters a page only as a text node or as an attribute's value.
function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(child => child || child === 0));
  return node;
}

const setChinese = node => Object.assign(node, { lang: "zh" });
const formatString = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name]);
const formatPercent = probability => `${Math.round(100 * probability)}%`;
const splitText = (text, segmenter = GRAPHEMES) => Array.from(segmenter.segment(text), part => part.segment);
const countCodePoints = text => [...text].length;
const getClassName = edit => edit.type + (edit.suggestion ? " suggestion" : "") + (edit.applied === false ? " unsure" : "");
const shiftEdit = (edit, shift) => ({ ...edit, start: edit.start + shift, end: edit.end + shift });
const sortEdits = edits =>
  edits.toSorted((a, b) => a.start - b.start || (b.type === "M") - (a.type === "M") || b.end - a.end);

function getBounds(edit, length = Infinity) {
  const clamp = offset => Math.max(0, Math.min(offset, length));
  return [clamp(edit.start - 1), clamp(edit.type === "M" ? edit.start - 1 : edit.end)];
}

// The marks of `edits` in reading order, each with its `parts` and the slice [left, right) that covers them.
function groupMarks(edits) {
  return [...Map.groupBy(sortEdits(edits), edit => edit.fix_id).values()].map(parts => {
    const offsets = parts.flatMap(part => getBounds(part));
    return { ...parts[0], parts, left: Math.min(...offsets), right: Math.max(...offsets) };
  });
}

// Errors are numbered and suggestions are lettered, so the last number is the error count.
function tagMarks(marks) {
  let errorCount = 0, suggestionCount = 0;
  for (const mark of marks) mark.tag = mark.suggestion ? String.fromCharCode(97 + (suggestionCount++ % 26)) : ++errorCount;
}

function getLabel(edit) {
  const graphemes = splitText({ R: "✕", W: "⇄" }[edit.type] ?? edit.answers[0] ?? "");
  const label = graphemes.length > MAX_LABEL_LENGTH ? [...graphemes.slice(0, MAX_LABEL_LENGTH - 1), "…"] : graphemes;
  return label.join("") + (edit.applied === false ? "?" : "");
}

// Shorter spans lie nearer to the text, and a span lies below every shorter one that it overlaps.
function assignLanes(edits, length) {
  const spans = edits.map(edit => {
    const [left, right] = getBounds(edit, length);
    return { edit, left, right, lane: 0 };
  });
  const depths = [];
  for (const span of spans.toSorted((a, b) => a.right - a.left - (b.right - b.left))) {
    for (let offset = span.left; offset < span.right; offset++) span.lane = Math.max(span.lane, depths[offset] ?? 0);
    for (let offset = span.left; offset < span.right; offset++) depths[offset] = span.lane + 1;
  }
  return spans;
}

function addLabels(content, spans) {
  const labels = spans.map(({ edit }) => {
    const node = createElement("span", getClassName(edit));
    Object.assign(node.dataset, { mark: edit.fix_id, label: edit.label ?? getLabel(edit), tag: edit.tag ?? "" });
    return node;
  });
  return labels.length ? createElement("ruby", "", content, createElement("rt", "", ...labels)) : content;
}

// Wrap `content`, the slice [start, end) of the text, in each of `spans`.
function wrapInSpans(content, spans, start, end) {
  return spans.toSorted((a, b) => a.lane - b.lane).reduce((inner, { edit, left, right, lane }, depth) => {
    const node = createElement("span", `mark ${getClassName(edit)}`, inner);
    node.classList.toggle("first", left === start);
    node.classList.toggle("last", right === end);
    node.classList.toggle("innermost", depth === 0);
    node.dataset.mark = edit.fix_id;
    node.style.setProperty("--lane", lane);
    return node;
  }, content);
}

// An edit may have its own `label`, which stands above it, and a `tag`, which follows the label.
function renderText(text, edits) {
  const characters = [...text], spans = assignLanes(edits, characters.length);
  const line = setChinese(createElement("div", "text"));
  line.style.setProperty("--lanes", spans.reduce((maximum, span) => Math.max(maximum, span.lane), 0));
  const spansByStart = Map.groupBy(spans, span => span.left), cuts = new Set([0, characters.length]);
  for (const { left, right } of spans) {
    const labelled = splitText(characters.slice(left, right).join("")).slice(0, MAX_LABELLED_LENGTH).join("");
    cuts.add(left).add(right).add(left + countCodePoints(labelled));
  }
  let active = [];
  [...cuts].sort((a, b) => a - b).forEach((start, index, sorted) => {
    const end = sorted[index + 1];
    const { insertions = [], ranges = [] } =
      Object.groupBy(spansByStart.get(start) ?? [], span => (span.right > start ? "ranges" : "insertions"));
    active = active.filter(span => span.right > start);
    for (const span of insertions) line.append(wrapInSpans(addLabels(wrapInSpans("", [span], start, start), [span]), active));
    if (end === undefined) return;
    active.push(...ranges);
    line.append(wrapInSpans(addLabels(characters.slice(start, end).join(""), ranges), active, start, end));
  });
  return line;
}

const getTaggedParts = mark => mark.parts.map(part => ({ ...part, tag: mark.tag }));

// `mark` with a few characters of its sentence on each side.
function renderExcerpt(characters, mark) {
  const getSlice = (start, end) => characters.slice(Math.max(start, 0), end).join("");
  // 字 stands for the mark, so that a sentence that ends beside it is not taken for its own.
  const before = splitText(splitText(getSlice(mark.left - 200, mark.left) + "字", SENTENCES).at(-1).slice(0, -1));
  const after = splitText(splitText("字" + getSlice(mark.right, mark.right + 200), SENTENCES)[0].slice(1).trimEnd());
  const prefix = (before.length > EXCERPT_RADIUS ? "…" : "") + before.slice(-EXCERPT_RADIUS).join("");
  const suffix = after.slice(0, EXCERPT_RADIUS).join("") + (after.length > EXCERPT_RADIUS ? "…" : "");
  const parts = mark.parts.map(part => shiftEdit(part, countCodePoints(prefix) - mark.left));
  return renderText(prefix + getSlice(mark.left, mark.right) + suffix, parts);
}

const sortReplacements = replacements => replacements.toSorted((a, b) => a.start - b.start || a.end - b.end);

// "个 → 本", "Remove 很" or "Insert 的", for the `replacements` that make one fix.
function describeFix(characters, replacements) {
  const sorted = sortReplacements(replacements), start = sorted[0].start;
  let offset = start, after = "";
  for (const replacement of sorted) {
    after += characters.slice(offset, replacement.start).join("") + replacement.text;
    offset = Math.max(offset, replacement.end);
  }
  const before = characters.slice(start, offset).join("");
  return before && after ? `${before} → ${after}` : before ? `${STRINGS.remove} ${before}` : `${STRINGS.insert} ${after}`;
}

function describeMark(characters, mark) {
  if (mark.parts.some(part => part.type !== "R" && !part.answers.length)) {
    return characters.slice(mark.left, mark.right).join("") || STRINGS.something_missing;
  }
  const fix = describeFix(characters, mark.parts.map(part => {
    const [start, end] = getBounds(part);
    return { start, end, text: part.type === "R" ? "" : part.answers[0] };
  }));
  return mark.applied ? fix : formatString(STRINGS.perhaps, { fix });
}

function renderProbability(name, probability) {
  if (probability === null) return null;
  const bar = createElement("i");
  bar.style.setProperty("--ratio", formatPercent(probability));
  return createElement("span", "", `${name} ${formatPercent(probability)}`, bar);
}

function renderReason(characters, mark) {
  const kind = (mark.kind !== "other" && STRINGS.kinds[mark.kind]) || STRINGS.types[mark.type];
  const alternatives = mark.alternatives.filter(({ replacements }) => replacements.length).map(({ replacements, probability }) =>
    `${describeFix(characters, replacements)} (${formatPercent(probability)})`);
  const reason = createElement("li", `reason ${getClassName(mark)}`,
    createElement("p", "heading",
      createElement("span", "number", mark.tag),
      setChinese(createElement("span", "change", describeMark(characters, mark))),
      createElement("span", "kind", mark.suggestion ? `${STRINGS.suggestion} · ${kind}` : kind),
      !DATA.isAnnotation && createElement("span", "note probabilities",
        renderProbability(STRINGS.error_probability, mark.probability),
        renderProbability(STRINGS.fix_probability, mark.fix_probability))),
    mark.explanation && createElement("p", "explanation", mark.explanation),
    alternatives.length > 0 && createElement("p", "note alternatives", STRINGS.alternatives + alternatives.join("; ")));
  reason.dataset.mark = mark.fix_id;
  return reason;
}

// A marked `line` beside its `reasons`. Pointing at a mark or at its reason highlights both.
function renderParagraph(line, reasons, uncheckedReason) {
  const notice = uncheckedReason && createElement("li", "unchecked", STRINGS.unchecked[uncheckedReason] ?? uncheckedReason);
  const paragraph = createElement("div", "paragraph", line, createElement("ol", "reasons", notice, ...reasons));
  function highlightMark(target) {
    const id = target?.closest("[data-mark]")?.dataset.mark;
    for (const node of paragraph.querySelectorAll(".mark, .reason")) node.classList.toggle("current", node.dataset.mark === id);
  }
  for (const name of ["pointerover", "focusin"]) paragraph.addEventListener(name, event => highlightMark(event.target));
  for (const name of ["mouseleave", "focusout"]) paragraph.addEventListener(name, () => highlightMark(null));
  return paragraph;
}
