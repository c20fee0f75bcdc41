"""Measure the identification error and overlap detection in mixed conversations, and the gain of separation.

    python benchmarks/conversations.py [--data DIR]

A conversation has three of ten enrolled readers, in turns of 2 to 8 s of which 10% of the time
overlaps, in one noise. Pauses inside a turn count as speech, and there is no collar.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import field_trials
import numpy as np
import trials
from trials import SAMPLE_RATE

import skcompose as sk

Turns = list[tuple[float, float, str]]


def simulate_conversation(
    voices: dict[str, np.ndarray], rng: np.random.Generator, seconds: float = 60
) -> tuple[np.ndarray, Turns]:
    """Return about `seconds` of clean conversation among three of `voices`, and its turns."""
    speakers = rng.choice(list(voices), 3, replace=False).tolist()
    speech = np.zeros(int((seconds + 10) * SAMPLE_RATE))
    turns = []
    start = 1.0
    while start < seconds:
        name = rng.choice([speaker for speaker in speakers if not turns or speaker != turns[-1][2]]).item()
        segment = trials.trim_silence(trials.sample_excerpt(rng, voices[name], int(rng.uniform(2, 8) * SAMPLE_RATE)))
        gain = 0.03 / segment.std() * 10 ** (rng.uniform(-3, 3) / 20)
        speech[int(start * SAMPLE_RATE) :][: len(segment)] += gain * segment
        duration = len(segment) / SAMPLE_RATE
        turns.append((start, start + duration, name))
        # Half of the speaker changes overlap, by a fifth of a turn on average.
        start += duration + (-rng.uniform(0.1, 0.3) * duration if rng.random() < 0.5 else rng.uniform(0.1, 0.8))
    return speech[: int((max(turn[1] for turn in turns) + 1) * SAMPLE_RATE)], turns


def load_test_speech(data_directory: Path, suite: trials.Suite) -> dict[str, np.ndarray]:
    """Return each speaker's speech that is not in the enrollment of `suite`, which is `steady`."""
    voices = {}
    for name in suite.group_enrollment():
        utterances = trials.read_directory(trials.list_subdirectories(data_directory / "speech/read" / name)[0])
        voices[name] = np.concatenate([trials.trim_silence(x) for x in trials.split_at_duration(utterances, 24)[1]])
    return voices


def _mask_overlap(turns: Turns, times: np.ndarray) -> np.ndarray:
    return np.sum([np.zeros(len(times))] + [(times >= start) & (times < end) for start, end, _ in turns], axis=0) > 1


def _get_turns(report: sk.Report, offset_seconds: float = 0) -> Turns:
    return [(turn.start + offset_seconds, turn.end + offset_seconds, turn.talker) for turn in report.turns]


def report_timelines(analyzer: sk.Analyzer, voices: dict[str, np.ndarray], data_directory: Path, snr: int) -> None:
    """Print the errors on one conversation in each steady noise, and their sensitivity to trimming the start."""
    rng = np.random.default_rng(0)
    X, references = [], []
    for noise in trials.load_steady_noises(data_directory).values():
        speech, turns = simulate_conversation(voices, rng)
        X.append(sk.audio.mix(speech, noise[: 10 * SAMPLE_RATE], snr, spans=[turn[:2] for turn in turns]))
        references.append(turns)
    hypotheses = list(map(_get_turns, analyzer.analyze(X)))
    errors = list(map(sk.metrics.identification_error, references, hypotheses))
    times = np.arange(0, 80, 0.01)
    is_overlap, is_detected = (
        np.concatenate([_mask_overlap(turns, times) for turns in timelines]) for timelines in (references, hypotheses)
    )
    print(
        f"At {snr} dB: identification error {np.mean(errors):.1f}% (from {min(errors):.1f} to {max(errors):.1f}); "
        f"overlap recall {is_detected[is_overlap].mean():.0%}, precision {is_overlap[is_detected].mean():.0%}"
    )
    changes = []
    for x, turns, offset in zip(X, hypotheses, np.geomspace(0.1, 2, len(X)), strict=True):
        (report,) = analyzer.analyze([x[int(offset * SAMPLE_RATE) :]])
        expected = [(max(start, offset), end, speaker) for start, end, speaker in turns if end > offset]
        changes.append(sk.metrics.identification_error(expected, _get_turns(report, offset)))
    print(f"Trimming the start changes {np.mean(changes):.1f}% of the labeled time, at most {max(changes):.1f}%")


def report_overlap_separation(analyzer: sk.Analyzer, voices: dict[str, np.ndarray]) -> None:
    """Print the SI-SDR gain of separating either of two simultaneous speakers."""
    gains = []
    names = list(voices)
    for pair in zip(names, names[1:] + names[:1], strict=True):
        sources = [0.03 * (x := voices[name][: 8 * SAMPLE_RATE]) / x.std() for name in pair]
        for name, source in zip(pair, sources, strict=True):
            (separated,) = analyzer.separate([sum(sources)], speaker=name)
            gains.append(sk.metrics.si_sdr(source, separated.speech) - sk.metrics.si_sdr(source, sum(sources)))
    print(f"Two speakers at once: SI-SDR gain {np.mean(gains):.1f} dB, median {np.median(gains):.1f} dB")


def report_spliced_speakers(analyzer: sk.Analyzer, voices: dict[str, np.ndarray], data_directory: Path) -> None:
    """Print how often 10 s of a speaker, through another room and microphone, is found in 40 s of a non-target."""
    rng = np.random.default_rng(0)
    readers = trials.list_subdirectories(data_directory / "speech/read")[10:]
    non_targets = [field_trials.load_chapter(reader, 0)[: 40 * SAMPLE_RATE] for reader in readers]
    hit_count = false_accept_count = 0
    for (name, voice), non_target in zip(voices.items(), non_targets * 2, strict=True):
        target = field_trials.simulate_reverberation(rng, voice[: 10 * SAMPLE_RATE])
        spliced = np.insert(non_target / non_target.std(), 20 * SAMPLE_RATE, target / target.std()) / 30
        (report,) = analyzer.analyze([spliced])
        turns = [(t.speaker, max(min(t.end, 30) - max(t.start, 20), 0), t.end - t.start) for t in report.turns]
        hit_count += sum(inside for speaker, inside, _ in turns if speaker == name) > 7
        false_accept_count += sum(total - inside for speaker, inside, total in turns if speaker is not None) > 2
    print(f"A spliced speaker is found {hit_count} times in {len(voices)}, with {false_accept_count} false accepts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    data_directory = parser.parse_args().data
    suite = trials.build_steady(data_directory)
    voices = load_test_speech(data_directory, suite)
    analyzer = sk.Analyzer(noise=sk.SourceBank(suite.noises, suite.noise_names), n_jobs=-1)
    analyzer.fit(suite.enrollment, suite.speakers)
    for snr in (10, 0):
        report_timelines(analyzer, voices, data_directory, snr)
    report_overlap_separation(analyzer, voices)
    report_spliced_speakers(analyzer, voices, data_directory)
    selected = [trial for trial in suite.trials if trial.snr == 0]
    separations = sk.SpeechFinder(n_jobs=-1).separate([trial.audio for trial in selected])
    gains = [
        sk.metrics.si_sdr(trial.speech, separated.speech) - sk.metrics.si_sdr(trial.speech, trial.audio)
        for trial, separated in zip(selected, separations, strict=True)
    ]
    print(f"One speaker in noise at 0 dB: SI-SDR gain {np.mean(gains):.1f} dB, median {np.median(gains):.1f} dB")


if __name__ == "__main__":
    main()
