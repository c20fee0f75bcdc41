"""Change-point detection, which splits a recording into noise segments that each have one background."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from ..features.band_power import Block
from ..features.filterbank import Filterbank, pool_bands
from ..features.series import power_to_db, smooth_frames

# These values were set by hand.
_MAX_SEGMENT_SECONDS = 24.0  # One noise estimate is valid for this long.
_MIN_SEGMENT_SECONDS = 4.0
_MIN_CHANGE_DB = 5.0  # The mean absolute difference between the noise floors of two backgrounds.
_SMOOTHING_SECONDS = 0.08  # Reduces the frame-to-frame variance of a noise.
_FLOOR_MARGIN_DB = 3
_FLOOR_QUANTILE = 0.05


def _find_change_point(levels: np.ndarray, floor_before: np.ndarray, floor_after: np.ndarray) -> int:
    """Return the index at which switching from `floor_before` to `floor_after` minimizes the quantile loss."""

    def compute_loss(floor: np.ndarray) -> np.ndarray:
        return np.maximum(_FLOOR_QUANTILE * (levels - floor), (_FLOOR_QUANTILE - 1) * (levels - floor)).sum(axis=1)

    return int(np.argmin(np.cumsum(compute_loss(floor_before) - compute_loss(floor_after)))) + 1


def _is_noise_change(levels: np.ndarray, index: int, width: int) -> bool:
    """Return whether the floor changes at `index` because of a noise, and not of speech without pauses.

    A noise returns to its floor often, and speech only briefly.
    """
    sides = levels[max(index - width, 0) : index], levels[index : index + width]
    if min(map(len, sides)) < width // 2:
        return False
    floors = [np.quantile(side, _FLOOR_QUANTILE, axis=0) for side in sides]
    floor_fractions = [
        np.mean((side - floor).mean(axis=1) < _FLOOR_MARGIN_DB) for side, floor in zip(sides, floors, strict=True)
    ]
    return bool(min(floor_fractions) > _FLOOR_QUANTILE and np.abs(floors[0] - floors[1]).mean() > _MIN_CHANGE_DB)


def _find_changes(power: np.ndarray, filterbank: Filterbank) -> list[int]:
    width = filterbank.seconds_to_frames(_MIN_SEGMENT_SECONDS)
    if len(power) < 2 * width:
        return []
    smoothed = smooth_frames(pool_bands(power).astype(np.float64), filterbank.seconds_to_frames(_SMOOTHING_SECONDS))
    levels = power_to_db(np.maximum(smoothed, 0))
    candidates = np.arange(width, len(power) - width + 1, filterbank.seconds_to_frames(_MIN_SEGMENT_SECONDS / 4))
    windows = np.lib.stride_tricks.sliding_window_view(levels, width, axis=0)
    rank = int(_FLOOR_QUANTILE * width)
    # The floors before and after each candidate. Partitioning all windows at once would copy `levels` eight times.
    floors = np.array([np.partition(windows[[index - width, index]], rank)[..., rank].copy() for index in candidates])
    differences = np.abs(np.diff(floors, axis=1)).mean(axis=(1, 2))
    changes: list[int] = []
    for i in np.argsort(-differences)[: np.sum(differences > _MIN_CHANGE_DB)]:
        start = candidates[i] - width
        index = start + _find_change_point(levels[start : start + 2 * width], *floors[i])
        if all(abs(index - other) >= width for other in changes) and _is_noise_change(levels, index, width):
            changes.append(index)
    return sorted(changes)


def split_noise_segments(power: np.ndarray, filterbank: Filterbank, *, at_changes: bool = True) -> list[slice]:
    """Split `power` at background changes, and evenly into segments of at most `_MAX_SEGMENT_SECONDS`."""
    edges = [0, *(_find_changes(power, filterbank) if at_changes else []), len(power)]
    max_length = filterbank.seconds_to_frames(_MAX_SEGMENT_SECONDS)
    starts = [
        int(index)
        for start, stop in pairwise(edges)
        for index in np.linspace(start, stop, -(-(stop - start) // max_length), endpoint=False)
    ]
    return [slice(start, stop) for start, stop in pairwise([*starts, len(power)])]


def iter_noise_segments(blocks: Iterable[Block]) -> Iterator[Block]:
    """Regroup the blocks of a recording by `split_noise_segments`. Each segment has a mean power of one."""
    pending: list[Block] = []
    for block in filter(len, blocks):
        frames = block.from_parts([*pending, block])
        power = frames.normalize_power().power
        *complete, last = split_noise_segments(power, frames.filterbank, at_changes=frames.in_spans is None)
        yield from (frames.select_frames(segment).normalize_power() for segment in complete)
        pending = [frames.select_frames(last)]
    yield from (frames.normalize_power() for frames in pending)
