"""The turns of a report for other tools: RTTM, Audacity labels, Praat TextGrids and ELAN files."""

from __future__ import annotations

import mimetypes
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from .text import escape_unprintable

if TYPE_CHECKING:
    from ..analysis import Report, Turn

UNKNOWN = "<unknown>"  # The label of a turn that was not diarized, in formats that require a label.


def _encode_rttm_field(text: Any) -> str:
    """Percent-encode `text` where a reader would split it, or parse it as markup or as a missing value."""
    token = "".join(
        quote(c, errors="surrogateescape") if c.isspace() or c in '%"<' or not c.isprintable() else c for c in str(text)
    )
    is_missing_value = re.fullmatch(r"(?i)-?nan|null|none|n/?a|[-?]|\\N|#.*", token)
    return f"%{ord(token[0]):02X}{token[1:]}" if is_missing_value else token or "%00"


def _format_label(turn: Turn, escape: Callable[[Any], str]) -> str:
    label = turn.talker if turn.speaker is None else turn.speaker
    return UNKNOWN if label is None else escape(label)


def _format_label_with_channel(turn: Turn) -> str:
    """Return the label for a format without a channel field. The label readers remove the suffix."""
    return _format_label(turn, escape_unprintable) + ("" if turn.channel is None else f" (channel {turn.channel})")


def to_rttm(reports: Sequence[Report]) -> str:
    """The turns in NIST's format. A file is named by its stem, or by its path if stems collide.

    Parameters
    ----------
    reports : sequence of Report

    Returns
    -------
    str
    """
    stems = Counter(PurePath(report.file).stem for report in reports)
    lines = []
    for report in reports:
        stem = PurePath(report.file).stem
        file = _encode_rttm_field(stem if stems[stem] == 1 else report.file)
        for turn in report.turns:
            times = f"{turn.start:.3f} {turn.end - turn.start:.3f}"
            label = _format_label(turn, _encode_rttm_field)
            lines.append(f"SPEAKER {file} {turn.channel or 1} {times} <NA> <NA> {label} {turn.confidence:.3f} <NA>\n")
    return "".join(lines)


def to_audacity(report: Report) -> str:
    """The turns of one recording as a label track, for Audacity's File > Import > Labels.

    Parameters
    ----------
    report : Report

    Returns
    -------
    str
    """
    return "".join(f"{turn.start:.6f}\t{turn.end:.6f}\t{_format_label_with_channel(turn)}\n" for turn in report.turns)


def _group_turns(report: Report) -> dict[str, list[Turn]]:
    """Group turns by label, in order of first turn. Without speech there is one empty group, as editors need a tier."""
    groups: dict[str, list[Turn]] = {}
    for turn in report.turns:
        groups.setdefault(_format_label_with_channel(turn), []).append(turn)
    return groups or {UNKNOWN: []}


def to_textgrid(report: Report) -> str:
    """The turns of one recording for Praat, with a tier per talker. The text of each turn is the talker too.

    Parameters
    ----------
    report : Report

    Returns
    -------
    str
    """
    from praatio.utilities.textgrid_io import getTextgridAsStr

    extent = {"xmin": 0, "xmax": max([report.duration, *(turn.end for turn in report.turns)])}
    tiers = [
        {"class": "IntervalTier", "name": label, "entries": [(turn.start, turn.end, label) for turn in turns]}
        for label, turns in _group_turns(report).items()
    ]
    return getTextgridAsStr(extent | {"tiers": [tier | extent for tier in tiers]}, "long_textgrid", True)


def to_elan(report: Report, *, media: str | os.PathLike[str] | None = None) -> str:
    """The turns of one recording for ELAN, with a tier per talker. The text of each turn is the talker too.

    Parameters
    ----------
    report : Report
    media : path, optional
        The recording, for ELAN to open with them. Its full path is written into the document.

    Returns
    -------
    str
    """
    from pympi.Elan import Eaf, to_string

    document = Eaf(author="skcompose")
    document.adocument["DATE"] = datetime.now(UTC).isoformat(timespec="seconds")  # pympi miswrites half-hour zones.
    document.header["TIME_UNITS"] = "milliseconds"
    document.remove_tier("default")
    if media is not None:
        path = Path(media).absolute()
        mime_type = mimetypes.guess_type(path)[0] or "audio/*"
        document.add_linked_file(path.as_uri(), f"./{quote(os.fsencode(path.name))}", mime_type)
    for label, turns in _group_turns(report).items():
        document.add_tier(label, part=label)
        for turn in turns:
            start_ms = round(1000 * turn.start)
            document.add_annotation(label, start_ms, max(round(1000 * turn.end), start_ms + 1), label)
    document.properties = [("lastUsedAnnotationId", document.maxaid)]
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{to_string(document)}'
