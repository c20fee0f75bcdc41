"""The `demo` command."""

from __future__ import annotations

from pathlib import Path

from .. import datasets
from ..analysis.analyzer import Analyzer
from ..audio import Recording, SourceBank
from .outputs import check_image_suffix, check_outputs, save_report_plot
from .tables import format_report_table
from .terminal import print_stderr, print_stdout, report_progress_and_errors

# Each recording's turns as (voice index, start, end), its duration in seconds, its noise and its SNR in dB.
CONVERSATIONS: dict[str, tuple[list[tuple[int, float, float]], float, str, float]] = {
    "voice-1 in hum at 0 dB": ([(1, 1, 3), (1, 4, 6.5)], 8, "hum", 0),
    "voice-3 in machine at 5 dB": ([(3, 2, 5)], 7, "machine", 5),
    "a stranger in white at 15 dB": ([(12, 1, 5)], 6, "white", 15),
    "voice-0 and voice-4 in pink at 10 dB": ([(0, 1, 4), (4, 4.5, 8), (0, 8.5, 11)], 12, "pink", 10),
}


def run_demo(plot: Path | None, force: bool) -> None:
    with report_progress_and_errors():
        check_image_suffix(plot)
        check_outputs([plot], frozenset(), force)
        print_stderr("Enrolling 5 synthetic voices and 6 synthetic noises. No real audio is used.")
        analyzer = Analyzer(noise=SourceBank(*datasets.make_noises()), n_jobs=-1).fit(*datasets.make_speakers(5))
        recordings = [
            Recording(datasets.make_conversation(turns, seconds, noise=noise, snr=snr), name=name)
            for name, (turns, seconds, noise, snr) in CONVERSATIONS.items()
        ]
        inspections = analyzer.inspect(recordings)
        if plot:
            save_report_plot(inspections[-1], plot)
    with report_progress_and_errors():
        print_stdout(format_report_table([inspection.report for inspection in inspections]), terminal_encoding=True)
