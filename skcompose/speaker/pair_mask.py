"""A mask estimator for one pair of speakers: a multilayer perceptron, trained on mixtures of their own speech.

scikit-learn's perceptrons cannot weight each cell of a target, which matters here, so this one has its own updates.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy.special import expit

from ..augmentation.spectra import add_power
from ..coding.dictionary import stack_frames
from ..features.filterbank import Filterbank, apply_vtlp

# Chosen by hand, on pairs of LibriSpeech readers of the training corpus.
_CONTEXT_SECONDS = (-0.045, 0, 0.045)
_VTLP_FACTORS = (0.96, 0.98, 1, 1.02, 1.04)
_GAIN_RANGE_BELS = (-0.9, 0.0)  # Of each speaker in a training mixture. Test mixtures have a mean power of one.
_HIDDEN_SIZES = (256, 256)
_STEP_COUNT = 1200
_BATCH_SIZE = 192
_LEARNING_RATE = 3e-3
_WARMUP_FRACTION = 0.1
_WEIGHT_EXPONENT = 0.6  # Of a cell's power, in the loss.
_ADAM_DECAYS = (0.9, 0.99)


class PairMaskEstimator:
    """Learns the first speaker's fraction of each cell, from the band power of two `sources` with a mean of one."""

    def __init__(self, sources: list[np.ndarray], filterbank: Filterbank) -> None:
        rng = np.random.default_rng(0)
        self._offsets = np.rint(np.divide(_CONTEXT_SECONDS, filterbank.hop_seconds)).astype(int)
        sizes = len(self._offsets) * len(filterbank), *_HIDDEN_SIZES, len(filterbank)
        # The last row of each layer is its bias.
        self._layers = [
            (rng.standard_normal((n + 1, m)) / np.sqrt(3 * n)).astype(np.float32) for n, m in pairwise(sizes)
        ]
        moments = [np.zeros((2, *layer.shape), np.float32) for layer in self._layers]
        sources = [np.concatenate([apply_vtlp(x, filterbank, factor) for factor in _VTLP_FACTORS]) for x in sources]
        center = len(self._offsets) // 2
        for step in range(1, _STEP_COUNT + 1):
            first, second = (self._draw_patches(source, rng) for source in sources)
            total = first[:, center] + second[:, center]
            activations = self._compute_activations(add_power(first, second, rng))
            cell_weights = total**_WEIGHT_EXPONENT * np.sqrt(filterbank.widths)
            error = (expit(activations.pop()) - first[:, center] / total) * cell_weights  # Of the cross-entropy.
            rate = _LEARNING_RATE * np.interp(step / _STEP_COUNT, (0, _WARMUP_FRACTION, 1), (0, 1, 0))
            for layer, moment, inputs in reversed(list(zip(self._layers, moments, activations, strict=True))):
                gradient = np.vstack([inputs.T @ error, error.sum(axis=0)])
                if layer is not self._layers[0]:
                    error = error @ layer[:-1].T * (inputs > 0)
                _apply_adam_step(layer, moment, gradient, float(rate), step)

    def estimate_mask(self, mixture: np.ndarray) -> np.ndarray:
        """Return the first speaker's fraction of each cell of the power `mixture`."""
        patches = stack_frames(mixture / (mixture.mean() + 1e-30), np.arange(len(mixture)), self._offsets)
        return expit(self._compute_activations(patches)[-1])

    def _draw_patches(self, power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        gains = (10 ** rng.uniform(*_GAIN_RANGE_BELS, (_BATCH_SIZE, 1, 1))).astype(np.float32)
        return stack_frames(power, rng.integers(len(power), size=_BATCH_SIZE), self._offsets) * gains + 1e-12

    def _compute_activations(self, patches: np.ndarray) -> list[np.ndarray]:
        """Return the input of each layer, followed by the logits. The first input has about unit variance."""
        activations = [(np.log(patches.reshape(len(patches), -1) + 5e-5) + 3.7) / 3]
        for layer in self._layers:
            output = activations[-1] @ layer[:-1] + layer[-1]
            activations.append(output if layer is self._layers[-1] else np.maximum(output, 0))
        return activations


def _apply_adam_step(values: np.ndarray, moments: np.ndarray, gradient: np.ndarray, rate: float, step: int) -> None:
    for moment, decay, sample in zip(moments, _ADAM_DECAYS, (gradient, gradient**2 + 1e-12), strict=True):
        moment += (1 - decay) * (sample - moment + 1e-20)  # The offset avoids denormal numbers, which are slow.
    correction = (1 - _ADAM_DECAYS[1] ** step) ** 0.5 / (1 - _ADAM_DECAYS[0] ** step)
    values -= rate * correction * moments[0] / np.sqrt(moments[1])
