"""The `analyze`, `diarize` and `verify` commands."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf

import skcompose as sk
from tests.cli.helpers import run_cli, write_audio


def test_analyze_without_model_returns_segments_and_snr():
    (report,) = json.loads(run_cli("analyze one.wav -f json").stdout)
    assert report["best_match"] is None and report["snr"] == pytest.approx(10, abs=1)
    np.testing.assert_allclose(report["segments"], [[1, 4]], atol=0.2)


@pytest.mark.parametrize(("format", "line_count"), [("csv", 3), ("turns", 4), ("rttm", 3)])
def test_format_has_expected_line_count(format, line_count):
    stdout = run_cli(f"analyze one.wav two.wav -m model -f {format}").stdout
    run_cli(f"analyze one.wav two.wav -m model -f {format} -o out")
    assert len(stdout.splitlines()) == line_count and Path("out").read_text() == stdout


def test_output_suffix_selects_format_unless_overridden():
    run_cli("analyze one.wav -o out.JSON")
    run_cli("analyze one.wav -o out.csv -f turns")
    run_cli("analyze one.wav -o out.rttm")
    assert json.loads(Path("out.JSON").read_text())[0]["file"] == "one.wav"
    assert Path("out.csv").read_text().startswith("file,start") and Path("out.rttm").read_text().startswith("SPEAKER")


def test_table_escapes_markup_and_control_characters():
    Path("one.wav").rename(name := "[bold]:smile:\x1b[2J.wav")
    stdout = run_cli(f"analyze {shlex.quote(name)}").stdout
    assert r"[bold]:smile:\x1b[2J.wav" in stdout and "\x1b" not in stdout


@pytest.mark.parametrize("model", ["", "-m model"])
def test_segmentation_options_take_effect(model):
    def get_segments(options):
        return json.loads(run_cli(f"analyze two.wav {model} -f json {options}").stdout)[0]["segments"]

    np.testing.assert_allclose(get_segments("--min-pause 1.5 --padding 0.5"), [(0.5, 8.5)], atol=0.15)
    assert get_segments("--min-speech 4") == get_segments("--threshold 1") == []
    run_cli(f"separate two.wav {model} --padding 0.25 --only-segments -o speech.wav")
    assert sf.info("speech.wav").duration == pytest.approx(7, abs=0.3)
    assert "threshold" in run_cli(f"analyze two.wav {model} --threshold 2", exit_code=1).stderr


@pytest.fixture
def dialogue():
    """Write voice-0 for 9 s at 25 dB, and voice-2 twice for 2 s at 13 dB, in the same noise."""
    main = sk.datasets.make_conversation([(0, 4, 13)], 17, snr=25)
    minor = sk.datasets.make_conversation([(2, 1, 3), (2, 14, 16)], 17, snr=80)
    gain = main[64000:208000].std() / minor[np.r_[16000:48000, 224000:256000]].std() * 10 ** (-12 / 20)
    write_audio("dialogue.wav", main + gain * minor)


def test_speaker_option_restricts_every_report_field(dialogue):
    (unrestricted,) = json.loads(run_cli("analyze dialogue.wav -m model -f json").stdout)
    (report,) = json.loads(run_cli("analyze dialogue.wav -m model --speaker voice-2 -f json").stdout)
    assert unrestricted["speaker"] == "voice-0" and unrestricted["snr"] > 20
    assert report["speaker"] == report["best_match"] == "voice-2"
    assert report["speakers"] == ["voice-2"] and report["n_speakers"] == 1
    assert report["turns"] == [turn for turn in unrestricted["turns"] if turn["speaker"] == "voice-2"]
    assert report["confidence"] == max(turn["confidence"] for turn in report["turns"])
    assert report["snr"] == pytest.approx(13, abs=1.5) and report["speech_seconds"] == pytest.approx(4, abs=0.5)
    np.testing.assert_allclose(report["segments"], [[1, 3], [14, 16]], atol=0.2)
    run_cli("analyze dialogue.wav -m model --speaker voice-2 -o found.csv")
    row = pd.read_csv("found.csv").iloc[0]
    assert all(row[name] == report[name] for name in ("speaker", "confidence", "snr", "speech_seconds"))


@pytest.mark.parametrize("format", ["json", "csv", "turns", "rttm", "audacity", "textgrid", "elan", "html"])
def test_speaker_option_omits_other_speakers(dialogue, format):
    stdout = run_cli(f"analyze dialogue.wav -m model --speaker voice-2 -f {format}").stdout
    assert "voice-2" in stdout and "voice-0" not in stdout


def test_speaker_option_describes_unenrolled_speaker():
    write_audio("guest.wav", sk.datasets.make_conversation([(0, 1, 8), (20, 9, 13)], 14, snr=15))
    (report,) = json.loads(run_cli("analyze guest.wav -m model --speaker stranger-1 -f json").stdout)
    assert report["speaker"] is report["best_match"] is None and report["confidence"] > 0.5
    assert report["speech_seconds"] == pytest.approx(4, abs=0.5)


def test_speaker_option_restricts_plot(dialogue, monkeypatch):
    inspections = []
    monkeypatch.setattr("skcompose.cli.recordings.save_report_plot", lambda result, _: inspections.append(result))
    run_cli("analyze dialogue.wav -m model --speaker voice-2 --plot found.png")
    (inspection,) = inspections
    speech_times = inspection.times[np.isfinite(inspection.frame_snr)]
    assert inspection.report.talkers == ["voice-2"]
    assert len(speech_times) and not np.any((speech_times > 4) & (speech_times < 13))


def test_transcript_gets_speakers_in_subtitles_and_page():
    Path("in.srt").write_text("1\n00:00:01,000 --> 00:00:04,000\nAlpha\n\n2\n00:00:05,000 --> 00:00:08,000\nBravo\n")
    run_cli("analyze two.wav -m model --transcript in.srt -o out.srt")
    assert re.findall(r"voice-\d|Alpha|Bravo", Path("out.srt").read_text()) == ["voice-0", "Alpha", "voice-2", "Bravo"]
    assert "<v stranger-2>Bravo" in run_cli("diarize two.wav --transcript in.srt -f vtt").stdout
    for format in ("srt", "html --no-audio"):
        stdout = run_cli(f"analyze two.wav -m model --speaker voice-2 --transcript in.srt -f {format}").stdout
        assert "Bravo" in stdout and "Alpha" not in stdout
    assert "is an input" in run_cli("diarize two.wav --transcript in.srt -o in.srt --force", 1).stderr
    assert "requires --transcript" in run_cli("diarize two.wav -o other.srt", 1).stderr
    assert "one recording" in run_cli("diarize one.wav two.wav --transcript in.srt -f srt -o out", 1).stderr
    assert "got csv" in run_cli("diarize two.wav --transcript in.srt -f csv", 1).stderr


def test_diarize_estimates_or_accepts_speaker_count():
    labels = [line.split()[7] for line in run_cli("diarize two.wav -f rttm").stdout.splitlines()]
    assert labels == ["stranger-1", "stranger-2"]
    assert "stranger-2" not in run_cli("diarize two.wav -n 1").stdout


def test_verify_prints_verdict_and_json():
    write_audio("same.wav", sk.datasets.make_conversation([(1, 1, 5)], 6, random_state=7))
    write_audio("other.wav", sk.datasets.make_conversation([(0, 1, 5)], 6))
    assert "support for the same person" in run_cli("verify one.wav same.wav").stdout
    result = json.loads(run_cli("verify one.wav other.wav --json").stdout)
    assert result["log_likelihood_ratio"] < -2 and "support for different people" in result["verdict"]
