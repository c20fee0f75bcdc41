"""The speaker classifier of Hurmalainen et al."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._rules import require_one_of
from ..audio import SourceBank
from ..augmentation.spectra import Trial
from ..coding import girish, hurmalainen
from ..coding.atoms import cluster_patches, sample_exemplars
from ..coding.dictionary import Dictionary, compute_frame_norm, pad_frames
from ..coding.hurmalainen import Example
from ..features import Spectrogram
from ..features.band_power import BandPower
from ..features.series import find_runs
from .coding import PUBLISHED_SPEECH_SECONDS, CodingClassifier, CodingContext, Method, PreparedSegment, aggregate_scores
from .speakers import SpeakerScores, to_noisy_segment

# From sections 3.1 and 3.2 of the paper.
_UTTERANCE_SECONDS = 2.0
_TRAINING_SNR_RANGE_DB = (-6, 9)
_PUBLISHED_NOISE_ATOM_COUNT = 250
_PUBLISHED_UTTERANCE_COUNT = 34 * 200
# Set by hand.
_CLEAN_SNR_DB = 80.0
_PLAIN_PATCH_FRAMES = 10  # For features whose front end has no `patch_frames`.
_FOURIER_BAND_COUNT = 100  # Into which Fourier bins are pooled.
_MAX_UTTERANCE_ATOM_PRODUCT = 10**7  # Both factors grow with the speaker count, and `fit` must stay linear in it.
_UTTERANCE_COUNT_RANGE = (60, 500)  # Takes precedence over that product.
_POWER_EXPONENT = 0.35  # With 0.5, which gives magnitudes, the loudest cells dominate.
_NOISE_ATOM_COUNT = 300
_NOISE_PENALTY_RATIO = 0.8  # With equal penalties, some speaker's atoms would explain the noise.
_LABEL_SHRINKAGE = 2.0  # The pseudo-count of an atom's own speaker, in mean counts per atom.


class _AdaptiveMethod(Method):
    power_exponent = _POWER_EXPONENT

    def get_utterance_count(self, n_atoms: int) -> int:
        return int(np.clip(_MAX_UTTERANCE_ATOM_PRODUCT // n_atoms, *_UTTERANCE_COUNT_RANGE))

    def prepare_segment(self, segment: BandPower, context: CodingContext) -> PreparedSegment:
        """Code the candidate speech frames with atoms of the segment's own noise, and equalize the bands."""
        noisy = to_noisy_segment(segment, context.usable_bands, context.noise_bank)
        indices = np.flatnonzero(noisy.is_candidate)
        frames, noise = (power ** np.float32(context.power_exponent) for power in (segment.power, noisy.noise_power))
        rng = np.random.default_rng(context.seed)
        atoms = sample_exemplars([noise], _NOISE_ATOM_COUNT, context.dictionary.patch_frames, rng).atoms
        atoms = np.concatenate([atoms, context.fixed_noise_atoms])
        band_weights = noisy.usable_bands / frames[indices].mean(axis=0)
        return PreparedSegment(
            frames, indices, atoms, band_weights, _NOISE_PENALTY_RATIO, noisy.mean_speech_probability
        )

    def learn_label_array(self, examples: Sequence[Example], dictionary: Dictionary) -> sparse.csr_array:
        return hurmalainen.learn_shrunk_label_array(examples, dictionary, _LABEL_SHRINKAGE)


class _PublishedMethod(Method):
    max_speech_seconds = PUBLISHED_SPEECH_SECONDS
    uses_vad = False
    power_exponent = 0.5

    def extract_speech(self, band_power: BandPower) -> np.ndarray:
        """Keep whole utterances with their pauses. A frame of zeros ends each, so that no patch spans two."""
        power = band_power.power
        spans = [(0, len(power))] if band_power.in_spans is None else find_runs(band_power.in_spans)
        speech = np.concatenate([power[:0], *(np.pad(power[start:stop], ((0, 1), (0, 0))) for start, stop in spans)])
        return speech / band_power.span_power.mean() if len(power) else power

    def get_utterance_count(self, n_atoms: int) -> int:
        return _PUBLISHED_UTTERANCE_COUNT

    def prepare_segment(self, segment: BandPower, context: CodingContext) -> PreparedSegment:
        """Code from the first span to the last, or all frames without spans. Frames between spans are zeroed."""
        frames = np.sqrt(segment.power)
        in_utterance = np.ones(len(frames), bool) if segment.in_spans is None else segment.in_spans
        first, last = np.flatnonzero(in_utterance)[[0, -1]]
        indices = np.arange(first, last + 1)
        dictionary, rng = context.dictionary, np.random.default_rng(context.seed)
        atoms = hurmalainen.sample_context_atoms(
            frames, in_utterance, _PUBLISHED_NOISE_ATOM_COUNT, dictionary.patch_frames, rng
        )
        atoms = np.concatenate([atoms, context.fixed_noise_atoms])
        return PreparedSegment(frames * in_utterance[:, None], indices, atoms, context.band_weights)

    def learn_label_array(self, examples: Sequence[Example], dictionary: Dictionary) -> sparse.csr_array:
        return hurmalainen.learn_label_array(examples, dictionary)


class ConvolutiveSCSpeakerClassifier(CodingClassifier):
    """Predict the speaker by convolutive sparse coding: Hurmalainen, Saeidi and Virtanen (2015).

    A recording is coded with patches of every speaker and of its own background (equations 1 and
    2). A label array (equation 3) turns the speech weights into each speaker's magnitude over
    time, which is summed. The array is learned on the enrollment speech, each utterance of which is
    coded without the atoms that were cut from it. Patches are as long as `MelPatcher` sets them.

    The weights ``W >= 0`` of a spectrogram ``Y`` minimize ``KL(Y, convolve(W, atoms)) + penalty * sum(W)``,
    where KL is the generalized Kullback-Leibler divergence, and `sparsity` sets the penalty.

    Parameters
    ----------
    n_atoms : int, default=600
        The maximum number of atoms per speaker.
    sparsity : float, default=0.15
        The L1 penalty, relative to the mean sum of an atom of unit norm.
    noise : SourceBank, optional
        Noises to train in. Without it, colored noise and babble are simulated.
    atoms : {"exemplars", "templates"}, default="exemplars"
        Sampled patches, or k-means centroids of the patches.
    training : {"noisy", "clean"}, default="noisy"
        Whether the label array is learned in noise at -6 to 9 dB.
    scoring : {"compressed", "sum", "activation"}, default="compressed"
        Sum the speakers' magnitudes after a square root, or as they are; or take the speaker whose
        atoms have the most weight, with no label array.
    method : {"adaptive", "published"}, default="adaptive"
        "published" codes magnitudes with fixed band weights, and learns every entry of the label
        array, which takes minutes of speech per speaker. "adaptive" compresses the magnitudes,
        weights bands per recording, lowers the noise atoms' penalty, and regularizes the array for seconds of speech.
    solver : {"auto", "multiplicative"}, default="auto"
        The fast working-set solver, or the paper's 300 multiplicative updates.
    device : str, optional
        A PyTorch device such as ``"cuda"``, on which batches of recordings are coded.
    activations : {"speakers", "atoms"}, default="atoms"
        Whether `transform` returns a column per speaker or per atom.
    class_weight : dict or "balanced", optional
        The relative prior probability of each label. By default the priors are equal, whatever the amount of
        training audio, so "balanced" changes nothing. It can be changed without a refit.
    group_sparsity : float, default=0.0
        Weighs the sum, over speakers, of the square root of each speaker's total weight in the recording. It
        concentrates the code on few speakers, and doubles the time.
    n_adaptive_atoms : int, default=0
        Further noise atoms, which are learned from each recording while the others stay fixed. They model a noise that
        neither the pauses nor the bank contain, and triple the time.
    dictionary : SourceDictionary, optional
        Fitted atoms, which replace the sampled ones. It must have each speaker's label; its other labels are noises.
        Fit it on other recordings than `X`, or the probabilities are overconfident.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Workers over recordings, or threads over the segments of a single one; -1 uses every core.
        Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    atoms_ : ndarray of shape (n_atoms_in_all, patch_frames, n_bands)
    atom_speakers_ : ndarray of shape (n_atoms_in_all,)
        Each atom's index into `classes_`.

    References
    ----------
    A. Hurmalainen, R. Saeidi and T. Virtanen, "Noise robust speaker recognition with convolutional sparse
    coding", Interspeech, 2015.

    Examples
    --------
    >>> import skcompose as sk
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(sk.MelPatcher(), sk.ConvolutiveSCSpeakerClassifier(n_atoms=100))
    >>> noisy = sk.datasets.make_conversation([(2, 1.0, 3.0)], seconds=4, snr=0)
    >>> model.fit(*sk.datasets.make_speakers()).predict([noisy]).tolist()
    ['voice-2']
    """

    __module__ = "skcompose"

    _rules = CodingClassifier._rules | {
        "atoms": require_one_of("exemplars", "templates"),
        "training": require_one_of("noisy", "clean"),
        "scoring": require_one_of("compressed", "sum", "activation"),
    }
    _methods = {"adaptive": _AdaptiveMethod(), "published": _PublishedMethod()}

    def __init__(
        self,
        *,
        n_atoms: int = 600,
        sparsity: float = 0.15,
        noise: SourceBank | None = None,
        atoms: str = "exemplars",
        training: str = "noisy",
        scoring: str = "compressed",
        method: str = "adaptive",
        solver: str = "auto",
        device: str | None = None,
        activations: str = "atoms",
        class_weight: Any = None,
        group_sparsity: float = 0.0,
        n_adaptive_atoms: int = 0,
        dictionary: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.noise = noise
        self.atoms = atoms
        self.training = training
        self.scoring = scoring
        self.method = method
        self.solver = solver
        self.device = device
        self.activations = activations
        self.class_weight = class_weight
        self.group_sparsity = group_sparsity
        self.n_adaptive_atoms = n_adaptive_atoms
        self.dictionary = dictionary
        self.random_state = random_state
        self.n_jobs = n_jobs

    def speaker_activity(self, X: Any) -> list[np.ndarray]:
        """Estimate the paper's Z: each speaker's relative magnitude over time.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        list of ndarray of shape (n_frames, n_speakers)
        """
        return self._map_samples(self._estimate_activity, X)

    @property
    def _max_band_count(self) -> int | None:
        return None if self.front_end_ is None or self.front_end_.n_mels else _FOURIER_BAND_COUNT

    @property
    def _power_exponent(self) -> np.float32:
        return np.float32(self._method.power_exponent if self.dictionary_ is None else 0.5)

    def _make_context(self) -> CodingContext:
        return (
            super()
            ._make_context()
            ._replace(band_weights=self.band_weights_, power_exponent=float(self._power_exponent))
        )

    def _fit_enrollment(self, *_: Any) -> None:
        rng = np.random.default_rng(self.seed_)
        patch_frames = self.front_end_ and self.front_end_.patch_frames
        patch_frames = patch_frames or min(_PLAIN_PATCH_FRAMES, int(self.frame_counts_.min()))
        make_atoms = cluster_patches if self.atoms == "templates" else sample_exemplars
        frames = self._speaker_power.values**self._power_exponent
        speakers = [[frames[start:stop] for start, stop in pairwise(edges)] for edges in self._iter_utterance_edges()]
        self._fit_atoms(make_atoms(utterances, self.n_atoms, patch_frames, rng) for utterances in speakers)
        self.band_weights_ = 1 / np.sqrt(self._speaker_power.values.mean(axis=0))

        trials = self._draw_utterances(rng)
        examples = self._map_trials(self._encode_trials, trials)
        # Each half of the utterances calibrates the probabilities with a label array from the other half.
        halves = examples[1::2] or examples, examples[0::2]
        arrays = [self._method.learn_label_array(half, self._dictionary) for half in halves]
        self._calibrate_scores([self._score_code(x.code, 1.0, arrays[i % 2]) for i, x in enumerate(examples)], trials)
        label_array = self._method.learn_label_array(examples, self._dictionary)
        self.labels_ = [label_array.data.astype(np.float32), label_array.indices, label_array.indptr]
        self._label_array  # noqa: B018 Cached now, so that `predict` changes no attribute.

    def _iter_utterance_edges(self) -> Iterator[np.ndarray]:
        """Yield for each speaker the rows of `frames_` that delimit its contiguous utterances."""
        for start, stop in self._speaker_power.bounds:
            breaks = start + 1 + np.flatnonzero(~self.frames_[start:stop].any(axis=1))
            yield np.union1d([start, stop], breaks)

    def _draw_utterances(self, rng: np.random.Generator) -> list[Trial]:
        """Cut the enrollment speech into training utterances, subsample them if there are many, and add noise."""
        size = self._filterbank.seconds_to_frames(_UTTERANCE_SECONDS)
        pieces = []
        for speaker, edges in enumerate(self._iter_utterance_edges()):
            min_count = -(-3 // (len(edges) - 1))  # Three pieces leave two thirds of the atoms to code each.
            for start, stop in pairwise(edges):
                cuts = np.unique(np.linspace(start, stop, max((stop - start) // size, min_count) + 1).astype(int))
                pieces += [(speaker, bounds) for bounds in pairwise(cuts)]
        max_count = self._method.get_utterance_count(len(self.atoms_))
        pieces = [pieces[i] for i in np.unique(np.linspace(0, len(pieces) - 1, max_count).astype(int))]
        simulator = self._make_simulator(rng)
        is_noisy = self.training == "noisy"
        snrs = rng.uniform(*_TRAINING_SNR_RANGE_DB, len(pieces)) if is_noisy else np.full(len(pieces), _CLEAN_SNR_DB)
        return [
            simulator.draw_trial(*piece, 2 * _UTTERANCE_SECONDS, snr) for piece, snr in zip(pieces, snrs, strict=True)
        ]

    def _encode_trials(self, trials: list[Trial]) -> list[Example]:
        results = self._encode_segments([trial.mixture for trial in trials], [trial.rows for trial in trials])
        examples = []
        for trial, (_, problem, code) in zip(trials, results, strict=True):
            clean = (trial.speech / np.float32(trial.mixture.scale**2)) ** self._power_exponent
            magnitudes = np.linalg.norm(clean * problem.band_weights, axis=1) / compute_frame_norm(problem)
            examples.append(Example(code, pad_frames(magnitudes, self.atoms_.shape[1]), trial.speaker))
        return examples

    @cached_property
    def _label_array(self) -> sparse.csr_array:
        shape = self.atoms_.shape[0] * self.atoms_.shape[1], len(self.classes_)
        return sparse.csr_array(tuple(map(np.array, self.labels_)), shape=shape)

    def _score_code(
        self, code: sparse.csr_array, speech_probability: float, label_array: sparse.csr_array | None = None
    ) -> SpeakerScores:
        if self.scoring == "activation":
            activity = girish.sum_weights(code, self.atom_speakers_)
        else:
            label_array = self._label_array if label_array is None else label_array
            activity = hurmalainen.estimate_speaker_magnitudes(code, label_array)
        activity = np.sqrt(activity) if self.scoring == "compressed" else activity
        return aggregate_scores(activity, code, self._filterbank.hop_seconds * speech_probability)

    def _estimate_activity(self, sample: Spectrogram) -> np.ndarray:
        activity = np.zeros((len(sample), len(self.classes_)))
        segments = list(self._iter_segments(sample))
        if not segments:
            return activity
        scale = np.sqrt(np.average([segment.scale**2 for segment in segments], weights=list(map(len, segments))))
        for segment in segments:
            if not segment.is_empty:
                ((prepared, _, code),) = self._encode_segments([segment], [None])
                indices = prepared.indices
                level = np.sqrt(segment.power[indices].mean()) * segment.scale / scale
                magnitudes = hurmalainen.estimate_speaker_magnitudes(code, self._label_array)
                activity[segment.frame_indices[indices]] = level * magnitudes[: len(indices)]
        return activity
