"""The user's known noises: classifying a recording's background, and extending its noise estimate."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..audio import SourceBank
from ..coding import blocks
from ..features.band_power import MaskedPower
from ..features.filterbank import Filterbank, find_usable_bands
from ..features.ragged import RaggedArray, subsample_runs
from ..features.series import power_to_db, smooth_frames
from ..features.training_sets import read_sources
from .levels import find_quiet_frames
from .noise_estimate import find_background
from .noise_shapes import TOLERANCE_RANGE_DB, compute_noise_distances, compute_noise_shapes, compute_tolerances

UNKNOWN_NOISE = -1
_MAX_NOISE_SECONDS = 120  # Of each noise in a model. Documented in docs/saving.md.
# These values were set by hand.
_MAX_SIMILAR_DISTANCE_DB = 1.5  # A noise within this distance extends the recording's noise estimate.
_MAX_SIMILAR_SECONDS = 12
_EQUALIZER_SMOOTHING_BANDS = 15  # Smooths the filter from the bank's channel to the recording's.
_ATOMS_PER_NOISE = 100
# A non-stationary noise with this fraction of the code's weight is accepted up to this multiple of its tolerance.
# Chosen by cross-validation between folds 2 and 3 of ESC-10, with a third of the classes left out of the bank.
_MIN_DOMINANT_FRACTION = 0.6
_EXTENDED_TOLERANCE_FACTOR = 1.6


def limit_bank_duration(bank: SourceBank, filterbank: Filterbank) -> SourceBank:
    """Return the part of each noise that a model uses."""
    return bank._limit_duration(_MAX_NOISE_SECONDS, filterbank.front_end.sample_rate) if filterbank.front_end else bank


def read_noise_bank(
    bank: SourceBank | None, filterbank: Filterbank, n_jobs: int | None
) -> tuple[np.ndarray, RaggedArray]:
    """Return the sorted labels, and the float16 magnitudes of each."""
    if bank is None:
        return np.unique(()), RaggedArray.from_parts([np.zeros((0, len(filterbank)), np.float16)])
    bank = limit_bank_duration(bank, filterbank)
    return np.unique(bank.labels), read_sources(bank.recordings, bank.labels, filterbank, n_jobs)


class NoiseBank:
    """The band `power` of each known noise."""

    def __init__(self, power: RaggedArray, filterbank: Filterbank) -> None:
        self.power = power
        self._filterbank = filterbank
        self._shapes = compute_noise_shapes(power, filterbank)
        self._tolerances = compute_tolerances(self._shapes)
        is_stationary = self._tolerances <= TOLERANCE_RANGE_DB[0]
        self._extended_tolerances = self._tolerances * np.where(is_stationary, 1, _EXTENDED_TOLERANCE_FACTOR)

    def classify_segment(self, segment: MaskedPower) -> int:
        """Return the index of a noise segment's background, or `UNKNOWN_NOISE`.

        A block-sparse code selects the noise, as in `BlockSparseNoiseClassifier`. A code always selects one, so the
        distance between spectral shapes then rejects a background that is not in the bank.
        """
        usable_bands = find_usable_bands(segment.power, self._filterbank)
        noise = find_background(segment)[1]
        distances = compute_noise_distances(noise, self._shapes, usable_bands)
        is_close, is_candidate = distances <= self._tolerances, distances <= self._extended_tolerances
        if is_candidate.sum() <= 1 and np.array_equal(is_close, is_candidate):  # There is nothing to decide.
            return int(is_close.argmax()) if is_close.any() else UNKNOWN_NOISE
        fractions = self._coder.score_blocks(blocks.compress_power(noise), usable_bands)
        best = int(fractions.argmax())
        is_known = is_close[best] or (is_candidate[best] and fractions[best] >= _MIN_DOMINANT_FRACTION)
        return best if is_known else UNKNOWN_NOISE

    @cached_property
    def _coder(self) -> blocks.BlockCoder:
        patch_frames = blocks.get_patch_frames(self._filterbank)
        return blocks.BlockCoder(blocks.sample_blocks(self.power, _ATOMS_PER_NOISE, patch_frames))

    def find_similar_frames(self, noise: np.ndarray, usable_bands: np.ndarray) -> np.ndarray:
        """Return frames of the nearest known noise, equalized to the power `noise`, or no frames if none is close."""
        distances = compute_noise_distances(noise, self._shapes, usable_bands)
        if distances.min() > _MAX_SIMILAR_DISTANCE_DB:
            return noise[:0]
        max_count = self._filterbank.seconds_to_frames(_MAX_SIMILAR_SECONDS)
        frames = subsample_runs(self.power.get_part(distances.argmin()), max_count, self._filterbank)
        gains_db = smooth_frames(self._estimate_floor(noise) - self._estimate_floor(frames), _EQUALIZER_SMOOTHING_BANDS)
        return frames * 10 ** (gains_db / 10)

    def _estimate_floor(self, power: np.ndarray) -> np.ndarray:
        return power_to_db(power[find_quiet_frames(power, self._filterbank)]).mean(axis=0)
