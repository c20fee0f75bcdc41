"""Reading speaker spans from a label file of any format, and matching them to recordings."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from .elan import read_elan
from .entries import Entry, blank_missing_value, check_file_size, get_recording_id, normalize_spellings, read_text
from .praat import read_textgrid
from .tables import WORKBOOK_SUFFIXES, read_table
from .tiers import TierOptions, assign_tier_speakers
from .times import TimeParser

_LABEL_SUFFIXES = (".rttm", ".textgrid", ".eaf", ".txt", ".lab", ".csv", ".tsv", ".table", *WORKBOOK_SUFFIXES)
_CHANNEL_SUFFIX = re.compile(r" \(channel \d+\)$")  # The exports append it to the speaker of a separate channel.
MAX_TIME_SECONDS = 1e6  # 11.6 days, or 0.1 s in HTK's unit of 100 ns. A later time is in another unit.


class Span(NamedTuple):
    """A labeled interval of a recording.

    Attributes
    ----------
    start, end : float
        In seconds.
    speaker : str
        Empty if the label has no speaker.
    """

    start: float
    end: float
    speaker: str


def _read_rttm(path: Path) -> Iterator[Entry]:
    rows = [(line, text.split()) for line, text in enumerate(read_text(path).split("\n"), 1)]
    rows = [(line, fields) for line, fields in rows if fields and fields[0].upper() == "SPEAKER"]
    parser = TimeParser(cell for _, fields in rows for cell in fields[3:5])
    for line, fields in rows:
        location = f"{path}, line {line}"
        confidence = blank_missing_value("".join(fields[8:9]))
        if not 8 <= len(fields) <= 10 or not re.fullmatch(r"[-+\d.,e]*", confidence):
            raise ValueError(f"{location}: expected RTTM's 10 fields, with no space in a name; got {fields}.")
        try:
            start, duration = map(parser.parse_seconds, fields[3:5])
        except ValueError as error:
            raise ValueError(f"{location}: {error}.") from None
        file, speaker = (unquote(blank_missing_value(fields[index])) for index in (1, 7))
        yield Entry(location, file, speaker, start, start + duration)


def _check_times(entry: Entry, start: float, end: float) -> None:
    if start < 0:
        raise entry.make_error(f"the start, {start:g} s, is before the start of the recording")
    if not start <= end:
        raise entry.make_error(f"the end, {end:g} s, is before the start, {start:g} s")
    if end > MAX_TIME_SECONDS:
        raise entry.make_error(
            f"the end, {end:.0f} s, exceeds the limit of {MAX_TIME_SECONDS:.0f} s. "
            "Convert times in samples, or in HTK's unit of 100 ns, to seconds"
        )


def read_entries(path: Path, options: TierOptions, recording: Path | None = None) -> list[Entry]:
    """Read a label file, with one spelling of each speaker. Point labels are dropped."""
    check_file_size(path)
    suffixes = path.name.lower().split(".")[1:]  # An editor may have appended .txt.
    if "eaf" in suffixes:
        entries = assign_tier_speakers(path, read_elan(path, recording), options)
    elif "textgrid" in suffixes:
        entries = assign_tier_speakers(path, read_textgrid(path), options)
    else:
        entries = list(_read_rttm(path)) if "rttm" in suffixes else read_table(path, options)
    for entry in entries:
        if entry.start is not None and entry.end is not None:
            _check_times(entry, entry.start, entry.end)
    entries = [entry for entry in entries if entry.start is None or entry.start != entry.end]
    speakers = normalize_spellings(_CHANNEL_SUFFIX.sub("", entry.speaker) for entry in entries)
    return [entry._replace(speaker=speaker) for entry, speaker in zip(entries, speakers, strict=True)]


def _get_directories(file: str) -> tuple[str, ...]:
    return PureWindowsPath(file.lower()).parent.parts


def _select_directory(entries: list[Entry], recording: Path) -> list[Entry]:
    """If `entries` label files of one name in several directories, keep those in the directory of `recording`."""
    directories = {_get_directories(file) for file in {entry.file for entry in entries}} - {()}
    if len(directories) < 2:
        return entries
    actual = _get_directories(os.path.abspath(recording))
    if not (matches := [parts for parts in directories if actual[-len(parts) :] == parts]):
        raise entries[0].make_error(f"several files named like {entries[0].file!r} are labeled, but not {recording}")
    return [entry for entry in entries if _get_directories(entry.file) == max(matches, key=len)]


def read_recording_entries(
    labels: Path, recordings: Sequence[Path], tier: str | Sequence[str] | None, names_from: str | None
) -> list[list[Entry]]:
    """Read the entries of each recording, from one label file or from a directory with a file named after each."""
    paths_by_id: dict[str, Path] = {}
    for recording in recordings:
        if (recording_id := get_recording_id(recording.name)) in paths_by_id:
            raise ValueError(f"{paths_by_id[recording_id]} and {recording} have one name, so labels are ambiguous.")
        paths_by_id[recording_id] = recording
    if labels.is_dir():
        label_paths = defaultdict(list)
        for path in sorted(labels.iterdir()):
            if path.suffix.lower() in _LABEL_SUFFIXES:
                label_paths[get_recording_id(path.stem)].append(path)
        entry_lists = []
        for recording_id, recording in paths_by_id.items():
            if (count := len(label_paths[recording_id])) != 1:
                raise ValueError(f"{labels} must contain one label file named after {recording}; found {count}.")
            entry_lists += read_recording_entries(label_paths[recording_id][0], [recording], tier, names_from)
        return entry_lists
    entries = read_entries(labels, TierOptions(tier, names_from), recordings[0])
    entries_by_id = defaultdict(list)
    for entry in entries:
        entries_by_id[get_recording_id(entry.file)].append(entry)
    is_pipe = str(recordings[0]) == "-" or recordings[0].is_fifo()  # A pipe has no name to compare.
    if len(recordings) == 1 and (entries_by_id.keys() <= {""} or (is_pipe and len(entries_by_id) == 1)):
        return [entries]
    if "" in entries_by_id:
        raise entries_by_id[""][0].make_error("the label names no recording; pass a directory with a file for each")
    if not entries_by_id.keys() & paths_by_id.keys():
        listing = ", ".join(repr(group[0].file) for group in list(entries_by_id.values())[:5]) or "nothing"
        raise ValueError(
            f"{labels} labels {listing}, not {recordings[0].stem!r}. If it is the same recording, use one name."
        )
    return [_select_directory(entries_by_id[recording_id], path) for recording_id, path in paths_by_id.items()]


def convert_to_spans(entries: Sequence[Entry]) -> list[Span]:
    spans = []
    for entry in entries:
        if entry.start is None or entry.end is None:
            raise entry.make_error("the row has no start and end")
        spans.append(Span(round(entry.start, 6), round(entry.end, 6), entry.speaker))
    return sorted(spans)


def read_spans(
    labels: str | os.PathLike[str],
    recording: str | os.PathLike[str] | None = None,
    *,
    tier: str | Sequence[str] | None = None,
    names_from: str | None = None,
) -> list[Span]:
    """Read who speaks when in one recording.

    Parameters
    ----------
    labels : path
        An RTTM, TextGrid or ELAN file, identified by its suffix, or else a label track or a spreadsheet.
    recording : path, optional
        The recording whose labels to read. It is required if `labels` covers several recordings or is a directory.
    tier : str or sequence of str, optional
        The tiers to read from a TextGrid, a Praat table or an ELAN file, each by its name, id or participant.
    names_from : {"tier", "text"}, optional
        Whether a speaker's name is the tier's name or the label's text. Only an ambiguous file requires it.

    Returns
    -------
    list of Span
        Sorted by start time.
    """
    if recording is not None:
        return convert_to_spans(read_recording_entries(Path(labels), [Path(recording)], tier, names_from)[0])
    entries = read_entries(Path(labels), TierOptions(tier, names_from))
    files = {entry.file for entry in entries}
    if len(set(map(get_recording_id, files))) > 1 or len(set(map(_get_directories, files)) - {()}) > 1:
        raise ValueError(f"{os.fspath(labels)} labels several recordings, {sorted(files)[:5]}; pass one as recording.")
    return convert_to_spans(entries)
