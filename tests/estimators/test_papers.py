import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import skcompose as sk
from skcompose.estimators.calibration import fit_weights
from skcompose.solvers import FrameCoder

VOICES = ["voice-0", "voice-1", "voice-2"]


@pytest.mark.parametrize(
    "model",
    [sk.recipes.girish_noise(), make_pipeline(sk.StftMagnitude(), sk.BlockSparseNoiseClassifier())],
    ids=["published", "shape"],
)
def test_the_background_is_classified_under_speech(model, bank, noisy):
    assert model.fit(bank.recordings, bank.labels).predict(noisy).tolist() == ["pink", "hum", "machine"]
    with pytest.raises(sk.AudioError, match="silent"):
        model.predict([np.zeros(8000)])


@pytest.mark.parametrize("with_bank", [True, False])
def test_the_first_papers_recipe_identifies_speakers(with_bank, voices, bank, noisy):
    model = sk.recipes.girish_speaker(bank if with_bank else None, n_atoms=100)
    assert model.fit(*voices).predict(noisy).tolist() == VOICES


def test_the_recipes_weights_are_those_of_equations_5_to_7(voices, bank, noisy):
    model = sk.recipes.girish_speaker(sk.SourceBank(bank.recordings[1:2]), n_atoms=50).fit(*voices)
    frames = model[0].transform(noisy[:1])[0].values
    tsw = model[-1]
    loudest = frames[np.argsort(np.sum(frames**2, axis=1))[int(0.4 * len(frames)) :]]
    weights = FrameCoder(np.vstack([tsw.atoms_[:, 0], tsw.noise_atoms_])).code(loudest).sum(axis=0)
    totals = weights[:150].reshape(3, 50).sum(axis=1)
    scores = model.decision_function(noisy[:1])[0]
    np.testing.assert_allclose(scores / scores.max(), totals / totals.max(), atol=0.03)


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "activation"},
        {"scoring": "sum", "training": "clean"},
        {"solver": "multiplicative", "n_atoms": 15, "scoring": "activation"},
    ],
    ids=["activation", "clean-sum", "updates"],
)
def test_the_second_papers_recipe_identifies_speakers(options, bank):
    voices = sk.datasets.make_speakers(3, 2 if "solver" in options else 10)
    model = sk.recipes.hurmalainen_speaker(bank, **{"solver": "auto", "n_atoms": 30} | options).fit(*voices)
    snr = 60 if options.get("training") == "clean" else 15  # labels from 30 s of clean speech do not hold in noise
    X = [sk.Recording(sk.datasets.make_conversation([(i, 1, 3)], 4, snr=snr), speech=[(1, 3)]) for i in range(3)]
    assert model.predict(X).tolist() == VOICES


@pytest.mark.parametrize("classifier", [sk.TSWSpeakerClassifier, sk.ConvolutiveSCSpeakerClassifier])
def test_the_gpu_path_equals_numpy(classifier, noisy, device):
    voices = sk.datasets.make_speakers(3, 1, 2)
    features = sk.MelPatcher(n_mels=30, patch_frames=3)
    models = (
        make_pipeline(features, classifier(n_atoms=15, **options))
        for options in (
            {"device": device, "solver": "multiplicative"},
            {"solver": "multiplicative"},
            {"device": device},
        )
    )
    on_torch, on_numpy, batched = (model.fit(*voices).predict_proba(noisy) for model in models)
    np.testing.assert_allclose(on_torch, on_numpy, atol=0.01)
    np.testing.assert_allclose(batched, on_numpy, atol=0.1)


def test_speaker_activity_follows_the_turns(voices):
    model = make_pipeline(sk.MelPatcher(), sk.ConvolutiveSCSpeakerClassifier(n_atoms=100)).fit(*voices)
    (mel,) = model[0].transform([sk.datasets.make_conversation([(2, 1, 3), (0, 4, 6)], 7)])
    (activity,) = model[-1].speaker_activity([mel])
    before, first, second = (
        activity[(mel.times > a) & (mel.times < b)].sum(axis=0) for a, b in ((0, 0.8), (1, 3), (4, 6))
    )
    assert (first.argmax(), second.argmax()) == (2, 0) and before.sum() < 0.01 * first.sum()


def test_calibration_recovers_the_generating_weights():
    rng = np.random.default_rng(2)
    features = rng.normal(size=(5000, 4, 2))
    targets = np.argmax(features @ [2.0, 0.5] + rng.gumbel(size=(5000, 4)), axis=1)
    np.testing.assert_allclose(fit_weights(features, targets, np.ones(2)), [2, 0.5], atol=0.1)
