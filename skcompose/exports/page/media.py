"""Encode the spectrogram, the audio and the audio file's fingerprint for embedding in a page."""

from __future__ import annotations

import base64
import io
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from ...audio import Recording
from ...audio.encode import open_audio_writer
from ...audio.files import open_view
from ...audio.waveform import stream_blocks

if TYPE_CHECKING:
    from ...analysis import Inspection

# All of these were set by hand.
MAX_COLUMN_COUNT = 120_000  # Bounds the page's size: beyond about half an hour, frames are max-pooled.
TILE_COLUMN_COUNT = 4096  # Keeps each image within browsers' limits on texture width.
DYNAMIC_RANGE_DB = 65  # The range of levels that the colormap covers.
COLORMAP_RGB = np.array([[8, 6, 20], [70, 20, 110], [180, 55, 115], [250, 140, 90], [252, 250, 200]])
MP3_SAMPLE_RATE_HZ = 16000
CHECKSUM_BLOCK_COUNT = 16  # The checksum samples the file, so that a browser need not read gigabytes of video.
CHECKSUM_BLOCK_BYTES = 1 << 16


def encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _encode_jpeg(pixels: np.ndarray) -> bytes:
    import av

    codec: Any = av.CodecContext.create("mjpeg", "w")
    codec.height, codec.width = pixels.shape[:2]
    codec.pix_fmt = "yuvj420p"
    codec.qmin = codec.qmax = 5
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
    return b"".join(map(bytes, [*codec.encode(frame), *codec.encode(None)]))


def _compute_floor_db(levels: np.ndarray) -> float:
    """Return the level that maps to the darkest color.

    Levels are relative to the recording's mean, so digital silence is recognized as the minimum level. Silent frames
    do not count toward the peak level, and the floor is never below the minimum.
    """
    minimum = levels.min()
    frame_peaks = levels.max(axis=1)
    frame_peaks = frame_peaks[frame_peaks > minimum]
    return float(max(np.quantile(frame_peaks, 0.9) - DYNAMIC_RANGE_DB, minimum) if len(frame_peaks) else minimum)


def encode_spectrogram(inspection: Inspection) -> dict[str, Any]:
    """Return the spectrogram as JPEG data URLs, with the time and frequency axes that `timeline.js` needs."""
    times = inspection.times
    hop_seconds = float(times[1] - times[0]) if len(times) > 1 else inspection.report.duration
    frames_per_column = -(-len(times) // MAX_COLUMN_COUNT)
    levels = np.maximum.reduceat(inspection.levels, np.arange(0, len(times), frames_per_column))
    floor_db = _compute_floor_db(levels)
    stops = np.linspace(0, 255, len(COLORMAP_RGB))
    palette = np.column_stack([np.interp(np.arange(256), stops, channel) for channel in COLORMAP_RGB.T])
    tiles = []
    for offset in range(0, len(levels), TILE_COLUMN_COUNT):
        intensities = (levels[offset : offset + TILE_COLUMN_COUNT].T[::-1] - floor_db) * (255 / DYNAMIC_RANGE_DB)
        pixels = palette.astype(np.uint8)[intensities.clip(0, 255).astype(np.uint8)]
        tiles.append(f"data:image/jpeg;base64,{encode_base64(_encode_jpeg(pixels))}")
    return {
        "start": float(times[0]) - hop_seconds / 2,
        "secondsPerColumn": hop_seconds * frames_per_column,
        "columnsPerTile": TILE_COLUMN_COUNT,
        "frequencies": inspection.frequencies.round().tolist(),
        "tiles": tiles,
    }


def encode_mp3(recording: Recording) -> bytes:
    with open_audio_writer(file := io.BytesIO(), MP3_SAMPLE_RATE_HZ, "mp3") as write_block:
        for block in stream_blocks(recording, MP3_SAMPLE_RATE_HZ):
            write_block(block)
    return file.getvalue()


def compute_fingerprint(recording: Recording) -> dict[str, Any]:
    """Return the file's size, and the Adler-32 checksum of evenly spaced byte ranges, for `player.js` to compare."""
    checksum = zlib.adler32(b"")
    with open_view(recording) as file:
        offsets = range(0, file.size, max(-(-file.size // CHECKSUM_BLOCK_COUNT), CHECKSUM_BLOCK_BYTES))
        for offset in offsets:
            file.seek(offset)
            checksum = zlib.adler32(file.read(CHECKSUM_BLOCK_BYTES), checksum)
    byte_ranges = [(offset, offset + CHECKSUM_BLOCK_BYTES) for offset in offsets]
    return {"size": file.size, "byteRanges": byte_ranges, "checksum": checksum}
