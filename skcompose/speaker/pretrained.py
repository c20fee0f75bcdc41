"""A user's pretrained speaker embedding: calling it, enrolling with it, and what its cosines are worth."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._rules import Rule
from ..audio import Recording, SourceBank, load
from ..audio.mixing import concatenate_segments, mix_random_noise
from ..augmentation import apply_telephone_channel, load_noises, perturb_speed
from ..features.band_power import Timeline, read_band_power
from ..features.filterbank import Filterbank
from ..features.ragged import subsample_frames
from ..features.series import l2_normalize
from ..neural.onnx_embedding import OnnxEmbedding
from ..neural.speaker import WIDEBAND
from ..speech.clean import find_speech_spans
from .utterance import Utterance

Embedding = Callable[[np.ndarray], Any]
EMBEDDING = Rule(callable, "a function from a waveform to a vector").as_optional()

AS_HEARD, BY_TELEPHONE, RESIZED = range(3)  # the kinds of a gallery's rows
_RESIZINGS = (0.8, 1.22, 0.85, 1.16)  # speeds at which a voice is somebody else's
_CLIP = 5.0  # seconds
_MOST_CLIPS = 12
_LONGEST = 20.0  # seconds of a talker that are embedded
_RUN = 3.0  # seconds that stay together when there are more
_NOISY_SNRS = (-5, 15)  # decibels of a gallery's rows in noise
_TELEPHONE_SNRS = (5, 25)
_SAME_PROBE = 0.1  # the distance within which two functions' vectors of one sound are the same
_MOST_COMPARED = 2000  # rows of a gallery from which its statistics are taken
_USUAL_SPREAD = 0.17  # of strangers' cosines, in units of their distance from the speaker's own
_PRIOR_ROWS = 10  # for which that counts
_ANOTHER_DAY = 0.8  # the share of that distance which is left on another day
_GOOD_SEPARATION = 3.5  # of speakers from strangers, in their standard deviations
_CAUTION = 0.8  # cosines have longer tails than the normal distributions that give the ratio


class Pretrained(NamedTuple):
    """The user's function, and the sample rate at which it is called."""

    function: Embedding
    rate: int

    @classmethod
    def from_function(cls, function: Embedding | None, sample_rate: int) -> Pretrained | None:
        return None if function is None else cls(function, getattr(function, "sample_rate", sample_rate))

    def __call__(self, waveform: np.ndarray) -> np.ndarray:
        """A unit vector. The waveform is brought to a usual level, and to at least half a second."""
        waveform = np.resize(waveform, max(min(len(waveform), int(_LONGEST * self.rate)), self.rate // 2))
        waveform = waveform - waveform.mean()
        waveform = waveform * (0.5 / (np.abs(waveform).max() + 1e-30))
        vector = np.asarray(self.function(waveform.astype(np.float32)), np.float32).squeeze()
        if vector.ndim != 1 or not np.isfinite(vector).all():
            raise ValueError(
                f"embedding must return one finite vector for a waveform, but gave shape {vector.shape} or NaN."
            )
        return l2_normalize(vector)

    @property
    def name(self) -> str:
        """For messages. It holds no folder, which might say more than a user wants a model to."""
        if isinstance(self.function, OnnxEmbedding):
            return self.function.model if self.function.model.startswith("hf:") else Path(self.function.model).name
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def select_samples(self, waveform: np.ndarray, timeline: Timeline, frame_indices: np.ndarray) -> np.ndarray:
        """Return the samples of a recording's `waveform` that lie in the frames at `frame_indices`."""
        return concatenate_segments(waveform, timeline.frames_to_segments(frame_indices), self.rate)

    def resized(self, waveform: np.ndarray, number: int) -> np.ndarray:
        """The vector of a stranger with the same words and microphone."""
        return self(perturb_speed(waveform, self.rate, _RESIZINGS[number % len(_RESIZINGS)]))

    def probe(self) -> np.ndarray:
        """The vector of a fixed sound, by which a model knows the function again. That sound must never change."""
        time = np.arange(2 * self.rate) / self.rate
        return self((110 * time + 25 * time**2) % 1 * np.sin(7 * time) ** 2 + 0.01 * np.sin(4000 * time**2))

    def gives(self, probe: np.ndarray) -> bool:
        own = self.probe()
        return own.shape == probe.shape and bool(np.linalg.norm(own - probe) < _SAME_PROBE)


class Gallery(NamedTuple):
    """Embedded enrolment speech: each clip clean, in noise, by telephone and resized."""

    vectors: np.ndarray
    labels: np.ndarray
    clips: np.ndarray  # rows of one label with equal numbers hold the same speech
    conditions: np.ndarray  # (n, 2): seconds, and SNR, which is infinite if clean
    kinds: np.ndarray

    @classmethod
    def from_recordings(
        cls,
        embed: Pretrained,
        recordings: Sequence[Recording],
        labels: np.ndarray,
        bank: SourceBank | None,
        bands: Filterbank,
        seed: int,
    ) -> Gallery:
        noises = load_noises(bank, embed.rate)
        galleries = []
        for label in np.unique(labels):
            own = [recordings[i] for i in np.flatnonzero(labels == label).tolist()]
            waveforms = [load(recording, embed.rate) for recording in own]
            spans = [find_speech_spans(read_band_power(recording, bands)) for recording in own]
            speech = np.concatenate(
                [concatenate_segments(*pair, embed.rate) for pair in zip(waveforms, spans, strict=True)]
            )
            if not len(speech):  # clips too short to judge, which were taken on trust
                speech = np.concatenate(waveforms)
            galleries.append(cls.from_speech(embed, speech, label, noises, np.random.default_rng([seed, len(speech)])))
        return cls.join(galleries)

    @classmethod
    def join(cls, galleries: Sequence[Gallery]) -> Gallery:
        return cls(*map(np.concatenate, zip(*galleries, strict=True)))

    @classmethod
    def from_speech(
        cls, embed: Pretrained, speech: np.ndarray, label: Any, noises: Sequence[np.ndarray], rng: np.random.Generator
    ) -> Gallery:
        clips = np.array_split(speech, max(round(len(speech) / embed.rate / _CLIP), 2))
        rows = []
        for number in np.unique(np.linspace(0, len(clips) - 1, _MOST_CLIPS).astype(int)).tolist():
            clip = clips[number]
            seconds = len(clip) / embed.rate
            name = hash(clip.sum().item())
            snr = rng.uniform(*_NOISY_SNRS)
            telephone_snr = rng.uniform(*_TELEPHONE_SNRS)
            noisy = mix_random_noise(clip, noises, snr, rng)
            call = mix_random_noise(clip, noises, telephone_snr, rng)
            rows += [
                (embed(clip), label, name, (seconds, np.inf), AS_HEARD),
                (embed(noisy), label, name, (seconds, snr), AS_HEARD),
                (embed(apply_telephone_channel(call, embed.rate)), label, name, (seconds, telephone_snr), BY_TELEPHONE),
                (embed.resized(clip, number), label, name, (seconds, np.inf), RESIZED),
            ]
        return cls(*map(np.array, zip(*rows, strict=True)))

    def only(self, classes: np.ndarray) -> Gallery:
        kept = np.isin(self.labels, classes)
        return Gallery(*(field[kept] for field in self))


class PretrainedScorer:
    """Log likelihood ratios from cosines, by how far the gallery's own speech stands from its strangers'.

    No cohort can be shipped for an embedding that we do not know. The other speakers and the resized copies stand in.
    """

    def __init__(self, embed: Pretrained, gallery: Gallery, classes: np.ndarray) -> None:
        self._embed = embed
        owners = np.searchsorted(classes, gallery.labels)
        sums = np.zeros((len(classes), 3, gallery.vectors.shape[1]), np.float32)
        np.add.at(sums, (owners, gallery.kinds), gallery.vectors)
        self._centres = l2_normalize(sums[:, AS_HEARD]), l2_normalize(sums[:, BY_TELEPHONE] + 0.1 * sums[:, AS_HEARD])

        rows = subsample_frames(np.arange(len(owners)), _MOST_COMPARED, 4)
        cosines = gallery.vectors[rows] @ self._centres[0].T
        theirs = owners[rows, None] == np.arange(len(classes))
        kinds = gallery.kinds[rows, None]
        strangers = cosines[np.where(theirs, kinds == RESIZED, kinds == AS_HEARD)]
        own = []
        for row in rows[(gallery.kinds[rows] == AS_HEARD) & np.isfinite(gallery.conditions[rows, 1])].tolist():
            same_clip = (gallery.clips == gallery.clips[row]) & (owners == owners[row]) & (gallery.kinds == AS_HEARD)
            own.append(
                l2_normalize(sums[owners[row], AS_HEARD] - gallery.vectors[same_clip].sum(axis=0))
                @ gallery.vectors[row]
            )
        self._usual = float(strangers.mean()) if len(strangers) else 0.0
        distance = max(float(np.mean(own)) - self._usual, 1e-6)
        squares = np.sum((strangers - self._usual) ** 2) + _PRIOR_ROWS * (_USUAL_SPREAD * distance) ** 2
        self._spread = float(max(np.sqrt(squares / (len(strangers) + _PRIOR_ROWS)), np.std(own)))
        self._separation = _ANOTHER_DAY * distance / self._spread

    @property
    def trust_in_others(self) -> float:
        """The weight left to the other scorers, since a good embedding knows much of what they do."""
        return 1 - 0.5 * min(self._separation / _GOOD_SEPARATION, 1)

    def cosines(self, utterance: Utterance) -> np.ndarray:
        assert utterance.waveform is not None
        features = utterance.features
        indices = np.concatenate([clip.frame_indices for clip in utterance.clips])
        indices = subsample_frames(indices, *map(features.filterbank.seconds_to_frames, (_LONGEST, _RUN)))
        vector = self._embed(self._embed.select_samples(utterance.waveform, features.timeline, indices))
        return self._centres[utterance.channel != WIDEBAND] @ vector

    def score(self, utterance: Utterance, speakers: np.ndarray) -> np.ndarray:
        # Lying further off than strangers do tells of the recording, not of the talker.
        deviations = np.maximum((self.cosines(utterance)[speakers] - self._usual) / self._spread, -1)
        # The gallery's trials last some seconds, at about 5 dB. With less, the speaker stands out less.
        separation = (
            self._separation * min(utterance.seconds / 3, 1) ** 0.5 * np.clip((utterance.snr + 25) / 30, 0.3, 1)
        )
        return _CAUTION * (separation * (deviations - separation / 2))[:, None]
