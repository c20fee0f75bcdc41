"""The `fit`, `enroll` and `info` commands."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import typer

from ..analysis.analyzer import Analyzer
from ..exports import escape_unprintable
from .enrollment_summary import print_enrollment_summary
from .inputs import STANDARD_STREAM, get_embedding_path, load_embedding, resolve_label
from .outputs import check_outputs, identify_inputs, lock_file
from .sources import LabeledSources, load_noise_bank
from .tables import format_table
from .terminal import format_count, print_json, print_stderr, print_stdout, report_progress_and_errors


def _save_model(analyzer: Analyzer, path: Path) -> None:
    analyzer.save("/dev/stdout" if path == STANDARD_STREAM else path)


def run_fit(
    labeled: LabeledSources,
    noise: Path | None,
    output: Path | None,
    false_accept_rate: float | None,
    embedding: str | None,
    force: bool,
    n_jobs: int,
) -> None:
    output = output or Path(f"{labeled.sources[0].absolute().stem}.skc")
    with report_progress_and_errors():
        recordings, speakers = labeled.load_recordings()
        bank, noise_paths = load_noise_bank(noise)
        inputs = identify_inputs([*labeled.list_input_paths(recordings), *noise_paths, get_embedding_path(embedding)])
        check_outputs([output], inputs, force)
        analyzer = Analyzer(noise=bank, embedding=load_embedding(embedding), n_jobs=n_jobs)
        if false_accept_rate is not None:
            analyzer.set_params(false_accept_rate=false_accept_rate)
        _save_model(analyzer.fit(recordings, speakers), output)
        print_enrollment_summary(analyzer, recordings, speakers)
    print_stderr(
        f"Wrote {output}: {format_count(len(analyzer.classes_), 'speaker')} "
        f"from {format_count(len({recording.name for recording in recordings}), 'recording')}, "
        f"and {format_count(len(analyzer.noise_classes_), 'noise')}."
    )


def run_enroll(
    model: Path,
    labeled: LabeledSources,
    embedding: str | None,
    remove: bool,
    output: Path | None,
    in_place: bool,
    force: bool,
    n_jobs: int,
) -> None:
    if remove == bool(labeled.sources):
        raise typer.BadParameter("Give either the speaker's recordings or --remove.")
    if in_place == (output is not None):
        raise typer.BadParameter("Give either --output or --in-place.")
    with report_progress_and_errors(), lock_file(model) if in_place else nullcontext():
        recordings, speakers = labeled.load_recordings()
        inputs = identify_inputs([model, get_embedding_path(embedding), *labeled.list_input_paths(recordings)])
        check_outputs([output], inputs, force)
        analyzer = Analyzer.load(model, embedding=load_embedding(embedding)).set_params(n_jobs=n_jobs)
        enrolled = analyzer.classes_.tolist()
        if remove:
            analyzer.remove(resolve_label(enrolled, str(labeled.speaker), ignore_case=False))
        else:
            labels = {
                name: resolve_label(enrolled, name, ignore_case=labeled.speaker is None) for name in set(speakers)
            }
            speakers = [labels[name] for name in speakers]
            analyzer.enroll(recordings, speakers)
        _save_model(analyzer, output or model)
        print_enrollment_summary(analyzer, recordings, speakers)
    print_stderr(f"Wrote {output or model}: {format_count(len(analyzer.classes_), 'speaker')}.")


def run_info(model: Path, as_json: bool) -> None:
    with report_progress_and_errors():
        analyzer, version = Analyzer._read_file(model)
        counts = np.bincount(analyzer.fingerprints_[:, 0], minlength=len(analyzer.classes_)).tolist()
        speakers = [
            {"speaker": label, "speech_seconds": round(float(seconds), 1), "recordings": count or None}
            for label, seconds, count in zip(analyzer.classes_.tolist(), analyzer.speech_seconds_, counts, strict=True)
        ]
        properties: dict[str, Any] = {
            "format": version,
            "sample_rate": analyzer.sample_rate,
            "false_accept_rate": analyzer.false_accept_rate,
            "embedding": analyzer.embedding_name_,
            "noises": analyzer.noise_classes_.tolist(),
        }
        if as_json:
            print_json(properties | {"speakers": speakers})
            return
        properties["embedding"] = properties["embedding"] or "built in"
        properties["noises"] = ", ".join(map(str, properties["noises"])) or "none"
        lines = [
            f"{name.replace('_', ' ').capitalize()}: {escape_unprintable(value)}\n"
            for name, value in properties.items()
        ]
        table = format_table(["Speaker", "Speech (s)", "Recordings"], (list(row.values()) for row in speakers))
        print_stdout(f"{''.join(lines)}\n{table}", terminal_encoding=True)
