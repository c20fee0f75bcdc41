"""The features of one recording."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..audio import Recording
from .front_end import FrontEnd, frames_to_time, get_hop_seconds


def extract_patches(values: np.ndarray, patch_frames: int) -> np.ndarray:
    """Return every run of `patch_frames` frames, as a view. Fewer frames make one patch, padded with zeros."""
    if len(values) < patch_frames:
        values = np.pad(values, ((0, patch_frames - len(values)), (0, 0)))
    return sliding_window_view(values, patch_frames, axis=0).transpose(0, 2, 1)


@dataclass(frozen=True, eq=False, repr=False)
class Spectrogram:
    """Magnitudes of shape (n_frames, n_bands), also reachable with ``np.asarray``.

    Attributes
    ----------
    values : ndarray
    front_end : FrontEnd or None
        None for a plain array of features.
    speech : tuple of (start, end) or None
        The spans given with the `Recording`, in seconds.
    name : str
    """

    __module__ = "skcompose"

    values: np.ndarray
    front_end: FrontEnd | None = None
    speech: Any = None
    name: str = "recording"

    @classmethod
    def of(cls, recording: Recording, front_end: FrontEnd) -> Spectrogram:
        """Put a recording through a front end.

        Parameters
        ----------
        recording : Recording
        front_end : FrontEnd

        Returns
        -------
        Spectrogram
        """
        return cls(front_end.spectrogram(recording), front_end, recording.speech, recording.name or cls.name)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def hop(self) -> float:
        """Seconds from one frame to the next."""
        return get_hop_seconds(self.front_end)

    @property
    def times(self) -> np.ndarray:
        """The centre of each frame, in seconds."""
        return frames_to_time(self.front_end, np.arange(len(self)))

    @property
    def patches(self) -> np.ndarray:
        """A view of shape (n_patches, patch_frames, n_bands), for the output of `MelPatcher`."""
        if self.front_end is None or self.front_end.patch_frames is None:
            raise AttributeError("Only the output of MelPatcher has patches.")
        return extract_patches(self.values, self.front_end.patch_frames)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        return self.values[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Spectrogram({self.name!r}, {self.shape[0]} frames, {self.shape[1]} bands)"
