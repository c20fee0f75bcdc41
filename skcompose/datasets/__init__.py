"""Recordings from a user's directories, LibriSpeech, and synthetic ones for tests and demonstrations."""

from ..audio.synthesis import NOISES, Voice, make_noise
from .directories import audio_files, load_folder
from .librispeech import fetch_librispeech
from .synthetic import make_conversation, make_noises, make_speakers

__all__ = [
    "NOISES",
    "Voice",
    "audio_files",
    "fetch_librispeech",
    "load_folder",
    "make_conversation",
    "make_noise",
    "make_noises",
    "make_speakers",
]
