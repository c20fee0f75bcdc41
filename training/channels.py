"""What lies between a source and a file: speed, rooms and codecs. Waveforms are mono at `RATE`."""

from __future__ import annotations

import io

import numpy as np
import soundfile
import soxr
from scipy import fft, signal

RATE = 16000


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def at_speed(waveform: np.ndarray, speed: float) -> np.ndarray:
    """Played `speed` times as fast, which raises every frequency by that factor."""
    return soxr.resample(waveform.astype(np.float32), round(RATE * speed), RATE, "MQ")


def in_room(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Heard from near or far, with a reverberation time of 0.15 to 1 s that is shorter for high frequencies."""
    seconds = log_uniform(rng, 0.15, 1.0)
    time = np.arange(int(seconds * RATE)) / RATE
    noise = rng.standard_normal(len(time))
    low = signal.lfilter([0.3], [1, -0.7], noise)
    tail = low * np.exp(-6.9 * time / seconds) + (noise - low) * np.exp(-6.9 * time / seconds / rng.uniform(0.5, 1))
    tail[: rng.integers(30, 200)] = 0
    tail[rng.integers(20, 500, 6)] += rng.normal(0, 6, 6)  # early reflections
    response = tail / np.linalg.norm(tail) * 10 ** (rng.uniform(-12, 6) / 20)
    response[0] = 1
    return signal.oaconvolve(waveform, response.astype(np.float32))[: len(waveform)]


def through_codec(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Through a mobile telephone's GSM, through Opus at a low rate, or clipped."""
    waveform = 0.7 * waveform / (np.abs(waveform).max() + 1e-20)
    kind = rng.random()
    if kind < 0.15:
        return np.clip(waveform * rng.uniform(2, 10), -1, 1)
    file = io.BytesIO()
    if kind < 0.75:
        soundfile.write(file, soxr.resample(waveform, RATE, 8000), 8000, "GSM610", format="WAV")
    else:
        soundfile.write(file, waveform, RATE, "OPUS", format="OGG", compression_level=rng.uniform(0.95, 1))
    file.seek(0)
    decoded, rate = soundfile.read(file, frames=len(waveform), dtype="float32")
    return soxr.resample(decoded, rate, RATE)[: len(waveform)]


def coloured(waveform: np.ndarray, rng: np.random.Generator, depth: float = 8.0) -> np.ndarray:
    """Through a random filter with a slope, and bumps of about `depth` decibels. It has unit power."""
    size = fft.next_fast_len(len(waveform), real=True)
    octaves = np.log2(fft.rfftfreq(size, 1 / RATE) / 60 + 1)
    count = rng.integers(4, 30)
    bumps = np.interp(octaves, np.linspace(0, octaves[-1], count), rng.normal(0, rng.uniform(0, depth), count))
    gains = 10 ** ((bumps + rng.uniform(-1.1, 0.25) * depth * octaves) / 20)
    filtered = fft.irfft(fft.rfft(waveform, size) * gains, size)[: len(waveform)]
    return filtered / (filtered.std() + 1e-20)
