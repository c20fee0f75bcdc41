"""Non-negative sparse coding with atoms that span several frames."""

from __future__ import annotations

from numpy.typing import ArrayLike
from scipy import sparse

from .._parallel import limit_blas_threads
from ._kernels.pairs import WorkingSet
from ._kernels.patches import PackedPatches
from ._problem import (
    PATCH_AXES,
    Coder,
    Problem,
    check_non_negative,
    check_positive,
    check_sparsity,
    resolve_problem,
    warn_not_converged,
)


class ConvolutiveCoder(Coder):
    """Approximate a spectrogram by a sparse non-negative sum of patches, each at any position.

    Minimizes ``KL(X, model) + sum(weights @ sparsity)`` for ``weights >= 0``, where the model adds
    each weighted atom at its position: equations 1 and 2 of Hurmalainen et al. Each pass screens
    every (position, atom) pair with a low-rank copy of the dictionary, checks the best exactly,
    and runs coordinate descent on those in use. Memory grows with the frames, not frames x atoms.

    Parameters
    ----------
    atoms : array of shape (n_atoms, patch_frames, n_bands)
    sparsity : float or array of shape (n_atoms,), default=0.0
        The L1 penalty on each weight.
    tol : float, default=3e-3
        Stop when a pass changes the objective by less than this fraction.
    max_iter : int, default=200
        The maximum number of passes. Reaching it raises a `ConvergenceWarning`.
    screen : bool, default=True
        False ranks the pairs with the whole dictionary. With a small `tol` that reaches the optimum,
        which the low-rank copy misses by a few parts in a thousand. Small dictionaries get no copy.

    Examples
    --------
    >>> rise, fall = [[1.0, 0.0], [0.0, 1.0]], [[0.0, 1.0], [1.0, 0.0]]
    >>> ConvolutiveCoder([rise, fall]).code([[0.0, 0.0], [3.0, 0.0], [0.0, 3.0]]).toarray().round(2)
    array([[0., 0.],
           [3., 0.]])
    """

    def __init__(
        self,
        atoms: ArrayLike,
        sparsity: ArrayLike = 0.0,
        *,
        tol: float = 3e-3,
        max_iter: int = 200,
        screen: bool = True,
    ) -> None:
        patches = check_non_negative(atoms, "atoms", PATCH_AXES)
        check_positive(tol=tol, max_iter=max_iter)
        self.tol = tol
        self.max_iter = max_iter
        self.n_atoms, self.patch_frames, self.n_bands = patches.shape
        self._penalties = check_sparsity(sparsity, self.n_atoms)
        with limit_blas_threads():
            self._atoms = PackedPatches(patches, low_rank=screen)

    def code(self, X: ArrayLike | Problem) -> sparse.csr_array:
        """Find the weight of each atom at each position.

        Parameters
        ----------
        X : array of shape (n_frames, n_bands), or Problem

        Returns
        -------
        scipy.sparse.csr_array of shape (n_frames - patch_frames + 1, n_atoms)
        """
        frames, extra_atoms, penalties, band_weights = resolve_problem(X, self, self._penalties)
        pairs = WorkingSet(frames, self.patch_frames, self._atoms, PackedPatches(extra_atoms), penalties, band_weights)
        with limit_blas_threads():
            if not pairs.run_passes(self.tol, self.max_iter):
                message = f"The objective changed by more than tol={self.tol} after max_iter={self.max_iter} passes."
                warn_not_converged(message)
        return pairs.to_csr()
