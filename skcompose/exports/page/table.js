// The table of turns: its columns, the speaker filter, the selection and keyboard navigation.

const ROW_STEPS_BY_KEY = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };

let selectedTurnId = null;
const getSelectedTurn = () => labels.turnsById.get(selectedTurnId);

function renderSpeaker(speaker, { bestMatch }) {
  const content = new DocumentFragment();
  content.append(createElement("span", { textContent: speaker }));
  if (bestMatch != null) content.append(createElement("small", { textContent: `nearest: ${bestMatch}` }));
  return content;
}

function renderConfidence(confidence, { isReassigned }) {
  if (isReassigned) return "edited";
  return confidence === null ? "" : `${Math.round(100 * confidence)}%`;
}

const turnColumns = [
  { key: "start", heading: "Start", renderCell: (seconds) => formatTime(seconds, 1) },
  { key: "end", heading: "End", renderCell: (seconds) => formatTime(seconds, 1) },
  { key: "speaker", heading: "Speaker", renderCell: renderSpeaker },
  { key: "channel", heading: "Channel", isOptional: true },
  { key: "confidence", heading: "Confidence", renderCell: renderConfidence, isOptional: true },
  { key: "snr", heading: "SNR dB", renderCell: (snr) => snr?.toFixed(1) },
  { key: "noise", heading: "Noise", isOptional: true },
  { key: "text", heading: "Text", isOptional: true },
].filter(({ key, isOptional }) => !isOptional || originalTurns.some((turn) => turn[key] != null));

const turnTable = new SortableTable(turnColumns, (row, turn) => {
  row.style.setProperty("--speaker-color", labels.speakerColors.get(turn.speaker));
  row.tabIndex = -1;
  row.onclick = () => playTurn(turn);
  row.onfocus = () => selectTurn(turn);
  row.onkeydown = (event) => handleRowKey(event, turn);
});

/** Fill a select or datalist with the speakers' names in alphabetical order. */
function setSpeakerOptions(element) {
  element.replaceChildren(...[...labels.speakers].sort(compareText).map((name) => new Option(name, name)));
}

/** Update the filter's options and the rows. A filter on a speaker who has no turns left is reset. */
function renderTable() {
  const filter = getElement("filter");
  const speaker = labels.speakers.includes(filter.value) ? filter.value : "";
  setSpeakerOptions(filter);
  filter.prepend(new Option("all speakers", ""));
  filter.value = speaker;
  turnTable.showRecords(labels.turns.filter((turn) => !speaker || turn.speaker === speaker));
  markSelectedRow();
}

/** Highlight the selected row. It is the only row in the tab order, so that Tab leaves the table. */
function markSelectedRow() {
  const selectedRow = getSelectedTurn() && turnTable.getRow(getSelectedTurn());
  const tabStopRow = selectedRow?.isConnected ? selectedRow : turnTable.body.firstChild;
  for (const row of turnTable.body.querySelectorAll('[tabindex="0"], [aria-current]')) {
    Object.assign(row, { tabIndex: -1, ariaCurrent: null });
  }
  if (selectedRow) selectedRow.ariaCurrent = "true";
  if (tabStopRow) tabStopRow.tabIndex = 0;
}

function selectTurn(turn) {
  selectedTurnId = turn.id;
  markSelectedRow();
  renderTurnEditor();
  if (layout.turns.includes(turn)) drawTimeline();
  else revealTime(turn.start);
}

function playTurn(turn) {
  selectTurn(turn);
  startPlayback(turn.start, turn.end);
}

/** Center the selected row in the table's own scroll area, without scrolling the timeline out of the window. */
function scrollTableToSelection() {
  const container = document.querySelector("main");
  const row = turnTable.body.querySelector("[aria-current]");
  if (row) container.scrollTop = row.offsetTop - container.clientHeight / 2;
}

function focusRow(index) {
  const row = turnTable.body.rows[clampValue(index, 0, turnTable.body.rows.length - 1)];
  row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

/** Handle the table's keys, and leave every other key to the browser. */
function handleRowKey(event, turn) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const rowIndex = turnTable.sortedRecords.indexOf(turn);
  if (event.key in ROW_STEPS_BY_KEY) focusRow(rowIndex + ROW_STEPS_BY_KEY[event.key]);
  else if (event.key === "Enter") playTurn(turn);
  else if (event.key === " ") togglePlayback();
  else if (event.key === "Delete" || event.key === "Backspace") deleteTurn(turn);
  else return;
  event.preventDefault();
}

getElement("filter").onchange = renderTable;
turnTable.headerRow.addEventListener("click", markSelectedRow);
