"""The analysis of one recording: frame features, speech segments, diarization, then speaker and noise labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._rules import N_JOBS, require_integer, require_one_of
from ..audio import Recording, load
from ..audio.channels import list_channels, select_channel
from ..features.filterbank import SAMPLE_RATE_RULE, Filterbank, get_audio_filterbank
from ..features.frame_features import FrameFeatures
from ..speaker.clustering import Clustering
from ..speaker.diarization import Diarization, diarize
from ..speaker.identifier import Identifier
from ..speaker.multichannel import allocate_speakers, get_clustering
from ..speaker.naming import Namer
from ..speaker.pretrained import EMBEDDING, Embedding, Pretrained
from ..speech.crosstalk import remove_background_voices, remove_crosstalk
from ..speech.extraction import extract_features
from ..speech.noise_bank import UNKNOWN_NOISE, NoiseBank
from ..speech.segments import SEGMENTER_RULES, Segmenter
from .result import RecordingResult

PARAMETER_RULES = SEGMENTER_RULES | {
    "n_speakers": require_integer(1).as_optional(),
    "embedding": EMBEDDING,
    "sample_rate": SAMPLE_RATE_RULE,
    "n_jobs": N_JOBS,
    "channels": require_one_of("mix", "separate"),
}


@dataclass(frozen=True)
class PipelineConfig:
    """The stages of an analysis. Speakers are identified only with an `identifier`, and noises with a `noise_bank`."""

    filterbank: Filterbank
    segmenter: Segmenter
    n_jobs: int | None = None
    diarize: bool = True
    n_speakers: int | None = None
    pretrained: Pretrained | None = None
    identifier: Identifier | None = None
    speaker_labels: Sequence[Any] = ()
    min_confidence: float = 1.0  # Below it, a cluster gets no speaker label.
    noise_bank: NoiseBank | None = None
    noise_labels: Sequence[Any] = ()
    channels: str = "mix"

    @property
    def sample_rate(self) -> int:
        assert self.filterbank.front_end is not None
        return self.filterbank.front_end.sample_rate

    @classmethod
    def from_parameters(
        cls,
        *,
        sample_rate: int = 16000,
        n_jobs: int | None = None,
        diarize: bool = True,
        n_speakers: int | None = None,
        embedding: Embedding | None = None,
        channels: str = "mix",
        **segmenter_parameters: float,
    ) -> PipelineConfig:
        """Validate the parameters of a `Diarizer`, or with ``diarize=False`` those of a `SpeechFinder`."""
        values = {"n_jobs": n_jobs, "n_speakers": n_speakers, "embedding": embedding, "channels": channels}
        for name, value in values.items():
            PARAMETER_RULES[name].check_value(name, value)
        filterbank, segmenter = get_audio_filterbank(sample_rate), Segmenter(**segmenter_parameters)
        return cls(
            filterbank,
            segmenter,
            n_jobs,
            diarize,
            n_speakers,
            Pretrained.from_function(embedding, sample_rate),
            channels=channels,
        )


def run_pipeline(
    recording: Recording, config: PipelineConfig, *, keep_power: bool = False, keep_mask: bool = False
) -> RecordingResult:
    """Analyze `recording` in mono. `keep_power` and `keep_mask` keep those spectra even if no stage needs them."""
    (result,) = analyze_channels(recording, replace(config, channels="mix"), keep_power=keep_power, keep_mask=keep_mask)
    return result


def analyze_channels(
    recording: Recording, config: PipelineConfig, *, keep_power: bool = False, keep_mask: bool = False
) -> list[RecordingResult]:
    """Return the result of each channel of `recording`, or the single one of its downmix."""
    channels = detect_speech(recording, config, keep_power=keep_power, keep_mask=keep_mask)
    diarizations: Sequence[Diarization | None] = [None] * len(channels)
    if config.diarize:
        diarizations = _diarize_channels(channels, config)

    results: list[RecordingResult] = []
    for channel, diarization in zip(channels, diarizations, strict=True):
        log_ratios = None
        if config.identifier is not None and diarization is not None:
            namer = Namer(config.identifier, channel.features, channel.waveform, config.n_jobs)
            diarization = namer.split(diarization)
            log_ratios = namer.log_ratios(diarization)
        result = RecordingResult(
            name=str(recording.name),
            features=channel.features,
            segments=channel.segments,
            is_speech=channel.is_speech,
            diarization=diarization,
            log_ratios=log_ratios,
            speaker_labels=config.speaker_labels,
            min_confidence=config.min_confidence,
            noise_indices=classify_noise(channel.features, config.noise_bank),
            noise_labels=config.noise_labels,
            channel=channel.number,
            stranger_offset=sum(previous.stranger_count for previous in results),
        )
        results.append(result)
    return results


class ChannelSpeech(NamedTuple):
    """The speech that is detected in one channel, or in a downmix."""

    number: int | None  # Counted from 1. None for a downmix.
    features: FrameFeatures
    segments: np.ndarray
    is_speech: np.ndarray
    waveform: np.ndarray | None  # Only for a pretrained embedding.
    clustering: Clustering

    def diarize_speech(self, config: PipelineConfig, n_speakers: int | None = None) -> Diarization:
        is_core = _remove_padding(self.features, self.is_speech, config.segmenter)
        return diarize(
            self.features, is_core, self.clustering, n_speakers, config.pretrained, self.waveform, config.n_jobs
        )


def _diarize_channels(channels: Sequence[ChannelSpeech], config: PipelineConfig) -> list[Diarization]:
    """Diarize each channel by itself. `config.n_speakers` is the total over all channels."""
    if len(channels) == 1:
        return [channels[0].diarize_speech(config, config.n_speakers)]
    diarizations = [channel.diarize_speech(config) for channel in channels]
    if config.n_speakers is None:
        return diarizations
    counts = allocate_speakers(diarizations, config.n_speakers).tolist()
    return [channel.diarize_speech(config, count) for channel, count in zip(channels, counts, strict=True)]


def detect_speech(
    recording: Recording, config: PipelineConfig, *, keep_power: bool = False, keep_mask: bool = False
) -> list[ChannelSpeech]:
    """Extract the features and the speech segments of each channel, or of the downmix."""
    numbers: Sequence[int | None] = [None]
    if config.channels == "separate":
        numbers = list_channels(recording, config.sample_rate)
    if config.diarize or config.noise_bank is not None or len(numbers) > 1:
        keep_power = keep_mask = True
    sources = [select_channel(recording, number) for number in numbers]
    all_features = [
        extract_features(source, config.filterbank, config.n_jobs, keep_power=keep_power, keep_mask=keep_mask)
        for source in sources
    ]
    if len(numbers) > 1:
        all_features = [remove_background_voices(_restrict_to_spans(part)) for part in remove_crosstalk(all_features)]
    channels = []
    for number, source, features in zip(numbers, sources, all_features, strict=True):
        waveform = None if config.pretrained is None else load(source, config.pretrained.rate)
        segments, is_speech = config.segmenter.segment_speech(features)
        channels.append(ChannelSpeech(number, features, segments, is_speech, waveform, get_clustering(len(numbers))))
    return channels


def _restrict_to_spans(features: FrameFeatures) -> FrameFeatures:
    """Let the user's spans only limit the detected speech, since they do not state which channel holds it."""
    if features.in_spans is None:
        return features
    probability = features.speech_probability * features.in_spans
    return replace(features, timeline=replace(features.timeline, spans=None), speech_probability=probability)


def _remove_padding(features: FrameFeatures, is_speech: np.ndarray, segmenter: Segmenter) -> np.ndarray:
    """Remove the frames that only `padding` or a long `min_pause` added, since they identify no speaker."""
    unpadded = replace(segmenter, min_pause=Segmenter.min_pause, padding=0)
    is_core = is_speech & unpadded.segment_speech(features)[1]
    return is_core if is_core.any() else is_speech


def classify_noise(features: FrameFeatures, noise_bank: NoiseBank | None) -> np.ndarray:
    """Return each frame's index into `noise_bank`, or `UNKNOWN_NOISE`."""
    if noise_bank is None or not features.is_active.any():
        return np.broadcast_to(np.int32(UNKNOWN_NOISE), len(features))
    indices = [noise_bank.classify_segment(features.decode_segment(i)) for i in range(features.noise_segment_count)]
    return np.repeat(np.array(indices, np.int32), np.diff(features.noise_segment_edges))
