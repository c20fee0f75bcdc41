"""What an analysis says about a recording."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Turn:
    """One talker's turn. Turns overlap where talkers do, and include their short pauses.

    Attributes
    ----------
    start, end : float
        In seconds.
    speaker : label or None
        None is a stranger.
    confidence : float
        The probability that the enrolled speaker most like this talker speaks this turn. From a `Diarizer`,
        that `talker` does.
    snr : float
        In decibels.
    noise : label or None
    talker : str or None
        Unique to a talker within one recording: their label as text, or ``stranger-1`` and so on.
        None from a `SpeechFinder`, which tells nobody apart.
    channel : int or None
        The channel that holds the turn, counted from 1. None unless ``channels="separate"``.
    """

    __module__ = "skcompose"

    start: float
    end: float
    speaker: Any
    confidence: float
    snr: float
    noise: Any
    talker: str | None = None
    channel: int | None = None


@dataclass(frozen=True)
class Report:
    """The analysis of one recording. ``pandas.DataFrame(reports)`` makes a table of several.

    Attributes
    ----------
    file : str
        The recording's path, or else its name.
    best_match : label
        The enrolled speaker most like the main talker, who is the one that talks the most.
        None only when nobody is enrolled.
    speaker : label or None
        `best_match`, or None for a stranger or no speech.
    confidence : float
        The probability that `best_match` is the main talker.
    noise : label or None
        The main background. None if it is unlike any in the bank.
    snr : float
        In decibels, inside the segments. NaN without speech.
    segments : list of (start, end)
        Where anyone speaks, in seconds.
    speakers : list
        Everyone who talks, in order of first turn. None stands for all strangers, whom `talkers` tells apart.
    turns : list of Turn
    duration : float
        The seconds analysed: all but a last part shorter than 15 ms.
    missing : list of (start, end)
        The seconds that a file has lost to damage or to a gap in its packets. They count as silence.
    speech_seconds : float
        The length of the segments.
    n_speakers : int or None
        How many talk. None if there is speech whose talkers were not told apart.
    """

    __module__ = "skcompose"

    file: str
    best_match: Any
    speaker: Any
    confidence: float
    noise: Any
    snr: float
    segments: list[tuple[float, float]]
    speakers: list[Any]
    turns: list[Turn] = field(repr=False)
    duration: float
    missing: list[tuple[float, float]] = field(default_factory=list, repr=False)
    speech_seconds: float = field(default=None, repr=False)  # type: ignore[assignment]
    n_speakers: int | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        """The last two fields follow from the others. They are fields so that a table of reports has them."""
        if self.speech_seconds is None:
            object.__setattr__(self, "speech_seconds", round(sum(end - start for start, end in self.segments), 4))
            count = len(self.talkers) or sum(speaker is not None for speaker in self.speakers)
            object.__setattr__(self, "n_speakers", count if count or not self.segments else None)

    @property
    def talkers(self) -> list[str]:
        """Each `Turn.talker`, in order of first turn."""
        return list(dict.fromkeys(turn.talker for turn in self.turns if turn.talker is not None))
