"""Applying a time-frequency mask to a recording, block by block."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, tee

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .._parallel import limit_blas_threads
from ..audio import Recording
from ..audio.waveform import iter_fixed_blocks, stream_blocks
from .fourier import get_hann_window
from .front_end import FrontEnd, iter_frame_buffers

_BLOCK_SECONDS = 10  # Documented in `separate_blocks`.


def _apply_mask(
    blocks: Iterator[np.ndarray], masks: np.ndarray, to_bins: np.ndarray, front_end: FrontEnd, hop_ratio: float
) -> Iterator[np.ndarray]:
    """Mask the STFT, and resynthesize by overlap-add. Frame ``i`` uses the mask row nearest to ``hop_ratio * i``."""
    length = front_end.frame_length
    hop = front_end.hop_length
    hops_per_frame = -(-length // hop)
    window = get_hann_window(length)
    skip_count = (hops_per_frame - 1) * hop
    gain = np.pad(window**2, (0, hops_per_frame * hop - length)).reshape(hops_per_frame, hop).sum(axis=0)
    padded = chain([np.zeros(skip_count, np.float32)], blocks, [np.zeros(hops_per_frame * hop, np.float32)])
    carry = np.zeros((hops_per_frame - 1, hop), np.float32)
    first_frame = 1 - hops_per_frame
    for samples, frame_count in iter_frame_buffers(padded, length, hop):
        frames = sliding_window_view(samples, length)[::hop]
        mask_indices = np.rint(hop_ratio * np.arange(first_frame, first_frame + frame_count)).astype(int)
        with limit_blas_threads():
            mask = masks[mask_indices.clip(0, len(masks) - 1)] @ to_bins
        masked = fft.irfft(fft.rfft(frames * window) * mask, length) * window
        masked = np.pad(masked, ((0, 0), (0, hops_per_frame * hop - length)))
        sums = np.concatenate([carry, np.zeros((frame_count, hop), np.float32)])
        for offset in range(hops_per_frame):
            sums[offset : offset + frame_count] += masked[:, offset * hop : (offset + 1) * hop]
        output = (sums[:frame_count] / gain).ravel()
        carry = sums[frame_count:]
        first_frame += frame_count
        yield output[skip_count:]
        skip_count = max(skip_count - len(output), 0)


def split_blocks(
    recording: Recording, masks: np.ndarray, to_bins: np.ndarray, front_end: FrontEnd, rate: int | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield blocks of the masked signal and of the residual, which add up to the recording.

    The mask over frames and Fourier bins is ``masks @ to_bins``, where `masks` has shape (n_frames, n_bands).
    If `rate` exceeds the front end's sample rate, the additional frequencies use the mask of its highest bin.
    """
    rate = rate or front_end.sample_rate
    ratio = rate / front_end.sample_rate
    synthesis = FrontEnd(rate, round(front_end.frame_length * ratio), round(front_end.hop_length * ratio))
    bins = fft.rfftfreq(front_end.frame_length, 1 / front_end.sample_rate)
    to_bins = np.array([np.interp(synthesis.frequencies, bins, band) for band in to_bins], np.float32)
    block_size = _BLOCK_SECONDS * rate
    inputs, originals = tee(iter_fixed_blocks(stream_blocks(recording, rate), block_size))
    outputs = _apply_mask(inputs, masks, to_bins, synthesis, synthesis.hop / front_end.hop)
    for original, masked in zip(originals, iter_fixed_blocks(outputs, block_size), strict=False):
        yield masked[: len(original)], original - masked[: len(original)]
