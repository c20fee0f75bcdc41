"""The speech of an enrollment recording, with pauses removed and noise attenuated."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..audio.mixing import spans_to_mask
from ..features.band_power import BandPower, MaskedPower
from ..features.series import POWER_FLOOR, dilate_mask, smooth_frames
from ..neural.speech import CONTEXT_FRAMES, FRONT_END, can_detect_speech
from .segments import Segmenter
from .vad import run_vad

# These values were set by hand.
_DYNAMIC_RANGE_DB = 35.0  # Frames further below the speech level are pauses.
_MIN_DETECTABLE_SECONDS = 0.25  # The network may find no speech in a shorter recording.
_MIN_ACTIVE_RATIO = 10**-2.5  # Of the 95th percentile of frame power. Frames above it determine the speech level.
_SMOOTHING_SECONDS = 0.075  # Bridges the closure of a stop consonant.
_MARGIN_SECONDS = 0.2  # Around a segment, to keep its weak onset and offset.
_RESIDUAL_NOISE_RATIO = 10**-3.2  # Noise is attenuated only to this ratio, because masking distorts clean speech.
_MIN_DETECTED_FRACTION = 0.2  # Of the user's spans. If the network detects less, the spans are used as they are.


def select_loud_frames(frames: BandPower, range_db: float) -> np.ndarray:
    """Return the power of the frames within `range_db` of the speech level, divided by that level."""
    power = frames.span_power
    if not len(power):
        return power
    energy = power.mean(axis=1, dtype=np.float64)
    level = float(energy[energy >= np.quantile(energy, 0.95) * _MIN_ACTIVE_RATIO].mean())
    smoothed = smooth_frames(energy, frames.filterbank.seconds_to_frames(_SMOOTHING_SECONDS))
    # Pauses characterize the room and not the speaker, so a high noise floor raises the threshold.
    threshold = min(max(level * 10 ** (-range_db / 10), 1.5 * np.quantile(smoothed, 0.03)), 0.05 * level)
    return power[smoothed >= min(threshold, smoothed.max())] / np.float32(level)


def denoise_frames(frames: MaskedPower, range_db: float = _DYNAMIC_RANGE_DB) -> np.ndarray:
    """Attenuate the noise by the mask, and apply `select_loud_frames`."""
    selection = slice(None) if frames.in_spans is None else frames.in_spans
    speech = frames.power * frames.mask
    noise = frames.power - speech
    noise_gain = min(_RESIDUAL_NOISE_RATIO * speech[selection].sum() / (noise[selection].sum() + POWER_FLOOR), 1)
    return select_loud_frames(replace(frames, power=speech + np.float32(noise_gain) * noise + POWER_FLOOR), range_db)


def run_vad_on_spans(frames: BandPower) -> MaskedPower:
    """Apply `run_vad` only to the user's spans and their context, if there are any: they may be a minute in hours."""
    if frames.in_spans is not None and frames.in_spans.any():
        context = frames.filterbank.seconds_to_frames(CONTEXT_FRAMES * FRONT_END.hop)
        frames = frames.select_frames(dilate_mask(frames.in_spans, context))
    return run_vad(frames)


def extract_clean_speech(frames: BandPower, range_db: float = _DYNAMIC_RANGE_DB) -> np.ndarray:
    """Return `denoise_frames` of the detected speech, which may have no rows."""
    filterbank, timeline = frames.filterbank, frames.timeline
    if not can_detect_speech(filterbank):
        return select_loud_frames(frames, range_db)
    masked = run_vad_on_spans(frames)
    segments = Segmenter().find_segments(timeline, masked.frame_indices, masked.speech_probability)
    is_speech = spans_to_mask(timeline.frames_to_time(masked.frame_indices), segments)
    in_spans = np.ones(len(masked), bool) if masked.in_spans is None else masked.in_spans
    is_assumed_speech = (
        frames.in_spans is not None or filterbank.front_end is None or timeline.duration < _MIN_DETECTABLE_SECONDS
    )
    if is_assumed_speech and is_speech[in_spans].sum() < _MIN_DETECTED_FRACTION * in_spans.sum():
        return select_loud_frames(frames, range_db)
    is_kept = dilate_mask(is_speech, filterbank.seconds_to_frames(_MARGIN_SECONDS)) & in_spans
    return denoise_frames(replace(masked, in_spans=is_kept), range_db)


def find_speech_spans(frames: BandPower) -> np.ndarray:
    """Return the (start, end) seconds of speech: the user's spans, or else the detected segments."""
    timeline = frames.timeline
    if timeline.spans is not None:
        return np.array(timeline.spans, float).reshape(-1, 2).clip(0, timeline.duration)
    return Segmenter().find_segments(timeline, frames.frame_indices, run_vad(frames).speech_probability)
