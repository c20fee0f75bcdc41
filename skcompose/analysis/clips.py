"""Choosing the boundaries of speech clips."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._rules import require_number
from ..features.series import smooth_frames
from .report import Turn
from .reporting import build_turn, find_turn_spans
from .result import RecordingResult

# These values were set by hand.
_MIN_SPEECH_SECONDS = 0.2  # `max_duration` must leave this much between the paddings.
_SMOOTHING_SECONDS = 0.12  # Of the speech energy, so that the closure of a stop consonant is no cut point.


class Clip(NamedTuple):
    """A piece of a recording.

    Attributes
    ----------
    turn : Turn
        Where the clip lies, padding included, with its talker and the SNR that it was recorded at.
    samples : ndarray of shape (n_samples,)
    sample_rate : int
        The recording's own.
    """

    turn: Turn
    samples: np.ndarray
    sample_rate: int


@dataclass(frozen=True)
class Cutter:
    """The parameters of `cut`."""

    min_duration: float = 1.0
    max_duration: float = 15.0
    max_pause: float = 1.0
    padding: float = 0.1
    min_snr: float | None = None

    def __post_init__(self) -> None:
        for name in ("min_duration", "max_pause", "padding"):
            require_number(at_least=0).check_value(name, getattr(self, name))
        lower_bound = max(self.min_duration, 2 * self.padding + _MIN_SPEECH_SECONDS)
        require_number(at_least=lower_bound).check_value("max_duration", self.max_duration)
        if self.min_snr is not None:
            require_number().check_value("min_snr", self.min_snr)

    def find_clips(self, result: RecordingResult, talker: str | None = None) -> list[Turn]:
        """Return the clips of `talker`, or of all, by start time. After diarization, each clip has one talker."""
        talkers = [label for label in result.talker_clusters if talker in (None, label)]
        clips = [clip for label in talkers for clip in self._iter_talker_clips(result, label)]
        clips = [clip for clip in clips if clip.end - clip.start >= self.min_duration]
        clips = [clip for clip in clips if self.min_snr is None or clip.snr >= self.min_snr]
        return sorted(clips, key=lambda clip: clip.start)

    def _iter_talker_clips(self, result: RecordingResult, talker: str | None) -> Iterator[Turn]:
        features = result.features
        is_other = np.zeros(len(features), bool)
        for label in result.talker_clusters.keys() - {talker}:
            is_other |= result.get_speech_mask(result.talker_clusters[label])
        is_exclusive = result.get_speech_mask(result.talker_clusters[talker]) & ~is_other
        if not is_exclusive.any():
            return
        segments = features.mask_to_segments(is_exclusive)
        window = features.filterbank.seconds_to_frames(_SMOOTHING_SECONDS)
        energy = smooth_frames(features.energies[:, 0] * is_exclusive, window)
        spans = [
            span
            for start, end in find_turn_spans(result, is_exclusive, self.max_pause, max_interjection=0)
            for span in self._split_span(start, end, segments, features.times, energy)
        ]
        # Padding extends at most halfway to the adjacent speech, so no two clips share a sample.
        speech = np.sort(np.concatenate([features.mask_to_segments(is_other), np.reshape(spans, (-1, 2))]), 0)
        for start, end in spans:
            index = np.searchsorted(speech[:, 0], start)
            min_start = (speech[index - 1, 1] + start) / 2 if index else 0
            max_end = (speech[index + 1, 0] + end) / 2 if index + 1 < len(speech) else features.timeline.duration
            padded = round(max(start - self.padding, min_start), 4), round(min(end + self.padding, max_end), 4)
            yield build_turn(result, talker, is_exclusive, *padded)

    def _split_span(
        self, start: float, end: float, segments: np.ndarray, times: np.ndarray, energy: np.ndarray
    ) -> Iterator[tuple[float, float]]:
        """Split at the longest eligible pause, or else at the minimum of `energy`, respecting both duration limits."""
        max_length = self.max_duration - 2 * self.padding - 1e-3
        while end - start > max_length:
            latest = max(end - self.min_duration, start + self.min_duration, start + _MIN_SPEECH_SECONDS)
            latest = min(start + max_length, latest)
            earliest = min(start + max(self.min_duration, max_length / 5), (start + latest) / 2 + self.min_duration / 2)
            first, last = np.searchsorted(segments[:, 1], [earliest, latest])
            if last > first:
                pauses = segments[first + 1 : last + 1, 0] - segments[first:last, 1]
                index = first + pauses.argmax()
                clip_end, next_start = segments[index, 1], segments[index + 1, 0]
            else:
                frames = slice(*np.searchsorted(times, [earliest, latest]))
                clip_end = next_start = times[frames][energy[frames].argmin()] if len(times[frames]) else latest
                index = np.searchsorted(segments[:, 1], clip_end)
                if segments[index, 0] >= clip_end:  # The cut lies in a pause that began before `earliest`.
                    clip_end, next_start = segments[index - 1, 1], segments[index, 0]
            yield start, float(clip_end)
            start = float(next_start)
        yield start, end
