import numpy as np
import pytest

import skcompose as sk
from skcompose.datasets import make_conversation


def make_utterance(voice, seconds=4, snr=15, seed=0):
    return make_conversation([(voice, 0.5, 0.5 + seconds)], seconds + 1, snr=snr, random_state=seed)


def test_log_ratio_separates_targets_and_is_symmetric():
    first = [make_utterance(voice) for voice in range(4)] * 2
    second = [make_utterance(voice, seed=1) for voice in (0, 1, 2, 3, 1, 2, 3, 0)]
    ratios = sk.SpeakerVerifier().compare(first, second)
    assert (ratios[:4] > 2).all() and (ratios[4:] < -2).all()
    np.testing.assert_array_equal(sk.SpeakerVerifier(n_jobs=2).compare(second[:3], first[:3]), ratios[:3])


def test_shorter_speech_gives_a_smaller_log_ratio():
    long, short = sk.SpeakerVerifier().compare(
        [make_utterance(0, 8), make_utterance(0, 0.5)], [make_utterance(0, 8, seed=1), make_utterance(0, 0.5, seed=1)]
    )
    assert long > 5 and abs(short) < long / 2


def test_no_speech_gives_zero_and_a_warning():
    with pytest.warns(sk.AudioWarning, match="hiss: no speech"):
        ratios = sk.SpeakerVerifier().compare(
            [make_utterance(0)], [sk.Recording(sk.datasets.make_noise("pink", 2), name="hiss")]
        )
    assert ratios.tolist() == [0]


def test_unequal_lists_are_refused():
    with pytest.raises(ValueError, match="1 and 2 recordings"):
        sk.SpeakerVerifier().compare([make_utterance(0)], [make_utterance(0), make_utterance(1)])
