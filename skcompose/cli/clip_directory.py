"""Crash-safe changes to the output directory of `cut`.

A recording's clips are replaced in a transaction:

1. All its new clips are written to a hidden staging directory.
2. One journal record with their checksums commits them.
3. They are renamed to their final paths.
4. The manifest is updated, and only then are superseded clips deleted.

Steps 3 and 4 are idempotent, so the next run completes them after a crash. A file is replaced or deleted only if
the journal holds its present checksum.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from pathlib import Path

from .._files import open_atomic
from .journal import Journal, Source
from .manifest import MANIFEST_NAME, EditedManifest, format_cells, normalize_file_cell, update_manifest

STAGING_NAME = ".skcompose-cut-staging"


def _get_staged_path(directory: Path, file: str, checksum: str) -> Path:
    return directory / STAGING_NAME / hashlib.sha256(os.fsencode(file + checksum)).hexdigest()


def write_staged_clip(directory: Path, file: str, content: bytes) -> str:
    """Write the future `content` of the clip `file` to the staging directory, and return its checksum."""
    checksum = hashlib.sha256(content).hexdigest()
    with open_atomic(_get_staged_path(directory, file, checksum)) as staged_file:
        staged_file.write(content)
    return checksum


def _compute_checksum(path: Path) -> str | None:
    """Return the SHA-256 of a regular file, None if `path` does not exist, and "" for anything else."""
    if path.is_symlink() or not path.is_file():
        return "" if os.path.lexists(path) else None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ClipDirectory:
    """The clips, manifest and journal in the directory `path`. The caller must hold the manifest's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_path = path / MANIFEST_NAME
        self.journal = Journal(path)

    def prepare_run(self, force: bool) -> None:
        """Refuse a directory that is not safe to write to, and complete the transactions of an interrupted run."""
        if not self.journal.path.exists():
            if os.path.lexists(self.manifest_path):
                raise ValueError(f"{self.manifest_path} exists without cut's journal. Move it, or change --output.")
            if not force and any(not path.name.startswith(".") for path in self.path.iterdir()):
                raise ValueError(f"{self.path} holds other files. Change --output, or pass --force to add to them.")
        elif self.manifest_path.exists():
            # Release 0.2.0 recorded no checkpoint, but wrote the manifest last unless it was killed.
            is_newer = self.manifest_path.stat().st_mtime_ns >= self.journal.path.stat().st_mtime_ns
            if self.journal.is_first_format and is_newer:
                self.journal.write_checkpoint()
        self.apply_journal()
        (self.path / STAGING_NAME).mkdir(exist_ok=True)

    def find_incomplete_sources(self) -> set[str]:
        """Return the names of the sources of which the manifest lists a clip that does not exist."""
        missing_rows = {
            name: [row for row in source.rows if not os.path.lexists(self.path / row["file"])]
            for name, source in self.journal.sources.items()
        }
        if not any(missing_rows.values()):
            return set()
        manifest = EditedManifest(self.manifest_path)
        listed_files = set(map(manifest.get_file, manifest.rows))
        return {
            name
            for name, rows in missing_rows.items()
            if any(normalize_file_cell(cells["file"]) in listed_files for cells in format_cells(rows))
        }

    def replace_clips(self, source: Source) -> None:
        """Install the staged clips of `source`. Raise ValueError, and change nothing, if that would lose a file."""
        previous = self.journal.sources.get(source.name, Source(source.path, source.name))
        previous_files = [row["file"] for row in previous.rows]
        for file in dict.fromkeys([*previous_files, *source.clip_checksums]):
            old_checksum, new_checksum = previous.clip_checksums.get(file), source.clip_checksums.get(file)
            is_same_clip = new_checksum is not None and new_checksum == old_checksum  # A user's edit can stay.
            if is_same_clip or _compute_checksum(self.path / file) in (None, old_checksum, new_checksum):
                continue
            if file not in previous_files:
                cause = "is not a clip that cut has recorded"
            elif old_checksum is None:
                cause = "was written by release 0.2.0, which recorded no checksum to show that it is unmodified"
            else:
                cause = "has been modified since cut wrote it"
            raise ValueError(f"{self.path / file} {cause}. Move or delete it, or change --output")
        for parent in {(self.path / file).parent for file in source.clip_checksums}:
            parent.mkdir(parents=True, exist_ok=True)
        self.journal.append_source(source)
        self._move_staged_clips(source)

    def _is_unmodified(self, name: str, file: str) -> bool:
        """Return whether `file` has a content that was recorded for it under the source `name`."""
        checksums = {source.clip_checksums.get(file) for source in self.journal.history[name]} - {None}
        return _compute_checksum(self.path / file) in checksums

    def _move_staged_clips(self, source: Source) -> None:
        for file, checksum in source.clip_checksums.items():
            staged_path, path = _get_staged_path(self.path, file, checksum), self.path / file
            if staged_path.exists() and (not os.path.lexists(path) or self._is_unmodified(source.name, file)):
                path.parent.mkdir(parents=True, exist_ok=True)
                staged_path.replace(path)

    def apply_journal(self) -> None:
        """Install the committed clips, update the manifest, delete the superseded clips and write a checkpoint."""
        self.journal = journal = Journal(self.path)  # An interrupt may have left the copy in memory behind the file.
        changed = [source for name, source in journal.sources.items() if source is not journal.listed_sources.get(name)]
        for source in changed:
            self._move_staged_clips(source)
        if journal.path.exists():
            update_manifest(self.manifest_path, journal)
        for source in changed:
            recorded_files = {file for version in journal.history[source.name] for file in version.clip_checksums}
            for file in sorted(recorded_files - source.clip_checksums.keys()):
                if self._is_unmodified(source.name, file):
                    (self.path / file).unlink()
        if changed:
            journal.write_checkpoint()
        shutil.rmtree(self.path / STAGING_NAME, ignore_errors=True)  # After an interrupt, a worker may still write.
