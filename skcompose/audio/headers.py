"""Checks of the byte counts in container headers.

FFmpeg does not expose them. Without these checks it silently returns part of a truncated file, stops early at a
stale size, decodes trailing bytes as audio, or rejects the placeholder sizes of a file that was written to a pipe.
"""

from __future__ import annotations

import math
import struct
from typing import Literal, NamedTuple

from .files import FileView
from .recording import Recording

# Set by hand.
_SIZE_TOLERANCE_BYTES = 64  # Some writers miscount a size, for instance by including the header.
_MAX_TRAILER_BYTES = 4096  # Up to this many bytes after the audio are ignored, whatever they hold.
_MAX_CHUNK_COUNT = 1000  # Bounds the search for the data chunk.
_ASF_FILE_PROPERTIES_GUID = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


class _ChunkLayout(NamedTuple):
    """The structure of a container whose chunks each have an identifier, a size and a payload."""

    first_offset: int
    data_id: bytes
    id_bytes: int
    size_bytes: int
    byte_order: Literal["little", "big"]
    alignment: int
    counted_header_bytes: int = 0  # The bytes of a chunk's header that its size includes.


_WAV = _ChunkLayout(12, b"data", 4, 4, "little", 2)
_AIFF = _ChunkLayout(12, b"SSND", 4, 4, "big", 2)
_CAF = _ChunkLayout(8, b"data", 4, 8, "big", 1)
_WAVE64 = _ChunkLayout(40, b"data", 16, 8, "little", 8, 24)


def is_wav(file: FileView) -> bool:
    """Return whether `file` is a little-endian WAV, or one of its 64-bit variants."""
    return file.read_at(0, 4) in (b"RIFF", b"RF64", b"BW64") and file.read_at(8, 4) == b"WAVE"


def check_header(recording: Recording, file: FileView) -> None:
    """Refuse a file that is truncated or that FFmpeg would misread, and fit the view `file` to the audio."""
    magic = file.read_at(0, 4)
    if magic == b"RIFX":  # FFmpeg decodes its samples as little-endian.
        raise recording.error("big-endian WAV (RIFX) is not supported; convert it to ordinary WAV or FLAC")
    if is_wav(file):
        file.size = _find_wav_end(recording, file)
    elif magic == b"FORM" and file.read_at(8, 3) == b"AIF":
        _repair_data_size(recording, file, _AIFF)
    elif magic in (b"caff", b"riff"):
        _repair_data_size(recording, file, _CAF if magic == b"caff" else _WAVE64)
    elif magic == b"OggS" and _is_last_page_incomplete(file):
        raise recording.error("the file is truncated: it ends inside an Ogg page")
    else:
        _check_size(recording, file, _read_declared_size(file.read_at(0, 8192)))


def _check_size(recording: Recording, file: FileView, declared_size: float) -> None:
    if declared_size > file.size + _SIZE_TOLERANCE_BYTES:
        raise recording.error(f"the file is truncated: it has {file.size} of its declared {declared_size:.0f} bytes")


def _is_placeholder(size: int) -> bool:
    """Return whether `size` is a value that SoX, GStreamer, arecord or FFmpeg writes when it cannot seek back."""
    return abs(size - 0x7F000000) <= 4096 or 0x7FFF0000 <= size <= 0x80001000 or -64 <= size - 2**32 < 0 or size > 2**62


def _find_data_chunk(file: FileView, layout: _ChunkLayout) -> tuple[int, int] | None:
    """Return the offset of the audio chunk's payload and its declared size, or None if the file has no such chunk."""
    offset = layout.first_offset
    for _ in range(_MAX_CHUNK_COUNT):
        header = file.read_at(offset, layout.id_bytes + layout.size_bytes)
        size = max(int.from_bytes(header[layout.id_bytes :], layout.byte_order) - layout.counted_header_bytes, 0)
        offset += layout.id_bytes + layout.size_bytes
        if header.startswith(layout.data_id):
            return offset, size
        offset += size + -size % layout.alignment
    return None


def _has_trailing_audio(file: FileView, end: int, layout: _ChunkLayout) -> bool:
    """Return whether the bytes after `end` are neither a chunk, nor a tag, nor zeros."""
    if file.size - end <= _MAX_TRAILER_BYTES:
        return False
    for offset in (end, end + -end % layout.alignment):  # Not every writer pads a chunk.
        header = file.read_at(offset, layout.id_bytes + layout.size_bytes)
        is_inside_file = offset + int.from_bytes(header[layout.id_bytes :], layout.byte_order) <= file.size
        if header.startswith((b"ID3", b"APET")) or (is_inside_file and header[:4].translate(None, b" _").isalnum()):
            return False
    zeros = bytes(1 << 20)
    return any(not zeros.startswith(file.read_at(start, len(zeros))) for start in range(end, file.size, len(zeros)))


def _find_wav_end(recording: Recording, file: FileView) -> int:
    """Return the offset at which the audio ends. The declared size is stale after a crash, and wraps past 4 GB."""
    if (chunk := _find_data_chunk(file, _WAV)) is None:
        raise recording.error("cannot be decoded: the WAV file is damaged or truncated, and has no data chunk")
    start, size = chunk
    if file.read_at(20, 2) == b"\x38\0" and file.read_at(34, 2) in (
        b"\2\0",
        b"\3\0",
        b"\4\0",
    ):  # Format tag, bit depth.
        raise recording.error("its sample encoding is not supported: FFmpeg would decode NMS ADPCM as AMR")
    if file.read_at(12, 4) == b"ds64":
        size = int.from_bytes(file.read_at(28, 8), "little")
    if not _is_placeholder(size):
        _check_size(recording, file, start + size)
    for end in range(start + size, file.size + 1, 2**32) if size else ():
        if file.read_at(end, 4) == b"RIFF":
            raise recording.error("it is several WAV files joined, of which players play only the first")
        if not _has_trailing_audio(file, end, _WAV):
            return end
    return file.size


def _repair_data_size(recording: Recording, file: FileView, layout: _ChunkLayout) -> None:
    """Replace a placeholder or a stale size in an AIFF, CAF or Wave64 header by the size of the rest of the file."""
    if (chunk := _find_data_chunk(file, layout)) is None:
        return  # FFmpeg refuses it.
    start, size = chunk
    if not _is_placeholder(size):
        _check_size(recording, file, start + size)
    end, magic = start + size, file.read_at(0, 4)
    if file.read_at(end, 4) == magic == file.read_at(file.size - end, 4) and size <= 8:
        # On a pipe, libsndfile appends each update of its header: one before the audio, and one after it.
        file.base_offset, file.size = end, file.size - 2 * end
    elif size > 8 and end <= file.size and not _has_trailing_audio(file, end, layout):
        return
    if file.size >= 256**layout.size_bytes:
        raise recording.error(f"its {file.size} bytes exceed the 4 GB that AIFF can describe; convert it to WAV")
    actual_size = max(file.size - start, 0) + layout.counted_header_bytes
    file.patches[start - layout.size_bytes] = actual_size.to_bytes(layout.size_bytes, layout.byte_order)
    if layout is not _CAF:  # The other two wrap the whole file in one more chunk.
        outer_size = file.size if layout is _WAVE64 else file.size - 8
        file.patches[layout.id_bytes] = outer_size.to_bytes(layout.size_bytes, layout.byte_order)


def _read_declared_size(head: bytes) -> float:
    """Return the minimum file size that a SPHERE, AVI, ASF, FLV or Matroska header declares, or else 0."""
    size = 0
    if head.startswith(b"NIST_1A") and b"shorten" not in head[:1024]:
        fields = {line.split()[0]: line.split()[-1] for line in head[:1024].splitlines() if line.split()}
        counts = [fields.get(name, b"1") for name in (b"sample_count", b"sample_n_bytes", b"channel_count")]
        size = 1024 + math.prod(map(int, counts)) if all(map(bytes.isdigit, counts)) else 0
    elif head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
    elif head.startswith(b"\x30\x26\xb2\x75"):
        size = int.from_bytes(head.partition(_ASF_FILE_PROPERTIES_GUID)[2][24:32], "little")
    elif head.startswith(b"FLV"):
        (size,) = struct.unpack(">d", head.partition(b"\x08filesize\x00")[2][:8].ljust(8, b"\0"))
    elif head.startswith(b"\x1a\x45\xdf\xa3") and (segment := head.partition(b"\x18\x53\x80\x67")[2]):
        width = 9 - segment[0].bit_length()  # An EBML integer marks its width by its first set bit.
        unknown_size = (1 << 7 * width) - 1
        size = (int.from_bytes(segment[:width]) & unknown_size) % unknown_size
    return 0 if _is_placeholder(size) else size


def _is_last_page_incomplete(file: FileView) -> bool:
    """Ogg declares no length, and a file that was saved from a live stream has no end-of-stream page."""
    tail = file.read_at(max(file.size - (1 << 16), 0), 1 << 16)
    page = tail[tail.rfind(b"OggS\0") :]  # Its header has 27 bytes, of which the last counts the segment sizes.
    return b"OggS\0" in tail and (len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]))
