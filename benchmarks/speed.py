"""Time the CPU solvers beside dense multiplicative updates, at the papers' sizes, on one thread.

    python speed.py frames         # 5,500 atoms of 481 bins, against scikit-learn's KL solver
    python speed.py convolutive    # 8,750 atoms of 25 x 40, against the paper's 300 iterations

A speedup counts only at an objective no higher than the baseline's. Exits with 1 if it misses its target.
"""

from __future__ import annotations

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import solver_problems
import trials
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import non_negative_factorization
from threadpoolctl import threadpool_limits

from skcompose.solvers import Problem

TARGET_SPEEDUPS = {"frames": 60, "convolutive": 100}


def solve_with_sklearn(problem: Problem, atoms: np.ndarray) -> np.ndarray:
    """Return the weights after 1,000 of scikit-learn's multiplicative updates, for `atoms` of one frame."""
    options = {"solver": "mu", "beta_loss": "kullback-leibler", "max_iter": 1000, "tol": 0, "update_H": False}
    with warnings.catch_warnings(action="ignore"):
        return non_negative_factorization(problem.X, H=atoms[:, 0], n_components=len(atoms), **options)[0]


def solve_with_numpy(problem: Problem, atoms: np.ndarray) -> np.ndarray:
    """Return the weights after the second paper's 300 multiplicative updates, independently of the package."""
    rows = atoms.reshape(len(atoms), -1)
    weights = np.ones((len(problem.X) - atoms.shape[1] + 1, len(atoms)), np.float32)
    costs = rows.sum(axis=1) + problem.sparsity
    for _ in range(300):
        ratio = problem.X / solver_problems.sum_patches((weights @ rows).reshape(-1, *atoms.shape[1:]))
        weights *= sliding_window_view(ratio, atoms.shape[1:]).reshape(len(weights), -1) @ rows.T / costs
        np.maximum(weights, 1e-16, out=weights)  # Denormal numbers would slow the baseline.
    return weights


def compare_solvers(name: str, data_directory: Path) -> tuple[float, float]:
    """Return the speedup of the solver `name` over its baseline, and the ratio of their objectives."""
    atoms, (problem, *_) = solver_problems.build_problems(name, solver_problems.load_arrays(name, data_directory))
    coder = solver_problems.create_cpu_coder(problem, atoms)
    coder.code(problem.X[:40])  # Compiles the kernels.
    all_atoms = np.concatenate([atoms, problem.extra_atoms])
    solve_baseline = solve_with_sklearn if name == "frames" else solve_with_numpy
    seconds, objectives = [], []
    for solve in (lambda: coder.code(problem.X), lambda: solve_baseline(problem, all_atoms)):
        start = time.perf_counter()
        weights = solve()
        seconds.append(time.perf_counter() - start)
        objectives.append(solver_problems.compute_objective(problem, atoms, weights))
    print(f"skcompose {seconds[0]:.2f} s to {objectives[0]:.1f}, baseline {seconds[1]:.2f} s to {objectives[1]:.1f}")
    return seconds[1] / seconds[0], objectives[0] / objectives[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("solver", choices=TARGET_SPEEDUPS)
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    args = parser.parse_args()
    with threadpool_limits(1):
        speedup, objective_ratio = compare_solvers(args.solver, args.data)
    target = TARGET_SPEEDUPS[args.solver]
    print(f"{args.solver}: {speedup:.0f}x (target {target}x) at {objective_ratio:.4f} of its objective")
    sys.exit(int(not (speedup >= target and objective_ratio <= 1)))
