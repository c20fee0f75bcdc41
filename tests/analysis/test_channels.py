import copy
import json

import numpy as np
import pytest
from scipy.signal import lfilter

import skcompose as sk
from skcompose.datasets import make_conversation

RATE_HZ = 16000
EXPECTED_TURNS = [(1, 6, 1), (4, 9, 2), (11, 15, 1)]  # start, end, channel


def make_call(first_turns, second_turns, seconds):
    parties = enumerate([first_turns, second_turns])
    return np.column_stack([make_conversation(turns, seconds, snr=40, random_state=seed) for seed, turns in parties])


def list_turns(report):
    return [(turn.start, turn.end, turn.channel) for turn in report.turns]


@pytest.fixture(scope="module")
def call():
    return make_call([(0, 1, 6), (0, 11, 15)], [(2, 4, 9)], 16)


@pytest.fixture(scope="module")
def report(call):
    return sk.Diarizer(channels="separate").analyze([call])[0]


def test_overlapping_turns_keep_their_channels(call, report):
    np.testing.assert_allclose(list_turns(report), EXPECTED_TURNS, atol=0.2)
    assert [turn.talker for turn in report.turns] == ["stranger-1", "stranger-2", "stranger-1"]
    assert report.n_speakers == 2 and report.speech_seconds == pytest.approx(12, abs=1)
    assert {turn.channel for turn in sk.SpeechFinder().analyze([call])[0].turns} == {None}


@pytest.mark.parametrize(("gain_db", "delay_seconds", "pole"), [(-10, 0, 0), (-20, 0.002, 0.7), (-20, 0.3, 0)])
def test_crosstalk_counts_once(call, gain_db, delay_seconds, pole):
    delayed = np.roll(call[:, ::-1], round(delay_seconds * RATE_HZ), axis=0)
    leaky = call + 10 ** (gain_db / 20) * lfilter([1 - pole], [1, -pole], delayed, axis=0)
    finder = sk.SpeechFinder(channels="separate")
    leaky_report, single_report = finder.analyze([leaky, sk.Recording(leaky, channel=2)])
    np.testing.assert_allclose(list_turns(leaky_report), EXPECTED_TURNS, atol=0.3)
    assert single_report.speech_seconds > 10  # By itself, the second channel has the crosstalk as speech.


def test_quiet_party_is_kept_during_overlap(call):
    (report,) = sk.SpeechFinder(channels="separate").analyze([call * [1, 0.03]])
    np.testing.assert_allclose(list_turns(report), EXPECTED_TURNS, atol=0.2)


@pytest.mark.parametrize(("gain_db", "turn_count"), [(-15, 3), (-30, 2)])
def test_distant_voice_is_dropped(gain_db, turn_count):
    call = make_call([(0, 1, 4)], [(2, 5, 8)], 13)
    call[:, 0] += 10 ** (gain_db / 20) * make_conversation([(1, 9, 12)], 13, snr=40)
    separate, single = sk.SpeechFinder(channels="separate").analyze([call, sk.Recording(call, channel=1)])
    assert (len(separate.turns), len(single.turns)) == (turn_count, 2)


@pytest.mark.parametrize(("gains", "channel"), [([1, 1], 1), ([1, -1], 1), ([0.9, 1], 2), ([0, 1], 2), ([1], 1)])
def test_single_source_has_one_channel(call, gains, channel):
    (report,) = sk.Diarizer(channels="separate").analyze([call[:, :1] * np.float32(gains)])
    np.testing.assert_allclose(list_turns(report), [(1, 6, channel), (11, 15, channel)], atol=0.2)
    assert report.talkers == ["stranger-1"]


def test_channel_may_hold_several_speakers(analyzer):
    call = make_call([(0, 1, 7), (2, 15, 21)], [(1, 8, 14)], 22)
    model = copy.copy(analyzer).set_params(channels="separate")
    (inspection,) = model.inspect([call])
    expected = [("voice-0", 1), ("voice-1", 2), ("voice-2", 1)]
    assert [(turn.speaker, turn.channel) for turn in inspection.report.turns] == expected
    assert list(model.predict([call])) == [inspection.report.best_match]
    assert list(inspection.activity[np.searchsorted(inspection.times, [4, 11, 18])].argmax(axis=1)) == [0, 1, 2]
    for n_speakers, expected_numbers in (2, "121"), (3, "132"):
        (report,) = sk.Diarizer(n_speakers, channels="separate").analyze([call])
        assert "".join(turn.talker[-1] for turn in report.turns) == expected_numbers


def test_spans_limit_speech_of_each_channel(call):
    (report,) = sk.SpeechFinder(channels="separate").analyze([sk.Recording(call, speech=[(7, 14)])])
    np.testing.assert_allclose(list_turns(report), [(7, 9, 2), (11, 14, 1)], atol=0.2)


def test_clips_and_separation_use_own_channel(call):
    diarizer = sk.Diarizer(channels="separate")
    clips = list(diarizer.cut(call))
    assert [clip.turn.channel for clip in clips] == [1, 2, 1]
    for turn, samples, _ in clips:
        expected = call[round(turn.start * RATE_HZ) : round(turn.end * RATE_HZ), turn.channel - 1]
        np.testing.assert_array_equal(samples, expected.astype(np.float32))
    ((speech, rest),) = diarizer.separate([call], speaker="stranger-2")
    assert sk.metrics.si_sdr(call[:, 1], speech) > 15
    np.testing.assert_allclose(speech + rest, call.sum(axis=1), atol=1e-5)


def test_exports_hold_channel_and_labels_read_back(report, tmp_path):
    assert [turn["channel"] for turn in json.loads(sk.exports.to_json([report]))[0]["turns"]] == [1, 2, 1]
    assert [line.split()[2] for line in sk.exports.to_rttm([report]).splitlines()] == ["1", "2", "1"]
    exporters = {"a.txt": sk.exports.to_audacity, "a.TextGrid": sk.exports.to_textgrid, "a.eaf": sk.exports.to_elan}
    for name, export in exporters.items():
        assert "stranger-2 (channel 2)" in export(report)
        (tmp_path / name).write_text(export(report))
        speakers = [span.speaker for span in sk.annotations.read_spans(tmp_path / name)]
        assert speakers == [turn.talker for turn in report.turns]


def test_invalid_channel_parameters_are_rejected(call, analyzer):
    for model in sk.SpeechFinder(), sk.Diarizer(), copy.copy(analyzer):
        with pytest.raises(ValueError, match=r"channels.*'mix', 'separate', not 'left'"):
            model.set_params(channels="left").analyze([call])
    with pytest.raises(sk.AudioError, match="no channel 3, only 2"):
        sk.audio.load(sk.Recording(call, channel=3))
    with pytest.raises(sk.AudioError, match="at least 1, not 0"):
        sk.Recording(call, channel=0)
