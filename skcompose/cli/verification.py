"""The `verify` command."""

from __future__ import annotations

import math
from pathlib import Path

from ..analysis.verification import compare_recordings
from .inputs import load_embedding, make_recording
from .terminal import print_json, print_stdout, report_progress_and_errors

# The verbal scale, set by hand: each description applies to likelihood ratios below its key.
SUPPORT_BY_MAX_RATIO = {2: "No", 10: "Weak", 100: "Moderate", 1000: "Strong", math.inf: "Very strong"}
MAX_REPORTED_RATIO = 10_000  # The calibration has too few trials to support a greater likelihood ratio.


def describe_likelihood_ratio(log_ratio: float) -> str:
    """Return a sentence that states which hypothesis the natural `log_ratio` supports, and how strongly."""
    ratio = math.exp(min(abs(log_ratio), 50))  # The bound prevents an overflow.
    support = next(description for max_ratio, description in SUPPORT_BY_MAX_RATIO.items() if ratio < max_ratio)
    if support == "No":
        return "No support either way: these recordings cannot tell whether one person speaks both."
    favored, other = ("the same person", "different people")[:: 1 if log_ratio > 0 else -1]
    factor = f"over {MAX_REPORTED_RATIO:,}" if ratio > MAX_REPORTED_RATIO else f"about {float(f'{ratio:.1g}'):,.0f}"
    return f"{support} support for {favored}: such voices are {factor} times as likely from {favored} as from {other}."


def run_verify(first: Path, second: Path, embedding: str | None, track: int | None, as_json: bool) -> None:
    with report_progress_and_errors():
        pair = [make_recording(first, track)], [make_recording(second, track)]
        (log_ratio,) = compare_recordings(*pair, load_embedding(embedding)).tolist()
    verdict = describe_likelihood_ratio(log_ratio)
    with report_progress_and_errors():
        if as_json:
            result = {"first": str(first), "second": str(second), "log_likelihood_ratio": round(log_ratio, 4)}
            print_json(result | {"verdict": verdict})
        else:
            print_stdout(f"{verdict}\nNatural log of the likelihood ratio: {log_ratio:z.1f}\n", terminal_encoding=True)
