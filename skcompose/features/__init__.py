"""Spectrograms and frame features. The transformers are not imported here, because scikit-learn is slow to import."""

from .front_end import FrontEnd
from .spectrogram import Spectrogram

__all__ = ["FrontEnd", "Spectrogram"]
