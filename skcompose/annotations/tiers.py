"""The rules that find the speakers in the tiers of a TextGrid, an ELAN file or a Praat table.

docs/labels.md states these rules and word lists in full. The lists and thresholds were set by hand.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..audio.mixing import spans_to_mask
from .entries import UNENROLLED_LABEL, Entry, blank_missing_value, casefold_label, split_words

# A tier with one of these names holds speakers' names as its labels.
_GENERIC_TIER_NAME = re.compile(
    r"|(speaker|talker|turn|label|segment|name|silence)s?|speaker(id|name|label)|spk|who|sprecher|locuteur|hablante"
    r"|diari[sz]ation|default|tier\d*"
)
# A tier whose name contains one of these words describes speech, or something else, but does not name a speaker.
_TRANSCRIPT_WORD = re.compile(r"(word|phone|phoneme|syllable|sentence|utterance|text|transcript|transcription)s?")
_NON_SPEECH_WORD = re.compile(r"(comment|note|remark|gesture|gaze|noise|event|music|translation|topic)s?|gloss(es)?")

_PAUSE_LABELS = {"", "silent", "silence", "pause", "<p:>", "<sil>", "#", "_", "-"}
_PAUSE_ABBREVIATIONS = {"sp", "sil"}  # These may also be a speaker's initials or name.
_SPEECH_LABELS = {"speech", "sounding", "x", "xxx"}
MAX_NAME_WORDS = 3  # A longer label is a transcript.
MAX_OVERLAP_FRACTION = 0.8  # Tiers of words and phones overlap more than this, and two speakers overlap less.


class Tier(NamedTuple):
    """A tier, whose entries have their labels in the `speaker` field."""

    identifier: str
    participant: str  # Only ELAN has one.
    entries: list[Entry]

    @property
    def speaker(self) -> str:
        return self.participant or self.identifier

    @property
    def labels(self) -> set[str]:
        return {casefold_label(entry.speaker) for entry in self.entries}

    @property
    def is_generic(self) -> bool:
        return bool(_GENERIC_TIER_NAME.fullmatch("".join(split_words(self.identifier))))

    def has_word(self, *patterns: re.Pattern[str]) -> bool:
        return any(pattern.fullmatch(word) for word in split_words(self.identifier) for pattern in patterns)


class TierOptions(NamedTuple):
    """The `tier` and `names_from` parameters of `read_spans`."""

    tier: str | Sequence[str] | None = None
    names_from: str | None = None


def assign_tier_speakers(path: Path, tiers: list[Tier], options: TierOptions) -> list[Entry]:
    """Return the speech intervals of `tiers`, each with its speaker."""
    if options.names_from not in (None, "tier", "text"):
        raise ValueError(f"names_from must be 'tier', 'text' or None; got {options.names_from!r}.")
    if options.tier:
        tiers = _select_tiers(path, tiers, [options.tier] if isinstance(options.tier, str) else options.tier)
    tiers = [tier._replace(entries=list(filter(_is_labeled_interval, tier.entries))) for tier in tiers]
    tiers = [tier for tier in tiers if tier.entries]
    names_from = options.names_from
    if all(tier.labels == {casefold_label(tier.speaker)} for tier in tiers):  # As in the exports.
        names_from = "tier"
    elif names_from != "tier" and (name_tier := _find_name_tier(tiers, names_from)):
        if name_tier.labels <= _SPEECH_LABELS and not names_from:  # Voice activity, without speakers.
            return [entry._replace(speaker="") for entry in name_tier.entries]
        tiers, names_from = [name_tier], "text"
    elif cause := _find_ambiguity(tiers, bool(options.tier), names_from):
        raise ValueError(f"{path} has the tiers {_format_tiers(tiers)}, and {cause}.")
    if names_from == "text":
        entries = [entry for tier in tiers for entry in tier.entries if entry.speaker.strip() != "sil"]
        return [entry._replace(speaker=blank_missing_value(entry.speaker)) for entry in entries]
    return [
        entry._replace(speaker=tier.speaker)
        for tier in tiers
        for entry in tier.entries
        if casefold_label(entry.speaker) not in _PAUSE_ABBREVIATIONS - {casefold_label(tier.speaker)}
    ]


def _is_labeled_interval(entry: Entry) -> bool:
    return entry.start != entry.end and casefold_label(entry.speaker) not in _PAUSE_LABELS


def _format_tiers(tiers: list[Tier]) -> str:
    return ", ".join(repr(tier.identifier) + f" (of {tier.participant!r})" * bool(tier.participant) for tier in tiers)


def _select_tiers(path: Path, tiers: list[Tier], names: Sequence[str]) -> list[Tier]:
    """Select for each name the tiers with that identifier, or else the one tier of that participant."""
    indices = set()
    for name in names:
        key = casefold_label(name)
        matches = [index for index, tier in enumerate(tiers) if casefold_label(tier.identifier) == key]
        if not matches:
            matches = [index for index, tier in enumerate(tiers) if casefold_label(tier.participant) == key]
            if len(matches) != 1:
                problem = "several tiers of the participant" if matches else "no tier"
                raise ValueError(f"{path} has {problem} {name!r}. Give --tier one of {_format_tiers(tiers)}.")
        indices.update(matches)
    return [tiers[index] for index in sorted(indices)]


def _has_transcript(tier: Tier) -> bool:
    return any(len(label.split()) > MAX_NAME_WORDS for label in tier.labels)


def _find_name_tier(tiers: list[Tier], names_from: str | None) -> Tier | None:
    """Return the one tier whose labels are speakers' names, if no other tier can belong to a speaker."""
    generic = [tier for tier in tiers if tier.is_generic]
    if names_from == "text":
        return generic[0] if len(generic) == 1 else None
    candidates = [tier for tier in tiers if not tier.has_word(_TRANSCRIPT_WORD, _NON_SPEECH_WORD)]
    if len(generic) == 1 and candidates == generic and not (generic[0].participant or _has_transcript(generic[0])):
        return generic[0]
    return None


def _find_ambiguity(tiers: list[Tier], is_selected: bool, names_from: str | None) -> str | None:
    """Return why the tiers cannot be read as the speakers' speech, and the remedy, or None if they can."""
    if len(tiers) > 1 and not is_selected and (cause := _find_extra_tier(tiers, names_from)):
        return f"{cause}. Choose the tiers to read with --tier, once for each"
    if names_from:
        return None
    if len(tiers) == 1 and not tiers[0].participant:
        (tier,) = tiers
        may_hold_names = not _has_transcript(tier) and len(tier.labels) > 1
        is_speaker = tier.labels <= _SPEECH_LABELS or (is_selected and not may_hold_names)
        is_ambiguous = not is_speaker or tier.is_generic or tier.has_word(_TRANSCRIPT_WORD, _NON_SPEECH_WORD)
    else:
        is_ambiguous = any(tier.is_generic and not tier.participant for tier in tiers)
        is_ambiguous |= not is_selected and tiers[0].has_word(_NON_SPEECH_WORD)
    if is_ambiguous:
        return "the speakers may be the tiers or their labels. Pass --names-from tier or --names-from text"
    return None


def _find_extra_tier(tiers: list[Tier], names_from: str | None) -> str | None:
    """Return the evidence that one of several tiers is not a speaker's speech, or None."""
    for tier in tiers:
        is_description = not tier.participant and (tier.has_word(_TRANSCRIPT_WORD) or tier.is_generic)
        if tier.has_word(_NON_SPEECH_WORD) or (is_description and not names_from):
            return f"{tier.identifier!r} may not be a speaker's speech"
    participants = [casefold_label(tier.participant) for tier in tiers if tier.participant]
    if len(set(participants)) < len(participants):
        return "a participant has several tiers"
    if names_from:
        return None
    if 0 < len(participants) < len(tiers):
        return "only some have a participant"
    names = [tier.identifier for tier in tiers if not UNENROLLED_LABEL.fullmatch(tier.identifier)]
    if not participants and len(set(map(str.islower, names))) > 1:
        return "those in lowercase may not be speakers"
    spans = [np.array([(entry.start, entry.end) for entry in tier.entries]) for tier in tiers]
    edges = np.unique(np.concatenate(spans))
    activity = np.array([spans_to_mask((edges[1:] + edges[:-1]) / 2, tier_spans) for tier_spans in spans])
    durations = max(activity * np.diff(edges), key=np.sum)  # Of the tier with the most labeled time.
    if durations @ (activity.sum(axis=0) > 1) > MAX_OVERLAP_FRACTION * durations.sum():
        return "they label the same speech"
    return None
