"""Building a `Report` from a frame-level result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..coding.girish import compute_segmental_snr
from ..speaker.fusion import compute_posteriors
from ..speech.noise_bank import UNKNOWN_NOISE
from ..speech.segments import merge_segments
from .report import Report, Turn
from .result import RecordingResult, select_main_result

# These values were set by hand.
MAX_PAUSE_SECONDS = 1.0  # Inside a turn.
_MAX_INTERJECTION_SECONDS = 0.2  # Of other speakers, inside such a pause.


def _iter_turns(result: RecordingResult) -> Iterator[Turn]:
    for talker, clusters in result.talker_clusters.items():
        frame_mask = result.get_speech_mask(clusters)
        yield from (build_turn(result, talker, frame_mask, *span) for span in find_turn_spans(result, frame_mask))


def _unite_segments(results: Sequence[RecordingResult]) -> np.ndarray:
    if len(results) == 1:
        return results[0].segments
    return merge_segments(np.sort(np.concatenate([result.segments for result in results]), axis=0), 0)


def build_report(*results: RecordingResult) -> Report:
    """Build it from the result of a downmix, or from the results of all channels."""
    result = select_main_result(results)
    timeline = result.features.timeline
    turns = sorted(chain.from_iterable(map(_iter_turns, results)), key=lambda turn: (turn.start, turn.end))
    confidence = 0.0
    if result.log_ratios is not None and turns:
        confidence = float(compute_posteriors(result.log_ratios[result.main_cluster]).max())
    return Report(
        file=result.name,
        best_match=result.get_best_match(result.main_cluster),
        speaker=result.get_speaker_label(result.main_cluster) if turns else None,
        confidence=confidence,
        noise=_find_main_noise(result, slice(None)),
        snr=compute_segmental_snr(np.concatenate([part.features.energies[part.is_speech] for part in results])),
        segments=[(start, end) for start, end in _unite_segments(results).tolist()],
        speakers=list(dict.fromkeys(turn.speaker for turn in turns)),
        turns=turns,
        duration=round(timeline.duration, 4),
        missing=timeline.missing_spans,
    )


def find_turn_spans(
    result: RecordingResult,
    frame_mask: np.ndarray,
    max_pause: float = MAX_PAUSE_SECONDS,
    max_interjection: float = _MAX_INTERJECTION_SECONDS,
) -> list[list[float]]:
    """Return the runs of `frame_mask` in seconds, merged across pauses shorter than `max_pause`.

    A pause that contains more than `max_interjection` seconds of other speech is never merged.
    """
    features = result.features
    other_seconds = np.append(0, np.cumsum(result.is_speech & ~frame_mask)) * features.filterbank.hop_seconds
    spans: list[list[float]] = []
    for start, end in features.mask_to_segments(frame_mask).tolist():
        if spans and start - spans[-1][1] < max_pause:
            pause_start, pause_stop = np.searchsorted(features.times, [spans[-1][1], start])
            if other_seconds[pause_stop] - other_seconds[pause_start] <= max_interjection:
                spans[-1][1] = end
                continue
        spans.append([start, end])
    return spans


def build_turn(result: RecordingResult, talker: str | None, frame_mask: np.ndarray, start: float, end: float) -> Turn:
    """Return the turn from `start` to `end` seconds, measured on the frames in `frame_mask`."""
    clusters = result.talker_clusters[talker]
    frames = slice(*np.searchsorted(result.features.times, [start, end]))
    frame_indices = frames.start + np.flatnonzero(frame_mask[frames])
    confidence = _compute_confidence(result, frame_indices, clusters)
    snr = compute_segmental_snr(result.features.energies[frame_indices])
    speaker = result.get_speaker_label(clusters[0])
    return Turn(start, end, speaker, confidence, snr, _find_main_noise(result, frames), talker, result.channel)


def _find_main_noise(result: RecordingResult, frames: slice) -> Any:
    """Return the most frequent noise label among the active `frames`, or None for an unknown noise."""
    indices = result.noise_indices[frames][result.features.is_active[frames]]
    return [None, *result.noise_labels][np.bincount(indices - UNKNOWN_NOISE, minlength=1).argmax()]


def _compute_confidence(result: RecordingResult, frame_indices: np.ndarray, clusters: np.ndarray) -> float:
    """Return `Turn.confidence` for a turn at `frame_indices` that is assigned to `clusters`."""
    if result.diarization is None:
        return 0.0
    cluster_posteriors = result.diarization.posteriors(frame_indices, clusters)
    if result.log_ratios is None:
        return float(cluster_posteriors[clusters].sum())
    best_match = result.log_ratios[clusters[0]].argmax()
    return float(cluster_posteriors @ compute_posteriors(result.log_ratios)[:, best_match])
