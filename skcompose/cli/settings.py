"""Building the analysis model that a command's options describe."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from .._rules import N_JOBS
from ..analysis.base import PipelineRunner
from ..analysis.pipeline import PipelineConfig
from .inputs import get_embedding_path, load_embedding


class AnalysisSettings(NamedTuple):
    """The options of an analysis. None keeps the model's value or the default."""

    model: Path | None = None
    embedding: str | None = None
    false_accept_rate: float | None = None
    threshold: float | None = None
    min_speech: float | None = None
    min_pause: float | None = None
    padding: float | None = None
    diarize: bool = False  # Whether speakers are distinguished even without a model.
    n_speakers: int | None = None
    channels: str | None = None

    @property
    def input_paths(self) -> list[Path | None]:
        return [self.model, get_embedding_path(self.embedding)]

    def build_analyzer(self, n_jobs: int) -> Any:
        """Return the `Analyzer` saved in `model`, or else the pipeline of a `Diarizer` or a `SpeechFinder`."""
        N_JOBS.check_value("--jobs", n_jobs)
        names = "threshold", "min_speech", "min_pause", "padding", "channels"
        parameters = {name: value for name in names if (value := getattr(self, name)) is not None}
        if self.model is None and not self.diarize:
            if self.embedding is not None:
                raise ValueError("--embedding needs the --model that was fitted with it, or else the diarize command.")
            return PipelineRunner(PipelineConfig.from_parameters(diarize=False, n_jobs=n_jobs, **parameters))
        embedding = load_embedding(self.embedding)
        if self.model is None:
            parameters |= {"n_speakers": self.n_speakers, "embedding": embedding, "n_jobs": n_jobs}
            return PipelineRunner(PipelineConfig.from_parameters(**parameters))
        from ..analysis.analyzer import Analyzer  # Imports scikit-learn, which doubles the start-up time.

        if self.false_accept_rate is not None:
            parameters["false_accept_rate"] = self.false_accept_rate
        if "threshold" in parameters:
            parameters["speech_threshold"] = parameters.pop("threshold")
        analyzer = Analyzer.load(self.model, embedding=embedding).set_params(n_jobs=n_jobs, **parameters)
        analyzer._check_parameters()
        return analyzer
