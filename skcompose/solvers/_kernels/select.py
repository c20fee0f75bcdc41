"""Top-k selection of the atoms that enter a working set."""

from __future__ import annotations

import numpy as np

from ..._jit import compile_kernel
from .simd import FLOAT_LANES, compare_less, count_trailing_zeros, fill_vector, load_vector


@compile_kernel
def _count_above(keys: np.ndarray, threshold: int) -> int:
    count = np.int32(0)
    limit = np.int32(threshold)
    for i in range(len(keys)):
        count = np.int32(count + np.int32(keys[i] > limit))
    return int(count)


@compile_kernel
def _gather_indices(keys: np.ndarray, low: int, high: int, out: np.ndarray, count: int) -> int:
    """Append to ``out[:count]`` the indices with ``low < key <= high`` until it is full, and return the new count."""
    tail_start = len(keys) // FLOAT_LANES * FLOAT_LANES
    for start in range(0, len(keys), FLOAT_LANES):
        if start < tail_start:
            bits = compare_less(fill_vector(np.int32(low)), load_vector(keys, start))
        else:
            bits = (1 << len(keys) - tail_start) - 1
        while bits and count < len(out):
            index = start + count_trailing_zeros(bits)
            bits &= bits - 1
            out[count] = index
            count += low < keys[index] <= high
    return count


@compile_kernel
def select_largest(values: np.ndarray, threshold: np.float32, out: np.ndarray) -> int:
    """Fill `out` with the indices of the largest `values` above `threshold`, unordered, and return their count.

    The cutoff is found by bisection, since counting vectorizes and sorting does not. The bisection runs on the
    values' bit patterns, which are ordered as the values are, provided that `threshold` is not negative.
    """
    keys = values.view(np.int32)
    low = high = int(np.int64(np.float32(threshold).view(np.int32)))
    if _count_above(keys, low) > len(out):
        for i in range(len(keys)):
            high = max(high, keys[i])
        while high - low > 1:
            middle = (low + high) // 2
            count = _count_above(keys, middle)
            if count >= len(out):
                low = middle
            if count <= len(out):
                high = middle
    count = _gather_indices(keys, high, 1 << 31, out, 0)
    return _gather_indices(keys, low, high, out, count) if low < high else count  # Adds the ties at the cutoff.
