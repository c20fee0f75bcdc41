"""Augmentation of waveforms, and trials made from them. `audio.mix` adds noise at an SNR."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import soxr

from ..audio import Recording, SourceBank, load
from ..audio.mixing import mix_random_noise
from ..audio.synthesis import NOISES, make_noise
from ..features.band_power import read_band_power
from ..features.filterbank import get_audio_filterbank
from ..speech.clean import find_speech_spans

CONTEXT_SECONDS = 1.0  # Of noise alone on each side of a trial's speech. Set by hand.
_MIN_SPEECH_FRACTION = 0.3  # Of a piece that becomes a trial. Set by hand.
_TELEPHONE_RATE_HZ = 8000  # ITU-T G.711.
_TELEPHONE_BAND_HZ = (300, 3400)  # ITU-T G.712.
_SYNTHETIC_NOISE_SECONDS = 8  # Set by hand: longer than the clips that the noises are mixed with.


def perturb_speed(waveform: np.ndarray, sample_rate: int, factor: float) -> np.ndarray:
    """Resample `waveform` so that its tempo, pitch and formants are multiplied by `factor`."""
    return soxr.resample(waveform, sample_rate * factor, sample_rate)


def apply_telephone_channel(waveform: np.ndarray, sample_rate: int) -> np.ndarray:
    """Band-limit `waveform` to the telephone band. At a lower `sample_rate` than a telephone's, return it unchanged."""
    if sample_rate < _TELEPHONE_RATE_HZ:
        return waveform
    from scipy import signal  # Slow to import, and not needed for analysis.

    filtered = signal.sosfilt(signal.butter(4, _TELEPHONE_BAND_HZ, "bandpass", fs=sample_rate, output="sos"), waveform)
    return soxr.resample(soxr.resample(filtered, sample_rate, _TELEPHONE_RATE_HZ), _TELEPHONE_RATE_HZ, sample_rate)


def load_noises(bank: SourceBank | None, sample_rate: int) -> list[np.ndarray]:
    """Return the waveforms of `bank` at `sample_rate`, or one synthetic noise of each kind if `bank` is None."""
    if bank is None:
        return [make_noise(kind, _SYNTHETIC_NOISE_SECONDS, sample_rate=sample_rate) for kind in NOISES]
    return [load(recording, sample_rate) for recording in bank]


def iter_speech_pieces(
    recording: Recording, seconds: float, sample_rate: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the pieces of about `seconds` that contain speech, each with its (start, end) speech spans."""
    spans = find_speech_spans(read_band_power(recording, get_audio_filterbank(sample_rate)))
    if not len(spans):
        raise recording.error("it is silent or holds no speech, so it cannot be mixed at an SNR")
    waveform = load(recording, sample_rate)
    edges = np.linspace(spans[0, 0], spans[-1, 1], max(round((spans[-1, 1] - spans[0, 0]) / seconds), 1) + 1)
    for start, end in pairwise(edges):
        clipped = np.clip(spans, start, end) - start
        if np.diff(clipped).sum() > _MIN_SPEECH_FRACTION * (end - start):
            yield waveform[int(start * sample_rate) : int(end * sample_rate)], clipped[clipped[:, 1] > clipped[:, 0]]


def embed_in_noise(
    speech: np.ndarray,
    spans: np.ndarray,
    noises: Sequence[np.ndarray],
    snr: float,
    sample_rate: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Pad `speech` by `CONTEXT_SECONDS` and add one of `noises` at `snr` dB. Return the mixture and its `spans`."""
    padded, spans = np.pad(speech - speech.mean(), int(CONTEXT_SECONDS * sample_rate)), spans + CONTEXT_SECONDS
    return mix_random_noise(padded, noises, snr, rng, spans=spans, sample_rate=sample_rate), spans
