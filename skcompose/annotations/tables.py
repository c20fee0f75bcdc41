"""Label tracks and spreadsheets: finding the separator and the header, and converting rows to entries."""

from __future__ import annotations

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from .columns import TIME_ROLES, Column, infer_columns, is_audio_path, is_header, parse_header
from .entries import Entry, blank_missing_value, normalize_text, read_text
from .praat import convert_table_to_csv
from .tiers import Tier, TierOptions, assign_tier_speakers
from .times import TimeParser

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_SEPARATORS = "\t;|,"  # In order of precedence, for those that fit equally well.
MAX_TITLE_ROWS = 30  # The header is searched for in this many rows. Set by hand.

# A line of an Audacity label track, or two times and a name separated by spaces.
_TRACK_LINE = re.compile(r"\s*([\d.,:]+)[ \t]+([\d.,:]+)(?:[ \t]+([^\t]*).*)?")

Row = tuple[int, list[str]]  # The line number and the cells.


def read_table(path: Path, options: TierOptions) -> list[Entry]:
    rows = _read_workbook_rows(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _read_text_rows(path)
    if not rows:
        return []
    if (header_index := _find_header(rows)) is None:
        return _parse_headerless_rows(path, list(dropwhile(_is_title, rows)) or rows)
    line, header = rows[header_index]
    try:
        columns = parse_header(header)
    except ValueError as error:
        raise ValueError(f"{path}, line {line}: {error}.") from None
    body = [row for row in rows[header_index + 1 :] if row[1] != header]  # Concatenated files repeat their header.
    is_praat_table = "text" in columns and ("tier" in columns or "tmin" in map(str.lower, header))
    if not is_praat_table or columns.keys() & {"speaker", "talker"} or "start" not in columns:
        return [entry for entry, _ in _parse_rows(path, body, columns, len(header))]
    tiers = defaultdict(list)
    for entry, cells in _parse_rows(path, body, columns, len(header)):
        if entry.start is None:
            raise entry.make_error("the row has no start and end")
        tiers[cells["tier"]].append(entry._replace(speaker="" if cells["text"] == "?" else cells["text"]))
    return assign_tier_speakers(path, [Tier(name, "", entries) for name, entries in tiers.items()], options)


def _drop_blank_rows(rows: list[Row]) -> list[Row]:
    """Strip each cell, and drop empty rows, comments, Excel's sep= line and Markdown fences."""
    stripped = [(line, [cell.strip() for cell in cells]) for line, cells in rows]
    return [(line, cells) for line, cells in stripped if any(cells) and not re.match(r"#\s|sep=|```", cells[0])]


def _read_workbook_rows(path: Path) -> list[Row]:
    """Read the one sheet that has a header, or else the first sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_path(path)
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in workbook.sheet_names
        }
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a spreadsheet ({error}).") from error
    tables = {
        name: _drop_blank_rows([(line, list(map(_format_cell, cells))) for line, cells in enumerate(sheet, 1)])
        for name, sheet in sheets.items()
    }
    names = [name for name, rows in tables.items() if _find_header(rows) is not None]
    if len(names) > 1:
        raise ValueError(f"{path} has labels in the sheets {names[0]!r} and {names[1]!r}. Move them into one sheet.")
    return tables[names[0]] if names else next(iter(tables.values()), [])


def _format_cell(cell: object) -> str:
    """Convert a cell to text. A workbook stores the speaker 19 as the float 19.0."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _read_text_rows(path: Path) -> list[Row]:
    text = convert_table_to_csv(read_text(path))
    # Audacity writes a label's frequency range on a line that starts with a backslash.
    lines = [(line, row) for line, row in enumerate(text.split("\n"), 1) if row.strip() and not row.startswith("\\")]
    track = [(line, list(match.groups(""))) for line, row in lines if (match := _TRACK_LINE.fullmatch(row))]
    if len(track) == len(lines) and '\t"' not in text:
        return [(0, ["start", "end", "speaker"]), *_drop_blank_rows(track)]

    def score_rows(rows: list[Row]) -> tuple[bool, int]:
        return _find_header(rows) is not None, sum(len(cells) > 1 for _, cells in rows)

    return max((_split_rows(path, text, separator) for separator in _SEPARATORS), key=score_rows)


def _split_rows(path: Path, text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return _drop_blank_rows([(reader.line_num, cells) for cells in reader if cells[:1] != ["\\"]])
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}: {error}; check for an unclosed quotation mark.") from error


def _find_header(rows: list[Row]) -> int | None:
    return next((index for index, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]) if is_header(cells)), None)


def _is_title(row: Row) -> bool:
    first, *others = filter(None, row[1])
    return not others and not is_audio_path(first) and not _TRACK_LINE.fullmatch(first)


def _parse_headerless_rows(path: Path, rows: list[Row]) -> list[Entry]:
    cell_lists = [cells for _, cells in rows]
    for cells in cell_lists[:MAX_TITLE_ROWS]:
        if columns := infer_columns(cells, cell_lists):
            column_count = max(len(cells), 1 + max(columns.values()).position)
            return [entry for entry, _ in _parse_rows(path, rows, columns, column_count)]
    raise ValueError(
        f"{path}, line {rows[0][0]}: the columns of {rows[0][1][:6]} cannot be identified. "
        "Add a header with the names file, speaker, start and end."
    )


def _parse_rows(
    path: Path, rows: list[Row], columns: dict[str, Column], column_count: int
) -> Iterator[tuple[Entry, dict[str, str]]]:
    """Yield the entry of each row, and its cells by role."""

    def get_cells(row: list[str]) -> dict[str, str]:
        cells = {role: row[column.position] for role, column in columns.items() if column.position < len(row)}
        return defaultdict(str, cells)

    parser = TimeParser(normalize_text(get_cells(row)[role]) for _, row in rows for role in TIME_ROLES)
    time_roles = ("start", "end" if "end" in columns else "duration") if "start" in columns else ()
    for line, row in rows:
        cells = get_cells(row)
        speaker = blank_missing_value(cells["speaker"]) or blank_missing_value(cells["talker"])
        entry = Entry(f"{path}, line {line}", cells["file"], speaker)
        if any(row[column_count:]):
            raise entry.make_error(f"the row has more cells than the {column_count} columns; quote a cell with a comma")
        if "\n" in entry.speaker + entry.file:
            raise entry.make_error("a name spans several lines; check for an unclosed quotation mark")
        times = {role: normalize_text(cells[role]) for role in time_roles if blank_missing_value(cells[role])}
        if len(times) == 1:
            raise entry.make_error(f"only one time is set, {times}; give both times, or neither")
        if times:
            try:
                start, end = (parser.parse_seconds(times[role], columns[role].unit_seconds or 1) for role in times)
            except ValueError as error:
                raise entry.make_error(str(error)) from None
            entry = entry._replace(start=start, end=end if "end" in times else start + end)
        yield entry, cells
