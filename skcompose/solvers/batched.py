"""Non-negative sparse coding of many recordings at once, on a GPU."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ._problem import Coder, Problem, check_device, check_patches, check_positive, check_sparsity, resolve_problem

ResolvedProblem = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

# Dense weights plus gathered atoms in one batch. Set by hand, for a peak of a few GB of device memory.
_MAX_BATCH_ELEMENTS = 1 << 29
_AXIS_MULTIPLE = 8  # Tensor cores need rows of a multiple of 16 bytes.


def _round_up(count: int, multiple: int = _AXIS_MULTIPLE) -> int:
    return -(-count // multiple) * multiple


class BatchedCoder(Coder):
    """Minimize the objective of `FrameCoder` or `ConvolutiveCoder` for a batch of recordings, in PyTorch.

    A few multiplicative updates on all atoms choose a working set for every 64 positions. Each round then runs
    20 multiplicative updates with Nesterov's momentum on the working sets, and replaces their weakest atoms by
    those with the most negative gradient. The number of rounds is fixed, and there is no convergence test. At the
    papers' sizes, the defaults come within 1% of the CPU coders' objectives.

    Recordings in a batch are separate problems. However, a device may round differently for another batch shape,
    and then finds different weights with nearly the same objective. Device memory grows with ``n_frames * n_atoms``
    of the longest recording; `code_batch` splits a long list itself.

    Parameters
    ----------
    atoms : array of shape (n_atoms, n_bands) or (n_atoms, patch_frames, n_bands)
    sparsity : float or array of shape (n_atoms,), default=0.0
        The L1 penalty on each weight.
    device : str, default="cuda"
        A PyTorch device.
    n_rounds : int, default=8
        More rounds come closer to the optimum.
    working_set_size : int, optional
        The most atoms in use within 64 positions. The default is ``max(256, 3072 // patch_frames)``.
    dtype : {"bfloat16", "float32"}, optional
        The precision of the matrix products. The default is bfloat16 on a CUDA GPU that has it, else float32.
    """

    def __init__(
        self,
        atoms: ArrayLike,
        sparsity: ArrayLike = 0.0,
        *,
        device: str = "cuda",
        n_rounds: int = 8,
        working_set_size: int | None = None,
        dtype: str | None = None,
    ) -> None:
        patches = check_patches(atoms)
        self.n_atoms, self.patch_frames, self.n_bands = patches.shape
        self._penalties = check_sparsity(sparsity, self.n_atoms)
        if working_set_size is None:
            working_set_size = max(256, 3072 // self.patch_frames)
        check_positive(n_rounds=n_rounds, working_set_size=working_set_size)
        if dtype not in (None, "bfloat16", "float32"):
            raise ValueError(f"dtype must be 'bfloat16', 'float32' or None; got dtype={dtype!r}.")
        check_device(device)
        from ._torch_updates import normalize_atoms, torch

        has_bfloat16 = device.startswith("cuda") and torch.cuda.get_device_capability(device)[0] >= 8
        self.dtype = dtype or ("bfloat16" if has_bfloat16 else "float32")
        self.device = device
        self.n_rounds = n_rounds
        self.working_set_size = _round_up(working_set_size)
        padding = (0, -self.n_bands % _AXIS_MULTIPLE, 0, 0, 0, -self.n_atoms % _AXIS_MULTIPLE)
        padded_atoms = torch.nn.functional.pad(self._copy_to_device(patches), padding)
        self._dictionary = normalize_atoms(padded_atoms, getattr(torch, self.dtype))

    def code(self, X: ArrayLike | Problem) -> sparse.csr_array:
        """Find the weight of each atom at each position. `code_batch` is much faster per recording.

        Parameters
        ----------
        X : array of shape (n_frames, n_bands), or Problem

        Returns
        -------
        scipy.sparse.csr_array of shape (n_frames - patch_frames + 1, n_atoms)
        """
        return self.code_batch([X])[0]

    def code_batch(self, problems: Sequence[ArrayLike | Problem]) -> list[sparse.csr_array]:
        """Apply `code` to several recordings of any lengths, in one set of matrix products.

        Parameters
        ----------
        problems : sequence of arrays of shape (n_frames, n_bands), or of Problem

        Returns
        -------
        list of scipy.sparse.csr_array of shape (n_frames - patch_frames + 1, n_atoms)
        """
        return [weights for batch in self._iter_batches(problems) for weights in self._solve_batch(batch)]

    def _copy_to_device(self, values: np.ndarray, dtype: type = np.float32) -> Any:
        import torch

        return torch.tensor(np.ascontiguousarray(values, dtype), device=self.device)

    def _iter_batches(self, problems: Sequence[ArrayLike | Problem]) -> Iterator[list[ResolvedProblem]]:
        """Yield consecutive validated problems, as many at a time as `_MAX_BATCH_ELEMENTS` allows."""
        from ._torch_updates import BLOCK_SIZE

        batch: list[ResolvedProblem] = []
        block_count = max_extra_count = 0
        for problem in problems:
            frames, extra_atoms, *_ = resolved = resolve_problem(problem, self, self._penalties)
            new_block_count = -(-len(frames) // BLOCK_SIZE)
            max_extra_count = max(max_extra_count, len(extra_atoms))
            atom_count = self.n_atoms + max_extra_count
            gathered_count = min(self.working_set_size, atom_count) + max_extra_count + 2 * BLOCK_SIZE
            block_elements = BLOCK_SIZE * atom_count + gathered_count * self.patch_frames * self.n_bands
            if batch and (block_count + new_block_count) * block_elements > _MAX_BATCH_ELEMENTS:
                yield batch
                batch, block_count, max_extra_count = [], 0, len(extra_atoms)
            batch.append(resolved)
            block_count += new_block_count
        if batch:
            yield batch

    def _solve_batch(self, problems: list[ResolvedProblem]) -> Iterator[sparse.csr_array]:
        """Pack `problems` into one `Batch`, solve it on the device, and yield each problem's weights."""
        from ._torch_updates import BLOCK_SIZE, Batch, BatchSolver, torch

        block_counts = [-(-len(problem[0]) // BLOCK_SIZE) for problem in problems]
        first_rows = BLOCK_SIZE * np.cumsum([0, *block_counts])
        n_shared, n_bands = _round_up(self.n_atoms), _round_up(self.n_bands)
        n_extra = _round_up(max(1, *(len(problem[1]) for problem in problems)))
        data = np.zeros((first_rows[-1], n_bands), np.float32)
        is_position = np.zeros(first_rows[-1], np.float32)
        band_weights = np.zeros((len(problems), n_bands), np.float32)
        penalties = np.zeros((len(problems), n_shared + n_extra), np.float32)
        extra_shape = len(problems), n_extra, self.patch_frames, n_bands
        extra_atoms = torch.zeros(extra_shape, dtype=torch.float32, device=self.device)
        scales = []
        for index, (frames, atoms, atom_penalties, weights) in enumerate(problems):
            # Dividing the data by its mean and the objective by the largest band weight keeps both near 1.
            max_weight = weights.max() or 1.0
            weighted_frames = frames * (weights / max_weight).astype(frames.dtype)
            scales.append(weighted_frames.mean(dtype=np.float64) or 1.0)
            data[first_rows[index] :][: len(frames), : self.n_bands] = weighted_frames / scales[index]
            is_position[first_rows[index] :][: len(frames) - self.patch_frames + 1] = 1
            band_weights[index, : self.n_bands] = weights / max_weight
            penalties[index, : self.n_atoms] = atom_penalties[: self.n_atoms] / max_weight
            penalties[index, n_shared : n_shared + len(atoms)] = atom_penalties[self.n_atoms :] / max_weight
            extra_atoms[index, : len(atoms), :, : self.n_bands] = self._copy_to_device(atoms)
        batch = Batch(
            self._copy_to_device(data).view(-1, BLOCK_SIZE, n_bands),
            self._copy_to_device(is_position).view(-1, BLOCK_SIZE, 1),
            self._copy_to_device(np.repeat(np.arange(len(problems)), block_counts), np.int64),
            self._copy_to_device(band_weights),
            extra_atoms,
            self._copy_to_device(penalties),
        )
        solution = BatchSolver(batch, *self._dictionary).solve_batch(self.working_set_size, self.n_rounds)
        values, columns, row_sizes = (tensor.cpu().numpy() for tensor in solution)
        columns[columns >= n_shared] -= n_shared - self.n_atoms
        row_offsets = np.append(0, row_sizes.cumsum())
        for (frames, _, atom_penalties, _), first_row, scale in zip(problems, first_rows, scales, strict=False):
            offsets = row_offsets[first_row : first_row + len(frames) - self.patch_frames + 2]
            entries = slice(offsets[0], offsets[-1])
            matrix = values[entries] * np.float64(scale), columns[entries], offsets - offsets[0]
            yield sparse.csr_array(matrix, shape=(len(offsets) - 1, len(atom_penalties)))
