"""Diarization of a recording whose channels hold different speakers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .clustering import Clustering
from .diarization import Diarization
from .fusion import load_calibration

# Most channels hold one person, so a second one needs more evidence than in a mix. This is the highest threshold, in
# steps of 0.1, that split no party in 53 calls. It still found a second speaker in 89% of their mixes.
_CHANNEL_THRESHOLD = 0.85


def get_clustering(channel_count: int) -> Clustering:
    """Return the clustering for one of `channel_count` separately analyzed channels. A downmix counts as one."""
    clustering = load_calibration().clustering
    return clustering if channel_count == 1 else clustering._replace(threshold=_CHANNEL_THRESHOLD)


def allocate_speakers(diarizations: Sequence[Diarization], n_speakers: int) -> np.ndarray:
    """Return each channel's part of `n_speakers`, which is at least one.

    The largest clusters are kept, starting with the largest of each channel. If there are too few clusters, a further
    speaker goes to the channel with the most speech per speaker.
    """
    seconds = [np.sort(np.bincount(part.labels, part.steps.weights))[::-1] for part in diarizations]
    counts = np.array([min(len(cluster_seconds), 1) for cluster_seconds in seconds])
    totals = np.array([cluster_seconds.sum() for cluster_seconds in seconds])
    for _ in range(n_speakers - counts.sum()):
        next_seconds = np.array([part[count : count + 1].sum() for part, count in zip(seconds, counts, strict=True)])
        counts[np.argmax(next_seconds if next_seconds.any() else totals / counts.clip(1))] += 1
    return counts.clip(1)
