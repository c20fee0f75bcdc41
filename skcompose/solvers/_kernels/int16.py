"""Inner products in 16-bit integers, which are several times as fast as BLAS and accurate to about four digits.

That is enough to rank atoms and to approximate a Hessian. Whatever decides a result is then computed in floats.
The sums are exact integers, so a row's products do not depend on the other rows.

A row is quantized to a norm of `_QUANTIZED_NORM`, and its *scale* is the value of one integer step. The rows on
the right of a product are stored transposed, in *panels* of 16.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._jit import compile_kernel, register_helper
from .simd import (
    FLOAT_LANES,
    HAS_AVX512,
    allocate_zeros,
    compute_dot,
    copy_transposed,
    fill_vector,
    load_vector,
    multiply_pairs,
    pack_pairs,
    store_vector,
    to_floats,
)

TILE_ROWS = 8 if HAS_AVX512 else 4  # Rows on the left of one tile, whose accumulators fill half of the registers.
_QUANTIZED_NORM = np.float32(32000)  # Below 2**15, so that values fit in int16 and inner products in int32.


class Panels(NamedTuple):
    """Quantized rows for the right of a product. Both arrays are padded to whole panels."""

    pairs: np.ndarray  # (n_panels, n_pairs, 16)
    scales: np.ndarray


@register_helper
def allocate_quantized(n_rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return zeroed pairs and scales, in whole panels, for rows whose `width` is a result of `pad_length`."""
    padded_row_count = -(-n_rows // FLOAT_LANES) * FLOAT_LANES
    return allocate_zeros(padded_row_count, width // 2).view(np.int32), allocate_zeros(1, padded_row_count)[0]


@compile_kernel
def quantize_row(row: np.ndarray, pairs: np.ndarray) -> np.float32:
    """Write `row` to `pairs` as pairs of int16 values, and return their scale."""
    scale = max(np.sqrt(compute_dot(row, 0, row, 0, len(row))), np.float32(1e-17)) / _QUANTIZED_NORM
    factor = fill_vector(np.float32(1) / scale)
    for i in range(0, len(pairs), FLOAT_LANES):
        packed = pack_pairs(load_vector(row, 2 * i) * factor, load_vector(row, 2 * i + FLOAT_LANES) * factor)
        store_vector(pairs, i, packed)
    return scale


@compile_kernel
def _pack_panel(pairs: np.ndarray, first_row: int, panel: np.ndarray, scratch: np.ndarray) -> None:
    width = pairs.shape[1]
    for i in range(0, width, FLOAT_LANES):
        copy_transposed(pairs, first_row * width + i, width, panel, i * FLOAT_LANES, FLOAT_LANES, scratch)


@compile_kernel
def _fill_panels(rows: np.ndarray, panels: np.ndarray, scales: np.ndarray) -> None:
    pairs, _ = allocate_quantized(FLOAT_LANES, rows.shape[1])
    scratch, _ = allocate_quantized(2 * FLOAT_LANES, 2 * FLOAT_LANES)
    for first_row in range(0, len(rows), FLOAT_LANES):
        for i in range(first_row, min(first_row + FLOAT_LANES, len(rows))):
            scales[i] = quantize_row(rows[i], pairs[i - first_row])
        _pack_panel(pairs, 0, panels[first_row // FLOAT_LANES], scratch)


def build_panels(rows: np.ndarray) -> Panels:
    """Quantize float32 `rows`, whose width is a result of `pad_length`, for the right of a product."""
    pairs, scales = allocate_quantized(*rows.shape)
    panels = Panels(pairs.reshape(-1, pairs.shape[1], FLOAT_LANES), scales)
    _fill_panels(rows, *panels)
    return panels


@compile_kernel
def quantize_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs and the scales of `rows`, for the left of a product."""
    pairs, scales = allocate_quantized(len(rows), rows.shape[1])
    for i in range(len(rows)):
        scales[i] = quantize_row(rows[i], pairs[i])
    return pairs, scales


@compile_kernel
def _accumulate_four_rows(sums: Any, pairs: np.ndarray, first_row: int, pair_index: Any, column: Any) -> Any:
    row = np.uintp(first_row)  # Unsigned indices skip Numba's wraparound of negative ones.
    return (
        sums[0] + multiply_pairs(fill_vector(pairs[row, pair_index]), column),
        sums[1] + multiply_pairs(fill_vector(pairs[row + np.uintp(1), pair_index]), column),
        sums[2] + multiply_pairs(fill_vector(pairs[row + np.uintp(2), pair_index]), column),
        sums[3] + multiply_pairs(fill_vector(pairs[row + np.uintp(3), pair_index]), column),
    )


@compile_kernel
def _multiply_panel(
    pairs: np.ndarray, scales: Any, rows: Any, panel: np.ndarray, factors: Any, offsets: Any, out: Any, column: int
) -> None:
    zero = fill_vector(np.int32(0))
    for row in rows:
        upper = lower = (zero, zero, zero, zero)
        for pair_index in range(np.uintp(pairs.shape[1])):
            values = load_vector(panel, np.intp(pair_index) * FLOAT_LANES)
            upper = _accumulate_four_rows(upper, pairs, row, pair_index, values)
            if TILE_ROWS > 4:
                lower = _accumulate_four_rows(lower, pairs, row + 4, pair_index, values)
        sums = upper + lower
        for i in range(TILE_ROWS):
            products = to_floats(sums[i]) * fill_vector(scales[row + i]) * factors + offsets
            store_vector(out, (row + i) * out.shape[1] + column, products)


@compile_kernel
def multiply_quantized(
    pairs: np.ndarray, scales: np.ndarray, n_rows: int, panels: np.ndarray, factors: Any, offsets: Any, out: np.ndarray
) -> None:
    """Set ``out = rows @ columns.T + offsets`` for `n_rows` rows. `factors` are the columns' scales, times any gain."""
    for panel_index in range(len(panels)):
        column = panel_index * FLOAT_LANES
        vectors = load_vector(factors, column), load_vector(offsets, column)
        _multiply_panel(pairs, scales, range(0, n_rows, TILE_ROWS), panels[panel_index], *vectors, out, column)


@compile_kernel
def compute_gram(
    pairs: np.ndarray, scales: np.ndarray, n_rows: int, panel: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Write the Gram matrix of the first `n_rows` rows to `out`. `panel` and `scratch` are overwritten."""
    side = out.shape[1]
    for first in range(0, n_rows, FLOAT_LANES):
        _pack_panel(pairs, first, panel, scratch)
        rows = range(first, n_rows, TILE_ROWS)
        _multiply_panel(pairs, scales, rows, panel, load_vector(scales, first), fill_vector(0.0), out, first)
        for row in range(first + FLOAT_LANES, n_rows, FLOAT_LANES):
            copy_transposed(out, row * side + first, side, out, first * side + row, side, scratch.view(np.float32))
