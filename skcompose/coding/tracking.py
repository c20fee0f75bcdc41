"""Tracking a non-stationary noise from frame to frame, with a factor model of its level in dB."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..features.series import DB_PER_NAT

# All set by hand.
_BAND_WEIGHT = 0.3  # Discounts each band's evidence, because neighboring bands are correlated.
_SPEECH_VARIANCE_DB2 = 25.0  # Of the error of the speech estimate.
_PHASE_VARIANCE_DB2 = 12.0  # Of the interference between speech and noise of equal power.
_DEGREES_OF_FREEDOM = 6  # Of Student's t, which makes the estimate robust to outlying cells.
_MIN_FRAMES_PER_FACTOR = 20
_MIN_BANDS_PER_FACTOR = 4


def _compute_noise_ratio(speech_db: np.ndarray, noise_db: np.ndarray) -> Any:
    return 1 / (1 + np.exp(np.minimum((speech_db - noise_db) / DB_PER_NAT, 30)))


class NoiseTracker:
    """The mean and up to `n_factors` principal components of a noise's `levels` (n_frames, n_bands), in dB."""

    def __init__(self, levels: np.ndarray, usable_bands: np.ndarray, n_factors: int) -> None:
        self.mean = levels.mean(axis=0)
        self._usable_bands = usable_bands
        n_factors = min(n_factors, len(levels) // _MIN_FRAMES_PER_FACTOR, usable_bands.sum() // _MIN_BANDS_PER_FACTOR)
        self._factors = np.zeros((len(usable_bands), 0), np.float32)
        if n_factors:
            centered = (levels - self.mean) * usable_bands
            variances, components = np.linalg.eigh(centered.T @ centered / len(centered))
            self._factors = components[:, -n_factors:] * np.sqrt(np.maximum(variances[-n_factors:], 0))
            self._residual_variance = np.maximum(centered.var(axis=0) - np.sum(self._factors**2, axis=1), 1)

    def track_noise(self, levels: np.ndarray, speech_db: np.ndarray | None) -> np.ndarray:
        """Return the MAP estimate of the noise in each frame of `levels`, in dB, by reweighted Gauss-Newton steps."""
        factors = self._factors
        noise = np.broadcast_to(self.mean, levels.shape)
        n_factors = factors.shape[1]
        outer_products = (factors[:, :, None] * factors[:, None]).reshape(len(factors), -1)
        scores = np.zeros((len(levels), n_factors), np.float32)
        identity = np.eye(n_factors, dtype=np.float32)
        for _ in range(2 if n_factors else 0):
            # The noise's fraction of a cell's power is also the derivative of the cell's level by the noise's level.
            ratio = np.float32(1) if speech_db is None else _compute_noise_ratio(speech_db, noise)
            error = levels - noise + DB_PER_NAT * np.log(ratio)
            speech_variance = (1 - ratio) * ((1 - ratio) * _SPEECH_VARIANCE_DB2 + ratio * _PHASE_VARIANCE_DB2)
            variance = ratio**2 * self._residual_variance + speech_variance
            precision = _BAND_WEIGHT * (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM * variance + error**2)
            weight = precision * ratio * self._usable_bands
            hessian = ((weight * ratio) @ outer_products).reshape(-1, n_factors, n_factors) + identity
            scores += np.linalg.solve(hessian, ((weight * error) @ factors - scores)[..., None])[..., 0]
            noise = self.mean + scores @ factors.T
        return noise
