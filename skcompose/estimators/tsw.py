"""The speaker classifier of Girish et al."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .._rules import require_number
from ..audio import SourceBank
from ..coding import girish
from ..coding.atoms import sample_exemplars
from ..coding.dictionary import Dictionary, add_context, flatten_patches
from ..features.band_power import BandPower
from ..features.filterbank import Filterbank
from ..features.noisy_segment import get_step_size
from ..features.series import POWER_FLOOR, smooth_frames
from .coding import PUBLISHED_SPEECH_SECONDS, CodingClassifier, CodingContext, Method, PreparedSegment, aggregate_scores
from .speakers import SpeakerScores, to_noisy_segment

# All set by hand.
_NOISE_ATOM_COUNT = 200
_NOISE_PENALTY_RATIO = 0.7  # With equal penalties, some speaker's atoms would explain the noise.
_NOISE_LEVEL_EXPONENT = 0.3  # In a band's weight. The recording's level has the complementary exponent.
_SMOOTHING_SECONDS = 0.045  # A single frame of noise varies so much that speech atoms would fit its fluctuations.
_CALIBRATION_TRIAL_COUNT = 40


class _AdaptiveMethod(Method):
    max_band_count: int | None = 160
    score_exponent = 0.5  # Of each frame's sums of weights, so that a few loud frames do not dominate.

    def compute_magnitudes(self, power: np.ndarray, filterbank: Filterbank) -> np.ndarray:
        return np.sqrt(np.maximum(smooth_frames(power, filterbank.seconds_to_frames(_SMOOTHING_SECONDS)), POWER_FLOOR))

    def get_step_size(self, filterbank: Filterbank) -> int:
        return get_step_size(filterbank)

    def prepare_segment(self, segment: BandPower, context: CodingContext) -> PreparedSegment:
        """Code the candidate speech frames with atoms of the segment's own noise, and equalize the bands."""
        noisy = to_noisy_segment(segment, context.usable_bands, context.noise_bank)
        frames, noise = (
            add_context(self.compute_magnitudes(power, segment.filterbank), context.patch_offsets)
            for power in (segment.power, noisy.noise_power)
        )
        levels = noise.mean(axis=0) ** _NOISE_LEVEL_EXPONENT
        levels = levels * frames[noisy.step_indices].mean(axis=0) ** (1 - _NOISE_LEVEL_EXPONENT)
        band_weights = np.tile(noisy.usable_bands, len(context.patch_offsets)) / levels
        atoms = sample_exemplars([noise], _NOISE_ATOM_COUNT, 1, np.random.default_rng(0)).atoms
        atoms = np.concatenate([atoms, flatten_patches(context.fixed_noise_atoms)])
        probability = noisy.mean_speech_probability
        return PreparedSegment(frames, noisy.step_indices, atoms, band_weights, _NOISE_PENALTY_RATIO, probability)


class _PublishedMethod(Method):
    max_speech_seconds = PUBLISHED_SPEECH_SECONDS
    uses_vad = False
    max_band_count = None
    score_exponent = 1.0

    def extract_speech(self, band_power: BandPower) -> np.ndarray:
        return band_power.span_power

    def compute_magnitudes(self, power: np.ndarray, filterbank: Filterbank) -> np.ndarray:
        return np.sqrt(power)

    def get_step_size(self, filterbank: Filterbank) -> int:
        return 1

    def prepare_segment(self, segment: BandPower, context: CodingContext) -> PreparedSegment:
        """Code the loudest frames with the noise dictionary that equation 4 selects."""
        frames = add_context(np.sqrt(segment.power), context.patch_offsets)
        atoms = girish.select_noise_atoms(frames, context.noise_dictionary, context.n_atoms)
        indices = np.arange(len(frames)) if segment.in_spans is None else np.flatnonzero(segment.in_spans)
        return PreparedSegment(frames, indices[girish.find_loudest_frames(frames[indices])], atoms)


class TSWSpeakerClassifier(CodingClassifier):
    """Predict the speaker whose atoms have the greatest total sum of weights: Girish et al. (2016), 2.3.2.

    Each frame is coded with the atoms of every speaker and of the noise (equations 5 and
    6), and each speaker's weights are added up (equations 7 and 8). The weights ``w >= 0`` of a
    frame ``y`` minimize ``KL(y, w @ atoms) + penalty * sum(w)``, where KL is the generalized
    Kullback-Leibler divergence, and `sparsity` sets the penalty.

    Parameters
    ----------
    n_atoms : int, default=500
        The maximum number of atoms per speaker.
    sparsity : float, default=0.25
        The L1 penalty, relative to the mean sum of an atom of unit norm.
    noise : SourceBank, optional
        Noises to expect. Otherwise the noise atoms all come from the recording under test.
    method : {"adaptive", "published"}, default="adaptive"
        "published" codes the raw spectra of the loudest 60% of frames, with random atoms and the
        bank's dictionary that equation 4 picks. "adaptive" keeps pauses out of the dictionaries,
        pools bands and weights them per recording, codes the detected speech with atoms of the
        recording's own background, and sums the square roots of each frame's totals.
    solver : {"auto", "multiplicative"}, default="auto"
        Active-set Newton, or 300 multiplicative updates.
    device : str, optional
        A PyTorch device such as ``"cuda"``, on which batches of recordings are coded.
    activations : {"speakers", "atoms"}, default="speakers"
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
    context : float, default=0.06
        The "adaptive" method codes each frame together with the frames this many seconds before and after it.
        At 0, atoms are single frames, which is three times as fast and less accurate at low SNRs.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Workers over recordings, or threads over the segments of a single one; -1 uses every core.
        Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    atoms_ : ndarray of shape (n_atoms_in_all, patch_frames, n_bands)
        With `context`, each atom has three frames, which are not adjacent.
    atom_speakers_ : ndarray of shape (n_atoms_in_all,)
        Each atom's index into `classes_`.

    References
    ----------
    K. V. V. Girish, A. G. Ramakrishnan and T. V. Ananthapadmanabha, "Hierarchical classification of speaker
    and background noise and estimation of SNR using sparse representation", Interspeech, 2016.

    Examples
    --------
    >>> import skcompose as sk
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(sk.StftMagnitude(), sk.TSWSpeakerClassifier())
    >>> noisy = sk.datasets.make_conversation([(0, 1.0, 3.0)], seconds=4, snr=0)
    >>> model.fit(*sk.datasets.make_speakers()).predict([noisy]).tolist()
    ['voice-0']
    """

    __module__ = "skcompose"

    noise_atoms_: np.ndarray
    noise_atom_counts_: np.ndarray

    _rules = CodingClassifier._rules | {"context": require_number(at_least=0, at_most=1)}
    _methods = {"adaptive": _AdaptiveMethod(), "published": _PublishedMethod()}

    def __init__(
        self,
        *,
        n_atoms: int = 500,
        sparsity: float = 0.25,
        noise: SourceBank | None = None,
        method: str = "adaptive",
        solver: str = "auto",
        device: str | None = None,
        activations: str = "speakers",
        class_weight: Any = None,
        group_sparsity: float = 0.0,
        n_adaptive_atoms: int = 0,
        dictionary: Any = None,
        context: float = 0.06,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.noise = noise
        self.method = method
        self.solver = solver
        self.device = device
        self.activations = activations
        self.class_weight = class_weight
        self.group_sparsity = group_sparsity
        self.n_adaptive_atoms = n_adaptive_atoms
        self.dictionary = dictionary
        self.context = context
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _max_band_count(self) -> int | None:
        return self._method.max_band_count

    def _build_dictionary(self) -> Dictionary:
        return super()._build_dictionary().flatten_patches()

    def _make_context(self) -> CodingContext:
        noises = None
        if self.method_ == "published" and len(self._fixed_noise_atoms):
            noises = self._split_dictionary(self.classes_)[1].flatten_patches()
        elif self.method_ == "published" and self._noise_bank and self.atoms_.shape[1] == 1:
            noises = Dictionary.from_counts(self.noise_atoms_, self.noise_atom_counts_)
        return super()._make_context()._replace(patch_offsets=self.patch_offsets_, noise_dictionary=noises)

    def _sample_atoms(self, power: np.ndarray, rng: np.random.Generator) -> Dictionary:
        offsets = self.patch_offsets_
        frames = add_context(self._method.compute_magnitudes(power, self._filterbank), offsets)
        sampled = sample_exemplars([frames], self.n_atoms, 1, rng, stratify=self.method_ != "published")
        origins = np.clip(sampled.origins + offsets[[0, -1]], 0, len(power))
        return Dictionary(sampled.atoms.reshape(len(origins), len(offsets), -1), sampled.labels, origins)

    def _fit_enrollment(self, *_: Any) -> None:
        rng = np.random.default_rng(self.seed_)
        if self.dictionary_ is not None:
            patch_frames = self.dictionary_.atoms_.shape[1]
            self.patch_offsets_ = np.arange(patch_frames) - patch_frames // 2
        else:
            offset = round(self.context / self._filterbank.hop_seconds) if self.method_ == "adaptive" else 0
            self.patch_offsets_ = np.unique([-offset, 0, offset])
        self._fit_atoms(self._sample_atoms(power, rng) for power in self._speaker_power.iter_parts())
        for name in ("noise_atoms_", "noise_atom_counts_"):  # `enroll` may follow a change of `noise`.
            self.__dict__.pop(name, None)
        if self.method_ == "published" and self._noise_bank:
            noises = girish.sample_dictionary(self._noise_bank.power, self.n_atoms, rng)
            self.noise_atoms_, self.noise_atom_counts_ = noises.atoms[:, 0], noises.counts
        trials = self._make_simulator(rng).draw_trials(_CALIBRATION_TRIAL_COUNT)
        self._calibrate_scores(self._map_trials(self._score_trials, trials), trials)

    def _score_code(self, code: sparse.csr_array, speech_probability: float) -> SpeakerScores:
        activity = girish.sum_weights(code, self.atom_speakers_) ** self._method.score_exponent
        step_seconds = self._method.get_step_size(self._filterbank) * self._filterbank.hop_seconds
        return aggregate_scores(activity, code, step_seconds * speech_probability)
