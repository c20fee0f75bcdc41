"""Voice activity detection: the speech probability and the ratio mask of each frame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._parallel import iter_parallel, peek_items
from ..features.band_power import BandPower, MaskedPower, iter_windows
from ..neural.speech import CONTEXT_FRAMES, FRONT_END, can_detect_speech, predict_speech
from .levels import detect_by_level

_WINDOW_FRAMES = 4096  # About one minute per network call. Set by hand, to bound memory.


def _detect_window(window_and_center: tuple[BandPower, slice]) -> MaskedPower:
    window, center = window_and_center
    if can_detect_speech(window.filterbank) and len(window):
        return window.add_mask(*predict_speech(window.power, window.filterbank)).select_frames(center)
    return detect_by_level(window).select_frames(center)


def iter_vad(blocks: Iterable[BandPower], n_jobs: int | None = 1) -> Iterator[MaskedPower]:
    """Run the speech network on the blocks of one recording. The result equals that of a single call on all frames.

    Features with too few bands for the network are classified by level.
    """
    (first_block,), blocks = peek_items(blocks)
    ratio = FRONT_END.hop / first_block.filterbank.hop_seconds
    windows = iter_windows(blocks, max(round(_WINDOW_FRAMES * ratio), 1), round(CONTEXT_FRAMES * ratio))
    return iter_parallel(_detect_window, windows, n_jobs, local=True)


def run_vad(frames: BandPower) -> MaskedPower:
    """Apply `iter_vad` to one block of any length."""
    return MaskedPower.from_parts(list(iter_vad([frames])))
