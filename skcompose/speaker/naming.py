"""How likely each cluster of a recording is to be each enrolled speaker."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._parallel import iter_parallel
from .._progress import track_progress
from ..features.frame_features import FrameFeatures
from .diarization import Diarization
from .fusion import load_calibration
from .identifier import Identifier
from .utterance import Utterance

_LEAST_ALONE = 0.5  # seconds of speech on which a talker is named without their overlaps
_RULED_OUT = 20.0  # nats under all others
_DISAGREEMENT = 8.0  # nats between two halves of a cluster; those of one talker lie a few apart


@dataclass(frozen=True)
class Namer:
    """Scores the clusters of one recording."""

    identifier: Identifier
    features: FrameFeatures
    waveform: np.ndarray | None
    n_jobs: int | None

    def split(self, diarization: Diarization) -> Diarization:
        """Part any cluster of which one half is a speaker's and the other clearly is not, lest a guest be named."""
        for cluster in np.unique(diarization.labels).tolist():
            halved = diarization.halved(cluster)
            if halved is None:
                continue
            halves = np.array([self._score(halved, half, True) for half in (cluster, halved.labels.max())])
            worse, better = np.sort(halves[:, halves.max(axis=0).argmax()])
            if worse < 0 < better and better - worse > _DISAGREEMENT:
                diarization = halved
        return diarization.renumbered()

    def log_ratios(self, diarization: Diarization) -> np.ndarray:
        """Of shape (n_clusters, n_speakers). A cluster is scored on its own speech alone."""
        if self.features.is_empty:
            return np.zeros((1, len(self.identifier)))
        count = diarization.n_clusters
        work = iter_parallel(lambda cluster: self._score(diarization, cluster), range(count), self.n_jobs, local=True)
        log_ratios = np.array(list(track_progress(work, "Naming", count)))
        if count > diarization.labels.max(initial=0) + 1:  # one voice lies under the other throughout
            log_ratios[1, log_ratios[0].argmax()] = log_ratios.min() - _RULED_OUT
        return log_ratios

    def _score(self, diarization: Diarization, cluster: int, screen_only: bool = False) -> np.ndarray:
        rows = diarization.alone(cluster)
        if np.sum(rows & diarization.speech) < self.features.filterbank.seconds_to_frames(_LEAST_ALONE):
            rows = (diarization.clusters == cluster).any(axis=1)
        utterance = Utterance.from_mask(self.features, diarization.overlap, rows, self.waveform)
        return self.identifier.log_ratios(utterance, load_calibration(), screen_only)
