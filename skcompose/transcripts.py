"""Who said what: reading a transcript, assigning speakers to its cues, and writing subtitles."""

from __future__ import annotations

import html
import json
import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import webvtt

from .annotations.entries import check_file_size, read_text

if TYPE_CHECKING:
    from .analysis import Report

__all__ = ["Cue", "Word", "assign_speakers", "get_turn_texts", "read_transcript", "to_srt", "to_vtt"]

MIN_DURATION_SECONDS = 0.001  # The resolution of subtitle times. Whisper gives some words a duration of zero.

_TIMESTAMP_TAG = re.compile(r"<((?:\d+:)?\d\d:\d\d\.\d{3})>")
# SRT has no escapes, so a word joiner is inserted at these positions, inside what a player would parse as markup.
_SRT_MARKUP = re.compile(r"(?<=<)(?=[^<]*>)|(?<=\{)(?=\\|\w:)|(?<=\\)(?=[Nnh])|(?<=--)(?=>)|(?<=&)(?=#?\w+;)")


class Word(NamedTuple):
    """A word with its own times.

    Attributes
    ----------
    start, end : float
        In seconds.
    text : str
    """

    start: float
    end: float
    text: str


class Cue(NamedTuple):
    """A timed passage of a transcript.

    Attributes
    ----------
    start, end : float
        In seconds.
    text : str
        Plain text, which may contain line breaks.
    speaker : label or None
        As `Turn.speaker`.
    talker : str or None
        As `Turn.talker`. None before `assign_speakers`, and for a cue that overlaps no turn.
    words : tuple of Word
        Empty if the transcript has no word times.
    """

    start: float
    end: float
    text: str
    speaker: Any = None
    talker: str | None = None
    words: tuple[Word, ...] = ()


def _normalize_lines(text: str) -> str:
    return unicodedata.normalize("NFC", "\n".join(_split_lines(text)))


def _parse_subtitles(text: str, subtitle_format: str) -> Iterator[Cue]:
    document = webvtt.from_string(text, format=subtitle_format)
    if document.parse_issues:
        raise ValueError(document.parse_issues[0])
    for caption in document.captions:
        start, end = caption.start_in_milliseconds / 1000, caption.end_in_milliseconds / 1000
        parts = _TIMESTAMP_TAG.split(caption.raw_text)
        times = [start, *(webvtt.Timestamp.from_string(tag).in_milliseconds() / 1000 for tag in parts[1::2]), end]
        texts = [_normalize_lines(webvtt.Caption(text=part).text) for part in parts[::2]]
        words = tuple(Word(*span, word) for span, word in zip(pairwise(times), texts, strict=True) if word)
        yield Cue(start, end, _normalize_lines(caption.text), words=words if len(parts) > 1 else ())


def _parse_words(items: Iterable[dict[str, Any]] | None) -> list[Word]:
    """Return the words that have times. WhisperX omits the times of words that it cannot align."""
    timed = [item for item in items or () if item.get("start") is not None]
    return [
        Word(float(item["start"]), float(item["end"]), _normalize_lines(item["word" if "word" in item else "text"]))
        for item in timed
    ]


def _parse_whisper(document: dict[str, Any]) -> Iterator[Cue]:
    if "transcription" in document:  # whisper.cpp, whose offsets are in milliseconds.
        for item in document["transcription"]:
            yield Cue(item["offsets"]["from"] / 1000, item["offsets"]["to"] / 1000, _normalize_lines(item["text"]))
        return
    all_words = _parse_words(document.get("words"))  # OpenAI's API lists the words beside the segments.
    for segment in document["segments"]:
        start, end = float(segment["start"]), float(segment["end"])
        words = _parse_words(segment.get("words")) or [w for w in all_words if start <= (w.start + w.end) / 2 < end]
        yield Cue(start, end, _normalize_lines(segment["text"]), words=tuple(words))


def read_transcript(path: str | os.PathLike[str]) -> list[Cue]:
    """Read the cues of a transcript, as plain text without formatting tags.

    Parameters
    ----------
    path : path
        An ``.srt`` or ``.vtt`` file, or a ``.json`` file from Whisper.

    Returns
    -------
    list of Cue
        Sorted by start time.
    """
    path = Path(path)
    if (suffix := path.suffix.lower()[1:]) not in ("srt", "vtt", "json"):
        raise ValueError(f"A transcript must have the suffix .srt, .vtt or .json; got {path}.")
    check_file_size(path)
    text = read_text(path)
    try:
        cues = list(_parse_whisper(json.loads(text)) if suffix == "json" else _parse_subtitles(text, suffix))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} must hold Whisper's segments, each with start, end and text ({error!r}).") from error
    except (ValueError, webvtt.WebVTTError) as error:
        raise ValueError(f"{path} is not valid {suffix.upper()}: {error}") from error
    for cue in cues:
        if not 0 <= cue.start <= cue.end < math.inf:
            raise ValueError(f"{path}: {cue.text!r} requires 0 <= start <= end; got {cue.start:g} and {cue.end:g} s.")
    return sorted((cue for cue in cues if cue.text), key=lambda cue: cue.start)


class _TurnIndex:
    """The turns of a report, for overlap queries."""

    def __init__(self, report: Report) -> None:
        self.turns = report.turns
        self.starts, self.ends = np.reshape([(turn.start, turn.end) for turn in self.turns], (-1, 2)).T

    def compute_overlaps(self, span: Cue | Word) -> dict[int, float]:
        """Map the index of each turn that overlaps `span` to the seconds of overlap."""
        end = max(span.end, span.start + MIN_DURATION_SECONDS)
        seconds = np.minimum(self.ends, end) - np.maximum(self.starts, span.start)
        return {index: seconds[index] for index in np.flatnonzero(seconds > 0).tolist()}

    def find_talker(self, span: Cue | Word, default: str | None = None) -> str | None:
        """Return the talker who overlaps `span` longest. `default` wins a tie, and is the result without overlap."""
        totals: dict[str | None, float] = defaultdict(float, {default: 0.0})
        for index, seconds in self.compute_overlaps(span).items():
            totals[self.turns[index].talker] += seconds
        return max(totals, key=totals.__getitem__)


def _split_cue(cue: Cue, turn_index: _TurnIndex) -> Iterator[Cue]:
    """Split `cue` before each word at which the talker changes. The parts keep all of its text."""
    talker = None
    start, text_offset, word_offset, search_offset = cue.start, 0, 0, 0
    for index, word in enumerate(cue.words):
        if (position := cue.text.find(word.text, search_offset)) < 0 or not word.text:
            continue
        next_talker = turn_index.find_talker(word, talker)
        if talker is not None and next_talker != talker and start < word.start < cue.end:
            # Split at the preceding space, if any, so that an opening quotation mark stays with its word.
            space = cue.text.rfind(" ", search_offset, position)
            boundary = position if space < 0 else space
            end = min(max(cue.words[index - 1].end, start), word.start)
            yield Cue(start, end, cue.text[text_offset:boundary].strip(), None, talker, cue.words[word_offset:index])
            start, text_offset, word_offset = word.start, boundary, index
        talker, search_offset = next_talker, position + len(word.text)
    talker = turn_index.find_talker(cue) if talker is None else talker
    yield Cue(start, cue.end, cue.text[text_offset:].strip(), None, talker, cue.words[word_offset:])


def assign_speakers(cues: Iterable[Cue], report: Report) -> list[Cue]:
    """Give each cue the speaker whose turns overlap it longest. A cue with word times is split at speaker changes.

    Parameters
    ----------
    cues : sequence of Cue
        From `read_transcript`.
    report : Report
        The analysis of the same recording.

    Returns
    -------
    list of Cue
    """
    turn_index = _TurnIndex(report)
    speakers: dict[str | None, Any] = {turn.talker: turn.speaker for turn in report.turns if turn.talker is not None}
    parts = [part._replace(speaker=speakers.get(part.talker)) for cue in cues for part in _split_cue(cue, turn_index)]
    return sorted(parts, key=lambda cue: cue.start)


def get_turn_texts(cues: Iterable[Cue], report: Report) -> list[str]:
    """Return the text of each turn. A cue belongs to the turn of its talker that it overlaps longest.

    Parameters
    ----------
    cues : sequence of Cue
        From `assign_speakers`.
    report : Report

    Returns
    -------
    list of str
        One for each of ``report.turns``.
    """
    turn_index = _TurnIndex(report)
    texts: list[list[str]] = [[] for _ in report.turns]
    for cue in cues:
        overlaps = turn_index.compute_overlaps(cue)
        if indices := [index for index in overlaps if report.turns[index].talker == cue.talker]:
            texts[max(indices, key=overlaps.__getitem__)].append(cue.text)
    return list(map(" ".join, texts))


def _split_lines(text: str) -> list[str]:
    """Return the lines of `text`, without control characters and without blank lines, which would end a cue."""
    lines = (re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", line).strip() for line in text.splitlines())
    return list(filter(None, lines))


def _format_subtitles(cues: Sequence[Cue], subtitle_format: str) -> str:
    captions = []
    for cue in cues:
        name = " ".join(_split_lines(cue.talker or ""))
        text = _normalize_lines(cue.text)
        if subtitle_format == "srt":
            markup = html.escape(_SRT_MARKUP.sub("\u2060", f"{name}: {text}" if name else text), quote=False)
        else:
            markup = f"<v {html.escape(name, quote=False)}>" * bool(name) + html.escape(text, quote=False)
        captions.append(webvtt.Caption(cue.start, max(cue.end, cue.start + MIN_DURATION_SECONDS), markup))
    return webvtt.WebVTT(captions=captions).to_string(subtitle_format)


def to_srt(cues: Sequence[Cue]) -> str:
    """Format cues as SRT subtitles, each starting with its talker, as in ``Ann: Hello``.

    Parameters
    ----------
    cues : sequence of Cue

    Returns
    -------
    str
    """
    return _format_subtitles(cues, "srt")


def to_vtt(cues: Sequence[Cue]) -> str:
    """Format cues as WebVTT subtitles, each with its talker in a voice tag, as in ``<v Ann>Hello``.

    Parameters
    ----------
    cues : sequence of Cue

    Returns
    -------
    str
    """
    return _format_subtitles(cues, "vtt")
