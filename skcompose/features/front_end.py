"""From samples to magnitude spectra."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft

from .._parallel import limit_blas_threads
from ..audio import Recording
from ..audio.waveform import Spans, get_min_sample_count, stream_blocks
from .fourier import compute_magnitudes, iter_batches
from .interpolation import make_mel_frequencies, make_triangular_filters
from .offset import subtract_offset

FRAME_SECONDS = 0.06  # From Girish et al. (2016), section 2.2, as is the hop.
HOP_SECONDS = 0.015  # Also assumed for plain arrays, which have no timing.
_MEL_BLOCK_BANDS = 28  # Per matrix product. Set by hand.
_SPAN_TOLERANCE_SECONDS = 2.0  # By which a rounded span may exceed the recording. Set by hand.


def iter_frame_buffers(
    blocks: Iterable[np.ndarray], length: int, hop: int, offset_window: int = 0
) -> Iterator[tuple[np.ndarray, int]]:
    """For each block of samples, yield a buffer that starts at the first frame it completes, and the frame count.

    If `offset_window` is not zero, each block's DC offset is estimated on windows of that length, and subtracted.
    """
    pending = np.zeros(0, np.float32)
    skip_count = 0
    for block in blocks:
        buffer = np.empty(len(pending) + len(block), np.float32)
        buffer[: len(pending)] = pending
        if offset_window:
            subtract_offset(block, offset_window, buffer[len(pending) :])
        else:
            buffer[len(pending) :] = block
        frame_count = max((len(buffer) - skip_count - length) // hop + 1, 0)
        if frame_count:
            yield buffer[skip_count:], frame_count
        start = skip_count + frame_count * hop
        pending = buffer[start:]
        skip_count = max(start - len(buffer), 0)


@dataclass(frozen=True)
class FrontEnd:
    """The settings that made a `Spectrogram`. Estimators refuse features from another one.

    Parameters
    ----------
    sample_rate : int
    frame_length, hop_length : int
        In samples.
    remove_offset : bool, default=True
    n_mels : int, optional
        Without it, the bands are the bins of the Fourier transform.
    min_frequency, max_frequency : float
        Of the mel bands, in hertz.
    patch_frames : int, optional
    """

    __module__ = "skcompose"

    sample_rate: int
    frame_length: int
    hop_length: int
    remove_offset: bool = True
    n_mels: int | None = None
    min_frequency: float = 0.0
    max_frequency: float = 0.0
    patch_frames: int | None = None

    @property
    def hop(self) -> float:
        """Seconds from one frame to the next."""
        return self.hop_length / self.sample_rate

    @property
    def frequencies(self) -> np.ndarray:
        """The centre of each band, in hertz."""
        if self.n_mels is None:
            return fft.rfftfreq(self.frame_length, 1 / self.sample_rate)
        return make_mel_frequencies(self.min_frequency, self.max_frequency, self.n_mels + 2)[1:-1]

    def times(self, n_frames: int) -> np.ndarray:
        """The centre of each frame.

        Parameters
        ----------
        n_frames : int

        Returns
        -------
        ndarray of shape (n_frames,)
            In seconds.
        """
        return frames_to_time(self, np.arange(n_frames))

    @property
    def n_bands(self) -> int:
        return self.n_mels or self.frame_length // 2 + 1

    def magnitudes(self, recording: Recording, missing: Spans | None = None) -> Iterator[np.ndarray]:
        """The spectrogram, a block at a time, so that a long recording is never whole in memory.

        Parameters
        ----------
        recording : Recording
        missing : list, optional
            Gets the (start, end) seconds that a damaged file has lost.

        Yields
        ------
        ndarray of shape (n_frames_in_block, n_bands)
        """
        for samples, count in self._iter_buffers(recording, missing):
            yield self._transform_frames(samples, np.empty((count, self.n_bands), np.float32))

    def spectrogram(self, recording: Recording) -> np.ndarray:
        """Compute all of `magnitudes` as one array, which grows in place because a file's length is unknown.

        Parameters
        ----------
        recording : Recording

        Returns
        -------
        ndarray of shape (n_frames, n_bands)
        """
        values = np.empty((0, self.n_bands), np.float32)
        offset = 0
        for samples, count in self._iter_buffers(recording):
            if offset == 0:
                expected = (
                    get_min_sample_count(recording, self.sample_rate) - self.frame_length
                ) // self.hop_length + 1
                values = np.empty((max(expected, count), self.n_bands), np.float32)
            elif offset + count > len(values):
                values.resize(offset + count + offset // 8, self.n_bands, refcheck=False)
            self._transform_frames(samples, values[offset : offset + count])
            offset += count
        values.resize(offset, self.n_bands, refcheck=False)
        return values

    def _iter_buffers(self, recording: Recording, missing: Spans | None = None) -> Iterator[tuple[np.ndarray, int]]:
        blocks = stream_blocks(recording, self.sample_rate, missing)
        offset_window = self.sample_rate // 10 + 1 if self.remove_offset else 0
        total = 0
        for samples, count in iter_frame_buffers(blocks, self.frame_length, self.hop_length, offset_window):
            total += count
            yield samples, count
        if total == 0:
            milliseconds = 1000 * self.frame_length / self.sample_rate
            raise recording.error(f"it is too short: one frame takes {milliseconds:g} ms")
        end = (total * self.hop_length + self.frame_length) / self.sample_rate
        if recording.speech and recording.speech[-1][0] >= end:
            raise recording.error(f"a speech span starts after its end, near {end:.1f} s; spans are in seconds")
        if recording.speech and (last := max(span[1] for span in recording.speech)) > end + _SPAN_TOLERANCE_SECONDS:
            recording.warn(f"a speech span runs to {last:g} s, past its end near {end:.1f} s; spans are in seconds")

    def _transform_frames(self, samples: np.ndarray, out: np.ndarray) -> np.ndarray:
        length = self.frame_length
        hop = self.hop_length
        if self.n_mels is None:
            for batch in iter_batches(len(out), length):
                compute_magnitudes(samples[batch.start * hop :], length, hop, out[batch])
            return out
        with limit_blas_threads():
            for batch in iter_batches(len(out), length):
                magnitudes = np.empty((batch.stop - batch.start, length // 2 + 1), np.float32)
                compute_magnitudes(samples[batch.start * hop :], length, hop, magnitudes)
                for bins, bands, filters in _get_mel_blocks(self):
                    np.matmul(magnitudes[:, bins], filters, out=out[batch, bands])
        return out


def get_hop_seconds(front_end: FrontEnd | None) -> float:
    return HOP_SECONDS if front_end is None else front_end.hop


def frames_to_time(front_end: FrontEnd | None, frame_indices: Any) -> Any:
    """Return the frames' centers in seconds."""
    frame_seconds = HOP_SECONDS if front_end is None else front_end.frame_length / front_end.sample_rate
    return frame_seconds / 2 + np.asarray(frame_indices) * get_hop_seconds(front_end)


@lru_cache(maxsize=16)
def get_mel_filters(front_end: FrontEnd) -> np.ndarray:
    """Return triangles of height one on the HTK mel scale, with shape (n_bins, n_mels)."""
    bins = fft.rfftfreq(front_end.frame_length, 1 / front_end.sample_rate)
    edges = make_mel_frequencies(front_end.min_frequency, front_end.max_frequency, (front_end.n_mels or 0) + 2)
    return make_triangular_filters(bins, edges)[:, 1:-1].astype(np.float32)


@lru_cache(maxsize=16)
def _get_mel_blocks(front_end: FrontEnd) -> list[tuple[slice, slice, np.ndarray]]:
    """Return the bins, the bands and the values of each nonzero block of `get_mel_filters`."""
    filters = get_mel_filters(front_end)
    blocks = []
    for start in range(0, filters.shape[1], _MEL_BLOCK_BANDS):
        bands = slice(start, start + _MEL_BLOCK_BANDS)
        nonzero = np.flatnonzero(filters[:, bands].any(axis=1))
        bins = slice(nonzero[0], nonzero[-1] + 1)
        blocks.append((bins, bands, filters[bins, bands].copy()))
    return blocks
