"""Score trials of the held-out talkers, and learn the fusion and the thresholds from them."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
import torch
from joblib import Parallel, delayed
from scipy.special import logit
from sklearn.linear_model import QuantileRegressor

from skcompose.features.band_power import BandPower
from skcompose.features.float16 import encode_float16
from skcompose.features.frame_features import FrameFeatures
from skcompose.metrics import equal_error_rate
from skcompose.speaker.cohort import Cohort
from skcompose.speaker.diarization import detect_overlap
from skcompose.speaker.enrollment import Enrollment
from skcompose.speaker.fusion import Fusion, Thresholds, compute_posteriors, gallery_terms
from skcompose.speaker.identifier import Identifier
from skcompose.speaker.utterance import Utterance
from skcompose.speech.extraction import compute_features
from skcompose.speech.segments import Segmenter

from .corpus import BANDS
from .trials import Person, TrialMixer

_SIZES = (1, 1, 3, 5, 10, 30, 100)  # speakers in a gallery
_SECONDS = (1, 3, 10, 30, 30, 90)  # of each one's enrolment, if they have as much
_TRIALS = 24
_ELSEWHERE = 0.6  # the share of the trials
_MATCHED = 8  # speakers nearest by embedding, whose exemplars are tried
_MATCHED_IN_OVERLAP = 30  # where the embedding may follow the other voice
_UNMATCHED = -1e3  # nats
_LARGEST_LOG = 300  # that can be exponentiated
# For each condition, toward weights that do not change with it. Overlap alone changes which scorer is the better.
# The strength is that with the least cross-entropy on either half of the galleries, when fitted on the other.
_PULLS = (0, 0.02, 0.02, 0.02, 0.02, 0.0005)
_RATES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7)
_SCORERS = {"embedding": [0], "exemplars": [1, 2, 3], "both": [0, 1, 2, 3]}


class Trial(NamedTuple):
    features: np.ndarray  # (n_speakers, n_features); all but the embedding's are NaN for speakers who were not matched
    conditions: np.ndarray
    truth: int  # -1 for a stranger
    enrolled_seconds: float
    heard: bool  # whether any speech is found
    elsewhere: bool = False  # whether it is heard as on another day

    def log_ratios(self, fusion: Fusion, columns: list[int] | slice = slice(None)) -> np.ndarray:
        return np.nan_to_num(fusion(self.features[:, columns], self.conditions), nan=_UNMATCHED)

    def probabilities(self, fusion: Fusion, columns: list[int] | slice = slice(None)) -> np.ndarray:
        return compute_posteriors(self.log_ratios(fusion, columns))

    @property
    def n_speakers(self) -> int:
        return len(self.features)


def heard(sound: BandPower) -> FrameFeatures:
    return compute_features([sound])


def _gallery_trials(mixer: TrialMixer, everyone: list[Person], cohort: Cohort, number: int, seed: int) -> list[Trial]:
    mixer = copy.copy(mixer)
    rng = mixer.rng = np.random.default_rng([seed, number])
    size = _SIZES[number % len(_SIZES)]
    seconds = _SECONDS[number // len(_SIZES) % len(_SECONDS)]
    enrolled, strangers = mixer.gallery(everyone, size, seconds)
    frames = [encode_float16(mixer.enrolment(person, seconds)) for person in enrolled]
    enrollment = Enrollment(BANDS, max(map(len, frames)))
    for index, magnitudes in enumerate(frames):
        enrollment = enrollment.add_speaker(index, [magnitudes])
    identifier = Identifier(enrollment, cohort)
    shortest = min(map(len, frames)) * BANDS.hop_seconds
    trials = []
    for count in range(_TRIALS):
        truth = -1 if count % 2 else int(rng.integers(len(enrolled)))
        person = strangers[rng.integers(len(strangers))] if truth < 0 else enrolled[truth]
        elsewhere = bool(rng.random() < _ELSEWHERE)
        stretches = heard(mixer.nobody() if count == 1 else mixer.trial(person, strangers, elsewhere))
        utterance = Utterance.from_mask(stretches, detect_overlap(stretches, None), stretches.is_active)
        similarity = identifier.screener.score(utterance, np.arange(len(enrolled)))[:, 0]
        matched = np.argsort(-similarity)[: _MATCHED_IN_OVERLAP if utterance.overlap > 0.5 else _MATCHED]
        known = identifier.features(utterance, matched)
        features = np.full((len(enrolled), known.shape[1]), np.nan)
        features[matched] = known
        features[:, 0] = similarity
        found = bool(Segmenter().segment_speech(stretches)[1].any())
        trials.append(Trial(features, identifier.conditions(utterance), truth, shortest, found, elsewhere))
    return trials


def scored_trials(mixer: TrialMixer, people: list[Person], cohort: Cohort, count: int, seed: int) -> list[Trial]:
    """Half are of strangers. One in twelve of those is noise or a crowd."""
    work = (delayed(_gallery_trials)(mixer, people, cohort, number, seed) for number in range(count))
    return [trial for some in Parallel(-1, prefer="threads", verbose=1)(work) for trial in some]


def fit_fusion(trials: list[Trial], columns: list[int] | slice = slice(None)) -> Fusion:
    """By cross-entropy, with half of the trials strangers', from these `columns` of the features."""
    trials = [trial for trial in trials if trial.truth < 0 or np.isfinite(trial.features[trial.truth, columns]).all()]
    features = np.concatenate([trial.features[:, columns] for trial in trials])
    scored = np.isfinite(features).all(axis=1)
    owners = torch.tensor(np.repeat(np.arange(len(trials)), [trial.n_speakers for trial in trials])[scored])
    theirs = torch.tensor(np.concatenate([np.arange(trial.n_speakers) == trial.truth for trial in trials])[scored])
    conditions = torch.tensor(np.concatenate([trial.conditions for trial in trials])[scored])
    inputs = torch.tensor(features[scored])
    priors = torch.tensor([float(trial.n_speakers) for trial in trials], dtype=torch.float64)  # of a stranger
    days = torch.tensor([int(trial.elsewhere) for trial in trials])[owners[theirs]]
    shapes = (2, conditions.shape[1]), (2, conditions.shape[1], inputs.shape[1]), (2, conditions.shape[1])
    pulls = torch.tensor(_PULLS[: conditions.shape[1]], dtype=torch.float64)
    shares = torch.tensor([[1 - _ELSEWHERE], [_ELSEWHERE]])
    values = [torch.zeros(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    log_scale, log_weights, offset = values
    optimiser = torch.optim.LBFGS(values, max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        total = (torch.exp(conditions @ log_weights) * inputs).sum(dim=2) + offset @ conditions.T
        ratios = (torch.exp(log_scale @ conditions.T) * total).clamp(max=_LARGEST_LOG)
        evidence = priors.index_add(0, owners, (shares * ratios.exp()).sum(dim=0))
        entropy = evidence.log().sum() - ratios[days, theirs.nonzero()[:, 0]].sum()  # up to a constant
        sizes = log_weights.square().sum(dim=(0, 2)) + offset.square().sum(dim=0) / 10
        value = entropy / len(trials) + pulls @ sizes + _PULLS[1] * log_scale[:, 0].square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return Fusion(*(value.detach().numpy() for value in values))


def _groups(trials: list[Trial]) -> dict[str, list[Trial]]:
    return {
        "1 to 3 speakers": [trial for trial in trials if trial.n_speakers <= 3],
        "5 to 10 speakers": [trial for trial in trials if 3 < trial.n_speakers <= 10],
        "30 to 100 speakers": [trial for trial in trials if trial.n_speakers > 10],
        "1 to 3 s enrolled": [trial for trial in trials if trial.enrolled_seconds <= 3],
        "3 to 10 s enrolled": [trial for trial in trials if 3 < trial.enrolled_seconds <= 10],
        "over 10 s enrolled": [trial for trial in trials if trial.enrolled_seconds > 10],
    }


def fit_thresholds(trials: list[Trial], fusion: Fusion) -> Thresholds:
    """By quantile regression on the strangers in whom any speech is found."""
    strangers = [trial for trial in trials if trial.truth == -1 and trial.heard]
    terms = [gallery_terms(trial.n_speakers, trial.enrolled_seconds) for trial in strangers]
    odds = logit(np.clip([trial.probabilities(fusion).max() for trial in strangers], 1e-9, 1 - 1e-9))
    lines = [QuantileRegressor(quantile=1 - rate, alpha=0, fit_intercept=False).fit(terms, odds) for rate in _RATES]
    return Thresholds(np.array(_RATES), np.array([line.coef_ for line in lines]))


def report(trials: list[Trial], fusion: Fusion, thresholds: Thresholds) -> str:
    lines = []
    known = np.array([trial.truth != -1 for trial in trials])
    several = known & [trial.n_speakers >= 10 for trial in trials]
    for name, columns in _SCORERS.items():
        alone = fit_fusion(trials, columns)
        probabilities = [trial.probabilities(alone, columns) for trial in trials]
        right = np.array([own.argmax() == trial.truth for own, trial in zip(probabilities, trials, strict=True)])
        error = equal_error_rate(known, [own.max() for own in probabilities])
        lines.append(
            f"{name}: {100 * right[several].mean():.1f}% right among ten or more, equal error rate {error:.1f}%"
        )
    for name, group in _groups([trial for trial in trials if trial.heard]).items():
        passing = [(t, t.probabilities(fusion) >= thresholds(0.05, t.n_speakers, t.enrolled_seconds)) for t in group]
        strangers = [passes.any() for trial, passes in passing if trial.truth == -1]
        named = [trial.truth >= 0 and passes[trial.truth] for trial, passes in passing if trial.truth != -1]
        if strangers and named:
            lines.append(
                f"{name}: {np.mean(strangers):.1%} of {len(strangers)} strangers pass, {np.mean(named):.1%} named"
            )
    return "\n".join(lines)
