"""Synthetic sounds that are not speech, though many are voiced, tonal or rhythmic like it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import signal

from .channels import RATE, coloured, log_uniform

LENGTH = 10 * RATE  # of every track
_TIME = np.arange(LENGTH) / RATE


def _wander(rng: np.random.Generator, length: int, rate: float) -> np.ndarray:
    """A random line of unit spread that turns `rate` times a second."""
    count = int(length / RATE * rate) + 2
    return np.interp(np.arange(length), np.linspace(0, length, count), rng.standard_normal(count))


def _harmonics(pitch: np.ndarray) -> np.ndarray:
    """A pulse train that follows `pitch`, with nothing to alias."""
    phase = np.cumsum(pitch) / RATE + 0.3
    count = max(np.floor(0.49 * RATE / pitch.max()), 1)
    return (np.sin((2 * count + 1) * np.pi * phase) / (np.sin(np.pi * phase) + 1e-12) - 1) / np.sqrt(2 * count)


def scattered(event: Callable[[], np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A track of events, in time like a clock's or at random."""
    track = np.zeros(LENGTH)
    gap = log_uniform(rng, 0.12, 2.0) * RATE
    regular = rng.random() < 0.3
    start = int(rng.uniform(0, gap))
    while start < LENGTH:
        sound = event()[: LENGTH - start]
        track[start : start + len(sound)] += sound * rng.lognormal(0, 0.2 if regular else 0.8)
        start += int(gap if regular else rng.exponential(gap)) + len(sound) // 2
    return track


def steady(rng: np.random.Generator) -> np.ndarray:
    """Fans, vehicles, static and wind: noise that may swell or pulse."""
    track = coloured(rng.standard_normal(LENGTH), rng)
    if rng.random() < 0.5:
        swell = np.exp(rng.uniform(0, 0.8) * _wander(rng, LENGTH, log_uniform(rng, 0.3, 12)))
        pulse = 1 + rng.random() ** 3 * np.sin(2 * np.pi * log_uniform(rng, 1, 30) * _TIME)
        track += coloured(rng.standard_normal(LENGTH), rng) * swell * pulse * log_uniform(rng, 0.2, 3)
    return track


def engine(rng: np.random.Generator) -> np.ndarray:
    """Hum, motors and saws: harmonics that hold or drift, over noise."""
    drift = log_uniform(rng, 0.001, 0.3) * _wander(rng, LENGTH, log_uniform(rng, 0.2, 2))
    pitch = log_uniform(rng, 20, 400) * np.exp(drift + log_uniform(rng, 0.001, 0.03) * _wander(rng, LENGTH, 60))
    track = coloured(_harmonics(pitch), rng, 10) * np.exp(drift * rng.uniform(0, 3))
    for _ in range(rng.integers(3)):  # whines
        track += np.sin(2 * np.pi * np.cumsum(pitch) / RATE / pitch.max() * rng.uniform(200, 7000)) * rng.random() ** 2
    return track + steady(rng) * log_uniform(rng, 0.05, 3)


def impacts(rng: np.random.Generator) -> np.ndarray:
    """Dishes, knocks, steps, keys and rustling: struck modes, and bursts of noise."""
    lowest = log_uniform(rng, 60, 2500)
    ring = log_uniform(rng, 0.004, 0.25)

    def event() -> np.ndarray:
        time = _TIME[: int(min(6 * ring, 1) * RATE) + 800]
        modes = np.exp(rng.uniform(np.log(lowest), np.log(min(15 * lowest, 7800)), (rng.integers(2, 9), 1)))
        struck = np.sin(2 * np.pi * modes * time) * np.exp(-time / ring / rng.uniform(0.3, 1.5, modes.shape))
        burst = coloured(rng.standard_normal(len(time)), rng) * np.exp(-time / ring / log_uniform(rng, 0.1, 1.5))
        onset = np.minimum(time / (ring * rng.random() ** 4 + 1e-4), 1)
        return (struck.sum(axis=0) * rng.random() ** 2 + burst * log_uniform(rng, 0.1, 3)) * onset

    return scattered(event, rng)


def breaths(rng: np.random.Generator) -> np.ndarray:
    """Breathing, sniffs, sweeping and air on a microphone: unvoiced swells through a few resonances."""

    def event() -> np.ndarray:
        noise = coloured(rng.standard_normal(int(log_uniform(rng, 0.12, 1.2) * RATE)), rng)
        peaks = [signal.iirpeak(log_uniform(rng, 80, 6000), rng.uniform(1, 8), RATE) for _ in range(3)]
        swell = np.hanning(len(noise)) ** rng.uniform(0.4, 2) * np.exp(rng.random() * _wander(rng, len(noise), 25))
        return sum(signal.lfilter(*peak, noise) for peak in peaks) * swell

    return scattered(event, rng)


def tones(rng: np.random.Generator) -> np.ndarray:
    """Dial tones, keypads, alarms and simple melodies."""
    base = log_uniform(rng, 100, 2500)
    ratios = np.arange(1, rng.integers(2, 14)) if rng.random() < 0.6 else np.array([1, rng.uniform(1.03, 2)])
    amplitudes = ratios ** -rng.uniform(0, 2) * rng.lognormal(0, 0.4, len(ratios))
    seconds = log_uniform(rng, 0.06, 3)
    decay = rng.choice([0, rng.uniform(1, 10)])
    steps = rng.choice([1, 16])
    gap = np.zeros(int(rng.choice([0, log_uniform(rng, 0.03, 3)]) * RATE))
    notes: list[np.ndarray] = []
    while sum(map(len, notes)) < LENGTH:
        time = _TIME[: int(seconds * RATE) * rng.choice([1, 1, 2])]
        hertz = base * 2 ** (rng.integers(steps) / 12) * ratios
        notes += [
            (amplitudes * (hertz < 7900)) @ np.sin(2 * np.pi * hertz[:, None] * time) * np.exp(-decay * time),
            gap,
        ]
    return np.concatenate(notes)[:LENGTH]


def calls(rng: np.random.Generator) -> np.ndarray:
    """Birds, barks, howls, squeaks and sirens: gliding harmonics through a tract that does not articulate."""
    base = log_uniform(rng, 380, 4000) if rng.random() < 0.5 else rng.uniform(380, 800)
    seconds = log_uniform(rng, 0.08, 1.8)
    rough = log_uniform(rng, 0.001, 0.08)

    def event() -> np.ndarray:
        length = int(seconds * rng.uniform(0.6, 1.5) * RATE)
        arch = np.hanning(length) ** 0.4
        trill = rng.random() ** 4 * 0.15 * np.sin(2 * np.pi * rng.uniform(4, 20) * _TIME[:length])
        glide = rng.uniform(0, 0.4) * (arch - 0.7) + 0.08 * _wander(rng, length, 4) + rough * _wander(rng, length, 300)
        pitch = np.minimum(base * np.exp(glide + trill + rng.normal(0, 0.08)), 7500)
        return (_harmonics(pitch) + 6 * rough * rng.standard_normal(length)) * arch

    return coloured(scattered(event, rng), rng)
