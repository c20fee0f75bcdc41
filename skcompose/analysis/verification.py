"""Speaker verification of pairs of recordings."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._parallel import map_parallel
from ..audio import Recording, load
from ..audio.recording import as_recordings, has_stream
from ..augmentation import load_noises
from ..features.band_power import MaskedPower
from ..features.float16 import encode_float16
from ..speaker.cohort import load_cohort
from ..speaker.diarization import detect_overlap
from ..speaker.enrollment import Enrollment
from ..speaker.fusion import load_calibration
from ..speaker.identifier import Identifier
from ..speaker.pretrained import Embedding, Gallery, PretrainedScorer
from ..speaker.utterance import Utterance
from ..speech.clean import denoise_frames
from ..speech.extraction import extract_features
from .pipeline import PipelineConfig

_MAX_USEFUL_SNR_DB = 25  # A higher SNR makes no better enrollment. Set by hand.


def compare_recordings(
    first: Any, second: Any, embedding: Embedding | None = None, sample_rate: int = 16000, n_jobs: int | None = None
) -> np.ndarray:
    """Return the log-likelihood ratio of each pair, as `SpeakerVerifier.compare` documents it."""
    config = PipelineConfig.from_parameters(embedding=embedding, sample_rate=sample_rate, n_jobs=n_jobs)
    first, second = as_recordings(first), as_recordings(second)
    if len(first) != len(second):
        raise ValueError(f"first and second must have equal lengths; got {len(first)} and {len(second)} recordings.")
    pairs = list(zip(first, second, strict=True))
    return np.array(map_parallel(partial(_compare_pair, config), pairs, n_jobs, local=has_stream(first + second)))


def _compare_pair(config: PipelineConfig, pair: tuple[Recording, Recording]) -> float:
    """Enroll the recording of higher quality, and score the other against it."""
    utterances = [utterance for recording in pair if (utterance := _extract_utterance(recording, config)) is not None]
    if len(utterances) < 2:
        return 0.0
    test, reference = sorted(utterances, key=_estimate_quality)
    frames = MaskedPower.from_parts(reference.clips).normalize_power()
    magnitudes = encode_float16(denoise_frames(replace(frames, in_spans=None)))
    enrollment = Enrollment(config.filterbank, len(magnitudes)).add_speaker(0, [magnitudes])
    scorer = None
    if (pretrained := config.pretrained) is not None and reference.waveform is not None:
        speech = pretrained.select_samples(reference.waveform, frames.timeline, frames.frame_indices)
        gallery = Gallery.from_speech(
            pretrained, speech, 0, load_noises(None, pretrained.rate), np.random.default_rng(0)
        )
        scorer = PretrainedScorer(pretrained, gallery, enrollment.classes)
    return float(Identifier(enrollment, load_cohort(), pretrained=scorer).log_ratios(test, load_calibration())[0])


def _estimate_quality(utterance: Utterance) -> tuple[float, float]:
    return min(utterance.snr, _MAX_USEFUL_SNR_DB) + 10 * np.log10(utterance.seconds), utterance.snr


def _extract_utterance(recording: Recording, config: PipelineConfig) -> Utterance | None:
    features = extract_features(recording, config.filterbank, config.n_jobs)
    if not config.segmenter.segment_speech(features)[1].any():
        recording.warn("no speech is found in it, so it says nothing of who talks")
        return None
    waveform = None if config.pretrained is None else load(recording, config.pretrained.rate)
    return Utterance.from_mask(features, detect_overlap(features, config.n_jobs), features.is_active, waveform)
