"""What a model stores of each speaker. Enrolling incrementally gives the same result as enrolling at once.

A model derives everything else from these frames, so it can add and remove speakers without the others' audio.
"""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._formats import State, validate_array
from .._parallel import map_parallel
from ..audio import AudioError, AudioWarning
from ..audio.mixing import make_low_discrepancy_sequence
from ..features.band_power import BandPower
from ..features.filterbank import Filterbank, find_usable_bands
from ..features.float16 import decode_float16, encode_float16
from ..features.ragged import RUN_SECONDS, RaggedArray
from ..features.training_sets import group_by_label, map_band_power
from ..neural.speaker import CHANNELS, WEIGHTS_PATH, detect_channel, embed_speaker
from ..speech.clean import extract_clean_speech

_MIN_FINGERPRINT_SECONDS = 0.1  # Shorter recordings can be equal by chance. Set by hand.
_MAX_TOTAL_FRAMES = 1 << 30  # Bounds the index arrays that a model file can make `add_speaker` allocate.


def compute_fingerprint(values: np.ndarray) -> int:
    """Return the first 64 bits of the SHA-256 of `values`."""
    return int.from_bytes(hashlib.sha256(values.tobytes()).digest()[:8], signed=True)


@cache
def _get_network_fingerprint() -> int:
    return compute_fingerprint(np.fromfile(WEIGHTS_PATH, np.uint8))


def get_speaker_index(classes: np.ndarray, speaker: Any) -> int:
    labels = classes.tolist()
    if speaker not in labels:
        raise ValueError(f"speaker={speaker!r} is not enrolled. The speakers are {labels}.")
    return int(labels.index(speaker))


class SpeakerProfile(NamedTuple):
    """What is computed from one speaker's frames. Stacked profiles have a leading axis of speakers."""

    embeddings: np.ndarray  # Shape (n_channels, n_dimensions).
    channel: Any  # The member of `CHANNELS` that the speaker was recorded through.
    usable_bands: np.ndarray


class EnrolledSpeaker(NamedTuple):
    frames: np.ndarray  # Float16 magnitudes of clean speech, subsampled to `Enrollment.max_frame_count`.
    total_frame_count: int  # Before subsampling.
    fingerprints: tuple[int, ...] = ()  # One per recording.
    new_frame_counts: tuple[int, ...] = ()  # Of the recordings that were added last. Not saved.
    cached_profile: SpeakerProfile | None = None  # From a saved model, while `frames` is unchanged.


@dataclass(frozen=True, eq=False)
class Enrollment:
    """The enrolled speakers. It is immutable: methods that change it return a new one."""

    filterbank: Filterbank
    max_frame_count: int  # Per speaker.
    classes: np.ndarray = field(default_factory=lambda: np.unique(()))  # The sorted keys of `speakers`.
    speakers: Mapping[Any, EnrolledSpeaker] = field(default_factory=dict)

    @property
    def frames(self) -> RaggedArray:
        """The float16 magnitudes, with one part per entry of `classes`."""
        return RaggedArray.from_parts([speaker.frames for speaker in self._list_speakers()])

    def add_recordings(
        self,
        samples: Sequence[Any],
        labels: np.ndarray,
        extract_speech: Callable[[BandPower], np.ndarray] = extract_clean_speech,
        n_jobs: int | None = None,
    ) -> Enrollment:
        """Add the power that `extract_speech` returns for each of `samples` to the speaker with its label."""
        classes = self._merge_classes(labels)

        def read_sample(frames: BandPower) -> tuple[np.ndarray, int]:
            return encode_float16(extract_speech(frames)), compute_fingerprint(encode_float16(frames.span_power))

        parts, fingerprints = zip(*map_band_power(samples, self.filterbank, read_sample, n_jobs), strict=True)
        groups = group_by_label(parts, labels)
        known_labels = {value: label for label, speaker in self.speakers.items() for value in speaker.fingerprints}
        min_count = self.filterbank.seconds_to_frames(_MIN_FINGERPRINT_SECONDS)
        for sample, label, part, fingerprint in zip(samples, labels.tolist(), parts, fingerprints, strict=True):
            if len(part) >= min_count and known_labels.setdefault(fingerprint, label) != label:
                raise AudioError(
                    f"{sample.name}: the same audio is given as {known_labels[fingerprint]!r} and as {label!r}. "
                    "If both talk in it, give each their own speech spans."
                )
            if not len(part):
                warnings.warn(f"{sample.name}: no speech is found in it, so it is left out.", AudioWarning, 2)
        enrollment = replace(self, classes=classes)
        for label, group in groups.items():
            enrollment = enrollment.add_speaker(label, group, np.array(fingerprints)[labels == label].tolist())
        return replace(enrollment, classes=classes)

    def add_speaker(self, label: Any, parts: Sequence[np.ndarray], fingerprints: Sequence[int] = ()) -> Enrollment:
        """Add a speaker, or more speech of an enrolled one. `parts` has the float16 magnitudes of each recording."""
        speaker = self.speakers.get(label, EnrolledSpeaker(parts[0][:0], 0))
        speaker = self._append_frames(speaker, np.concatenate(parts))._replace(
            fingerprints=(*speaker.fingerprints, *fingerprints), new_frame_counts=tuple(map(len, parts))
        )
        return replace(self, classes=self._merge_classes(np.array([label])), speakers={**self.speakers, label: speaker})

    def remove_speaker(self, label: Any) -> Enrollment:
        classes = np.delete(self.classes, get_speaker_index(self.classes, label))
        if not len(classes):
            raise ValueError(f"speaker={label!r} is the only speaker, and a model needs at least one.")
        return replace(self, classes=classes, speakers={other: self.speakers[other] for other in classes.tolist()})

    def limit_frames(self) -> Enrollment:
        """Apply `max_frame_count` to speakers who were enrolled under another limit."""
        speakers = {label: self._append_frames(speaker, speaker.frames[:0]) for label, speaker in self.speakers.items()}
        return replace(self, speakers=speakers)

    def find_recording_rows(self, labels: np.ndarray) -> list[slice]:
        """Return each recording's rows in `frames`, after a single call of `add_recordings` with these `labels`."""
        bounds = {}
        for (label, speaker), start in zip(sorted(self.speakers.items()), self.frames.bounds[:, 0], strict=True):
            indices = self._select_indices(speaker.total_frame_count, len(speaker.frames))
            edges = start + np.searchsorted(indices, np.cumsum([0, *speaker.new_frame_counts]))
            bounds[label] = pairwise(edges.tolist())
        return [slice(*next(bounds[label])) for label in labels.tolist()]

    def compute_profiles(self, n_jobs: int | None = None) -> SpeakerProfile:
        """Return the stacked profiles. The speaker network runs only for speakers without a cached one."""

        def compute_profile(speaker: EnrolledSpeaker) -> SpeakerProfile:
            if speaker.cached_profile is not None:
                return speaker.cached_profile
            arguments = decode_float16(speaker.frames), self.filterbank
            return SpeakerProfile(embed_speaker(*arguments), detect_channel(*arguments), find_usable_bands(*arguments))

        profiles = map_parallel(compute_profile, self._list_speakers(), n_jobs, local=True)
        return SpeakerProfile(*map(np.array, zip(*profiles, strict=True)))

    def to_arrays(self, *, with_profiles: bool = False, n_jobs: int | None = None) -> State:
        """Return the fitted attributes that store the enrollment."""
        speakers = self._list_speakers()
        frames, frame_counts = self.frames
        fingerprints = [(index, value) for index, speaker in enumerate(speakers) for value in speaker.fingerprints]
        state = {
            "classes_": self.classes,
            "frames_": frames,
            "frame_counts_": frame_counts,
            "total_frame_counts_": np.array([speaker.total_frame_count for speaker in speakers]),
            "fingerprints_": np.array(fingerprints, np.int64).reshape(-1, 2),
        }
        if with_profiles:
            return state | {"profiles_": list(self.compute_profiles(n_jobs)), "network_": _get_network_fingerprint()}
        return state

    @classmethod
    def from_arrays(cls, state: State, filterbank: Filterbank, max_frame_count: int) -> Enrollment:
        """Invert `to_arrays`. Profiles that another speaker network computed are discarded."""
        has_profiles = state.get("profiles_") is not None and state["network_"] == _get_network_fingerprint()
        speaker_indices, fingerprints = state["fingerprints_"].T
        parts = RaggedArray(state["frames_"], state["frame_counts_"]).iter_parts()
        speakers = {
            label: EnrolledSpeaker(
                frames,
                int(state["total_frame_counts_"][index]),
                tuple(fingerprints[speaker_indices == index].tolist()),
                cached_profile=SpeakerProfile(*(array[index] for array in state["profiles_"]))
                if has_profiles
                else None,
            )
            for index, (label, frames) in enumerate(zip(state["classes_"].tolist(), parts, strict=True))
        }
        return cls(filterbank, max_frame_count, state["classes_"], speakers)

    @staticmethod
    def validate_shapes(state: State, band_count: int) -> None:
        """Raise a ValueError unless the arrays of `to_arrays` agree. Kernels index them without bounds checks."""
        classes, counts, totals = state["classes_"], state["frame_counts_"], state["total_frame_counts_"]
        speaker_count = len(classes)
        validate_array(
            "classes_", classes, "UOiufb", speaker_count, is_valid=np.array_equal(classes, np.unique(classes))
        )
        validate_array("frame_counts_", counts, "i", speaker_count, is_valid=counts > 0)
        validate_array(
            "total_frame_counts_",
            totals,
            "i",
            speaker_count,
            is_valid=(counts <= totals) & (totals < _MAX_TOTAL_FRAMES),
        )
        validate_array("frames_", state["frames_"], "f", sum(counts.tolist()), band_count)
        fingerprints = state["fingerprints_"]
        validate_array(
            "fingerprints_", fingerprints, "i", None, 2, is_valid=np.isin(fingerprints[:, 0], range(speaker_count))
        )
        if state.get("profiles_") is not None:
            embeddings, channels, usable_bands = state["profiles_"]
            validate_array("profiles_[0]", embeddings, "f", speaker_count, None, None)
            validate_array("profiles_[1]", channels, "i", speaker_count, is_valid=np.isin(channels, CHANNELS))
            validate_array("profiles_[2]", usable_bands, "b", speaker_count, band_count)

    def _list_speakers(self) -> list[EnrolledSpeaker]:
        return [self.speakers[label] for label in self.classes.tolist()]

    def _merge_classes(self, labels: np.ndarray) -> np.ndarray:
        if not len(self.classes):
            return np.unique(labels)
        if isinstance(labels[0], str) != isinstance(self.classes[0], str):
            raise ValueError(
                f"The label {labels.tolist()[0]!r} in y is not of the same kind as {self.classes.tolist()[0]!r}."
            )
        return np.union1d(self.classes, labels)

    def _select_indices(self, total_count: int, max_count: int) -> np.ndarray:
        """Select `max_count` of `total_count` frames in evenly spaced runs. A larger total never restores a frame."""
        run_length = self.filterbank.seconds_to_frames(RUN_SECONDS)
        runs = np.argsort(make_low_discrepancy_sequence(-(-total_count // run_length)))[: max_count // run_length + 2]
        indices = (runs[:, None] * run_length + np.arange(run_length)).ravel()
        return np.sort(indices[indices < total_count][:max_count])

    def _append_frames(self, speaker: EnrolledSpeaker, frames: np.ndarray) -> EnrolledSpeaker:
        stored_count = len(speaker.frames)
        # If the limit was raised, the dropped frames are lost, and the stored frames become the total.
        total_count = speaker.total_frame_count if stored_count >= self.max_frame_count else stored_count
        if not len(frames) and stored_count <= self.max_frame_count:
            return speaker._replace(total_frame_count=total_count)
        indices = np.append(self._select_indices(total_count, stored_count), total_count + np.arange(len(frames)))
        total_count += len(frames)
        is_kept = np.isin(indices, self._select_indices(total_count, self.max_frame_count))
        return EnrolledSpeaker(np.concatenate([speaker.frames, frames])[is_kept], total_count, speaker.fingerprints)
