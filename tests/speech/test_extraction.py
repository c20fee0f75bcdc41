import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import skcompose as sk
from skcompose.datasets import make_conversation, make_noise
from skcompose.features.band_power import read_band_power
from skcompose.neural.speech import FILTERBANK
from skcompose.speech import energies, vad
from skcompose.speech.extraction import compute_features, extract_features

TURNS = [(i % 4, 7 * i + 1, 7 * i + 5) for i in range(3)]
SPANS = [turn[1:] for turn in TURNS]


@pytest.fixture(scope="module")
def conversation():
    return make_conversation(TURNS, 20, snr=10)


def test_blockwise_features_equal_a_single_pass(conversation, monkeypatch):
    frames = read_band_power(sk.Recording(conversation), FILTERBANK)
    expected = vad.run_vad(frames)
    monkeypatch.setattr(vad, "_WINDOW_FRAMES", 248)
    monkeypatch.setattr(energies, "_WINDOW_CHUNKS", 14)
    blocks = [frames.select_frames(indices) for indices in np.split(np.arange(len(frames)), [5, 6, 700])]
    features = compute_features(blocks, n_jobs=2)
    np.testing.assert_allclose(features.speech_probability, expected.speech_probability, atol=1e-4)
    np.testing.assert_allclose(features.mask, expected.mask, atol=1e-4 + 2**-12)  # Float16 rounds by up to 2**-12.
    np.testing.assert_allclose(features.energies, energies.estimate_energies(expected), rtol=1e-2)


def test_features_keep_the_frame_index_across_digital_silence(conversation):
    recording = sk.Recording(
        np.concatenate([np.zeros(8000), conversation, np.zeros(32000), 0.01 * conversation, np.zeros(8000)])
    )
    (spectrogram,) = sk.StftMagnitude().transform([recording])
    features = extract_features(recording, FILTERBANK)
    np.testing.assert_array_equal(features.times, spectrogram.times)
    np.testing.assert_allclose(features.mask_to_segments(features.is_active), [(0.5, 20.5), (22.5, 42.5)], atol=0.06)
    for array in (features.speech_probability, features.energies, features.magnitudes, features.mask):
        assert len(array) == len(spectrogram) and not array[~features.is_active].any()
    assert features.noise_segment_count > 1 and features.noise_segment_edges[[0, -1]].tolist() == [0, len(features)]
    decoded = features.decode_frames(np.flatnonzero(features.is_active))
    expected = FILTERBANK.pool_power(spectrogram.values)[features.is_active]
    np.testing.assert_allclose(decoded.power * decoded.scale**2, expected, rtol=2e-3, atol=1e-9 * expected.mean())


@pytest.mark.parametrize("seconds_of_speech", [0, 5])
def test_omitting_the_spectra_changes_no_other_feature(seconds_of_speech, conversation):
    recording = sk.Recording(np.pad(conversation[: 16000 * seconds_of_speech], 8000))
    full = extract_features(recording, FILTERBANK)
    compact = extract_features(recording, FILTERBANK, keep_power=False, keep_mask=False)
    assert compact.magnitudes.size == compact.mask.size == 0
    for name in ("is_active", "speech_probability", "energies"):
        np.testing.assert_array_equal(getattr(compact, name), getattr(full, name), strict=True)


def test_trimming_the_start_moves_no_segment(conversation):
    trims = [0, 0.007, 0.1, 0.33]
    reports = sk.SpeechFinder().analyze([conversation[int(16000 * trim) :] for trim in trims])
    for trim, report in zip(trims, reports, strict=True):
        np.testing.assert_allclose(np.add(report.segments, trim), reports[0].segments, atol=0.06)
        assert report.snr == pytest.approx(reports[0].snr, abs=0.2)


@pytest.mark.parametrize(
    "features",
    [
        sk.StftMagnitude(frame_duration=0.032, hop_duration=0.008),
        sk.StftMagnitude(sample_rate=8000),
        sk.StftMagnitude(sample_rate=44100, hop_duration=0.03),
        sk.MelPatcher(n_mels=40, frame_duration=0.025, hop_duration=0.01),
    ],
    ids=repr,
)
def test_any_front_end_finds_the_same_speech(features, conversation):
    X = [(conversation, 16000), (make_noise("machine", 5), 16000)]
    model = make_pipeline(features, sk.SegmentalSNREstimator()).fit(X)
    segments, none = model[-1].predict_segments(features.transform(X))
    assert sk.metrics.segment_error(SPANS, segments, 20) < 4 and not len(none)
    assert model.predict(X)[0] == pytest.approx(10, abs=1.5)


def test_plain_magnitudes_from_librosa_work(conversation):
    import librosa

    X = [np.abs(librosa.stft(conversation, n_fft=1024, hop_length=240)).T]
    estimator = sk.SegmentalSNREstimator().fit(X)
    assert sk.metrics.segment_error(SPANS, estimator.predict_segments(X)[0], 20) < 4
    assert estimator.predict(X)[0] == pytest.approx(10, abs=1)


def test_memory_does_not_hold_the_recording(conversation):
    import tracemalloc

    def measure_peak_memory(minutes):
        samples = np.tile(conversation, 3 * minutes)
        tracemalloc.start()
        sk.SpeechFinder().analyze([samples])
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    band_power_of_a_minute = 4000 * 96 * 4
    assert measure_peak_memory(12) - measure_peak_memory(6) < 6 * band_power_of_a_minute / 4
