import gc
import tracemalloc

import numpy as np
import pytest
import soxr

import skcompose as sk
from skcompose.datasets import make_conversation
from skcompose.speaker import tracking

RATE_HZ = 16000
TURNS = [(0, 1, 6), (2, 6.5, 12), (0, 14, 18)]


@pytest.fixture(scope="module")
def samples():
    return make_conversation(TURNS, 24, noise="hum", snr=20)


def push_blocks(model, samples, block_size, sample_rate=RATE_HZ):
    """Return the turns, and for each the seconds from its end to its return."""
    stream = model.stream(sample_rate)
    turns, delays = [], []
    for start in range(0, len(samples), block_size):
        for turn in stream.push(samples[start : start + block_size]):
            turns.append(turn)
            delays.append((start + block_size) / sample_rate - turn.end)
    return turns + stream.flush(), delays


@pytest.mark.parametrize("model_name", ["finder", "diarizer", "analyzer"])
def test_turns_match_file_and_arrive_within_five_seconds(samples, analyzer, model_name):
    model = {"finder": sk.SpeechFinder(), "diarizer": sk.Diarizer(), "analyzer": analyzer}[model_name]
    turns, delays = push_blocks(model, samples, RATE_HZ // 10)
    expected = model.analyze([samples])[0].turns
    assert len(delays) == len(expected) == (2 if model_name == "finder" else 3) and max(delays) <= 5
    for turn, expected_turn in zip(turns, expected, strict=True):
        assert (turn.speaker, turn.talker) == (expected_turn.speaker, expected_turn.talker)
        assert turn.noise == expected_turn.noise
        assert (turn.start, turn.end) == pytest.approx((expected_turn.start, expected_turn.end), abs=0.1)
        assert turn.snr == pytest.approx(expected_turn.snr, abs=1)
        assert turn.confidence == pytest.approx(expected_turn.confidence, abs=0.25)


def test_turns_do_not_depend_on_block_size(samples):
    resampled = soxr.resample(samples[: 13 * RATE_HZ], RATE_HZ, 11025)
    expected, _ = push_blocks(sk.Diarizer(), resampled, len(resampled), 11025)
    np.testing.assert_allclose([(turn.start, turn.end) for turn in expected], [(1, 6), (6.5, 12)], atol=0.2)
    for block_size in 37, 15_876:
        assert push_blocks(sk.Diarizer(), resampled, block_size, 11025)[0] == expected


def test_separate_channels_are_streamed():
    parties = [make_conversation([turn], 10, snr=40, random_state=turn[0]) for turn in [(0, 1, 6), (2, 4, 9)]]
    turns, _ = push_blocks(sk.Diarizer(channels="separate"), np.column_stack(parties) @ [[1, 0.1], [0.1, 1]], 1000)
    assert [(turn.talker, turn.channel) for turn in turns] == [("stranger-1", 1), ("stranger-2", 2)]
    np.testing.assert_allclose([(turn.start, turn.end) for turn in turns], [(1, 6), (4, 9)], atol=0.3)


def test_n_speakers_limits_labels(samples):
    assert {turn.talker for turn in push_blocks(sk.Diarizer(1), samples, RATE_HZ)[0]} == {"stranger-1"}


@pytest.mark.parametrize("pause_seconds", [0, 2])
def test_memory_does_not_grow(monkeypatch, pause_seconds):
    monkeypatch.setattr(tracking, "_MAX_SPEAKER_STEPS", 8)  # The history is then full after two blocks.
    block = make_conversation([(0, 0, 5.76 - pause_seconds)], 5.76, snr=20)
    stream = sk.Diarizer().stream(RATE_HZ)
    stream.push(np.tile(block, 2))
    sizes = []
    tracemalloc.start()
    try:
        for _ in range(2):
            stream.push(np.tile(block, 4))
            gc.collect()
            arrays = tracemalloc.take_snapshot().filter_traces(
                [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
            )
            sizes.append(sum(trace.size for trace in arrays.traces))
    finally:
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 8000  # The embeddings of four blocks take several times as much.


def test_invalid_blocks_and_reused_buffers_leave_stream_intact(samples):
    pcm = np.round(samples[: 8 * RATE_HZ] / np.abs(samples).max() * 30000).astype(np.int16)
    stream = sk.SpeechFinder().stream(RATE_HZ)
    buffer = np.empty(RATE_HZ, np.float32)
    turns = []
    for block in pcm.reshape(-1, RATE_HZ):
        buffer[:] = block / 32768
        turns += stream.push(buffer) + stream.push([])
        for invalid, cause in ([0.0, np.nan], "finite"), (np.zeros((9, 2)), "1 channel"), (b"abcd", "real numbers"):
            with pytest.raises(sk.AudioError, match=cause):
                stream.push(invalid)
    assert turns + stream.flush() == push_blocks(sk.SpeechFinder(), pcm, len(pcm))[0] != []
    assert stream.flush() == []
    with pytest.raises(ValueError, match="after flush"):
        stream.push(buffer)
    with pytest.raises(ValueError, match="sample_rate must be"):
        sk.SpeechFinder().stream(0)


@pytest.mark.parametrize("sample_count", [0, 100, 8 * RATE_HZ])
def test_silence_has_no_turns(analyzer, sample_count):
    assert push_blocks(analyzer, np.zeros(sample_count), RATE_HZ) == ([], [])
