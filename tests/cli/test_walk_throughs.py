"""Runs the commands of docs/walk-throughs.md, docs/calls.md and docs/live.md verbatim."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile as sf

import skcompose as sk
from skcompose.datasets import make_conversation
from tests.cli.helpers import read_tree, run_cli, run_subprocess, write_audio


def read_code_blocks(page_name, language):
    document = (Path(__file__).parents[2] / "docs" / page_name).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", document, re.DOTALL)


INTERVIEW, CORPUS, ARCHIVE, TRANSCRIPT = map(str.splitlines, read_code_blocks("walk-throughs.md", "sh"))


def run_commands(command_lines):
    assert len(command_lines) <= 4
    return [run_cli(command_line.removeprefix("skcompose ")) for command_line in command_lines]


def test_interview_is_labeled_from_short_spans():
    turns = [(0, 1, 7), (1, 7.5, 14), (0, 15, 19), (20, 20, 25), (1, 26, 30)]
    sf.write("interview.mp3", make_conversation(turns, 31, snr=15), 16000)
    Path("track.txt").write_text("1.000000\t7.000000\tAnn\n7.500000\t14.000000\tBob\n")
    run_commands(INTERVIEW)
    spans = sk.annotations.read_spans("interview.TextGrid")
    assert [span.speaker for span in spans] == ["Ann", "Bob", "Ann", "stranger-1", "Bob"]
    np.testing.assert_allclose([span[:2] for span in spans], [turn[1:] for turn in turns], atol=0.3)
    assert "holds the audio" in Path("interview.html").read_text(encoding="utf-8")


def test_corpus_is_cut_into_filtered_clips():
    write_audio("corpus/clean.wav", make_conversation([(0, 1, 15), (1, 15.3, 20)], 21, snr=25))
    write_audio("corpus/noisy.wav", make_conversation([(2, 1, 6)], 7, snr=3))
    run_commands(CORPUS)
    clips = pd.read_csv("clips/manifest.csv")
    assert list(clips["talker"]) == ["stranger-1", "stranger-1", "stranger-2"]
    assert clips["duration"].between(2, 10).all() and len(pd.read_csv("snr.csv")) == 2


def test_archive_is_searched_for_one_speaker():
    write_audio("people/Ann/1.wav", make_conversation([(0, 0.5, 20)], 21, snr=30, random_state=1))
    write_audio("archive/1990/with.wav", make_conversation([(3, 1, 6), (0, 7, 13)], 14, snr=15))
    write_audio("archive/1991/without.wav", make_conversation([(1, 1, 6), (2, 7, 13)], 14, snr=15))
    table = run_commands(ARCHIVE)[1].stdout
    assert "with.wav" in table and "without.wav" not in table
    assert list(read_tree("found")) == ["1990/with.html", "index.html"]
    np.testing.assert_allclose(pd.read_csv("ann/manifest.csv")[["source_start", "source_end"]], [[7, 13]], atol=0.3)


def test_transcript_is_split_at_speaker_change():
    write_audio("meeting.wav", make_conversation([(0, 1, 7), (2, 7.5, 14)], 15, snr=20))
    words = [{"word": " Hello", "start": 2, "end": 3}, {"word": " Goodbye", "start": 10, "end": 11}]
    segment = {"start": 2, "end": 11, "text": " Hello Goodbye", "words": words}
    Path("meeting.json").write_text(json.dumps({"segments": [segment]}))
    run_commands(TRANSCRIPT)
    assert re.findall("stranger.*", Path("meeting.srt").read_text()) == ["stranger-1: Hello", "stranger-2: Goodbye"]
    assert '"text": "Goodbye"' in Path("meeting.html").read_text(encoding="utf-8")


def test_stereo_call_is_analyzed_by_channel(capsys):
    parties = [make_conversation([turn], 10, snr=30, random_state=turn[0]) for turn in [(0, 1, 6), (2, 4, 9)]]
    write_audio("call.wav", np.column_stack(parties))
    run_commands(read_code_blocks("calls.md", "sh")[0].splitlines())
    turns, clips = pd.read_csv("turns.csv"), pd.read_csv("clips/manifest.csv")
    assert list(turns["channel"]) == list(clips["channel"]) == [1, 2]
    np.testing.assert_allclose(turns[["start", "end"]], [[1, 6], [4, 9]], atol=0.3)
    assert list(clips["file"].str[-8:]) == ["-ch1.wav", "-ch2.wav"]
    assert '"channel": 2' in Path("call.html").read_text(encoding="utf-8")
    for number, party in enumerate(parties, 1):
        assert sk.metrics.si_sdr(party, sf.read(f"parties/call-stranger-{number}.wav")[0]) > 15
    exec(read_code_blocks("calls.md", "python")[0], {})
    assert re.findall(r"\d stranger-\d", capsys.readouterr().out) == ["1 stranger-1", "2 stranger-2"]


def test_live_audio_prints_one_line_per_turn(analyzer, capsys):
    analyzer.save("voices.skc")
    write_audio("meeting.wav", make_conversation([(0, 1, 6), (2, 7.5, 13), (0, 14.5, 19)], 20, snr=20))
    expected_fields = list(json.loads(read_code_blocks("live.md", "json")[0]))
    talkers = []
    for command_line in read_code_blocks("live.md", "sh")[0].splitlines():
        path, arguments = re.fullmatch(r"cat (\S+) \| skcompose (.*)", command_line).groups()
        output = run_subprocess(arguments, input=Path(path).read_bytes(), check=True).stdout
        turns = list(map(json.loads, output.splitlines()))
        assert list(turns[0]) == expected_fields
        talkers.append([turn["talker"] for turn in turns])
    assert talkers == [["voice-0", "voice-2", "voice-0"], ["stranger-1", "stranger-2", "stranger-1"]]
    exec(read_code_blocks("live.md", "python")[0], {})
    assert capsys.readouterr().out.split()[::3] == talkers[1]
