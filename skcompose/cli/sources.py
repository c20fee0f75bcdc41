"""Loading the labeled recordings and the noises of `fit`, `enroll` and `evaluate`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import typer

from .. import datasets
from ..annotations import load_labels, load_list, load_named
from ..annotations.enrolment import list_audio_files
from ..audio import Recording, SourceBank
from ..datasets.directories import AUDIO_SUFFIXES
from .inputs import STANDARD_STREAM, make_recording


class LabeledSources(NamedTuple):
    """The options that name recordings and their speakers."""

    sources: list[Path]
    labels: Path | None = None
    pattern: str | None = None
    tier: list[str] | None = None
    names_from: str | None = None
    track: int | None = None
    speaker: str | None = None  # The one speaker of all the sources.

    def load_recordings(self) -> tuple[list[Recording], list[str]]:
        """Return the `X` and `y` of `fit`."""
        if self.labels and self.pattern:
            raise typer.BadParameter("Give either --labels or --pattern.")
        samples: list[Recording | Path] = []
        speakers: list[str] = []
        if self.speaker is not None:
            samples += list_audio_files(self.sources)
            speakers += [self.speaker] * len(samples)
        elif self.labels:
            samples[:], speakers = load_labels(self.sources, self.labels, tier=self.tier, names_from=self.names_from)
        elif self.pattern:
            samples[:], speakers = load_named(self.sources, self.pattern)
        else:
            for source in self.sources:
                if source == STANDARD_STREAM or source.suffix.lower() in AUDIO_SUFFIXES:
                    raise ValueError(f"{source} is a recording: name its speakers with --labels or --pattern.")
                if not source.exists():
                    raise ValueError(f"{source} is not a directory or a file.")
                source_samples, source_speakers = datasets.load_folder(source) if source.is_dir() else load_list(source)
                samples += source_samples
                speakers += source_speakers
        return list(map(self._to_recording, samples)), speakers

    def _to_recording(self, sample: Recording | Path) -> Recording:
        if isinstance(sample, Path):
            return make_recording(sample, self.track)
        return replace(make_recording(sample.source, self.track), speech=sample.speech)

    def list_input_paths(self, recordings: list[Recording]) -> list[Path | None]:
        """Return the files that are read, which no output may replace."""
        label_paths = list(self.labels.iterdir()) if self.labels and self.labels.is_dir() else [self.labels]
        return [*self.sources, *label_paths, *(Path(str(recording.name)) for recording in recordings)]


def load_noise_bank(directory: Path | None) -> tuple[SourceBank | None, list[Path]]:
    """Return the bank of the noises in `directory`, and the paths of its files."""
    if directory is None:
        return None, []
    paths, labels = datasets.load_folder(directory, loose_files=True)
    return SourceBank(paths, labels), paths
