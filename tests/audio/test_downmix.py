"""Channels in opposite polarity are corrected, and all other channels are averaged."""

import io

import numpy as np
import pytest
import soundfile as sf
from scipy import signal

from skcompose.audio import Recording, SourceBank, load, timestamps, waveform
from skcompose.datasets import Voice, make_noise

RATE = 16000
SECONDS = 12
SPEECH, OTHER_SPEECH = (Voice.numbered(index).speak(SECONDS, random_state=index) for index in (0, 1))


def add_independent_noise(channels, kind, snr):
    noises = [make_noise(kind, len(x) / RATE, random_state=seed) for seed, x in enumerate(channels)]
    return np.column_stack(channels) + np.column_stack(noises) * np.float32(10 ** (-snr / 20))


@pytest.mark.parametrize(("kind", "snr"), [("white", 5), ("white", -10), ("pink", -5), ("rumble", -10), ("babble", 0)])
def test_inverted_channel_is_corrected_in_independent_noise(kind, snr):
    stereo = add_independent_noise([SPEECH, SPEECH], kind, snr)
    np.testing.assert_allclose(load(stereo * [1, -1]), stereo.mean(axis=1), atol=1e-6)


def test_inverted_channel_is_corrected_despite_shared_hum_and_offset():
    shared = make_noise("hum", SECONDS) + 0.2
    np.testing.assert_allclose(load(np.c_[SPEECH + shared, shared - SPEECH]), SPEECH, atol=1e-6)


@pytest.mark.parametrize("signs", [(1, 1, -1), (1, -1, -1, 1), (1, -1, 0, 1, 1, 1)])
def test_inverted_channels_are_corrected_among_many(signs):
    np.testing.assert_allclose(load(np.outer(SPEECH, signs)), SPEECH * np.abs(signs).mean(), atol=1e-6)


def test_polarity_follows_a_late_onset_and_a_change():
    speech = np.concatenate([np.zeros(25 * RATE, np.float32), SPEECH[: 5 * RATE], SPEECH])
    signs = np.where(np.arange(len(speech)) < 30 * RATE, -1, 1)
    mono = load(add_independent_noise([speech, signs * speech], "white", 5))
    for span in (slice(25 * RATE, 30 * RATE), slice(30 * RATE, None)):
        assert mono[span] @ speech[span] / (speech[span] @ speech[span]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("delay_samples", [0, 4, 8, 16, 30, 60])
def test_spaced_microphones_are_averaged(delay_samples):
    stereo = add_independent_noise([SPEECH, np.roll(SPEECH, delay_samples)], "pink", 15)
    np.testing.assert_allclose(load(stereo), stereo.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("echo_gain", [0, 0.15, -0.15])
def test_two_party_call_is_averaged(echo_gain):
    stereo = np.c_[SPEECH + echo_gain * OTHER_SPEECH, OTHER_SPEECH + echo_gain * SPEECH]
    np.testing.assert_allclose(load(stereo), stereo.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("kind", ["hum", "babble", "white"])
def test_centered_speech_survives_noise_in_opposite_polarity(kind):
    noise = make_noise(kind, SECONDS)
    np.testing.assert_allclose(load(np.c_[SPEECH + noise, SPEECH - noise]), SPEECH, atol=1e-6)


def test_real_calls_are_averaged(data):
    paths = sorted((data / "calls").rglob("*.flac"))
    assert paths
    for path in paths:
        stereo, rate = sf.read(path, dtype="float32")
        np.testing.assert_array_equal(load((stereo, rate), rate), stereo.mean(axis=1))


def test_downmix_is_independent_of_block_sizes(monkeypatch):
    speech = signal.resample_poly(np.tile(SPEECH, 2), 3, 2)
    signs = np.where(np.arange(len(speech)) < len(speech) // 2, -1, 1)
    stereo = add_independent_noise([speech, signs * speech], "white", 0).astype(np.float32)
    sf.write(file := io.BytesIO(), stereo, 24000, "FLOAT", format="WAV")
    expected = load((stereo, 24000), 24000)
    monkeypatch.setattr(waveform, "BLOCK_SECONDS", 1)
    monkeypatch.setattr(timestamps, "_CHUNK_SAMPLES", 1000)
    for recording in SourceBank([Recording(stereo, 24000), file]):
        np.testing.assert_array_equal(recording.source, expected)
