"""A report with the frame-level values behind it."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ..coding.girish import compute_frame_snr
from ..features.series import dilate_mask, power_to_db
from ..speaker.overlap import NO_SPEAKER
from .report import Report
from .reporting import build_report
from .result import RecordingResult


class Inspection(NamedTuple):
    """A `Report` with the frames behind it.

    Attributes
    ----------
    report : Report
    times : ndarray of shape (n_frames,)
        In seconds.
    frequencies : ndarray of shape (n_bands,)
        In hertz.
    levels : ndarray of shape (n_frames, n_bands)
        In decibels from the recording's mean.
    frame_snr : ndarray of shape (n_frames,)
        In decibels, and minus infinity without speech.
    activity : ndarray of shape (n_frames, n_speakers)
        Each speaker's share of the speech.
    probability : ndarray of shape (n_frames,)
        Of speech, by the network.
    best_matches : dict
        For each `Turn.talker`, the most similar enrolled speaker, to whom `Turn.confidence` refers.
        It is empty if no speaker is enrolled.
    """

    report: Report
    times: np.ndarray
    frequencies: np.ndarray
    levels: np.ndarray
    frame_snr: np.ndarray
    activity: np.ndarray
    probability: np.ndarray
    best_matches: dict[Any, Any] = {}


def build_inspection(*results: RecordingResult) -> Inspection:
    """Build it from results whose features have their magnitudes. Of several channels, it has the maximum values."""
    features = results[0].features
    assert features.filterbank.frequencies is not None
    return Inspection(
        report=build_report(*results),
        times=features.times,
        frequencies=features.filterbank.frequencies,
        levels=power_to_db(reduce(np.maximum, map(_decode_power, results))),
        frame_snr=reduce(np.maximum, map(_compute_frame_snr, results)),
        activity=reduce(np.maximum, map(_compute_activity, results)),
        probability=reduce(np.maximum, (result.features.speech_probability for result in results)),
        best_matches={
            talker: result.get_best_match(clusters[0])
            for result in results
            for talker, clusters in result.talker_clusters.items()
            if result.speaker_labels
        },
    )


def _decode_power(result: RecordingResult) -> np.ndarray:
    features = result.features
    power = np.zeros(features.magnitudes.shape, np.float32)
    if features.is_active.any():
        frames = replace(features, mask=features.mask[:, :0]).decode_frames(np.flatnonzero(features.is_active))
        power[features.is_active] = frames.normalize_power().power
    return power


def _compute_frame_snr(result: RecordingResult) -> np.ndarray:
    features = result.features
    return compute_frame_snr(features.energies, dilate_mask(result.is_speech, features.filterbank.overlap_frames))


def _compute_activity(result: RecordingResult) -> np.ndarray:
    """Return each enrolled speaker's closed-set posterior per frame, averaged over overlapping clusters."""
    if result.log_ratios is None or result.diarization is None:
        return np.zeros((len(result.features), 0), np.float16)
    posteriors = softmax(result.log_ratios, axis=1).astype(np.float16)
    primary, secondary = result.diarization.clusters.T
    secondary = np.where(secondary == NO_SPEAKER, primary, secondary)
    return (posteriors[primary] + posteriors[secondary]) / 2 * result.is_speech[:, None]
