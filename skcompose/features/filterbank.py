"""The filterbank that pools a front end's output into the bands in which speech and noise are modeled."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from .._jit import compile_kernel
from .._rules import require_integer
from ..audio.limits import MAX_RATE_HZ
from .front_end import FRAME_SECONDS, HOP_SECONDS, FrontEnd, get_hop_seconds, get_mel_filters
from .interpolation import make_mel_frequencies, make_triangular_filters
from .series import power_to_db

SAMPLE_RATE_RULE = require_integer(round(1 / HOP_SECONDS), MAX_RATE_HZ)  # A hop must hold at least one sample.
# The bundled networks were trained on the bands that these four values define.
N_BANDS = 96
_MIN_CENTER_HZ = 50
_MAX_CENTER_HZ = 7800
_KNEE_HZ = 500  # Below the mel scale's 700 Hz, so that the low bands resolve harmonics.
# The following values were set by hand.
MAX_RUMBLE_HZ = 55  # Only rumble and DC drift lie below.
_MIN_CUTOFF_HZ = 1500
_MIN_CUTOFF_DROP_DB = 30  # The attenuation of a band limit within a third of an octave.
_THIRD_OCTAVE_RATIO = 1.25
_TELEPHONE_LOW_HZ = 320
_TELEPHONE_HIGH_HZ = 4200


@dataclass(frozen=True, eq=False)
class Filterbank:
    """Triangular filters that pool a front end's magnitudes into the mean power per band."""

    front_end: FrontEnd | None  # None for plain arrays.
    max_band_count: int | None
    weights: np.ndarray  # Shape (n_inputs, n_bands). Each row sums to one.
    widths: np.ndarray  # Each band's width in Fourier bins, which converts its mean power to energy.
    input_scales: np.ndarray  # Converts each input to a magnitude per Fourier bin.
    frequencies: np.ndarray | None  # Band centers in hertz. None for plain arrays.

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def hop_seconds(self) -> float:
        return get_hop_seconds(self.front_end)

    @property
    def overlap_frames(self) -> int:
        """The number of frames on each side that share samples with a frame."""
        return (self.front_end.frame_length - 1) // self.front_end.hop_length if self.front_end else 0

    def seconds_to_frames(self, seconds: float) -> int:
        """Return the nearest frame count, which is at least one."""
        return max(round(seconds / self.hop_seconds), 1)

    def pool_power(self, magnitudes: np.ndarray, scale: float = 1.0) -> np.ndarray:
        """Return the mean power per band of ``magnitudes / scale``, with shape (n_frames, n_bands)."""
        power = np.empty((len(magnitudes), len(self)), np.float32)
        scales = (self.input_scales / scale).astype(np.float32)
        _pool_power(np.ascontiguousarray(magnitudes, np.float32), scales, *self._sparse_weights, power)
        return power

    def average_inputs(self, values: np.ndarray) -> np.ndarray:
        """Return each band's weighted mean of `values`, whose last axis has one entry per input."""
        return values @ self.weights / self.weights.sum(axis=0)

    @cached_property
    def _sparse_weights(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The CSR arrays of the averaging matrix, which has one row per band."""
        matrix = sparse.csr_array((self.weights / self.weights.sum(axis=0)).T)
        return matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uint32)


@compile_kernel
def _pool_power(
    magnitudes: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    out: np.ndarray,
) -> None:
    squares = np.empty(len(scales), np.float32)
    for frame in range(len(out)):
        for i in range(len(scales)):
            squares[i] = np.square(magnitudes[frame, i] * scales[i])
        for band in range(out.shape[1]):
            total = np.float32(0)
            for entry in range(indptr[band], indptr[band + 1]):
                total += weights[entry] * squares[indices[entry]]
            out[frame, band] = total


@lru_cache(maxsize=32)
def get_filterbank(front_end: FrontEnd | None, n_inputs: int, n_bands: int | None = N_BANDS) -> Filterbank:
    """Return a filterbank of at most `n_bands` bands, whose lowest resolve the harmonics of a voice.

    The inputs pass unchanged if `n_bands` is None, or if they are at most ``4 / 3 * n_bands`` mel or plain features.
    """
    is_linear = front_end is not None and front_end.n_mels is None
    points = front_end.frequencies if front_end is not None and is_linear else np.arange(n_inputs)
    if n_bands is None or (n_inputs <= 4 * n_bands // 3 and not is_linear):
        centers = points
    elif is_linear:
        limits = min(_MIN_CENTER_HZ, points[-1] / 2), min(_MAX_CENTER_HZ, 0.975 * points[-1])
        centers = make_mel_frequencies(*limits, n_bands, _KNEE_HZ)
    else:
        centers = np.linspace(0, n_inputs - 1, n_bands)
    weights = make_triangular_filters(points, centers)
    weights = weights[:, weights.any(axis=0)].astype(np.float32)
    is_mel = front_end is not None and not is_linear
    bin_counts = get_mel_filters(front_end).sum(axis=0) if is_mel else np.ones(n_inputs)
    frequencies = front_end.frequencies @ weights / weights.sum(axis=0) if front_end else None
    widths = (bin_counts @ weights).astype(np.float32)
    return Filterbank(front_end, n_bands, weights, widths, 1 / bin_counts, frequencies)


def get_audio_filterbank(sample_rate: int) -> Filterbank:
    """Return the filterbank with which audio is analyzed at `sample_rate`."""
    SAMPLE_RATE_RULE.check_value("sample_rate", sample_rate)
    front_end = FrontEnd(int(sample_rate), round(FRAME_SECONDS * sample_rate), round(HOP_SECONDS * sample_rate))
    return get_filterbank(front_end, front_end.n_bands)


@lru_cache(maxsize=32)
def _get_pooling_matrix(n_bands: int, group_count: int) -> np.ndarray:
    sizes = np.diff(np.unique(np.linspace(0, n_bands, group_count + 1).astype(int)))
    return np.repeat(np.diag(1 / sizes), sizes, axis=0).astype(np.float32)


def pool_bands(power: np.ndarray, group_count: int = 16) -> np.ndarray:
    """Return the mean power in at most `group_count` groups of adjacent bands."""
    return power @ _get_pooling_matrix(power.shape[1], group_count)


def find_usable_bands(power: np.ndarray, filterbank: Filterbank) -> np.ndarray:
    """Return a mask of the bands inside a recording's bandwidth. A telephone call has none above 3.4 or 4 kHz.

    A cutoff is a frequency above which every band lies `_MIN_CUTOFF_DROP_DB` below the preceding bands. The gradual
    spectral tilt of a voice or a noise does not qualify.
    """
    usable = np.ones(len(filterbank), bool)
    hertz = filterbank.frequencies
    if hertz is None or not len(power) or hertz[-1] < 2 * _MIN_CUTOFF_HZ or len(filterbank) < 16:
        return usable
    levels = power_to_db(power.mean(axis=0))
    usable[0] = hertz[0] > MAX_RUMBLE_HZ
    edges = np.flatnonzero((hertz > _MIN_CUTOFF_HZ) & (hertz * _THIRD_OCTAVE_RATIO < hertz[-1]))
    stopband_starts = np.searchsorted(hertz, _THIRD_OCTAVE_RATIO * hertz[edges], "right")
    stopband_levels = np.maximum.accumulate(levels[::-1])[::-1][stopband_starts]
    is_candidate = stopband_levels < levels[hertz > 0.7 * _MIN_CUTOFF_HZ].max() - _MIN_CUTOFF_DROP_DB
    for edge, stopband_level in zip(edges[is_candidate], stopband_levels[is_candidate], strict=True):
        passband_level = np.median(levels[(hertz > 0.7 * hertz[edge]) & (hertz <= hertz[edge])])
        if stopband_level < passband_level - _MIN_CUTOFF_DROP_DB:
            cutoff = hertz[(hertz >= hertz[edge]) & (levels < passband_level - 20)][0]
            usable &= hertz < 0.92 * cutoff  # Excludes the transition band.
            break
    low = (hertz > 90) & (hertz < 190)
    middle = (hertz > 350) & (hertz < 1000)
    is_narrowband = hertz[usable][-1] < _TELEPHONE_HIGH_HZ
    if is_narrowband and low.any() and middle.any() and levels[low].max() < np.median(levels[middle]) - 10:
        usable &= hertz > _TELEPHONE_LOW_HZ
    return usable


@lru_cache(maxsize=32)
def get_channel_basis(filterbank: Filterbank) -> np.ndarray:
    """Return basis vectors, in decibels, for the frequency response of microphones and rooms.

    Two low-shelf curves model the proximity effect and low-cut filters, and eight cosines model slow ripples.
    """
    orders = np.arange(1, 9)[:, None]
    positions = (np.arange(len(filterbank)) + 0.5) / len(filterbank)
    hertz = 8000 * positions if filterbank.frequencies is None else filterbank.frequencies
    shelves = 2 / (1 + (hertz / np.array([[90], [220]])) ** 3)
    return np.vstack([shelves, np.cos(np.pi * orders * positions) / np.sqrt(orders)]).astype(np.float32)


def apply_vtlp(power: np.ndarray, filterbank: Filterbank, factor: float) -> np.ndarray:
    """Apply vocal tract length perturbation: multiply every frequency of `power` by `factor`."""
    centers = np.arange(1.0, len(filterbank) + 1) if filterbank.frequencies is None else filterbank.frequencies
    positions = np.interp(centers / factor, centers, np.arange(len(filterbank)))
    lower = positions.astype(int)
    fraction = (positions - lower).astype(np.float32)
    upper = np.minimum(lower + 1, len(filterbank) - 1)
    return power.take(lower, axis=-1) * (1 - fraction) + power.take(upper, axis=-1) * fraction
