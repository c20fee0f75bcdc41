"""Learn the cohort: the training voices' embeddings, and a dictionary for each group of like voices."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from skcompose import datasets
from skcompose._files import open_atomic
from skcompose.coding.likelihood import quantize_power
from skcompose.coding.matching import PATCH_STEPS
from skcompose.features.float16 import decode_float16
from skcompose.features.noisy_segment import get_step_size
from skcompose.features.series import l2_normalize
from skcompose.neural.speaker import embed_speaker
from skcompose.speaker.cohort import Cohort

from .corpus import BANDS, band_power
from .voices import Voice

SHIPPED = Path(__file__).parents[1] / "skcompose/speaker/cohort.npz"
_FRAMES = 800  # of each voice
_MEMBERS = 4  # voices nearest to a group's centre, whose patches it averages
_ATOMS = 200
_SYNTHETIC = 300


def _atoms(members: list[np.ndarray], seed: int) -> np.ndarray:
    """The centres of the members' patches by k-means, interleaved so that the matcher's stride reads each whole."""
    step = get_step_size(BANDS)
    levels = quantize_power(np.concatenate(members)).astype(np.float32)
    patches = levels[np.arange(len(levels) - PATCH_STEPS * step)[:, None] + step * np.arange(PATCH_STEPS)].reshape(
        -1, PATCH_STEPS * len(BANDS)
    )
    loudness = patches.mean(axis=1, keepdims=True)  # mostly set aside, since the matcher tries several gains
    groups = KMeans(_ATOMS, n_init=1, max_iter=15, random_state=seed).fit_predict(patches - 0.7 * loudness)
    centres = np.array([patches[groups == group].mean(axis=0) for group in range(_ATOMS)])
    return (
        np.rint(centres)
        .astype(np.uint8)
        .reshape(-1, step, PATCH_STEPS, len(BANDS))
        .swapaxes(1, 2)
        .reshape(-1, len(BANDS))
    )


def members(voices: list[Voice]) -> list[Voice]:
    """Each talker at their own speed."""
    return [voice for voice in voices if voice.speed == 1]


def _synthetic_prints() -> np.ndarray:
    """Synthetic voices differ in few ways, so it takes many to show how near a stranger among them comes."""
    spoken = (
        datasets.Voice.numbered(n).speak(6, pauses=False, random_state=n) for n in range(20_000, 20_000 + _SYNTHETIC)
    )
    return np.array([embed_speaker(band_power(waveform), BANDS) for waveform in spoken])


def learn(voices: list[Voice], n_groups: int, seed: int) -> Cohort:
    powers = [decode_float16(np.concatenate(voice.pieces[::4])[:_FRAMES]) for voice in voices]
    powers = [power / power.mean() for power in powers]
    prints = np.array([embed_speaker(power, BANDS) for power in powers])
    # The learners are much alike, and all of them would take too many of the groups.
    grouped = np.array([i for i, voice in enumerate(voices) if voice.kind != "learner" or i % 4 == 0])
    centres = KMeans(n_groups, n_init=3, random_state=seed).fit(prints[grouped, 0]).cluster_centers_
    nearest = grouped[np.argsort(-centres @ prints[grouped, 0].T)[:, :_MEMBERS]]
    atoms = np.array([_atoms([powers[i] for i in group], seed) for group in nearest])
    return Cohort(np.concatenate([prints, _synthetic_prints()]), l2_normalize(prints[nearest].sum(axis=1)), atoms)


def save(cohort: Cohort, path: Path) -> None:
    with open_atomic(path) as file:
        voiceprints, centres = (vectors.astype(np.float16) for vectors in cohort[:2])
        np.savez_compressed(file, voiceprints=voiceprints, centres=centres, atoms=cohort.atoms)
