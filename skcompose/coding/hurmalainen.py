"""The equations of Hurmalainen, Saeidi and Virtanen (2015). `solvers.ConvolutiveCoder` minimizes equation 2.

The label array maps weights to speakers' magnitudes over time. It is a sparse matrix with a row for each frame of
each atom, and a column for each speaker.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..features.series import find_runs
from ..features.spectrogram import extract_patches
from .atoms import sample_exemplars
from .dictionary import Dictionary, expand_code, normalize_atoms

_NOISE_PATCH_FRACTION = 0.3  # Set by hand: the quietest patches that become noise atoms when there is no context.
_MIN_CONTEXT_RATIO = 1e-3  # Of the speech's mean magnitude. Set by hand: a quieter context counts as noiseless.
_DIVISOR_FLOOR_RATIO = 0.1  # Of a divisor's mean. Set by hand, so that small divisors do not dominate.


def sample_context_atoms(
    frames: np.ndarray, in_utterance: np.ndarray, n_atoms: int, patch_frames: int, rng: np.random.Generator
) -> np.ndarray:
    """Section 3.2: noise atoms from the frames around the utterance, or none if those are noiseless.

    If no context is as long as a patch, the atoms are sampled from the quietest patches.
    """
    contexts = [frames[start:stop] for start, stop in find_runs(~in_utterance) if stop - start >= patch_frames]
    if contexts:
        is_clean = frames[~in_utterance].mean() < _MIN_CONTEXT_RATIO * frames[in_utterance].mean()
        return sample_exemplars(contexts, n_atoms, patch_frames, rng).atoms[: 0 if is_clean else None]
    patches = extract_patches(frames, patch_frames)
    quietest = np.argsort(patches.sum(axis=(1, 2)))[: int(_NOISE_PATCH_FRACTION * len(patches))]
    return normalize_atoms(patches[rng.permutation(quietest)[:n_atoms]])


class Example(NamedTuple):
    """A coded training utterance. The target is the clean magnitude for its speaker, and zero for the others."""

    code: sparse.csr_array  # (n_positions, n_atoms)
    magnitudes: np.ndarray  # (n_frames,)
    speaker: int


def estimate_speaker_magnitudes(code: sparse.csr_array, label_array: sparse.csr_array) -> np.ndarray:
    """Section 2.3: the estimate of Z, of shape (n_frames, n_speakers)."""
    return (expand_code(code, label_array.shape[0] // code.shape[1]) @ label_array).toarray()


def _stack_examples(examples: Sequence[Example], dictionary: Dictionary) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the X and Z of equation 3, with the utterances concatenated in time."""
    design = sparse.vstack([expand_code(example.code, dictionary.patch_frames) for example in examples], format="csr")
    magnitudes = np.concatenate([example.magnitudes for example in examples])
    speakers = np.repeat([example.speaker for example in examples], [len(example.magnitudes) for example in examples])
    frames = np.arange(len(speakers))
    return design, sparse.csr_array((magnitudes, (frames, speakers)), shape=(len(frames), len(dictionary.counts)))


def learn_label_array(examples: Sequence[Example], dictionary: Dictionary, n_iter: int = 4) -> sparse.csr_array:
    """Equation 3 as in section 3.2: `n_iter` multiplicative updates with a Euclidean cost.

    The first update zeroes an atom's entry for each speaker in whose speech it is inactive, so those are not stored.
    """
    design, targets = _stack_examples(examples, dictionary)
    label_array = sparse.csc_array(design.T @ targets)
    design = design.tocsc()
    for start, stop in pairwise(label_array.indptr):
        active = design[:, label_array.indices[start:stop]]
        numerators = label_array.data[start:stop]
        values = np.ones(stop - start)
        for _ in range(n_iter):
            values *= numerators / (active.T @ (active @ values) + 1e-30)
        label_array.data[start:stop] = values
    return label_array.tocsr()


def learn_shrunk_label_array(examples: Sequence[Example], dictionary: Dictionary, shrinkage: float) -> sparse.csr_array:
    """Equation 3 for seconds of speech, where an atom is active too rarely to learn an entry per frame.

    Each atom keeps its magnitude profile over its frames, and learns only a distribution over speakers: one KL update
    from a uniform distribution, which divides each target among the active atoms. `shrinkage` times the mean count
    per atom is added as a pseudo-count for the atom's own speaker.
    """
    n_atoms, patch_frames, _ = dictionary.atoms.shape
    norms = np.sqrt(np.einsum("ijk,ijk->ij", dictionary.atoms, dictionary.atoms)).ravel()
    profiles = sparse.csr_array((norms, (np.arange(len(norms)), np.arange(len(norms)) // patch_frames)))
    design, targets = _stack_examples(examples, dictionary)
    activity = design @ profiles
    totals = activity.sum(axis=1)
    counts = activity.T @ (targets / (totals + _DIVISOR_FLOOR_RATIO * totals.mean() + 1e-30)[:, None])
    pseudo_counts = np.full(n_atoms, shrinkage * counts.sum() / n_atoms + 1e-30)
    counts += sparse.csr_array((pseudo_counts, (np.arange(n_atoms), dictionary.labels)))
    distributions = sparse.csr_array(counts / counts.sum(axis=1)[:, None])
    # Some speakers' atoms fit any voice, so each speaker is normalized by its magnitude in non-target speech.
    magnitudes = activity @ distributions
    non_target = magnitudes.sum(axis=0) - magnitudes.multiply(targets > 0).sum(axis=0)
    non_target = non_target + _DIVISOR_FLOOR_RATIO * non_target.mean() + 1e-30
    return sparse.csr_array(profiles @ (distributions * np.sqrt(non_target.mean() / non_target)))
