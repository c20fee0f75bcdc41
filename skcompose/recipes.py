"""The two papers' systems with their own settings. The defaults of the estimators are more accurate.

Each function returns an unfitted Pipeline. Keyword options go to its last step.
"""

from __future__ import annotations

from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline

from .audio import SourceBank
from .estimators import (
    BlockSparseNoiseClassifier,
    ConvolutiveSCSpeakerClassifier,
    SegmentalSNREstimator,
    TSWSpeakerClassifier,
)
from .features.transformers import MelPatcher, StftMagnitude
from .hierarchy import HierarchicalClassifier

__all__ = ["girish_hierarchy", "girish_noise", "girish_snr", "girish_speaker", "hurmalainen_speaker"]


def _make_girish_pipeline(estimator: Any, **options: Any) -> Pipeline:
    features = StftMagnitude(frame_duration=0.06, hop_duration=0.015)
    return make_pipeline(features, estimator(**{"n_atoms": 500, "method": "published"} | options))


def girish_noise(**options: Any) -> Pipeline:
    """The noise classifier of Girish et al., section 2.3.1.

    Parameters
    ----------
    **options : dict
        For the last step.

    Returns
    -------
    Pipeline
    """
    return _make_girish_pipeline(BlockSparseNoiseClassifier, **options)


def girish_speaker(noise: SourceBank | None, **options: Any) -> Pipeline:
    """The speaker classifier of Girish et al., section 2.3.2, which first picks one of `noise`.

    Parameters
    ----------
    noise : SourceBank or None
    **options : dict
        For the last step.

    Returns
    -------
    Pipeline
    """
    return _make_girish_pipeline(TSWSpeakerClassifier, **{"noise": noise, "sparsity": 0.0} | options)


def girish_snr(speech: SourceBank | None, noise: SourceBank | None, **options: Any) -> Pipeline:
    """The SNR estimator and speech detector of Girish et al., section 2.4. Label `speech` by speaker.

    Parameters
    ----------
    speech, noise : SourceBank or None
    **options : dict
        For the last step.

    Returns
    -------
    Pipeline
    """
    return _make_girish_pipeline(SegmentalSNREstimator, **{"speech": speech, "noise": noise, "sparsity": 0.0} | options)


def girish_hierarchy(noise: SourceBank, **options: Any) -> Pipeline:
    """The whole system of Girish et al.: the three recipes above, each using the results of those before it.

    Parameters
    ----------
    noise : SourceBank
    **options : dict
        For the last step, such as ``speaker_classifier__n_atoms=100``.

    Returns
    -------
    Pipeline
    """
    features, noise_classifier = girish_noise()
    speaker_classifier, snr_estimator = girish_speaker(None)[-1], girish_snr(None, None)[-1]
    hierarchy = HierarchicalClassifier(
        noise, noise_classifier=noise_classifier, speaker_classifier=speaker_classifier, snr_estimator=snr_estimator
    )
    return make_pipeline(features, hierarchy.set_params(**options))


def hurmalainen_speaker(noise: SourceBank | None = None, **options: Any) -> Pipeline:
    """The system of Hurmalainen et al., section 3.2: "SC / compr", trained in `noise` if it is given.

    Its solver is the paper's, and slow. ``solver="auto"`` minimizes the same objective hundreds of
    times faster, and ``device="cuda"`` runs the paper's on a GPU.

    Parameters
    ----------
    noise : SourceBank, optional
    **options : dict
        For the last step.

    Returns
    -------
    Pipeline

    Examples
    --------
    >>> hurmalainen_speaker(solver="auto")[-1].n_atoms
    250
    """
    features = MelPatcher(n_mels=40, patch_frames=25, frame_duration=0.025, hop_duration=0.01)
    settings: dict[str, Any] = {
        "n_atoms": 250,
        "sparsity": 0.1,
        "atoms": "templates",
        "method": "published",
        "solver": "multiplicative",
    }
    settings |= {"noise": noise, "training": "noisy" if noise else "clean", "scoring": "compressed"}
    return make_pipeline(features, ConvolutiveSCSpeakerClassifier(**settings | options))
