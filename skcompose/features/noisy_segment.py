"""A noise segment with its noise estimate: the input of speaker scoring."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .band_power import MaskedPower
from .filterbank import Filterbank

_STEP_SECONDS = 0.03  # Half a frame: closer frames overlap too much to add evidence.


def get_step_size(filterbank: Filterbank) -> int:
    """Return the stride, in frames, at which speakers are scored."""
    return filterbank.seconds_to_frames(_STEP_SECONDS)


class NoisySegment(NamedTuple):
    """Frames with one background and a mean power of one. `speech.noise_estimate.estimate_noise` creates it."""

    frames: MaskedPower
    usable_bands: np.ndarray  # The mask of the bands in which speakers are compared.
    speech_probability: np.ndarray  # Per frame. It is one inside the user's spans.
    is_candidate: np.ndarray  # Whether each frame may contain speech.
    is_background: np.ndarray  # Whether each frame belongs to the noise estimate.
    noise_power: np.ndarray  # The noise in the background frames, followed by any frames from the noise bank.

    @property
    def mean_speech_probability(self) -> float:
        """The mean over the candidate frames."""
        return float(self.speech_probability[self.is_candidate].mean())

    @property
    def step_indices(self) -> np.ndarray:
        """The indices into `frames` at which speakers are scored."""
        return np.flatnonzero(self.is_candidate)[:: get_step_size(self.frames.filterbank)]
