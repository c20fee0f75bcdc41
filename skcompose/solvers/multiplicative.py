"""The papers' multiplicative updates, written once against the array API."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, to_device
from numpy.typing import ArrayLike

from ._problem import Coder, Problem, check_device, check_patches, check_positive, check_sparsity, resolve_problem

Array = Any  # of any array API library


def _sum_patches(patches: Array, patch_frames: int) -> Array:
    """Overlap and add `patches` of shape (n_recordings, n_positions, patch_frames * n_bands), as in equation 1."""
    xp = array_namespace(patches)
    n_recordings, n_positions, patch_size = patches.shape
    n_bands = patch_size // patch_frames
    patches = xp.reshape(patches, (n_recordings, n_positions, patch_frames, n_bands))
    model = xp.zeros(
        (n_recordings, n_positions + patch_frames - 1, n_bands), dtype=patches.dtype, device=device(patches)
    )
    for lag in range(patch_frames):
        model[:, lag : lag + n_positions, :] += patches[:, :, lag, :]
    return model


def multiplicative_updates(data: Array, atoms: Array, extra: Array, costs: Array, weights: Array, n_iter: int) -> Array:
    """Lower equation 2 of Hurmalainen et al. for a batch of recordings, and return the new `weights`.

    `data` has shape (n_recordings, n_frames, n_bands). The flat `atoms` are shared, and the `extra` atoms belong to
    one recording each. `costs` are the atoms' sums plus their penalties. Weights that start at zero stay there.
    """
    xp = array_namespace(data, atoms, extra, costs, weights)
    n_positions = weights.shape[1]
    patch_frames = data.shape[1] - n_positions + 1
    floor = 1e-16 * xp.astype(weights > 0, weights.dtype)  # Denormal numbers are slow.
    shared, private = (..., slice(atoms.shape[0])), (..., slice(atoms.shape[0], None))
    shared_weights, extra_weights = weights[shared], weights[private]
    for _ in range(n_iter):
        ratio = data / (_sum_patches(shared_weights @ atoms + extra_weights @ extra, patch_frames) + 1e-20)
        patches = xp.concat([ratio[:, lag : lag + n_positions, :] for lag in range(patch_frames)], axis=2)
        shared_weights = xp.maximum(shared_weights * (patches @ atoms.mT) / costs[shared], floor[shared])
        extra_weights = xp.maximum(extra_weights * (patches @ extra.mT) / costs[private], floor[private])
    return xp.concat([shared_weights, extra_weights], axis=2)


class MultiplicativeCoder(Coder):
    """Dense multiplicative updates for the objective of `FrameCoder` or `ConvolutiveCoder`.

    It reproduces the second paper's recipe exactly. On a CPU it is hundreds of times slower than those coders, and
    on a GPU `BatchedCoder` needs far less arithmetic.

    Parameters
    ----------
    atoms : array of shape (n_atoms, n_bands) or (n_atoms, patch_frames, n_bands)
    sparsity : float or array of shape (n_atoms,), default=0.0
        The L1 penalty on each weight.
    n_iter : int, default=300
        The number of updates.
    device : str, optional
        A PyTorch device such as ``"cuda"``. None computes with NumPy.

    Examples
    --------
    >>> MultiplicativeCoder([[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]]).code([[2.0, 6.0, 8.0]]).round(1)
    array([[2., 6.]])
    """

    def __init__(
        self, atoms: ArrayLike, sparsity: ArrayLike = 0.0, *, n_iter: int = 300, device: str | None = None
    ) -> None:
        patches = check_patches(atoms)
        check_positive(n_iter=n_iter)
        self.n_iter = n_iter
        self.device = device
        self.n_atoms, self.patch_frames, self.n_bands = patches.shape
        self._penalties = check_sparsity(sparsity, self.n_atoms)
        self._band_sums = patches.sum(axis=1)
        self._atoms = self._copy_to_device(patches.reshape(self.n_atoms, -1))

    def _copy_to_device(self, values: np.ndarray) -> Array:
        values = np.array(values, np.float32)
        if self.device is None:
            return values
        check_device(self.device)
        import torch

        return torch.asarray(values, device=self.device)

    def code(self, X: ArrayLike | Problem) -> np.ndarray:
        """Find the weight of each atom at each position.

        Parameters
        ----------
        X : array of shape (n_frames, n_bands), or Problem

        Returns
        -------
        ndarray of shape (n_frames - patch_frames + 1, n_atoms)
        """
        return self.code_batch([X])[0]

    def code_batch(self, problems: Sequence[ArrayLike | Problem]) -> list[np.ndarray]:
        """Apply `code` to several recordings in one set of matrix products. Each remains a separate problem.

        Parameters
        ----------
        problems : sequence of arrays of shape (n_frames, n_bands), or of Problem

        Returns
        -------
        list of ndarray of shape (n_frames - patch_frames + 1, n_atoms)
        """
        resolved = [resolve_problem(problem, self, self._penalties) for problem in problems]
        if not resolved:
            return []
        n_frames, n_extra = (max(len(fields[i]) for fields in resolved) for i in (0, 1))
        data = np.zeros((len(resolved), n_frames, self.n_bands), np.float32)
        extra = np.zeros((len(resolved), n_extra, self.patch_frames * self.n_bands), np.float32)
        weights = np.zeros((len(resolved), n_frames - self.patch_frames + 1, self.n_atoms + n_extra), np.float32)
        costs = np.ones_like(weights[:, :1])
        scales = []
        regions = []
        for i, (frames, extra_atoms, penalties, band_weights) in enumerate(resolved):
            band_sums = np.vstack([self._band_sums, extra_atoms.sum(axis=1)])
            scales.append(frames.mean(dtype=np.float64) or 1.0)
            data[i, : len(frames)] = frames / scales[i] * band_weights * band_sums.any(axis=0)
            extra[i, : len(extra_atoms)] = extra_atoms.reshape(-1, extra.shape[2])
            costs[i, 0, : len(penalties)] = np.maximum(band_sums @ band_weights + penalties, 1e-20)
            regions.append((i, slice(len(frames) - self.patch_frames + 1), slice(len(penalties))))
            weights[regions[i]] = band_sums.any(axis=1)
        data, extra, costs, weights = map(self._copy_to_device, (data, extra, costs, weights))
        solution = np.asarray(
            to_device(multiplicative_updates(data, self._atoms, extra, costs, weights, self.n_iter), "cpu")
        )
        return [solution[region] * np.float64(scale) for region, scale in zip(regions, scales, strict=True)]
