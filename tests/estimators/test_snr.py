import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skcompose as sk
from skcompose.datasets import make_conversation, make_noise

SPANS = [(1.0, 3.0), (4.0, 5.5)]


def make_mixture(snr, noise="pink"):
    return make_conversation([(11, *span) for span in SPANS], 7, noise=noise, snr=snr)


@pytest.fixture(scope="module", params=["bank", "no bank"])
def model(request, voices, bank):
    return make_pipeline(
        sk.StftMagnitude(), sk.SegmentalSNREstimator(noise=bank if request.param == "bank" else None)
    ).fit(voices[0])


@pytest.mark.parametrize("noise", ["pink", "machine", "rumble"])
def test_snr_and_segments_of_an_unknown_speaker_in_known_and_unknown_noise(model, noise):
    X = model[0].transform([make_mixture(snr, noise) for snr in (-3, 10, 25)])
    np.testing.assert_allclose(model[-1].predict(X), [-3, 10, 25], atol=1)
    for segments in model[-1].predict_segments(X):
        assert sk.metrics.segment_error(SPANS, segments, 7) < 6


def test_noise_alone_and_silence_hold_no_speech(model):
    X = model[0].transform(
        [np.zeros(16000), *(make_noise(kind, 8, random_state=5) for kind in ("white", "hum", "machine", "rumble"))]
    )
    assert np.isnan(model[-1].predict(X)).all()
    assert [segments.shape for segments in model[-1].predict_segments(X)] == [(0, 2)] * 5


@pytest.mark.parametrize("snr", [0, 15])
def test_speech_from_end_to_end(model, snr):
    X = model[0].transform([make_conversation([(11, 0, 5)], 5, snr=snr)])
    assert model[-1].predict(X)[0] == pytest.approx(snr, abs=1.5 + snr / 10)
    assert sk.metrics.segment_error([(0, 5)], model[-1].predict_segments(X)[0], 5) < 8


def test_frame_snr_matches_the_true_frame_snr(model):
    speech = np.pad(sk.datasets.Voice.numbered(11).speak(3, pauses=False), 16000)
    mixed = sk.audio.mix(speech, make_noise("white", 5), 10, spans=[(1, 4)])
    clean, noise, X = model[0].transform([speech, mixed - speech, mixed])
    expected = 10 * np.log10(np.sum(clean.values**2, axis=1) / np.sum(noise.values**2, axis=1) + 1e-9)
    (estimate,) = model[-1].predict_frames([X])
    assert np.abs(estimate - expected)[expected > 0].mean() < 1
    assert np.isneginf(estimate[:40]).all()


def test_given_spans_are_the_segments_and_level_does_not_matter(model):
    X = [sk.Recording(make_mixture(5) * level, speech=SPANS) for level in (1, 1e-6)]
    np.testing.assert_allclose(model.predict(X), 5, atol=0.5)
    np.testing.assert_array_equal(model[-1].predict_segments(model[0].transform(X))[0], SPANS)


def test_the_published_method_estimates_snr_and_finds_every_segment(voices, bank):
    model = sk.recipes.girish_snr(sk.SourceBank(*voices), bank, n_atoms=150).fit(voices[0])
    mixed = make_conversation([(1, *span) for span in SPANS], 7, snr=0)
    assert model.predict([sk.Recording(mixed, speech=SPANS)])[0] == pytest.approx(0, abs=2.5)
    (peaks,) = model[-1].predict_peaks(model[0].transform([mixed]))
    assert sk.metrics.miss_rate(SPANS, peaks) == sk.metrics.false_alarm_rate(SPANS, peaks) == 0


def test_true_snrs_calibrate_the_estimates_of_new_recordings(model):
    snrs = np.array([0, 5, 10, 15])
    train, test = ([make_mixture(snr, noise) for snr in snrs] for noise in ("pink", "hum"))
    np.testing.assert_allclose(clone(model).fit(train, snrs + 3).predict(test), snrs + 3, atol=1)


def test_grid_search_on_true_snrs_selects_the_larger_dictionary(voices, bank):
    snrs = np.array([-5, 0, 5, 10] * 2)
    X = [make_conversation([(1, 0.5, 2)], 2.5, snr=snr, random_state=i) for i, snr in enumerate(snrs)]
    recipe = sk.recipes.girish_snr(sk.SourceBank(voices[0][4:8], [0] * 4), bank)
    search = GridSearchCV(recipe, {"segmentalsnrestimator__n_atoms": [1, 100]}, cv=2).fit(X, snrs)
    small, large = search.cv_results_["mean_test_score"]
    assert large > 0.95 and 1 - small > 2 * (1 - large)


def test_threads_over_the_segments_of_one_recording_give_equal_results(voices):
    features = sk.StftMagnitude()
    X = features.transform([sk.datasets.make_conversation([(1, 1, 10), (2, 15, 25)], 26)])
    estimator = sk.SegmentalSNREstimator().fit(features.transform(voices[0]))
    expected = estimator.predict_frames(X)
    np.testing.assert_array_equal(estimator.set_params(n_jobs=2).predict_frames(X), expected)
