"""Speaker labels in file names."""

from __future__ import annotations

import re
from pathlib import Path

from .enrolment import Paths, list_audio_files
from .entries import normalize_spellings, normalize_text

MAX_WILDCARD_COUNT = 6  # A limit set by hand, because backtracking takes exponential time in the wildcard count.


def _compile_pattern(pattern: str, greedy: bool) -> re.Pattern[str]:
    parts = re.split(r"(\{\w*\}|\*+|\?)", normalize_text(pattern))
    if [part.lower() for part in parts].count("{speaker}") != 1 or len(parts) // 2 > MAX_WILDCARD_COUNT:
        raise ValueError(
            f"pattern must contain {{speaker}} once, as in '*_{{speaker}}_*', "
            f"and at most {MAX_WILDCARD_COUNT} wildcards; got {pattern!r}."
        )
    modifier = "" if greedy else "?"
    wildcards = {"{speaker}": f"([^/]+{modifier})", "?": "[^/]"}
    expressions = [
        wildcards.get(part.lower(), f"[^/]*{modifier}") if index % 2 else re.escape(part)
        for index, part in enumerate(parts)
    ]
    return re.compile("".join(expressions), re.IGNORECASE)


def load_named(recordings: Paths, pattern: str) -> tuple[list[Path], list[str]]:
    """Take each file's speaker from its name.

    Parameters
    ----------
    recordings : path or sequence of paths
        Audio files, or directories of them.
    pattern : str
        A file name, with or without its suffix, in which ``{speaker}`` matches the label, ``*`` or any other
        ``{word}`` matches any text, and ``?`` matches one character. For ``7_theo_12.wav`` it is ``*_{speaker}_*``.
        With slashes, it also matches the parent directories.

    Returns
    -------
    paths, speakers : lists, ready to be `X` and `y`
    """
    expressions = [_compile_pattern(pattern, greedy) for greedy in (False, True)]
    files = list_audio_files(recordings)
    speakers = []
    for file in files:
        name = normalize_text("/".join(file.absolute().parts[-1 - pattern.count("/") :]))
        for text in (name.removesuffix(file.suffix), name):
            if labels := [match[1] for expression in expressions if (match := expression.fullmatch(text))]:
                break
        else:
            raise ValueError(f"{file} does not match the pattern {pattern!r}.")
        if labels[0] != labels[1]:
            raise ValueError(f"{file}: by the pattern {pattern!r}, its speaker may be {labels[0]!r} or {labels[1]!r}.")
        speakers.append(labels[0])
    return files, normalize_spellings(speakers)
