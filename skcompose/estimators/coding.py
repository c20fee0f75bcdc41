"""The base class of the two papers' speaker classifiers, and the interface of their strategies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._rules import Rule, require_instance, require_integer, require_number, require_one_of
from ..coding.adaptation import add_adaptive_atoms, reweight_groups
from ..coding.dictionary import Dictionary, select_center_frames
from ..features import Spectrogram
from ..features.band_power import BandPower, iter_band_power
from ..features.noisy_segment import get_step_size
from ..solvers import Problem
from ..speaker.enrollment import get_speaker_index
from ..speech.clean import extract_clean_speech
from ..speech.noise_bank import NoiseBank
from ..speech.noise_changes import iter_noise_segments
from ..speech.vad import iter_vad
from .decomposition import SourceEstimates, add_label
from .dictionary import DICTIONARY, DictionaryEstimator
from .speakers import SpeakerClassifier, SpeakerScores

_DYNAMIC_RANGE_DB = 22  # Set by hand: a weaker frame, scaled to unit norm, is an atom of room noise.
PUBLISHED_SPEECH_SECONDS = 1200  # Per speaker. Hurmalainen et al. have about 950 s.
_GPU_BATCH_SIZE = 256  # Segments. Set by hand, to amortize the launch overhead of `BatchedCoder`.


class CodingContext(NamedTuple):
    """The fitted state that a `Method` receives."""

    dictionary: Dictionary
    usable_bands: np.ndarray
    noise_bank: NoiseBank | None
    seed: int
    n_atoms: int
    fixed_noise_atoms: np.ndarray  # from the user's dictionary
    power_exponent: float = 0.5
    patch_offsets: Any = None  # for Girish et al.: of the frames that are coded together
    noise_dictionary: Dictionary | None = None  # for the published method of Girish et al.
    band_weights: np.ndarray | None = None  # for the published method of Hurmalainen et al.


class PreparedSegment(NamedTuple):
    """What a `Method` makes of one noise segment."""

    frames: np.ndarray  # the features of all its frames
    indices: np.ndarray  # of the frames that are scored
    noise_atoms: np.ndarray
    band_weights: np.ndarray | None = None
    noise_penalty_ratio: float = 1.0
    speech_probability: float = 1.0  # the mean over the scored frames


class Method:
    """A stateless strategy for the steps in which a paper's system and the default differ. These are the defaults."""

    max_speech_seconds = 120  # Per speaker. Set by hand, to bound the size of a model.
    uses_vad = True

    def extract_speech(self, band_power: BandPower) -> np.ndarray:
        """Return the frames of a recording that are enrolled."""
        return extract_clean_speech(band_power, _DYNAMIC_RANGE_DB)

    def prepare_segment(self, segment: BandPower, context: CodingContext) -> PreparedSegment:
        """Return the features, the noise atoms and the band weights with which `segment` is coded."""
        raise NotImplementedError


class CodingClassifier(DictionaryEstimator, SpeakerClassifier):
    """A speaker classifier that codes recordings on the atoms of all its speakers."""

    n_atoms: int
    sparsity: float
    method_: str
    activations: str
    group_sparsity: float
    n_adaptive_atoms: int
    solver: str
    device: str | None

    _rules: ClassVar[dict[str, Rule]] = SpeakerClassifier._rules | {
        "n_atoms": require_integer(1),
        "sparsity": require_number(at_least=0),
        "group_sparsity": require_number(at_least=0),
        "n_adaptive_atoms": require_integer(0),
        "dictionary": DICTIONARY,
        "method": require_one_of("adaptive", "published"),
        "activations": require_one_of("speakers", "atoms"),
        "solver": require_one_of("auto", "multiplicative"),
        "device": require_instance(str, "a PyTorch device such as 'cuda'").as_optional(),
    }
    _prior_weights = np.array([10.0])
    _methods: ClassVar[dict[str, Any]]

    def speaker_atoms(self, speaker: Any) -> np.ndarray:
        """Get one speaker's atoms.

        Parameters
        ----------
        speaker : label

        Returns
        -------
        ndarray of shape (n_atoms, patch_frames, n_bands)
            In the bands of `frequencies_`.
        """
        check_is_fitted(self)
        return self.atoms_[self.atom_speakers_ == get_speaker_index(self.classes_, speaker)]

    @property
    def frequencies_(self) -> np.ndarray | None:
        """The center of each band of the atoms, in hertz. None for plain features."""
        return self._filterbank.frequencies

    @property
    def _method(self) -> Any:
        return self._methods[self.method_]

    @property
    def _max_frame_count(self) -> int:
        return max(self._filterbank.seconds_to_frames(self._method.max_speech_seconds), 2 * self.n_atoms)

    @property
    def _n_features_out(self) -> int:
        return len(self.atoms_ if self.activations == "atoms" else self.classes_)

    @property
    def _batch_size(self) -> int | None:
        return _GPU_BATCH_SIZE if self.device else None

    def _extract_speech(self, band_power: BandPower) -> np.ndarray:
        return self._method.extract_speech(band_power)

    def _iter_segments(self, sample: Any) -> Iterator[BandPower]:
        blocks = iter_band_power(sample, self._filterbank)
        return iter_noise_segments(iter_vad(blocks) if self._method.uses_vad else blocks)

    def _fit_atoms(self, parts: Iterable[Dictionary]) -> None:
        """Store the user's atoms or, without any, each speaker's of `parts`."""
        if self.dictionary_ is None:
            dictionary = Dictionary.from_parts(list(parts), self._speaker_power.bounds[:, 0])
        else:
            dictionary = self._split_dictionary(self.classes_)[0]
        self.atoms_, self.atom_speakers_, self.atom_origins_ = dictionary.atoms, dictionary.labels, dictionary.origins

    @cached_property
    def _dictionary(self) -> Dictionary:
        return self._build_dictionary()

    def _build_dictionary(self) -> Dictionary:
        return Dictionary(self.atoms_, self.atom_speakers_, self.atom_origins_, self.sparsity, self.solver, self.device)

    @cached_property
    def _fixed_noise_atoms(self) -> np.ndarray:
        return self.atoms_[:0] if self.dictionary_ is None else self._split_dictionary(self.classes_)[1].atoms

    def _make_context(self) -> CodingContext:
        bands, bank = self._usable_bands, self._noise_bank
        return CodingContext(self._dictionary, bands, bank, self.seed_, self.n_atoms, self._fixed_noise_atoms)

    def _make_problems(
        self, segments: list[PreparedSegment], excluded_rows: Sequence[slice | None]
    ) -> Sequence[Problem]:
        dictionary = self._dictionary
        problems: Sequence[Problem] = [
            dictionary.make_problem(x.frames[x.indices], x.noise_atoms, x.band_weights, x.noise_penalty_ratio, rows)
            for x, rows in zip(segments, excluded_rows, strict=True)
        ]
        problems = add_adaptive_atoms(dictionary, problems, self.n_adaptive_atoms, self.seed_)
        return reweight_groups(dictionary, problems, self.group_sparsity)

    def _encode_segments(
        self, segments: list[BandPower], excluded_rows: Sequence[slice | None]
    ) -> list[tuple[PreparedSegment, Problem, sparse.csr_array]]:
        context = self._make_context()
        prepared = [self._method.prepare_segment(segment, context) for segment in segments]
        problems = self._make_problems(prepared, excluded_rows)
        return list(zip(prepared, problems, self._dictionary.solve_problems(problems), strict=True))

    def _score_segments(self, segments: list[BandPower], excluded_rows: Sequence[slice | None]) -> list[SpeakerScores]:
        results = self._encode_segments(segments, excluded_rows)
        return [self._score_code(code, prepared.speech_probability) for prepared, _, code in results]

    @property
    def _source_labels(self) -> list[Any]:
        return add_label(self.classes_.tolist(), "noise")

    def _iter_source_estimates(self, spectrogram: Spectrogram) -> Iterator[SourceEstimates]:
        for segment in self._iter_segments(spectrogram):
            if not segment.is_empty:
                prepared = self._method.prepare_segment(segment, self._make_context())
                (problem,) = self._make_problems([prepared._replace(indices=np.arange(len(segment)))], [None])
                code, frames = self._dictionary.decompose_problem(problem)
                magnitudes = select_center_frames(frames, len(self._filterbank))
                yield SourceEstimates(segment.frame_indices, code * segment.scale, magnitudes)

    def _score_code(self, code: sparse.csr_array, speech_probability: float) -> SpeakerScores:
        raise NotImplementedError

    def _compute_activations(self, scores: SpeakerScores) -> np.ndarray:
        """Shrink each atom's weight toward its speaker's mean, since a short recording uses few atoms, by chance."""
        if self.activations == "speakers":
            return scores.features[:, 0]
        counts = self._dictionary.counts
        means = np.bincount(self.atom_speakers_, scores.activations) / counts
        n_steps = scores.seconds / self._filterbank.hop_seconds / get_step_size(self._filterbank)
        reliability = (n_steps / (n_steps + counts))[self.atom_speakers_]
        return reliability * scores.activations + (1 - reliability) * means[self.atom_speakers_]


def aggregate_scores(activity: np.ndarray, code: sparse.csr_array, step_seconds: float) -> SpeakerScores:
    """Score each speaker by its total `activity` (n_steps, n_speakers), relative to the greatest total."""
    totals = activity.sum(axis=0)
    features = totals[:, None] / (totals.max() + 1e-30)
    return SpeakerScores(features, step_seconds * np.sum(activity.any(axis=1)), code.mean(axis=0))
