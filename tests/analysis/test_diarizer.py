import numpy as np
import pytest

import skcompose as sk
from skcompose.datasets import make_conversation
from skcompose.metrics import identification_error

TURNS = [(0, 1, 5), (1, 5, 9), (2, 9.5, 13), (0, 13.5, 17), (2, 17.2, 20)]
CONVERSATION = make_conversation(TURNS, 21, snr=12)


def get_turns(report, offset=0.0):
    return [(turn.start + offset, turn.end + offset, turn.talker) for turn in report.turns]


@pytest.fixture(scope="module")
def report():
    return sk.Diarizer().analyze([CONVERSATION])[0]


def test_speaker_count_and_turns_match_the_reference(report):
    assert report.talkers == ["stranger-1", "stranger-2", "stranger-3"]
    assert identification_error([(a, b, f"stranger-{n + 1}") for n, a, b in TURNS], get_turns(report)) < 8
    assert (report.best_match, report.speakers) == (None, [None])
    assert all(0.5 < turn.confidence <= 1 for turn in report.turns)


@pytest.mark.parametrize("trimmed", [0.1, 0.737])
def test_trimming_the_start_changes_little(trimmed, report):
    (later,) = sk.Diarizer().analyze([CONVERSATION[round(trimmed * 16000) :]])
    assert identification_error(get_turns(report), get_turns(later, trimmed)) < 3


def test_the_result_depends_on_neither_the_batch_nor_the_jobs(report):
    assert (
        sk.Diarizer(n_jobs=2).analyze([CONVERSATION])
        == [report]
        == sk.Diarizer(n_jobs=2).analyze([CONVERSATION, CONVERSATION[:50000]])[:1]
    )


def test_n_speakers_is_applied_and_validated():
    assert len(sk.Diarizer(n_speakers=2).analyze([CONVERSATION])[0].talkers) == 2
    with pytest.raises(ValueError, match=r"'n_speakers' parameter of Diarizer must be .*, not 0"):
        sk.Diarizer(n_speakers=0).analyze([CONVERSATION])


@pytest.mark.parametrize("samples", [np.zeros(16000), sk.datasets.make_noise("pink", 3)], ids=["silence", "noise"])
def test_without_speech_there_are_no_talkers(samples):
    report, parts = sk.Diarizer(n_speakers=2).separate_talkers(samples)
    assert (report.turns, report.talkers, parts) == ([], [], {})


def test_the_talkers_separated_speech_adds_up_to_all_of_it():
    conversation = make_conversation([(0, 1, 6.5), (1, 5, 10)], 11, snr=20)
    report, parts = sk.Diarizer().separate_talkers(conversation)
    first, second = (np.concatenate([block.speech for block in blocks]) for blocks in parts.values())
    (all_speech,) = sk.Diarizer().separate([conversation])
    assert report.turns[0].end > report.turns[1].start + 0.9
    assert sk.metrics.si_sdr(all_speech.speech, first + second) > 30
