"""Non-negative sparse coding of single frames."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._parallel import map_parallel
from ._kernels.int16 import build_panels
from ._kernels.passes import PackedAtoms, solve_frames
from ._kernels.rows import find_peak_rows, normalize_rows
from ._problem import (
    Coder,
    Problem,
    check_frames,
    check_non_negative,
    check_positive,
    check_sparsity,
    resolve_problem,
    warn_not_converged,
)

_BLOCK_FRAMES = 256  # per task of a thread; set by hand


class FrameCoder(Coder):
    """Approximate each frame by a sparse non-negative sum of atoms.

    Minimizes ``KL(frame, weights @ atoms) + sparsity @ weights`` for ``weights >= 0``, which is
    equation 6 of Girish et al. with an L1 term, by active-set Newton steps on a working set.

    Parameters
    ----------
    atoms : array of shape (n_atoms, n_bands)
        The dictionary. A band in which every atom is zero is ignored.
    sparsity : float or array of shape (n_atoms,), default=0.0
        The L1 penalty on each weight.
    tol : float, default=1e-3
        A frame has converged when its duality gap, a proven bound on how far its objective lies above
        the optimum, is under `tol` times the frame's sum. The true distance is usually a hundred
        times smaller. Single precision reaches about 1e-5.
    max_iter : int, default=200
        The maximum number of passes over the dictionary. Reaching it raises a `ConvergenceWarning`.
    n_jobs : int, optional
        The number of threads; -1 uses every core. The result does not depend on it.

    Examples
    --------
    >>> coder = FrameCoder([[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]])
    >>> coder.code([[2.0, 6.0, 8.0]]).toarray().round(1)
    array([[2., 6.]])
    """

    def __init__(
        self,
        atoms: ArrayLike,
        sparsity: ArrayLike = 0.0,
        *,
        tol: float = 1e-3,
        max_iter: int = 200,
        n_jobs: int | None = None,
    ) -> None:
        self._atoms = check_non_negative(atoms, "atoms", ("n_atoms", "n_bands"))
        check_positive(tol=tol, max_iter=max_iter)
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.n_atoms, self.n_bands = self._atoms.shape
        self.patch_frames = 1
        self._penalties = check_sparsity(sparsity, self.n_atoms)
        sums = self._atoms.sum(axis=1, dtype=np.float64)
        self._costs = np.where(sums > 0, sums + self._penalties, 1.0)
        rows = normalize_rows(self._atoms, self._costs)
        panels = build_panels(rows)
        row_sums = np.zeros_like(panels.scales)
        row_sums[: self.n_atoms] = sums / self._costs
        peak_atoms = find_peak_rows(rows)
        self._packed = PackedAtoms(rows, row_sums, peak_atoms, panels, build_panels(np.sqrt(rows)))
        self._is_covered = rows[peak_atoms, np.arange(len(peak_atoms))][: self.n_bands] > 0

    def code(self, X: ArrayLike | Problem) -> sparse.csr_array:
        """Find the weights of each frame.

        Parameters
        ----------
        X : array of shape (n_frames, n_bands), or Problem
            A `Problem` changes the dictionary, which is then prepared again for that call.

        Returns
        -------
        scipy.sparse.csr_array of shape (n_frames, n_atoms)
        """
        if isinstance(X, Problem):
            frames, extra_atoms, penalties, band_weights = resolve_problem(X, self, self._penalties)
            atoms = np.concatenate([self._atoms, extra_atoms[:, 0]], dtype=self._atoms.dtype) * band_weights
            coder = FrameCoder(atoms, penalties, tol=self.tol, max_iter=self.max_iter, n_jobs=self.n_jobs)
            return coder.code(frames * band_weights)
        frames = check_frames(X, self.n_bands)
        blocks = [frames[start : start + _BLOCK_FRAMES] for start in range(0, max(len(frames), 1), _BLOCK_FRAMES)]
        weights, failure_counts = zip(*map_parallel(self._encode_block, blocks, self.n_jobs, local=True), strict=True)
        if sum(failure_counts):
            warn_not_converged(
                f"{sum(failure_counts)} of {len(frames)} frames did not reach tol={self.tol} "
                f"in max_iter={self.max_iter} passes."
            )
        return weights[0] if len(weights) == 1 else sparse.vstack(weights, format="csr")

    def _encode_block(self, block: np.ndarray) -> tuple[sparse.csr_array, int]:
        """Return the weights of the frames in `block`, and the number of frames that did not converge."""
        block = block * self._is_covered
        sums = block.sum(axis=1, dtype=np.float64)
        is_nonzero = sums > 0
        frames = normalize_rows(block[is_nonzero], sums[is_nonzero])
        (indices, weights, sizes), failure_count = solve_frames(self._packed, frames, self.tol, self.max_iter)

        is_used = np.arange(indices.shape[1]) < sizes[:, None]
        rows = np.repeat(np.flatnonzero(is_nonzero), sizes)
        columns = indices[is_used]
        values = weights[is_used] * sums[rows] / self._costs[columns]
        return sparse.csr_array((values, (rows, columns)), shape=(len(block), self.n_atoms)), failure_count
