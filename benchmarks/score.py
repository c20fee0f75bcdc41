"""Score the installed skcompose on the trials, beside the peers and the targets.

    python score.py steady tsw noise snr     # a suite, then the systems to score
    python score.py domestic convolutive --every 5

Every system runs with its default parameters. Exits with 1 if a mean misses its target.
"""

from __future__ import annotations

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

import metrics
import numpy as np
import trials
from metrics import Figures
from sklearn.pipeline import make_pipeline
from trials import SAMPLE_RATE, Suite

import skcompose as sk

# Means over all SNRs. Accuracies (speaker, noise) are lower bounds, and errors are upper bounds.
TARGETS = {
    ("steady", "tsw"): {"speaker": 94},
    ("steady", "noise"): {"noise": 99.5},
    ("steady", "snr"): {"snr": 0.8},
    ("domestic", "convolutive"): {"speaker": 87},
    ("steady", "analyzer"): {"speaker": 97, "noise": 99.5, "snr": 0.7, "segments": 8},
    ("domestic", "analyzer"): {"speaker": 92},
    ("mismatch", "analyzer"): {"speaker": 95, "strangers": 8},
    ("steady", "fused"): {"speaker": 98.4},
    ("domestic", "fused"): {"speaker": 95},
    ("mismatch", "fused"): {"speaker": 99.5, "strangers": 3},
}
CLASSIFIERS = {
    "tsw": (sk.StftMagnitude, sk.TSWSpeakerClassifier),
    "convolutive": (sk.MelPatcher, sk.ConvolutiveSCSpeakerClassifier),
    "matched": (sk.StftMagnitude, sk.NoiseMatchedSpeakerClassifier),
}


def score_calibration(suite: Suite, labels: Any, confidences: Any) -> Figures:
    """Return the expected calibration error, and the accuracy of the predictions with a confidence of 85 to 95%."""
    is_correct = np.array([trial.speaker == label for trial, label in zip(suite.trials, labels, strict=True)])
    confidences = np.array(confidences)
    return {
        "error": sk.metrics.calibration_error(is_correct, confidences),
        "right at 90%": 100 * is_correct[np.abs(confidences - 0.9) < 0.05].mean(),
    }


def score_system(system: str, suite_name: str, suite: Suite, verbose: bool = False) -> dict[str, Figures]:
    """Fit `system` on `suite`, and return its figures by measure. With `verbose`, print how long it took."""
    noise = sk.SourceBank(suite.noises, suite.noise_names) if suite.noises else None
    # As in CHiME, `domestic` gives its target's span, because other people talk in the background.
    X = [sk.Recording(t.audio, SAMPLE_RATE, speech=t.spans if suite_name == "domestic" else None) for t in suite.trials]

    def run_model(model: Any, method_name: str, *training_data: Any) -> Any:
        start = time.perf_counter()
        model.fit(*training_data)
        fit_end = time.perf_counter()
        result = getattr(model, method_name)(X)
        if verbose:
            speed = sum(len(trial.audio) for trial in suite.trials) / SAMPLE_RATE / (time.perf_counter() - fit_end)
            print(f"{system}: fit in {fit_end - start:.1f} s, {method_name} at {speed:.0f}x real time")
        return result

    if system == "noise":
        model = make_pipeline(sk.StftMagnitude(), sk.BlockSparseNoiseClassifier())
        return {
            "noise": metrics.score_noises(suite.trials, run_model(model, "predict", suite.noises, suite.noise_names))
        }
    if system == "snr":
        speech = sk.SourceBank(suite.enrollment, suite.speakers)
        model = make_pipeline(sk.StftMagnitude(), sk.SegmentalSNREstimator(speech=speech, noise=noise))
        return {"snr": metrics.score_snrs(suite.trials, run_model(model, "predict", suite.enrollment))}
    if system in CLASSIFIERS:
        transformer_class, classifier_class = CLASSIFIERS[system]
        model = make_pipeline(transformer_class(), classifier_class(noise=noise))
        probabilities = run_model(model, "predict_proba", suite.enrollment, suite.speakers)
        labels = model.classes_[probabilities.argmax(axis=1)]
        return {
            "speaker": metrics.score_speakers(suite.trials, labels),
            "calibration": score_calibration(suite, labels, probabilities.max(axis=1)),
        }

    model = sk.Analyzer(noise=noise)
    if system == "fused":
        from peers import embed_campplus

        model.set_params(embedding=embed_campplus)
    reports = run_model(model, "analyze", suite.enrollment, suite.speakers)
    labels, confidences = [report.best_match for report in reports], [report.confidence for report in reports]
    is_accepted = np.array([report.speaker is not None for report in reports])
    is_target = np.array([trial.speaker is not None for trial in suite.trials])
    results = {
        "speaker": metrics.score_speakers(suite.trials, labels),
        "calibration": score_calibration(suite, labels, confidences),
        "threshold": {
            "enrolled rejected": 100 * np.mean(~is_accepted[is_target]),
            "split in two": 100 * np.mean([len(report.talkers) > 1 for report in reports]),
        },
    }
    if not is_target.all():
        results["threshold"]["strangers accepted"] = 100 * np.mean(is_accepted[~is_target])
        results["strangers"] = metrics.score_non_targets(suite.trials, confidences)
    if suite_name == "steady":
        results["noise"] = metrics.score_noises(suite.trials, [report.noise for report in reports])
        results["snr"] = metrics.score_snrs(suite.trials, [report.snr for report in reports])
        results["segments"] = metrics.score_segments(suite.trials, [report.segments for report in reports])
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=trials.SUITES)
    parser.add_argument("systems", nargs="+", choices=sorted({system for _, system in TARGETS} | set(CLASSIFIERS)))
    parser.add_argument("--every", type=int, default=1, help="score every Nth trial; 5 or 7 covers all SNRs")
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    parser.add_argument("--peers", type=Path, default=Path(__file__).with_name("peers.json"))
    args = parser.parse_args()

    suite = trials.SUITES[args.suite](args.data)
    suite.trials = suite.trials[:: args.every]
    peers = json.loads(args.peers.read_text())[args.suite]
    verdicts = []
    for system in args.systems:
        for measure, figures in score_system(system, args.suite, suite, verbose=True).items():
            for system_name, row in ({system: figures} | peers.get(measure, {})).items():
                print(f"  {measure:11} {system_name:15}", "  ".join(f"{k}: {v:6.2f}" for k, v in row.items()))
            if (target := TARGETS.get((args.suite, system), {}).get(measure)) is not None:
                mean = figures["mean"]
                is_met = mean >= target if measure in ("speaker", "noise") else mean <= target
                verdicts.append(f"{system} {measure} {mean} ({'meets' if is_met else 'MISSES'} {target})")
    print("; ".join(verdicts))
    return int(any("MISSES" in verdict for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
