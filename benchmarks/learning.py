"""Time learning 500 atoms beside scikit-learn's NMF with the KL loss, on one thread.

Both dictionaries are scored by the minimum objective that `FrameCoder` reaches with their atoms at unit norm.
"""

from __future__ import annotations

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import trials
from scipy.special import kl_div
from sklearn.decomposition import NMF
from threadpoolctl import threadpool_limits

import skcompose as sk
from skcompose.solvers import FrameCoder

N_ATOMS = 500


def compute_objective(frames: np.ndarray, atoms: np.ndarray, penalty: float) -> float:
    atoms = atoms[atoms.any(axis=1)]
    atoms = atoms / np.linalg.norm(atoms, axis=1, keepdims=True)
    weights = FrameCoder(atoms, penalty).code(frames)
    return float((kl_div(frames, weights @ atoms + 1e-12).sum() + penalty * weights.sum()) / frames.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    files = sk.datasets.audio_files(trials.list_subdirectories(parser.parse_args().data / "speech/read")[0])
    frames = np.concatenate([x.values for x in sk.StftMagnitude().transform(files[:12])])[:4000]
    frames /= np.sqrt(np.mean(frames**2))
    sk.SourceDictionary(5, atoms="learnt").fit([frames[:50]])  # Compiles the kernels.

    start = time.perf_counter()
    dictionary = sk.SourceDictionary(N_ATOMS, atoms="learnt").fit([frames])
    seconds = time.perf_counter() - start
    start = time.perf_counter()
    baseline = NMF(N_ATOMS, init="random", solver="mu", beta_loss="kullback-leibler", random_state=0).fit(frames)
    baseline_seconds = time.perf_counter() - start

    print(f"{frames.shape}: {seconds:.2f} s against {baseline_seconds:.1f} s, {baseline_seconds / seconds:.0f}x")
    for name, penalty in {"With the penalty": dictionary.penalty_, "Divergence alone": 0.0}.items():
        values = [
            compute_objective(frames, atoms, penalty) for atoms in (dictionary.atoms_[:, 0], baseline.components_)
        ]
        print(f"{name}: {values[0]:.4f} against {values[1]:.4f}")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
