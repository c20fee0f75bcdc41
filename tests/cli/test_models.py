"""The `demo`, `fit`, `enroll` and `evaluate` commands."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import skcompose as sk
from tests.cli.helpers import run_cli, write_audio, write_speakers


def test_demo_identifies_synthetic_speakers():
    result = run_cli("demo --plot demo.png")
    rows = result.stdout.splitlines()[2:6]
    assert "synthetic" in result.stderr and Path("demo.png").stat().st_size > 10000
    assert [row.count("voice-1") for row in rows] == [2, 0, 0, 0]
    assert "(stranger" in rows[2] and "voice-0, voice-4" in rows[3]


def test_fitted_model_identifies_speaker_and_noise():
    write_speakers()
    assert "voice-1: 3 spans (3 whole files)" in run_cli("fit speakers --noise noise -o new").stderr
    (report,) = json.loads(run_cli("analyze one.wav --model new --format json").stdout)
    assert (report["file"], report["speaker"], report["noise"]) == ("one.wav", "voice-1", "hum")


def test_fit_and_enroll_print_spans_and_seconds_per_speaker():
    Path("track.txt").write_text("1\t2\tAnn\n2.5\t4\tAnn\n5\t8\tBob\n")
    stderr = run_cli("fit two.wav --labels track.txt -o new").stderr
    assert "Ann: 2 spans (2.5 s labeled)" in stderr and "Bob: 1 span (3.0 s labeled)" in stderr
    seconds = list(map(float, re.findall(r"model has ([\d.]+) s", stderr)))
    assert seconds == pytest.approx(sk.Analyzer.load("new").speech_seconds_, abs=0.051)
    Path("list.csv").write_text("file,speaker,start,end\none.wav,Cy,,\ntwo.wav,Cy,1,3\n")
    stderr = run_cli("enroll new list.csv --in-place").stderr
    assert "Cy: 2 spans (2.0 s labeled and 1 whole file)" in stderr and "Bob:" not in stderr


def test_enroll_adds_and_removes_speakers():
    write_audio("new.wav", sk.datasets.Voice.numbered(7).speak(4))
    run_cli("enroll model 'Ann Lee' new.wav -o more")
    run_cli("enroll more voice-0 --remove --in-place")
    assert sk.Analyzer.load("more").classes_.tolist() == ["Ann Lee", "voice-1", "voice-2", "voice-3", "voice-4"]


def test_concurrent_enrollments_keep_both_speakers():
    sk.Analyzer().fit(*sk.datasets.make_speakers(1, 1)).save("model")
    processes = [
        subprocess.Popen([sys.executable, "-m", "skcompose", "enroll", "model", name, file, "--in-place"])
        for name, file in (("a", "one.wav"), ("b", "two.wav"))
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert sk.Analyzer.load("model").classes_.tolist() == ["a", "b", "voice-0"]
    assert sorted(os.listdir()) == ["model", "one.wav", "two.wav"]


def test_evaluate_reports_each_snr():
    write_speakers()
    result = run_cli("evaluate speakers --noise noise --snr -5 --snr 15 --folds 2 --json --plot curve.svg")
    rows = json.loads(result.stdout)
    assert [row["snr"] for row in rows] == [-5, 15] and rows[1]["accuracy"] == 100 and Path("curve.svg").exists()
