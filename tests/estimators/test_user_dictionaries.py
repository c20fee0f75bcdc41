"""`dictionary=` and `decompose` in the four estimators."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skcompose as sk

SPEAKERS = ["voice-0", "voice-1", "voice-2"]
STFT, MEL = sk.StftMagnitude(), sk.MelPatcher(n_mels=60, patch_frames=3)


@pytest.fixture(scope="module", params=[STFT, MEL], ids=["frames", "patches"])
def dictionary(request, bank):
    """A Pipeline with atoms of the speakers and of the noises."""
    X, y = sk.datasets.make_speakers(3, 2, random_state=5)
    return make_pipeline(request.param, sk.SourceDictionary(60)).fit([*X, *bank.recordings], [*y, *bank.labels])


@pytest.mark.parametrize("classifier", [sk.TSWSpeakerClassifier, sk.ConvolutiveSCSpeakerClassifier])
def test_speaker_classifiers_use_the_given_atoms_after_clone(classifier, dictionary, noisy):
    X, y = sk.datasets.make_speakers(3, 1, 2)
    model = clone(make_pipeline(dictionary[0], classifier(dictionary=dictionary[-1]))).fit(X, y)
    assert pickle.loads(pickle.dumps(model)).predict(noisy).tolist() == SPEAKERS
    swapped = sk.SourceDictionary.from_atoms(
        dictionary[-1].atoms_, np.char.replace(dictionary[-1].classes_, "voice-0", "x")[dictionary[-1].atom_sources_]
    )
    with pytest.raises(ValueError, match=r"no atoms for the labels \['voice-0'\]"):
        clone(model).set_params(**{f"{classifier.__name__.lower()}__dictionary": swapped}).fit(X, y)
    with pytest.raises(ValueError, match="another front end"):
        make_pipeline(sk.StftMagnitude(hop_duration=0.02), model[-1]).fit(X, y)


def test_noise_classifier_and_snr_estimator_use_the_given_atoms(dictionary, bank, noisy, voices):
    features, atoms = dictionary
    noise = clone(make_pipeline(features, sk.BlockSparseNoiseClassifier(dictionary=atoms)))
    assert noise.fit(bank.recordings, bank.labels).predict(noisy).tolist() == ["pink", "hum", "machine"]
    assert noise[-1].atom_counts_.tolist() == [60] * 4
    snr = clone(make_pipeline(features, sk.SegmentalSNREstimator(dictionary=atoms, noise=bank))).fit(voices[0])
    assert snr[-1].speakers_.tolist() == SPEAKERS
    np.testing.assert_allclose(snr.predict(noisy), 5, atol=2)


def test_from_atoms_keeps_its_atoms_through_clone_and_fit(dictionary, noisy):
    fitted = dictionary[-1]
    order = np.argsort(-fitted.atom_sources_, kind="stable")
    wrapped = sk.SourceDictionary.from_atoms(7 * fitted.atoms_[order], fitted.classes_[fitted.atom_sources_[order]])
    model = clone(make_pipeline(dictionary[0], wrapped)).fit(noisy[:1])
    np.testing.assert_allclose(model[-1].atoms_, fitted.atoms_, atol=1e-6)
    np.testing.assert_allclose(model.transform(noisy[:1]), dictionary.transform(noisy[:1]), atol=0.02)
    for atoms, cause in (([[1, -1]], "Negative"), ([[0, 0]], "non-zero"), ([[1, 2], [3, 4]], "inconsistent")):
        with pytest.raises(ValueError, match=cause):
            sk.SourceDictionary.from_atoms(atoms, ["a"])


def test_a_grid_of_dictionaries_needs_frozen_estimators(bank):
    X, y = STFT.transform([part for x in bank for part in np.array_split(x.source, 2)]), np.repeat(bank.labels, 2)
    right, wrong = (sk.SourceDictionary(5).fit(X, labels) for labels in (y, y[::-1]))
    search = GridSearchCV(sk.BlockSparseNoiseClassifier(), {"dictionary": [right]}, cv=2, error_score="raise")
    with pytest.raises(ValueError, match="FrozenEstimator"):
        search.fit(X, y)
    with pytest.raises(ValueError, match="no effect"):
        sk.BlockSparseNoiseClassifier(dictionary=right).set_params(dictionary__n_atoms=3)
    search.set_params(param_grid={"dictionary": [FrozenEstimator(wrong), FrozenEstimator(right)]})
    assert search.fit(X, y).cv_results_["mean_test_score"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("features", "estimator", "label"),
    [
        (STFT, sk.TSWSpeakerClassifier(n_atoms=100), "voice-1"),
        (STFT, sk.TSWSpeakerClassifier(n_atoms=100, method="published"), "voice-1"),
        (MEL, sk.ConvolutiveSCSpeakerClassifier(n_atoms=100), "voice-1"),
        (STFT, sk.SegmentalSNREstimator(n_atoms=100), "speech"),
        (STFT, sk.SegmentalSNREstimator(n_atoms=100, method="published"), "speech"),
    ],
    ids=["tsw", "published-tsw", "convolutive", "snr", "published-snr"],
)
def test_decompose_separates_speech_from_noise(features, estimator, label, voices):
    speech = np.pad(sk.datasets.Voice.numbered(1).speak(2, random_state=7), 16000)
    mixture = sk.audio.mix(speech, sk.datasets.make_noise("white", 5), 0)
    model = clone(make_pipeline(features, estimator)).fit(voices[0], None if label == "speech" else voices[1])
    clean, noisy = features.transform([speech, mixture])
    ((weights, sources),) = model[-1].decompose([mixture])
    assert weights.shape == (len(noisy), len(model[-1].atoms_)) and weights.sum() > 0
    np.testing.assert_allclose(sum(x.values for x in sources.values()), noisy.values, rtol=1e-3, atol=1e-6)
    errors = {name: np.sum((x.values - clean.values) ** 2) for name, x in sources.items()}
    assert min(errors, key=errors.get) == label and errors[label] < 0.5 * np.sum((noisy.values - clean.values) ** 2)
    np.testing.assert_array_equal(model[-1].decompose([noisy])[0].sources[label], sources[label])


def test_noise_decomposition_follows_a_change_of_noise(bank):
    model = make_pipeline(STFT, sk.BlockSparseNoiseClassifier(n_atoms=30)).fit(bank.recordings, bank.labels)
    recording = np.concatenate([sk.datasets.make_noise(kind, 1, random_state=3) for kind in ("hum", "white")])
    ((_, sources),) = model[-1].decompose([recording])
    halves = [{name: x[part].sum() for name, x in sources.items()} for part in (slice(50), slice(-50, None))]
    assert [max(half, key=half.get) for half in halves] == ["hum", "white"]
