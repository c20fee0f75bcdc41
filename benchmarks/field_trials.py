"""Fixed, seeded trials that resemble users' recordings.

`trials.py` has the papers' conditions, which are segments of clean speech plus noise. Here speech is continuous,
the rooms, telephones and codecs differ from the enrollment's, noise is intermittent, and non-target speakers talk.
The meetings and calls are real recordings with their corpora's labels. Audio is float32, mono, 16 kHz.
"""

from __future__ import annotations

import io
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile as sf
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt
from trials import (
    DATA_DIRECTORY,
    FRAME_SAMPLES,
    SAMPLE_RATE,
    Suite,
    Trial,
    apply_fade,
    detect_activity,
    list_subdirectories,
    make_trial,
    read_directory,
    read_waveform,
    remove_rumble,
    sample_excerpt,
    split_at_duration,
    trim_silence,
)

import skcompose as sk

Turn = tuple[float, float, str | None]  # start, end, speaker
Pair = tuple[np.ndarray, np.ndarray, bool]  # two waveforms, and whether they have the same speaker
MIN_PAUSE_SECONDS = 0.3  # Set by hand. A shorter gap is part of the speech around it.
CHANNELS = ("plain", "room", "phone", "opus")
NOISE_KINDS = ("steady", "rooms", "sounds", "music")


@dataclass(frozen=True)
class LabeledRecording:
    audio: np.ndarray
    turns: list[Turn]


@dataclass(frozen=True)
class Case:
    """Speakers to enroll, and recordings in which to find them among non-target speakers."""

    enrollment: dict[str, np.ndarray]
    recordings: list[LabeledRecording]


class Call(NamedTuple):
    day: str
    channels: np.ndarray  # (n_samples, 2)
    downmix: LabeledRecording
    channel_indices: dict[str, int]  # by speaker


def _read_rttm(audio_path: Path) -> tuple[list[Turn], dict[str, int]]:
    """Return the turns in the RTTM file beside `audio_path`, and each speaker's channel index."""
    rows = [line.split() for line in audio_path.with_suffix(".rttm").read_text().splitlines()]
    turns = [(float(row[3]), float(row[3]) + float(row[4]), row[7]) for row in rows]
    return turns, {row[7]: int(row[2]) - 1 for row in rows}


def load_labeled(directory: Path) -> list[LabeledRecording]:
    return [LabeledRecording(read_waveform(path), _read_rttm(path)[0]) for path in sorted(directory.glob("*.flac"))]


@cache
def load_calls(data_directory: Path = DATA_DIRECTORY) -> list[Call]:
    """Return the two-party calls, upsampled from 8 kHz."""
    calls = []
    for path in sorted((data_directory / "calls").glob("*.flac")):
        channels = resample_poly(read_waveform(path), 2, 1).astype(np.float32)
        turns, channel_indices = _read_rttm(path)
        downmix = LabeledRecording(channels.mean(axis=1), turns)
        calls.append(Call(path.stem.split("-")[0], channels, downmix, channel_indices))
    return calls


@cache
def load_chapter(reader: Path, chapter_index: int) -> np.ndarray:
    """Return a chapter of the directory `reader` as one waveform, without the silence around its utterances."""
    utterances = read_directory(list_subdirectories(reader)[chapter_index])
    return np.concatenate([apply_fade(trim_silence(utterance)) for utterance in utterances])


def build_detection(data_directory: Path = DATA_DIRECTORY) -> dict[str, list[LabeledRecording]]:
    """Return labeled real speech, and recordings without speech. Babble is excluded, because it consists of voices."""
    sets = {
        name: load_labeled(data_directory / name) for name in ("meetings", "clips") if (data_directory / name).is_dir()
    }
    for kind in NOISE_KINDS:
        paths = [path for path in sorted((data_directory / "noise" / kind).glob("*.flac")) if path.stem != "babble"]
        sets[kind] = [LabeledRecording(read_waveform(path)[: 20 * SAMPLE_RATE], []) for path in paths]
    return sets


def build_levels(data_directory: Path = DATA_DIRECTORY) -> list[Trial]:
    """Return trials of 6 s of speech in 8 s of each kind of noise, at 0, 10 and 20 dB."""
    rng = np.random.default_rng(4)
    noises = _NoiseSampler(data_directory)
    trials = []
    for reader in list_subdirectories(data_directory / "speech/read"):
        for kind in NOISE_KINDS:
            for snr in (0, 10, 20):
                speech = sample_excerpt(rng, load_chapter(reader, 1), 6 * SAMPLE_RATE)
                trials.append(_mix_padded(speech, noises.sample_noise(rng, kind, 8 * SAMPLE_RATE), None, kind, snr))
    return trials


@cache
def build_casework(data_directory: Path = DATA_DIRECTORY, step: int = 1) -> Suite:
    """Enroll ten speakers with 30 s, and test on another chapter through each channel, with ten non-targets.

    A trial's `noise_name` is its channel. Only every `step`-th trial is kept.
    """
    rng = np.random.default_rng(5)
    suite = Suite()
    noises = _NoiseSampler(data_directory)
    readers = list_subdirectories(data_directory / "speech/read")
    for reader in readers[:10]:
        first_chapter = read_directory(list_subdirectories(reader)[0])
        suite.enroll_speaker(reader.name, split_at_duration(first_chapter, seconds=30)[0])
    test_speech = [(reader.name if reader in readers[:10] else None, load_chapter(reader, 1)) for reader in readers]
    for directory in list_subdirectories(data_directory / "speech/strangers"):
        test_speech.append((None, np.concatenate(read_directory(directory))))
    for speaker, waveform in test_speech:
        for channel in CHANNELS:
            for kind in NOISE_KINDS:
                speech = sample_excerpt(rng, waveform, 6 * SAMPLE_RATE)
                speech = simulate_reverberation(rng, speech) if channel == "room" else speech
                noise = noises.sample_noise(rng, kind, 8 * SAMPLE_RATE)
                suite.trials.append(_mix_padded(speech, noise, speaker, channel, int(rng.choice([5, 10, 20]))))
    suite.trials = [replace(trial, audio=_apply_codec(trial.audio, trial.noise_name)) for trial in suite.trials[::step]]
    return suite


def build_pairs(data_directory: Path = DATA_DIRECTORY, step: int = 1) -> list[Pair]:
    """Pair every `step`-th trial of `build_casework` with 10 s of clean enrollment speech."""
    rng = np.random.default_rng(6)
    suite = build_casework(data_directory, step)
    enrollment = {speaker: np.concatenate(waveforms) for speaker, waveforms in suite.group_enrollment().items()}
    claims = [(trial.speaker or str(rng.choice(list(enrollment))), trial) for trial in suite.trials]
    return [
        (sample_excerpt(rng, enrollment[speaker], 10 * SAMPLE_RATE), trial.audio, trial.speaker == speaker)
        for speaker, trial in claims
    ]


def build_guests(data_directory: Path = DATA_DIRECTORY) -> list[Case]:
    """Simulate conversations of two to four speakers in a room at 15 dB. One or two are enrolled on other speech."""
    rng = np.random.default_rng(7)
    noises = _NoiseSampler(data_directory)
    cases = []
    readers = list_subdirectories(data_directory / "speech/read")
    for group in ([0], [1], [2], [3, 4, 5]):
        enrollment = {readers[i].name: load_chapter(readers[i], 0)[: 30 * SAMPLE_RATE] for i in group}
        recordings = []
        for n_guests in (1, 2, 1, 2):
            indices = [*rng.permutation(group)[:2], *rng.choice(range(6, len(readers)), n_guests, replace=False)]
            speech = {readers[i].name: load_chapter(readers[i], 1) for i in indices}
            recordings.append(_simulate_conversation(rng, speech, noises))
        cases.append(Case(enrollment, recordings))
    return cases


def build_meetings(data_directory: Path = DATA_DIRECTORY) -> list[Case]:
    """Enroll each speaker with 4 s of non-overlapped speech in one real meeting excerpt, and test on another."""
    cases = []
    for first, second in permutations(load_labeled(data_directory / "meetings"), 2):
        activity = compute_activity(first.turns, len(first.audio))
        is_single = np.sum(list(activity.values()), axis=0) == 1
        frames = first.audio[: len(is_single) * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
        masks = {speaker: is_active & is_single for speaker, is_active in activity.items()}
        enrollment = {speaker: frames[mask].ravel() for speaker, mask in masks.items() if mask.sum() >= 400}
        if sum(end - start for start, end, speaker in second.turns if speaker in enrollment) >= 4:
            cases.append(Case(enrollment, [second]))
    return cases


def build_callers(data_directory: Path = DATA_DIRECTORY) -> tuple[list[Case], list[Pair]]:
    """Return cases that enroll one side of a call and test on later days' calls, and pairs of sides across days."""
    calls = load_calls(data_directory)
    sides = defaultdict(list)
    for call in calls:
        for speaker, index in call.channel_indices.items():
            spans = [(start, end) for start, end, name in call.downmix.turns if name == speaker]
            waveform = np.concatenate(
                [call.channels[int(a * SAMPLE_RATE) : int(b * SAMPLE_RATE), index] for a, b in spans]
            )
            if len(waveform) >= 4 * SAMPLE_RATE:
                sides[speaker, call.day].append(waveform)

    cases: list[Case] = []
    for speaker in sorted({speaker for speaker, _ in sides}):
        first_day = min(day for name, day in sides if name == speaker)
        later_calls = [call for call in calls if call.day > first_day]
        targets = [call.downmix for call in later_calls if speaker in call.channel_indices][:4]
        non_targets = [call.downmix for call in later_calls if speaker not in call.channel_indices][len(cases) :: 7][:2]
        if targets:
            cases.append(Case({speaker: max(sides[speaker, first_day], key=len)}, targets + non_targets))

    items = [(*key, waveform) for key, waveforms in sorted(sides.items()) for waveform in waveforms[:2]]
    pairs = [(a[2], b[2], a[0] == b[0]) for a, b in combinations(items, 2) if a[1] != b[1]]
    return cases, [pair for pair in pairs if pair[2]] + [pair for pair in pairs if not pair[2]][::4]


def fill_pauses(turns: list[Turn]) -> list[Turn]:
    """Return `turns`, each extended back over its speaker's preceding gap if that is under `MIN_PAUSE_SECONDS`."""
    filled = []
    last_ends: dict[str | None, float] = {}
    for start, end, speaker in sorted(turns, key=lambda turn: turn[0]):
        last_end = last_ends.get(speaker, -np.inf)
        filled.append((min(start, last_end) if start - last_end < MIN_PAUSE_SECONDS else start, end, speaker))
        last_ends[speaker] = max(end, last_end)
    return filled


def compute_activity(turns: list[Turn], n_samples: int) -> dict[str | None, np.ndarray]:
    """Return whether each speaker is active in each 10 ms frame, after `fill_pauses`."""
    times = (np.arange(n_samples // FRAME_SAMPLES) + 0.5) / 100
    activity = {}
    for start, end, speaker in fill_pauses(turns):
        activity[speaker] = activity.get(speaker, False) | ((times >= start) & (times < end))
    return activity


class _NoiseSampler:
    def __init__(self, data_directory: Path) -> None:
        self.waveforms = {
            kind: list(map(remove_rumble, read_directory(data_directory / "noise" / kind))) for kind in NOISE_KINDS
        }

    def sample_noise(self, rng: np.random.Generator, kind: str, n_samples: int) -> np.ndarray:
        """Return `n_samples` of unit power. Short recordings are concatenated, so "sounds" is non-stationary."""
        parts = []
        while sum(map(len, parts)) < n_samples:
            waveform = self.waveforms[kind][rng.integers(len(self.waveforms[kind]))]
            parts.append(apply_fade(waveform) / (waveform.std() + 1e-6))
        noise = sample_excerpt(rng, np.concatenate(parts), n_samples)
        return noise / noise.std()


def _find_spans(speech: np.ndarray) -> list[tuple[float, float]]:
    """Return the (start, end) seconds of the activity in clean `speech`."""
    active_frames = np.flatnonzero(detect_activity(speech))
    breaks = np.flatnonzero(np.diff(active_frames) > MIN_PAUSE_SECONDS * 100)
    starts, ends = active_frames[np.r_[0, breaks + 1]] / 100, (active_frames[np.r_[breaks, -1]] + 1) / 100
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def _mix_padded(speech: np.ndarray, noise: np.ndarray, speaker: str | None, name: str, snr: int) -> Trial:
    """Return the `make_trial` of `speech` with 1 s of silence on either side."""
    speech = np.pad(apply_fade(speech), SAMPLE_RATE)
    return make_trial(speech, _find_spans(speech), noise, speaker, name, snr)


def simulate_reverberation(rng: np.random.Generator, waveform: np.ndarray) -> np.ndarray:
    """Apply a reverberation time of 0.3 to 0.6 s, and a microphone response within 6 dB in each octave."""
    n_taps = SAMPLE_RATE // 2
    tail = rng.standard_normal(n_taps) * np.exp(-6.9 * np.arange(n_taps) / SAMPLE_RATE / rng.uniform(0.3, 0.6))
    response = np.r_[1, np.zeros(80), tail / np.linalg.norm(tail) * 10 ** (rng.uniform(-8, 0) / 20)]
    spectrum = np.fft.rfft(np.pad(response, (128, 0)), SAMPLE_RATE)
    gains_db = np.interp(np.log2(np.arange(len(spectrum)) + 1), np.arange(6, 14), rng.uniform(-6, 6, 8))
    reverberant = fftconvolve(waveform, np.fft.irfft(spectrum * 10 ** (gains_db / 20)))
    return reverberant[128 : 128 + len(waveform)].astype(np.float32)


def _apply_codec(waveform: np.ndarray, channel: str) -> np.ndarray:
    """Encode and decode `waveform` with GSM for the `channel` "phone" or with Opus for "opus"."""
    buffer = io.BytesIO()
    if channel == "phone":
        narrowband = sosfilt(butter(4, (300, 3400), "bandpass", fs=8000, output="sos"), resample_poly(waveform, 1, 2))
        sf.write(buffer, narrowband, 8000, "GSM610", format="WAV")
    elif channel == "opus":
        sf.write(buffer, waveform, SAMPLE_RATE, "OPUS", format="OGG", compression_level=0.97)  # about 13 kbit/s
    else:
        return waveform
    buffer.seek(0)
    decoded, sample_rate = sf.read(buffer, frames=len(waveform), dtype="float32")
    return resample_poly(decoded, SAMPLE_RATE // sample_rate, 1)[: len(waveform)].astype(np.float32)


def _simulate_conversation(
    rng: np.random.Generator, speech: dict[str, np.ndarray], noises: _NoiseSampler
) -> LabeledRecording:
    """Return three rounds in which each speaker of `speech` has a turn of 2 to 7 s."""
    parts = []
    turns = []
    offsets = dict.fromkeys(speech, 0)
    elapsed_seconds = 0.0
    for speaker in [str(name) for _ in range(3) for name in rng.permutation(list(speech))]:
        segment = apply_fade(speech[speaker][offsets[speaker] :][: int(rng.uniform(2, 7) * SAMPLE_RATE)])
        offsets[speaker] += len(segment)
        gap_samples = int(rng.uniform(0, 0.8) * SAMPLE_RATE)
        onset = elapsed_seconds + gap_samples / SAMPLE_RATE
        turns += [(onset + start, onset + end, speaker) for start, end in _find_spans(segment)]
        parts.append(np.pad(segment / segment.std() * 10 ** (rng.uniform(-3, 3) / 20), (gap_samples, 0)))
        elapsed_seconds += len(parts[-1]) / SAMPLE_RATE
    reverberant = simulate_reverberation(rng, np.concatenate(parts))
    audio = sk.audio.mix(reverberant, noises.sample_noise(rng, str(rng.choice(NOISE_KINDS[:2])), len(reverberant)), 15)
    return LabeledRecording(audio * 0.5 / np.abs(audio).max(), turns)
