"""Train the speech network and export it. Run it again to resume.

python -m training.train_speech ../shared/data/training
"""

from __future__ import annotations

import argparse
import copy
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from . import corpus, loop
from .corpus import BANDS
from .mixtures import Mixer, Mixture
from .speech_network import N_BANDS, STRIDE, SpeechNetwork

SHIPPED = Path(__file__).parents[1] / "skcompose/neural/speech.onnx"
_WIDTHS = torch.from_numpy(BANDS.widths)
_LOSS_WEIGHTS = {"frames": 2.0, "cells": 1.5, "distortion": 0.09, "snr": 0.03}
_EASY = 0.6  # the share of the steps before the hard examples join
_PARTS = 2  # of each step, with a thread for each


def _decibels(energy: Tensor) -> Tensor:
    return 10 * torch.log10(energy + 1e-9)


def losses(network: SpeechNetwork, batch: Mixture) -> dict[str, Tensor]:
    """Cross-entropies of the frames and the cells; then, in decibels, the separation's error and the SNR's."""
    power, speech, noise, labels = (torch.from_numpy(part).float() for part in batch)
    frame_odds, cell_odds = network(power)
    weights = power**0.2
    weights = weights / weights.mean(dim=(1, 2), keepdim=True)
    spoken = labels.any(dim=1)
    count = spoken.sum().clamp(min=1)

    # The energy of mask * recording - speech. The recording's product with the speech follows from the three powers.
    mask = torch.sigmoid(cell_odds)
    kept = mask * power
    error = ((mask * (kept - power - speech + noise) + speech) @ _WIDTHS).sum(dim=1).clamp(min=0)
    clean = (speech @ _WIDTHS).sum(dim=1)
    distortion = _decibels(error + 0.003 * clean) - _decibels(clean)

    def level(part: Tensor) -> Tensor:
        return _decibels((part @ _WIDTHS * labels).sum(dim=1))

    true_snr = level(speech) - level(noise)
    snr = level(kept) - level(torch.sigmoid(-cell_odds) * power)
    return {
        "frames": F.binary_cross_entropy_with_logits(frame_odds, labels),
        "cells": F.binary_cross_entropy_with_logits(cell_odds, speech / (speech + noise), weights),
        "distortion": (distortion * spoken).sum() / count,
        "snr": (F.smooth_l1_loss(snr, true_snr, reduction="none") * spoken).sum() / count,
    }


def _total(network: SpeechNetwork, batch: Mixture) -> Tensor:
    return sum(_LOSS_WEIGHTS[name] * loss for name, loss in losses(network, batch).items())


def _gradients(network: SpeechNetwork, mixer: Mixer, seed: list[int]) -> tuple[Tensor, ...]:
    """On six examples of 4 to 10 s, and five no longer than a word or two."""
    torch.set_flush_denormal(True)
    mixer = copy.copy(mixer)
    mixer.rng = np.random.default_rng(seed)
    lengths = np.random.default_rng(seed[:-1])  # alike in all parts of a step, so that none waits
    long = mixer.batch(6, STRIDE * int(lengths.integers(32, 80)))
    short = mixer.batch(5, STRIDE * int(lengths.choice([1, 2, 2, 3, 3, 4, 5, 8, 12])))
    return torch.autograd.grad(_total(network, long) + 0.08 * _total(network, short), list(network.parameters()))


@torch.no_grad()
def validate(network: SpeechNetwork, batches: list[Mixture]) -> str:
    each = [losses(network, batch) for batch in batches]
    return ", ".join(f"{name} {np.mean([one[name] for one in each]):.4f}" for name in _LOSS_WEIGHTS)


def train(clips: tuple[corpus.Corpus, corpus.Corpus], steps: int, seed: int, checkpoint: Path) -> SpeechNetwork:
    """Each step's examples depend on `seed` and its number alone, so a resumed run ends as an unbroken one does."""
    torch.manual_seed(seed)
    network = SpeechNetwork()
    mixer = Mixer(clips[0], seed)
    held_out = Mixer(clips[1], seed)
    report = partial(validate, network, [held_out.batch(8, 512) for _ in range(min(steps, 30))])
    threads = ThreadPoolExecutor(_PARTS)

    def backward(step: int) -> None:
        mixer.hard = step >= _EASY * steps
        parts = threads.map(partial(_gradients, network, mixer), [[seed, step, part] for part in range(_PARTS)])
        for weights, *slopes in zip(network.parameters(), *parts, strict=True):
            weights.grad = sum(slopes) / _PARTS

    loop.optimise(network, backward, report, steps, checkpoint, rate=2e-3, weight_decay=0.05)
    return network


def export(network: SpeechNetwork, path: Path) -> None:
    """Write `network` as ONNX, for one recording of any whole number of strides."""
    axes = {name: {1: "frames"} for name in ("power", "speech", "share")}
    loop.export(network, torch.rand(1, 8 * STRIDE, N_BANDS), axes, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds speech, sounds and music")
    parser.add_argument("--share", type=Path, default=Path("/usr/share"), help="where Debian's packages lie")
    parser.add_argument("--work", type=Path, default=Path("build/speech"), help="for the corpus and the checkpoint")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    parser.add_argument("--steps", type=int, default=15000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    def build() -> tuple[corpus.Corpus, corpus.Corpus]:
        sources = [*corpus.recorded_sources(args.data), *corpus.packaged_sources(args.share)]
        return corpus.build(sources + list(corpus.synthetic_sources(300)), args.seed, n_jobs=-1)

    clips = loop.cached(args.work / "corpus.joblib", build)
    torch.set_num_threads(1)
    export(train(clips, args.steps, args.seed, args.work / "checkpoint.pt"), args.output)


if __name__ == "__main__":
    main()
