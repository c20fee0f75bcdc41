"""Speaker diarization without enrollment."""

from __future__ import annotations

from .._base import PretrainedEstimator
from ..speaker.pretrained import Embedding
from ..speech.segments import Segmenter
from .base import AnalysisMixin
from .pipeline import PARAMETER_RULES, PipelineConfig


class Diarizer(AnalysisMixin, PretrainedEstimator):
    """Find how many people speak, and when. It needs no fitting, and labels them ``stranger-1`` and so on.

    Parameters
    ----------
    n_speakers : int, optional
        The number of speakers in each recording. By default it is estimated. Too little speech may give fewer.
    embedding : callable, optional
        A pretrained speaker embedding, such as an `OnnxEmbedding`. It is combined with the built-in one.
    threshold, min_speech, min_pause, padding : float
        As in `SpeechFinder`.
    channels : {"mix", "separate"}, default="mix"
        Whether a recording's channels are averaged, or analyzed separately, as suits a call with a party on each.
        A voice that leaks into another channel then counts once, and each `Turn` has its `channel`.
    sample_rate : int, default=16000
    n_jobs : int, optional

    Examples
    --------
    >>> import skcompose as sk
    >>> talk = sk.datasets.make_conversation([(0, 1, 4), (1, 5, 8), (0, 9, 12)], seconds=13, snr=15)
    >>> (report,) = sk.Diarizer().analyze([talk])
    >>> [turn.talker for turn in report.turns]
    ['stranger-1', 'stranger-2', 'stranger-1']
    """

    __module__ = "skcompose"

    _rules = PARAMETER_RULES

    def __init__(
        self,
        n_speakers: int | None = None,
        embedding: Embedding | None = None,
        *,
        threshold: float = Segmenter.threshold,
        min_speech: float = Segmenter.min_speech,
        min_pause: float = Segmenter.min_pause,
        padding: float = Segmenter.padding,
        channels: str = "mix",
        sample_rate: int = 16000,
        n_jobs: int | None = None,
    ) -> None:
        self.n_speakers = n_speakers
        self.embedding = embedding
        self.threshold = threshold
        self.min_speech = min_speech
        self.min_pause = min_pause
        self.padding = padding
        self.channels = channels
        self.sample_rate = sample_rate
        self.n_jobs = n_jobs

    def _build_config(self) -> PipelineConfig:
        self._check_parameters()
        return PipelineConfig.from_parameters(**{name: getattr(self, name) for name in self._rules})
