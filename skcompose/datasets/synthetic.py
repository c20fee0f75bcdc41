"""Synthetic speakers, noises and conversations, for tests and demonstrations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..audio import mix
from ..audio.synthesis import NOISES, Voice, make_noise


def make_speakers(
    n_speakers: int = 3, n_recordings: int = 4, seconds: float = 3.0, *, first: int = 0, random_state: int = 0
) -> tuple[list[np.ndarray], list[str]]:
    """Generate recordings of synthetic voices at 16 kHz, and their labels.

    ``"voice-7"`` is always ``Voice.numbered(7)``, and `first` is the first number. `random_state`
    changes what the voices say. Lengths vary by a fifth around `seconds`.

    Parameters
    ----------
    n_speakers : int, default=3
    n_recordings : int, default=4
        Of each speaker.
    seconds : float, default=3.0
    first : int, default=0
    random_state : int, default=0

    Returns
    -------
    recordings : list of ndarray of shape (n_samples,)
    speakers : list of str

    Examples
    --------
    >>> recordings, speakers = make_speakers(2, 2)
    >>> speakers
    ['voice-0', 'voice-0', 'voice-1', 'voice-1']
    """
    recordings = []
    speakers = []
    for number in range(first, first + n_speakers):
        rng = np.random.default_rng([random_state, number])
        voice = Voice.numbered(number)
        recordings += [voice.speak(seconds * rng.uniform(0.8, 1.2), random_state=rng) for _ in range(n_recordings)]
        speakers += [f"voice-{number}"] * n_recordings
    return recordings, speakers


def make_noises(
    kinds: Sequence[str] = NOISES, seconds: float = 8.0, *, random_state: int = 0
) -> tuple[list[np.ndarray], list[str]]:
    """Generate one recording at 16 kHz of each kind of synthetic noise, and the kinds as labels.

    Parameters
    ----------
    kinds : sequence of str, default=NOISES
    seconds : float, default=8.0
    random_state : int, default=0

    Returns
    -------
    recordings : list of ndarray of shape (n_samples,)
    labels : list of str
    """
    return [make_noise(kind, seconds, random_state=[random_state, i]) for i, kind in enumerate(kinds)], list(kinds)


def make_conversation(
    turns: Sequence[tuple[int, float, float]],
    seconds: float,
    *,
    noise: str = "pink",
    snr: float = 10.0,
    random_state: Any = 1,
) -> np.ndarray:
    """Generate synthetic voices in synthetic noise at 16 kHz. Each turn is (voice number, start, end) in seconds.

    Parameters
    ----------
    turns : sequence of (int, float, float)
    seconds : float
    noise : str, default="pink"
        One of `NOISES`.
    snr : float, default=10.0
        In decibels, inside the turns.
    random_state : int or numpy.random.Generator

    Returns
    -------
    ndarray of shape (n_samples,)

    Examples
    --------
    >>> make_conversation([(0, 1.0, 3.0), (1, 3.5, 5.0)], seconds=6, snr=5).shape
    (96000,)
    """
    rng = np.random.default_rng(random_state)
    speech = np.zeros(round(seconds * 16000), np.float32)
    for number, start, end in turns:
        turn_samples = speech[round(start * 16000) : round(end * 16000)]
        turn_samples += Voice.numbered(number).speak(len(turn_samples) / 16000, pauses=False, random_state=rng)
    background = make_noise(noise, seconds, random_state=rng)
    return mix(speech, background, snr, spans=[turn[1:] for turn in turns])
