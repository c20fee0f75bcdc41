"""Atomic file writes, so that no reader sees a partially written file."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Return whether `path` is a pipe, a device or an open descriptor, which cannot be replaced or read twice."""
    if os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a file that replaces `path` only if the block raises no exception. A stream is written directly."""
    try:
        with open(path, "ab") if is_stream(path) else _open_replacement(Path(path).resolve()) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


@contextmanager
def _open_replacement(target: Path) -> Iterator[IO[bytes]]:
    temporary_path = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        with open(temporary_path, "xb") as file:
            if target.exists():
                temporary_path.chmod(target.stat().st_mode)  # Restrictive permissions survive the replacement.
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
