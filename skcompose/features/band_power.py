"""Blocks of frames in single precision: the working arrays from which `FrameFeatures` is built."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from ..audio import Recording
from ..audio.mixing import spans_to_mask
from ..audio.waveform import Spans
from .filterbank import MAX_RUMBLE_HZ, Filterbank
from .front_end import frames_to_time
from .series import POWER_FLOOR, dilate_mask
from .spectrogram import Spectrogram

_BLOCK_FRAMES = 4096  # About one minute. Set by hand, to bound memory.
_MAX_SILENCE_RATIO = 1e-10  # Of the peak frame energy so far: -100 dB, below 16-bit quantization noise.


@dataclass(eq=False)
class Timeline:
    """The time axis of a recording. The reader updates `n_frames` and `missing_spans` as it decodes."""

    filterbank: Filterbank
    spans: Any = None  # The user's speech spans in seconds, or None.
    n_frames: int = 0
    missing_spans: Spans = field(default_factory=list)  # The seconds that a damaged file has lost.

    @property
    def duration(self) -> float:
        """The end of the last frame, in seconds."""
        return float(self.frames_to_time(self.n_frames - 1) + self.frames_to_time(0))

    def frames_to_time(self, frame_indices: Any) -> Any:
        """Return the frames' centers in seconds."""
        return frames_to_time(self.filterbank.front_end, frame_indices)

    def frames_to_segments(self, frame_indices: np.ndarray) -> np.ndarray:
        """Return the (start, end) seconds of each run of consecutive indices. The outer frames extend to the ends."""
        is_gap = np.diff(frame_indices) > 1
        starts = np.concatenate([frame_indices[:1], frame_indices[1:][is_gap]])
        stops = np.concatenate([frame_indices[:-1][is_gap], frame_indices[-1:]]) + 1
        edges = np.column_stack([starts, stops])
        seconds = self.frames_to_time(edges) - self.filterbank.hop_seconds / 2
        seconds[edges == 0] = 0
        seconds[edges == self.n_frames] = self.duration
        return seconds.round(4)


@dataclass(frozen=True, eq=False)
class BandPower:
    """The float32 band power of some frames of a recording, none of which is digital silence."""

    power: np.ndarray  # Shape (n_frames, n_bands), in units of ``scale ** 2``.
    frame_indices: np.ndarray  # Increasing indices into the recording.
    timeline: Timeline
    in_spans: np.ndarray | None = None  # Whether each frame lies in the user's spans. None without spans.
    scale: float = 1.0

    _frame_fields: ClassVar[tuple[str, ...]] = ("power", "frame_indices", "in_spans")

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        """Concatenate `parts` at the largest of their scales."""
        if len(parts) == 1:
            return parts[0]
        scale = max(part.scale for part in parts)
        arrays = [(part if part.scale == scale else part._convert_scale(scale))._get_arrays() for part in parts]
        joined: dict[str, Any] = {name: np.concatenate([part[name] for part in arrays]) for name in arrays[0]}
        return replace(parts[0], scale=scale, **joined)

    def __len__(self) -> int:
        return len(self.power)

    @property
    def filterbank(self) -> Filterbank:
        return self.timeline.filterbank

    @property
    def is_empty(self) -> bool:
        """Whether there is no frame, or none inside the user's spans."""
        return not (len(self) if self.in_spans is None else self.in_spans.any())

    @property
    def span_power(self) -> np.ndarray:
        """The power inside the user's spans, or all of it if there are none."""
        return self.power if self.in_spans is None else self.power[self.in_spans]

    def select_frames(self, selection: slice | np.ndarray) -> Self:
        """Return the frames that ``power[selection]`` selects."""
        return replace(self, **{name: array[selection] for name, array in self._get_arrays().items()})

    def normalize_power(self) -> Self:
        """Rescale to a mean power of one, and add `POWER_FLOOR`."""
        mean = float(self.power.mean(dtype=np.float64)) if self.power.size else 1.0
        return replace(self, power=self.power * np.float32(1 / mean) + POWER_FLOOR, scale=self.scale * mean**0.5)

    def add_mask(self, speech_probability: np.ndarray, mask: np.ndarray) -> MaskedPower:
        """Return these frames with the output of a voice activity detector."""
        fields = self.power, self.frame_indices, self.timeline, self.in_spans, self.scale
        return MaskedPower(*fields, speech_probability=speech_probability, mask=mask)

    def _get_arrays(self) -> dict[str, Any]:
        return {name: array for name in self._frame_fields if (array := getattr(self, name)) is not None}

    def _convert_scale(self, scale: float) -> Self:
        return replace(self, power=self.power * np.float32((self.scale / scale) ** 2), scale=scale)


@dataclass(frozen=True, eq=False, kw_only=True)
class MaskedPower(BandPower):
    """`BandPower` with the float32 output of voice activity detection."""

    speech_probability: np.ndarray  # Shape (n_frames,).
    mask: np.ndarray  # The ratio mask: the fraction of `power` that is speech.

    _frame_fields: ClassVar[tuple[str, ...]] = (*BandPower._frame_fields, "speech_probability", "mask")


Block = TypeVar("Block", bound=BandPower)


def iter_windows(blocks: Iterable[Block], size: int, margin: int) -> Iterator[tuple[Block, slice]]:
    """Regroup `blocks` into windows of `size` frames, plus `margin` frames of context on each side.

    Each window comes with the slice that excludes its context. There is at least one window, which may be empty.
    """
    pending: list[Block] = []
    start = 0
    for block in blocks:
        pending.append(block)
        while sum(map(len, pending)) > start + size + margin:
            joined = block.from_parts(pending)
            yield joined.select_frames(slice(start + size + margin)), slice(start, start + size)
            pending = [joined.select_frames(slice(start + size - margin, None))]
            start = margin
    yield pending[0].from_parts(pending), slice(start, None)


def _pool_blocks(magnitude_blocks: Iterable[np.ndarray], timeline: Timeline) -> Iterator[BandPower]:
    for magnitudes in magnitude_blocks:
        # A scale per block prevents underflow in the squares. A power of two rescales without rounding.
        scale = 2.0 ** math.frexp(max(float(magnitudes.max()), 1e-30))[1]
        indices = timeline.n_frames + np.arange(len(magnitudes))
        timeline.n_frames += len(magnitudes)
        in_spans = None if timeline.spans is None else spans_to_mask(timeline.frames_to_time(indices), timeline.spans)
        yield BandPower(timeline.filterbank.pool_power(magnitudes, scale), indices, timeline, in_spans, scale)


def _drop_silence(blocks: Iterable[BandPower], filterbank: Filterbank) -> Iterator[BandPower]:
    """Drop digital silence, and the frames that share samples with it unless no other frame is left."""
    # DC removal leaves a constant in the silence, which affects only the lowest bands.
    hertz, widths = filterbank.frequencies, filterbank.widths
    first_band = 0 if hertz is None or len(filterbank) < 16 else int(np.sum(hertz < MAX_RUMBLE_HZ))
    peak = 0.0
    for window, center in iter_windows(blocks, _BLOCK_FRAMES, filterbank.overlap_frames):
        gain = np.float64(window.scale**2)
        peaks = np.maximum(np.maximum.accumulate(window.power @ widths * gain), peak)
        is_silent = window.power[:, first_band:] @ widths[first_band:] * gain <= _MAX_SILENCE_RATIO * peaks
        peak = peaks[center][-1]
        overlaps_silence = dilate_mask(is_silent, filterbank.overlap_frames)
        is_dropped = (is_silent if overlaps_silence.all() else overlaps_silence)[center]
        yield window.select_frames(center).select_frames(~is_dropped if is_dropped.any() else slice(None))


def iter_band_power(sample: Spectrogram | Recording, filterbank: Filterbank) -> Iterator[BandPower]:
    """Yield the band power of `sample` in blocks. There is at least one block, which may be empty."""
    timeline = Timeline(filterbank, sample.speech)
    blocks: Iterable[np.ndarray]
    if isinstance(sample, Spectrogram):
        blocks = (sample.values[start : start + _BLOCK_FRAMES] for start in range(0, len(sample), _BLOCK_FRAMES))
    elif filterbank.front_end is None:
        raise ValueError(
            "A SourceBank holds audio, so X must come from StftMagnitude or MelPatcher, not be plain arrays."
        )
    else:
        blocks = filterbank.front_end.magnitudes(sample, timeline.missing_spans)
    return _drop_silence(_pool_blocks(blocks, timeline), filterbank)


def read_band_power(sample: Spectrogram | Recording, filterbank: Filterbank) -> BandPower:
    """Return the band power of `sample` as one block, with a mean power of one."""
    return BandPower.from_parts(list(iter_band_power(sample, filterbank))).normalize_power()
