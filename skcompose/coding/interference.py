"""Telling known speakers from a known noise that resembles speech, such as a radio, within masked speech power."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..features.ragged import subsample_frames
from .dictionary import Dictionary

# Chosen by hand, on pairs of LibriSpeech readers who were enrolled from another chapter.
POWER_EXPONENT = 0.25
_MASK_EXPONENT = 1.25  # Of power. A Wiener mask has 1.
_SCREENING_LIMITS = (60, 20)  # The maximum count of frames that select the sources, and the length of their runs.
_MIN_SPEAKER_WEIGHT_RATIO = 0.5  # Of the greatest total weight, from which a speaker counts as present.
_MAX_NOISE_FRACTION = 0.99  # A limit, which keeps the SNR above -20 dB.
_CODE_WEIGHT_GRID = np.linspace(0, 1, 11)
_LEAKAGE_GRID = np.linspace(0, 0.1, 11)


@dataclass(frozen=True)
class InterferenceCoder:
    """Codes ``power**power_exponent`` on the atoms of `speakers` and of one of `noises`."""

    speakers: Dictionary
    noises: Dictionary
    sparsity: float
    power_exponent: float

    def select_sources(self, power: np.ndarray) -> tuple[list[int], int]:
        """Return the speakers and the noise that have the greatest total weights, as in equation 8 of Girish et al."""
        n_speakers = len(self.speakers.counts)
        if n_speakers == 1 and len(self.noises.counts) <= 1:
            return [0], 0
        parts = [self.speakers.select_sources([i]) for i in range(n_speakers)]
        parts += [self.noises.select_sources([i]) for i in range(len(self.noises.counts))]
        dictionary = replace(Dictionary.from_parts(parts), sparsity=self.sparsity)
        frames, band_weights = self._compute_features(subsample_frames(power, *_SCREENING_LIMITS))
        totals = np.bincount(dictionary.labels, dictionary.encode_frames(frames, band_weights=band_weights).sum(axis=0))
        speakers = np.flatnonzero(totals[:n_speakers] >= _MIN_SPEAKER_WEIGHT_RATIO * totals[:n_speakers].max())
        return speakers.tolist(), int(np.append(totals[n_speakers:], -1).argmax())

    def estimate_mask(self, power: np.ndarray, speakers: list[int], noise: int) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the weights of the atoms of `speakers`, and the fraction of each cell of `power` that is `noise`."""
        dictionary = replace(self.speakers.select_sources(speakers), sparsity=self.sparsity)
        frames, band_weights = self._compute_features(power)
        problem = dictionary.make_problem(frames, self.noises.get_atoms(noise), band_weights)
        code, sources = dictionary.decompose_problem(problem)
        speech, interference = (x ** (_MASK_EXPONENT / self.power_exponent) for x in (sources[:-1].sum(0), sources[-1]))
        return code, interference / (speech + interference + 1e-300)

    def _compute_features(self, power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        frames = (power / (power.mean() + 1e-30) + 1e-12) ** np.float32(self.power_exponent)
        return frames, frames.mean(axis=0) ** -0.5


def correct_fraction(
    fraction: np.ndarray | float, code_weight: np.ndarray | float, leakage: np.ndarray | float
) -> np.ndarray:
    """Return the noise's true fraction of the masked energy, as a linear function of the dictionaries' estimate."""
    return np.clip(code_weight * (fraction - leakage) / (1 - leakage), 0, _MAX_NOISE_FRACTION)


def correct_mask(mask: np.ndarray, energy: np.ndarray, code_weight: float, leakage: float) -> np.ndarray:
    """Rescale a noise `mask` so that it covers the `correct_fraction` of the cells' `energy`."""
    fraction = np.sum(mask * energy) / (energy.sum() + 1e-300)
    return mask * correct_fraction(fraction, code_weight, leakage) / (fraction + 1e-300)


def fit_correction(fractions: np.ndarray, energies: np.ndarray, snrs: np.ndarray) -> tuple[float, float]:
    """Return the code weight and the leakage with the least mean error in dB on trials with known `snrs`.

    `energies` (n_trials, 2) has the network's estimates of speech and noise, which a weight of zero leaves unchanged.
    """
    moved = energies[:, 0] * correct_fraction(fractions, _CODE_WEIGHT_GRID[:, None, None], _LEAKAGE_GRID[:, None])
    errors = np.abs(10 * np.log10((energies[:, 0] - moved) / (energies[:, 1] + moved)) - snrs).mean(axis=-1)
    best = np.unravel_index(errors.argmin(), errors.shape)
    return float(_CODE_WEIGHT_GRID[best[0]]), float(_LEAKAGE_GRID[best[1]])
