"""The noise estimate of one noise segment, from its speech probability and ratio mask."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..features.band_power import MaskedPower
from ..features.filterbank import find_usable_bands, pool_bands
from ..features.noisy_segment import NoisySegment
from ..features.series import POWER_FLOOR, power_to_db
from .segments import find_candidates, find_pauses

if TYPE_CHECKING:
    from .noise_bank import NoiseBank

# These values were set by hand.
_MIN_PAUSE_SECONDS = 0.25  # Needed for a noise estimate from the pauses.
_MIN_GATING_DB = 5.0  # A pause this far below the noise during speech, in every band, was faded, gated or muted.
_FALLBACK_QUANTILE = 0.3  # Of the mean mask. The frames below it replace missing pauses.
_MIN_SPEECH_PROBABILITY = 1e-4  # A floor, so that a recording without speech still has a best match.


def find_background(frames: MaskedPower) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of the frames that represent the noise, and the noise power in them.

    These are the pauses. If there are too few, they are the frames with the least speech, with that speech masked out.
    """
    is_pause = find_pauses(frames)
    noise = (1 - frames.mask) * frames.power + POWER_FLOOR
    is_background = is_pause
    if not is_pause.all():
        noise_in_speech = np.median(pool_bands(noise[~is_pause]), axis=0)
        is_gated = power_to_db(pool_bands(frames.power) / noise_in_speech).max(axis=1) <= -_MIN_GATING_DB
        is_background = is_pause & ~is_gated
    if is_background.sum() >= min(frames.filterbank.seconds_to_frames(_MIN_PAUSE_SECONDS), len(frames)):
        return is_background, frames.power[is_background]
    mean_mask = np.where(is_pause, 1, frames.mask.mean(axis=1))  # Keeps the gated pauses excluded.
    is_background = mean_mask <= np.quantile(mean_mask[~is_pause], _FALLBACK_QUANTILE)
    return is_background, noise[is_background]


def estimate_noise(
    frames: MaskedPower, usable_bands: np.ndarray, noise_bank: NoiseBank | None, is_candidate: np.ndarray | None = None
) -> NoisySegment:
    """Prepare a noise segment for scoring against speakers whose enrollments cover `usable_bands`.

    By default, `is_candidate` marks the user's spans, or else every frame that may contain speech.
    """
    usable_bands = find_usable_bands(frames.power, frames.filterbank) & usable_bands
    probability = frames.speech_probability if frames.in_spans is None else frames.in_spans.astype(np.float32)
    if is_candidate is None:
        is_candidate = find_candidates(probability, frames.filterbank) if frames.in_spans is None else frames.in_spans
    is_background, noise = find_background(frames)
    if noise_bank is not None:
        noise = np.concatenate([noise, noise_bank.find_similar_frames(noise, usable_bands)])
    probability = np.maximum(probability, _MIN_SPEECH_PROBABILITY)
    return NoisySegment(frames, usable_bands, probability, is_candidate, is_background, noise)
