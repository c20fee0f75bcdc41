"""The speech network: from band power to the log odds of speech in each frame, and of its share in each cell.

Tensors inside are (batch, channel, frame, band). Nothing is recurrent and no level is taken from the whole
recording, so a frame's output depends only on the 3.6 s to either side, and on no gain.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

N_BANDS = 96
STRIDE = 8  # frames in a step of the local levels; an input holds a whole number of them
_LEVEL_STEPS = 25  # 3 s, over which a level is averaged
_FLOOR_STEPS = 17  # 2 s, in which a band's quietest step is its floor
_DEPTH = 1e-8  # of the local mean power; nothing fainter is told apart
_WIDTH = 96
_DILATIONS = (1, 2, 4, 8, 16, 32, 1)


def _around(values: Tensor) -> Tensor:
    """The mean over the steps nearby. Bands take the place of channels, which ONNX Runtime pools many at a time."""
    means = F.avg_pool2d(values.transpose(1, 3), (_LEVEL_STEPS, 1), 1, (_LEVEL_STEPS // 2, 0), count_include_pad=False)
    return means.transpose(1, 3)


def local_levels(power: Tensor) -> Tensor:
    """Each cell's log power against the local mean of all bands, its band's local mean, and its band's local floor."""
    steps = power.reshape(power.shape[0], 1, -1, STRIDE, N_BANDS)
    mean = _around(steps.mean(dim=(3, 4)).unsqueeze(3)).unsqueeze(3) + 1e-20
    levels = torch.log(steps + _DEPTH * mean)
    by_step = levels.mean(dim=3)
    floor = -F.max_pool2d(-by_step, (_FLOOR_STEPS, 1), 1, (_FLOOR_STEPS // 2, 0))
    views = [levels - torch.log(mean) + 4, levels - _around(by_step).unsqueeze(3), levels - floor.unsqueeze(3) - 2]
    return 0.3 * torch.cat(views, dim=1).reshape(power.shape[0], 3, -1, N_BANDS)


def _normalised(values: Tensor) -> Tensor:
    """Over the channels of each frame. Without it, most units fall silent in training."""
    return F.layer_norm(values, [_WIDTH])


def with_neighbours(values: Tensor, distance: int) -> Tensor:
    """Each frame beside those `distance` before and after. As a matrix product, a dilated convolution trains faster."""
    padded = F.pad(values, (0, 0, distance, distance))
    return torch.cat([padded[:, : -2 * distance], values, padded[:, 2 * distance :]], dim=2)


class Encoder(nn.Module):
    """Convolutions over time and frequency find harmonics and onsets. Dilated ones over time weigh them in context.

    Both run on every second frame.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Conv2d(3, 16, 4, stride=2, padding=1)
        self.middle = nn.Conv2d(16, 16, (3, 4), stride=(1, 2), padding=1)
        self.coarse = nn.Conv2d(16, 32, (1, 4), stride=(1, 2), padding=(0, 1))
        self.gather = nn.Linear(32 * N_BANDS // 8, _WIDTH)
        self.context = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in _DILATIONS)

    def encode(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        """The first layer's output and the last one's."""
        fine = self.fine(levels.contiguous(memory_format=torch.channels_last))
        coarse = F.relu(self.coarse(F.relu(self.middle(F.relu(fine)))))
        hidden = self.gather(coarse.permute(0, 2, 3, 1).flatten(2))
        for layer, distance in zip(self.context, _DILATIONS, strict=True):
            hidden = hidden + layer(with_neighbours(F.relu(_normalised(hidden)), distance))
        return fine, _normalised(hidden)


class SpeechNetwork(Encoder):
    """The mask comes from the context and the first layer together.

    It is an offset and a slope on each cell's height over its floor, so that it keeps the full resolution.
    """

    def __init__(self) -> None:
        super().__init__()
        self.speech = nn.Linear(_WIDTH, 2)
        self.spread = nn.Linear(_WIDTH, 16 * N_BANDS // 2)
        self.share = nn.Conv2d(16, 8, (1, 3), padding=(0, 1))

    def forward(self, power: Tensor) -> tuple[Tensor, Tensor]:
        """From power (batch, n_frames, n_bands) to log odds of shapes (batch, n_frames) and that of `power`."""
        levels = local_levels(power)
        fine, hidden = self.encode(levels)
        spread = self.spread(hidden).reshape(power.shape[0], -1, N_BANDS // 2, 16).permute(0, 3, 1, 2)
        offset, slope = F.pixel_shuffle(self.share(F.relu(fine + spread)), 2).unbind(dim=1)
        return self.speech(hidden).flatten(1), 2 * offset + (2 + slope) * levels[:, 2]


class OverlapNetwork(Encoder):
    """The same encoder, asked whether two people talk at once."""

    def __init__(self) -> None:
        super().__init__()
        self.overlap = nn.Linear(_WIDTH, 2)

    def forward(self, power: Tensor) -> Tensor:
        """From power (batch, n_frames, n_bands) to log odds of shape (batch, n_frames)."""
        return self.overlap(self.encode(local_levels(power))[1]).flatten(1)
