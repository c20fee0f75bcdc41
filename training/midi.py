"""Random music for General MIDI instruments, played by FluidSynth."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np

from skcompose.audio import load

from .channels import RATE

SOUNDFONT = "sounds/sf2/FluidR3_GM.sf2"
_SECONDS = 12
_SCALES = ([0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10], [0, 3, 5, 7, 10])
_PROGRAMS = [n for n in range(128) if n not in (53, 54, 85, 126)]  # those are voices, or a crowd
_DRUMS = 9  # the channel
_TICKS = 960  # in a second, at a file's default tempo


def _part(channel: int, key: np.ndarray, beat: float, rng: np.random.Generator) -> list[tuple[float, mido.Message]]:
    """One instrument's messages, each with its time. Many are pianos, organs, guitars and basses."""
    program = 0 if channel == _DRUMS else int(rng.choice(_PROGRAMS[:40] if rng.random() < 0.4 else _PROGRAMS))
    events = [(0.0, mido.Message("program_change", channel=channel, program=program))]
    events.append((0.0, mido.Message("control_change", channel=channel, control=1, value=int(100 * rng.random() ** 3))))
    centre = rng.integers(len(key) // 5, len(key) - 8)
    pace = beat * rng.choice([0.25, 0.5, 0.5, 1, 2])
    chord = rng.choice([1, 1, 3])
    held = rng.uniform(0.4, 1.6)
    time = 0.0
    while time < _SECONDS:
        seconds = pace * rng.choice([1, 1, 1, 2, 3])
        degree = centre + rng.integers(-4, 4)
        notes = (
            key[degree : degree + 2 * chord : 2]
            if channel != _DRUMS
            else rng.choice([36, 38, 42, int(rng.integers(35, 82))], 2)
        )
        for note in notes.tolist() if rng.random() < 0.85 else []:
            events.append((time, mido.Message("note_on", channel=channel, note=note, velocity=rng.integers(50, 120))))
            events.append((time + held * seconds, mido.Message("note_off", channel=channel, note=note)))
        time += seconds
    return events


def random_music(share: Path, rng: np.random.Generator) -> np.ndarray:
    """One to four instruments, with or without drums. `share` is the folder in which Debian's packages lie."""
    scale = _SCALES[rng.integers(len(_SCALES))]
    key = (30 + rng.integers(12) + 12 * np.arange(5)[:, None] + scale).ravel()
    beat = 60 / rng.uniform(60, 170)
    channels = [*range(rng.choice([1, 1, 2, 3, 4])), *([_DRUMS] if rng.random() < 0.4 else [])]
    events = sorted((event for channel in channels for event in _part(channel, key, beat, rng)), key=lambda e: e[0])
    gaps = np.diff([round(time * _TICKS) for time, _ in events], prepend=0).tolist()
    track = mido.MidiTrack(message.copy(time=gap) for gap, (_, message) in zip(gaps, events, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        score = Path(folder, "score.mid")
        sound = Path(folder, "sound.wav")
        mido.MidiFile(tracks=[track]).save(score)
        options = ["-niq", "-o", "synth.dynamic-sample-loading=1", "-O", "float", "-r", str(RATE), "-F", str(sound)]
        subprocess.run(["fluidsynth", *options, share / SOUNDFONT, score], check=True, capture_output=True, timeout=60)
        return load(sound, RATE)[: _SECONDS * RATE]
