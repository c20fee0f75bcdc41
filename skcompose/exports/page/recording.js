// The entry point of a recording's page.

/** Update everything that depends on the edit log. If the focused row is replaced, the focus stays in the table. */
function renderPage() {
  const focusedRowIndex = document.activeElement.closest("tbody tr")?.sectionRowIndex;
  replayEdits();
  const { duration, snr } = pageData;
  const turnsText = labels.turns.length ? formatCount(labels.turns.length, "turn") : "no speech";
  const snrText = snr === null ? "" : `, at an SNR of ${snr.toFixed(1)} dB`;
  getElement("summary").textContent = `${formatTime(duration)} long, with ${turnsText}${snrText}.`;
  renderTable();
  renderTurnEditor();
  renderEditControls();
  drawTimeline();
  if (focusedRowIndex !== undefined) {
    focusRow(turnTable.body.querySelector("[aria-current]")?.sectionRowIndex ?? focusedRowIndex);
  }
}

/** Seek to the time in the "Go to" field, and select the listed turn that is in progress then, or else the next one. */
function goToTime() {
  const time = readTimeInput(getElement("go-to"), 0, pageData.duration);
  if (time === null) return;
  const turn = turnTable.records.find(({ end }) => end > time);
  if (turn) selectTurn(turn);
  scrollTableToSelection();
  seekTo(time);
}

getElement("go-to").onkeydown = ({ key }) => {
  if (key === "Enter") goToTime();
};
document.addEventListener("input", ({ target }) => target.matches("input.time") && target.setCustomValidity(""));
getElement("notice").textContent = pageData.notice;
if (pageData.indexUrl) Object.assign(getElement("index-link"), { href: pageData.indexUrl, hidden: false });
// A page restored from the back-forward cache has missed any storage events.
window.onpageshow = ({ persisted }) => {
  if (persisted && isStorageAvailable) loadEditLog();
  renderPage();
};
loadEditLog();
renderPage();
initializePlayer();
