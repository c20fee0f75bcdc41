"""Decoding of files to chunks of samples, by PyAV."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from typing import Any

import av
import numpy as np

from .files import FileView, PipeReader, open_view
from .headers import check_header, is_wav
from .limits import MAX_HOURS, check_limits
from .recording import AudioError, Recording
from .timestamps import FrameAligner
from .waveform import Chunks, Spans

_EXACT_DURATION_FORMATS = {"ape", "au", "mov", "tta"}  # Their headers declare the true duration.
_INHERITED_DURATION_FORMATS = {"flac", "wv"}  # A stream copy of a part keeps the duration of the whole.
_DURATION_TOLERANCE_SECONDS = 0.25  # Set by hand: by this much a complete file may miss its declared duration.
_MAX_MP3_BYTES_PER_SECOND = 60_000  # Above the format's 320 kbit/s, so a denser packet holds other data too.
_OPEN_OPTIONS = {"protocol_whitelist": "none"}  # Keeps a playlist from opening other files or addresses.
# FFmpeg otherwise reads seconds of a pipe before the first frame. A live WAV header cannot state its length.
_LIVE_OPTIONS = {"analyzeduration": "500000", "max_probe_packets": "1", "ignore_length": "1"}
_UNSUPPORTED_MESSAGE = "cannot be decoded: its sample encoding is not supported"


@contextmanager
def _convert_errors(recording: Recording) -> Iterator[None]:
    """Convert the errors of FFmpeg and of the operating system to an `AudioError`."""
    try:
        yield
    except av.error.DecoderNotFoundError as error:
        raise recording.error(_UNSUPPORTED_MESSAGE) from error
    except av.FFmpegError as error:
        raise recording.error(f"cannot be decoded: not audio, or damaged or truncated ({error.strerror})") from error
    except OSError as error:
        raise recording.error(f"cannot be read: {error.strerror or error}") from error


@contextmanager
def _open_container(recording: Recording) -> Iterator[tuple[Any, FileView]]:
    """Open the file, and convert any error that occurs while it is open to an `AudioError`."""
    options = dict(_OPEN_OPTIONS)
    with _convert_errors(recording), open_view(recording) as file:
        if file.size == 0:
            raise recording.error("the file is empty")
        check_header(recording, file)
        if is_wav(file):  # It is read sequentially to the end of the view, whatever size its header declares.
            file.is_seekable = False
            options["ignore_length"] = "1"
        with av.open(file, mode="r", options=options) as container:
            yield container, file


def has_audio_track(recording: Recording) -> bool:
    """Return whether FFmpeg finds an audio track in a file."""
    try:
        with open_view(recording) as file, av.open(file, mode="r", options=_OPEN_OPTIONS) as container:
            return any(stream.codec_context and stream.codec_context.sample_rate for stream in container.streams.audio)
    except (av.FFmpegError, OSError, AudioError):
        return False


def _select_track(recording: Recording, container: Any) -> Any:
    """Return the stream of `recording.track`, or else the default audio stream."""
    tracks = container.streams.audio
    if not tracks:
        raise recording.error("the file holds no audio")
    if recording.track is not None and recording.track > len(tracks):
        raise recording.error(f"it has no audio track {recording.track}, only {len(tracks)}")
    defaults = [number for number, track in enumerate(tracks, 1) if track.disposition & av.stream.Disposition.default]
    track_number = recording.track or min(defaults, default=1)
    if recording.track is None and len(tracks) > 1:
        recording.warn(f"it has {len(tracks)} audio tracks. Track {track_number} is read, unless you pick another")
    if tracks[track_number - 1].codec_context is None:
        raise recording.error(_UNSUPPORTED_MESSAGE)
    return tracks[track_number - 1]


def _get_end_time(packet: Any) -> float:
    return float(((packet.pts or 0) + (packet.duration or 0)) * packet.time_base)


def _check_duration(recording: Recording, container: Any, stream: Any, file: FileView, origin: float) -> None:
    """Refuse a file that exceeds `MAX_HOURS`, without decoding it. A declared duration is verified by seeking."""
    if is_wav(file) and stream.codec_context.bit_rate:
        check_limits(recording, seconds=8 * file.size / stream.codec_context.bit_rate)
    elif (container.duration or 0) / av.time_base > MAX_HOURS * 3600 and not _has_discontinuities(container):
        with _open_container(recording) as (probe, _):
            with suppress(av.FFmpegError):
                probe.seek(round((origin + MAX_HOURS * 3600) * av.time_base))
            for packet in probe.demux(probe.streams[stream.index]):
                check_limits(recording, seconds=_get_end_time(packet) - origin)


def _has_discontinuities(container: Any) -> bool:
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def _demux_packets(container: Any, stream: Any, file: FileView) -> tuple[float, Iterator[Any]]:
    """Return the timestamp, in seconds, that a player shows as zero, and the packets of `stream`.

    FFmpeg reports a start of zero for a segment of an Ogg Vorbis, Ogg FLAC or WavPack stream, although its packets
    keep the timestamps of the whole stream.
    """
    packets = container.demux(stream)
    head = [next(packets)]
    if container.format.name == "ogg" and stream.codec_context.name in ("vorbis", "flac") and head[0].pos is not None:
        while head[-1].pos == head[0].pos:
            head.append(next(packets))
        *first_page, following = head
        if following.pos is not None and following.pts is not None and first_page[-1].pts is not None:
            # The first page is timed from zero. Unless a page is missing, it ends where the second one starts.
            first_index, second_index = (int.from_bytes(file.read_at(x.pos + 18, 4), "little") for x in head[-2:])
            shift = following.pts - first_page[-1].pts - first_page[-1].duration
            for packet in first_page if second_index == first_index + 1 and shift > 0 else ():
                packet.pts += shift
    others = [x for x in container.streams if x is not stream and x.start_time is not None]
    start = min([(head[0].pts or 0) * stream.time_base, *(x.start_time * x.time_base for x in others)])
    return max((container.start_time or 0) / av.time_base, float(start)), chain(head, packets)


class _Mp3Duration:
    """The duration in an MP3's Xing tag. MP3 frames have no timestamps, so only the tag keeps time across damage."""

    def __init__(self, stream: Any, first_packet: Any, file_size: int) -> None:
        self._byte_rate = (stream.codec_context.bit_rate or 1) / 8
        actual_seconds = (file_size - first_packet.pos) / self._byte_rate
        declared_seconds = float((stream.duration or 0) * stream.time_base)
        # Without a valid tag, FFmpeg estimates the duration from the file's size.
        self._has_tag = bool(stream.start_time) and abs(actual_seconds - declared_seconds) * self._byte_rate > 2
        self.is_truncated = self._has_tag and actual_seconds < declared_seconds - _DURATION_TOLERANCE_SECONDS
        end_time = declared_seconds + float((stream.start_time or 0) * stream.time_base)
        self._inserted_seconds = max(actual_seconds - end_time, 0)

    def estimate_lost_seconds(self, packet: Any) -> float:
        """Return the audio that a damaged packet has replaced, beyond its own frame. Inserted bytes replace none."""
        excess_seconds = max(packet.size / self._byte_rate - float(packet.duration * packet.time_base), 0)
        inserted_seconds = min(excess_seconds, self._inserted_seconds)
        self._inserted_seconds -= inserted_seconds
        return excess_seconds - inserted_seconds if self._has_tag else 0.0


def _decode_stream(recording: Recording, container: Any, file: FileView, missing: Spans) -> Chunks:
    stream = _select_track(recording, container)
    format_name = container.format.name.split(",")[0]
    check_limits(recording, rate=stream.codec_context.sample_rate, channels=stream.codec_context.channels)
    origin, packets = _demux_packets(container, stream, file)
    _check_duration(recording, container, stream, file, origin)
    aligner = FrameAligner(recording, origin, _has_discontinuities(container))
    mp3 = None
    end_time, end_offset = origin, 0
    for packet in packets:
        if packet.size:
            end_time, end_offset = _get_end_time(packet), (packet.pos or 0) + packet.size
            mp3 = mp3 or (_Mp3Duration(stream, packet, file.size) if format_name == "mp3" else None)
        try:
            frames = packet.decode()
            is_damaged = mp3 and packet.size > _MAX_MP3_BYTES_PER_SECOND * packet.duration * packet.time_base
        except av.FFmpegError:
            frames, is_damaged = [], True
        if is_damaged:
            aligner.has_pending_damage = True
            aligner.origin -= mp3.estimate_lost_seconds(packet) if mp3 else 0
        for frame in frames:
            yield from aligner.align_frame(frame)

    is_duration_binding = format_name in _EXACT_DURATION_FORMATS or (mp3 and mp3.is_truncated)
    if format_name in _INHERITED_DURATION_FORMATS:  # An incomplete last frame fails to decode, or is not demuxed.
        is_duration_binding = aligner.has_pending_damage or file.read_at(end_offset, 4) == b"wvpk"
    declared_end = float(((stream.start_time or 0) + (stream.duration or 0)) * stream.time_base)
    if is_duration_binding and stream.duration and end_time < declared_end - _DURATION_TOLERANCE_SECONDS:
        durations = f"{end_time - origin:.1f} s of its declared {declared_end - origin:.1f} s"
        raise recording.error(f"the file is truncated: it holds {durations}")
    if end_time > origin and not aligner.output_seconds:
        raise recording.error("cannot be decoded: all of its audio is damaged")
    yield from aligner.flush(end_time)
    missing += aligner.missing
    if aligner.missing:
        lost_seconds = sum(end - start for start, end in aligner.missing)
        location = f"first at {aligner.missing[0][0]:.2f} s"
        recording.warn(f"{lost_seconds:.2f} s of it are damaged or missing, {location}. They count as silence")


def decode_file(recording: Recording, missing: Spans | None = None) -> Chunks:
    """Yield float32 chunks of shape (n_samples, n_channels), each with its sample rate, aligned by timestamp.

    Lost audio becomes silence. Its (start, end) seconds are appended to `missing` once the whole file is read.
    """
    with _open_container(recording) as (container, file):
        yield from _decode_stream(recording, container, file, [] if missing is None else missing)


def _decode_pipe(recording: Recording, pipe: Any) -> Chunks:
    """Yield each frame as soon as it arrives. A damaged packet becomes silence."""
    with av.open(PipeReader(pipe), mode="r", options=_OPEN_OPTIONS | _LIVE_OPTIONS) as container:
        stream = _select_track(recording, container)
        aligner = None
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                recording.warn("a packet is damaged, and counts as silence")
                continue
            for frame in frames:
                aligner = aligner or FrameAligner(recording, frame.time or 0.0, True, is_live=True)
                yield from aligner.align_frame(frame)
        yield from aligner.flush(0) if aligner else ()


def decode_live(recording: Recording) -> Chunks:
    """Yield chunks as `decode_file` does, without waiting for the end of a pipe. All have the same channel count."""
    source = recording.source
    with _convert_errors(recording), open(source, "rb") if recording.is_path else nullcontext(source) as file:
        channel_count = leading_count = 0
        for chunk, rate in decode_file(recording) if file.seekable() else _decode_pipe(recording, file):
            if not channel_count and chunk.shape[1] == 1 and not chunk.any():  # Inserted silence is always mono.
                leading_count += len(chunk)
                continue
            channel_count = channel_count or chunk.shape[1]
            if leading_count:
                yield np.broadcast_to(np.float32(0), (leading_count, channel_count)), rate
                leading_count = 0
            if chunk.shape[1] != channel_count:
                chunk = np.repeat(chunk.mean(axis=1, keepdims=True), channel_count, axis=1)
            yield chunk, rate
