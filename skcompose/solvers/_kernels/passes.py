"""The frame solver's outer loop: screen all atoms, stop the frames that have converged, and update the others.

The scaling of the problem and the term *dual correlation* are defined in `newton`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._jit import compile_kernel
from .int16 import Panels, allocate_quantized, multiply_quantized, quantize_row
from .newton import Workspace, allocate_workspace, update_frame
from .simd import allocate_aligned, allocate_zeros, compute_dot, pad_length

_MAX_CORRELATION_COUNT = 1 << 22  # held at a time, which limits their memory to 16 MB


class PackedAtoms(NamedTuple):
    """A dictionary in the layouts that the kernels read."""

    atoms: np.ndarray
    sums: np.ndarray  # of each atom, padded like the panels
    peak_atoms: np.ndarray  # the index of the largest atom in each band
    panels: Panels
    sqrt_panels: Panels  # of the atoms' square roots


class WorkingSets(NamedTuple):
    """Each frame's working set, which is the first ``sizes[frame]`` entries of its rows."""

    indices: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray


@compile_kernel
def _has_converged(
    atoms: np.ndarray, ratio: np.ndarray, correlations: np.ndarray, error_bound: float, limit: float
) -> bool:
    """Return whether no dual correlation exceeds `limit`. Those within `error_bound` of it are computed exactly."""
    for atom in range(len(atoms)):
        if (
            correlations[atom] > limit - error_bound
            and compute_dot(atoms, atom * len(ratio), ratio, 0, len(ratio)) > limit
        ):
            correlations[atom] += 2 * error_bound  # Quantization must not exclude this atom from the candidates.
            return False
    return True


@compile_kernel
def _quantize_sqrt(frame: np.ndarray, row: np.ndarray, pairs: np.ndarray) -> np.float32:
    """Quantize the square root of `frame`, since the Hellinger similarity selects its first atoms."""
    for band in range(len(row)):
        row[band] = np.sqrt(frame[band])
    return quantize_row(row, pairs)


@compile_kernel
def _quantize_residual(ratio: np.ndarray, row: np.ndarray, pairs: np.ndarray) -> tuple[np.float32, np.float32]:
    """Quantize ``ratio - 1``, and return its scale and L1 norm.

    Its product with an atom is that atom's dual correlation minus the atom's sum.
    """
    l1_norm = np.float32(0)
    for band in range(len(row)):
        row[band] = min(ratio[band], np.float32(1e15)) - np.float32(1)
        l1_norm += abs(row[band])
    return quantize_row(row, pairs), l1_norm


def solve_frames(packed: PackedAtoms, frames: np.ndarray, tol: float, max_iter: int) -> tuple[WorkingSets, int]:
    """Code `frames` that sum to one. Also return how many have a duality gap above `tol` after `max_iter` passes."""
    n_frames, width = frames.shape
    n_atoms = len(packed.atoms)
    shape = n_frames, min(n_atoms, 2 * width) + 64
    sets = WorkingSets(np.zeros(shape, np.int32), np.zeros(shape, np.float32), np.zeros(n_frames, np.intp))
    group_size = pad_length(min(n_frames, _MAX_CORRELATION_COUNT // n_atoms) or 1)  # frames per matrix product
    correlations = allocate_aligned(group_size, len(packed.sums))
    workspace = allocate_workspace(shape[1], width)
    return sets, _run_passes(packed, frames, sets, workspace, correlations, float(tol), int(max_iter))


@compile_kernel
def _run_passes(
    packed: PackedAtoms,
    frames: np.ndarray,
    sets: WorkingSets,
    workspace: Workspace,
    correlations: np.ndarray,
    tol: float,
    max_iter: int,
) -> int:
    atoms = packed.atoms
    indices, weights, sizes = sets
    width = frames.shape[1]
    ratios = allocate_zeros(len(frames), width)
    row = allocate_zeros(1, width)[0]
    pairs, scales = allocate_quantized(len(correlations), width)
    error_bounds = np.zeros(len(correlations))
    max_atom_scale = packed.panels.scales.max()
    zero_offsets = np.zeros_like(packed.sums)
    pending = np.arange(len(frames))
    n_pending = len(frames)
    for iteration in range(max_iter + 1):
        # Early working sets are soon replaced, and frames that need many passes are ill-conditioned.
        n_sweeps = 8 if iteration < 4 else min(20 + 10 * max(iteration - 7, 0), 300)
        n_remaining = 0
        for first in range(0, n_pending, len(scales)):
            group = pending[first : min(first + len(scales), n_pending)]
            for i, t in enumerate(group):
                if iteration == 0:
                    scales[i] = _quantize_sqrt(frames[t], row, pairs[i])
                else:
                    scales[i], l1_norm = _quantize_residual(ratios[t], row, pairs[i])
                    # The quantization error of each value is at most half of its scale.
                    error_bounds[i] = 0.6 * (scales[i] + max_atom_scale * l1_norm) + 1e-6
            panels, offsets = (packed.sqrt_panels, zero_offsets) if iteration == 0 else (packed.panels, packed.sums)
            multiply_quantized(pairs, scales, len(group), panels.pairs, panels.scales, offsets, correlations)
            for i, t in enumerate(group):
                limit = np.exp(min(tol + 1 - weights[t, : sizes[t]].sum(), 50))
                if iteration and _has_converged(atoms, ratios[t], correlations[i], error_bounds[i], limit):
                    continue
                if iteration < max_iter:
                    state = correlations[i], indices[t], weights[t], sizes[t], ratios[t]
                    sizes[t] = update_frame(atoms, packed.peak_atoms, frames[t], *state, workspace, n_sweeps)
                pending[n_remaining] = t
                n_remaining += 1
        n_pending = n_remaining
        if n_pending == 0:
            break
    return n_pending
