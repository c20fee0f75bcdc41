"""How likely each enrolled speaker is to be a talker."""

from __future__ import annotations

import numpy as np

from ..features.float16 import decode_float16
from ..speech.noise_bank import NoiseBank
from .cohort import Cohort
from .enrollment import Enrollment
from .fusion import Calibration, conditions, shrinkage
from .pretrained import PretrainedScorer
from .scorers import EmbeddingScorer, ExemplarScorer, Scorer
from .utterance import Utterance

_MOST_MATCHED = 40  # speakers whose exemplars are tried
MAX_SHORTLIST_GAP_NATS = 7.0  # nats by which the embeddings may put one of them behind the best


class Identifier:
    """The embeddings screen all speakers. The other scorers then try those who are left."""

    def __init__(
        self,
        enrollment: Enrollment,
        cohort: Cohort,
        *,
        noises: NoiseBank | None = None,
        pretrained: PretrainedScorer | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.pretrained = pretrained
        self._voices = enrollment.frames
        embeddings, self._channels, usable_bands = enrollment.compute_profiles(n_jobs)
        self.screener: Scorer = EmbeddingScorer(embeddings, self._channels, cohort)
        self.scorers: list[Scorer] = [ExemplarScorer(self._voices, usable_bands, enrollment.filterbank, cohort, noises)]
        self._seconds = self._voices.counts * enrollment.filterbank.hop_seconds

    def __len__(self) -> int:
        return len(self._seconds)

    def decode_speaker(self, speaker: int) -> np.ndarray:
        """The power of their enrolled speech."""
        return decode_float16(self._voices.get_part(speaker))

    def conditions(self, utterance: Utterance) -> np.ndarray:
        return conditions(utterance, self._seconds, self._channels)

    def features(self, utterance: Utterance, speakers: np.ndarray) -> np.ndarray:
        """Those of every scorer, as the fusion takes them."""
        return np.column_stack([scorer.score(utterance, speakers) for scorer in [self.screener, *self.scorers]])

    def log_ratios(self, utterance: Utterance, calibration: Calibration, screen_only: bool = False) -> np.ndarray:
        """The natural log of the likelihood ratio for each speaker."""
        everyone = np.arange(len(self))
        given = self.conditions(utterance)
        similarity = self.screener.score(utterance, everyone)
        trust = 1.0 if self.pretrained is None else self.pretrained.trust_in_others
        outside = 0.0 if self.pretrained is None else self.pretrained.score(utterance, everyone)[:, 0]
        ratios = calibration.screening(similarity, given)
        matched = shortlist(trust * ratios + outside)
        if not screen_only:
            ratios[matched] = calibration.fusion(self.features(utterance, matched), given[matched])
        ratios = trust * ratios + outside
        others = np.setdiff1d(everyone, matched)
        ratios[others] = np.minimum(ratios[others], ratios[matched].max() - MAX_SHORTLIST_GAP_NATS)
        return ratios * shrinkage(utterance, self._seconds)


def shortlist(log_ratios: np.ndarray) -> np.ndarray:
    best = np.argsort(-log_ratios, kind="stable")[:_MOST_MATCHED]
    return np.sort(best[log_ratios[best] >= log_ratios.max() - MAX_SHORTLIST_GAP_NATS])
