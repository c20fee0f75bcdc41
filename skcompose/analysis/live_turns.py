"""Building the turns of one channel of a stream, from the frames that each analysis window commits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..audio import Recording
from ..coding.girish import compute_segmental_snr
from ..speaker.fusion import compute_posteriors
from ..speaker.tracking import DOWNMIX_CLUSTERING, SpeakerTracker
from ..speech.noise_bank import UNKNOWN_NOISE
from .pipeline import ChannelSpeech, PipelineConfig, classify_noise, run_pipeline
from .report import Turn
from .reporting import MAX_PAUSE_SECONDS

# These values were set by hand.
_MAX_IDENTIFIED_SECONDS = 15.0  # Of a talker's first speech, on which they are identified.
_EMBEDDED_CONTEXT_SECONDS = 1.5  # Before the committed frames: the length of an embedding window.
_MIN_CHANGE_SECONDS = 0.2  # A shorter run of frames, as the edge of a hop can leave, does not start a turn.


@dataclass
class _OpenTurn:
    """The sums over a turn that has not ended. Their size does not depend on its duration."""

    start: float
    end: float
    energies: np.ndarray = field(default_factory=lambda: np.zeros((1, 2)))
    noise_counts: Counter[int] = field(default_factory=Counter)
    samples: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))  # Its start, for identification.


@dataclass
class _Talker:
    """What is known about one speaker identifier."""

    samples: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    speaker_index: int | None = None  # Into the enrolled labels.
    posterior: float = 1.0  # Of that speaker, or else of the best match. Without enrollment it stays 1.
    stranger_label: str | None = None


class TurnBuilder:
    """Merges the committed frames of the channel of `speech` into turns. Channels share `stranger_labels`."""

    def __init__(self, config: PipelineConfig, speech: ChannelSpeech, stranger_labels: Iterator[str]) -> None:
        self._config = config
        self._channel = speech.number
        self._stranger_labels = stranger_labels
        clustering = speech.clustering._replace(**DOWNMIX_CLUSTERING) if speech.number is None else speech.clustering
        self._tracker = SpeakerTracker(clustering, config.n_speakers) if config.diarize else None
        self._talkers: dict[int, _Talker] = {}
        self._turn: _OpenTurn | None = None
        self._max_sample_count = round(_MAX_IDENTIFIED_SECONDS * config.sample_rate)

    def add_frames(
        self, speech: ChannelSpeech, frames: slice, offset_seconds: float, waveform: np.ndarray | None
    ) -> Iterator[Turn]:
        """Commit `frames` of a window that starts at `offset_seconds`, and yield the turns that have ended.

        `waveform` holds the window at the analysis rate, and is needed only to identify speakers.
        """
        features = speech.features
        indices = frames.start + np.flatnonzero(speech.is_speech[frames])
        if len(indices):
            clusters, steps, midpoints = self._cluster_frames(speech, indices)
            noise_indices = classify_noise(features, self._config.noise_bank)
            breaks = np.flatnonzero((np.diff(indices) > 1) | (np.diff(clusters) != 0)) + 1
            for run, first in zip(np.split(indices, breaks), [0, *breaks], strict=True):
                start, end = features.timeline.frames_to_segments(run)[0].tolist()
                is_changed = self._turn and self._tracker and self._tracker.open_cluster != clusters[first]
                is_sliver = self._turn and offset_seconds + end - self._turn.end < _MIN_CHANGE_SECONDS
                is_paused = self._turn and offset_seconds + start - self._turn.end >= MAX_PAUSE_SECONDS
                if is_paused or (is_changed and not is_sliver):
                    yield from self.close_turn()
                self._turn = turn = self._turn or _OpenTurn(offset_seconds + start, offset_seconds + start)
                if waveform is not None:
                    span = np.array([max(turn.end - offset_seconds, 0), end]) * self._config.sample_rate
                    turn.samples = self._append_samples(turn.samples, waveform[slice(*span.round().astype(int))])
                turn.end = offset_seconds + end
                turn.energies += features.energies[run].sum(axis=0)
                turn.noise_counts.update(noise_indices[run].tolist())
                if self._tracker:
                    self._tracker.extend_turn(np.flatnonzero(np.isin(midpoints, run)), steps[first])
        committed_seconds = offset_seconds + features.timeline.frames_to_time(frames.stop - 0.5)
        if self._turn and committed_seconds - self._turn.end >= MAX_PAUSE_SECONDS:
            yield from self.close_turn()

    def close_turn(self) -> Iterator[Turn]:
        """End the open turn, and yield it if there is one."""
        turn, self._turn = self._turn, None
        if turn is None:
            return
        speaker, label, confidence = None, None, 0.0
        if self._tracker:
            identifier, confidence = self._tracker.close_turn()
            self._talkers = {key: self._talkers.get(key) or _Talker() for key in self._tracker.speakers}
            talker = self._talkers[identifier]
            self._identify_talker(talker, turn.samples)
            confidence *= talker.posterior
            if talker.speaker_index is None:
                label = talker.stranger_label = talker.stranger_label or next(self._stranger_labels)
            else:
                speaker = self._config.speaker_labels[talker.speaker_index]
                label = str(speaker)
        noise = [None, *self._config.noise_labels][turn.noise_counts.most_common(1)[0][0] - UNKNOWN_NOISE]
        snr = compute_segmental_snr(turn.energies)
        yield Turn(round(turn.start, 4), round(turn.end, 4), speaker, confidence, snr, noise, label, self._channel)

    def _cluster_frames(self, speech: ChannelSpeech, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the cluster and the step of each frame at `indices`, and the middle frame of each step."""
        if self._tracker is None:
            return np.zeros(len(indices), int), indices[:0], indices[:0]
        first_embedded = indices[0] - self._config.filterbank.seconds_to_frames(_EMBEDDED_CONTEXT_SECONDS)
        is_recent = np.arange(len(speech.is_speech)) >= first_embedded  # Earlier speech is in the history already.
        embedded = speech._replace(is_speech=speech.is_speech & is_recent).diarize_speech(self._config)
        steps = embedded.steps.nearest(indices)
        clusters = self._tracker.cluster_steps(embedded, steps[0])
        return clusters[steps - steps[0]], steps - steps[0], embedded.steps.bounds[steps[0] :].sum(axis=1) // 2

    def _append_samples(self, samples: np.ndarray, further_samples: np.ndarray) -> np.ndarray:
        return np.concatenate([samples, further_samples[: self._max_sample_count - len(samples)]])

    def _identify_talker(self, talker: _Talker, samples: np.ndarray) -> None:
        """Score the talker again if `samples` add to their speech. A name is replaced only by another accepted one."""
        if self._config.identifier is None or len(talker.samples) == self._max_sample_count:
            return
        talker.samples = self._append_samples(talker.samples, samples)
        padding = max(self._config.sample_rate // 10 - len(talker.samples), 0)  # To more than one frame.
        recording = Recording(np.pad(talker.samples, (0, padding)))
        result = run_pipeline(recording, replace(self._config, n_speakers=1, noise_bank=None))
        assert result.log_ratios is not None
        posteriors = compute_posteriors(result.log_ratios[result.main_cluster])
        if posteriors.max() >= self._config.min_confidence:
            talker.speaker_index = int(posteriors.argmax())
        talker.posterior = float(posteriors.max() if talker.speaker_index is None else posteriors[talker.speaker_index])
