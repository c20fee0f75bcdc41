"""Model files that hold no code: NumPy arrays and one JSON document, in an uncompressed ZIP.

The ZIP's comment, which ends the file, is the SHA-256 of every byte before it. Format 1 has none, and relies on
the CRC of each entry.
"""

from __future__ import annotations

import hashlib
import io
import json
import math
import os
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from .._files import open_atomic
from .._formats import State, check_format, validate_array
from ..audio import Recording, SourceBank
from ..features import FrontEnd
from ..features.filterbank import get_audio_filterbank
from ..speaker.enrollment import Enrollment
from ..speaker.pretrained import RESIZED

_DOCUMENT_NAME = "skcompose.json"
_DIGEST_BYTES = 64  # SHA-256 in hexadecimal.
_MAX_FILE_BYTES = 8 << 30  # Set by hand: a thousand speakers take 1.2 GB.
FITTED_ATTRIBUTES = (
    "front_end_ seed_ classes_ frames_ frame_counts_ total_frame_counts_ fingerprints_ noise_classes_ "  # noqa: SIM905
    "noise_frames_ noise_counts_ network_ profiles_ gallery_ embedding_probe_ embedding_name_".split()
)


def _encode_value(value: Any, arrays: list[np.ndarray]) -> Any:
    """Return `value` as JSON data. A type that JSON lacks becomes an object whose only key names the type."""
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return {"objects": _encode_value(value.tolist(), arrays)}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, (list, tuple)):
        return [_encode_value(item, arrays) for item in value]
    if isinstance(value, FrontEnd):
        return {"front_end": asdict(value)}
    if isinstance(value, SourceBank):
        return {"bank": _encode_value([[(x.source, x.sample_rate, x.speech) for x in value], value.labels], arrays)}
    value = value.item() if isinstance(value, np.generic) else value
    if value is not None and not isinstance(value, (str, int, float)):
        raise TypeError(f"A {type(value).__name__} cannot be saved in a model file. Labels must be text or numbers.")
    return value


def _decode_array(content: bytes) -> np.ndarray:
    """Return the array of a ``.npy`` entry, whose header must match the size of its data."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if not dtype.itemsize or max(shape, default=0) > len(content):
        raise ValueError(f"An array of shape {shape} and dtype {dtype} cannot fit in {len(content)} bytes.")
    if math.prod(shape) * dtype.itemsize != len(content) - file.tell():
        raise ValueError(f"An array of shape {shape} and dtype {dtype} does not match its {len(content)} bytes.")
    return np.load(io.BytesIO(content), allow_pickle=False)


def _decode_value(value: Any, entries: dict[str, bytes]) -> Any:
    """Invert `_encode_value`. Each array is removed from `entries`, so that none can be loaded twice."""
    if isinstance(value, list):
        return [_decode_value(item, entries) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return _decode_array(entries.pop(f"{content}.npy"))
    if kind == "front_end":
        return FrontEnd(**content)
    if kind == "objects":
        return np.array(content, object)
    recordings, labels = _decode_value(value["bank"], entries)
    return SourceBank([Recording(x.astype(np.float32), rate, spans) for x, rate, spans in recordings], labels)


def _compute_digest(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(memoryview(content)[:-_DIGEST_BYTES]).hexdigest().encode()


def write_state(path: str | os.PathLike[str], state: State) -> None:
    arrays: list[np.ndarray] = []
    document = json.dumps({name: _encode_value(value, arrays) for name, value in state.items()})
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.comment = bytes(_DIGEST_BYTES)
        archive.writestr(zipfile.ZipInfo(_DOCUMENT_NAME), document)
        for index, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)
    content = buffer.getbuffer()
    content[-_DIGEST_BYTES:] = _compute_digest(content)
    with open_atomic(path) as file:
        file.write(content)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return the content of a model file, or only the first bytes of a file that cannot be one."""
    with Path(path).open("rb") as file:
        head = file.read(2)
        return head + file.read() if head == b"PK" and os.fstat(file.fileno()).st_size <= _MAX_FILE_BYTES else head


def decode_state(content: bytes) -> State:
    """Verify the checksums of a model file's `content`, and return its saved state."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        infos = archive.infolist()
        if any(e.compress_type != zipfile.ZIP_STORED for e in infos) or sum(e.compress_size for e in infos) > len(
            content
        ):
            raise ValueError("The ZIP has compressed or overlapping entries, whose decoded size is unbounded.")
        entries = {entry.filename: archive.read(entry) for entry in infos}
    document = json.loads(entries.pop(_DOCUMENT_NAME))
    version = document["_format_version"]
    check_format(version)
    if version != 1 and content[-_DIGEST_BYTES:] != _compute_digest(content):
        raise ValueError("The SHA-256 does not match the content.")
    return {name: _decode_value(value, entries) for name, value in document.items()}


def validate_state(state: State) -> None:
    """Raise a ValueError unless the fitted attributes of an `Analyzer` agree. Kernels do not check bounds."""
    filterbank = get_audio_filterbank(state["front_end_"].sample_rate)
    if state["front_end_"] != filterbank.front_end:
        raise ValueError(f"front_end_ must be {filterbank.front_end}; got {state['front_end_']}.")
    name_type = type(None) if state["gallery_"] is None else str
    for name, expected_type in {"seed_": int, "network_": int, "embedding_name_": name_type}.items():
        if not isinstance(state[name], expected_type):
            raise ValueError(f"{name} must be of type {expected_type.__name__}; got {type(state[name]).__name__}.")
    Enrollment.validate_shapes(state, len(filterbank))
    counts = state["noise_counts_"]
    validate_array("noise_counts_", counts, "i", len(state["noise_classes_"]) or 1, is_valid=counts >= 0)
    validate_array("noise_frames_", state["noise_frames_"], "f", sum(counts.tolist()), len(filterbank))
    if state["gallery_"] is not None:
        vectors, labels, clips, conditions, kinds = state["gallery_"]
        is_consistent = clips.shape == labels.shape and conditions.shape == (len(labels), 2)
        is_consistent &= np.array_equal(np.unique(labels), state["classes_"])
        validate_array("gallery_[0]", vectors, "f", len(labels), None, is_valid=is_consistent)
        validate_array("gallery_[4]", kinds, "i", len(labels), is_valid=np.isin(kinds, range(RESIZED + 1)))
        if state["embedding_probe_"] is not None:
            validate_array("embedding_probe_", state["embedding_probe_"], "f", vectors.shape[1])
