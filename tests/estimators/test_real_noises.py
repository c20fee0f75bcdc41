"""The noise classifier and the SNR estimator on real recordings."""

import numpy as np
from sklearn.pipeline import make_pipeline

import skcompose as sk


def list_sounds(directory, pattern):
    paths = sorted(directory.glob(pattern))
    return paths, [path.name.split("-")[0] for path in paths]


def test_everyday_sounds_are_classified_in_new_recordings(data, voices):
    train, test = list_sounds(data / "noise/sounds", "*-1-*.flac"), list_sounds(data / "training/sounds", "*-3-*.opus")
    assert len(set(train[1])) == 9 and len(test[0]) == 72
    assert make_pipeline(sk.StftMagnitude(), sk.BlockSparseNoiseClassifier()).fit(*train).score(*test) >= 0.7
    reports = sk.Analyzer(noise=sk.SourceBank(*train)).fit(voices[0][:1], ["a"]).analyze(test[0])
    assert np.mean([report.noise == label for report, label in zip(reports, test[1], strict=True)]) >= 0.6


def test_snr_estimator_trusts_its_dictionaries_for_a_voice_and_not_for_a_machine(data):
    def load_chapter(reader, chapter, seconds):
        paths = sorted(sorted((data / "speech/read").iterdir())[reader].glob(f"{chapter}-*/*.flac"))
        return np.concatenate([sk.audio.load(path) for path in paths])[: seconds * 16000]

    machine = sk.audio.load(data / "noise/steady/factory2.flac")
    errors = []
    for host in (8, 10, 12):
        noise = sk.SourceBank([machine[160000:], load_chapter(host + 1, "a", 40)], ["machine", "radio"])
        model = make_pipeline(sk.StftMagnitude(), sk.SegmentalSNREstimator(noise=noise))
        model.fit([load_chapter(host, "a", 40)])
        assert model[-1].code_weights_[0] == 0 and model[-1].code_weights_[1] > 0.5
        mixture = sk.audio.mix(load_chapter(host, "b", 6), load_chapter(host + 1, "b", 6), 3)
        errors.append(model.predict([sk.Recording(mixture, speech=[(0, 6)])])[0] - 3)
    assert np.mean(np.abs(errors)) < 2.5
