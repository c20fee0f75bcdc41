"""Reproduce Tables 1 to 3 of Girish et al. by their own recipe and protocol, beside the published figures.

    python benchmarks/girish_tables.py                          # on substitute data: see docs/results.md
    python benchmarks/girish_tables.py --timit DIR --noisex DIR  # on the paper's own speakers and noises

Each cell is a mean over 100 trials, with its standard error.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import paper_trials
import trials
from paper_trials import GIRISH_SNRS
from scipy.stats import sem

import skcompose as sk
from skcompose.coding import girish
from skcompose.coding.dictionary import Dictionary

PUBLISHED = {
    "Table 2: speaker, %": (37, 83, 99, 100),
    "Table 2: noise, %": (100, 100, 100, 100),
    "Table 3: miss rate, %": (8.5, 0.75, 0.5, 0.5),
    "Table 3: false alarms, %": (8.84, 0.17, 0, 0),
    "miss rate on norms, %": (8.5, 0.75, 0.5, 0.5),  # Algorithm 1 on the roots of the energies
    "false alarms on norms, %": (8.84, 0.17, 0, 0),
    "SNR error, dB": ("-", 1.39, "-", "-"),
}
PUBLISHED_MISTAKES = {"white": 6, "factory1": 4, "hfchannel": 2, "f16": 2, "buccaneer1": 3}  # of 10 speakers at 0 dB


def print_table_1(suite: trials.Suite, speakers: np.ndarray) -> None:
    print("Table 1: the speaker named at 0 dB (* is right)")
    print(" " * 8 + "".join(f"{name:>13}" for name in suite.noise_names))
    pairs = [(trial, predicted) for trial, predicted in zip(suite.trials, speakers, strict=True) if trial.snr == 0]
    for speaker in dict.fromkeys(suite.speakers):
        row = ["*" if predicted == speaker else predicted for trial, predicted in pairs if trial.speaker == speaker]
        print(f"{speaker:8}" + "".join(f"{predicted:>13}" for predicted in row))
    print("Published mistakes:", PUBLISHED_MISTAKES, "\n")


def estimate_speech_energies(estimator: sk.SegmentalSNREstimator, magnitudes: np.ndarray) -> np.ndarray:
    """Return each frame's speech energy by equations 9 and 10, with the dictionaries of the fitted `estimator`."""
    speakers = Dictionary.from_counts(estimator.atoms_, estimator.atom_counts_)
    noises = Dictionary.from_counts(estimator.noise_atoms_, estimator.noise_atom_counts_)
    noise_atoms = girish.select_noise_atoms(magnitudes, noises, estimator.n_atoms)[:, 0]
    return np.sum(girish.split_frames(magnitudes, speakers, noise_atoms, estimator.sparsity)[1][0] ** 2, axis=1)


def score_recipes(suite: trials.Suite, **options: float) -> dict[str, np.ndarray]:
    """Return each measure of `PUBLISHED` for each trial."""
    noise = sk.SourceBank(suite.noises, suite.noise_names)
    X = [trial.audio for trial in suite.trials]
    noises = sk.recipes.girish_noise(n_jobs=-1).fit(suite.noises, suite.noise_names).predict(X)
    speakers = sk.recipes.girish_speaker(noise, n_jobs=-1, **options).fit(suite.enrollment, suite.speakers).predict(X)
    print_table_1(suite, speakers)
    rows = []
    models = {}  # Each codes with the atoms of the predicted speaker, as in section 2.4.
    for trial, speaker, predicted_noise in zip(suite.trials, speakers, noises, strict=True):
        if speaker not in models:
            models[speaker] = sk.recipes.girish_snr(None, noise, **options).fit(suite.group_enrollment()[speaker])
        model = models[speaker]
        # The paper's SNR is over the true segments, which play no part in Algorithm 1.
        (snr,) = model.predict([sk.Recording(trial.audio, speech=trial.spans)])
        (frames,) = model[0].transform([trial.audio])
        energies = estimate_speech_energies(model[-1], frames.values)
        rates = [
            rate(trial.spans, frames.times[girish.find_voiced_peaks(heights)])
            for heights in (energies, np.sqrt(energies))
            for rate in (sk.metrics.miss_rate, sk.metrics.false_alarm_rate)
        ]
        rows.append(
            (
                100 * (speaker == trial.speaker),
                100 * (predicted_noise == trial.noise_name),
                *rates,
                abs(snr - trial.snr),
            )
        )
    return dict(zip(PUBLISHED, np.array(rows).T, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    parser.add_argument("--timit", type=Path)
    parser.add_argument("--noisex", type=Path, help="a directory of white.wav, factory1.wav and so on")
    parser.add_argument("--own-levels", action="store_true", help="set the SNR for the four segments together")
    parser.add_argument("--sparsity", type=float, default=0.0)
    parser.add_argument("--tested-noise", action="store_true", help="take the noise atoms from the noise under test")
    args = parser.parse_args()
    if bool(args.timit) != bool(args.noisex):
        parser.error("--timit and --noisex go together")
    if args.timit:
        corpora = paper_trials.load_timit(args.timit), paper_trials.load_noisex(args.noisex)
    else:
        corpora = paper_trials.load_girish_substitutes(args.data)
    suite = paper_trials.build_girish(*corpora, each_segment=not args.own_levels)
    if args.tested_noise:
        suite.noises = [noise[: 10 * trials.SAMPLE_RATE] for noise in corpora[1].values()]
    measures = score_recipes(suite, sparsity=args.sparsity)
    print(f"{'here (published)':26}" + "".join(f"{snr:>19} dB" for snr in GIRISH_SNRS))
    for name, values in measures.items():
        cells = []
        for snr, published in zip(GIRISH_SNRS, PUBLISHED[name], strict=True):
            selected = values[[trial.snr == snr for trial in suite.trials]]
            cells.append(f"{selected.mean():.2f} ± {sem(selected):.2f} ({published})".rjust(22))
        print(f"{name:26}" + "".join(cells))


if __name__ == "__main__":
    main()
