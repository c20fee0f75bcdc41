"""Diarization of a stream: stable speaker identifiers from repeated clustering of a bounded history of steps."""

from __future__ import annotations

from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..features.series import l2_normalize
from .clustering import Clustering, Windows, self_similarity
from .diarization import Diarization

# These values were set by hand. They bound the memory and the time of one clustering.
MAX_SPEAKER_COUNT = 32  # Beyond it, the speaker who has been silent longest is forgotten.
_MAX_SPEAKER_STEPS = 60  # The latest 30 s of each speaker are kept.
# The clustering of a streamed downmix must find a speaker from their first words, so its margin for little speech is
# smaller than a file's. Of seven pairs of values tried on 20 calls, this one was within 0.3 points of the lowest DER,
# and unlike that pair it separates two voices that each speak for only 3 s.
DOWNMIX_CLUSTERING = {"threshold": 0.6, "margin": 0.4}

_OPEN_TURN = -1  # The speaker of the steps in the turn that has not ended.
_PENDING = -2  # The speaker of the steps that belong to no turn yet.
_STEP_FIELDS = [("speaker", int), ("cluster", int), ("follows_pause", bool), ("weight", float), ("reliability", float)]


class SpeakerTracker:
    """Clusters new steps together with recent ones, and gives each finished turn a speaker identifier.

    Clusters are matched to the speakers of earlier turns by the duration that they share. The open turn has no speaker
    until it ends, so all of its speech informs the decision. `max_speaker_count` limits the number of identifiers.
    """

    def __init__(self, clustering: Clustering, max_speaker_count: int | None = None) -> None:
        self._max_speaker_count = max_speaker_count
        self._clustering = clustering
        self._steps = np.zeros(0, _STEP_FIELDS)
        self._embeddings = np.zeros((0, 0), np.float32)
        self._first_new_index = 0
        self._new_speakers = count()

    @property
    def speakers(self) -> list[int]:
        """The identifiers that are remembered, starting with the speaker of the latest finished turn."""
        return [speaker for speaker in dict.fromkeys(self._steps["speaker"][::-1].tolist()) if speaker >= 0]

    @property
    def open_cluster(self) -> int:
        """The cluster that holds most of the open turn."""
        steps = self._steps[self._steps["speaker"] == _OPEN_TURN]
        return int(np.bincount(steps["cluster"], steps["weight"]).argmax())

    def cluster_steps(self, window: Diarization, first_step: int) -> np.ndarray:
        """Return the clusters of the steps of `window` from `first_step` on, which replace the pending steps."""
        self._prune_history()
        self._first_new_index = len(self._steps)
        new_steps = np.zeros(len(window.labels), _STEP_FIELDS)
        new_steps["speaker"], new_steps["follows_pause"] = _PENDING, window.steps.after_pause
        new_steps["weight"], new_steps["reliability"] = window.steps.weights, window.steps.reliability
        embeddings = l2_normalize(window.vectors[first_step:])  # Each window has a scale of its own.
        self._embeddings = np.concatenate([self._embeddings.reshape(-1, embeddings.shape[1]), embeddings])
        self._steps = np.concatenate([self._steps, new_steps[first_step:]])

        inputs = self._build_inputs()
        clusters = self._clustering(*inputs)
        if self._max_speaker_count is not None and clusters.max() >= self._max_speaker_count:
            clusters = self._clustering(*inputs, self._max_speaker_count)
        self._steps["cluster"] = clusters
        return clusters[self._first_new_index :]

    def extend_turn(self, step_indices: np.ndarray, nearest_step: int) -> None:
        """Add steps of the last `cluster_steps` to the open turn. If it still has none, it gets `nearest_step`."""
        speakers = self._steps["speaker"]
        speakers[self._first_new_index + step_indices] = _OPEN_TURN
        if _OPEN_TURN not in speakers:
            speakers[self._first_new_index + nearest_step] = _OPEN_TURN

    def close_turn(self) -> tuple[int, float]:
        """End the open turn. Return its speaker's identifier, and the probability that it belongs to that speaker."""
        cluster = self.open_cluster
        is_open = self._steps["speaker"] == _OPEN_TURN
        speaker = self._match_speaker(cluster)
        no_overlap = np.zeros(len(is_open), bool)
        history = Diarization(
            *self._build_inputs(), self._steps["cluster"], self._clustering, ~no_overlap, no_overlap, no_overlap
        )
        posteriors = history.posteriors(np.flatnonzero(is_open), np.array([cluster]))
        self._steps["speaker"][is_open] = speaker
        return speaker, float(posteriors[cluster])

    def _build_inputs(self) -> tuple[Windows, np.ndarray]:
        """Return the history as steps of one frame each, and its embeddings at a self-similarity of one."""
        bounds = np.arange(len(self._steps))[:, None] + [0, 1]
        steps = Windows(bounds, bounds, self._steps["follows_pause"], self._steps["weight"], self._steps["reliability"])
        similarity = self_similarity(steps, self._embeddings, self._clustering.usual_self_similarity)
        return steps, self._embeddings / similarity**0.5

    def _match_speaker(self, cluster: int) -> int:
        """Return the earlier speaker whom the optimal assignment gives to `cluster`, or else a new identifier."""
        speakers = np.sort(self.speakers).astype(int)
        finished = self._steps[self._steps["speaker"] >= 0]
        shared_seconds = np.zeros((self._steps["cluster"].max() + 1, len(speakers)))
        indices = finished["cluster"], np.searchsorted(speakers, finished["speaker"])
        np.add.at(shared_seconds, indices, finished["weight"])
        column = dict(zip(*linear_sum_assignment(shared_seconds, maximize=True), strict=True)).get(cluster)
        if column is not None and (shared_seconds[cluster, column] > 0 or len(speakers) == self._max_speaker_count):
            return int(speakers[column])
        return next(self._new_speakers)

    def _prune_history(self) -> None:
        is_kept = np.zeros(len(self._steps), bool)
        for speaker in [_OPEN_TURN, *self.speakers[:MAX_SPEAKER_COUNT]]:
            is_kept[np.flatnonzero(self._steps["speaker"] == speaker)[-_MAX_SPEAKER_STEPS:]] = True
        self._steps, self._embeddings = self._steps[is_kept], self._embeddings[is_kept]
