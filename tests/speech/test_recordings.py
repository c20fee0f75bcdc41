"""What is and is not speech, in recordings as users make them."""

import numpy as np
import pytest
import soxr

import skcompose as sk
from skcompose.audio import load
from skcompose.datasets import make_conversation, make_noise, make_speakers

TIME = np.arange(12 * 16000) / 16000
SPANS = [(2, 5), (7, 10)]
BASE = make_conversation([(1, *SPANS[0]), (2, *SPANS[1])], 12, snr=15)
DITHER = np.random.default_rng(0).integers(-1, 2, len(TIME)) / 32767


def make_melody(seed):
    pitch = 220 * 2 ** (np.random.default_rng(seed).integers(15, size=40)[(TIME / 0.4).astype(int)] / 12)
    return 0.05 * sum(np.sin(2 * np.pi * pitch * k * TIME) / k for k in range(1, 8)) * np.exp(-3 * (TIME % 0.4))


@pytest.mark.parametrize(
    "edited",
    [
        (BASE + 0.001) * (np.abs(TIME - 6) > 0.5),
        np.where(TIME < 1, DITHER, BASE),
        BASE * np.clip(np.minimum(TIME, 12 - TIME) / 1.8, 0, 1),
        BASE * np.where(TIME < 6, 1, 0.1),
        BASE * np.where(sk.audio.mixing.spans_to_mask(TIME, SPANS, 0.1), 1, 0.01),
    ],
    ids=["mute", "dithered lead-in", "fades", "change of level", "gate"],
)
def test_an_edit_changes_neither_the_talkers_nor_the_snr(edited, analyzer):
    (report,) = analyzer.analyze([edited])
    assert report.speakers == ["voice-1", "voice-2"] and report.noise == "pink"
    assert sk.metrics.segment_error(SPANS, report.segments, 12) < 4 and report.snr == pytest.approx(15, abs=1.5)


@pytest.mark.parametrize(
    "event",
    [
        0.05 * (np.sin(2 * np.pi * 440 * TIME) + np.sin(2 * np.pi * 480 * TIME)) * (TIME % 6 < 2),
        make_melody(0),
        make_noise("white", 12) * (TIME % 3 < 0.4),
        make_noise("rumble", 12) * (TIME > 6),
    ],
    ids=["ringback", "melody", "bursts", "a noise starts"],
)
def test_a_noise_event_is_not_speech(event):
    X = [event + 0.03 * make_noise("pink", 12)]
    X.append((soxr.resample(X[0], 16000, 8000), 8000))
    assert [report.segments for report in sk.SpeechFinder().analyze(X)] == [[], []]


def test_enrolment_learns_the_speech_and_not_the_music_or_the_pauses():
    voices, labels = make_speakers(2, 1, 6)
    X = [make_melody(i) + np.pad(voice, (32000, 160000 - len(voice))) for i, voice in enumerate(voices)]
    clean, noisy = (sk.Analyzer().fit(recordings, labels) for recordings in (voices, X))
    np.testing.assert_allclose(noisy.frame_counts_, clean.frame_counts_, rtol=0.15)
    swapped = [make_conversation([(i, 1, 5)], 12, snr=30) + make_melody(1 - i) for i in range(2)]
    assert noisy.predict(swapped).tolist() == labels


def test_enrollment_skips_a_recording_without_speech_unless_it_has_spans(voices):
    model = sk.TSWSpeakerClassifier(n_atoms=10)
    first, second, music, music_with_spans = sk.StftMagnitude().transform(
        [voices[0][4], voices[0][8], make_melody(0), sk.Recording(make_melody(0), speech=[(0, 3)])]
    )
    with pytest.warns(sk.AudioWarning, match="recording 2: no speech"):
        counts = model.fit([first, second, music], ["a", "b", "b"]).frame_counts_
    assert counts.tolist() == model.fit([first, second], ["a", "b"]).frame_counts_.tolist()
    with pytest.raises(sk.AudioError, match="'b' are silent or hold no speech"):
        model.fit([first, music], ["a", "b"])
    assert model.fit([first, music_with_spans], ["a", "b"]).frame_counts_[1] > 150


def test_the_recipes_run_no_network(voices, bank, noisy, monkeypatch):
    monkeypatch.setattr("skcompose.neural.speech.load_bundled_session", None)
    for recipe in (
        sk.recipes.girish_noise(n_atoms=10),
        sk.recipes.girish_speaker(bank, n_atoms=10),
        sk.recipes.hurmalainen_speaker(bank, n_atoms=10, solver="auto"),
    ):
        assert len(recipe.fit(*voices).predict(noisy[:1])) == 1
    assert np.isfinite(sk.recipes.girish_snr(None, bank, n_atoms=10).fit(voices[0]).predict(noisy[:1])).all()


def test_a_word_cut_close_is_speech(data):
    reports = sk.SpeechFinder().analyze(sorted((data / "speech/digits").rglob("*.flac"))[3::13])
    assert np.mean([len(report.segments) > 0 for report in reports]) >= 0.98


def test_filtering_by_snr_keeps_no_dog_and_no_baby(data):
    paths = [path for kind in ("dog", "baby") for path in sorted((data / "noise/events" / kind).glob("*.flac"))]
    assert len(paths) >= 20
    assert [report.file for report in sk.SpeechFinder().analyze(paths) if report.snr >= 15] == []


def test_real_speech_over_music_is_found_measured_and_separated(data):
    errors, gains = [], []
    for reader, music in zip(
        sorted((data / "speech/strangers").iterdir()), sorted((data / "noise/music").iterdir()), strict=False
    ):
        speech = np.pad(load(min(reader.glob("*.flac")))[:96000], 24000)
        spans = sk.SpeechFinder().analyze([speech])[0].segments
        mixed = sk.audio.mix(speech, load(music), 5, spans=spans)
        errors.append(sk.SpeechFinder().analyze([mixed])[0].snr - 5)
        gains.append(
            sk.metrics.si_sdr(speech, sk.SpeechFinder().separate([mixed])[0].speech) - sk.metrics.si_sdr(speech, mixed)
        )
    assert np.abs(errors).mean() < 1.2 and np.mean(gains) > 5
