"""ELAN annotation files."""

from __future__ import annotations

from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from .entries import Entry, casefold_label
from .tiers import Tier


def _get_origin_ms(path: Path, media: list[dict[str, str]], recording: Path | None) -> int:
    """Return the time in `recording` at which the annotations' clock starts: the TIME_ORIGIN of its linked file."""
    origins = [
        (PureWindowsPath(casefold_label(unquote(item.get("MEDIA_URL", "")))), int(item.get("TIME_ORIGIN", 0)))
        for item in media
    ]
    target = PureWindowsPath(casefold_label(recording.name) if recording else "")
    candidates = (
        {origin for url, origin in origins if url.name == target.name}
        or {origin for url, origin in origins if url.stem == target.stem}
        or {origin for _, origin in origins}
    )
    if len(candidates) > 1:
        listing = ", ".join(f"{url.name} at {origin} ms" for url, origin in origins)
        raise ValueError(f"{path} links media with different TIME_ORIGIN values ({listing}). Use one as the recording.")
    return max(candidates, default=0)


def read_elan(path: Path, recording: Path | None) -> list[Tier]:
    """Read the tiers that have no parent tier, with times relative to the start of `recording`."""
    from pympi import Eaf

    try:
        document = Eaf(str(path.absolute()), suppress_version_warning=True)
    except Exception as error:  # pympi raises the base class.
        raise ValueError(f"{path} is not a complete ELAN file ({error.__context__ or error}).") from error
    origin_ms = _get_origin_ms(path, document.media_descriptors, recording)
    tiers = []
    for identifier, (aligned_annotations, _, attributes, _) in document.tiers.items():
        if attributes.get("PARENT_REF"):
            continue
        tiers.append(Tier(identifier, attributes.get("PARTICIPANT", "").strip(), []))
        for *slots, text, _ in aligned_annotations.values():
            times_ms = [document.timeslots.get(slot) for slot in slots]
            if None in times_ms:
                raise ValueError(f"{path}, tier {identifier!r}: the annotation {text!r} is not aligned to a time.")
            start, end = ((time_ms + origin_ms) / 1000 for time_ms in times_ms)
            tiers[-1].entries.append(Entry(f"{path}, tier {identifier!r} at {start:g} s", "", text, start, end))
    return tiers
