import tracemalloc

import numpy as np
import pytest
from scipy.special import kl_div

import skcompose as sk
from skcompose.solvers import ConvergenceWarning, ConvolutiveCoder, FrameCoder, MultiplicativeCoder, Problem


def build_model(weights, atoms):
    model = np.zeros((len(weights) + atoms.shape[1] - 1, atoms.shape[2]))
    for position, atom in zip(*np.nonzero(weights), strict=True):
        model[position : position + atoms.shape[1]] += weights[position, atom] * atoms[atom]
    return model


def compute_objective(X, weights, atoms, sparsity, band_weights=1.0):
    return np.sum(band_weights * kl_div(X, build_model(weights, atoms))) + np.sum(weights * sparsity)


def flatten_atoms(atoms, n_frames):
    """The same problem as one long frame, with an atom for every (position, atom) pair."""
    last_position = n_frames - atoms.shape[1]
    return np.array(
        [
            np.pad(atom, ((position, last_position - position), (0, 0))).ravel()
            for position in range(last_position + 1)
            for atom in atoms
        ]
    )


def make_problem(seed):
    rng = np.random.default_rng(seed)
    length = rng.integers(1, 6)
    n_bands = rng.integers(2, 12)
    atoms = rng.gamma(1.0, size=(rng.integers(2, 30), length, n_bands))
    return atoms, rng.gamma(2.0, size=(length + rng.integers(0, 15), n_bands)), rng.uniform(0, 5, len(atoms))


@pytest.mark.parametrize("seed", range(12))
def test_objective_matches_optimum_of_flattened_problem(seed):
    atoms, X, sparsity = make_problem(seed)
    best = FrameCoder(flatten_atoms(atoms, len(X)), np.tile(sparsity, len(X) - atoms.shape[1] + 1), tol=1e-4).code(
        X.reshape(1, -1)
    )
    optimum = compute_objective(X, best.toarray().reshape(-1, len(atoms)), atoms, sparsity)
    for tol, rel_tolerance in ((1e-6, 1e-4), (3e-3, 5e-3)):
        weights = ConvolutiveCoder(atoms, sparsity, tol=tol).code(X).toarray()
        assert compute_objective(X, weights, atoms, sparsity) == pytest.approx(optimum, rel=rel_tolerance)


def test_screening_is_within_one_percent_of_optimum_and_below_300_updates():
    recordings = sk.datasets.make_speakers(2, 2, 3)[0]
    *enrollment, X = sk.MelPatcher(n_mels=30).transform(recordings)
    atoms = np.concatenate([mel.patches for mel in enrollment])
    X = X.values[:60] + 0.05
    atoms /= np.linalg.norm(atoms, axis=(1, 2), keepdims=True)
    coder = ConvolutiveCoder(atoms, 1.0)
    assert coder._atoms.basis is not None
    exact = ConvolutiveCoder(atoms, 1.0, tol=1e-5, screen=False)
    screened, best = (compute_objective(X, c.code(X).toarray(), atoms, 1.0) for c in (coder, exact))
    assert best <= screened < 1.01 * best
    assert screened < compute_objective(X, MultiplicativeCoder(atoms, 1.0).code(X), atoms, 1.0)


@pytest.mark.parametrize(
    "make_coder",
    [lambda a: ConvolutiveCoder(a, tol=1e-6), lambda a: MultiplicativeCoder(a, n_iter=3000)],
    ids=["fast", "dense"],
)
def test_band_weights_and_extra_atoms_equal_a_rebuilt_dictionary(make_coder):
    atoms, X, sparsity = make_problem(7)
    band_weights = np.linspace(0, 3, X.shape[1])
    weights = make_coder(atoms[:-2]).code(Problem(X, atoms[-2:], sparsity, band_weights))
    weights = weights if isinstance(weights, np.ndarray) else weights.toarray()
    rebuilt = ConvolutiveCoder(atoms * band_weights, sparsity, tol=1e-6).code(X * band_weights).toarray()
    assert compute_objective(X, weights, atoms, sparsity, band_weights) == pytest.approx(
        compute_objective(X, rebuilt, atoms, sparsity, band_weights), rel=1e-3
    )


def test_silence_zero_atoms_and_extreme_scales():
    atoms, X, _ = make_problem(3)
    atoms[0], X[: len(X) // 2] = 0, 0
    coder = ConvolutiveCoder(atoms, 1.0)
    weights = coder.code(X).toarray()
    assert np.isfinite(compute_objective(X, weights, atoms, 1.0)) and not weights[:, 0].any()
    np.testing.assert_allclose(coder.code(X * 1e-60).toarray() * 1e60, weights, atol=1e-3)
    assert coder.code(0 * X).nnz == 0


def test_memory_does_not_grow_with_frames_times_atoms():
    rng = np.random.default_rng(0)
    coder = ConvolutiveCoder(rng.gamma(1.0, size=(3000, 2, 4)), 1.0, tol=0.5)
    X = rng.gamma(2.0, size=(8000, 4))
    coder.code(X[:10])
    tracemalloc.start()
    coder.code(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 3000 * 4 / 4


def test_warns_at_max_iter_and_rejects_too_few_frames():
    atoms = np.ones((2, 3, 2))
    X = np.ones((5, 2))
    with pytest.warns(ConvergenceWarning):
        ConvolutiveCoder(atoms, max_iter=2).code(X)
    with pytest.raises(ValueError, match="2 frames, fewer than the 3"):
        ConvolutiveCoder(atoms).code(X[:2])


def test_multiplicative_updates_match_reference_and_decrease_objective():
    atoms, X, sparsity = make_problem(7)
    flat = flatten_atoms(atoms, len(X))
    weights, objectives = np.ones(len(flat)), []
    for n_iter in range(1, 8):
        weights *= flat @ (X.ravel() / (weights @ flat)) / (flat.sum(axis=1) + np.resize(sparsity, len(flat)))
        actual = MultiplicativeCoder(atoms, sparsity, n_iter=n_iter).code(X)
        np.testing.assert_allclose(actual.ravel(), weights, rtol=1e-3)
        objectives.append(compute_objective(X, actual, atoms, sparsity))
    assert np.all(np.diff(objectives) < 0)


def assert_batch_equals_single_recordings(device):
    atoms, X, _ = make_problem(7)
    problems = [Problem(X), Problem(np.vstack([X, 9 * X]), atoms[:2] ** 2), Problem(X[: atoms.shape[1]], sparsity=2.0)]
    batch = MultiplicativeCoder(atoms, n_iter=40, device=device).code_batch(problems)
    for weights, problem in zip(batch, problems, strict=True):
        np.testing.assert_allclose(weights, MultiplicativeCoder(atoms, n_iter=40).code(problem), rtol=1e-3, atol=1e-6)


def test_a_padded_batch_equals_single_recordings():
    assert_batch_equals_single_recordings(None)


def test_a_padded_batch_in_pytorch_equals_single_recordings_in_numpy(device):
    assert_batch_equals_single_recordings(device)
