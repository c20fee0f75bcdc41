"""Praat's files: TextGrids in all four formats, and the tables that "Down to Table" makes of them.

praatio and pympi match text files line by line, so they mistake some labels for syntax. Praat reads a stream of values
and skips the words between them, and so does this module.
"""

from __future__ import annotations

import io
import re
import struct
from pathlib import Path

from .entries import Entry, read_text
from .tiers import Tier

_BINARY_SIGNATURE = b"ooBinaryFile"
# A quoted string, a comment, or a word. Only a word that starts like a number is a value.
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|!.*|([-+\d]\S*)|[^\s=]+')


class _TextStream:
    """The strings and numbers of a Praat text file, in order."""

    def __init__(self, text: str) -> None:
        self._tokens = (match for match in _TOKEN.finditer(text) if match.lastindex)

    def read_string(self) -> str:
        return next(self._tokens)[1].replace('""', '"')

    def read_time(self) -> float:
        return float(next(self._tokens)[2])

    def read_count(self) -> int:
        return int(next(self._tokens)[2])

    read_class_name = read_string


class _BinaryStream:
    """The big-endian values of a Praat binary file, in order."""

    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)

    def read_value(self, code: str) -> int:
        return struct.unpack(f">{code}", self._file.read(struct.calcsize(f">{code}")))[0]

    def read_class_name(self) -> str:
        return "".join(chr(self.read_value("B")) for _ in range(self.read_value("B")))

    def read_string(self) -> str:
        if (length := self.read_value("H")) != 0xFFFF:
            return "".join(chr(self.read_value("B")) for _ in range(length))
        characters = []
        for _ in range(self.read_value("H")):  # UTF-16, with a length in code points.
            unit = self._file.read(2)
            characters.append((unit + self._file.read(2 * (0xD8 <= unit[0] < 0xDC))).decode("utf-16-be"))
        return "".join(characters)

    def read_time(self) -> float:
        return self.read_value("d")

    def read_count(self) -> int:
        return self.read_value("i")


def read_textgrid(path: Path) -> list[Tier]:
    """Read the tiers of a TextGrid. A point becomes an interval of zero duration."""
    data = path.read_bytes()
    is_binary = data.startswith(_BINARY_SIGNATURE)
    stream = _BinaryStream(data[len(_BINARY_SIGNATURE) :]) if is_binary else _TextStream(read_text(path))
    tiers: list[Tier] = []
    has_intervals: list[bool] = []

    def read_entry(index: int, start: float) -> None:
        end = stream.read_time() if has_intervals[index] else start
        location = f"{path}, tier {tiers[index].identifier!r} at {start:g} s"
        tiers[index].entries.append(Entry(location, "", stream.read_string(), start, end))

    try:
        is_chronological = not is_binary and "chronological" in stream.read_string()
        if not is_chronological and not stream.read_class_name().startswith("TextGrid"):
            raise ValueError("The object class is not TextGrid.")
        stream.read_time(), stream.read_time()
        if isinstance(stream, _BinaryStream):
            stream.read_value("B")  # The flag that text files write as <exists>.
        for index in range(stream.read_count()):
            has_intervals.append(stream.read_class_name() == "IntervalTier")
            tiers.append(Tier(stream.read_string(), "", []))
            stream.read_time(), stream.read_time()
            for _ in range(0 if is_chronological else stream.read_count()):
                read_entry(index, stream.read_time())
        if isinstance(stream, _TextStream) and is_chronological:
            for tier_number in iter(stream.read_count, None):  # Ends with the tokens.
                read_entry(tier_number - 1, stream.read_time())
    except (StopIteration, AttributeError, TypeError, IndexError, ValueError, struct.error) as error:
        raise ValueError(f"{path} is not a complete TextGrid. Save it again in Praat.") from error
    return tiers


def convert_table_to_csv(text: str) -> str:
    """Return a table that Praat saved as valid CSV, and any other `text` unchanged.

    Praat does not escape the quotation marks and line breaks of the text column.
    """
    if re.match(r'File type = "ooTextFile"\s+Object class = "Table"', text):
        values = [match for match in _TOKEN.finditer(text) if match.lastindex][2:]
        return re.sub(r"(?m)^,", "", "".join("\n" if match[2] else f",{match[0]}" for match in values))
    if not (header := re.match(r"(line[\t,;])?tmin([\t,;])(tier\2)?text\2tmax\n", text)):
        return text
    separator = header[2]
    number = r"-?\d[\d.e+-]*"
    prefix = f"{number}{separator}" * (2 if header[1] else 1)
    prefix += rf'(?:"[^"\n]*"|[^{separator}\n]*){separator}' if header[3] else ""
    row = rf"(?m)^({prefix})((?:.|\n(?!{number}{separator}))*?)({separator}{number})$"

    def quote_text(match: re.Match[str]) -> str:
        label = re.sub(r'(?s)\A"(.*)"\Z', r"\1", match[2]).replace('"', '""')
        return f'{match[1]}"{label}"{match[3]}'

    return re.sub(row, quote_text, text)
