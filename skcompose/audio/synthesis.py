"""Seeded synthetic voices and noises."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

# Set by hand: the first four formants of an average adult man's vowels and of a nasal, and five bandwidths.
_VOWEL_FORMANTS_HZ = np.array(
    [
        [280, 2250, 2950, 3600],
        [400, 1950, 2550, 3550],
        [540, 1800, 2500, 3500],
        [680, 1680, 2400, 3450],
        [720, 1120, 2450, 3400],
        [560, 860, 2450, 3350],
        [440, 1050, 2280, 3300],
        [310, 880, 2250, 3300],
        [620, 1220, 2420, 3450],
        [480, 1350, 1700, 3300],
        [250, 1200, 2400, 3400],
    ],
    float,
)
_FORMANT_BANDWIDTHS_HZ = np.array([80.0, 100.0, 150.0, 220.0, 300.0])
_STEP_SECONDS = 0.008  # Set by hand: the interval between updates of the vocal tract filter.

NOISES = ("white", "pink", "rumble", "hum", "machine", "babble")


@dataclass(frozen=True)
class Voice:
    """A source-filter voice: glottal pulses and aspiration noise, filtered by time-varying formants.

    Examples
    --------
    >>> Voice.numbered(3).speak(1.5, random_state=0).shape
    (24000,)
    """

    pitch: float  # hertz
    formant_scales: tuple[float, ...]  # a shorter vocal tract raises all five
    tilt: float  # hertz above which the source falls off
    breath: float  # noise amplitude relative to the pulses
    timbre: tuple[float, ...] = (0.0,)  # decibels at evenly spaced frequencies up to 8 kHz

    @classmethod
    def numbered(cls, number: int) -> Voice:
        """Return the voice with index `number` in an infinite series, in which adjacent voices differ clearly.

        Parameters
        ----------
        number : int

        Returns
        -------
        Voice
        """
        rng = np.random.default_rng(number)
        pitch_quantile = (0.1 + number * 0.618034) % 1
        scales = (0.92 + 0.25 * pitch_quantile + rng.uniform(-0.04, 0.04)) * rng.uniform(0.94, 1.06, 5)
        return cls(
            pitch=88 * 2.8**pitch_quantile,
            formant_scales=tuple(scales),
            tilt=rng.uniform(150, 700),
            breath=rng.uniform(0.05, 0.25),
            timbre=tuple(rng.normal(0, 4, 24)),
        )

    def speak(
        self, seconds: float, *, sample_rate: int = 16000, pauses: bool = True, random_state: Any = 0
    ) -> np.ndarray:
        """Synthesize random syllables. With `pauses`, they form phrases of one or two seconds.

        Parameters
        ----------
        seconds : float
        sample_rate : int, default=16000
        pauses : bool, default=True
        random_state : int or numpy.random.Generator

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        rng = np.random.default_rng(random_state)
        hop = round(_STEP_SECONDS * sample_rate)
        length = round(seconds * sample_rate)
        formants, voicing, frication = _generate_syllables(length // hop + 4, pauses, rng)
        steps = np.arange(len(voicing))
        log_pitch_contour = np.interp(
            steps, np.arange(0, len(steps) + 25, 25), rng.normal(0, 0.1, (len(steps) + 49) // 25)
        )
        pitch = np.repeat(self.pitch * np.exp(log_pitch_contour + rng.normal(0, 0.004, len(steps))), hop)
        phase = np.cumsum(pitch) / sample_rate
        harmonic_counts = np.floor(0.48 * sample_rate / pitch)  # Band-limits the pulse train.
        pulses = np.sin((2 * harmonic_counts + 1) * np.pi * phase) / (np.sin(np.pi * phase) + 1e-12) - 1
        source = pulses / np.sqrt(2 * harmonic_counts) + self.breath * rng.normal(size=len(pitch))

        frequencies = fft.rfftfreq(4 * hop, 1 / sample_rate)
        formant_frequencies = np.column_stack([formants, np.full(len(steps), 4500.0)]) * self.formant_scales
        tract = (1 + (frequencies / 1600) ** 2) * (1 + (frequencies / 5000) ** 6) / (1 + 1j * frequencies / self.tilt)
        tract = tract * 10 ** (np.interp(frequencies, np.linspace(0, 8000, len(self.timbre)), self.timbre) / 20)
        for center, width in zip(formant_frequencies.T[:, :, None], _FORMANT_BANDWIDTHS_HZ, strict=True):
            tract = tract * center**2 / (center**2 - frequencies**2 + 1j * frequencies * width)
        tract *= (voicing / np.sqrt(np.mean(np.abs(tract) ** 2, axis=1)))[:, None]
        frication_response = frication[:, None] * np.exp(
            -0.5 * ((frequencies - 5200 * self.formant_scales[4]) / 1400) ** 2
        )
        speech = _filter_frames(source, tract, hop) + _filter_frames(
            rng.normal(size=len(source)), frication_response, hop
        )
        speech = speech[hop : hop + length]
        return (0.05 * speech / speech.std() + 2e-5 * rng.normal(size=length)).astype(np.float32)


def _generate_syllables(
    n_steps: int, pauses: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the formants, the voicing amplitude and the frication amplitude at each step."""
    voicing = np.zeros(n_steps + 100)
    frication = np.zeros(n_steps + 100)
    syllable_centers = []
    vowels = []
    step = 0
    remaining_syllable_count = rng.integers(5, 10)
    while step < n_steps:
        if rng.random() < 0.35:
            frication[step : step + 10] = np.hanning(12)[1:-1] * rng.uniform(0.2, 0.6)
            step += 8
        length = int(rng.integers(14, 30))
        voicing[step : step + length] = np.sqrt(np.hanning(length + 2)[1:-1]) * rng.uniform(0.5, 1.3)
        syllable_centers.append(step + length / 2)
        vowels.append(_VOWEL_FORMANTS_HZ[rng.integers(len(_VOWEL_FORMANTS_HZ))] * rng.uniform(0.97, 1.03, 4))
        step = step + length
        remaining_syllable_count = remaining_syllable_count - 1
        if pauses and remaining_syllable_count == 0:
            step = step + int(rng.integers(20, 70))
            remaining_syllable_count = rng.integers(5, 10)
    formants = np.column_stack(
        [np.interp(np.arange(n_steps), syllable_centers, track) for track in np.transpose(vowels)]
    )
    return formants, voicing[:n_steps], frication[:n_steps]


def _filter_frames(signal: np.ndarray, responses: np.ndarray, hop: int) -> np.ndarray:
    """Filter `signal` by overlap-add, with one frequency response per hop."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, (0, hop)), 2 * hop)[::hop]
    filtered_frames = fft.irfft(fft.rfft(frames * np.hanning(2 * hop + 1)[:-1], 4 * hop) * responses)
    output = np.zeros((len(filtered_frames) + 3, hop))
    for part in range(4):
        output[part : part + len(filtered_frames)] += filtered_frames[:, part * hop : (part + 1) * hop]
    return output.ravel()


def make_noise(kind: str, seconds: float, *, sample_rate: int = 16000, random_state: Any = 0) -> np.ndarray:
    """Generate a synthetic noise: white, pink, rumble, hum, machine or babble.

    Parameters
    ----------
    kind : str
        One of `NOISES`.
    seconds : float
    sample_rate : int, default=16000
    random_state : int or numpy.random.Generator

    Returns
    -------
    ndarray of shape (n_samples,)

    Examples
    --------
    >>> make_noise("hum", 2).shape
    (32000,)
    """
    if kind not in NOISES:
        raise ValueError(f"kind must be one of {', '.join(NOISES)}, not {kind!r}.")
    rng = np.random.default_rng(random_state)
    length = round(seconds * sample_rate)
    time = np.arange(length) / sample_rate
    frequencies = fft.rfftfreq(length, 1 / sample_rate)

    def make_colored_noise(response: np.ndarray | float) -> np.ndarray:
        noise = fft.irfft(fft.rfft(rng.normal(size=length)) * response, length)
        return noise / noise.std()

    if kind == "babble":
        voices = (Voice.numbered(5000 + i) for i in range(8))
        noise = np.sum([voice.speak(seconds, sample_rate=sample_rate, random_state=rng) for voice in voices], axis=0)
    elif kind == "hum":
        tones = [np.sin(2 * np.pi * 100 * k * time + rng.uniform(0, 7)) / k for k in range(1, 13)]
        noise = np.sum(tones, axis=0) + 0.3 * make_colored_noise(1 / (frequencies + 500))
    elif kind == "machine":
        modulation = 1 + 0.5 * np.sin(2 * np.pi * 7 * time)
        noise = modulation * make_colored_noise(
            0.1 + 1 / (1 + ((frequencies - 1800) / 400) ** 2)
        ) + 0.5 * make_colored_noise(1 / (frequencies + 200))
    else:
        noise = make_colored_noise(
            {"white": 1.0, "pink": (frequencies + 30) ** -0.5, "rumble": 1 / (frequencies + 60) ** 1.5}[kind]
        )
    return (0.05 * noise / noise.std()).astype(np.float32)
