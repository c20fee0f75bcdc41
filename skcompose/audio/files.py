"""Random access to the bytes of paths, file objects and pipes."""

from __future__ import annotations

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any

from .limits import MAX_PIPE_BYTES
from .recording import Recording

_FILE_OBJECT_LOCK = threading.Lock()  # The folds of a parallel search may share one file object.
_pipe_copies: weakref.WeakKeyDictionary[Any, IO[bytes]] = weakref.WeakKeyDictionary()  # A pipe is readable only once.


class FileView:
    """A read-only view of `file` for FFmpeg, with an independent position.

    The view has the `size` bytes from `base_offset` on. `patches` maps offsets in the view to bytes that are read in
    place of the file's, which corrects a header without writing to the file.
    """

    def __init__(self, file: IO[bytes], name: str, lock: Any) -> None:
        self.name = name  # FFmpeg recognizes a few headerless formats by their suffix alone.
        self.is_seekable = True
        self.base_offset = 0
        self.patches: dict[int, bytes] = {}
        self._file = file
        self._lock = lock
        self._position = 0
        with lock:
            file.seek(0, io.SEEK_END)
            self.size = file.tell()

    def read_at(self, offset: int, count: int) -> bytes:
        """Return up to `count` bytes at `offset`, without moving the position."""
        with self._lock:
            self._file.seek(self.base_offset + min(offset, self.size))
            content = self._file.read(max(min(count, self.size - offset), 0))
        for patch_offset, patch in self.patches.items():
            start, end = max(patch_offset - offset, 0), min(patch_offset + len(patch) - offset, len(content))
            if start < end:
                content = content[:start] + patch[max(offset - patch_offset, 0) :][: end - start] + content[end:]
        return content

    def read(self, count: int) -> bytes:
        content = self.read_at(self._position, count)
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self.size)[whence], 0)
        return self._position

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return self.is_seekable


class PipeReader:
    """A sequential reader for FFmpeg, which returns the bytes that have arrived instead of waiting for `count`."""

    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        self.is_interrupted = False

    def read(self, count: int) -> bytes:
        """An interrupt ends the input, because an exception cannot pass through FFmpeg."""
        try:
            return b"" if self.is_interrupted else self._pipe.read1(count)
        except KeyboardInterrupt:
            self.is_interrupted = True
            return b""


def _copy_pipe(recording: Recording, pipe: IO[bytes], owner: Any) -> IO[bytes]:
    """Copy `pipe` to an anonymous temporary file, which is closed when `owner` is garbage-collected."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, copy.close)
    while block := pipe.read(1 << 20):
        copy.write(block)
        if copy.tell() > MAX_PIPE_BYTES:
            raise recording.error(f"it exceeds the limit of {MAX_PIPE_BYTES >> 30} GB for a pipe; pass a file")
    _pipe_copies[owner] = copy
    return copy


def share_pipe_copy(recording: Recording, derived: Recording) -> None:
    """Let `derived`, which has the same source, read the copy of a named pipe that `recording` has consumed."""
    if recording in _pipe_copies:
        _pipe_copies[derived] = _pipe_copies[recording]
        weakref.finalize(derived, id, recording)  # Keeps the owner of the copy alive for as long as `derived`.


@contextmanager
def open_view(recording: Recording) -> Iterator[FileView]:
    """Open the bytes of a recording whose source is a path or a file object."""
    source = recording.source
    name = os.fsencode(recording.name or "").decode(errors="replace")
    if isinstance(source, io.TextIOBase):
        raise recording.error("it was opened as text; open it with mode 'rb'")
    if not recording.is_path:
        with _FILE_OBJECT_LOCK:
            if not getattr(source, "seekable", bool)():
                source = _pipe_copies.get(source) or _copy_pipe(recording, source, source)
        yield FileView(source, name, _FILE_OBJECT_LOCK)
    elif recording in _pipe_copies:
        yield FileView(_pipe_copies[recording], name, _FILE_OBJECT_LOCK)
    else:
        with open(source, "rb") as file:
            yield FileView(file if file.seekable() else _copy_pipe(recording, file, recording), name, nullcontext())
