"""Reports as rows, JSON and CSV."""

from __future__ import annotations

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from .text import escape_unprintable

if TYPE_CHECKING:
    from ..analysis import Report

_REPORT_FIELDS = (
    "file",
    "best_match",
    "speaker",
    "confidence",
    "noise",
    "snr",
    "duration",
    "speech_seconds",
    "n_speakers",
)
_REPORT_COLUMNS = (*_REPORT_FIELDS, "segments", "missing")
_TURN_COLUMNS = ("file", "start", "end", "speaker", "confidence", "snr", "noise", "talker", "channel")


def report_rows(reports: Iterable[Report]) -> list[dict[str, Any]]:
    """One flat row per recording, ready for ``pandas.DataFrame``.

    Parameters
    ----------
    reports : sequence of Report

    Returns
    -------
    list of dict
    """
    return [dict(zip(_REPORT_COLUMNS, _flatten_report(report), strict=True)) for report in reports]


def _flatten_report(report: Report) -> list[Any]:
    return [*attrgetter(*_REPORT_FIELDS)(report), json.dumps(report.segments), json.dumps(report.missing)]


def turn_rows(reports: Iterable[Report]) -> list[dict[str, Any]]:
    """One flat row per turn, ready for ``pandas.DataFrame``.

    Parameters
    ----------
    reports : sequence of Report

    Returns
    -------
    list of dict
    """
    return [{"file": report.file} | asdict(turn) for report in reports for turn in report.turns]


def to_json_value(value: Any) -> Any:
    """Round floats to four decimals, recursively, and replace NaN and infinity by None, as strict JSON requires."""
    if isinstance(value, dict):
        return {name: to_json_value(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_json_value(item) for item in value]
    if isinstance(value, float):
        return round(value, 4) if math.isfinite(value) else None
    return value


def to_json(reports: Iterable[Report]) -> str:
    """One list, with an object of the `Report`'s fields per recording. A missing SNR is null.

    Parameters
    ----------
    reports : sequence of Report

    Returns
    -------
    str
    """
    return json.dumps([to_json_value(asdict(report)) for report in reports], indent=1, allow_nan=False) + "\n"


def _format_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return to_json_value(value)
    # Where the decimal mark is a comma, a spreadsheet starts a cell at each semicolon, whatever the quotes.
    return re.sub(r'(^|;)(?=[\s"]*[=+\-@])', r"\1'", escape_unprintable(value))


def to_csv(reports: Iterable[Report], *, turns: bool = False) -> str:
    """A row per recording, or per turn. Text that a spreadsheet would evaluate gets a leading apostrophe.

    Parameters
    ----------
    reports : sequence of Report
    turns : bool, default=False

    Returns
    -------
    str
    """
    return format_csv(_TURN_COLUMNS, turn_rows(reports)) if turns else format_csv(_REPORT_COLUMNS, report_rows(reports))


def format_csv(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> str:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({name: _format_cell(value) for name, value in row.items()})
    return buffer.getvalue()


def encode_csv(text: str) -> bytes:
    """Encode as UTF-8, with the byte order mark that spreadsheet programs need for non-ASCII text."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")
