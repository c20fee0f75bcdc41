"""Assemble each page from its markup, style sheet, scripts and data. Its content security policy forbids requests."""

from __future__ import annotations

import hashlib
import html
import json
import os
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import PurePath
from string import Template
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ...audio.recording import as_recordings
from ..tables import to_json_value
from ..text import escape_unprintable
from ..timelines import UNKNOWN
from .media import compute_fingerprint, encode_base64, encode_mp3, encode_spectrogram

if TYPE_CHECKING:
    from ...analysis import Inspection, Report

MAX_EMBEDDED_AUDIO_SECONDS = 6 * 3600  # This takes 115 MB. Browsers fail to load pages a few times that size.
# Each page's scripts, in order of execution. They share one global scope.
SCRIPT_NAMES = {
    "recording": ("common", "labels", "storage", "player", "timeline", "table", "editor", "recording"),
    "index": ("common", "index"),
}


def _read_asset(file_name: str) -> str:
    return resources.files(__package__).joinpath(file_name).read_text(encoding="utf-8")


def _encode_url(path: str | os.PathLike[str]) -> str:
    """Return a relative URL. Percent-encoding keeps a file name from being parsed as a scheme, query or fragment."""
    return quote(os.fsencode(PurePath(path).as_posix()))


def _render_document(page_name: str, title: str, data: Any, audio_base64: str = "") -> str:
    script = '"use strict";\n' + "\n".join(_read_asset(f"{name}.js") for name in SCRIPT_NAMES[page_name])
    title = html.escape(escape_unprintable(title))
    return Template(_read_asset("document.html")).substitute(
        title=title,
        style=_read_asset("style.css"),
        body=Template(_read_asset(f"{page_name}.html")).substitute(title=title, audio=audio_base64),
        data=json.dumps(data).replace("<", "\\u003c"),
        script=script,
        script_hash=encode_base64(hashlib.sha256(script.encode()).digest()),
    )


def _format_label(label: Any) -> str | None:
    return None if label is None else escape_unprintable(label)


def _serialize_turns(inspection: Inspection, turn_texts: Sequence[str]) -> list[dict[str, Any]]:
    """Return the turns by start time. Each has the confidence of its displayed label, also if that is a stranger."""
    report = inspection.report
    rows = []
    for turn, text in zip(report.turns, turn_texts, strict=True):
        is_non_target = turn.speaker is None and report.best_match is not None
        confidence = 1 - turn.confidence if is_non_target else turn.confidence
        label = turn.talker if turn.speaker is None else turn.speaker
        rows.append(
            {
                "speaker": _format_label(label) or UNKNOWN,
                "channel": turn.channel,
                "start": turn.start,
                "end": turn.end,
                "confidence": None if turn.talker is None else confidence,
                "bestMatch": _format_label(inspection.best_matches.get(turn.talker) if is_non_target else None),
                "snr": turn.snr,
                "noise": _format_label(turn.noise),
                "text": text or None,
            }
        )
    return to_json_value(sorted(rows, key=lambda row: row["start"]))


def _summarize_speakers(report: Report) -> str | None:
    """Return the enrolled speakers' names and the number of strangers, as in "Ann, Bob, 2 strangers"."""
    names = [escape_unprintable(speaker) for speaker in report.speakers if speaker is not None]
    if stranger_count := len({turn.talker for turn in report.turns if turn.speaker is None} - {None}):
        names.append(f"{stranger_count} stranger{'s' * (stranger_count > 1)}")
    return ", ".join(names) or None


def to_html(
    inspection: Inspection,
    *,
    audio: Any = None,
    embed_audio: bool = True,
    title: str | None = None,
    index_path: str | os.PathLike[str] | None = None,
    turn_texts: Sequence[str] | None = None,
) -> str:
    """Render an offline page in which to play, review and correct the turns of one recording.

    Parameters
    ----------
    inspection : Inspection
        From `inspect`. The page contains the name of its file, but not the directory.
    audio : path, file object, array or Recording, optional
        The recording, which is embedded at 19 MB an hour. Without it, or beyond six hours, the page says that it
        holds no audio, and lets its reader select the file.
    embed_audio : bool, default=True
        If False, the page stores only the size, checksum and track number of `audio`, in order to warn a reader who
        selects a different file.
    title : str, optional
        By default the name of the recording's file.
    index_path : path, optional
        The path of the `to_html_index` page to link to, relative to this page.
    turn_texts : sequence of str, optional
        The transcript text to show beside each of the report's turns.

    Returns
    -------
    str
    """
    report = inspection.report
    if turn_texts is None:
        turn_texts = [""] * len(report.turns)
    if len(turn_texts) != len(report.turns):
        raise ValueError(f"turn_texts must have one item for each of {len(report.turns)} turns; got {len(turn_texts)}.")
    file_path = PurePath(report.file)
    recording = None if audio is None else as_recordings([audio])[0]
    data = {
        "fileName": file_path.name,
        "fileStem": file_path.stem,
        "duration": report.duration,
        "snr": to_json_value(report.snr),
        "turns": _serialize_turns(inspection, turn_texts),
        "spectrogram": encode_spectrogram(inspection),
    }
    # Edits are stored in the browser under this key, so they apply only to the analysis that they were made on.
    data["storageKey"] = f"skcompose-edits-1-{hashlib.sha256(json.dumps(data).encode()).hexdigest()}"
    data["indexUrl"] = index_path and _encode_url(index_path)
    data["track"] = recording and recording.track and int(recording.track)
    audio_base64 = ""
    if recording and embed_audio and report.duration <= MAX_EMBEDDED_AUDIO_SECONDS:
        audio_base64 = encode_base64(encode_mp3(recording))
        data["notice"] = "This page holds the audio: whoever gets the page can hear the recording."
    else:
        data["fingerprint"] = compute_fingerprint(recording) if recording and recording.is_file else None
        data["notice"] = "This page holds no audio, only its spectrogram. To listen, select the recording:"
    return _render_document("recording", title or file_path.name, data, audio_base64)


def to_html_index(pages: Iterable[tuple[str | os.PathLike[str], str, Report]]) -> str:
    """Render an offline page that links to the pages of several recordings, in a table that sorts and filters.

    Parameters
    ----------
    pages : iterable of (path, str, Report)
        For each `to_html` page: its path relative to the index, its title, and its report.

    Returns
    -------
    str
    """
    rows = [
        {
            "url": _encode_url(page_path),
            "title": escape_unprintable(title),
            "duration": report.duration,
            "speechSeconds": report.speech_seconds,
            "speakers": _summarize_speakers(report),
            "turnCount": len(report.turns),
            "snr": report.snr,
            "noise": _format_label(report.noise),
        }
        for page_path, title, report in pages
    ]
    return _render_document("index", "Recordings", to_json_value(rows))
