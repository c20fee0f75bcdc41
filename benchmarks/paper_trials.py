"""The trials of both papers, from their own corpora or from the substitute data that the other benchmarks use."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import trials
from trials import FRAME_SAMPLES, SAMPLE_RATE, Suite

import skcompose as sk
from skcompose.features.series import find_runs

GIRISH_SNRS = (-10, 0, 10, 20)
TIMIT_SPEAKERS = ("fsms1", "flod0", "mmab1", "fbjl0", "mmwb0", "mmdm1", "mges0", "mtat0", "ftbw0", "mram0")
NOISEX = ("white", "factory1", "hfchannel", "f16", "buccaneer1", "babble", "volvo", "m109", "leopard", "destroyerops")
CHIME_SNRS = {"m6dB": -6, "m3dB": -3, "0dB": 0, "3dB": 3, "6dB": 6, "9dB": 9}
CONTEXT_SECONDS = 3  # seconds of noise on either side of a simulated utterance

Utterances = dict[str, list[np.ndarray]]  # by speaker


def split_sentences(directory: Path, min_seconds: float, max_seconds: float) -> list[np.ndarray]:
    """Return the speech in `directory`, cut at every pause of 0.2 s, as tightly as TIMIT's sentences."""
    segments = []
    for path in sk.datasets.audio_files(directory):
        samples = sk.audio.load(path)
        active = trials.detect_activity(samples)
        for first, end in find_runs(~active):
            active[first:end] = first > 0 and end < len(active) and end - first < 20
        segments += [samples[first * FRAME_SAMPLES : end * FRAME_SAMPLES] for first, end in find_runs(active)]
    return [
        trials.apply_fade(segment[: int(max_seconds * SAMPLE_RATE)])
        for segment in segments
        if len(segment) >= min_seconds * SAMPLE_RATE
    ]


def _find_paths(root: Path, name: str) -> list[Path]:
    """Return the paths under `root` with the stem `name`, in either letter case."""
    paths = [path for path in sorted(root.rglob("*")) if path.stem.lower() == name]
    if not paths:
        raise SystemExit(f"No file or directory named {name!r} was found under {root}.")
    return paths


def load_timit(root: Path) -> Utterances:
    """Load the paper's ten speakers from TRAIN/DR5/SPEAKER/*.WAV. Copies named like SA1.WAV.wav are skipped."""
    directories = {name: _find_paths(root, name)[0] for name in TIMIT_SPEAKERS}
    return {
        name: [sk.audio.load(path) for path in sk.datasets.audio_files(directory) if "." not in path.stem]
        for name, directory in directories.items()
    }


def load_noisex(root: Path) -> dict[str, np.ndarray]:
    return {
        name: sk.audio.load(next(p for p in _find_paths(root, name) if p.suffix.lower() != ".mat")) for name in NOISEX
    }


def load_girish_substitutes(data_directory: Path) -> tuple[Utterances, dict[str, np.ndarray]]:
    reader_directories = trials.list_subdirectories(data_directory / "speech/read")[:10]
    speech = {
        directory.name: split_sentences(trials.list_subdirectories(directory)[0], 2, 4)[:10]
        for directory in reader_directories
    }
    return speech, trials.load_steady_noises(data_directory)


def build_girish(speech: Utterances, noises: dict[str, np.ndarray], *, each_segment: bool = True) -> Suite:
    """Section 3: eight utterances are enrolled, and the halves of two more lie in the first 10 s of each noise.

    With `each_segment`, each half is at the SNR. Otherwise the four reach it together, at their own levels.
    """
    rng = np.random.default_rng(1)
    suite = Suite()
    for name, noise in noises.items():
        suite.add_noise(name, noise[10 * SAMPLE_RATE :])
    for speaker, utterances in speech.items():
        suite.enroll_speaker(speaker, utterances[:-2])
        halves = [trials.apply_fade(half) for x in utterances[-2:] for half in np.array_split(x[: 4 * SAMPLE_RATE], 2)]
        for name, noise in noises.items():
            noise = noise[: 10 * SAMPLE_RATE]
            starts = trials.sample_offsets(rng, halves, len(noise))
            segments = halves
            if each_segment:
                segments = [
                    x * noise[offset : offset + len(x)].std() / x.std()
                    for x, offset in zip(halves, starts, strict=True)
                ]
            suite.trials += [trials.mix_trial(segments, starts, noise, speaker, name, snr) for snr in GIRISH_SNRS]
    return suite


@dataclass
class Corpus:
    """Data for the second paper. The lists hold (recording, speaker), or (recording, speaker, word or SNR)."""

    rate: int = SAMPLE_RATE
    for_atoms: list[tuple[sk.Recording, str, str]] = field(default_factory=list)  # the word is "" if it is unknown
    clean: list[tuple[sk.Recording, str]] = field(default_factory=list)  # for the label array
    noisy: list[tuple[sk.Recording, str]] = field(default_factory=list)  # the same utterances
    tests: list[tuple[sk.Recording, str, int]] = field(default_factory=list)
    noise: sk.SourceBank | None = None


def load_chime(root: Path) -> Corpus:
    """Load CHiME-2 Track 1: train/{reverberated,embedded}/idN/*.wav and test/{isolated,embedded}/SNR/sN_*.wav."""

    def load_embedded(path: Path, isolated_path: Path) -> sk.Recording:
        """Return `path` with the span of its utterance, which is centered in it."""
        total_seconds, speech_seconds = (len(sk.audio.load(file)) / SAMPLE_RATE for file in (path, isolated_path))
        return sk.Recording(path, speech=[((total_seconds - speech_seconds) / 2, (total_seconds + speech_seconds) / 2)])

    corpus = Corpus()
    for directory in trials.list_subdirectories(root / "train/reverberated"):
        speaker = directory.name.removeprefix("id")
        paths = sorted(directory.glob("*.wav"))
        noisy = {
            path.stem.rpartition("_")[2]: path for path in (root / "train/embedded" / directory.name).glob("*.wav")
        }
        for index, path in enumerate(paths):
            if index % 5 < 3:
                corpus.for_atoms.append((sk.Recording(path), speaker, ""))
            else:
                corpus.clean.append((sk.Recording(path), speaker))
                corpus.noisy.append((load_embedded(noisy[path.stem.rpartition("_")[2]], path), speaker))
    for name, snr in CHIME_SNRS.items():
        for path in sorted((root / "test/isolated" / name).glob("*.wav")):
            speaker = path.stem.partition("_")[0].removeprefix("s")
            corpus.tests.append((load_embedded(root / "test/embedded" / name / path.name, path), speaker, snr))
    return corpus


class HouseholdMixer:
    """Mixes utterances with the backgrounds of `domestic`: its test noises for tests, and its bank for training."""

    def __init__(self, data_directory: Path) -> None:
        suite = Suite()
        self._rng = np.random.default_rng(0)
        self._test = trials.HouseholdNoise(data_directory, suite)
        self._training = trials.HouseholdNoise(data_directory, Suite())
        training_noises = list(zip(suite.noises, suite.noise_names, strict=True))
        self._training.sources = {
            kind: [x for x, name in training_noises if name == kind] for kind in suite.noise_names
        }
        self._bank = sk.SourceBank([sk.Recording(x, SAMPLE_RATE) for x in suite.noises], suite.noise_names)

    def _mix_recording(self, household: trials.HouseholdNoise, speech: np.ndarray, snr: int, rate: int) -> sk.Recording:
        noise = sk.audio.load(
            (household.sample_background(self._rng, len(speech) + 2 * CONTEXT_SECONDS * SAMPLE_RATE)[1], SAMPLE_RATE),
            rate,
        )
        speech = np.pad(sk.audio.load((speech, SAMPLE_RATE), rate), CONTEXT_SECONDS * rate)
        spans = [(CONTEXT_SECONDS, len(speech) / rate - CONTEXT_SECONDS)]
        return sk.Recording(sk.audio.mix(speech, noise, snr, spans=spans, sample_rate=rate), rate, spans)

    def build_corpus(
        self, for_atoms: dict, for_labels: Utterances, test_speech: Utterances, rate: int = SAMPLE_RATE
    ) -> Corpus:
        """Return a `Corpus` at -6 to 9 dB. `for_atoms` holds each speaker's (waveform, word) pairs."""
        corpus = Corpus(rate, noise=self._bank)
        snrs = list(CHIME_SNRS.values())
        self._rng = np.random.default_rng(0)
        for speaker, items in test_speech.items():
            corpus.tests += [
                (self._mix_recording(self._test, x, snr, rate), speaker, snr) for x in items for snr in snrs
            ]
        for speaker, items in for_labels.items():
            corpus.for_atoms += [(sk.Recording(x, SAMPLE_RATE), speaker, word) for x, word in for_atoms[speaker]]
            corpus.clean += [(sk.Recording(x, SAMPLE_RATE), speaker) for x in items]
            corpus.noisy += [
                (self._mix_recording(self._training, x, self._rng.choice(snrs), rate), speaker) for x in items
            ]
        return corpus


def _split_training(utterances: Utterances) -> tuple[dict, Utterances]:
    """Split as the paper does: three utterances in five for the atoms, and the others for the label array."""
    for_atoms = {name: [(x, "") for i, x in enumerate(items) if i % 5 < 3] for name, items in utterances.items()}
    return for_atoms, {name: [x for i, x in enumerate(items) if i % 5 >= 3] for name, items in utterances.items()}


def build_commands(data_directory: Path) -> Corpus:
    """Return the suite `domestic` as a `Corpus`."""
    suite = trials.build_domestic(data_directory)
    utterances = {speaker: list(map(trials.trim_silence, group)) for speaker, group in suite.group_enrollment().items()}
    corpus = HouseholdMixer(data_directory).build_corpus(*_split_training(utterances), {})
    corpus.tests = [
        (sk.Recording(trial.audio, SAMPLE_RATE, trial.spans), str(trial.speaker), trial.snr) for trial in suite.trials
    ]
    return corpus


def _build_digit_corpus(
    directories: list[Path], data_directory: Path, seconds: float, test_count: int, rate: int, trim: bool = False
) -> Corpus:
    """Build utterances of four digits. The last ten takes of each digit are never enrolled."""
    rng = np.random.default_rng(0)
    for_atoms = {}
    for_labels = {}
    test_speech = {}

    def join_takes(takes: list[tuple[np.ndarray, str]]) -> list[np.ndarray]:
        order = rng.permutation(len(takes))[: len(takes) // 4 * 4].reshape(-1, 4)
        return [np.concatenate([takes[i][0] for i in indices]) for indices in order]

    def load_take(path: Path) -> tuple[np.ndarray, str]:
        return trials.trim_silence(sk.audio.load(path)) if trim else sk.audio.load(path), path.name[0]

    paths = {f.name: sorted(f.iterdir(), key=lambda path: int(path.stem.rpartition("_")[2])) for f in directories}
    takes = {name: list(map(load_take, items)) for name, items in paths.items()}
    for name, items in takes.items():
        test_speech[name] = join_takes(items[400:])[:test_count]
    for name, items in takes.items():
        count = min(np.searchsorted(np.cumsum([len(x) for x, _ in items]), seconds * SAMPLE_RATE), 400)
        for_atoms[name] = items[: count * 3 // 5]
        for_labels[name] = join_takes(items[count * 3 // 5 : count])
    return HouseholdMixer(data_directory).build_corpus(for_atoms, for_labels, test_speech, rate)


def build_digits(data_directory: Path, seconds: float) -> Corpus:
    """Return the six speakers of the Free Spoken Digit Dataset, at 8 kHz."""
    directories = trials.list_subdirectories(data_directory / "speech/digits")
    return _build_digit_corpus(directories, data_directory, seconds, 10, 8000)


def build_audiomnist(data_directory: Path, seconds: float, audiomnist_directory: Path) -> Corpus:
    """Return the first 34 speakers of AudioMNIST, the paper's number. Its directory holds 01, 02 and so on."""
    directories = trials.list_subdirectories(audiomnist_directory)[:34]
    return _build_digit_corpus(directories, data_directory, seconds, 3, SAMPLE_RATE, trim=True)


def build_readers(data_directory: Path, seconds: float) -> Corpus:
    """Build utterances of 1.2 to 2.7 s, like the paper's. Six random ones of each reader are the test set."""
    rng = np.random.default_rng(0)
    enrolled = {}
    test_speech = {}
    for directory in trials.list_subdirectories(data_directory / "speech/long"):
        sentences = split_sentences(directory, 1.2, 60)
        segments = [segment for x in sentences for segment in np.array_split(x, -(-len(x) // int(2.7 * SAMPLE_RATE)))]
        segments = [segments[i] for i in rng.permutation(len(segments))]
        test_speech[directory.name] = segments[:6]
        enrolled[directory.name] = segments[6:][
            : np.searchsorted(np.cumsum(list(map(len, segments[6:]))), seconds * SAMPLE_RATE)
        ]
    return HouseholdMixer(data_directory).build_corpus(*_split_training(enrolled), test_speech)


CORPORA = {
    "commands": build_commands,
    "digits": build_digits,
    "readers": build_readers,
    "chime": load_chime,
    "audiomnist": build_audiomnist,
}
