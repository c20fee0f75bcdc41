"""The one-atom limit of sparse coding: the best single exemplar for each patch, under any cost per cell.

Exemplars are quantized to a few dozen levels, so a frame's cost against all of them is a sum of lookup-table rows.
Those sums are exact integers, and are computed for 64 frames at a time.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ._kernels.simd import VECTOR_BYTES
from ._kernels.table import BANDS_PER_BYTE_SUM, NO_MATCH, allocate_workspace, search_patches

MAX_COST = 255 // BANDS_PER_BYTE_SUM  # so that their sum fits in a byte
MAX_GROUP_SIZE = 1 << 16  # exemplars; a cost and a start index share 32 bits


class Matches(NamedTuple):
    """The best exemplar of each group for each patch. All fields have shape (n_groups, n_patches)."""

    costs: np.ndarray  # infinite where a group has no whole patch
    starts: np.ndarray  # the row of `exemplars` at which the patch starts
    shifts: np.ndarray


class CostTable:
    """A padded buffer for `costs`: bytes of shape (n_bands, n_observed_levels, n_model_levels), up to `MAX_COST`."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        n_bands, n_observed, n_costs = shape
        self.n_padding_bands = -n_bands % BANDS_PER_BYTE_SUM  # Their costs are zero.
        self.buffer = np.zeros((n_bands + self.n_padding_bands) * n_observed * n_costs + 2 * VECTOR_BYTES, np.uint8)
        self.costs = self.buffer[VECTOR_BYTES : VECTOR_BYTES + n_bands * n_observed * n_costs].reshape(shape)


def match_exemplars(
    table: CostTable,
    observed: np.ndarray,
    origins: np.ndarray,
    exemplars: np.ndarray,
    groups: np.ndarray,
    shifts: np.ndarray,
    *,
    length: int,
    stride: int = 1,
) -> Matches:
    """Find the exemplar patch and shift of minimum cost in each group, for every observed patch.

    Frame `t` costs ``costs[band, observed[t, band], origins[t, band] + exemplars[k, band] + shift]``
    against exemplar `k`, summed over bands; the last index is clipped. A patch sums `length`
    frames against every `stride`-th exemplar, and its cost must stay under 65535.

    Parameters
    ----------
    table : CostTable
    observed, origins : integer arrays of shape (n_frames, n_bands)
    exemplars : uint8 array of shape (n_exemplars, n_bands)
        Their highest level plus the range of `shifts` must be under 64.
    groups : integer array of shape (n_groups, 2)
        The first row and the end row of each group of exemplars.
    shifts : integer array of shape (3,)
    """
    n_bands, n_observed, n_costs = table.costs.shape
    if (max_cost := table.costs.max(initial=0)) > MAX_COST:
        raise ValueError(f"table.costs must be at most {MAX_COST}; got {max_cost}.")
    if not exemplars.shape[1] == observed.shape[1] == n_bands:
        raise ValueError(
            f"exemplars and observed must have the {n_bands} bands of table; "
            f"got {exemplars.shape[1]} and {observed.shape[1]}."
        )
    if n_padding := table.n_padding_bands:
        observed, origins, exemplars = (np.pad(x, ((0, 0), (0, n_padding))) for x in (observed, origins, exemplars))
    min_shift = min(shifts)
    relative_shifts = np.array(shifts, np.intp).reshape(3) - min_shift
    if (n_levels := int(exemplars.max(initial=0)) + relative_shifts.max() + 1) > VECTOR_BYTES:
        raise ValueError(f"exemplars and shifts must span at most {VECTOR_BYTES} levels; got {n_levels}.")
    offsets = VECTOR_BYTES + (np.arange(n_bands + n_padding) * n_observed + observed) * n_costs
    offsets, origins = np.ascontiguousarray(offsets, np.intp), np.ascontiguousarray(origins + min_shift, np.int16)
    groups = np.array(groups, np.intp)
    packed = np.full((len(groups), len(observed) - length + 1), NO_MATCH, np.uint32)
    shift_indices = np.zeros(packed.shape, np.intp)
    inputs = table.buffer, n_costs, offsets, origins, np.require(exemplars, np.uint8, ["C", "W"]), groups
    workspace = allocate_workspace(n_bands + n_padding, length, stride)
    search_patches(*inputs, relative_shifts, length, stride, packed, shift_indices, workspace)
    is_matched = packed != NO_MATCH
    starts = np.where(is_matched, groups[:, :1] + (packed & 0xFFFF), 0)
    return Matches(np.where(is_matched, packed >> 16, np.inf), starts, relative_shifts[shift_indices] + min_shift)
