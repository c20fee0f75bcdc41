"""Sparse coding as a transformer, for sounds of any kind."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_array, check_is_fitted

from .._base import draw_seed
from .._parallel import map_parallel
from .._rules import N_JOBS, SEED, Rule, require_instance, require_integer, require_number, require_one_of
from ..audio import AudioError, Recording, load
from ..audio.recording import as_recordings, has_stream
from ..coding.atoms import average_templates, cluster_patches, sample_exemplars
from ..coding.dictionary import Dictionary, compute_frame_norm, compute_l1_penalty, normalize_atoms, reconstruct_frames
from ..coding.learning import refine_atoms, refine_discriminatively
from ..features import FrontEnd, Spectrogram
from ..features.interpolation import make_triangular_filters
from ..features.masking import split_blocks
from ..features.series import find_runs
from .base import CrossFittedTransformer, HeldOutTransform, fit_fold_models
from .decomposition import Decomposer, Decomposition
from .inputs import find_span_frames, validate_labels

_ATOM_FACTORIES: dict[str, Any] = {
    "exemplars": sample_exemplars,
    "clusters": cluster_patches,
    "templates": average_templates,
    "learnt": sample_exemplars,
    "discriminative": sample_exemplars,
}


def _find_active_frames(spectrogram: Spectrogram) -> np.ndarray:
    return find_span_frames(spectrogram) & spectrogram.values.any(axis=1)


def _extract_runs(spectrogram: Spectrogram) -> list[np.ndarray]:
    """Return the runs of active frames, scaled to a root mean square of one."""
    is_active = _find_active_frames(spectrogram)
    level = np.sqrt(np.mean(np.square(spectrogram[is_active], dtype=np.float64))) if is_active.any() else 1
    return [(spectrogram[start:stop] / level).astype(np.float32) for start, stop in find_runs(is_active)]


def _mask_outside_spans(spectrogram: Spectrogram) -> np.ndarray:
    return spectrogram.values * find_span_frames(spectrogram)[:, None].astype(np.float32)


def _compute_activations(dictionary: Dictionary, spectrogram: Spectrogram, excluded_rows: slice | None = None) -> Any:
    weights = dictionary.encode_frames(_mask_outside_spans(spectrogram), excluded_rows=excluded_rows)
    # The weights are relative to the norm of all frames, including the zeroed ones outside the spans.
    return np.sqrt(weights.mean(axis=0) / np.sqrt(max(find_span_frames(spectrogram).mean(), 1e-9)))


class SourceDictionary(Decomposer, CrossFittedTransformer):
    """Learn a dictionary for each label, and explain spectrograms as sparse sums of their atoms.

    The weights ``W >= 0`` of a spectrogram ``Y`` minimize ``KL(Y, convolve(W, atoms_)) + penalty_ * sum(W)``,
    where KL is the generalized Kullback-Leibler divergence. After `StftMagnitude` an atom is one frame, and after
    `MelPatcher` a patch. Nothing here is particular to speech. If a `Recording` has spans, only they are used.

    Parameters
    ----------
    n_atoms : int, default=100
        The maximum number of atoms per label.
    sparsity : float, default=0.1
        The L1 penalty, relative to the mean sum of an atom of unit norm.
    atoms : {"exemplars", "clusters", "templates", "learnt", "discriminative"}, default="exemplars"
        Sampled patches; k-means centroids; the mean patch at each relative time of the recordings, which suits
        takes of one word or event; atoms of unit norm that minimize the objective; or those, moved away from the
        patches of other labels that use them. `fit_transform` makes the last three again in
        five folds.
    max_iter : int, default=4
        Passes over the recordings, for "learnt" atoms. "discriminative" atoms take as many again.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Workers over labels and recordings; -1 uses every core. Results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
    atoms_ : ndarray of shape (n_atoms_in_all, patch_frames, n_bands)
        Of unit norm, and in the bands of the input, so that the coders of `skcompose.solvers` take them.
    atom_sources_ : ndarray of shape (n_atoms_in_all,)
        Each atom's index into `classes_`.

    Examples
    --------
    >>> import skcompose as sk
    >>> features = sk.StftMagnitude()
    >>> X, y = sk.datasets.make_noises(["hum", "white"], 2)
    >>> dictionary = sk.SourceDictionary(n_atoms=10).fit(features.transform(X), y)
    >>> ((weights, sources),) = dictionary.decompose(features.transform([X[0] + X[1]]))
    >>> weights.shape, sources["hum"].shape
    ((130, 20), (130, 481))
    """

    __module__ = "skcompose"

    seed_: int
    atoms_: np.ndarray
    atom_sources_: np.ndarray
    atom_origins_: np.ndarray
    classes_: np.ndarray

    _rules = {
        "n_atoms": require_integer(1),
        "sparsity": require_number(at_least=0),
        "atoms": require_one_of(*_ATOM_FACTORIES),
        "max_iter": require_integer(1),
        "random_state": SEED,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        n_atoms: int = 100,
        sparsity: float = 0.1,
        *,
        atoms: str = "exemplars",
        max_iter: int = 4,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.atoms = atoms
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_atoms(cls, atoms: Any, labels: Any, front_end: FrontEnd | None = None) -> Self:
        """Make a fitted dictionary of your own atoms. Both `clone` and `fit` keep them.

        Parameters
        ----------
        atoms : array-like of shape (n_atoms, n_bands) or (n_atoms, patch_frames, n_bands)
            Magnitudes in the bands of the transformer's output. They are scaled to unit norm and sorted by label.
        labels : array-like of shape (n_atoms,)
            The source of each atom.
        front_end : FrontEnd, optional
            Such as ``StftMagnitude().front_end``. Without it, any input with `n_bands` bands is accepted.

        Returns
        -------
        SourceDictionary
        """
        atoms = check_array(atoms, dtype=np.float64, allow_nd=True, ensure_non_negative=True, input_name="atoms")
        atoms = atoms[:, None] if atoms.ndim == 2 else atoms
        require_instance(FrontEnd, "a FrontEnd").as_optional().check_value("front_end", front_end)
        if atoms.ndim != 3 or not atoms.any(axis=(1, 2)).all() or (front_end and front_end.n_bands != atoms.shape[2]):
            raise ValueError(
                "atoms must be non-zero, with shape (n_atoms, n_bands) or (n_atoms, patch_frames, n_bands) in the "
                f"bands of front_end={front_end}; got shape {atoms.shape}."
            )
        model = cls()
        model.classes_, sources = np.unique(validate_labels(labels, len(atoms)), return_inverse=True)
        order = np.argsort(sources, kind="stable")
        model.atoms_, model.atom_sources_ = normalize_atoms(atoms[order]), sources[order]
        model.atom_origins_ = np.zeros((len(atoms), 2), int)
        model.front_end_, model.n_features_in_, model.n_iter_ = front_end, atoms.shape[2], 0
        return model

    def fit(self, X: Any, y: Any = None) -> Self:
        """Make the atoms of each label.

        Parameters
        ----------
        X : sequence of n_recordings
            Spectrograms from `StftMagnitude` or `MelPatcher`, or arrays of shape (n_frames, n_bands).
        y : array-like of shape (n_recordings,), optional
            The source in each. Without it, all are one source, labeled 0.

        Returns
        -------
        self
        """
        self._fit_atoms(X, y)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute one vector of activations per recording, for any scikit-learn model.

        Parameters
        ----------
        X : sequence of n_recordings
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_recordings, n_atoms_in_all)
            The square root of each atom's mean weight, relative to the recording's level. Without the root, a few
            rare atoms would dominate every distance.
        """
        return np.array(self._map_samples(self._transform_sample, X))

    def separate(self, recordings: Any) -> list[dict[Any, np.ndarray]]:
        """Separate the sources with a Wiener mask: each cell is divided in proportion to their power.

        Parameters
        ----------
        recordings : sequence of paths, arrays or Recording objects
            Audio, not spectrograms, which have no phase. It goes through the front end that was fitted on.

        Returns
        -------
        list of dict
            For each of `classes_`, a waveform at the front end's rate. They add up to the recording.
        """
        check_is_fitted(self)
        if self.front_end_ is None:
            raise ValueError(
                "separate requires a fit on StftMagnitude or MelPatcher output; got plain arrays (front_end_=None)."
            )
        recordings = as_recordings(recordings)
        return map_parallel(self._separate_sources, recordings, self.n_jobs, local=has_stream(recordings))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column of `transform` by its label and its index within that label.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str, of shape (n_atoms_in_all,)
        """
        check_is_fitted(self)
        counts = self._dictionary.counts
        return np.array(
            [f"{label}_{i}" for label, n in zip(self.classes_, counts, strict=True) for i in range(n)], object
        )

    @property
    def penalty_(self) -> float:
        """The L1 penalty that `sparsity` stands for, as the coders of `skcompose.solvers` take it."""
        return compute_l1_penalty(self.sparsity, self.atoms_.sum(axis=(1, 2)))

    @property
    def frequencies_(self) -> np.ndarray | None:
        """The center of each band of the atoms, in hertz. None for plain features."""
        return None if self.front_end_ is None else self.front_end_.frequencies

    @property
    def _has_fixed_atoms(self) -> bool:
        return getattr(self, "n_iter_", None) == 0

    def __sklearn_clone__(self) -> Any:
        return copy.copy(self) if self._has_fixed_atoms else super().__sklearn_clone__()

    def _accepts_front_end(self, front_end: FrontEnd | None) -> bool:
        return front_end == self.front_end_ or (self._has_fixed_atoms and self.front_end_ is None)

    def _fit_atoms(self, X: Any, y: Any) -> tuple[list[Spectrogram], np.ndarray]:
        """Fit, and return the samples with each one's index into `classes_`."""
        if self._has_fixed_atoms:
            return self._validate_samples(X), np.zeros(0, int)
        with self._atomic_update() as model:
            samples = model._validate_samples(X, reset=True)
            labels = np.zeros(len(samples), int) if y is None else validate_labels(y, len(samples))
            model.classes_, sources = np.unique(labels, return_inverse=True)
            model.seed_ = draw_seed(self.random_state)
            model.n_iter_ = self.max_iter
            model._dictionary = fitted = model._build_dictionary(samples, sources, np.arange(len(samples)))
            model.atoms_, model.atom_sources_, model.atom_origins_ = fitted.atoms, fitted.labels, fitted.origins
        return samples, sources

    def _fit_held_out(self, X: Any, y: Any) -> list[HeldOutTransform]:
        samples, sources = self._fit_atoms(X, y)
        if self._has_fixed_atoms:
            return [partial(self._transform_sample, sample) for sample in samples]
        if self.atoms not in ("exemplars", "clusters"):  # Every atom depends on all recordings of its label.
            dictionaries = fit_fold_models(sources, partial(self._build_dictionary, samples, sources))
            return [partial(_compute_activations, *pair) for pair in zip(dictionaries, samples, strict=True)]
        order = np.argsort(sources, kind="stable")
        edges = np.cumsum([0, *(_find_active_frames(samples[i]).sum() for i in order)]).tolist()
        rows = dict(zip(order.tolist(), pairwise(edges), strict=True))
        return [partial(_compute_activations, self._dictionary, x, slice(*rows[i])) for i, x in enumerate(samples)]

    def _build_dictionary(self, samples: list[Spectrogram], sources: np.ndarray, training: np.ndarray) -> Dictionary:
        """Build atoms from the samples at the `training` indices. The others are zeroed, which keeps the atom order."""
        patch_frames = (self.front_end_ and self.front_end_.patch_frames) or 1

        def build_source(source: int) -> tuple[Dictionary, list[np.ndarray]]:
            runs = [
                run * (i in training) for i in np.flatnonzero(sources == source) for run in _extract_runs(samples[i])
            ]
            if not runs:
                label = self.classes_.tolist()[source]
                raise AudioError(f"The recordings of {label!r} are silent, so no atoms can be made from them.")
            rng = np.random.default_rng([self.seed_, source])
            part = _ATOM_FACTORIES[self.atoms](runs, self.n_atoms, patch_frames, rng)
            if self.atoms in ("learnt", "discriminative"):
                part = replace(part, atoms=refine_atoms(part.atoms, runs, self.sparsity, self.max_iter))
            return part, runs

        parts, runs = zip(*map_parallel(build_source, range(len(self.classes_)), self.n_jobs, local=True), strict=True)
        row_offsets = np.cumsum([0, *(sum(map(len, source_runs)) for source_runs in runs)])
        dictionary = replace(Dictionary.from_parts(parts, row_offsets), sparsity=self.sparsity)
        if self.atoms == "discriminative":
            return replace(dictionary, atoms=refine_discriminatively(dictionary, runs, self.max_iter))
        return dictionary

    @cached_property
    def _dictionary(self) -> Dictionary:
        return Dictionary(self.atoms_, self.atom_sources_, self.atom_origins_, self.sparsity)

    def _transform_sample(self, spectrogram: Spectrogram) -> np.ndarray:
        return _compute_activations(self._dictionary, spectrogram)

    def _decompose_sample(self, spectrogram: Spectrogram) -> Decomposition:
        problem = self._dictionary.make_problem(_mask_outside_spans(spectrogram))
        weights = self._dictionary.solve_problems([problem])[0] * compute_frame_norm(problem)
        sources = {}
        for source, label in enumerate(self.classes_.tolist()):
            values = reconstruct_frames(weights[:, self.atom_sources_ == source], self._dictionary.get_atoms(source))
            sources[label] = Spectrogram(
                values[: len(spectrogram)].astype(np.float32), spectrogram.front_end, name=str(label)
            )
        return Decomposition(weights, sources)

    def _separate_sources(self, recording: Recording) -> dict[Any, np.ndarray]:
        front_end = self.front_end_
        assert front_end is not None
        decoded = Recording(load(recording, front_end.sample_rate), speech=recording.speech, name=recording.name)
        sources = self._decompose_sample(Spectrogram.of(decoded, front_end)).sources
        powers = np.square([source.values for source in sources.values()], dtype=np.float64) + 1e-200
        masks = (powers / powers.sum(axis=0)).astype(np.float32)
        bins = np.fft.rfftfreq(front_end.frame_length, 1 / front_end.sample_rate)
        bands_to_bins = make_triangular_filters(bins, front_end.frequencies).T
        return {
            label: np.concatenate([block for block, _ in split_blocks(decoded, mask, bands_to_bins, front_end)])
            for label, mask in zip(sources, masks, strict=True)
        }


DICTIONARY = Rule(
    lambda value: isinstance(value.estimator if isinstance(value, FrozenEstimator) else value, SourceDictionary),
    "a fitted SourceDictionary",
).as_optional()


class DictionaryEstimator(Decomposer):
    """An estimator with a `dictionary` parameter. Given one, it codes the magnitudes in the input's own bands."""

    dictionary: Any
    dictionary_: Any

    def __sklearn_clone__(self) -> Any:
        """Share the dictionary, which `clone` would reset."""
        clone = super().__sklearn_clone__()
        clone.dictionary = self.dictionary
        return clone

    def set_params(self, **params: Any) -> Any:
        """Set parameters, as in scikit-learn. Those of `dictionary` are refused, because it is never refitted.

        Parameters
        ----------
        **params : dict

        Returns
        -------
        self
        """
        if nested := [name for name in params if name.startswith("dictionary__")]:
            raise ValueError(f"{nested} would have no effect on a fitted dictionary. Set dictionary itself instead.")
        return super().set_params(**params)

    def _validate_samples(self, X: Any, *, reset: bool = False) -> list[Any]:
        samples = super()._validate_samples(X, reset=reset)
        if reset and self.dictionary is not None:
            if not hasattr(self.dictionary, "atoms_"):
                raise ValueError(
                    f"dictionary must be fitted; got dictionary={self.dictionary!r}. A search clones the values of "
                    "its grid, so wrap each fitted dictionary there in sklearn.frozen.FrozenEstimator."
                )
            self.dictionary_ = copy.copy(getattr(self.dictionary, "estimator", self.dictionary))
            self.dictionary_._validate_samples(samples[:1])
        return samples

    def _split_dictionary(self, labels: Any) -> tuple[Dictionary, Dictionary]:
        """Return the user's atoms of each of `labels`, and those of the other labels, as `_filterbank` scales them."""
        known = self.dictionary_.classes_.tolist()
        if missing := [label for label in np.asarray(labels).tolist() if label not in known]:
            raise ValueError(f"dictionary has no atoms for the labels {missing}; its labels are {known}.")
        indices = [known.index(label) for label in np.asarray(labels).tolist()]
        atoms = normalize_atoms(self.dictionary_.atoms_ * self._filterbank.input_scales)
        dictionary = Dictionary(atoms, self.dictionary_.atom_sources_, np.zeros((len(atoms), 2), int))
        return dictionary.select_sources(indices), dictionary.select_sources(np.delete(range(len(known)), indices))
