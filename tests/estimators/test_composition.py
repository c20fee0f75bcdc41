"""pandas output, feature names, incremental fitting, weights and parameter changes."""

import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcompose as sk

CLASSIFIERS = [
    sk.TSWSpeakerClassifier(n_atoms=30),
    sk.ConvolutiveSCSpeakerClassifier(n_atoms=30),
    sk.NoiseMatchedSpeakerClassifier(),
    sk.BlockSparseNoiseClassifier(n_atoms=30),
]
TRANSFORMERS = [*CLASSIFIERS, sk.SourceDictionary(5), sk.SpectrogramPooler()]
FEATURES = sk.MelPatcher(n_mels=40, patch_frames=3)


def get_class_name(estimator):
    return type(estimator).__name__


@pytest.fixture(scope="module")
def clips():
    return sk.datasets.make_speakers(3, 2, 1.2)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=get_class_name)
def test_pandas_output_keeps_the_index_and_has_feature_names(transformer, clips):
    table = pd.DataFrame({"audio": [sk.Recording(x) for x in clips[0]], "label": clips[1]}).iloc[[4, 0, 3, 5, 1, 2]]
    audio = clone(make_pipeline(FEATURES, transformer, StandardScaler()))
    columns = ColumnTransformer([("audio", audio, "audio"), ("label", "passthrough", ["label"])])
    expected = clone(columns).fit_transform(table, table["label"])
    output = clone(columns.set_output(transform="pandas")).fit_transform(table, table["label"])
    assert output.index.equals(table.index) and output.iloc[:, -1].equals(table["label"])
    np.testing.assert_array_equal(output.iloc[:, :-1], expected[:, :-1].astype(float))
    names = audio.fit(*clips).get_feature_names_out()
    assert output.columns[:-1].tolist() == [f"audio__{name}" for name in names]


def test_pooler_computes_each_statistic_inside_the_spans(clips):
    (spectrogram,) = FEATURES.transform([sk.Recording(clips[0][0], speech=[(0.2, 0.8)])])
    values = spectrogram.values[(spectrogram.times >= 0.2) & (spectrogram.times < 0.8)]
    pooler = sk.SpectrogramPooler(["max", "std"])
    np.testing.assert_allclose(pooler.fit_transform([spectrogram])[0], np.r_[values.max(0), values.std(0)], rtol=1e-4)
    levels = pooler.set_params(statistics=["mean"], decibels=True).transform([spectrogram])
    np.testing.assert_allclose(levels[0], 20 * np.log10(values).mean(axis=0), atol=0.01)
    with pytest.raises(sk.AudioError, match="no frame to pool"):
        pooler.transform(FEATURES.transform([sk.Recording(clips[0][0], speech=[])]))


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=get_class_name)
def test_partial_fit_equals_fit_and_class_weight_multiplies_the_odds(classifier, clips, noisy):
    X, y, test = FEATURES.transform(clips[0]), clips[1], FEATURES.transform(noisy)
    expected = clone(classifier).fit(X, y).predict_log_proba(test)
    model = clone(classifier).partial_fit(X[:3], y[:3], classes=np.unique(y)).partial_fit(X[3:], y[3:])
    np.testing.assert_allclose(np.log(model.predict_proba(test)), expected, atol=1e-9)
    shift = model.set_params(class_weight={"voice-1": 10}).predict_log_proba(test) - expected
    np.testing.assert_allclose(shift - shift[:, :1], np.log([[1, 10, 1]] * 3), atol=1e-9)
    with pytest.raises(ValueError, match=r"'voice-1'.*not in classes"):
        model.partial_fit(X[:3], y[:3], classes=["voice-0"])


def test_bagging_takes_recordings_of_different_lengths(voices, noisy):
    assert len(set(map(len, voices[0]))) > 1
    bagging = BaggingClassifier(sk.TSWSpeakerClassifier(n_atoms=40), n_estimators=3, random_state=0)
    model = make_pipeline(sk.StftMagnitude(), bagging).fit(*voices)
    assert model.predict(noisy).tolist() == ["voice-0", "voice-1", "voice-2"]
    assert model.predict(noisy[1:2]).tolist() == ["voice-1"]
    assert cross_val_score(model[-1], model[0].transform(voices[0]), voices[1], cv=2).min() > 0.6
    column = np.array([[sk.Recording(x[:24000])] for x in voices[0]], object)
    outer = clone(bagging).set_params(estimator=make_pipeline(sk.StftMagnitude(), bagging.estimator))
    assert outer.fit(column, voices[1]).predict(np.array([[sk.Recording(noisy[2])]], object)).tolist() == ["voice-2"]
    assert np.asarray(sk.StftMagnitude().fit_transform([noisy[0]] * 2)).ndim == 3


def test_discriminant_probabilities_and_weights_match_lda():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    X = rng.normal(size=(300, 4)) + rng.normal(size=(3, 4))[y]
    repeats = rng.integers(3, size=300)
    model = sk.SparseDiscriminantAnalysis(alpha=1e-6, class_weight={0: 2}).fit(X, y, sample_weight=repeats)
    repeats[y == 0] *= 2
    lda = LinearDiscriminantAnalysis(solver="lsqr").fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(model.predict_proba(X), lda.predict_proba(X), atol=0.01)
    assert LinearDiscriminantAnalysis().fit(model.transform(X), y).score(model.transform(X), y) > lda.score(X, y) - 0.01


@pytest.fixture(scope="module")
def changes(clips, bank):
    """Another valid value for each parameter."""
    return {
        "n_atoms": 7,
        "sparsity": 0.9,
        "noise": sk.SourceBank(bank.recordings[:1]),
        "speech": sk.SourceBank(clips[0][:2]),
        "method": "published",
        "solver": "multiplicative",
        "atoms": "templates",
        "training": "clean",
        "scoring": "sum",
        "class_weight": {"voice-0": 3},
        "max_iter": 1,
        "group_sparsity": 0.3,
        "n_adaptive_atoms": 2,
        "context": 0.0,
        "dictionary": sk.SourceDictionary(6).fit(
            FEATURES.transform([*clips[0], bank.recordings[0]]), [*clips[1], "radio"]
        ),
        "random_state": 1,
    }


def compute_outputs(model, X):
    methods = ["predict_frames"] if hasattr(model, "predict_frames") else ["transform", "decision_function"]
    return np.concatenate([np.ravel(getattr(model, name)(X)) for name in methods if hasattr(model, name)])


@pytest.mark.parametrize(
    "estimator",
    [*CLASSIFIERS, sk.SourceDictionary(5, atoms="learnt"), sk.SegmentalSNREstimator(n_atoms=30)],
    ids=get_class_name,
)
def test_every_parameter_changes_the_result_and_a_refit_keeps_nothing(estimator, changes, clips, noisy):
    X, test = FEATURES.transform(clips[0]), FEATURES.transform(noisy[:1])
    y = None if isinstance(estimator, sk.SegmentalSNREstimator) else clips[1]
    estimator = clone(estimator)
    if y is None:  # The dictionaries matter where the noise is a voice.
        estimator.set_params(noise=sk.SourceBank(sk.datasets.make_speakers(1, 2, 3, first=9)[0], ["radio"] * 2))
    fitted = clone(estimator).fit(X, y)
    baseline = compute_outputs(fitted, test)
    for name, default in estimator.get_params().items():
        if name in ("n_jobs", "device"):  # These must not change the result, which other tests check.
            continue
        value = {"atoms": "speakers", "speakers": "atoms"}[default] if name == "activations" else changes[name]
        model = copy.deepcopy(fitted).set_params(**{name: value})
        assert not np.isnan(compute_outputs(model, test)).any(), name
        assert not np.array_equal(compute_outputs(model.fit(X, y), test), baseline), name
        if name in ("method", "dictionary"):
            model.set_params(**{name: default}).fit(X, y)
            assert model.__getstate__().keys() == fitted.__getstate__().keys()
            np.testing.assert_array_equal(compute_outputs(model, test), baseline)
    with pytest.raises(ValueError, match="'n_atoms' parameter"):
        compute_outputs(fitted.set_params(n_atoms=-1), test)
