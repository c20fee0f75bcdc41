"""A fixed set of labelled recordings that estimators take as a parameter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .labels import check_labels
from .mixing import make_low_discrepancy_sequence
from .recording import Recording, as_recordings
from .waveform import iter_native_chunks

_EXCERPT_SECONDS = 4  # Set by hand: the longest excerpt that is kept when a bank is shortened.


def _get_durations(recordings: list[Recording], default_rate: int) -> np.ndarray:
    return np.array([len(x.source) / (x.sample_rate or default_rate) for x in recordings])


def _select_excerpts(recordings: list[Recording], max_seconds: float, default_rate: int) -> list[Recording]:
    """Return evenly spread excerpts that are not silent, and last less than `max_seconds` in total."""
    excerpts = [
        Recording(samples, x.sample_rate, name=x.name)
        for x, duration in zip(recordings, _get_durations(recordings, default_rate), strict=True)
        for samples in np.array_split(x.source, np.ceil(duration / _EXCERPT_SECONDS))
    ]
    excerpts = [excerpt for excerpt in excerpts if np.ptp(excerpt.source)] or excerpts[:1]
    order = np.argsort(make_low_discrepancy_sequence(len(excerpts)))
    is_selected = np.cumsum(_get_durations(excerpts, default_rate)[order]) < max_seconds
    return [excerpts[index] for index in np.sort(order[is_selected])]


def _load_into_memory(recording: Recording) -> Recording:
    chunks, rates = zip(*iter_native_chunks(recording, None), strict=True)
    samples = np.concatenate(chunks)
    samples.flags.writeable = False
    return replace(recording, source=samples, sample_rate=rates[0], track=None)


class SourceBank:
    """An immutable set of labelled recordings, such as the noises that a user expects.

    Files are read once, here, so a model that holds a bank never needs them again. `clone` shares
    a bank and does not copy it. An estimator applies the front end of its own input to it.

    Parameters
    ----------
    recordings : sequence of recordings
    labels : sequence, optional
        One per recording. By default each recording is its own source, numbered from 0.

    Examples
    --------
    >>> hiss = np.random.default_rng(0).normal(size=(3, 16000))
    >>> SourceBank(hiss, ["fan", "fan", "rain"])
    SourceBank(3 recordings, 2 labels)
    """

    __module__ = "skcompose"

    def __init__(self, recordings: Any, labels: Any = None) -> None:
        recordings = as_recordings(recordings)
        label_array = np.arange(len(recordings)) if labels is None else np.asarray(labels)
        if label_array.shape != (len(recordings),):
            raise ValueError(
                f"labels must hold one label for each of the {len(recordings)} recordings; "
                f"got shape {label_array.shape}."
            )
        check_labels(label_array if labels is None else labels)
        self._recordings = tuple(map(_load_into_memory, recordings))
        self._labels = tuple(label_array.tolist())

    @property
    def recordings(self) -> tuple[Recording, ...]:
        """The recordings, decoded to mono arrays."""
        return self._recordings

    @property
    def labels(self) -> tuple[Any, ...]:
        """The label of each recording."""
        return self._labels

    def _limit_duration(self, max_seconds: float, default_rate: int) -> SourceBank:
        """Return a bank with at most `max_seconds` per label, as evenly spread excerpts. This is idempotent."""
        groups: dict[Any, list[Recording]] = {}
        for recording, label in zip(self._recordings, self._labels, strict=True):
            groups.setdefault(label, []).append(recording)
        shortened = {
            label: _select_excerpts(group, max_seconds, default_rate)
            for label, group in groups.items()
            if _get_durations(group, default_rate).sum() > max_seconds
        }
        if not shortened:
            return self
        groups |= shortened
        return SourceBank([x for group in groups.values() for x in group], [key for key in groups for _ in groups[key]])

    def __len__(self) -> int:
        return len(self._recordings)

    def __iter__(self) -> Iterator[Recording]:
        return iter(self._recordings)

    def __repr__(self) -> str:
        return f"SourceBank({len(self)} recordings, {len(set(self._labels))} labels)"

    def __sklearn_clone__(self) -> SourceBank:
        return self

    def __deepcopy__(self, memo: Any) -> SourceBank:
        return self
