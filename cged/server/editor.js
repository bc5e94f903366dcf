const getById = id => document.getElementById(id);
const textarea = getById("text"), settings = getById("settings").elements, main = document.querySelector("main");
const language = document.documentElement.lang;
const MAX_LENGTH_WITHOUT_EXCERPTS = 40;
const BASE_TIMEOUT = 60_000, TIMEOUT_PER_CHARACTER = 20, FILE_TIMEOUT = 600_000; // milliseconds

// A source is the typed text or one Word file. `checkedText` is the draft at its last check, to which
// `decisions` refer by mark name. `rejections` are signatures, which outlive changes to the text.
const createSource = (name = "", file = null) => ({ name, file, draft: "", checkedText: null, decisions: {}, rejections: [] });
const createState = () => ({
  sources: [createSource()], sourceIndex: 0, isReviewing: false,
  settings: { suggestions: DATA.showSuggestions, disable: [], neverFlag: "", replacements: "" },
});
let state = createState(); // saved in this browser
let review = null; // {paragraphs, uncheckedReason, steps}; a step lists the decisions of one action
let pendingRequest = null;

const getSource = () => state.sources[state.sourceIndex];
const saveState = () => callStore("put", state, "state").catch(() => { getById("unsaved").hidden = false; });
const isVisible = mark => !mark.suggestion || state.settings.suggestions || isAccepted(mark);
const listMarks = () => review.paragraphs.flatMap(paragraph => paragraph.marks.map(mark => ({ mark, paragraph })));
const listOpenMarks = () => listMarks().filter(({ mark, paragraph }) => isVisible(mark) && getState(mark, paragraph) === "open");
const listFirmMarks = () => listOpenMarks().filter(({ mark }) => mark.applied && mark.fixes[0].length);
const getRevisedText = () => review.paragraphs.map(paragraph => applyDecisions(paragraph).text).join("\n");

// Reviewing

function renderChoices(mark, paragraph) {
  function renderButton(className, label, decision) {
    const button = createElement("button", className, label);
    button.ariaLabel = `${label} ${mark.tag}`;
    button.addEventListener("click", () => decideMarks([{ mark, paragraph }], decision));
    return button;
  }
  const markState = getState(mark, paragraph);
  if (markState !== "open") {
    return [createElement("span", "note", STRINGS.states[markState]), markState !== "replaced" && renderButton("undo", STRINGS.undo)];
  }
  const [own, ...others] = mark.fixes.map((fix, index) => fix.length > 0 && !isFixBlocked(fix, paragraph) && (index
    ? renderButton("alternative", describeFix(paragraph.characters, fix), index)
    : renderButton(mark.applied ? "accept" : "", mark.applied ? STRINGS.accept : STRINGS.use_guess, 0)));
  // Enter activates the first button, so a guess comes second.
  return mark.applied && own
    ? [own, renderButton("", STRINGS.reject, REJECTED), ...others]
    : [renderButton("", STRINGS.leave, REJECTED), own, ...others];
}

function drawParagraph(paragraph) {
  const { text, edits } = applyDecisions(paragraph, isVisible), { characters, marks } = paragraph;
  const reasons = marks.filter(isVisible).map(mark => {
    const reason = renderReason(characters, mark), markState = getState(mark, paragraph);
    reason.id = `mark-${mark.name}`;
    if (markState !== "open") reason.classList.add("decided", markState);
    else if (characters.length > MAX_LENGTH_WITHOUT_EXCERPTS) reason.firstChild.after(createElement("div", "excerpt", renderExcerpt(characters, mark)));
    reason.append(createElement("div", "choices", ...renderChoices(mark, paragraph)));
    return reason;
  });
  const line = renderText(text, edits), node = renderParagraph(line, reasons, paragraph.uncheckedReason);
  line.addEventListener("click", ({ target }) => focusMark(marks.find(mark => `${mark.fix_id}` === target.closest("[data-mark]")?.dataset.mark)));
  paragraph.node?.replaceWith(node);
  return paragraph.node = node;
}

function focusMark(mark) {
  const reason = mark && getById(`mark-${mark.name}`);
  reason?.querySelector("button")?.focus({ preventScroll: true });
  reason?.scrollIntoView({ block: "nearest" });
}

function drawToolbar() {
  const total = listMarks().filter(({ mark }) => !mark.suggestion).length;
  const open = listOpenMarks().filter(({ mark }) => !mark.suggestion).length;
  const isUnchecked = !review.paragraphs.length || [review, ...review.paragraphs].some(part => part.uncheckedReason);
  getById("status").textContent = total ? formatString(STRINGS.remaining, { open, total }) : isUnchecked ? STRINGS.not_checked : STRINGS.no_errors;
  getById("accept-all").disabled = !listFirmMarks().length;
  getById("undo").disabled = !review.steps.length;
  getById("download").hidden = !getSource().file;
}

function drawReview() {
  main.replaceChildren(review.uncheckedReason ? createElement("p", "unchecked", STRINGS.unchecked[review.uncheckedReason]) : "");
  for (const paragraph of review.paragraphs.filter(({ text }) => text.trim())) main.append(drawParagraph(paragraph));
  drawToolbar();
}

function setDecision(mark, decision) {
  const source = getSource();
  mark.decision = decision;
  source.decisions[mark.name] = { change: mark.signature.change, decision };
  source.rejections = source.rejections.filter(signature => !isSameMark(signature, mark.signature));
  if (decision === REJECTED) source.rejections.push(mark.signature);
}

// Redraw what `step` changed, and focus the next open mark, so that Enter alone works through them.
function finishStep(step) {
  saveState();
  new Set(step.map(({ paragraph }) => paragraph)).forEach(drawParagraph);
  drawToolbar();
  const open = listOpenMarks().map(({ mark }) => mark);
  const next = open.find(mark => mark.index >= step[0].mark.index) ?? open[0];
  if (next) focusMark(next);
  else getById("copy").focus();
}

function decideMarks(entries, decision) {
  const step = [];
  for (const { mark, paragraph } of entries) {
    if (decision !== undefined && getState(mark, paragraph) !== "open") continue;
    step.push({ mark, paragraph, previous: mark.decision });
    setDecision(mark, decision);
  }
  review.steps.push(step);
  finishStep(step);
}

function undoStep() {
  const step = review.steps.pop();
  if (!step) return;
  for (const { mark, previous } of step) setDecision(mark, previous);
  finishStep(step);
}

function startReview(results) {
  const source = getSource();
  // A Word paragraph stays whole, so that its marks keep the offsets that the server knows.
  const paragraphs = (source.file ? results : splitResult(results[0])).map(createParagraph);
  review = { paragraphs, uncheckedReason: !source.file && results[0].unchecked_reason, steps: [] };
  const marks = listMarks().map(({ mark }, index) => Object.assign(mark, { index }));
  const rejections = [...source.rejections], isNewText = !Object.keys(source.decisions).length;
  tagMarks(marks);
  for (const mark of marks) {
    const saved = source.decisions[mark.name];
    if (saved?.change === mark.signature.change && mark.fixes[saved.decision]?.length !== 0 && !(saved.decision >= mark.fixes.length)) {
      mark.decision = saved.decision;
    } else if (isNewText && rejections.some(signature => isSameMark(signature, mark.signature))) {
      setDecision(mark, REJECTED);
    }
  }
  drawReview();
  if (!history.state?.isReviewing) history.pushState({ isReviewing: true }, "");
  drawView();
  const next = listOpenMarks()[0]?.mark;
  (next ? getById(`mark-${next.name}`).querySelector("button") : getById("edit")).focus({ preventScroll: true });
}

// Writing and reviewing are two entries of the browser's history, so Back returns to the text.
function drawView() {
  const source = getSource();
  state.isReviewing = Boolean(history.state?.isReviewing && review);
  if (!state.isReviewing && review) source.draft = getRevisedText();
  textarea.value = source.draft;
  getById("writing").hidden = state.isReviewing;
  getById("review").hidden = !state.isReviewing;
  getById("sources").hidden = state.sources.length < 2;
  getById("sources").replaceChildren(...state.sources.map(({ name }, index) =>
    new Option(name || STRINGS.typed_text, index, false, index === state.sourceIndex)));
  if (!state.isReviewing) textarea.focus();
  saveState();
}

// Requests

function readOptions() {
  const splitLines = text => text.split("\n").map(line => line.trim()).filter(Boolean);
  const { disable, neverFlag, replacements } = state.settings;
  const words = splitLines(neverFlag.replace(/[,，、]/g, "\n"));
  const pairs = splitLines(replacements).map(line => {
    const pair = line.split(/\s*(?:→|->|=|\s)\s*/).filter(Boolean);
    if (pair.length !== 2) throw new Error(formatString(STRINGS.bad_pair, { line }));
    return pair;
  });
  if (Math.max(words.length, pairs.length) > DATA.maxListLength || [...words, ...pairs.flat()].some(word => word.length > DATA.maxEntryLength)) {
    throw new Error(formatString(STRINGS.long_list, DATA));
  }
  // Suggestions are always fetched, so that the switch needs no request.
  return { suggestions: true, disable, never_flag: words, replacements: Object.fromEntries(pairs) };
}

async function postRequest(path, body, timeout) {
  const signal = AbortSignal.any([pendingRequest.signal, AbortSignal.timeout(timeout)]);
  let response, content;
  try {
    response = await fetch(path, { method: "POST", body, signal });
    content = await response.blob();
  } catch {
    throw new Error(signal.aborted ? STRINGS.timed_out : STRINGS.unreachable);
  }
  if (response.ok) return content;
  const message = { 400: body instanceof File ? STRINGS.bad_file : STRINGS.bad_text, 413: STRINGS.too_long }[response.status] ?? STRINGS.failed;
  const values = { name: body.name, limit: DATA.maxTextLength.toLocaleString(), status: response.status };
  throw new Error(formatString(message, values), { cause: response.status });
}

function postFile(path, parameters) {
  const query = new URLSearchParams({ language, options: JSON.stringify(readOptions()), ...parameters });
  return postRequest(`${path}?${query}`, getSource().file, FILE_TIMEOUT);
}

function showError(message) {
  getById("error").hidden = !message;
  getById("error").firstChild.textContent = message;
}

function cancelRequest(nextRequest = null) {
  pendingRequest?.abort();
  pendingRequest = nextRequest;
  getById("busy").hidden = !nextRequest;
}

// Run `task` in place of any pending one. A failure is shown, and leaves the text as it was.
async function runTask(task) {
  const request = new AbortController();
  cancelRequest(request);
  showError("");
  try {
    await task(request.signal);
  } catch (error) {
    if (!request.signal.aborted) showError(error.message);
  } finally {
    if (pendingRequest === request) cancelRequest();
  }
}

async function checkSource(signal) {
  const { file, checkedText: text } = getSource();
  if (!file && !text?.trim()) throw new Error(STRINGS.empty);
  const reply = file
    ? await postFile("api/v1/word")
    : await postRequest("api/v1/diagnose", JSON.stringify({ text, language, ...readOptions() }), BASE_TIMEOUT + TIMEOUT_PER_CHARACTER * text.length);
  const { results } = JSON.parse(await reply.text());
  if (!signal.aborted) startReview(results);
}

function checkDraft() {
  const source = getSource();
  if (!source.file && source.checkedText !== source.draft) {
    Object.assign(source, { checkedText: source.draft, decisions: {} });
    review = null;
  }
  runTask(checkSource);
}

async function selectSource(index, signal) {
  [state.sourceIndex, review] = [index, null];
  const { file, checkedText } = getSource();
  drawView();
  try {
    if (file || checkedText) await checkSource(signal);
  } catch (error) {
    if (file && [400, 413].includes(error.cause)) { // the server will never accept this file
      state.sources.splice(index, 1);
      state.sourceIndex = 0;
      drawView();
    }
    throw error;
  }
}

// Two pupils' files may share a name, so a name that is in use gets a number: essay (2).docx.
function makeUniqueName(name) {
  let unique = name;
  for (let count = 2; state.sources.some(source => source.name === unique); count++) unique = name.replace(/(?=\.docx$)/i, ` (${count})`);
  return unique;
}

// Every file becomes a source.
async function openFiles(files, signal) {
  const errors = [], indices = [];
  for (const file of files) {
    if (!/\.docx$/i.test(file.name)) errors.push(formatString(STRINGS.not_word, file));
    else if (file.size > DATA.maxFileBytes) errors.push(formatString(STRINGS.too_large, { name: file.name, limit: DATA.maxFileBytes / 1e6 }));
    else {
      const copy = new File([await file.arrayBuffer()], makeUniqueName(file.name)); // the file on disk may change
      indices.push(state.sources.push(createSource(copy.name, copy)) - 1);
    }
  }
  if (indices.length) await selectSource(indices[0], signal).catch(error => errors.push(error.message));
  if (errors.length) throw new Error(errors.join(" "));
}

async function downloadFile() {
  const marks = listMarks(), { name } = getSource();
  const accept = marks.filter(({ mark }) => isAccepted(mark)).map(({ mark }) => mark.name + (mark.decision ? `-${mark.decision}` : ""));
  const reject = marks.filter(({ mark, paragraph }) => !isVisible(mark) || ["rejected", "replaced"].includes(getState(mark, paragraph)));
  const link = createElement("a");
  link.href = URL.createObjectURL(await postFile("api/v1/word/marked", { accept, reject: reject.map(({ mark }) => mark.name) }));
  link.download = name.replace(/\.docx$/i, `${STRINGS.marked_suffix}.docx`);
  link.click();
}

// navigator.clipboard does not exist on a phone that reaches the server by plain HTTP.
function copyResult() {
  const holder = createElement("textarea", "offscreen", getRevisedText());
  holder.readOnly = true;
  document.body.append(holder);
  holder.select();
  getById("status").textContent = document.execCommand("copy") ? STRINGS.copied : STRINGS.not_copied;
  holder.remove();
  getById("copy").focus();
}

// Settings and saved state

function drawSettings() {
  getById("suggestions").checked = state.settings.suggestions;
  for (const name of ["neverFlag", "replacements"]) settings[name].value = state.settings[name];
  for (const box of settings.kind) box.checked = !state.settings.disable.includes(box.value);
}

function clearState() {
  if (!confirm(STRINGS.confirm_clear)) return;
  cancelRequest();
  [state, review] = [createState(), null];
  main.replaceChildren();
  drawSettings();
  drawView();
}

async function restoreState() {
  const saved = await callStore("get", "state").catch(() => null), typed = textarea.value;
  state = saved ?? state;
  getSource().draft += typed; // whatever was typed while the state was loading
  const wasReviewing = state.isReviewing && !typed;
  drawSettings();
  drawView();
  state.isReviewing = wasReviewing; // also if the page is reloaded again before the reply
  saveState();
  addListeners();
  document.body.dataset.ready = "";
  if (wasReviewing) runTask(checkSource);
}

function addListeners() {
  textarea.addEventListener("input", () => {
    const source = Object.assign(getSource(), { draft: textarea.value, file: null, checkedText: null, decisions: {} });
    if (!source.draft) source.rejections = [];
    [review, state.isReviewing] = [null, false];
    cancelRequest();
    saveState();
  });
  getById("settings").addEventListener("input", () => {
    const disable = [...settings.kind].filter(box => !box.checked).map(box => box.value);
    Object.assign(state.settings, { disable, neverFlag: settings.neverFlag.value, replacements: settings.replacements.value });
    saveState();
  });
  getById("settings").addEventListener("change", () => state.isReviewing && runTask(checkSource));
  getById("suggestions").addEventListener("change", ({ target }) => {
    state.settings.suggestions = target.checked;
    saveState();
    if (review) drawReview();
  });
  getById("sources").addEventListener("change", ({ target }) => runTask(signal => selectSource(Number(target.value), signal)));
  getById("file").addEventListener("change", ({ target }) => {
    const files = [...target.files];
    target.value = "";
    runTask(signal => openFiles(files, signal));
  });
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, event => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", name === "dragover");
      const files = [...event.dataTransfer.files];
      if (name === "drop") runTask(signal => openFiles(files, signal));
    });
  }
  document.addEventListener("keydown", event => {
    // An input method takes Enter to finish a word. Safari shows that only by the key code.
    if (event.isComposing || event.keyCode === 229 || !(event.ctrlKey || event.metaKey)) return;
    if (event.key === "Enter" && getById("review").hidden) checkDraft();
    else if (event.key === "z" && !event.shiftKey && !getById("review").hidden && !event.target.matches("textarea")) undoStep();
    else return;
    event.preventDefault();
  });
  const clickHandlers = {
    "check": checkDraft,
    "open": () => getById("file").click(),
    "copy": copyResult,
    "accept-all": () => decideMarks(listFirmMarks(), 0),
    "undo": undoStep,
    "edit": () => history.back(),
    "download": () => runTask(downloadFile),
    "cancel": () => cancelRequest(),
    "dismiss": () => showError(""),
    "clear": clearState,
  };
  for (const [id, handler] of Object.entries(clickHandlers)) getById(id).addEventListener("click", handler);
  addEventListener("popstate", drawView);
}

restoreState();
