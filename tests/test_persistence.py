import copy
import hashlib
import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skcompose as sk
from skcompose import _formats

SAVED = Path(__file__).with_name("saved")
SAVED_VERSIONS = sorted(int(path.name[1:]) for path in SAVED.glob("v*"))
SUBPROCESS_CODE = """
import sys, joblib, numpy as np
for mode in (None, "r"):
    models, X, expected = joblib.load(sys.argv[1], mmap_mode=mode)
    for model, scores in zip(models, expected, strict=True):
        np.testing.assert_array_equal(getattr(model, "decision_function", model.predict)(X), scores)
models[0].enroll(X[:1], ["new"])
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Of every kind, fitted on files that are then deleted."""
    directory = tmp_path_factory.mktemp("audio")
    arrays, y = sk.datasets.make_speakers(2, 2, 1.5)
    X = [directory / f"{i}.wav" for i in range(5)]
    for path, samples in zip(X, [*arrays, sk.datasets.make_noise("pink", 2)], strict=True):
        sf.write(path, samples, 16000)
    noise = sk.SourceBank(X[4:])
    speech = sk.SourceBank(X[:4], y)
    stft = sk.StftMagnitude()
    speakers = [
        sk.Analyzer(noise=noise),
        make_pipeline(stft, sk.TSWSpeakerClassifier(noise=noise)),
        make_pipeline(stft, sk.NoiseMatchedSpeakerClassifier(noise=noise)),
        make_pipeline(sk.MelPatcher(), sk.ConvolutiveSCSpeakerClassifier(noise=noise)),
        make_pipeline(stft, sk.BlockSparseNoiseClassifier()),
        sk.recipes.girish_speaker(noise, n_atoms=30),
        sk.recipes.hurmalainen_speaker(noise, solver="auto", n_atoms=20),
    ]
    snrs = [
        make_pipeline(stft, sk.SegmentalSNREstimator(speech=speech, noise=noise)),
        sk.recipes.girish_snr(speech, noise, n_atoms=30),
    ]
    fitted = [model.fit(X[:4], y) for model in speakers] + [model.fit(X[:4]) for model in snrs]
    for path in X:
        path.unlink()
    return fitted


def test_every_model_gives_identical_output_in_a_new_process(models, noisy, tmp_path):
    expected = [getattr(model, "decision_function", model.predict)(noisy[:2]) for model in models]
    joblib.dump((models, noisy[:2], expected), tmp_path / "models.joblib")
    subprocess.run([sys.executable, "-c", SUBPROCESS_CODE, tmp_path / "models.joblib"], check=True)


def test_saved_state_names_only_arrays_and_public_classes(models):
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(models))).load()
    assert {module for module, _ in found if not module.startswith("numpy")} == {"skcompose", "sklearn.pipeline"}
    assert {name for module, name in found if module == "skcompose"} <= set(sk.__all__)


@pytest.mark.parametrize("version", SAVED_VERSIONS)
def test_models_of_every_released_format_open_whole(version):
    saved = joblib.load(SAVED / f"v{version}/models.joblib") | {
        "file": sk.Analyzer.load(SAVED / f"v{version}/analyzer.skc")
    }
    X = [sk.datasets.make_conversation([(i, 1, 3)], 4, noise=noise, snr=10) for i, noise in enumerate(["hum", "pink"])]
    assert saved.pop("noise").predict(X).tolist() == ["hum", "pink"]
    np.testing.assert_allclose(saved.pop("snr").predict(X), 10, atol=1)
    if version > 1:  # it has no atoms of noise
        clean = [sk.datasets.Voice.numbered(i).speak(3, random_state=99) for i in range(2)]
        assert saved.pop("dictionary").predict(clean).tolist() == ["voice-0", "voice-1"]
    for model in saved.values():
        assert model.predict(X).tolist() == ["voice-0", "voice-1"]
    assert [report.noise for report in saved["file"].analyze(X)] == ["hum", "pink"]
    assert set(vars(saved["tsw"][-1])) >= set(clone(saved["tsw"]).fit(X, [0, 1])[-1].__getstate__()) - {
        "_format_version"
    }
    assert saved["analyzer"].enroll(X[:1], ["new"]).classes_.tolist() == ["new", "voice-0", "voice-1"]
    assert saved["file"].remove("voice-0").classes_.tolist() == ["voice-1"]


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="With 3 s enrolled and 2 s tested, voice-1 has a confidence of 0.88, and the default threshold is 0.95.",
)
@pytest.mark.parametrize("version", SAVED_VERSIONS)
def test_saved_speakers_are_accepted_at_the_default_false_accept_rate(version):
    analyzer = sk.Analyzer.load(SAVED / f"v{version}/analyzer.skc")
    analyzer.set_params(false_accept_rate=sk.Analyzer().false_accept_rate)
    X = [sk.datasets.make_conversation([(i, 1, 3)], 4, noise=noise, snr=10) for i, noise in enumerate(["hum", "pink"])]
    assert [report.speaker for report in analyzer.analyze(X)] == ["voice-0", "voice-1"]


def test_pickles_without_a_format_version_open():
    """Release 0.2.0 wrote this file, before these classes were estimators."""
    expected = [sk.Diarizer(2, padding=0.1), sk.SpeechFinder(threshold=0.4), sk.SpeakerVerifier(sample_rate=8000)]
    loaded = joblib.load(SAVED / "v2/unfitted.pickle")
    assert [(type(model), vars(model)) for model in loaded] == [(type(model), vars(model)) for model in expected]


@pytest.mark.parametrize(
    "labels", [pd.Series(["é, a", "é, a", "=b", "=b"]), np.array([5, 5, 2, 2])], ids=["text", "numbers"]
)
def test_a_model_file_holds_the_whole_model(labels, bank, noisy, tmp_path):
    model = sk.Analyzer(noise=bank, false_accept_rate=0.2).fit(sk.datasets.make_speakers(2, 2, 1.5)[0], labels)
    model.save(tmp_path / "model")
    loaded = sk.Analyzer.load(tmp_path / "model")
    np.testing.assert_equal(*({k: v for k, v in m.__getstate__().items() if k != "noise"} for m in (loaded, model)))
    assert loaded.noise.labels == bank.labels and loaded.analyze(noisy) == model.analyze(noisy)


def test_a_model_from_a_newer_version_is_refused(models, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_formats, "FORMAT_VERSION", 99)
        models[0].save(tmp_path / "model")
        pickled = pickle.dumps(models[1])
    for load_model in (lambda: sk.Analyzer.load(tmp_path / "model"), lambda: pickle.loads(pickled)):
        with pytest.raises(ValueError, match="newer skcompose, in format 99"):
            load_model()


def test_a_truncated_damaged_or_foreign_file_is_refused(models, tmp_path):
    models[0].save(path := tmp_path / "model")
    original_bytes = path.read_bytes()
    for content in (
        b"",
        original_bytes[: len(original_bytes) // 2],
        original_bytes[:-5],
        original_bytes[:50000] + b"damage" + original_bytes[50006:],
        pickle.dumps(models[0]),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated or damaged"):
            sk.Analyzer.load(path)


def test_a_flipped_bit_anywhere_is_refused(models, tmp_path):
    models[0].save(path := tmp_path / "model")
    original_bytes = path.read_bytes()
    headers = [entry.header_offset for entry in zipfile.ZipFile(path).infolist()][:2]
    offsets = [
        *(start + i for start in headers for i in range(0, 190, 3)),
        *range(len(original_bytes) - 200, len(original_bytes), 2),
    ]
    for offset in [*offsets, *np.random.default_rng(0).integers(len(original_bytes), size=20)]:
        path.write_bytes(
            original_bytes[:offset] + bytes([original_bytes[offset] ^ 1 << offset % 8]) + original_bytes[offset + 1 :]
        )
        with pytest.raises(ValueError, match="truncated or damaged"):
            sk.Analyzer.load(path)


def test_a_flipped_bit_in_an_array_header_of_format_1_is_refused(tmp_path):
    original_bytes = (SAVED / "v1/analyzer.skc").read_bytes()
    header = original_bytes.index(b"NUMPY", original_bytes.index(b"3.npy"))
    for offset in range(header, header + 90):
        (tmp_path / "model").write_bytes(
            original_bytes[:offset] + bytes([original_bytes[offset] ^ 1]) + original_bytes[offset + 1 :]
        )
        with pytest.raises(ValueError, match="truncated or damaged"):
            sk.Analyzer.load(tmp_path / "model")


def to_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def write_modified_model(model, path, name=None, entry=None, **document_changes):
    """A model file with other content for the attribute `name`, and checksums that agree with it."""
    model.save(path)
    with zipfile.ZipFile(path) as good, zipfile.ZipFile(file := io.BytesIO(), "w") as bad:
        document = json.loads(good.read("skcompose.json"))
        changes = {"skcompose.json": json.dumps(document | document_changes)}
        changes |= {f"{document[name]['array']}.npy": entry} if name else {}
        bad.comment = good.comment
        for entry_name in good.namelist():
            bad.writestr(entry_name, changes.get(entry_name) or good.read(entry_name))
    path.write_bytes(file.getvalue()[:-64] + hashlib.sha256(file.getvalue()[:-64]).hexdigest().encode())
    return path


def test_a_file_whose_parts_disagree_or_claim_a_huge_size_is_refused(models, tmp_path):
    model, path = models[0], tmp_path / "model"
    assert sk.Analyzer.load(write_modified_model(model, path, "frames_", to_npy(model.frames_))).classes_.size == 2
    huge = to_npy(np.zeros((1, 96), np.float16)).replace(b"(1, 96), }          ", b"(10000000000, 96), }")
    assert b"10000000000" in huge
    for changes in [
        {"name": "frames_", "entry": huge},
        {"name": "frames_", "entry": to_npy(model.frames_[:-1])},
        {"name": "frames_", "entry": to_npy(model.frames_[:, :50])},
        {"name": "frame_counts_", "entry": to_npy(np.array([-1, model.frame_counts_.sum() + 1]))},
        {"name": "frames_", "entry": to_npy(model.frames_ * np.nan)},
        {"name": "total_frame_counts_", "entry": to_npy(model.total_frame_counts_[:1])},
        {"embedding_name_": "but no gallery"},
        {"seed_": [{"array": 1}] * 1000},
        {"front_end_": {"front_end": {"sample_rate": 16000, "frame_length": 10**10, "hop_length": 240}}},
        {"sample_rate": -1},
        {"surprise": 1},
    ]:
        with pytest.raises(ValueError, match="damaged"):
            sk.Analyzer.load(write_modified_model(model, path, **changes))


def test_loading_unpickles_nothing(models, tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(ValueError, match="damaged"):
        sk.Analyzer.load(write_modified_model(models[0], tmp_path / "model", "frames_", to_npy(np.array([Marker()]))))
    assert not (tmp_path / "ran").exists()


def test_a_long_noise_is_saved_only_as_far_as_it_is_used(noisy, tmp_path):
    X, y = sk.datasets.make_speakers(2, 2, 1.5)
    bank = sk.SourceBank(
        [np.tile(sk.datasets.make_noise("hum", 20), 60), sk.datasets.make_noise("pink", 3)], ["a", "b"]
    )
    model = sk.Analyzer(noise=bank).fit(X[:3], y[:3])
    model.save(tmp_path / "model")
    assert model.noise is bank and max((tmp_path / "model").stat().st_size, len(pickle.dumps(model))) < 11e6
    loaded = sk.Analyzer.load(tmp_path / "model")
    assert loaded.enroll(X[3:], y[3:]).analyze(noisy) == model.enroll(X[3:], y[3:]).analyze(noisy)


def test_an_interrupted_save_keeps_the_old_file(models, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    (path := tmp_path / "model").write_text("old")
    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        copy.copy(models[0]).save(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
