from dataclasses import replace

import numpy as np
import pytest

from skcompose.coding.atoms import sample_exemplars
from skcompose.coding.dictionary import Dictionary


@pytest.fixture(params=[1, 3], ids=["frames", "patches"])
def sources(request):
    """The frames of two sources, and a dictionary of all their patches."""
    rng = np.random.default_rng(0)
    frames = rng.gamma(0.5, size=(2, 20, 16)).astype(np.float32)
    parts = [sample_exemplars([part], 20, request.param, rng) for part in frames]
    return frames, replace(Dictionary.from_parts(parts, np.array([0, 20])), sparsity=0.1)


def test_code_is_invariant_to_the_scale_of_atoms_and_frames(sources):
    frames, dictionary = sources
    scales = 2.0 ** np.random.default_rng(1).integers(-3, 4, len(dictionary.atoms))
    scaled = replace(dictionary, atoms=dictionary.atoms * scales[:, None, None].astype(np.float32))
    expected = dictionary.encode_frames(frames.sum(axis=0)).toarray()
    np.testing.assert_allclose(scaled.encode_frames(64 * frames.sum(axis=0)).toarray(), expected, atol=0.02)


def test_atoms_from_excluded_rows_get_no_weight(sources):
    frames, dictionary = sources
    totals = [
        np.bincount(dictionary.labels, dictionary.encode_frames(frames[1], excluded_rows=rows).sum(axis=0))
        for rows in (None, slice(20, 40))
    ]
    assert totals[0][1] > 10 * totals[0][0] and totals[1][1] < 1e-3 * totals[1][0]
