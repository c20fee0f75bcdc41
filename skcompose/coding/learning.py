"""Dictionary learning: alternating minimization of the coders' objective over the weights and the atoms."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..solvers import ConvolutiveCoder, FrameCoder
from .dictionary import Dictionary, compute_l1_penalty, expand_code, normalize_atoms, pad_frames

_CODING_TOL = 0.2  # Set by hand: loose, because the atoms change after each coding.
_ATOM_UPDATES_PER_PASS = 6  # Set by hand: together they take about as long as the coding.
_DISCRIMINATIVE_STEP_SIZE = 0.3  # Chosen by hand, on LibriSpeech readers of the training corpus: 0.7 overshoots.


def _encode_recordings(atoms: np.ndarray, recordings: Sequence[np.ndarray], penalty: float) -> sparse.csr_array:
    """Return the weights in the layout of `expand_code`, with the recordings concatenated in time."""
    if atoms.shape[1] == 1:
        return FrameCoder(atoms[:, 0], penalty, tol=_CODING_TOL).code(np.concatenate(recordings))
    coder = ConvolutiveCoder(atoms, penalty, tol=_CODING_TOL)
    return sparse.vstack([expand_code(coder.code(frames), atoms.shape[1]) for frames in recordings], format="csr")


def _update_atoms(atoms: np.ndarray, weights: sparse.csr_array, frames: np.ndarray, penalty: float) -> np.ndarray:
    """Take one multiplicative step on the KL divergence plus `penalty` times each weight times its atom's norm.

    For unit-norm atoms that is the coders' objective, in a form that needs no norm constraint.
    """
    flat = atoms.reshape(-1, atoms.shape[2])
    ratios = weights @ flat
    np.divide(frames, np.maximum(ratios, 1e-12, out=ratios), out=ratios)
    totals = weights.sum(axis=0)[:, None]
    updated = np.where(totals > 0, flat * (weights.T @ ratios) / np.maximum(totals, 1e-30), flat).reshape(atoms.shape)
    norms = np.linalg.norm(atoms.reshape(len(atoms), -1), axis=1)[:, None, None] + 1e-30
    return 2 * updated / (1 + np.sqrt(1 + 4 * penalty * updated / norms))


def refine_atoms(atoms: np.ndarray, recordings: Sequence[np.ndarray], sparsity: float, n_passes: int) -> np.ndarray:
    """Return `atoms` (n_atoms, patch_frames, n_bands) after `n_passes` over the recordings."""
    recordings = [pad_frames(frames, atoms.shape[1]) for frames in recordings]
    frames = np.concatenate(recordings)
    for _ in range(n_passes):
        penalty = compute_l1_penalty(sparsity, atoms.sum(axis=(1, 2)))
        weights = _encode_recordings(atoms, recordings, penalty).astype(np.float32)
        for _ in range(_ATOM_UPDATES_PER_PASS):
            atoms = _update_atoms(atoms, weights, frames, penalty)
        atoms = normalize_atoms(atoms)
    return atoms


def refine_discriminatively(
    dictionary: Dictionary, sources: Sequence[Sequence[np.ndarray]], n_passes: int
) -> np.ndarray:
    """Return the atoms after `n_passes` of learning vector quantization over the recordings of each of `sources`.

    Each pass codes all recordings on all atoms. On a log scale, an atom then moves toward the weighted mean of the
    patches of its own source and away from that of the other sources, in proportion to the weight that those give it.
    """
    atoms = dictionary.atoms
    recordings = [pad_frames(frames, atoms.shape[1]) for source in sources for frames in source]
    frames = np.concatenate(recordings)
    frame_labels = np.repeat([i for i, source in enumerate(sources) for _ in source], list(map(len, recordings)))
    for _ in range(n_passes):
        penalty = compute_l1_penalty(dictionary.sparsity, atoms.sum(axis=(1, 2)))
        weights = _encode_recordings(atoms, recordings, penalty).tocoo()
        is_target = frame_labels[weights.row] == dictionary.labels[weights.col // atoms.shape[1]]
        parts = [sparse.csr_array((weights.data * x, weights.coords), weights.shape) for x in (is_target, ~is_target)]
        target, other = (normalize_atoms((part.T @ frames).reshape(atoms.shape)) + 0.1 * atoms + 1e-9 for part in parts)
        target_total, other_total = (part.sum(axis=0)[:: atoms.shape[1], None, None] for part in parts)
        step_sizes = _DISCRIMINATIVE_STEP_SIZE * (target_total > 0) * other_total / (target_total + other_total + 1e-30)
        atoms = normalize_atoms(atoms * (target / other) ** step_sizes)
    return atoms
