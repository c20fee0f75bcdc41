"""The ``--live`` option of `analyze` and `diarize`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from .._progress import progress_callback
from ..analysis import Turn
from ..audio.decode import decode_live
from ..exports.tables import to_json_value
from .batch import BatchRunner
from .inputs import make_recording
from .settings import AnalysisSettings
from .terminal import defer_interrupts, print_stdout, report_progress_and_errors


def check_live_arguments(input_paths: list[Path], **unsupported_options: Any) -> None:
    """Raise a usage error unless there is one input, and each of `unsupported_options` is None."""
    if len(input_paths) != 1 or input_paths[0].is_dir():
        raise typer.BadParameter("--live requires exactly one recording, such as - for standard input.")
    for name, value in unsupported_options.items():
        if value is not None:
            raise typer.BadParameter(f"--live prints JSON lines to standard output, and does not accept --{name}.")


def _print_turns(turns: Iterable[Turn], talker: str | None) -> None:
    for turn in turns:
        if talker in (None, turn.talker):
            print_stdout(json.dumps(to_json_value(asdict(turn))) + "\n")


def run_live(path: Path, settings: AnalysisSettings, track: int | None, speaker: str | None = None) -> None:
    """Print each turn when it ends. After an interrupt or a decoding error, the remaining turns are printed too."""
    with report_progress_and_errors():
        progress_callback.set(None)  # Each window would draw its own progress bars.
        runner = BatchRunner(settings, 1)
        talker = None if speaker is None else str(runner.resolve_speaker(speaker))
        stream = None
        try:
            with suppress(KeyboardInterrupt):
                for samples, sample_rate in decode_live(make_recording(path, track)):
                    stream = stream or runner.analyzer.stream(sample_rate)
                    with defer_interrupts():
                        _print_turns(stream.push(samples), talker)
        finally:
            _print_turns(stream.flush() if stream else [], talker)
