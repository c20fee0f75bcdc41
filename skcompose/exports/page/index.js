// The entry point of the index page: a table of recordings with a text filter.

const recordingTable = new SortableTable([
  { key: "title", heading: "Recording", renderCell: (text, { url }) => createElement("a", { href: url, text }) },
  { key: "speakers", heading: "Speakers" },
  { key: "duration", heading: "Duration", renderCell: (seconds) => formatTime(seconds) },
  { key: "speechSeconds", heading: "Speech", renderCell: (seconds) => formatTime(seconds) },
  { key: "turnCount", heading: "Turns" },
  { key: "snr", heading: "SNR dB", renderCell: (snr) => snr?.toFixed(1) },
  { key: "noise", heading: "Noise" },
]);

/** Show the recordings whose title, speakers and noise contain every word of the filter. */
function applyFilter() {
  const normalizeText = (text) => text.normalize("NFKC").toLowerCase();
  const words = normalizeText(getElement("filter").value).split(/\s+/);
  const matches = pageData.filter(({ title, speakers, noise }) => {
    const text = normalizeText([title, speakers, noise].join(" "));
    return words.every((word) => text.includes(word));
  });
  recordingTable.showRecords(matches);
  getElement("summary").textContent = `${matches.length} of ${formatCount(pageData.length, "recording")}`;
}

getElement("filter").oninput = window.onpageshow = applyFilter;
applyFilter();
