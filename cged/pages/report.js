const PAGE_SIZE = 50, form = document.querySelector("form"), fields = form.elements;
const browse = document.getElementById("browse"), listTitle = document.getElementById("list");
const parseEdits = edits => edits?.map(([start, end, type, answers, verdict]) => ({ start, end, type, answers, verdict }));
const units = DATA.units.map(([id, text, sides]) => ({
  id, text, sides: sides.map(([gold, run]) => ({ gold: parseEdits(gold), run: parseEdits(run) })),
}));
const listEdits = ({ gold, run }) => [...gold, ...(run ?? [])];
const serializeEdits = edits => JSON.stringify(edits && sortEdits(edits).map(edit => [edit.start, edit.end, edit.type, edit.answers]));

// A run is never compared with itself.
function getOtherRun() {
  if (fields.other.value === fields.run.value) fields.other.value = (Number(fields.run.value) + 1) % DATA.names.length;
  return fields.other.value;
}

function createOutcomeFilter() {
  const runIndex = fields.run.value, other = getOtherRun(), type = fields.type.value;
  const filterByType = edits => edits?.filter(edit => !type || edit.type === type);
  const hasType = unit => !type || filterByType(listEdits(unit.sides[runIndex])).length > 0;
  const hasVerdict = verdict => unit => filterByType(listEdits(unit.sides[runIndex])).some(edit => edit.verdict === verdict);
  const createWinFilter = (winner, loser) => {
    const ids = new Set(DATA.better[`${winner}>${loser}`]?.[type]);
    return unit => ids.has(unit.id);
  };
  return {
    all: hasType,
    missed: hasVerdict("missed"),
    false_alarm: hasVerdict("false_alarm"),
    wrong_answer: hasVerdict("wrong_answer"),
    flagged: unit => !unit.sides[runIndex].gold.length && unit.sides[runIndex].run?.length !== 0 && hasType(unit),
    right: unit => unit.sides[runIndex].run && listEdits(unit.sides[runIndex]).every(edit => edit.verdict === "right") && hasType(unit),
    left_out: unit => !unit.sides[runIndex].run && hasType(unit),
    differs: unit => serializeEdits(filterByType(unit.sides[runIndex].run)) !== serializeEdits(filterByType(unit.sides[other].run)),
    better: createWinFilter(runIndex, other),
    worse: createWinFilter(other, runIndex),
  }[fields.outcome.value];
}

function matchesQuery({ id, text, sides }, query) {
  const answers = () => sides.flatMap(listEdits).flatMap(edit => edit.answers);
  return !query || [id, text, ...answers()].some(part => part.includes(query));
}

function renderRow(name, text, edits, getSign) {
  const label = createElement("p", "note", name);
  if (!edits) return createElement("div", "row", label, createElement("p", "note", STRINGS.outcomes.left_out));
  const line = renderText(text, edits.filter(edit => edit.start).map(edit => ({
    ...edit, label: ("MS".includes(edit.type) ? edit.answers.join("/") : "") || edit.type, tag: getSign(edit),
  })));
  // The 2014 edition gives a type, and no offsets.
  for (const edit of edits.filter(edit => !edit.start)) {
    line.append(createElement("span", `unplaced inked ${edit.type}`, `${STRINGS.lettered[edit.type]} ${getSign(edit)}`));
  }
  return createElement("div", "row", label, line);
}

// With F0.5, each run is judged by the reference that suits it best.
function renderUnit({ id, text, sides }) {
  const selected = Number(fields.run.value), getMissedSign = edit => (edit.verdict === "missed" ? STRINGS.signs.missed : "");
  const isShared = sides.every(side => serializeEdits(side.gold) === serializeEdits(sides[0].gold));
  const unit = createElement("article", "unit", createElement("h3", "", id));
  sides.forEach(({ gold, run }, runIndex) => {
    if (!isShared || runIndex === 0) unit.append(renderRow(STRINGS.gold, text, isShared ? sides[selected].gold : gold, getMissedSign));
    unit.append(renderRow(DATA.names[runIndex], text, run, edit => STRINGS.signs[edit.verdict]));
    unit.lastChild.classList.toggle("selected", runIndex === selected);
  });
  return unit;
}

// One page at a time keeps a large report quick.
function renderUnits() {
  const list = DATA.lists[fields.list.value], query = fields.query.value.trim();
  const matches = (list ? list.rows.map(index => units[index]) : units).filter(createOutcomeFilter()).filter(unit => matchesQuery(unit, query));
  const pages = Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
  const page = Math.min(Math.max(parseInt(fields.page.value) || 1, 1), pages), skipped = (page - 1) * PAGE_SIZE;
  const shown = matches.slice(skipped, skipped + PAGE_SIZE);
  fields.page.value = page;
  fields.other.hidden = !(fields.outcome.value in STRINGS.contrasts);
  document.querySelector("main").replaceChildren(...shown.map(renderUnit));
  listTitle.hidden = !list;
  if (list) {
    const outside = list.outside ? formatString(STRINGS.outside, list) : "";
    listTitle.firstChild.textContent = `${list.title}: ${formatString(STRINGS.counted, { ...list, units: list.rows.length })} ${outside}`;
  }
  const range = { first: shown.length ? skipped + 1 : 0, last: skipped + shown.length, total: matches.length };
  document.getElementById("printed-range").textContent = formatString(STRINGS.printed_range, range);
  for (const { children: [previous, next, status] } of document.querySelectorAll(".pager")) {
    previous.disabled = page === 1;
    next.disabled = page === pages;
    status.textContent = formatString(STRINGS.range, range);
  }
}

form.addEventListener("input", () => { fields.page.value = 1; });
const setFilters = bindFormToUrl(form, renderUnits);

function navigateTo(filters) {
  setFilters(filters);
  browse.scrollIntoView();
}

document.addEventListener("click", event => {
  const { filters, step } = event.target.dataset;
  if (step) navigateTo({ page: Number(fields.page.value) + Number(step) });
  if (!filters) return;
  event.preventDefault();
  navigateTo({ query: "", outcome: "all", type: "", list: "", page: 1, ...JSON.parse(filters) });
  browse.focus();
});
listTitle.querySelector("button").addEventListener("click", () => setFilters({ list: "", page: 1 }));
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach(part => { part.open = true; }));
