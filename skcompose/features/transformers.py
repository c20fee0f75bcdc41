"""The scikit-learn transformers from recordings to spectrograms."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import TransformerMixin

from .._base import Estimator
from .._parallel import map_parallel
from .._rules import FLAG, N_JOBS, require_integer, require_number
from ..audio.limits import MAX_RATE_HZ
from ..audio.recording import as_recordings
from ..audio.waveform import iter_native_chunks
from .front_end import FRAME_SECONDS, HOP_SECONDS, FrontEnd, get_mel_filters
from .spectrogram import Spectrogram


class SpectrogramColumn(list[Spectrogram]):
    """A list that is also a column of objects, for meta-estimators that need a 2-D `X`, such as `BaggingClassifier`."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), 1

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(list(self), dtype) if dtype not in (None, object) else np.fromiter(self, object)[:, None]

    def __getitem__(self, key: Any) -> Any:
        """scikit-learn selects the samples of anything with a `shape` by an index array."""
        if isinstance(key, (tuple, list, np.ndarray)):
            return SpectrogramColumn(np.asarray(self)[key].ravel())
        return super().__getitem__(key)


class _Transformer(TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    sample_rate: int
    frame_duration: float
    hop_duration: float
    remove_offset: bool
    n_jobs: int | None

    _is_ragged = False
    _rules = {
        "sample_rate": require_integer(1, MAX_RATE_HZ),
        "frame_duration": require_number(above=0, at_most=2),
        "hop_duration": require_number(above=0, at_most=2),
        "remove_offset": FLAG,
        "n_jobs": N_JOBS,
    }

    def _build_front_end(self, **mel_settings: Any) -> FrontEnd:
        lengths = {name: round(getattr(self, name) * self.sample_rate) for name in ("frame_duration", "hop_duration")}
        for (name, length), min_length in zip(lengths.items(), (2, 1), strict=True):
            if length < min_length:
                raise ValueError(f"{name}={getattr(self, name)} is under {min_length} samples. It is given in seconds.")
        frame_length, hop_length = lengths.values()
        return FrontEnd(int(self.sample_rate), frame_length, hop_length, bool(self.remove_offset), **mel_settings)

    @property
    def front_end(self) -> FrontEnd:
        """The settings in samples, as each `Spectrogram` carries them."""
        self._check_parameters()
        return self._build_front_end()

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and any arrays. Nothing is learnt, and no file is read.

        Parameters
        ----------
        X : sequence of recordings
        y : ignored

        Returns
        -------
        self
        """
        rate = self.front_end.sample_rate
        self.__dict__.pop("_is_ragged", None)
        for recording in as_recordings(X):
            if not recording.is_file:
                for _ in iter_native_chunks(recording, rate):  # Iteration validates each chunk.
                    pass
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The same as `transform`.

        If the spectrograms differ in length, ``np.asarray`` cannot stack them. This list, and those of `transform`
        until the next fit, then convert to one column of objects instead, which `BaggingClassifier` accepts.

        Parameters
        ----------
        X : sequence of recordings
        y : ignored

        Returns
        -------
        list of Spectrogram
        """
        spectrograms = self._compute_spectrograms(X)
        self._is_ragged = len(set(map(len, spectrograms))) > 1
        return self._wrap_output(spectrograms, X)

    def transform(self, X: Any) -> Any:
        """Make the spectrogram of each recording.

        Parameters
        ----------
        X : sequence of recordings
            Paths, file objects, arrays or `Recording` objects.

        Returns
        -------
        list of Spectrogram
            Each of shape (n_frames, n_bands). See also `set_output`.
        """
        return self._wrap_output(self._compute_spectrograms(X), X)

    def _compute_spectrograms(self, X: Any) -> list[Spectrogram]:
        compute = partial(Spectrogram.of, front_end=self.front_end)
        recordings = as_recordings(X)
        if len(recordings) == 1:  # Starting threads costs as much as half a second of audio.
            return [compute(recordings[0])]
        return map_parallel(compute, recordings, self.n_jobs, local=True)

    def _wrap_output(self, spectrograms: list[Spectrogram], X: Any) -> Any:
        container = getattr(self, "_sklearn_output_config", {}).get("transform") or get_config()["transform_output"]
        if container == "pandas" and hasattr(X, "iloc"):
            import pandas as pd  # Not a dependency, but X is one of its objects.

            return pd.DataFrame(np.asarray(SpectrogramColumn(spectrograms)), X.index, ["spectrogram"])
        return SpectrogramColumn(spectrograms) if self._is_ragged else spectrograms

    def set_output(self, *, transform: Any = None) -> Self:
        """Set the container of the output, as in scikit-learn.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            With "pandas", a DataFrame or Series gives a DataFrame with the same index and one column of spectrograms,
            so that the later steps keep the index. In every other case the output is a list.

        Returns
        -------
        self
        """
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # `clone` copies the attribute of this name.
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the bands of each spectrogram.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str, of shape (n_bands,)
        """
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(self.front_end.n_bands)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = []
        return tags


class StftMagnitude(_Transformer):
    """Magnitudes of the short-time Fourier transform: section 2.2 of Girish et al.

    Frames have a periodic Hann window and lie wholly inside the recording.

    Parameters
    ----------
    sample_rate : int, default=16000
        The rate of arrays that state none. Everything else is resampled to it.
    frame_duration, hop_duration : float, default=0.06, 0.015
        The length of a frame and the shift between two, in seconds.
    remove_offset : bool, default=True
        Subtract any DC offset first.
    n_jobs : int, optional
        Threads over recordings; -1 uses every core.

    Examples
    --------
    >>> (spectrogram,) = StftMagnitude().transform([np.sin(np.arange(16000))])
    >>> spectrogram.shape
    (63, 481)
    """

    __module__ = "skcompose"

    def __init__(
        self,
        *,
        sample_rate: int = 16000,
        frame_duration: float = FRAME_SECONDS,
        hop_duration: float = HOP_SECONDS,
        remove_offset: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.sample_rate = sample_rate
        self.frame_duration = frame_duration
        self.hop_duration = hop_duration
        self.remove_offset = remove_offset
        self.n_jobs = n_jobs


class MelPatcher(_Transformer):
    """Mel magnitudes, seen as overlapping patches: section 3.2 of Hurmalainen et al.

    Parameters
    ----------
    n_mels : int, default=100
        Triangular bands on the HTK mel scale. Settings that leave one empty are refused.
    patch_frames : int, default=10
        The frames in a patch, and so in each atom of a convolutive classifier.
    min_frequency, max_frequency : float, default=60, half of `sample_rate`
        In hertz.
    sample_rate : int, default=16000
    frame_duration, hop_duration : float, default=0.05, 0.015
    remove_offset : bool, default=True
    n_jobs : int, optional
        These five are as in `StftMagnitude`.

    Examples
    --------
    >>> (spectrogram,) = MelPatcher().transform([np.sin(np.arange(16000))])
    >>> spectrogram.shape, spectrogram.patches.shape
    ((64, 100), (55, 10, 100))
    """

    __module__ = "skcompose"

    _rules = _Transformer._rules | {
        "n_mels": require_integer(1, 1024),
        "patch_frames": require_integer(1, 200),
        "min_frequency": require_number(at_least=0),
        "max_frequency": require_number(above=0).as_optional(),
    }

    def __init__(
        self,
        *,
        n_mels: int = 100,
        patch_frames: int = 10,
        min_frequency: float = 60.0,
        max_frequency: float | None = None,
        sample_rate: int = 16000,
        frame_duration: float = 0.05,
        hop_duration: float = 0.015,
        remove_offset: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_mels = n_mels
        self.patch_frames = patch_frames
        self.min_frequency = min_frequency
        self.max_frequency = max_frequency
        self.sample_rate = sample_rate
        self.frame_duration = frame_duration
        self.hop_duration = hop_duration
        self.remove_offset = remove_offset
        self.n_jobs = n_jobs

    def _build_front_end(self, **mel_settings: Any) -> FrontEnd:
        min_hz = float(self.min_frequency)
        max_hz = float(self.max_frequency or self.sample_rate / 2)
        if not min_hz < max_hz <= self.sample_rate / 2:
            raise ValueError(
                f"min_frequency={min_hz:g} must be under max_frequency={max_hz:g}, "
                f"which may not pass half of sample_rate={self.sample_rate}."
            )
        front_end = super()._build_front_end(
            n_mels=int(self.n_mels), min_frequency=min_hz, max_frequency=max_hz, patch_frames=int(self.patch_frames)
        )
        if empty := np.sum(~get_mel_filters(front_end).any(axis=0)):
            raise ValueError(
                f"n_mels={self.n_mels} leaves {empty} mel bands empty: they fall between the Fourier bins, which "
                f"frame_duration={self.frame_duration} sets {1 / self.frame_duration:.0f} Hz apart. "
                "Use fewer bands, longer frames or a higher min_frequency."
            )
        return front_end
