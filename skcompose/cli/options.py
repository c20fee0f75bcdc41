"""The arguments and options that commands share."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    turns = "turns"
    rttm = "rttm"
    audacity = "audacity"
    textgrid = "textgrid"
    elan = "elan"
    html = "html"
    srt = "srt"
    vtt = "vtt"


class ClipFormat(StrEnum):
    wav = "wav"
    wav24 = "wav24"
    flac = "flac"


class ChannelMode(StrEnum):
    mix = "mix"
    separate = "separate"


class NamesFrom(StrEnum):
    tier = "tier"
    text = "text"


Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="SOURCE...",
        help="A directory with a subdirectory per speaker, or a spreadsheet of files and speakers. "
        "With --labels or --pattern: recordings, or directories of them.",
    ),
]
Labels = Annotated[
    Path | None,
    typer.Option(
        help="Speaker labels: an Audacity label track, RTTM, TextGrid, ELAN file or spreadsheet, or a directory."
    ),
]
Pattern = Annotated[str | None, typer.Option(help="Where file names hold the speaker, as in '*_{speaker}_*'.")]
Tier = Annotated[
    list[str] | None,
    typer.Option(help="A TextGrid or ELAN tier to read, by name, id or participant. Repeat it for several."),
]
NameSource = Annotated[NamesFrom | None, typer.Option(help="Whether tiers or their text name the speakers.")]
EmbedAudio = Annotated[bool, typer.Option("--audio/--no-audio", help="Whether an HTML page holds the recording.")]
Noise = Annotated[Path | None, typer.Option(help="A directory of noises: one file or one subdirectory each.")]
Model = Annotated[
    Path | None, typer.Option("--model", "-m", help="A model from 'fit'. Without one, no speaker is identified.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace existing outputs. Inputs are never replaced.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", help="Cores to use; -1 uses all.")]
Track = Annotated[
    int | None, typer.Option(min=1, help="Which audio track of each file, from 1. [default: the one that players pick]")
]
Channels = Annotated[
    ChannelMode | None,
    typer.Option(case_sensitive=False, help="'separate' suits a call with a party on each channel. [default: mix]"),
]
Threshold = Annotated[
    float | None, typer.Option(help="The minimum speech probability of a speech frame. [default: 0.5]")
]
MinSpeech = Annotated[float | None, typer.Option(help="Drop shorter segments, in seconds. [default: 0.1]")]
MinPause = Annotated[float | None, typer.Option(help="Join segments across shorter pauses, in seconds. [default: 0.2]")]
Padding = Annotated[float | None, typer.Option(help="Seconds to add to both ends of each segment. [default: 0]")]
FalseAcceptRate = Annotated[
    float | None, typer.Option(help="The fraction of unenrolled speakers to accept, from 0 to 1. [default: 0.05]")
]
Embedding = Annotated[
    str | None,
    typer.Option(
        metavar="ONNX",
        help="A pretrained WeSpeaker or 3D-Speaker model: a file, or hf://OWNER/MODEL/FILE.onnx. "
        "A model that was fitted with one needs it again.",
    ),
]
Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Recordings, or directories of them. - is standard input.")
]
OutputFormat = Annotated[
    Format | None,
    typer.Option(
        "--format",
        "-f",
        case_sensitive=False,
        help="'csv' has a row per file, 'turns' one per turn. [default: by the output's suffix, or table]",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Write here. For the labels or pages of several files, a directory."),
]
Plot = Annotated[Path | None, typer.Option(help="Draw to this image. For several files, a directory.")]
Transcript = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The recording's SRT, WebVTT or Whisper JSON transcript, for srt, vtt or html output."
    ),
]
Live = Annotated[
    bool, typer.Option("--live", help="Analyze one input while it arrives, and print a line of JSON as each turn ends.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
