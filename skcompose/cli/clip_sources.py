"""Matching the inputs of `cut` with the sources in its journal, by path and by content."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from .._progress import track_progress
from ..audio import AudioError, Recording
from ..audio.files import open_view
from .inputs import STANDARD_STREAM, InputFile, is_piped, list_input_files, make_recording
from .journal import Journal, Source
from .outputs import check_collisions
from .terminal import format_error, print_stderr

MAX_STEM_BYTES = 200  # Leaves room for the start time and the suffix within the usual limit of 255 bytes.
PIPE_ID_DIGITS = 12  # Hexadecimal digits of the checksum in a pipe's name. Set by hand; a collision is refused.
HASH_BLOCK_BYTES = 1 << 20  # Set by hand.


def get_file_stat(path: Path | None) -> list[int] | None:
    """Return the size and modification time of a regular file, or else None."""
    return [path.stat().st_size, path.stat().st_mtime_ns] if path and not is_piped(path) and path.is_file() else None


def list_source_files(input_paths: Sequence[Path], directory: Path) -> dict[str, InputFile]:
    """Return the input files by their `Source.path`, without those in the output `directory`."""
    directory = directory.resolve()
    for path in input_paths:
        if path.resolve().is_relative_to(directory) and not is_piped(path):
            raise ValueError(f"{path} is inside the output directory {directory}. Change --output.")
    files = {}
    for file in list_input_files(input_paths):
        if is_piped(file.path):
            files[str(file.path)] = file
        elif not file.path.resolve().is_relative_to(directory):
            files.setdefault(os.path.relpath(file.path.resolve(), directory), file)
    return files


def _hash_recording(recording: Recording) -> str:
    digest = hashlib.sha256()
    with open_view(recording) as file:
        while block := file.read(HASH_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def _make_source_name(file: InputFile, checksum: str) -> str:
    """Return the file's relative path without its suffix. A pipe has no lasting path, so its checksum names it."""
    stem = "stdin" if file.path == STANDARD_STREAM else file.relative_path.stem
    stem = os.fsencode(stem)[:MAX_STEM_BYTES].decode(errors="ignore") or "clip"
    name = (file.relative_path.parent / stem).as_posix()
    return f"{name}-{checksum[:PIPE_ID_DIGITS]}" if is_piped(file.path) else name


def has_same_content(source: Source, recorded: Source) -> bool:
    """Compare checksums, or sizes and modification times if `recorded` comes from release 0.2.0."""
    if recorded.checksum is None:
        return recorded.stat is not None and recorded.stat == source.stat
    return recorded.checksum == source.checksum


def match_sources(files: dict[str, InputFile], journal: Journal, track: int | None) -> list[tuple[Source, Recording]]:
    """Return a `Source` without clips, and a `Recording`, for each readable one of `files`.

    A file takes the name of a recorded source if it has that source's path, or if it is that source moved or
    copied. Any other file gets a name of its own. Raises ValueError if two recordings need the same name.
    """
    directory = journal.path.parent.resolve()
    by_path = {source.path: source for source in journal.sources.values() if source.stat}
    by_content: dict[object, list[Source]] = defaultdict(list)  # The recorded sources that no input path matches.
    for source in journal.sources.values():
        if source.path not in files or not source.stat:
            by_content[source.checksum or str(source.stat)].append(source)
    unmatched = {name: source for name, source in journal.sources.items() if source.rows}
    sources = []
    descriptions = []
    for path, file in track_progress(files.items(), "Checksums", len(files)):
        recording, stat, recorded = make_recording(file.path, track), get_file_stat(file.path), by_path.get(path)
        try:
            checksum = (recorded and recorded.stat == stat and recorded.checksum) or _hash_recording(recording)
        except (OSError, AudioError) as error:
            print_stderr(format_error(error))
            continue
        name = _make_source_name(file, checksum)
        if recorded is None:
            candidates = by_content[checksum] or (by_content[str(stat)] if stat else [])
            moved = [other for other in candidates if other.stat and not (directory / other.path).exists()]
            if recorded := next(iter([other for other in candidates if other.name == name] + moved), None):
                candidates.remove(recorded)
        sources.append((Source(path, recorded.name if recorded else name, stat, checksum=checksum), recording))
        descriptions.append((sources[-1][0].name, str(file.path)))
        unmatched.pop(recorded.name if recorded else "", None)
    descriptions += [(name, f"the earlier input {source.rows[0]['source']}") for name, source in unmatched.items()]
    check_collisions((directory / f"{name}-*", description) for name, description in descriptions)
    return sources
