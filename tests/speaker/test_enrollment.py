import numpy as np
import pytest

from skcompose.features.filterbank import get_audio_filterbank
from skcompose.speaker.enrollment import Enrollment

FILTERBANK = get_audio_filterbank(16000)


def make_parts(seed):
    """Return recordings whose frames store their recording's index in band 0."""
    rng = np.random.default_rng(seed)
    parts = [rng.random((count, len(FILTERBANK))).astype(np.float16) for count in rng.integers(1, 300, 4)]
    for index, part in enumerate(parts):
        part[:, 0] = index
    return parts


@pytest.mark.parametrize("seed", range(5))
def test_incremental_enrollment_through_saved_arrays_equals_a_single_call(seed):
    parts = make_parts(seed)
    expected = Enrollment(FILTERBANK, 200).add_speaker("a", parts, range(4)).to_arrays()
    enrollment = Enrollment(FILTERBANK, 200).add_speaker("b", parts[:1])
    for index, part in enumerate(parts):
        state = enrollment.add_speaker("a", [part], [index]).to_arrays()
        Enrollment.validate_shapes(state, len(FILTERBANK))
        enrollment = Enrollment.from_arrays(state, FILTERBANK, 200)
    np.testing.assert_equal(enrollment.remove_speaker("b").to_arrays(), expected)
    assert expected["total_frame_counts_"].tolist() == [sum(map(len, parts))]


@pytest.mark.parametrize("seed", range(5))
def test_recording_rows_partition_the_subsampled_frames(seed):
    parts = make_parts(seed)
    enrollment = Enrollment(FILTERBANK, 200).add_speaker("b", parts[::2]).add_speaker("a", parts[1::2])
    recording_indices = enrollment.frames.values[:, 0]
    for index, rows in enumerate(enrollment.find_recording_rows(np.array(["b", "a", "b", "a"]))):
        assert list(range(rows.start, rows.stop)) == np.flatnonzero(recording_indices == index).tolist()


def test_profiles_of_another_network_are_recomputed():
    state = Enrollment(FILTERBANK, 200).add_speaker("a", make_parts(0)).to_arrays(with_profiles=True)
    expected = state["profiles_"][0].copy()
    state["profiles_"][0][:] = 0
    assert not Enrollment.from_arrays(state, FILTERBANK, 200).compute_profiles().embeddings.any()
    profiles = Enrollment.from_arrays(state | {"network_": 0}, FILTERBANK, 200).compute_profiles()
    np.testing.assert_array_equal(profiles.embeddings, expected)
