"""Tables for the terminal. Users' text is never interpreted as markup."""

from __future__ import annotations

import io
import math
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..analysis import Report, Turn
from ..exports import escape_unprintable

MAX_LISTED_SPANS = 4  # Per table cell. Set by hand.
UNWRAPPED_WIDTH_COLUMNS = 10_000  # Set by hand, so that no row of redirected output is wrapped.


def format_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a table, wrapped to the terminal's width unless standard output is redirected."""
    table = Table(
        box=box.SIMPLE_HEAD if sys.stdout.encoding.lower().startswith("utf") else box.MARKDOWN,
        show_edge=False,
        pad_edge=False,
    )
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text("-" if cell is None else escape_unprintable(cell)) for cell in row))
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else UNWRAPPED_WIDTH_COLUMNS
    Console(file=(text := io.StringIO()), color_system=None, width=width).print(table)
    return "".join(line.rstrip() + "\n" for line in text.getvalue().splitlines())


def _format_snr(snr_db: float) -> str | None:
    return None if math.isnan(snr_db) else f"{snr_db:z.1f}"


def _format_speakers(report: Report) -> str | None:
    if not report.segments:
        return "(no speech)"
    if report.best_match is not None and report.speakers == [None] and len(report.talkers) == 1:
        return f"(stranger; nearest {report.best_match})"
    return ", ".join(report.talkers) or None


def _format_spans(spans: Sequence[tuple[float, float]]) -> str:
    remainder = f" and {len(spans) - MAX_LISTED_SPANS} more" if len(spans) > MAX_LISTED_SPANS else ""
    return " ".join(f"{start:.1f}-{end:.1f}" for start, end in spans[:MAX_LISTED_SPANS]) + remainder


def _format_report_row(report: Report) -> list[Any]:
    confidence = None if report.best_match is None else f"{report.confidence:.0%}"
    snr = _format_snr(report.snr)
    return [report.file, _format_speakers(report), confidence, report.noise, snr, _format_spans(report.segments)]


def _format_turn_row(turn: Turn) -> list[Any]:
    times = f"{turn.start:.2f}", f"{turn.end:.2f}"
    confidence = None if turn.talker is None else f"{turn.confidence:.0%}"
    cells = [*times, turn.talker, confidence, _format_snr(turn.snr), turn.noise]
    return cells if turn.channel is None else [*cells, turn.channel]


def format_report_table(reports: Sequence[Report]) -> str:
    """Return a row per recording, followed by the turns of each recording that has several speakers or channels."""
    header = ["File", "Speaker", "Confidence", "Noise", "SNR dB", "Speech (s)"]
    turn_header = ["Start", "End", "Talker", "Confidence", "SNR dB", "Noise"]
    text = format_table(header, map(_format_report_row, reports))
    for report in reports:
        channel_header = ["Channel"] if any(turn.channel for turn in report.turns) else []
        if len(report.talkers) > 1 or channel_header:
            text += f"\nTurns in {escape_unprintable(report.file)}\n"
            text += format_table(turn_header + channel_header, map(_format_turn_row, report.turns))
    return text


def format_evaluation_table(rows: Sequence[dict[str, float]]) -> str:
    """Return the result of `tuning.evaluate` as a table."""
    header = ["SNR dB", "Trials", "Best match right %", "Named rightly %", "Named wrongly %", "SNR error dB"]
    metrics = "accuracy", "accepted", "misnamed", "snr_error"
    cells = ([f"{row['snr']:g}", row["trials"], *(f"{row[metric]:.1f}" for metric in metrics)] for row in rows)
    return format_table(header, cells)


def format_search_table(reports: Sequence[Report]) -> str:
    """Return a row per report that is restricted to one speaker, by decreasing confidence."""
    rows = []
    for report in sorted(reports, key=lambda report: -report.confidence):
        spans = [(turn.start, turn.end) for turn in report.turns]
        rows.append([report.file, f"{report.confidence:.0%}", f"{report.speech_seconds:.1f}", _format_spans(spans)])
    return format_table(["File", "Confidence", "Seconds", "Turns (s)"], rows)
