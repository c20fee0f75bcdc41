"""The convolutive solver's outer loop: screen every pair, add the best to the working set, and descend."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from .descent import add_model, run_sweeps, select_pairs
from .patches import PackedPatches
from .simd import allocate_zeros, pad_length

_BLOCK_POSITIONS = 256  # screened at a time, which bounds memory
# These values were set by hand. `benchmarks/speed.py` measures the speed and the objective.
_ADDED_PAIRS_PER_POSITION = 10  # in each pass
_ADDED_EXTRA_PAIRS_PER_POSITION = 4
_SWEEPS_PER_PASS = 7
_BACKGROUND_GAINS = 0.2 ** np.arange(1, 6)  # of the rank-one background that keeps the first passes' models positive


class WorkingSet:
    """The (position, atom) pairs in use for one recording, which is scaled to a mean of one."""

    def __init__(
        self,
        frames: np.ndarray,
        patch_frames: int,
        atoms: PackedPatches,
        extra_atoms: PackedPatches,
        penalties: np.ndarray,
        band_weights: np.ndarray,
    ) -> None:
        self.atoms = atoms
        self.extra_atoms = extra_atoms
        self.n_bands = frames.shape[1]
        self.n_positions = len(frames) - patch_frames + 1
        is_covered = atoms.band_sums.any(axis=0) | extra_atoms.band_sums.any(axis=0)
        max_band_weight = band_weights.max() or 1.0
        band_weights = (band_weights * is_covered / max_band_weight).astype(np.float32)
        frames = frames * (band_weights > 0)
        self.scale = frames.mean(dtype=np.float64) or 1.0
        self.frames = _flatten_padded(frames / self.scale)
        self.cell_weights = _flatten_padded(np.broadcast_to(band_weights, frames.shape))
        self.data = self.frames * self.cell_weights
        self.background = _flatten_padded(np.outer(frames.mean(axis=1) / self.scale, frames.mean(axis=0) / self.scale))

        self.sums = np.append(atoms.sums, extra_atoms.sums)
        self.weighted_sums = np.append(atoms.band_sums @ band_weights, extra_atoms.band_sums @ band_weights)
        self.penalties = penalties / self.sums / max_band_weight
        self.costs = np.maximum(self.weighted_sums + self.penalties, 1e-12).astype(np.float32)
        self.positions = np.zeros(0, np.intp)
        self.indices = np.zeros(0, np.intp)
        self.weights = np.zeros(0, np.float32)

    def run_passes(self, tol: float, max_iter: int) -> bool:
        """Run up to `max_iter` passes, and return whether the objective's relative change fell below `tol`."""
        if not self.data.any():
            return True
        previous_objective = np.inf
        rng = np.random.default_rng(0)
        for iteration in range(max_iter):
            is_warm_up = iteration < len(_BACKGROUND_GAINS)
            model = self.background * np.float32(_BACKGROUND_GAINS[iteration] if is_warm_up else 1e-7)
            model += np.float32(1e-12)
            add_model(model, *self._kernel_arguments)
            if not is_warm_up:
                objective = self._compute_objective(model)
                if abs(previous_objective - objective) <= tol * (objective + 1e-4 * self.data.sum()):
                    return True
                previous_objective = objective
            self._add_pairs(self.data / model)
            # A random order converges sooner. Shuffling only within a block keeps the model in the cache.
            self._select_entries(np.argsort(self.positions // _BLOCK_POSITIONS + rng.random(len(self.weights))))
            n_sweeps = min(_SWEEPS_PER_PASS * max(iteration - 8, 1), 60)
            run_sweeps(self.data, model, self.costs, *self._kernel_arguments, n_sweeps)
            self._select_entries(self.weights > 0)
        return False

    @property
    def _kernel_arguments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The atoms, extra atoms, offsets, atom indices and weights, in the order that the kernels take."""
        return self.atoms.rows, self.extra_atoms.rows, self.positions * self.n_bands, self.indices, self.weights

    def _select_entries(self, selection: np.ndarray) -> None:
        self.positions = self.positions[selection]
        self.indices = self.indices[selection]
        self.weights = self.weights[selection]

    def _compute_objective(self, model: np.ndarray) -> float:
        log_ratios = np.log(np.maximum(self.frames / model, np.float32(1e-30)))
        divergence = np.sum(self.cell_weights * (self.frames * (log_ratios - 1) + model), dtype=np.float64)
        return float(divergence + self.penalties[self.indices] @ self.weights)

    def _add_pairs(self, ratio: np.ndarray) -> None:
        """Add the pairs whose gradient is most negative, block by block."""
        # A few cells where the model is nearly zero must not dominate a low-rank gradient.
        clipped_ratio = ratio if self.atoms.basis is None else np.minimum(ratio, 100 * self.cell_weights)
        residuals = sliding_window_view(clipped_ratio - self.cell_weights, self.atoms.rows.shape[1])[:: self.n_bands]
        order = np.argsort(self.positions)
        block_starts = np.arange(0, self.n_positions + _BLOCK_POSITIONS, _BLOCK_POSITIONS)
        edges = np.searchsorted(self.positions[order], block_starts)
        positions = [self.positions]
        indices = [self.indices]
        for block_index, start in enumerate(range(0, self.n_positions, _BLOCK_POSITIONS)):
            block = np.ascontiguousarray(residuals[start : min(start + _BLOCK_POSITIONS, self.n_positions)])
            entries = order[edges[block_index] : edges[block_index + 1]]
            offsets = np.arange(start, start + len(block)) * self.n_bands
            for first_index, patches, max_count in (
                (0, self.atoms, _ADDED_PAIRS_PER_POSITION),
                (len(self.atoms), self.extra_atoms, _ADDED_EXTRA_PAIRS_PER_POSITION),
            ):
                columns = slice(first_index, first_index + len(patches))
                estimates = patches.estimate_correlations(block, self.weighted_sums[columns], self.costs[columns])
                in_use = entries[(self.indices[entries] >= columns.start) & (self.indices[entries] < columns.stop)]
                estimates[self.positions[in_use] - start, self.indices[in_use] - first_index] = 0
                rows, new_indices = select_pairs(
                    estimates, patches.rows, self.costs[columns], ratio, offsets, max_count
                )
                positions.append(rows + start)
                indices.append(new_indices + first_index)
        self.positions = np.concatenate(positions)
        self.indices = np.concatenate(indices)
        self.weights = np.pad(self.weights, (0, len(self.indices) - len(self.weights)))

    def to_csr(self) -> sparse.csr_array:
        """Return the weights in the scale of the input, of shape (n_positions, n_atoms + n_extra_atoms)."""
        values = self.weights * (self.scale / self.sums[self.indices])
        return sparse.csr_array((values, (self.positions, self.indices)), shape=(self.n_positions, len(self.sums)))


def _flatten_padded(values: np.ndarray) -> np.ndarray:
    """Return `values` as a flat float32 array, followed by zeros for the padding of an atom at the last position."""
    flat = allocate_zeros(1, values.size + pad_length(1))[0]
    flat[: values.size].reshape(values.shape)[:] = values
    return flat
