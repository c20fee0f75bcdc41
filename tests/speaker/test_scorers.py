from dataclasses import replace

import numpy as np
import pytest

import skcompose as sk
from skcompose.analysis.pipeline import run_pipeline
from skcompose.speaker.fusion import load_calibration
from skcompose.speaker.utterance import Utterance
from skcompose.speech.extraction import extract_features


@pytest.fixture(scope="module")
def utterance(analyzer):
    recording = sk.Recording(sk.datasets.make_conversation([(3, 1, 4)], 5, noise="machine", snr=5))
    features = extract_features(recording, analyzer._filterbank)
    return Utterance.from_mask(features, np.zeros(len(features)), features.is_active)


def test_utterance_has_duration_and_snr(utterance):
    assert utterance.seconds == pytest.approx(3, abs=0.3) and utterance.snr == pytest.approx(5, abs=1.5)


def test_each_scorer_alone_picks_the_talker(analyzer, utterance):
    identifier = analyzer._identifier
    for scorer in [identifier.screener, *identifier.scorers]:
        assert scorer.score(utterance, np.arange(5)).sum(axis=1).argmax() == 3, scorer
    assert identifier.log_ratios(utterance, load_calibration()).argmax() == 3


def test_omitting_a_stage_does_not_change_earlier_stages(analyzer, noisy):
    config = analyzer._build_config()
    recording = sk.Recording(noisy[1])
    complete = run_pipeline(recording, config)
    unidentified = run_pipeline(recording, replace(config, identifier=None))
    speech = run_pipeline(recording, replace(config, diarize=False))
    assert list(complete.talker_clusters) == ["voice-1"] and list(unidentified.talker_clusters) == ["stranger-1"]
    np.testing.assert_array_equal(unidentified.diarization.clusters, complete.diarization.clusters)
    np.testing.assert_array_equal(speech.segments, complete.segments)
