"""Files that FFmpeg, SoX and libsndfile write without an error are read whole, and truncated files are refused."""

import io
import shutil
import subprocess

import av
import numpy as np
import pytest
import soundfile as sf

import skcompose as sk
from skcompose.audio import decode, limits, load

pytestmark = pytest.mark.filterwarnings("error::skcompose.AudioWarning")

RATE = 16000
SPEECH = sk.datasets.Voice.numbered(0).speak(9, pauses=False)
CODECS = {  # By FFmpeg's name of the container.
    "aiff": "pcm_s16be",
    "asf": "wmav2",
    "au": "pcm_s16be",
    "avi": "pcm_s16le",
    "caf": "pcm_s16le",
    "flac": "flac",
    "flv": "aac",
    "matroska": "flac",
    "mp3": "libmp3lame",
    "oga": "flac",
    "ogg": "libvorbis",
    "opus": "libopus",
    "w64": "pcm_s16le",
    "wav": "pcm_s16le",
    "webm": "libopus",
    "wv": "wavpack",
}


def run_tool(*arguments, **options):
    if shutil.which(arguments[0]) is None:
        pytest.skip(f"{arguments[0]} is not installed")
    return subprocess.run(arguments, check=True, capture_output=True, **options).stdout


@pytest.fixture(scope="module", params=CODECS)
def outputs(request, tmp_path_factory):
    """The directory into which FFmpeg has written a tagged file, parts of it, and the output to a pipe."""
    directory = tmp_path_factory.mktemp(container := request.param)
    sf.write(directory / "source.wav", SPEECH, RATE)
    encode = f"-c:a {CODECS[container]} -f {container}"
    segment = f"-map 0 -f segment -segment_format {container} -segment_time 4"
    for arguments in (
        f"-i source.wav -metadata title=data_OggS_RIFF {encode} whole -c:a {CODECS[container]} {segment} encoded%d",
        f"-i whole -t 6 -c copy -f {container} head -c copy {segment} copied%d -t 30 -c copy -f {container} -",
    ):
        piped = run_tool("ffmpeg", "-nostdin", *arguments.split(), cwd=directory)
    (directory / "piped").write_bytes(piped)
    return directory


@pytest.mark.parametrize("name", ["whole", "piped", "head", "encoded1", "copied1"])
def test_ffmpeg_output_has_its_duration_and_content(outputs, name):
    start, end = {"head": (0, 6), "encoded1": (4, 8), "copied1": (4, 8)}.get(name, (0, 9))
    if outputs.name.startswith("wv") and name == "head":
        end = 8  # A stream copy keeps whole blocks, which last 4 s.
    samples = load(outputs / name)
    assert len(samples) / RATE == pytest.approx(end - start, abs=0.2)
    probe = SPEECH[(start + 2) * RATE :][: RATE // 4]
    correlation = np.correlate(samples[7 * RATE // 4 : 10 * RATE // 4], probe)
    assert correlation.max() > 0.7 * probe @ probe


@pytest.mark.parametrize("fraction", [0.4, 0.6, 0.8])
def test_truncated_ffmpeg_output_is_refused(outputs, fraction):
    content = (outputs / "whole").read_bytes()
    with pytest.raises(sk.AudioError, match="truncated"):
        load(io.BytesIO(content[: round(fraction * len(content))]))


@pytest.mark.parametrize("file_type", ["wav", "aiff", "aifc", "au", "caf", "w64", "flac", "sph"])
def test_sox_output_to_a_pipe_is_exact(file_type):
    pcm = (SPEECH * 2**15).astype("<i2")
    content = run_tool(*f"sox -t raw -r {RATE} -e signed -b 16 -L -c 1 - -t {file_type} -".split(), input=pcm.tobytes())
    np.testing.assert_array_equal(load(io.BytesIO(content)), pcm / 2**15)


def test_gsm_in_aiff_is_read_although_ffmpeg_miscounts_its_duration():
    sf.write(file := io.BytesIO(), SPEECH, RATE, "GSM610", format="AIFF")
    np.testing.assert_allclose(load(file), sf.read(io.BytesIO(file.getvalue()))[0], atol=1e-4)


@pytest.mark.parametrize("options", [{"endian": "BIG"}, {"subtype": "NMS_ADPCM_16"}])
def test_wav_that_ffmpeg_would_misread_is_refused(options):
    sf.write(file := io.BytesIO(), SPEECH, RATE, format="WAV", **options)
    with pytest.raises(sk.AudioError, match="not supported"):
        load(file)


def test_duration_limit_applies_to_the_audio_and_not_to_the_header(monkeypatch):
    sf.write(file := io.BytesIO(), SPEECH, RATE, format="FLAC")
    with av.open(io.BytesIO(content := file.getvalue())) as container:
        offsets = [packet.pos for packet in container.demux() if packet.size and packet.pts >= 3 * RATE]
    for module in (limits, decode):
        monkeypatch.setattr(module, "MAX_HOURS", 5 / 3600)
    assert len(load(io.BytesIO(content[: offsets[0]]))) / RATE == pytest.approx(3, abs=0.3)
    with pytest.raises(sk.AudioError, match="longer than the limit"):
        next(decode.decode_file(sk.Recording(file)))  # Before any audio is decoded.


def test_lost_second_ogg_page_is_a_gap():
    sf.write(file := io.BytesIO(), SPEECH, RATE, format="OGG")
    pages = file.getvalue().split(b"OggS")
    del pages[4]  # After the empty prefix, two header pages and the first audio page.
    with pytest.warns(sk.AudioWarning, match="damaged or missing"):
        assert len(load(io.BytesIO(b"OggS".join(pages)))) / RATE == pytest.approx(9, abs=0.1)
