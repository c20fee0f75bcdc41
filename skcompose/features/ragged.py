"""Arrays of different lengths in one buffer, and subsampling of frames."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .filterbank import Filterbank
from .float16 import decode_float16

RUN_SECONDS = 0.6  # Subsampling keeps runs of about one word. Set by hand; saved enrollments depend on it.


class RaggedArray(NamedTuple):
    """Concatenated parts, such as the frames of each speaker, and the row count of each."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def from_parts(cls, parts: Sequence[np.ndarray]) -> RaggedArray:
        return cls(np.concatenate(parts), np.array([len(part) for part in parts]))

    @property
    def bounds(self) -> np.ndarray:
        """The start and stop row of each part, with shape (n_parts, 2)."""
        stops = np.cumsum(self.counts)
        return np.column_stack([stops - self.counts, stops])

    @property
    def part_indices(self) -> np.ndarray:
        """The part of each row."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def get_part(self, index: int | np.integer) -> np.ndarray:
        start, stop = self.bounds[index]
        return self.values[start:stop]

    def iter_parts(self) -> Iterator[np.ndarray]:
        return (self.values[start:stop] for start, stop in self.bounds)

    def decode_float16(self) -> RaggedArray:
        """Return the power of stored float16 magnitudes."""
        return RaggedArray(decode_float16(self.values), self.counts)

    def drop_rows(self, rows: slice) -> RaggedArray:
        """Remove `rows`, which lie in one part. A part that would become empty keeps one row of zeros."""
        counts = self.counts - np.bincount(self.part_indices[rows], minlength=len(self.counts))
        padding = np.zeros_like(self.values[: np.sum(counts == 0)])
        values = np.concatenate([self.values[: rows.start], padding, self.values[rows.stop :]])
        return RaggedArray(values, counts.clip(1))


def subsample_frames(frames: np.ndarray, max_count: int, run_length: int) -> np.ndarray:
    """Return at most `max_count` of `frames`, in evenly spaced runs of `run_length`."""
    if len(frames) <= max_count:
        return frames
    run_length = min(run_length, max_count)
    starts = np.linspace(0, len(frames) - run_length, max_count // run_length).astype(int)
    return frames[(starts[:, None] + np.arange(run_length)).ravel()]


def subsample_runs(frames: np.ndarray, max_count: int, filterbank: Filterbank) -> np.ndarray:
    """Apply `subsample_frames` with runs of `RUN_SECONDS`."""
    return subsample_frames(frames, max_count, filterbank.seconds_to_frames(RUN_SECONDS))
