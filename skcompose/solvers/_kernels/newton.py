"""Kernels of the frame solver: projected Newton steps on a working set of atoms.

They solve a rescaled problem. Each frame sums to one and each atom is divided by its cost (its sum plus its L1
penalty), so the optimal weights sum to one and maximize ``sum(frame * log(model))``. An atom's *dual correlation*
is ``atom @ (frame / model)``. At the optimum it is 1 for the atoms in use and at most 1 for the others, and the
logarithm of the largest one is the duality gap.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._jit import compile_kernel
from .int16 import allocate_quantized, compute_gram, quantize_row
from .select import select_largest
from .simd import (
    FLOAT_LANES,
    add_scaled,
    allocate_zeros,
    compute_dot,
    fill_vector,
    load_vector,
    store_vector,
    sum_lanes,
)

_MIN_MODEL_VALUE = np.float32(1e-15)  # keeps frame / model finite in float32
# These values affect only the speed, and were set by hand. `benchmarks/speed.py` measures it.
_INITIAL_ATOM_COUNT = 12  # in a frame's first working set
_CANDIDATE_COUNT = 90  # atoms whose correlation a frame tracks between two full gradients
_STEPS_PER_PASS = 2  # Newton steps between two full gradients
_ADDED_ATOMS_PER_STEP = 18
_MIN_CANDIDATE_CORRELATION = np.float32(0.98)
_OVERRELAXATION_FACTOR = np.float32(1.2)


class Workspace(NamedTuple):
    """Preallocated arrays that consecutive frames reuse."""

    model: np.ndarray
    proposed_model: np.ndarray
    band_buffers: np.ndarray
    pairs: np.ndarray
    scales: np.ndarray
    panel: np.ndarray
    scratch: np.ndarray
    hessian_buffer: np.ndarray
    gradient: np.ndarray
    candidates: np.ndarray


def allocate_workspace(max_set_size: int, n_bands: int) -> Workspace:
    """Return a `Workspace` for working sets of up to `max_set_size` atoms."""
    pairs, scales = allocate_quantized(max_set_size, n_bands)
    band_buffers = allocate_zeros(5, n_bands)
    return Workspace(
        model=band_buffers[0],
        proposed_model=band_buffers[1],
        band_buffers=band_buffers[2:],
        pairs=pairs,
        scales=scales,
        panel=allocate_quantized(FLOAT_LANES, n_bands)[0],
        scratch=allocate_quantized(2 * FLOAT_LANES, 2 * FLOAT_LANES)[0],
        hessian_buffer=allocate_zeros(1, len(scales) ** 2)[0],
        gradient=allocate_zeros(1, len(scales))[0],
        candidates=np.empty(_CANDIDATE_COUNT, np.int32),
    )


@compile_kernel
def _build_model(atoms: np.ndarray, indices: np.ndarray, weights: np.ndarray, model: np.ndarray) -> None:
    for band in range(len(model)):
        model[band] = _MIN_MODEL_VALUE
    for i in range(len(indices)):
        if weights[i] > 0:
            add_scaled(model, 0, weights[i], atoms, indices[i] * len(model), len(model))


@compile_kernel
def _compute_derivatives(
    atoms: np.ndarray, indices: np.ndarray, frame: np.ndarray, workspace: Workspace, hessian: np.ndarray
) -> None:
    """Write the log-likelihood's gradient and negative Hessian along the directions ``atom - model``.

    Those directions keep the weights' sum, and so lack the large component that all spectra share.
    Coordinate descent converges many times sooner along them than along the atoms.
    """
    sqrt_frame = workspace.band_buffers[0]
    factors = workspace.band_buffers[1]
    direction = workspace.band_buffers[2]
    for band in range(len(frame)):
        sqrt_frame[band] = np.sqrt(frame[band])
        factors[band] = sqrt_frame[band] / workspace.model[band]
    for i in range(len(indices)):
        offset = indices[i] * len(frame)
        derivative = fill_vector(0.0)
        for band in range(0, len(frame), FLOAT_LANES):
            values = load_vector(atoms, offset + band) * load_vector(factors, band) - load_vector(sqrt_frame, band)
            derivative += values * load_vector(sqrt_frame, band)
            store_vector(direction, band, values)
        workspace.gradient[i] = sum_lanes(derivative)
        workspace.scales[i] = quantize_row(direction, workspace.pairs[i])
    compute_gram(workspace.pairs, workspace.scales, len(indices), workspace.panel, workspace.scratch, hessian)


@compile_kernel
def _solve_quadratic(hessian: np.ndarray, gradient: np.ndarray, weights: np.ndarray, n_sweeps: int) -> None:
    """Move `weights` toward the non-negative optimum of the quadratic approximation, by coordinate descent."""
    size = len(weights)
    step_sizes = np.empty_like(weights)
    for i in range(size):
        step_sizes[i] = _OVERRELAXATION_FACTOR / (hessian[i, i] + np.float32(1e-7))
    for _ in range(n_sweeps):
        for i in range(size):
            step = max(gradient[i] * step_sizes[i], -weights[i])
            if step != 0:
                weights[i] += step
                add_scaled(gradient, 0, -step, hessian, i * len(hessian), size)


@compile_kernel
def _search_step_length(frame: np.ndarray, model: np.ndarray, proposed_model: np.ndarray) -> np.float32:
    """Return the step from `model` toward `proposed_model`, backtracking from 1 while it overshoots the optimum."""
    length = np.float32(1)
    for _ in range(30):
        start_derivative = end_derivative = np.float32(0)
        for band in range(len(frame)):
            change = proposed_model[band] - model[band]
            start_derivative += frame[band] * change / model[band]
            end_derivative += frame[band] * change / max(model[band] + length * change, _MIN_MODEL_VALUE)
        if end_derivative >= -0.7 * abs(start_derivative) - 1e-7:
            break
        length *= np.float32(0.7)
    return length


@compile_kernel
def _update_weights(indices: np.ndarray, weights: np.ndarray, proposal: np.ndarray, length: np.float32) -> int:
    """Move `weights` by `length` toward `proposal`, drop the atoms without weight, and return the new set size."""
    size = 0
    for i in range(len(proposal)):
        weight = (1 - length) * weights[i] + length * proposal[i]
        if weight > 1e-14:
            indices[size] = indices[i]
            weights[size] = weight
            size += 1
    return size


@compile_kernel
def _initialize_working_set(
    atoms: np.ndarray,
    peak_atoms: np.ndarray,
    frame: np.ndarray,
    similarities: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    model: np.ndarray,
) -> int:
    """Select the atoms most similar to `frame`, and one for each band that they lack. Return the set size."""
    size = select_largest(similarities, np.float32(0), indices[:_INITIAL_ATOM_COUNT])
    for i in range(size):
        weights[i] = 1 / size
    _build_model(atoms, indices[:size], weights, model)
    for band in range(len(frame)):
        peak_atom = peak_atoms[band]
        if model[band] < 1e-4 * frame[band] * atoms[peak_atom, band] and size < len(indices):
            indices[size] = peak_atom
            weights[size] = frame[band]
            add_scaled(model, 0, frame[band], atoms, peak_atom * len(model), len(model))
            size += 1
    weight_sum = weights[:size].sum()
    for i in range(size):
        weights[i] /= weight_sum
    _build_model(atoms, indices[:size], weights, model)
    return size


@compile_kernel
def _compute_correlations(
    atoms: np.ndarray, candidates: np.ndarray, ratio: np.ndarray, indices: np.ndarray, out: np.ndarray
) -> None:
    """Write each candidate's exact dual correlation to `out`, or zero if it is among the working set's `indices`."""
    for i in range(len(candidates)):
        match_count = np.int32(0)
        for j in range(len(indices)):
            match_count += np.int32(indices[j] == candidates[i])
        out[i] = 0 if match_count else compute_dot(atoms, candidates[i] * len(ratio), ratio, 0, len(ratio))


@compile_kernel
def _add_candidates(
    candidates: np.ndarray, correlations: np.ndarray, indices: np.ndarray, weights: np.ndarray, size: int
) -> int:
    """Add the candidates with the largest `correlations` above 1 to the working set, and return its new size."""
    added = indices[size : size + _ADDED_ATOMS_PER_STEP]
    count = select_largest(correlations, np.float32(1), added)
    for i in range(count):
        added[i] = candidates[added[i]]
        weights[size + i] = 0
    return size + count


@compile_kernel
def _run_newton_step(
    atoms: np.ndarray,
    frame: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    ratio: np.ndarray,
    workspace: Workspace,
    n_sweeps: int,
) -> int:
    """Improve `weights`, update the model and `ratio` to match, and return the working set's new size."""
    size = len(indices)
    model = workspace.model
    proposed_model = workspace.proposed_model
    side = -(-size // FLOAT_LANES) * FLOAT_LANES
    hessian = workspace.hessian_buffer[: side * side].reshape(side, side)
    _compute_derivatives(atoms, indices, frame, workspace, hessian)
    proposal = weights.copy()
    _solve_quadratic(hessian, workspace.gradient, proposal, n_sweeps)
    weight_sum = max(proposal.sum(), _MIN_MODEL_VALUE)
    for i in range(size):
        proposal[i] /= weight_sum
    _build_model(atoms, indices, proposal, proposed_model)
    length = _search_step_length(frame, model, proposed_model)
    for band in range(len(frame)):
        model[band] = max((np.float32(1) - length) * model[band] + length * proposed_model[band], _MIN_MODEL_VALUE)
        ratio[band] = frame[band] / model[band]
    return _update_weights(indices, weights, proposal, length)


@compile_kernel
def update_frame(
    atoms: np.ndarray,
    peak_atoms: np.ndarray,
    frame: np.ndarray,
    correlations: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    size: int,
    ratio: np.ndarray,
    workspace: Workspace,
    n_sweeps: int,
) -> int:
    """Run one pass for `frame`, given every atom's approximate dual correlation. Return the working set's new size.

    The first `size` entries of `indices` and `weights` are that set, and `ratio` is frame / model. With ``size=0``
    the set is initialized, and `correlations` may be any measure of similarity.
    """
    if size == 0:
        size = _initialize_working_set(atoms, peak_atoms, frame, correlations, indices, weights, workspace.model)
        return _run_newton_step(atoms, frame, indices[:size], weights[:size], ratio, workspace, n_sweeps)
    for i in range(size):
        correlations[indices[i]] = 0
    candidates = workspace.candidates[: select_largest(correlations, _MIN_CANDIDATE_CORRELATION, workspace.candidates)]
    _build_model(atoms, indices[:size], weights, workspace.model)
    candidate_correlations = np.empty(len(candidates), np.float32)
    for i in range(len(candidates)):
        candidate_correlations[i] = correlations[candidates[i]]
    for step_index in range(_STEPS_PER_PASS):
        if step_index:
            _compute_correlations(atoms, candidates, ratio, indices[:size], candidate_correlations)
        size = _add_candidates(candidates, candidate_correlations, indices, weights, size)
        size = _run_newton_step(atoms, frame, indices[:size], weights[:size], ratio, workspace, n_sweeps)
    return size
