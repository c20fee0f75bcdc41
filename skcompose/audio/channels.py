"""Reading the channels of a recording separately, and testing whether they hold different speakers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .files import share_pipe_copy
from .mixing import spans_to_mask
from .recording import Recording
from .waveform import Spans, iter_multichannel_chunks

# These values were set by hand.
_FRAME_SECONDS = 0.1
_MAX_TESTED_SECONDS = 300
_MIN_DOMINANCE_DB = 12.0  # By this much a channel must exceed all others to hold a frame's speech.
_MIN_DOMINANT_SECONDS = 1.5  # Of speech, in each of two channels.
_MIN_DOMINANT_FRACTION = 0.5  # Of the speech, in all channels together.


def select_channel(recording: Recording, channel: int | None) -> Recording:
    """Return one channel of `recording`, counted from 1, or `recording` itself for None."""
    if channel is None:
        return recording
    selected = replace(recording, channel=channel)
    share_pipe_copy(recording, selected)
    return selected


def list_channels(recording: Recording, default_rate: int) -> list[int]:
    """Return the channel numbers of `recording`. It is read to its end, since the count can change within a file."""
    channel_count = max(chunk.shape[1] for chunk, _ in iter_multichannel_chunks(recording, default_rate))
    return list(range(1, channel_count + 1)) if recording.channel is None else [recording.channel]


def _iter_dominant_channels(recording: Recording, default_rate: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield frame times, and each frame's dominant channel number or 0. It ends at the first sound in mono."""
    seconds = 0.0
    for chunk, rate in iter_multichannel_chunks(recording, default_rate):
        if seconds > _MAX_TESTED_SECONDS or (chunk.shape[1] == 1 and chunk.any()):
            return
        length = round(_FRAME_SECONDS * rate)
        if chunk.shape[1] > 1 and (frame_count := len(chunk) // length):
            powers = chunk[: frame_count * length].reshape(frame_count, length, -1).var(axis=1)
            second, first = np.sort(powers)[:, -2:].T
            is_dominant = first > second * 10 ** (_MIN_DOMINANCE_DB / 10)
            yield seconds + (np.arange(frame_count) + 0.5) * _FRAME_SECONDS, (powers.argmax(axis=1) + 1) * is_dominant
        seconds += len(chunk) / rate


def has_separate_speakers(recording: Recording, segments: Spans, default_rate: int) -> bool:
    """Return whether the speech in `segments` alternates between channels, with one far louder than the others."""
    blocks = _iter_dominant_channels(recording, default_rate)
    parts = [channels[spans_to_mask(times, segments)] for times, channels in blocks]
    seconds = np.bincount(np.concatenate([np.zeros(0, int), *parts])) * _FRAME_SECONDS
    is_alternating = np.sum(seconds[1:] >= _MIN_DOMINANT_SECONDS) >= 2
    return bool(is_alternating and seconds[1:].sum() >= _MIN_DOMINANT_FRACTION * seconds.sum())
