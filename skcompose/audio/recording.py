"""The `Recording` type, and conversion of a user's `X` to a list of recordings."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Number, Real
from typing import Any

import numpy as np
from scipy import sparse

from .._files import is_stream


class AudioError(ValueError):
    """A recording cannot be used. The message names it and gives the cause."""


class AudioWarning(UserWarning):
    """A recording was read, but not all of it is used: for instance, a span is damaged or it has other tracks."""


def _is_samples_and_rate(source: Any) -> bool:
    return (
        isinstance(source, (tuple, list))
        and len(source) == 2
        and hasattr(source[0], "__len__")
        and not isinstance(source[0], str)
        and isinstance(source[1], Real)
    )


@dataclass(frozen=True, eq=False)
class Recording:
    """One recording, with what is known about it.

    Parameters
    ----------
    source : path, binary file object, array or (array, sample_rate)
        An array is mono (1-D) or has its channels along its shorter axis.
    sample_rate : int, optional
        Of an array, in hertz. By default that of the transformer. A file states its own.
    speech : sequence of (start, end), optional
        The seconds in which the target speaker speaks. The rest is then known to be background.
    name : str, optional
        Its name in messages. By default its path, or its index in the batch.
    track : int, optional
        Which audio track of a file to read, counted from 1. By default the one that a player starts with.
    channel : int, optional
        Which channel to read, counted from 1. By default the channels are averaged.

    Examples
    --------
    >>> Recording("call.m4a", speech=[(3, 5.5)]).speech
    ((3.0, 5.5),)
    """

    __module__ = "skcompose"

    source: Any
    sample_rate: float | None = None
    speech: Any = None
    name: str | None = None
    track: int | None = None
    channel: int | None = None

    def __post_init__(self) -> None:
        if _is_samples_and_rate(self.source):
            samples, paired_rate = self.source
            if self.sample_rate not in (None, paired_rate):
                raise self.error(f"it is given two sample rates, {paired_rate} and sample_rate={self.sample_rate}")
            object.__setattr__(self, "source", samples)
            object.__setattr__(self, "sample_rate", paired_rate)
        if self.name is None:
            path = self.source if self.is_path else getattr(self.source, "name", None) if self.is_file else None
            if isinstance(path, (str, os.PathLike)):
                object.__setattr__(self, "name", os.fspath(path))
        rate = self.sample_rate
        if rate is not None and (isinstance(rate, bool) or not isinstance(rate, Real) or not 0 < rate < np.inf):
            raise self.error(f"sample_rate must be a positive number of hertz, not {rate!r}")
        if self.track is not None and not (isinstance(self.track, Integral) and self.track >= 1 and self.is_file):
            raise self.error(f"track counts a file's audio tracks from 1, so it cannot be {self.track!r} here")
        if self.channel is not None and not (isinstance(self.channel, Integral) and self.channel >= 1):
            raise self.error(f"channel must be an integer of at least 1, not {self.channel!r}")
        if self.speech is not None:
            object.__setattr__(self, "speech", self._validate_spans())

    def _validate_spans(self) -> tuple[tuple[float, float], ...]:
        try:
            spans = tuple(sorted((float(start), float(end)) for start, end in self.speech))
        except (TypeError, ValueError) as error:
            raise self.error(f"speech must be a list of (start, end) pairs of seconds, not {self.speech!r}") from error
        if not all(0 <= start < end < np.inf for start, end in spans):
            raise self.error(f"each speech span needs 0 <= start < end; got speech={spans}")
        return spans

    @property
    def is_path(self) -> bool:
        return isinstance(self.source, (str, os.PathLike))

    @property
    def is_file(self) -> bool:
        return self.is_path or hasattr(self.source, "read")

    @property
    def is_stream(self) -> bool:
        """Whether it is a file object or a pipe, which no other process could open."""
        if not self.is_path:
            return self.is_file
        return is_stream(self.source)

    def warn(self, cause: str) -> None:
        """Emit an `AudioWarning` that names this recording.

        Parameters
        ----------
        cause : str
        """
        warnings.warn(f"{self.name or 'recording'}: {cause}.", AudioWarning, stacklevel=2)

    def error(self, cause: str) -> AudioError:
        """Make an error that names this recording.

        Parameters
        ----------
        cause : str

        Returns
        -------
        AudioError
        """
        return AudioError(f"{self.name or 'recording'}: {cause}.")


def as_samples(X: Any) -> list[Any]:
    """Return the samples of `X` as a list, whatever container holds them."""
    if sparse.issparse(X):
        raise TypeError("Sparse input is not supported: X must be a sequence of recordings.")
    if hasattr(X, "columns") or (hasattr(X, "__array__") and not isinstance(X, Iterable)):
        X = np.asarray(X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] == 1 and len(X) and not isinstance(X[0, 0], Number):
        X = X[:, 0]  # A table with one column of paths.
    is_single = isinstance(X, (str, bytes, os.PathLike, Mapping)) or hasattr(X, "read") or hasattr(X, "front_end")
    is_single = is_single or _is_samples_and_rate(X) or not isinstance(X, Iterable)
    samples = [] if is_single else list(X)
    if is_single or (samples and all(isinstance(x, Real) for x in samples[:100])):
        raise ValueError("X must be a sequence of recordings. Reshape your data: pass [recording] for a single one.")
    if not samples:
        raise ValueError("X holds 0 samples: at least one recording is required.")
    return samples


def as_recordings(X: Any) -> list[Recording]:
    """Return every sample of `X` as a named `Recording`."""
    return [_as_named_recording(sample, f"recording {i}") for i, sample in enumerate(as_samples(X))]


def _as_named_recording(sample: Any, name: str) -> Recording:
    if isinstance(sample, np.ndarray):
        return Recording(sample, name=name)
    recording = sample if isinstance(sample, Recording) else Recording(sample)
    return recording if recording.name else replace(recording, name=name)


def has_stream(samples: Iterable[Any]) -> bool:
    """Return whether any sample is a file object or a pipe, which keeps the work in this process."""
    return any(isinstance(sample, Recording) and sample.is_stream for sample in samples)
