"""The frame-level result for one recording, from which reports, clips and separation masks are built."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import Any

import numpy as np

from ..features.frame_features import FrameFeatures
from ..speaker.diarization import Diarization
from ..speaker.fusion import compute_posteriors
from ..speaker.overlap import NO_SPEAKER


def is_stranger_label(talker: Any) -> bool:
    return isinstance(talker, str) and bool(re.fullmatch(r"stranger-\d+", talker))


def iter_stranger_labels(speaker_labels: Sequence[Any]) -> Iterator[str]:
    """Yield ``stranger-1`` and so on, without any that is the label of an enrolled speaker."""
    labels = set(map(str, speaker_labels))
    return (label for index in count(1) if (label := f"stranger-{index}") not in labels)


@dataclass(frozen=True, eq=False)
class RecordingResult:
    """The output of `run_pipeline`. Per-frame arrays share the index of `features`."""

    name: str
    features: FrameFeatures
    segments: np.ndarray  # The (start, end) seconds of speech.
    is_speech: np.ndarray  # Whether each frame is active and lies in a segment.
    diarization: Diarization | None  # None if the configuration has no diarization.
    log_ratios: np.ndarray | None  # Shape (n_clusters, n_speakers). None if no speaker is enrolled.
    speaker_labels: Sequence[Any]
    min_confidence: float
    noise_indices: np.ndarray  # Each frame's index into `noise_labels`, or `UNKNOWN_NOISE`.
    noise_labels: Sequence[Any]
    channel: int | None = None  # Counted from 1. None for a downmix.
    stranger_offset: int = 0  # The number of strangers in the preceding channels.

    @cached_property
    def speaker_indices(self) -> np.ndarray:
        """Each cluster's index into `speaker_labels`, or `NO_SPEAKER`."""
        if self.log_ratios is None:
            return np.full(1 if self.diarization is None else self.diarization.n_clusters, NO_SPEAKER)
        posteriors = compute_posteriors(self.log_ratios)
        return np.where(posteriors.max(axis=1) >= self.min_confidence, posteriors.argmax(axis=1), NO_SPEAKER)

    @cached_property
    def talker_clusters(self) -> dict[str | None, np.ndarray]:
        """The clusters of each `Turn.talker`. Clusters that are identified as one speaker are merged."""
        if self.diarization is None:
            return {None: np.zeros(1, int)}
        labels = [str(label) for label in self.speaker_labels]
        stranger_labels = islice(iter_stranger_labels(labels), self.stranger_offset, None)
        clusters: dict[str | None, np.ndarray] = {}
        for cluster, speaker in enumerate(self.speaker_indices.tolist()):
            if speaker != NO_SPEAKER:
                clusters[labels[speaker]] = np.flatnonzero(self.speaker_indices == speaker)
            elif self.get_speech_mask([cluster]).any():
                clusters[next(stranger_labels)] = np.array([cluster])
        return clusters

    @cached_property
    def main_cluster(self) -> int:
        """The largest cluster of the talker with the most speech."""

        def count_frames(clusters: Any) -> int:
            return int(self.get_speech_mask(clusters).sum())

        clusters = max(self.talker_clusters.values(), key=count_frames, default=[0])
        return int(max(clusters, key=count_frames))

    @property
    def stranger_count(self) -> int:
        return len(self.talker_clusters.keys() - {None, *map(str, self.speaker_labels)})

    def get_speech_mask(self, clusters: np.ndarray | Sequence[int]) -> np.ndarray:
        """Return the mask of the frames in which any of `clusters` speaks."""
        if self.diarization is None:
            return self.is_speech
        is_primary, is_secondary = np.isin(self.diarization.clusters, clusters).T
        return (is_primary | is_secondary) & self.is_speech

    def get_speaker_label(self, cluster: int) -> Any:
        """Return the label of a cluster's speaker, or None if its confidence is below `min_confidence`."""
        speaker = self.speaker_indices[cluster]
        return None if speaker == NO_SPEAKER else self.speaker_labels[speaker]

    def get_best_match(self, cluster: int) -> Any:
        """Return the label with a cluster's highest likelihood ratio, or None if no speaker is enrolled."""
        return None if self.log_ratios is None else self.speaker_labels[self.log_ratios[cluster].argmax()]


def select_main_result(results: Sequence[RecordingResult]) -> RecordingResult:
    """Return the result of the channel that holds the talker with the most speech."""

    def count_frames(result: RecordingResult) -> int:
        return max((result.get_speech_mask(clusters).sum() for clusters in result.talker_clusters.values()), default=0)

    return max(results, key=count_frames)
