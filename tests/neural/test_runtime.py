import os
import subprocess
import sys

import pytest
import soundfile as sf

import skcompose as sk

# Fails before ONNX Runtime initializes, so that even a failing test uploads nothing.
IMPORT_GUARD = """
import os, sys

def check_import(event, args):
    if event == "import" and args[0] == "onnxruntime":
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1", "telemetry is enabled"
        print("guard passed", file=sys.stderr)

sys.addaudithook(check_import)
"""


@pytest.mark.parametrize(
    "code",
    [
        "import skcompose as sk; sk.SpeechFinder().analyze(['call.wav'])",
        "from skcompose.cli import app; app(['analyze', 'call.wav'])",
    ],
    ids=["library", "command"],
)
def test_telemetry_is_disabled_before_onnx_runtime_is_imported(code, tmp_path):
    sf.write(tmp_path / "call.wav", sk.datasets.Voice.numbered(0).speak(1), 16000)
    (home := tmp_path / "home").mkdir()
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache")}
    del environment["ORT_DISABLE_TELEMETRY"]
    command = [sys.executable, "-c", IMPORT_GUARD + code]
    result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0 and "guard passed" in result.stderr, result.stderr
    assert not list(home.rglob("Microsoft"))


def test_telemetry_events_are_disabled_if_onnx_runtime_was_imported_first(monkeypatch):
    import onnxruntime

    from skcompose.neural.runtime import create_session

    calls = []
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("disable"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, **__: calls.append("session"))
    create_session("model.onnx")
    assert calls == ["disable", "session"]
