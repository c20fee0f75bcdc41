"""The speaker network: from the band power of a few seconds of speech, and of its noise, to an embedding."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .speech_network import N_BANDS, with_neighbours

N_DIMENSIONS = 128
_DEPTH = 1e-5  # of the speech's mean power; what lies under it tells of the room, not of the talker
_WIDTH = 160
_POOLED = 384
_DILATIONS = (1, 2, 3)


def levels(power: Tensor) -> Tensor:
    """On every second frame: the speech against its mean and against each band's mean, and the noise."""
    pairs = power[:, :, : power.shape[2] // 2 * 2].reshape(power.shape[0], 2, -1, 2 * N_BANDS)
    power = (pairs[..., :N_BANDS] + pairs[..., N_BANDS:]) / 2  # ONNX Runtime pools so few channels slowly
    logs = torch.log(power / (power[:, :1].mean(dim=(2, 3), keepdim=True) + 1e-20) + _DEPTH)
    speech = logs[:, :1]
    return 0.3 * torch.cat([speech + 5, speech - speech.mean(dim=2, keepdim=True), logs[:, 1:] + 7], dim=1)


def _convolution(inputs: int, outputs: int, size: tuple[int, int]) -> nn.Sequential:
    """It halves the bands."""
    padding = (size[0] // 2, size[1] // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, (1, 2), padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class SpeakerNetwork(nn.Module):
    """Convolutions over time and frequency, then over time alone, and statistics that weigh frames by attention."""

    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Sequential(
            _convolution(3, 16, (3, 5)), _convolution(16, 32, (3, 3)), _convolution(32, 48, (1, 3))
        )
        self.gather = nn.Linear(48 * N_BANDS // 8, _WIDTH)
        self.context = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in _DILATIONS)
        self.widen = nn.Linear(_WIDTH, _POOLED)
        self.attention = nn.Linear(_WIDTH, 8)
        self.project = nn.Sequential(
            nn.BatchNorm1d(2 * _POOLED),
            nn.Dropout(0.1),
            nn.Linear(2 * _POOLED, N_DIMENSIONS, bias=False),
            nn.BatchNorm1d(N_DIMENSIONS, affine=False),
        )

    def forward(self, power: Tensor) -> Tensor:
        """From the speech and the noise (batch, 2, n_frames, n_bands) to vectors (batch, n_dimensions)."""
        front = self.front(levels(power).contiguous(memory_format=torch.channels_last))
        hidden = self.gather(front.permute(0, 2, 3, 1).flatten(2))
        for layer, distance in zip(self.context, _DILATIONS, strict=True):
            hidden = hidden + layer(with_neighbours(F.relu(F.layer_norm(hidden, [_WIDTH])), distance))
        hidden = F.layer_norm(hidden, [_WIDTH])
        weights = torch.softmax(self.attention(hidden), dim=1).unsqueeze(3)
        features = F.relu(self.widen(hidden)).reshape(hidden.shape[0], -1, 8, _POOLED // 8)
        mean = (weights * features).sum(dim=1)
        spread = ((weights * features * features).sum(dim=1) - mean * mean).clamp(min=1e-4).sqrt()
        return self.project(torch.cat([mean.flatten(1), spread.flatten(1)], dim=1))
