import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from skcompose.features.series import l2_normalize
from skcompose.speaker.clustering import Windows
from skcompose.speaker.fusion import load_calibration
from skcompose.speaker.overlap import NO_SPEAKER, second_talkers

CLUSTERING = load_calibration().clustering


def steps_of(speech):
    return Windows.of(speech, np.arange(len(speech)), np.zeros(len(speech)), 0.02)


def talk(turns, seed):
    """Turns of four seconds, and vectors whose cosine within a talker is one half."""
    rng = np.random.default_rng(seed)
    steps = steps_of(np.tile(np.arange(220) < 200, len(turns)))
    truth = np.repeat(turns, 8)
    vectors = l2_normalize(rng.normal(size=(max(turns) + 1, 128))[truth] + rng.normal(size=(len(truth), 128)))
    return steps, vectors * 2**0.5, truth


@pytest.mark.parametrize("seed", range(5))
def test_steps_cover_the_speech_and_move_with_it(seed):
    rng = np.random.default_rng(seed)
    speech = np.repeat(np.arange(20) % 2 == 1, rng.integers(1, 300, 20))
    steps = steps_of(speech)
    np.testing.assert_array_equal(np.concatenate([np.arange(*own) for own in steps.bounds]), np.flatnonzero(speech))
    assert all(speech[first:end].all() for first, end in steps.windows)
    np.testing.assert_array_equal(steps_of(np.pad(speech, (7, 0))).windows, steps.windows + 7)


@pytest.mark.parametrize("seed", range(3))
def test_without_a_margin_merging_is_average_linkage(seed):
    vectors = l2_normalize(np.random.default_rng(seed).normal(size=(40, 5)))
    ours = CLUSTERING._replace(margin=0)._merged(vectors, np.ones(40), np.arange(40), 0.3)
    assert adjusted_rand_score(ours, fcluster(linkage(vectors, "average", "cosine"), 0.7, "distance")) == 1


@pytest.mark.parametrize("n_talkers", [1, 2, 7])
def test_a_talker_keeps_one_label_through_many_blocks(n_talkers):
    steps, vectors, truth = talk(np.random.default_rng(0).integers(n_talkers, size=150), 1)
    labels = CLUSTERING(steps, vectors)
    assert adjusted_rand_score(truth, labels) == 1 and labels[0] == 0


@pytest.mark.parametrize("n_talkers", [1, 2, 3, 5])
def test_a_given_number_of_talkers_is_kept(n_talkers):
    steps, vectors, _ = talk([0, 1, 2, 0, 1, 2], 2)
    assert len(set(CLUSTERING(steps, vectors, n_talkers))) == n_talkers


def test_the_second_voice_is_the_nearest_other_talker():
    first = np.repeat([0, 1, 2], 10)
    overlapped = np.isin(np.arange(30), [2, 9, 10, 18, 29])
    second = second_talkers(first, np.ones(30, bool), overlapped)
    assert second[overlapped].tolist() == [1, 1, 0, 2, 1] and (second[~overlapped] == NO_SPEAKER).all()


@pytest.mark.parametrize(("overlapped", "expected"), [(3, NO_SPEAKER), (9, 1)])
def test_a_lone_talker_is_two_only_if_the_overlap_runs_throughout(overlapped, expected):
    assert set(second_talkers(np.zeros(10, int), np.ones(10, bool), np.arange(10) < overlapped)) == {expected}
