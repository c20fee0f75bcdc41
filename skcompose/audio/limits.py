"""The limits on recordings, as docs/inputs.md states them."""

from __future__ import annotations

from .recording import Recording

# Set by hand, to cover what recorders write and to bound the time and memory of one recording.
MAX_HOURS = 24
MAX_CHANNELS = 64
MAX_PIPE_BYTES = 32 << 30  # A pipe is copied to a temporary file.
MIN_RATE_HZ = 4_000
MAX_RATE_HZ = 384_000
MAX_AMPLITUDE = 1e12  # The power spectrum of larger samples would overflow float32.


def check_limits(recording: Recording, *, rate: float = MIN_RATE_HZ, channels: int = 1, seconds: float = 0) -> None:
    """Raise an `AudioError` if the sample rate, the channel count or the duration is outside its limits."""
    if not MIN_RATE_HZ <= rate <= MAX_RATE_HZ:
        limits = f"{MIN_RATE_HZ} to {MAX_RATE_HZ} Hz"
        raise recording.error(f"its sample rate of {rate:g} Hz is outside the limits of {limits}")
    if channels > MAX_CHANNELS:
        raise recording.error(f"its {channels} channels exceed the limit of {MAX_CHANNELS}")
    if seconds > MAX_HOURS * 3600:
        raise recording.error(f"it is longer than the limit of {MAX_HOURS} hours")
