import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skcompose as sk
from skcompose.tuning import evaluate, noisy_trials


def test_trials_are_seeded_and_have_their_stated_snr(bank):
    speech = sk.datasets.Voice.numbered(0).speak(3, pauses=False)
    first, second, other = (
        noisy_trials([speech], bank, [200, -5], give_spans=True, random_state=seed) for seed in (1, 1, 2)
    )
    clean, mixed = (trial.recording.source for trial in first)
    inside = sk.audio.mixing.spans_to_mask(np.arange(len(clean)) / 16000, first[0].recording.speech)
    assert 10 * np.log10(np.sum(clean[inside] ** 2) / np.sum((mixed - clean)[inside] ** 2)) == pytest.approx(
        -5, abs=0.01
    )
    assert np.array_equal(mixed, second[1].recording.source) and not np.array_equal(mixed, other[1].recording.source)


def test_a_search_in_noise_covers_the_front_end_and_prefers_a_penalty(voices, bank):
    model = make_pipeline(sk.StftMagnitude(), sk.TSWSpeakerClassifier(n_atoms=60, noise=bank))
    grid = {"stftmagnitude__frame_duration": [0.04, 0.06], "tswspeakerclassifier__sparsity": [0.0, 0.3]}
    search = GridSearchCV(
        model, grid, scoring=sk.NoisyScorer(bank, [-12], "neg_log_loss"), cv=2, error_score="raise"
    ).fit(*voices)
    assert search.best_params_["tswspeakerclassifier__sparsity"] == 0.3
    assert len(set(search.cv_results_["mean_test_score"])) == 4


def test_a_regressor_is_scored_against_the_mixing_snrs(voices, bank):
    model = make_pipeline(sk.StftMagnitude(), sk.SegmentalSNREstimator()).fit(voices[0][:8])
    assert -1 < sk.NoisyScorer(bank, [0, 10])(model, voices[0][8:]) < 0


@pytest.mark.parametrize(
    "options", [{"noise": None}, {"snrs": []}, {"snrs": [np.nan]}, {"duration": 0}, {"scoring": "best"}]
)
def test_an_invalid_scorer_fails_before_any_search(options, bank):
    with pytest.raises(ValueError, match=next(iter(options))):
        sk.NoisyScorer(**{"noise": bank} | options)


def test_evaluation_works_with_one_recording_per_speaker():
    low_snr, high_snr = evaluate(sk.Analyzer(), *sk.datasets.make_speakers(3, 1, 6), snrs=[-50, 15], cv=2)
    assert low_snr["accepted"] < 20 and high_snr["accuracy"] == 100 and high_snr["trials"] >= 6
