"""Train the overlap network and export it. Run it again to resume.

    python -m training.train_overlap

It starts from the corpus and the encoder that `train_speech` leaves.
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from skcompose.metrics import equal_error_rate

from . import loop
from .corpus import Corpus
from .mixtures import BEDS, Mixer, energy, gain
from .speech_network import N_BANDS, STRIDE, OverlapNetwork

SHIPPED = Path(__file__).parents[1] / "skcompose/neural/overlap.onnx"


class OverlapMixer(Mixer):
    """Conversations, most of them with another one laid over them."""

    def _example(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        speech, rooms, talkers = self._talk(length, spread=8)
        if self._chance(0.6):
            more, _, others = self._talk(length, spread=4)
            speech = self._add(speech, more * gain(self.rng.uniform(-7, 3)))
            talkers = talkers + others
        noise = self._layer(BEDS, length) if self._chance(0.5) else self._noise(length)
        noise = noise * np.float32(energy(speech) / energy(noise)) * gain(-self.rng.triangular(-8, 12, 45))
        power = self._add(speech, noise + rooms) * (self._band_limit() if self._chance(0.15) else 1)
        return power / np.float32(power.mean() + 1e-30) + np.float32(1e-12), talkers

    def examples(self, size: int, length: int) -> tuple[Tensor, Tensor]:
        """Their power, and how many talk in each frame."""
        power, talkers = zip(*(self._example(length) for _ in range(size)), strict=True)
        return torch.from_numpy(np.stack(power)), torch.from_numpy(np.stack(talkers))


@torch.no_grad()
def _validate(network: OverlapNetwork, power: Tensor, talkers: Tensor) -> str:
    odds = torch.cat([network(part) for part in power.split(8)])
    return f"equal error rate in speech {equal_error_rate(talkers[talkers > 0] > 1, odds[talkers > 0]):.2f}%"


def train(
    clips: tuple[Corpus, Corpus], speech_weights: dict[str, Tensor], steps: int, seed: int, checkpoint: Path
) -> OverlapNetwork:
    torch.manual_seed(seed)
    network = OverlapNetwork()
    network.load_state_dict(speech_weights, strict=False)
    mixer = OverlapMixer(clips[0], seed)

    def backward(step: int) -> None:
        mixer.rng = np.random.default_rng([seed, step])
        power, talkers = mixer.examples(10, STRIDE * int(mixer.rng.integers(24, 56)))
        F.binary_cross_entropy_with_logits(network(power), (talkers > 1).float()).backward()

    validate = partial(_validate, network, *OverlapMixer(clips[1], seed).examples(min(8 * steps, 160), 512))
    loop.optimise(network, backward, validate, steps, checkpoint, rate=2e-3, weight_decay=0.05)
    return network


def export(network: OverlapNetwork, path: Path) -> None:
    """Write `network` as ONNX, for one recording of any whole number of strides."""
    loop.export(network, torch.rand(1, 8 * STRIDE, N_BANDS), {"power": {1: "frames"}, "overlap": {1: "frames"}}, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path("build/speech"), help="that of `train_speech`")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    clips = joblib.load(args.work / "corpus.joblib")
    _, (speech_weights, *_) = torch.load(args.work / "checkpoint.pt")
    export(train(clips, speech_weights, args.steps, args.seed, args.work / "overlap.pt"), args.output)


if __name__ == "__main__":
    main()
