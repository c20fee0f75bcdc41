"""DC offset removal."""

from __future__ import annotations

import numpy as np


def _estimate_offset(samples: np.ndarray, window_length: int) -> np.float32:
    """Return the mean of the quarter of the windows with the smallest range, excluding constant (muted) windows."""
    windows = samples[: len(samples) // window_length * window_length].reshape(-1, window_length)
    ranges = np.ptp(windows, axis=1)
    is_valid = ranges > 0 if ranges.any() else ranges == 0
    max_range = np.sort(ranges[is_valid])[(is_valid.sum() - 1) // 4]
    return np.float32(windows[is_valid & (ranges <= max_range)].mean(dtype=np.float64))


def subtract_offset(block: np.ndarray, window_length: int, out: np.ndarray) -> None:
    """Write `block` minus its DC offset to `out`. Zero padding at either end stays zero.

    The offset is estimated on the quietest windows of `window_length` samples. An offset that occurs only during
    speech, as in a mixture of recordings, would otherwise be subtracted from the pauses too.
    """
    start = 0 if block[0] else (block != 0).argmax()
    stop = len(block) - (0 if block[-1] else (block[::-1] != 0).argmax())
    out[:start] = out[stop:] = 0
    signal = block[start:stop]
    np.subtract(signal, _estimate_offset(signal, min(window_length, len(signal))), out=out[start:stop])
