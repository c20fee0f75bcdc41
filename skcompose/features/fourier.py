"""The magnitudes of the short-time Fourier transform."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

_BATCH_SAMPLES = 1 << 17  # 512 KiB of float32, so that a batch of frames stays in the CPU cache.


@lru_cache(maxsize=16)
def get_hann_window(length: int) -> np.ndarray:
    """Return the periodic Hann window."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


def iter_batches(frame_count: int, length: int) -> Iterator[slice]:
    """Yield the slices of frames to pass to `compute_magnitudes` at a time."""
    size = max(_BATCH_SAMPLES // length // 16 * 16, 1)
    return (slice(start, min(start + size, frame_count)) for start in range(0, frame_count, size))


def compute_magnitudes(samples: np.ndarray, length: int, hop: int, out: np.ndarray) -> None:
    """Fill `out` with the magnitude spectra of the first ``len(out)`` Hann-windowed frames of `samples`."""
    frames = sliding_window_view(samples, length)[::hop][: len(out)]
    np.abs(fft.rfft(frames * get_hann_window(length)), out=out)
