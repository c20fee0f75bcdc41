"""Plots, as scikit-learn style Display classes. They need the ``plot`` extra."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from .analysis import Inspection
from .exports import escape_unprintable

__all__ = ["AccuracyDisplay", "AtomsDisplay", "ReportDisplay", "SpeakerActivityDisplay"]

MAX_COLUMN_COUNT = 2000  # More frames than this are averaged. Set by hand, to about a screen's width in pixels.
_PLAIN_TEXT = {"parse_math": False}  # Keeps Matplotlib from parsing a dollar sign in a name as mathtext.


def _import_matplotlib(module: str) -> Any:
    """Import a Matplotlib module on first use, so that inspecting the package does not require it."""
    try:
        return import_module(f"matplotlib{module}")
    except ImportError as error:
        raise ImportError("Plots require Matplotlib: install skcompose's 'plot' extra.") from error


def list_image_formats() -> set[str]:
    return set(_import_matplotlib(".backend_bases").FigureCanvasBase.get_supported_filetypes())


def create_detached_axes(size: tuple[float, float] = (6, 4)) -> Any:
    """Create axes on a figure that pyplot does not track, so that it is freed after saving."""
    return _import_matplotlib(".figure").Figure(figsize=size, layout="constrained").add_subplot()


def _downsample_frames(values: np.ndarray) -> np.ndarray:
    edges = np.unique(np.linspace(0, len(values), MAX_COLUMN_COUNT + 1).astype(int))
    return (np.add.reduceat(values, edges[:-1], dtype=float).T / np.diff(edges)).T


def _set_frequency_ticks(ax: Any, frequencies: np.ndarray | None, ticks_hz: Sequence[int]) -> None:
    if frequencies is None:
        ax.set_ylabel("Band")
        return
    visible_hz = [hertz for hertz in ticks_hz if frequencies[0] <= hertz <= frequencies[-1]]
    ax.set_yticks(np.interp(visible_hz, frequencies, np.arange(len(frequencies))), map(str, visible_hz))
    ax.set_ylabel("Frequency (Hz)")


class _Display:
    """`plot` leaves the figure in `figure_` and the axes in `ax_`."""

    size: tuple[float, float] = (6, 4)

    def _prepare_axes(self, ax: Any, grid: tuple[int, int] | None = None, **options: Any) -> Any:
        """Set `figure_` and `ax_`. With a `grid` of (rows, columns), replace `ax` by that many axes."""
        if ax is None:
            ax = _import_matplotlib(".pyplot").subplots(figsize=self.size, layout="constrained")[1]
        self.figure_ = ax.figure
        self.ax_ = ax
        if grid is not None:
            ratios = options.pop("height_ratios", None)
            self.ax_ = ax.get_subplotspec().subgridspec(*grid, height_ratios=ratios).subplots(**options)
            ax.remove()
        return self.ax_


class ReportDisplay(_Display):
    """A recording's turns, spectrogram and frame SNR.

    Parameters
    ----------
    inspection : Inspection
        From the `inspect` of an `Analyzer`, a `Diarizer` or a `SpeechFinder`.
    """

    size = (10, 5.5)

    def __init__(self, inspection: Inspection) -> None:
        self.inspection = inspection

    @classmethod
    def from_estimator(cls, analyzer: Any, recording: Any, *, ax: Any = None) -> Self:
        """Analyse one recording, and draw it.

        Parameters
        ----------
        analyzer : Analyzer, Diarizer or SpeechFinder
        recording : path, file object, array or Recording
        ax : matplotlib Axes, optional

        Returns
        -------
        ReportDisplay
        """
        return cls(analyzer.inspect([recording])[0]).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw in the space of `ax`, or in a new figure.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        self
        """
        report, times, frequencies, levels, frame_snr, *_ = self.inspection
        speakers = {turn.talker: turn.speaker for turn in report.turns}
        row_count = max(len(speakers), 1)
        turns, spectrum, snr = self._prepare_axes(
            ax, (3, 1), height_ratios=[min(0.1 + 0.3 * row_count, 3), 3, 1.2], sharex=True
        )
        for row, (label, speaker) in enumerate(speakers.items()):
            spans = [(turn.start, turn.end - turn.start) for turn in report.turns if turn.talker == label]
            turns.broken_barh(spans, (row - 0.4, 0.8), color="0.55" if speaker is None else f"C{row % 10}")
        names = ["speech" if label is None else escape_unprintable(label) for label in speakers]
        turns.set_yticks(range(len(names)), names, **_PLAIN_TEXT)
        turns.set_ylim(row_count - 0.5, -0.5)
        title_parts = [f"SNR {report.snr:z.1f} dB" if report.segments else "no speech"]
        title_parts += [] if report.noise is None else [f"background {escape_unprintable(report.noise)}"]
        turns.set_title(f"{escape_unprintable(report.file)}: {', '.join(title_parts)}", loc="left", **_PLAIN_TEXT)

        image = _downsample_frames(levels).T
        extent = 0, report.duration, -0.5, len(frequencies) - 0.5
        top = np.quantile(image, 0.999)
        bottom = max(np.quantile(image, 0.02), top - 70)
        spectrum.imshow(image, origin="lower", aspect="auto", cmap="magma", extent=extent, vmin=bottom, vmax=top)
        _set_frequency_ticks(spectrum, frequencies, (100, 300, 1000, 2000, 4000, 7000))

        has_speech = np.isfinite(frame_snr)
        with np.errstate(invalid="ignore"):
            means = _downsample_frames(np.where(has_speech, frame_snr, 0)) / _downsample_frames(has_speech)
        snr.plot(_downsample_frames(times), means, color="0.15", linewidth=0.9)
        snr.set(xlabel="Time (s)", ylabel="Frame SNR (dB)", xlim=extent[:2])
        snr.grid(alpha=0.3)
        return self


class SpeakerActivityDisplay(_Display):
    """How active each speaker is over time.

    Parameters
    ----------
    activity : array of shape (n_frames, n_speakers)
    times : array of shape (n_frames,)
    speakers : sequence of labels
    """

    size = (10, 3.5)

    def __init__(self, activity: np.ndarray, times: np.ndarray, speakers: Sequence[Any]) -> None:
        self.activity = activity
        self.times = times
        self.speakers = speakers

    @classmethod
    def from_estimator(cls, model: Any, recording: Any, *, ax: Any = None) -> Self:
        """Analyse one recording, and draw it.

        Parameters
        ----------
        model : Analyzer, or Pipeline that ends in ConvolutiveSCSpeakerClassifier
        recording : path, file object, array or Recording
        ax : matplotlib Axes, optional

        Returns
        -------
        SpeakerActivityDisplay
        """
        if isinstance(model, Pipeline):
            features = model[:-1].transform([recording])
            return cls(model[-1].speaker_activity(features)[0], features[0].times, model.classes_).plot(ax)
        (inspection,) = model.inspect([recording])
        return cls(inspection.activity, inspection.times, model.classes_).plot(ax)

    def plot(self, ax: Any = None, *, most: int = 12) -> Self:
        """Draw the `most` active speakers.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        most : int, default=12

        Returns
        -------
        self
        """
        ax = self._prepare_axes(ax)
        activity = _downsample_frames(self.activity)
        speaker_indices = np.sort(np.argsort(-activity.sum(axis=0), kind="stable")[:most])
        extent = (0, self.times[-1] + self.times[0], len(speaker_indices) - 0.5, -0.5)
        image = ax.imshow(
            activity[:, speaker_indices].T, aspect="auto", cmap="Blues", extent=extent, vmin=0, interpolation="nearest"
        )
        ax.set_yticks(
            range(len(speaker_indices)), [escape_unprintable(self.speakers[i]) for i in speaker_indices], **_PLAIN_TEXT
        )
        ax.set_xlabel("Time (s)")
        self.figure_.colorbar(image, ax=ax, label="Activity")
        return self


class AtomsDisplay(_Display):
    """Atoms of a dictionary: patches side by side, or single frames as the columns of one image.

    Parameters
    ----------
    atoms : array of shape (n_atoms, patch_frames, n_bands)
    frequencies : array of shape (n_bands,), optional
    title : str, optional
    """

    size = (10, 3.5)

    def __init__(self, atoms: np.ndarray, frequencies: np.ndarray | None = None, title: str = "Atoms") -> None:
        self.atoms = atoms
        self.frequencies = frequencies
        self.title = title

    @classmethod
    def from_estimator(cls, model: Any, speaker: Any = None, *, ax: Any = None) -> Self:
        """Draw a speaker's atoms.

        Parameters
        ----------
        model : TSWSpeakerClassifier or ConvolutiveSCSpeakerClassifier, or its Pipeline
        speaker : label, optional
            By default the first.
        ax : matplotlib Axes, optional

        Returns
        -------
        AtomsDisplay
        """
        classifier = model[-1] if isinstance(model, Pipeline) else model
        speaker = classifier.classes_[0] if speaker is None else speaker
        title = f"Atoms of {escape_unprintable(speaker)}"
        return cls(classifier.speaker_atoms(speaker), classifier.frequencies_, title).plot(ax)

    def plot(self, ax: Any = None, *, n_atoms: int | None = None) -> Self:
        """Draw an even sample of `n_atoms`: by default 16 patches, or 150 frames.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        n_atoms : int, optional

        Returns
        -------
        self
        """
        ax = self._prepare_axes(ax)
        is_patch = self.atoms.shape[1] > 1
        count = n_atoms or (16 if is_patch else 150)
        sampled_atoms = self.atoms[np.unique(np.linspace(0, len(self.atoms) - 1, count).astype(int))]
        levels = 20 * np.log10(sampled_atoms / sampled_atoms.max(axis=(1, 2), keepdims=True) + 1e-6)
        padded = np.pad(levels, ((0, 0), (0, int(is_patch)), (0, 0)), constant_values=np.nan)
        image = padded.reshape(-1, levels.shape[2]).T
        extent = 0.5, len(sampled_atoms) + 0.5, -0.5, len(image) - 0.5
        colormap = _import_matplotlib("").colormaps["magma"].with_extremes(bad="white")
        artist = ax.imshow(
            image,
            origin="lower",
            aspect="auto",
            cmap=colormap,
            extent=extent,
            vmin=np.quantile(levels, 0.03),
            interpolation="nearest",
        )
        _set_frequency_ticks(ax, self.frequencies, (300, 1000, 2000, 4000, 7000))
        ax.set_xlabel("Atom")
        ax.set_title(self.title, loc="left", **_PLAIN_TEXT)
        self.figure_.colorbar(artist, ax=ax, label="Level (dB)")
        return self


class AccuracyDisplay(_Display):
    """Accuracy against SNR.

    Parameters
    ----------
    snrs : sequence of float
    curves : mapping from a name to the percentage at each SNR
    """

    def __init__(self, snrs: Sequence[float], curves: Mapping[str, Sequence[float]]) -> None:
        self.snrs = snrs
        self.curves = curves

    @classmethod
    def from_results(cls, rows: Sequence[Mapping[str, float]], *, ax: Any = None) -> Self:
        """From the rows of `tuning.evaluate`.

        Parameters
        ----------
        rows : sequence of dict
        ax : matplotlib Axes, optional

        Returns
        -------
        AccuracyDisplay
        """
        names = {"Best match right": "accuracy", "Named rightly": "accepted", "Named wrongly": "misnamed"}
        curves = {name: [row[key] for row in rows] for name, key in names.items()}
        return cls([row["snr"] for row in rows], curves).plot(ax)

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any, y: Any, noise: Any, *, snrs: Sequence[float] = (-10, -5, 0, 5, 10, 20), ax: Any = None
    ) -> Self:
        """Score a fitted model on clean recordings that were not used in `fit`, mixed with the bank `noise`.

        Parameters
        ----------
        model : fitted estimator of audio
        X : sequence of n_recordings
        y : array-like of shape (n_recordings,)
        noise : SourceBank
        snrs : sequence of float
            In decibels.
        ax : matplotlib Axes, optional

        Returns
        -------
        AccuracyDisplay
        """
        from .tuning import NoisyScorer

        return cls(snrs, {"Accuracy": [100 * NoisyScorer(noise, [snr])(model, X, y) for snr in snrs]}).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        self
        """
        ax = self._prepare_axes(ax)
        order = np.argsort(self.snrs)
        lines = [
            ax.plot(np.take(self.snrs, order), np.take(values, order), marker="o")[0] for values in self.curves.values()
        ]
        for text in ax.legend(lines, map(escape_unprintable, self.curves)).get_texts():
            text.set_parse_math(False)
        ax.set(xlabel="SNR (dB)", ylabel="Trials (%)", ylim=(-3, 103))
        ax.grid(alpha=0.3)
        return self
