"""Data augmentation and simulated trials: `waveforms` for audio, and `spectra` for stored band power."""

from .waveforms import apply_telephone_channel, load_noises, perturb_speed

__all__ = ["apply_telephone_channel", "load_noises", "perturb_speed"]
