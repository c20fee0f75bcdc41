"""Separating speech from noise, and one talker from the others, by time-frequency masks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..audio import Recording
from ..features.float16 import to_float32
from ..features.masking import split_blocks
from ..features.series import dilate_mask
from ..speaker.identifier import MAX_SHORTLIST_GAP_NATS, Identifier
from ..speaker.overlap import NO_SPEAKER
from ..speaker.separation import compute_hidden_pair_masks, compute_primary_masks
from .result import RecordingResult

_MARGIN_SECONDS = 0.15  # Kept around a segment, for weak onsets and offsets. Set by hand.
_MIN_HIDDEN_LOG_RATIO = -1.0  # Of a second enrolled speaker whom diarization missed. Set by hand.
_BLOCK_FRAMES = 4096  # Converted at a time, to bound memory.


class Separation(NamedTuple):
    """Two waveforms at the analysis rate, which add up to the recording.

    Attributes
    ----------
    speech, noise : ndarray of shape (n_samples,)
    """

    speech: np.ndarray
    noise: np.ndarray


class _TalkerMasks(NamedTuple):
    """One talker's uint8 ratio masks, which replace those that follow from the clusters."""

    values: np.ndarray


def select_clusters(result: RecordingResult, talker: str) -> np.ndarray:
    """Return the clusters that separation keeps for `talker`.

    A cluster that never speaks alone cannot be verified, so it goes to its best match. If `talker` then has no
    cluster, they get the most similar unlabeled one of these, unless its likelihood ratios exclude them.
    """
    clusters = result.talker_clusters.get(talker, np.zeros(0, int))
    labels = [str(label) for label in result.speaker_labels]
    if result.log_ratios is None or result.diarization is None or talker not in labels:
        return clusters
    gaps = result.log_ratios.max(axis=1) - result.log_ratios[:, labels.index(talker)]
    is_unverified = np.array([not (result.diarization.alone(i) & result.is_speech).any() for i in range(len(gaps))])
    clusters = np.union1d(clusters, np.flatnonzero(is_unverified & (gaps == 0)))
    is_unlabeled = result.speaker_indices == NO_SPEAKER
    candidates = np.flatnonzero(is_unverified & is_unlabeled & (gaps < MAX_SHORTLIST_GAP_NATS))
    return clusters if len(clusters) else candidates[np.argsort(gaps[candidates])[:1]]


def split_overlaps(result: RecordingResult, identifier: Identifier | None, talker: str | None) -> Any:
    """Return `compute_primary_masks` for a diarized result, with the enrolled speech of each cluster's best match.

    If a cluster matches both `talker` and another speaker, it gets the speech of `talker`. If diarization missed
    the second of two enrolled speakers, the result is a `_TalkerMasks`.
    """
    if (masks := _split_hidden_pair(result, identifier, talker)) is not None:
        return _TalkerMasks(masks)
    if result.diarization is None:
        return None
    enrolled_power = {}
    if identifier is not None and result.log_ratios is not None:
        labels = [str(label) for label in result.speaker_labels]
        speakers = np.unique(result.log_ratios.argmax(axis=1)).tolist()
        for speaker in speakers + [index for index, label in enumerate(labels) if label == talker]:
            for cluster in select_clusters(result, labels[speaker]).tolist():
                enrolled_power[cluster] = identifier.decode_speaker(speaker)
    return compute_primary_masks(result.features, result.diarization, result.is_speech, enrolled_power)


def _split_hidden_pair(result: RecordingResult, identifier: Identifier | None, talker: str | None) -> Any:
    """Return the masks of `talker` if the only cluster is their overlap with another enrolled speaker, else None."""
    if identifier is None or result.log_ratios is None or len(result.log_ratios) != 1:
        return None
    labels = [str(label) for label in result.speaker_labels]
    pair = np.argsort(-result.log_ratios[0])[:2].tolist()
    pair = [index for index in pair if result.log_ratios[0, index] >= _MIN_HIDDEN_LOG_RATIO]
    if len(pair) < 2 or talker not in (labels[index] for index in pair) or result.features.in_spans is not None:
        return None
    pair.sort(key=lambda index: labels[index] != talker)
    return compute_hidden_pair_masks(result.features, result.is_speech, list(map(identifier.decode_speaker, pair)))


def _compute_masks(result: RecordingResult, talker: str | None, primary_masks: Any) -> np.ndarray:
    """Return the ratio mask of `talker`, or of all speech if that is None, as uint8."""
    if isinstance(primary_masks, _TalkerMasks):
        return primary_masks.values
    features = result.features
    clusters = None if talker is None else select_clusters(result, talker)
    is_kept = result.is_speech if clusters is None else result.get_speech_mask(clusters)
    if features.in_spans is None:
        margin = features.filterbank.seconds_to_frames(_MARGIN_SECONDS)
        is_kept = is_kept | (dilate_mask(is_kept, margin) & ~result.is_speech)
    masks = np.zeros(features.mask.shape, np.uint8)
    for indices in np.array_split(np.flatnonzero(is_kept), len(masks) // _BLOCK_FRAMES + 1):
        masks[indices] = np.rint(255 * to_float32(features.mask[indices]))
    if clusters is not None and result.diarization is not None and primary_masks is not None:
        is_primary, is_secondary = np.isin(result.diarization.clusters, clusters).T
        is_shared = (is_primary != is_secondary) & (result.diarization.clusters[:, 1] != NO_SPEAKER)
        shares = np.where(is_primary[is_shared, None], primary_masks[is_shared], 255 - primary_masks[is_shared])
        masks[is_shared] = np.rint(masks[is_shared] * (shares / np.float32(255)))
    return masks


def iter_separated(
    recording: Recording,
    result: RecordingResult,
    talker: str | None = None,
    primary_masks: np.ndarray | None = None,
    sample_rate: int | None = None,
) -> Iterator[Separation]:
    """Yield blocks of the speech of `talker`, or of all speech, and of the residual. See `split_overlaps`."""
    filterbank = result.features.filterbank
    assert filterbank.front_end is not None
    to_bins = filterbank.weights.T / 255  # The masks are uint8.
    to_bins[:, :2] = 0  # A DC offset is not speech.
    masks = _compute_masks(result, talker, primary_masks)
    for speech, noise in split_blocks(recording, masks, to_bins, filterbank.front_end, sample_rate):
        yield Separation(speech, noise)
