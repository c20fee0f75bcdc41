"""Progress reporting from long loops to an optional callback, such as the command line's progress bar."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

# Called with the task's description, the number of completed items, and their total, or None if it is unknown.
progress_callback: ContextVar[Callable[[str, int, int | None], None] | None] = ContextVar("progress", default=None)


def track_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, and call `progress_callback` before each."""
    callback = progress_callback.get()
    for completed_count, item in enumerate(items, start=1):
        if callback is not None:
            callback(description, completed_count, total)
        yield item
