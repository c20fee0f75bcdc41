from itertools import pairwise

import numpy as np
import pytest
import soxr

import skcompose as sk
from skcompose.metrics import si_sdr

TURNS = [(0, 1, 5), (0, 5.6, 9), (0, 11, 11.5), (2, 13, 18), (0, 17, 21)]


@pytest.fixture(scope="module")
def conversation():
    return sk.datasets.make_conversation(TURNS, 22, snr=20)


def get_spans(clips):
    return np.array([(clip.turn.start, clip.turn.end) for clip in clips])


def test_long_speech_is_split_at_its_pause_and_short_speech_is_dropped(conversation):
    clips = list(sk.SpeechFinder().cut(conversation[: 12 * 16000], max_duration=7, padding=0.2))
    np.testing.assert_allclose(get_spans(clips), [[0.8, 5.2], [5.4, 9.2]], atol=0.15)


@pytest.mark.parametrize("seed", range(10))
def test_clips_respect_limits_are_disjoint_and_equal_the_source(conversation, seed):
    rng = np.random.default_rng(seed)
    max_duration = rng.uniform(0.8, 6)
    limits = {
        "min_duration": rng.uniform(0, max_duration / 2),
        "max_duration": max_duration,
        "padding": rng.uniform(0, 0.3),
    }
    clips = list((sk.Diarizer() if seed % 2 else sk.SpeechFinder()).cut(conversation, **limits))
    for turn, samples, rate in clips:
        assert limits["min_duration"] <= turn.end - turn.start <= max_duration
        np.testing.assert_array_equal(
            samples, conversation[round(turn.start * rate) : round(turn.end * rate)].astype("f")
        )
    assert all(first[1] <= second[0] for first, second in pairwise(get_spans(clips)))
    assert np.diff(get_spans(clips)).sum() > 11


def test_clips_of_one_speaker_exclude_the_others(analyzer, conversation):
    clips = list(analyzer.cut(conversation, speaker="voice-2", padding=0.5))
    np.testing.assert_allclose(get_spans(clips), [[12.5, 17]], atol=0.4)
    assert clips[0].turn.speaker == "voice-2"


def test_min_snr_drops_noisy_clips():
    both = np.concatenate([sk.datasets.make_conversation([(1, 3, 6)], 9, snr=snr) for snr in (0, 25)])
    (clip,) = sk.SpeechFinder().cut(both, min_snr=15)
    assert clip.turn.start > 9 and len(list(sk.SpeechFinder().cut(both))) == 2


@pytest.mark.parametrize("rate", [8000, 44100])
def test_denoised_clips_keep_the_source_rate_and_alignment(rate):
    clean, noisy = (
        soxr.resample(sk.datasets.make_conversation([(1, 56, 59)], 60, snr=snr), 16000, rate) for snr in (90, 0)
    )
    ((turn, samples, clip_rate),) = sk.SpeechFinder().cut((noisy, rate), denoise=True)
    inside = slice(round(turn.start * rate), round(turn.end * rate))
    assert clip_rate == rate and si_sdr(clean[inside], samples) > si_sdr(clean[inside], noisy[inside]) + 5


def test_silence_has_no_clips_and_impossible_limits_are_refused():
    assert not list(sk.Diarizer().cut(np.zeros(16000)))
    with pytest.raises(ValueError, match="max_duration"):
        list(sk.SpeechFinder().cut(np.zeros(16000), min_duration=3, max_duration=2))
