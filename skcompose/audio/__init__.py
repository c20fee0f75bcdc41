"""Recordings, banks of them, decoding and mixing."""

from .bank import SourceBank
from .mixing import mix
from .recording import AudioError, AudioWarning, Recording
from .waveform import load

__all__ = ["AudioError", "AudioWarning", "Recording", "SourceBank", "load", "mix"]
