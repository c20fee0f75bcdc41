"""A few steps on synthetic sources alone."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnxruntime  # noqa: E402

import skcompose as sk  # noqa: E402
from skcompose.neural import speech as shipped  # noqa: E402
from training import corpus, loop, speech_network, train_speech  # noqa: E402
from training.mixtures import Mixer  # noqa: E402


@pytest.fixture(scope="module")
def trained(clips, tmp_path_factory):
    return train_speech.train((clips, clips), 8, 0, tmp_path_factory.mktemp("work") / "checkpoint")


def test_labels_follow_the_speech():
    voice = sk.datasets.Voice.numbered(3)
    clean = np.concatenate([np.zeros(16000), voice.speak(2, pauses=False), np.zeros(16000)])
    labels = corpus.speech_frames(clean + np.random.default_rng(0).normal(0, 1e-4, len(clean)))
    times = corpus.FRONT_END.times(len(labels))
    assert np.mean(labels != ((times > 1) & (times < 3))) < 0.03


def test_mixing_in_band_power_has_the_statistics_of_mixing_waveforms(clips):
    first, second = np.random.default_rng(0).normal(size=(2, 160000))
    one, two, both = (
        corpus.BANDS.pool_power(corpus.FRONT_END.spectrogram(sk.Recording(x))) for x in (first, second, first + second)
    )
    mixed = Mixer(clips, 0)._add(one, two)
    for bands in (slice(1, 20), slice(70, 96)):
        spreads = [np.std((power / (one + two))[:, bands]) for power in (mixed, both)]
        assert spreads[0] == pytest.approx(spreads[1], rel=0.05)


def test_the_clip_with_another_license_is_not_a_source(tmp_path):
    for name in ("speech", "sounds", "music"):
        (tmp_path / name).mkdir()
    for name in ("rooster-2-96460-A", "rooster-2-1-A"):
        (tmp_path / "sounds" / f"{name}.opus").touch()
    assert [name for _, name, _ in corpus.recorded_sources(tmp_path)] == ["1"]


def test_training_lowers_the_loss(clips, trained):
    torch.manual_seed(0)
    batch = Mixer(clips, 5).batch(12, 256)
    with torch.no_grad():
        before, after = (train_speech.losses(one, batch) for one in (speech_network.SpeechNetwork(), trained))
    assert after["cells"] < before["cells"] and after["frames"] < before["frames"]


def test_a_resumed_run_ends_as_an_unbroken_one(clips, trained, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_REPORT_EVERY", 3)
        patch.setattr(train_speech, "validate", interrupt)
        train_speech.train((clips, clips), 8, 0, tmp_path / "checkpoint")
    assert torch.load(tmp_path / "checkpoint")[0] == 3
    resumed = train_speech.train((clips, clips), 8, 0, tmp_path / "checkpoint")
    torch.testing.assert_close(resumed.state_dict(), trained.state_dict(), rtol=0, atol=1e-6)


@pytest.mark.parametrize("length", [8, 200, 1000])
def test_the_export_agrees_with_pytorch(length, clips, trained, tmp_path):
    train_speech.export(trained, tmp_path / "network.onnx")
    power = Mixer(clips, 1).draw(length).power[None]
    exported = onnxruntime.InferenceSession(tmp_path / "network.onnx").run(None, {"power": power})
    for ours, theirs in zip(exported, trained(torch.from_numpy(power)), strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-3)


def test_the_shipped_network_is_the_one_defined_here(trained, tmp_path):
    train_speech.export(trained, tmp_path / "network.onnx")
    assert abs(train_speech.SHIPPED.stat().st_size - (tmp_path / "network.onnx").stat().st_size) < 2000
    assert train_speech.SHIPPED.stat().st_size < 2e6
    assert (shipped.FRONT_END, shipped.STRIDE_FRAMES) == (corpus.FRONT_END, speech_network.STRIDE)
