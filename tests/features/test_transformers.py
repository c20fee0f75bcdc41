import librosa
import numpy as np
import pytest
import soundfile as sf

import skcompose as sk
from skcompose.features.front_end import iter_frame_buffers
from skcompose.features.offset import subtract_offset

SIGNAL = np.random.default_rng(0).normal(size=35 * 16000).astype(np.float32)  # more than one block


def test_stft_agrees_with_librosa():
    (actual,) = sk.StftMagnitude(remove_offset=False).transform([SIGNAL])
    np.testing.assert_allclose(
        actual, np.abs(librosa.stft(SIGNAL, n_fft=960, hop_length=240, center=False)).T, atol=1e-4
    )
    np.testing.assert_allclose(actual.times[:2], [0.03, 0.045])


@pytest.mark.parametrize("length", [2, 3, 30, 441, 1024])
@pytest.mark.parametrize("level", [1e-30, 1, 1e10])
def test_any_frame_length_at_any_level_agrees_with_numpy(length, level):
    signal = np.pad(SIGNAL[:4000], (0, 1500))
    transformer = sk.StftMagnitude(frame_duration=length / 16000, hop_duration=0.01, remove_offset=False)
    frames = np.lib.stride_tricks.sliding_window_view(signal, length)[::160] * np.hanning(length + 1)[:-1]
    (actual,) = transformer.transform([signal * np.float32(level)])
    np.testing.assert_allclose(actual.values / level, np.abs(np.fft.rfft(frames)), atol=1e-4)
    assert not actual[-1].any()


@pytest.mark.parametrize("rate", [16000, 11025])
def test_a_file_of_unknown_length_equals_its_array(rate, tmp_path):
    samples = np.resize(SIGNAL, 65 * rate)
    sf.write(tmp_path / "long.wav", samples, rate, "FLOAT")
    np.testing.assert_array_equal(*sk.MelPatcher().transform([tmp_path / "long.wav", sk.Recording(samples, rate)]))


@pytest.mark.parametrize("n_runs", [1, 4, 5, 30])
def test_the_offset_is_the_mean_of_the_quietest_quarter(n_runs):
    rng = np.random.default_rng(n_runs)
    runs = (rng.normal(size=(n_runs, 50)) * rng.random((n_runs, 1)) + rng.normal(size=(n_runs, 1))).astype(np.float32)
    ranges, out = np.ptp(runs, axis=1), np.ones(runs.size + 6, np.float32)
    subtract_offset(np.pad(runs.ravel(), 3), 50, out)
    expected = runs.ravel() - runs[ranges <= np.quantile(ranges, 0.25)].mean()
    np.testing.assert_allclose(out, np.pad(expected, 3), atol=1e-6)


def test_mel_agrees_with_librosa():
    (actual,) = sk.MelPatcher(remove_offset=False).transform([SIGNAL])
    settings = {
        "n_fft": 800,
        "hop_length": 240,
        "center": False,
        "power": 1,
        "n_mels": 100,
        "fmin": 60,
        "htk": True,
        "norm": None,
    }
    np.testing.assert_allclose(actual, librosa.feature.melspectrogram(y=SIGNAL, sr=16000, **settings).T, rtol=1e-3)


def test_patches_are_a_view_of_consecutive_frames():
    (mel,) = sk.MelPatcher(patch_frames=7).transform([SIGNAL[:16000]])
    assert np.shares_memory(mel.patches, mel.values)
    np.testing.assert_array_equal(mel.patches[5], mel.values[5:12])


def test_a_recording_shorter_than_a_patch_has_one():
    assert sk.MelPatcher().transform([SIGNAL[:1000]])[0].patches.shape == (1, 10, 100)


def test_empty_mel_bands_are_refused_with_the_cause():
    with pytest.raises(ValueError, match=r"n_mels=200 leaves \d+ mel bands empty.*frame_duration=0.01"):
        sk.MelPatcher(n_mels=200, frame_duration=0.01).fit([SIGNAL])


def test_an_offset_is_removed_and_padding_stays_silent():
    plain, shifted = sk.StftMagnitude().transform([np.pad(SIGNAL[:16000] + offset, 4800) for offset in (0, 5)])
    np.testing.assert_allclose(plain, shifted, atol=0.01)
    assert not shifted[:10].any()


def test_frames_do_not_depend_on_blocks():
    rng = np.random.default_rng(1)
    for _ in range(50):
        length = rng.integers(2, 20)
        hop = rng.integers(1, 30)
        values = np.arange(200, dtype=np.float32)
        blocks = iter_frame_buffers(np.split(values, np.sort(rng.integers(200, size=6))), length, hop)
        frames = [samples[i * hop : i * hop + length] for samples, count in blocks for i in range(count)]
        np.testing.assert_array_equal(frames, np.lib.stride_tricks.sliding_window_view(values, length)[::hop])
