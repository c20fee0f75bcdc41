"""Time `BatchedCoder` and the two papers' classifiers on a GPU, beside one CPU core.

    python benchmarks/gpu.py frames convolutive    # the solvers, at the papers' sizes, on real recordings
    python benchmarks/gpu.py classifiers           # fit and predict, on synthetic audio

For a GPU machine without the data, `--arrays FILE.npz` saves the solvers' input, or loads it if the file exists.
Each GPU time is the median of three calls after a warm-up, and includes the transfers to and from the device.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import solver_problems
import torch
import trials
from threadpoolctl import threadpool_limits

import skcompose as sk
from skcompose.datasets import make_conversation, make_speakers
from skcompose.solvers import BatchedCoder, Problem

CLIP_COUNT = 256
CODER_OPTIONS: dict[str, list[dict[str, Any]]] = {
    "frames": [{}, {"n_rounds": 6}, {"working_set_size": 2048}, {"dtype": "float32"}],
    "convolutive": [{}, {"n_rounds": 6}, {"n_rounds": 4}, {"working_set_size": 192}, {"dtype": "float32"}],
}
CLASSIFIERS = {  # The speaker counts are the papers'.
    "TSW": (sk.StftMagnitude, sk.TSWSpeakerClassifier, 10),
    "convolutive": (sk.MelPatcher, sk.ConvolutiveSCSpeakerClassifier, 34),
}


def time_call(function: Callable[..., Any], *args: Any, repeat_count: int = 1) -> tuple[float, Any]:
    """Return the median seconds of `repeat_count` calls of ``function(*args)``, and the last result."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        result = function(*args)
        durations.append(time.perf_counter() - start)
    return float(np.median(durations)), result


def benchmark_solver(name: str, arrays: dict[str, np.ndarray], device: str, clip_count: int) -> None:
    """Print the time per clip and the objective of `BatchedCoder`, relative to those of the CPU coder `name`."""
    atoms, problems = solver_problems.build_problems(name, arrays)
    problems = problems[:clip_count]
    # As in speed.py, each CPU coder is built beforehand with its clip's noise atoms.
    cpu_seconds, cpu_objectives = [], []
    for problem in problems:
        cpu_coder = solver_problems.create_cpu_coder(problem, atoms)
        seconds, weights = time_call(cpu_coder.code, problem.X, repeat_count=3)
        cpu_seconds.append(seconds)
        cpu_objectives.append(solver_problems.compute_objective(problem, atoms, weights))
    print(
        f"{name}: {len(atoms)} atoms of shape {atoms.shape[1:]}; one core {1e3 * np.mean(cpu_seconds):.1f} ms per clip"
    )

    # The batch repeats the distinct clips, as copies, so that the host's cache does not shorten the transfers.
    repeated = (problems[index % len(problems)] for index in range(clip_count))
    batch = [Problem(X.copy(), extra_atoms.copy(), sparsity) for X, extra_atoms, sparsity, _ in repeated]
    settings = [(options, clip_count) for options in CODER_OPTIONS[name]] + [({}, 32), ({}, 1)]
    for options, batch_size in settings:
        coder = BatchedCoder(atoms, device=device, **options)
        clips = batch[:batch_size]
        coder.code_batch(clips)
        seconds, solutions = time_call(coder.code_batch, clips, repeat_count=3)
        ratios = [
            solver_problems.compute_objective(problem, atoms, weights) / cpu_objective
            for problem, weights, cpu_objective in zip(problems, solutions, cpu_objectives, strict=False)
        ]
        speedup = np.resize(cpu_seconds, len(clips)).sum() / seconds
        peak_bytes = torch.cuda.max_memory_allocated() if device.startswith("cuda") else 0
        print(
            f"  {options or 'defaults'!s:28}{len(clips):4} clips: {1e3 * seconds / len(clips):6.2f} ms per clip, "
            f"{speedup:5.1f}x; objective {np.mean(ratios):.4f}, worst {max(ratios):.4f}; "
            f"peak so far {peak_bytes / 1e9:.1f} GB",
            flush=True,
        )


def benchmark_classifier(name: str, device: str | None, clip_count: int) -> None:
    """Print the seconds that classifier `name` takes on `device`, or on one core, with features made beforehand."""
    transformer_class, classifier_class, speaker_count = CLASSIFIERS[name]
    waveforms, y = make_speakers(speaker_count, 8)
    X = transformer_class().transform(waveforms)
    speaker_indices = np.arange(clip_count) % speaker_count
    clips = transformer_class().transform(
        [make_conversation([(index, 1, 4)], 5, snr=5, random_state=seed) for seed, index in enumerate(speaker_indices)]
    )
    model = classifier_class(device=device)
    model.fit(X[:16], y[:16]).predict(clips[:1])  # Compiles the kernels and initializes the device.
    fit_seconds, _ = time_call(model.fit, X, y)
    clip_seconds, _ = time_call(model.predict, clips[:1], repeat_count=3)
    batch_seconds, labels = time_call(model.predict, clips)
    accuracy = np.mean(labels == np.array(y)[::8][speaker_indices])
    print(
        f"{name}, {speaker_count} speakers of 24 s, on {device or 'one core'}: fit {fit_seconds:.2f} s, one clip of "
        f"5 s {clip_seconds:.3f} s, {clip_count} clips {batch_seconds:.2f} s, accuracy {accuracy:.1%}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=[*CODER_OPTIONS, "classifiers"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--clips", type=int, default=CLIP_COUNT, help="the number of clips in a batch")
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    parser.add_argument("--arrays", type=Path)
    args = parser.parse_args()
    threadpool_limits(1)
    torch.set_num_threads(1)
    if args.arrays and not args.arrays.exists():
        arrays = {
            key: array for name in CODER_OPTIONS for key, array in solver_problems.load_arrays(name, args.data).items()
        }
        np.savez(args.arrays, **arrays)
    for part in args.parts:
        if part == "classifiers":
            for name in CLASSIFIERS:
                for device in (None, args.device):
                    benchmark_classifier(name, device, args.clips)
        else:
            arrays = dict(np.load(args.arrays)) if args.arrays else solver_problems.load_arrays(part, args.data)
            benchmark_solver(part, arrays, args.device, args.clips)


if __name__ == "__main__":
    main()
