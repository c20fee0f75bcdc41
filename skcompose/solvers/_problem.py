"""The protocol, the problem type and the input validation that all coders share."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

PATCH_AXES = ("n_atoms", "patch_frames", "n_bands")


class Problem(NamedTuple):
    """One recording to code, with whatever it changes in the coder's objective.

    Attributes
    ----------
    X : array of shape (n_frames, n_bands)
    extra_atoms : array, optional
        More atoms for this recording alone, such as its own noise. Their weights come last.
    sparsity : float or array, optional
        Replaces the coder's penalty. An array also covers the extra atoms.
    band_weights : array of shape (n_bands,), optional
        Multiplies each band's divergence. Zero ignores a band.
    """

    X: np.ndarray
    extra_atoms: np.ndarray | None = None
    sparsity: float | np.ndarray | None = None
    band_weights: np.ndarray | None = None


@runtime_checkable
class Coder(Protocol):
    """The protocol of every coder: it holds a dictionary, and codes arrays or problems on it.

    Weights are a ``scipy.sparse.csr_array``, except that `MultiplicativeCoder` returns a dense array.

    Parameters
    ----------
    atoms : array
        The dictionary, with one atom per entry of the first axis.
    sparsity : float or array of shape (n_atoms,), default=0.0
        The L1 penalty on each weight.

    Attributes
    ----------
    n_atoms, patch_frames, n_bands : int
        The shape of the dictionary.
    """

    n_atoms: int
    patch_frames: int
    n_bands: int

    @abstractmethod
    def __init__(self, atoms: ArrayLike, sparsity: ArrayLike = 0.0) -> None: ...

    @abstractmethod
    def code(self, X: ArrayLike | Problem) -> Any:
        """Find the weight of each atom at each position.

        Parameters
        ----------
        X : array of shape (n_frames, n_bands), or Problem

        Returns
        -------
        array of shape (n_frames - patch_frames + 1, n_atoms + n_extra_atoms)
        """

    def code_batch(self, problems: Sequence[ArrayLike | Problem]) -> list[Any]:
        """Apply `code` to several recordings, each of which is a separate problem.

        Parameters
        ----------
        problems : sequence of arrays of shape (n_frames, n_bands), or of Problem

        Returns
        -------
        list of arrays of shape (n_frames - patch_frames + 1, n_atoms + n_extra_atoms)
        """
        return [self.code(problem) for problem in problems]


def warn_not_converged(message: str) -> None:
    """Issue a `ConvergenceWarning` that points at the caller of a coder's `code` method."""
    from .._convergence import ConvergenceWarning

    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def check_non_negative(values: ArrayLike, name: str, axes: tuple[str, ...]) -> np.ndarray:
    """Return `values` as a floating-point array, after checking that it has `axes` and is finite and non-negative."""
    array = np.asarray(values)
    if array.dtype != np.float32:
        array = array.astype(np.float64)
    if array.ndim != len(axes) or 0 in array.shape[1:]:
        raise ValueError(f"{name} must have shape ({', '.join(axes)}); got shape {array.shape}.")
    if array.size and not (array.min() >= 0 and np.isfinite(array.max())):
        raise ValueError(f"{name} must be finite and not negative; got values from {array.min()} to {array.max()}.")
    return array


def check_patches(atoms: ArrayLike, name: str = "atoms") -> np.ndarray:
    """Return `atoms` with the axes `PATCH_AXES`. A two-dimensional array holds atoms of one frame."""
    array = np.asarray(atoms)
    return check_non_negative(array[:, None] if array.ndim == 2 else array, name, PATCH_AXES)


def check_frames(X: ArrayLike, n_bands: int) -> np.ndarray:
    """Return `X` as a non-negative array of shape (n_frames, n_bands)."""
    frames = check_non_negative(X, "X", ("n_frames", "n_bands"))
    if frames.shape[1] != n_bands:
        raise ValueError(f"X has {frames.shape[1]} bands, but the atoms have {n_bands}.")
    return frames


def check_sparsity(sparsity: ArrayLike, n_atoms: int) -> np.ndarray:
    """Return `sparsity` as one L1 penalty per atom."""
    if n_atoms == 0:
        raise ValueError("atoms must hold at least one atom; got n_atoms=0.")
    penalties = np.asarray(sparsity, np.float64)
    if penalties.shape not in ((), (n_atoms,)):
        raise ValueError(f"sparsity must be a number or one per atom ({n_atoms}); got shape {penalties.shape}.")
    return check_non_negative(np.broadcast_to(penalties, (n_atoms,)), "sparsity", ("n_atoms",))


def check_positive(**parameters: float) -> None:
    """Raise ValueError unless `tol` is above 0 and every other parameter, which is a count, is at least 1."""
    for name, value in parameters.items():
        if not (value > 0 if name == "tol" else value >= 1):
            raise ValueError(f"{name} must be {'above 0' if name == 'tol' else 'at least 1'}; got {name}={value!r}.")


def check_device(device: str) -> None:
    """Raise an error that names the cause if PyTorch, or the CUDA GPU that `device` names, is unavailable."""
    try:
        import torch
    except ImportError as error:
        raise ImportError(f"device={device!r} needs PyTorch: install skcompose's 'gpu' extra.") from error
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise ValueError(f"device={device!r} needs a CUDA GPU, but PyTorch finds no CUDA GPU.")


def resolve_problem(
    X: ArrayLike | Problem, coder: Coder, default_penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the validated frames, extra atoms, penalties and band weights of `X`, with the defaults filled in."""
    problem = X if isinstance(X, Problem) else Problem(np.asarray(X))
    patch_shape = coder.patch_frames, coder.n_bands
    frames = check_frames(problem.X, coder.n_bands)
    if len(frames) < coder.patch_frames:
        raise ValueError(f"X has {len(frames)} frames, fewer than the {coder.patch_frames} of one atom.")
    extra_atoms = np.zeros((0, *patch_shape)) if problem.extra_atoms is None else problem.extra_atoms
    extra_atoms = check_patches(extra_atoms, "extra_atoms")
    if extra_atoms.shape[1:] != patch_shape:
        raise ValueError(f"extra_atoms have shape {extra_atoms.shape[1:]} each, but the atoms {patch_shape}.")
    if problem.sparsity is None:
        penalties = np.append(default_penalties, np.full(len(extra_atoms), default_penalties.mean()))
    else:
        penalties = check_sparsity(problem.sparsity, coder.n_atoms + len(extra_atoms))
    band_weights = np.ones(coder.n_bands) if problem.band_weights is None else problem.band_weights
    if np.shape(band_weights) != (coder.n_bands,):
        raise ValueError(f"band_weights must have shape ({coder.n_bands},); got shape {np.shape(band_weights)}.")
    return frames, extra_atoms, penalties, check_non_negative(band_weights, "band_weights", ("n_bands",))
