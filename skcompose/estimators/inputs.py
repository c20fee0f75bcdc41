"""Validation of the spectrograms and labels that estimators receive."""

from __future__ import annotations

from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from ..audio import AudioError, Recording
from ..audio.labels import check_labels
from ..audio.mixing import spans_to_mask
from ..audio.recording import as_recordings, as_samples
from ..features import FrontEnd, Spectrogram

_AUDIO_HINT = "To pass audio, put StftMagnitude or MelPatcher first in a Pipeline."


def compute_spectrograms(X: Any, front_end: FrontEnd | None) -> Any:
    """If `X` holds recordings, put them through `front_end`. Without a front end, return `X` unchanged."""
    if front_end is None:
        return X
    samples = as_samples(X)
    if all(isinstance(sample, Spectrogram) for sample in samples):
        return samples
    return [Spectrogram.of(recording, front_end) for recording in as_recordings(samples)]


def find_span_frames(spectrogram: Spectrogram) -> np.ndarray:
    """Return the mask of the frames inside the user's spans, or of all frames if there are none."""
    if spectrogram.speech is None:
        return np.ones(len(spectrogram), bool)
    return spans_to_mask(spectrogram.times, spectrogram.speech)


def validate_labels(y: Any, n_samples: int) -> np.ndarray:
    """Return `y` as a 1-D array of `n_samples` class labels."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    check_labels(y)
    labels = column_or_1d(y, warn=True)
    if len(labels) != n_samples:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_samples} recordings, {len(labels)} labels.")
    # Tiled, because scikit-learn takes one sample per class, which is common here, for a regression target.
    check_classification_targets(np.tile(labels, 3))
    return labels


def as_spectrograms(estimator: BaseEstimator, X: Any, *, reset: bool) -> list[Spectrogram]:
    """Return the samples of `X`. Each row of a 2-D `X` is a recording of one frame, validated for `estimator`."""
    if getattr(X, "shape", ())[1:] == (1,) and _is_object_column(X):
        X = np.asarray(X)[:, 0]
    if sparse.issparse(X) or getattr(X, "ndim", 0) == 2 or not hasattr(X, "__iter__"):
        return _validate_rows(estimator, X, reset)
    samples = as_samples(X)
    if not all(isinstance(x, (list, tuple, np.ndarray)) and np.ndim(x) == 1 for x in samples):
        return [_validate_spectrogram(x, index) for index, x in enumerate(samples)]
    if len(lengths := set(map(len, samples))) > 1:
        raise ValueError(
            f"X holds 1-D arrays of different lengths, {min(lengths)} to {max(lengths)}, "
            f"which look like waveforms. {_AUDIO_HINT}"
        )
    return _validate_rows(estimator, samples, reset)


def _is_object_column(column: Any) -> bool:
    return not sparse.issparse(column) and any(not isinstance(value, Number) for value in np.asarray(column)[:1, 0])


def _validate_rows(estimator: BaseEstimator, rows: Any, reset: bool) -> list[Spectrogram]:
    frames = validate_data(estimator, rows, reset=reset)
    if frames.min() < 0:
        raise ValueError(
            f"Negative values in data passed to {type(estimator).__name__}, which takes magnitudes: "
            f"X.min()={frames.min():g}. {_AUDIO_HINT}"
        )
    return [Spectrogram(frame[None], name=f"recording {index}") for index, frame in enumerate(frames)]


def _validate_spectrogram(sample: Any, index: int) -> Spectrogram:
    if not isinstance(sample, Spectrogram):
        if isinstance(sample, (str, Recording)) or np.ndim(sample) != 2:
            raise ValueError(
                f"recording {index}: expected a spectrogram or an array of shape (n_frames, n_bands); "
                f"got a {type(sample).__name__} of shape {np.shape(sample)}. {_AUDIO_HINT}"
            )
        sample = Spectrogram(np.asarray(sample), name=f"recording {index}")
    values = sample.values
    if values.dtype.kind not in "fiub" or not values.size or not (values.min() >= 0 and np.isfinite(values.max())):
        raise AudioError(
            f"{sample.name}: its features must be magnitudes: at least one frame, finite and not negative; "
            f"got shape {values.shape} and dtype {values.dtype}."
        )
    return sample
