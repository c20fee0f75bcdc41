import copy
from itertools import groupby

import numpy as np
import pytest

import skcompose as sk
from skcompose.features.band_power import Timeline
from skcompose.features.filterbank import get_filterbank
from skcompose.speech.segments import Segmenter

HOP = 0.015


def compute_reference_mask(probability, segmenter):
    """The same rules, a run at a time."""
    runs, first = [], 0
    for is_speech, run in groupby(probability, lambda value: value >= segmenter.threshold):
        run = list(run)
        if is_speech and runs and (first - runs[-1][1]) * HOP < segmenter.min_pause:
            runs[-1] = [runs[-1][0], first + len(run), max(runs[-1][2], *run)]
        elif is_speech:
            runs.append([first, first + len(run), max(run)])
        first += len(run)
    times = (np.arange(len(probability)) + 0.5) * HOP
    speech = np.zeros(len(times), bool)
    for first, end, peak in runs:
        odds = peak / (1 - peak) * (1 - segmenter.threshold) / segmenter.threshold
        if (end - first) * HOP >= segmenter.min_speech and odds >= segmenter.peak_odds:
            speech |= (times >= first * HOP - segmenter.padding) & (times < end * HOP + segmenter.padding)
    return speech


@pytest.mark.parametrize("seed", range(20))
def test_segments_follow_the_rules(seed):
    rng = np.random.default_rng(seed)
    probability = np.repeat(rng.beta(0.4, 0.4, 80).clip(0, 0.999), rng.integers(1, 20, 80))
    segmenter = Segmenter(rng.uniform(0.1, 0.8), *rng.uniform(0, 0.3, 3))
    timeline = Timeline(get_filterbank(None, 4), n_frames=len(probability))
    indices = np.arange(len(probability))
    segments = segmenter.find_segments(timeline, indices, probability)
    speech = sk.audio.mixing.spans_to_mask(timeline.frames_to_time(indices), segments)
    np.testing.assert_array_equal(speech, compute_reference_mask(probability, segmenter))
    assert np.all(np.diff(segments.ravel()) > 0) and segments.min() >= 0 and segments.max() <= timeline.duration + 1e-4


def test_segment_parameters_act_alike_with_and_without_a_model(analyzer):
    X = [sk.datasets.make_conversation([(1, 1, 3), (1, 3.8, 5), (1, 7, 7.6)], 9, snr=15)]
    for parameters, expected in [
        ({}, [(1, 3), (3.8, 5), (7, 7.6)]),
        ({"min_pause": 1.2}, [(1, 5), (7, 7.6)]),
        ({"min_speech": 0.9}, [(1, 3), (3.8, 5)]),
        ({"padding": 0.6}, [(0.4, 5.6), (6.4, 8.2)]),
    ]:
        (report,) = sk.SpeechFinder(**parameters).analyze(X)
        np.testing.assert_allclose(report.segments, expected, atol=0.12)
        assert copy.copy(analyzer).set_params(**parameters).analyze(X)[0].segments == report.segments


def test_the_threshold_cuts_the_probability_that_inspect_gives():
    X = [sk.datasets.make_conversation([(1, 1, 3)], 5, noise="white", snr=-8)]
    seconds = []
    for threshold in (0.05, 0.5, 0.8):
        (inspection,) = sk.SpeechFinder(threshold=threshold, min_pause=0, min_speech=0).inspect(X)
        inside = sk.audio.mixing.spans_to_mask(inspection.times, inspection.report.segments)
        assert inspection.probability[inside].min() >= threshold
        seconds.append(inside.sum())
    assert seconds[0] > seconds[1] > seconds[2]


@pytest.mark.parametrize("name", ["threshold", "min_speech", "min_pause", "padding"])
def test_an_invalid_parameter_is_named_in_the_error(name):
    with pytest.raises(ValueError, match=name):
        sk.SpeechFinder(**{name: -1}).analyze([np.zeros(16000)])
