"""The speaker embedding network, adapted to the bands and frames of any front end. `training/` defines it."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..features.filterbank import Filterbank, find_usable_bands
from ..features.series import l2_normalize
from .runtime import WEIGHTS_DIRECTORY, load_bundled_session
from .speech import FILTERBANK, to_network_bands

WEIGHTS_PATH = WEIGHTS_DIRECTORY / "speaker.onnx"
WIDEBAND, NARROWBAND, TELEPHONE = CHANNELS = range(3)  # Two voices are compared through the narrower channel.
_CENTERS_HZ = np.asarray(FILTERBANK.frequencies, float)
_CHANNEL_GAINS = 1e-9 + np.array(
    [
        np.ones_like(_CENTERS_HZ),
        1 / (1 + (_CENTERS_HZ / 3750) ** 80),
        1 / (1 + (_CENTERS_HZ / 3400) ** 40) / (1 + (300 / _CENTERS_HZ) ** 8),
    ],
    np.float32,
)
_MAX_NARROWBAND_HZ = 4400  # Slightly above the Nyquist frequency of 8 kHz audio.
_MIN_TELEPHONE_HZ = 250  # Slightly below the telephone band's 300 Hz.
_CLIP_SECONDS = 3.0  # The longest input in training.
_MAX_CLIP_COUNT = 20  # Set by hand, to bound the time per speaker.
_MIN_INPUT_FRAMES = 8  # The network's stride.


def detect_channel(power: np.ndarray, filterbank: Filterbank) -> int:
    """Return the member of `CHANNELS` that matches the bandwidth of `power`."""
    if filterbank.frequencies is None:
        return WIDEBAND
    hertz = filterbank.frequencies[find_usable_bands(power, filterbank)]
    if hertz[-1] > _MAX_NARROWBAND_HZ:
        return WIDEBAND
    return TELEPHONE if hertz[0] > _MIN_TELEPHONE_HZ else NARROWBAND


def split_clips(indices: np.ndarray, filterbank: Filterbank, max_count: int = _MAX_CLIP_COUNT) -> list[np.ndarray]:
    """Split frame `indices` into clips of about `_CLIP_SECONDS`, and return at most `max_count`, evenly spaced."""
    clips = np.array_split(indices, max(round(len(indices) * filterbank.hop_seconds / _CLIP_SECONDS), 1))
    return [clips[i] for i in np.linspace(0, len(clips) - 1, min(len(clips), max_count)).round().astype(int)]


def embed_clip(
    power: np.ndarray, mask: np.ndarray | float, filterbank: Filterbank, channel: int = WIDEBAND
) -> np.ndarray:
    """Return the unit-length embedding of one clip with the ratio mask `mask`, filtered by `channel`."""
    speech = power * mask
    inputs = np.stack([to_network_bands(part, filterbank) for part in (speech, power - speech)])
    inputs = inputs * _CHANNEL_GAINS[channel]
    if inputs.shape[1] < _MIN_INPUT_FRAMES:
        inputs = inputs.take(np.arange(_MIN_INPUT_FRAMES), axis=1, mode="wrap")
    inputs /= inputs[0].max() + 1e-30
    return l2_normalize(load_bundled_session(WEIGHTS_PATH.name).run(None, {"power": inputs[None]})[0][0])


def compute_centroid(vectors: Iterable[np.ndarray]) -> np.ndarray:
    """Return the mean of `vectors`, scaled to unit length."""
    return l2_normalize(np.sum(list(vectors), axis=0))


def embed_speaker(power: np.ndarray, filterbank: Filterbank) -> np.ndarray:
    """Return the embedding of clean speech through each of `CHANNELS`, with shape (n_channels, n_dimensions)."""
    clips = [power[indices] for indices in split_clips(np.arange(len(power)), filterbank)]
    return np.array(
        [compute_centroid(embed_clip(clip, 1, filterbank, channel) for clip in clips) for channel in CHANNELS]
    )
