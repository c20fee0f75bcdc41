"""Scoring and evaluating models on noisy speech, from clean speech and separate noise."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline

from ._progress import track_progress
from ._rules import require_instance, require_integer, require_number
from .analysis import Report
from .audio import Recording, SourceBank, load
from .audio.mixing import concatenate_segments
from .audio.recording import as_recordings
from .augmentation.waveforms import embed_in_noise, iter_speech_pieces, load_noises
from .datasets import make_noises
from .estimators.inputs import validate_labels
from .estimators.snr import MISSED_SPEECH_ERROR_DB

__all__ = ["NoisyScorer", "NoisyTrial", "evaluate", "noisy_trials"]


class NoisyTrial(NamedTuple):
    """A piece of clean speech in noise."""

    recording: Recording
    origin: int  # the index of the recording that it was cut from
    snr: float


def noisy_trials(
    X: Any,
    noise: SourceBank,
    snrs: Sequence[float],
    *,
    duration: float = 3.0,
    give_spans: bool = False,
    sample_rate: int = 16000,
    random_state: int = 0,
) -> list[NoisyTrial]:
    """Cut clean recordings into pieces, and put each into a random noise at each of `snrs`.

    Parameters
    ----------
    X : sequence of recordings
    noise : SourceBank
    snrs : sequence of float
        In decibels.
    duration : float, default=3.0
        The seconds in a piece. Each has a second of noise alone on either side.
    give_spans : bool, default=False
        Whether each `Recording` says where its speech is.
    sample_rate : int, default=16000
    random_state : int, default=0

    Returns
    -------
    list of NoisyTrial
    """
    rng = np.random.default_rng(random_state)
    noises = load_noises(noise, sample_rate)
    trials = []
    for origin, recording in enumerate(as_recordings(X)):
        for piece, spans in iter_speech_pieces(recording, duration, sample_rate):
            for snr in snrs:
                mixture, mixture_spans = embed_in_noise(piece, spans, noises, snr, sample_rate, rng)
                mixed = Recording(mixture, sample_rate, mixture_spans if give_spans else None, recording.name)
                trials.append(NoisyTrial(mixed, origin, snr))
    return trials


@dataclass(frozen=True)
class NoisyScorer:
    """A scorer that mixes the held-out recordings with noise before it scores them.

    Cross-validation on clean speech picks the parameters for clean speech. Pass this as `scoring`
    to pick those for noise. Every candidate gets the same mixtures. The estimator must take
    audio: a Pipeline that starts with a transformer, or `Analyzer`.

    Parameters
    ----------
    noise : SourceBank
        Use other recordings than those in the estimator's own bank, which would leak test data.
    snrs : sequence of float, default=(-5, 5)
        Each piece is tried at each of these, in decibels.
    scoring : str or callable, default="accuracy"
        Any scikit-learn scoring for a classifier. A regressor is scored by minus its mean error
        against `snrs`, and ignores `y`.
    duration : float, default=3.0
        The seconds in a piece. Each has a second of noise alone on either side.
    give_spans : bool, default=False
        Tell the estimator where the speech is.
    random_state : int, default=0

    Examples
    --------
    >>> import skcompose as sk
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.pipeline import make_pipeline
    >>> scorer = sk.NoisyScorer(sk.SourceBank(*sk.datasets.make_noises(["pink"])), snrs=[10])
    >>> model = make_pipeline(sk.StftMagnitude(), sk.NoiseMatchedSpeakerClassifier())
    >>> cross_val_score(model, *sk.datasets.make_speakers(), scoring=scorer, cv=2)
    array([1., 1.])
    """

    __module__ = "skcompose"

    noise: SourceBank
    snrs: Sequence[float] = (-5, 5)
    scoring: Any = "accuracy"
    duration: float = 3.0
    give_spans: bool = False
    random_state: int = 0

    def __post_init__(self) -> None:
        require_instance(SourceBank, "a SourceBank").check_value("noise", self.noise)
        require_number(at_least=0.1).check_value("duration", self.duration)
        require_integer(0).check_value("random_state", self.random_state)
        _check_snrs(self.snrs)
        get_scorer(self.scoring)

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        """Score an estimator in noise.

        Parameters
        ----------
        estimator : fitted estimator
        X : sequence of n_recordings
            Clean speech that was not used in `fit`.
        y : array-like of shape (n_recordings,), optional

        Returns
        -------
        float
            Higher is better.
        """
        first_step = estimator[0] if isinstance(estimator, Pipeline) else estimator
        options = {name: getattr(self, name) for name in ("duration", "give_spans", "random_state")}
        sample_rate = getattr(first_step, "sample_rate", 16000)
        trials = noisy_trials(X, self.noise, self.snrs, sample_rate=sample_rate, **options)
        recordings, origins, snrs = map(list, zip(*trials, strict=True))
        if is_regressor(estimator):
            errors = np.abs(estimator.predict(recordings) - snrs)
            return -float(np.nan_to_num(errors, nan=MISSED_SPEECH_ERROR_DB).mean())
        return float(get_scorer(self.scoring)(estimator, recordings, np.asarray(y)[origins]))


def _check_snrs(snrs: Sequence[float]) -> None:
    if np.ndim(snrs) != 1 or not len(snrs):
        raise ValueError(f"snrs must be a non-empty list of values in dB; got snrs={snrs!r}.")
    for snr in snrs:
        require_number(at_least=-60, at_most=100).check_value("Each of snrs", snr)


def _split_for_folds(X: Any, y: Any, cv: int, rate: int) -> tuple[list[Recording], list[Any]]:
    """Split each recording into `cv` parts if its speaker has fewer than `cv` recordings."""
    recordings = as_recordings(X)
    labels = validate_labels(y, len(recordings)).tolist()
    pairs = []
    counts = Counter(labels)
    for recording, label in zip(recordings, labels, strict=True):
        if counts[label] >= cv:
            pairs.append((recording, label))
            continue
        waveform = load(recording, rate)
        speech = concatenate_segments(waveform, recording.speech, rate) if recording.speech else waveform
        pairs += [(Recording(part, rate, name=recording.name), label) for part in np.array_split(speech, cv)]
    return [recording for recording, _ in pairs], [label for _, label in pairs]


def evaluate(
    analyzer: Any, X: Any, y: Any, *, snrs: Sequence[float] = (-5, 0, 10, 20), cv: int = 3, random_state: int = 0
) -> list[dict[str, float]]:
    """Cross-validate an `Analyzer` on clean recordings, with the held-out ones in noise.

    The analyzer's bank is cut in two: it learns the first half of each noise and is tested in the
    second. Without a bank it is tested in synthetic noises.

    Parameters
    ----------
    analyzer : Analyzer
        It is cloned, and stays as it is.
    X : sequence of n_recordings
    y : array-like of shape (n_recordings,)
    snrs : sequence of float, default=(-5, 0, 10, 20)
        In decibels.
    cv : int, default=3
        The number of folds.
    random_state : int, default=0

    Returns
    -------
    list of dict
        For each of `snrs`: the number of `trials`; the percentages with the right `best_match`
        (`accuracy`), `accepted` under the right name, and `misnamed` with confidence; and the mean
        `snr_error` in decibels where speech was found.
    """
    _check_snrs(snrs)
    require_integer(2).check_value("cv", cv)
    rate = analyzer.sample_rate
    bank = analyzer.noise
    outcomes = defaultdict(list)
    if bank is None:
        test_noises = SourceBank([Recording(x, 16000) for x in make_noises(random_state=random_state + 1)[0]])
    else:
        halves = zip(*(np.array_split(load(x, rate), 2) for x in bank), strict=True)
        bank, test_noises = (SourceBank(half, bank.labels) for half in halves)
    recordings, labels = _split_for_folds(X, y, cv, rate)
    for train, test in track_progress(StratifiedKFold(cv).split(labels, labels), "Folds", cv):
        model = clone(analyzer).set_params(noise=bank).fit([recordings[i] for i in train], [labels[i] for i in train])
        trials = noisy_trials(
            [recordings[i] for i in test], test_noises, snrs, sample_rate=rate, random_state=random_state
        )
        for trial, report in zip(trials, model.analyze([trial.recording for trial in trials]), strict=True):
            outcomes[trial.snr].append((report, labels[test[trial.origin]]))
    return [_summarize_outcomes(snr, outcomes[snr]) for snr in snrs]


def _summarize_outcomes(snr: float, outcomes: Sequence[tuple[Report, Any]]) -> dict[str, float]:
    """Return a row of `evaluate`, from the report and the true speaker of each trial."""
    errors = [abs(report.snr - snr) for report, _ in outcomes if np.isfinite(report.snr)]
    return {
        "snr": float(snr),
        "trials": len(outcomes),
        "accuracy": 100 * fmean(report.best_match == expected for report, expected in outcomes),
        "accepted": 100 * fmean(report.speaker == expected for report, expected in outcomes),
        "misnamed": 100 * fmean(report.speaker not in (None, expected) for report, expected in outcomes),
        "snr_error": fmean(errors) if errors else np.nan,
    }
