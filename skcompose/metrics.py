"""Metrics for voice activity detection, diarization, verification, calibration and separation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_curve

from .audio.mixing import spans_to_mask

__all__ = [
    "TimelineErrors",
    "calibration_error",
    "diarisation_error",
    "equal_error_rate",
    "false_alarm_rate",
    "identification_error",
    "miss_rate",
    "segment_error",
    "si_sdr",
    "timeline_errors",
]

Turns = Sequence[tuple[float, float, Any]]

GRID_STEP_SECONDS = 0.001  # The resolution of `segment_error`. Set by hand, well below the frame hop.


def _match_peaks(segments: ArrayLike, peaks: ArrayLike) -> np.ndarray:
    """Return whether each segment contains each peak, with shape (n_segments, n_peaks)."""
    spans = np.asarray(segments, float).reshape(-1, 2)
    times = np.asarray(peaks, float)
    if times.ndim != 1:
        raise ValueError(f"peaks must be one recording's times, of shape (n_peaks,); got shape {times.shape}.")
    return (times >= spans[:, :1]) & (times < spans[:, 1:])


def miss_rate(segments: ArrayLike, peaks: ArrayLike) -> float:
    """The percentage of true (start, end) `segments` that hold none of the detected `peaks`: Girish et al., 2.4.

    Parameters
    ----------
    segments : array-like of shape (n_segments, 2)
    peaks : array-like of shape (n_peaks,)
        Both in seconds.

    Returns
    -------
    float

    Examples
    --------
    >>> miss_rate([(0, 1), (2, 3)], [0.5, 0.7, 1.5])
    50.0
    """
    hits = _match_peaks(segments, peaks)
    return float(100 * np.mean(~hits.any(axis=1))) if len(hits) else 0.0


def false_alarm_rate(segments: ArrayLike, peaks: ArrayLike) -> float:
    """The percentage of the detected `peaks` that lie outside every true segment: Girish et al., 2.4.

    Parameters
    ----------
    segments : array-like of shape (n_segments, 2)
    peaks : array-like of shape (n_peaks,)
        Both in seconds.

    Returns
    -------
    float

    Examples
    --------
    >>> false_alarm_rate([(0, 1), (2, 3)], [0.5, 0.7, 1.5, 2.5])
    25.0
    """
    hits = _match_peaks(segments, peaks)
    return float(100 * np.mean(~hits.any(axis=0))) if hits.shape[1] else 0.0


def segment_error(true: Iterable[Sequence[float]], found: Iterable[Sequence[float]], duration: float) -> float:
    """The percentage of `duration` wrongly marked as speech or as no speech, with no collar.

    Parameters
    ----------
    true, found : sequences of (start, end)
    duration : float
        All in seconds.

    Returns
    -------
    float
    """
    times = np.arange(GRID_STEP_SECONDS / 2, duration, GRID_STEP_SECONDS)
    return float(100 * np.mean(spans_to_mask(times, true) != spans_to_mask(times, found)))


class TimelineErrors(NamedTuple):
    """Seconds of speech and of error. Those of several recordings add up, field by field.

    Attributes
    ----------
    speech : float
        The time in which the reference has any speaker.
    undetected : float
        The time wrongly marked as speech or as non-speech.
    talk : float
        The reference speakers' total time, in which an overlap counts once for each speaker.
    missed, false_alarm : float
        The speaker time that the hypothesis lacks, and that it has in excess.
    confused : float
        The time assigned to the wrong speaker, after the optimal mapping of hypothesis to reference speakers.
    misnamed : float
        The time assigned to the wrong name, without a mapping.
    """

    speech: float
    undetected: float
    talk: float
    missed: float
    false_alarm: float
    confused: float
    misnamed: float

    @property
    def percentages(self) -> dict[str, float]:
        """The `detection`, `diarisation` and `naming` errors. Without true speech each is 0, or 100 if any is found."""

        def to_percentage(error: float, total: float) -> float:
            return 100 * error / total if total else 100.0 * (error > 0)

        return {
            "detection": to_percentage(self.undetected, self.speech),
            "diarisation": to_percentage(self.missed + self.false_alarm + self.confused, self.talk),
            "naming": to_percentage(self.missed + self.false_alarm + self.misnamed, self.talk),
        }


def _compute_activity(turns: Turns, times: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Return the speakers' labels, and their activity with shape (n_speakers, n_times)."""
    spans = defaultdict(list)
    for start, end, label in turns:
        spans[label].append((start, end))
    activity = np.array([spans_to_mask(times, speaker_spans) for speaker_spans in spans.values()])
    return list(spans), activity.reshape(len(spans), len(times))


def timeline_errors(
    true: Turns, found: Turns, *, collar: float = 0.0, enrolled: Collection[Any] | None = None
) -> TimelineErrors:
    """Compare two timelines, as the detection, diarization and identification error rates of pyannote.metrics do.

    Parameters
    ----------
    true, found : sequences of (start, end, speaker)
        The reference and the hypothesis, in seconds. Overlapping speech is scored.
    collar : float, default=0.0
        The seconds that are not scored around each true start and end, half on either side.
    enrolled : collection, optional
        The target speakers. For any other speaker, any label outside this collection is correct.

    Returns
    -------
    TimelineErrors

    Examples
    --------
    >>> timeline_errors([(0, 4, "a"), (4, 5, "b")], [(0, 4, "b"), (4, 5, "a")]).percentages
    {'detection': 0.0, 'diarisation': 0.0, 'naming': 100.0}
    """
    collars = [(time - collar / 2, time + collar / 2) for turn in true for time in turn[:2]]
    edges = np.unique([time for span in [*true, *found, *collars] for time in span[:2]])
    times = (edges[1:] + edges[:-1]) / 2
    durations = np.diff(edges) * ~spans_to_mask(times, collars)
    reference_labels, reference = _compute_activity(true, times)
    hypothesis_labels, hypothesis = _compute_activity(found, times)
    reference_count = reference.sum(axis=0)
    hypothesis_count = hypothesis.sum(axis=0)
    detected_seconds = np.minimum(reference_count, hypothesis_count) @ durations
    cooccurrence = (reference * durations) @ hypothesis.T
    mapped_seconds = cooccurrence[linear_sum_assignment(cooccurrence, maximize=True)].sum()

    targets = {*reference_labels, *hypothesis_labels} if enrolled is None else set(enrolled)
    identified_seconds = sum(
        cooccurrence[index, hypothesis_labels.index(label)]
        for index, label in enumerate(reference_labels)
        if label in targets and label in hypothesis_labels
    )
    non_target_counts = [
        activity[np.array([label not in targets for label in labels], bool)].sum(axis=0)
        for labels, activity in ((reference_labels, reference), (hypothesis_labels, hypothesis))
    ]
    identified_seconds += np.min(non_target_counts, axis=0) @ durations
    return TimelineErrors(
        speech=float((reference_count > 0) @ durations),
        undetected=float(((reference_count > 0) != (hypothesis_count > 0)) @ durations),
        talk=float(reference_count @ durations),
        missed=float(np.maximum(reference_count - hypothesis_count, 0) @ durations),
        false_alarm=float(np.maximum(hypothesis_count - reference_count, 0) @ durations),
        confused=max(float(detected_seconds - mapped_seconds), 0.0),
        misnamed=max(float(detected_seconds - identified_seconds), 0.0),
    )


def diarisation_error(true: Turns, found: Turns) -> float:
    """The diarization error rate (DER): missed, false and confused speech, as a percentage of the reference speech.

    Hypothesis speakers are first mapped to reference speakers in the way that minimizes the error, so their names do
    not matter. There is no collar, and overlapping speech is scored. Without reference speech the result is 0 for an
    empty hypothesis, and otherwise 100.

    Parameters
    ----------
    true, found : sequences of (start, end, speaker)
        The reference and the hypothesis, in seconds.

    Returns
    -------
    float

    Examples
    --------
    >>> diarisation_error([(0, 4, "Ann"), (3, 4, "Bob")], [(0, 4, "stranger-1")])
    20.0
    """
    return timeline_errors(true, found).percentages["diarisation"]


def identification_error(true: Turns, found: Turns) -> float:
    """The identification error rate: like `diarisation_error`, but speakers' names must match without a mapping.

    Parameters
    ----------
    true, found : sequences of (start, end, speaker)
        The reference and the hypothesis, in seconds.

    Returns
    -------
    float

    Examples
    --------
    >>> identification_error([(0, 4, "Ann"), (4, 5, "Bob")], [(0, 4, "Ann"), (4, 5, "Cy")])
    20.0
    """
    return timeline_errors(true, found).percentages["naming"]


def calibration_error(correct: ArrayLike, confidence: ArrayLike, n_bins: int = 10) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, in percentage points.

    Parameters
    ----------
    correct : array-like of bool, of shape (n_answers,)
    confidence : array-like of shape (n_answers,)
        From 0 to 1.
    n_bins : int, default=10

    Returns
    -------
    float

    Examples
    --------
    >>> round(calibration_error([1, 1, 1, 0], [0.95] * 4))
    20
    """
    probabilities = np.asarray(confidence, float)
    bin_indices = np.minimum(probabilities * n_bins, n_bins - 1).astype(int)
    gaps = np.bincount(bin_indices, probabilities - np.asarray(correct, float))
    return float(100 * np.abs(gaps).sum() / len(probabilities))


def equal_error_rate(same: ArrayLike, scores: ArrayLike) -> float:
    """The equal error rate (EER) in percent, at which the miss rate equals the false accept rate.

    Parameters
    ----------
    same : array-like of bool, of shape (n_trials,)
        Whether each trial is a target trial.
    scores : array-like of shape (n_trials,)

    Returns
    -------
    float

    Examples
    --------
    >>> equal_error_rate([True, True, False, False], [3.0, 1.0, 2.0, 0.0])
    50.0
    """
    false_accept_rates, hit_rates, _ = roc_curve(same, scores, drop_intermediate=False)
    return float(100 * np.maximum(false_accept_rates, 1 - hit_rates).min())


def si_sdr(clean: ArrayLike, estimate: ArrayLike) -> float:
    """The scale-invariant signal-to-distortion ratio of a waveform, in decibels. Offsets are ignored.

    Parameters
    ----------
    clean, estimate : array-like of shape (n_samples,)

    Returns
    -------
    float
    """
    source, output = (values - values.mean() for values in (np.asarray(clean, float), np.asarray(estimate, float)))
    target = source * (source @ output) / (source @ source)
    distortion = np.sum((output - target) ** 2) + 1e-20 * (source @ source)  # The floor caps the result near 200 dB.
    return float(10 * np.log10((target @ target + 1e-30) / distortion))
