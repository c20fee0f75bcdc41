"""Who talks when, from the embeddings of overlapping windows of speech."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..features.series import l2_normalize
from .viterbi import viterbi

_WINDOW = 1.5  # seconds that are embedded around each step
_STEP = 0.5  # seconds that go to one talker
_LAG = round(_WINDOW / _STEP)  # steps to the next window that shares no sound
_BLOCK = 240  # steps that are clustered among themselves first, so that time grows with length and not its square
_BLOCKS_JOINED = 16  # at each further level
_SETTLED = 10.0  # seconds past which a cluster is no surer, since a voice drifts
_HALF_RELIABLE = 1.0  # seconds of a window at which half of its vector's energy is the voice's
_OVERLAP_DISCOUNT = 0.9  # of the weight of a window in which two talk
_LEAST_SELF_SIMILARITY = 0.05  # so that it can divide
_RAISES = np.arange(0, 3, 0.1)  # of the threshold, tried until there are as many talkers as a user says
_LEAST_HALF = 2.0  # seconds that can be named
_ONE_TALKER = 0.9  # of the self-similarity, from which two halves are not worth naming apart
_PRIOR_PAIRS = 4  # of windows, for which the usual self-similarity counts beside a recording's own


@dataclass(frozen=True, eq=False)
class Windows:
    """The speech of a recording in steps."""

    bounds: np.ndarray  # the first row and the end row of each
    windows: np.ndarray  # the same of what is embedded for it
    after_pause: np.ndarray
    weights: np.ndarray  # its seconds, less most of any in which two talk
    reliability: np.ndarray  # how much of the talker its vector holds, against one of a whole window

    @classmethod
    def of(cls, speech: np.ndarray, frames: np.ndarray, overlap: np.ndarray, hop: float) -> Windows:
        """From each row's frame and its probability of overlap. Windows follow the speech, wherever a file starts."""
        rows = np.flatnonzero(speech)
        bounds = [np.zeros((0, 2), int)]
        windows = [np.zeros((0, 2), int)]
        after_pause = []
        for segment in filter(len, np.split(rows, np.flatnonzero(np.diff(frames[rows]) > 1) + 1)):
            count = min(max(round(len(segment) * hop / _STEP), 1), len(segment))
            edges = segment[0] + np.linspace(0, len(segment), count + 1).round().astype(int)
            size = min(max(round(_WINDOW / hop), 1), len(segment))
            starts = np.clip((edges[:-1] + edges[1:] - size) // 2, edges[0], edges[-1] - size)
            bounds.append(np.column_stack([edges[:-1], edges[1:]]))
            windows.append(np.column_stack([starts, starts + size]))
            after_pause += [True] + [False] * (count - 1)
        own = np.concatenate(bounds)
        heard = np.concatenate(windows)
        seconds = np.diff(heard)[:, 0] * hop
        overlapped = np.diff(np.append(0, np.cumsum(overlap, dtype=float))[heard])[:, 0] * hop / seconds
        weights = np.diff(own)[:, 0] * hop * (1 - _OVERLAP_DISCOUNT * overlapped)
        reliability = np.sqrt(seconds / (seconds + _HALF_RELIABLE) * (_WINDOW + _HALF_RELIABLE) / _WINDOW)
        return cls(own, heard, np.array(after_pause, bool), weights, reliability)

    def take(self, steps: np.ndarray) -> Windows:
        after_pause = self.after_pause[steps] | (np.diff(steps, prepend=-2) > 1)
        return Windows(
            self.bounds[steps], self.windows[steps], after_pause, self.weights[steps], self.reliability[steps]
        )

    @cached_property
    def _borders(self) -> np.ndarray:
        return (self.bounds[:-1, 1] + self.bounds[1:, 0]) / 2

    def nearest(self, rows: np.ndarray) -> np.ndarray:
        """The step nearest to each of these rows."""
        return np.searchsorted(self._borders, rows, "right")


def self_similarity(steps: Windows, vectors: np.ndarray, usual: float) -> float:
    """The cosine between two windows of one talker, as those that follow each other in a segment show it."""
    segment = np.cumsum(steps.after_pause)
    apart = _LAG + 1  # the windows at a segment's ends are moved inward
    cosines = np.einsum("ij,ij->i", vectors[apart:], vectors[:-apart])[segment[apart:] == segment[:-apart]]
    if not len(cosines):
        return usual
    trust = len(cosines) / (len(cosines) + _LAG * _PRIOR_PAIRS)
    return max(float(trust * np.median(cosines) + (1 - trust) * usual), _LEAST_SELF_SIMILARITY)


class Clustering(NamedTuple):
    """Average linkage that parts two talkers only on enough speech, then a Viterbi pass."""

    usual_self_similarity: float
    threshold: float  # the share of the self-similarity under which two clusters are two talkers
    margin: float  # how far under it they must lie, per root of a second
    change: float  # the cost of a change of talker, in seconds times the self-similarity
    change_at_pause: float
    overlap_threshold: float  # the probability from which two people talk
    sharpness: float  # log odds that a turn is a cluster's, per unit of similarity and root of a second
    outlier_similarity: float  # the similarity at which it is as likely to be no cluster's

    def _merged(
        self, sums: np.ndarray, seconds: np.ndarray, labels: np.ndarray, threshold: float, most: int | None = None
    ) -> np.ndarray:
        """`labels` with the closest clusters joined while any may be one talker, or while there are over `most`."""
        labels = np.unique(labels, return_inverse=True)[1]
        joined = totals(sums, labels)
        sizes = np.bincount(labels, seconds)
        products = joined @ joined.T
        every = np.arange(len(sizes))
        owners = every.copy()

        def ranks_of(some: np.ndarray) -> np.ndarray:
            """How soon each of these clusters joins each other one. Minus infinity is never."""
            cosines = products[some] / (sizes[some, None] * sizes)
            variances = 1 / np.minimum(sizes, _SETTLED)
            alike = cosines + self.margin * np.sqrt(variances[some, None] + variances)
            ranks = np.where(alike >= threshold, cosines, -np.inf) if most is None else alike
            return np.where((owners == every) & (some[:, None] != every), ranks, -np.inf)

        ranks = ranks_of(every)
        for _ in range(len(sizes) - (most or 1)):
            kept, gone = divmod(int(ranks.argmax()), len(sizes))
            if ranks[kept, gone] == -np.inf:
                break
            products[kept] += products[gone]
            products[:, kept] += products[:, gone]
            sizes[kept] += sizes[gone]
            owners[owners == gone] = kept
            ranks[kept] = ranks[:, kept] = ranks_of(np.array([kept]))[0]
            ranks[gone] = ranks[:, gone] = -np.inf
        return owners[labels]

    def _talkers(self, steps: Windows, vectors: np.ndarray, threshold: float) -> np.ndarray:
        sums = vectors * steps.weights[:, None]
        seconds = steps.weights * steps.reliability
        labels = np.arange(len(vectors))
        size = _BLOCK
        while size < len(labels):
            for block in np.array_split(np.arange(len(labels)), -(-len(labels) // size)):
                labels[block] = block[0] + self._merged(sums[block], seconds[block], labels[block], threshold)
            size *= _BLOCKS_JOINED
        for _ in range(2):
            labels = self.resegmented(steps, vectors, self._merged(sums, seconds, labels, threshold))
        return labels

    def resegmented(self, steps: Windows, vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
        changes = np.where(steps.after_pause, self.change_at_pause, self.change)
        return viterbi(_step_scores(steps, vectors, labels), changes)

    def halves(self, steps: Windows, vectors: np.ndarray) -> np.ndarray | None:
        """Which steps of one cluster would be a second talker's. None if too little is unlike the rest."""
        if steps.weights.sum() < 2 * _LEAST_HALF:
            return None
        deviations = vectors - np.average(vectors, axis=0, weights=steps.weights)
        scatter = deviations.T * steps.weights @ deviations
        direction = linalg.eigh(scatter, subset_by_index=[len(scatter) - 1] * 2)[1][:, 0]
        labels = (deviations @ direction > 0).astype(int)
        for _ in range(3):
            labels = self.resegmented(steps, vectors, labels)
        sizes = np.bincount(labels, steps.weights * steps.reliability, 2)
        if sizes.min() < _LEAST_HALF:
            return None
        first, second = totals(vectors * steps.weights[:, None], labels)
        return labels == 1 if first @ second / sizes.prod() < _ONE_TALKER else None

    def __call__(self, steps: Windows, vectors: np.ndarray, n_talkers: int | None = None) -> np.ndarray:
        """The talker of each step, numbered as they first talk. `vectors` are scaled to a self-similarity of one."""
        for threshold in self.threshold + _RAISES:
            labels = self._talkers(steps, vectors, threshold)
            if n_talkers is None or len(np.unique(labels)) >= n_talkers:
                break
        if n_talkers is not None and len(np.unique(labels)) > n_talkers:
            sums = vectors * steps.weights[:, None]
            labels = self._merged(sums, steps.weights * steps.reliability, labels, threshold, n_talkers)
            smoothed = self.resegmented(steps, vectors, labels)
            labels = smoothed if len(np.unique(smoothed)) == n_talkers else labels
        return by_first_turn(labels)


def by_first_turn(labels: np.ndarray) -> np.ndarray:
    _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[numbers]


def totals(values: np.ndarray, labels: np.ndarray, n_labels: int = 0) -> np.ndarray:
    """The sum of the rows with each label."""
    sums = np.zeros((n_labels or labels.max() + 1, values.shape[1]))
    np.add.at(sums, labels, values)
    return sums


def _step_scores(steps: Windows, vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How like each talker each step is, times its seconds, of shape (n_steps, n_talkers)."""
    labels = np.unique(labels, return_inverse=True)[1]
    centres = l2_normalize(totals(vectors * steps.weights[:, None], labels))
    return vectors @ centres.T * steps.weights[:, None]
