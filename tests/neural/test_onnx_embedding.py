import hashlib
import http.server
import importlib.util
import json
import os
import pickle
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile as sf
from typer.testing import CliRunner

import skcompose as sk
from skcompose.cli import app

VOICE = sk.datasets.Voice.numbered(0).speak(1)


def write_model(
    path, name="feats", seed=None, shape=("batch", "frames", 80), dtype=np.float32, external_data=False, **metadata
):
    """Write a model of each band's L2 norm over time, times a random matrix if there is a `seed`."""
    weights = np.eye(80) if seed is None else np.random.default_rng(seed).normal(size=(80, 80))
    helper = onnx.helper
    nodes = [
        helper.make_node("Cast", [name], ["floats"], to=onnx.TensorProto.FLOAT),
        helper.make_node("ReduceL2", ["floats"], ["norms"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["norms", "w"], ["embs"]),
    ]
    inputs = [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)]
    outputs = [helper.make_tensor_value_info("embs", onnx.TensorProto.FLOAT, None)]
    initializers = [onnx.numpy_helper.from_array(weights.astype(np.float32), "w")]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, os.fspath(path), save_as_external_data=external_data, location="weights.data")
    return path


def compute_kaldi_band_norms(waveform, window):
    """Kaldi's filter bank, from its documentation."""
    frames = np.lib.stride_tricks.sliding_window_view(waveform.astype(float), 400)[::160]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - 0.97 * np.column_stack([frames[:, 0], frames[:, :-1]])
    power = np.abs(np.fft.rfft(frames * window, 512))[:, :256] ** 2
    mels = np.log1p(np.arange(256) * 16000 / 512 / 700)
    edges = np.linspace(np.log1p(20 / 700), np.log1p(8000 / 700), 82)
    bank = np.array([np.interp(mels, edges[i : i + 3], [0, 1, 0]) for i in range(80)])
    levels = np.log(np.maximum(power @ bank.T, np.finfo(np.float32).eps))
    return np.linalg.norm(levels - levels.mean(axis=0), axis=0)


@pytest.mark.parametrize(
    ("options", "maker", "wespeaker"),
    [
        ({}, None, True),
        ({"name": "feature"}, None, False),
        ({"framework": "3d-speaker"}, None, False),
        ({"name": "x"}, "wespeaker", True),
    ],
)
def test_front_end_matches_the_toolkit(options, maker, wespeaker, tmp_path):
    embedding = sk.OnnxEmbedding(write_model(tmp_path / "model.onnx", **options), maker=maker)
    expected = (
        compute_kaldi_band_norms(VOICE * 32768, np.hamming(400))
        if wespeaker
        else compute_kaldi_band_norms(VOICE, np.hanning(400) ** 0.85)
    )
    np.testing.assert_allclose(pickle.loads(pickle.dumps(embedding))(VOICE), expected, rtol=2e-3)


def test_external_data_is_read_from_the_model_directory(tmp_path, monkeypatch):
    for seed in (1, 2):
        (tmp_path / str(seed)).mkdir()
        write_model(tmp_path / f"{seed}/model.onnx", seed=seed, external_data=True)
    expected = sk.OnnxEmbedding(write_model(tmp_path / "inline.onnx", seed=1))(VOICE)
    for working_directory in (tmp_path, tmp_path / "2"):  # The second has another model's weights.data.
        monkeypatch.chdir(working_directory)
        np.testing.assert_array_equal(sk.OnnxEmbedding(tmp_path / "1/model.onnx")(VOICE), expected)
    (tmp_path / "1/weights.data").unlink()
    with pytest.raises(ValueError, match="lacks its external data file"):
        sk.OnnxEmbedding(tmp_path / "1/model.onnx")


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_features_are_cast_to_the_input_dtype(dtype, tmp_path):
    expected = sk.OnnxEmbedding(write_model(tmp_path / "float32.onnx"))(VOICE)
    embedding = sk.OnnxEmbedding(write_model(tmp_path / "other.onnx", dtype=dtype))
    np.testing.assert_allclose(embedding(VOICE), expected, rtol=1e-3)


def test_other_files_are_refused_with_the_cause(tmp_path):
    (tmp_path / "text.onnx").write_text("no model")
    for path, cause in [
        (tmp_path / "text.onnx", "not an ONNX model"),
        (write_model(tmp_path / "turned.onnx", shape=("batch", 80, "frames")), "it takes"),
        (write_model(tmp_path / "nemo.onnx", framework="nemo"), "by its metadata"),
        (write_model(tmp_path / "integer.onnx", dtype=np.int32), r"takes tensor\(int32\)"),
        ("hf://owner/model", "names no file"),
    ]:
        with pytest.raises(ValueError, match=cause):
            sk.OnnxEmbedding(path)
    with pytest.raises(FileNotFoundError):  # and is not looked for on the hub
        sk.OnnxEmbedding("owner/model/file.onnx")


def test_a_hub_model_is_fetched_when_it_is_named(tmp_path):
    content = write_model(tmp_path / "model.onnx").read_bytes()

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path == "/owner/model/resolve/v2/onnx/model.onnx" else 404)
            for header in (
                ("ETag", hashlib.sha1(content).hexdigest()),
                ("X-Repo-Commit", "a" * 40),
                ("Content-Length", len(content)),
            ):
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        local = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path), "no_proxy": "*"}
        code = (
            "import skcompose as sk; print(sk.OnnxEmbedding('hf://owner/model@v2/onnx/model.onnx')([0.5] * 800).shape)"
        )
        result = subprocess.run([sys.executable, "-c", code], env=environment | local, capture_output=True, text=True)
        server.shutdown()
    assert result.stdout == "(80,)\n", result.stderr


def test_every_command_takes_an_embedding_and_a_model_refuses_another(tmp_path, monkeypatch):
    def run_command(line, status=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    monkeypatch.chdir(tmp_path)
    write_model("one.onnx", seed=1), write_model("two.onnx", seed=2)
    for i, (samples, name) in enumerate(zip(*sk.datasets.make_speakers(2, 2, 3), strict=True)):
        Path("speakers", name).mkdir(parents=True, exist_ok=True)
        sf.write(f"speakers/{name}/{i}.wav", samples, 16000)
    sf.write("call.wav", sk.datasets.make_conversation([(1, 1, 4)], 5, snr=15), 16000)
    run_command("fit speakers -o model --embedding one.onnx")
    run_command("enroll model voice-0 --remove --in-place --embedding one.onnx")
    assert (
        json.loads(run_command("analyze call.wav -m model --embedding one.onnx -f json").stdout)[0]["speaker"]
        == "voice-1"
    )
    assert (
        "same person" in run_command("verify call.wav speakers/voice-1/2.wav --embedding one.onnx").stdout.split(":")[0]
    )
    assert "stranger-1" in run_command("diarize call.wav --embedding one.onnx").stdout
    assert "needs it again: one.onnx" in run_command("analyze call.wav -m model", 1).stderr
    assert (
        "another embedding, one.onnx"
        in run_command("separate call.wav -o x.wav -m model --embedding two.onnx", 1).stderr
    )
    assert "is an input" in run_command("fit speakers -o one.onnx --force --embedding one.onnx", 1).stderr


@pytest.mark.skipif(not importlib.util.find_spec("senko"), reason="CAM++ is installed only for the benchmarks")
def test_campplus_in_onnx_matches_pytorch(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    peers = importlib.import_module("peers")
    names = {"input_names": ["feature"], "output_names": ["embedding"], "dynamic_axes": {"feature": {1: "frames"}}}
    torch.onnx.export(peers.load_campplus(), (torch.randn(1, 345, 80),), tmp_path / "cam.onnx", dynamo=False, **names)
    embedding = sk.OnnxEmbedding(tmp_path / "cam.onnx")
    for seconds in (1, 4.3):
        voice = sk.datasets.Voice.numbered(2).speak(seconds)
        vector = embedding(voice)
        assert vector @ peers.embed_campplus(voice) / np.linalg.norm(vector) > 0.999
