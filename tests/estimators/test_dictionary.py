import pickle

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import skcompose as sk
from skcompose.solvers import FrameCoder

KINDS = ["exemplars", "clusters", "templates", "learnt", "discriminative"]


@pytest.fixture(scope="module")
def noises():
    return sk.datasets.make_noises(["hum", "machine"], 3)


@pytest.mark.parametrize("atoms", KINDS)
@pytest.mark.parametrize("features", [sk.StftMagnitude(), sk.MelPatcher(patch_frames=3)], ids=["frames", "patches"])
def test_a_mixture_is_separated_into_its_sources(atoms, features):
    times = np.arange(32000) / 16000
    tones = {name: np.sin(2 * np.pi * pitch * times) for name, pitch in {"low": 300, "high": 2500}.items()}
    model = make_pipeline(features, sk.SourceDictionary(6, atoms=atoms)).fit(list(tones.values()), list(tones))
    parts = {"low": tones["low"] * (times < 1.3), "high": 0.5 * tones["high"] * (times > 0.7)}
    (separated,) = model[-1].separate([sum(parts.values())])
    np.testing.assert_allclose(sum(separated.values()), sum(parts.values()), atol=1e-3)
    assert all(sk.metrics.si_sdr(parts[name], separated[name]) > 20 for name in parts)


def test_the_weights_minimize_the_stated_objective():
    rng = np.random.default_rng(0)
    dictionary = sk.SourceDictionary(4, sparsity=0.2).fit([rng.gamma(0.5, size=(9, 12)) for _ in "ab"], ["a", "b"])
    atoms = dictionary.atoms_[:, 0].astype(float)
    frame = 7 * rng.gamma(2, size=12)

    def compute_objective(weights):
        model = weights @ atoms + 1e-12
        return np.sum(frame * np.log(frame / model) - frame + model) + dictionary.penalty_ * weights.sum()

    ((weights, sources),) = dictionary.decompose([frame[None]])
    best = minimize(compute_objective, np.ones(8), bounds=[(0, None)] * 8)
    assert compute_objective(weights.toarray()[0]) == pytest.approx(best.fun, rel=0.01)
    np.testing.assert_allclose(sources["b"].values, weights[:, 4:] @ atoms[4:], rtol=1e-4)


def test_the_coders_take_the_atoms_with_the_pipelines_own_features(noises):
    model = make_pipeline(sk.StftMagnitude(), sk.SourceDictionary(10)).fit(*noises)
    (frames,) = model[0].transform(noises[0][:1])
    weights = FrameCoder(model[-1].atoms_[:, 0], model[-1].penalty_).code(frames.values)
    assert weights[:, :10].sum() > 10 * weights[:, 10:].sum()


@pytest.mark.parametrize("atoms", KINDS)
def test_fit_transform_codes_no_recording_with_atoms_made_from_it(atoms):
    """Each recording has a band to itself, which only atoms made from it can explain."""
    X = [np.tile(band + 1e-3, (30, 1)) for band in np.eye(10)]
    dictionary = sk.SourceDictionary(10, atoms=atoms)
    cross_fitted = dictionary.fit_transform(X, [0, 1] * 5)
    plain = dictionary.transform(X)
    if atoms == "templates":  # each is the mean of its label's recordings, so the plain code shows the label
        assert [((code[::2, :10] ** 2).sum() > 10 * (code[::2, 10:] ** 2).sum()) for code in (plain, cross_fitted)] == [
            1,
            0,
        ]
    else:
        leakage = [np.diag(code**2 @ dictionary.atoms_[:, 0]).mean() for code in (plain, cross_fitted)]
        assert leakage[1] < 0.2 * leakage[0]


def test_the_result_depends_on_neither_level_nor_jobs_nor_saving(noises):
    X = sk.StftMagnitude().transform(noises[0])
    dictionary = sk.SourceDictionary(8, atoms="learnt").fit(X, noises[1])
    restored = pickle.loads(pickle.dumps(sk.SourceDictionary(8, atoms="learnt", n_jobs=2).fit(X, noises[1])))
    np.testing.assert_array_equal(restored.transform(X), dictionary.transform(X))
    quiet = sk.StftMagnitude().transform([x / 64 for x in noises[0]])
    np.testing.assert_allclose(dictionary.transform(quiet), dictionary.transform(X), atol=1e-3)
    assert dictionary.get_feature_names_out()[[0, -1]].tolist() == ["hum_0", "machine_7"]


@pytest.mark.parametrize("coder", [sk.TSWSpeakerClassifier(), sk.SourceDictionary()], ids=["tsw", "dictionary"])
def test_activations_generalize_to_new_recordings(coder, data):
    clips = [sorted(directory.iterdir()) for directory in sorted((data / "speech/commands").iterdir())[:6]]
    train, test = ([path for speaker_paths in clips for path in speaker_paths[half::2]] for half in (0, 1))
    model = make_pipeline(sk.StftMagnitude(), coder, StandardScaler(), SVC())
    model.fit(train, [path.parent.name for path in train])
    assert model.score(test, [path.parent.name for path in test]) >= 0.85


def test_without_sparsity_the_discriminants_are_fishers():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    X = rng.normal(size=(300, 5)) @ rng.normal(size=(5, 5)) + rng.normal(size=(3, 5))[y]
    model = sk.SparseDiscriminantAnalysis(alpha=1e-6).fit(X, y)
    assert np.mean(model.predict(X) == LinearDiscriminantAnalysis().fit(X, y).predict(X)) > 0.98


def test_sparse_discriminants_find_the_few_informative_features_among_many():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 4
    X = rng.normal(size=(400, 1500))
    X[:, :12] += 2.0 * np.repeat(np.eye(4), 3, axis=1)[y]
    model = sk.SparseDiscriminantAnalysis(n_nonzero=10).fit(X[:100], y[:100])
    assert np.count_nonzero(model.components_, axis=1).tolist() == [10] * 3
    assert model.score(X[100:], y[100:]) > 0.9
