"""The rules that give each column of a table its role. docs/labels.md states them in full."""

from __future__ import annotations

import re
from pathlib import PureWindowsPath
from typing import NamedTuple

from ..datasets.directories import AUDIO_SUFFIXES
from .entries import split_words
from .times import SECONDS_PER_UNIT, TIME_PATTERN

# The headings of each role, in groups of decreasing precedence. Two columns of the best group are ambiguous.
_HEADINGS = {
    "file": [
        "file",
        "filename filepath path audiofile audiopath wavfile wavpath files datei dateiname fichier archivo",
        "audio wav recording clip",
    ],
    "speaker": [
        "speaker",
        "speakername",
        "speakerid speakerlabel speakers spk spkid person participant who sprecher locuteur hablante clientid",
        "name label voice",
    ],
    "talker": ["talker"],
    "tier": ["tier"],
    "text": ["text"],
    "start": ["start", "begin onset tmin beginn anfang début debut inicio", "from in von"],
    "end": ["end", "stop offset tmax ende fin", "to out bis"],
    "duration": ["duration", "dur length dauer durée"],
}
_ROLE_AND_RANK = {
    heading: (role, rank)
    for role, groups in _HEADINGS.items()
    for rank, group in enumerate(groups)
    for heading in group.split()
}
TIME_ROLES = ("start", "end", "duration")
_TIME_PREFIX = re.compile(r"^((seg|segment|turn|utt|utterance|speech|span|time|t) )+")
_CLOCK_FORMAT = re.compile(r"(hh? )?(mm? )?ss?( (s+|ms|msec|mmm|fff))?")
# A heading with such a word may hold times. The source_start and source_end of a manifest refer to another file.
_TIME_LIKE_WORD = re.compile(r".*(start|begin|onset|offset).*|ends?|stop|t[012]|time(s|stamps?|codes?)?")


class Column(NamedTuple):
    position: int
    unit_seconds: float | None = None  # None if the heading states no unit.


class _Heading(NamedTuple):
    role: str
    rank: int
    unit: str


def _parse_heading(heading: str) -> _Heading | None:
    """Parse a heading such as "Segment start time (ms)", or return None if it has no role."""
    words = split_words(heading)
    if (known := _ROLE_AND_RANK.get("".join(words))) is not None:
        return _Heading(*known, "")
    first, *rest = _TIME_PREFIX.sub("", " ".join(words)).split() or [""]
    role, rank = _ROLE_AND_RANK.get(first.removesuffix("time"), ("", 0))
    if role not in TIME_ROLES:
        return None
    return _Heading(role, rank, " ".join(word for word in rest if word not in ("time", "in")))


def _get_unit_seconds(unit: str) -> float | None:
    if unit in ("h mm", "hh mm"):
        return SECONDS_PER_UNIT["h"]
    return 1.0 if _CLOCK_FORMAT.fullmatch(unit) else SECONDS_PER_UNIT.get(unit)


def is_header(cells: list[str]) -> bool:
    roles = {heading.role for heading in map(_parse_heading, cells) if heading}
    return len(roles) > 1 and bool(roles & {"file", "start"})


def parse_header(cells: list[str]) -> dict[str, Column]:
    """Return the column of each role. Raise a ValueError for a header that is ambiguous or incomplete."""
    headings = {position: heading for position, cell in enumerate(cells) if (heading := _parse_heading(cell))}
    # A heading such as "start (frames)" or "in use" has no role, and is refused below if it may hold the times.
    headings = {position: item for position, item in headings.items() if not item.unit or _get_unit_seconds(item.unit)}
    columns = {}
    for role in _HEADINGS:
        ranks = {position: heading.rank for position, heading in headings.items() if heading.role == role}
        best = [position for position, rank in ranks.items() if rank == min(ranks.values())]
        if len(best) > 1 and not (role == "duration" and ("end" in columns or "start" not in columns)):
            first, second = (cells[position] for position in best[:2])
            raise ValueError(f"two columns, {first!r} and {second!r}, may be the {role}; call exactly one {role!r}")
        if best:
            columns[role] = Column(best[0], _get_unit_seconds(headings[best[0]].unit))
    if "start" in columns and columns.keys() & {"end", "duration"}:
        start, end = columns["start"], columns.get("end") or columns["duration"]
        if {start.unit_seconds, end.unit_seconds} - {1.0} > {None}:
            raise ValueError(f"only one of {cells[start.position]!r} and {cells[end.position]!r} has a unit")
        return columns
    for position, cell in enumerate(cells):
        words = split_words(cell)
        if position not in headings and words[:1] != ["source"] and any(map(_TIME_LIKE_WORD.fullmatch, words)):
            raise ValueError(
                f"the column {cell!r} may hold times, but its name or unit is unknown; call the time columns "
                "start and end, with the unit ms, s, min or h, or remove this column"
            )
    if "start" in columns:
        raise ValueError(f"there is a column {cells[columns['start'].position]!r}, but none called end or duration")
    if "end" in columns:
        raise ValueError(f"there is a column {cells[columns['end'].position]!r}, but none called start")
    return columns


def is_audio_path(cell: str) -> bool:
    return PureWindowsPath(cell).suffix.lower() in AUDIO_SUFFIXES


def infer_columns(cells: list[str], rows: list[list[str]]) -> dict[str, Column] | None:
    """Infer the roles in a table without a header from the `cells` of one row, or return None if they are ambiguous."""
    files = [position for position, cell in enumerate(cells) if is_audio_path(cell)]
    others = [position for position, cell in enumerate(cells) if cell and position not in files]
    if len(files) == len(others) == 1:  # Other rows may have times.
        times = sorted({position for row in rows for position, cell in enumerate(row) if cell} - {*files, *others})
    else:
        times = [position for position in others if TIME_PATTERN.fullmatch(cells[position])]
    speakers = [position for position in others if position not in times]
    if len(files) > 1 or len(speakers) != 1 or len(times) not in ((0, 2) if files else (2,)):
        return None
    roles = ["speaker", *["file"] * len(files), "start", "end"]
    return dict(zip(roles, map(Column, speakers + files + times), strict=False))
