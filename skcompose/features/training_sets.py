"""Reading the samples that a model is fitted on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .._parallel import iter_parallel
from .._progress import track_progress
from ..audio import AudioError
from .band_power import BandPower, read_band_power
from .filterbank import Filterbank
from .float16 import encode_float16
from .ragged import RaggedArray

Result = TypeVar("Result")


def map_band_power(
    samples: Sequence[Any], filterbank: Filterbank, function: Callable[[BandPower], Result], n_jobs: int | None
) -> list[Result]:
    """Apply `function` to the band power of each sample. Silent audio raises an `AudioError`."""

    def process_sample(sample: Any) -> Result:
        frames = read_band_power(sample, filterbank)
        if filterbank.front_end is not None and frames.is_empty:
            raise AudioError(
                f"{sample.name}: it is silent, or its speech spans hold no sound, so nothing can be learnt from it."
            )
        return function(frames)

    return list(track_progress(iter_parallel(process_sample, samples, n_jobs, local=True), "Reading", len(samples)))


def group_by_label(parts: Sequence[np.ndarray], labels: np.ndarray) -> dict[Any, list[np.ndarray]]:
    """Return the `parts` of each label, by sorted label. A label whose parts are all empty raises an `AudioError`."""
    groups: dict[Any, list[np.ndarray]] = {label: [] for label in np.unique(labels).tolist()}
    for label, part in zip(labels.tolist(), parts, strict=True):
        groups[label].append(part)
    for label, group in groups.items():
        if not sum(map(len, group)):
            raise AudioError(
                f"The recordings of {label!r} are silent or hold no speech, so nothing can be learnt from them. "
                "If they do hold some, say where with Recording(source, speech=spans)."
            )
    return groups


def read_sources(samples: Sequence[Any], labels: Any, filterbank: Filterbank, n_jobs: int | None) -> RaggedArray:
    """Return the float16 magnitudes of all frames, with one part per sorted label."""
    parts = map_band_power(samples, filterbank, lambda frames: encode_float16(frames.power), n_jobs)
    groups = group_by_label(parts, np.asarray(labels))
    return RaggedArray.from_parts([np.concatenate(group) for group in groups.values()])
