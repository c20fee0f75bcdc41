"""Elementary operations on per-frame arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

POWER_FLOOR = np.float32(1e-12)  # Relative to a mean power of one: -120 dB, below 16-bit quantization noise.
DB_PER_NAT = 10 / math.log(10)


def power_to_db(power: Any) -> Any:
    return DB_PER_NAT * np.log(power + POWER_FLOOR)  # NumPy vectorizes log on more processors than log10.


def smooth_frames(values: np.ndarray, frame_count: float) -> np.ndarray:
    """Return the centered moving average along axis 0. `frame_count` is rounded to an odd number."""
    return uniform_filter1d(values, int(frame_count) | 1, axis=0, mode="nearest")


def find_runs(mask: np.ndarray) -> np.ndarray:
    """Return the start and stop index of each run of True, with shape (n_runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def dilate_mask(mask: np.ndarray, frame_count: int) -> np.ndarray:
    """Extend each run of True by `frame_count` frames on both sides."""
    return maximum_filter1d(mask, 2 * frame_count + 1)


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to unit length. A zero vector stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)
