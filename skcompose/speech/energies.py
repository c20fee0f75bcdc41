"""The speech and noise energy of each frame, from which the SNR follows.

The ratio mask gives both energies. For stationary noise, the adjacent pauses give a better noise estimate, so the two
estimates are combined by inverse-variance weighting.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d

from .._parallel import peek_items
from ..features.band_power import MaskedPower, iter_windows
from ..features.filterbank import Filterbank
from .segments import find_pauses

# These values were set by hand.
_BAND_GROUP_COUNT = 16
_MIN_VOICE_HZ = 75
_CHUNK_SECONDS = 0.48  # The noise's drift is measured between chunks.
_CONTEXT_CHUNKS = 12  # On each side, with triangular weights.
_WINDOW_CHUNKS = 128  # Processed at a time, to bound memory.
_CONTEXT_WEIGHTS = 1 - np.abs(np.arange(-_CONTEXT_CHUNKS, _CONTEXT_CHUNKS + 1)) / (_CONTEXT_CHUNKS + 1)


class Variances(NamedTuple):
    """The error model, in squared natural logarithms of energy. `training.tune_speech` fits these values."""

    shared: float = 0.0057  # The variance of the network's SNR error that all bands share.
    per_group: float = 0.0071  # The variance of its error in each band group.
    false_alarm: float = 10.0  # Added to that, per squared ratio of the estimated speech in pauses to that in speech.
    leakage: float = 0.048  # Added to that, per unit of the group's SNR.
    stationary: float = 5.9e-05  # The variance of a stationary noise between the pauses and the speech.
    drift: float = 0.63  # Added to that, per unit of the pauses' variance.
    sampling: float = 2.1e-05  # Added to that, divided by the squared number of pause chunks.
    level_change: float = 0.32  # Added to that, per squared disagreement of the noise-dominated groups.
    outlier: float = 0.5  # Added to that, per squared disagreement of the group itself.


@lru_cache(maxsize=32)
def _get_group_matrix(filterbank: Filterbank) -> np.ndarray:
    """Return the matrix from band power to group energy. Group 0 has the bands below `_MIN_VOICE_HZ`, if any."""
    groups = 1 + np.arange(len(filterbank)) * min(_BAND_GROUP_COUNT, len(filterbank)) // len(filterbank)
    if filterbank.frequencies is not None:
        groups[filterbank.frequencies < _MIN_VOICE_HZ] = 0
    return np.eye(_BAND_GROUP_COUNT + 1, dtype=np.float32)[groups] * filterbank.widths[:, None]


def _sum_context(values: np.ndarray) -> np.ndarray:
    return correlate1d(values, _CONTEXT_WEIGHTS, axis=0, output=np.empty_like(values), mode="constant") + 1e-30


def _estimate_gains(
    speech: np.ndarray, noise: np.ndarray, frame_masks: Iterable[np.ndarray], chunk_size: int, variances: Variances
) -> tuple[np.ndarray, np.ndarray]:
    """Return the correction factors of `speech` and `noise`, with shape (n_chunks, n_groups).

    `frame_masks` selects the speech frames and the pause frames.
    """
    terms = np.stack([speech, noise, np.full_like(speech, 1 / chunk_size)], axis=1)  # The last term counts chunks.
    starts = np.arange(0, len(terms), chunk_size)
    speech_sums, pause_sums = (
        np.add.reduceat(terms * frame_mask[:, None, None], starts, dtype=np.float64) for frame_mask in frame_masks
    )
    speech_in_speech, noise_in_speech, speech_count = _sum_context(speech_sums).swapaxes(0, 1)
    speech_in_pause, noise_in_pause, pause_count = _sum_context(pause_sums).swapaxes(0, 1)
    floor = (speech_in_pause + noise_in_pause) / pause_count
    squares = _sum_context((pause_sums[:, 0] + pause_sums[:, 1]) ** 2 / (pause_sums[:, 2] + 1e-9))
    drift = np.maximum(squares / pause_count / floor**2 - 1, 0)
    mean_speech = speech_in_speech / speech_count
    mean_noise = noise_in_speech / speech_count
    false_alarms = np.minimum(speech_in_pause / pause_count / mean_speech, 1)

    # The pauses measure the log noise energy, whose derivative by the log SNR is minus the speech fraction.
    fraction = mean_speech / (mean_speech + mean_noise)
    excess = np.log(mean_noise / floor)
    disagreement = excess * (1 - false_alarms)
    noise_weights = (1 - fraction) ** 2 + 1e-9
    noise_weights[:, 0] = 0
    change = np.sum(noise_weights * disagreement, axis=1, keepdims=True) / noise_weights.sum(axis=1, keepdims=True)
    pause_variance = variances.stationary + variances.drift * drift + variances.sampling / pause_count**2
    pause_variance = pause_variance + variances.level_change * change**2 + variances.outlier * disagreement**2
    group_variance = variances.per_group + variances.false_alarm * false_alarms**2
    group_variance += variances.leakage * np.minimum(mean_speech / mean_noise, 1e4)
    precision = 1 / (pause_variance + group_variance * fraction**2)
    precision[:, 0] *= excess[:, 0] < 1  # A large excess in group 0 is no evidence about the other groups.
    shared = np.sum(precision * fraction * excess, axis=1, keepdims=True)
    shared /= np.sum(precision * fraction**2, axis=1, keepdims=True) + 1 / variances.shared
    snr_gain = np.exp((shared + group_variance * fraction * precision * (excess - fraction * shared)).clip(-3, 3))
    noise_gain = 1 / (fraction * snr_gain + 1 - fraction)
    speech_gain = snr_gain * noise_gain
    # A DC offset or rumble that occurs only during speech comes from the speaker's microphone, and is not noise.
    max_gain = np.where(pause_count[:, :1] > 1, np.exp(np.maximum(change, 0) - excess[:, :1]), np.inf)
    noise_gain[:, :1] = np.minimum(noise_gain[:, :1], max_gain)
    return speech_gain, noise_gain


def estimate_energies(frames: MaskedPower, variances: Variances = Variances()) -> np.ndarray:  # noqa: B008
    """Return the speech and noise energy of each frame, with shape (n_frames, 2), on the recording's scale."""
    if not len(frames):
        return np.zeros((0, 2))
    group_matrix = _get_group_matrix(frames.filterbank)
    sources = frames.mask * frames.power @ group_matrix, (1 - frames.mask) * frames.power @ group_matrix
    is_speech = frames.speech_probability >= 0.5 if frames.in_spans is None else frames.in_spans
    chunk_size = frames.filterbank.seconds_to_frames(_CHUNK_SECONDS)
    gains = _estimate_gains(*sources, (is_speech, find_pauses(frames)), chunk_size, variances)
    chunks = np.arange(len(frames)) // chunk_size
    energies = [np.einsum("ij,ij->i", source, gain[chunks]) for source, gain in zip(sources, gains, strict=True)]
    return np.column_stack(energies) * frames.scale**2


def iter_energies(blocks: Iterable[MaskedPower]) -> Iterator[tuple[MaskedPower, np.ndarray]]:
    """Yield the frames of `blocks` with their energies, which equal `estimate_energies` of the whole recording."""
    (first_block,), blocks = peek_items(blocks)
    chunk_size = first_block.filterbank.seconds_to_frames(_CHUNK_SECONDS)
    for window, center in iter_windows(blocks, _WINDOW_CHUNKS * chunk_size, (_CONTEXT_CHUNKS + 1) * chunk_size):
        yield window.select_frames(center), estimate_energies(window)[center]
