"""Resolving a command's arguments to recordings, embedding models and speaker labels."""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._files import is_stream
from ..annotations.enrolment import list_audio_files
from ..annotations.entries import casefold_label
from ..audio import Recording
from ..neural.onnx_embedding import OnnxEmbedding

STANDARD_STREAM = Path("-")  # Standard input or standard output.


class InputFile(NamedTuple):
    """An audio file. `relative_path` is its path below the directory argument that contains it, or else its name."""

    path: Path
    relative_path: Path


def list_input_files(input_paths: Sequence[Path]) -> list[InputFile]:
    """Return the files in `input_paths`, with each directory replaced by the audio files below it."""
    return [
        InputFile(path, Path(path.name) if path == input_path else path.relative_to(input_path))
        for input_path in input_paths
        for path in list_audio_files([input_path])
    ]


def is_piped(path: Path) -> bool:
    return path == STANDARD_STREAM or is_stream(path)


def make_recording(path: Path, track: int | None) -> Recording:
    return Recording(sys.stdin.buffer if path == STANDARD_STREAM else path, name=str(path), track=track)


def load_embedding(location: str | None) -> OnnxEmbedding | None:
    return None if location is None else OnnxEmbedding(location)


def get_embedding_path(location: str | None) -> Path | None:
    """Return the local file that ``--embedding`` names, or None for a model on the Hugging Face Hub."""
    return None if location is None or location.startswith("hf:") else Path(location)


def resolve_label(labels: Sequence[Any], text: str, *, ignore_case: bool = True) -> Any:
    """Return the one of `labels` that `text` spells, or else a new label. A model's labels may be integers."""
    text = unicodedata.normalize("NFC", text)
    is_integer = not isinstance(labels[0], str) and text.isdecimal()
    exact_matches = [label for label in labels if str(label) == text]
    caseless_matches = [label for label in labels if ignore_case and casefold_label(str(label)) == casefold_label(text)]
    return (exact_matches or caseless_matches or [int(text) if is_integer else text])[0]
