"""Time detection, the whole chain and enrollment beside Silero's fastest mode and CAM++, on one thread in one run.

    python chain_speed.py [DATA]    # see peers.py to install the peers

Exits with 1 if a speedup misses its target.
"""

from __future__ import annotations

import sys
import timeit
from pathlib import Path

import field_trials
import numpy as np
import torch
import trials
from field_peers import Peers
from silero_vad import get_speech_timestamps_sequence, load_silero_vad
from threadpoolctl import threadpool_limits
from trials import SAMPLE_RATE

import skcompose as sk

TARGET_SPEEDUPS = {"fit": 1, "detection": 1.5, "chain": 10}


class FastPeers(Peers):
    def __init__(self) -> None:
        self._silero = load_silero_vad(sequence=True)

    def detect_speech(self, X: list[np.ndarray]) -> list[list[tuple[float, float]]]:
        results = [get_speech_timestamps_sequence(x, self._silero) for x in X]
        return [[(span["start"] / SAMPLE_RATE, span["end"] / SAMPLE_RATE) for span in spans] for spans in results]


def main(data_directory: Path) -> int:
    torch.set_num_threads(1)
    threadpool_limits(1)
    suite = trials.build_steady(data_directory)
    peers = FastPeers()
    analyzer = sk.Analyzer()
    finder = sk.SpeechFinder()
    audio = np.concatenate([recording.audio for recording in field_trials.build_guests(data_directory)[-1].recordings])
    tasks = {
        "fit": (
            lambda: [peers.compute_centroid(waveforms) for waveforms in suite.group_enrollment().values()],
            lambda: analyzer.fit(suite.enrollment, suite.speakers),
        ),
        "detection": (lambda: peers.detect_speech([audio]), lambda: finder.analyze([audio])),
        "chain": (lambda: peers.embed_windows(audio), lambda: analyzer.analyze([audio])),
    }
    print(f"Ten speakers of 24 s, and {len(audio) / SAMPLE_RATE:.0f} s of conversation")
    speedups = {}
    for name, functions in tasks.items():
        peer_seconds, seconds = (min(timeit.repeat(function, number=1, repeat=3)) for function in functions)
        print(f"  {name}: skcompose {seconds:.2f} s, peers {peer_seconds:.2f} s")
        speedups[name] = peer_seconds / seconds
    print("; ".join(f"{name} {speedups[name]:.2f}x (target {target}x)" for name, target in TARGET_SPEEDUPS.items()))
    return int(any(speedups[name] < target for name, target in TARGET_SPEEDUPS.items()))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else trials.DATA_DIRECTORY))
