"""Encoding of blocks of samples to a file, by PyAV."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

# The container and the codec of each encoding. Only "float" never clips.
ENCODINGS = {
    "float": ("wav", "pcm_f32le"),
    "wav": ("wav", "pcm_s16le"),
    "wav24": ("wav", "pcm_s24le"),
    "flac": ("flac", "flac"),
    "mp3": ("mp3", "libmp3lame"),
}
_MP3_OPTIONS = {"b": "32000", "compression_level": "7"}  # A constant bit rate lets a player seek exactly.


@contextmanager
def open_audio_writer(
    file: IO[bytes], sample_rate: int, encoding: str = "float", *, stream: bool = False
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends mono samples to `file`. With ``stream=True``, it never seeks in the file."""
    import av

    format_name, codec = ENCODINGS[encoding]
    options = {"rf64": "auto"} if format_name == "wav" else {}
    sink: Any = SimpleNamespace(write=file.write) if stream else file
    with av.open(sink, mode="w", format=format_name, options=options) as container:
        track: Any = container.add_stream(codec, sample_rate, _MP3_OPTIONS if encoding == "mp3" else {}, layout="mono")
        container.start_encoding()

        def write_samples(samples: np.ndarray) -> None:
            if len(samples):
                frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None], np.float32), "flt", "mono")
                frame.sample_rate = sample_rate
                container.mux(track.encode(frame))

        yield write_samples
        container.mux(track.encode(None))
