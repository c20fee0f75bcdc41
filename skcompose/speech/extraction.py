"""From a recording to its `FrameFeatures`, in one pass with bounded working memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from .._parallel import peek_items
from .._progress import track_progress
from ..audio import Recording
from ..features import Spectrogram
from ..features.band_power import BandPower, MaskedPower, iter_band_power
from ..features.filterbank import Filterbank
from ..features.float16 import encode_float16
from ..features.frame_features import FrameFeatures
from .energies import iter_energies
from .noise_changes import iter_noise_segments
from .vad import iter_vad


def extract_features(
    sample: Recording | Spectrogram,
    filterbank: Filterbank,
    n_jobs: int | None = None,
    *,
    keep_power: bool = True,
    keep_mask: bool = True,
) -> FrameFeatures:
    """Decode `sample`, and return `compute_features` of its band power."""
    return compute_features(iter_band_power(sample, filterbank), n_jobs, keep_power=keep_power, keep_mask=keep_mask)


def compute_features(
    blocks: Iterable[BandPower], n_jobs: int | None = None, *, keep_power: bool = True, keep_mask: bool = True
) -> FrameFeatures:
    """Run voice activity detection, energy estimation and noise segmentation on the blocks of one recording.

    The spectra take nearly all the memory, so `keep_power` and `keep_mask` can omit them. Without `keep_power`, the
    recording is a single noise segment.
    """
    (first_block,), blocks = peek_items(blocks)
    timeline, band_count = first_block.timeline, len(first_block.filterbank)
    is_active, probability, energies = np.zeros(0, bool), np.zeros(0, np.float32), np.zeros((0, 2))
    magnitudes, mask = (np.zeros((0, band_count if keep else 0), np.float16) for keep in (keep_power, keep_mask))
    arrays = is_active, probability, energies, magnitudes, mask

    def store_blocks() -> Iterator[MaskedPower]:
        for block, block_energies in track_progress(iter_energies(iter_vad(blocks, n_jobs)), "Listening"):
            for array in arrays:  # Growing in place avoids the copy of a concatenation. New rows are zero.
                array.resize(timeline.n_frames, *array.shape[1:], refcheck=False)
            is_active[block.frame_indices] = True
            probability[block.frame_indices] = block.speech_probability
            energies[block.frame_indices] = block_energies
            if keep_mask:
                mask[block.frame_indices] = block.mask
            if keep_power:
                yield block

    starts, scales = [], []
    for segment in iter_noise_segments(store_blocks()):
        magnitudes[segment.frame_indices] = encode_float16(segment.power)
        starts.append(segment.frame_indices[0])
        scales.append(segment.scale)
    return FrameFeatures(timeline, *arrays, np.array([0, *starts[1:], timeline.n_frames]), np.array(scales or [1.0]))
