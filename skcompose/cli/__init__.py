"""The command line. Commands import the library only when they run, so that --help starts quickly."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from .options import (
    AsJson,
    Channels,
    ClipFormat,
    EmbedAudio,
    Embedding,
    FalseAcceptRate,
    Files,
    Force,
    Jobs,
    Labels,
    Live,
    MinPause,
    MinSpeech,
    Model,
    NameSource,
    Noise,
    Output,
    OutputFormat,
    Padding,
    Pattern,
    Plot,
    Sources,
    Threshold,
    Tier,
    Track,
    Transcript,
)

app = typer.Typer(
    help="Who speaks, when, over what noise and at what SNR, learned from seconds of your own audio.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    # The imports create a million long-lived objects. Garbage collection passes over them, during the imports
    # and again on exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    try:
        app(prog_name="skcompose")
    finally:
        gc.freeze()


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"skcompose {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    plot: Annotated[Path | None, typer.Option(help="Draw the conversation to this image.")] = None, force: Force = False
) -> None:
    """Enroll synthetic voices and analyze noisy recordings of them."""
    from . import demonstration

    demonstration.run_demo(plot, force)


@app.command()
def fit(
    sources: Sources,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="MODEL", help="The model file to write. [default: SOURCE.skc]"),
    ] = None,
    labels: Labels = None,
    pattern: Pattern = None,
    tier: Tier = None,
    names_from: NameSource = None,
    noise: Noise = None,
    track: Track = None,
    false_accept_rate: FalseAcceptRate = None,
    embedding: Embedding = None,
    force: Force = False,
    jobs: Jobs = -1,
) -> None:
    """Learn speakers, and backgrounds, from labeled recordings."""
    from . import models

    labeled = models.LabeledSources(sources, labels, pattern, tier, names_from, track)
    models.run_fit(labeled, noise, output, false_accept_rate, embedding, force, jobs)


@app.command()
def info(model: Annotated[Path, typer.Argument(metavar="MODEL")], json: AsJson = False) -> None:
    """Show who is enrolled in a model and with how much speech, its noises and its format."""
    from . import models

    models.run_info(model, json)


@app.command()
def analyze(
    files: Files,
    model: Model = None,
    speaker: Annotated[str | None, typer.Option(help="Report only this speaker's turns, in every format.")] = None,
    embedding: Embedding = None,
    channels: Channels = None,
    track: Track = None,
    format: OutputFormat = None,
    output: Output = None,
    audio: EmbedAudio = True,
    plot: Plot = None,
    transcript: Transcript = None,
    live: Live = False,
    false_accept_rate: FalseAcceptRate = None,
    threshold: Threshold = None,
    min_speech: MinSpeech = None,
    min_pause: MinPause = None,
    padding: Padding = None,
    force: Force = False,
    jobs: Jobs = -1,
) -> None:
    """Report the speakers, background, SNR and speech segments of recordings."""
    from . import recordings

    settings = recordings.AnalysisSettings(
        model,
        embedding,
        false_accept_rate,
        threshold,
        min_speech,
        min_pause,
        padding,
        channels=channels and channels.value,
    )
    if live:
        from .live import check_live_arguments, run_live

        check_live_arguments(files, format=format, output=output, plot=plot, transcript=transcript)
        run_live(files[0], settings, track, speaker)
        return
    recordings.run_analyze(
        files, settings, track, format and format.value, output, audio, plot, transcript, force, jobs, speaker
    )


@app.command()
def diarize(
    files: Files,
    n_speakers: Annotated[
        int | None,
        typer.Option("--n-speakers", "--speakers", "-n", min=1, help="The number of speakers. [default: estimated]"),
    ] = None,
    embedding: Embedding = None,
    channels: Channels = None,
    track: Track = None,
    format: OutputFormat = None,
    output: Output = None,
    audio: EmbedAudio = True,
    plot: Plot = None,
    transcript: Transcript = None,
    live: Live = False,
    threshold: Threshold = None,
    min_speech: MinSpeech = None,
    min_pause: MinPause = None,
    padding: Padding = None,
    force: Force = False,
    jobs: Jobs = -1,
) -> None:
    """Estimate how many people speak in recordings, and when, without enrollment."""
    from . import recordings

    settings = recordings.AnalysisSettings(
        None,
        embedding,
        None,
        threshold,
        min_speech,
        min_pause,
        padding,
        True,
        n_speakers,
        channels=channels and channels.value,
    )
    if live:
        from .live import check_live_arguments, run_live

        check_live_arguments(files, format=format, output=output, plot=plot, transcript=transcript)
        run_live(files[0], settings, track)
        return
    recordings.run_analyze(
        files, settings, track, format and format.value, output, audio, plot, transcript, force, jobs
    )


@app.command()
def verify(
    first: Annotated[Path, typer.Argument(metavar="A", help="A recording of one person. - is standard input.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="A second recording of one person.")],
    embedding: Embedding = None,
    track: Track = None,
    json: AsJson = False,
) -> None:
    """Compute the likelihood ratio that two recordings are of the same person."""
    from . import verification

    verification.run_verify(first, second, embedding, track, json)


@app.command()
def separate(
    files: Files,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The WAV file for the speech, or a directory. - is standard output.")
    ],
    model: Model = None,
    embedding: Embedding = None,
    channels: Channels = None,
    track: Track = None,
    speaker: Annotated[str | None, typer.Option(help="Keep this speaker alone, or a talker like stranger-1.")] = None,
    each_talker: Annotated[
        bool, typer.Option("--each-talker", help="Write a file for each talker into the directory --output.")
    ] = False,
    noise_output: Annotated[Path | None, typer.Option(help="A WAV file, or a directory, for everything else.")] = None,
    only_segments: Annotated[
        bool, typer.Option("--only-segments", help="Omit the time in which that speech is absent.")
    ] = False,
    threshold: Threshold = None,
    min_speech: MinSpeech = None,
    min_pause: MinPause = None,
    padding: Padding = None,
    force: Force = False,
    jobs: Jobs = -1,
) -> None:
    """Write the speech of recordings without its noise: all of it, one talker's, or each one's."""
    from . import separation

    needs_diarization = each_talker or speaker is not None
    settings = separation.AnalysisSettings(
        model,
        embedding,
        None,
        threshold,
        min_speech,
        min_pause,
        padding,
        needs_diarization,
        channels=channels and channels.value,
    )
    if each_talker and (speaker is not None or noise_output is not None):
        raise typer.BadParameter("--each-talker goes with neither --speaker nor --noise-output.")
    separation.run_separate(
        files, settings, track, output, noise_output, speaker, each_talker, only_segments, force, jobs
    )


@app.command()
def cut(
    files: Files,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIRECTORY", help="For the clips and manifest.csv.")
    ],
    min_duration: Annotated[float, typer.Option(help="Drop shorter clips, in seconds.")] = 1.0,
    max_duration: Annotated[float, typer.Option(help="Split longer speech at its pauses, in seconds.")] = 15.0,
    max_pause: Annotated[float, typer.Option(help="A longer pause always ends a clip, in seconds.")] = 1.0,
    padding: Annotated[float, typer.Option(help="Seconds to add to both ends of each clip.")] = 0.1,
    min_snr: Annotated[float | None, typer.Option(help="Drop the clips with a lower SNR, in dB.")] = None,
    model: Model = None,
    speaker: Annotated[str | None, typer.Option(help="Keep the clips of this speaker of --model alone.")] = None,
    one_talker: Annotated[
        bool, typer.Option("--one-talker", help="Let each clip hold one talker, as it does with a model.")
    ] = False,
    denoise: Annotated[bool, typer.Option("--denoise", help="Remove the noise.")] = False,
    format: Annotated[
        ClipFormat, typer.Option("--format", "-f", case_sensitive=False, help="'wav' and 'flac' have 16 bits.")
    ] = ClipFormat.wav,
    false_accept_rate: FalseAcceptRate = None,
    threshold: Threshold = None,
    embedding: Embedding = None,
    channels: Channels = None,
    track: Track = None,
    force: Annotated[
        bool, typer.Option("--force", help="Cut the inputs again, or use a directory with other files.")
    ] = False,
    jobs: Jobs = -1,
) -> None:
    """Write clips of speech and a manifest. Run it again to resume."""
    from . import cutting

    settings = cutting.AnalysisSettings(
        model, embedding, false_accept_rate, threshold, diarize=one_talker, channels=channels and channels.value
    )
    limits = {"min_duration": min_duration, "max_duration": max_duration, "max_pause": max_pause, "padding": padding}
    clip_settings = cutting.ClipSettings(output, format.value, limits | {"min_snr": min_snr}, speaker, denoise)
    cutting.run_cut(files, settings, track, clip_settings, force, jobs)


@app.command()
def enroll(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The model to change.")],
    speaker: Annotated[
        str, typer.Argument(metavar="SPEAKER", help="A new or an enrolled name. Or a SOURCE, as for 'fit'.")
    ],
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Their recordings, or directories of them.")
    ] = None,
    labels: Labels = None,
    pattern: Pattern = None,
    tier: Tier = None,
    names_from: NameSource = None,
    embedding: Embedding = None,
    track: Track = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the speaker instead.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the changed model here.")] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Replace MODEL with the changed model.")] = False,
    force: Force = False,
    jobs: Jobs = -1,
) -> None:
    """Add a speaker or their recordings to a model, or remove a speaker."""
    from . import models

    labeled = models.LabeledSources(files or [], labels, pattern, tier, names_from, track, speaker)
    if not remove and (labels or pattern or (not files and Path(speaker).exists())):
        labeled = labeled._replace(sources=[Path(speaker), *labeled.sources], speaker=None)
    models.run_enroll(model, labeled, embedding, remove, output, in_place, force, jobs)


@app.command()
def evaluate(
    sources: Sources,
    labels: Labels = None,
    pattern: Pattern = None,
    tier: Tier = None,
    names_from: NameSource = None,
    against: Annotated[
        Path | None, typer.Option(help="Your own labels of these recordings, to score the timeline against.")
    ] = None,
    model: Model = None,
    collar: Annotated[
        float, typer.Option(min=0, help="With --against: seconds not scored around each boundary.")
    ] = 0.0,
    labelled_part: Annotated[
        bool, typer.Option("--labelled-part", help="With --against: score only from the first label to the last.")
    ] = False,
    channels: Channels = None,
    track: Track = None,
    noise: Noise = None,
    snr: Annotated[
        list[float] | None, typer.Option(help="An SNR in dB; repeat for more. [default: -5 0 10 20]")
    ] = None,
    folds: Annotated[int, typer.Option(min=2)] = 3,
    embedding: Embedding = None,
    json: AsJson = False,
    plot: Annotated[Path | None, typer.Option(help="Draw accuracy against SNR to this image.")] = None,
    force: Force = False,
    jobs: Jobs = -1,
) -> None:
    """Measure accuracy: cross-validate in noise, or score timelines against your own labels."""
    from . import evaluation

    labeled = evaluation.LabeledSources(sources, against or labels, pattern, tier, names_from, track)
    if against is None and model is None:
        if channels is not None:
            raise typer.BadParameter("--channels requires --against.")
        evaluation.run_cross_validation(
            labeled, noise, snr or [-5, 0, 10, 20], folds, embedding, json, plot, force, jobs
        )
    elif labeled.labels is None or (against and labels) or pattern or noise or snr or plot:
        raise typer.BadParameter(
            "Timelines are scored with --against, and without --pattern, --noise, --snr or --plot."
        )
    else:
        settings = evaluation.AnalysisSettings(model, embedding, diarize=True, channels=channels and channels.value)
        evaluation.run_timeline_scoring(labeled, settings, collar, labelled_part, json, jobs)
