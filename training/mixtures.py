"""Noisy examples, mixed from a corpus in band power, with the truth about each frame and cell."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from skcompose.features.filterbank import apply_vtlp, get_channel_basis
from skcompose.features.fourier import get_hann_window
from skcompose.features.series import find_runs

from .channels import RATE, log_uniform
from .corpus import BANDS, FRONT_END, Clip, Corpus

# How often each kind of source is drawn.
TALKERS = {"readers": 0.58, "learners": 0.28, "prompts": 0.07, "synthesised": 0.07}
BEDS = {"steady": 0.66, "engine": 0.2, "babble": 0.14}
EVENTS = {
    "cries": 0.26,
    "sounds": 0.09,
    "samples": 0.09,
    "music": 0.17,
    "instruments": 0.15,
    "impacts": 0.1,
    "breaths": 0.06,
    "tones": 0.04,
    "calls": 0.04,
}
_ONSET = np.array([0.01, 0.18, 0.82, 0.99], np.float32)  # how a frame's power rises as a sudden sound enters it
_HERTZ = np.asarray(BANDS.frequencies, np.float32)
_BABBLE_FRAMES = 700


class Mixture(NamedTuple):
    power: np.ndarray  # (n_frames, n_bands)
    speech: np.ndarray  # the power of the speech alone
    noise: np.ndarray
    labels: np.ndarray  # (n_frames,)


def gain(decibels: float | np.ndarray) -> np.ndarray:
    return np.float32(10) ** (np.asarray(decibels, np.float32) / 10)


def energy(power: np.ndarray) -> float:
    return float((power @ BANDS.widths).mean()) + 1e-20


def _coherences(rng: np.random.Generator) -> np.ndarray:
    """How far two independent sounds add or cancel in each cell, from -1 to 1, over a minute."""
    frames = np.lib.stride_tricks.sliding_window_view(rng.standard_normal((2, 60 * RATE)), FRONT_END.frame_length, 1)
    first, second = np.fft.rfft(frames[:, :: FRONT_END.hop_length] * get_hann_window(FRONT_END.frame_length))
    powers = (np.abs(first) ** 2 @ BANDS.weights) * (np.abs(second) ** 2 @ BANDS.weights)
    return ((first * second.conj()).real @ BANDS.weights / np.sqrt(powers)).astype(np.float32)


class Mixer:
    """Draws `Mixture`s from `corpus`. Set `rng` to repeat a draw.

    `hard` adds what is easiest to confuse: raised voices, speech in very much or no noise, and far talk in a hall.
    """

    hard = False

    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self._coherences = _coherences(self.rng)
        self.corpus = dict(corpus)
        self.corpus["babble"] = [self._babble() for _ in range(min(len(corpus["steady"]), 200))]

    def _chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def _pick(self, kinds: dict[str, float]) -> Clip:
        shares = np.cumsum([share * bool(self.corpus.get(kind)) for kind, share in kinds.items()])
        clips = self.corpus[list(kinds)[np.searchsorted(shares, self.rng.random() * shares[-1], "right")]]
        return clips[self.rng.integers(len(clips))]

    def _excerpt(self, values: np.ndarray, length: int, pace: float = 1) -> np.ndarray:
        rows = (np.arange(length) * pace).astype(int)
        start = self.rng.integers(len(values) - rows[-1] if len(values) > rows[-1] else len(values))
        return values.take(start + rows, axis=0, mode="wrap").astype(np.float32)

    def _add(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        cross = np.sqrt(first) * np.sqrt(second) * self._excerpt(self._coherences, len(first))
        return np.maximum(first + second + np.float32(1.998) * cross, 0)

    def _filter(self, depth: float) -> np.ndarray:
        shapes = get_channel_basis(BANDS)
        return gain(self.rng.normal(0, self.rng.uniform(0, depth), len(shapes)) @ shapes)

    def _babble(self) -> Clip:
        """Seven voices or more at once are a background, and nobody's speech."""
        power = np.zeros((_BABBLE_FRAMES, len(BANDS)), np.float32)
        for _ in range(int(log_uniform(self.rng, 7, 50))):
            voice = self._excerpt(self._pick({"readers": 1}).magnitudes, _BABBLE_FRAMES) ** 2
            power = self._add(power, voice * gain(self.rng.normal(0, 2)))
        return Clip(np.sqrt(power / energy(power)), np.zeros(len(power), bool), np.zeros(len(BANDS)))

    def _layer(self, kinds: dict[str, float], length: int) -> np.ndarray:
        """One noise, at a mean energy of one over its whole clip."""
        clip = self._pick(kinds)
        colour = self._filter(5)
        if self._chance(0.12):  # rumble, thumps, and air on a microphone
            colour /= 1 + (_HERTZ / log_uniform(self.rng, 60, 600)) ** self.rng.uniform(2, 5)
        colour /= energy(np.square(clip.magnitudes[:: len(clip.speech) // 64 + 1], dtype=np.float32) * colour)
        pace = log_uniform(self.rng, 0.6, 1.5) if kinds is EVENTS and self._chance(0.5) else 1
        power = self._excerpt(clip.magnitudes, length, pace) ** 2 * colour
        return power / max(energy(power), 0.03)

    def _step(self, length: int) -> np.ndarray:
        """A gain for each frame, which goes from zero to one at a random moment, or the other way."""
        step = np.interp(np.arange(length), self.rng.integers(length) + np.arange(-1, 5), [0, *_ONSET, 1])
        return (step if self._chance(0.5) else step[::-1]).astype(np.float32)[:, None]

    def _changing(self, kinds: dict[str, float], length: int, changes: float) -> np.ndarray:
        """A layer that may give way to another, or to nothing."""
        power = self._layer(kinds, length)
        if length > 100 and self._chance(changes):
            step = self._step(length)
            power = power * step + self._layer(kinds, length) * (1 - step) * gain(min(self.rng.normal(0, 12), 6))
        return power

    def _hall(self, length: int) -> np.ndarray:
        """A few people far off, of whom only the echo arrives, over a steady noise."""
        talk = sum(self._layer({"readers": 1}, length + 40) for _ in range(self.rng.integers(2, 7)))
        decay = 10 ** (-6 * BANDS.hop_seconds / self.rng.uniform(0.5, 1.3))
        echo = signal.lfilter([1 - decay], [1, -decay], talk, axis=0)[40:].astype(np.float32)
        echo = self._add(echo, echo)  # flickers, as echoes do
        return self._add(echo / energy(echo), self._layer({"steady": 1}, length) * gain(self.rng.uniform(-6, 6))) / 2

    def _raised(self, power: np.ndarray) -> np.ndarray:
        """At a higher pitch, with the same formants."""
        envelope = np.exp(ndimage.gaussian_filter1d(np.log(power + 1e-12), 4, axis=1, mode="nearest"))
        raised = envelope * apply_vtlp(power / envelope, BANDS, self.rng.uniform(1.15, 1.7))
        return raised * np.float32(energy(power) / energy(raised))

    def _noise(self, length: int) -> np.ndarray:
        bed = self._hall(length) if self.hard and self._chance(0.1) else self._changing(BEDS, length, 0.12)
        if self._chance(0.3):
            return bed
        events = self._changing(EVENTS, length, 0.35)
        if self._chance(0.25):
            events = self._add(events, self._layer(EVENTS, length) * gain(self.rng.uniform(-15, 0)))
        return self._add(
            events, bed * gain(self.rng.uniform(-60, -20) if self._chance(0.55) else self.rng.uniform(-20, 10))
        )

    def _talker(self) -> Clip:
        """Some drawl, as people do when they are not reading."""
        clip = self._pick({"synthesised": 1} if self.hard and self._chance(0.04) else TALKERS)
        if not self._chance(0.2):
            return clip
        rows = np.arange(0, len(clip.speech), log_uniform(self.rng, 0.55, 1)).astype(int)
        rows = rows[rows < len(clip.speech)]
        return Clip(clip.magnitudes[rows], clip.speech[rows], clip.floor)

    def _phrase(self, clip: Clip, length: int) -> slice:
        """At most `length` frames of `clip` that hold speech: a word, whole phrases, or a piece cut out of them."""
        spans = find_runs(clip.speech)
        first, end = spans[self.rng.choice(len(spans), p=np.diff(spans)[:, 0] / clip.speech.sum())]
        first = self.rng.integers(first, max(end - 20, first + 1)) if self._chance(0.4) else max(first - 5, 0)
        last = first + length
        if self._chance(0.6):
            last = min(last, spans[:, 1][spans[:, 1] <= max(last, end)][-1] + 25)  # with its echo
        return slice(first, min(last, len(clip.speech)))

    def _talk(self, length: int, spread: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Turns of talkers up to `spread` decibels apart: their power, their rooms' noise, and how many talk."""
        speech, rooms = np.zeros((2, length, len(BANDS)), np.float32)
        talkers = np.zeros(length, int)
        pause = self.rng.choice([0, 25, 70, 200]) if length > 100 else self.rng.choice([0, 0, 0, length // 4])
        turnover = self.rng.choice([0, 0.6])
        start = int(self.rng.uniform(0, min(pause, length - 30))) if length > 30 else 0
        clip = self._talker()
        colour = self._filter(4)
        level = 1.0
        while start < length - 8:
            seconds = log_uniform(self.rng, 0.3, 1) if self._chance(0.15) else self.rng.uniform(1, 6)
            rows = self._phrase(clip, min(BANDS.seconds_to_frames(seconds) if length > 100 else length, length - start))
            power = np.square(clip.magnitudes[rows], dtype=np.float32)
            own = np.maximum(power - 2 * clip.floor, 0) ** 2 / (power + 1e-20)
            own = self._raised(own) if self.hard and self._chance(0.12) else own
            own *= ndimage.maximum_filter1d(clip.speech[rows], 41)[:, None]
            gains = colour * np.float32(
                level / energy(clip.magnitudes[clip.speech][::16].astype(np.float32) ** 2 * colour)
            )
            edges = np.interp(np.arange(len(power)), np.arange(4), _ONSET).astype(np.float32)
            gains = (
                gains
                * ((edges if start else 1) * (edges[::-1] if start + len(power) < length else 1) * np.ones_like(edges))[
                    :, None
                ]
            )
            place = slice(start, start + len(power))
            speech[place] = self._add(speech[place], own * gains)
            rooms[place] += np.maximum(power - own, 0) * gains
            talkers[place] += clip.speech[rows] & (gains[:, 0] > 0.4 * gains[:, 0].max())
            start = place.stop + int(self.rng.exponential(pause + 1e-3))
            if self._chance(turnover):
                clip = self._talker()
                colour = self._filter(4)
                level = float(gain(-self.rng.uniform(0, spread)))
                start -= int(self.rng.integers(len(power) // 2 + 1)) if self._chance(0.3) else 0
        for first, end in find_runs(talkers == 0):
            talkers[first:end] = first > 0 and end < length and end - first < 10
        return speech, rooms, talkers

    def _band_limit(self) -> np.ndarray:
        """A telephone's, a low sample rate's or a codec's."""
        top = self.rng.choice([3400, 3800, 3900, self.rng.uniform(3000, 7500)])
        gains = 1 / (1 + (_HERTZ.astype(float) / top) ** self.rng.uniform(30, 200)) + gain(self.rng.uniform(-130, -40))
        if top < 4000 and self._chance(0.5):
            gains /= 1 + (self.rng.uniform(150, 350) / _HERTZ) ** self.rng.uniform(4, 16)
        return gains.astype(np.float32)

    def _edits(self, power: np.ndarray) -> np.ndarray:
        """The gain in each frame of a fade, a mute, a change of level, a noise gate or a compressor."""
        length = len(power)
        kind = self.rng.integers(5)
        level = ndimage.uniform_filter1d(np.log10(power @ BANDS.widths + 1e-20) * 10, 3)
        if kind == 0:
            ramp = np.clip((np.arange(length) + 1) / self.rng.uniform(20, 200), 0, 1) ** self.rng.uniform(2, 4)
            return ramp[:: self.rng.choice([1, -1]), None].astype(np.float32)
        if kind == 1:
            gap = self._step(length) * self._step(length)
            return 1 - gap + gap * gain(-100)
        if kind == 2:
            step = self._step(length)
            return 1 - step + step * gain(self.rng.uniform(-20, 0))
        if kind == 3:
            held = ndimage.maximum_filter1d(level, self.rng.integers(3, 20))
            under = np.minimum(held - np.quantile(held, self.rng.uniform(0.2, 0.6)), 0)
            return gain(np.maximum(ndimage.uniform_filter1d(10 * under, 3), self.rng.uniform(-60, -12)))[:, None]
        followed = ndimage.uniform_filter1d(ndimage.maximum_filter1d(level, 9), self.rng.integers(5, 60))
        return gain(-self.rng.uniform(0.3, 0.8) * np.maximum(followed - followed.max(), -25))[:, None]

    def draw(self, length: int) -> Mixture:
        """An example of `length` frames. A quarter have no speech, and the rest are at -18 to 75 dB."""
        noise = self._noise(length)
        speech = np.zeros_like(noise)
        labels = np.zeros(length, bool)
        if self._chance(0.76):
            snr = (
                self.rng.triangular(-14, -2, 18)
                if self._chance(0.68 if length > 100 else 0.35)
                else self.rng.uniform(10, 45)
            )
            if self.hard and length > 100 and self._chance(0.1):
                noise = self._layer({"steady": 0.8, "engine": 0.2}, length)
                snr = self.rng.uniform(-18, -6)
            elif self.hard and self._chance(0.05):
                snr = self.rng.uniform(40, 75)
            speech, rooms, talkers = self._talk(length, spread=np.clip(snr + 5, 0, 20))
            labels = talkers > 0
            inside = labels if labels.any() else ~labels
            scale = energy(speech[inside]) / max(energy(noise[inside]), 0.05 * energy(noise)) if labels.any() else 1
            noise = noise * (np.float32(scale) * gain(-snr)) + rooms
            if self._chance(0.3) and snr > 15 and labels.mean() > 0.2 and length > 100:  # somebody in another room
                noise += self._layer({"readers": 1}, length) * energy(speech[labels]) * gain(self.rng.uniform(-42, -27))
        if self._chance(0.25):
            limit = self._band_limit()
            speech = speech * limit
            noise = noise * limit
        if length > 100 and self._chance(0.25):
            gains = self._edits(speech + noise)
            speech = speech * gains
            labels = labels & (gains[:, 0] > 10**-3.5 * gains.max())
            dither = self._layer({"steady": 1}, length) * np.float32(energy(noise * gains) + energy(speech))
            noise = noise * gains + dither * gain(self.rng.uniform(-80, -50))
        parts = [self._add(speech, noise), speech, noise]
        if self._chance(0.08):  # a front end with shorter frames or fewer bands
            width = self.rng.uniform(0.6, 2.0)
            parts = [ndimage.gaussian_filter1d(part, width, axis=1, mode="nearest", truncate=2.5) for part in parts]
        unit = np.float32(1 / (parts[0].mean() + 1e-30))
        power, speech, noise = (part * unit + np.float32(1e-12) for part in parts)
        return Mixture(power, speech, noise, labels)

    def batch(self, size: int, length: int) -> Mixture:
        return Mixture(*map(np.stack, zip(*(self.draw(length) for _ in range(size)), strict=True)))


class SteadyMixer(Mixer):
    """One unedited bed of noise, which is the commonest case in use and a rare one in training."""

    def _noise(self, length: int) -> np.ndarray:
        return self._layer(BEDS, length)

    def _edits(self, power: np.ndarray) -> np.ndarray:
        return np.ones((len(power), 1), np.float32)
