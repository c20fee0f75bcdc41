"""The `Dictionary` type: labeled atoms and the solver that codes on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..solvers import BatchedCoder, Coder, ConvolutiveCoder, FrameCoder, MultiplicativeCoder, Problem

SOLVER_TOL = 1e-2  # Set by hand: a smaller tolerance did not raise speaker accuracy.
_EXCLUSION_PENALTY_RATIO = 1e6  # Of an atom's sum: large enough that no solver uses the atom.
_MIN_RELATIVE_WEIGHT = 1e-5  # Of the largest weight. Set by hand: multiplicative updates never reach zero.
_MAX_BATCH_WEIGHT_COUNT = 1 << 27  # A memory limit: 512 MB of dense float32 weights.


def normalize_atoms(atoms: np.ndarray) -> np.ndarray:
    """Scale each of `atoms` (n_atoms, patch_frames, n_bands) to unit L2 norm, as float32."""
    norms = np.sqrt(np.einsum("ijk,ijk->i", atoms, atoms))
    return (atoms / np.maximum(norms, 1e-30)[:, None, None]).astype(np.float32, copy=False)


def compute_l1_penalty(sparsity: float, atom_sums: np.ndarray, atom_norms: np.ndarray | float = 1.0) -> float:
    """Convert the scale-free `sparsity` to a solver's L1 penalty: `sparsity` times the mean sum of a unit-norm atom."""
    return sparsity * float(np.mean(atom_sums / (atom_norms + 1e-30)))


def compute_frame_norm(problem: Problem) -> float:
    """Return the root mean square L2 norm of the frames of `problem`, under its band weights."""
    mean_square = np.mean((problem.X * problem.band_weights) ** 2, dtype=np.float64)
    return float(np.sqrt(mean_square * problem.X.shape[1])) + 1e-30


def pad_frames(frames: np.ndarray, min_frame_count: int) -> np.ndarray:
    """Append frames of zeros up to `min_frame_count`."""
    return np.pad(frames, [(0, max(min_frame_count - len(frames), 0))] + [(0, 0)] * (frames.ndim - 1))


def expand_code(code: sparse.csr_array, patch_frames: int) -> sparse.csr_array:
    """Equation 1 of Hurmalainen et al.: the convolution as a matrix (n_frames, n_atoms * patch_frames)."""
    entries = code.tocoo()
    lags = np.arange(patch_frames)
    frames = entries.row[:, None] + lags
    columns = entries.col[:, None].astype(np.int64) * patch_frames + lags
    shape = code.shape[0] + patch_frames - 1, code.shape[1] * patch_frames
    return sparse.csr_array((np.repeat(entries.data, patch_frames), (frames.ravel(), columns.ravel())), shape=shape)


def reconstruct_frames(code: sparse.csr_array, atoms: np.ndarray) -> np.ndarray:
    """Return the spectrogram (n_frames, n_bands) that `code` makes of `atoms`."""
    return expand_code(code, atoms.shape[1]) @ atoms.reshape(-1, atoms.shape[2])


def stack_frames(frames: np.ndarray, indices: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return patches (n_indices, n_offsets, n_bands) of the frames at `indices` plus `offsets`. Edges are repeated."""
    return frames.take(indices[:, None] + offsets, axis=0, mode="clip")


def add_context(frames: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Replace each frame by the concatenation of the frames at its `offsets`."""
    return stack_frames(frames, np.arange(len(frames)), offsets).reshape(len(frames), -1)


def flatten_patches(patches: np.ndarray) -> np.ndarray:
    """Reshape (n_patches, patch_frames, n_bands) to (n_patches, 1, patch_frames * n_bands)."""
    return patches.reshape(len(patches), 1, patches.shape[1] * patches.shape[2])


def select_center_frames(flat_patches: np.ndarray, n_bands: int) -> np.ndarray:
    """Return the center frame of each flattened patch on the last axis."""
    start = flat_patches.shape[-1] // n_bands // 2 * n_bands
    return flat_patches[..., start : start + n_bands]


def _compute_band_moments(atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return atoms.sum(axis=1), np.einsum("ijk,ijk->ik", atoms, atoms)


@dataclass(frozen=True, eq=False)
class Dictionary:
    """The atoms of one or more sources, their labels, and the settings of their solver.

    Weights and penalties are scaled as if each atom had unit norm under a problem's band weights, and weights are
    relative to `compute_frame_norm`. Codes therefore depend on the scale of neither atoms nor frames.
    """

    atoms: np.ndarray  # (n_atoms, patch_frames, n_bands)
    labels: np.ndarray  # (n_atoms,): the index of each atom's source
    origins: np.ndarray  # (n_atoms, 2): the range of rows of the training frames that each atom was made from
    sparsity: float = 0.0
    solver: str = "auto"
    device: str | None = None

    @classmethod
    def from_parts(cls, parts: Sequence[Dictionary], row_offsets: np.ndarray | None = None) -> Dictionary:
        """Concatenate one dictionary per source. `row_offsets` has the first training row of each source."""
        labels = np.repeat(np.arange(len(parts)), [len(part.atoms) for part in parts])
        origins = np.concatenate([part.origins for part in parts])
        offsets = 0 if row_offsets is None else row_offsets[labels, None]
        return cls(np.concatenate([part.atoms for part in parts]), labels, origins + offsets)

    @classmethod
    def from_counts(cls, atoms: np.ndarray, counts: np.ndarray) -> Dictionary:
        """Wrap saved `atoms` that are ordered by source. 2-D atoms are single frames."""
        labels = np.repeat(np.arange(len(counts)), counts)
        return cls(atoms[:, None] if atoms.ndim == 2 else atoms, labels, np.zeros((len(atoms), 2), int))

    @property
    def counts(self) -> np.ndarray:
        """The number of atoms of each source."""
        return np.bincount(self.labels)

    @property
    def patch_frames(self) -> int:
        return int(self.atoms.shape[1])

    def get_atoms(self, label: int | np.integer) -> np.ndarray:
        return self.atoms[self.labels == label]

    def select_sources(self, labels: Sequence[int] | np.ndarray) -> Dictionary:
        """Return the atoms of these sources, which are renumbered in the order of `labels`."""
        indices = [np.flatnonzero(self.labels == label) for label in labels]
        selected = np.concatenate([np.zeros(0, int), *indices])
        new_labels = np.repeat(np.arange(len(indices)), list(map(len, indices))) if indices else selected
        return replace(self, atoms=self.atoms[selected], labels=new_labels, origins=self.origins[selected])

    def flatten_patches(self) -> Dictionary:
        """Return each patch as one frame, to code the output of `stack_frames` instead of a convolution."""
        return replace(self, atoms=flatten_patches(self.atoms))

    def encode_frames(self, frames: np.ndarray, **options: Any) -> sparse.csr_array:
        """Return the weights of `frames`, of shape (n_positions, n_atoms). `options` are those of `make_problem`."""
        return self.solve_problems([self.make_problem(frames, **options)])[0]

    def make_problem(
        self,
        frames: np.ndarray,
        noise_atoms: np.ndarray | None = None,
        band_weights: np.ndarray | None = None,
        noise_penalty_ratio: float = 1.0,
        excluded_rows: slice | None = None,
    ) -> Problem:
        """Set up the coding of `frames` (n_frames, n_bands) on these atoms and on a recording's own `noise_atoms`.

        Noise atoms get `noise_penalty_ratio` times the penalty. Atoms made from the `excluded_rows` get no weight.
        """
        noise_atoms = self.atoms[:0] if noise_atoms is None else noise_atoms
        band_weights = np.ones(frames.shape[1]) if band_weights is None else band_weights
        band_weights = (band_weights / band_weights.max()).astype(np.float32)
        sums, norms = self.measure_atoms(noise_atoms, band_weights)
        n_atoms = len(self.atoms)
        penalties = compute_l1_penalty(self.sparsity, sums[:n_atoms], norms[:n_atoms]) * norms
        penalties[n_atoms:] *= noise_penalty_ratio
        if excluded_rows is not None:
            starts, stops = self.origins.T
            excluded = np.flatnonzero((starts < excluded_rows.stop) & (stops > excluded_rows.start))
            penalties[excluded] = _EXCLUSION_PENALTY_RATIO * sums[excluded]
        return Problem(frames, noise_atoms, penalties, band_weights)

    def solve_problems(self, problems: Sequence[Problem]) -> list[sparse.csr_array]:
        """Return the weights of this dictionary's atoms for each result of `make_problem`. A GPU takes a batch."""
        codes = self.run_solver(problems)
        scales = [self.measure_atoms(self.atoms[:0], p.band_weights)[1] / compute_frame_norm(p) for p in problems]
        return [sparse.csr_array(code[:, : len(scale)] * scale) for code, scale in zip(codes, scales, strict=True)]

    def decompose_problem(self, problem: Any) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the unscaled weights of these atoms, and the frames (n_sources + 1, n_frames, n_bands) of each source.

        The last source is the problem's noise atoms.
        """
        (code,) = self.run_solver([problem])
        parts = [(code[:, np.flatnonzero(self.labels == i)], self.get_atoms(i)) for i in range(len(self.counts))]
        parts.append((code[:, len(self.atoms) :], problem.extra_atoms))
        return code[:, : len(self.atoms)], np.array([reconstruct_frames(*part)[: len(problem.X)] for part in parts])

    @cached_property
    def _band_moments(self) -> tuple[np.ndarray, np.ndarray]:
        return _compute_band_moments(self.atoms)

    @cached_property
    def _coder(self) -> Coder:
        if self.solver == "multiplicative":
            return MultiplicativeCoder(self.atoms, device=self.device)
        if self.device:
            return BatchedCoder(self.atoms, device=self.device)
        if self.patch_frames > 1:
            return ConvolutiveCoder(self.atoms, tol=SOLVER_TOL)
        return FrameCoder(self.atoms[:, 0], tol=SOLVER_TOL)

    def measure_atoms(self, noise_atoms: np.ndarray, band_weights: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum and the L2 norm of each atom, then of each noise atom, under `band_weights`."""
        sums, squares = zip(self._band_moments, _compute_band_moments(noise_atoms), strict=True)
        norms = np.sqrt(np.concatenate([part @ band_weights**2 for part in squares]), dtype=np.float64)
        return np.concatenate([part @ band_weights for part in sums]), norms

    def run_solver(self, problems: Sequence[Problem]) -> list[sparse.csr_array]:
        """Return the unscaled weights of all atoms, noise atoms last."""
        problems = [problem._replace(X=pad_frames(problem.X, self.patch_frames)) for problem in problems]
        if self.solver != "multiplicative":
            return self._coder.code_batch(problems)
        max_frame_count = max(len(problem.X) for problem in problems)
        size = max(_MAX_BATCH_WEIGHT_COUNT // (max_frame_count * len(self.atoms)), 1)
        batches = (self._coder.code_batch(problems[start : start + size]) for start in range(0, len(problems), size))
        codes = (code for batch in batches for code in batch)
        return [sparse.csr_array(np.where(code > _MIN_RELATIVE_WEIGHT * code.max(), code, 0)) for code in codes]
