"""Fixed, seeded evaluation trials on real recordings, in the papers' conditions. See docs/data.md.

    suite = build_steady()            # or build_domestic(), build_mismatch()
    suite.enrollment, suite.speakers  # clean waveforms and their labels
    suite.noises, suite.noise_names   # noise for training, which never overlaps the noise in a trial
    suite.trials                      # noisy recordings with their ground truth

Audio is float32, mono, 16 kHz. The SNR is speech energy over noise energy inside the speech spans.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy.signal import butter, sosfilt

import skcompose as sk

SAMPLE_RATE = 16000
DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
FRAME_SAMPLES = SAMPLE_RATE // 100  # Activity is labeled in frames of 10 ms.


@dataclass(frozen=True)
class Trial:
    audio: np.ndarray
    speech: np.ndarray  # the clean component of `audio`
    speaker: str | None  # None for a speaker who is not enrolled
    noise_name: str
    snr: int
    spans: tuple[tuple[float, float], ...]  # of the speech, in seconds


@dataclass
class Suite:
    enrollment: list[np.ndarray] = field(default_factory=list)
    speakers: list[str] = field(default_factory=list)
    noises: list[np.ndarray] = field(default_factory=list)
    noise_names: list[str] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)

    def enroll_speaker(self, speaker: str, waveforms: list[np.ndarray]) -> None:
        self.enrollment += waveforms
        self.speakers += [speaker] * len(waveforms)

    def add_noise(self, name: str, waveform: np.ndarray) -> None:
        self.noises.append(waveform)
        self.noise_names.append(name)

    def group_enrollment(self) -> dict[str, list[np.ndarray]]:
        """Return the enrollment waveforms of each speaker."""
        groups: dict[str, list[np.ndarray]] = {}
        for waveform, speaker in zip(self.enrollment, self.speakers, strict=True):
            groups.setdefault(speaker, []).append(waveform)
        return groups


def build_steady(data_directory: Path = DATA_DIRECTORY) -> Suite:
    """Follow Girish et al.: 10 speakers of 24 s each, and four 1.5 s segments in 10 s of one of 10 noises."""
    rng = np.random.default_rng(1)
    suite = Suite()
    test_noises = {}
    for name, noise in load_steady_noises(data_directory).items():
        test_noises[name] = noise[: 10 * SAMPLE_RATE]
        suite.add_noise(name, noise[10 * SAMPLE_RATE :])
    for reader in list_subdirectories(data_directory / "speech/read")[:10]:
        enrollment, remainder = split_at_duration(read_directory(list_subdirectories(reader)[0]), seconds=24)
        suite.enroll_speaker(reader.name, enrollment)
        segments = _extract_segments(remainder, seconds=1.5)
        for name, noise in test_noises.items():
            selected = [segments[i] for i in rng.choice(len(segments), 4, replace=False)]
            offsets = sample_offsets(rng, selected, len(noise))
            suite.trials += [mix_trial(selected, offsets, noise, reader.name, name, snr) for snr in (-10, 0, 10, 20)]
    return suite


def build_domestic(data_directory: Path = DATA_DIRECTORY) -> Suite:
    """Follow Hurmalainen et al.: 34 speakers, and one short command in household noise and other voices."""
    rng = np.random.default_rng(2)
    suite = Suite()
    household = HouseholdNoise(data_directory, suite)
    for speaker in list_subdirectories(data_directory / "speech/commands"):
        waveforms = read_directory(speaker)
        eligible_indices = [i for i, x in enumerate(waveforms) if len(trim_silence(x)) >= 1.2 * SAMPLE_RATE]
        test_indices = rng.choice(eligible_indices, 3, replace=False)
        suite.enroll_speaker(speaker.name, [x for i, x in enumerate(waveforms) if i not in test_indices])
        for index in test_indices:
            command = apply_fade(trim_silence(waveforms[index])[: int(2.7 * SAMPLE_RATE)])
            for snr in (-6, -3, 0, 3, 6, 9):
                name, noise = household.sample_background(rng, len(command) + 6 * SAMPLE_RATE)
                suite.trials.append(mix_trial([command], [3 * SAMPLE_RATE], noise, speaker.name, name, snr))
    return suite


def build_mismatch(data_directory: Path = DATA_DIRECTORY) -> Suite:
    """Enroll on one chapter and test on another, recorded separately, with unseen noise and non-target speakers."""
    rng = np.random.default_rng(3)
    suite = Suite()
    noises = load_steady_noises(data_directory)
    test_speech: list[tuple[str | None, Path]] = []
    for reader in list_subdirectories(data_directory / "speech/read"):
        first_chapter, second_chapter = list_subdirectories(reader)
        suite.enroll_speaker(reader.name, split_at_duration(read_directory(first_chapter), seconds=90)[0])
        test_speech.append((reader.name, second_chapter))
    test_speech += [(None, directory) for directory in list_subdirectories(data_directory / "speech/strangers")]
    for speaker, directory in test_speech:
        segments = _extract_segments(read_directory(directory), seconds=1.5)
        for _ in range(6):
            selected = [segments[i] for i in rng.choice(len(segments), 3, replace=False)]
            name = str(rng.choice(list(noises)))
            noise = sample_excerpt(rng, noises[name], 8 * SAMPLE_RATE)
            offsets = sample_offsets(rng, selected, len(noise))
            suite.trials += [mix_trial(selected, offsets, noise, speaker, name, snr) for snr in (-5, 0, 5, 20)]
    return suite


SUITES = {"steady": build_steady, "domestic": build_domestic, "mismatch": build_mismatch}


class HouseholdNoise:
    """Backgrounds of a room, often with an event or another voice. Other parts of them are added to `suite.noises`."""

    def __init__(self, data_directory: Path, suite: Suite) -> None:
        def read_concatenated(name: str) -> list[np.ndarray]:
            return [np.concatenate(read_directory(path)) for path in list_subdirectories(data_directory / name)]

        voices = read_concatenated("speech/strangers")
        self.sources = {"voice": voices[2:]}
        for voice in voices[:2]:
            suite.add_noise("voice", voice)
        groups = {"room": read_directory(data_directory / "noise/rooms"), "event": read_concatenated("noise/events")}
        for kind, waveforms in groups.items():
            waveforms = list(map(remove_rumble, waveforms))
            self.sources[kind] = [x[len(x) // 2 :] for x in waveforms]
            for x in waveforms:
                suite.add_noise(kind, x[: len(x) // 2])

    def sample_background(self, rng: np.random.Generator, n_samples: int) -> tuple[str, np.ndarray]:
        """Return a random kind of background, and `n_samples` of it."""

        def sample_source(kind: str) -> np.ndarray:
            waveforms = self.sources[kind]
            excerpt = sample_excerpt(rng, waveforms[rng.integers(len(waveforms))], n_samples)
            return excerpt / (excerpt.std() + 1e-6)

        kind = str(rng.choice(["room", "event", "voice"]))
        return kind, sample_source("room") if kind == "room" else 0.5 * sample_source("room") + sample_source(kind)


def read_waveform(path: Path) -> np.ndarray:
    return sf.read(path, dtype="float32")[0]


def read_directory(directory: Path) -> list[np.ndarray]:
    return [read_waveform(path) for path in sorted(directory.glob("*.flac"))]


def list_subdirectories(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if path.is_dir())


def load_steady_noises(data_directory: Path) -> dict[str, np.ndarray]:
    return {path.stem: read_waveform(path) for path in sorted((data_directory / "noise/steady").glob("*.flac"))}


def remove_rumble(waveform: np.ndarray) -> np.ndarray:
    """Apply a high-pass filter at 80 Hz."""
    return sosfilt(butter(4, 80, "highpass", fs=SAMPLE_RATE, output="sos"), waveform).astype(np.float32)


def split_at_duration(waveforms: list[np.ndarray], seconds: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the first `seconds` of `waveforms`, and the waveforms of which no part was used."""
    remaining_samples = int(seconds * SAMPLE_RATE)
    head = []
    while remaining_samples >= SAMPLE_RATE:
        head.append(waveforms[len(head)][:remaining_samples])
        remaining_samples -= len(head[-1])
    return head, waveforms[len(head) :]


def detect_activity(waveform: np.ndarray) -> np.ndarray:
    """Return whether each 10 ms frame is within 25 dB of the 95th percentile of the frames' energies."""
    energy = waveform[: len(waveform) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES).var(axis=1)
    return energy > np.quantile(energy, 0.95) * 10**-2.5


def trim_silence(waveform: np.ndarray) -> np.ndarray:
    active_frames = np.flatnonzero(detect_activity(waveform))
    return waveform[active_frames[0] * FRAME_SAMPLES : (active_frames[-1] + 1) * FRAME_SAMPLES]


def apply_fade(waveform: np.ndarray) -> np.ndarray:
    """Fade the first and the last 5 ms linearly."""
    ramp = np.minimum(np.arange(len(waveform)) / 80, 1, dtype=np.float32)
    return waveform * ramp * ramp[::-1]


def _extract_segments(waveforms: list[np.ndarray], seconds: float) -> list[np.ndarray]:
    """Return disjoint segments of `seconds` that begin and end in speech and contain no pause of 250 ms."""
    n_frames = int(seconds * 100)
    segments = []
    for waveform in waveforms:
        is_active = detect_activity(waveform)
        start = 0
        while start + n_frames <= len(is_active):
            window = is_active[start : start + n_frames]
            if window[0] and window[-1] and np.diff(np.flatnonzero(window)).max() <= 25:
                segments.append(apply_fade(waveform[start * FRAME_SAMPLES : (start + n_frames) * FRAME_SAMPLES]))
                start += n_frames - 1
            start += 1
    return segments


def sample_excerpt(rng: np.random.Generator, waveform: np.ndarray, n_samples: int) -> np.ndarray:
    start = rng.integers(len(waveform) - n_samples + 1)
    return waveform[start : start + n_samples]


def sample_offsets(rng: np.random.Generator, segments: list[np.ndarray], n_samples: int) -> list[int]:
    """Return random start samples for `segments` within `n_samples`, with at least 200 ms around each."""
    gap_samples = SAMPLE_RATE // 5
    free_samples = n_samples - sum(map(len, segments)) - gap_samples * (len(segments) + 1)
    shifts = np.sort(rng.integers(free_samples, size=len(segments)))
    preceding_samples = np.cumsum([0] + [len(segment) + gap_samples for segment in segments[:-1]])
    return (gap_samples + shifts + preceding_samples).tolist()


def make_trial(
    speech: np.ndarray,
    spans: Sequence[tuple[float, float]],
    noise: np.ndarray,
    speaker: str | None,
    name: str,
    snr: int,
) -> Trial:
    """Mix `speech` with an equally long `noise` called `name`, and normalize the peak so that level is no cue."""
    audio = sk.audio.mix(speech, noise, snr, spans=spans)
    gain = np.float32(0.5 / np.abs(audio).max())
    return Trial(audio * gain, speech * gain, speaker, name, snr, tuple(spans))


def mix_trial(
    segments: list[np.ndarray], offsets: list[int], noise: np.ndarray, speaker: str | None, name: str, snr: int
) -> Trial:
    """Return the `make_trial` of speech that consists of `segments` at the sample `offsets`."""
    speech = np.zeros_like(noise)
    spans = []
    for segment, offset in zip(segments, offsets, strict=True):
        speech[offset : offset + len(segment)] = segment
        spans.append((offset / SAMPLE_RATE, (offset + len(segment)) / SAMPLE_RATE))
    return make_trial(speech, spans, noise, speaker, name, snr)
