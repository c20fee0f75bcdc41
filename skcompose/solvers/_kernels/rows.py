"""Atoms and frames in the memory layout that the kernels read."""

from __future__ import annotations

import numpy as np

from ..._jit import compile_kernel
from .simd import allocate_zeros, pad_length

_MIN_RELATIVE_VALUE = 1e-12  # Of a row's sum. Smaller values would underflow float32 in products.


def normalize_rows(rows: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    """Divide each row by its divisor, which is about its sum, into aligned float32 rows padded by `pad_length`."""
    out = allocate_zeros(len(rows), pad_length(rows.shape[1]))
    _scale_rows(np.require(rows, requirements=["C", "W"]), divisors, out)
    return out


@compile_kernel
def _scale_rows(rows: np.ndarray, divisors: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        for i in range(rows.shape[1]):
            value = rows[row, i] / divisors[row]
            out[row, i] = value if value >= _MIN_RELATIVE_VALUE else 0


@compile_kernel
def find_peak_rows(rows: np.ndarray) -> np.ndarray:
    """Return ``rows.argmax(axis=0)``, without the transposed copy that NumPy makes first."""
    maxima = rows[0].copy()
    indices = np.zeros(rows.shape[1], np.int32)
    for row in range(len(rows)):
        for i in range(len(maxima)):
            indices[i] = np.int32(row) if rows[row, i] > maxima[i] else indices[i]
            maxima[i] = max(maxima[i], rows[row, i])
    return indices
