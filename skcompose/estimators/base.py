"""The base classes of all estimators: input validation, the filterbank, the noise bank and cross-fitting."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator
from .._formats import State
from .._parallel import map_parallel
from .._rules import Rule, require_instance, require_number, require_one_of
from ..audio import SourceBank
from ..audio.recording import as_samples, has_stream
from ..features import FrontEnd
from ..features.filterbank import N_BANDS, Filterbank, get_filterbank
from ..features.ragged import RaggedArray
from ..speech.noise_bank import NoiseBank, limit_bank_duration, read_noise_bank
from .inputs import as_spectrograms, validate_labels

Result = TypeVar("Result")
HeldOutTransform = Callable[[], np.ndarray]  # Transforms one training sample without what was learned from it.

BANK: Rule = require_instance(SourceBank, "a SourceBank").as_optional()
CLASS_WEIGHT = Rule(
    lambda value: (
        all(map(require_number(above=0).accepts, value.values()))
        if isinstance(value, dict)
        else require_one_of("balanced").accepts(value)
    ),
    "'balanced' or a dict from labels to positive numbers",
).as_optional()
_STRUCTURAL_PARAMETERS = ("method", "dictionary")
_FOLD_COUNT = 5  # scikit-learn's default for cross-validation.


def fit_fold_models(labels: np.ndarray, fit: Callable[[np.ndarray], Result]) -> list[Result]:
    """Return for each sample ``fit(training_indices)`` of the stratified fold that holds it out."""
    folds = np.argsort(np.argsort(labels, kind="stable")) % _FOLD_COUNT
    models = [fit(np.flatnonzero(folds != fold)) for fold in range(folds.max() + 1)]
    return [models[fold] for fold in folds]


class BandPowerEstimator(Estimator):
    """An estimator that models its samples as band power."""

    n_jobs: int | None
    front_end_: FrontEnd | None
    n_features_in_: int

    def _validate_samples(self, X: Any, *, reset: bool = False) -> list[Any]:
        """Return the samples of `X`. `reset` starts a new fit; otherwise their front end must be the fitted one."""
        self._check_parameters()
        if reset:
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
            # `set_params` can change these after `fit`, but the fitted arrays depend on them.
            self.__dict__.update(
                {f"{name}_": getattr(self, name) for name in _STRUCTURAL_PARAMETERS if name in self._rules}
            )
        spectrograms = as_spectrograms(self, X, reset=reset)
        if reset:
            self.front_end_ = spectrograms[0].front_end
            self.n_features_in_ = spectrograms[0].shape[1]
        for x in spectrograms:
            if not self._accepts_front_end(x.front_end):
                raise ValueError(
                    f"{x.name}: its features come from another front end than the one fitted on: "
                    f"got {x.front_end or 'a plain array'}, expected {self.front_end_ or 'a plain array'}."
                )
            if x.shape[1] != self.n_features_in_:
                raise ValueError(f"{x.name}: it has {x.shape[1]} bands, but n_features_in_={self.n_features_in_}.")
        return spectrograms

    def _accepts_front_end(self, front_end: FrontEnd | None) -> bool:
        return front_end == self.front_end_

    @property
    def _max_band_count(self) -> int | None:
        """None keeps the bands of the input."""
        return N_BANDS

    @property
    def _filterbank(self) -> Filterbank:
        n_inputs = self.front_end_.n_bands if self.front_end_ else self.n_features_in_
        has_dictionary = getattr(self, "dictionary_", None) is not None
        return get_filterbank(self.front_end_, n_inputs, None if has_dictionary else self._max_band_count)

    def _fit_noise_bank(self, bank: SourceBank | None) -> None:
        self.noise_classes_, noises = read_noise_bank(bank, self._filterbank, self.n_jobs)
        self.noise_frames_, self.noise_counts_ = noises

    @cached_property
    def _noise_bank(self) -> NoiseBank | None:
        if not len(self.noise_frames_):
            return None
        return NoiseBank(RaggedArray(self.noise_frames_, self.noise_counts_).decode_float16(), self._filterbank)

    def _map_samples(self, function: Callable[[Any], Result], X: Any) -> list[Result]:
        """Apply `function` to each sample of `X`, in parallel."""
        check_is_fitted(self)
        samples = self._validate_samples(X)
        return map_parallel(function, samples, self.n_jobs, local=has_stream(samples))

    def __getstate__(self) -> State:
        """Once fitted, keep only the part of the noise bank that `fit` uses."""
        state = super().__getstate__()
        if isinstance(state.get("noise"), SourceBank) and "front_end_" in state:
            state["noise"] = limit_bank_duration(state["noise"], self._filterbank)
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class CrossFittedTransformer(TransformerMixin, BandPowerEstimator):
    """A transformer whose `fit_transform` is cross-fitted, as that of scikit-learn's `TargetEncoder` is."""

    def _fit_held_out(self, X: Any, y: Any) -> list[HeldOutTransform]:
        """Fit, and return one function per sample."""
        raise NotImplementedError

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and transform each recording without any atom that was made from it.

        The result therefore differs from ``fit(X, y).transform(X)``, which would not represent new recordings to the
        next step of a Pipeline. Give each label several recordings: a label's only recording has no atoms left.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.
        y : array-like of shape (n_recordings,)
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings, n_outputs)
        """
        X = X if sparse.issparse(X) or hasattr(X, "shape") else as_samples(X)  # An iterator can be read only once.
        return np.array(map_parallel(lambda transform: transform(), self._fit_held_out(X, y), self.n_jobs, local=True))


class Classifier(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, CrossFittedTransformer):
    """Predictions from the calibrated logits that a subclass computes."""

    classes_: np.ndarray

    def _compute_logits(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _compute_weighted_logits(self, X: Any) -> np.ndarray:
        """Add the log of any `class_weight`. The logits assume equal priors, so "balanced" adds nothing."""
        logits = self._compute_logits(X)
        if isinstance(class_weight := getattr(self, "class_weight", None), dict):
            return logits + np.log([class_weight.get(label, 1) for label in self.classes_.tolist()])
        return logits

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable label of each recording.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings,)
        """
        indices = self._compute_weighted_logits(X).argmax(axis=1)
        return self.classes_[indices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each of `classes_`, given that a recording contains one of them.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings, n_classes)
        """
        return softmax(self._compute_weighted_logits(X), axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Compute the natural logarithm of `predict_proba`, without underflow.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings, n_classes)
        """
        return log_softmax(self._compute_weighted_logits(X), axis=1)

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute log probabilities, up to a constant per recording.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings, n_classes)
            With two classes, the log odds of the second, of shape (n_recordings,).
        """
        logits = self._compute_weighted_logits(X)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    @property
    def _n_features_out(self) -> int:
        return len(self.classes_)

    def _fit_held_out(self, X: Any, y: Any) -> list[HeldOutTransform]:
        """Refit on each fold. A class that a fold's model lacks gets the recording's lowest score."""
        samples = self.fit(X, y)._validate_samples(X)
        labels = validate_labels(y, len(samples))

        def fit_fold(indices: np.ndarray) -> Any:
            model = clone(self).set_output(transform="default")
            return model.fit([samples[i] for i in indices], labels[indices]) if len(indices) else None

        def transform_sample(model: Any, sample: Any) -> np.ndarray:
            output = np.zeros(len(self.classes_))
            if model is not None:
                (scores,) = model.transform([sample])
                output[:] = scores.min()
                output[np.searchsorted(self.classes_, model.classes_)] = scores
            return output

        models = fit_fold_models(labels, fit_fold)
        return [partial(transform_sample, *pair) for pair in zip(models, samples, strict=True)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # The checks' blobs differ mostly in level, which is ignored.
        return tags
