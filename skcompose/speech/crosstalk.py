"""Crosstalk: a voice that leaks from its own channel into another, acoustically or as a line echo.

A leaked voice has the harmonics of its source, whatever the gain and the frequency response of its path. So the fine
structure of two channels' speech spectra is correlated, and where it matches, the quieter channel holds the copy. Two
people who speak at once have different harmonics, so both are kept, whatever their levels.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..features.frame_features import FrameFeatures
from ..features.series import dilate_mask, find_runs
from .segments import MIN_CANDIDATE_PROBABILITY, Segmenter

# These values were set by hand, on two-party calls with simulated crosstalk.
_MAX_HARMONIC_HZ = 2500  # Higher bands are too wide to resolve harmonics.
_ENVELOPE_BANDS = 7  # The width of the moving average that separates a spectrum's envelope from its fine structure.
_MAX_DELAY_SECONDS = 0.6
_WINDOW_SECONDS = 0.4  # Of the correlation and of the levels.
_MIN_CORRELATION = 0.4
_MIN_LEVEL_RANGE_DB = 6.0  # If the level difference of shared speech varies less, one channel is the source of all.
_MAX_EXCESS_DB = 6.0  # Further above the usual gain of the crosstalk, a channel holds speech of its own too.
_MAX_REMNANT_SECONDS = 0.4  # Speech that adjoins crosstalk and is shorter than this is crosstalk too.
_PARTY_QUANTILE = 0.9  # Of the levels of a channel's speech, which is taken as the level of its party.
_MIN_PARTY_LEVEL_DB = -25.0  # Relative to that level. On 80 calls, 0.01% of the labeled speech was quieter.


class _Harmonics(NamedTuple):
    """The fine structure of a channel's speech spectra, and their level."""

    structure: np.ndarray  # Shape (n_frames, n_bands), with rows of unit length or zero.
    amplitudes: np.ndarray  # The fourth root of each frame's speech energy, which weights the rows.
    energy: np.ndarray  # The speech energy, smoothed over `_WINDOW_SECONDS`.

    @classmethod
    def from_features(cls, features: FrameFeatures, window: int) -> _Harmonics:
        assert features.filterbank.frequencies is not None
        band_count = int(np.sum(features.filterbank.frequencies < _MAX_HARMONIC_HZ))
        structure = np.zeros((len(features), band_count), np.float32)
        for index in range(features.noise_segment_count):
            frames = features.decode_segment(index)
            compressed = (frames.power * frames.mask)[:, :band_count] ** 0.25
            fine = compressed - uniform_filter1d(compressed, _ENVELOPE_BANDS, axis=1)
            structure[frames.frame_indices] = fine / (np.linalg.norm(fine, axis=1, keepdims=True) + 1e-20)
        energy = features.energies[:, 0] * (features.speech_probability >= MIN_CANDIDATE_PROBABILITY)
        return cls(structure, energy**0.25, _sum_window(energy, window))


def _sum_window(values: np.ndarray, window: int) -> np.ndarray:
    """Return centered moving sums. Unlike a running sum, a convolution is exact in silence after loud speech."""
    return np.convolve(values, np.ones(window))[window // 2 :][: len(values)]


def _delay_frames(values: np.ndarray, delay: int) -> np.ndarray:
    return np.concatenate([np.zeros(delay), values[: len(values) - delay]])


def _find_copied_frames(
    target: _Harmonics, source: _Harmonics, window: int, max_delay: int, *, loses_ties: bool
) -> np.ndarray:
    """Return the mask of the frames in which `target` holds a quieter copy of the speech of `source`."""
    frame_count = len(target.energy)

    def compute_products(delay: int) -> np.ndarray:
        cosines = np.einsum("ij,ij->i", target.structure[delay:], source.structure[: frame_count - delay])
        return np.append(np.zeros(delay), cosines) * target.amplitudes * _delay_frames(source.amplitudes, delay)

    delay = max(range(min(max_delay, frame_count)), key=lambda delay: compute_products(delay).sum())
    norms = _sum_window(target.amplitudes**2, window) * _delay_frames(_sum_window(source.amplitudes**2, window), delay)
    is_shared = _sum_window(compute_products(delay), window) > _MIN_CORRELATION * np.sqrt(norms)
    is_shared &= norms > 0
    if not is_shared.any():
        return is_shared
    gains_db = 10 * np.log10(target.energy[is_shared] / _delay_frames(source.energy, delay)[is_shared])
    low, median, high = np.quantile(gains_db, [0.05, 0.5, 0.95])
    if high - low < _MIN_LEVEL_RANGE_DB:
        gains_db[:] = median
    is_copy = gains_db <= 0 if loses_ties else gains_db < 0
    if is_copy.any():
        is_copy &= gains_db < np.median(gains_db[is_copy]) + _MAX_EXCESS_DB
    is_shared[is_shared] = is_copy
    return is_shared


def _add_remnants(is_crosstalk: np.ndarray, features: FrameFeatures) -> np.ndarray:
    is_extended = is_crosstalk.copy()
    is_adjacent = dilate_mask(is_crosstalk, 1)
    max_length = features.filterbank.seconds_to_frames(_MAX_REMNANT_SECONDS)
    for start, stop in find_runs((features.speech_probability >= 0.5) & ~is_crosstalk):
        is_extended[start:stop] = stop - start < max_length and is_adjacent[start:stop].any()
    return is_extended


def remove_crosstalk(channels: Sequence[FrameFeatures]) -> list[FrameFeatures]:
    """Return the features of each channel with a speech probability of zero where it only copies another channel.

    The features need their spectra. Of identical channels, the first one is kept.
    """
    filterbank = channels[0].filterbank
    window, max_delay = (filterbank.seconds_to_frames(seconds) | 1 for seconds in (_WINDOW_SECONDS, _MAX_DELAY_SECONDS))
    harmonics = {
        index: _Harmonics.from_features(features, window)
        for index, features in enumerate(channels)
        if features.is_active.any()
    }
    is_crosstalk = np.zeros((len(channels), len(channels[0])), bool)
    for target, source in permutations(harmonics, 2):
        is_crosstalk[target] |= _find_copied_frames(
            harmonics[target], harmonics[source], window, max_delay, loses_ties=target > source
        )
    return [
        replace(features, speech_probability=features.speech_probability * ~_add_remnants(frame_mask, features))
        for features, frame_mask in zip(channels, is_crosstalk, strict=True)
    ]


def _measure_segment_levels(features: FrameFeatures) -> tuple[np.ndarray, np.ndarray]:
    """Return the (start, stop) frames of each speech segment, and its level in decibels relative to the party."""
    runs = find_runs(Segmenter().segment_speech(features)[1])
    if not len(runs):
        return runs, np.zeros(0)
    levels_db = 10 * np.log10([features.energies[start:stop, 0].mean() + 1e-300 for start, stop in runs])
    return runs, levels_db - np.quantile(np.repeat(levels_db, np.diff(runs)[:, 0]), _PARTY_QUANTILE)


def remove_background_voices(features: FrameFeatures) -> FrameFeatures:
    """Return `features` without the speech segments that are far quieter than the channel's party."""
    runs, levels_db = _measure_segment_levels(features)
    probability = features.speech_probability.copy()
    for start, stop in runs[levels_db < _MIN_PARTY_LEVEL_DB]:
        probability[start:stop] = 0
    return replace(features, speech_probability=probability)
