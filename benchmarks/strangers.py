"""Measure the true and false accept rates, by the number of enrolled speakers and their amount of speech.

    python benchmarks/strangers.py [--data DIR]

Readers of `mismatch` are enrolled in groups, and all the others are non-targets. Then the speakers of
`speech/digits` are enrolled from 50 words each, and tested on other words: singly, and five at a time.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import trials
from trials import SAMPLE_RATE

import skcompose as sk


def print_rates(title: str, expected: Sequence[Any], reports: Sequence[sk.Report]) -> None:
    pairs = list(zip(expected, reports, strict=True))
    true_accepts = [report.speaker == name for name, report in pairs if name is not None]
    false_accepts = [report.speaker is not None for name, report in pairs if name is None]
    print(
        f"{title}: {np.mean(true_accepts):.1%} of {len(true_accepts)} speakers named, "
        f"{np.mean(false_accepts):.1%} of {len(false_accepts)} strangers accepted",
        flush=True,
    )


def benchmark_readers(data_directory: Path) -> None:
    suite = trials.build_mismatch(data_directory)
    voices = {name: np.concatenate(waveforms) for name, waveforms in sorted(suite.group_enrollment().items())}
    for group_size, seconds in ((1, 90), (1, 10), (1, 1.5), (5, 1.5)):
        expected = []
        reports = []
        groups = np.reshape(list(voices), (-1, group_size)).tolist()
        for group_index, group in enumerate(groups):
            selected = [trial for trial in suite.trials if trial.speaker in group][::5]
            selected += [trial for trial in suite.trials if trial.speaker not in group][group_index :: 3 * len(groups)]
            model = sk.Analyzer(n_jobs=-1).fit(
                [voices[name][SAMPLE_RATE:][: int(seconds * SAMPLE_RATE)] for name in group], group
            )
            expected += [trial.speaker if trial.speaker in group else None for trial in selected]
            reports += model.analyze([trial.audio for trial in selected])
        print_rates(f"{group_size} enrolled with {seconds} s", expected, reports)


def benchmark_digits(data_directory: Path) -> None:
    """Enroll all six speakers for the true accept rate, and either half of them for the false accept rate."""
    rng = np.random.default_rng(0)
    paths_by_speaker = {
        directory.name: rng.permutation(sorted(directory.iterdir()))
        for directory in trials.list_subdirectories(data_directory / "speech/digits")
    }
    names = list(paths_by_speaker)
    for n_words in (1, 5):
        tests = [
            (name, np.concatenate([sk.audio.load(path) for path in words]))
            for name, paths in paths_by_speaker.items()
            for words in paths[50 : 50 + 20 * n_words].reshape(-1, n_words)
        ]
        expected = []
        reports = []
        for group in (names, names[:3], names[3:]):
            model = sk.Analyzer(n_jobs=-1).fit(
                [p for name in group for p in paths_by_speaker[name][:50]], np.repeat(group, 50)
            )
            selected = [(name, x) for name, x in tests if group == names or name not in group]
            expected += [name if name in group else None for name, _ in selected]
            reports += model.analyze([x for _, x in selected])
        print_rates(f"Digits, {n_words} at a time", expected, reports)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    data_directory = parser.parse_args().data
    benchmark_readers(data_directory)
    benchmark_digits(data_directory)
