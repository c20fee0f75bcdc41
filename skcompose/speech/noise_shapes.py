"""Gain-invariant distances between the spectral shapes of noises."""

from __future__ import annotations

import numpy as np

from ..features.filterbank import Filterbank, pool_bands
from ..features.ragged import RaggedArray
from ..features.series import power_to_db
from .levels import find_quiet_frames

# These values were set by hand.
_QUIET_FRACTION = 0.6  # Of a noise's frames, which determine its shape. The rest may contain transient events.
_BAND_GROUP_COUNT = 48
_WINDOW_SECONDS = 2.0  # Per shape.
_DYNAMIC_RANGE_DB = 50  # Further below its peak, a spectrum shows the recorder and not the noise.
TOLERANCE_RANGE_DB = (2.2, 5.0)  # Two recordings of a stationary noise lie under the first, two noises over the last.
_TOLERANCE_FACTOR = 1.5  # Times the 90th percentile of the distances between one noise's shapes.


def select_quiet_frames(power: np.ndarray, filterbank: Filterbank) -> np.ndarray:
    """Return the power of the frames that determine a noise's shape."""
    return power[find_quiet_frames(power, filterbank, _QUIET_FRACTION)]


def _compute_shape(power: np.ndarray) -> np.ndarray:
    """Return the mean log spectrum in decibels."""
    return power_to_db(pool_bands(power, _BAND_GROUP_COUNT)).mean(axis=0)


def compute_noise_shapes(noises: RaggedArray, filterbank: Filterbank, max_count: int = 100) -> RaggedArray:
    """Return at most `max_count` shapes per noise, from the quiet frames of successive windows."""
    size = filterbank.seconds_to_frames(_WINDOW_SECONDS)
    shapes = []
    for power in noises.iter_parts():
        last_start = max(len(power) - size, 0)
        starts = np.unique(np.linspace(0, last_start, min(2 * last_start // size + 1, max_count)).astype(int))
        windows = (select_quiet_frames(power[start : start + size], filterbank) for start in starts)
        shapes.append(np.stack([_compute_shape(window) for window in windows]))
    return RaggedArray.from_parts(shapes)


def _compute_shape_distances(shape: np.ndarray, shapes: np.ndarray, usable_bands: np.ndarray) -> np.ndarray:
    """Return the RMS difference in decibels between `shape` and each of `shapes`, at the optimal gain."""
    is_usable = pool_bands(usable_bands[None].astype(np.float32), _BAND_GROUP_COUNT)[0] > 0.99

    def normalize_peak(levels: np.ndarray) -> np.ndarray:
        levels = levels[..., is_usable] if is_usable.any() else levels
        return np.maximum(levels - levels.max(axis=-1, keepdims=True), -_DYNAMIC_RANGE_DB)

    return np.std(normalize_peak(shapes) - normalize_peak(shape), axis=1)


def compute_noise_distances(background: np.ndarray, shapes: RaggedArray, usable_bands: np.ndarray) -> np.ndarray:
    """Return the distance from the power `background` to the nearest shape of each noise."""
    distances = _compute_shape_distances(_compute_shape(background), shapes.values, usable_bands)
    return np.minimum.reduceat(distances, shapes.bounds[:, 0])


def compute_tolerances(shapes: RaggedArray) -> np.ndarray:
    """Return the largest distance at which a background matches each noise. It grows with that noise's variability."""
    tolerances = []
    all_bands = np.ones(shapes.values.shape[1], bool)
    for noise_shapes in shapes.iter_parts():
        references, queries = np.split(noise_shapes, [len(noise_shapes) // 2])
        distances = [
            _compute_shape_distances(shape, references, all_bands).min() for shape in queries if len(references)
        ]
        tolerances.append(np.clip(_TOLERANCE_FACTOR * np.quantile(distances or [0], 0.9), *TOLERANCE_RANGE_DB))
    return np.array(tolerances)
