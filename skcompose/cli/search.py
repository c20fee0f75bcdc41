"""Restricting the results of an analysis to the speaker that ``--speaker`` names."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from ..analysis import Inspection, Report
from ..audio.mixing import spans_to_mask


def filter_report(report: Report, talker: str) -> Report | None:
    """Return a report in which every field describes the turns of `talker`, or None if there are no such turns.

    The confidence is that of the most confident turn. The SNR is the mean of the turns' power ratios, weighted by
    their speech duration, which is the segmental SNR under stationary noise.
    """
    turns = [turn for turn in report.turns if turn.talker == talker]
    if not turns:
        return None
    if turns[0].speaker is None and report.best_match is not None:
        # An unenrolled speaker's turns hold the probability of the nearest enrolled one, which is not reported here.
        turns = [replace(turn, confidence=1 - turn.confidence) for turn in turns]
    speech = np.reshape(report.segments, (-1, 2))
    segments = []
    durations = []
    noise_seconds: dict[Any, float] = defaultdict(float)
    for turn in turns:
        overlapping = speech[(speech[:, 1] > turn.start) & (speech[:, 0] < turn.end)].clip(turn.start, turn.end)
        segments += [(start, end) for start, end in overlapping.tolist()]
        durations.append(float(np.diff(overlapping).sum()))
        noise_seconds[turn.noise] += durations[-1]
    power_ratios = 10 ** (np.array([turn.snr for turn in turns]) / 10)
    weights = np.where(np.isnan(power_ratios), 0, durations)
    return replace(
        report,
        best_match=turns[0].speaker,
        speaker=turns[0].speaker,
        confidence=max(turn.confidence for turn in turns),
        noise=max(noise_seconds, key=noise_seconds.__getitem__),
        snr=10 * math.log10(np.nansum(weights * power_ratios) / weights.sum()) if weights.any() else math.nan,
        segments=segments,
        speakers=[turns[0].speaker],
        turns=turns,
        speech_seconds=round(sum(durations), 4),
        n_speakers=1,
    )


def filter_inspection(inspection: Inspection, report: Report) -> Inspection:
    """Return `inspection` with a restricted `report`, and without a frame SNR outside that report's segments."""
    is_speech = spans_to_mask(inspection.times, report.segments)
    return inspection._replace(report=report, frame_snr=np.where(is_speech, inspection.frame_snr, -np.inf))
