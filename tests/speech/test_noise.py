from dataclasses import replace

import numpy as np
import pytest

import skcompose as sk
from skcompose.features.band_power import read_band_power
from skcompose.features.filterbank import get_audio_filterbank
from skcompose.speech.noise_bank import UNKNOWN_NOISE, NoiseBank, read_noise_bank
from skcompose.speech.noise_changes import split_noise_segments
from skcompose.speech.noise_estimate import estimate_noise, find_background
from skcompose.speech.vad import run_vad

FILTERBANK = get_audio_filterbank(16000)
ALL_BANDS = np.ones(len(FILTERBANK), bool)


def read_frames(samples, spans=None):
    return run_vad(read_band_power(sk.Recording(samples, speech=spans), FILTERBANK))


def make_segment(noise, snr=5):
    return read_frames(sk.datasets.make_conversation([(0, 1.5, 3.5)], 5, noise=noise, snr=snr))


def test_a_noise_change_splits_a_recording_and_speech_does_not():
    turns = [(0, 1, 5), (1, 5.5, 8)]
    hum = sk.datasets.make_conversation(turns, 9, noise="hum", snr=15)
    white = sk.datasets.make_conversation(turns, 9, noise="white", snr=5)
    first_segment, _ = split_noise_segments(read_frames(np.concatenate([hum, white])).power, FILTERBANK)
    assert first_segment.stop * 0.015 == pytest.approx(9, abs=0.15)
    assert len(split_noise_segments(read_frames(np.concatenate([hum, hum])).power, FILTERBANK)) == 1


def test_background_frames_are_the_pauses():
    segment = make_segment("pink")
    is_background, power = find_background(segment)
    times = segment.timeline.frames_to_time(segment.frame_indices)
    assert is_background[(times < 1.2) | (times > 3.8)].all()
    assert is_background[(times > 1.6) & (times < 3.4)].mean() < 0.1
    np.testing.assert_array_equal(power, segment.power[is_background])


def test_noise_bank_classifies_known_noises_and_matches_their_level(bank):
    labels, magnitudes = read_noise_bank(bank, FILTERBANK, None)
    noise_bank = NoiseBank(magnitudes.decode_float16(), FILTERBANK)
    assert labels[noise_bank.classify_segment(make_segment("hum"))] == "hum"
    assert noise_bank.classify_segment(make_segment("rumble")) == UNKNOWN_NOISE
    noise = find_background(make_segment("pink", 20))[1]
    assert noise_bank.find_similar_frames(noise, ALL_BANDS).mean() == pytest.approx(noise.mean(), rel=0.3)
    assert not len(noise_bank.find_similar_frames(find_background(make_segment("rumble"))[1], ALL_BANDS))


def test_candidates_are_the_spans_or_at_least_one_second():
    segment = read_frames(sk.datasets.make_noise("pink", 4), [(1, 2.5)])
    np.testing.assert_array_equal(estimate_noise(segment, ALL_BANDS, None).is_candidate, segment.in_spans)
    no_speech = replace(segment, in_spans=None, speech_probability=np.linspace(0, 0.01, len(segment)))
    assert estimate_noise(no_speech, ALL_BANDS, None).is_candidate.sum() == FILTERBANK.seconds_to_frames(1)
