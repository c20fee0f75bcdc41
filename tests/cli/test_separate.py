"""The `separate` command."""

import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import skcompose as sk
from skcompose.audio.encode import open_audio_writer
from tests.cli.helpers import run_cli


def test_separate_writes_speech_and_noise_or_only_segments():
    run_cli("separate two.wav -m model -o speech.wav --noise-output noise.wav")
    np.testing.assert_allclose(sf.read("speech.wav")[0] + sf.read("noise.wav")[0], sf.read("two.wav")[0], atol=1e-6)
    run_cli("separate two.wav -m model --speaker voice-2 --only-segments -o speech.wav --force")
    assert sf.info("speech.wav").duration == pytest.approx(3, abs=0.3)


def test_each_talker_writes_inside_output_directory():
    X, y = sk.datasets.make_speakers(1, 4)
    sk.Analyzer().fit(X, ["../up"] * len(y)).save("model")
    run_cli("separate two.wav -m model --each-talker -o parts")
    assert sorted(os.listdir("parts")) == ["two-..%2Fup.wav", "two-stranger-1.wav"]
    first, second = (sf.read(path)[0] for path in sorted(Path("parts").iterdir()))
    assert first[:64000].any() and not first[76000:].any() and second[80000:].any() and not second[:70000].any()
    assert "--force" in run_cli("separate two.wav -m model --each-talker -o parts", exit_code=1).stderr


def test_interrupt_leaves_no_partial_file(monkeypatch):
    @contextmanager
    def open_interrupted_writer(*arguments, **options):
        with open_audio_writer(*arguments, **options) as write_samples:
            yield lambda samples: write_samples(samples[:99])
            raise KeyboardInterrupt

    monkeypatch.setattr("skcompose.cli.separation.open_audio_writer", open_interrupted_writer)
    run_cli("separate one.wav -o speech.wav", exit_code=130)
    assert sorted(os.listdir()) == ["model", "one.wav", "two.wav"]
