"""Cutting speech and noise, and mixing them at a chosen SNR."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

_MAX_DRAW_COUNT = 20  # Set by hand: the attempts to draw a noise excerpt that is not silent.


def spans_to_mask(times: np.ndarray, spans: Iterable[Sequence[float]] | np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Return which of the sorted `times` lie in a (start, end) span that is extended by `margin` on both sides."""
    mask = np.zeros(len(times), bool)
    for start, end in spans:
        mask[np.searchsorted(times, start - margin) : np.searchsorted(times, end + margin)] = True
    return mask


def make_low_discrepancy_sequence(count: int) -> np.ndarray:
    """Return `count` golden-ratio values in [0, 1). The indices of those under any threshold are evenly spread."""
    return np.arange(count) * (5**0.5 - 1) / 2 % 1


def sample_excerpt(signal: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Return `length` rows from a random offset in `signal`, which is repeated if it is shorter."""
    start = rng.integers(len(signal) - length + 1 if len(signal) >= length else len(signal))
    return signal.take(np.arange(start, start + length), axis=0, mode="wrap")


def compute_noise_gain(speech_energy: Any, noise_energy: Any, snr: float) -> Any:
    """Return the factor by which the noise's power is multiplied to reach `snr`, in decibels."""
    return speech_energy / noise_energy / 10 ** (snr / 10)


def mix(
    speech: Any,
    noise: Any,
    snr: float,
    *,
    spans: Iterable[Sequence[float]] | None = None,
    sample_rate: int = 16000,
    random_state: Any = 0,
) -> np.ndarray:
    """Add a random excerpt of `noise` to `speech`: equation 1 of Girish et al.

    Parameters
    ----------
    speech, noise : 1-D arrays at `sample_rate`
    snr : float
        Speech energy over noise energy in decibels, inside `spans` (seconds) or else throughout.
    spans : sequence of (start, end), optional
    sample_rate : int, default=16000
    random_state : int or numpy.random.Generator
        Picks the excerpt of noise.

    Returns
    -------
    ndarray of the shape of `speech`

    Examples
    --------
    >>> speech, noise = np.sin(np.arange(16000)), np.random.default_rng(0).normal(size=50000)
    >>> added = mix(speech, noise, snr=20) - speech
    >>> round(float(np.sum(speech**2) / np.sum(added**2)))
    100
    """
    speech = np.asarray(speech, np.float64)
    noise = np.asarray(noise, np.float64)
    if speech.ndim != 1 or noise.ndim != 1 or not (len(speech) and len(noise)):
        raise ValueError(f"speech and noise must be non-empty 1-D arrays; got shapes {speech.shape} and {noise.shape}.")
    noise = sample_excerpt(noise, len(speech), np.random.default_rng(random_state))
    noise = noise - noise.mean()
    mask = slice(None) if spans is None else spans_to_mask(np.arange(len(speech)) / sample_rate, spans)
    speech_energy, noise_energy = np.sum(speech[mask] ** 2), np.sum(noise[mask] ** 2)
    if not (np.isfinite(snr) and 0 < speech_energy < np.inf and 0 < noise_energy < np.inf):
        raise ValueError(
            "No SNR can be set: snr, speech and noise must be finite, and neither may be silent; "
            f"got snr={snr}, and energies of {speech_energy:g} for speech and {noise_energy:g} for noise."
        )
    return (speech + noise * np.sqrt(compute_noise_gain(speech_energy, noise_energy, snr))).astype(np.float32)


def mix_random_noise(
    speech: np.ndarray, noises: Sequence[np.ndarray], snr: float, rng: np.random.Generator, **options: Any
) -> np.ndarray:
    """Call `mix` with a random one of `noises`. A silent excerpt of an intermittent noise is drawn again."""
    for _ in range(_MAX_DRAW_COUNT):
        with suppress(ValueError):
            return mix(speech, noises[int(rng.integers(len(noises)))], snr, random_state=rng, **options)
    raise ValueError(f"No SNR can be set for snr={snr}: the speech, or nearly all of the noise, is silent.")


def concatenate_segments(waveform: np.ndarray, segments: Any, sample_rate: int) -> np.ndarray:
    """Return the samples of `waveform` that lie in the (start, end) seconds of `segments`, concatenated."""
    excerpts = [waveform[start:end] for start, end in np.rint(np.multiply(segments, sample_rate)).astype(int)]
    return np.concatenate([waveform[:0], *excerpts])
