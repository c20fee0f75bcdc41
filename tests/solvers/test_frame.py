import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import kl_div
from sklearn import exceptions

from skcompose.solvers import ConvergenceWarning, FrameCoder


def make_problem(seed, n_atoms=60, n_bands=25, n_frames=6):
    rng = np.random.default_rng(seed)
    return rng.gamma(0.7, size=(n_atoms, n_bands)), rng.gamma(1.5, size=(n_frames, n_bands))


def compute_objectives(X, weights, atoms, sparsity=0.0):
    return kl_div(X, weights @ atoms).sum(axis=1) + (weights * sparsity).sum(axis=1)


def compute_duality_gaps(X, weights, atoms, sparsity=0.0):
    """The duality gap over each frame's sum, in double precision."""
    costs = atoms.sum(axis=1) + sparsity
    sums = X.sum(axis=1)
    dual_correlations = (
        np.divide(X, weights @ atoms, out=np.zeros_like(X), where=X > 0) @ atoms.T / np.maximum(costs, 1e-300)
    )
    return weights @ costs / sums - 1 + np.log(dual_correlations.max(axis=1))


@pytest.mark.parametrize("sparsity", [0.0, 3.0, np.linspace(0, 20, 60)], ids=["none", "number", "per-atom"])
def test_objective_matches_scipy_optimizer(sparsity):
    atoms, X = make_problem(0)
    costs = atoms.sum(axis=1) + sparsity
    expected_weights = []
    for x in X:
        result = minimize(
            lambda w, x=x: (w @ costs - x @ np.log(w @ atoms + 1e-12), costs - atoms @ (x / (w @ atoms + 1e-12))),
            np.full(60, 0.05),
            jac=True,
            bounds=[(0, None)] * 60,
            options={"ftol": 1e-15, "gtol": 1e-10},
        )
        expected_weights.append(result.x)
    weights = FrameCoder(atoms, sparsity, tol=1e-5).code(X).toarray()
    np.testing.assert_allclose(
        compute_objectives(X, weights, atoms, sparsity),
        compute_objectives(X, np.array(expected_weights), atoms, sparsity),
        rtol=1e-5,
    )


@pytest.mark.parametrize("seed", range(30))
def test_duality_gap_is_within_tol_for_random_shapes_and_zeros(seed):
    rng = np.random.default_rng(seed)
    atoms, X = make_problem(seed, rng.integers(1, 400), rng.integers(1, 90))
    atoms *= rng.random(atoms.shape) < rng.choice([0.05, 0.5, 1])
    atoms[0] += 0.01 * ~atoms.any(axis=0)
    X[:, 1:] *= rng.random(X[:, 1:].shape) < rng.choice([0.3, 1])
    atoms, sparsity = (
        np.vstack([atoms, atoms[:3], np.zeros(atoms.shape[1])]),
        rng.choice([0, 2.0]),
    )  # duplicates, and a zero atom
    weights = FrameCoder(atoms, sparsity, tol=1e-3).code(X).toarray()
    assert weights.min() >= 0 and not weights[:, -1].any()
    assert compute_duality_gaps(X, weights, atoms, sparsity).max() < 1.1e-3


def test_zero_frames_and_uncovered_bands_are_ignored():
    atoms, X = make_problem(1)
    atoms[:, 3], X[2] = 0, 0
    weights = FrameCoder(atoms).code(X).toarray()
    assert not weights[2].any()
    X[:, 3] = 0
    np.testing.assert_array_equal(weights, FrameCoder(atoms).code(X).toarray())
    assert FrameCoder(atoms).code(X[:0]).shape == (0, 60)


@pytest.mark.parametrize(("frame_scale", "atom_scale"), [(1e-200, 1), (1e100, 1e-100), (1e-42, 1e-42)])
def test_converges_at_scales_outside_float32_range(frame_scale, atom_scale):
    atoms, X = make_problem(2)
    X[:, 0], atoms[::2, 1] = 1e-30, 1e-44
    weights = FrameCoder(atoms * atom_scale).code(X * frame_scale).toarray() * atom_scale / frame_scale
    assert compute_duality_gaps(X, weights, atoms).max() < 1.1e-3


def test_weights_do_not_depend_on_other_frames():
    atoms, X = make_problem(3, n_frames=150)
    coder = FrameCoder(atoms)
    np.testing.assert_array_equal(coder.code(X).toarray()[140:143], coder.code(X[140:143]).toarray())


def test_converges_for_atoms_closer_than_quantization_error():
    rng = np.random.default_rng(5)
    atoms, X = make_problem(5, n_atoms=10)
    atoms = np.repeat(atoms, 200, axis=0) * rng.lognormal(0, 1e-4, (2000, 25))
    assert compute_duality_gaps(X, FrameCoder(atoms, tol=2e-5).code(X).toarray(), atoms).max() < 2.2e-5


def test_weights_do_not_depend_on_n_jobs():
    atoms, X = make_problem(3, n_frames=700)
    np.testing.assert_array_equal(FrameCoder(atoms).code(X).toarray(), FrameCoder(atoms, n_jobs=2).code(X).toarray())


@pytest.mark.parametrize("category", [ConvergenceWarning, exceptions.ConvergenceWarning], ids=["skcompose", "sklearn"])
def test_warns_at_max_iter(category):
    atoms, X = make_problem(4)
    with pytest.warns(category, match="6 of 6 frames") as records:
        FrameCoder(atoms, max_iter=1).code(X)
    assert records[0].filename == __file__


@pytest.mark.parametrize(
    ("atoms", "sparsity", "X", "message"),
    [
        ([[1, -1]], 0, [[1, 1]], "atoms must be finite and not negative"),
        ([[1, 1]], 0, [[1, np.nan]], "X must be finite"),
        ([[1, 1]], [1, 2], [[1, 1]], "one per atom"),
        ([[1, 1]], -1, [[1, 1]], "sparsity must be finite and not negative"),
        ([[1, 1]], 0, [[1, 1, 1]], "3 bands"),
    ],
)
def test_invalid_input_raises_value_error(atoms, sparsity, X, message):
    with pytest.raises(ValueError, match=message):
        FrameCoder(atoms, sparsity).code(X)
