"""The estimator for speaker verification."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base import PretrainedEstimator
from ..speaker.pretrained import Embedding
from .pipeline import PARAMETER_RULES
from .verification import compare_recordings


class SpeakerVerifier(PretrainedEstimator):
    """Test whether two recordings have the same speaker. It needs no fitting, and assumes one speaker in each.

    Parameters
    ----------
    embedding : callable, optional
        A pretrained speaker embedding, such as an `OnnxEmbedding`. It is fused with the built-in scorers.
    sample_rate : int, default=16000
        The rate of the analysis, and of arrays that state none.
    n_jobs : int, optional
        Workers over pairs; -1 uses every core.

    Examples
    --------
    >>> import skcompose as sk
    >>> a, b, c = (sk.datasets.Voice.numbered(n).speak(5, random_state=i) for i, n in enumerate([0, 0, 3]))
    >>> (sk.SpeakerVerifier().compare([a, a], [b, c]) > 0).tolist()
    [True, False]
    """

    __module__ = "skcompose"

    _rules = {name: PARAMETER_RULES[name] for name in ("embedding", "sample_rate", "n_jobs")}

    def __init__(
        self, embedding: Embedding | None = None, *, sample_rate: int = 16000, n_jobs: int | None = None
    ) -> None:
        self.embedding = embedding
        self.sample_rate = sample_rate
        self.n_jobs = n_jobs

    def compare(self, first: Any, second: Any) -> np.ndarray:
        """Compute the natural log of the likelihood ratio for each pair. The order within a pair does not matter.

        Parameters
        ----------
        first, second : sequences of recordings, of one length

        Returns
        -------
        ndarray of shape (n_pairs,)
            Positive supports one speaker, and negative two. Zero, with a warning, if either has no speech.
        """
        self._check_parameters()
        return compare_recordings(first, second, self.embedding, self.sample_rate, self.n_jobs)
