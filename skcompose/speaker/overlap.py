"""Where two people talk at once, and who the second is."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..features.band_power import MaskedPower
from ..features.series import smooth_frames
from ..neural.speech import can_detect_speech, predict_overlap

NO_SPEAKER = -1
_SMOOTHED = 0.3  # seconds
_SUSTAINED = 6.0  # seconds of speech, over which a lower probability shows overlap
_SUSTAINED_PROBABILITY = 0.5  # two who talk on and on reach 0.5 to 0.85, since each has pauses
_THROUGHOUT = 0.6  # the share of a lone talker's speech that must be overlapped for them to be two


def overlap_probability(sound: MaskedPower) -> np.ndarray:
    """That two voices sound in each row."""
    if not can_detect_speech(sound.filterbank) or not np.any(sound.speech_probability >= 0.5):
        return np.zeros(len(sound), np.float32)
    return smooth_frames(predict_overlap(sound.power, sound.filterbank), sound.filterbank.seconds_to_frames(_SMOOTHED))


def overlapped_rows(probability: np.ndarray, speech: np.ndarray, threshold: float, hop: float) -> np.ndarray:
    """The rows of `speech` in which two talk for a moment, or have done so for long."""
    spoken = probability[speech]
    sustained = uniform_filter1d(spoken, round(_SUSTAINED / hop) | 1, mode="reflect") >= _SUSTAINED_PROBABILITY
    overlapped = speech.copy()
    overlapped[speech] = (spoken >= threshold) | sustained
    return overlapped


def second_talkers(first: np.ndarray, speech: np.ndarray, overlapped: np.ndarray) -> np.ndarray:
    """For each row, who talks beside `first`, or `NO_SPEAKER`. It is the other talker who speaks nearest in time.

    Where nobody else ever speaks, it takes an overlap nearly throughout to show a second talker.
    """
    second = np.full(len(first), NO_SPEAKER, first.dtype)
    if not first.any():
        return second if overlapped.sum() <= _THROUGHOUT * speech.sum() else np.where(speech, 1, second)
    rows = np.flatnonzero(speech)
    changes = np.flatnonzero(np.diff(first[rows])) + 1
    overlapping = np.flatnonzero(overlapped[rows])
    if not len(changes):
        return second
    turn = np.searchsorted(changes, overlapping, "right")
    before = rows[changes[np.maximum(turn - 1, 0)] - 1]
    after = rows[changes[np.minimum(turn, len(changes) - 1)]]
    here = rows[overlapping]
    look_back = (turn == len(changes)) | ((turn > 0) & (here - before < after - here))
    second[here] = first[np.where(look_back, before, after)]
    return second
