"""Level-based voice activity detection, for features that the speech network cannot use."""

from __future__ import annotations

import numpy as np

from ..features.band_power import BandPower, MaskedPower
from ..features.filterbank import Filterbank, pool_bands
from ..features.series import POWER_FLOOR, power_to_db, smooth_frames

# These values were set by hand.
_FLOOR_QUANTILE = 0.2  # Of each band's power, which estimates its noise floor.
_SMOOTHING_SECONDS = 0.1
_FLOOR_MARGIN_DB = 2.0
_MIN_BACKGROUND_SECONDS = 0.25  # Shorter input has no measurable floor.


def _compute_levels(power: np.ndarray, filterbank: Filterbank) -> np.ndarray:
    """Return each frame's level above the noise floor in decibels, whitened by the floor's spectrum."""
    groups = pool_bands(power) + POWER_FLOOR**2
    ratios = (groups / np.quantile(groups, _FLOOR_QUANTILE, axis=0)).mean(axis=1, dtype=np.float64)
    return power_to_db(np.maximum(smooth_frames(ratios, filterbank.seconds_to_frames(_SMOOTHING_SECONDS)), 0))


def find_quiet_frames(power: np.ndarray, filterbank: Filterbank, max_fraction: float = 0.3) -> np.ndarray:
    """Return the mask of the frames nearest to the noise floor: `max_fraction` of them, or fewer if pauses are rare."""
    levels = _compute_levels(power, filterbank)
    low, high = np.quantile(levels, [min(max(0.04, 6 / len(levels)), max_fraction), max_fraction])
    return levels <= min(high, low + _FLOOR_MARGIN_DB)


def detect_by_level(frames: BandPower) -> MaskedPower:
    """Mark the upper two thirds of the level range as speech, and compute the mask by spectral subtraction."""
    power, filterbank = frames.power, frames.filterbank
    if len(frames) < filterbank.seconds_to_frames(_MIN_BACKGROUND_SECONDS):
        return frames.add_mask(np.ones(len(frames), np.float32), np.full_like(power, 0.999))
    mask = 1 - power[find_quiet_frames(power, filterbank)].mean(axis=0) / (power + POWER_FLOOR**2)
    levels = _compute_levels(power, filterbank)
    low, high = np.quantile(levels, [0.1, 0.9])
    return frames.add_mask((levels > low + (high - low) / 3).astype(np.float32), mask.clip(0.001, 0.999))
