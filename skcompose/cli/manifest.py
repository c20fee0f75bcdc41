"""Updating ``manifest.csv`` without losing a user's edits to it."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from charset_normalizer import from_bytes

from .._files import open_atomic
from ..exports.tables import encode_csv, format_csv
from .journal import Journal, Row, Source
from .terminal import print_stderr

MANIFEST_NAME = "manifest.csv"
# The times are not called start and end, so that `fit` reads a manifest as a list of whole files.
COLUMNS = (
    *("file", "duration", "speaker", "talker", "confidence", "snr", "noise", "sample_rate"),
    *("source", "source_start", "source_end"),
)
DECIMAL_COLUMNS = ("duration", "confidence", "snr", "source_start", "source_end")


def list_columns(rows: Iterable[Row]) -> tuple[str, ...]:
    """Return `COLUMNS`, followed by "channel" if any of `rows` was cut from a single channel."""
    return (*COLUMNS, "channel") if any(row.get("channel") for row in rows) else COLUMNS


def _encode_manifest(sources: Iterable[Source]) -> bytes:
    rows = [row for source in sources for row in source.rows]
    return encode_csv(format_csv(list_columns(rows), rows))


def format_cells(rows: Sequence[Row]) -> list[dict[str, str]]:
    """Return `rows` with each value as the manifest spells it."""
    return list(csv.DictReader(io.StringIO(format_csv(list_columns(rows), rows))))


def normalize_file_cell(cell: str) -> str:
    """Remove what a spreadsheet may add or drop: surrounding spaces, and the apostrophe that escapes a formula."""
    return cell.removeprefix("'").strip()


class EditedManifest:
    """A manifest as a spreadsheet program saved it. Its encoding, delimiter and decimal mark are preserved."""

    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        decoded = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
        text = str(decoded or "").removeprefix("\ufeff")
        first_line = io.StringIO(text, newline="").readline()
        self.delimiter = max(",;\t", key=first_line.count)
        self.line_end = "\r\n" if first_line.endswith("\r\n") else "\n"
        self.encoding = None  # ASCII, which states no encoding.
        if decoded and not content.isascii():
            self.encoding = "utf_8_sig" if decoded.encoding == "utf_8" and decoded.bom else decoded.encoding
        advice = "Correct it, or move it away to have a new one written."
        try:
            table = list(csv.reader(io.StringIO(text, newline=""), delimiter=self.delimiter, strict=True))
        except csv.Error as error:
            raise ValueError(f"{path} is not valid CSV ({error}). {advice}") from error
        self.header, *self.rows = table or [[]]
        names = [name.strip().lower() for name in self.header]
        self.column_indices = {name: names.index(name) for name in (*COLUMNS, "channel") if name in names}
        if "file" not in self.column_indices:
            raise ValueError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text with a column 'file'. {advice}")
        decimals = (self.get_cell(row, column) for row in self.rows for column in DECIMAL_COLUMNS)
        self.has_decimal_comma = any(re.fullmatch(r"-?\d+,\d+", cell) for cell in decimals)

    def get_cell(self, row: list[str], column: str) -> str:
        index = self.column_indices.get(column, len(row))
        return row[index].strip() if index < len(row) else ""

    def get_file(self, row: list[str]) -> str:
        return normalize_file_cell(self.get_cell(row, "file"))

    def set_cells(self, row: list[str], cells: dict[str, str]) -> list[str]:
        """Return `row` with `cells` in those columns that the user has kept."""
        row = row + [""] * (len(self.header) - len(row)) if cells else row
        for column in cells.keys() & self.column_indices:
            needs_comma = self.has_decimal_comma and column in DECIMAL_COLUMNS
            row[self.column_indices[column]] = cells[column].replace(".", ",") if needs_comma else cells[column]
        return row

    def merge_journal(self, journal: Journal) -> None:
        """Apply the changes since the journal's last checkpoint, and leave all other rows and cells as they are.

        A clip is identified by its path without the suffix. It keeps the user's cells while it covers the same
        span of the same recording. The row of a superseded clip is removed, and a row that the user removed is
        not added again. Applying the same changes twice has no further effect.
        """
        stale_files: dict[str, str] = {}  # The clip's key, by each path that it has had.
        updates: dict[str, dict[str, str]] = {}  # The changed cells of each clip that covers the same audio.
        additions: dict[str, dict[str, str]] = {}  # All cells of each clip that is new.
        for name, history in journal.history.items():
            is_listed = name in journal.listed_sources
            if is_listed and len(history) == 1:
                continue
            is_same_recording = len({source.checksum for source in history} - {None}) <= 1
            versions = [{row["file"].rpartition(".")[0]: row for row in format_cells(s.rows)} for s in history]
            for version in versions:
                stale_files |= {normalize_file_cell(row["file"]): key for key, row in version.items()}
            for key, cells in versions[-1].items():
                earlier = [version[key] for version in versions if key in version]
                changed = {column: cell for column, cell in cells.items() if any(e[column] != cell for e in earlier)}
                if is_same_recording and not {"source_start", "source_end"} & changed.keys():
                    updates[key] = changed
                if key not in updates or not (is_listed and key in versions[0]):
                    additions[key] = cells
        rows = []
        for row in self.rows:
            key = stale_files.get(self.get_file(row), "")
            new_cells = additions.pop(key, None)
            if not key or key in updates:
                rows.append(self.set_cells(row, updates.get(key, {})))
            elif new_cells:
                rows.append(self.set_cells([], new_cells))
        self.rows = rows + [self.set_cells([], cells) for cells in additions.values()]

    def to_bytes(self) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter, lineterminator=self.line_end).writerows([self.header, *self.rows])
        try:
            return text.getvalue().encode(self.encoding) if self.encoding else encode_csv(text.getvalue())
        except UnicodeEncodeError:  # A new row has characters that Windows-1252 lacks.
            return encode_csv(text.getvalue())


def _save_backup(path: Path, content: bytes) -> None:
    candidates = (path.with_name(f"manifest-backup-{index}.csv") for index in itertools.count(1))
    backup_path = next(other for other in candidates if not other.exists() or other.read_bytes() == content)
    if not backup_path.exists():
        with open_atomic(backup_path) as file:
            file.write(content)
    print_stderr(f"{path} has been edited. Its previous content is kept in {backup_path.name}.")


def update_manifest(path: Path, journal: Journal) -> None:
    """Bring the manifest up to date with `journal`. An edited one is backed up first, unless it is only appended to."""
    previous = path.read_bytes() if path.exists() else None
    content = _encode_manifest(journal.sources.values())
    if previous is not None and previous not in (content, _encode_manifest(journal.listed_sources.values())):
        manifest = EditedManifest(path)
        unmerged = manifest.to_bytes()
        manifest.merge_journal(journal)
        if (content := manifest.to_bytes()) == unmerged:
            return
        if not content.startswith(previous):
            _save_backup(path, previous)
    if content != previous:
        with open_atomic(path) as file:
            file.write(content)
