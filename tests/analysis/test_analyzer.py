import copy

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

import skcompose as sk
from skcompose.datasets import make_conversation, make_noise, make_speakers
from skcompose.metrics import identification_error, segment_error, si_sdr
from skcompose.speaker import enrollment


def get_turns(report):
    return [(turn.start, turn.end, turn.speaker) for turn in report.turns]


def label_turns(turns):
    return [(start, end, f"voice-{index}" if index < 5 else None) for index, start, end in turns]


def test_analyze_returns_speaker_noise_snr_and_segments(analyzer):
    X = [make_conversation([(2, 1, 3), (2, 4.5, 6)], 7, noise="machine", snr=5)]
    (report,) = analyzer.analyze(X)
    assert (report.speaker, report.speakers, report.noise) == ("voice-2", ["voice-2"], "machine")
    assert report.confidence > 0.9 and report.snr == pytest.approx(5, abs=1)
    assert segment_error([(1, 3), (4.5, 6)], report.segments, 7) < 5
    assert analyzer.predict(X).tolist() == [report.best_match]


def test_unknown_noise_has_no_label_and_keeps_the_speaker(analyzer):
    (report,) = analyzer.analyze([make_conversation([(1, 1, 4)], 5, noise="rumble", snr=0)])
    assert (report.noise, report.speaker) == (None, "voice-1")


@pytest.mark.parametrize("samples", [np.zeros(16000), make_noise("pink", 5, random_state=9)], ids=["silence", "noise"])
def test_no_speech_gives_no_speaker(analyzer, samples):
    (report,) = analyzer.analyze([samples])
    assert (report.speaker, report.confidence, report.segments, report.turns) == (None, 0, [], [])
    assert np.isnan(report.snr) and report.best_match in analyzer.classes_
    assert not analyzer.separate([samples])[0].speech.any()


@pytest.mark.parametrize("n_speakers", [1, 2, 5])
def test_strangers_are_rejected_and_speakers_accepted(n_speakers, analyzer):
    model = analyzer if n_speakers == 5 else sk.Analyzer().fit(*make_speakers(n_speakers, 5))
    targets = model.analyze([make_conversation([(i % n_speakers, 1, 5)], 6, snr=15, random_state=i) for i in range(6)])
    strangers = model.analyze([make_conversation([(i, 1, 5)], 6, snr=15) for i in range(20, 30)])
    assert [report.speaker for report in targets] == [f"voice-{i % n_speakers}" for i in range(6)]
    assert sum(report.speaker is None for report in strangers) >= 8
    assert roc_auc_score([1] * 6 + [0] * 10, [report.confidence for report in targets + strangers]) > 0.95


def test_the_false_accept_rate_moves_the_threshold_without_a_refit(analyzer):
    model = copy.deepcopy(analyzer)
    X = [make_conversation([(20, 1, 5)], 6, snr=15)]
    thresholds = [model.set_params(false_accept_rate=rate).threshold_ for rate in (0.01, 0.2, 1)]
    assert thresholds[0] > thresholds[1] > thresholds[2]
    assert model.analyze(X)[0].speaker is not None and analyzer.analyze(X)[0].speaker is None


TWO_TALKERS = {
    "no pause": [(0, 1, 4), (1, 4, 7), (0, 7.5, 10)],
    "brief second talker": [(3, 1, 8), (0, 8.3, 10)],
    "stranger": [(0, 1, 5), (20, 5.5, 10)],
    "overlap": [(0, 1, 6.5), (3, 5, 10)],
}


@pytest.fixture(scope="module")
def two_talker_reports(analyzer):
    return {
        case: analyzer.analyze([make_conversation(turns, 11, snr=12, random_state=seed) for seed in range(4)])
        for case, turns in TWO_TALKERS.items()
    }


@pytest.mark.parametrize("case", TWO_TALKERS)
def test_two_talkers_are_never_one(two_talker_reports, case):
    assert [report.n_speakers for report in two_talker_reports[case]] == [2] * 4


SHORT_TURN_XFAIL = pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="An enrolled speaker with 1.7 s or 3 s of speech is rejected for some seeds.",
)


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=SHORT_TURN_XFAIL) for case in ("no pause", "brief second talker")]
    + ["stranger", "overlap"],
)
def test_two_talkers_are_identified_at_the_default_false_accept_rate(two_talker_reports, case):
    expected = label_turns(TWO_TALKERS[case])
    for report in two_talker_reports[case]:
        assert report.speakers == list(dict.fromkeys(label for *_, label in expected))
        assert identification_error(expected, get_turns(report)) < 12


def test_inspection_gives_each_talkers_best_match(analyzer):
    X = [make_conversation([(20, 1, 5), (1, 5.5, 9)], 10, snr=15)]
    (inspection,) = analyzer.inspect(X)
    assert inspection.best_matches == {"stranger-1": analyzer.predict(X)[0], "voice-1": "voice-1"}
    assert sk.Diarizer().inspect(X)[0].best_matches == {}


def test_non_targets_are_distinguished_and_rejected_beside_a_target(analyzer):
    turns = [(20, 1, 5), (1, 5.5, 9), (21, 9.5, 13), (20, 13.5, 17)]
    (report,) = analyzer.analyze([make_conversation(turns, 18, snr=15)])
    assert [turn.talker for turn in report.turns] == ["stranger-1", "voice-1", "stranger-2", "stranger-1"]
    assert (report.speakers, report.speaker) == ([None, "voice-1"], None)


def test_stranger_labels_never_collide_with_enrolled_labels():
    model = sk.Analyzer().fit(make_speakers(1, 5)[0], ["stranger-1"] * 5)
    (report,) = model.analyze([make_conversation([(20, 1, 5), (0, 5.5, 9)], 10, snr=15)])
    assert [(turn.talker, turn.speaker) for turn in report.turns] == [("stranger-2", None), ("stranger-1",) * 2]


def test_a_short_turn_has_lower_confidence(analyzer):
    (report,) = analyzer.analyze([make_conversation([(0, 1, 6), (1, 7, 11), (0, 12, 12.5), (1, 14, 18)], 19, snr=5)])
    long, _, short, _ = report.turns
    assert long.speaker == short.speaker == "voice-0" and short.confidence < long.confidence <= 1


def test_enrolling_embeds_only_the_new_speaker(analyzer, monkeypatch):
    embedded = []
    original = enrollment.embed_speaker
    monkeypatch.setattr(enrollment, "embed_speaker", lambda *args: embedded.append(1) or original(*args))
    copy.deepcopy(analyzer).enroll([sk.datasets.Voice.numbered(7).speak(3)], ["new"]).remove("voice-0")
    assert len(embedded) == 1


def test_noise_and_snr_are_per_turn_and_independent_of_n_jobs(analyzer):
    conditions = [(0, "hum", 15), (1, "white", 3), (2, "machine", 9)]
    X = [
        np.concatenate(
            [
                make_conversation([(voice, 2, 6), (voice, 7.5, 10)], 12, noise=noise, snr=snr)
                for voice, noise, snr in conditions
            ]
        )
    ]
    (report,) = analyzer.analyze(X)
    assert [(turn.speaker, turn.noise) for turn in report.turns] == [
        (f"voice-{v}", noise) for v, noise, _ in conditions for _ in "12"
    ]
    np.testing.assert_allclose([turn.snr for turn in report.turns], np.repeat([15, 3, 9], 2), atol=1.5)
    assert copy.copy(analyzer).set_params(n_jobs=2).analyze(X) == [report]


@pytest.mark.parametrize("with_model", [True, False])
def test_separation_adds_up_and_removes_noise(with_model, analyzer):
    clean = np.pad(sk.datasets.Voice.numbered(1).speak(32, random_state=4), (16000, 16001))  # several blocks
    mixed = sk.audio.mix(clean, make_noise("pink", 40), 0)
    ((speech, noise),) = (analyzer if with_model else sk.SpeechFinder()).separate([mixed])
    np.testing.assert_allclose(speech + noise, mixed, atol=1e-6)
    assert si_sdr(clean, speech) > si_sdr(clean, mixed) + 7


def test_separating_one_speaker_silences_the_other(analyzer):
    mixed = make_conversation([(0, 1, 4), (1, 5, 8)], 9, snr=15)
    ((speech, _),) = analyzer.separate([mixed], speaker="voice-1")
    assert not speech[:70000].any() and np.sum(speech**2) > 0.8 * np.sum(mixed[80000:128000] ** 2)
    with pytest.raises(ValueError, match="'ghost' is not enrolled"):
        analyzer.separate([mixed], speaker="ghost")


def embed_pilot(waveform):
    """Embed only a pilot tone, which lies in a band that the built-in scorers ignore."""
    spectrum = np.abs(np.fft.rfft(np.resize(waveform, 16000)))
    return spectrum[[10, 30]] ** 2 + 1e-9


def test_embedding_distinguishes_identical_voices_and_is_checked_on_load(tmp_path):
    def add_pilot(samples, hertz):
        return samples + 0.02 * np.sin(2 * np.pi * hertz * np.arange(len(samples)) / 16000)

    twins = make_speakers(1, 8)[0]
    pilots = [10, 30] * 4
    model = sk.Analyzer(embedding=embed_pilot).fit(
        [add_pilot(x, hertz) for x, hertz in zip(twins, pilots, strict=True)], pilots
    )
    X = [
        add_pilot(make_conversation([(0, 1, 4)], 5, noise="white", snr=15, random_state=i), hertz)
        for i, hertz in enumerate(pilots)
    ]
    assert model.predict(X).tolist() == pilots

    model.save(tmp_path / "model")
    assert sk.Analyzer.load(tmp_path / "model", embedding=embed_pilot).analyze(X[:1]) == model.analyze(X[:1])
    with pytest.raises(ValueError, match="fitted with an embedding"):
        sk.Analyzer.load(tmp_path / "model")
    with pytest.raises(ValueError, match="another embedding, embed_pilot"):
        sk.Analyzer.load(tmp_path / "model", embedding=lambda waveform: embed_pilot(waveform)[::-1] * [1, -1])
    assert set(model.remove(10).gallery_[1]) == {30}


def test_an_embedding_that_returns_no_vector_is_refused(voices):
    with pytest.raises(ValueError, match="one finite vector"):
        sk.Analyzer(embedding=lambda waveform: np.full(3, np.nan)).fit(*voices)


def test_unfitted_analyzer_raises_not_fitted_error(noisy):
    for method in ("analyze", "inspect", "separate", "predict"):
        with pytest.raises(NotFittedError):
            getattr(sk.Analyzer(), method)(noisy)
