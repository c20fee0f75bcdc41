"""The contract of every classifier, on recordings of different lengths."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

import skcompose as sk

SPEAKER_MODELS = {
    "tsw": [("features", sk.StftMagnitude()), ("model", sk.TSWSpeakerClassifier(n_atoms=40))],
    "convolutive": [
        ("features", sk.MelPatcher(n_mels=60, patch_frames=4)),
        ("model", sk.ConvolutiveSCSpeakerClassifier(n_atoms=50)),
    ],
    "matched": [("features", sk.StftMagnitude()), ("model", sk.NoiseMatchedSpeakerClassifier())],
    "analyzer": [("model", sk.Analyzer())],
}
MODELS = SPEAKER_MODELS | {"noise": [("features", sk.StftMagnitude()), ("model", sk.BlockSparseNoiseClassifier())]}


def make_model(name, **options):
    return clone(Pipeline(MODELS[name], **options))


def transform_inputs(model, X):
    return model[:-1].transform(X) if len(model) > 1 else X


@pytest.mark.parametrize("name", MODELS)
def test_meta_estimators_classify_held_out_recordings(name, tmp_path):
    if name == "noise":
        arrays, test_arrays = (
            [sk.datasets.make_noise(kind, 1 + i / 9, random_state=i) for kind in ("hum", "white") for i in seeds]
            for seeds in (range(4), range(4, 8))
        )
    else:
        arrays, test_arrays = (sk.datasets.make_speakers(2, 4, 1.3, random_state=seed)[0] for seed in (0, 1))
    paths = [tmp_path / f"{i}.wav" for i in range(8)]
    for path, samples in zip(paths, arrays, strict=True):
        sf.write(path, samples, 16000)
    names = np.repeat(["b", "a"], 4).tolist()
    numbers = np.repeat([7, 3], 4)
    model = make_model(name)
    series = pd.Series(list(map(str, paths)), index=range(10, 18)), pd.Series(names, index=range(10, 18))
    grid = {"model__n_atoms": [150, 300]}

    assert cross_val_score(model, *series, cv=2, error_score="raise").mean() == 1
    cases = [
        (GridSearchCV(model, grid, cv=2, error_score="raise"), (arrays, numbers)),
        (HalvingGridSearchCV(model, grid, cv=2, min_resources=8, error_score="raise"), (paths, names)),
        (CalibratedClassifierCV(model, cv=2), series),
        (VotingClassifier([("a", model), ("b", make_model("noise"))], voting="soft", weights=[9, 1]), (arrays, names)),
        (StackingClassifier([("a", model)], cv=2), (paths, numbers)),
        (make_model(name, memory=str(tmp_path / "cache")), (arrays, names)),
    ]
    for estimator, (X, y) in cases:
        assert estimator.fit(X, y).score(test_arrays, y) == 1, estimator


@pytest.fixture(scope="module", params=SPEAKER_MODELS)
def fitted(request, voices, bank):
    return make_model(request.param).set_params(model__noise=bank).fit(*voices)


def test_prediction_methods_agree_on_noisy_speech(fitted, noisy):
    probabilities = fitted.predict_proba(noisy)
    assert fitted.predict(noisy).tolist() == ["voice-0", "voice-1", "voice-2"]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.diagonal().min() > 0.6
    assert fitted.decision_function(noisy).argmax(axis=1).tolist() == [0, 1, 2]
    assert fitted.transform(noisy).shape == (3, len(fitted[-1].get_feature_names_out()))


def test_a_result_depends_on_neither_batch_nor_jobs_nor_level(fitted, noisy, voices):
    expected = fitted.decision_function(noisy)
    np.testing.assert_array_equal(fitted.decision_function(noisy[1:2]), expected[1:2])
    np.testing.assert_array_equal(
        clone(fitted).set_params(model__n_jobs=2).fit(*voices).decision_function(noisy), expected
    )
    np.testing.assert_allclose(fitted.decision_function([x * np.float32(2.0**-60) for x in noisy]), expected, atol=1e-6)


def test_threads_over_the_segments_of_one_recording_give_equal_results(fitted):
    X = [np.concatenate([sk.datasets.make_conversation([(1, 1, 4)], 6, noise=noise) for noise in ("hum", "white")])]
    threaded = copy.deepcopy(fitted).set_params(model__n_jobs=2)
    np.testing.assert_array_equal(threaded.decision_function(X), fitted.decision_function(X))
    assert threaded.predict(X).tolist() == ["voice-1"]


def test_enroll_and_remove_equal_a_single_fit(fitted, voices, noisy):
    X, y = voices
    expected = fitted.decision_function(noisy)
    model = clone(fitted).fit(X[:2] + X[8:], y[:2] + y[8:])
    model[-1].enroll(transform_inputs(model, X[2:8]), y[2:8])
    np.testing.assert_array_equal(model.decision_function(noisy), expected)

    speaker_bytes = model[-1].frames_[model[-1].frame_counts_[0] + 5].tobytes()
    assert speaker_bytes in pickle.dumps(model)
    model[-1].remove("voice-1")
    expected_model = clone(fitted).fit(X[:4] + X[8:], y[:4] + y[8:])
    assert speaker_bytes not in pickle.dumps(model)
    np.testing.assert_equal(*get_states(model[-1], expected_model[-1]))


def get_states(*models):
    return [{k: v for k, v in model.__getstate__().items() if k != "noise"} for model in models]


def test_enroll_past_the_frame_limit_equals_a_single_fit():
    X, y = sk.datasets.make_speakers(2, 6, 2.0)
    X = sk.StftMagnitude().transform(X)
    at_once = sk.NoiseMatchedSpeakerClassifier(n_atoms=150).fit(X, y)
    incremental = clone(at_once).fit(X[:2] + X[6:], y[:2] + y[6:]).enroll(X[2:3], y[2:3]).enroll(X[3:6], y[3:6])
    assert at_once.frame_counts_.tolist() == [150, 150] and at_once.total_frame_counts_.min() > 500
    np.testing.assert_equal(*get_states(incremental, at_once))


def test_enroll_uses_parameters_set_after_fit(voices, bank):
    X, y = sk.StftMagnitude().transform(voices[0]), voices[1]
    changes = {"noise": bank, "n_atoms": 200, "random_state": 3}
    incremental = sk.NoiseMatchedSpeakerClassifier().fit(X[:8], y[:8]).set_params(**changes).enroll(X[8:], y[8:])
    np.testing.assert_equal(*get_states(incremental, sk.NoiseMatchedSpeakerClassifier(**changes).fit(X, y)))


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["a", float("nan"), "b"], "recording 1 is missing"),
        (["a", "b", None], "recording 2 is missing"),
        (pd.Series(["a", pd.NA, "b"], dtype="string"), "recording 1 is missing"),
        (pd.Series([1, pd.NA, 2], dtype="Int64"), "recording 1 is missing"),
        ([1, "1", 2], "all text or all numbers"),
    ],
)
def test_a_missing_or_ambiguous_label_is_refused(labels, cause, voices):
    for function in (sk.Analyzer().fit, make_model("noise").fit, sk.SourceBank):
        with pytest.raises(ValueError, match=cause):
            function(voices[0][:3], labels)


def test_one_recording_cannot_be_two_speakers_except_in_different_spans(fitted, voices):
    X = voices[0]
    with pytest.raises(sk.AudioError, match="recording 2: the same audio is given as 'a' and as 'c'"):
        clone(fitted).fit([X[0], X[4], X[0].copy()], ["a", "b", "c"])
    with pytest.raises(sk.AudioError, match="as 'voice-1' and as 'new'"):
        copy.deepcopy(fitted)[-1].enroll(transform_inputs(fitted, X[4:5]), ["new"])
    dialogue = np.concatenate([X[0][:24000], X[4][:24000]])
    halves = [sk.Recording(dialogue, speech=[span]) for span in ((0, 1.5), (1.5, 3))]
    assert clone(fitted).fit(halves, ["a", "b"]).classes_.tolist() == ["a", "b"]


def test_a_model_can_be_listed_and_shown_in_a_notebook(fitted):
    for model in (fitted[-1], clone(fitted[-1])):
        assert "enroll" in dict(inspect.getmembers(model)) and type(model).__name__ in model._repr_html_()


def test_failed_update_leaves_the_model_unchanged(fitted, noisy):
    model = copy.deepcopy(fitted)
    with pytest.raises(sk.AudioError, match="recording 1: it is silent"):
        model[-1].enroll(transform_inputs(model, [noisy[0], np.zeros(16000)]), ["new", "new"])
    with pytest.raises(ValueError, match="not of the same kind"):
        model[-1].enroll(transform_inputs(model, noisy[:1]), [5])
    with pytest.raises(ValueError, match="'nobody' is not enrolled"):
        model[-1].remove("nobody")
    np.testing.assert_array_equal(model.decision_function(noisy), fitted.decision_function(noisy))


def test_silence_and_a_single_frame_give_probabilities(fitted, noisy):
    probabilities = fitted.predict_proba([np.zeros(16000), noisy[0][20000:21000], sk.Recording(noisy[0], speech=[])])
    np.testing.assert_allclose(probabilities[[0, 2]], 1 / 3)
    assert np.isfinite(probabilities).all()


@pytest.mark.parametrize("name", SPEAKER_MODELS)
@pytest.mark.parametrize("seconds", [0.07, 1.0])
def test_one_short_clip_per_speaker_trains(name, seconds):
    X = [sk.datasets.Voice.numbered(i).speak(1.5, pauses=False)[2000:][: int(seconds * 16000)] for i in range(2)]
    model = make_model(name).set_params(model__n_atoms=500).fit(X, ["a", "b"])
    assert model.predict(X).tolist() == ["a", "b"] or seconds < 0.1
    assert np.isfinite(model.decision_function(X)).all() and model.decision_function(X).shape == (2,)


@pytest.mark.parametrize("name", ["tsw", "convolutive", "matched"])
def test_plain_arrays_of_features_work(name, voices, noisy, bank):
    X, tests = ([np.asarray(x) for x in sk.MelPatcher().transform(recordings)] for recordings in (voices[0], noisy))
    classifier = make_model(name)[-1]
    assert classifier.fit(X, voices[1]).predict(tests).tolist() == ["voice-0", "voice-1", "voice-2"]
    with pytest.raises(ValueError, match="SourceBank holds audio"):
        classifier.set_params(noise=bank).fit(X, voices[1])


@pytest.mark.parametrize("name", ["tsw", "convolutive", "matched", "noise"])
def test_other_front_ends_and_raw_audio_are_refused(name, voices):
    model = make_model(name).fit(*voices)
    other = clone(model[0]).set_params(hop_duration=0.02).transform(voices[0][:1])
    with pytest.raises(ValueError, match="another front end"):
        model[-1].predict(other)
    with pytest.raises(ValueError, match="put StftMagnitude or MelPatcher first"):
        model[-1].predict(voices[0])


@pytest.mark.parametrize(
    "estimator",
    [steps[-1][1] for steps in MODELS.values()] + [sk.SegmentalSNREstimator(), sk.StftMagnitude(), sk.MelPatcher()],
    ids=lambda estimator: type(estimator).__name__,
)
def test_fit_names_every_invalid_parameter(estimator):
    for name, default in estimator.get_params().items():
        for value in (
            [np.nan, {"no": 1}] + ([] if isinstance(default, bool) else [True]) + ([] if name == "n_jobs" else [-1])
        ):
            with pytest.raises(ValueError, match=f"'{name}' parameter"):
                clone(estimator).set_params(**{name: value}).fit(np.ones((4, 3)), [0, 0, 1, 1])
