"""The base class of the speaker classifiers of spectrograms: calibration, and pooling over noise segments."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._parallel import iter_batched
from .._progress import track_progress
from .._rules import N_JOBS, SEED
from ..augmentation.spectra import Trial, TrialSimulator
from ..coding.matching import find_shared_bands
from ..features.band_power import BandPower, MaskedPower, iter_band_power
from ..features.noisy_segment import NoisySegment
from ..features.ragged import RaggedArray
from ..speech.noise_bank import NoiseBank
from ..speech.noise_changes import iter_noise_segments
from ..speech.noise_estimate import estimate_noise
from ..speech.vad import iter_vad, run_vad
from .base import BANK, CLASS_WEIGHT, HeldOutTransform, Result
from .calibration import compute_duration_factor, fit_weights
from .enrollment import EnrollingClassifier


class SpeakerScores(NamedTuple):
    """The evidence for each speaker in one noise segment, or in a whole recording."""

    features: np.ndarray  # (n_speakers, n_features)
    seconds: float  # the effective duration of the speech
    activations: np.ndarray

    @classmethod
    def from_parts(cls, parts: Sequence[SpeakerScores]) -> SpeakerScores:
        """Average the scores of segments, weighted by duration."""
        weights = [part.seconds + 1e-9 for part in parts]
        features = np.average([part.features for part in parts], axis=0, weights=weights)
        activations = np.average([part.activations for part in parts], axis=0, weights=weights)
        return cls(features, sum(part.seconds for part in parts), activations)

    @property
    def scaled_features(self) -> np.ndarray:
        return self.features * compute_duration_factor(self.seconds)


def to_noisy_segment(segment: BandPower, usable_bands: np.ndarray, noise_bank: NoiseBank | None) -> NoisySegment:
    """Estimate the noise of `segment`. A simulated trial has no mask yet, so it goes through the VAD first."""
    return estimate_noise(segment if isinstance(segment, MaskedPower) else run_vad(segment), usable_bands, noise_bank)


class SpeakerClassifier(EnrollingClassifier):
    """Scores each noise segment of a recording, and weights the scores as calibrated on simulated trials.

    A subclass defines `_max_frame_count`, `_fit_enrollment` and `_score_segments`.
    """

    _rules = {"noise": BANK, "class_weight": CLASS_WEIGHT, "random_state": SEED, "n_jobs": N_JOBS}
    _prior_weights: ClassVar[np.ndarray]

    def _score_segments(self, segments: list[BandPower], excluded_rows: Sequence[slice | None]) -> list[SpeakerScores]:
        """Score non-empty segments, each without the atoms that were made from its `excluded_rows` of `frames_`."""
        raise NotImplementedError

    def transform(self, X: Any) -> np.ndarray:
        """Compute one vector of activations per recording, for any scikit-learn model.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings, n_outputs)
            With ``activations="speakers"``, each speaker's score divided by the greatest. With "atoms", the mean
            weight of each atom, shrunk toward the mean of its speaker's atoms, more so for a short recording.
            `NoiseMatchedSpeakerClassifier` returns each speaker's votes.
        """
        return np.array([self._compute_activations(scores) for scores in self._score_input(X)])

    def select_noise(self, noise: Any) -> Self:
        """Return a copy that expects only one noise of the bank, as `HierarchicalClassifier` needs.

        Parameters
        ----------
        noise : label
            If the bank has no such label, the copy keeps all noises.

        Returns
        -------
        estimator
        """
        model = copy.copy(self)
        model.__dict__.update({name: value for name, value in vars(self).items() if name != "_noise_bank"})
        if noise in (labels := self.noise_classes_.tolist()):
            model.noise_classes_ = np.array([noise])
            for names in ("noise_frames_", "noise_counts_"), ("noise_atoms_", "noise_atom_counts_"):
                if hasattr(self, names[0]):
                    part = RaggedArray(*(getattr(self, name) for name in names)).get_part(labels.index(noise))
                    model.__dict__.update(zip(names, RaggedArray.from_parts([part]), strict=True))
        return model

    def _compute_activations(self, scores: SpeakerScores) -> np.ndarray:
        return scores.activations

    def _fit_held_out(self, X: Any, y: Any) -> list[HeldOutTransform]:
        """No refit is needed: each recording's own atoms are excluded from its code."""

        def transform_sample(sample: Any, rows: slice) -> np.ndarray:
            return self._compute_activations(self._score_samples([sample], rows)[0])

        return [partial(transform_sample, *pair) for pair in self._fit_speakers(X, y)]

    @cached_property
    def _speaker_power(self) -> RaggedArray:
        return RaggedArray(self.frames_, self.frame_counts_).decode_float16()

    @cached_property
    def _usable_bands(self) -> np.ndarray:
        return find_shared_bands(self._speaker_power, self._filterbank)

    @property
    def _batch_size(self) -> int | None:
        """The number of segments per call of `_score_segments`, if more than one is faster."""
        return None

    def _iter_segments(self, sample: Any) -> Iterator[BandPower]:
        return iter_noise_segments(iter_vad(iter_band_power(sample, self._filterbank)))

    def _make_simulator(self, rng: np.random.Generator) -> TrialSimulator:
        noises = self._noise_bank.power if self._noise_bank else None
        return TrialSimulator(self._speaker_power, noises, self._filterbank, rng)

    def _map_trials(self, function: Callable[[list[Trial]], list[Result]], trials: list[Trial]) -> list[Result]:
        results = iter_batched(function, trials, self.n_jobs, self._batch_size or 1, local=True)
        return list(track_progress(results, "Calibrating", len(trials)))

    def _score_trials(self, trials: list[Trial]) -> list[SpeakerScores]:
        return self._score_segments([trial.mixture for trial in trials], [trial.rows for trial in trials])

    def _calibrate_scores(self, scores: Sequence[SpeakerScores], trials: Sequence[Trial]) -> None:
        features = np.array([part.scaled_features for part in scores])
        self.weights_ = fit_weights(features, np.array([trial.speaker for trial in trials]), self._prior_weights)

    def _score_samples(self, samples: list[Any], excluded_rows: slice | None = None) -> list[SpeakerScores]:
        """Score the segments of all `samples` in one parallel loop, so that a single recording also uses threads."""

        def score_batch(batch: list[BandPower]) -> list[SpeakerScores]:
            return self._score_segments(batch, [excluded_rows] * len(batch))

        groups = [[segment for segment in self._iter_segments(sample) if not segment.is_empty] for sample in samples]
        segments = [segment for group in groups for segment in group]
        scores = iter(list(iter_batched(score_batch, segments, self.n_jobs, self._batch_size or 1, local=True)))
        features = np.zeros((len(self.classes_), len(self._prior_weights)))
        silent = SpeakerScores(features, 0.0, np.zeros(self._n_features_out))
        return [SpeakerScores.from_parts([next(scores) for _ in group]) if group else silent for group in groups]

    def _score_input(self, X: Any) -> list[SpeakerScores]:
        check_is_fitted(self)
        return list(iter_batched(self._score_samples, self._validate_samples(X), self.n_jobs, self._batch_size))

    def _compute_logits(self, X: Any) -> np.ndarray:
        return np.array([scores.scaled_features @ self.weights_ for scores in self._score_input(X)])
