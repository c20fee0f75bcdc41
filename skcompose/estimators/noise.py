"""The noise classifier of Girish et al."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._rules import N_JOBS, SEED, require_integer, require_number, require_one_of
from ..audio import AudioError
from ..coding import blocks, girish
from ..coding.blocks import BlockCoder
from ..coding.dictionary import Dictionary, select_center_frames, stack_frames
from ..features import Spectrogram
from ..features.band_power import BandPower, iter_band_power, read_band_power
from ..features.filterbank import N_BANDS, find_usable_bands, pool_bands
from ..features.ragged import RaggedArray
from ..features.series import dilate_mask
from ..neural.speech import can_detect_speech
from ..speaker.enrollment import Enrollment
from ..speech.noise_changes import iter_noise_segments
from ..speech.noise_estimate import find_background
from ..speech.noise_shapes import compute_noise_distances, compute_noise_shapes, select_quiet_frames
from ..speech.vad import run_vad
from .base import CLASS_WEIGHT
from .calibration import fit_weights
from .decomposition import SourceEstimates, add_label
from .dictionary import DICTIONARY, DictionaryEstimator
from .enrollment import EnrollingClassifier

# All set by hand.
_MAX_NOISE_SECONDS = 120  # Of each noise that are stored, to bound the size of a model.
_TRIALS_PER_NOISE = 8
_TRIAL_SECONDS = 1
# Log odds per unit of each method's score: a fraction of the weights, a dB, and a relative correlation.
_PRIOR_WEIGHTS = {"sparse": 8.0, "shape": 3.0, "published": 100.0}


def _extract_noise(frames: BandPower, method: str) -> np.ndarray:
    """Return the power of the frames without speech."""
    if method != "published":
        return find_background(run_vad(frames))[1] if can_detect_speech(frames.filterbank) else frames.power
    if frames.in_spans is None:
        return frames.power
    is_noise = ~dilate_mask(frames.in_spans, frames.filterbank.overlap_frames)
    return frames.power[is_noise] if is_noise.any() else frames.power


class BlockSparseNoiseClassifier(DictionaryEstimator, EnrollingClassifier):
    """Classify the background of a recording by a block-sparse code: section 2.3.1 of Girish et al.

    Each noise is one block of atoms, which are patches of 0.24 s, or as long as `MelPatcher` sets them. Patches ``y``
    of the recording's pauses, as the speech network finds them, are coded on all blocks. The weights ``w >= 0``
    minimize ``KL(y, w @ atoms) + penalty * sum(w)`` plus a concave penalty on each block's total weight. The
    prediction is the block with the greatest total.

    Parameters
    ----------
    n_atoms : int, default=500
        The maximum number of atoms per noise.
    sparsity : float, default=0.15
        The L1 penalty, relative to the mean sum of an atom of unit norm.
    group_sparsity : float, default=0.05
        Weighs the sum, over noises, of the square root of each block's total weight in the recording.
    method : {"sparse", "shape", "published"}, default="sparse"
        The other two compute no code, so they ignore both penalties. "published" is equation 4: the block ``D`` with
        the greatest ``sum(abs(D @ y))`` over the ten weakest frames ``y``. "shape" takes the distance in dB from the
        pauses' mean spectrum to each block's nearest atom, which is faster and suits only stationary noises.
    dictionary : SourceDictionary, optional
        Fitted atoms, which replace the sampled ones of the "sparse" method. It must have each noise's label. The atoms
        of its other labels, such as speech, take part in the code and count for no noise.
    class_weight : dict or "balanced", optional
        The relative prior probability of each label. By default the priors are equal, whatever the amount of
        training audio, so "balanced" changes nothing. It can be changed without a refit.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Workers over recordings; -1 uses every core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_noises,)
    atoms_, atom_counts_ : ndarray
        The blocks in turn, and the size of each.

    References
    ----------
    K. V. V. Girish, A. G. Ramakrishnan and T. V. Ananthapadmanabha, "Hierarchical classification of speaker
    and background noise and estimation of SNR using sparse representation", Interspeech, 2016.

    Examples
    --------
    >>> import skcompose as sk
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(sk.StftMagnitude(), sk.BlockSparseNoiseClassifier())
    >>> noisy = sk.datasets.make_conversation([(0, 1.0, 3.0)], seconds=4, noise="hum")
    >>> model.fit(*sk.datasets.make_noises()).predict([noisy]).tolist()
    ['hum']
    """

    __module__ = "skcompose"

    noise = None  # It has no bank: the noises are its classes.
    method_: str
    atom_counts_: np.ndarray
    weights_: np.ndarray

    _rules = {
        "n_atoms": require_integer(1),
        "sparsity": require_number(at_least=0),
        "group_sparsity": require_number(at_least=0),
        "method": require_one_of(*_PRIOR_WEIGHTS),
        "dictionary": DICTIONARY,
        "class_weight": CLASS_WEIGHT,
        "random_state": SEED,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        *,
        n_atoms: int = 500,
        sparsity: float = blocks.SPARSITY,
        group_sparsity: float = blocks.GROUP_SPARSITY,
        method: str = "sparse",
        dictionary: Any = None,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.group_sparsity = group_sparsity
        self.method = method
        self.dictionary = dictionary
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Learn each noise.

        Parameters
        ----------
        X : sequence of n_recordings
            Spectrograms from `StftMagnitude` or `MelPatcher`, or arrays of shape (n_frames, n_bands).
        y : array-like of shape (n_recordings,)
            The noise in each.

        Returns
        -------
        self
        """
        return super().fit(X, y)

    def transform(self, X: Any) -> np.ndarray:
        """Score each noise: by default, its block's fraction of the total weight in the code.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings, n_noises)
        """
        return np.array(self._map_samples(self._score_sample, X), float)

    @property
    def _max_band_count(self) -> int | None:
        return None if self.method_ == "published" else N_BANDS

    @property
    def _max_frame_count(self) -> int:
        return max(self._filterbank.seconds_to_frames(_MAX_NOISE_SECONDS), 2 * self.n_atoms)

    def _extract_speech(self, frames: BandPower) -> np.ndarray:
        return frames.power

    def _load_enrollment(self) -> Enrollment:
        if not hasattr(self, "frames_"):
            raise ValueError("This model was saved without its training frames (frames_), so only fit can change it.")
        return super()._load_enrollment()

    def _fit_enrollment(self, *_: Any) -> None:
        """Calibrate on the second half of each noise with atoms from the first, then take atoms from both."""
        if self.dictionary_ is not None and self.method_ != "sparse":
            raise ValueError(f"dictionary requires method='sparse'; got method={self.method_!r}.")
        noises = RaggedArray(self.frames_, self.frame_counts_).decode_float16()
        rng = np.random.default_rng(self.seed_)
        self._fit_blocks(RaggedArray.from_parts([power[: len(power) // 2 + 1] for power in noises.iter_parts()]), rng)
        size = self._filterbank.seconds_to_frames(_TRIAL_SECONDS)
        scores, targets = [], []
        for label, power in enumerate(noises.iter_parts()):
            middle = len(power) // 2
            for start in np.unique(np.linspace(middle, max(len(power) - size, middle), _TRIALS_PER_NOISE).astype(int)):
                scores.append(self._score_noise(power[start : start + size], power[start : start + size]))
                targets.append(label)
        prior = np.array([_PRIOR_WEIGHTS[self.method_]])
        self.weights_ = fit_weights(np.array(scores)[:, :, None], np.array(targets), prior)
        self._fit_blocks(noises, rng)

    def _fit_blocks(self, noises: RaggedArray, rng: np.random.Generator) -> None:
        if self.dictionary_ is not None:
            dictionary = self._split_dictionary(self.classes_)[0]
            self.atoms_, self.atom_counts_ = dictionary.atoms, dictionary.counts
        elif self.method_ == "published":
            dictionary = girish.sample_dictionary(noises, self.n_atoms, rng)
            self.atoms_, self.atom_counts_ = dictionary.atoms[:, 0], dictionary.counts
        elif self.method_ == "shape":
            self.atoms_, self.atom_counts_ = compute_noise_shapes(noises, self._filterbank, self.n_atoms)
        else:
            patch_frames = blocks.get_patch_frames(self._filterbank)
            self.atoms_, self.atom_counts_ = blocks.sample_blocks(noises, self.n_atoms, patch_frames, rng.random())
        self._clear_cache()
        self._coder  # noqa: B018 Cached now, so that `predict` changes no attribute.

    @cached_property
    def _coder(self) -> Any:
        if self.method_ != "sparse":
            return None
        other_atoms = None if self.dictionary_ is None else self._split_dictionary(self.classes_)[1].atoms
        return BlockCoder(RaggedArray(self.atoms_, self.atom_counts_), self.sparsity, self.group_sparsity, other_atoms)

    def _compress_power(self, power: np.ndarray) -> np.ndarray:
        return blocks.compress_power(power) if self.dictionary_ is None else np.sqrt(power)

    def _score_noise(self, noise: np.ndarray, power: np.ndarray) -> np.ndarray:
        """Score each block on the power of the `noise` in a recording's `power`."""
        if self.method_ == "published":
            dictionary = Dictionary.from_counts(self.atoms_, self.atom_counts_)
            correlations = girish.compute_block_correlations(np.sqrt(noise), dictionary)
            return correlations / correlations.max()
        usable_bands = find_usable_bands(power, self._filterbank)
        if self.method_ == "shape":
            shapes = RaggedArray(self.atoms_, self.atom_counts_)
            return -compute_noise_distances(select_quiet_frames(noise, self._filterbank), shapes, usable_bands)
        return self._coder.score_blocks(self._compress_power(noise), usable_bands)

    def _score_sample(self, sample: Any) -> np.ndarray:
        frames = read_band_power(sample, self._filterbank)
        if not len(frames):
            if self.front_end_ is not None:
                raise AudioError(f"{sample.name}: it is silent, so it has no background to classify.")
            return np.zeros(len(self.classes_))
        return self._score_noise(_extract_noise(frames, self.method_), frames.power)

    def _compute_logits(self, X: Any) -> np.ndarray:
        return np.array(self._map_samples(self._score_sample, X)) * self.weights_

    @property
    def _source_labels(self) -> list[Any]:
        has_other_atoms = self.dictionary_ is not None and len(self.dictionary_.classes_) > len(self.classes_)
        return add_label(self.classes_.tolist(), "other") if has_other_atoms else self.classes_.tolist()

    def _iter_source_estimates(self, spectrogram: Spectrogram) -> Iterator[SourceEstimates]:
        if self.method_ != "sparse":
            raise ValueError(f"decompose requires method='sparse', which computes a code; got method={self.method_!r}.")
        offsets = np.arange(self._coder.patch_frames) - self._coder.patch_frames // 2
        for segment in iter_noise_segments(iter_band_power(spectrogram, self._filterbank)):
            patches = stack_frames(self._compress_power(segment.power), np.arange(len(segment)), offsets)
            usable_bands, dictionary = find_usable_bands(segment.power, self._filterbank), self._coder.dictionary
            code, frames = dictionary.decompose_problem(self._coder.make_problem(patches, usable_bands, dictionary))
            groups = pool_bands(np.eye(len(self._filterbank), dtype=np.float32), patches.shape[2]) > 0
            magnitudes = select_center_frames(frames, patches.shape[2]) @ groups.T
            yield SourceEstimates(segment.frame_indices, code * segment.scale, magnitudes)
