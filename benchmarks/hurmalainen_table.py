"""Reproduce Table 1 of Hurmalainen et al. by their protocol, beside the recipe's and the default classifier's accuracy.

    python benchmarks/hurmalainen_table.py commands
    python benchmarks/hurmalainen_table.py digits --seconds 15 50 150 --plot digits.png
    python benchmarks/hurmalainen_table.py readers --seconds 25 80 250
    python benchmarks/hurmalainen_table.py audiomnist --seconds 25 250 --audiomnist DIR  # its data directory
    python benchmarks/hurmalainen_table.py chime --data DIR  # the directory that holds train and test

Three fifths of the training speech give the atoms, and the rest the label array or the discriminant. All those rows
come from one set of codes. Each figure is a mean over -6 to 9 dB, with its standard error.
"""

from __future__ import annotations

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import paper_trials
import trials
from paper_trials import Corpus
from scipy import sparse
from scipy.stats import sem
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

import skcompose as sk
from skcompose.audio.mixing import concatenate_segments, spans_to_mask
from skcompose.coding import girish, hurmalainen
from skcompose.coding.dictionary import Dictionary, compute_frame_norm
from skcompose.solvers import Problem

PUBLISHED = {
    "GMM": 80.3,
    "largest activation": 90.9,
    "clean: SLDA": 96.0,
    "clean: sum": 96.5,
    "clean: compressed": 97.0,
    "noisy: SLDA": 95.6,
    "noisy: sum": 98.2,
    "noisy: compressed": 98.6,
}
ATOM_COUNT = 250  # of each speaker, and of each utterance's noise


class CorpusCoder:
    """Section 3.2: templates of each word if the words are known, or else clusters of each speaker's patches."""

    def __init__(self, corpus: Corpus) -> None:
        self.features = sk.recipes.hurmalainen_speaker()[0].set_params(sample_rate=corpus.rate)
        recordings, speakers, words = zip(*corpus.for_atoms, strict=True)
        X = self.features.transform(recordings)
        dictionary = sk.SourceDictionary(ATOM_COUNT // len(set(words)), atoms="templates" if all(words) else "clusters")
        dictionary.fit(X, [f"{speaker} {word}" for speaker, word in zip(speakers, words, strict=True)])
        speaker_labels = [label.split()[0] for label in dictionary.classes_[dictionary.atom_sources_]]
        self.speakers, self.atom_speakers = np.unique(speaker_labels, return_inverse=True)
        self.dictionary = Dictionary(dictionary.atoms_, self.atom_speakers, dictionary.atom_origins_, sparsity=0.1)
        powers = [np.mean(x.values**2, axis=0) / np.mean(x.values**2) for x in X]
        self._band_weights = 1 / np.sqrt(np.mean(powers, axis=0))

    def make_problem(self, recording: sk.Recording) -> Problem:
        """Return the coding problem of `recording`. One without spans is clean, and gets no noise atoms."""
        (x,) = self.features.transform([recording])
        is_speech = np.ones(len(x), bool) if x.speech is None else spans_to_mask(x.times, x.speech)
        noise = self.dictionary.atoms[:0]
        if x.speech is not None:
            noise = hurmalainen.sample_context_atoms(
                x.values, is_speech, ATOM_COUNT, noise.shape[1], np.random.default_rng(0)
            )
        return self.dictionary.make_problem(x.values[is_speech], noise, self._band_weights)

    def code(self, recording: sk.Recording) -> sparse.csr_array:
        return self.dictionary.solve_problems([self.make_problem(recording)])[0]

    def make_example(self, mixture: sk.Recording, clean: sk.Recording, speaker: str) -> hurmalainen.Example:
        code = self.code(mixture)
        problem = self.make_problem(clean)
        magnitudes = np.linalg.norm(problem.X * problem.band_weights, axis=1) / compute_frame_norm(problem)
        n_frames = code.shape[0] + self.features.patch_frames - 1
        magnitudes = np.pad(magnitudes, (0, n_frames))[:n_frames]
        return hurmalainen.Example(code, magnitudes, int(np.searchsorted(self.speakers, speaker)))


def predict_from_codes(corpus: Corpus) -> dict[str, np.ndarray]:
    """Return the predicted speakers for each row of the table that uses the sparse codes."""
    coder = CorpusCoder(corpus)
    codes = [coder.code(recording) for recording, *_ in corpus.tests]
    predictions = {
        "largest activation": [girish.sum_weights(code, coder.atom_speakers).sum(axis=0).argmax() for code in codes]
    }
    for training, mixture in (("clean", corpus.clean), ("noisy", corpus.noisy)):
        examples = [coder.make_example(x, *clean) for (x, _), clean in zip(mixture, corpus.clean, strict=True)]
        discriminant = sk.SparseDiscriminantAnalysis(n_nonzero=500)
        discriminant.fit([item.code.mean(axis=0) for item in examples], [item.speaker for item in examples])
        predictions[f"{training}: SLDA"] = discriminant.predict([code.mean(axis=0) for code in codes])
        labels = hurmalainen.learn_label_array(examples, coder.dictionary)
        magnitudes = [hurmalainen.estimate_speaker_magnitudes(code, labels) for code in codes]
        predictions[f"{training}: sum"] = [item.sum(axis=0).argmax() for item in magnitudes]
        predictions[f"{training}: compressed"] = [np.sqrt(item).sum(axis=0).argmax() for item in magnitudes]
    return {name: coder.speakers[indices] for name, indices in predictions.items()}


def _get_enrollment(corpus: Corpus) -> tuple[list[sk.Recording], list[str]]:
    items = [*corpus.for_atoms, *corpus.clean]
    return [item[0] for item in items], [item[1] for item in items]


def predict_with_gmm(corpus: Corpus) -> np.ndarray:
    """Return the speakers predicted by 64 Gaussians each, on 20 MFCCs and their deltas."""

    def compute_mfcc(recording: sk.Recording) -> np.ndarray:
        rate = corpus.rate
        samples = sk.audio.load(recording, rate)
        samples = samples if recording.speech is None else concatenate_segments(samples, recording.speech, rate)
        values = librosa.feature.mfcc(
            y=samples / samples.std(), sr=rate, n_fft=rate // 40, hop_length=rate // 100, n_mels=40
        )
        return np.vstack([values, np.gradient(values, axis=1)]).T

    X, y = _get_enrollment(corpus)
    speakers = np.unique(y)
    tests = [compute_mfcc(recording) for recording, *_ in corpus.tests]
    scores = []
    for speaker in speakers:
        frames = np.concatenate([compute_mfcc(x) for x, label in zip(X, y, strict=True) if label == speaker])
        model = GaussianMixture(64, covariance_type="diag", max_iter=30, tol=0.01, reg_covar=0.01, random_state=0).fit(
            frames
        )
        scores.append([model.score(item) for item in tests])
    return speakers[np.argmax(scores, axis=0)]


def predict_with_estimators(corpus: Corpus) -> dict[str, np.ndarray]:
    models: dict[str, Any] = {
        "recipe": sk.recipes.hurmalainen_speaker(corpus.noise, solver="auto", training="noisy"),
        "default": make_pipeline(sk.MelPatcher(), sk.ConvolutiveSCSpeakerClassifier(noise=corpus.noise)),
    }
    for model in models.values():
        model[0].set_params(sample_rate=corpus.rate)
    tests = [recording for recording, *_ in corpus.tests]
    return {name: model.fit(*_get_enrollment(corpus)).predict(tests) for name, model in models.items()}


def print_table(corpus: Corpus) -> dict[str, tuple[float, float]]:
    _, expected, snrs = map(np.array, zip(*corpus.tests, strict=True))
    print(
        f"{len(expected)} trials".ljust(20)
        + "".join(f"{snr:>5} dB" for snr in np.unique(snrs))
        + "         mean  published"
    )
    figures = {}
    for name, predictions in (
        {"GMM": predict_with_gmm(corpus)} | predict_from_codes(corpus) | predict_with_estimators(corpus)
    ).items():
        accuracies = 100.0 * (predictions == expected)
        figures[name] = accuracies.mean(), sem(accuracies)
        cells = "".join(f"{accuracies[snrs == snr].mean():8.1f}" for snr in np.unique(snrs))
        print(
            f"{name:20}{cells}{accuracies.mean():7.1f} ± {sem(accuracies):3.1f}{PUBLISHED.get(name, ''):>11}",
            flush=True,
        )
    return figures


def plot_accuracies(results: dict[str, dict[str, dict[str, list[float]]]], path: Path) -> None:
    """Plot accuracy against the amount of speech, in one panel for each corpus."""
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(
        1, len(results), figsize=(5 * len(results) + 1.5, 4), squeeze=False, layout="constrained"
    )
    for ax, (title, tables) in zip(axes[0], results.items(), strict=True):
        seconds = list(map(float, tables))
        for name in next(iter(tables.values())):
            means, errors = zip(*(item[name] for item in tables.values()), strict=True)
            ax.errorbar(seconds, means, errors, marker="o", capsize=2, ls="--" if "clean" in name else "-", label=name)
        ax.set(xscale="log", xlabel="Speech per speaker (s)", ylabel="Accuracy (%)", title=title)
        ax.set_xticks(seconds, [f"{item:g}" for item in seconds])
        ax.minorticks_off()
        ax.grid(alpha=0.3)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", choices=paper_trials.CORPORA)
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    parser.add_argument(
        "--seconds", type=float, nargs="+", default=[25], help="per speaker, of digits, audiomnist or readers"
    )
    parser.add_argument(
        "--plot", type=Path, help="an image path; a JSON file beside it keeps the figures of earlier corpora"
    )
    parser.add_argument("--audiomnist", type=Path, help="the data directory of github.com/soerenab/AudioMNIST")
    args = parser.parse_args()
    build_corpus: Any = paper_trials.CORPORA[args.corpus]
    if args.corpus == "audiomnist":
        if args.audiomnist is None:
            parser.error("the corpus audiomnist requires --audiomnist")
        build_corpus = partial(build_corpus, audiomnist_directory=args.audiomnist)
    if args.corpus in ("commands", "chime"):
        print_table(build_corpus(args.data))
        return
    tables = {}
    for seconds in args.seconds:
        print(f"\n{args.corpus}, {seconds:g} s per speaker")
        tables[f"{seconds:g}"] = print_table(build_corpus(args.data, seconds))
    if args.plot:
        figures_path = args.plot.with_suffix(".json")
        results = (json.loads(figures_path.read_text()) if figures_path.exists() else {}) | {args.corpus: tables}
        figures_path.write_text(json.dumps(results))
        plot_accuracies(results, args.plot)


if __name__ == "__main__":
    main()
