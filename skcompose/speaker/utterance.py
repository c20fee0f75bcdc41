"""One talker's speech in a recording, as the scorers take it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..coding.girish import compute_segmental_snr
from ..features.band_power import MaskedPower
from ..features.frame_features import FrameFeatures
from ..neural.speaker import WIDEBAND, compute_centroid, detect_channel, embed_clip, split_clips
from ..speech.segments import MIN_CANDIDATE_PROBABILITY, find_candidates

_NO_SPEECH = -99  # decibels of SNR


@dataclass(frozen=True, eq=False)
class Utterance:
    features: FrameFeatures
    frame_indices: np.ndarray  # The frames that may contain the speech. Never empty.
    probability: np.ndarray  # that each does
    overlap: float  # the mean probability that a second voice sounds in them
    waveform: np.ndarray | None = None  # of the whole recording, for a pretrained embedding
    _vectors: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_mask(
        cls, features: FrameFeatures, overlap: np.ndarray, frame_mask: np.ndarray, waveform: np.ndarray | None = None
    ) -> Utterance:
        """Select the speech in `frame_mask`, which may include pauses. `overlap` is a probability per frame."""
        frame_mask = frame_mask & features.is_active
        if features.in_spans is not None and (frame_mask & features.in_spans).any():
            indices = np.flatnonzero(frame_mask & features.in_spans)
            return cls(features, indices, np.ones(len(indices), np.float32), float(overlap[indices].mean()), waveform)
        probability = np.where(frame_mask, features.speech_probability, -1)
        is_candidate = probability >= MIN_CANDIDATE_PROBABILITY
        if not is_candidate.any():
            is_candidate = find_candidates(probability, features.filterbank) & frame_mask
        indices = np.flatnonzero(is_candidate)
        return cls(features, indices, probability[indices], float(overlap[indices].mean()), waveform)

    @property
    def seconds(self) -> float:
        return float(self.probability.sum()) * self.features.filterbank.hop_seconds

    @cached_property
    def clips(self) -> list[MaskedPower]:
        """Of the sure speech."""
        sure = self.frame_indices[find_candidates(self.probability, self.features.filterbank, 0.5)]
        return [self.features.decode_frames(rows) for rows in split_clips(sure, self.features.filterbank)]

    def vector(self, channel: int) -> np.ndarray:
        """The speaker network's, through `channel`."""
        if channel not in self._vectors:
            added = WIDEBAND if channel == self.channel else channel  # its own has done its work already
            self._vectors[channel] = compute_centroid(
                embed_clip(c.power, c.mask, c.filterbank, added) for c in self.clips
            )
        return self._vectors[channel]

    @cached_property
    def snr(self) -> float:
        energies = np.concatenate([self.features.energies[clip.frame_indices] for clip in self.clips])
        return float(np.nan_to_num(compute_segmental_snr(energies), nan=_NO_SPEECH))

    @cached_property
    def channel(self) -> int:
        return detect_channel(MaskedPower.from_parts(self.clips).normalize_power().power, self.features.filterbank)
