"""The speech and overlap networks, adapted to the bands and frames of any front end. `training/` defines them."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..features import FrontEnd
from ..features.filterbank import N_BANDS, Filterbank, get_filterbank
from ..features.interpolation import make_mel_frequencies, make_triangular_filters
from ..features.series import smooth_frames
from .runtime import load_bundled_session

# These four follow from the network's definition in `training/speech_network.py`.
FRONT_END = FrontEnd(sample_rate=16000, frame_length=960, hop_length=240)
FILTERBANK = get_filterbank(FRONT_END, FRONT_END.n_bands)
STRIDE_FRAMES = 8  # The input length must be a multiple of this.
CONTEXT_FRAMES = 240  # The receptive field on each side of an output frame.
# A front end below either limit shows too little of a voice. Set by hand.
_MIN_BAND_COUNT = 16
_MIN_BANDWIDTH_HZ = 1500


def _apply_sigmoid(logits: np.ndarray) -> np.ndarray:
    """Apply the logistic function in place. `scipy.special.expit` takes four times as long."""
    np.exp(np.negative(logits.clip(-30, 30, out=logits), out=logits), out=logits)
    logits += 1
    return np.reciprocal(logits, out=logits)


def run_network(power: np.ndarray, file_name: str = "speech.onnx") -> list[np.ndarray]:
    """Return the sigmoid of each output of a bundled network, for `power` in the bands of `FILTERBANK`."""
    padded = np.pad(power, ((0, -len(power) % STRIDE_FRAMES), (0, 0)), "symmetric")
    padded /= padded.max() or 1
    outputs = load_bundled_session(file_name).run(None, {"power": padded[None]})
    return [_apply_sigmoid(logits[0, : len(power)]) for logits in outputs]


def _infer_frequencies(filterbank: Filterbank) -> np.ndarray:
    """Return the band centers. Plain arrays span 8 kHz: as Fourier bins if their width is odd, else as mel bands."""
    if filterbank.frequencies is not None:
        return filterbank.frequencies
    count = len(filterbank.weights)
    hertz = np.linspace(0, 8000, count) if count % 2 else make_mel_frequencies(0, 8000, count + 2)[1:-1]
    return filterbank.average_inputs(hertz)


def can_detect_speech(filterbank: Filterbank) -> bool:
    return len(filterbank) >= _MIN_BAND_COUNT and _infer_frequencies(filterbank)[-1] >= _MIN_BANDWIDTH_HZ


@lru_cache(maxsize=16)
def _get_conversion_matrices(filterbank: Filterbank) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices that map power to the network's bands, and its mask back to `filterbank`."""
    hertz = _infer_frequencies(filterbank)
    bins = FRONT_END.frequencies
    passband = np.minimum(bins / max(hertz[0], 1), 1) ** 6 * (bins < 1.03 * hertz[-1])  # Prevents extrapolation.
    forward = FILTERBANK.average_inputs(make_triangular_filters(bins, hertz).T * passband)
    backward = make_triangular_filters(hertz, _infer_frequencies(FILTERBANK)).T
    return np.ascontiguousarray(forward, np.float32), np.ascontiguousarray(backward, np.float32)


def _is_native(filterbank: Filterbank) -> bool:
    return filterbank.front_end == FRONT_END and filterbank.max_band_count == N_BANDS


def to_network_bands(power: np.ndarray, filterbank: Filterbank) -> np.ndarray:
    """Convert `power` to the bands and the frame rate of `FILTERBANK`."""
    if _is_native(filterbank):
        return power
    front_end = filterbank.front_end or FRONT_END
    # Shorter frames are averaged up to about the network's frame length.
    extra_seconds = FRONT_END.frame_length / FRONT_END.sample_rate - front_end.frame_length / front_end.sample_rate
    converted = power @ _get_conversion_matrices(filterbank)[0]
    converted = np.maximum(smooth_frames(converted, max(extra_seconds / filterbank.hop_seconds, 1)), 0)
    indices = np.rint(np.arange(0, len(power), FRONT_END.hop / filterbank.hop_seconds))
    return converted[np.minimum(indices, len(power) - 1).astype(int)]


def from_network_bands(values: np.ndarray, filterbank: Filterbank) -> np.ndarray:
    """Interpolate a mask or levels from the network's bands to those of `filterbank`."""
    return values if _is_native(filterbank) else values @ _get_conversion_matrices(filterbank)[1]


def _from_network_frames(values: np.ndarray, frame_count: int, filterbank: Filterbank) -> np.ndarray:
    if _is_native(filterbank):
        return values
    indices = np.rint(np.arange(frame_count) / (FRONT_END.hop / filterbank.hop_seconds))
    return values[np.minimum(indices, len(values) - 1).astype(int)]


def predict_speech(power: np.ndarray, filterbank: Filterbank) -> tuple[np.ndarray, np.ndarray]:
    """Return the speech probability of each frame of `power`, and the ratio mask, which has its shape."""
    probability, mask = run_network(to_network_bands(power, filterbank))
    mask = _from_network_frames(from_network_bands(mask, filterbank), len(power), filterbank)
    return _from_network_frames(probability, len(power), filterbank), mask


def predict_overlap(power: np.ndarray, filterbank: Filterbank) -> np.ndarray:
    """Return the probability of overlapped speech in each frame of `power`."""
    (probability,) = run_network(to_network_bands(power, filterbank), "overlap.onnx")
    return _from_network_frames(probability, len(power), filterbank)
