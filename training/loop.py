"""What the training of every network shares: a cache, the steps with their checkpoint, and the export."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import torch
from torch import Tensor, nn

from skcompose._files import open_atomic

from .optimiser import Muon

_REPORT_EVERY = 500


def cached(path: Path, build: Callable[[], Any]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        content = build()
        with open_atomic(path) as file:
            joblib.dump(content, file)
    return joblib.load(path)


def optimise(
    model: nn.Module,
    backward: Callable[[int], None],
    validate: Callable[[], str],
    steps: int,
    checkpoint: Path,
    *,
    rate: float,
    weight_decay: float,
) -> None:
    """`backward` leaves the gradients of a step. If they depend on its number alone, resuming changes nothing."""
    tables = {id(module.weight) for module in model.modules() if isinstance(module, nn.Embedding)}
    hidden = [p for p in model.parameters() if p.ndim > 1 and len(p) > 8 and id(p) not in tables]
    others = [p for p in model.parameters() if all(p is not other for other in hidden)]
    optimisers = [Muon(hidden, rate, weight_decay), torch.optim.AdamW(others, rate, weight_decay=0)]
    stateful = [model, *optimisers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint)
        for part, state in zip(stateful, states, strict=True):
            part.load_state_dict(state)
    torch.set_flush_denormal(True)
    started = time.monotonic()
    for step in range(done, steps):
        model.train().zero_grad()
        backward(step)
        nn.utils.clip_grad_norm_(model.parameters(), 2.0, error_if_nonfinite=True)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 100, 1, (1 - step / steps) / 0.8)
            optimiser.step()
        if (step + 1) % _REPORT_EVERY == 0 or step + 1 == steps:
            with open_atomic(checkpoint) as file:
                torch.save((step + 1, [part.state_dict() for part in stateful]), file)
            model.eval()
            print(f"step {step + 1}, {time.monotonic() - started:.0f} s: {validate()}", flush=True)
    torch.set_flush_denormal(False)
    model.eval()


def export(network: nn.Module, example: Tensor, axes: dict[str, dict[int, str]], path: Path) -> None:
    """Write `network` as ONNX. `axes` names the input and then the outputs, with the axes that may have any size."""
    first, *outputs = axes
    with warnings.catch_warnings(action="ignore"), open_atomic(path) as file:
        # The tracing exporter, since the other one writes this machine's paths into the file.
        torch.onnx.export(
            network, (example,), file, dynamo=False, dynamic_axes=axes, input_names=[first], output_names=outputs
        )
