"""From the scorers' features to likelihood ratios and probabilities. `training/calibrate.py` learns it."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from ..neural.speaker import WIDEBAND
from .clustering import Clustering
from .utterance import Utterance

_STRANGER_ODDS = 0.2  # assumed before anything is heard
_SHORTEST_TALK = 0.25  # seconds of the trials that it was learnt on
_SECONDS = (0.1, 12)  # the ranges of those trials
_SNRS = (-15, 20)
_LARGEST_GALLERY = 100
_SHORTEST_ENROLMENT = 0.8
_LONGEST_ENROLMENT = 30  # seconds; few of the talkers that it was learnt on have more
_LEAST_RATIO = 6.0  # of likelihoods, that can name a talker at a low rate of false accepts


def conditions(utterance: Utterance, enrolled_seconds: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """What decides how much a score says, of shape (n_speakers, 6). None is taken past the range that was learnt."""
    columns = [
        1.0,
        np.log(np.clip(utterance.seconds, *_SECONDS) / 3),
        np.log(np.clip(enrolled_seconds, _SHORTEST_ENROLMENT, _LONGEST_ENROLMENT) / 10),
        np.clip(utterance.snr, *_SNRS) / 10,
        np.maximum(channels, utterance.channel) != WIDEBAND,
        2 * utterance.overlap,
    ]
    return np.column_stack(np.broadcast_arrays(*columns))


def shrinkage(utterance: Utterance, enrolled_seconds: np.ndarray) -> np.ndarray:
    """What each log ratio is multiplied by. It falls to zero where there is less speech than any trial had."""
    return min(utterance.seconds / _SHORTEST_TALK + 1e-6, 1) * np.minimum(enrolled_seconds / _SHORTEST_ENROLMENT, 1)


class Fusion(NamedTuple):
    """A weighted sum of features and an offset, all of which change with the conditions.

    There are two, for a talker who is heard as at the enrolment and for one who is heard as on another day.
    Their likelihood ratios are averaged.
    """

    log_scale: np.ndarray  # (2, n_conditions)
    log_weights: np.ndarray  # (2, n_conditions, n_features)
    offset: np.ndarray  # (2, n_conditions)

    def __call__(self, features: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        """The natural log of the likelihood ratio for "the same person", for each row."""
        total = np.sum(np.exp(conditions @ self.log_weights) * features, axis=-1) + self.offset @ conditions.T
        same_day, another_day = np.exp(self.log_scale @ conditions.T) * total
        with np.errstate(invalid="ignore"):  # a missing feature stays NaN
            return np.logaddexp(same_day, another_day) - np.log(2)


def compute_posteriors(log_ratios: np.ndarray) -> np.ndarray:
    """The probability of each speaker, on the last axis, if one talker in six is a stranger."""
    stranger = np.full((*log_ratios.shape[:-1], 1), np.log(_STRANGER_ODDS * log_ratios.shape[-1]))
    return softmax(np.concatenate([log_ratios, stranger], axis=-1), axis=-1)[..., :-1]


def gallery_terms(n_speakers: int, enrolled_seconds: float) -> np.ndarray:
    """What the confidence that strangers reach depends on."""
    size = min(n_speakers, _LARGEST_GALLERY)
    return np.array([1, np.log(size), 1 / size, np.log(np.clip(enrolled_seconds, 1, _LONGEST_ENROLMENT))])


class Thresholds(NamedTuple):
    rates: np.ndarray  # of false accepts
    log_odds: np.ndarray  # (n_rates, n_terms): of the confidence that so many strangers reach

    def __call__(self, rate: float, n_speakers: int, enrolled_seconds: float) -> float:
        """The least confidence that names a talker. However few strangers would pass, it takes some evidence."""
        reached = np.minimum.accumulate(expit(self.log_odds @ gallery_terms(n_speakers, enrolled_seconds)))
        ratio = _LEAST_RATIO * (1 - rate) ** 4  # which falls to nothing as the rate nears one
        least = ratio / (ratio + n_speakers - 1 + _STRANGER_ODDS * n_speakers)  # with no evidence about the others
        return max(float(np.interp(rate, [0, *self.rates, 1], [1, *reached, 0])), least)


class Calibration(NamedTuple):
    """The values that follow the shipped networks."""

    screening: Fusion  # of the embedding alone
    fusion: Fusion
    thresholds: Thresholds
    clustering: Clustering

    def to_json(self) -> str:
        values: dict[str, Any] = {
            name: [part.round(4).tolist() for part in getattr(self, name)] for name in self._fields[:3]
        }
        values["clustering"] = self.clustering._asdict()
        return "{\n" + ",\n".join(f' "{name}": {json.dumps(value)}' for name, value in values.items()) + "\n}\n"


@cache
def load_calibration() -> Calibration:
    values = json.loads(Path(__file__).with_name("calibration.json").read_bytes())
    screening, fusion = (Fusion(*map(np.array, values[name])) for name in ("screening", "fusion"))
    thresholds = Thresholds(*map(np.array, values["thresholds"]))
    return Calibration(screening, fusion, thresholds, Clustering(**values["clustering"]))
