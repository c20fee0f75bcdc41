import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import skcompose as sk


@pytest.mark.parametrize("is_published", [False, True])
def test_analyze_returns_noise_speaker_segments_and_snr(is_published, voices, bank, noisy):
    model = make_pipeline(sk.StftMagnitude(), sk.HierarchicalClassifier(bank))
    model = sk.recipes.girish_hierarchy(bank) if is_published else model
    model.set_params(hierarchicalclassifier__speaker_classifier__n_atoms=100).fit(*voices)
    *reports, silent = model[-1].analyze([*noisy, np.zeros(16000)])
    assert [report.noise for report in reports] == ["pink", "hum", "machine"]
    assert [report.speaker for report in reports] == model.predict(noisy).tolist() == ["voice-0", "voice-1", "voice-2"]
    np.testing.assert_allclose([report.snr for report in reports], 5, atol=4 if is_published else 1)
    for report in reports:
        assert sk.metrics.segment_error([(1, 3)], report.segments, report.duration) < (30 if is_published else 8)
    assert (silent.noise, silent.speaker, silent.turns) == (None, None, [])
    assert reports[0].segments == model[-1].analyze(model[0].transform(noisy[:1]))[0].segments


def test_speaker_stage_uses_the_noise_that_the_first_stage_predicts(voices, bank, noisy):
    """The parts of the paper select the same noise, so only a first stage that is forced to differ changes anything."""
    model = sk.recipes.girish_hierarchy(bank, speaker_classifier__n_atoms=50).fit(*voices)
    expected = model[-1].speaker_classifier_.predict_proba(model[0].transform(noisy[:1]))
    np.testing.assert_allclose(model.predict_proba(noisy[:1]), expected)
    model[-1].noise_classifier_.set_params(class_weight={"hum": 1e300})
    assert model[-1].analyze(noisy[:1])[0].noise == "hum"
    assert not np.allclose(np.log(model.predict_proba(noisy[:1])), np.log(expected))


def test_parts_are_tuned_as_nested_parameters_and_can_be_swapped(bank, noisy):
    X, y = sk.datasets.make_speakers(3, 2, 2)
    model = make_pipeline(sk.StftMagnitude(), sk.HierarchicalClassifier(sk.SourceBank(bank.recordings[:2])))
    grid = {"hierarchicalclassifier__speaker_classifier__n_atoms": [1, 60]}
    search = GridSearchCV(model, grid, scoring=sk.NoisyScorer(bank, [0], "neg_log_loss"), cv=2).fit(X, y)
    assert search.best_estimator_[-1].speaker_classifier_.n_atoms == 60 and model[-1].speaker_classifier is None

    pooled = make_pipeline(sk.SpectrogramPooler(decibels=True), SVC(kernel="linear"))
    swapped = clone(model).set_params(hierarchicalclassifier__speaker_classifier=pooled).fit(X, y)
    (report,) = swapped[-1].analyze(X[2:3])
    assert not hasattr(swapped, "predict_proba") and report.speaker == "voice-1" and np.isnan(report.confidence)
