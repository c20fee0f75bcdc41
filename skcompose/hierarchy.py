"""The whole system of Girish et al. as one estimator: the noise, then the speaker, then the segments and the SNR."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ._rules import Rule
from .analysis import Report, Turn
from .audio import SourceBank
from .estimators import BlockSparseNoiseClassifier, SegmentalSNREstimator, TSWSpeakerClassifier
from .estimators.base import BANK, BandPowerEstimator
from .estimators.inputs import compute_spectrograms, validate_labels
from .features import Spectrogram
from .speech.noise_bank import limit_bank_duration

_DEFAULT_PARTS: dict[str, Callable[[], Any]] = {
    "noise_classifier": BlockSparseNoiseClassifier,
    "speaker_classifier": TSWSpeakerClassifier,
    "snr_estimator": SegmentalSNREstimator,
}
_PART = Rule(lambda part: hasattr(part, "fit") and hasattr(part, "predict"), "an estimator of spectrograms")


def _has_probabilities(model: HierarchicalClassifier) -> bool:
    return model.speaker_classifier is None or hasattr(model.speaker_classifier, "predict_proba")


class HierarchicalClassifier(ClassifierMixin, BandPowerEstimator):
    """Classify the noise, then the speaker in that noise, then find the speech and its SNR with both: Girish et al.

    The parts are tuned as nested parameters, such as ``speaker_classifier__n_atoms``, also where a part is None. Any
    estimator of spectrograms can be a part. Those of skcompose get `noise` as their bank unless they have one, and
    use only the atoms of the sources that the earlier stages have selected.

    Parameters
    ----------
    noise : SourceBank, optional
        The noises to tell apart. Without it, the first stage is skipped.
    noise_classifier : estimator, default=BlockSparseNoiseClassifier()
    speaker_classifier : estimator, default=TSWSpeakerClassifier()
    snr_estimator : estimator, default=SegmentalSNREstimator()
        It is fitted on clean speech, without `y`. Only a `SegmentalSNREstimator` gives a report segments and turns.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    noise_classifier_, speaker_classifier_, snr_estimator_ : estimator
        The fitted parts. The first is None without `noise`.

    Examples
    --------
    >>> import skcompose as sk
    >>> from sklearn.pipeline import make_pipeline
    >>> noise = sk.SourceBank(*sk.datasets.make_noises(["hum", "pink"]))
    >>> model = make_pipeline(sk.StftMagnitude(), sk.HierarchicalClassifier(noise)).fit(*sk.datasets.make_speakers())
    >>> (report,) = model[-1].analyze([sk.datasets.make_conversation([(1, 1, 4)], seconds=5, noise="hum", snr=10)])
    >>> report.noise, report.speaker, round(report.snr)
    ('hum', 'voice-1', 10)
    """

    __module__ = "skcompose"

    noise_classifier_: Any
    speaker_classifier_: Any
    snr_estimator_: Any

    _rules = {"noise": BANK} | dict.fromkeys(_DEFAULT_PARTS, _PART.as_optional())

    def __init__(
        self,
        noise: SourceBank | None = None,
        *,
        noise_classifier: Any = None,
        speaker_classifier: Any = None,
        snr_estimator: Any = None,
    ) -> None:
        self.noise = noise
        self.noise_classifier = noise_classifier
        self.speaker_classifier = speaker_classifier
        self.snr_estimator = snr_estimator

    def set_params(self, **params: Any) -> Any:
        """Set parameters, as in scikit-learn. A nested parameter of a part that is None creates the default part.

        Parameters
        ----------
        **params : dict

        Returns
        -------
        self
        """
        for name, make_default in _DEFAULT_PARTS.items():
            if params.get(name, getattr(self, name)) is None and any(key.startswith(f"{name}__") for key in params):
                params[name] = make_default()
        return super().set_params(**params)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the noise classifier on `noise`, and the other parts on the speakers.

        Parameters
        ----------
        X : sequence of n_recordings
            Spectrograms of clean speech, from `StftMagnitude` or `MelPatcher`.
        y : array-like of shape (n_recordings,)
            The speaker of each.

        Returns
        -------
        self
        """
        with self._atomic_update() as model:
            samples = model._validate_samples(X, reset=True)
            labels = validate_labels(y, len(samples))
            model.speaker_classifier_ = self._make_part("speaker_classifier").fit(samples, labels)
            snr_estimator = self._make_part("snr_estimator")
            options = {"speakers": labels} if has_fit_parameter(snr_estimator, "speakers") else {}
            model.snr_estimator_ = snr_estimator.fit(samples, None, **options)
            model.noise_classifier_ = None
            if self.noise is not None:
                bank = limit_bank_duration(self.noise, model._filterbank)
                noises = compute_spectrograms(bank.recordings, model.front_end_)
                model.noise_classifier_ = self._make_part("noise_classifier").fit(noises, bank.labels)
            model.classes_ = np.unique(labels)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the speaker of each recording.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`, with or without noise.

        Returns
        -------
        ndarray of shape (n_recordings,)
        """
        speakers = self._classify_samples(X, "predict")[2]
        return np.array(speakers, self.classes_.dtype)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each speaker, given the predicted noise.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_recordings, n_speakers)
        """
        return np.array(self._classify_samples(X, "predict_proba")[2])

    def analyze(self, X: Any) -> list[Report]:
        """Report each recording's noise, speaker, segments and SNR. Every segment is a turn of that speaker.

        Parameters
        ----------
        X : sequence of n_recordings
            Spectrograms, or recordings, which go through the front end that was fitted on.

        Returns
        -------
        list of Report
            The `confidence` assumes an enrolled speaker. It is NaN if the speaker classifier has no `predict_proba`.
        """
        check_is_fitted(self)
        has_probabilities = hasattr(self.speaker_classifier_, "predict_proba")
        samples, noises, outputs = self._classify_samples(
            compute_spectrograms(X, self.front_end_), "predict_proba" if has_probabilities else "predict"
        )
        speakers = self.classes_[np.argmax(outputs, axis=1)] if has_probabilities else np.array(outputs)
        confidences = np.max(outputs, axis=1) if has_probabilities else np.full(len(samples), np.nan)
        return list(map(self._build_report, samples, noises, speakers.tolist(), confidences.tolist()))

    def _make_part(self, name: str) -> Any:
        part = _DEFAULT_PARTS[name]() if getattr(self, name) is None else clone(getattr(self, name))
        return part.set_params(noise=self.noise) if part.get_params().get("noise", False) is None else part

    def _classify_samples(self, X: Any, method: str) -> tuple[list[Spectrogram], list[Any], list[Any]]:
        """Return the samples, their noises, and the result of the speaker classifier's `method` for each."""
        check_is_fitted(self)
        samples = self._validate_samples(X)
        noises: dict[int, Any] = dict.fromkeys(range(len(samples)))
        audible = [index for index, sample in enumerate(samples) if sample.values.any()]
        if self.noise_classifier_ is not None and audible:
            noises.update(
                zip(audible, self.noise_classifier_.predict([samples[i] for i in audible]).tolist(), strict=True)
            )
        outputs: dict[int, Any] = {}
        for noise in set(noises.values()):
            classifier = self.speaker_classifier_
            classifier = classifier.select_noise(noise) if hasattr(classifier, "select_noise") else classifier
            indices = [index for index, label in noises.items() if label == noise]
            outputs.update(zip(indices, getattr(classifier, method)([samples[i] for i in indices]), strict=True))
        return samples, list(noises.values()), [outputs[index] for index in noises]

    def _build_report(self, sample: Spectrogram, noise: Any, speaker: Any, confidence: float) -> Report:
        turns = []
        if isinstance(self.snr_estimator_, SegmentalSNREstimator):
            estimate = self.snr_estimator_.select_sources(speaker, noise).estimate_snr(sample)
            snr = estimate.snr
            for (start, end), turn_snr in zip(estimate.segments.tolist(), estimate.segment_snrs.tolist(), strict=True):
                turns.append(Turn(start, end, speaker, confidence, turn_snr, noise, str(speaker)))
        else:
            (snr,) = self.snr_estimator_.predict([sample])
        has_speech = not np.isnan(snr)
        return Report(
            file=str(sample.name),
            best_match=speaker,
            speaker=speaker if has_speech else None,
            confidence=confidence if has_speech else 0.0,
            noise=noise,
            snr=float(snr),
            segments=[(turn.start, turn.end) for turn in turns],
            speakers=[speaker] if has_speech else [],
            turns=turns,
            duration=round(float(sample.times[[0, -1]].sum()), 4),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # The checks' blobs differ mostly in level, which is ignored.
        return tags
