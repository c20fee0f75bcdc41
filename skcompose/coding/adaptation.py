"""Group sparsity and adaptive atoms. Each alternates with the solver, and returns updated problems to solve."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..solvers import Problem
from .dictionary import Dictionary, compute_l1_penalty, expand_code, normalize_atoms, pad_frames, reconstruct_frames

# All set by hand.
_MIN_WEIGHT_FRACTION = 1e-3  # Added to a source's fraction of the weights, so that its penalty stays finite.
_ADAPTATION_PASS_COUNT = 2
_ATOM_UPDATES_PER_PASS = 5


def reweight_groups(dictionary: Dictionary, problems: Sequence[Any], group_sparsity: float) -> Sequence[Problem]:
    """Add the linearization of ``group_sparsity * sqrt(T) * sum(sqrt(T_s))`` at the L1 solution to the penalties.

    ``T_s`` is the total weight of source ``s``, and the constant ``T`` is their sum, which makes `group_sparsity` as
    scale-free as `sparsity`. The term is concave, so solving the result is one majorization-minimization step.
    """
    if not group_sparsity:
        return problems
    updated = []
    for problem, code in zip(problems, dictionary.solve_problems(problems), strict=True):
        totals = np.bincount(dictionary.labels, code.sum(axis=0))
        gradients = 0.5 / np.sqrt(totals / (totals.sum() + 1e-30) + _MIN_WEIGHT_FRACTION)
        sums, norms = dictionary.measure_atoms(dictionary.atoms[:0], problem.band_weights)
        added = compute_l1_penalty(group_sparsity, sums, norms) * norms * gradients[dictionary.labels]
        updated.append(problem._replace(sparsity=problem.sparsity + np.pad(added, (0, len(problem.extra_atoms)))))
    return updated


def add_adaptive_atoms(dictionary: Dictionary, problems: Sequence[Any], count: int, seed: int) -> Sequence[Problem]:
    """Append `count` noise atoms that are learned from each problem's frames while all other atoms stay fixed.

    They start as randomly scaled copies of the mean spectrum, and are penalized like the dictionary's atoms.
    """
    if not count:
        return problems
    jitter = np.random.default_rng(seed).uniform(0.5, 1.5, (count, *dictionary.atoms.shape[1:]))

    def append_atoms(problem: Any, atoms: np.ndarray) -> Problem:
        atoms = normalize_atoms(atoms)
        sums, norms = dictionary.measure_atoms(atoms, problem.band_weights)
        penalties = compute_l1_penalty(dictionary.sparsity, sums[:-count], norms[:-count]) * norms[-count:]
        extra_atoms = np.concatenate([problem.extra_atoms, atoms])
        return problem._replace(extra_atoms=extra_atoms, sparsity=np.append(problem.sparsity, penalties))

    def update_atoms(problem: Any, code: Any) -> np.ndarray:
        """Take multiplicative steps on the KL divergence, in which the band weights cancel."""
        frames = pad_frames(problem.X, dictionary.patch_frames)
        fixed = reconstruct_frames(code[:, : len(dictionary.atoms)], dictionary.atoms)
        fixed += reconstruct_frames(code[:, len(dictionary.atoms) : -count], problem.extra_atoms[:-count]) + 1e-12
        weights = expand_code(code[:, -count:], dictionary.patch_frames)
        totals = weights.sum(axis=0)[:, None]
        atoms = problem.extra_atoms[-count:].reshape(-1, frames.shape[1])
        for _ in range(_ATOM_UPDATES_PER_PASS):
            atoms = atoms * (weights.T @ (frames / (fixed + weights @ atoms)) + 1e-30) / (totals + 1e-30)
        return atoms.reshape(jitter.shape)

    current = [append_atoms(problem, problem.X.mean(axis=0) * jitter) for problem in problems]
    for _ in range(_ADAPTATION_PASS_COUNT):
        learned = map(update_atoms, current, dictionary.run_solver(current))
        current = list(map(append_atoms, problems, learned))
    return current
