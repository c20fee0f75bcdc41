"""Separating two overlapping speakers: by a sparse code on their exemplars, and by a model trained on their speech."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..coding.dictionary import add_context, compute_l1_penalty
from ..features.filterbank import Filterbank, apply_vtlp
from ..features.float16 import decode_float16, encode_float16
from ..features.frame_features import FrameFeatures
from ..features.ragged import subsample_runs
from ..features.series import POWER_FLOOR
from ..neural.speech import can_detect_speech, predict_overlap
from ..solvers import FrameCoder
from .diarization import Diarization
from .overlap import NO_SPEAKER
from .pair_mask import PairMaskEstimator

# These values were set by hand.
_POWER_EXPONENT = 0.4  # Compression keeps the loudest bins from dominating the fit.
_PATCH_OFFSETS_SECONDS = (-0.045, 0, 0.045)
_SPARSITY = 0.05  # See `compute_l1_penalty`.
_MAX_ATOM_COUNT = 2500  # Per speaker and VTLP factor.
_VTLP_FACTORS = (0.97, 1, 1.03)  # They cover pitches that a few seconds of speech lack.
_MASK_EXPONENT = 0.7  # Of power. A softer mask than the Wiener filter has smaller errors.
_BATCH_FRAMES = 4096
_MIN_HIDDEN_OVERLAP_PROBABILITY = 0.25  # Two readers have a mean of 0.3 to 0.95, and one about 0.01.
_MIN_TRAINED_OVERLAP_SECONDS = 2.0  # A shorter overlap does not justify the seconds that `PairMaskEstimator` takes.
_MIN_TRAINING_SECONDS = 10.0  # Of each speaker. With 7.5 s, it was no better than a sparse code of 37 s.


def compute_ratio_mask(mixture: np.ndarray, sources: list[np.ndarray], filterbank: Filterbank) -> np.ndarray:
    """Return the fraction of the power `mixture` that belongs to the first of two speakers, given their power."""
    first, second = (encode_float16(power).tobytes() for power in sources)
    if first > second:  # One order for both speakers, so that their masks add up to one.
        return 1 - compute_ratio_mask(mixture, sources[::-1], filterbank)
    coded = _compute_coded_mask(mixture, sources, filterbank)
    overlap_seconds, source_seconds = np.multiply([len(mixture), min(map(len, sources))], filterbank.hop_seconds)
    if overlap_seconds < _MIN_TRAINED_OVERLAP_SECONDS or source_seconds < _MIN_TRAINING_SECONDS:
        return coded
    # The trained mask is better within a session, and the mean is more robust to another session.
    return (coded + _train_pair(first, second, filterbank).estimate_mask(mixture)) / 2


@lru_cache(maxsize=2)  # Training takes seconds, and each of a pair is usually separated in turn.
def _train_pair(first: bytes, second: bytes, filterbank: Filterbank) -> PairMaskEstimator:
    magnitudes = (np.frombuffer(source, np.float16).reshape(-1, len(filterbank)) for source in (first, second))
    return PairMaskEstimator(list(map(decode_float16, magnitudes)), filterbank)


def _compute_coded_mask(mixture: np.ndarray, sources: list[np.ndarray], filterbank: Filterbank) -> np.ndarray:
    offsets = np.rint(np.divide(_PATCH_OFFSETS_SECONDS, filterbank.hop_seconds)).astype(int)
    mixture = mixture / (mixture.mean() + 1e-30)
    weights = (mixture.mean(axis=0) + 1e-4) ** (-_POWER_EXPONENT / 2)
    sources = [np.concatenate([apply_vtlp(power, filterbank, factor) for factor in _VTLP_FACTORS]) for power in sources]
    X, *blocks = (
        add_context((power + POWER_FLOOR) ** _POWER_EXPONENT * weights, offsets) for power in [mixture, *sources]
    )
    atoms = np.concatenate(blocks)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    code = FrameCoder(atoms, compute_l1_penalty(_SPARSITY, atoms.sum(axis=1)), tol=1e-2).code(X)
    split = len(sources[0])
    estimates = []
    for reconstruction in (code[:, :split] @ atoms[:split], code[:, split:] @ atoms[split:]):
        patches = reconstruction.reshape(len(X), len(offsets), -1)
        indices = np.arange(len(X))
        level = sum(patches[:, i].take(indices - offset, axis=0, mode="clip") for i, offset in enumerate(offsets))
        estimates.append(level ** (_MASK_EXPONENT / _POWER_EXPONENT) + 1e-20)
    return estimates[0] / (estimates[0] + estimates[1])


def compute_hidden_pair_masks(
    features: FrameFeatures, is_speech: np.ndarray, sources: list[np.ndarray]
) -> np.ndarray | None:
    """Return the uint8 ratio mask of the first of two enrolled `sources`, or None unless the speech is overlapped.

    This serves a recording in which diarization found one speaker, for example because the speech network took part
    of the other for noise. The network's mask is then too strong, so its square root is used.
    """
    filterbank = features.filterbank
    indices = np.flatnonzero(is_speech)
    if not (len(indices) and can_detect_speech(filterbank)):
        return None
    batches = np.array_split(indices, -(-len(indices) // _BATCH_FRAMES))
    overlap = np.concatenate([predict_overlap(features.decode_frames(x).power, filterbank) for x in batches])
    if overlap.mean() < _MIN_HIDDEN_OVERLAP_PROBABILITY:
        return None
    sources = [subsample_runs(power / power.mean(), _MAX_ATOM_COUNT, filterbank) for power in sources]
    masks = np.zeros((len(features), len(filterbank)), np.uint8)
    for batch in batches:
        frames = features.decode_frames(batch)
        speech_mask = np.sqrt(frames.mask)
        masks[batch] = np.rint(255 * speech_mask * compute_ratio_mask(frames.power * speech_mask, sources, filterbank))
    return masks


def compute_primary_masks(
    features: FrameFeatures, diarization: Diarization, is_speech: np.ndarray, enrolled_power: dict[int, np.ndarray]
) -> np.ndarray:
    """Return the fraction of the speech power that belongs to each frame's primary cluster, as uint8.

    A cluster's atoms come from its non-overlapped speech in the recording, and from its entry in `enrolled_power`.
    """
    filterbank = features.filterbank
    masks = np.full((len(features), len(filterbank)), 255, np.uint8)

    def decode_speech(frame_indices: np.ndarray) -> np.ndarray:
        frames = features.decode_frames(frame_indices)
        return frames.power * frames.mask

    def collect_exemplars(cluster: int) -> np.ndarray:
        indices = subsample_runs(np.flatnonzero(diarization.alone(cluster) & is_speech), _MAX_ATOM_COUNT, filterbank)
        parts = [decode_speech(indices)] if len(indices) else []
        parts += [enrolled_power[cluster]] if cluster in enrolled_power else []
        parts = [part / (part.mean() + 1e-30) for part in parts] or [np.zeros((0, len(filterbank)), np.float32)]
        return subsample_runs(np.concatenate(parts), _MAX_ATOM_COUNT, filterbank)

    overlap_indices = np.flatnonzero(diarization.clusters[:, 1] != NO_SPEAKER)
    pairs = np.sort(diarization.clusters[overlap_indices])
    for pair in np.unique(pairs, axis=0).tolist():
        indices = overlap_indices[(pairs == pair).all(axis=1)]
        sources = [collect_exemplars(cluster) for cluster in pair]
        if not all(map(len, sources)):  # One cluster has no exemplars, so each gets half.
            masks[indices] = 128
            continue
        for batch in np.array_split(indices, -(-len(indices) // _BATCH_FRAMES)):
            mask = compute_ratio_mask(decode_speech(batch), sources, filterbank)
            masks[batch] = np.rint(255 * np.where(diarization.clusters[batch, :1] == pair[0], mask, 1 - mask))
    return masks
