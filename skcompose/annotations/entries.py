"""What all label readers share: the `Entry` type, text decoding, and the normalization of names."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ..datasets.directories import AUDIO_SUFFIXES

MAX_FILE_BYTES = 256 << 20  # A limit set by hand. A table of a million rows takes a fifth of it.
UNENROLLED_LABEL = re.compile(r"<unknown>|stranger-\d+")  # The exports' labels for speakers who are not enrolled.

# How R, pandas, databases and spreadsheets write a missing value. Case matters, because Na and Nan are names.
_MISSING_VALUE = re.compile(r"|-|\?|NA|na|<NA>|#?N/A|n/a|NULL|null|NaN|nan|None|\\N|#[A-Z/0]+[!?]")


class Entry(NamedTuple):
    """One row or interval of a label file. A field that the file omits is empty or None."""

    location: str  # The path and the line or tier, for error messages.
    file: str
    speaker: str
    start: float | None = None
    end: float | None = None

    def make_error(self, cause: str) -> ValueError:
        return ValueError(f"{self.location}: {cause}.")


def check_file_size(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size >> 20} MB, which exceeds the limit of {MAX_FILE_BYTES >> 20} MB.")


def read_text(path: Path) -> str:
    """Decode a file, with LF line ends. Other code pages are excluded, since a few names cannot identify one."""
    from charset_normalizer import from_bytes

    match = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", str(match)).replace("\ufeff", "").rstrip("\x1a")


def blank_missing_value(cell: str) -> str:
    """Return `cell`, or an empty string if it is a marker for a missing value."""
    return "" if _MISSING_VALUE.fullmatch(cell.strip()) else cell


def normalize_text(text: str) -> str:
    """Apply NFC, remove zero-width spaces, and collapse and strip whitespace."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def casefold_label(label: str) -> str:
    """Return a key that ignores letter case, character width, spacing and a final period."""
    return normalize_text(unicodedata.normalize("NFKC", label)).casefold().removesuffix(".")


def split_words(name: str) -> list[str]:
    """Split a column or tier name into lowercase words, at punctuation and at camelCase boundaries."""
    return re.findall(r"[^\W_]+", casefold_label(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def normalize_spellings(names: Iterable[str]) -> list[str]:
    """Replace each name by its most frequent spelling. In a tie, "Ann" takes precedence over "ann" and "ANN"."""
    names = list(map(normalize_text, names))
    counts = Counter(names)
    ranked = sorted(counts, key=lambda name: (counts[name], not (name.islower() or name.isupper()), -len(name), name))
    spellings = {casefold_label(name): name for name in ranked}
    return [spellings[casefold_label(name)] for name in names]


def get_recording_id(name: str) -> str:
    """Reduce a recording's path to what all formats preserve: its casefolded stem, with underscores for spaces."""
    path = PureWindowsPath(name)
    return casefold_label(path.stem if path.suffix.lower() in AUDIO_SUFFIXES else path.name).replace(" ", "_")
