"""The `evaluate` command: cross-validation in noise, or scoring against reference labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis import Report
from ..analysis.analyzer import Analyzer
from ..annotations.enrolment import list_audio_files
from ..annotations.spans import Span, convert_to_spans, read_recording_entries
from ..audio import Recording
from ..exports.tables import to_json_value
from ..metrics import TimelineErrors, timeline_errors
from .batch import BatchRunner, check_failure_count
from .inputs import get_embedding_path, load_embedding, make_recording, resolve_label
from .outputs import check_image_suffix, check_outputs, identify_inputs, save_figure
from .settings import AnalysisSettings
from .sources import LabeledSources, load_noise_bank
from .tables import format_evaluation_table, format_table
from .terminal import print_json, print_stderr, print_stdout, report_progress_and_errors

METRIC_HEADINGS = {"detection": "Detection error %", "diarisation": "Diarisation error %", "naming": "Naming error %"}


def run_cross_validation(
    labeled: LabeledSources,
    noise: Path | None,
    snrs: Sequence[float],
    fold_count: int,
    embedding: str | None,
    as_json: bool,
    plot: Path | None,
    force: bool,
    n_jobs: int,
) -> None:
    from .. import tuning

    with report_progress_and_errors():
        check_image_suffix(plot)
        recordings, speakers = labeled.load_recordings()
        bank, noise_paths = load_noise_bank(noise)
        inputs = identify_inputs([*labeled.list_input_paths(recordings), *noise_paths, get_embedding_path(embedding)])
        check_outputs([plot], inputs, force)
        analyzer = Analyzer(noise=bank, embedding=load_embedding(embedding), n_jobs=n_jobs)
        rows = tuning.evaluate(analyzer, recordings, speakers, snrs=snrs, cv=fold_count)
        if plot:
            from ..plot import AccuracyDisplay, create_detached_axes

            save_figure(AccuracyDisplay.from_results(rows, ax=create_detached_axes()).figure_, plot)
    with report_progress_and_errors():
        if as_json:
            print_json(to_json_value(rows))
            return
        print_stdout(format_evaluation_table(rows), terminal_encoding=True)
    print_stderr(
        ("" if noise else "The noises were synthetic. ")
        + "Expect lower accuracy on speech from another day, microphone or room than these recordings hold."
    )


def _analyze_recording(analyzer: Any, recording: Recording) -> Report:
    return analyzer.analyze([recording])[0]


def _score_report(
    report: Report, spans: list[Span], enrolled: list[Any], collar: float, only_labeled_part: bool
) -> TimelineErrors:
    names = {span.speaker for span in spans}
    labels = {name: resolve_label(enrolled, name) if enrolled else name for name in names}
    reference = [(start, end, str(labels[name])) for start, end, name in spans]
    first, last = (spans[0].start, max(span.end for span in spans)) if only_labeled_part else (0, math.inf)
    hypothesis = [(max(turn.start, first), min(turn.end, last), turn.talker) for turn in report.turns]
    hypothesis = [turn for turn in hypothesis if turn[0] < turn[1]]
    return timeline_errors(reference, hypothesis, collar=collar, enrolled=set(map(str, enrolled)))


def _load_references(labeled: LabeledSources) -> dict[Path, list[Span]]:
    """Return the reference spans of each recording that has any."""
    assert labeled.labels is not None
    paths = list_audio_files(labeled.sources)
    entry_lists = read_recording_entries(labeled.labels, paths, labeled.tier, labeled.names_from)
    references = {path: convert_to_spans(entries) for path, entries in zip(paths, entry_lists, strict=True) if entries}
    for path in (path for path in paths if path not in references):
        print_stderr(f"Warning: {labeled.labels} has no label for {path}, so it is left out.")
    if not references:
        raise ValueError(f"{labeled.labels} has no label for any of the recordings.")
    return references


def run_timeline_scoring(
    labeled: LabeledSources,
    settings: AnalysisSettings,
    collar: float,
    only_labeled_part: bool,
    as_json: bool,
    n_jobs: int,
) -> None:
    with report_progress_and_errors():
        references = _load_references(labeled)
        paths = list(references)
        runner = BatchRunner(settings, n_jobs)
        tasks = [(_analyze_recording, make_recording(path, labeled.track)) for path in paths]
        scores = []
        for index, report in runner.run_tasks(tasks):
            spans = references[paths[index]]
            if (start := spans[-1].start) > report.duration:
                print_stderr(f"Error: {report.file} ends at {report.duration:.1f} s, but has a label at {start:g} s.")
            else:
                errors = _score_report(report, spans, runner.enrolled_labels, collar, only_labeled_part)
                scores.append((report.file, errors))
    success_count = len(scores)
    if success_count > 1:
        scores.append(("(all)", TimelineErrors(*np.sum([errors for _, errors in scores], axis=0).tolist())))
    has_speakers = all(span.speaker for spans in references.values() for span in spans)
    metrics = list(METRIC_HEADINGS)[: (3 if runner.enrolled_labels else 2) if has_speakers else 1]
    rows = []
    cells = []
    for file, errors in scores:
        rates = {f"{metric}_error": errors.percentages[metric] for metric in metrics}
        rows.append({"file": file, **rates, "seconds": errors._asdict()})
        cells.append([file, *(f"{value:.1f}" for value in (errors.speech, *rates.values()))])
    with report_progress_and_errors():
        if as_json:
            print_json(to_json_value(rows))
        elif scores:
            header = ["File", "Speech (s)", *(METRIC_HEADINGS[metric] for metric in metrics)]
            print_stdout(format_table(header, cells), terminal_encoding=True)
    check_failure_count(success_count, len(paths))
