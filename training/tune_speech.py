"""Learn the few values that follow the shipped speech network, on mixtures of the held-out clips.

    python -m training.tune_speech

It needs the corpus that `train_speech` leaves, and prints the defaults of `Segmenter` and of `Variances`.
"""

from __future__ import annotations

import argparse
from itertools import product
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from scipy.optimize import minimize

from skcompose.audio.mixing import spans_to_mask
from skcompose.coding.girish import compute_segmental_snr
from skcompose.features.band_power import BandPower, MaskedPower, Timeline
from skcompose.speech.energies import Variances, estimate_energies
from skcompose.speech.segments import Segmenter
from skcompose.speech.vad import run_vad

from .corpus import BANDS
from .mixtures import Mixer, Mixture, SteadyMixer

_FRAMES = 664  # ten seconds
_CLEAN = 25.0  # decibels above which the truth is not known, for the speech clips' own noise
_WORST = 3.0  # decibels; a larger error is the network's, and no weighing mends it


class Case(NamedTuple):
    sound: MaskedPower
    labels: np.ndarray
    snr: float

    @classmethod
    def of(cls, mixture: Mixture) -> Case:
        sound = BandPower(mixture.power, np.arange(_FRAMES), Timeline(BANDS, n_frames=_FRAMES))
        energies = np.column_stack([mixture.speech @ BANDS.widths, mixture.noise @ BANDS.widths])
        return cls(run_vad(sound), mixture.labels, compute_segmental_snr(energies[mixture.labels]))

    def found(self, segmenter: Segmenter) -> np.ndarray:
        timeline, indices = self.sound.timeline, self.sound.frame_indices
        segments = segmenter.find_segments(timeline, indices, self.sound.speech_probability)
        return spans_to_mask(timeline.frames_to_time(indices), segments)


def tune_segmenter(cases: list[Case]) -> Segmenter:
    """The threshold stays at one half. Recordings without speech count as much as those with it."""
    errors = {}
    spoken = np.array([case.labels.any() for case in cases])
    for min_pause, peak_odds in product((0.1, 0.2, 0.3), (1, 3, 7, 15, 30, 60)):
        segmenter = Segmenter(min_pause=min_pause, peak_odds=peak_odds)
        wrong = np.array([100 * np.mean(case.found(segmenter) != case.labels) for case in cases])
        errors[segmenter] = wrong[spoken].mean() + wrong[~spoken].mean()
        print(f"{segmenter}: {wrong[spoken].mean():.2f}% wrong with speech, {wrong[~spoken].mean():.2f}% without")
    return min(errors, key=errors.__getitem__)


def tune_variances(cases: list[Case], segmenter: Segmenter) -> Variances:
    spoken = [(case, rows) for case in cases if case.snr < _CLEAN and (rows := case.found(segmenter)).any()]

    def error(logs: np.ndarray) -> float:
        variances = Variances(*np.exp(logs))
        errors = [
            compute_segmental_snr(estimate_energies(case.sound, variances)[rows]) - case.snr for case, rows in spoken
        ]
        return float(np.minimum(np.abs(errors), _WORST).mean())

    start = np.log(Variances())
    best = minimize(error, start, method="COBYQA", options={"maxfev": 120, "initial_tr_radius": 1.5})
    alone = error(np.log(Variances(stationary=1e9)))
    print(f"SNR error: {alone:.3f} dB by the network alone, {error(start):.3f} as shipped, {best.fun:.3f} at best")
    return Variances(*(float(f"{value:.2g}") for value in np.exp(best.x)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path("build/speech"), help="where the corpus lies")
    parser.add_argument("--count", type=int, default=600, help="mixtures to draw")
    args = parser.parse_args()
    held_out = joblib.load(args.work / "corpus.joblib")[1]
    mixers = Mixer(held_out, seed=1), SteadyMixer(held_out, seed=2)
    mixers[0].hard = True
    cases = [Case.of(mixers[number % 2].draw(_FRAMES)) for number in range(args.count)]
    segmenter = tune_segmenter(cases)
    print(segmenter, tune_variances(cases, segmenter), sep="\n")


if __name__ == "__main__":
    main()
