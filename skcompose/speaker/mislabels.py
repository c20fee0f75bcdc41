"""Finding enrollment clips whose embedding is closer to another enrolled speaker."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..audio import Recording
from ..audio.mixing import spans_to_mask
from ..features.band_power import BandPower
from ..features.filterbank import Filterbank
from ..features.series import l2_normalize
from ..features.training_sets import map_band_power
from ..neural.speaker import compute_centroid, embed_clip, split_clips
from ..speech.clean import run_vad_on_spans

# These values were set by hand, for the bundled speaker network.
_MIN_SPEECH_SECONDS = 1.5  # Shorter clips are not checked.
_MAX_EMBEDDING_COUNT = 3  # Per labeled clip.
_MIN_OTHER_COSINE = 0.5  # With another speaker's centroid, for a clip to be reported.
_COSINE_MARGIN = 0.15  # By which that must exceed the cosine with the labeled speaker's other clips.
_DEFAULT_TARGET_COSINE = 0.6  # Replaces the latter if the speaker has no other clip.


class MislabeledClip(NamedTuple):
    recording: Recording
    span: tuple[float, float] | None
    label: Any
    nearest_label: Any


def _embed_spans(frames: BandPower) -> list[tuple[Any, np.ndarray]]:
    """Return each span that has enough speech, with its embedding. A recording without spans is the span None."""
    masked = run_vad_on_spans(frames)
    filterbank, times = masked.filterbank, masked.timeline.frames_to_time(masked.frame_indices)
    embeddings = []
    for span in masked.timeline.spans or [None]:
        indices = np.flatnonzero((masked.speech_probability >= 0.5) & (span is None or spans_to_mask(times, [span])))
        if len(indices) >= filterbank.seconds_to_frames(_MIN_SPEECH_SECONDS):
            clips = map(masked.select_frames, split_clips(indices, filterbank, _MAX_EMBEDDING_COUNT))
            embeddings.append((span, compute_centroid(embed_clip(clip.power, clip.mask, filterbank) for clip in clips)))
    return embeddings


def find_mislabeled_clips(
    recordings: Sequence[Recording], labels: Sequence[Any], filterbank: Filterbank, n_jobs: int | None
) -> list[MislabeledClip]:
    """Compare each clip with every speaker's centroid, leaving the clip itself out."""
    if len(set(labels)) < 2:
        return []
    embedded = zip(recordings, labels, map_band_power(recordings, filterbank, _embed_spans, n_jobs), strict=True)
    clips = [(recording, span, label, vector) for recording, label, spans in embedded for span, vector in spans]
    if not clips:
        return []
    speakers, indices, counts = np.unique([clip[2] for clip in clips], return_inverse=True, return_counts=True)
    vectors = np.array([clip[3] for clip in clips])
    sums = np.zeros((len(speakers), vectors.shape[1]))
    np.add.at(sums, indices, vectors)
    target_cosines = np.sum(vectors * l2_normalize(sums[indices] - vectors), axis=1)
    target_cosines[counts[indices] == 1] = _DEFAULT_TARGET_COSINE
    cosines = vectors @ l2_normalize(sums).T
    cosines[np.arange(len(indices)), indices] = -1
    suspects = np.flatnonzero(cosines.max(axis=1) > np.maximum(target_cosines + _COSINE_MARGIN, _MIN_OTHER_COSINE))
    return [MislabeledClip(*clips[i][:3], speakers.tolist()[cosines[i].argmax()]) for i in suspects]
