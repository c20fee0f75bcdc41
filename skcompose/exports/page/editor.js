// The editing commands and their controls.

const NEW_TURN_SECONDS = 2;

const describeTurn = (turn) => `the turn at ${formatTime(turn.start, 1)}`;
const undoEdit = () => updateEditLog({ appliedCount: Math.max(editLog.appliedCount - 1, 0) });
const redoEdit = () => updateEditLog({ appliedCount: Math.min(editLog.appliedCount + 1, editLog.edits.length) });

function commitEdit(edit) {
  updateEditLog({ edits: [...getAppliedEdits(), edit], appliedCount: editLog.appliedCount + 1 });
}

function renameSpeaker(oldName, newName) {
  if (newName === oldName) return;
  const isMerge = labels.speakers.includes(newName);
  const description = isMerge ? `merge ${oldName} into ${newName}` : `rename ${oldName} to ${newName}`;
  commitEdit({ description, oldName, newName });
}

function assignTurn(turn, speaker) {
  if (speaker === turn.speaker) return;
  const patches = [{ id: turn.id, ...makeSpeakerPatch(speaker) }];
  commitEdit({ description: `assign ${describeTurn(turn)} to ${speaker}`, patches });
}

/** Return the [minimum, maximum] time of `edge`, which is "start" or "end". */
function getEdgeLimits({ start, end }, edge) {
  if (edge === "start") return [0, Math.max(end - MIN_TURN_SECONDS, start)];
  return [Math.min(start + MIN_TURN_SECONDS, end), Math.max(pageData.duration, end)];
}

// A turn's SNR was measured between its original edges, so moving an edge or splitting the turn clears it.
function moveEdge(turn, edge, time) {
  const patches = [{ id: turn.id, [edge]: roundTime(time), snr: null }];
  commitEdit({ description: `move the ${edge} of ${describeTurn(turn)} to ${formatTime(time, 2)}`, patches });
}

function splitTurn(turn, time) {
  const patches = [
    { id: turn.id, end: roundTime(time), snr: null },
    { ...turn, id: labels.nextId, start: roundTime(time), snr: null, text: null },
  ];
  selectedTurnId = labels.nextId;
  commitEdit({ description: `split ${describeTurn(turn)}`, patches });
}

/** Add a turn at `time` for the selected turn's speaker, or else for an unknown speaker. */
function addTurn(time) {
  const start = roundTime(clampValue(pageData.duration - MIN_TURN_SECONDS, 0, time));
  const end = roundTime(Math.min(start + NEW_TURN_SECONDS, pageData.duration));
  const { speaker = UNKNOWN_SPEAKER, channel } = getSelectedTurn() ?? {};
  const turn = { id: labels.nextId, start, end, channel, ...makeSpeakerPatch(speaker) };
  selectedTurnId = turn.id;
  commitEdit({ description: `add ${describeTurn(turn)}`, patches: [turn] });
  revealTime(start);
  scrollTableToSelection();
}

function deleteTurn(turn) {
  commitEdit({ description: `delete ${describeTurn(turn)}`, patches: [{ id: turn.id, isDeleted: true }] });
}

function showInputError(input, message) {
  input.setCustomValidity(message);
  input.reportValidity();
}

/** Return the time in `input`. If it is malformed or out of range, show an error and return null. */
function readTimeInput(input, minimum, maximum) {
  const time = parseTime(input.value);
  const isValid = time >= minimum - 0.005 && time <= maximum + 0.005; // The limits are displayed with 2 decimals.
  showInputError(input, isValid ? "" : `Enter a time from ${formatTime(minimum, 2)} to ${formatTime(maximum, 2)}.`);
  return isValid ? clampValue(time, minimum, maximum) : null;
}

/** Ask for a name: for the speaker `oldName` or another in the list if that is set, and else for `turn` alone. */
function openNameDialog({ oldName, turn }) {
  const [oldNameSelect, newNameInput] = [getElement("old-name"), getElement("new-name")];
  const readName = () => {
    const name = newNameInput.value.normalize().replaceAll("\u200b", "").trim().replace(/\s+/g, " ");
    const existingName = findSpeaker(name);
    // A speaker's own name in another letter case is a respelling. Any other existing name denotes that speaker.
    return existingName === undefined || (!turn && existingName === oldNameSelect.value) ? name : existingName;
  };
  const updateForm = () => {
    const isMerge = readName() !== oldNameSelect.value && labels.speakers.includes(readName());
    getElement("submit-name").textContent = turn ? "Assign" : isMerge ? "Merge" : "Rename";
    newNameInput.setCustomValidity(readName() ? "" : "Enter a name.");
  };
  setSpeakerOptions(oldNameSelect);
  setSpeakerOptions(getElement("speaker-names"));
  oldNameSelect.value = oldName;
  newNameInput.value = "";
  getElement("old-name-field").hidden = getElement("merge-hint").hidden = Boolean(turn);
  getElement("name-form").oninput = updateForm;
  getElement("name-form").onsubmit = () => {
    if (turn) assignTurn(turn, readName());
    else renameSpeaker(oldNameSelect.value, readName());
  };
  updateForm();
  getElement("name-dialog").showModal();
}

function renderTurnEditor() {
  const turn = getSelectedTurn();
  const speakerSelect = getElement("turn-speaker");
  getElement("turn-editor").disabled = !turn;
  setSpeakerOptions(speakerSelect);
  speakerSelect.add(new Option("New speaker…", ""));
  if (turn) speakerSelect.value = turn.speaker;
  else speakerSelect.selectedIndex = -1;
  for (const edge of ["start", "end"]) {
    getElement(`turn-${edge}`).value = turn ? formatTime(turn[edge], 2) : "";
    getElement(`turn-${edge}`).setCustomValidity("");
  }
}

function describeEditStatus() {
  const lastEdit = getAppliedEdits().at(-1);
  if (hasUnsavedEdits()) {
    const storageWarning = isStorageAvailable ? "" : " This browser cannot store edits: save before closing the page.";
    return `Unsaved changes.${lastEdit ? ` Last edit: ${lastEdit.description}.` : ""}${storageWarning}`;
  }
  if (lastEdit) return `${formatCount(editLog.appliedCount, "edit")} saved as ${labelFileName}.`;
  return "Click a turn to play and edit it, or a heading to sort.";
}

function renderEditControls() {
  getElement("rename").disabled = !labels.speakers.length;
  getElement("undo").disabled = !editLog.appliedCount;
  getElement("redo").disabled = editLog.appliedCount === editLog.edits.length;
  getElement("discard").disabled = !editLog.edits.length;
  getElement("edit-status").textContent = describeEditStatus();
  getElement("edit-status").classList.toggle("warning", hasUnsavedEdits());
}

getElement("turn-speaker").onchange = ({ target: { value: speaker } }) => {
  if (speaker) return assignTurn(getSelectedTurn(), speaker);
  renderTurnEditor(); // This restores the select's value, in case the dialog is canceled.
  openNameDialog({ turn: getSelectedTurn() });
};
for (const edge of ["start", "end"]) {
  getElement(`turn-${edge}`).onchange = ({ target }) => {
    const time = readTimeInput(target, ...getEdgeLimits(getSelectedTurn(), edge));
    if (time !== null) moveEdge(getSelectedTurn(), edge, time);
  };
}
getElement("split-turn").onclick = ({ target }) => {
  const [turn, time] = [getSelectedTurn(), player.currentTime];
  const isInside = time >= turn.start + MIN_TURN_SECONDS && time <= turn.end - MIN_TURN_SECONDS;
  showInputError(target, isInside ? "" : "Move the playback position inside the turn first.");
  if (isInside) splitTurn(turn, time);
};
getElement("delete-turn").onclick = () => deleteTurn(getSelectedTurn());
getElement("add-turn").onclick = () => addTurn(player.currentTime);
getElement("rename").onclick = () => openNameDialog({ oldName: getSelectedTurn()?.speaker ?? labels.speakers[0] });
getElement("cancel-name").onclick = () => getElement("name-dialog").close();
getElement("undo").onclick = undoEdit;
getElement("redo").onclick = redoEdit;
getElement("save").onclick = saveLabels;
getElement("discard").onclick = () => {
  if (confirm("Discard all edits and restore the original labels? This cannot be undone.")) clearEditLog();
};
document.onkeydown = (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || getElement("name-dialog").open) return;
  const key = event.key.toLowerCase();
  const isTyping = event.target.matches("input.time"); // A text field has its own undo history.
  if (key === "s") {
    if (isTyping) event.target.blur(); // This commits the field's value.
    saveLabels();
  } else if (key === "z" && !isTyping) (event.shiftKey ? redoEdit : undoEdit)();
  else if (key === "y" && !isTyping) redoEdit();
  else return;
  event.preventDefault();
};
