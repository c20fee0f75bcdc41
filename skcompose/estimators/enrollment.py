"""`fit`, `enroll` and `remove` for every classifier that stores an `Enrollment`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._base import draw_seed
from ..audio import SourceBank
from ..features.band_power import BandPower
from ..speaker.enrollment import Enrollment
from ..speech.clean import extract_clean_speech
from .base import Classifier
from .inputs import validate_labels


class EnrollingClassifier(Classifier):
    """A speaker classifier. A subclass defines `_max_frame_count` and `_fit_enrollment`."""

    noise: SourceBank | None
    random_state: Any
    seed_: int
    frames_: np.ndarray
    frame_counts_: np.ndarray
    total_frame_counts_: np.ndarray
    fingerprints_: np.ndarray

    @property
    def _max_frame_count(self) -> int:
        """The number of frames to store per speaker."""
        raise NotImplementedError

    def _extract_speech(self, frames: BandPower) -> np.ndarray:
        """Return the power to enroll from one recording."""
        return extract_clean_speech(frames)

    def _fit_enrollment(self, enrollment: Enrollment, samples: Sequence[Any], labels: np.ndarray) -> None:
        """Set the fitted attributes that depend on `enrollment`, to which `samples` have just been added."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Enroll each speaker from the speech in their recordings.

        Parameters
        ----------
        X : sequence of n_recordings
            For `Analyzer`: paths, file objects, arrays or `Recording` objects. For the other classifiers:
            spectrograms from `StftMagnitude` or `MelPatcher`, or arrays of shape (n_frames, n_bands).
        y : array-like of shape (n_recordings,)
            The speaker of each.

        Returns
        -------
        self
        """
        self._fit_speakers(X, y)
        return self

    def enroll(self, X: Any, y: Any) -> Self:
        """Add speakers, or recordings of enrolled ones. No other speaker's audio is needed.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.
        y : array-like of shape (n_recordings,)

        Returns
        -------
        self
        """
        check_is_fitted(self)
        with self._atomic_update() as model:
            samples = model._validate_samples(X)
            model._update_enrollment(model._load_enrollment(), samples, validate_labels(y, len(samples)))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Call `fit` on the first batch, and `enroll` on each later one. The result equals one `fit` on all.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.
        y : array-like of shape (n_recordings,)
        classes : array-like, optional
            The labels that `y` may contain. It is never required: `classes_` holds the labels that have occurred.

        Returns
        -------
        self
        """
        if classes is not None and (unknown := set(np.ravel(y).tolist()) - set(np.ravel(classes).tolist())):
            raise ValueError(f"y has the labels {sorted(unknown, key=str)}, which are not in classes={classes!r}.")
        if hasattr(self, "classes_"):
            return self.enroll(X, y)
        self._fit_speakers(X, y, () if classes is None else classes)
        return self

    def remove(self, speaker: Any) -> Self:
        """Remove a speaker. Nothing derived from their recordings stays in the model.

        Parameters
        ----------
        speaker : label

        Returns
        -------
        self
        """
        check_is_fitted(self)
        with self._atomic_update() as model:
            model._update_enrollment(model._load_enrollment().remove_speaker(speaker), [], self.classes_[:0])
        return self

    def _fit_speakers(self, X: Any, y: Any, later_labels: Any = ()) -> list[tuple[Any, slice]]:
        """Fit, and return each sample with its rows in `frames_`."""
        with self._atomic_update() as model:
            samples = model._validate_samples(X, reset=True)
            labels = validate_labels(y, len(samples))
            weights = getattr(self, "class_weight", None)
            if isinstance(weights, dict) and (unknown := set(weights) - {*labels.tolist(), *later_labels}):
                raise ValueError(f"The 'class_weight' parameter has labels that are not in y: {unknown}.")
            model.seed_ = draw_seed(self.random_state)
            enrollment = model._update_enrollment(
                Enrollment(model._filterbank, model._max_frame_count), samples, labels
            )
        return list(zip(samples, enrollment.find_recording_rows(labels), strict=True))

    def _load_enrollment(self) -> Enrollment:
        return Enrollment.from_arrays(self.__dict__, self._filterbank, self._max_frame_count)

    def _update_enrollment(self, enrollment: Enrollment, samples: Sequence[Any], labels: np.ndarray) -> Enrollment:
        """Add `samples` to `enrollment`, and refit on the result with the current parameters."""
        if len(samples):
            enrollment = enrollment.add_recordings(samples, labels, self._extract_speech, self.n_jobs)
        enrollment = enrollment.limit_frames()
        self.__dict__.update(enrollment.to_arrays())
        self.seed_ = draw_seed(self.random_state, self.seed_)
        self._fit_noise_bank(self.noise)
        self._fit_enrollment(enrollment, samples, labels)
        return enrollment
