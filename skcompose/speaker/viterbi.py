"""Smoothing decisions over time."""

from __future__ import annotations

import numpy as np

from .._jit import compile_kernel


@compile_kernel
def _run_forward_pass(scores: np.ndarray, switches: np.ndarray, totals: np.ndarray, sources: np.ndarray) -> None:
    """Add up the best path to each state, and note in `sources` from which state it came at each step."""
    for step in range(len(scores)):
        leader = 0
        for state in range(len(totals)):
            if totals[state] > totals[leader]:
                leader = state
        entry = totals[leader] - switches[step]
        for state in range(len(totals)):
            stays = totals[state] >= entry
            sources[step, state] = state if stays else leader
            totals[state] = (totals[state] if stays else entry) + scores[step, state]


def viterbi(scores: np.ndarray, switches: np.ndarray) -> np.ndarray:
    """The states with the greatest sum of `scores` (n_steps, n_states), less `switches[step]` per change."""
    totals = np.zeros(scores.shape[1])
    sources = np.empty(scores.shape, np.int32)
    _run_forward_pass(scores, switches, totals, sources)
    path = np.empty(len(scores), np.intp)
    state = totals.argmax()
    for step in reversed(range(len(scores))):
        path[step] = state
        state = sources[step, state]
    return path
