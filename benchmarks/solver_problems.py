"""Sparse coding problems at the papers' sizes, from real recordings, for `speed.py` and `gpu.py`.

"frames" has 5,000 speech and 500 noise atoms of 481 bins, and the 200 loudest frames of a trial of `steady`.
"convolutive" has 8,500 speech and 250 noise atoms of 25 x 40, and up to 190 frames of a trial of `domestic`.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import trials
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.special import kl_div

from skcompose.solvers import Coder, ConvolutiveCoder, FrameCoder, Problem

# The indices were set by hand, to cover each suite's SNRs. `speed.py` uses the first.
TRIAL_INDICES = {"frames": (9, 56, 170, 343), "convolutive": (2, 77, 148, 219, 300, 373, 450, 563)}
PATCH_FRAMES = {"frames": 1, "convolutive": 25}
SPEECH_ATOM_COUNTS = {"frames": 5000, "convolutive": 8500}
NOISE_ATOM_COUNTS = {"frames": 500, "convolutive": 250}
RELATIVE_SPARSITY = {"frames": 0.0, "convolutive": 0.1}  # times the atoms' mean sum


def compute_spectrogram(waveform: np.ndarray, window_length: int, hop_length: int) -> np.ndarray:
    """Return the STFT magnitudes of `waveform` at unit variance, of shape (n_frames, n_bins)."""
    frames = sliding_window_view(waveform / waveform.std(), window_length)[::hop_length] * np.hanning(window_length)
    return (np.abs(np.fft.rfft(frames)) + 1e-6).astype(np.float32)


def load_arrays(name: str, data_directory: Path) -> dict[str, np.ndarray]:
    """Return the speech frames of problem set `name`, and each trial's frames and noise frames, as float16."""
    rng = np.random.default_rng(0)
    arrays = {}
    if name == "frames":
        suite = trials.build_steady(data_directory)
        speech = np.vstack([compute_spectrogram(waveform, 960, 240) for waveform in suite.enrollment])
        arrays["speech"] = rng.choice(speech, SPEECH_ATOM_COUNTS[name], replace=False)
        for index in TRIAL_INDICES[name]:
            trial = suite.trials[index]
            frames = compute_spectrogram(trial.audio, 960, 240)
            noise = compute_spectrogram(suite.noises[suite.noise_names.index(trial.noise_name)], 960, 240)
            arrays[f"X{index}"] = frames[np.sort(np.argsort(frames.sum(axis=1))[-200:])]
            arrays[f"noise{index}"] = rng.choice(noise, NOISE_ATOM_COUNTS[name], replace=False)
    else:
        suite = trials.build_domestic(data_directory)
        edges_hz = 700 * (np.geomspace(1 + 60 / 700, 1 + 7800 / 700, 42) - 1)
        bins_hz = np.linspace(0, 8000, 201)
        filterbank = np.stack([np.interp(bins_hz, edges_hz[i : i + 3], [0, 1, 0]) for i in range(40)], axis=1)
        speech = np.vstack(
            [compute_spectrogram(trials.trim_silence(x), 400, 160) @ filterbank for x in suite.enrollment]
        )
        band_weights = 1 / np.sqrt(np.mean(speech**2, axis=0))
        arrays["speech"] = speech * band_weights
        for index in TRIAL_INDICES[name]:
            trial = suite.trials[index]
            frames = compute_spectrogram(trial.audio, 400, 160) @ filterbank * band_weights
            start, end = (int(100 * seconds) for seconds in trial.spans[0])
            arrays[f"X{index}"] = frames[start : min(end, start + 190)]
            arrays[f"noise{index}"] = np.vstack([frames[: start - 3], frames[end:]])
    return {f"{name}-{key}": array.astype(np.float16) for key, array in arrays.items()}


def build_problems(name: str, arrays: dict[str, np.ndarray]) -> tuple[np.ndarray, list[Problem]]:
    """Return the speech atoms of problem set `name`, and a `Problem` with noise atoms for each trial."""
    rng = np.random.default_rng(0)

    def sample_exemplars(key: str, count: int) -> np.ndarray:
        patches = sliding_window_view(arrays[f"{name}-{key}"].astype(np.float32), PATCH_FRAMES[name], axis=0)
        atoms = np.ascontiguousarray(patches[rng.choice(len(patches), count, replace=False)].transpose(0, 2, 1))
        return atoms / np.linalg.norm(atoms, axis=(1, 2), keepdims=True)

    atoms = sample_exemplars("speech", SPEECH_ATOM_COUNTS[name])
    penalty = RELATIVE_SPARSITY[name] * float(atoms.sum(axis=(1, 2)).mean())
    return atoms, [
        Problem(
            arrays[f"{name}-X{index}"].astype(np.float32),
            sample_exemplars(f"noise{index}", NOISE_ATOM_COUNTS[name]),
            penalty,
        )
        for index in TRIAL_INDICES[name]
    ]


def create_cpu_coder(problem: Problem, atoms: np.ndarray) -> Coder:
    """Return the CPU coder, with its default tolerance, for `atoms` and the extra atoms and sparsity of `problem`."""
    atoms = np.concatenate([atoms, problem.extra_atoms])
    return (
        FrameCoder(atoms[:, 0], problem.sparsity) if atoms.shape[1] == 1 else ConvolutiveCoder(atoms, problem.sparsity)
    )


def sum_patches(patches: np.ndarray) -> np.ndarray:
    """Overlap and add `patches` of shape (n_positions, patch_frames, n_bands) into frames."""
    n_positions, patch_frames, n_bands = patches.shape
    frames = np.zeros((n_positions + patch_frames - 1, n_bands), patches.dtype)
    for lag in range(patch_frames):
        frames[lag : lag + n_positions] += patches[:, lag]
    return frames


def compute_objective(problem: Problem, atoms: np.ndarray, weights: Any) -> float:
    """Return the KL divergence plus the L1 penalty of `weights`, in float64, or infinity if one is negative."""
    weights = sparse.csr_array(weights, dtype=np.float64)
    if weights.min() < 0:
        return np.inf
    used = np.unique(weights.indices)
    used_atoms = np.concatenate(
        [atoms[used[used < len(atoms)]], problem.extra_atoms[used[used >= len(atoms)] - len(atoms)]]
    )
    patches = weights[:, used] @ used_atoms.reshape(len(used), -1)
    model = sum_patches(patches.reshape(-1, *atoms.shape[1:]))
    return float(kl_div(problem.X, model).sum() + problem.sparsity * weights.sum())
