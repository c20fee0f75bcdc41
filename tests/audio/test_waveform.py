import io

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from sklearn.base import clone

import skcompose as sk
from skcompose.audio import load, mix
from skcompose.audio.waveform import iter_fixed_blocks

TONE = (0.4 * np.sin(2 * np.pi * 440 * np.arange(16000) / 16000)).astype(np.float32)


def compute_features(X):
    return [np.asarray(x) for x in sk.StftMagnitude().transform(X)]


@pytest.mark.parametrize(
    "form",
    [
        (TONE * 2**15).round().astype(np.int16),
        (TONE.astype(float) * 2**31).astype(np.int32),
        (TONE * 128 + 128).round().astype(np.uint8),
        TONE.tolist(),
        np.stack([TONE, TONE]),
        np.stack([TONE, TONE], axis=1),
        np.stack([TONE, -TONE]),
    ],
    ids=["int16", "int32", "uint8", "list", "channels-first", "channels-last", "opposite-polarity"],
)
def test_array_dtypes_and_layouts_give_equal_samples(form):
    np.testing.assert_allclose(load(form), TONE, atol=0.005)


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_resampling_preserves_a_tone(rate):
    resampled = load(sk.Recording(0.4 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate), rate))
    np.testing.assert_allclose(resampled[200:-200], TONE[200:-200], atol=1e-3)


def test_input_container_types_give_equal_features(tmp_path):
    sf.write(path := tmp_path / "ü, x.WAV", TONE, 16000, "FLOAT")
    file = io.BytesIO(path.read_bytes())
    forms = [
        [path],
        (str(path),),
        [file],
        [file],
        pd.Series([path], index=[7]),
        pd.DataFrame({"file": [str(path)]}),
        TONE[None],
    ]
    for X in forms:
        np.testing.assert_array_equal(compute_features(X)[0], compute_features([TONE])[0])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (np.zeros(0), "empty"),
        (TONE[:100], "too short"),
        (np.append(TONE, np.nan), "finite"),
        (np.append(TONE, np.inf), "finite"),
        (TONE.astype(complex), "real numbers"),
        (None, "expected a path"),
        (io.BytesIO(b"not audio" * 99), "cannot be decoded"),
        (io.BytesIO(), "empty"),
        (io.StringIO("x"), "opened as text"),
        (np.zeros((65, 16000)), "65 channels"),
        (sk.Recording(TONE, 100), "sample rate"),
        (np.broadcast_to(np.float32(0), 25 * 3600 * 16000), "24 hours"),
        (sk.Recording(TONE, speech=[(8000, 12000)]), "in seconds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_recording_error_names_index_and_cause(bad, cause):
    with pytest.raises(sk.AudioError, match=f"recording 1: .*{cause}"):
        compute_features([TONE, bad])


@pytest.mark.parametrize("X", ["a.wav", TONE, sk.Recording(TONE)], ids=["path", "array", "Recording"])
def test_single_recording_is_refused_as_a_batch(X):
    with pytest.raises(ValueError, match=r"pass \[recording\]"):
        compute_features(X)


@pytest.mark.parametrize("speech", [(1, 2), [(2, 1)], [(-1, 1)], [(0, np.nan)]])
def test_invalid_spans_are_refused(speech):
    with pytest.raises(sk.AudioError, match="speech"):
        sk.Recording(TONE, speech=speech)


def test_fixed_blocks_are_independent_of_chunk_boundaries():
    rng = np.random.default_rng(0)
    for _ in range(20):
        values = np.arange(rng.integers(1, 200))
        blocks = list(iter_fixed_blocks(np.split(values, np.sort(rng.integers(len(values), size=5))), 16))
        assert [block.tolist() for block in blocks] == [values[i : i + 16].tolist() for i in range(0, len(values), 16)]


@pytest.mark.parametrize("snr", [-10, 0, 17.5])
def test_mixing_sets_the_snr_inside_the_spans(snr):
    speech = np.pad(TONE, 8000)
    added = mix(speech, np.random.default_rng(0).normal(size=5000), snr, spans=[(0.5, 1.5)]) - speech
    assert 10 * np.log10(np.sum(speech**2) / np.sum(added[8000:24000] ** 2)) == pytest.approx(snr, abs=0.01)


def test_bank_is_shared_by_clones_and_copies_its_sources(tmp_path):
    sf.write(path := tmp_path / "tone.wav", TONE, 16000, "FLOAT")
    bank = sk.SourceBank([array := TONE.copy(), path], ["a", "b"])
    array[:] = 0
    path.unlink()
    assert clone(sk.Analyzer(noise=bank)).noise is bank
    for recording in bank:
        np.testing.assert_array_equal(load(recording), TONE)
    with pytest.raises(ValueError, match="one label for each"):
        sk.SourceBank([TONE], ["a", "b"])


def test_samples_and_rate_pair_is_one_recording():
    samples = np.random.default_rng(0).normal(size=(8000, 2))
    expected, paired = sk.StftMagnitude().transform([sk.Recording(samples, 8000), (samples, 8000)])
    np.testing.assert_array_equal(paired.values, expected.values)
    with pytest.raises(ValueError, match=r"pass \[recording\] for a single one"):
        sk.StftMagnitude().transform((samples, 8000))
