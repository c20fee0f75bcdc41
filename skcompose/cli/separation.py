"""The `separate` command."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from .._progress import track_progress
from ..analysis import Report, Separation
from ..audio import AudioError, Recording
from ..audio.encode import open_audio_writer
from ..audio.mixing import spans_to_mask
from .batch import BatchRunner, check_failure_count
from .inputs import STANDARD_STREAM, InputFile, is_piped, list_input_files, make_recording
from .outputs import (
    check_collisions,
    check_outputs,
    get_file_identity,
    identify_inputs,
    is_single_output,
    map_output_paths,
    normalize_path_case,
    open_output,
)
from .settings import AnalysisSettings
from .terminal import print_stderr, report_progress_and_errors

MAX_LABEL_CHARACTERS = 60  # In a file name, which most file systems limit to 255 bytes. Set by hand.

Spans = list[tuple[float, float]]


def _write_separation(
    blocks: Iterable[Separation], paths: Sequence[Path], sample_rate: int, spans: Spans, only_segments: bool
) -> str:
    """Write the speech to ``paths[0]`` and the noise to ``paths[1]``, if there is one, and return a summary."""
    with ExitStack() as stack:
        files = [stack.enter_context(open_output(path)) for path in paths]
        writers = [
            stack.enter_context(open_audio_writer(file, sample_rate, stream=is_piped(path)))
            for file, path in zip(files, paths, strict=True)
        ]
        offset = 0
        for speech, noise in track_progress(blocks, "Writing"):
            times = (offset + np.arange(len(speech))) / sample_rate
            offset += len(speech)
            selected = speech[spans_to_mask(times, spans)] if only_segments else speech
            for write_samples, samples in zip(writers, (selected, noise), strict=False):
                write_samples(samples)
    return f"Wrote {' and '.join(map(str, paths))}: {sum(end - start for start, end in spans):.1f} s of speech."


def _get_turn_spans(report: Report, talker: str) -> Spans:
    return [(turn.start, turn.end) for turn in report.turns if turn.talker == talker]


def _separate_speech(
    analyzer: Any, recording: Recording, *, paths: Sequence[Path], speaker: Any, only_segments: bool
) -> list[str]:
    report, blocks = analyzer.separate_blocks(recording, speaker)
    spans = report.segments if speaker is None else _get_turn_spans(report, str(speaker))
    return [_write_separation(blocks, paths, analyzer.sample_rate, spans, only_segments)]


def _get_talker_path(base_path: Path, talker: str) -> Path:
    """Append `talker` to the stem of `base_path`, percent-encoding the characters that a file name cannot hold."""
    label = re.sub(r'[\x00-\x1f\x7f/\\:*?"<>|%]', lambda match: quote(match[0], safe=""), talker)
    return base_path.with_name(f"{base_path.stem}-{label[:MAX_LABEL_CHARACTERS]}.wav")


def _check_talker_collisions(base_paths: Sequence[Path], files: Sequence[InputFile], labels: Sequence[Any]) -> None:
    """Raise ValueError if two recordings could share an output, as ``a`` with ``b-c`` and ``a-b`` with ``c`` do."""
    sources = {normalize_path_case(path): file.path for path, file in zip(base_paths, files, strict=True)}
    for path in sources:
        prefixes = [path.with_name(f"{path.stem[: match.start()]}.wav") for match in re.finditer("-", path.stem)]
        if related := [prefix for prefix in prefixes if prefix in sources]:
            talkers = {*map(str, labels), "stranger-1"}
            check_collisions(
                (_get_talker_path(base_path, talker), f"{talker} in {sources[base_path]}")
                for base_path in (path, *related)
                for talker in talkers
            )


def _separate_talkers(
    analyzer: Any, recording: Recording, *, base_path: Path, inputs: frozenset[Any], only_segments: bool, force: bool
) -> list[str]:
    report, blocks = analyzer.separate_talkers(recording)
    paths = {talker: _get_talker_path(base_path, talker) for talker in blocks}
    try:
        check_collisions((path, f"{talker} in {recording.name}") for talker, path in paths.items())
        check_outputs(paths.values(), inputs, force, [base_path.parent])
    except ValueError as error:
        raise AudioError(str(error)) from error
    return [
        _write_separation(blocks[talker], [path], analyzer.sample_rate, _get_turn_spans(report, talker), only_segments)
        for talker, path in paths.items()
    ] or [f"{recording.name} holds no speech, so nothing was written."]


def run_separate(
    input_paths: list[Path],
    settings: AnalysisSettings,
    track: int | None,
    output: Path,
    noise_output: Path | None,
    speaker: str | None,
    each_talker: bool,
    only_segments: bool,
    force: bool,
    n_jobs: int,
) -> None:
    with report_progress_and_errors():
        files = list_input_files(input_paths)
        inputs = identify_inputs([*settings.input_paths, *(file.path for file in files)])
        runner = BatchRunner(settings, n_jobs)
        label = runner.resolve_speaker(speaker)
        if each_talker:
            files = [InputFile(file.path, Path("talker")) if file.path == STANDARD_STREAM else file for file in files]
            base_paths = map_output_paths(files, output, ".wav")
            _check_talker_collisions(base_paths, files, runner.enrolled_labels)
            # Each task is pickled with `inputs`, so keep only the inputs that an output could replace.
            existing = (path for parent in {path.parent for path in base_paths} for path in parent.glob("*"))
            inputs = inputs.intersection(map(get_file_identity, existing))
            separate = partial(_separate_talkers, inputs=inputs, only_segments=only_segments, force=force)
            functions = [partial(separate, base_path=path) for path in base_paths]
        else:
            targets = [path for path in (output, noise_output) if path]
            directories = [
                path
                for path in targets
                if not is_single_output(input_paths, len(files), path, path.suffix.lower() == ".wav")
            ]
            columns = [map_output_paths(files, path, ".wav") if path in directories else [path] for path in targets]
            check_outputs(chain(*columns), inputs, force, directories)
            for path in chain(*columns):
                if path.suffix.lower() != ".wav" and not is_piped(path):
                    raise ValueError(f"{path} must end in .wav, which is the format written.")
            separate = partial(_separate_speech, speaker=label, only_segments=only_segments)
            functions = [partial(separate, paths=paths) for paths in zip(*columns, strict=True)]
        recordings = [make_recording(file.path, track) for file in files]
        success_count = 0
        for _, summaries in runner.run_tasks(list(zip(functions, recordings, strict=True))):
            success_count += 1
            for summary in summaries:
                print_stderr(summary)
    check_failure_count(success_count, len(files))
