"""From per-frame speech probabilities to speech segments."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._rules import Rule, require_number
from ..features.band_power import MaskedPower, Timeline
from ..features.filterbank import Filterbank
from ..features.frame_features import FrameFeatures
from ..features.series import dilate_mask

# These values were set by hand.
_MAX_PAUSE_PROBABILITY = 0.3
MIN_CANDIDATE_PROBABILITY = 0.1  # Frames from this speech probability up are scored against speakers.
_MIN_CANDIDATE_SECONDS = 1.0
_GUARD_SECONDS = 0.06  # One frame length: frames this close to speech share samples with it.

SEGMENTER_RULES: dict[str, Rule] = {
    "threshold": require_number(above=0, at_most=1),
    "min_speech": require_number(at_least=0),
    "min_pause": require_number(at_least=0),
    "padding": require_number(at_least=0),
}


def find_pauses(frames: MaskedPower) -> np.ndarray:
    """Return the mask of the noise-only frames, from the user's spans or else from the speech probability."""
    is_speech = frames.speech_probability >= _MAX_PAUSE_PROBABILITY if frames.in_spans is None else frames.in_spans
    return ~dilate_mask(is_speech, frames.filterbank.seconds_to_frames(_GUARD_SECONDS))


def find_candidates(
    probability: np.ndarray, filterbank: Filterbank, threshold: float = MIN_CANDIDATE_PROBABILITY
) -> np.ndarray:
    """Return the mask of ``probability >= threshold``. It includes the most probable second, so it is never empty."""
    min_count = filterbank.seconds_to_frames(_MIN_CANDIDATE_SECONDS)
    return probability >= min(threshold, np.sort(probability)[-min_count:][0])


def merge_segments(segments: np.ndarray, min_pause: float) -> np.ndarray:
    """Merge sorted (start, end) segments that touch or are less than `min_pause` seconds apart."""
    gaps = segments[1:, 0] - segments[:-1, 1]
    is_break = (gaps >= min_pause) & (gaps > 0)
    starts = np.concatenate([segments[:1, 0], segments[1:, 0][is_break]])
    return np.column_stack([starts, np.concatenate([segments[:-1, 1][is_break], segments[-1:, 1]])])


@dataclass(frozen=True)
class Segmenter:
    """The segmentation parameters that `SpeechFinder` documents."""

    threshold: float = 0.5
    min_pause: float = 0.2
    min_speech: float = 0.1
    padding: float = 0.0
    peak_odds: float = 7.0  # A segment must reach this multiple of the threshold's odds. From `training.tune_speech`.

    def __post_init__(self) -> None:
        for name, rule in SEGMENTER_RULES.items():
            rule.check_value(name, getattr(self, name))

    def find_segments(self, timeline: Timeline, frame_indices: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """Return the (start, end) seconds of speech, from the speech `probability` at `frame_indices`."""
        segments = timeline.frames_to_segments(frame_indices[probability >= self.threshold])
        segments = merge_segments(segments, self.min_pause)
        min_peak = self.peak_odds * self.threshold / (1 + (self.peak_odds - 1) * self.threshold)
        peak_counts = np.searchsorted(timeline.frames_to_time(frame_indices[probability >= min_peak]), segments)
        has_peak = peak_counts[:, 1] > peak_counts[:, 0]
        segments = segments[has_peak & (segments[:, 1] - segments[:, 0] >= self.min_speech)]
        return merge_segments((segments + [-self.padding, self.padding]).clip(0, timeline.duration), 0).round(4)

    def segment_speech(self, features: FrameFeatures) -> tuple[np.ndarray, np.ndarray]:
        """Return the speech segments, and the mask of their active frames. The user's spans take precedence."""
        if features.timeline.spans is None:
            segments = self.find_segments(features.timeline, np.arange(len(features)), features.speech_probability)
        else:
            segments = np.array(features.timeline.spans, float).reshape(-1, 2)
        return segments, features.segments_to_mask(segments)
