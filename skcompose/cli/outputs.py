"""Choosing, checking and opening a command's output files."""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import SoftFileLock

from .._files import open_atomic
from .inputs import STANDARD_STREAM, InputFile, is_piped
from .terminal import print_stderr

FIGURE_DPI = 120  # Set by hand.


def normalize_path_case(path: str | Path) -> Path:
    """Return a key that is equal for paths which macOS or Windows treats as one file."""
    return Path(unicodedata.normalize("NFC", str(path)).casefold())


def check_collisions(outputs: Iterable[tuple[Path, Any]]) -> None:
    """Raise ValueError if two (output path, input description) pairs need the same path."""
    descriptions: dict[Path, Any] = {}
    pairs = sorted(outputs, key=lambda pair: len(pair[0].parts))  # A file may also collide with a directory.
    for path, description in pairs:
        key = normalize_path_case(path)
        for other in (key, *key.parents):
            if other in descriptions:
                raise ValueError(
                    f"{descriptions[other]} and {description} would both be written to {path}. "
                    "Rename one, or pass a parent directory of both: its tree is mirrored in the output."
                )
        descriptions[key] = description


def is_single_output(input_paths: Sequence[Path], file_count: int, output: Path, has_file_suffix: bool) -> bool:
    """Return whether `output` names the output file of a single recording, rather than a directory."""
    names_file = not input_paths[0].is_dir() or has_file_suffix or is_piped(output)
    return file_count == 1 and names_file and not output.is_dir()


def check_output_directory(directory: Path) -> None:
    if directory.is_file() or is_piped(directory):
        raise ValueError(f"{directory} is a file, but this command writes several files and needs a directory.")


def map_output_paths(files: Sequence[InputFile], directory: Path, suffix: str) -> list[Path]:
    """Return each file's relative path below `directory`, with `suffix`. Raise ValueError if two collide."""
    check_output_directory(directory)
    paths = [directory / file.relative_path.with_suffix(suffix) for file in files]
    check_collisions((path, file.path) for path, file in zip(paths, files, strict=True))
    return paths


def get_file_identity(path: Path) -> Any:
    """Return a key that is equal for two paths of one file, also through hard and symbolic links."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def identify_inputs(input_paths: Iterable[Path | None]) -> frozenset[Any]:
    """Return the identities of the input files, for `check_outputs`."""
    return frozenset(get_file_identity(path) for path in input_paths if path and not is_piped(path))


def check_outputs(
    output_paths: Iterable[Path | None], inputs: frozenset[Any], force: bool, directories: Sequence[Path] = ()
) -> None:
    """Raise ValueError if writing one of `output_paths` would lose data or fail.

    `inputs` comes from `identify_inputs`. Missing parents are allowed only for paths below one of `directories`.
    """
    identities = set()
    for path in filter(None, output_paths):
        identity = get_file_identity(path)
        if identity in inputs:
            raise ValueError(f"{path} is an input, and inputs are never replaced.")
        if identity in identities:
            raise ValueError(f"{path} would be written twice.")
        identities.add(identity)
        if is_piped(path):
            continue
        if path.is_dir():
            raise ValueError(f"{path} is a directory; name a file.")
        if path.is_file() and not force:
            raise ValueError(f"{path} exists. Pass --force to replace it.")
        parent = path.resolve().parent
        if any(path.is_relative_to(directory) for directory in directories):
            parent = next(ancestor for ancestor in path.resolve().parents if ancestor.exists())
        if not parent.is_dir():
            raise ValueError(f"{path} cannot be written: there is no directory {path.parent}.")


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Open standard output for ``-``, or else an atomically written file, whose missing parents are created."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(path) as file:
            yield file


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Hold an exclusive lock while `path` is read, modified and replaced. A dead process's lock is reclaimed."""
    target = path.resolve()
    lock = SoftFileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except TimeoutError:
        print_stderr(f"Waiting for another command to finish with {path}. If there is none, delete {lock.lock_file}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def has_image_suffix(path: Path) -> bool:
    from ..plot import list_image_formats

    return path.suffix[1:].lower() in list_image_formats()


def check_image_suffix(path: Path | None) -> None:
    if path and not has_image_suffix(path):
        raise ValueError(f"--plot {path} must end in the suffix of an image format, such as .png, .svg or .pdf.")


def save_figure(figure: Any, path: Path) -> None:
    with open_output(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=FIGURE_DPI)


def save_report_plot(inspection: Any, path: Path) -> None:
    from ..plot import ReportDisplay, create_detached_axes

    save_figure(ReportDisplay(inspection).plot(create_detached_axes(ReportDisplay.size)).figure_, path)
