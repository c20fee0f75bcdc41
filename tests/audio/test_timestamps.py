"""Decoded samples lie at the times that a media player shows."""

from fractions import Fraction

import av
import numpy as np
import pytest

import skcompose as sk
from skcompose.audio import load

RATE = 16000
BEEP_START_SECONDS = [1, 7]
TIME = np.arange(8 * RATE) / RATE
SAMPLES = 0.5 * np.sin(2 * np.pi * 500 * TIME) * np.isin(np.floor(2 * TIME) / 2, BEEP_START_SECONDS)
SAMPLES = (SAMPLES + np.random.default_rng(0).normal(0, 0.01, len(TIME))).astype(np.float32)
CODECS = {
    "mp4": "aac",
    "mkv": "flac",
    "ts": "mp2",
    "ogg": "libopus",
    "mp3": "libmp3lame",
    "flac": "flac",
    "wma": "wmav2",
}


def write_file(path, *, start=0.0, video=0, gap=(0, 0), tracks=(SAMPLES,), default=0, rate=RATE):
    with av.open(str(path), "w") as container:
        if video:
            video_stream = container.add_stream("mpeg2video", rate=5, width=32, height=32)
        streams = [container.add_stream(CODECS[path.suffix[1:]], rate=rate, layout="mono") for _ in tracks]
        for number, stream in enumerate(streams):
            stream.codec_context.bit_rate = 48000
            stream.disposition = av.stream.Disposition.default.value * (number == default)
        packets = []
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), round(start * RATE)
            packets += [
                p for p in stream.encode(frame) + stream.encode(None) if not gap[0] < get_decode_time(p) < gap[1]
            ]
        for number in range(5 * video):
            video_frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            video_frame.pts = number
            packets += video_stream.encode(video_frame)
        container.mux(sorted(packets + (video_stream.encode(None) if video else []), key=get_decode_time))
    return path


def get_decode_time(packet):
    return (packet.dts or 0) * packet.time_base


def find_beeps(source):
    samples = load(source)
    is_loud = np.abs(samples[: len(samples) // 160 * 160].reshape(-1, 160)).max(axis=1) > 0.3
    return (np.flatnonzero(np.diff(is_loud.astype(int), prepend=0) > 0) / 100).tolist()


def get_missing_spans(path):
    with pytest.warns(sk.AudioWarning, match=f"{path.name}: .* damaged or missing"):
        return sk.SpeechFinder().analyze([path])[0].missing


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.filterwarnings("error::skcompose.AudioWarning")
def test_delayed_audio_track_keeps_its_offset(suffix, tmp_path):
    assert find_beeps(write_file(tmp_path / f"late.{suffix}", start=5, video=15)) == pytest.approx([6, 12], abs=0.05)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "ogg"])
def test_container_start_time_becomes_zero(suffix, tmp_path):
    assert find_beeps(write_file(tmp_path / f"offset.{suffix}", start=90000)) == pytest.approx(
        BEEP_START_SECONDS, abs=0.1
    )


@pytest.mark.parametrize("suffix", ["mkv", "ts"])
@pytest.mark.filterwarnings("ignore::skcompose.AudioWarning")
def test_packet_gap_preserves_timestamps(suffix, tmp_path):
    path = write_file(tmp_path / f"gap.{suffix}", gap=(3, 5))
    assert find_beeps(path) == pytest.approx(BEEP_START_SECONDS, abs=0.05)
    np.testing.assert_allclose(get_missing_spans(path), [(3, 5)], atol=0.3)


@pytest.mark.parametrize(
    ("suffix", "overwritten"), [("mp3", 0), ("mp3", 2000), ("flac", 2000), ("mp4", 2000), ("ogg", 2000), ("wma", 2000)]
)
@pytest.mark.filterwarnings("ignore::skcompose.AudioWarning")
def test_corruption_preserves_timestamps_and_is_reported(suffix, overwritten, tmp_path):
    path = write_file(tmp_path / f"damaged.{suffix}")
    expected = find_beeps(path)
    whole, middle = path.read_bytes(), path.stat().st_size // 2
    path.write_bytes(whole[:middle] + np.random.default_rng(1).bytes(2000) + whole[middle + overwritten :])
    assert [time for time in find_beeps(path) if not 3 < time < 5.5] == pytest.approx(expected, abs=0.05)
    assert all(2.9 < start <= end < 6.1 for start, end in get_missing_spans(path))


@pytest.mark.parametrize(("suffix", "rate"), [("mp3", 16000), ("mp3", 44100), ("ogg", 16000), ("ts", 16000)])
@pytest.mark.filterwarnings("ignore::skcompose.AudioWarning")
def test_concatenated_files_are_decoded_in_sequence(suffix, rate, tmp_path):
    first, second = write_file(tmp_path / f"a.{suffix}"), write_file(tmp_path / f"b.{suffix}", rate=rate)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert find_beeps(first) == pytest.approx([1, 7, 9, 15], abs=0.2)


@pytest.mark.filterwarnings("error::skcompose.AudioWarning")
def test_trailing_id3_tag_is_not_reported_as_corruption(tmp_path):
    path = write_file(tmp_path / "tagged.mp3")
    expected = load(path)
    path.write_bytes(path.read_bytes() + b"TAG" + b"title".ljust(125, b"\0"))
    np.testing.assert_array_equal(load(path), expected)


@pytest.mark.parametrize(("suffix", "video"), [("mkv", 0), ("mkv", 12), ("wma", 0)])
def test_truncated_container_is_refused(suffix, video, tmp_path):
    path = write_file(tmp_path / f"half.{suffix}", video=video)
    assert find_beeps(path) == pytest.approx(BEEP_START_SECONDS, abs=0.1)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(sk.AudioError, match="truncated"):
        load(path)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_track_parameter_overrides_the_default_track(suffix, tmp_path):
    path = write_file(tmp_path / f"two.{suffix}", tracks=[np.roll(SAMPLES, -RATE // 2), SAMPLES], default=1)
    with pytest.warns(sk.AudioWarning, match="2 audio tracks. Track 2 is read"):
        assert find_beeps(path) == pytest.approx(BEEP_START_SECONDS, abs=0.1)
    assert find_beeps(sk.Recording(path, track=1)) == pytest.approx([0.5, 6.5], abs=0.1)
    with pytest.raises(sk.AudioError, match="no audio track 3"):
        load(sk.Recording(path, track=3))
