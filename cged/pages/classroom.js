const form = document.querySelector("form");
// Case, width and accents do not matter in a search: "jose" finds José.
const foldText = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

document.querySelectorAll("#kinds details").forEach((details, index) => {
  details.firstElementChild.after(...DATA.examples[index].map(([pupilIndex, paragraphIndex, fixId]) => {
    const { name, paragraphs } = DATA.sheets[pupilIndex], { text, marks } = paragraphs[paragraphIndex];
    const mark = marks.find(candidate => candidate.fix_id === fixId);
    return createElement("div", "example", renderExcerpt([...text], mark),
      createElement("p", "note", createElement("b", "", name), " · ", mark.explanation));
  }));
});

// A `search` that matches the pupil's name keeps all the paragraphs.
function filterSheet({ name, paragraphs }, search, kind) {
  if (!foldText(name).includes(search)) paragraphs = paragraphs.filter(({ text }) => foldText(text).includes(search));
  if (kind) {
    paragraphs = paragraphs
      .map(paragraph => ({ ...paragraph, marks: paragraph.marks.filter(mark => mark.kind === kind) }))
      .filter(({ marks }) => marks.some(mark => !mark.suggestion || suggestionSwitch.checked));
  }
  return { name, paragraphs };
}

function renderSheets() {
  const [search, pupil, kind] = ["search", "pupil", "kind"].map(name => form.elements[name].value.trim());
  const sheets = (pupil ? [DATA.sheets[pupil - 1]] : DATA.sheets)
    .map(sheet => filterSheet(sheet, foldText(search), kind))
    .filter(({ paragraphs }) => paragraphs.length);
  document.querySelector("main").replaceChildren(...sheets.map(renderSheet));
  document.getElementById("shown").textContent = formatString(STRINGS.shown, { shown: sheets.length, all: DATA.sheets.length });
  document.body.classList.toggle("filtered", Boolean(search || pupil || kind));
}

// A search covers the whole class, whichever pupil was selected.
form.elements.search.addEventListener("input", () => { form.elements.pupil.value = ""; });
form.elements.pupil.addEventListener("input", () => { form.elements.search.value = ""; });
const setFilters = bindFormToUrl(form, renderSheets);
for (const link of document.querySelectorAll(".link")) {
  link.addEventListener("click", () => {
    setFilters({ search: "", pupil: "", kind: "", ...link.dataset });
    form.scrollIntoView();
  });
}
suggestionSwitch?.addEventListener("change", renderSheets);
document.getElementById("print").addEventListener("click", () => print());
