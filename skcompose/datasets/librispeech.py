"""The LibriSpeech loader, which downloads a subset on first use."""

from __future__ import annotations

import hashlib
import os
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

_MIRROR = "https://www.openslr.org/resources/12"
_MD5 = {  # From md5sum.txt, which is published beside the archives.
    "dev-clean": "42e2234ba48799c1f50f24a7926300a1",
    "dev-other": "c8d0bcc9cca99d4f8b62fcc847357931",
    "test-clean": "32fa31d27d2e1cad72775fee3f4849a9",
    "test-other": "fb5a50374b501bb3bac4815ee91d3135",
    "train-clean-100": "2a93770f6d5c6c964bc36631d331a522",
    "train-clean-360": "c0e676e450a7ff2f54aeade5171606fa",
    "train-other-500": "d1a0fd59409feb2c614ce4d30c387708",
}
_DESCRIPTION = (
    "LibriSpeech: English read from LibriVox audiobooks, at 16 kHz. V. Panayotov, G. Chen, D. Povey and "
    "S. Khudanpur, ICASSP 2015. Licensed under CC BY 4.0. https://www.openslr.org/12"
)


def _extract_files(archive_path: Path, output_directory: Path) -> None:
    """Extract the regular files of an archive. Python has `tarfile`'s own safety filters only from 3.11.4 on."""
    with tarfile.open(archive_path, "r|gz") as archive:
        for member in archive:
            path = (output_directory / member.name).resolve()
            if not path.is_relative_to(output_directory.resolve()):
                raise OSError(f"The archive's member {member.name!r} lies outside the output directory.")
            if member.isfile() and (content := archive.extractfile(member)):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())


def _download_subset(subset: str, mirror: str, directory: Path) -> None:
    """Download and extract a subset. `directory` is created atomically, under a lock against concurrent downloads."""
    from filelock import FileLock
    from sklearn.datasets import fetch_file

    directory.parent.mkdir(parents=True, exist_ok=True)
    url = f"{mirror.rstrip('/')}/{subset}.tar.gz"
    with FileLock(directory.with_name(f".{subset}.lock")), tempfile.TemporaryDirectory(dir=directory.parent) as staging:
        if directory.is_dir():
            return
        archive_path = fetch_file(url, folder=staging, local_filename="archive")
        with open(archive_path, "rb") as file:
            checksum = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        if checksum != _MD5[subset]:
            raise OSError(f"{url} has the MD5 checksum {checksum}, not the published {_MD5[subset]}. Try again.")
        _extract_files(archive_path, Path(staging))
        Path(staging, "LibriSpeech", subset).rename(directory)


def fetch_librispeech(
    subset: str = "dev-clean",
    *,
    n_speakers: int | None = None,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    mirror: str = _MIRROR,
    return_X_y: bool = False,
) -> Any:
    """Load a part of LibriSpeech, which is downloaded the first time.

    Parameters
    ----------
    subset : str, default="dev-clean"
        "dev-clean" has 40 readers in 337 MB. The others are "dev-other", "test-clean", "test-other",
        "train-clean-100", "train-clean-360" and "train-other-500".
    n_speakers : int, optional
        Keep only the first `n_speakers` readers, in the order of their labels.
    data_home : path, optional
        The cache. By default scikit-learn's, which is ``SCIKIT_LEARN_DATA`` or ``~/scikit_learn_data``.
    download_if_missing : bool, default=True
        If False, a subset that is not in the cache is an OSError.
    mirror : str, default="https://www.openslr.org/resources/12"
        The base URL of the archives. Each is checked against its published checksum.
    return_X_y : bool, default=False

    Returns
    -------
    Bunch
        `data` has the path of each utterance, `target` its reader, and `chapters` its recording session, by which
        to group folds. `folder` has a subdirectory per reader, and `DESCR` the credit.
        With `return_X_y`, it is ``(data, target)`` instead.
    """
    from sklearn.datasets import get_data_home  # Slow to import, and the other loaders do not need it.
    from sklearn.utils import Bunch

    from .._rules import require_integer

    if subset not in _MD5:
        raise ValueError(f"subset must be one of {', '.join(_MD5)}, not {subset!r}.")
    if n_speakers is not None:
        require_integer(1).check_value("n_speakers", n_speakers)
    directory = Path(get_data_home(data_home), "LibriSpeech", subset)
    if not directory.is_dir():
        if not download_if_missing:
            raise OSError(f"{directory} does not exist, and download_if_missing is False.")
        _download_subset(subset, mirror, directory)
    readers = sorted(path for path in directory.iterdir() if path.is_dir())[:n_speakers]
    paths = [path for reader in readers for path in sorted(reader.glob("*/*.flac"))]
    target = np.array([path.parent.parent.name for path in paths])
    if return_X_y:
        return paths, target
    chapters = np.array([path.parent.name for path in paths])
    return Bunch(data=paths, target=target, chapters=chapters, folder=directory, DESCR=_DESCRIPTION)
