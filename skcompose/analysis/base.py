"""The methods that `Analyzer`, `Diarizer` and `SpeechFinder` share."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._parallel import limit_blas_threads, map_parallel
from ..audio import Recording
from ..audio.channels import select_channel
from ..audio.recording import as_recordings, has_stream
from ..audio.waveform import iter_excerpts, read_native_rate, stream_blocks
from .clips import Clip, Cutter
from .inspection import Inspection, build_inspection
from .pipeline import PipelineConfig, analyze_channels
from .report import Report, Turn
from .reporting import build_report
from .result import RecordingResult, is_stranger_label
from .separation import Separation, iter_separated, split_overlaps
from .stream import Stream


def resolve_talker(speaker: Any, config: PipelineConfig) -> str:
    """Return the `Turn.talker` that the argument `speaker` refers to."""
    labels = config.speaker_labels
    if speaker in labels:
        return str(labels[labels.index(speaker)])
    if config.diarize and is_stranger_label(speaker):
        return str(speaker)
    if labels:
        raise ValueError(f"speaker={speaker!r} is not enrolled. The speakers are {labels}.")
    if config.diarize:
        raise ValueError(f"speaker={speaker!r} is no talker of a Diarizer's, which are 'stranger-1' and so on.")
    raise ValueError(f"speaker={speaker!r} is not enrolled: nobody is.")


def _separate_channels(
    recording: Recording,
    results: Sequence[RecordingResult],
    talker: str | None,
    primary_masks: Sequence[np.ndarray | None],
) -> Iterator[Separation]:
    """Separate each channel by its own result, and yield the sums over the channels."""
    channels = [
        iter_separated(select_channel(recording, result.channel), result, talker, masks)
        for result, masks in zip(results, primary_masks, strict=True)
    ]
    for blocks in zip(*channels, strict=True):
        yield Separation(*np.sum(blocks, axis=0))


def _read_clips(
    recording: Recording, result: RecordingResult, turns: Sequence[Turn], *, rate: int, denoise: bool
) -> Iterator[Clip]:
    """Yield the clip of each of `turns`, from the channel of `result`."""
    recording = select_channel(recording, result.channel)
    blocks: Iterator[np.ndarray]
    if denoise:
        blocks = (block.speech for block in iter_separated(recording, result, sample_rate=rate))
    else:
        blocks = stream_blocks(recording, rate)
    spans = [(round(turn.start * rate), round(turn.end * rate)) for turn in turns]
    for turn, samples in zip(turns, iter_excerpts(blocks, spans), strict=True):
        yield Clip(turn, samples, rate)


class AnalysisMixin:
    """Reports, inspection, separation, clips and streams, for the configuration that `_build_config` returns."""

    def _build_config(self) -> PipelineConfig:
        """Validate the parameters, and return the pipeline's configuration."""
        raise NotImplementedError

    def analyze(self, X: Any) -> list[Report]:
        """Analyse each recording.

        Parameters
        ----------
        X : sequence of n_recordings
            Paths, file objects, arrays or `Recording` objects.

        Returns
        -------
        list of Report
        """
        return self._map_recordings(self._analyze_recording, X)

    def inspect(self, X: Any) -> list[Inspection]:
        """Analyse each recording, and keep its spectrogram, frame SNR, speaker activity and probability of speech.

        Parameters
        ----------
        X : sequence of n_recordings
            Paths, file objects, arrays or `Recording` objects.

        Returns
        -------
        list of Inspection
        """
        return self._map_recordings(self._inspect_recording, X)

    def separate(self, X: Any, speaker: Any = None) -> list[Separation]:
        """Separate the speech of each recording from its noise, with the speech network's mask.

        Parameters
        ----------
        X : sequence of n_recordings
            Paths, file objects, arrays or `Recording` objects.
        speaker : label or str, optional
            An enrolled label, or a stranger's `Turn.talker`. The speech is then theirs alone, and other talkers
            count as noise.

        Returns
        -------
        list of Separation
            The ``(speech, noise)`` waveforms.
        """
        return self._map_recordings(partial(self._separate_recording, speaker=speaker), X)

    def separate_blocks(self, recording: Any, speaker: Any = None) -> tuple[Report, Iterator[Separation]]:
        """Separate one recording ten seconds at a time, so that hours need little memory.

        Parameters
        ----------
        recording : path, file object, array or Recording
        speaker : label or str, optional
            As for `separate`.

        Returns
        -------
        report : Report
        blocks : iterator of Separation
        """
        (recording,) = as_recordings([recording])
        config = self._build_config()
        talker = None if speaker is None else resolve_talker(speaker, config)
        with limit_blas_threads():
            results = analyze_channels(recording, config, keep_mask=True)
            masks = [None if talker is None else split_overlaps(part, config.identifier, talker) for part in results]
            return build_report(*results), _separate_channels(recording, results, talker, masks)

    def separate_talkers(self, recording: Any) -> tuple[Report, dict[str, Iterator[Separation]]]:
        """Separate every talker of one recording, from one analysis.

        Parameters
        ----------
        recording : path, file object, array or Recording

        Returns
        -------
        report : Report
        blocks : dict
            For each of `Report.talkers`, an iterator as from `separate_blocks`.
        """
        (recording,) = as_recordings([recording])
        config = self._build_config()
        with limit_blas_threads():
            results = analyze_channels(recording, config, keep_mask=True)
            masks = [split_overlaps(result, config.identifier, None) for result in results]
            report = build_report(*results)
        return report, {talker: _separate_channels(recording, results, talker, masks) for talker in report.talkers}

    def cut(
        self,
        recording: Any,
        *,
        min_duration: float = Cutter.min_duration,
        max_duration: float = Cutter.max_duration,
        max_pause: float = Cutter.max_pause,
        padding: float = Cutter.padding,
        speaker: Any = None,
        min_snr: float | None = None,
        denoise: bool = False,
    ) -> Iterator[Clip]:
        """Cut one recording into clips of speech, in mono at its own sample rate.

        From an `Analyzer` or a `Diarizer` each clip holds one talker, and speech that overlaps is left out.
        With ``channels="separate"`` a clip comes from its own channel, and other channels may overlap it.

        Parameters
        ----------
        recording : path, file object, array or Recording
        min_duration, max_duration : float, default=1.0 and 15.0
            Of a clip with its padding, in seconds. Shorter speech is dropped. Longer speech is split at its longest
            pauses, or where it is quietest.
        max_pause : float, default=1.0
            A longer pause always ends a clip.
        padding : float, default=0.1
            Seconds added to both ends, up to halfway to the next speech.
        speaker : label or str, optional
            Keep this one's clips alone, as for `separate`.
        min_snr : float, optional
            Drop the clips that were recorded at a lower SNR, in decibels.
        denoise : bool, default=False
            Remove the noise, as `separate` does.

        Yields
        ------
        Clip
            In order of time.
        """
        cutter = Cutter(min_duration, max_duration, max_pause, padding, min_snr)
        (recording,) = as_recordings([recording])
        config = self._build_config()
        config = replace(config, segmenter=replace(config.segmenter, padding=0))
        talker = None if speaker is None else resolve_talker(speaker, config)
        with limit_blas_threads():
            results = analyze_channels(recording, config, keep_mask=denoise)
            turns = [cutter.find_clips(result, talker) for result in results]
        rate = read_native_rate(recording, config.sample_rate)
        clips = map(partial(_read_clips, recording, rate=rate, denoise=denoise), results, turns)
        yield from heapq.merge(*clips, key=lambda clip: clip.turn.start)

    def stream(self, sample_rate: float) -> Stream:
        """Start the analysis of live audio, which returns each turn within 5 s of its end.

        Parameters
        ----------
        sample_rate : float
            Of the samples that will be pushed, in hertz.

        Returns
        -------
        Stream
        """
        return Stream(self._build_config(), sample_rate)

    def _map_recordings(self, function: Callable[[Recording], Any], X: Any) -> list[Any]:
        n_jobs = self._build_config().n_jobs  # This validates the parameters before any work.
        recordings = as_recordings(X)
        return map_parallel(function, recordings, n_jobs, local=has_stream(recordings))

    def _analyze_recording(self, recording: Recording) -> Report:
        return build_report(*analyze_channels(recording, self._build_config()))

    def _inspect_recording(self, recording: Recording) -> Inspection:
        return build_inspection(*analyze_channels(recording, self._build_config(), keep_power=True))

    def _separate_recording(self, recording: Recording, speaker: Any) -> Separation:
        speech, noise = zip(*self.separate_blocks(recording, speaker)[1], strict=True)
        return Separation(np.concatenate(speech), np.concatenate(noise))


@dataclass(frozen=True)
class PipelineRunner(AnalysisMixin):
    """Runs a fixed configuration. Commands without a model use it, because it does not import scikit-learn."""

    config: PipelineConfig

    @property
    def sample_rate(self) -> int:
        return self.config.sample_rate

    def _build_config(self) -> PipelineConfig:
        return self.config
