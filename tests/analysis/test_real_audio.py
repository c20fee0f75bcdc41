import copy
from itertools import combinations

import numpy as np
import pytest

import skcompose as sk


@pytest.fixture(scope="module")
def readers(data):
    """Six readers, without the first recordings of each, from which the test clips come."""
    directories = sorted((data / "speech/read").iterdir())[:6]
    paths = {directory.name: sorted(directory.glob("a-*/*.flac")) for directory in directories}
    X, y = zip(*((path, name) for name, reader_files in paths.items() for path in reader_files[2:8]), strict=True)
    noise = sk.SourceBank(*sk.datasets.load_folder(data / "noise/steady", loose_files=True))
    return sk.Analyzer(noise=noise).fit(X, y), paths


def test_real_speakers_and_noises_are_identified(readers, data):
    model, paths = readers
    for (name, reader_files), noise in zip(
        paths.items(), ["pink", "volvo", "m109", "white", "factory2", "hfchannel"], strict=True
    ):
        speech = np.pad(sk.audio.load(reader_files[0])[:80000], 24000)
        mixed = sk.audio.mix(
            speech, sk.audio.load(data / f"noise/steady/{noise}.flac"), 5, spans=[(1.5, len(speech) / 16000 - 1.5)]
        )
        (report,) = model.analyze([mixed])
        assert (report.speakers, report.talkers, report.noise) == ([name], [name], noise)
        assert report.snr == pytest.approx(5, abs=2.5)


@pytest.mark.parametrize("n_enrolled", [1, 6])
def test_real_strangers_pass_at_no_more_than_the_stated_rate(n_enrolled, readers, data):
    model = copy.deepcopy(readers[0])
    for name in model.classes_[n_enrolled:].tolist():
        model.remove(name)
    directories = sorted((data / "speech/read").iterdir())[6:] + sorted((data / "speech/strangers").iterdir())
    clips = [sk.audio.load(path)[:64000] for directory in directories for path in sorted(directory.rglob("*.flac"))[:3]]
    noise = sk.audio.load(data / "noise/steady/factory2.flac")
    reports = model.analyze([sk.audio.mix(clip, noise, 10) for clip in clips])
    assert len(reports) >= 40 and np.mean([report.speaker is not None for report in reports]) <= 0.05


@pytest.fixture(scope="module")
def overlap_results(readers):
    """For each of the 15 pairs of readers, mixed at equal levels: the speaker count, and both SI-SDR gains."""
    model, paths = readers
    sources = {name: np.resize(sk.audio.load(files[0]), 96000) for name, files in paths.items()}
    sources = {name: 0.03 * source / source.std() for name, source in sources.items()}
    counts, gains = [], []
    for pair in combinations(sources, 2):
        mixture = sum(sources[name] for name in pair)
        for name in pair:
            report, blocks = model.separate_blocks(mixture, speaker=name)
            speech = np.concatenate([block.speech for block in blocks])
            gains.append(sk.metrics.si_sdr(sources[name], speech) - sk.metrics.si_sdr(sources[name], mixture))
        counts.append(report.n_speakers)
    return np.array(counts), np.reshape(gains, (-1, 2))


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="The mean gain is 5 dB, and two of the 15 pairs count as one talker.",
)
def test_two_speakers_who_talk_at_once_are_parted(overlap_results):
    counts, gains = overlap_results
    assert (counts == 2).all() and gains.min() > 6


def test_overlap_separation_does_not_regress(overlap_results):
    """Release 0.2.0 finds two speakers in 13 pairs, and has a median gain of 4.4 dB."""
    counts, gains = overlap_results
    assert np.sum(counts == 2) >= 12 and np.median(gains) > 3.5
    assert gains.min() > 0


def test_an_interferer_inside_the_spans_does_not_change_the_best_match(readers):
    model, paths = readers
    (name, reader_files), (_, other) = list(paths.items())[:2]
    target, interferer = (np.resize(sk.audio.load(files[0]), 128000) for files in (reader_files, other))
    mixture = interferer / interferer.std() + 1.5 * target / target.std() * (np.abs(np.arange(128000) - 64000) < 24000)
    assert model.predict([sk.Recording(mixture / 30, speech=[(2.5, 5.5)])]).tolist() == [name]


def test_babble_and_music_match_no_speaker(readers, data):
    files = [data / "noise/steady/babble.flac", *sorted((data / "noise/music").iterdir())[:2]]
    assert not any(any(report.speakers) for report in readers[0].analyze([sk.audio.load(f)[:160000] for f in files]))


def test_real_voices_are_verified_across_chapters(data):
    directories = sorted((data / "speech/read").iterdir())[:6]
    first, second = ([sk.audio.load(min(f.glob(f"{c}-*/*.flac")))[:96000] for f in directories] for c in "ab")
    verifier = sk.SpeakerVerifier()
    assert (verifier.compare(first, second) > 0).sum() >= 5
    assert (verifier.compare(first, second[1:] + second[:1]) < 0).all()


def test_a_clip_gives_the_same_answer_however_it_was_saved(readers, data):
    files = sk.datasets.audio_files(data / "formats/derived")
    reports = dict(zip((file.name for file in files), readers[0].analyze(files), strict=True))
    original = reports.pop("original.flac")
    assert len(reports) == 9 and original.speaker == "1272"
    for name, report in reports.items():
        padding = np.argmax(sk.audio.load(report.file) != 0) / 16000 if "padded" in name else 0
        assert report.speakers == ["1272"], name
        assert sk.metrics.segment_error(original.segments, np.array(report.segments) - padding, 4) < 6, name
