"""The speaker classifier that matches exemplars in the noise of the test recording."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._rules import require_integer
from ..audio import SourceBank
from ..coding.likelihood import quantize_power
from ..coding.matching import ExemplarMatcher
from ..features.band_power import BandPower
from ..features.ragged import RaggedArray
from ..solvers.matching import MAX_GROUP_SIZE
from .speakers import SpeakerClassifier, SpeakerScores, to_noisy_segment

_CALIBRATION_TRIAL_COUNT = 80  # Set by hand.


class NoiseMatchedSpeakerClassifier(SpeakerClassifier):
    """Predict the speaker whose exemplars, plus the recording's own noise, have the highest likelihood.

    This is sparse coding with one atom. Every 90 ms patch is explained as ``gain * exemplar +
    noise`` by each speaker's best exemplar, and votes for the speakers with the lowest cost. A
    shortlist is matched three times: in tracked noise, in stationary noise, and through each
    speaker's best-fitting channel. Held-out enrollment speech in simulated noise sets the
    weight of each match, and so calibrates the probabilities.

    Parameters
    ----------
    n_atoms : int, default=6000
        The maximum number of exemplars per speaker, one per frame. Time grows in proportion.
    noise : SourceBank, optional
        Noises to expect. The recording's own background is modeled with or without them.
    class_weight : dict or "balanced", optional
        The relative prior probability of each label. By default the priors are equal, whatever the amount of
        training audio, so "balanced" changes nothing. It can be changed without a refit.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Workers over recordings, or threads over the segments of a single one; -1 uses every core.
        Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    weights_ : ndarray of shape (4,)
        Of the three matches, and of the votes that the background alone would cast.

    Examples
    --------
    >>> import skcompose as sk
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(sk.StftMagnitude(), sk.NoiseMatchedSpeakerClassifier())
    >>> noisy = sk.datasets.make_conversation([(1, 1.0, 3.0)], seconds=4, snr=0)
    >>> model.fit(*sk.datasets.make_speakers()).predict([noisy]).tolist()
    ['voice-1']
    """

    __module__ = "skcompose"

    _rules = SpeakerClassifier._rules | {"n_atoms": require_integer(1, MAX_GROUP_SIZE)}
    _prior_weights = np.array([10.0, 6.0, 6.0, 3.0])

    def __init__(
        self,
        *,
        n_atoms: int = 6000,
        noise: SourceBank | None = None,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.noise = noise
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _max_frame_count(self) -> int:
        return self.n_atoms

    @cached_property
    def _exemplars(self) -> RaggedArray:
        return RaggedArray(quantize_power(self._speaker_power.values), self.frame_counts_)

    @cached_property
    def _matcher(self) -> ExemplarMatcher:
        return ExemplarMatcher(self._exemplars, self._filterbank)

    def _fit_enrollment(self, *_: Any) -> None:
        simulator = self._make_simulator(np.random.default_rng(self.seed_))
        trials = simulator.draw_trials(_CALIBRATION_TRIAL_COUNT, augment_probability=0.5)
        self._calibrate_scores(self._map_trials(self._score_trials, trials), trials)

    def _score_segments(self, segments: list[BandPower], excluded_rows: Sequence[slice | None]) -> list[SpeakerScores]:
        scores = []
        for segment, rows in zip(segments, excluded_rows, strict=True):
            matcher = self._matcher
            if rows is not None:
                matcher = ExemplarMatcher(self._exemplars.drop_rows(rows), self._filterbank)
            features, seconds = matcher.score_segment(to_noisy_segment(segment, self._usable_bands, self._noise_bank))
            scores.append(SpeakerScores(features, seconds, features[:, :3].mean(axis=1)))
        return scores
