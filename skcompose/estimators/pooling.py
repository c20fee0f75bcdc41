"""Pooling a spectrogram over time into one vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._rules import FLAG, Rule
from ..audio import AudioError
from ..features import Spectrogram
from .base import BandPowerEstimator
from .inputs import find_span_frames

_STATISTICS = ("mean", "std", "min", "max", "median")
_DYNAMIC_RANGE_DB = 100  # Below a recording's peak. A limit: about the range of 16-bit audio.


class SpectrogramPooler(TransformerMixin, BandPowerEstimator):
    """Summarize each band over time, which gives any scikit-learn model one fixed-length vector per recording.

    If a `Recording` has spans, only they are used. The statistics depend on the recording's level.

    Parameters
    ----------
    statistics : sequence of {"mean", "std", "min", "max", "median"}, default=("mean", "std")
    decibels : bool, default=False
        Pool levels in dB instead of magnitudes, so that weak bands count too.

    Examples
    --------
    >>> import skcompose as sk
    >>> from sklearn.pipeline import make_pipeline
    >>> X, _ = sk.datasets.make_noises(["hum", "white"], 2)
    >>> make_pipeline(sk.MelPatcher(n_mels=40), sk.SpectrogramPooler()).fit_transform(X).shape
    (2, 80)
    """

    __module__ = "skcompose"

    n_jobs = None
    _rules = {
        "statistics": Rule(
            lambda names: isinstance(names, (list, tuple)) and len(names) > 0 and all(x in _STATISTICS for x in names),
            f"a non-empty list or tuple of {', '.join(map(repr, _STATISTICS))}",
        ),
        "decibels": FLAG,
    }

    def __init__(self, statistics: Sequence[str] = ("mean", "std"), *, decibels: bool = False) -> None:
        self.statistics = statistics
        self.decibels = decibels

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the front end. Nothing else is learned.

        Parameters
        ----------
        X : sequence of n_recordings
            Spectrograms from `StftMagnitude` or `MelPatcher`, or arrays of shape (n_frames, n_bands).
        y : ignored

        Returns
        -------
        self
        """
        with self._atomic_update() as model:
            model._validate_samples(X, reset=True)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the statistics of each recording.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings, n_statistics * n_bands)
            All bands of the first statistic, then of the second, and so on.
        """
        return np.array(self._map_samples(self._pool_frames, X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column of `transform` by its statistic and its band index.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str, of shape (n_statistics * n_bands,)
        """
        check_is_fitted(self)
        bands = range(self.n_features_in_)
        return np.array([f"{statistic}_{band}" for statistic in self.statistics for band in bands], object)

    def _pool_frames(self, spectrogram: Spectrogram) -> np.ndarray:
        values = spectrogram.values[find_span_frames(spectrogram)].astype(np.float64)
        if not len(values):
            raise AudioError(f"{spectrogram.name}: its spans, speech={spectrogram.speech}, contain no frame to pool.")
        if self.decibels:
            values = 20 * np.log10(np.maximum(values, (values.max() or 1) * 10 ** (-_DYNAMIC_RANGE_DB / 20)))
        return np.concatenate([getattr(np, statistic)(values, axis=0) for statistic in self.statistics])
