"""The frequency scale and the triangular filters from which every filterbank is built."""

from __future__ import annotations

import numpy as np


def make_mel_frequencies(min_hz: float, max_hz: float, count: int, knee_hz: float = 700.0) -> np.ndarray:
    """Return frequencies evenly spaced on a scale that is linear below `knee_hz`. The default is HTK's mel scale."""
    return np.geomspace(knee_hz + min_hz, knee_hz + max_hz, count) - knee_hz


def make_triangular_filters(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return triangles of height one at `centers`, sampled at `points`, with shape (n_points, n_centers).

    Each row sums to one, so the matrix also interpolates values at `centers` linearly to `points`.
    """
    return np.stack([np.interp(points, centers, impulse) for impulse in np.eye(len(centers))], axis=1)
