"""Error isolation and parallelism in a batch of recordings."""

import io
import json
from pathlib import Path

import numpy as np
import soundfile as sf

from skcompose.cli import recordings
from tests.cli.helpers import run_cli, run_subprocess, write_audio


def test_invalid_files_are_reported_and_others_finish():
    Path("truncated.wav").write_bytes(Path("one.wav").read_bytes()[:50000])
    result = run_cli("analyze one.wav truncated.wav missing.wav two.wav -m model -f json", exit_code=1)
    assert [report["file"] for report in json.loads(result.stdout)] == ["one.wav", "two.wav"]
    assert "truncated.wav: the file is truncated" in result.stderr and "missing.wav" in result.stderr


def test_damaged_file_is_analyzed_with_warning():
    sf.write(file := io.BytesIO(), sf.read("two.wav")[0], 16000, format="FLAC")
    Path("damaged.flac").write_bytes(file.getvalue()[:90000] + bytes(500) + file.getvalue()[90500:])
    result = run_cli("analyze damaged.flac -f json")
    assert "Warning: damaged.flac: 0." in result.stderr and len(json.loads(result.stdout)[0]["missing"]) == 1


def test_memory_error_does_not_end_batch(monkeypatch):
    def analyze_or_fail(analyzer, recording, **options):
        return np.empty(1 << 50) if recording.name == "one.wav" else analyze_recording(analyzer, recording, **options)

    analyze_recording = recordings._analyze_recording
    monkeypatch.setattr(recordings, "_analyze_recording", analyze_or_fail)
    result = run_cli("analyze one.wav two.wav -f json", exit_code=1)
    assert "one.wav: there is not enough memory" in result.stderr and len(json.loads(result.stdout)) == 1


def test_worker_processes_match_single_job():
    for index in range(160):  # Most files are silent, which is quick to analyze.
        samples = sf.read("one.wav")[0][8000 + index : 40000] if index % 40 == 1 else np.zeros(2000)
        write_audio(f"many/{index:03}.wav", samples)
    Path("many/050.wav").write_text("not audio")
    command_line = "analyze many -m model -f json --false-accept-rate 1 --jobs"
    result = run_subprocess(f"{command_line} 2", text=True)
    assert result.returncode == 1 and "050.wav" in result.stderr
    assert result.stdout == run_cli(f"{command_line} 1", exit_code=1).stdout
    assert result.stdout.count('"speaker": "voice-1"') >= 3
