"""The versions of an estimator's saved state, and the migrations between them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]  # An estimator's parameters and fitted attributes, by name.

_FORMAT_1_ONLY = "max_iter n_iter_ hubs_ weights_ trait_scales_ trait_weights_ stranger_confidences_ stranger_score_"


def _migrate_to_format_2(state: State) -> State:
    """Drop the speech models that bundled networks replaced, and add the enrollment's counts and fingerprints."""
    state = {name: value for name, value in state.items() if name not in ("generic_", "usable_")}
    if "frame_counts_" in state:
        state |= {"heard_counts_": state["frame_counts_"], "fingerprints_": np.zeros((0, 2), np.int64)}
    if "false_accept_rate" not in state:  # It is not an Analyzer.
        return state
    state = {name: value for name, value in state.items() if name not in _FORMAT_1_ONLY.split()}
    state |= {"speech_threshold": 0.5, "min_speech": 0.1, "min_pause": 0.2, "padding": 0.0}
    if "network_" in state:  # It is fitted. The speaker profiles are computed from the frames at first use.
        state |= {"network_": 0, "profiles_": None, "embedding_probe_": None, "embedding_name_": None}
        if state["gallery_"] is not None:
            state["gallery_"] = [*state["gallery_"], np.zeros(len(state["gallery_"][0]), int)]
            state["embedding_name_"] = "the function that was given to fit"
    return state


def _migrate_to_format_3(state: State) -> State:
    """Rename `heard_counts_`."""
    if "heard_counts_" in state:
        state["total_frame_counts_"] = state.pop("heard_counts_")
    if "min_pause" in state and "sample_rate" in state:  # Analyzer, Diarizer and SpeechFinder
        state["channels"] = "mix"
    return _add_format_3_parameters(state)


def _add_format_3_parameters(state: State) -> State:
    """Give the estimators of spectrograms their new parameters, with the values that keep their behavior."""
    if "method" in state and "front_end_" in state:
        state["method_"] = state["method"]
        state["dictionary_"] = None
    if "method" in state:
        state["dictionary"] = None
    if "solver" in state:  # the papers' speaker classifiers
        state |= {"activations": "atoms", "group_sparsity": 0.0, "n_adaptive_atoms": 0}
    if "solver" in state and "scoring" not in state:  # TSWSpeakerClassifier
        state |= {"context": 0.0} | ({"patch_offsets_": np.zeros(1, int)} if "atoms_" in state else {})
    if "method" in state and "noise" not in state:  # BlockSparseNoiseClassifier
        state |= {"sparsity": 0.15, "group_sparsity": 0.05}
    if "speech" in state and "atoms_" in state:  # SegmentalSNREstimator with the published method
        state = {"noise_atoms_": state["atoms_"][:0], "noise_atom_counts_": np.zeros(0, int)} | state
        state |= dict.fromkeys(["code_weights_", "leakage_"], np.zeros(len(state["noise_classes_"])))
    if "n_nonzero" in state or ("n_atoms" in state and not {"false_accept_rate", "speech", "max_iter"} & set(state)):
        state["class_weight"] = None
    return state


# Entry i migrates format i + 1 to format i + 2. A released migration never changes.
_MIGRATIONS: list[Callable[[State], State]] = [_migrate_to_format_2, _migrate_to_format_3]
FORMAT_VERSION = len(_MIGRATIONS) + 1
_UNVERSIONED_FORMAT = 2  # Release 0.2.0 pickled Diarizer, SpeechFinder and SpeakerVerifier without a version.


class NewerFormatError(ValueError):
    """A model was saved by a later version of skcompose."""


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"This model was saved by a newer skcompose, in format {version}. "
            f"This one reads formats up to {FORMAT_VERSION}: upgrade skcompose."
        )


def add_format_version(state: State) -> State:
    return state | {"_format_version": FORMAT_VERSION}


def migrate_state(saved_state: State) -> State:
    """Return a saved state of any format in the current format, without its version."""
    state = dict(saved_state)
    version = state.pop("_format_version", _UNVERSIONED_FORMAT)
    check_format(version)
    for migrate in _MIGRATIONS[version - 1 :]:
        state = migrate(state)
    return state


def validate_array(name: str, array: np.ndarray, kinds: str, *shape: int | None, is_valid: Any = True) -> None:
    """Raise a ValueError unless a saved array has a dtype in `kinds`, this `shape` and finite, valid values.

    None in `shape` matches any size. `is_valid` is a bool or an array of them.
    """
    has_shape = array.ndim == len(shape) and all(
        size in (None, actual) for size, actual in zip(shape, array.shape, strict=True)
    )
    if array.dtype.kind not in kinds or not has_shape:
        raise ValueError(f"{name} must have dtype kind {kinds!r} and shape {shape}; got {array.dtype} {array.shape}.")
    if not np.all(is_valid) or (array.dtype.kind == "f" and not np.isfinite(array).all()):
        raise ValueError(f"{name} has values that are not finite or are out of range.")
