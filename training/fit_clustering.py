"""Learn the values of `Clustering` on conversations of the held-out talkers."""

from __future__ import annotations

import copy
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment, minimize

from skcompose.features.series import find_runs
from skcompose.speaker.clustering import Clustering, Windows, self_similarity
from skcompose.speaker.cohort import Cohort
from skcompose.speaker.diarization import Diarization, clustered, detect_overlap, embed_windows
from skcompose.speech.segments import Segmenter

from .corpus import BANDS
from .fit_fusion import heard
from .trials import Person, TrialMixer

_TALKERS = (1, 1, 2, 2, 3, 4)
_SPLIT = 1.0  # the cost of taking one talker for two, against that of getting all of a conversation wrong
_START = Clustering(0.5, 0.7, 0.2, 0.05, 0.05, 0.6, 5.0, 0.5)
_MOVES = {"threshold": 0.03, "margin": 0.05, "change": 0.04, "change_at_pause": 0.03, "overlap_threshold": 0.1}


class Conversation(NamedTuple):
    steps: Windows
    vectors: np.ndarray
    speech: np.ndarray
    overlap: np.ndarray
    truth: np.ndarray  # (n_rows, n_talkers)

    def diarization(self, clustering: Clustering) -> Diarization:
        return clustered(self.steps, [self.vectors], self.speech, self.overlap, BANDS.hop_seconds, clustering)

    def said(self, diarization: Diarization) -> np.ndarray:
        """Like `truth`, for the clusters."""
        return (diarization.clusters[..., None] == np.arange(diarization.n_clusters)).any(axis=1) & self.speech[:, None]

    def error(self, diarization: Diarization) -> float:
        said = self.said(diarization)
        shared = self.truth.T.astype(np.float32) @ said
        right = shared[linear_sum_assignment(-shared)].sum()
        return float((np.maximum(self.truth.sum(axis=1), said.sum(axis=1)).sum() - right) / self.truth.sum())


def _conversation(
    mixer: TrialMixer, people: list[Person], cohort: Cohort, number: int, seed: int
) -> Conversation | None:
    mixer = copy.copy(mixer)
    mixer.rng = np.random.default_rng([seed, number, 1])
    sound, truth = mixer.conversation(mixer.gallery(people, _TALKERS[number % len(_TALKERS)], 0)[0])
    stretches = heard(sound)
    speech = Segmenter().segment_speech(stretches)[1]
    if not (speech.any() and truth.any()):
        return None
    overlap = detect_overlap(stretches, None) * speech
    steps = Windows.of(speech, np.arange(len(speech)), overlap, BANDS.hop_seconds)
    return Conversation(steps, cohort.centred(embed_windows(stretches, steps, None)), speech, overlap, truth)


def conversations(mixer: TrialMixer, people: list[Person], cohort: Cohort, count: int, seed: int) -> list[Conversation]:
    work = (delayed(_conversation)(mixer, people, cohort, number, seed) for number in range(count))
    return list(filter(None, Parallel(-1, prefer="threads", verbose=1)(work)))


def errors(every: list[Conversation], clustering: Clustering) -> tuple[float, float]:
    """The mean diarisation error with several talkers, and the share of lone ones who are taken for several."""
    several = [one.error(one.diarization(clustering)) for one in every if one.truth.shape[1] > 1]
    split = [one.diarization(clustering).n_clusters > 1 for one in every if one.truth.shape[1] == 1]
    return float(np.mean(several)), float(np.mean(split))


def _searched(every: list[Conversation], clustering: Clustering) -> Clustering:
    """On a grid, and then one value at a time."""

    def cost(values: Clustering) -> float:
        error, split = errors(every, values)
        return error + _SPLIT * split

    grid = product((0.6, 0.68, 0.76), (0.5, 0.7, 0.9, 1.1))  # a wider margin takes a higher threshold
    clustering = min((clustering._replace(threshold=round(a + 0.45 * b, 3), margin=b) for a, b in grid), key=cost)
    least = cost(clustering)
    for name, move in _MOVES.items():
        for sign in (1, -1):
            while (value := round(getattr(clustering, name) + sign * move, 3)) >= 0:
                if (moved := cost(clustering._replace(**{name: value}))) >= least:
                    break
                clustering = clustering._replace(**{name: value})
                least = moved
    return clustering


def _with_confidence(every: list[Conversation], clustering: Clustering) -> Clustering:
    """By the cross-entropy of whether each run of a cluster is mostly that talker's."""
    turns = []
    for one in every:
        diarization = one.diarization(clustering)
        said = one.said(diarization)
        owners = (one.truth.T.astype(np.float32) @ said).argmax(axis=0)
        for cluster, owner in enumerate(owners.tolist()):
            for first, end in find_runs(said[:, cluster]):
                turns.append((diarization, np.arange(first, end), cluster, one.truth[first:end, owner].mean() > 0.5))

    def loss(values: np.ndarray) -> float:
        tried = clustering._replace(sharpness=values[0], outlier_similarity=values[1])
        total = 0.0
        for diarization, rows, cluster, right in turns[:800]:
            probability = replace(diarization, clustering=tried).posteriors(rows, np.array([cluster]))[cluster]
            total -= np.log(1e-3 + (probability if right else 1 - probability))
        return total

    best = minimize(loss, clustering[-2:], method="Nelder-Mead", options={"maxfev": 30}).x.round(2).tolist()
    return clustering._replace(sharpness=best[0], outlier_similarity=best[1])


def fit_clustering(every: list[Conversation]) -> Clustering:
    lone = [
        self_similarity(one.steps, one.vectors, _START.usual_self_similarity) for one in every if len(one.vectors) > 16
    ]
    clustering = _START._replace(usual_self_similarity=round(float(np.median(lone)), 3))
    clustering = _with_confidence(every, _searched(every, clustering))
    error, split = errors(every, clustering)
    print(f"diarisation error {error:.1%}, and {split:.1%} of lone talkers are taken for several")
    return clustering
