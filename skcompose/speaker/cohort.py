"""What other people's voices are like, so that a score can be set against theirs. `training/cohort.py` learns it."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..features.filterbank import Filterbank
from ..features.series import l2_normalize
from ..neural.speaker import WIDEBAND
from ..neural.speech import from_network_bands

_NEAREST = 19  # voices that a vector is set against
_KIN = 250  # voices that make a kind


def _in_bands(atoms: np.ndarray, bands: Filterbank) -> np.ndarray:
    converted = from_network_bands(atoms, bands)
    return atoms if converted is atoms else np.rint(converted).astype(np.uint8)


class Cohort(NamedTuple):
    voiceprints: np.ndarray  # (n_voices, n_channels, n_dimensions)
    centres: np.ndarray  # the same for groups of like voices
    atoms: np.ndarray  # (n_groups, n_frames, n_bands): each group's typical patches, as levels of exemplars

    def top_cosine(self, vectors: np.ndarray, channel: int) -> np.ndarray:
        """The mean cosine of each vector to the voices that are most like it."""
        cosines = np.partition(vectors @ self.voiceprints[:, channel].T, -_NEAREST)
        return cosines[..., -_NEAREST:].mean(axis=-1)

    def centred(self, vectors: np.ndarray) -> np.ndarray:
        """A recording's unit vectors, less what they share with all voices of their kind, such as men's."""
        known = self.voiceprints[:, WIDEBAND]
        kind = l2_normalize(known[np.argsort(-known @ vectors.mean(axis=0))[:_KIN]].mean(axis=0))
        return l2_normalize(vectors - np.mean(vectors @ kind) * kind)

    def impostors(self, vector: np.ndarray, channel: int, count: int, bands: Filterbank) -> list[np.ndarray]:
        """The atoms of the groups that are most like `vector`."""
        nearest = np.argsort(-self.centres[:, channel] @ vector)[:count]
        return [_in_bands(self.atoms[group], bands) for group in nearest]


@cache
def load_cohort() -> Cohort:
    arrays = np.load(Path(__file__).with_name("cohort.npz"))
    return Cohort(arrays["voiceprints"].astype(np.float32), arrays["centres"].astype(np.float32), arrays["atoms"])
