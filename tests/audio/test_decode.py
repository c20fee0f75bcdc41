import io
import os
import threading

import numpy as np
import pytest
import soundfile as sf

import skcompose as sk
from skcompose.audio import load
from skcompose.audio.encode import open_audio_writer

SPEECH = sk.datasets.Voice.numbered(0).speak(4)


def encode_speech(format, subtype=None):
    sf.write(file := io.BytesIO(), SPEECH, 16000, subtype, format=format)
    return file.getvalue()


@pytest.mark.parametrize("format", ["WAV", "RF64", "W64", "FLAC", "OGG", "MP3", "AIFF", "NIST", "AU", "CAF"])
def test_complete_file_is_read_and_truncated_file_is_refused(format):
    whole = encode_speech(format)
    samples = load(io.BytesIO(whole))
    assert np.corrcoef(samples[: len(SPEECH)], SPEECH)[0, 1] > 0.95
    for size in (len(whole) // 2, len(whole) * 3 // 4 + 1, 44 + 4096 * 2 if format == "WAV" else len(whole) // 3):
        with pytest.raises(sk.AudioError, match="truncated"):
            load(io.BytesIO(whole[:size]))


@pytest.mark.parametrize("unknown", [b"\xff\xff\xff\xff", b"\x24\xf0\xff\x7f"])
def test_wav_with_placeholder_sizes_is_read(unknown):
    wav = encode_speech("WAV")
    assert len(load(io.BytesIO(wav[:4] + unknown + wav[8:40] + unknown + wav[44:]))) == len(SPEECH)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "AIFF"])
def test_latin_1_tag_is_ignored(format):
    with sf.SoundFile(file := io.BytesIO(), "w", 16000, 1, format=format) as output:
        output.title = "Renee"
        output.write(SPEECH)
    tagged = file.getvalue().replace(b"Renee", title := "Renée".encode("latin-1"))
    assert title in tagged
    np.testing.assert_array_equal(load(io.BytesIO(tagged)), load(io.BytesIO(encode_speech(format))))


def test_playlist_cannot_open_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(encode_speech("WAV"))
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(sk.AudioError, match=r"list\.wav"):
        load("list.wav")


def test_missing_file_error_names_the_path():
    with pytest.raises(sk.AudioError, match=r"nowhere\.wav: cannot be read"):
        load("nowhere.wav")


def test_written_audio_is_read_back_by_libsndfile():
    with open_audio_writer(file := io.BytesIO(), 16000) as write:
        for block in np.array_split(SPEECH, 3):
            write(block)
    np.testing.assert_array_equal(sf.read(io.BytesIO(file.getvalue()), dtype="float32")[0], SPEECH)


def test_public_test_files_match_libsndfile_or_are_refused_with_the_cause(data):
    compared_count = 0
    for path in sk.datasets.audio_files(data / "formats"):
        try:
            (samples,) = sk.SourceBank([path])
        except sk.AudioError as error:
            assert any(cause in str(error) for cause in ("RIFX", "encoding is not supported", "sample rate")), error
            continue
        reference_path = path.with_name(path.name.replace("_shn.sph", ".wav"))
        if path.suffix != ".m4a" and len(samples.source) > 100:
            reference, rate = sf.read(reference_path, always_2d=True)
            assert samples.sample_rate == rate
            if reference.shape[1] == 2 and np.prod(reference, axis=1).sum() < -0.8 * np.prod(
                np.linalg.norm(reference, axis=0)
            ):
                continue  # test_downmix.py covers opposite polarity.
            np.testing.assert_allclose(
                samples.source[: len(reference)], reference.mean(axis=1), atol=1e-4, err_msg=str(path)
            )
            compared_count += 1
    assert compared_count >= 25


def replace_sizes(wav, riff, data):
    return wav[:4] + riff.to_bytes(4, "little") + wav[8:40] + data.to_bytes(4, "little") + wav[44:]


WAV = encode_speech("WAV")
PICTURE = b"id3 " + (9000).to_bytes(4, "little") + b"x" * 9000


@pytest.mark.parametrize(
    "content",
    [
        replace_sizes(WAV, 32036, 32000),
        replace_sizes(WAV, 36, 0),
        replace_sizes(WAV, len(WAV), len(WAV) - 44),
        replace_sizes(WAV, len(WAV) + 5000, len(WAV) - 44),
        WAV + PICTURE,
        WAV + bytes(50000),
        WAV + b"TAG" + b"x" * 125,
    ],
    ids=["stale", "never written", "counts its header", "tags stripped", "a picture", "zeros", "ID3v1"],
)
def test_wav_with_wrong_sizes_or_trailers_is_read(content):
    np.testing.assert_array_equal(load(io.BytesIO(content)), load(io.BytesIO(WAV)))


def test_wav_trailer_is_padding_if_zero_and_otherwise_audio(tmp_path):
    with open(path := tmp_path / "long.wav", "wb") as file:
        file.write(WAV)
        file.truncate(len(WAV) + (1 << 28))
    assert len(load(path)) == len(SPEECH)
    with open(path, "r+b") as file:  # the size has wrapped around, and 4 GB at this rate are past the limit
        file.seek(len(WAV))
        file.write(WAV[44:])
        file.truncate(len(WAV) + (1 << 32))
    with pytest.raises(sk.AudioError, match="longer than the limit"):
        load(path)


def test_aiff_with_a_stale_size_is_read_whole():
    aiff = encode_speech("AIFF")
    offset = aiff.index(b"SSND") + 4
    stale = aiff[:offset] + (32008).to_bytes(4) + aiff[offset + 4 :]
    np.testing.assert_array_equal(load(io.BytesIO(stale)), load(io.BytesIO(aiff)))


def test_concatenated_wav_files_are_refused():
    with pytest.raises(sk.AudioError, match="joined"):
        load(io.BytesIO(WAV + WAV))


def test_ogg_without_end_of_stream_page_is_read():
    ogg = encode_speech("OGG")
    assert 16000 < len(load(io.BytesIO(ogg[: ogg.rindex(b"OggS")]))) < len(SPEECH)


class Pipe(io.BytesIO):
    def seekable(self):
        return False

    def seek(self, *_):
        raise io.UnsupportedOperation


def test_pipe_supports_two_passes(tmp_path):
    (expected,) = sk.SpeechFinder().separate([io.BytesIO(WAV)])
    os.mkfifo(fifo := tmp_path / "fifo")
    threading.Thread(target=fifo.write_bytes, args=[WAV], daemon=True).start()
    for parts in sk.SpeechFinder().separate([Pipe(WAV), fifo]):
        np.testing.assert_array_equal(parts, expected)
