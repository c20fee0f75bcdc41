"""Noise classification by a block-sparse code of spectrogram patches, with one block of atoms per noise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..features.filterbank import Filterbank, pool_bands
from ..features.ragged import RaggedArray
from ..solvers import FrameCoder, Problem
from .adaptation import reweight_groups
from .dictionary import SOLVER_TOL, Dictionary, compute_l1_penalty, flatten_patches, normalize_atoms, stack_frames

# Chosen by hand, by cross-validation between folds 2 and 3 of ESC-10 and on synthetic noises under speech.
_PATCH_SECONDS = 0.24
_POWER_EXPONENT = 0.35
SPARSITY = 0.15
GROUP_SPARSITY = 0.05
_BAND_COUNT = 32
_MAX_CODED_PATCH_COUNT = 24  # Per recording.


def get_patch_frames(filterbank: Filterbank) -> int:
    return (filterbank.front_end and filterbank.front_end.patch_frames) or filterbank.seconds_to_frames(_PATCH_SECONDS)


def compress_power(power: np.ndarray) -> np.ndarray:
    """Return the features in which noises are coded: few bands, with compressed magnitudes."""
    return pool_bands(power, _BAND_COUNT) ** np.float32(_POWER_EXPONENT)


def sample_patches(frames: np.ndarray, max_count: int, patch_frames: int, phase: float = 0.5) -> np.ndarray:
    """Sample unit-norm patches systematically, in proportion to their squared energy, so that events outweigh pauses.

    `phase`, from 0 to 1, is the position of each sample in its stratum. Frames that make no whole patch are repeated.
    """
    frames = np.resize(frames, (max(len(frames), patch_frames), frames.shape[1]))
    energies = np.convolve(np.einsum("ij,ij->i", frames, frames, dtype=np.float64), np.ones(patch_frames), "valid")
    cumulative = np.cumsum(energies**2)
    starts = np.unique(np.searchsorted(cumulative, (np.arange(max_count) + phase) / max_count * cumulative[-1]))
    return normalize_atoms(stack_frames(frames, starts, np.arange(patch_frames)))


def sample_blocks(noises: RaggedArray, n_atoms: int, patch_frames: int, phase: float = 0.5) -> RaggedArray:
    """Return up to `n_atoms` atoms for the band power of each of `noises`."""
    parts = [sample_patches(compress_power(power), n_atoms, patch_frames, phase) for power in noises.iter_parts()]
    return RaggedArray.from_parts(parts)


class BlockCoder:
    """Codes patches on `blocks`, each band weighted by the inverse of its mean over the atoms.

    `other_atoms` can take part in the code, but belong to no block.
    """

    def __init__(
        self,
        blocks: RaggedArray,
        sparsity: float = SPARSITY,
        group_sparsity: float = GROUP_SPARSITY,
        other_atoms: np.ndarray | None = None,
    ) -> None:
        self.patch_frames = blocks.values.shape[1]
        self.dictionary = replace(Dictionary.from_counts(*blocks), sparsity=sparsity).flatten_patches()
        self._group_sparsity = group_sparsity
        self._other_atoms = None if other_atoms is None else flatten_patches(other_atoms)
        levels = blocks.values.mean(axis=(0, 1))
        self._band_weights = 1 / (levels + 1e-4 * levels.max())
        self._screeners: dict[bytes, FrameCoder] = {}

    def make_problem(self, patches: np.ndarray, usable_bands: np.ndarray, dictionary: Dictionary) -> Problem:
        """Set up the block-sparse code of `patches`. `usable_bands` may have the bands of the uncompressed power."""
        frames, band_weights = flatten_patches(patches)[:, 0], self._get_band_weights(usable_bands)
        problem = dictionary.make_problem(frames, self._other_atoms, band_weights)
        return reweight_groups(dictionary, [problem], self._group_sparsity)[0]

    def score_blocks(self, frames: np.ndarray, usable_bands: np.ndarray) -> np.ndarray:
        """Return each block's fraction of the total weight in the code of `frames`."""
        patches = sample_patches(frames, _MAX_CODED_PATCH_COUNT, self.patch_frames)
        dictionary = self._screen_atoms(patches, self._get_band_weights(usable_bands))
        totals = np.zeros(len(self.dictionary.counts))
        if len(dictionary.atoms):
            (code,) = dictionary.solve_problems([self.make_problem(patches, usable_bands, dictionary)])
            np.add.at(totals, dictionary.labels, code.sum(axis=0))
        return totals / (totals.sum() + 1e-30)

    def _get_band_weights(self, usable_bands: np.ndarray) -> np.ndarray:
        usable = pool_bands(usable_bands[None].astype(np.float32), len(self._band_weights))[0] > 0.99
        return np.tile(self._band_weights * (usable if usable.any() else 1), self.patch_frames)

    def _screen_atoms(self, patches: np.ndarray, band_weights: np.ndarray) -> Dictionary:
        """Keep the atoms that an L1 code uses. Unlike the group penalty's, its solver can be prepared once."""
        full = self.dictionary
        if (screener := self._screeners.get(band_weights.tobytes())) is None:
            atoms = normalize_atoms(full.atoms * band_weights)[:, 0]
            screener = FrameCoder(atoms, compute_l1_penalty(full.sparsity, atoms.sum(axis=1)), tol=SOLVER_TOL)
            self._screeners = {band_weights.tobytes(): screener}
        used = np.unique(screener.code(flatten_patches(patches)[:, 0] * band_weights).indices)
        return Dictionary(full.atoms[used], full.labels[used], full.origins[used], full.sparsity)
