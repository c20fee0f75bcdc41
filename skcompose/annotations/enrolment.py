"""Converting labels to the `X` and `y` of `fit` and `enroll`."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from ..audio import Recording
from ..audio.mixing import spans_to_mask
from ..datasets.directories import AUDIO_SUFFIXES, audio_files
from .entries import UNENROLLED_LABEL, Entry, casefold_label, normalize_spellings
from .spans import convert_to_spans, read_entries, read_recording_entries
from .tiers import TierOptions

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def list_audio_files(paths: Paths) -> list[Path]:
    """Return `paths`, with each directory replaced by the audio files in it."""
    files = []
    for path in map(Path, [paths] if isinstance(paths, (str, os.PathLike)) else paths):
        if not (children := audio_files(path) if path.is_dir() else [path]):
            raise ValueError(f"{path} holds no audio files.")
        files += children
    return files


def _remove_overlaps(entries: Sequence[Entry]) -> dict[str, list[tuple[float, float]]]:
    """Return each speaker's spans, without the time in which another speaker is also labeled."""
    speaker_spans = defaultdict(list)
    for start, end, speaker in convert_to_spans(entries):
        speaker_spans[speaker].append((start, end))
    edges = np.unique([span for spans in speaker_spans.values() for span in spans])
    masks = {speaker: spans_to_mask((edges[1:] + edges[:-1]) / 2, spans) for speaker, spans in speaker_spans.items()}
    is_single_speaker = sum(masks.values()) == 1
    return {
        speaker: [(edges[index], edges[index + 1]) for index in np.flatnonzero(mask & is_single_speaker)]
        for speaker, mask in masks.items()
    }


def _build_samples(source: Path, files: Iterable[tuple[Path, Sequence[Entry]]]) -> tuple[list[Recording], list[str]]:
    """Return a recording and a label for each pair of a file and a speaker."""
    recordings = []
    speakers = []
    first_entries: dict[str, Entry] = {}
    for path, entries in files:
        for entry in entries:
            if not entry.speaker:
                raise entry.make_error("the speaker is empty or a missing value such as NA; name one, or delete it")
            first_entries.setdefault(entry.speaker, entry)
        untimed = next((entry for entry in entries if entry.start is None), None)
        if untimed and (other := next((entry for entry in entries if entry.speaker != untimed.speaker), None)):
            raise other.make_error(
                f"all of {path} is assigned to {untimed.speaker!r} in {untimed.location}; give both rows their times"
            )
        for speaker, spans in ({untimed.speaker: None} if untimed else _remove_overlaps(entries)).items():
            if spans != [] and not UNENROLLED_LABEL.fullmatch(speaker):
                recordings.append(Recording(path, speech=spans))
                speakers.append(speaker)
    for speaker in sorted(first_entries.keys() - set(speakers)):
        if not UNENROLLED_LABEL.fullmatch(speaker):
            raise first_entries[speaker].make_error(f"{speaker!r} always overlaps another, so cannot be enrolled")
    if not speakers:
        raise ValueError(f"{source} assigns no speech to any named speaker.")
    return recordings, normalize_spellings(speakers)


def load_labels(
    recordings: Paths,
    labels: str | os.PathLike[str],
    *,
    tier: str | Sequence[str] | None = None,
    names_from: str | None = None,
) -> tuple[list[Recording], list[str]]:
    """Load each speaker's labeled spans of one or more recordings, without overlapping speech.

    Parameters
    ----------
    recordings : path or sequence of paths
        Audio files, or directories of them.
    labels : path
        As for `read_spans`. For several recordings it must name them, or be a directory with a file named after each.
    tier : str or sequence of str, optional
        As for `read_spans`.
    names_from : {"tier", "text"}, optional
        As for `read_spans`.

    Returns
    -------
    recordings, speakers : lists, ready to be `X` and `y`
    """
    files = list_audio_files(recordings)
    entry_lists = read_recording_entries(Path(labels), files, tier, names_from)
    return _build_samples(Path(labels), zip(files, entry_lists, strict=True))


def _index_directory(directory: Path) -> dict[str, list[Path]]:
    """Map the casefolded name of each child, and the stem of each audio file, to its paths."""
    index = defaultdict(list)
    for child in sorted(directory.iterdir()) if directory.is_dir() else []:
        index[casefold_label(child.name)].append(child)
        if child.suffix.lower() in AUDIO_SUFFIXES:
            index[casefold_label(child.stem)].append(child)
    return index


def _resolve_file(entry: Entry, list_directory: Path, get_index: Callable[[Path], dict[str, list[Path]]]) -> Path:
    """Resolve `entry.file` against `list_directory`, then the working directory, ignoring case as Windows does."""
    if not entry.file:
        raise entry.make_error("the row names no file. For spans of one recording, pass this file as its labels")
    for path in (list_directory, Path()):
        for part in Path(entry.file if (path / entry.file).exists() else entry.file.replace("\\", "/")).parts:
            child = path / part
            matches = [child] if child.exists() else get_index(path).get(casefold_label(part), [child])
            if len(matches) > 1:
                raise entry.make_error(f"{entry.file!r} may be {matches[0]} or {matches[1]}")
            path = matches[0]
        if path.exists():
            return path
    raise entry.make_error(f"there is no file {entry.file!r} in the list's directory or the working directory")


def load_list(path: str | os.PathLike[str]) -> tuple[list[Recording], list[str]]:
    """Read a spreadsheet with the columns file and speaker, and optionally start and end.

    Parameters
    ----------
    path : path
        A CSV file or a workbook. Relative paths in it are resolved against its directory first.

    Returns
    -------
    recordings, speakers : lists, ready to be `X` and `y`
    """
    path = Path(path)
    get_index = cache(_index_directory)
    entries_by_file = defaultdict(list)
    first_spellings: dict[Path, Path] = {}
    for entry in read_entries(path, TierOptions()):
        for file in list_audio_files(_resolve_file(entry, path.parent, get_index)):
            entries_by_file[first_spellings.setdefault(file.resolve(), file)].append(entry)
    return _build_samples(path, entries_by_file.items())
