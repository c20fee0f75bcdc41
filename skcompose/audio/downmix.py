"""Downmixing to mono, with correction of channels that are wired in opposite polarity.

The correlation of two channels does not reveal an inverted one, because independent noise dilutes it and hum that
both channels share can outweigh it. Speech differs from those by its amplitude modulation. So the sum and the
difference of two channels are compared by how much their envelopes vary, in four octave bands. An inverted channel
favors the difference in every band, whereas a delay between spaced microphones favors it in some bands only.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np

WINDOW_SECONDS = 10  # Set by hand: polarity is estimated once per window, which holds several phrases.
_ANALYSIS_RATE_HZ = 4000  # The lowest supported sample rate. Most of the energy of speech lies below half of it.
_FRAME_SAMPLES = 128  # 32 ms at the analysis rate.
_BAND_START_BINS = (4, 8, 16, 32)  # Octaves from 125 Hz to 2 kHz.
# Set by hand, on the simulated inverted, delayed and two-party channels of tests/audio/test_downmix.py.
_MEAN_LEVEL_WEIGHT = 0.03  # The weight of an envelope's mean beside its standard deviation, for stationary sounds.
_DECISIVE_RATIO = 2.0  # By this factor the sum or the difference must win in one band, to change the polarity.
_MIN_CONSISTENT_RATIO = 0.8  # Below this ratio of difference to sum, a band rules out an inversion.


def _compute_spectra(window: np.ndarray, sample_rate: float) -> np.ndarray:
    """Return the STFT of a decimated `window`, with shape (n_channels, n_frames, n_bins). Aliasing keeps polarity."""
    factor = max(round(sample_rate / _ANALYSIS_RATE_HZ), 1)
    frame_count = len(window) // (factor * _FRAME_SAMPLES)
    samples = np.ascontiguousarray(window[: frame_count * factor * _FRAME_SAMPLES].T)
    decimated = sum((samples[:, phase::factor] for phase in range(1, factor)), samples[:, ::factor])
    frames = decimated.reshape(window.shape[1], frame_count, _FRAME_SAMPLES)
    return np.fft.rfft(frames * np.hanning(_FRAME_SAMPLES + 1)[:-1])


def _measure_modulation(spectra: np.ndarray) -> np.ndarray:
    """Return how much the envelope of each band varies over the frames, with shape (n_channels, n_bands)."""
    envelopes = np.sqrt(np.add.reduceat(spectra.real**2 + spectra.imag**2, _BAND_START_BINS, axis=2))
    return envelopes.std(axis=1) + _MEAN_LEVEL_WEIGHT * envelopes.mean(axis=1)


def _update_signs(signs: np.ndarray, window: np.ndarray, sample_rate: float) -> np.ndarray:
    """Return each channel's sign in the mix. A channel keeps its entry of `signs` unless `window` is decisive."""
    spectra = _compute_spectra(window, sample_rate)
    if not spectra.size:
        return signs
    reference = _measure_modulation(spectra).sum(axis=1).argmax()
    summed, subtracted = (_measure_modulation(spectra[reference] + sign * spectra) for sign in (1, -1))
    is_in_phase = (summed > _DECISIVE_RATIO * subtracted).any(axis=1)
    is_inverted = (subtracted > _DECISIVE_RATIO * summed).any(axis=1)
    is_inverted &= (subtracted >= _MIN_CONSISTENT_RATIO * summed).all(axis=1)
    signs = np.select([is_in_phase, is_inverted], [signs[reference], -signs[reference]], signs)
    return signs * signs[0]


def downmix_windows(windows: Iterable[np.ndarray], sample_rate: float) -> Iterator[np.ndarray]:
    """Yield the mean of the channels of each window, after negating those in opposite polarity.

    `windows` are consecutive, and have shape (n_samples, n_channels) with the same n_channels.
    """
    signs = None
    for window in windows:
        signs = _update_signs(np.ones(window.shape[1], np.float32) if signs is None else signs, window, sample_rate)
        yield reduce(np.add, map(np.multiply, window.T, signs / len(signs)))  # Unlike BLAS, independent of the layout.
