"""Each recipe by its paper's protocol, on real substitutes in the directory layouts of the papers' corpora."""

from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import skcompose as sk


@pytest.fixture
def paper_trials(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    import paper_trials

    return paper_trials


def write_audio(path, samples, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    sf.write(path, 0.5 * samples / abs(samples).max(), 16000, **options)


def test_the_first_papers_recipes_are_accurate_on_timit_and_noisex_directories(data, paper_trials, tmp_path):
    speech, noises = paper_trials.load_girish_substitutes(data)
    for name, sentences in zip(paper_trials.TIMIT_SPEAKERS, speech.values(), strict=True):
        for index, samples in enumerate(sentences):
            write_audio(tmp_path / f"TIMIT/TRAIN/DR5/{name.upper()}/SX{index}.WAV", samples, format="NIST")
    for name, samples in zip(paper_trials.NOISEX, noises.values(), strict=True):
        write_audio(tmp_path / f"noisex/{name}.wav", samples)
    suite = paper_trials.build_girish(
        paper_trials.load_timit(tmp_path / "TIMIT"), paper_trials.load_noisex(tmp_path / "noisex")
    )
    assert len(suite.trials) == 400 and len(suite.enrollment) == 80

    bank = sk.SourceBank(suite.noises, suite.noise_names)
    noise = sk.recipes.girish_noise().fit(suite.noises, suite.noise_names)
    speaker = sk.recipes.girish_speaker(bank).fit(suite.enrollment, suite.speakers)
    for snr, min_accuracy in ((20, 0.9), (0, 0.6)):  # The paper has 100% and 83%, on ten times as many trials.
        trials = [trial for trial in suite.trials if trial.snr == snr][::11]  # Each speaker, in a different noise.
        X = [trial.audio for trial in trials]
        assert noise.score(X, [trial.noise_name for trial in trials]) >= 0.8
        assert speaker.score(X, [trial.speaker for trial in trials]) >= min_accuracy

    snr = sk.recipes.girish_snr(None, bank).fit(suite.enrollment[:8])
    for expected in (10, 0):
        trials = [trial for trial in suite.trials if trial.snr == expected][:10:3]
        estimates = snr.predict([sk.Recording(trial.audio, speech=trial.spans) for trial in trials])
        assert np.abs(estimates - expected).mean() < 4


@pytest.mark.parametrize(("snr", "min_accuracy"), [(9, 0.9), (-3, 0.75)])  # The paper has 100% and 98%.
def test_the_second_papers_recipe_is_accurate_on_chime_directories(snr, min_accuracy, data, paper_trials, tmp_path):
    rng = np.random.default_rng(0)
    subset = f"{snr}dB".replace("-", "m")
    noise = sk.audio.load(data / "noise/steady/factory1.flac")

    def write_utterance(isolated, embedded, speech):
        write_audio(tmp_path / isolated, speech)
        bed = np.roll(noise, rng.integers(len(noise)))[: len(speech) + 32000]
        write_audio(tmp_path / embedded, np.pad(speech, 16000) / speech.std() + bed / bed.std() / 10 ** (snr / 20))

    for index, reader in enumerate(sorted((data / "speech/long").iterdir())[:3], 1):
        for i, speech in enumerate(paper_trials.split_sentences(reader, 1.5, 2)[:19]):
            if i < 15:
                write_utterance(f"train/reverberated/id{index}/u{i}.wav", f"train/embedded/id{index}/u{i}.wav", speech)
            else:
                write_utterance(
                    f"test/isolated/{subset}/s{index}_u{i}.wav", f"test/embedded/{subset}/s{index}_u{i}.wav", speech
                )
    corpus = paper_trials.load_chime(tmp_path)
    assert [len(corpus.for_atoms), len(corpus.clean), len(corpus.noisy), len(corpus.tests)] == [27, 18, 18, 12]
    assert corpus.tests[0][0].speech[0][0] == pytest.approx(1)

    X, y = zip(*(row[:2] for row in [*corpus.for_atoms, *corpus.clean]), strict=True)
    model = sk.recipes.hurmalainen_speaker(sk.SourceBank([noise]), solver="auto").fit(X, y)
    assert model.score(*zip(*(row[:2] for row in corpus.tests), strict=True)) >= min_accuracy
