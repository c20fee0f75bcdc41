"""A dictionary of patches, with the low-rank screening that estimates their dual correlations."""

from __future__ import annotations

import numpy as np

from .int16 import build_panels, multiply_quantized, quantize_rows
from .rows import normalize_rows
from .simd import allocate_aligned, pad_length

_MAX_DISCARDED_ENERGY_FRACTION = 0.06  # of the atoms, in the low-rank approximation; set by hand


def _compute_low_rank_basis(rows: np.ndarray) -> np.ndarray | None:
    """Return orthonormal columns that span nearly all of the energy of `rows`, or None if they would save little."""
    if min(rows.shape) < 200:
        return None
    sample = rows[:: len(rows) // 4000 + 1]
    energies, basis = np.linalg.eigh(sample.T @ sample)
    rank = int(np.sum(np.cumsum(energies) > _MAX_DISCARDED_ENERGY_FRACTION * energies.sum()))
    rank = pad_length(max(rank, rows.shape[1] // 12))
    return np.ascontiguousarray(basis[:, -rank:]) if 2 * rank < min(rows.shape) else None


class PackedPatches:
    """Atoms as flat rows that sum to one. With `low_rank`, correlations are estimated in a low-rank subspace."""

    def __init__(self, atoms: np.ndarray, *, low_rank: bool = False) -> None:
        band_sums = atoms.sum(axis=1, dtype=np.float64)
        self.sums = band_sums.sum(axis=1)  # the divisor of each row
        self.sums[self.sums == 0] = 1
        self.band_sums = (band_sums / self.sums[:, None]).astype(np.float32)
        self.rows = normalize_rows(atoms.reshape(len(atoms), atoms.shape[1] * atoms.shape[2]), self.sums)
        self.basis = _compute_low_rank_basis(self.rows) if low_rank else None
        self._panels = build_panels(self._project_rows(self.rows))

    def __len__(self) -> int:
        return len(self.rows)

    def _project_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.basis is None else rows @ self.basis

    def estimate_correlations(self, residuals: np.ndarray, weighted_sums: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Approximate ``(residuals @ rows.T + weighted_sums) / costs``, with columns of zeros after the last atom."""
        factors, offsets = np.zeros((2, len(self._panels.scales)), np.float32)
        factors[: len(self)] = self._panels.scales[: len(self)] / costs
        offsets[: len(self)] = weighted_sums / costs
        pairs, scales = quantize_rows(self._project_rows(residuals))
        estimates = allocate_aligned(len(pairs), len(factors))
        multiply_quantized(pairs, scales, len(residuals), self._panels.pairs, factors, offsets, estimates)
        return estimates[: len(residuals)]
