"""Train the speaker network and export it. Run it again to resume.

    python -m training.train_speaker ../shared/data/training

Its noises are those of the corpus that `train_speech` leaves.
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skcompose.metrics import equal_error_rate

from . import loop, voices
from .corpus import Corpus
from .speaker_network import N_DIMENSIONS, SpeakerNetwork
from .speech_network import N_BANDS
from .voices import Voice, VoiceMixer

SHIPPED = Path(__file__).parents[1] / "skcompose/neural/speaker.onnx"
_BATCH = 48
_SYNTHETIC = 100  # voices
_MARGIN = 0.2  # of the cosine, reached after a third of the steps
_SCALE = 24.0
_LEARNER = 0.55  # how often a learner is drawn, against a reader: half are children, and all share a kind of microphone


class Classifier(nn.Module):
    """The network, and a direction for each training voice."""

    def __init__(self, n_voices: int) -> None:
        super().__init__()
        self.network = SpeakerNetwork()
        self.voices = nn.Embedding(n_voices, N_DIMENSIONS)
        nn.init.normal_(self.voices.weight, std=0.05)

    def loss(self, power: Tensor, truth: Tensor, margin: float) -> Tensor:
        """Softmax with an additive margin (Wang and others, 2018)."""
        cosines = F.normalize(self.network(power)) @ F.normalize(self.voices.weight).T
        return F.cross_entropy(_SCALE * (cosines - margin * F.one_hot(truth, cosines.shape[1])), truth)


def _batch(mixer: VoiceMixer, chosen: list[Voice], length: int) -> Tensor:
    return torch.from_numpy(np.stack([mixer.heard(voice, length) for voice in chosen]))


@torch.no_grad()
def _validate(network: SpeakerNetwork, clips: Tensor, owners: np.ndarray) -> str:
    vectors = F.normalize(torch.cat([network(part) for part in clips.split(_BATCH)])).numpy()
    first, second = np.triu_indices(len(owners), 1)
    rate = equal_error_rate(owners[first] == owners[second], (vectors @ vectors.T)[first, second])
    return f"equal error rate {rate:.2f}%"


def train(
    known: list[Voice], held_out: list[Voice], noises: Corpus, steps: int, seed: int, checkpoint: Path
) -> SpeakerNetwork:
    torch.manual_seed(seed)
    model = Classifier(len(known))
    mixer = VoiceMixer(noises, seed)
    clips = _batch(mixer, held_out * 8, 200)
    shares = np.array([_LEARNER if voice.kind == "learner" else 1 for voice in known])

    def backward(step: int) -> None:
        mixer.rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(mixer.rng.integers(1 << 31)))
        truth = mixer.rng.choice(len(known), _BATCH, p=shares / shares.sum())
        length = 8 * int(mixer.rng.choice([4, 8, 12, 12, 16, 16, 20, 20, 26]))
        margin = _MARGIN * min(3 * step / steps, 1) * min(length / 128, 1)
        model.loss(_batch(mixer, [known[i] for i in truth], length), torch.from_numpy(truth), margin).backward()

    validate = partial(_validate, model.network, clips, np.tile(np.arange(len(held_out)), 8))
    loop.optimise(model, backward, validate, steps, checkpoint, rate=3e-3, weight_decay=0.1)
    return model.network


def export(network: SpeakerNetwork, path: Path) -> None:
    """Write `network` as ONNX, for any number of clips of one length."""
    axes = {"power": {0: "clips", 2: "frames"}, "vectors": {0: "clips"}}
    loop.export(network, torch.rand(2, 2, 64, N_BANDS), axes, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds speech")
    parser.add_argument("--noises", type=Path, default=Path("build/speech/corpus.joblib"))
    parser.add_argument("--work", type=Path, default=Path("build/speaker"), help="for the voices and the checkpoint")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    def build() -> tuple[list[Voice], list[Voice]]:
        training, held_out = voices.talkers(args.data)
        known = voices.build(training, voices.SPEEDS, args.seed, -1)
        known += voices.build(voices.synthetic_talkers(_SYNTHETIC), (1.0,), args.seed, -1)
        return known, voices.build(held_out, (1.0,), args.seed, -1)

    known, held_out = loop.cached(args.work / "voices.joblib", build)
    torch.set_num_threads(1)
    noises = joblib.load(args.noises)[0]
    export(train(known, held_out, noises, args.steps, args.seed, args.work / "checkpoint.pt"), args.output)


if __name__ == "__main__":
    main()
