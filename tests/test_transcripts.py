import io
import json
import re

import av
import numpy as np
import pytest

import skcompose as sk
from skcompose.transcripts import Cue, Word, assign_speakers, get_turn_texts, read_transcript, to_srt, to_vtt

SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>Zoë</i> & I\nagree\n\n2\n00:01:04,000 --> 00:01:05,000\n42\n"
VTT = (
    "WEBVTT\n\nNOTE a comment\n\nintro\n00:01.000 --> 00:02.500 align:start\n<v Old>Zoë &amp; I\nagree\n\n"
    "NOTE another\n\nsecond\n00:01:04.000 --> 00:01:05.000\n42\n"
)
CUES = [Cue(1, 2.5, "Zoë & I\nagree"), Cue(64, 65, "42")]
WHISPER = json.dumps({"segments": [{"start": c.start, "end": c.end, "text": f" {c.text}"} for c in CUES]})
WHISPER_CPP = json.dumps(
    {"transcription": [{"offsets": {"from": 1000 * c.start, "to": 1000 * c.end}, "text": c.text} for c in CUES]}
)


def make_report(*turns):
    turns = [sk.Turn(a, b, None if name == "stranger-1" else name, 1.0, 0.0, None, name) for a, b, name in turns]
    return sk.Report("a.wav", None, None, 0.0, None, np.nan, [], [], turns, 80.0)


REPORT = make_report((0, 3, "Ann"), (3.5, 6, "stranger-1"), (8, 9, "Ann"))


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, suffix, encoding="utf-8"):
        (tmp_path / f"a.{suffix}").write_bytes(text.encode(encoding))
        return read_transcript(tmp_path / f"a.{suffix}")

    return write_and_read


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize(("text", "suffix"), [(SRT, "SRT"), (VTT, "vtt"), (WHISPER, "json"), (WHISPER_CPP, "json")])
def test_every_format_gives_the_same_cues(read_text, text, suffix, encoding, line_end):
    assert read_text(text.replace("\n", line_end), suffix, encoding) == CUES


def test_trailing_spaces_and_combining_accents_are_normalized(read_text):
    assert read_text(SRT.replace("\n", " \n").replace("ë", "e\u0308"), "srt") == CUES


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        (SRT.replace("01:04,000", "soon"), "srt", "not valid SRT"),
        (SRT.replace("01:04,000", "01:06,000"), "srt", "got 66 and 65"),
        (VTT.replace("00:01:04.000", "soon"), "vtt", "not valid VTT"),
        ("Hello.", "srt", "not valid SRT"),
        (WHISPER[:-5], "json", "not valid JSON"),
        ('{"text": "Hello."}', "json", "Whisper's segments"),
        ("[1]", "json", "Whisper's segments"),
    ],
)
def test_invalid_transcript_is_refused_with_its_path(read_text, text, suffix, message):
    with pytest.raises(ValueError, match=rf"a\.{suffix}.*{message}"):
        read_text(text, suffix)


def test_cue_takes_the_speaker_with_the_longest_overlap():
    cues = assign_speakers([Cue(0, 4, "a"), Cue(2.5, 6, "b"), Cue(6.5, 7, "c"), Cue(8.5, 8.5, "d")], REPORT)
    expected = [("Ann", "Ann"), (None, "stranger-1"), (None, None), ("Ann", "Ann")]
    assert [(cue.speaker, cue.talker) for cue in cues] == expected
    assert get_turn_texts(cues, REPORT) == ["a", "b", "d"]
    assert assign_speakers(CUES, make_report()) == CUES


WORDS = [
    {"word": word, "start": start, "end": end}
    for word, start, end in [("Ready", 1, 2), ("now", 3.1, 3.4), ("Sí", 4, 4), ("go", 5, 6)]
]
SEGMENT = {"start": 1, "end": 6, "text": " Ready now? ¡Sí, go!"}


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        (json.dumps({"segments": [SEGMENT | {"words": [*WORDS, {"word": "unaligned"}]}]}), "json"),
        (json.dumps({"segments": [SEGMENT], "words": WORDS}), "json"),
        ("WEBVTT\n\n00:01.000 --> 00:06.000\nReady now?<00:03.400> <00:04.000><c>¡Sí, go!</c>\n", "vtt"),
    ],
)
def test_word_times_split_a_cue_at_the_speaker_change(read_text, text, suffix):
    cues = assign_speakers(read_text(text, suffix), REPORT)
    assert [cue[:5] for cue in cues] == [(1, 3.4, "Ready now?", "Ann", "Ann"), (4, 6, "¡Sí, go!", None, "stranger-1")]


@pytest.mark.parametrize("separator", [" ", ""])
@pytest.mark.parametrize("seed", range(5))
def test_splitting_preserves_text_and_order(seed, separator):
    rng = np.random.default_rng(seed)
    words = tuple(Word(*span, rng.choice(["a", "ab", "李"])) for span in np.sort(rng.uniform(0, 9, 60)).reshape(-1, 2))
    text = separator.join(word.text for word in words)
    cues = assign_speakers([Cue(0, 9, text, words=words)], REPORT)
    assert len(cues) > 1 and separator.join(cue.text for cue in cues) == text
    assert sum((cue.words for cue in cues), ()) == words and np.all(np.diff(np.ravel([c[:2] for c in cues])) >= 0)


def decode_with_ffmpeg(text, subtitle_format):
    """Return the start and the ASS text of each cue. FFmpeg converts markup to ASS override tags."""
    with av.open(io.BytesIO(text.encode()), format=subtitle_format) as container:
        packets = [packet for packet in container.demux() if packet.size]
        return [(packet.pts, packet.decode()[0].ass.decode().split(",", 8)[8]) for packet in packets]


@pytest.mark.parametrize("text", ["<b>x</b> &amp; y", "a < b", "<font color=red>", "00:00:09,000 --> 00:00:10,000"])
def test_markup_in_names_and_text_stays_text(read_text, text):
    cues = [Cue(1, 2, f"{text}\n\n{text}\x1b", talker=text), Cue(3, 4, "end")]
    decoded = [(start, re.sub("\u2060", "", line)) for start, line in decode_with_ffmpeg(to_srt(cues), "srt")]
    assert decoded == [(1000, rf"{text}: {text}\N{text}"), (3000, "end")]
    assert [start for start, _ in decode_with_ffmpeg(to_vtt(cues), "webvtt")] == [1000, 3000]
    assert read_text(to_vtt(cues), "vtt") == [Cue(1, 2, f"{text}\n{text}"), cues[1]]


def test_subtitles_name_the_talker():
    cues = [Cue(1, 2.5, "Hello", "Ann", "Ann")]
    assert to_srt(cues).splitlines()[:3] == ["1", "00:00:01,000 --> 00:00:02,500", "Ann: Hello"]
    assert to_vtt(cues).splitlines()[:4] == ["WEBVTT", "", "00:00:01.000 --> 00:00:02.500", "<v Ann>Hello"]
    assert "{\\an8}" not in to_srt([Cue(1, 2, "{\\an8}")])
    assert (to_srt([]).strip(), to_vtt([]).strip()) == ("", "WEBVTT")
