"""`decompose`, for every estimator that has a dictionary."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from ..features import Spectrogram
from .base import BandPowerEstimator
from .inputs import compute_spectrograms


class Decomposition(NamedTuple):
    """A spectrogram as a sum of sources.

    Attributes
    ----------
    weights : scipy.sparse.csr_array of shape (n_positions, n_atoms)
        Of each of `atoms_`, by the frame on which it starts. If an estimator codes each frame with its context,
        that frame is the position.
    sources : dict
        The `Spectrogram` of each source, by label.
    """

    weights: sparse.csr_array
    sources: dict[Any, Spectrogram]


class SourceEstimates(NamedTuple):
    """The sparse code of some frames of a recording."""

    frame_indices: np.ndarray
    code: sparse.csr_array
    magnitudes: np.ndarray  # (n_sources, n_frames, n_bands), in the estimator's bands and on any scale


def add_label(labels: list[Any], label: str) -> list[Any]:
    """Append `label`, with trailing underscores if the user's `labels` already contain it."""
    return add_label(labels, f"{label}_") if label in labels else [*labels, label]


class Decomposer(BandPowerEstimator):
    """An estimator that explains a spectrogram by its `atoms_`."""

    atoms_: np.ndarray

    def decompose(self, X: Any) -> list[Decomposition]:
        """Find the weights of the atoms over time, and each source's spectrogram.

        The sources of a `SourceDictionary` are what their atoms add up to. The other estimators code in bands of their
        own, so they divide each cell of the input among the sources in proportion to that sum. The speaker classifiers
        add the source "noise", and `SegmentalSNREstimator` has only "speech" and "noise".

        Parameters
        ----------
        X : sequence of n_recordings
            Spectrograms as for `fit`, or recordings, which go through the front end that was fitted on.

        Returns
        -------
        list of Decomposition
        """
        check_is_fitted(self)
        return self._map_samples(self._decompose_sample, compute_spectrograms(X, self.front_end_))

    @property
    def _source_labels(self) -> list[Any]:
        raise NotImplementedError

    def _iter_source_estimates(self, spectrogram: Spectrogram) -> Iterator[SourceEstimates]:
        raise NotImplementedError

    def _decompose_sample(self, spectrogram: Spectrogram) -> Decomposition:
        labels = self._source_labels
        weights = sparse.csr_array((len(spectrogram), len(self.atoms_)))
        sources = np.zeros((len(labels), *spectrogram.shape), np.float32)
        for indices, code, magnitudes in self._iter_source_estimates(spectrogram):
            entries = code.tocoo()
            weights += sparse.csr_array((entries.data, (indices[entries.row], entries.col)), shape=weights.shape)
            magnitudes = magnitudes[: len(labels)] + 1e-30
            masks = (magnitudes / magnitudes.sum(axis=0)).astype(np.float32) @ self._filterbank.weights.T
            sources[:, indices] = masks * spectrogram[indices]
        spectrograms = (
            Spectrogram(x, self.front_end_, name=str(label)) for x, label in zip(sources, labels, strict=True)
        )
        return Decomposition(weights, dict(zip(labels, spectrograms, strict=True)))
