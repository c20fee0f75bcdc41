"""Who talks when in a recording, with nobody named."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import softmax

from .._parallel import iter_parallel
from .._progress import track_progress
from ..coding.girish import compute_segmental_snr
from ..features.frame_features import FrameFeatures
from ..features.series import l2_normalize
from ..neural.speaker import compute_centroid, embed_clip
from .clustering import Clustering, Windows, by_first_turn, self_similarity, totals
from .cohort import load_cohort
from .overlap import NO_SPEAKER, overlap_probability, overlapped_rows, second_talkers
from .pretrained import Pretrained

_CLEAR = 6.0  # decibels of SNR; a user's spans say that the rest is background
_BATCH = 16  # windows for a thread at a time
_RESIZED = 4  # windows that show what all voices share in a pretrained embedding
_LONGEST_EVIDENCE = 8.0  # seconds past which a turn is no surer
_PRETRAINED_WEIGHT = 2.0  # against the speaker network, at equal self-similarity


@dataclass(frozen=True, eq=False)
class Diarization:
    steps: Windows
    vectors: np.ndarray  # of each step, at a self-similarity of one
    labels: np.ndarray  # each step's cluster
    clustering: Clustering
    speech: np.ndarray  # whether each row is
    overlap: np.ndarray  # the probability of two voices in each row
    overlapped: np.ndarray  # whether a row is given two
    clear: bool = True  # whether a voice that is never heard alone can be told from the background

    @cached_property
    def clusters(self) -> np.ndarray:
        """Of shape (n_rows, 2): who talks in or nearest to each row, and who else does, or `NO_SPEAKER`."""
        first = np.zeros(len(self.speech), np.int32)
        if len(self.labels):
            first[:] = self.labels[self.steps.nearest(np.arange(len(first)))]
        second = second_talkers(first, self.speech, self.overlapped & (self.clear or first.any()))
        return np.column_stack([first, second])

    @cached_property
    def n_clusters(self) -> int:
        return int(self.clusters.max(initial=0)) + 1

    def alone(self, cluster: int) -> np.ndarray:
        return (self.clusters[:, 0] == cluster) & (self.clusters[:, 1] == NO_SPEAKER)

    def _totals(self, steps: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """For each cluster, the weighted sum of these steps' vectors, and of their reliability."""
        count = self.labels.max() + 1
        weights = self.steps.weights[steps]
        sums = totals(self.vectors[steps] * weights[:, None], self.labels[steps], count)
        return sums, np.bincount(self.labels[steps], weights * self.steps.reliability[steps], count)

    @cached_property
    def _cluster_totals(self) -> tuple[np.ndarray, np.ndarray]:
        return self._totals(slice(None))

    def posteriors(self, rows: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """The probability that the turn in `rows`, given to `clusters`, is each cluster's. The rest is nobody's."""
        posteriors = np.zeros(self.n_clusters)
        steps = np.unique(self.steps.nearest(rows))
        steps = steps[np.isin(self.labels[steps], clusters)] if len(self.labels) else steps[:0]
        if not len(steps):  # it lies wholly under another voice
            posteriors[clusters[0]] = 0.5
            return posteriors
        sums, sizes = self._totals(steps)
        all_sums, all_sizes = self._cluster_totals
        left = all_sizes - sizes
        products = (all_sums - sums) @ sums.sum(axis=0) / sizes.sum()
        similarity = np.where(left > 1e-6, products / np.maximum(left, 1e-6), 1)  # a lone turn is like itself
        sharpness = self.clustering.sharpness * np.sqrt(min(sizes.sum(), _LONGEST_EVIDENCE))
        logits = sharpness * np.append(similarity, self.clustering.outlier_similarity)
        posteriors[: len(similarity)] = softmax(logits)[:-1]
        return posteriors

    def halved(self, cluster: int) -> Diarization | None:
        """With the two least alike parts of a cluster apart, the second as a new last one. None if they are alike."""
        own = np.flatnonzero(self.labels == cluster)
        second = self.clustering.halves(self.steps.take(own), self.vectors[own])
        if second is None:
            return None
        labels = self.labels.copy()
        labels[own[second]] = labels.max() + 1
        return replace(self, labels=labels)

    def renumbered(self) -> Diarization:
        """As they first talk."""
        return replace(self, labels=by_first_turn(self.labels))


def _embedded(features: FrameFeatures, windows: np.ndarray) -> list[np.ndarray]:
    sounds = (features.decode_frames(np.arange(*window)) for window in windows)
    return [embed_clip(sound.power, sound.mask, sound.filterbank) for sound in sounds]


def _every_second(steps: Windows) -> np.ndarray:
    """The steps that are embedded. Windows overlap so much that each other one is like the mean of its neighbours."""
    every = np.arange(len(steps.windows))
    return (every - np.maximum.accumulate(every * steps.after_pause)) % 2 == 0


def _filled_in(steps: Windows, embedded: np.ndarray) -> np.ndarray:
    """A vector for each step, from those of `_every_second`."""
    own = _every_second(steps)
    before = np.cumsum(own) - 1
    between = ~own & ~np.append(steps.after_pause[1:], True)
    return l2_normalize(embedded[before] + embedded[before + between])


def embed_windows(features: FrameFeatures, steps: Windows, n_jobs: int | None) -> np.ndarray:
    windows = steps.windows[_every_second(steps)]
    batches = [windows[first : first + _BATCH] for first in range(0, len(windows), _BATCH)]
    work = iter_parallel(partial(_embedded, features), batches, n_jobs, local=True)
    return _filled_in(steps, np.concatenate(list(track_progress(work, "Telling talkers apart", len(batches)))))


def _pretrained_vectors(
    pretrained: Pretrained, waveform: np.ndarray, features: FrameFeatures, steps: Windows, n_jobs: int | None
) -> np.ndarray:
    """Less the direction that they share with other voices, so that two talkers lie at right angles."""

    def samples(step: int | np.integer) -> np.ndarray:
        return pretrained.select_samples(waveform, features.timeline, np.arange(*steps.windows[step]))

    own = np.flatnonzero(_every_second(steps))
    work = iter_parallel(lambda step: pretrained(samples(step)), own, n_jobs, local=True)
    vectors = _filled_in(steps, np.array(list(track_progress(work, "Embedding", len(own)))))
    spread = np.linspace(0, len(vectors) - 1, _RESIZED).astype(int)
    shared = compute_centroid(pretrained.resized(samples(step), number) for number, step in enumerate(spread))
    return l2_normalize(vectors - np.outer(vectors @ shared, shared))


def detect_overlap(features: FrameFeatures, n_jobs: int | None) -> np.ndarray:
    """Return the probability of overlapped speech in each frame."""
    indices = range(features.noise_segment_count)
    parts = iter_parallel(
        lambda index: overlap_probability(features.decode_segment(index)), indices, n_jobs, local=True
    )
    probability = np.zeros(len(features), np.float32)
    probability[features.is_active] = np.concatenate(list(parts))
    return probability


def _joined(steps: Windows, embeddings: list[np.ndarray], usual: float) -> np.ndarray:
    """Side by side, at a self-similarity of one. The steadier an embedding is, the more it counts."""
    steadiness = np.array([self_similarity(steps, vectors, usual) for vectors in embeddings])
    weights = steadiness**2 * [1, _PRETRAINED_WEIGHT][: len(embeddings)]
    scales = np.sqrt(weights / (weights @ steadiness))
    return np.hstack([vectors * scale for vectors, scale in zip(embeddings, scales, strict=True)])


def clustered(
    steps: Windows,
    embeddings: list[np.ndarray],
    speech: np.ndarray,
    overlap: np.ndarray,
    hop: float,
    clustering: Clustering,
    n_talkers: int | None = None,
) -> Diarization:
    """From the steps' vectors by the speaker network, and by any pretrained embedding."""
    vectors = _joined(steps, embeddings, clustering.usual_self_similarity)
    overlapped = overlapped_rows(overlap, speech, clustering.overlap_threshold, hop) & (n_talkers != 1)
    return Diarization(steps, vectors, clustering(steps, vectors, n_talkers), clustering, speech, overlap, overlapped)


def diarize(
    features: FrameFeatures,
    speech: np.ndarray,
    clustering: Clustering,
    n_talkers: int | None = None,
    pretrained: Pretrained | None = None,
    waveform: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> Diarization:
    """Divide the rows of `speech` among talkers, whose number is found unless it is given."""
    overlap = detect_overlap(features, n_jobs) * speech
    steps = Windows.of(speech, np.arange(len(features)), overlap, features.filterbank.hop_seconds)
    if not len(steps.bounds):
        return Diarization(steps, np.zeros((0, 0)), np.zeros(0, int), clustering, speech, overlap, speech)
    embeddings = [load_cohort().centred(embed_windows(features, steps, n_jobs))]
    if pretrained is not None and waveform is not None:
        embeddings.append(_pretrained_vectors(pretrained, waveform, features, steps, n_jobs))
    clear = features.in_spans is None and compute_segmental_snr(features.energies[speech]) >= _CLEAR
    return replace(
        clustered(steps, embeddings, speech, overlap, features.filterbank.hop_seconds, clustering, n_talkers),
        clear=clear,
    )
