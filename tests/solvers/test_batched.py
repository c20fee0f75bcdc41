"""`BatchedCoder` against the CPU coders' objectives, on CPU tensors and on a CUDA GPU if there is one."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import kl_div

import skcompose as sk
from skcompose.solvers import BatchedCoder, Coder, ConvolutiveCoder, FrameCoder, MultiplicativeCoder, Problem, batched


def compute_objective(problem, atoms, weights):
    """Return the objective of `weights` in double precision, for a `problem` that gives its own sparsity."""
    atoms = atoms if problem.extra_atoms is None else np.concatenate([atoms, problem.extra_atoms])
    weights = weights.toarray() if sparse.issparse(weights) else weights
    assert weights.shape == (len(problem.X) - atoms.shape[1] + 1, len(atoms)) and weights.min() >= 0
    model = np.zeros(problem.X.shape)
    for lag in range(atoms.shape[1]):
        model[lag : lag + len(weights)] += weights @ atoms[:, lag]
    band_weights = np.ones(atoms.shape[2]) if problem.band_weights is None else problem.band_weights
    is_used = band_weights > 0
    return np.sum(kl_div(problem.X, model)[:, is_used] @ band_weights[is_used]) + np.sum(weights * problem.sparsity)


def make_problems(seed, patch_frames):
    """Return random atoms, and problems of several lengths with and without extra atoms and band weights."""
    rng = np.random.default_rng(seed)
    n_atoms, n_bands = rng.integers(5, 40), rng.integers(10, 20)
    atoms = rng.gamma(1.0, size=(n_atoms, patch_frames, n_bands))
    problems = []
    for n_frames, n_extra in ((patch_frames, 0), (64, 11), (130, 3)):
        X = rng.gamma(2.0, size=(n_frames, n_bands)) * 10.0 ** rng.integers(-6, 6)
        extra_atoms = rng.gamma(1.0, size=(n_extra, patch_frames, n_bands)) if n_extra else None
        band_weights = np.linspace(0, 3, n_bands) if n_extra == 3 else None
        problems.append(Problem(X, extra_atoms, rng.uniform(0, 5, n_atoms + n_extra), band_weights))
    return atoms, problems


def make_reference_coder(atoms):
    return FrameCoder(atoms[:, 0], tol=1e-4) if atoms.shape[1] == 1 else ConvolutiveCoder(atoms, tol=1e-5, screen=False)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("seed", "patch_frames"), list(enumerate([1, 1, 2, 5, 9])))
def test_mixed_batch_is_within_one_percent_of_cpu_objectives(device, seed, patch_frames, dtype):
    atoms, problems = make_problems(seed, patch_frames)
    solutions = BatchedCoder(atoms, device=device, dtype=dtype).code_batch(problems)
    for problem, weights in zip(problems, solutions, strict=True):
        expected = compute_objective(problem, atoms, make_reference_coder(atoms).code(problem))
        assert compute_objective(problem, atoms, weights) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("patch_frames", "working_set_size", "dtype"), [(25, 128, "float32"), (1, 256, "bfloat16")])
def test_working_sets_reach_cpu_objective_on_speech(device, patch_frames, working_set_size, dtype):
    *enrollment, recording = sk.MelPatcher(n_mels=16).transform(sk.datasets.make_speakers(2, 3, 3)[0])
    frames = np.concatenate([spectrogram.values for spectrogram in enrollment]) + 0.01
    atoms = np.lib.stride_tricks.sliding_window_view(frames, patch_frames, axis=0).transpose(0, 2, 1)
    atoms = atoms / np.linalg.norm(atoms, axis=(1, 2), keepdims=True)
    assert len(atoms) > 3 * working_set_size
    problem = Problem(recording.values[:100] + 0.05, sparsity=0.1 * atoms.sum(axis=(1, 2)).mean())
    expected = compute_objective(problem, atoms, make_reference_coder(atoms).code(problem))
    options = {"device": device, "working_set_size": working_set_size, "dtype": dtype}
    one_round, default = (
        compute_objective(problem, atoms, BatchedCoder(atoms, **options, **rounds).code(problem))
        for rounds in ({"n_rounds": 1}, {})
    )
    assert default == pytest.approx(expected, rel=0.01) and default < one_round


def test_weights_do_not_depend_on_batch_or_its_splitting(device, monkeypatch):
    atoms, problems = make_problems(7, 4)
    coder = BatchedCoder(atoms, device=device, dtype="float32", n_rounds=2, working_set_size=16)
    together = coder.code_batch(problems)
    monkeypatch.setattr(batched, "_MAX_BATCH_ELEMENTS", 1)
    assert [len(batch) for batch in coder._iter_batches(problems)] == [1, 1, 1]
    for expected, weights in zip(together, coder.code_batch(problems), strict=True):
        np.testing.assert_allclose(weights.toarray(), expected.toarray(), atol=1e-3 * expected.max())
    assert coder.code_batch([]) == []


def test_silence_zero_atoms_barred_atoms_and_uncovered_bands(device):
    atoms, (_, problem, _) = make_problems(3, 3)
    atoms[0], atoms[:, :, 2] = 0, 0
    X = problem.X / problem.X.mean()
    X[:20] = 0
    penalties = np.r_[0, 1e6 * atoms[1].sum(), np.ones(len(atoms) - 2)]
    weights, tiny, silent = BatchedCoder(atoms, penalties, device=device).code_batch([X, 1e-60 * X, 0 * X])
    assert silent.nnz == weights[:, :2].nnz == weights[:18].nnz == 0
    covered = Problem(X, sparsity=penalties, band_weights=1.0 * atoms.any(axis=(0, 1)))
    expected = compute_objective(covered, atoms, make_reference_coder(atoms).code(covered))
    for solution in (weights, 1e60 * tiny):
        assert compute_objective(covered, atoms, solution) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("option", [{"n_rounds": 0}, {"working_set_size": 0}, {"dtype": "int8"}], ids=str)
def test_invalid_option_raises_with_name_and_value(option):
    ((name, value),) = option.items()
    with pytest.raises(ValueError, match=f"{name}={value!r}"):
        BatchedCoder([[1.0]], device="cpu", **option)


def test_all_coders_solve_same_problems_through_protocol(device):
    atoms, problems = make_problems(0, 1)
    coders = [
        FrameCoder(atoms[:, 0]),
        ConvolutiveCoder(atoms),
        MultiplicativeCoder(atoms),
        BatchedCoder(atoms, device=device),
    ]
    objectives = []
    for coder in coders:
        assert isinstance(coder, Coder) and (coder.n_atoms, coder.patch_frames, coder.n_bands) == atoms.shape
        solutions = coder.code_batch(problems)
        objectives.append([compute_objective(p, atoms, w) for p, w in zip(problems, solutions, strict=True)])
    np.testing.assert_allclose(objectives, [objectives[0]] * len(coders), rtol=0.01)
