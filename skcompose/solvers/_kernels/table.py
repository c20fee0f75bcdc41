"""Kernels of `matching`: sums of lookup-table rows, for a block of 64 frames at a time.

A table row holds one byte per frame. Read as 16-bit lanes, the low bytes are the first half of the block and the
high bytes the second, so a row is added to both halves' sums without being unpacked. Costs are small enough for
the rows of four bands to be summed as bytes first.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._jit import compile_kernel, register_helper
from .simd import (
    INT16_LANES,
    VECTOR_BYTES,
    allocate_aligned,
    allocate_zeros,
    copy_transposed,
    fill_vector,
    load_vector,
    select_less,
    store_vector,
)

NO_MATCH = 0xFFFFFFFF
BANDS_PER_BYTE_SUM = 4  # The number of bands must be a multiple of this.
_BLOCK_FRAMES = VECTOR_BYTES
# These three suit the L1 cache, and were set by hand.
_BAND_STRIDE_ROWS = 89  # With 64, the common levels of all bands would share few cache sets.
_CHUNK_EXEMPLARS = 256  # whose sums are held at a time
_CHUNK_BANDS = 32  # whose rows stay in the cache while a chunk of exemplars reads them


class Workspace(NamedTuple):
    """Preallocated arrays for a search. Allocating them inside the kernel would double its compilation time."""

    table: np.ndarray  # (n_bands, _BAND_STRIDE_ROWS, _BLOCK_FRAMES)
    table_uint16: np.ndarray  # a flat view of the same bytes
    sums: np.ndarray  # (3, n_exemplars, _BLOCK_FRAMES)
    best: np.ndarray  # (3, 2 * _BLOCK_FRAMES): each frame's minimum cost, then the start of that patch
    lane_indices: np.ndarray
    scratch: np.ndarray


def allocate_workspace(n_bands: int, length: int, stride: int) -> Workspace:
    """Return a `Workspace` for patches of `length` frames, against every `stride`-th exemplar."""
    table = allocate_aligned(n_bands * _BAND_STRIDE_ROWS, VECTOR_BYTES // 4).view(np.uint8)
    sums = allocate_zeros(3 * (_CHUNK_EXEMPLARS + (length - 1) * stride + 1), _BLOCK_FRAMES // 2).view(np.uint16)
    return Workspace(
        table=table.reshape(n_bands, _BAND_STRIDE_ROWS, VECTOR_BYTES),
        table_uint16=table.reshape(-1).view(np.uint16),
        sums=sums.reshape(3, -1, _BLOCK_FRAMES),
        best=np.empty((3, 2 * _BLOCK_FRAMES), np.uint16),
        lane_indices=np.arange(VECTOR_BYTES, dtype=np.uint8),
        scratch=allocate_aligned(2 * VECTOR_BYTES, VECTOR_BYTES // 4).view(np.uint8),
    )


@register_helper
def _fill_table(
    costs: np.ndarray, n_costs: int, offsets: np.ndarray, origins: np.ndarray, workspace: Workspace
) -> None:
    """Set ``table[band, level]`` to the cost of each frame's cell against an exemplar with that shifted level."""
    lanes = load_vector(workspace.lane_indices, 0)
    for band in range(len(workspace.table)):
        tile = workspace.table[band]
        for frame in range(len(offsets)):
            offset = offsets[frame, band]
            origin = min(max(origins[frame, band], -VECTOR_BYTES), n_costs)
            values = load_vector(costs, offset + origin)
            values = select_less(lanes, fill_vector(np.uint8(max(-origin, 0))), fill_vector(costs[offset]), values)
            end_lane = fill_vector(np.uint8(min(n_costs - origin, VECTOR_BYTES)))
            values = select_less(lanes, end_lane, values, fill_vector(costs[offset + n_costs - 1]))
            store_vector(tile, (2 * (frame % INT16_LANES) + frame // INT16_LANES) * VECTOR_BYTES, values)
        copy_transposed(tile, 0, VECTOR_BYTES, tile, 0, VECTOR_BYTES, workspace.scratch)


@register_helper
def _get_row_offset(exemplars: np.ndarray, exemplar: int, band: int) -> int:
    return (band * _BAND_STRIDE_ROWS + exemplars[np.uintp(exemplar), np.uintp(band)]) * INT16_LANES


@register_helper
def _add_rows(sums: Any, table: np.ndarray, offsets: Any) -> Any:
    first_pair = load_vector(table, offsets[0]) + load_vector(table, offsets[1])
    row = first_pair + (load_vector(table, offsets[2]) + load_vector(table, offsets[3]))
    return sums[0] + row, sums[1] + (row >> fill_vector(np.uint16(8)))


@register_helper
def _load_block(values: np.ndarray, offset: int) -> Any:
    return load_vector(values, offset), load_vector(values, offset + INT16_LANES)


@register_helper
def _store_block(values: np.ndarray, offset: int, sums: Any, is_final: bool) -> None:
    """Store both halves' sums. The first includes the high bytes, which are subtracted after the final band."""
    store_vector(values, offset, sums[0] - (sums[1] << fill_vector(np.uint16(8))) if is_final else sums[0])
    store_vector(values, offset + INT16_LANES, sums[1])


@register_helper
def _compute_frame_costs(table: np.ndarray, exemplars: np.ndarray, shifts: np.ndarray, out: np.ndarray) -> None:
    """Set ``out[shift, exemplar, frame]`` to the cost summed over bands, for each of the three `shifts`."""
    n_bands = exemplars.shape[1]
    shift_stride = out.shape[1] * _BLOCK_FRAMES
    table0 = table[shifts[0] * INT16_LANES :]
    table1 = table[shifts[1] * INT16_LANES :]
    table2 = table[shifts[2] * INT16_LANES :]
    zero = fill_vector(np.uint16(0))
    for first_band in range(0, n_bands, _CHUNK_BANDS):
        end_band = min(first_band + _CHUNK_BANDS, n_bands)
        for exemplar in range(len(exemplars)):
            out_offset = exemplar * _BLOCK_FRAMES
            if first_band == 0:
                sums0 = sums1 = sums2 = (zero, zero)
            else:
                sums0 = _load_block(out, out_offset)
                sums1 = _load_block(out, shift_stride + out_offset)
                sums2 = _load_block(out, 2 * shift_stride + out_offset)
            for band in range(first_band, end_band, BANDS_PER_BYTE_SUM):
                offsets = (
                    _get_row_offset(exemplars, exemplar, band),
                    _get_row_offset(exemplars, exemplar, band + 1),
                    _get_row_offset(exemplars, exemplar, band + 2),
                    _get_row_offset(exemplars, exemplar, band + 3),
                )
                sums0 = _add_rows(sums0, table0, offsets)
                sums1 = _add_rows(sums1, table1, offsets)
                sums2 = _add_rows(sums2, table2, offsets)
            _store_block(out, out_offset, sums0, end_band == n_bands)
            _store_block(out, shift_stride + out_offset, sums1, end_band == n_bands)
            _store_block(out, 2 * shift_stride + out_offset, sums2, end_band == n_bands)


@register_helper
def _update_best(
    costs: np.ndarray, first_start: int, n_patches: int, length: int, stride: int, best: np.ndarray
) -> None:
    """Update each frame's minimum cost and its start in `best`, with `n_patches` patches from `first_start` on."""
    for half in range(0, _BLOCK_FRAMES, INT16_LANES):
        min_costs = load_vector(best, half)
        starts = load_vector(best, _BLOCK_FRAMES + half)
        for patch in range(n_patches):
            cost = load_vector(costs, patch * _BLOCK_FRAMES + half)
            for lag in range(1, length):
                cost += load_vector(costs, (patch + lag * stride) * _BLOCK_FRAMES + half + lag)
            starts = select_less(cost, min_costs, fill_vector(np.uint16(first_start + patch)), starts)
            min_costs = select_less(cost, min_costs, cost, min_costs)
        store_vector(best, half, min_costs)
        store_vector(best, _BLOCK_FRAMES + half, starts)


@compile_kernel
def search_patches(
    costs: np.ndarray,
    n_costs: int,
    offsets: np.ndarray,
    origins: np.ndarray,
    exemplars: np.ndarray,
    groups: np.ndarray,
    shifts: np.ndarray,
    length: int,
    stride: int,
    packed: np.ndarray,
    shift_indices: np.ndarray,
    workspace: Workspace,
) -> None:
    """Lower ``packed[group, patch]`` to the minimum of ``cost << 16 | start``, and record it in `shift_indices`.

    Each cell's `n_costs` costs start at its entry of `offsets` in the flat `costs`, which are padded by one vector
    at either end. There are three `shifts`.
    """
    patches_per_block = _BLOCK_FRAMES - length + 1
    span = (length - 1) * stride
    sums = workspace.sums
    best = workspace.best
    for block_start in range(0, packed.shape[1], patches_per_block):
        block_end = block_start + _BLOCK_FRAMES
        _fill_table(costs, n_costs, offsets[block_start:block_end], origins[block_start:block_end], workspace)
        for group in range(len(groups)):
            group_start = groups[group, 0]
            group_end = groups[group, 1]
            for offset in range(0, best.size, INT16_LANES):
                store_vector(best, offset, fill_vector(np.uint16(0xFFFF)))
            for first in range(group_start, group_end - span, _CHUNK_EXEMPLARS):
                chunk = exemplars[first : min(first + _CHUNK_EXEMPLARS + span, group_end)]
                _compute_frame_costs(workspace.table_uint16, chunk, shifts, sums)
                for shift in range(3):
                    _update_best(sums[shift], first - group_start, len(chunk) - span, length, stride, best[shift])
            for shift in range(3):
                for frame in range(min(patches_per_block, packed.shape[1] - block_start)):
                    candidate = np.uint32(best[shift, frame]) << 16 | best[shift, _BLOCK_FRAMES + frame]
                    if candidate < packed[group, block_start + frame]:
                        packed[group, block_start + frame] = candidate
                        shift_indices[group, block_start + frame] = shift
