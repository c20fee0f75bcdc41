"""The estimator for the whole pipeline, with enrolled speakers and known noises."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._formats import NewerFormatError
from .._rules import SEED, require_integer, require_number
from ..audio import Recording, SourceBank
from ..audio.recording import as_recordings
from ..estimators.base import BANK
from ..estimators.enrollment import EnrollingClassifier
from ..features.filterbank import get_audio_filterbank
from ..solvers.matching import MAX_GROUP_SIZE
from ..speaker.cohort import load_cohort
from ..speaker.enrollment import Enrollment
from ..speaker.fusion import load_calibration
from ..speaker.identifier import Identifier
from ..speaker.pretrained import Embedding, Gallery, Pretrained, PretrainedScorer
from ..speech.segments import Segmenter
from .base import AnalysisMixin
from .pipeline import PARAMETER_RULES, PipelineConfig, analyze_channels
from .result import select_main_result
from .storage import FITTED_ATTRIBUTES, decode_state, read_bytes, validate_state, write_state


class Analyzer(AnalysisMixin, EnrollingClassifier):
    """Who speaks, when, over what background and at what SNR: the whole chain, on audio.

    It diarizes as `Diarizer` does, and then identifies or rejects each talker on their own speech. The speaker
    network, the method of `NoiseMatchedSpeakerClassifier` and any `embedding` are fused into a likelihood ratio
    for each enrolled speaker. As a classifier, it predicts each report's `best_match`.

    Parameters
    ----------
    noise : SourceBank, optional
        Backgrounds to name and to expect. Others are still modelled, from the recording itself.
    false_accept_rate : float, default=0.05
        The share of strangers that may be given an enrolled name. Raise it to reject fewer enrolled
        speakers; 1 names every talker. It can be changed without a refit.
    speech_threshold, min_speech, min_pause, padding : float
        How speech is cut into segments, as in `SpeechFinder`, which calls the first `threshold`.
        They can be changed without a refit.
    embedding : callable, optional
        A pretrained speaker embedding: an `OnnxEmbedding`, or any function from a 1-D waveform at
        `sample_rate` to a vector.
    n_atoms : int, default=6000
        The most exemplars per speaker, one per 15 ms of speech. Time grows in proportion.
    channels : {"mix", "separate"}, default="mix"
        Whether a recording's channels are averaged, or analyzed separately, as suits a call with a party on each.
        A voice that leaks into another channel then counts once, and each `Turn` has its `channel`.
        It can be changed without a refit, and does not apply to `fit` or `enroll`.
    sample_rate : int, default=16000
        The rate of the analysis, and of arrays that state none.
    random_state : int, RandomState or None, default=0
        Seeds the noise augmentation of the enrollment for an `embedding`.
    n_jobs : int, optional
        Workers over recordings, or threads over the segments of a single one; -1 uses every core.
        Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    noise_classes_ : ndarray of shape (n_noises,)

    Examples
    --------
    >>> import skcompose as sk
    >>> noise = sk.SourceBank(*sk.datasets.make_noises())
    >>> analyzer = sk.Analyzer(noise=noise).fit(*sk.datasets.make_speakers())
    >>> noisy = sk.datasets.make_conversation([(1, 1.0, 4.0)], seconds=5, noise="hum", snr=10)
    >>> (report,) = analyzer.analyze([noisy])
    >>> report.speaker, report.noise, round(report.snr)
    ('voice-1', 'hum', 10)
    """

    __module__ = "skcompose"

    gallery_: list[np.ndarray] | None
    embedding_name_: str | None
    embedding_probe_: np.ndarray | None
    profiles_: list[np.ndarray] | None
    network_: int  # The fingerprint of the speaker network that computed `profiles_`.

    _rules = {
        "noise": BANK,
        "false_accept_rate": require_number(above=0, at_most=1),
        "speech_threshold": PARAMETER_RULES["threshold"],
        "n_atoms": require_integer(1, MAX_GROUP_SIZE),
        "random_state": SEED,
    } | {
        name: PARAMETER_RULES[name]
        for name in ("min_speech", "min_pause", "padding", "embedding", "channels", "sample_rate", "n_jobs")
    }

    def __init__(
        self,
        *,
        noise: SourceBank | None = None,
        false_accept_rate: float = 0.05,
        speech_threshold: float = Segmenter.threshold,
        min_speech: float = Segmenter.min_speech,
        min_pause: float = Segmenter.min_pause,
        padding: float = Segmenter.padding,
        embedding: Embedding | None = None,
        n_atoms: int = 6000,
        channels: str = "mix",
        sample_rate: int = 16000,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.noise = noise
        self.false_accept_rate = false_accept_rate
        self.speech_threshold = speech_threshold
        self.min_speech = min_speech
        self.min_pause = min_pause
        self.padding = padding
        self.embedding = embedding
        self.n_atoms = n_atoms
        self.channels = channels
        self.sample_rate = sample_rate
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _max_frame_count(self) -> int:
        return self.n_atoms

    def _validate_samples(self, X: Any, *, reset: bool = False) -> list[Any]:
        recordings = as_recordings(X)
        if reset:
            pretrained = Pretrained.from_function(self.embedding, self.sample_rate)
            self.front_end_ = get_audio_filterbank(self.sample_rate).front_end
            self.embedding_name_ = None if pretrained is None else pretrained.name
            self.embedding_probe_ = None if pretrained is None else pretrained.probe()
            self.gallery_ = None
        self._pretrained  # noqa: B018 Rejects another embedding before any audio is read.
        return recordings

    def _fit_enrollment(self, enrollment: Enrollment, samples: Sequence[Any], labels: np.ndarray) -> None:
        self.__dict__.update(enrollment.to_arrays(with_profiles=True, n_jobs=self.n_jobs))
        if self._pretrained is not None:
            galleries = [] if self.gallery_ is None else [Gallery(*self.gallery_)]
            if samples:
                galleries.append(
                    Gallery.from_recordings(self._pretrained, samples, labels, self.noise, self._filterbank, self.seed_)
                )
            self.gallery_ = list(Gallery.join(galleries).only(self.classes_))
        self._identifier  # noqa: B018 Fills the cache, so that prediction does not modify the estimator.

    def transform(self, X: Any) -> np.ndarray:
        """Compute the natural log of the likelihood ratio for each speaker being a recording's main talker.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings, n_speakers)
        """
        return self._compute_logits(X)

    @property
    def threshold_(self) -> float:
        """The `confidence` under which a talker counts as a stranger."""
        check_is_fitted(self)
        self._rules["false_accept_rate"].check_value("false_accept_rate", self.false_accept_rate)
        min_seconds = self.frame_counts_.min() * self._filterbank.hop_seconds
        return load_calibration().thresholds(self.false_accept_rate, len(self.classes_), min_seconds)

    @property
    def speech_seconds_(self) -> np.ndarray:
        """The seconds of speech that each of `classes_` was enrolled from."""
        check_is_fitted(self)
        return self.total_frame_counts_ * self._filterbank.hop_seconds

    def _build_config(self) -> PipelineConfig:
        check_is_fitted(self)
        self._rules["channels"].check_value("channels", self.channels)
        return PipelineConfig(
            self._filterbank,
            Segmenter(self.speech_threshold, self.min_pause, self.min_speech, self.padding),
            self.n_jobs,
            pretrained=self._pretrained,
            identifier=self._identifier,
            speaker_labels=self.classes_.tolist(),
            min_confidence=self.threshold_,
            noise_bank=self._noise_bank,
            noise_labels=self.noise_classes_.tolist(),
            channels=self.channels,
        )

    def _score_recording(self, recording: Recording) -> np.ndarray:
        result = select_main_result(analyze_channels(recording, self._build_config()))
        assert result.log_ratios is not None
        return result.log_ratios[result.main_cluster]

    def _compute_logits(self, X: Any) -> np.ndarray:
        return np.array(self._map_recordings(self._score_recording, X))

    @cached_property
    def _pretrained(self) -> Pretrained | None:
        """The `embedding`. Raises a ValueError unless it is the one that the model was fitted with."""
        assert self.front_end_ is not None
        pretrained = Pretrained.from_function(self.embedding, self.front_end_.sample_rate)
        if self.embedding_name_ is None:
            if pretrained is not None:
                raise ValueError("This model was fitted without an embedding. Keep it so, or fit again.")
        elif pretrained is None:
            raise ValueError(f"This model was fitted with an embedding, and needs it again: {self.embedding_name_}.")
        elif self.embedding_probe_ is not None and not pretrained.gives(self.embedding_probe_):
            raise ValueError(
                f"This model was fitted with another embedding, {self.embedding_name_}. Pass that one, or fit again."
            )
        return pretrained

    @cached_property
    def _identifier(self) -> Identifier:
        scorer = None
        if self._pretrained is not None and self.gallery_ is not None:
            scorer = PretrainedScorer(self._pretrained, Gallery(*self.gallery_), self.classes_)
        enrollment = self._load_enrollment()
        return Identifier(enrollment, load_cohort(), noises=self._noise_bank, pretrained=scorer, n_jobs=self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = False
        return tags

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file of arrays and JSON. An existing file is replaced atomically.

        The `embedding` is not saved, only which one it was. Neither is `n_jobs`.

        Parameters
        ----------
        path : path
        """
        check_is_fitted(self)
        self._check_parameters()  # `load` would reject invalid parameters.
        seed = self.seed_ if isinstance(self.random_state, np.random.RandomState) else self.random_state
        state = self.__getstate__() | {"embedding": None, "n_jobs": None, "random_state": seed}
        write_state(path, {name: state[name] for name in ["_format_version", *self.get_params(), *FITTED_ATTRIBUTES]})

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, embedding: Embedding | None = None) -> Analyzer:
        """Read a file of `save`. No code in it is run.

        Parameters
        ----------
        path : path
        embedding : callable, optional
            The one that the model was fitted with, if any.

        Returns
        -------
        Analyzer
        """
        analyzer, _ = cls._read_file(path)
        analyzer.embedding = embedding
        try:
            analyzer._pretrained  # noqa: B018
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from error
        return analyzer

    @classmethod
    def _read_file(cls, path: str | os.PathLike[str]) -> tuple[Analyzer, int]:
        """Return the model without its embedding, and the format version of the file."""
        analyzer = cls.__new__(cls)
        content = read_bytes(path)
        try:
            state = decode_state(content)
            version = state["_format_version"]
            analyzer.__setstate__(state)
            if set(vars(analyzer)) != {*cls().get_params(), *FITTED_ATTRIBUTES}:
                raise ValueError("Its attributes are not those of an Analyzer.")
            analyzer._check_parameters()
            validate_state(analyzer.__dict__)
        except (NewerFormatError, MemoryError):
            raise
        except Exception as error:  # The ZIP, JSON and NPY parsers raise unrelated error types.
            raise ValueError(
                f"{os.fspath(path)} is not a model saved by Analyzer.save, or it is truncated or damaged."
            ) from error
        return analyzer, version
