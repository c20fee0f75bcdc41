"""Measure the time and peak memory of every feature through every interface, beside a peer or a lower bound.

    python benchmarks/surface.py [--quick] [--peers] [PART ...]

Parts: features, solvers, estimators, speakers, talkers, toolkit, growth, chain, commands, jobs.
All input is synthetic and made here.
--quick stops at ten minutes of audio, 100 files and 68 speakers. --peers adds torchnmf and
CAM++ with Silero, which peers.py says how to install. Memory is the rise in resident size during
a call, or the peak of a whole command. It needs psutil.
"""

from __future__ import annotations

import argparse
import copy
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib
import librosa
import numpy as np
import psutil
import soundfile as sf
import soxr
from scipy.special import kl_div
from sklearn.decomposition import non_negative_factorization
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import skcompose as sk
from skcompose.datasets import make_conversation, make_noises, make_speakers
from skcompose.solvers import ConvolutiveCoder, FrameCoder, MultiplicativeCoder

WORK_DIRECTORY = Path(tempfile.mkdtemp(prefix="skcompose-"))
CLASSIFIERS = {
    "TSW": (sk.StftMagnitude, sk.TSWSpeakerClassifier),
    "convolutive": (sk.MelPatcher, sk.ConvolutiveSCSpeakerClassifier),
    "noise-matched": (sk.StftMagnitude, sk.NoiseMatchedSpeakerClassifier),
}


def measure_call(call: Callable[[], Any], repeat_count: int = 1) -> tuple[float, float]:
    """Return the minimum seconds of `repeat_count` calls, and their peak increase of resident memory in MB."""
    process = psutil.Process()
    done = threading.Event()
    sizes = [process.memory_info().rss]
    seconds = []

    def sample_memory() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    (watcher := threading.Thread(target=sample_memory)).start()
    try:
        for _ in range(repeat_count):
            start = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - start)
    finally:
        done.set()
        watcher.join()
    return min(seconds), (max(sizes) - sizes[0]) / 1e6


def print_row(name: str, measurement: tuple[float, float], peer_name: str = "", peer_seconds: float = np.nan) -> None:
    peer = f"  {peer_name}: {peer_seconds:.3g} s, {peer_seconds / measurement[0]:.3g}x ours" if peer_name else ""
    print(f"{name:52}{measurement[0]:9.4g} s {measurement[1]:6.0f} MB{peer}", flush=True)


@cache
def make_waveform(seconds: int) -> np.ndarray:
    """Return three speakers who talk 85% of the time. The noise changes each minute, with a period of five."""
    turns = [(i % 3, 6 * i + 0.4, 6 * i + 5.5) for i in range(10)]
    kinds = ["pink", "hum", "machine", "white", "rumble"][: seconds // 60 + 1]
    minutes = [make_conversation(turns, 60, noise=kind, random_state=i) for i, kind in enumerate(kinds)]
    return np.resize(np.concatenate(minutes), 16000 * seconds)


@cache
def write_recording(seconds: int, rate: int = 16000) -> Path:
    sf.write(
        path := WORK_DIRECTORY / f"{seconds}-{rate}.flac", soxr.resample(make_waveform(seconds), 16000, rate), rate
    )
    return path


@cache
def make_noise_bank() -> sk.SourceBank:
    return sk.SourceBank(*make_noises())


@cache
def fit_analyzer() -> sk.Analyzer:
    model = sk.Analyzer(noise=make_noise_bank(), n_jobs=2).fit(*make_speakers(10, 8))
    model.save(WORK_DIRECTORY / "model")
    model.inspect([make_waveform(20)])
    return model


def benchmark_features(args: argparse.Namespace) -> None:
    mel = {"n_fft": 800, "power": 1, "n_mels": 100, "fmin": 60, "htk": True, "norm": None}
    pairs = {
        sk.StftMagnitude(): lambda x: np.abs(librosa.stft(x, n_fft=960, hop_length=240, center=False)),
        sk.MelPatcher(): lambda x: librosa.feature.melspectrogram(y=x, sr=16000, hop_length=240, center=False, **mel),
    }
    for transformer, peer in pairs.items():
        transformer.transform([make_waveform(1)])  # Loads the kernels.
        for seconds in (1, 10, args.longest):
            x = make_waveform(seconds)
            repeat_count = 50 if seconds < 60 else 3
            measurement = measure_call(partial(transformer.transform, [x]), repeat_count)
            peer_measurement = measure_call(partial(peer, x), repeat_count)
            print_row(f"{type(transformer).__name__}, {seconds} s", measurement, "librosa", peer_measurement[0])
    for rate in (8000, 16000, 48000):
        path = write_recording(600, rate)
        baseline_seconds = measure_call(partial(librosa.load, path, sr=16000), 2)[0]
        print_row(
            f"audio.load, 600 s of FLAC at {rate} Hz",
            measure_call(partial(sk.audio.load, path), 2),
            "librosa.load",
            baseline_seconds,
        )


def benchmark_solvers(args: argparse.Namespace) -> None:
    """Time problems that are smaller than speed.py's, on one thread."""
    recordings = [*make_speakers(6, 4)[0], make_noise_bank().recordings[1].source]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        time_frame_solver(recordings)
        time_convolutive_solver(recordings, args.peers)


def time_frame_solver(recordings: list[np.ndarray]) -> None:
    *enrollment, X = map(np.asarray, sk.StftMagnitude().transform([*recordings, make_waveform(2)]))
    atoms = np.random.default_rng(0).permutation(np.vstack(enrollment))[:2000]
    coder = FrameCoder(atoms)
    weights = {}
    options = {"solver": "mu", "beta_loss": "kullback-leibler", "max_iter": 1000, "tol": 0, "update_H": False}
    baseline = partial(non_negative_factorization, X, H=atoms, n_components=len(atoms), **options)
    measurement = measure_call(lambda: weights.update(skcompose=coder.code(X)), 2)
    peer_measurement = measure_call(lambda: weights.update(sklearn=baseline()[0]))
    ratio = kl_div(X, weights["sklearn"] @ atoms).sum() / kl_div(X, weights["skcompose"] @ atoms).sum()
    print_row(
        "FrameCoder, 2000 atoms, 2 s", measurement, f"scikit-learn (objective {ratio:.4f} of ours)", peer_measurement[0]
    )


def time_convolutive_solver(recordings: list[np.ndarray], with_peers: bool) -> None:
    *enrollment, mel = sk.MelPatcher(n_mels=40, patch_frames=20).transform([*recordings, make_waveform(2)])
    atoms = np.random.default_rng(0).permutation(np.concatenate([x.patches for x in enrollment]))[:4000]
    atoms /= np.linalg.norm(atoms, axis=(1, 2), keepdims=True)
    name = "ConvolutiveCoder, 4000 atoms, 2 s"
    X = mel.values
    measurement = measure_call(partial(ConvolutiveCoder(atoms, 1.0).code, X), 2)
    print_row(name, measurement, "300 updates", measure_call(partial(MultiplicativeCoder(atoms, 1.0).code, X))[0])
    if with_peers:
        import torch
        from torchnmf.nmf import NMFD

        torch.set_num_threads(1)
        peer = NMFD(W=torch.tensor(atoms).permute(2, 0, 1), H=(1, len(atoms), len(mel.patches)), trainable_W=False)
        peer_measurement = measure_call(lambda: peer.fit(torch.tensor(X.T)[None], tol=-1, max_iter=30))
        print_row(name, measurement, "torchnmf, 30 updates x 10", 10 * peer_measurement[0])


def benchmark_estimators(args: argparse.Namespace) -> None:
    voices = make_speakers(10, 8)
    batch = [np.roll(make_waveform(60), 40000 * i)[:160000] for i in range(24)]
    models = {name: (make_pipeline(a(), b(noise=make_noise_bank())), voices) for name, (a, b) in CLASSIFIERS.items()}
    models["noise class"] = make_pipeline(sk.StftMagnitude(), sk.BlockSparseNoiseClassifier()), make_noises()
    models["SNR"] = make_pipeline(sk.StftMagnitude(), sk.SegmentalSNREstimator(noise=make_noise_bank())), voices[:1]
    models["Analyzer"] = make_pipeline(sk.Analyzer(noise=make_noise_bank())), voices
    for name, (model, data) in models.items():
        print_row(f"{name}: fit, 10 speakers of 24 s", measure_call(partial(model.fit, *data)))
        print_row(f"{name}: predict, 1 s", measure_call(partial(model.predict, [make_waveform(1)]), 2), "real time", 1)
        single_job = measure_call(partial(model.predict, batch))
        print_row(f"{name}: predict, 24 x 10 s", single_job, "real time", 240)
        model.set_params(**{key: 2 for key in model.get_params() if key.endswith("n_jobs")})
        print_row(
            f"{name}: the same with n_jobs=2", measure_call(partial(model.predict, batch)), "one job", single_job[0]
        )
        long_recording = measure_call(partial(model.predict, [make_waveform(args.longest)]))
        print_row(f"{name}: predict, {args.longest} s, n_jobs=2", long_recording, "real time", args.longest)
        path = WORK_DIRECTORY / "model.joblib"
        print_row(
            f"{name}: joblib dump and load", measure_call(lambda m=model, p=path: joblib.load(joblib.dump(m, p)[0]))
        )


def benchmark_speakers(args: argparse.Namespace) -> None:
    for count in (2, 34, 68 if args.quick else 340):
        voices = make_speakers(count, 2)
        models = {name: make_pipeline(a(), b(n_jobs=2)) for name, (a, b) in CLASSIFIERS.items()}
        for name, model in (models | {"Analyzer": sk.Analyzer(n_jobs=2)}).items():
            print_row(f"{name}: fit, {count} speakers of 6 s", measure_call(partial(model.fit, *voices)))
            print_row(
                f"{name}: predict, {count} speakers, 10 s", measure_call(partial(model.predict, [make_waveform(10)]))
            )


def benchmark_talkers(args: argparse.Namespace) -> None:
    model = sk.Analyzer().fit(*make_speakers(1, 8))
    new = make_speakers(1, 8, first=200)
    print_row("Analyzer.enroll, the 2nd speaker of 24 s", measure_call(lambda: copy.copy(model).enroll(*new), 2))
    model.enroll(*make_speakers(98, 1, 6, first=1))
    print_row("Analyzer.enroll, the 100th", measure_call(lambda: copy.copy(model).enroll(*new), 2))
    print_row(
        "SpeakerVerifier.compare, 10 s each",
        measure_call(partial(sk.SpeakerVerifier().compare, [make_waveform(10)], [make_waveform(10)]), 2),
    )
    fit_analyzer()
    for cli_arguments in (["diarize"], ["analyze", "-m", "model"]):
        print_row(
            f"skcompose {cli_arguments[0]}, {args.longest} s",
            run_command(*cli_arguments, write_recording(args.longest)),
            "real time",
            args.longest,
        )


def benchmark_toolkit(args: argparse.Namespace) -> None:
    for features in (sk.StftMagnitude(), sk.MelPatcher()):
        X, y = make_speakers(10, 8)
        X = features.transform(X)
        name = type(features).__name__
        for atoms in ("learnt", "clusters", "exemplars"):
            model = sk.SourceDictionary(atoms=atoms).fit(X[:1])  # Loads the kernels.
            print_row(
                f"SourceDictionary after {name}: fit {atoms}", measure_call(partial(model.fit, X, y)), "real time", 240
            )
        print_row(f"SourceDictionary after {name}: fit_transform", measure_call(partial(model.fit_transform, X, y)))
        for seconds in (1, args.longest // 10):
            spectrograms = features.transform([make_waveform(seconds)])
            print_row(
                f"  decompose, {seconds} s", measure_call(partial(model.decompose, spectrograms)), "real time", seconds
            )
    activations = np.random.default_rng(0).exponential(size=(680, 8500))
    print_row(
        "SparseDiscriminantAnalysis, 680 x 8500 in 34 classes",
        measure_call(partial(sk.SparseDiscriminantAnalysis().fit, activations, np.arange(680) % 34)),
    )


def benchmark_growth(args: argparse.Namespace) -> None:
    """Time many short recordings beside one long one, and many speakers beside ten, on one core."""
    count = 100 if args.quick else 1000
    clips = list(make_waveform(count).reshape(count, -1))
    for model in (sk.SpeechFinder(), sk.Diarizer(), copy.copy(fit_analyzer()).set_params(n_jobs=None)):
        model.analyze(clips[:3])
        concatenated_seconds = measure_call(partial(model.analyze, [make_waveform(count)]))[0]
        print_row(
            f"{type(model).__name__}, {count} clips of 1 s",
            measure_call(partial(model.analyze, clips)),
            "as one",
            concatenated_seconds,
        )
    X, y = make_speakers(count, 1, 12)
    few, many = (sk.Analyzer(n_jobs=2).fit(X[:size], y[:size]).set_params(n_jobs=None) for size in (10, count))
    for seconds in (10, 60):
        times = [measure_call(partial(model.analyze, [make_waveform(seconds)]), 2) for model in (few, many)]
        print_row(f"Analyzer, {count} speakers, {seconds} s", times[1], "10 speakers", times[0][0])


def benchmark_chain(args: argparse.Namespace) -> None:
    model = fit_analyzer()
    print_row("Analyzer.save", measure_call(partial(model.save, WORK_DIRECTORY / "model"), 2))
    print_row("Analyzer.load", measure_call(partial(sk.Analyzer.load, WORK_DIRECTORY / "model"), 2))
    for seconds in (1, 10, args.longest // 10):
        print_row(
            f"Analyzer.analyze, with turns, {seconds} s",
            measure_call(partial(model.analyze, [write_recording(seconds)])),
            "real time",
            seconds,
        )
    print_row("Analyzer.separate, 60 s", measure_call(partial(model.separate, [make_waveform(60)])), "real time", 60)
    print_row(
        "SpeechFinder.analyze, 60 s",
        measure_call(partial(sk.SpeechFinder(n_jobs=2).analyze, [make_waveform(60)])),
        "real time",
        60,
    )
    if args.peers:
        import torch
        from peers import embed_campplus
        from silero_vad import get_speech_timestamps, load_silero_vad

        torch.set_num_threads(2)
        vad = load_silero_vad(onnx=True)
        x = make_waveform(60)
        peer_measurement = measure_call(
            lambda: [embed_campplus(x[s["start"] : s["end"]]) for s in get_speech_timestamps(torch.from_numpy(x), vad)],
            2,
        )
        print_row(
            "Analyzer.analyze, 60 s", measure_call(partial(model.analyze, [x])), "Silero and CAM++", peer_measurement[0]
        )


def run_command(*cli_arguments: Any, **environment: str) -> tuple[float, float]:
    """Return a command's seconds and peak MB. A launcher process keeps this process's size out of the peak."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-S", "-c", launcher, sys.executable, "-m", "skcompose", *map(str, cli_arguments)]
    start = time.perf_counter()
    peak = subprocess.run(
        line, check=True, capture_output=True, cwd=WORK_DIRECTORY, env=os.environ | environment
    ).stdout
    return time.perf_counter() - start, int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def benchmark_commands(args: argparse.Namespace) -> None:
    fit_analyzer()
    for i, (samples, name) in enumerate(zip(*make_speakers(3, 8), strict=True)):
        (WORK_DIRECTORY / "speakers" / name).mkdir(parents=True, exist_ok=True)
        sf.write(WORK_DIRECTORY / "speakers" / name / f"{i}.flac", samples, 16000)
    print_row("skcompose --help", min(run_command("--help") for _ in range(3)))
    print_row(
        "skcompose analyze, first run",
        run_command("analyze", write_recording(10), "-m", "model", NUMBA_CACHE_DIR=str(WORK_DIRECTORY / "cache")),
    )
    for seconds, rate in ((10, 16000), (10, 48000), (args.longest // 10, 16000), (args.longest, 16000)):
        baseline_seconds = measure_call(partial(sk.audio.load, write_recording(seconds, rate)))[0]
        print_row(
            f"skcompose analyze, {seconds} s at {rate} Hz",
            run_command("analyze", write_recording(seconds, rate), "-m", "model"),
            "decoding",
            baseline_seconds,
        )
    count = 100 if args.quick else 1000
    print_row(
        f"skcompose analyze, {count} files of 1 s",
        run_command("analyze", *[write_recording(1)] * count, "-m", "model"),
        "real time",
        count,
    )
    print_row("skcompose analyze, no model, 10 s", run_command("analyze", write_recording(10)))
    for seconds in (60, args.longest):
        cli_arguments = "separate", write_recording(seconds), "-m", "model", "-o", f"{seconds}.wav"
        print_row(f"skcompose separate, {seconds} s", run_command(*cli_arguments), "real time", seconds)
    print_row("skcompose fit, 3 speakers of 24 s", run_command("fit", "speakers", "-o", "small"))
    for i, (samples, name) in enumerate(zip(*make_speakers(10, count // 10, 1.0), strict=True)):
        (WORK_DIRECTORY / "clips" / name).mkdir(parents=True, exist_ok=True)
        sf.write(WORK_DIRECTORY / "clips" / name / f"{i}.flac", samples, 16000)
    print_row(f"skcompose fit, 10 speakers in {count} files of 1 s", run_command("fit", "clips", "-o", "large"))
    print_row("skcompose enroll, a fourth", run_command("enroll", "small", "new", write_recording(10), "--in-place"))
    print_row("skcompose evaluate, 3 speakers, 2 folds", run_command("evaluate", "speakers", "--folds", 2))
    print_row("skcompose demo", run_command("demo"))


def benchmark_jobs(args: argparse.Namespace) -> None:
    """Time the commands that use a model, each beside the analysis that it includes."""
    fit_analyzer()
    print_row("skcompose info", run_command("info", "model"))
    print_row("skcompose verify, 10 s each", run_command("verify", write_recording(10), write_recording(10, 8000)))
    for seconds in (30, args.longest):
        path = write_recording(seconds)
        turns = (f"{start + 0.4}\t{start + 5.5}\tvoice-{start % 60 // 6 % 3}\n" for start in range(0, seconds, 6))
        (WORK_DIRECTORY / "track.txt").write_text("".join(turns))
        baseline_seconds = run_command("analyze", path, "-m", "model")[0]
        for name, *cli_arguments in (
            ("fit --labels", "fit", path, "--labels", "track.txt"),
            ("evaluate --against", "evaluate", path, "--against", "track.txt", "-m", "model"),
            ("analyze to a TextGrid", "analyze", path, "-m", "model", "-o", "a.TextGrid"),
            ("analyze to a page", "analyze", path, "-m", "model", "-o", "a.html"),
            ("cut", "cut", path, "-o", "cut"),
            ("cut by speaker, denoised", "cut", path, "-m", "model", "--denoise", "-o", "cut"),
        ):
            print_row(
                f"skcompose {name}, {seconds} s", run_command(*cli_arguments, "--force"), "analyze", baseline_seconds
            )
    count = 100 if args.quick else 1000
    (WORK_DIRECTORY / "many").mkdir()
    for index in range(count):
        os.link(write_recording(3), WORK_DIRECTORY / "many" / f"{index}.flac")
    baseline_seconds = run_command("analyze", "many")[0]
    for name, *cli_arguments in (("cut", "cut"), ("cut again", "cut"), ("separate", "separate")):
        print_row(
            f"skcompose {name}, {count} files of 3 s",
            run_command(*cli_arguments, "many", "-o", f"{cli_arguments[0]}-many"),
            "analyze",
            baseline_seconds,
        )
    rows = (f"many/{i % count}.flac,voice-{i % 7},{i // count},{i // count + 1}\n" for i in range(100 * count))
    (WORK_DIRECTORY / "list.csv").write_text("file,speaker,start,end\n" + "".join(rows))
    print_row(
        f"load_list, {100 * count} rows", measure_call(partial(sk.annotations.load_list, WORK_DIRECTORY / "list.csv"))
    )


if __name__ == "__main__":
    parts = {name.removeprefix("benchmark_"): part for name, part in globals().items() if name.startswith("benchmark_")}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--peers", action="store_true")
    arguments = parser.parse_args()
    arguments.longest = 600 if arguments.quick else 3600
    try:
        for chosen in arguments.parts:
            parts[chosen](arguments)
    finally:
        shutil.rmtree(WORK_DIRECTORY)
