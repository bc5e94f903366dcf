// The marked work of the essay page and the class page.
const suggestionSwitch = document.getElementById("suggestions");
for (const { paragraphs } of DATA.sheets) {
  for (const paragraph of paragraphs) paragraph.marks = groupMarks(paragraph.edits);
  tagMarks(paragraphs.flatMap(paragraph => paragraph.marks));
}

// One pupil's work, which is a handout in print.
function renderSheet({ name, paragraphs }) {
  const sheet = createElement("section", "card sheet", name && createElement("h2", "", name));
  for (const { id, text, marks, unchecked_reason } of paragraphs) {
    const visible = marks.filter(mark => !mark.suggestion || suggestionSwitch.checked), characters = [...text];
    const reasons = visible.map(mark => renderReason(characters, mark));
    const paragraph = renderParagraph(renderText(text, visible.flatMap(getTaggedParts)), reasons, unchecked_reason);
    if (id) paragraph.prepend(createElement("p", "note", id));
    sheet.append(paragraph);
  }
  const legend = document.querySelector(".legend").cloneNode(true);
  legend.classList.add("print-only");
  sheet.insertBefore(legend, sheet.querySelector(".paragraph"));
  return sheet;
}

// A tap on a mark whose reason is off screen shows a copy of the reason at the screen's edge.
document.addEventListener("click", ({ target, clientY }) => {
  document.querySelector(".popup")?.remove();
  const id = target.closest(".paragraph .text [data-mark]")?.dataset.mark;
  const reason = id && target.closest(".paragraph").querySelector(`.reason[data-mark="${id}"]`);
  if (!reason) return;
  const { top, bottom } = reason.getBoundingClientRect();
  if (top >= 0 && bottom <= innerHeight) return;
  const edge = clientY > innerHeight / 2 ? "top" : "bottom";
  document.body.append(createElement("ol", `reasons popup screen-only ${edge}`, reason.cloneNode(true)));
});
