"""The `cut` command."""

from __future__ import annotations

import io
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..analysis.clips import Cutter
from ..audio import Recording
from ..audio.encode import ENCODINGS, open_audio_writer
from .batch import BatchRunner, check_failure_count
from .clip_directory import ClipDirectory, write_staged_clip
from .clip_sources import get_file_stat, has_same_content, list_source_files, match_sources
from .journal import Source
from .manifest import MANIFEST_NAME, list_columns
from .outputs import check_output_directory, lock_file
from .settings import AnalysisSettings
from .terminal import format_count, format_error, print_stderr, report_progress_and_errors


class ClipSettings(NamedTuple):
    """The options that select and encode clips."""

    directory: Path
    encoding: str
    limits: dict[str, Any]  # The parameters of `Cutter`.
    speaker: Any
    denoise: bool

    def write_staged_clips(self, source: Source, analyzer: Any, recording: Recording) -> Source:
        """Write a recording's clips to the staging directory, and return `source` with their rows and checksums."""
        rows = []
        checksums = {}
        clips = analyzer.cut(recording, speaker=self.speaker, denoise=self.denoise, **self.limits)
        for turn, samples, sample_rate in clips:
            channel_suffix = "" if turn.channel is None else f"-ch{turn.channel}"
            file = f"{source.name}-{round(1000 * turn.start):08d}{channel_suffix}.{ENCODINGS[self.encoding][0]}"
            with open_audio_writer(content := io.BytesIO(), sample_rate, self.encoding) as write_samples:
                write_samples(samples / max(np.abs(samples).max(), 1))  # A float source may exceed full scale.
            checksums[file] = write_staged_clip(self.directory, file, content.getvalue())
            row = asdict(turn) | {"file": file, "duration": len(samples) / sample_rate, "sample_rate": sample_rate}
            row |= {"source": recording.name, "source_start": turn.start, "source_end": turn.end}
            if turn.talker is None:
                row["confidence"] = None
            rows.append({column: row[column] for column in list_columns([row])})
        return source._replace(rows=rows, clip_checksums=checksums)


def _collect_options(settings: AnalysisSettings, clip_settings: ClipSettings, track: int | None) -> dict[str, Any]:
    """Return every option that affects the clips, by its name on the command line."""
    options = settings._asdict() | clip_settings.limits | {"model": get_file_stat(settings.model), "track": track}
    options |= {"speaker": clip_settings.speaker, "denoise": clip_settings.denoise, "format": clip_settings.encoding}
    options["one_talker"] = options.pop("diarize")
    return options


def _find_changed_option(options: dict[str, Any], recorded_options: dict[str, Any] | None) -> str | None:
    return next((name for name, value in options.items() if (recorded_options or options).get(name) != value), None)


def _skip_finished_sources(
    sources: list[tuple[Source, Recording]], directory: ClipDirectory, options: dict[str, Any]
) -> list[tuple[Source, Recording]]:
    """Return the sources that must be cut, and record the present path of those that are finished but have moved."""
    incomplete_names = directory.find_incomplete_sources()
    pending = []
    for source, recording in sources:
        recorded = directory.journal.sources.get(source.name)
        if (
            recorded is None
            or not has_same_content(source, recorded)
            or _find_changed_option(options, recorded.options)
            or source.name in incomplete_names
        ):
            pending.append((source, recording))
        elif (source.path, source.stat, source.checksum) != (recorded.path, recorded.stat, recorded.checksum):
            changed_cells = {} if source.path == recorded.path else {"source": recording.name}
            rows = [row | changed_cells for row in recorded.rows]
            moved = source._replace(rows=rows, options=options, clip_checksums=recorded.clip_checksums)
            directory.journal.append_source(moved)
    return pending


def run_cut(
    input_paths: list[Path],
    settings: AnalysisSettings,
    track: int | None,
    clip_settings: ClipSettings,
    force: bool,
    n_jobs: int,
) -> None:
    output = clip_settings.directory
    with report_progress_and_errors():
        Cutter(**clip_settings.limits)  # Validates the limits before any work.
        check_output_directory(output)
        files = list_source_files(input_paths, output)
        runner = BatchRunner(settings, n_jobs)
        speaker = runner.resolve_speaker(clip_settings.speaker)
        clip_settings = clip_settings._replace(directory=output.absolute(), speaker=speaker)
        # A journal of release 0.2.0 has no such option, so None stands for a downmix.
        settings = settings._replace(channels="separate" if runner.separates_channels else None)
        options = _collect_options(settings, clip_settings, track)
        output.mkdir(parents=True, exist_ok=True)
        with lock_file(output / MANIFEST_NAME):
            directory = ClipDirectory(output)
            directory.prepare_run(force)
            try:
                if not force and (option := _find_changed_option(options, directory.journal.options)):
                    raise ValueError(
                        f"{output} holds clips that were cut with another --{option.replace('_', '-')}. "
                        "Change --output, or pass --force to replace them."
                    )
                sources = match_sources(files, directory.journal, track)
                pending = sources if force else _skip_finished_sources(sources, directory, options)
                if success_count := len(sources) - len(pending):
                    print_stderr(f"{success_count} of {len(files)} recordings are cut already.")
                tasks = [
                    (partial(clip_settings.write_staged_clips, source), recording) for source, recording in pending
                ]
                for index, source in runner.run_tasks(tasks):
                    try:
                        directory.replace_clips(source._replace(options=options))
                        success_count += 1
                    except ValueError as error:
                        print_stderr(format_error(pending[index][1].error(str(error))))
            finally:
                directory.apply_journal()
    rows = (row for source in directory.journal.sources.values() for row in source.rows)
    durations = [row["duration"] for row in rows if (output / row["file"]).exists()]
    print_stderr(f"{output} holds {format_count(len(durations), 'clip')}, {sum(durations) / 60:.1f} minutes in all.")
    check_failure_count(success_count, len(files))
