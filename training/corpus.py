"""The clips that mixtures are drawn from: every source, at several speeds and in several rooms, as band power."""

from __future__ import annotations

import io
import re
import subprocess
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile
from joblib import Parallel, delayed
from scipy import ndimage, signal

from skcompose import Recording
from skcompose.audio import load
from skcompose.datasets import Voice
from skcompose.features.series import find_runs
from skcompose.neural.speech import FILTERBANK as BANDS
from skcompose.neural.speech import FRONT_END

from . import synthetic
from .channels import RATE, at_speed, in_room, log_uniform, through_codec
from .midi import random_music

_HELD_OUT = 14  # one speaker, sound or piece in this many is kept for validation
_PAUSE = 17  # frames; a gap under 0.25 s is part of the speech around it
_NOT_WORDS = re.compile(r"beep|2tone|tt-monkeys|confbridge-(join|leave)\.|silence")  # among the telephone prompts
_VOICED = ("baby", "chainsaw", "dog", "person", "rooster")  # the classes of ESC-10 that pass for speech
_EXCLUDED_CLIP = "2-96460-A"  # of ESC-10: its license is CC Sampling Plus
_LANGUAGES = ("en", "en-us", "de", "fr", "es", "it", "ru", "pl", "hi", "tr", "sv", "vi")
_VARIANTS = ("m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4", "klatt", "klatt2", "croak")


class Clip(NamedTuple):
    magnitudes: np.ndarray  # (n_frames, n_bands) in half precision; the root of a power whose mean energy is one
    speech: np.ndarray  # whether each frame is speech
    floor: np.ndarray  # the power of a speech clip's own background


Corpus = dict[str, list[Clip]]  # by kind of source
Maker = Callable[[np.random.Generator], list[Clip]]


def band_power(waveform: np.ndarray) -> np.ndarray:
    return BANDS.pool_power(FRONT_END.spectrogram(Recording(waveform / (np.abs(waveform).max() + 1e-30))))


def speech_frames(clean: np.ndarray) -> np.ndarray:
    """Label clean speech by level: within 28 dB of the loud parts, clear of the floor, and in a run with a vowel."""
    voiced = signal.sosfilt(signal.butter(2, 100, "highpass", fs=RATE, output="sos"), clean)
    hop = FRONT_END.hop_length
    count = (len(clean) - FRONT_END.frame_length) // hop + 1
    energy = np.square(voiced[(FRONT_END.frame_length - hop) // 2 :][: count * hop]).reshape(count, hop).mean(axis=1)
    floor, loud = np.quantile(energy, [0.05, 0.95])
    speech = energy > max(loud * 10**-2.8, min(6 * floor, loud / 100))
    steady = ndimage.minimum_filter1d(energy, 3)
    for first, end in find_runs(~speech)[1:-1]:
        speech[first:end] = end - first < _PAUSE // 2
    for first, end in find_runs(speech):
        speech[first:end] = steady[first:end].max() > loud / 100
    for first, end in find_runs(~speech):
        speech[first:end] = first > 0 and end < count and end - first < _PAUSE
    return speech


def _heard(waveform: np.ndarray, rng: np.random.Generator, room: float) -> np.ndarray:
    if rng.random() < room:
        waveform = in_room(waveform, rng)
    return through_codec(waveform, rng) if rng.random() < 0.1 else waveform


def _clip(waveform: np.ndarray, speech: np.ndarray | None = None) -> Clip:
    power = band_power(waveform)
    speech = np.zeros(len(power), bool) if speech is None else speech[: len(power)]
    energy = power @ BANDS.widths
    power /= (energy[speech] if speech.any() else energy).mean() + 1e-30
    floor = power[energy <= np.quantile(energy, 0.08)].mean(axis=0) * speech.any()
    return Clip(np.sqrt(power).astype(np.float16), speech, floor)


def _speech_clips(waveform: np.ndarray, copies: int, rng: np.random.Generator) -> list[Clip]:
    clips = []
    for _ in range(copies):
        dry = at_speed(waveform, log_uniform(rng, 0.82, 1.15))
        clips.append(_clip(_heard(dry, rng, room=0.4), speech_frames(dry)))
    return [clip for clip in clips if clip.speech.any()]


def _talker(files: list[Path], copies: int, rng: np.random.Generator) -> list[Clip]:
    return _speech_clips(np.concatenate([load(file, RATE) for file in files]), copies, rng)


def _prompts(files: list[Path], rng: np.random.Generator) -> list[Clip]:
    """Studio recordings of words and phrases, in raw G.722, with pauses put between them."""
    parts = []
    for file in files:
        with av.open(str(file), format="g722") as container:
            parts += [frame.to_ndarray()[0] / 32768 for frame in container.decode(audio=0)]
        parts.append(rng.normal(0, 3e-5, rng.integers(RATE // 2)))
    return _speech_clips(np.concatenate(parts), 2, rng)


def _espeak(rng: np.random.Generator) -> list[Clip]:
    """A speech synthesiser, reading numbers and made-up words."""
    syllables = [c + v for c in ("", "b", "d", "f", "g", "k", "l", "m", "n", "p", "r", "s", "sh", "t") for v in "aeiou"]
    words = [
        "".join(rng.choice(syllables, rng.integers(1, 4))) + rng.choice(["", "n", "s", "t", ",", "."])
        for _ in range(24)
    ]
    text = " ".join(rng.permutation([*words, *map(str, rng.integers(200, size=5))]))
    options = ["-v", f"{rng.choice(_LANGUAGES)}+{rng.choice(_VARIANTS)}", "-s", str(rng.integers(130, 200))]
    spoken = subprocess.run(["espeak-ng", "--stdout", *options, text], check=True, capture_output=True).stdout
    samples, rate = soundfile.read(io.BytesIO(spoken))
    return _speech_clips(load(Recording(samples, rate), RATE), 1, rng)


def _synthetic_voice(rng: np.random.Generator) -> list[Clip]:
    voice = Voice.numbered(int(rng.integers(10_000, 1_000_000)))  # the low numbers are the tests' and the demo's
    return _speech_clips(voice.speak(8, random_state=rng), 1, rng)


def _sound(file: Path, copies: int, rng: np.random.Generator) -> list[Clip]:
    """A long sound as it is, and a short one repeated."""
    waveform = np.trim_zeros(load(file, RATE))
    clips = []
    for _ in range(copies):
        changed = at_speed(waveform, log_uniform(rng, 0.65, 1.45))[:: 1 if rng.random() < 0.85 else -1]
        if len(changed) < 2 * RATE:
            changed = synthetic.scattered(partial(_varied, changed, rng), rng)[: 5 * RATE]
        clips.append(_clip(_heard(changed, rng, room=0.35)))
    return clips


def _varied(waveform: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return at_speed(waveform, rng.uniform(0.9, 1.1))


def _music(file: Path, copies: int, rng: np.random.Generator) -> list[Clip]:
    waveform = load(file, RATE)
    pieces = np.array_split(waveform, max(len(waveform) // (20 * RATE), 1)) * copies
    return [_clip(_heard(at_speed(piece, log_uniform(rng, 0.75, 1.5)), rng, room=0.2)) for piece in pieces]


def _made(make: Callable[[np.random.Generator], np.ndarray], rng: np.random.Generator) -> list[Clip]:
    return [_clip(_heard(make(rng), rng, room=0.4))]


def recorded_sources(data: Path) -> Iterator[tuple[str, str, Maker]]:
    """The kind, the name and the maker of each source in the training folder. Like names are held out together."""
    for folder in sorted((data / "speech").iterdir()):
        kind, copies = ("learners", 2) if folder.name.startswith("ocean") else ("readers", 7)
        yield kind, folder.name, partial(_talker, sorted(folder.iterdir()), copies)
    for file in sorted((data / "sounds").iterdir()):
        if file.stem.endswith(_EXCLUDED_CLIP):
            continue
        if field := re.fullmatch(r"([a-z]+)-\d-(\d+)-\w", file.stem):
            yield "cries" if field[1] in _VOICED else "sounds", field[2], partial(_sound, file, 20)
        else:
            yield "samples", file.stem, partial(_sound, file, 5)
    for file in sorted((data / "music").iterdir()):
        yield "music", file.stem, partial(_music, file, 4)


def packaged_sources(share: Path) -> Iterator[tuple[str, str, Maker]]:
    """The same for Debian's packages, which lie in `share`."""

    def files(pattern: str) -> list[Path]:
        if not (found := sorted(share.glob(pattern))):
            raise FileNotFoundError(f"Nothing matches {share / pattern}: see docs/speech-network.md for the packages.")
        return found

    prompts = [file for file in files("asterisk/sounds/*_*_*_*/**/*.g722") if not _NOT_WORDS.search(str(file))]
    for first in range(0, len(prompts), 24):
        yield "prompts", f"prompts-{first}", partial(_prompts, prompts[first : first + 8])
    for file in files("games/minetest/games/minetest_game/**/*.ogg"):
        if file.stem != "player_damage":  # a voice
            yield "samples", file.stem, partial(_sound, file, 5)
    for file in files("games/singularity/music/**/*.ogg") + files("hyperrogue/music/hr3-*.ogg"):
        yield "music", file.stem, partial(_music, file, 1)
    for number in range(500):
        yield "instruments", f"midi-{number}", partial(_made, partial(random_music, share))
    for number in range(100):
        yield "synthesised", f"espeak-{number}", _espeak


def synthetic_sources(count: int) -> Iterator[tuple[str, str, Maker]]:
    """The same for `count` tracks of each kind of synthetic sound."""
    for number in range(count):
        for make in (synthetic.engine, synthetic.impacts, synthetic.breaths, synthetic.tones, synthetic.calls):
            yield make.__name__, f"{make.__name__}-{number}", partial(_made, make)
        yield "steady", f"steady-{number}", partial(_made, synthetic.steady)
        yield "synthesised", f"voice-{number}", _synthetic_voice


def build(sources: list[tuple[str, str, Maker]], seed: int, n_jobs: int) -> tuple[Corpus, Corpus]:
    """The clips to train on, and those to validate on."""
    work = (delayed(make)(np.random.default_rng([seed, number])) for number, (_, _, make) in enumerate(sources))
    training: Corpus = defaultdict(list)
    validation: Corpus = defaultdict(list)
    for (kind, name, _), clips in zip(sources, Parallel(n_jobs, verbose=1)(work), strict=True):
        (training if zlib.crc32(name.encode()) % _HELD_OUT else validation)[kind] += clips
    return dict(training), dict(validation)
