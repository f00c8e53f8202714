// The review page. Labels and paths reach the document only through textContent and attributes.
const state = JSON.parse(document.getElementById("state").textContent);
const getElement = (id) => document.getElementById(id);
const clips = [...document.querySelectorAll("article")].map((element, index) => ({
  ...state.clips[index],
  element,
  audio: element.querySelector("audio"),
}));
const formulaPrefix = new RegExp(`^(?:${state.formula_prefix})`);

// `decisions` maps getRowKey(row) to a CSV row. All pages of one run share it.
let progress = { decisions: {}, isSaved: true };
let currentClip = clips[0];
let selectedCell = null;
const decidedClips = []; // since the page was loaded, for undo

// Progress

function getRowKey(row) {
  return JSON.stringify([row.path, row.start, row.end]);
}

function getDecision(clip) {
  return progress.decisions[getRowKey(clip.row)];
}

function accessStorage(callback) {
  try {
    callback(localStorage);
  } catch {
    getElement("storage-warning").hidden = false; // storage is disabled or full
  }
}

function loadProgress() {
  accessStorage((storage) => (progress = JSON.parse(storage.getItem(state.storage_key)) ?? progress));
  renderPage();
}

function storeProgress(isSaved) {
  progress.isSaved = isSaved;
  accessStorage((storage) => storage.setItem(state.storage_key, JSON.stringify(progress)));
  renderPage();
}

function recordDecision(action, label) {
  const nextClip = findNeighbor(1);
  decidedClips.push(currentClip);
  progress.decisions[getRowKey(currentClip.row)] = { ...currentClip.row, action, label };
  storeProgress(false);
  selectClip(nextClip ?? (currentClip.element.hidden ? findNeighbor(-1) : null));
}

function assignLabel(label) {
  if (label === undefined) return;
  const givenLabel = currentClip.row.label;
  recordDecision(givenLabel === "" ? "add" : label === givenLabel ? "accept" : "relabel", label);
}

// A decision moves on to the next clip, so undo returns if the current clip has none.
function undoDecision() {
  const clip = [...decidedClips, currentClip].findLast(getDecision);
  if (!clip) return;
  delete progress.decisions[getRowKey(clip.row)];
  storeProgress(false);
  if (!clip.element.hidden) selectClip(clip);
}

// CSV

function formatCell(cell = "") {
  const text = formulaPrefix.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveCorrections() {
  const rows = [...state.earlier_rows, ...Object.values(progress.decisions)];
  const table = [state.columns, ...rows.map((row) => state.columns.map((column) => row[column]))];
  const lines = table.map((cells) => `${cells.map(formatCell).join(",")}\r\n`);
  const link = document.createElement("a");
  // Excel needs the byte order mark to detect UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = "corrections.csv";
  link.click();
  storeProgress(true);
  getElement("saved").showModal();
}

// Rendering and filters

function matchesFilters(clip) {
  const [name, decision] = [getElement("class-filter").value, getDecision(clip)];
  const [label, predicted] = [clip.row.label, clip.likeliest[0]];
  if (decision && getElement("pending-filter").checked) return false;
  if (selectedCell) return label === selectedCell.dataset.label && predicted === selectedCell.dataset.predicted;
  return name === "" || name === (label || predicted);
}

function describeDecision(decision) {
  if (!decision) return "";
  return { accept: "accepted", exclude: "excluded" }[decision.action] ?? `→ ${decision.label}`;
}

function renderPage() {
  for (const clip of clips) {
    const { element } = clip;
    const decision = getDecision(clip);
    element.hidden = !matchesFilters(clip);
    if (element.hidden) clip.audio?.pause();
    element.ariaCurrent = clip === currentClip;
    if (decision) element.dataset.action = decision.action;
    else delete element.dataset.action;
    element.querySelector("output").textContent = describeDecision(decision);
    element.querySelector("[data-command=undo]").disabled = !decision;
  }
  const reviewedCount = clips.filter(getDecision).length;
  const otherCount = Object.keys(progress.decisions).length - reviewedCount;
  getElement("progress").textContent =
    `${reviewedCount} of ${clips.length} reviewed` +
    (otherCount ? `, and ${otherCount} on other pages` : "") +
    (progress.isSaved ? "" : " (unsaved)");

  const visibleCount = clips.filter((clip) => !clip.element.hidden).length;
  const status = getElement("filter-status");
  status.hidden = visibleCount === clips.length;
  status.firstChild.textContent =
    `Showing ${visibleCount} of ${clips.length}` + (selectedCell ? `: ${selectedCell.title}.` : ".");
}

function applyFilters(cell, className) {
  if (selectedCell) selectedCell.ariaPressed = false;
  if (cell) cell.ariaPressed = true;
  selectedCell = cell;
  getElement("class-filter").value = className;
  renderPage();
  selectFirstPendingClip();
}

// Navigation and playback

function findNeighbor(step) {
  const index = clips.indexOf(currentClip);
  const candidates = step > 0 ? clips.slice(index + 1) : clips.slice(0, index).reverse();
  return candidates.find((clip) => !clip.element.hidden);
}

function setCurrentClip(clip) {
  if (clip !== currentClip) currentClip.audio?.pause();
  currentClip.element.ariaCurrent = false;
  currentClip = clip;
  clip.element.ariaCurrent = true;
}

function selectClip(clip, { autoplay = getElement("autoplay")?.checked } = {}) {
  if (!clip) return;
  setCurrentClip(clip);
  clip.element.focus({ preventScroll: true });
  clip.element.scrollIntoView({ block: "nearest" });
  if (autoplay) startPlayback(0);
}

function selectFirstPendingClip() {
  const visibleClips = clips.filter((clip) => !clip.element.hidden);
  selectClip(visibleClips.find((clip) => !getDecision(clip)) ?? visibleClips[0], { autoplay: false });
}

function startPlayback(seconds) {
  const { audio, element } = currentClip;
  if (!audio) return;
  if (seconds !== undefined) audio.currentTime = seconds;
  audio.play().catch((error) => {
    // AbortError means that playback was paused before it began.
    if (error.name !== "AbortError") element.querySelector("output").textContent = `cannot play: ${error.message}`;
  });
}

// The class picker

// Mirrors datasets.validation.normalize_name. Converting to upper case first approximates str.casefold.
function normalizeName(text) {
  return text.normalize("NFKC").toUpperCase().toLowerCase().trim().replace(/\s+/g, " ").replace(/\.$/, "");
}

function renderClassOptions() {
  const text = getElement("class-name").value.replace(/[\0\ufeff\u200b]/g, "").normalize("NFC").trim();
  const query = normalizeName(text);
  const rows = [...state.earlier_rows, ...Object.values(progress.decisions)];
  const names = [...new Set([...state.classes, ...rows.map((row) => row.label)])].filter(Boolean);
  const exactName = names.find((name) => normalizeName(name) === query);
  const partialNames = names.filter((name) => name !== exactName && normalizeName(name).includes(query));
  // The typed text comes first, so that Enter never replaces a new class by one that contains its name.
  const options = (query ? [exactName ?? text, ...partialNames] : partialNames).map((name) => {
    const button = document.createElement("button");
    button.textContent = names.includes(name) ? name : `New class: ${name}`;
    if (!names.includes(name) && query === state.reserved_label) {
      button.disabled = true;
      button.textContent = `"${name}" marks a rejected prediction: type another name, or exclude the clip`;
    }
    button.onclick = () => {
      getElement("picker").close();
      assignLabel(name);
    };
    return button;
  });
  if (query) options[0].className = "selected";
  getElement("class-options").replaceChildren(...options);
}

function moveClassSelection(step) {
  const options = [...getElement("class-options").children];
  const index = options.findIndex((option) => option.className === "selected");
  const target = options[index + step];
  if (!target) return;
  for (const option of options) option.className = option === target ? "selected" : "";
  target.scrollIntoView({ block: "nearest" });
}

function openPicker() {
  getElement("class-name").value = "";
  renderClassOptions();
  getElement("picker").showModal();
}

// Events

const COMMANDS = {
  play: () => (currentClip.audio?.paused ? startPlayback() : currentClip.audio?.pause()),
  accept: () => assignLabel(currentClip.row.label || currentClip.likeliest[0]),
  choose1: () => assignLabel(currentClip.likeliest[0]),
  choose2: () => assignLabel(currentClip.likeliest[1]),
  choose3: () => assignLabel(currentClip.likeliest[2]),
  relabel: openPicker,
  exclude: () => recordDecision("exclude", ""),
  undo: undoDecision,
  next: () => selectClip(findNeighbor(1)),
  previous: () => selectClip(findNeighbor(-1)),
  save: saveCorrections,
};
const KEY_COMMANDS = {
  " ": "play", a: "accept", 1: "choose1", 2: "choose2", 3: "choose3", r: "relabel", x: "exclude", u: "undo",
  j: "next", arrowdown: "next", k: "previous", arrowup: "previous", s: "save",
};

document.addEventListener("keydown", (event) => {
  const command = KEY_COMMANDS[event.key.toLowerCase()];
  if (!command || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("dialog[open], select")) return;
  if (command === "play" && event.target.matches("aside *, header *")) return; // Space operates that control
  event.preventDefault();
  const isNavigation = command === "next" || command === "previous";
  if (event.repeat && !isNavigation) return; // a held key must not decide on several clips
  if (isNavigation || command === "save" || command === "undo" || !currentClip.element.hidden) COMMANDS[command]();
});

for (const clip of clips) {
  const { element, audio } = clip;
  element.addEventListener("focusin", () => setCurrentClip(clip));
  element.addEventListener("click", (event) => {
    setCurrentClip(clip);
    const spectrogram = event.target.closest(".spectrogram");
    if (spectrogram) {
      const { left, width } = spectrogram.getBoundingClientRect();
      startPlayback((clip.seconds * (event.clientX - left)) / width);
    }
    COMMANDS[event.target.closest("[data-command]")?.dataset.command]?.();
  });
  if (!audio) continue;
  audio.onplay = audio.onpause = () => element.classList.toggle("playing", !audio.paused);
  audio.ontimeupdate = () =>
    element.style.setProperty("--position", `${Math.min(100, (100 * audio.currentTime) / clip.seconds)}%`);
}

for (const cell of document.querySelectorAll("td button")) {
  cell.onclick = () => applyFilters(cell === selectedCell ? null : cell, "");
}
getElement("class-filter").onchange = (event) => applyFilters(null, event.target.value);
getElement("pending-filter").onchange = () => applyFilters(selectedCell, getElement("class-filter").value);
getElement("clear-filters").onclick = () => {
  getElement("pending-filter").checked = false;
  applyFilters(null, "");
};
getElement("autoplay")?.addEventListener("change", () => selectClip(currentClip));
getElement("save").onclick = saveCorrections;
getElement("cancel").onclick = () => getElement("picker").close();
getElement("class-name").oninput = renderClassOptions;
getElement("class-name").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || event.isComposing) return;
  event.preventDefault();
  moveClassSelection(step);
};
getElement("class-name").form.onsubmit = (event) => {
  event.preventDefault();
  document.querySelector("#class-options .selected")?.click();
};
window.addEventListener("storage", loadProgress); // another tab recorded a decision

getElement("matrix")?.toggleAttribute("open", matchMedia("(width >= 900px)").matches);
loadProgress();
selectFirstPendingClip();
