"""The voices that the speaker network learns from: each talker at several speeds, through rooms and codecs."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import ndimage, signal

from skcompose import datasets
from skcompose.audio import load
from skcompose.features.filterbank import apply_vtlp
from skcompose.neural.speech import run_network

from .channels import RATE, at_speed, in_room, log_uniform, through_codec
from .corpus import BANDS, band_power, speech_frames
from .mixtures import BEDS, Mixer, energy, gain

SPEEDS = (0.82, 0.91, 1.0, 1.1, 1.2)  # each makes another person of a talker
_PIECE = 4  # seconds that share a room and a codec
_LONGEST = 30  # seconds of a talker
_HELD_OUT = 8  # one talker in this many never trains the network, and calibrates it instead
_LONG = 45  # seconds; so do all readers with this much speech, who alone can stand for a long enrolment
_HERTZ = np.asarray(BANDS.frequencies, np.float32)


class Voice(NamedTuple):
    """One talker at one speed. Each piece is the root of band power, in half precision and without pauses."""

    pieces: list[np.ndarray]
    kind: str  # "reader", "learner" or "synthetic"
    speed: float


def talkers(data: Path) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The waveform of each talker to train on, and of each who is held out."""
    training: dict[str, np.ndarray] = {}
    held_out: dict[str, np.ndarray] = {}
    for folder in sorted((data / "speech").iterdir()):
        waveform = np.concatenate([load(file, RATE) for file in sorted(folder.iterdir())])
        long_reader = kind_of(folder.name) == "reader" and len(waveform) > _LONG * RATE
        held = long_reader or zlib.crc32(folder.name.encode()) % _HELD_OUT == 0
        (held_out if held else training)[folder.name] = waveform
    return training, held_out


def synthetic_talkers(count: int) -> dict[str, np.ndarray]:
    """Voices of the kind that the demo has, which would otherwise all sound alike. Its own have low numbers."""
    numbers = range(10_000, 10_000 + count)
    return {f"synthetic-{n}": datasets.Voice.numbered(n).speak(12, random_state=n) for n in numbers}


def kind_of(name: str) -> str:
    return {"ocean": "learner", "synthetic": "synthetic"}.get(name.partition("-")[0], "reader")


def _voice(waveform: np.ndarray, kind: str, speed: float, rng: np.random.Generator) -> Voice:
    dry = at_speed(waveform, speed)
    pieces = []
    for piece in np.array_split(dry, max(len(dry) // (_PIECE * RATE), 1)):
        speech = speech_frames(piece)
        if speech.sum() < BANDS.seconds_to_frames(0.6):
            continue
        coded = through_codec(in_room(piece, rng) if rng.random() < 0.3 else piece, rng)
        for heard in (piece, piece, in_room(piece, rng), coded):
            power = band_power(heard)[speech]
            pieces.append(np.sqrt(power / energy(power)).astype(np.float16))
    return Voice(pieces, kind, speed)


def build(waveforms: dict[str, np.ndarray], speeds: tuple[float, ...], seed: int, n_jobs: int) -> list[Voice]:
    each = [(x[: _LONGEST * RATE], kind_of(name), speed) for name, x in waveforms.items() for speed in speeds]
    work = (delayed(_voice)(*one, np.random.default_rng([seed, number])) for number, one in enumerate(each))
    return [voice for voice in Parallel(n_jobs, verbose=1)(work) if voice.pieces]


class VoiceMixer(Mixer):
    """Draws a voice as it might sound on another day. No talker is heard through two real microphones."""

    def _speech(self, voice: Voice, length: int) -> np.ndarray:
        """Spliced from places in the pieces of one kind, at a pace of its own."""
        pieces = voice.pieces[self.rng.integers(4) :: 4]
        pace = log_uniform(self.rng, 0.8, 1.25)
        sizes = np.diff(np.linspace(0, length, 2 + length // 100).astype(int))
        return np.concatenate([self._excerpt(pieces[self.rng.integers(len(pieces))], n, pace) for n in sizes]) ** 2

    def another_day(self, power: np.ndarray, strength: float = 1.0) -> np.ndarray:
        """In another mood, which moves the pitch, and through another microphone."""
        if self._chance(0.6):
            envelope = np.exp(ndimage.gaussian_filter1d(np.log(power + 1e-12), 4, axis=1, mode="nearest"))
            power = envelope * apply_vtlp(power / envelope, BANDS, self.rng.lognormal(0, 0.05 * strength))
        if self._chance(0.25 * strength):
            decay = 10 ** (-6 * BANDS.hop_seconds / self.rng.uniform(0.15, 0.7))
            echo = signal.lfilter([0, 1 - decay], [1, -decay], power, axis=0).astype(np.float32)
            power = self._add(power, echo * gain(self.rng.uniform(-15, 0)))
        ripple = ndimage.gaussian_filter1d(self.rng.standard_normal(len(BANDS)), log_uniform(self.rng, 0.7, 5))
        power = power * self._filter(6 * strength) * gain(ripple / ripple.std() * self.rng.uniform(0, 3 * strength))
        return power ** np.float32(1 + strength * self.rng.uniform(-0.12, 0.08))  # a compressor, or livelier talk

    @staticmethod
    def is_narrow(power: np.ndarray) -> bool:
        """Whether it has been through a telephone's codec."""
        return bool(power[:, _HERTZ > 4500].mean() < 1e-7 * power.mean())

    def transmitted(self, power: np.ndarray, narrow: bool) -> np.ndarray:
        """Now and then with a band limit. Where the speech is `narrow`, its noise must be so too."""
        if narrow:
            power = power * np.where(_HERTZ < 3900, 1, 1e-9).astype(np.float32)
        return power * self._band_limit() if self._chance(0.7 if narrow else 0.12) else power

    def heard(self, voice: Voice, length: int) -> np.ndarray:
        """The power of the speech and of the noise as the speech network parts them, or else as a model keeps it."""
        speech = self._speech(voice, length)
        narrow = self.is_narrow(speech)
        speech = self.another_day(speech)
        clean = self._chance(0.3)
        noise = self._layer(BEDS, length) if clean else self._noise(length)
        snr = self.rng.uniform(28, 55) if clean else self.rng.triangular(-8, 8, 35)
        power = self._add(speech / energy(speech), noise / energy(noise) * gain(-snr))
        power = self.transmitted(power, narrow)
        share = 1 if clean else run_network(power)[1]
        return np.stack([power * share, power * (1 - share)])
