import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from skcompose.datasets import make_conversation
from tests.cli.helpers import run_cli, write_audio

TIMEOUT_SECONDS = 60


@pytest.fixture
def call():
    parties = [make_conversation([turn], 10, snr=30, random_state=turn[0]) for turn in [(0, 1, 4), (2, 5, 9)]]
    write_audio("call.wav", np.column_stack(parties))
    return np.column_stack(parties)


def test_hint_appears_only_for_separate_speakers_in_default_mode(call):
    write_audio("panned.wav", call @ [[1, 0.6], [0.6, 1]])
    write_audio("one-sided.wav", call * [1, 0])
    assert "call.wav: its channels hold different speakers" in run_cli("analyze call.wav").stderr
    for arguments in "panned.wav one-sided.wav two.wav", "call.wav --channels mix", "call.wav --channels separate":
        assert "--channels" not in run_cli(f"analyze {arguments}").stderr


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="requires named pipes")
def test_named_pipe_is_read_for_each_channel(call):
    os.mkfifo("pipe.wav")
    with ThreadPoolExecutor() as executor:
        executor.submit(Path("pipe.wav").write_bytes, Path("call.wav").read_bytes())
        lines = run_cli("analyze pipe.wav --channels separate").stdout.splitlines()
    assert [line.split()[-1] for line in (lines[-4], *lines[-2:])] == ["Channel", "1", "2"]


def test_cut_resumes_only_with_same_channel_mode(call):
    run_cli("cut call.wav --channels separate -o clips")
    assert "cut already" in run_cli("cut call.wav --channels separate -o clips").stderr
    assert "another --channels" in run_cli("cut call.wav -o clips", 1).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="requires SIGINT")
@pytest.mark.parametrize("suffix", ["wav", "mp3"])
def test_live_prints_turn_while_pipe_is_open_and_flushes_on_interrupt(suffix):
    sf.write(f"live.{suffix}", make_conversation([(0, 1, 3), (2, 5, 9)], 9, snr=20)[::2] / 4, 8000)
    arguments = [sys.executable, "-m", "skcompose", "analyze", "-", "--live"]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(arguments, **pipes) as process, ThreadPoolExecutor() as executor:
        try:
            process.stdin.write(Path(f"live.{suffix}").read_bytes())
            process.stdin.flush()
            first_line = executor.submit(process.stdout.readline).result(TIMEOUT_SECONDS)
            process.send_signal(signal.SIGINT)
            assert process.wait(TIMEOUT_SECONDS) == 0
        finally:
            process.kill()
        starts = [json.loads(line)["start"] for line in (first_line, *process.stdout)]
    assert starts == pytest.approx([1, 5], abs=0.2)


def test_live_filters_by_speaker_and_rejects_other_outputs():
    (line,) = run_cli("analyze two.wav --live -m model --speaker voice-2").stdout.splitlines()
    assert json.loads(line)["speaker"] == "voice-2"
    assert "does not accept --output" in run_cli("analyze two.wav --live -o out.json", 2).stderr
    assert "exactly one recording" in run_cli("diarize one.wav two.wav --live", 2).stderr
    assert "model: cannot be decoded" in run_cli("analyze model --live", 1).stderr
