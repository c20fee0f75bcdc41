// Formatting and sortable tables, for both pages. User text reaches the DOM only as text nodes, never as markup.

const getElement = (id) => document.getElementById(id);
const createElement = (tagName, properties) => Object.assign(document.createElement(tagName), properties);
const clampValue = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);
const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const compareText = new Intl.Collator(undefined, { numeric: true }).compare;
const pageData = JSON.parse(getElement("data").textContent);

/** Format seconds as m:ss or h:mm:ss, with `decimalCount` decimals. */
function formatTime(seconds, decimalCount = 0) {
  const roundedSeconds = Number(seconds.toFixed(decimalCount));
  const minutes = Math.floor(roundedSeconds / 60);
  const secondsText = (roundedSeconds % 60).toFixed(decimalCount).padStart(decimalCount ? decimalCount + 3 : 2, "0");
  if (minutes < 60) return `${minutes}:${secondsText}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${secondsText}`;
}

/** Parse s, m:ss or h:mm:ss, with an optional decimal point or comma. Return NaN for any other text. */
function parseTime(text) {
  if (!/^(\d+(:[0-5]?\d){0,2}([.,]\d*)?|[.,]\d+)$/.test(text.trim())) return NaN;
  return text.replace(",", ".").split(":").reduce((seconds, field) => 60 * seconds + Number(field), 0);
}

/**
 * The document's table. A column is {key, heading, renderCell}, where the optional renderCell(value, record) returns
 * a string or a node. Records are immutable, so each one's row is rendered once.
 */
class SortableTable {
  constructor(columns, initializeRow = () => {}) {
    Object.assign(this, { columns, initializeRow, records: [], rows: new WeakMap() });
    this.body = document.querySelector("tbody");
    this.headerRow = document.querySelector("thead").insertRow();
    for (const { key, heading } of columns) {
      const cell = this.headerRow.appendChild(createElement("th", { className: key, scope: "col" }));
      cell.append(createElement("button", { textContent: heading }));
      cell.onclick = () => this.sortByColumn(key);
    }
    this.sortByColumn(columns[0].key);
  }

  /** Sort by `key`, or reverse the order if it is already the sort key, and scroll to the first row. */
  sortByColumn(key) {
    this.sortSign = key === this.sortKey ? -this.sortSign : 1;
    this.sortKey = key;
    for (const cell of this.headerRow.cells) {
      cell.ariaSort = cell.className !== key ? null : this.sortSign > 0 ? "ascending" : "descending";
    }
    this.showRecords(this.records);
    document.querySelector("main").scrollTop = 0;
  }

  /** Display `records` in the current sort order. Missing values come last, and ties keep their order. */
  showRecords(records) {
    this.records = records;
    this.sortedRecords = [...records].sort(({ [this.sortKey]: first }, { [this.sortKey]: second }) => {
      if (first == null || second == null) return (first == null) - (second == null);
      return this.sortSign * (typeof first === "string" ? compareText(first, second) : first - second);
    });
    // Rows that are already in position are not reinserted, which preserves their focus and layout.
    const rows = new Set(this.sortedRecords.map((record) => this.getRow(record)));
    for (const row of [...this.body.rows]) if (!rows.has(row)) row.remove();
    let nextRow = this.body.firstChild;
    for (const row of rows) {
      if (row === nextRow) nextRow = row.nextSibling;
      else this.body.insertBefore(row, nextRow);
    }
  }

  getRow(record) {
    if (!this.rows.has(record)) {
      const row = createElement("tr");
      for (const { key, renderCell = (value) => value } of this.columns) {
        row.appendChild(createElement("td", { className: key })).append(renderCell(record[key], record) ?? "");
      }
      this.initializeRow(row, record);
      this.rows.set(record, row);
    }
    return this.rows.get(record);
  }
}
