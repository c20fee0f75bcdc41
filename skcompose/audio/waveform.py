"""Conversion of any recording to validated mono samples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

import numpy as np
import soxr

from .downmix import WINDOW_SECONDS, downmix_windows
from .limits import MAX_AMPLITUDE, check_limits
from .recording import Recording

Spans = list[tuple[float, float]]  # (start, end) in seconds
Chunks = Iterator[tuple[np.ndarray, Any]]  # Samples, each with their sample rate, or None if it is unknown.

BLOCK_SECONDS = 30  # Set by hand: long enough to amortize each stage's overhead, and 2 MB at 16 kHz.
_DEFAULT_RATE_HZ = 16000  # The transformers' default. It only sizes the chunks of an array whose rate is unknown.


def _validate_array(recording: Recording) -> np.ndarray:
    """Return an array source with shape (n_samples, n_channels)."""
    try:
        samples = np.asarray(recording.source)
    except ValueError as error:
        raise recording.error("its channels differ in length") from error
    if samples.ndim not in (1, 2) or hasattr(recording.source, "front_end"):
        actual = f"{type(recording.source).__name__} with {samples.ndim} dimensions"
        raise recording.error(f"expected a path, a file object or a 1-D or 2-D array of samples, not {actual}")
    if samples.dtype.kind == "O":
        samples = samples.astype(float)
    if samples.dtype.kind not in "fiu":
        cause = "Complex data not supported" if samples.dtype.kind == "c" else f"Their dtype is {samples.dtype}"
        raise recording.error(f"samples must be real numbers. {cause}")
    if samples.ndim == 1:
        return samples[:, None]
    return samples if len(samples) >= samples.shape[1] else samples.T


def _to_float32(samples: np.ndarray) -> np.ndarray:
    """Scale integers so that full scale is 1. No audio has 64-bit integers, so those count as 32-bit values."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return samples.astype(np.float32, copy=False)
    full_scale = 2.0 ** (8 * min(samples.dtype.itemsize, 4) - 1)
    return (samples / full_scale - (samples.dtype.kind == "u")).astype(np.float32)


def _split_array(recording: Recording, default_rate: float | None) -> Chunks:
    samples = _validate_array(recording)
    rate = recording.sample_rate or default_rate
    check_limits(recording, channels=samples.shape[1], seconds=len(samples) / (rate or np.inf))
    if recording.sample_rate not in (None, default_rate):
        check_limits(recording, rate=rate or 0)
    size = BLOCK_SECONDS * int(default_rate or _DEFAULT_RATE_HZ)  # `stream_blocks` then needs no copy.
    for start in range(0, len(samples) if samples.size else 0, size):
        yield _to_float32(samples[start : start + size]), rate


def _validate_chunks(recording: Recording, chunks: Chunks) -> Chunks:
    sample_count = 0
    for chunk, rate in chunks:
        if not -MAX_AMPLITUDE < chunk.min() <= chunk.max() < MAX_AMPLITUDE:
            cause = f"its samples must be finite, but hold NaN, infinity or magnitudes above {MAX_AMPLITUDE:g}"
            raise recording.error(cause)
        sample_count += len(chunk)
        check_limits(recording, seconds=sample_count / (rate or np.inf))
        yield chunk, rate
    if sample_count == 0:
        raise recording.error("it is empty")


def validate_block(samples: Any, channel_count: int | None) -> np.ndarray:
    """Return a block of a stream as float32, with shape (n_samples, n_channels). None accepts any `channel_count`."""
    samples = np.asarray(samples)
    recording = Recording(samples, name="stream")
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
        expected = "real numbers with shape (n_samples,) or (n_samples, n_channels)"
        raise recording.error(f"samples must be {expected}; got dtype {samples.dtype} and shape {samples.shape}")
    if not samples.size:
        return np.zeros((0, 1), np.float32)
    block = _to_float32(samples.reshape(len(samples), -1))
    check_limits(recording, channels=block.shape[1])
    if channel_count not in (None, block.shape[1]):
        raise recording.error(f"samples must have {channel_count} channel(s), as before; got shape {samples.shape}")
    return next(_validate_chunks(recording, iter([(block, None)])))[0]


def iter_multichannel_chunks(recording: Recording, default_rate: float | None, missing: Spans | None = None) -> Chunks:
    """Yield validated chunks of shape (n_samples, n_channels). The rate of a bare array is `default_rate`.

    The spans that a file has lost are appended to `missing`.
    """
    if recording.is_file:
        from .decode import decode_file  # PyAV is slow to import, and arrays do not need it.

        chunks = decode_file(recording, missing)
    else:
        chunks = _split_array(recording, default_rate)
    return _validate_chunks(recording, chunks)


def _extract_channel(recording: Recording, chunks: Chunks, channel: int) -> Chunks:
    """Yield one column of `chunks`, or silence where a part of the file has fewer channels."""
    channel_count = 0
    for chunk, rate in chunks:
        channel_count = max(channel_count, chunk.shape[1])
        yield chunk[:, [channel - 1]] if channel <= chunk.shape[1] else np.zeros((len(chunk), 1), np.float32), rate
    if channel > channel_count:
        raise recording.error(f"it has no channel {channel}, only {channel_count}")


def iter_native_chunks(recording: Recording, default_rate: float | None, missing: Spans | None = None) -> Chunks:
    """Yield `iter_multichannel_chunks` in mono: the recording's `channel`, or else a downmix."""
    chunks = iter_multichannel_chunks(recording, default_rate, missing)
    if recording.channel is not None:
        chunks = _extract_channel(recording, chunks, recording.channel)
    # The channel count can change within a file, such as one that was concatenated from several.
    for (channel_count, rate), group in groupby(chunks, lambda x: (x[0].shape[1], x[1])):
        if channel_count == 1:
            yield from ((chunk[:, 0], rate) for chunk, _ in group)
        else:
            nominal_rate = rate or _DEFAULT_RATE_HZ
            windows = iter_fixed_blocks((chunk for chunk, _ in group), round(WINDOW_SECONDS * nominal_rate))
            yield from ((mono, rate) for mono in downmix_windows(windows, nominal_rate))


def iter_fixed_blocks(chunks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Yield the rows of `chunks` in blocks of `size` rows, so that no result depends on the chunk boundaries."""
    buffered: list[np.ndarray] = []
    row_count = 0
    for chunk in chunks:
        while row_count + len(chunk) >= size:
            yield _concatenate_chunks([*buffered, chunk[: size - row_count]])
            chunk = chunk[size - row_count :]
            buffered = []
            row_count = 0
        if len(chunk):
            buffered.append(chunk)
            row_count += len(chunk)
    if buffered:
        yield _concatenate_chunks(buffered)


def _concatenate_chunks(chunks: list[np.ndarray]) -> np.ndarray:
    return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)


def _resample_chunks(recording: Recording, sample_rate: int, missing: Spans | None = None) -> Iterator[np.ndarray]:
    chunks = iter_native_chunks(recording, sample_rate, missing)
    first_chunk, native_rate = next(chunks)
    samples = chain([first_chunk], (chunk for chunk, _ in chunks))
    if native_rate == sample_rate:
        yield from samples
        return
    resampler = soxr.ResampleStream(native_rate, sample_rate, 1)
    yield from (resampler.resample_chunk(np.ascontiguousarray(chunk)) for chunk in samples)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def stream_blocks(recording: Recording, sample_rate: int, missing: Spans | None = None) -> Iterator[np.ndarray]:
    """Yield mono float32 samples at `sample_rate`, in blocks of `BLOCK_SECONDS`."""
    return iter_fixed_blocks(_resample_chunks(recording, sample_rate, missing), BLOCK_SECONDS * sample_rate)


def read_native_rate(recording: Recording, default_rate: int) -> int:
    """Return the recording's sample rate in hertz, which is `default_rate` for a bare array."""
    return round(next(iter_native_chunks(recording, default_rate))[1])


def iter_excerpts(blocks: Iterator[np.ndarray], spans: Iterable[tuple[int, int]]) -> Iterator[np.ndarray]:
    """Yield the samples of each (start, end) index pair, buffering only the blocks that it needs.

    Both the starts and the ends must be in increasing order.
    """
    buffer = np.zeros(0, np.float32)
    buffer_offset = 0
    for start, end in spans:
        while buffer_offset + len(buffer) < end and (block := next(blocks, None)) is not None:
            dropped_count = min(max(start - buffer_offset, 0), len(buffer))
            buffer = np.concatenate([buffer[dropped_count:], block])
            buffer_offset += dropped_count
        yield buffer[start - buffer_offset : end - buffer_offset].copy()


def get_min_sample_count(recording: Recording, sample_rate: int) -> int:
    """Return a lower bound on the samples that `stream_blocks` yields: nearly exact for an array, and 0 for a file."""
    if recording.is_file:
        return 0
    return int(len(_validate_array(recording)) * sample_rate / (recording.sample_rate or sample_rate))


def load(source: Any, sample_rate: int = 16000) -> np.ndarray:
    """Load a whole recording as mono float32 samples at `sample_rate`.

    Parameters
    ----------
    source : path, file object, array or Recording
    sample_rate : int, default=16000

    Returns
    -------
    ndarray of shape (n_samples,)

    Examples
    --------
    >>> load(Recording(np.zeros((2, 8000), np.int16), sample_rate=8000)).shape
    (16000,)
    """
    recording = source if isinstance(source, Recording) else Recording(source)
    return np.concatenate(list(_resample_chunks(recording, sample_rate)))
