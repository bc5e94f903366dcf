// Keep the state of `form` in the URL alone, so that Back, Reload and bookmarks agree with `render`.
// Returns a function that sets some fields as one step of the browser's history.
function bindFormToUrl(form, render) {
  const fields = [...form.elements].filter(field => field.name);
  const defaults = new Map(fields.map(field => [field, field.value]));
  form.autocomplete = "off";
  function restoreFields() {
    const stored = new URLSearchParams(location.hash.slice(1));
    for (const field of fields) {
      field.value = stored.get(field.name) ?? defaults.get(field);
      if (field.selectedIndex === -1) field.value = defaults.get(field);
    }
    render();
  }
  function storeFields(historyMethod) {
    const changed = fields.filter(field => field.value !== defaults.get(field));
    history[historyMethod](null, "", "#" + new URLSearchParams(changed.map(field => [field.name, field.value])));
    render();
  }
  form.addEventListener("input", event => {
    if (!event.isComposing) storeFields(event.target.type === "search" ? "replaceState" : "pushState");
  });
  form.addEventListener("compositionend", () => storeFields("replaceState"));
  form.addEventListener("submit", event => event.preventDefault());
  addEventListener("popstate", restoreFields);
  addEventListener("pageshow", restoreFields);
  restoreFields();
  return values => {
    for (const [name, value] of Object.entries(values)) form.elements[name].value = value;
    storeFields("pushState");
  };
}
