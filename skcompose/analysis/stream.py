"""The analysis of live audio: the stages of the pipeline, on a sliding window."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._parallel import limit_blas_threads
from .._rules import require_number
from ..audio import Recording, load
from ..audio.channels import select_channel
from ..audio.limits import MAX_RATE_HZ, MIN_RATE_HZ
from ..audio.waveform import validate_block
from .live_turns import TurnBuilder
from .pipeline import PipelineConfig, detect_speech
from .report import Turn
from .result import iter_stranger_labels

# A window has context, then one hop of frames that are committed, then lookahead. These values were set by hand, so
# that the hop, the lookahead and the pause that ends a turn add up to less than 5 s.
_CONTEXT_SECONDS = 3.6  # The receptive field of the speech network.
_HOP_SECONDS = 1.44
_LOOKAHEAD_SECONDS = 2.28
_SETTLING_SECONDS = 1.0  # The lookahead that must remain beyond the durations of the segmenter.


class Stream:
    """The analysis of audio that is still arriving. A model's ``stream`` method creates it.

    A turn is returned within 5 s of its end, and is never revised. The turns do not depend on the sizes of the pushed
    blocks, and memory does not grow with the duration. Use a stream from one thread at a time.

    Attributes
    ----------
    sample_rate : float
        Of the pushed samples, in hertz.
    """

    def __init__(self, config: PipelineConfig, sample_rate: float) -> None:
        require_number(at_least=MIN_RATE_HZ, at_most=MAX_RATE_HZ).check_value("sample_rate", sample_rate)
        self.sample_rate = sample_rate
        self._config = replace(config, n_jobs=1)  # A window is too short to repay threads.
        segmenter, to_frames = config.segmenter, config.filterbank.seconds_to_frames
        margin_seconds = _SETTLING_SECONDS + segmenter.min_pause + segmenter.min_speech + segmenter.padding
        self._context_frames = to_frames(max(_CONTEXT_SECONDS, margin_seconds))
        self._hop_frames = to_frames(_HOP_SECONDS)
        self._lookahead_frames = to_frames(max(_LOOKAHEAD_SECONDS, margin_seconds))
        self._stranger_labels = iter_stranger_labels(config.speaker_labels)
        self._builders: dict[int | None, TurnBuilder] = {}
        self._blocks: list[np.ndarray] = []  # The samples from the start of the next window on.
        self._sample_count = 0  # Of all pushed samples.
        self._committed_frame_count = 0
        self._is_flushed = False

    def push(self, samples: Any) -> list[Turn]:
        """Add the next block of audio. An invalid block raises `AudioError`, and leaves the stream unchanged.

        Parameters
        ----------
        samples : array of shape (n_samples,) or (n_samples, n_channels)
            Floats, or integers at the full scale of their dtype. They are copied, so the buffer may be reused.

        Returns
        -------
        list of Turn
            The turns that have ended since the last call, with times from the start of the stream.
        """
        if self._is_flushed:
            raise ValueError("push was called after flush, which ends a stream. Create another stream.")
        block = validate_block(samples, self._blocks[0].shape[1] if self._blocks else None)
        turns = []
        while len(block):
            window_stop = self._frames_to_samples(
                self._committed_frame_count + self._hop_frames + self._lookahead_frames
            )
            head, block = np.split(block, [window_stop - self._sample_count])
            self._blocks.append(head.copy())
            self._sample_count += len(head)
            if self._sample_count == window_stop:
                turns += self._analyze_window(self._hop_frames)
        return turns

    def flush(self) -> list[Turn]:
        """End the stream, and analyze the audio that is left.

        Returns
        -------
        list of Turn
            The remaining turns.
        """
        self._is_flushed = True
        turns = []
        if self._blocks and self._sample_count >= self.sample_rate / 10:  # Less may not fill one frame.
            turns = self._analyze_window(self._hop_frames + self._lookahead_frames)
        with limit_blas_threads():
            turns += [turn for builder in self._builders.values() for turn in builder.close_turn()]
        self._blocks = []
        return sorted(turns, key=lambda turn: turn.end)

    def _frames_to_samples(self, frame_count: int) -> int:
        return round(frame_count * self._config.filterbank.hop_seconds * self.sample_rate)

    @property
    def _first_window_frame(self) -> int:
        return max(self._committed_frame_count - self._context_frames, 0)

    def _analyze_window(self, frame_count: int) -> list[Turn]:
        """Run the pipeline's stages on the buffered samples, and commit the next `frame_count` frames."""
        config, first_frame = self._config, self._first_window_frame
        samples = np.concatenate(self._blocks)
        window = Recording(samples, self.sample_rate, name="stream")
        start = self._committed_frame_count - first_frame
        offset_seconds = first_frame * config.filterbank.hop_seconds
        turns: list[Turn] = []
        with limit_blas_threads():
            for speech in detect_speech(window, config):
                if speech.number not in self._builders:
                    self._builders[speech.number] = TurnBuilder(config, speech, self._stranger_labels)
                waveform = None
                if config.identifier is not None:
                    waveform = load(select_channel(window, speech.number), config.sample_rate)
                frames = slice(start, start + frame_count)
                turns += self._builders[speech.number].add_frames(speech, frames, offset_seconds, waveform)
        self._committed_frame_count += frame_count
        self._blocks = [
            samples[self._frames_to_samples(self._first_window_frame) - self._frames_to_samples(first_frame) :]
        ]
        return sorted(turns, key=lambda turn: turn.end)
