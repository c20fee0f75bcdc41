"""An optimiser for small networks on a CPU."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor


def _orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near one, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


class Muon(torch.optim.Optimizer):
    """Muon (Jordan and others, 2024), with steps of the size that AdamW takes at the same `lr`.

    PyTorch's own takes no convolutions, and works in bfloat16, which most processors only emulate.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float, momentum: float = 0.95) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        for group in self.param_groups:
            for weights in group["params"]:
                slope = weights.grad.flatten(1)
                mean = self.state[weights].setdefault("mean", torch.zeros_like(slope))
                mean.lerp_(slope, 1 - group["momentum"])
                direction = _orthogonalised(slope.lerp(mean, group["momentum"])).reshape(weights.shape)
                weights.mul_(1 - group["lr"] * group["weight_decay"])
                weights.sub_(direction, alpha=0.2 * group["lr"] * max(slope.shape) ** 0.5)
