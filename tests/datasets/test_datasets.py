import numpy as np
import parselmouth
import pytest
import soundfile as sf

from skcompose import AudioWarning, datasets


def test_load_folder_skips_hidden_and_non_audio_files(tmp_path):
    names = [
        "Zoe\u0308/a.WAV",
        "Zoe\u0308/deep/er/b.flac",
        "Zoe\u0308/._a.WAV",
        "Zoe\u0308/a.txt",
        ".DS_Store",
        "__MACOSX/x.wav",
        "Bo/c.m4a",
        "notes/read.pdf",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "Bo/loop").symlink_to(tmp_path / "Bo")
    paths, labels = datasets.load_folder(tmp_path)
    assert ([path.name for path in paths], labels) == (["c.m4a", "a.WAV", "b.flac"], ["Bo", "Zoë", "Zoë"])

    (tmp_path / "fan.wav").touch()
    assert datasets.load_folder(tmp_path, loose_files=True)[1][-1] == "fan"
    with pytest.raises(ValueError, match=r"fan\.wav has no label"):
        datasets.load_folder(tmp_path)
    with pytest.raises(ValueError, match="holds no audio"):
        datasets.load_folder(tmp_path / "notes")


@pytest.mark.parametrize("number", range(4))
def test_synthetic_voice_is_seeded_and_has_its_pitch(number):
    voice = datasets.Voice.numbered(number)
    speech = voice.speak(3)
    assert np.array_equal(speech, voice.speak(3)) and not np.array_equal(speech, voice.speak(3, random_state=1))
    pitches = parselmouth.Sound(speech, 16000).to_pitch(pitch_floor=60, pitch_ceiling=400).selected_array["frequency"]
    assert np.median(pitches[pitches > 0]) == pytest.approx(voice.pitch, rel=0.12)


def test_audio_with_an_unusual_suffix_is_found(tmp_path):
    for name in ("a.dat", "b", "c.wav.bak"):
        sf.write(tmp_path / name, np.zeros(4000), 16000, format="FLAC")
    (tmp_path / "code.ts").write_text("let x = 1;\n" * 500)
    (tmp_path / "list.m3u").write_text("#EXTM3U\na.dat\n")
    np.save(tmp_path / "features.npy", np.random.default_rng(0).normal(size=50000))
    (tmp_path / "samples.pcm").write_bytes(bytes(4000))
    with pytest.warns(AudioWarning, match=r"samples\.pcm: it is skipped"):
        assert [path.name for path in datasets.audio_files(tmp_path)] == ["a.dat", "b", "c.wav.bak"]
