"""Measure group sparsity, adaptive atoms and discriminative atoms against the defaults, by speaker accuracy.

    python benchmarks/extensions.py

The conditions are the -10 dB trials of `steady`, every fifth trial of `domestic`, and those same trials cut to their
speech, which leaves no pause from which to take noise atoms.
"""

from __future__ import annotations

import copy
from typing import Any

import trials
from sklearn.pipeline import make_pipeline

import skcompose as sk

OPTIONS = {"default": {}, "group_sparsity=0.1": {"group_sparsity": 0.1}, "n_adaptive_atoms=4": {"n_adaptive_atoms": 4}}
DICTIONARY_ATOM_COUNT = 60


def print_accuracies(features: Any, classifier: type, suite: trials.Suite, conditions: dict) -> None:
    """Print a row for each option, and for TSW on each kind of small dictionary of single mel frames."""
    bank = sk.SourceBank(suite.noises, suite.noise_names)
    fitted = make_pipeline(features, classifier(noise=bank)).fit(suite.enrollment, suite.speakers)
    models = {name: make_pipeline(features, copy.copy(fitted[-1]).set_params(**OPTIONS[name])) for name in OPTIONS}
    mel = sk.MelPatcher(patch_frames=1)
    X = mel.transform(suite.enrollment)
    for atoms in ("exemplars", "learnt", "discriminative"):
        dictionary = sk.SourceDictionary(DICTIONARY_ATOM_COUNT, atoms=atoms).fit(X, suite.speakers)
        model = sk.TSWSpeakerClassifier(noise=bank, dictionary=dictionary).fit(X, suite.speakers)
        models[f"TSW, {DICTIONARY_ATOM_COUNT} {atoms}"] = make_pipeline(mel, model)
    print(classifier.__name__.ljust(32), *(name.rjust(16) for name in conditions))
    for name, model in models.items():
        accuracies = [100 * model.score(recordings, speakers) for recordings, speakers in conditions.values()]
        print(name.ljust(32), *(f"{accuracy:16.1f}" for accuracy in accuracies), flush=True)


def main() -> None:
    suite = trials.build_steady()
    selected = [trial for trial in suite.trials if trial.snr == -10]
    conditions = {"steady, -10 dB": ([trial.audio for trial in selected], [trial.speaker for trial in selected])}
    print_accuracies(sk.StftMagnitude(), sk.TSWSpeakerClassifier, suite, conditions)

    suite = trials.build_domestic()
    selected = suite.trials[::5]
    speakers = [trial.speaker for trial in selected]
    bounds = [[round(seconds * trials.SAMPLE_RATE) for seconds in trial.spans[0]] for trial in selected]
    conditions = {
        "domestic": ([sk.Recording(trial.audio, speech=trial.spans) for trial in selected], speakers),
        "without pauses": ([trial.audio[slice(*span)] for trial, span in zip(selected, bounds, strict=True)], speakers),
    }
    print_accuracies(sk.MelPatcher(), sk.ConvolutiveSCSpeakerClassifier, suite, conditions)


if __name__ == "__main__":
    main()
