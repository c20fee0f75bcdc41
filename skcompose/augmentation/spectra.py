"""Noisy trials, simulated from a model's stored band power, for training and calibration."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..audio import Recording
from ..audio.mixing import compute_noise_gain, sample_excerpt
from ..features.band_power import BandPower, Timeline, read_band_power
from ..features.filterbank import Filterbank, apply_vtlp, get_channel_basis
from ..features.ragged import RaggedArray
from ..features.series import POWER_FLOOR, smooth_frames
from .waveforms import CONTEXT_SECONDS

# All set by hand, to span what users record and not to match one corpus.
_NOISE_CLIP_SECONDS = 8.0
_NOISE_CLIP_COUNT = 48
_BABBLE_VTLP_FACTORS = (0.82, 0.88, 1.13, 1.2)  # Far enough from 1 to sound like other speakers.
_BABBLE_SPEAKER_COUNT_RANGE = (6, 25)
_MAX_INTERFERENCE_RATIO = 1.4  # Makes a band's power vary about as much as in a sum of waveforms.
_TRIAL_RANGE_SECONDS = (1.5, 6)
_SNR_RANGE_DB = (-10, 20)
_PITCH_LOG_STD = 0.04  # Of one speaker between sessions.
_FORMANT_LOG_STD = 0.01
_RT60_RANGE_SECONDS = (0.2, 0.6)
_REVERBERATION_RANGE_BELS = (-2.0, -0.6)  # Relative to the direct sound.
_MAX_MICROPHONE_STD_DB = 4.5


class Trial(NamedTuple):
    """Known speech in noise."""

    mixture: BandPower
    speaker: int
    rows: slice  # of the speakers' frames that the speech was taken from
    speech: np.ndarray  # the clean power inside the span


def _draw_filter(filterbank: Filterbank, std_db: float, rng: np.random.Generator) -> np.ndarray:
    """Return smooth power gains of shape (1, n_bands), about `std_db` from flat."""
    basis = get_channel_basis(filterbank)
    return np.exp((rng.standard_normal((1, len(basis)), np.float32) * np.float32(0.23 * std_db)) @ basis)


def _make_white_noise(filterbank: Filterbank, n_frames: int, rng: np.random.Generator) -> np.ndarray:
    """Return the band power of white noise, which gives other simulated noises a realistic variance per cell."""
    front_end = filterbank.front_end
    if front_end is None:
        return rng.gamma(2, 0.5, (n_frames, len(filterbank))).astype(np.float32)
    samples = rng.standard_normal(n_frames * front_end.hop_length + front_end.frame_length, np.float32)
    return read_band_power(Recording(samples), filterbank).power[:n_frames]


def _make_babble(speech: np.ndarray, white: np.ndarray, filterbank: Filterbank, rng: np.random.Generator) -> np.ndarray:
    """Sum excerpts of `speech`, time-reversed and warped so that they match no speaker's exemplars."""
    factors = rng.choice(_BABBLE_VTLP_FACTORS, rng.integers(*_BABBLE_SPEAKER_COUNT_RANGE))
    voices = [apply_vtlp(sample_excerpt(speech, len(white), rng)[::-1], filterbank, factor) for factor in factors]
    return np.sum(voices, axis=0) * sample_excerpt(white, len(white), rng)


def _make_colored_noise(white: np.ndarray, filterbank: Filterbank, rng: np.random.Generator) -> np.ndarray:
    """Tilt `white` by up to -40 dB over the bands, and modulate its low and high bands independently."""
    low_weights = np.linspace(1, 0.1, len(filterbank)) ** 2
    drift = smooth_frames(rng.normal(size=(len(white), 2)), rng.uniform(3, 40))
    modulation = np.exp(drift / drift.std() * rng.uniform(0, 0.5) @ np.stack([low_weights, 1 - low_weights]))
    tilt = 10 ** (-np.linspace(0, rng.uniform(0, 4), len(filterbank))) * _draw_filter(filterbank, 2, rng)
    return np.roll(white, rng.integers(len(white)), axis=0) * tilt * modulation


def _make_noise_clips(
    noises: RaggedArray | None, speech: np.ndarray, filterbank: Filterbank, rng: np.random.Generator
) -> np.ndarray:
    """Return noise with a mean power of one, of shape (n_clips, n_frames, n_bands).

    Two thirds of the clips come from `noises`, if given. The others are babble and colored noise.
    """
    white = _make_white_noise(filterbank, filterbank.seconds_to_frames(_NOISE_CLIP_SECONDS), rng)
    sources = [] if noises is None else list(noises.iter_parts())
    clips = []
    for index in range(_NOISE_CLIP_COUNT):
        if sources and index % 3:
            clip = sample_excerpt(sources[(index - index // 3) % len(sources)], len(white), rng)
        elif index % 4 == 0:
            clip = _make_babble(speech, white, filterbank, rng)
        else:
            clip = _make_colored_noise(white, filterbank, rng)
        clips.append(clip / clip.mean() + 1e-6)
    return np.array(clips, np.float32)


def augment_channel(speech: np.ndarray, filterbank: Filterbank, rng: np.random.Generator) -> np.ndarray:
    """Simulate another session: reverberation, shifts of pitch and formants, room modes and another microphone."""
    from scipy.signal import lfilter  # Slow to import, and not needed for analysis.

    level = np.float32(10 ** rng.uniform(*_REVERBERATION_RANGE_BELS))
    decay = 10 ** (-6 * filterbank.hop_seconds / rng.uniform(*_RT60_RANGE_SECONDS))
    speech = speech + level * lfilter([0, 1 - decay], [1, -decay], speech, axis=0).astype(np.float32)
    modes = np.exp(0.5 * smooth_frames(rng.standard_normal(len(filterbank), np.float32), 3))
    envelope = np.exp(smooth_frames(np.log(speech).T, len(filterbank) / 8).T)
    formants = apply_vtlp(envelope, filterbank, rng.lognormal(0, _FORMANT_LOG_STD))
    harmonics = apply_vtlp(speech / envelope, filterbank, rng.lognormal(0, _PITCH_LOG_STD))
    return formants * harmonics * modes * _draw_filter(filterbank, rng.uniform(0, _MAX_MICROPHONE_STD_DB), rng)


def add_power(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the power of a sum of two signals. Where they are similar, their phases can double or cancel it."""
    limit = np.float32(_MAX_INTERFERENCE_RATIO)
    return first + second + np.sqrt(first * second) * (rng.random(first.shape, np.float32) * (2 * limit) - limit)


def mix_power(
    speech: np.ndarray, noise: np.ndarray, snr: float, filterbank: Filterbank, rng: np.random.Generator
) -> BandPower:
    """Add a random excerpt of `noise` to `speech` at `snr` dB, with a known span and noise alone on both sides."""
    context = filterbank.seconds_to_frames(CONTEXT_SECONDS)
    power = sample_excerpt(noise, len(speech) + 2 * context, rng)
    span = slice(context, -context)
    speech_energy, noise_energy = ((part @ filterbank.widths).sum() for part in (speech, power[span]))
    power *= np.float32(compute_noise_gain(speech_energy, noise_energy, snr))
    power[span] = add_power(speech, power[span], rng)
    in_spans = np.pad(np.ones(len(speech), bool), context)
    mean = power.mean()
    timeline = Timeline(filterbank, n_frames=len(power))
    return BandPower(power / mean + POWER_FLOOR, np.arange(len(power)), timeline, in_spans, float(mean) ** 0.5)


class TrialSimulator:
    """Draws trials from the power of `speakers`, in simulated noise and in that of `noises`."""

    def __init__(
        self, speakers: RaggedArray, noises: RaggedArray | None, filterbank: Filterbank, rng: np.random.Generator
    ) -> None:
        self._speakers = speakers
        self._filterbank = filterbank
        self._rng = rng
        self._noise_clips = _make_noise_clips(noises, speakers.values, filterbank, rng)

    def draw_trial(
        self, speaker: int, bounds: tuple[int, int], seconds: float, snr: float, augment: bool = False
    ) -> Trial:
        """Mix up to `seconds` from the rows within `bounds` at `snr` dB. `augment` applies `augment_channel` first."""
        n_frames = min(self._filterbank.seconds_to_frames(seconds), bounds[1] - bounds[0])
        start = int(self._rng.integers(bounds[0], bounds[1] - n_frames + 1))
        rows = slice(start, start + n_frames)
        speech = self._speakers.values[rows]
        if augment:
            speech = augment_channel(speech, self._filterbank, self._rng)
        noise = self._noise_clips[self._rng.integers(len(self._noise_clips))]
        return Trial(mix_power(speech, noise, snr, self._filterbank, self._rng), speaker, rows, speech)

    def draw_trials(self, max_count: int, augment_probability: float = 0.0) -> list[Trial]:
        """Draw trials of each speaker in turn, more often at low SNRs, which inform the calibration most.

        There are fewer than `max_count` if the speakers have little speech.
        """
        rng = self._rng
        durations = self._speakers.counts * self._filterbank.hop_seconds
        count = int(np.clip(durations.sum() / 2, 4, max_count))
        trials = []
        for speaker in np.resize(rng.permutation(len(durations)), count).tolist():
            seconds = min(rng.uniform(*_TRIAL_RANGE_SECONDS), durations[speaker] / 3)  # Leaves two thirds as atoms.
            snr = np.interp(rng.random() ** 1.5, (0, 1), _SNR_RANGE_DB)
            augment = rng.random() < augment_probability
            trials.append(self.draw_trial(speaker, self._speakers.bounds[speaker], seconds, snr, augment))
        return trials
