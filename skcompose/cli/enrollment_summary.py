"""What `fit` and `enroll` print about the labeled recordings that they read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..analysis.analyzer import Analyzer
from ..audio import Recording
from ..speaker.mislabels import find_mislabeled_clips
from .terminal import format_count, print_stderr

MIN_SPEECH_SECONDS = 5.0  # Per speaker. docs/results.md shows the accuracy with less.
MAX_NOTE_COUNT = 20  # Of each kind. Set by hand.


def _describe_spans(recordings: Sequence[Recording]) -> str:
    """Return the number and duration of the labeled spans. A file without times counts as one span."""
    durations = [end - start for recording in recordings for start, end in recording.speech or ()]
    whole_file_count = sum(recording.speech is None for recording in recordings)
    parts = [f"{sum(durations):.1f} s labeled"] if durations else []
    parts += [format_count(whole_file_count, "whole file")] if whole_file_count else []
    return f"{format_count(len(durations) + whole_file_count, 'span')} ({' and '.join(parts)})"


def print_enrollment_summary(analyzer: Analyzer, recordings: Sequence[Recording], speakers: Sequence[Any]) -> None:
    """Print each speaker's spans and seconds, then notes on too little speech and on likely label errors."""
    recordings_by_speaker = defaultdict(list)
    for recording, speaker in zip(recordings, speakers, strict=True):
        recordings_by_speaker[speaker].append(recording)
    duration_notes = []
    for speaker, seconds in zip(analyzer.classes_.tolist(), analyzer.speech_seconds_, strict=True):
        if speaker in recordings_by_speaker:
            spans = _describe_spans(recordings_by_speaker[speaker])
            print_stderr(f"{speaker}: {spans}; the model has {seconds:.1f} s of their speech.")
            if seconds < MIN_SPEECH_SECONDS:
                duration_notes.append(
                    f"{speaker} has only {seconds:.1f} s of speech, and may often be rejected. Give 10 s or more."
                )
    label_notes = [
        f"{recording.name}{'' if span is None else f' at {span[0]:.1f}-{span[1]:.1f} s'} is labeled {label}, "
        f"but sounds more like {other}."
        for recording, span, label, other in find_mislabeled_clips(
            recordings, speakers, analyzer._filterbank, analyzer.n_jobs
        )
    ]
    for notes in (duration_notes, label_notes):
        for note in notes[:MAX_NOTE_COUNT]:
            print_stderr(f"Note: {note}")
        if len(notes) > MAX_NOTE_COUNT:
            print_stderr(f"Note: {len(notes) - MAX_NOTE_COUNT} more notes of this kind are omitted.")
