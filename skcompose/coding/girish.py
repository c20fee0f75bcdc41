"""The equations of Girish, Ramakrishnan and Ananthapadmanabha (2016), on magnitudes of shape (n_frames, n_bands).

Equation 1 is `audio.mix`, and `solvers.FrameCoder` minimizes equation 6.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..features.ragged import RaggedArray
from ..solvers import FrameCoder
from .atoms import sample_exemplars
from .dictionary import Dictionary, compute_l1_penalty

_WEAKEST_FRAME_COUNT = 10  # Section 2.3.1.
_LOUDEST_FRAME_FRACTION = 0.6  # Section 2.3.2.
_NOISE_FRAME_FRACTION = 0.3  # Set by hand: the weakest frames that become noise atoms when there is no bank.
_MAX_ENERGY_RATIO = 1e10  # A limit of 100 dB, so that clean speech has a finite SNR.


def sample_dictionary(power: RaggedArray, n_atoms: int, rng: np.random.Generator) -> Dictionary:
    """Section 2.2: a random selection of each source's frames of `power`, as unit-norm magnitudes."""
    return Dictionary.from_parts(
        [sample_exemplars([np.sqrt(part)], n_atoms, 1, rng, stratify=False) for part in power.iter_parts()],
        power.bounds[:, 0],
    )


def _sort_by_energy(frames: np.ndarray) -> np.ndarray:
    """Return the frame indices in order of increasing energy."""
    return np.argsort(np.einsum("ij,ij->i", frames, frames), kind="stable")


def compute_block_correlations(frames: np.ndarray, noises: Dictionary) -> np.ndarray:
    """Equations 3 and 4: the correlation of the ten weakest frames with each source's block of atoms.

    The mean over a block replaces the paper's sum. They rank equal blocks alike, and the mean favors no larger block.
    """
    weakest = frames[_sort_by_energy(frames)[:_WEAKEST_FRAME_COUNT]]
    correlations = np.abs(weakest @ noises.atoms[:, 0].T).sum(axis=0, dtype=np.float64)
    return np.bincount(noises.labels, correlations) / noises.counts


def select_noise_atoms(frames: np.ndarray, noises: Dictionary | None, n_atoms: int) -> np.ndarray:
    """Return the block of `noises` that equation 4 selects or, without `noises`, atoms from the weakest frames."""
    if noises is None:
        weakest = frames[np.sort(_sort_by_energy(frames)[: max(int(_NOISE_FRAME_FRACTION * len(frames)), 1)])]
        return sample_exemplars([weakest], n_atoms, 1, np.random.default_rng(0)).atoms
    return noises.get_atoms(compute_block_correlations(frames, noises).argmax())


def find_loudest_frames(frames: np.ndarray) -> np.ndarray:
    """Section 2.3.2: the indices of the 60% of frames with the highest energy."""
    return np.sort(_sort_by_energy(frames)[int((1 - _LOUDEST_FRAME_FRACTION) * len(frames)) :])


def encode_mixture(frames: np.ndarray, speech: np.ndarray, noise: np.ndarray, sparsity: float) -> sparse.csr_array:
    """Equations 5 and 6: the weights of the `speech` atoms, then of the `noise` atoms, both (n_atoms, n_bands)."""
    return FrameCoder(np.vstack([speech, noise]), compute_l1_penalty(sparsity, speech.sum(axis=1))).code(frames)


def sum_weights(weights: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Equation 7 for each frame, of shape (n_frames, n_sources). Equation 8 takes the greatest total."""
    entries = weights.data, labels[weights.indices], weights.indptr
    return sparse.csr_array(entries, shape=(weights.shape[0], labels.max() + 1)).toarray()


def split_frames(
    frames: np.ndarray, speakers: Dictionary, noise: np.ndarray, sparsity: float
) -> tuple[sparse.csr_array, list[np.ndarray]]:
    """Equations 9 and 10: the weights of `speakers`, and each frame's speech and noise. Equation 8 picks a speaker."""
    speech, selected = speakers.atoms[:, 0], np.arange(len(speakers.atoms))
    if len(speakers.counts) > 1:
        weights = encode_mixture(frames[find_loudest_frames(frames)], speech, noise, sparsity)[:, : len(speech)]
        selected = np.flatnonzero(speakers.labels == sum_weights(weights, speakers.labels).sum(axis=0).argmax())
    weights = encode_mixture(frames, speech[selected], noise, sparsity)
    code = weights[:, : len(selected)] @ sparse.eye_array(len(speech), format="csr")[selected]
    return code, [code @ speech, weights[:, len(selected) :] @ noise]


def compute_frame_snr(energies: np.ndarray, is_speech: np.ndarray) -> np.ndarray:
    """Equation 11, in dB, from each frame's (speech, noise) `energies`. It is -inf where `is_speech` is False."""
    noise = np.maximum(energies[:, 1], energies[:, 0] / _MAX_ENERGY_RATIO + 1e-300)
    with np.errstate(divide="ignore"):
        return 10 * np.log10(is_speech * energies[:, 0] / noise)


def compute_segmental_snr(energies: np.ndarray) -> float:
    """Equation 12, in dB, over these frames' (speech, noise) `energies`. It is NaN if the speech energy is zero."""
    speech, noise = energies.sum(axis=0)
    return float(10 * np.log10(speech / max(noise, speech / _MAX_ENERGY_RATIO))) if speech > 0 else np.nan


def find_voiced_peaks(energies: np.ndarray) -> np.ndarray:
    """Algorithm 1: the frame indices in the higher of two k-means clusters of the local maxima of `energies`."""
    padded = np.pad(energies, 1, constant_values=-np.inf)
    peaks = np.flatnonzero((energies > padded[:-2]) & (energies >= padded[2:]))
    heights = energies[peaks]
    if len(peaks) < 2 or heights.min() == heights.max():
        return peaks
    is_high = heights > (heights.min() + heights.max()) / 2
    while True:
        updated = heights > (heights[is_high].mean() + heights[~is_high].mean()) / 2
        if np.array_equal(updated, is_high):
            return peaks[is_high]
        is_high = updated
