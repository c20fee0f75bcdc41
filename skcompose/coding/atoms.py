"""Building one source's `Dictionary` from its recordings, each an array of shape (n_frames, n_bands)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..features.spectrogram import extract_patches
from .dictionary import Dictionary, normalize_atoms

_CLUSTER_FOLD_COUNT = 4  # Set by hand. Folds are clustered separately, so each can be coded without its own atoms.
_MAX_PATCHES_PER_CLUSTER = 20  # Set by hand: more patches only slow k-means down.
_MAX_KMEANS_ITERATIONS = 15  # Set by hand.


def _make_dictionary(patches: np.ndarray, origins: np.ndarray) -> Dictionary:
    return Dictionary(patches, np.zeros(len(patches), int), origins)


def _list_patch_ranges(recordings: Sequence[np.ndarray], patch_frames: int) -> np.ndarray:
    """Return the (start, stop) rows of every patch within one recording. A shorter recording is one patch."""
    edges = np.cumsum([0, *map(len, recordings)])
    starts = [np.arange(start, max(stop - patch_frames, start) + 1) for start, stop in pairwise(edges)]
    stops = [np.minimum(part + patch_frames, stop) for part, stop in zip(starts, edges[1:], strict=True)]
    return np.column_stack([np.concatenate(starts), np.concatenate(stops)])


def _cut_patches(frames: np.ndarray, ranges: np.ndarray, patch_frames: int) -> np.ndarray:
    rows = ranges[:, :1] + np.arange(patch_frames)
    return normalize_atoms(frames.take(rows, axis=0, mode="clip") * (rows < ranges[:, 1:])[:, :, None])


def _sample_stratified(count: int, max_size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw one index from each of up to `max_size` equal strata of ``range(count)``, which avoids near duplicates."""
    edges = np.linspace(0, count, min(max_size, count) + 1).astype(int)
    return rng.integers(edges[:-1], edges[1:])


def sample_exemplars(
    recordings: Sequence[np.ndarray], n_atoms: int, patch_frames: int, rng: np.random.Generator, stratify: bool = True
) -> Dictionary:
    """Sample up to `n_atoms` patches: stratified over time, or uniformly if `stratify` is False."""
    ranges = _list_patch_ranges(recordings, patch_frames)
    if stratify:
        ranges = ranges[_sample_stratified(len(ranges), n_atoms, rng)]
    else:
        ranges = ranges[np.sort(rng.choice(len(ranges), min(n_atoms, len(ranges)), replace=False))]
    return _make_dictionary(_cut_patches(np.concatenate(recordings), ranges, patch_frames), ranges)


def cluster_patches(
    recordings: Sequence[np.ndarray], n_atoms: int, patch_frames: int, rng: np.random.Generator
) -> Dictionary:
    """Return up to `n_atoms` k-means centroids of the patches."""
    from sklearn.cluster import KMeans  # Slow to import, and not needed for analysis.

    ranges = _list_patch_ranges(recordings, patch_frames)
    if len(ranges) <= max(n_atoms, 4 * _CLUSTER_FOLD_COUNT * patch_frames):
        return sample_exemplars(recordings, n_atoms, patch_frames, rng)
    frames = np.concatenate(recordings)
    n_folds = min(_CLUSTER_FOLD_COUNT, n_atoms)
    quotas = np.diff(np.linspace(0, n_atoms, n_folds + 1).astype(int))
    centroids, origins = [], []
    for fold, quota in zip(np.array_split(ranges, n_folds), quotas, strict=True):
        sampled = fold[_sample_stratified(len(fold), _MAX_PATCHES_PER_CLUSTER * quota, rng)]
        patches = _cut_patches(frames, sampled, patch_frames)
        points = np.sqrt(patches.reshape(len(patches), -1))  # Compressed, so that weak bands affect the distance.
        n_clusters = min(quota, len(np.unique(points @ rng.random(points.shape[1]))))
        seed = rng.integers(2**31)
        k_means = KMeans(n_clusters, init="random", max_iter=_MAX_KMEANS_ITERATIONS, n_init=1, random_state=seed)
        labels = k_means.fit_predict(points)
        for label in np.unique(labels):
            centroids.append(patches[labels == label].mean(axis=0))
            origins.append((fold[0, 0], fold[-1, 1]))
    return _make_dictionary(normalize_atoms(np.stack(centroids)), np.array(origins))


def average_templates(
    recordings: Sequence[np.ndarray], n_atoms: int, patch_frames: int, rng: np.random.Generator
) -> Dictionary:
    """Section 3.2 of Hurmalainen et al., for takes of one word: the mean patch at each of `n_atoms` relative times.

    The paper takes the times from a recognizer's state alignment. Here they divide each take uniformly.
    """
    count = min(n_atoms, max(map(len, recordings)))
    total = np.zeros((count, patch_frames, recordings[0].shape[1]), np.float32)
    for frames in recordings:
        centered = np.pad(frames, ((patch_frames // 2, (patch_frames - 1) // 2), (0, 0)))
        total += extract_patches(centered, patch_frames)[((np.arange(count) + 0.5) / count * len(frames)).astype(int)]
    return _make_dictionary(normalize_atoms(total), np.tile([0, sum(map(len, recordings))], (count, 1)))
