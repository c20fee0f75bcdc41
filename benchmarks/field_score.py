"""Score a system on the field trials, beside the peers and the targets. docs/data.md describes the suites.

    python field_score.py detection levels calls     # skcompose with its defaults
    python field_score.py casework --system fused    # with CAM++ as its embedding; see peers.py to install it
    python field_score.py guests --system peers      # Silero, CAM++ and DeepFilterNet3
    python field_score.py calls --system pyannote    # pyannote's segmentation with CAM++

Figures are percentages, except for decibels in `levels`, seconds for `latency` and bits for `cllr`.
Exits with 1 if one misses its target.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import field_trials
import metrics
import numpy as np
import trials
from field_trials import Case, LabeledRecording, Turn, compute_activity, fill_pauses
from metrics import Figures

import skcompose as sk

# Targets for these figures are lower bounds, and all others are upper bounds.
HIGHER_IS_BETTER = {"speaker", "named", "found", "si-sdr gain", "speaker count right", "speech agreement"}
TARGETS: dict[str, dict[str, Figures]] = {
    "default": {
        "detection": {"meetings": 10, "clips": 7, "steady": 1, "rooms": 1, "sounds": 2, "music": 2},
        "levels": {"snr error": 0.9, "si-sdr gain": 10},
        "casework": {"speaker": 96, "eer": 10, "named": 85, "misnamed": 5},
        "guests": {"found": 85, "misnamed": 5},
        "meetings": {"found": 70, "misnamed": 10},
        "pairs": {"eer": 8},
        "talkers": {"conversations": 14, "meetings": 40},
        "calls": {"der": 15, "confusion": 3, "speaker count right": 88},
        "channels": {"confusion": 0.5, "speaker count right": 95},
        "live": {"speech agreement": 98, "der increase": 5, "latency": 5},
        "callers": {"found": 90, "misnamed": 3, "eer": 4, "cllr": 0.2},
        "monologues": {"speaker count right": 93},
    },
    "fused": {
        "casework": {"speaker": 99, "eer": 4, "named": 95, "misnamed": 3},
        "guests": {"found": 93, "misnamed": 1},
        "meetings": {"found": 85, "misnamed": 5},
        "pairs": {"eer": 3},
        "talkers": {"conversations": 7, "meetings": 30},
    },
}


class Skcompose:
    """The package's public API, behind the methods that `field_peers.Peers` also has."""

    def __init__(self, **options: Any) -> None:
        self.options = options

    def detect_speech(self, X: list[np.ndarray]) -> list[list[tuple[float, float]]]:
        return [report.segments for report in sk.SpeechFinder().analyze(X)]

    def separate_speech(self, X: list[np.ndarray]) -> list[tuple[float, np.ndarray]]:
        """Return the SNR and the separated speech of each recording."""
        finder = sk.SpeechFinder()
        return [(report.snr, parts.speech) for report, parts in zip(finder.analyze(X), finder.separate(X), strict=True)]

    def identify_speakers(self, suite: trials.Suite) -> list[tuple[str, float, str | None]]:
        """Return each trial's best match, its confidence, and the accepted speaker or None."""
        analyzer = sk.Analyzer(**self.options).fit(suite.enrollment, suite.speakers)
        reports = analyzer.analyze([trial.audio for trial in suite.trials])
        return [(report.best_match, report.confidence, report.speaker) for report in reports]

    def find_speakers(self, case: Case) -> list[list[Turn]]:
        analyzer = sk.Analyzer(**self.options).fit(list(case.enrollment.values()), list(case.enrollment))
        reports = analyzer.analyze([recording.audio for recording in case.recordings])
        return [_crop_turns(report, "speaker") for report in reports]

    def diarize_recordings(self, X: list[np.ndarray]) -> list[list[Turn]]:
        return [_crop_turns(report, "talker") for report in sk.Diarizer(**self.options).analyze(X)]

    def diarize_channels(self, X: list[np.ndarray]) -> list[list[Turn]]:
        """Return the turns of each recording, with its channels analyzed separately."""
        reports = sk.Diarizer(channels="separate", **self.options).analyze(X)
        return [_crop_turns(report, "talker") for report in reports]

    def compare(self, first: list[np.ndarray], second: list[np.ndarray]) -> np.ndarray:
        return sk.SpeakerVerifier(**self.options).compare(first, second)


def _crop_turns(report: sk.Report, label_field: str) -> list[Turn]:
    """Return the intersections of the turns of `report` with its speech segments."""
    intersections = [
        (max(turn.start, start), min(turn.end, end), getattr(turn, label_field))
        for turn in report.turns
        for start, end in report.segments
    ]
    return [turn for turn in intersections if turn[0] < turn[1]]


def score_detection(system: Any, data_directory: Path, step: int = 1) -> Figures:
    """Return the percentage of time misclassified as speech or non-speech, for each set of recordings."""

    def compute_speech_mask(spans: list[Any], recording: LabeledRecording) -> np.ndarray:
        return compute_activity([(0, 0, None)] + [(*span[:2], None) for span in spans], len(recording.audio))[None]

    figures = {}
    for name, recordings in field_trials.build_detection(data_directory).items():
        recordings = recordings[::step]
        segments = system.detect_speech([recording.audio for recording in recordings])
        errors = [
            compute_speech_mask(recording.turns, recording) != compute_speech_mask(spans, recording)
            for recording, spans in zip(recordings, segments, strict=True)
        ]
        figures[name] = 100 * np.concatenate(errors).mean()
    return figures


def score_levels(system: Any, data_directory: Path, step: int = 1) -> Figures:
    """Return the SNR error for each kind of noise, and the SI-SDR gain of separation at 0 dB."""
    mixtures = field_trials.build_levels(data_directory)[::step]
    results = list(zip(mixtures, system.separate_speech([trial.audio for trial in mixtures]), strict=True))
    figures = {}
    for kind in field_trials.NOISE_KINDS:
        estimates = [(trial, snr) for trial, (snr, _) in results if trial.noise_name == kind]
        figures[kind] = metrics.score_snrs(*zip(*estimates, strict=True))["mean"]
    gains = [
        sk.metrics.si_sdr(trial.speech, speech) - sk.metrics.si_sdr(trial.speech, trial.audio)
        for trial, (_, speech) in results
        if trial.snr == 0
    ]
    return figures | {"snr error": np.mean(list(figures.values())), "si-sdr gain": np.mean(gains)}


def score_casework(system: Any, data_directory: Path, step: int = 1) -> Figures:
    """Return accuracies and the EER. `named` is the true accept rate, and `misnamed` the false accept rate."""
    suite = field_trials.build_casework(data_directory, step)
    best_matches, confidences, accepted = zip(*system.identify_speakers(suite), strict=True)
    expected, channels = np.array([(trial.speaker or "", trial.noise_name) for trial in suite.trials]).T
    is_correct = np.array(best_matches, str) == expected
    accepted = np.array([speaker or "" for speaker in accepted])
    is_target = expected != ""
    return {name: 100 * np.mean(is_correct[is_target & (channels == name)]) for name in field_trials.CHANNELS} | {
        "speaker": 100 * np.mean(is_correct[is_target]),
        "eer": sk.metrics.equal_error_rate(is_target, confidences),
        "named": 100 * np.mean((accepted == expected)[is_target]),
        "misnamed": 100 * np.mean((accepted != "")[~is_target]),
    }


def _score_cases(system: Any, cases: list[Case]) -> Figures:
    """Score non-overlapped time: `found` is enrolled speakers' with the correct name, `misnamed` others' with any."""
    true_accepts = []
    false_accepts = []
    for case in cases:
        for recording, turns in zip(case.recordings, system.find_speakers(case), strict=True):
            reference = compute_activity(recording.turns, len(recording.audio))
            hypothesis = compute_activity(turns, len(recording.audio))
            is_single = np.sum(list(reference.values()), axis=0) == 1
            inactive = np.zeros_like(is_single)
            is_named = np.any([inactive] + [mask for name, mask in hypothesis.items() if name is not None], axis=0)
            for speaker, is_active in reference.items():
                if speaker in case.enrollment:
                    true_accepts.append(hypothesis.get(speaker, inactive)[is_active & is_single])
                else:
                    false_accepts.append(is_named[is_active & is_single])
    return {"found": 100 * np.concatenate(true_accepts).mean(), "misnamed": 100 * np.concatenate(false_accepts).mean()}


def score_guests(system: Any, data_directory: Path, step: int = 1) -> Figures:
    return _score_cases(system, field_trials.build_guests(data_directory)[::step])


def score_meetings(system: Any, data_directory: Path, step: int = 1) -> Figures:
    return _score_cases(system, field_trials.build_meetings(data_directory)[::step])


def _score_diarization(system: Any, recordings: list[LabeledRecording]) -> Figures:
    return _score_turns(recordings, system.diarize_recordings([item.audio for item in recordings]))


def _score_turns(recordings: list[LabeledRecording], hypotheses: list[list[Turn]]) -> Figures:
    """Return the DER and its components, with no collar and with overlap, and the accuracy of the speaker count."""
    errors = []
    count_errors = []
    for recording, turns in zip(recordings, hypotheses, strict=True):
        errors.append(sk.metrics.timeline_errors(fill_pauses(recording.turns), fill_pauses(turns)))
        count_errors.append(len({turn[2] for turn in turns}) - len({turn[2] for turn in recording.turns}))
    _, _, speaker_seconds, missed, false_alarm, confusion, _ = np.sum(errors, axis=0)
    components = {"missed": missed, "false alarm": false_alarm, "confusion": confusion}
    return {
        "der": 100 * sum(components.values()) / speaker_seconds,
        **{name: 100 * seconds / speaker_seconds for name, seconds in components.items()},
        "speaker count right": 100 * np.mean(np.equal(count_errors, 0)),
        "too many": 100 * np.mean(np.greater(count_errors, 0)),
    }


def score_talkers(system: Any, data_directory: Path, step: int = 1) -> Figures:
    """Return the DER on the simulated conversations and on the real meetings, with no speaker enrolled."""
    sets = {
        "conversations": [item for case in field_trials.build_guests(data_directory) for item in case.recordings],
        "meetings": field_trials.load_labeled(data_directory / "meetings"),
    }
    return {name: _score_diarization(system, recordings[::step])["der"] for name, recordings in sets.items()}


def score_pairs(system: Any, data_directory: Path, step: int = 1) -> Figures:
    first, second, is_target = map(list, zip(*field_trials.build_pairs(data_directory, step), strict=True))
    return {"eer": sk.metrics.equal_error_rate(is_target, system.compare(first, second))}


def score_calls(system: Any, data_directory: Path, step: int = 1) -> Figures:
    """Score diarization of each call's mono downmix, with no speaker enrolled."""
    return _score_diarization(system, [call.downmix for call in field_trials.load_calls(data_directory)[::step]])


def score_channels(system: Any, data_directory: Path, step: int = 1) -> Figures:
    """Score diarization of each call with its two channels analyzed separately."""
    calls = field_trials.load_calls(data_directory)[::step]
    return _score_turns([call.downmix for call in calls], system.diarize_channels([call.channels for call in calls]))


def _stream_turns(model: Any, waveform: np.ndarray) -> tuple[list[sk.Turn], float]:
    """Push `waveform` in blocks of 0.1 s. Return the turns, and the longest delay from a turn's end to its return."""
    stream = model.stream(trials.SAMPLE_RATE)
    block_size = trials.SAMPLE_RATE // 10
    arrivals = [
        (turn, (start + block_size) / trials.SAMPLE_RATE)
        for start in range(0, len(waveform), block_size)
        for turn in stream.push(waveform[start : start + block_size])
    ]
    arrivals += [(turn, len(waveform) / trials.SAMPLE_RATE) for turn in stream.flush()]
    return [turn for turn, _ in arrivals], max((seconds - turn.end for turn, seconds in arrivals), default=0.0)


def score_live(system: Any, data_directory: Path, step: int = 1) -> Figures:
    """Compare the turns of each call's streamed downmix with those of the file. Both include their short pauses."""
    recordings = [call.downmix for call in field_trials.load_calls(data_directory)[::step]]
    X = [recording.audio for recording in recordings]
    live, offline, latencies = [], [], []
    for model in sk.SpeechFinder(), sk.Diarizer(**system.options):
        streamed, delays = zip(*(_stream_turns(model, waveform) for waveform in X), strict=True)
        live.append([[(turn.start, turn.end, turn.talker) for turn in turns] for turns in streamed])
        offline.append([[(turn.start, turn.end, turn.talker) for turn in report.turns] for report in model.analyze(X)])
        latencies += delays
    agreement = [
        np.equal(*(compute_activity([(0, 0, None), *turns], len(waveform))[None] for turns in pair))
        for waveform, *pair in zip(X, live[0], offline[0], strict=True)
    ]
    figures, file_der = _score_turns(recordings, live[1]), _score_turns(recordings, offline[1])["der"]
    return figures | {
        "file der": file_der,
        "der increase": figures["der"] - file_der,
        "speech agreement": 100 * np.concatenate(agreement).mean(),
        "latency": max(latencies),
    }


def score_callers(system: Any, data_directory: Path, step: int = 1) -> Figures:
    """Score identification in the calls of later days, and verification between sides of calls on different days."""
    cases, pairs = field_trials.build_callers(data_directory)
    first, second, is_target = map(list, zip(*pairs[::step], strict=True))
    scores, is_target = np.asarray(system.compare(first, second)), np.array(is_target)
    cllr = (np.logaddexp(0, -scores[is_target]).mean() + np.logaddexp(0, scores[~is_target]).mean()) / 2 / np.log(2)
    return _score_cases(system, cases[::step]) | {"eer": sk.metrics.equal_error_rate(is_target, scores), "cllr": cllr}


def score_monologues(system: Any, data_directory: Path, step: int = 1) -> Figures:
    """Return how often diarization finds one speaker in one reader's chapter of about 110 s."""
    readers = trials.list_subdirectories(data_directory / "speech/read")[::step]
    waveforms = [np.concatenate(trials.read_directory(trials.list_subdirectories(reader)[0])) for reader in readers]
    counts = [len({turn[2] for turn in turns}) for turns in system.diarize_recordings(waveforms)]
    return {"speaker count right": 100 * np.mean(np.equal(counts, 1)), "most speakers": max(counts)}


SUITES = {
    "detection": score_detection,
    "levels": score_levels,
    "casework": score_casework,
    "guests": score_guests,
    "meetings": score_meetings,
    "talkers": score_talkers,
    "pairs": score_pairs,
    "calls": score_calls,
    "channels": score_channels,
    "live": score_live,
    "callers": score_callers,
    "monologues": score_monologues,
}


def create_system(name: str) -> Any:
    """Return the system `name`. The peers' packages are imported only if it needs them."""
    if name == "default":
        return Skcompose()
    if name == "fused":
        from peers import embed_campplus

        return Skcompose(embedding=embed_campplus)
    from field_peers import Peers, PyannotePeers

    return PyannotePeers() if name == "pyannote" else Peers()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--system", choices=("default", "fused", "peers", "pyannote"), default="default")
    parser.add_argument("--data", type=Path, default=trials.DATA_DIRECTORY)
    parser.add_argument("--peers", type=Path, default=Path(__file__).with_name("field_peers.json"))
    args = parser.parse_args()

    if args.system in ("peers", "pyannote") and {"channels", "live"} & set(args.suites):
        parser.error("the suites channels and live require --system default or fused")
    system = create_system(args.system)
    verdicts = []
    peers = json.loads(args.peers.read_text()) if args.peers.exists() else {}
    for suite in args.suites:
        figures = {name: round(float(value), 2) for name, value in SUITES[suite](system, args.data).items()}
        print(f"{suite:10} {args.system:8}", json.dumps(figures), flush=True)
        if args.system != "peers" and suite in peers:
            print(f"{suite:10} {'peers':8}", json.dumps(peers[suite]))
        for name, target in TARGETS.get(args.system, {}).get(suite, {}).items():
            if name in figures:
                is_met = figures[name] >= target if name in HIGHER_IS_BETTER else figures[name] <= target
                verdicts.append(f"{suite} {name} {figures[name]} ({'meets' if is_met else 'MISSES'} {target})")
    print("; ".join(verdicts))
    return int(any("MISSES" in verdict for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
