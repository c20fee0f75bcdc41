"""Frame SNR, segmental SNR and speech segments: section 2.4 of Girish et al."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from .._base import draw_seed
from .._parallel import map_parallel
from .._rules import N_JOBS, SEED, require_integer, require_number, require_one_of
from ..audio import SourceBank
from ..audio.mixing import sample_excerpt
from ..augmentation.spectra import augment_channel, mix_power
from ..coding import girish, interference
from ..coding.atoms import sample_exemplars
from ..coding.dictionary import Dictionary
from ..coding.interference import InterferenceCoder
from ..features import Spectrogram
from ..features.band_power import BandPower, iter_band_power, read_band_power
from ..features.filterbank import N_BANDS
from ..features.frame_features import FrameFeatures
from ..features.ragged import RaggedArray, subsample_runs
from ..features.series import dilate_mask
from ..features.training_sets import group_by_label, read_sources
from ..speech.clean import extract_clean_speech
from ..speech.extraction import extract_features
from ..speech.noise_bank import read_noise_bank
from ..speech.noise_changes import iter_noise_segments
from ..speech.segments import Segmenter
from ..speech.vad import iter_vad, run_vad
from .base import BANK
from .decomposition import SourceEstimates
from .dictionary import DICTIONARY, DictionaryEstimator
from .inputs import validate_labels

# All set by hand.
_PEAK_MARGIN_SECONDS = 0.15  # Of speech on each side of a voiced peak.
_SLOPE_PRIOR_DB2 = 100  # The sum of squared SNR deviations at which the data weigh as much as a slope of one.
MISSED_SPEECH_ERROR_DB = 10  # The error that a score assigns to an estimate of NaN.
_MAX_SPEECH_SECONDS = 120  # Of each speaker, from which atoms are sampled.
_TRIAL_SNRS_DB = np.tile([-5.0, 0, 5, 10, 15], 3)  # Of the mixtures that `fit` simulates for each noise.
_TRIAL_SECONDS = 3
_MIN_NETWORK_BIAS_DB = 1.5  # From this mean overestimate of the SNR, the network takes a noise for speech.


class SnrEstimate(NamedTuple):
    """All results of `SegmentalSNREstimator` for one recording."""

    snr: float
    frame_snr: np.ndarray
    segment_snrs: np.ndarray
    segments: np.ndarray
    peaks: np.ndarray


class SegmentalSNREstimator(RegressorMixin, DictionaryEstimator):
    """Find the speech in a recording, and its SNR in decibels.

    The SNR is the speech's energy over the noise's, inside the speech segments: equation 12 of
    Girish et al. It is NaN where there is no speech. Spans given with a `Recording` are taken as its segments.

    The speech network tells speech from most noises, but not from a known voice or other speech-like sound. A sparse
    code on the atoms of `speech` and `noise` does. So `fit` mixes the two, and learns for each noise how far to trust
    the code. The weights ``w >= 0`` of a frame ``y`` minimize ``KL(y, w @ atoms) + penalty * sum(w)``.

    Parameters
    ----------
    speech : SourceBank, optional
        Clean speech of the expected speakers, labeled by speaker. By default the atoms come from `X`.
    noise : SourceBank, optional
        The expected noises. Without any, the "adaptive" method has only the network's estimate.
    n_atoms : int, default=1400
        The maximum number of atoms per speaker and per noise.
    sparsity : float, default=0.1
        The L1 penalty, relative to the mean sum of an atom of unit norm.
    method : {"adaptive", "matched", "published"}, default="adaptive"
        "matched" uses no atoms and gives what `SpeechFinder` does, which is better if the speakers are unknown and
        `noise` has a voice. "published" follows the paper: it selects a noise and a speaker, splits each frame by their
        sparse code (equations 9 and 10), and finds speech by Algorithm 1, which reports some even in pure noise.
    dictionary : SourceDictionary, optional
        Fitted atoms, which replace the sampled ones. Its speakers are the labels of `speech` or of the `speakers` in
        `fit`, and otherwise all labels that `noise` lacks. The others are noises, of weight 1 if `noise` lacks them.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Workers over recordings, or threads over the segments of a single one; -1 uses every core.

    Attributes
    ----------
    noise_classes_ : ndarray of shape (n_noises,)
    code_weights_, leakage_ : ndarray of shape (n_noises,)
        Of the energy that the network takes for speech, ``code_weights_ * (fraction - leakage_) / (1 - leakage_)``
        counts as noise, where ``fraction`` is what the noise's atoms explain. At 0, only the network estimates it.
    slope_, intercept_ : float
        The correction learnt from `y`; 1 and 0 without it.

    References
    ----------
    K. V. V. Girish, A. G. Ramakrishnan and T. V. Ananthapadmanabha, "Hierarchical classification of speaker
    and background noise and estimation of SNR using sparse representation", Interspeech, 2016.

    Examples
    --------
    >>> import skcompose as sk
    >>> features = sk.StftMagnitude()
    >>> estimator = sk.SegmentalSNREstimator().fit(features.transform(sk.datasets.make_speakers()[0]))
    >>> noisy = features.transform([sk.datasets.make_conversation([(7, 1.0, 3.0)], seconds=4, snr=10)])
    >>> estimator.predict(noisy).round(), estimator.predict_segments(noisy)[0].round()
    (array([10.]), array([[1., 3.]]))
    """

    __module__ = "skcompose"

    atoms_: np.ndarray
    atom_counts_: np.ndarray
    noise_atoms_: np.ndarray
    noise_atom_counts_: np.ndarray
    method_: str
    speakers_: np.ndarray
    code_weights_: np.ndarray
    leakage_: np.ndarray
    slope_: float
    intercept_: float

    _rules = {
        "speech": BANK,
        "noise": BANK,
        "n_atoms": require_integer(1, 50_000),
        "sparsity": require_number(at_least=0),
        "method": require_one_of("adaptive", "matched", "published"),
        "dictionary": DICTIONARY,
        "random_state": SEED,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        *,
        speech: SourceBank | None = None,
        noise: SourceBank | None = None,
        n_atoms: int = 1400,
        sparsity: float = 0.1,
        method: str = "adaptive",
        dictionary: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.speech = speech
        self.noise = noise
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.method = method
        self.dictionary = dictionary
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, speakers: Any = None) -> Self:
        """Make the dictionaries, learn how far to trust them, and calibrate the estimates if the true SNRs are given.

        Parameters
        ----------
        X : sequence of n_recordings
            Spectrograms from `StftMagnitude` or `MelPatcher`, or arrays of shape (n_frames, n_bands).
        y : array-like of shape (n_recordings,), optional
            The true SNRs, in decibels.
        speakers : array-like of shape (n_recordings,), optional
            The speaker of each recording, if the atoms come from `X`. By default all are one speaker.

        Returns
        -------
        self
        """
        with self._atomic_update() as model:
            samples = model._validate_samples(X, reset=True)
            if y is not None:
                y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float, input_name="y")
            check_consistent_length(samples, y)
            if self.method != "matched":
                model._fit_dictionaries(samples, None if speakers is None else validate_labels(speakers, len(samples)))
            elif self.dictionary is not None:
                raise ValueError("dictionary requires method='adaptive' or 'published'; got method='matched'.")
            model.slope_, model.intercept_ = 1.0, 0.0
            if y is not None:
                estimates = map_parallel(model.estimate_snr, samples, self.n_jobs)
                model._fit_correction(np.array([estimate.snr for estimate in estimates]), y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Estimate the segmental SNR of each recording: equation 12.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings,)
            In decibels, and NaN where there is no speech.
        """
        return np.array([estimate.snr for estimate in self._map_samples(self.estimate_snr, X)])

    def predict_frames(self, X: Any) -> list[np.ndarray]:
        """Estimate the SNR of each frame: equation 11.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        list of ndarray of shape (n_frames,)
            In decibels, and minus infinity in frames without speech.
        """
        return [estimate.frame_snr for estimate in self._map_samples(self.estimate_snr, X)]

    def predict_segments(self, X: Any) -> list[np.ndarray]:
        """Find the speech.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        list of ndarray of shape (n_segments, 2)
            The start and the end of each segment, in seconds.
        """
        return [estimate.segments for estimate in self._map_samples(self.estimate_snr, X)]

    def predict_peaks(self, X: Any) -> list[np.ndarray]:
        """Find the voiced peaks of Algorithm 1, for `metrics.miss_rate` and `metrics.false_alarm_rate`.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        list of ndarray of shape (n_peaks,)
            In seconds.
        """
        return [estimate.peaks for estimate in self._map_samples(self.estimate_snr, X)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute R². An estimate of NaN counts as an error of 10 dB, so that it does not fail a search.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.
        y : array-like of shape (n_recordings,)
            The true SNRs, in decibels.
        sample_weight : array-like of shape (n_recordings,), optional

        Returns
        -------
        float
        """
        estimates = self.predict(X)
        expected = np.ravel(np.asarray(y, float))
        estimates = np.where(np.isnan(estimates), expected - MISSED_SPEECH_ERROR_DB, estimates)
        return float(r2_score(expected, estimates, sample_weight=sample_weight))

    @property
    def _max_band_count(self) -> int | None:
        return None if self.method_ == "published" else N_BANDS

    def estimate_snr(self, spectrogram: Spectrogram) -> SnrEstimate:
        """Compute the results of all prediction methods for one spectrogram, and the SNR of each segment.

        Parameters
        ----------
        spectrogram : Spectrogram
            From the front end that was fitted on.

        Returns
        -------
        named tuple of snr, frame_snr, segment_snrs, segments and peaks
        """
        if self.method_ == "published":
            features = self._split_as_published(read_band_power(spectrogram, self._filterbank))
            segments, is_speech = Segmenter(min_pause=0.1, min_speech=0).segment_speech(features)
            has_speech_energy = features.is_active  # Equation 10 finds some outside the segments too.
        else:
            uses_code = self.method_ == "adaptive" and bool(self.code_weights_.any())
            features = extract_features(
                spectrogram, self._filterbank, self.n_jobs, keep_power=uses_code, keep_mask=uses_code
            )
            segments, is_speech = Segmenter().segment_speech(features)
            has_speech_energy = is_speech
            if uses_code:
                features = self._remove_interference(features, is_speech)
        energies = features.energies
        snrs = (
            girish.compute_segmental_snr(energies[is_speech]),
            girish.compute_frame_snr(energies, dilate_mask(has_speech_energy, self._filterbank.overlap_frames)),
            np.array(
                [girish.compute_segmental_snr(energies[a:b]) for a, b in np.searchsorted(features.times, segments)]
            ),
        )
        peaks = girish.find_voiced_peaks((energies[:, 0] * has_speech_energy)[features.is_active])
        peak_times = features.times[features.is_active][peaks] if is_speech.any() else np.zeros(0)
        return SnrEstimate._make([*(self.slope_ * snr + self.intercept_ for snr in snrs), segments, peak_times])

    def select_sources(self, speaker: Any, noise: Any) -> Self:
        """Return a copy that has only the atoms of one speaker and one noise, as `HierarchicalClassifier` needs.

        Parameters
        ----------
        speaker, noise : label
            If the model has no such label, the copy keeps all speakers or all noises.

        Returns
        -------
        SegmentalSNREstimator
        """
        model = copy.copy(self)
        if speaker in (labels := np.asarray(getattr(self, "speakers_", [])).tolist()):
            model._store_atoms(self._speakers.select_sources([labels.index(speaker)]), self._noises)
            model.speakers_ = np.array([speaker])
        if noise in (labels := np.asarray(getattr(self, "noise_classes_", [])).tolist()):
            index = [labels.index(noise)]
            model._store_atoms(model._speakers, self._noises.select_sources(index))
            model.noise_classes_, model.code_weights_, model.leakage_ = (
                values[index] for values in (self.noise_classes_, self.code_weights_, self.leakage_)
            )
        return model

    @property
    def _speakers(self) -> Dictionary:
        return Dictionary.from_counts(self.atoms_, self.atom_counts_)

    @property
    def _noises(self) -> Dictionary:
        return Dictionary.from_counts(self.noise_atoms_, self.noise_atom_counts_)

    def _store_atoms(self, speakers: Dictionary, noises: Dictionary) -> None:
        self.atoms_, self.atom_counts_ = speakers.atoms, speakers.counts
        self.noise_atoms_, self.noise_atom_counts_ = noises.atoms, noises.counts

    def _make_coder(self, speakers: Dictionary, noises: Dictionary) -> InterferenceCoder:
        exponent = interference.POWER_EXPONENT if self.dictionary_ is None else 0.5
        return InterferenceCoder(speakers, noises, self.sparsity, exponent)

    def _read_speech(self, samples: list[Any], labels: np.ndarray) -> RaggedArray:
        """Return the band power of each of the sorted `labels`."""
        if self.method_ == "published":
            return read_sources(samples, labels, self._filterbank, self.n_jobs).decode_float16()

        def read_sample(sample: Any) -> np.ndarray:
            frames = read_band_power(sample, self._filterbank)
            speech = frames.power if frames.is_empty else extract_clean_speech(frames)
            return speech if len(speech) else frames.power  # `X` may be noisy, or be given only for its `y`.

        groups = group_by_label(map_parallel(read_sample, samples, self.n_jobs, local=True), labels)
        max_count = max(self._filterbank.seconds_to_frames(_MAX_SPEECH_SECONDS), self.n_atoms)
        parts = [subsample_runs(np.concatenate(group), max_count, self._filterbank) for group in groups.values()]
        return RaggedArray.from_parts(parts)

    def _sample_dictionary(self, power: list[np.ndarray], rng: np.random.Generator) -> Dictionary:
        if self.method_ == "published":
            return girish.sample_dictionary(RaggedArray.from_parts(power), self.n_atoms, rng)
        frames = [part ** np.float32(interference.POWER_EXPONENT) for part in power]
        return Dictionary.from_parts([sample_exemplars([part], self.n_atoms, 1, rng) for part in frames])

    def _fit_dictionaries(self, samples: list[Any], labels: np.ndarray | None) -> None:
        rng = np.random.default_rng(draw_seed(self.random_state))
        if self.speech:
            samples, labels = list(self.speech), np.asarray(self.speech.labels)
        speech = list(
            self._read_speech(samples, np.zeros(len(samples), int) if labels is None else labels).iter_parts()
        )
        bank_labels, bank = read_noise_bank(self.noise, self._filterbank, self.n_jobs)
        noise = dict(zip(bank_labels.tolist(), bank.decode_float16().iter_parts(), strict=False))
        if self.dictionary_ is None:
            self.speakers_, self.noise_classes_ = np.unique([0] if labels is None else labels), bank_labels
            speakers = self._sample_dictionary(speech, rng)
            noises = self._sample_dictionary(list(noise.values()), rng) if noise else speakers.select_sources([])
        else:
            known = self.dictionary_.classes_
            self.speakers_ = known[[x not in noise for x in known.tolist()]] if labels is None else np.unique(labels)
            self.noise_classes_ = known[~np.isin(known, self.speakers_)]
            speakers, noises = self._split_dictionary(self.speakers_)
            if not len(self.speakers_) or (self.method_ == "published" and speakers.patch_frames > 1):
                raise ValueError(
                    "dictionary must have a speaker, and for method='published' atoms of one frame; "
                    f"got speakers {self.speakers_.tolist()} and patch_frames={speakers.patch_frames}."
                )
        self._store_atoms(speakers, noises)
        corrections = [
            self._fit_code_weight(speech, noise[label], index, rng)
            if label in noise and self.method_ == "adaptive"
            else (1.0, 0.0)
            for index, label in enumerate(self.noise_classes_.tolist())
        ]
        self.code_weights_, self.leakage_ = np.reshape(corrections, (-1, 2)).T

    def _fit_code_weight(
        self, speech: list[np.ndarray], noise: np.ndarray, index: int, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Mix the second halves of `speech` and `noise`, as from other sessions, and code them on the first halves."""
        filterbank = self._filterbank
        speaker_indices = np.resize(rng.permutation(len(speech)), len(_TRIAL_SNRS_DB)).tolist()
        masked, energies = [], []
        for speaker, snr in zip(speaker_indices, _TRIAL_SNRS_DB, strict=True):
            size = filterbank.seconds_to_frames(_TRIAL_SECONDS)
            parts = (sample_excerpt(x[len(x) // 2 :], size, rng) for x in (speech[speaker], noise))
            clean, added = (augment_channel(part, filterbank, rng) for part in parts)
            mixture = run_vad(mix_power(clean, added, snr, filterbank, rng))
            power, mask = mixture.span_power, mixture.mask[mixture.in_spans]
            masked.append(power * mask)
            energies.append([np.sum(power * part @ filterbank.widths) + 1e-30 for part in (mask, 1 - mask)])
        if np.mean(-np.diff(10 * np.log10(energies))[:, 0] - _TRIAL_SNRS_DB) < _MIN_NETWORK_BIAS_DB:
            return 0.0, 0.0
        if self.dictionary_ is None:
            halves = [[x[: len(x) // 2 + 1] for x in sources] for sources in (speech, [noise])]
            coder = self._make_coder(*(self._sample_dictionary(half, rng) for half in halves))
        else:
            coder = self._make_coder(self._speakers, self._noises.select_sources([index]))
        fractions = []
        for power in masked:
            mask = coder.estimate_mask(power, *coder.select_sources(power))[1]
            fractions.append(np.average(mask, weights=power * filterbank.widths))
        return interference.fit_correction(np.array(fractions), np.array(energies), _TRIAL_SNRS_DB)

    def _estimate_interference(self, power: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the weights of `atoms_` for the masked `power`, and the fraction of each cell that is known noise."""
        weighted = np.flatnonzero(self.code_weights_)
        coder = self._make_coder(self._speakers, self._noises.select_sources(weighted))
        speakers, noise = coder.select_sources(power)
        code, mask = coder.estimate_mask(power, speakers, noise)
        if len(weighted):
            correction = self.code_weights_[weighted[noise]], self.leakage_[weighted[noise]]
            mask = interference.correct_mask(mask, power * self._filterbank.widths, *correction)
        columns = np.flatnonzero(np.isin(coder.speakers.labels, speakers))[code.indices]
        return sparse.csr_array((code.data, columns, code.indptr), (code.shape[0], len(self.atoms_))), mask

    def _remove_interference(self, features: FrameFeatures, is_speech: np.ndarray) -> FrameFeatures:
        """Move the energy that known noises explain from the speech to the noise, in each noise segment."""
        energies = features.energies.copy()
        speech_indices = np.flatnonzero(is_speech)
        segment_indices = features.find_noise_segments(speech_indices)
        for segment in np.unique(segment_indices):
            frames = features.decode_frames(speech_indices[segment_indices == segment])
            energy = frames.power * frames.mask * self._filterbank.widths + 1e-30
            fractions = np.average(self._estimate_interference(frames.power * frames.mask)[1], axis=1, weights=energy)
            energies[frames.frame_indices] += np.outer(fractions * energies[frames.frame_indices, 0], [-1, 1])
        return replace(features, energies=energies)

    def _split_published_frames(self, frames: BandPower) -> tuple[sparse.csr_array, list[np.ndarray]]:
        magnitudes = np.sqrt(frames.power)
        noises = self._noises if len(self.noise_atoms_) else None
        noise_atoms = girish.select_noise_atoms(magnitudes, noises, self.n_atoms)[:, 0]
        return girish.split_frames(magnitudes, self._speakers, noise_atoms, self.sparsity)

    def _split_as_published(self, frames: BandPower) -> FrameFeatures:
        """Estimate the energies by equations 9 and 10, and mark speech around the peaks of Algorithm 1."""
        if not len(frames):
            return FrameFeatures.from_energies(frames, np.zeros(0), np.zeros((0, 2)))
        parts = self._split_published_frames(frames)[1]
        energies = np.column_stack([part**2 @ frames.filterbank.widths for part in parts])
        is_peak = np.isin(np.arange(len(frames)), girish.find_voiced_peaks(energies[:, 0]))
        is_speech = dilate_mask(is_peak, frames.filterbank.seconds_to_frames(_PEAK_MARGIN_SECONDS))
        return FrameFeatures.from_energies(frames, is_speech, energies)

    @property
    def _source_labels(self) -> list[Any]:
        if self.method_ == "matched":
            raise ValueError("decompose requires method='adaptive' or 'published'; got method='matched'.")
        return ["speech", "noise"]

    def _iter_source_estimates(self, spectrogram: Spectrogram) -> Iterator[SourceEstimates]:
        if self.method_ == "published":
            if len(frames := read_band_power(spectrogram, self._filterbank)):
                code, parts = self._split_published_frames(frames)
                yield SourceEstimates(frames.frame_indices, code * frames.scale, np.array(parts))
            return
        for segment in iter_noise_segments(iter_vad(iter_band_power(spectrogram, self._filterbank))):
            code, noise_mask = self._estimate_interference(segment.power * segment.mask)
            mask = segment.mask * (1 - noise_mask)
            yield SourceEstimates(segment.frame_indices, code * segment.scale, np.array([mask, 1 - mask]))

    def _fit_correction(self, estimates: np.ndarray, expected: np.ndarray) -> None:
        """Fit a line from `estimates` to `expected`, with a ridge penalty toward a slope of one."""
        is_finite = np.isfinite(estimates)
        estimates, expected = estimates[is_finite], expected[is_finite]
        if len(expected):
            centered = estimates - estimates.mean()
            self.slope_ = float(1 + centered @ (expected - estimates) / (centered @ centered + _SLOPE_PRIOR_DB2))
            self.intercept_ = float(np.median(expected - self.slope_ * estimates))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.regressor_tags.poor_score = True  # It estimates an SNR, whatever the checks' targets are.
        return tags
