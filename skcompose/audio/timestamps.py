"""Alignment of decoded frames by their timestamps, as in a media player."""

from __future__ import annotations

from typing import Any

import av
import numpy as np

from .limits import check_limits
from .recording import Recording
from .waveform import Chunks, Spans

# Set by hand.
_CHUNK_SAMPLES = 1 << 16  # Per channel. Large chunks amortize the cost of a call from Python.
_MAX_JITTER_SECONDS = 0.03  # The timestamps of continuous audio deviate by up to this much.
_MAX_GAP_SECONDS = 3600.0  # In a format that allows discontinuities, a longer jump is a new time base, not a gap.


class FrameAligner:
    """Converts frames to float32 chunks of shape (n_samples, n_channels), at the rate of the first frame.

    `origin` is the timestamp, in seconds, that a player shows as zero. A gap is filled with silence, and is
    appended to `missing`. With `is_live`, each frame is a chunk, so that no sample waits in a buffer.
    """

    def __init__(
        self, recording: Recording, origin: float, allows_discontinuities: bool, *, is_live: bool = False
    ) -> None:
        self.output_seconds = 0.0
        self.missing: Spans = []
        self.origin = origin
        self.has_pending_damage = False  # Set after a decoding error, so that the next gap counts however short.
        self._recording = recording
        self._allows_discontinuities = allows_discontinuities
        self._is_live = is_live
        self._previous_timestamp = -np.inf
        self._rate = 0
        self._input_format: tuple[Any, ...] = ()
        self._resampler: Any = None

    def align_frame(self, frame: Any) -> Chunks:
        """Yield the chunks that `frame` completes, preceded by silence if its timestamp leaves a gap."""
        self._rate = self._rate or frame.rate
        frame_seconds = frame.samples / frame.rate
        gap = 0.0
        if (timestamp := frame.time) is not None:
            gap = timestamp - self.origin - self.output_seconds
            if timestamp <= self._previous_timestamp or (self._allows_discontinuities and gap > _MAX_GAP_SECONDS):
                self.origin += gap  # Files were concatenated, or a stream was spliced.
                gap = 0.0
            self._previous_timestamp = timestamp
        if gap > _MAX_JITTER_SECONDS or self.has_pending_damage:
            yield from self._insert_silence(gap)
        elif gap < -max(frame_seconds, 3 * _MAX_JITTER_SECONDS):
            return  # The output is ahead of the timestamps, so the frame is dropped.
        if (input_format := (frame.format.name, frame.layout.name, frame.rate)) != self._input_format:
            yield from self._flush_resampler()
            self._input_format = input_format
            self._resampler = av.AudioResampler(
                "flt", rate=self._rate, frame_size=None if self._is_live else _CHUNK_SAMPLES
            )
        self.output_seconds += frame_seconds
        yield from self._resample_frame(frame)

    def flush(self, end_timestamp: float) -> Chunks:
        """Yield the buffered samples and, if the last packets were lost, silence up to `end_timestamp`."""
        if self.has_pending_damage and self.output_seconds:
            yield from self._insert_silence(end_timestamp - self.origin - self.output_seconds)
        yield from self._flush_resampler()

    def _insert_silence(self, seconds: float) -> Chunks:
        """Silence before the first frame of an undamaged file is a delayed start, and is not listed as missing."""
        sample_count = max(round(seconds * self._rate), 0)
        start, end = self.output_seconds, self.output_seconds + sample_count / self._rate
        check_limits(self._recording, seconds=seconds if self._is_live else end)
        if self.has_pending_damage or start:
            extends_previous = self.missing and start - self.missing[-1][1] < _MAX_JITTER_SECONDS
            self.missing.append((self.missing.pop()[0] if extends_previous else round(start, 3), round(end, 3)))
        yield from self._flush_resampler()
        for offset in range(0, sample_count, _CHUNK_SAMPLES):
            yield np.zeros((min(sample_count - offset, _CHUNK_SAMPLES), 1), np.float32), self._rate
        self.output_seconds = end
        self.has_pending_damage = False

    def _flush_resampler(self) -> Chunks:
        if self._input_format:
            self._input_format = ()
            yield from self._resample_frame(None)

    def _resample_frame(self, frame: Any) -> Chunks:
        for converted in self._resampler.resample(frame):
            yield converted.to_ndarray().reshape(converted.samples, -1), self._rate
