from dataclasses import replace

import numpy as np
import pytest

import skcompose as sk
from skcompose.analysis.pipeline import run_pipeline
from skcompose.analysis.separation import select_clusters
from skcompose.datasets import make_conversation
from skcompose.speaker.naming import Namer


@pytest.mark.parametrize(("second", "n_clusters"), [(20, 2), (1, 1)], ids=["non-target", "same speaker"])
def test_a_cluster_is_split_only_if_it_contains_a_non_target(analyzer, second, n_clusters):
    config = analyzer._build_config()
    result = run_pipeline(sk.Recording(make_conversation([(1, 1, 8), (second, 9, 16)], 17, snr=20)), config)
    merged = replace(result.diarization, labels=np.zeros_like(result.diarization.labels))
    labels = Namer(config.identifier, result.features, None, 1).split(merged).labels
    is_second_turn = result.features.times[merged.steps.bounds[:, 0]] > 8.5
    np.testing.assert_array_equal(labels, is_second_turn * (n_clusters - 1))


def test_a_fully_overlapped_cluster_goes_to_a_runner_up_but_not_to_an_excluded_speaker(analyzer):
    result = run_pipeline(sk.Recording(make_conversation([(1, 1, 5)], 6, snr=20)), analyzer._build_config())
    diarization = replace(result.diarization, overlapped=result.is_speech)
    log_ratios = np.array([[-30.0, 9, -30, -30, -30], [0, -30, -2, -20, -20]])
    result = replace(result, diarization=diarization, log_ratios=log_ratios)
    assert [select_clusters(result, f"voice-{i}").tolist() for i in range(4)] == [[1], [0], [1], []]
