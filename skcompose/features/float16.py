"""Half-precision storage of spectra, which halves the size of models and of long recordings."""

from __future__ import annotations

import numpy as np

from .series import POWER_FLOOR

_MAX_MAGNITUDE = 6e4  # Below float16's maximum of 65,504.
_FLOAT32_TABLE = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def to_float32(values: np.ndarray) -> np.ndarray:
    """Convert float16 `values` by table lookup, which takes under half the time of NumPy's cast."""
    return _FLOAT32_TABLE.take(values.view(np.uint16))


def encode_float16(power: np.ndarray) -> np.ndarray:
    """Return `power`, whose mean must be near one, as float16 magnitudes."""
    return np.minimum(np.sqrt(power), _MAX_MAGNITUDE).astype(np.float16)


def decode_float16(magnitudes: np.ndarray) -> np.ndarray:
    """Return the float32 power of the output of `encode_float16`."""
    return np.square(to_float32(magnitudes)) + POWER_FLOOR
