"""Voice activity detection, SNR estimation and speech enhancement without enrollment."""

from __future__ import annotations

from .._base import PretrainedEstimator
from ..speech.segments import SEGMENTER_RULES, Segmenter
from .base import AnalysisMixin
from .pipeline import PARAMETER_RULES, PipelineConfig


class SpeechFinder(AnalysisMixin, PretrainedEstimator):
    """`Analyzer` without a model: it finds speech and its SNR with the speech network.

    It needs no fitting, and suits filtering a corpus.

    Parameters
    ----------
    threshold : float, default=0.5
        The probability from which a frame is speech. Somewhere, a segment must also reach seven times those odds.
    min_speech : float, default=0.1
        Shorter segments are dropped, in seconds.
    min_pause : float, default=0.2
        Segments that lie closer are joined first, in seconds.
    padding : float, default=0.0
        Seconds added to both ends of each segment. The SNR is measured inside the padded segments.
    channels : {"mix", "separate"}, default="mix"
        Whether a recording's channels are averaged, or analyzed separately, as suits a call with a party on each.
        A voice that leaks into another channel then counts once, and each `Turn` has its `channel`.
    sample_rate : int, default=16000
        The rate of the analysis, and of arrays that state none.
    n_jobs : int, optional
        Workers over recordings, or threads over the minutes of a single one; -1 uses every core.

    Examples
    --------
    >>> import skcompose as sk
    >>> noisy = sk.datasets.make_conversation([(2, 1.0, 3.0)], seconds=4, snr=10)
    >>> (report,) = sk.SpeechFinder().analyze([noisy])
    >>> round(report.snr), len(report.segments), report.speaker
    (10, 1, None)
    """

    __module__ = "skcompose"

    _rules = {name: PARAMETER_RULES[name] for name in (*SEGMENTER_RULES, "channels", "sample_rate", "n_jobs")}

    def __init__(
        self,
        *,
        threshold: float = Segmenter.threshold,
        min_speech: float = Segmenter.min_speech,
        min_pause: float = Segmenter.min_pause,
        padding: float = Segmenter.padding,
        channels: str = "mix",
        sample_rate: int = 16000,
        n_jobs: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.min_speech = min_speech
        self.min_pause = min_pause
        self.padding = padding
        self.channels = channels
        self.sample_rate = sample_rate
        self.n_jobs = n_jobs

    def _build_config(self) -> PipelineConfig:
        self._check_parameters()
        return PipelineConfig.from_parameters(diarize=False, **{name: getattr(self, name) for name in self._rules})
