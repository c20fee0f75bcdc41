"""The per-frame features of a whole recording, which every later stage reads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..audio.mixing import spans_to_mask
from .band_power import BandPower, MaskedPower, Timeline
from .filterbank import Filterbank
from .float16 import decode_float16, to_float32


@dataclass(frozen=True, eq=False)
class FrameFeatures:
    """Row ``i`` of every per-frame array is frame ``i`` of the recording. Frames of digital silence hold zeros.

    An hour takes 97 MB. If the caller of `extract_features` needs no `magnitudes` or no `mask`, that array has no
    columns, and without both an hour takes 5 MB.
    """

    timeline: Timeline
    is_active: np.ndarray  # bool, shape (n_frames,). False in digital silence.
    speech_probability: np.ndarray  # float32, shape (n_frames,).
    energies: np.ndarray  # float64, shape (n_frames, 2): speech and noise, on one scale for the whole recording.
    magnitudes: np.ndarray  # float16, shape (n_frames, n_bands), in units of their noise segment's scale.
    mask: np.ndarray  # float16, shape (n_frames, n_bands): the fraction of the power that is speech.
    noise_segment_edges: np.ndarray  # int64, shape (n_segments + 1,), from 0 to n_frames.
    noise_segment_scales: np.ndarray  # float64, shape (n_segments,): each segment's RMS magnitude.

    @classmethod
    def from_energies(cls, frames: BandPower, speech_probability: np.ndarray, energies: np.ndarray) -> FrameFeatures:
        """Return features without spectra, from the estimates for each of a whole recording's active `frames`."""
        count = frames.timeline.n_frames
        no_spectra = np.zeros((count, 0), np.float16)
        is_active, probability, all_energies = np.zeros(count, bool), np.zeros(count, np.float32), np.zeros((count, 2))
        is_active[frames.frame_indices] = True
        probability[is_active], all_energies[is_active] = speech_probability, energies
        single_segment = np.array([0, count]), np.ones(1)
        return cls(frames.timeline, is_active, probability, all_energies, no_spectra, no_spectra, *single_segment)

    def __len__(self) -> int:
        return len(self.is_active)

    @property
    def filterbank(self) -> Filterbank:
        return self.timeline.filterbank

    @cached_property
    def times(self) -> np.ndarray:
        """The center of each frame, in seconds."""
        return self.timeline.frames_to_time(np.arange(len(self)))

    @cached_property
    def in_spans(self) -> np.ndarray | None:
        """The mask of the active frames inside the user's spans. None without spans."""
        return None if self.timeline.spans is None else self.segments_to_mask(self.timeline.spans)

    @property
    def is_empty(self) -> bool:
        """Whether there is no active frame, or none inside the user's spans."""
        return not (self.is_active if self.in_spans is None else self.in_spans).any()

    @property
    def noise_segment_count(self) -> int:
        return len(self.noise_segment_scales)

    def segments_to_mask(self, segments: np.ndarray) -> np.ndarray:
        """Return the mask of the active frames inside (start, end) seconds."""
        return spans_to_mask(self.times, segments) & self.is_active

    def mask_to_segments(self, frame_mask: np.ndarray) -> np.ndarray:
        """Return the (start, end) seconds of each run of True."""
        return self.timeline.frames_to_segments(np.flatnonzero(frame_mask))

    def find_noise_segments(self, frame_indices: np.ndarray) -> np.ndarray:
        """Return the index of the noise segment that contains each frame."""
        return np.searchsorted(self.noise_segment_edges, frame_indices, "right") - 1

    def decode_segment(self, index: int) -> MaskedPower:
        """Return the active frames of one noise segment, with a mean power of one."""
        start, stop = self.noise_segment_edges[index : index + 2]
        return self._decode_frames(start + np.flatnonzero(self.is_active[start:stop]), index)

    def decode_frames(self, frame_indices: np.ndarray) -> MaskedPower:
        """Return the frames at `frame_indices`, which must be increasing, active and not empty."""
        segments = self.find_noise_segments(frame_indices)
        return MaskedPower.from_parts(
            [self._decode_frames(frame_indices[segments == index], index) for index in np.unique(segments)]
        )

    def _decode_frames(self, indices: np.ndarray, segment_index: int) -> MaskedPower:
        return MaskedPower(
            decode_float16(self.magnitudes[indices]),
            indices,
            self.timeline,
            None if self.in_spans is None else self.in_spans[indices],
            float(self.noise_segment_scales[segment_index]),
            speech_probability=self.speech_probability[indices],
            mask=to_float32(self.mask[indices]),
        )
