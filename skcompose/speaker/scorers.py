"""What speaks for each enrolled speaker being a talker. A scorer has one method, `score`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from ..coding.likelihood import quantize_power
from ..coding.matching import ExemplarMatcher
from ..features.filterbank import Filterbank
from ..features.float16 import decode_float16
from ..features.noisy_segment import NoisySegment
from ..features.ragged import RaggedArray, subsample_runs
from ..neural.speaker import CHANNELS
from ..speech.noise_bank import NoiseBank
from ..speech.noise_estimate import estimate_noise
from .cohort import Cohort
from .utterance import Utterance

_IMPOSTORS = 4  # groups of the cohort that are matched beside the speakers
_MOST_MATCHED = 7.0  # seconds of a talker in one stretch
_ENOUGH = 4.0  # seconds after which no further stretch is matched
_MOST_STRETCHES = 3
_FEW_VOTES = 0.05  # under which their logarithm levels off


class Scorer(Protocol):
    def score(self, utterance: Utterance, speakers: np.ndarray) -> np.ndarray:
        """Of shape (len(speakers), n_features). Each feature rises with the similarity."""


class EmbeddingScorer:
    """The cosine of the speaker network's vectors, less that of the cohort's nearest voices to either.

    `voiceprints` have shape (n_speakers, n_channels, n_dimensions), and `channels` are those of the enrolments.
    """

    def __init__(self, voiceprints: np.ndarray, channels: np.ndarray, cohort: Cohort) -> None:
        self._voiceprints = voiceprints
        self._channels = channels
        self._cohort = cohort
        self._usual = np.column_stack([cohort.top_cosine(voiceprints[:, channel], channel) for channel in CHANNELS])

    def score(self, utterance: Utterance, speakers: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(speakers), 1))
        channels = np.maximum(self._channels[speakers], utterance.channel)
        for channel in np.unique(channels).tolist():
            vector = utterance.vector(channel)
            own = speakers[channels == channel]
            usual = (self._cohort.top_cosine(vector, channel) + self._usual[own, channel]) / 2
            scores[channels == channel, 0] = self._voiceprints[own, channel] @ vector - usual
        return scores


def _log_votes(votes: np.ndarray) -> np.ndarray:
    """From about -0.5 to 0.5, as the other features are."""
    return np.log(votes + _FEW_VOTES) / 3 + 0.5


class ExemplarScorer:
    """How well each speaker's exemplars explain the speech in its own noise, against the cohort's nearest atoms.

    The features are the logs of their votes: as recorded, and through the microphone and room that suit them best.
    The third is minus the votes of the background, since some voices suit any noise.
    `voices` are as a model stores them, and `usable` marks the bands that each has.
    """

    def __init__(
        self, voices: RaggedArray, usable: np.ndarray, bands: Filterbank, cohort: Cohort, noises: NoiseBank | None
    ) -> None:
        self._voices = voices
        self._usable = usable
        self._bands = bands
        self._cohort = cohort
        self._noises = noises
        self._levels: dict[int, np.ndarray] = {}

    def _exemplars(self, speaker: int) -> np.ndarray:
        if speaker not in self._levels:
            self._levels[speaker] = quantize_power(decode_float16(self._voices.get_part(speaker)))
        return self._levels[speaker]

    def score(self, utterance: Utterance, speakers: np.ndarray) -> np.ndarray:
        channel = utterance.channel
        impostors = self._cohort.impostors(utterance.vector(channel), channel, _IMPOSTORS, self._bands)
        voices = RaggedArray.from_parts([*map(self._exemplars, speakers.tolist()), *impostors])
        matcher = ExemplarMatcher(voices, self._bands)
        # On bands that one of them lacks, speakers would be told apart by their telephones.
        usable = self._usable[speakers].all(axis=0)
        scores = []
        weights = []
        for noisy in self._fullest_stretches(utterance, usable):
            features, seconds = matcher.score_segment(noisy, _IMPOSTORS)
            moving, steady, filtered, background = features[: len(speakers)].T
            scores.append([(moving + steady) / 2, filtered, background])
            weights.append(seconds + 1e-9)
        as_recorded, filtered, background = np.average(scores, axis=0, weights=weights)
        return np.column_stack([_log_votes(as_recorded), _log_votes(filtered), background])

    def _fullest_stretches(self, utterance: Utterance, usable: np.ndarray) -> Iterator[NoisySegment]:
        """Those with the most of the talker's speech, until there is enough."""
        features = utterance.features
        numbers = features.find_noise_segments(utterance.frame_indices)
        seconds = np.bincount(numbers, utterance.probability) * self._bands.hop_seconds
        fullest = np.argsort(-seconds, kind="stable")[:_MOST_STRETCHES]
        needed = np.searchsorted(np.cumsum(seconds[fullest]), _ENOUGH) + 1
        for number in np.intersect1d(fullest[:needed], numbers).tolist():
            segment = features.decode_segment(number)
            max_count = self._bands.seconds_to_frames(_MOST_MATCHED)
            indices = subsample_runs(utterance.frame_indices[numbers == number], max_count, self._bands)
            yield estimate_noise(segment, usable, self._noises, np.isin(segment.frame_indices, indices))
