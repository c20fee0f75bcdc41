"""Recordings and labels from a user's directories."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ..audio import Recording

# These files are not probed, so that a damaged one is refused by name and not skipped. FFmpeg probes all others.
AUDIO_SUFFIXES = frozenset(
    ".3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .avi .bwf .caf .flac .m4a .m4b .m4v .mka .mkv .mov "  # noqa: SIM905
    ".mp2 .mp3 .mp4 .nist .oga .ogg .opus .rf64 .snd .sph .spx .w64 .wav .wave .webm .wma .wv .wv1 .wv2".split()
)


def _list_visible(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if not path.name.startswith(".") and path.name != "__MACOSX")


def _is_audio(path: Path) -> bool:
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return True
    from ..audio.decode import has_audio_track

    if path.is_file() and has_audio_track(Recording(path)):
        return True
    if path.suffix.lower() in (".pcm", ".raw"):
        Recording(path).warn("it is skipped, since raw samples declare no sample rate or encoding")
    return False


def _iter_audio_paths(path: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    if not path.is_dir():
        if _is_audio(path):
            yield path
    elif path.resolve() not in ancestors:  # A symbolic link may form a cycle.
        for child in _list_visible(path):
            yield from _iter_audio_paths(child, ancestors | {path.resolve()})


def audio_files(folder: str | os.PathLike[str]) -> list[Path]:
    """List the audio files at any depth of `folder`, whatever their suffix, sorted. Hidden files are skipped.

    Parameters
    ----------
    folder : path

    Returns
    -------
    list of Path
    """
    return list(_iter_audio_paths(Path(folder), frozenset()))


def load_folder(folder: str | os.PathLike[str], *, loose_files: bool = False) -> tuple[list[Path], list[str]]:
    """List a directory that holds one subdirectory per label, with audio files at any depth.

    Parameters
    ----------
    folder : path
    loose_files : bool, default=False
        Make each file directly in `folder` its own label, as suits a directory of noises.
        Otherwise such a file is an error, because it has no label.

    Returns
    -------
    paths, labels : lists, ready to be `X` and `y`
    """
    root = Path(folder)
    if not root.is_dir():
        raise ValueError(f"{root} is not a directory.")
    paths = []
    labels = []
    for entry in _list_visible(root):
        files = audio_files(entry)
        if files and not entry.is_dir() and not loose_files:
            raise ValueError(f"{entry} has no label: move it into a subdirectory named after its speaker.")
        paths += files
        # macOS stores names in NFD, and a label must equal the name that a user types.
        labels += [unicodedata.normalize("NFC", entry.name if entry.is_dir() else entry.stem)] * len(files)
    if not paths:
        raise ValueError(f"{root} holds no audio files.")
    return paths, labels
