"""The likelihood of a cell of a noisy recording, given the clean level of an exemplar.

A cell's power is speech plus noise. The speech level has a heavy-tailed distribution around the exemplar's, and the
noise level follows its band's histogram in this recording. Both are marginalized once per recording, on a grid, which
gives a table of costs.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .._jit import compile_kernel
from ..features.series import DB_PER_NAT, power_to_db
from ..solvers.matching import MAX_COST, CostTable, Matches, match_exemplars
from .tracking import NoiseTracker

# The quantization of exemplars. The solver allows 64 levels, including the gains that are searched.
STEP_DB = 2
_MIN_LEVEL_DB = -66  # Relative to the mean power of the exemplars' speech.
_LEVEL_COUNT = 44
# The model's parameters, all set by hand.
_OBSERVED_GRID_DB = np.arange(-24.0, 84)  # Relative to the band's noise.
_CLEAN_GRID_DB = np.arange(-30.0, 98, STEP_DB)
_CLEAN_LEVEL_COUNT = len(_CLEAN_GRID_DB)
_SPEECH_SCALE_DB = 4.5  # Of the speech around its best exemplar.
_SPEECH_DEGREES_OF_FREEDOM = 10  # Of Student's t.
_PHASE_SCALE_DB = 3.5  # Of the interference between speech and noise of equal power.
_OUTLIER_PROBABILITY = 0.002  # Of noise at a level that the histogram lacks.
_OUTLIER_SCALE_DB = 8
_MIN_SMOOTHING_DB = 0.7  # Of a noise histogram.
_SINGLE_FRAME_SMOOTHING_DB = 12  # Added after division by the frame count: few frames give an uncertain histogram.
_TRACKING_SMOOTHING_DB = 0.5  # Added with tracking, which is less accurate under speech than in pauses.
_SMOOTHING_BANDS = 1.5
_MAX_CELL_COST_NATS = 8.0
_LEVELS_PER_BLOCK = 12  # Observed levels that are computed at a time, to stay in the CPU cache.
_MAX_PATCH_COST = 65000  # A limit: the solver sums a patch's costs in 16 bits.
_COST_DIVISOR = 255 // MAX_COST  # From a cost in one byte to the solver's coarser unit.


def quantize_power(power: np.ndarray) -> np.ndarray:
    """Convert `power`, whose mean in speech is one, to exemplar levels."""
    return np.clip(np.rint((power_to_db(power) - _MIN_LEVEL_DB) / STEP_DB), 0, _LEVEL_COUNT - 1).astype(np.uint8)


def _count_levels(indices: np.ndarray) -> np.ndarray:
    """Return histograms (n_bands, n_observed_levels) of `indices` (n_frames, n_bands) into `_OBSERVED_GRID_DB`."""
    n_bands, n_levels = indices.shape[1], len(_OBSERVED_GRID_DB)
    counts = np.bincount((indices + np.arange(n_bands) * n_levels).ravel(), minlength=n_bands * n_levels)
    return counts.reshape(n_bands, n_levels).astype(np.float32)


@cache
def _get_interaction_model() -> np.ndarray:
    """Return p(observed | exemplar, noise), of shape (n_noise_levels, n_observed_levels * n_clean_levels)."""
    speech = np.arange(-50, 118, dtype=np.float32)
    observed = _OBSERVED_GRID_DB.astype(np.float32)
    squares = ((speech[:, None] - _CLEAN_GRID_DB) / _SPEECH_SCALE_DB) ** 2
    prior = (1 + squares / _SPEECH_DEGREES_OF_FREEDOM) ** (-(_SPEECH_DEGREES_OF_FREEDOM + 1) / 2)
    total = power_to_db(10 ** (speech / 10) + 10 ** (observed[:, None] / 10))
    balance = 10 ** (-np.abs(speech - observed[:, None]) / 20)
    width = np.sqrt(0.3 + (2 * _PHASE_SCALE_DB * balance / (1 + balance**2)) ** 2)[:, None]
    density = np.exp(-0.5 * np.minimum(((observed[:, None] - total[:, None]) / width) ** 2, 60)) / width
    return (density @ (prior / prior.sum(axis=0)).astype(np.float32)).reshape(len(observed), -1)


@cache
def _get_outlier_likelihoods() -> np.ndarray:
    """Return the likelihood term, equal for all bands, of noise at levels that the histogram lacks."""
    tail = np.exp(-np.abs(_OBSERVED_GRID_DB) / _OUTLIER_SCALE_DB, dtype=np.float32)
    return _OUTLIER_PROBABILITY * tail / tail.sum() @ _get_interaction_model() + np.float32(1e-12)


def _build_cost_table(histograms: np.ndarray, usable_bands: np.ndarray, max_cost: int, n_levels: int) -> CostTable:
    """Return the cost of the first `n_levels` observed levels given each exemplar level, from noise `histograms`."""
    nonzero = np.flatnonzero(histograms.any(axis=0))
    support = slice(nonzero[0], nonzero[-1] + 1)
    table = CostTable((len(histograms), n_levels, _CLEAN_LEVEL_COUNT))
    for start in range(0, n_levels, _LEVELS_PER_BLOCK):
        cells = slice(start * _CLEAN_LEVEL_COUNT, min(start + _LEVELS_PER_BLOCK, n_levels) * _CLEAN_LEVEL_COUNT)
        likelihoods = histograms[:, support] @ _get_interaction_model()[support, cells]
        likelihoods += _get_outlier_likelihoods()[cells]
        logs = np.log(likelihoods, out=likelihoods).reshape(len(histograms), -1, _CLEAN_LEVEL_COUNT)
        _round_costs(logs, usable_bands, max_cost, start, table.costs)
    return table


@compile_kernel
def _round_costs(logs: np.ndarray, usable_bands: np.ndarray, max_cost: int, start: int, costs: np.ndarray) -> None:
    """Write each log-likelihood's distance from its row's maximum, scaled so that `_MAX_CELL_COST_NATS` is `max_cost`.

    The division by `_COST_DIVISOR` is dithered over bands. Truncation would erase the small costs of faint speech.
    """
    scale = np.float32(max_cost / _MAX_CELL_COST_NATS)
    for band in range(len(logs)):
        for observed in range(logs.shape[1] if usable_bands[band] else 0):
            row = logs[band, observed]
            out = costs[band, start + observed]
            best = np.int32(-(1 << 30))  # In 256ths of a cost, because integer maxima vectorize.
            for i in range(_CLEAN_LEVEL_COUNT):
                best = max(best, np.int32(np.float32(256) * scale * row[i]))
            for i in range(_CLEAN_LEVEL_COUNT):
                cost: Any = min(np.int32(best - np.int32(np.float32(256) * scale * row[i]) + 128) >> 8, max_cost)
                out[i] = np.uint32(cost + band % _COST_DIVISOR) // np.uint32(_COST_DIVISOR)


class QuantizedFrames(NamedTuple):
    """The input of `NoisyLikelihood.match_exemplars`. The arrays have shape (n_frames, n_bands)."""

    levels: np.ndarray  # each cell's index into `_OBSERVED_GRID_DB`
    noise_steps: np.ndarray  # the level of each cell's noise, in units of `STEP_DB`
    costs: CostTable

    @property
    def noise_power(self) -> np.ndarray:
        return np.exp(np.float32(STEP_DB / DB_PER_NAT) * self.noise_steps)

    def select_frames(self, indices: np.ndarray | slice) -> QuantizedFrames:
        return QuantizedFrames(self.levels[indices], self.noise_steps[indices], self.costs)


class NoisyLikelihood:
    """The costs, in nats per cell, of exemplars in a noise of which `noise_power` (n_frames, n_bands) is a sample.

    Only `usable_bands` count. With `n_factors`, the noise is tracked along that many of its principal components.
    """

    def __init__(self, noise_power: np.ndarray, usable_bands: np.ndarray, patch_steps: int, n_factors: int = 0) -> None:
        self._patch_steps = patch_steps
        self._tracker = NoiseTracker(power_to_db(noise_power), usable_bands, n_factors)
        self._usable_bands = usable_bands
        histograms = _count_levels(self._subtract_noise(noise_power)[0]) / len(noise_power)
        sigma = _MIN_SMOOTHING_DB + _SINGLE_FRAME_SMOOTHING_DB / len(noise_power)
        sigma += _TRACKING_SMOOTHING_DB if n_factors else 0
        self._histograms = gaussian_filter1d(gaussian_filter1d(histograms, sigma, axis=1), _SMOOTHING_BANDS, axis=0)
        self._max_cost = _COST_DIVISOR * min(MAX_COST, _MAX_PATCH_COST // (patch_steps * len(usable_bands)))
        self._nats_per_cost = _MAX_CELL_COST_NATS / self._max_cost / usable_bands.sum()

    def _subtract_noise(self, power: np.ndarray, speech: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the `levels` and the `noise_steps` of `QuantizedFrames`."""
        levels = power_to_db(power)
        noise = self._tracker.track_noise(levels, None if speech is None else power_to_db(speech))
        steps = np.rint(noise / STEP_DB).astype(np.int16)
        indices = np.rint(levels - STEP_DB * steps - _OBSERVED_GRID_DB[0])
        return np.clip(indices, 0, len(_OBSERVED_GRID_DB) - 1).astype(np.int16), steps

    def quantize_frames(self, power: np.ndarray, speech: np.ndarray | None = None) -> QuantizedFrames:
        """Quantize `power` relative to its noise. An estimate of the `speech` power keeps that out of the tracking."""
        levels, steps = self._subtract_noise(power, speech)
        n_levels = int(levels.max(initial=0)) + 1
        costs = _build_cost_table(self._histograms, self._usable_bands, self._max_cost, n_levels)
        return QuantizedFrames(levels, steps, costs)

    def match_exemplars(
        self,
        frames: QuantizedFrames,
        exemplars: np.ndarray,
        groups: np.ndarray,
        gain_db: float,
        offsets_db: tuple[int, int, int],
        stride: int,
    ) -> Matches:
        """Find each group's best exemplar at `gain_db` plus one of `offsets_db`, for the patch centered on each frame.

        The `shifts` of the result are the selected offsets.
        """
        length = self._patch_steps
        padded = np.arange(-(length // 2), len(frames.levels) + length // 2)
        shifts = np.array(offsets_db) // STEP_DB
        levels = frames.levels.take(padded, axis=0, mode="clip")
        origin = round((gain_db + _MIN_LEVEL_DB - _CLEAN_GRID_DB[0]) / STEP_DB)
        origins = origin - frames.noise_steps.take(padded, axis=0, mode="clip")
        matches = match_exemplars(
            frames.costs, levels, origins, exemplars, groups, shifts, length=length, stride=stride
        )
        costs = np.minimum(matches.costs * (_COST_DIVISOR * self._nats_per_cost / length), _MAX_CELL_COST_NATS)
        return Matches(costs, matches.starts, STEP_DB * matches.shifts)


def reconstruct_power(
    exemplars: np.ndarray, starts: np.ndarray, gains_db: np.ndarray, patch_steps: int, stride: int
) -> np.ndarray:
    """Return each frame's power: the mean level of the centered patches that cover it. Frames are the last axis."""
    n_frames = starts.shape[-1]
    lags = np.arange(patch_steps)[:, None]
    patches = np.clip(np.arange(n_frames) + patch_steps // 2 - lags, 0, n_frames - 1)
    rows = np.minimum(starts[..., patches] + lags * stride, len(exemplars) - 1)
    gains = (gains_db[..., patches].sum(axis=-2) / STEP_DB).astype(np.float32)
    levels = (exemplars[rows].sum(axis=-3, dtype=np.uint16) + gains[..., None]) / patch_steps
    return np.exp((np.float32(STEP_DB) * levels + _MIN_LEVEL_DB) * np.float32(1 / DB_PER_NAT))
