"""The `analyze` and `diarize` commands."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .. import exports, transcripts
from ..analysis import Inspection, Report
from ..audio import Recording
from ..audio.channels import has_separate_speakers
from ..exports.tables import encode_csv
from .batch import BatchRunner, check_failure_count
from .inputs import STANDARD_STREAM, InputFile, is_piped, list_input_files, make_recording
from .outputs import (
    check_image_suffix,
    check_outputs,
    has_image_suffix,
    identify_inputs,
    is_single_output,
    map_output_paths,
    normalize_path_case,
    open_output,
    save_report_plot,
)
from .search import filter_inspection, filter_report
from .settings import AnalysisSettings
from .tables import format_report_table, format_search_table
from .terminal import print_stderr, print_stdout, report_progress_and_errors

# The formats that hold all recordings in one document.
BATCH_FORMATTERS: dict[str, Callable[[list[Report]], str]] = {
    "table": format_report_table,
    "json": exports.to_json,
    "csv": exports.to_csv,
    "turns": partial(exports.to_csv, turns=True),
    "rttm": exports.to_rttm,
}
# The formats that have one document per recording.
PER_RECORDING_SUFFIXES = {
    "audacity": ".txt",
    "textgrid": ".TextGrid",
    "elan": ".eaf",
    "html": ".html",
    "srt": ".srt",
    "vtt": ".vtt",
}
SUBTITLE_FORMATS = ("srt", "vtt")
FORMAT_BY_SUFFIX = {
    ".json": "json",
    ".csv": "csv",
    ".rttm": "rttm",
    ".textgrid": "textgrid",
    ".eaf": "elan",
    ".html": "html",
    ".htm": "html",
    ".srt": "srt",
    ".vtt": "vtt",
}
INDEX_NAME = "index.html"  # The page that lists the others in an output directory.


class _Result(NamedTuple):
    report: Report
    document: str | None  # Only in a per-recording format.
    inspection: Inspection | None  # Only for a plot.


def _analyze_recording(
    analyzer: Any,
    recording: Recording,
    *,
    format: str,
    plot: bool,
    talker: str | None,
    cues: list[transcripts.Cue],
    suggests_channels: bool,
    **page_options: Any,
) -> _Result | None:
    """Analyze and format one recording. Return None if `talker` is set and does not speak in it."""
    inspection = analyzer.inspect([recording])[0] if plot or format == "html" else None
    report = inspection.report if inspection else analyzer.analyze([recording])[0]
    if suggests_channels and has_separate_speakers(recording, report.segments, analyzer.sample_rate):
        recording.warn("its channels hold different speakers. Pass --channels separate to analyze each by itself")
    cues = transcripts.assign_speakers(cues, report) if cues else []
    if talker is not None:
        cues = [cue for cue in cues if cue.talker == talker]
        if (report := filter_report(report, talker)) is None:
            return None
        inspection = inspection and filter_inspection(inspection, report)
    document = None
    if inspection and format == "html":
        turn_texts = transcripts.get_turn_texts(cues, report) if cues else None
        document = exports.to_html(inspection, audio=recording, turn_texts=turn_texts, **page_options)
    elif format in SUBTITLE_FORMATS:
        document = transcripts.to_srt(cues) if format == "srt" else transcripts.to_vtt(cues)
    elif format == "elan":
        document = exports.to_elan(report, media=None if is_piped(Path(report.file)) else report.file)
    elif format in PER_RECORDING_SUFFIXES:
        document = exports.to_textgrid(report) if format == "textgrid" else exports.to_audacity(report)
    return _Result(report, document, inspection if plot else None)


def _write_document(document: str, path: Path, format: str) -> None:
    if path == STANDARD_STREAM:
        print_stdout(document, terminal_encoding=format == "table")
        return
    with open_output(path) as file:
        if format == "textgrid" and not document.isascii():  # Praat saves UTF-16, and may misread other encodings.
            file.write(document.encode("utf-16"))
        else:
            file.write(encode_csv(document) if format in ("csv", "turns") else document.encode())


def _resolve_index_collision(file: InputFile) -> InputFile:
    """Make the page of ``index.wav`` ``index.wav.html``, because the index page has its usual name."""
    is_reserved = normalize_path_case(file.relative_path.with_suffix(".html")) == Path(INDEX_NAME)
    return file._replace(relative_path=Path(f"{file.relative_path}.html")) if is_reserved else file


class _OutputPlan:
    """The paths of the outputs that exist once per recording, and of the HTML index."""

    def __init__(self, input_paths: list[Path], format: str, output: Path | None, plot: Path | None) -> None:
        self.files = files = list_input_files(input_paths)
        self.directories: list[Path] = []
        self.document_paths: list[Path] = []  # Empty if there is a single document.
        self.image_paths = [plot] if plot else []
        self.index_path: Path | None = None
        suffix = PER_RECORDING_SUFFIXES.get(format)
        if suffix and output is None and len(files) > 1:
            raise ValueError(f"--format {format} writes a file per recording: name a directory with --output.")
        has_file_suffix = output is not None and output.suffix.lower() in (*FORMAT_BY_SUFFIX, suffix)
        if suffix and output and not is_single_output(input_paths, len(files), output, has_file_suffix):
            self.directories.append(output)
            self.index_path = output / INDEX_NAME if format == "html" else None
            named_files = list(map(_resolve_index_collision, files)) if self.index_path else files
            self.document_paths = map_output_paths(named_files, output, suffix)
        if plot and not is_single_output(input_paths, len(files), plot, has_image_suffix(plot)):
            self.directories.append(plot)
            self.image_paths = map_output_paths(files, plot, ".png")
        else:
            check_image_suffix(plot)

    def get_page_options(self, index: int) -> dict[str, Any]:
        """Return the `title` and `index_path` arguments of `exports.to_html` for the file at `index`."""
        link = self.index_path and Path(os.path.relpath(self.index_path, self.document_paths[index].parent)).as_posix()
        return {"title": self.files[index].relative_path.as_posix(), "index_path": link}

    def write_index(self, reports: dict[int, Report]) -> None:
        """Write the HTML index, if there is one. `reports` is keyed by the index of the file."""
        if self.index_path:
            links = [path.relative_to(self.index_path.parent).as_posix() for path in self.document_paths]
            pages = [(links[index], self.get_page_options(index)["title"], report) for index, report in reports.items()]
            _write_document(exports.to_html_index(pages), self.index_path, "html")


def _load_cues(transcript: Path | None, format: str, file_count: int) -> list[transcripts.Cue]:
    """Read ``--transcript``, after checking that it suits the other arguments."""
    if transcript is None:
        if format in SUBTITLE_FORMATS:
            raise ValueError(f"--format {format} requires --transcript, which supplies the text.")
        return []
    if format not in (*SUBTITLE_FORMATS, "html"):
        raise ValueError(f"--transcript requires --format srt, vtt or html; got {format}.")
    if file_count != 1:
        raise ValueError(f"--transcript requires exactly one recording; got {file_count}.")
    return transcripts.read_transcript(transcript)


def run_analyze(
    input_paths: list[Path],
    settings: AnalysisSettings,
    track: int | None,
    format: str | None,
    output: Path | None,
    embed_audio: bool,
    plot: Path | None,
    transcript: Path | None,
    force: bool,
    n_jobs: int,
    speaker: str | None = None,
) -> None:
    format = format or FORMAT_BY_SUFFIX.get((output or STANDARD_STREAM).suffix.lower(), "table")
    with report_progress_and_errors():
        plan = _OutputPlan(input_paths, format, output, plot)
        if plan.index_path and plan.index_path.exists() and not force:  # New pages can be added without --force.
            print_stderr(f"Warning: {plan.index_path} exists, and is not updated without --force.")
            plan.index_path = None
        cues = _load_cues(transcript, format, len(plan.files))
        runner = BatchRunner(settings, n_jobs)
        talker = None if speaker is None else str(runner.resolve_speaker(speaker))
        inputs = identify_inputs([*settings.input_paths, transcript, *(file.path for file in plan.files)])
        output_paths = [*plan.image_paths, *plan.document_paths, plan.index_path if plan.document_paths else output]
        check_outputs(output_paths, inputs, force, plan.directories)

        analyze = partial(
            _analyze_recording,
            format=format,
            embed_audio=embed_audio,
            plot=bool(plot),
            talker=talker,
            cues=cues,
            suggests_channels=settings.channels is None and not runner.separates_channels,
        )
        tasks = [
            (partial(analyze, **plan.get_page_options(index)), make_recording(file.path, track))
            for index, file in enumerate(plan.files)
        ]
        reports = {}
        document = None
        success_count = 0
        for index, result in runner.run_tasks(tasks):
            success_count += 1
            if result is None:
                continue
            reports[index] = result.report
            if plot:
                save_report_plot(result.inspection, plan.image_paths[index])
            if plan.document_paths:
                _write_document(result.document, plan.document_paths[index], format)
            else:
                document = result.document
        if success_count:
            plan.write_index(reports)
    if format in BATCH_FORMATTERS and (success_count or (format == "json" and output is None)):
        formatter = format_search_table if talker is not None and format == "table" else BATCH_FORMATTERS[format]
        document = formatter(list(reports.values()))
    if document is not None:
        with report_progress_and_errors():
            _write_document(document, output or STANDARD_STREAM, format)
    if talker is not None:
        print_stderr(f"{talker} is found in {len(reports)} of {success_count} recordings.")
    check_failure_count(success_count, len(tasks))
