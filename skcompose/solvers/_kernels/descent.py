"""Kernels of the convolutive solver: coordinate descent on (position, atom) pairs.

Spectrograms are flattened with time as the first axis, so the patch at a position is one contiguous slice, as long
as a row of `atoms`. Atom indices past the end of `atoms` continue in `extra_atoms`. A pair's *dual correlation* is
its atom's product with ``data / model`` at its position, divided by the atom's cost. It is at most 1 at the optimum.
"""

from __future__ import annotations

import numpy as np

from ..._jit import compile_kernel
from .select import select_largest
from .simd import FLOAT_LANES, add_scaled, compute_dot, fill_vector, load_vector, sum_lanes


@compile_kernel
def _get_atom(atoms: np.ndarray, extra_atoms: np.ndarray, index: int) -> np.ndarray:
    return atoms[index] if index < len(atoms) else extra_atoms[index - len(atoms)]


@compile_kernel
def add_model(
    model: np.ndarray,
    atoms: np.ndarray,
    extra_atoms: np.ndarray,
    offsets: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add each weighted atom to `model` at its offset, which is equation 1 of Hurmalainen et al."""
    for i in range(len(weights)):
        add_scaled(model, offsets[i], weights[i], _get_atom(atoms, extra_atoms, indices[i]), 0, atoms.shape[1])


@compile_kernel
def select_pairs(
    estimates: np.ndarray, atoms: np.ndarray, costs: np.ndarray, ratio: np.ndarray, offsets: np.ndarray, max_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and atom indices of up to `max_count` pairs per row that would lower the objective.

    `estimates` are approximate dual correlations, of which the largest are then computed exactly.
    """
    rows = np.empty(len(estimates) * max_count, np.intp)
    indices = np.empty(len(estimates) * max_count, np.intp)
    candidates = np.empty(2 * max_count, np.int32)
    correlations = np.empty(2 * max_count, np.float32)
    selected = np.empty(max_count, np.int32)
    size = atoms.shape[1]
    n_pairs = 0
    for row in range(len(estimates)):
        n_candidates = select_largest(estimates[row], np.float32(0.95), candidates)
        for i in range(n_candidates):
            correlations[i] = compute_dot(atoms, candidates[i] * size, ratio, offsets[row], size) / costs[candidates[i]]
        for i in range(select_largest(correlations[:n_candidates], np.float32(1), selected)):
            rows[n_pairs] = row
            indices[n_pairs] = candidates[selected[i]]
            n_pairs += 1
    return rows[:n_pairs], indices[:n_pairs]


@compile_kernel
def _compute_step(
    atom: np.ndarray, cost: np.float32, ratio: np.ndarray, inverse_model: np.ndarray, offset: int
) -> np.float32:
    """Return a Newton step on the reciprocal of the dual correlation, which is exact for an isolated atom."""
    first_order = second_order = fill_vector(0.0)
    for i in range(0, len(atom), FLOAT_LANES):
        value = load_vector(atom, i)
        term = value * load_vector(ratio, offset + i)
        first_order += term
        second_order += term * value * load_vector(inverse_model, offset + i)
    correlation = sum_lanes(first_order)
    hessian = sum_lanes(second_order)
    return np.float32(correlation / hessian * (correlation / cost - 1) if hessian > 1e-25 else -1e30)


@compile_kernel
def _apply_step(
    atom: np.ndarray,
    step: np.float32,
    data: np.ndarray,
    model: np.ndarray,
    ratio: np.ndarray,
    inverse_model: np.ndarray,
) -> None:
    for i in range(len(atom)):
        # Rounding must not take the model to zero. The caller rebuilds it exactly after each pass.
        value = max(model[i] + step * atom[i], np.float32(0.1) * model[i], np.float32(1e-15))
        model[i] = value
        inverse_model[i] = np.float32(1) / value
        ratio[i] = data[i] * inverse_model[i]


@compile_kernel
def run_sweeps(
    data: np.ndarray,
    model: np.ndarray,
    costs: np.ndarray,
    atoms: np.ndarray,
    extra_atoms: np.ndarray,
    offsets: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    n_sweeps: int,
) -> None:
    """Run `n_sweeps` of coordinate descent over the working set, updating `weights` and `model` in place."""
    inverse_model = np.empty_like(model)
    ratio = np.empty_like(model)
    for i in range(len(model)):
        inverse_model[i] = np.float32(1) / model[i]
        ratio[i] = data[i] * inverse_model[i]
    for sweep in range(n_sweeps):
        for i in range(len(weights)):
            if weights[i] == 0 and sweep % 3:  # A weight of zero seldom becomes positive again.
                continue
            atom = _get_atom(atoms, extra_atoms, indices[i])
            offset = offsets[i]
            step = max(_compute_step(atom, costs[indices[i]], ratio, inverse_model, offset), -weights[i])
            if step != 0:
                weights[i] += step
                _apply_step(atom, step, data[offset:], model[offset:], ratio[offset:], inverse_model[offset:])
