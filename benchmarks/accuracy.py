"""The accuracy gate: score a fixed part of each suite, and fail if a figure is worse than its committed value.

    python benchmarks/accuracy.py                   # every suite
    python benchmarks/accuracy.py calls levels      # only these suites
    python benchmarks/accuracy.py calls --update    # rewrite their committed figures in accuracy.json

The exit status is 1 if a figure is worse by more than its tolerance. Without the data, the gate reports that it
was skipped and exits with 0. Every model runs through the public API with its default parameters.
"""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import field_score
import score
import trials

Figures = dict[str, float]
BASELINE_PATH = Path(__file__).with_name("accuracy.json")


class Tolerance(NamedTuple):
    """How far a figure may move in its worse direction, in the figure's own unit."""

    margin: float
    higher_is_better: bool


allow_drop = partial(Tolerance, higher_is_better=True)
allow_rise = partial(Tolerance, higher_is_better=False)


class Check(NamedTuple):
    """A function from the data directory to figures, and the tolerance of each figure that is compared."""

    compute_figures: Callable[[Path], Figures]
    tolerances: dict[str, Tolerance]


@cache
def load_paper_suite(name: str, data_directory: Path, step: int) -> trials.Suite:
    """Return a suite of `trials.py` with every `step`-th trial."""
    suite = trials.SUITES[name](data_directory)
    return replace(suite, trials=suite.trials[::step])


def score_paper_suite(name: str, system: str, step: int, data_directory: Path) -> Figures:
    """Return the mean over all SNRs of each measure of `system`, on every `step`-th trial of suite `name`."""
    measures = score.score_system(system, name, load_paper_suite(name, data_directory, step))
    return {measure: figures["mean"] for measure, figures in measures.items() if "mean" in figures}


def score_field_suite(name: str, step: int, data_directory: Path) -> Figures:
    """Return the figures of a suite of `field_score.py`, on every `step`-th item."""
    return field_score.SUITES[name](field_score.Skcompose(), data_directory, step)


# Each step is coprime with the number of SNRs and noises that its suite cycles through, so that all are covered.
# The tolerances were set by hand. They allow one or two trials, or one recording, to change their result, because
# another processor rounds differently. SNR errors and SI-SDR are in dB, `cllr` is in bits, and the rest in percent.
CHECKS = {
    "steady/tsw": Check(partial(score_paper_suite, "steady", "tsw", 3), {"speaker": allow_drop(1.6)}),
    "steady/noise": Check(partial(score_paper_suite, "steady", "noise", 3), {"noise": allow_drop(0.8)}),
    "steady/snr": Check(partial(score_paper_suite, "steady", "snr", 3), {"snr": allow_rise(0.05)}),
    "steady/analyzer": Check(
        partial(score_paper_suite, "steady", "analyzer", 3),
        {"speaker": allow_drop(1.6), "noise": allow_drop(0.8), "snr": allow_rise(0.05), "segments": allow_rise(0.3)},
    ),
    "domestic/convolutive": Check(
        partial(score_paper_suite, "domestic", "convolutive", 5), {"speaker": allow_drop(1.7)}
    ),
    "domestic/analyzer": Check(partial(score_paper_suite, "domestic", "analyzer", 5), {"speaker": allow_drop(1.7)}),
    "mismatch/analyzer": Check(
        partial(score_paper_suite, "mismatch", "analyzer", 3),
        {"speaker": allow_drop(1.7), "strangers": allow_rise(2.5)},
    ),
    "detection": Check(
        partial(score_field_suite, "detection", 1),
        dict.fromkeys(("meetings", "steady", "rooms", "sounds", "music"), allow_rise(0.5)),
    ),
    "levels": Check(
        partial(score_field_suite, "levels", 5), {"snr error": allow_rise(0.1), "si-sdr gain": allow_drop(0.2)}
    ),
    "casework": Check(
        partial(score_field_suite, "casework", 3),
        {"speaker": allow_drop(2), "eer": allow_rise(2), "named": allow_drop(4), "misnamed": allow_rise(2)},
    ),
    "pairs": Check(partial(score_field_suite, "pairs", 3), {"eer": allow_rise(2)}),
    "guests": Check(partial(score_field_suite, "guests", 1), {"found": allow_drop(3), "misnamed": allow_rise(2)}),
    "meetings": Check(partial(score_field_suite, "meetings", 1), {"found": allow_drop(4), "misnamed": allow_rise(3)}),
    "talkers": Check(
        partial(score_field_suite, "talkers", 1), {"conversations": allow_rise(1.5), "meetings": allow_rise(2)}
    ),
    "calls": Check(
        partial(score_field_suite, "calls", 2),
        {"der": allow_rise(1), "confusion": allow_rise(1), "speaker count right": allow_drop(5)},
    ),
    "channels": Check(
        partial(score_field_suite, "channels", 2), {"confusion": allow_rise(0.3), "speaker count right": allow_drop(5)}
    ),
    "live": Check(
        partial(score_field_suite, "live", 4),
        {"der": allow_rise(2), "speech agreement": allow_drop(0.5), "latency": allow_rise(0.15)},
    ),
    "callers": Check(
        partial(score_field_suite, "callers", 3),
        {"found": allow_drop(3), "misnamed": allow_rise(2), "eer": allow_rise(1), "cllr": allow_rise(0.03)},
    ),
    "monologues": Check(partial(score_field_suite, "monologues", 2), {"speaker count right": allow_drop(12.5)}),
}


def compare_figure(value: float, baseline: float, tolerance: Tolerance) -> str:
    """Return "ok" if `value` is within `tolerance` of `baseline`, else "better" or "WORSE". NaN is "WORSE"."""
    gain = round(value - baseline if tolerance.higher_is_better else baseline - value, 6)
    if abs(gain) <= tolerance.margin:
        return "ok"
    return "better" if gain > 0 else "WORSE"


def run_check(name: str, data_directory: Path, baseline: Figures) -> tuple[Figures, list[str]]:
    """Print each figure of check `name` beside its `baseline`. Return the figures, and the names of the worse ones."""
    compute_figures, tolerances = CHECKS[name]
    measured = compute_figures(data_directory)
    figures = {figure: round(float(measured[figure]), 2) for figure in tolerances}
    regressions = []
    for figure, value in figures.items():
        committed = baseline.get(figure, float("nan"))
        verdict = compare_figure(value, committed, tolerances[figure])
        print(f"{name:21} {figure:20} {value:8.2f} {committed:10.2f} {tolerances[figure].margin:10.2f}  {verdict}")
        if verdict == "WORSE":
            regressions.append(f"{name} {figure}")
    sys.stdout.flush()
    return figures, regressions


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", help="a suite such as steady, or one check of it such as steady/tsw")
    parser.add_argument("--update", action="store_true", help="write the measured figures to the baseline file")
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    parser.add_argument("--baseline", type=Path, default=BASELINE_PATH)
    args = parser.parse_args(argv)
    selectors = {name: {name, name.partition("/")[0]} for name in CHECKS}
    if unknown := set(args.suites).difference(*selectors.values()):
        parser.error(f"unknown suites {sorted(unknown)}; choose from {', '.join(CHECKS)}")
    if not args.data.is_dir():
        print(f"Accuracy gate SKIPPED: the data directory {args.data} does not exist. See docs/data.md.")
        return 0

    baselines = json.loads(args.baseline.read_text())
    regressions = []
    print(f"{'suite':21} {'figure':20} {'measured':>8} {'committed':>10} {'tolerance':>10}")
    for name in CHECKS:
        if args.suites and selectors[name].isdisjoint(args.suites):
            continue
        baselines[name], worse = run_check(name, args.data, baselines.get(name, {}))
        regressions += worse
        if args.update:
            args.baseline.write_text(json.dumps(baselines, indent=2) + "\n")
    outcome = f"FAILED on {', '.join(regressions)}" if regressions else "passed"
    print(f"Accuracy gate {'updated' if args.update else outcome}, in {time.process_time():.0f} CPU-seconds.")
    return int(bool(regressions) and not args.update)


if __name__ == "__main__":
    sys.exit(main())
