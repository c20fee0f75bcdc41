"""Parsing of times such as 62.5, 62,5, 1:02.5 and 62.5 s."""

from __future__ import annotations

import re
from collections.abc import Iterable

SECONDS_PER_UNIT = {
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600.0),
}
# Optional hours and minutes, a number with optional thousands separators, and an optional unit.
TIME_PATTERN = re.compile(
    r"\+?(?P<clock>(?:\d+:){0,2})"
    r"(?P<number>(?:\d[\d.,']*|[.,]\d+)(?:(?<=\d) \d{3}(?:[.,]\d+)?)?(?:e[-+]?\d{1,2})?)"
    rf" ?(?P<unit>{'|'.join(SECONDS_PER_UNIT)})?",
    re.IGNORECASE,
)
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 has three decimals or a thousands separator.
_INVALID_TIME_MESSAGE = "{!r} is not a time; write seconds, or minutes and seconds as in 1:02.5"


def _get_last_separator(number: str) -> str:
    return next((character for character in reversed(number) if character in ".,"), "")


class TimeParser:
    """Parses the times of one file, whose decimal separator is inferred from all its time `cells`."""

    def __init__(self, cells: Iterable[str]) -> None:
        numbers = [match["number"] for cell in cells if (match := TIME_PATTERN.fullmatch(cell))]
        self._separators = {_get_last_separator(text) for text in numbers if not _AMBIGUOUS_NUMBER.fullmatch(text)}

    def parse_seconds(self, cell: str, unit_seconds: float = 1.0) -> float:
        """Convert `cell` to seconds. `unit_seconds` is its column's unit, which a unit in the cell overrides."""
        match = TIME_PATTERN.fullmatch(cell)
        if match is None:
            raise ValueError(_INVALID_TIME_MESSAGE.format(cell))
        number = match["number"]
        separator = _get_last_separator(number)
        if not match["clock"] and _AMBIGUOUS_NUMBER.fullmatch(number) and not self._is_decimal(separator):
            raise ValueError(
                f"{cell!r} may have decimals or thousands; write {number}0 or {number.replace(separator, '')}"
            )
        integer, _, decimals = number.rpartition(separator) if separator else (number, "", "")
        if not re.fullmatch(r"\d*(?:[eE].*)?|\d{1,3}(?:[.,' ]\d{3})+", integer) or (separator and separator in integer):
            raise ValueError(_INVALID_TIME_MESSAGE.format(cell))
        value = float(re.sub(r"[.,' ]", "", integer) + (f".{decimals}" if separator else ""))
        if match["unit"]:
            unit_seconds = SECONDS_PER_UNIT[match["unit"].casefold()]
        if not match["clock"]:
            return value * unit_seconds
        fields = [*map(int, match["clock"].split(":")[:-1]), value]
        if len(fields) == 2 and unit_seconds == SECONDS_PER_UNIT["h"]:  # Hours and minutes.
            fields.append(0)
        return sum(field * 60**power for power, field in enumerate(reversed(fields)))

    def _is_decimal(self, separator: str) -> bool:
        if self._separators - {""}:
            return separator in self._separators
        return separator == "." or not self._separators
