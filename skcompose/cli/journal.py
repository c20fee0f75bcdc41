"""The write-ahead log in which `cut` records its sources, and the checksum of every clip that it writes."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from .._files import open_atomic

JOURNAL_NAME = ".skcompose-cut.jsonl"
CHECKPOINT_KEY = "checkpoint"  # Marks the record which states that the manifest reflects all records before it.

Row = dict[str, Any]  # A clip's row of the manifest. Its "file" is a POSIX path relative to the output directory.


class Source(NamedTuple):
    """A recording that has been cut. A record of release 0.2.0 has the first four fields only."""

    path: str  # Relative to the output directory, so that both can be moved together.
    name: str  # The prefix of its clips' paths, unique in the output directory.
    stat: list[int] | None = None  # Its size and modification time. A pipe has neither.
    rows: list[Row] = []
    options: dict[str, Any] | None = None  # The options with which it was cut.
    checksum: str | None = None  # The SHA-256 of the recording.
    clip_checksums: dict[str, str] = {}  # The SHA-256 of each clip, by its "file".


class Journal:
    """A hidden file with one JSON record per line. A `Source` record supersedes the earlier ones of its name.

    Attributes
    ----------
    sources : dict of str to Source
        The latest record of each name.
    options : dict or None
        The options of the latest record.
    listed_sources : dict of str to Source
        `sources` at the last checkpoint.
    history : dict of str to list of Source
        Each name's record at the last checkpoint, and its later ones.
    is_first_format : bool
        Whether release 0.2.0 wrote the latest record.
    """

    def __init__(self, directory: Path) -> None:
        self.path = directory / JOURNAL_NAME
        self.options: dict[str, Any] | None = None
        self.sources: dict[str, Source] = {}
        self.listed_sources: dict[str, Source] = {}
        self.history: dict[str, list[Source]] = defaultdict(list)
        self.is_first_format = False
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            try:
                record = json.loads(line)
            except ValueError:  # A crash truncated this line, so its clips were never installed.
                continue
            self._apply_record(record)

    def _apply_record(self, record: Any) -> None:
        if not isinstance(record, dict):
            source = Source(*record)
            self.is_first_format = source.options is None
            self.options = source.options or self.options
            self.sources[source.name] = source._replace(options=self.options)
            self.history[source.name].append(self.sources[source.name])
        elif CHECKPOINT_KEY in record:
            self.options = record[CHECKPOINT_KEY]
            self.listed_sources = dict(self.sources)
            self.history = defaultdict(list, {name: [source] for name, source in self.sources.items()})
            self.is_first_format = False
        else:  # Release 0.2.0 started again with these options, and deleted all earlier clips.
            self.options = record
            self.sources.clear()
            self.history.clear()

    def append_source(self, source: Source) -> None:
        """Record `source` durably."""
        with self.path.open("a", encoding="ascii") as file:
            file.write(f"\n{json.dumps(source)}")  # The leading newline ends a truncated line.
            file.flush()
            os.fsync(file.fileno())
        self._apply_record(source)

    def write_checkpoint(self) -> None:
        """Replace the journal by the latest record of each source, and a checkpoint with the latest options."""
        checkpoint = {CHECKPOINT_KEY: self.options}
        with open_atomic(self.path) as file:
            file.write("\n".join(map(json.dumps, [*self.sources.values(), checkpoint])).encode())
        self._apply_record(checkpoint)
