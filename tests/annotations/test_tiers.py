"""TextGrids and tables are written by Praat itself, through parselmouth."""

from pathlib import Path

import numpy as np
import pytest
from parselmouth.praat import call

import skcompose as sk
from skcompose.annotations import read_spans

SPANS = [(1.5, 4.25, "Zoë Ng"), (5.0, 9.0, "Bob"), (62.5, 70.125, "Zoë Ng")]
SAVE_COMMANDS = [f"Save as {kind} file" for kind in ("text", "short text", "chronological text", "binary")]
SYNTAX_LIKE_LABELS = [
    "the next item [unclear] on the list",
    '"Yes", she said, "no',
    'intervals [2]:\n    xmin = 3\n    text = "IntervalTier"',
    "! 12 李 😀",
]


def make_textgrid(tiers, start=0):
    grid = call("Create TextGrid", start, 100, "t " * len(tiers) + "points", "points")
    call(grid, "Insert point", len(tiers) + 1, 2.0, "click")
    for index, (name, spans) in enumerate(tiers.items(), 1):
        call(grid, "Set tier name", index, name)
        for time in sorted({time for span in spans for time in span[:2]}):
            call(grid, "Insert boundary", index, time)
        for time, _, text in spans:
            call(grid, "Set interval text", index, call(grid, "Get interval at time", index, time + 1e-6), text)
    return grid


def write_textgrid(tiers, command=SAVE_COMMANDS[0], start=0):
    call(make_textgrid(tiers, start), command, "a.TextGrid")
    return "a.TextGrid"


def make_tiers(*names, text="well, I think so too"):
    return {name: [(2 * index + 1, 2 * index + 2, text)] for index, name in enumerate(names)}


def group_spans(text):
    return {name: [(start, end, text) for start, end, other in SPANS if other == name] for *_, name in SPANS}


def read_speakers(path, **options):
    return [span.speaker for span in read_spans(path, **options)]


def write_elan(tiers, media=""):
    """Write a tier for each (id, participant), with one annotation of a second each."""
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="ts{i}" TIME_VALUE="{1000 * i}"/>' for i in range(len(tiers) + 1))
    body = "".join(
        f'<TIER TIER_ID="{identifier}" PARTICIPANT="{participant}" LINGUISTIC_TYPE_REF="t"><ANNOTATION>'
        f'<ALIGNABLE_ANNOTATION ANNOTATION_ID="a{i}" TIME_SLOT_REF1="ts{i}" TIME_SLOT_REF2="ts{i + 1}">'
        "<ANNOTATION_VALUE>hello</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>"
        for i, (identifier, participant) in enumerate(tiers)
    )
    Path("a.eaf").write_text(
        '<ANNOTATION_DOCUMENT xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="e">'
        f"<HEADER>{media}</HEADER><TIME_ORDER>{slots}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>"
    )
    return "a.eaf"


@pytest.mark.parametrize("command", SAVE_COMMANDS)
@pytest.mark.parametrize("text", SYNTAX_LIKE_LABELS)
def test_every_praat_format_is_read_with_any_label(command, text):
    assert read_spans(write_textgrid(group_spans(text), command, start=-1)) == SPANS
    path = write_textgrid({"speaker": [(1e-5, 2, text)]}, command)
    assert read_spans(path, names_from="text") == [(1e-5, 2, " ".join(text.split()))]


@pytest.mark.parametrize("command", [f"Save as {kind} file" for kind in ("tab-separated", "comma-separated", "text")])
@pytest.mark.parametrize("text", SYNTAX_LIKE_LABELS)
@pytest.mark.parametrize("include_all", ["yes", "no"])
def test_praat_table_is_read_like_its_textgrid(command, text, include_all):
    call(
        call(make_textgrid(group_spans(text)), "Down to Table", include_all, 6, "yes", include_all), command, "a.Table"
    )
    assert read_spans("a.Table") == SPANS
    call(
        call(make_textgrid({"speaker": SPANS}), "Down to Table", include_all, 6, "no", include_all), command, "a.Table"
    )
    assert read_spans("a.Table") == SPANS


@pytest.mark.parametrize("text", ["yes", "well, I think so too"])
@pytest.mark.parametrize("names", [("Interviewer", "Participant"), ("Speaker 1", "Speaker 2"), ("Ann", "stranger-2")])
def test_several_tiers_are_one_speaker_each(names, text):
    assert read_speakers(write_textgrid(make_tiers(*names, text=text))) == list(names)
    assert read_speakers(write_elan([(name, "") for name in names])) == list(names)


@pytest.mark.parametrize("text", ["hello", "well, I think so too"])
@pytest.mark.parametrize("extra", ["comments", "Notes", "Ann-gesture", "Words", "Speaker", "hintergrund"])
def test_tier_that_may_not_be_a_speaker_requires_a_selection(extra, text):
    path = write_textgrid(make_tiers("Ann", "Bob", extra, text=text))
    with pytest.raises(ValueError, match=f"'{extra}'.* --tier"):
        read_spans(path)
    assert read_speakers(path, tier="ann") == ["Ann"]
    assert read_speakers(path, tier=["Ann", "Bob"]) == ["Ann", "Bob"]
    with pytest.raises(ValueError, match=r"no tier 'Cy'.*'Bob'"):
        read_spans(path, tier="Cy")


@pytest.mark.parametrize("second", ["A-gesture", "A-hands"])
def test_elan_participant_with_two_tiers_requires_a_tier_id(second):
    path = write_elan([("A-speech", "Ann"), (second, "Ann")])
    for options in ({}, {"tier": "Ann"}, {"names_from": "tier"}):
        with pytest.raises(ValueError, match="--tier"):
            read_spans(path, **options)
    assert read_spans(path, tier="A-speech") == [(0, 1, "Ann")]
    assert read_spans(write_elan([("A-words", "Ann"), ("B-words", "Bob")]), tier="Bob") == [(1, 2, "Bob")]


def test_tiers_that_label_the_same_speech_require_a_selection():
    with pytest.raises(ValueError, match="the same speech"):
        read_spans(write_textgrid({"ORT": [(1, 3, "hi")], "MAU": [(1, 2, "h"), (2, 3, "ai")]}))
    assert read_spans("a.TextGrid", tier="ort", names_from="text") == [(1, 3, "hi")]


def test_speaker_tier_holds_names_beside_a_transcript():
    assert read_spans(write_textgrid({"words": [(2, 3, "hello")], "Speaker": SPANS})) == SPANS
    assert read_spans(write_textgrid({"silences": [(1, 2, "silent"), (2, 3, "sounding")]})) == [(2, 3, "")]


@pytest.mark.parametrize("name", ["Mary", "Participant"])
def test_single_tier_with_a_name_requires_names_from(name):
    path = write_textgrid({name: SPANS})
    for tier in (None, name):
        with pytest.raises(ValueError, match="--names-from"):
            read_spans(path, tier=tier)
    assert read_spans(path, names_from="text") == SPANS
    assert set(read_speakers(path, names_from="tier")) == {name}


def test_initials_are_a_speaker_and_an_aligner_pause_is_not():
    assert read_speakers(write_textgrid({"SP": [(1, 2, "SP")], "JM": [(3, 4, "JM")]})) == ["SP", "JM"]
    assert read_speakers(write_textgrid({"speaker": [(1, 2, "SP"), (2, 3, "sil"), (3, 4, "JM")]})) == ["SP", "JM"]
    assert read_speakers(write_textgrid({"SP": [(1, 2, "hi")], "JM": [(3, 4, "hi"), (4, 5, "sp")]})) == ["SP", "JM"]


def test_label_before_time_zero_is_refused():
    with pytest.raises(ValueError, match="the start, -2 s"):
        read_spans(write_textgrid({"speaker": [(-2, 3, "Ann")]}, start=-5))


def test_elan_time_origin_of_the_recording_is_applied():
    audio = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///x/a%20b.wav" TIME_ORIGIN="5000"/>'
    assert read_spans(write_elan([("t", "Ann")], audio)) == [(5, 6, "Ann")]
    path = write_elan([("t", "Ann")], '<MEDIA_DESCRIPTOR MEDIA_URL="file:///x/a%20b.mp4"/>' + audio)
    assert (read_spans(path, "a b.wav"), read_spans(path, "a b.mp4")) == ([(5, 6, "Ann")], [(0, 1, "Ann")])
    with pytest.raises(ValueError, match="different TIME_ORIGIN"):
        read_spans(path, "a b.flac")


@pytest.mark.parametrize(("export", "name"), [("to_elan", "a.eaf"), ("to_textgrid", "a.TextGrid")])
@pytest.mark.parametrize("speakers", [("Interviewer", "Participant"), ("speaker", "Notes"), ("default", "SP")])
def test_export_round_trips_and_a_truncated_file_is_refused(export, name, speakers):
    expected = [(1.5, 4.25, speakers[0]), (62.5, 70.125, speakers[1])]
    turns = [sk.Turn(start, end, speaker, 1.0, 0.0, None, speaker) for start, end, speaker in expected]
    text = getattr(sk.exports, export)(sk.Report("a.wav", None, None, 0, None, np.nan, [], [], turns, 80.0))
    Path(name).write_text(text, encoding="utf-8")
    assert read_spans(name) == expected
    Path(name).write_text(text[: text.index("62")], encoding="utf-8")
    with pytest.raises(ValueError, match="is not a complete"):
        read_spans(name)
