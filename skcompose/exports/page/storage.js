// Persistence of edits: in localStorage after every change, and in a downloaded RTTM file on request.

const labelFileName = `${pageData.fileStem}.rttm`;
let isStorageAvailable = true;

/** Run `operation`. It throws a DOMException if the browser blocks localStorage or its quota is exceeded. */
function accessStorage(operation) {
  try {
    operation();
    isStorageAvailable = true;
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    isStorageAvailable = false;
  }
}

function loadEditLog() {
  accessStorage(() => Object.assign(editLog, JSON.parse(localStorage.getItem(pageData.storageKey))));
}

function storeEditLog() {
  accessStorage(() => {
    if (editLog.edits.length) localStorage.setItem(pageData.storageKey, JSON.stringify(editLog));
    else localStorage.removeItem(pageData.storageKey);
  });
}

/** Assign `fields` to the edit log, persist it, and update the page. */
function updateEditLog(fields) {
  Object.assign(editLog, fields);
  storeEditLog();
  renderPage();
}

const clearEditLog = () => updateEditLog({ edits: [], appliedCount: 0, savedEdits: "[]" });

function saveLabels() {
  const url = URL.createObjectURL(new Blob([formatRttm()], { type: "application/octet-stream" }));
  createElement("a", { href: url, download: labelFileName }).click();
  updateEditLog({ savedEdits: JSON.stringify(getAppliedEdits()) });
}

window.onbeforeunload = (event) => {
  if (hasUnsavedEdits()) event.preventDefault();
};

// Another tab with the same page has changed the log. Without this, each tab would overwrite the other's edits.
window.onstorage = ({ key, newValue }) => {
  if (key !== pageData.storageKey) return;
  if (newValue === null) return clearEditLog();
  loadEditLog();
  renderPage();
};
