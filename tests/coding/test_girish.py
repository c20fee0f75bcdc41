import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans

from skcompose.coding.dictionary import Dictionary
from skcompose.coding.girish import (
    compute_block_correlations,
    compute_segmental_snr,
    find_voiced_peaks,
    split_frames,
    sum_weights,
)


def test_algorithm_1_equals_k_means_on_the_local_maxima():
    energies = np.random.default_rng(4).gamma(0.5, size=300)
    energies[[0, -1]] = 0
    peaks = np.array([i for i in range(1, 299) if energies[i - 1] < energies[i] > energies[i + 1]])
    heights = energies[peaks, None]
    clusters = KMeans(2, init=[heights.min(axis=0), heights.max(axis=0)], n_init=1, tol=0).fit_predict(heights)
    np.testing.assert_array_equal(find_voiced_peaks(energies), peaks[clusters == 1])


def test_equation_4_uses_the_ten_weakest_frames():
    rng = np.random.default_rng(5)
    frames = rng.random((40, 6))
    blocks = [rng.random((7, 6)) for _ in range(3)]
    weakest = sorted(frames, key=np.linalg.norm)[:10]
    expected = [sum(np.abs(block @ frame).sum() for frame in weakest) for block in blocks]
    np.testing.assert_allclose(
        7 * compute_block_correlations(frames, Dictionary.from_counts(np.vstack(blocks), [7] * 3)), expected
    )


def test_equation_7_sums_each_speakers_weights():
    weights = sparse.csr_array([[1.0, 2, 0, 4], [0, 0, 8, 16]])
    assert sum_weights(weights, np.array([0, 0, 1, 1])).tolist() == [[3, 4], [0, 24]]


def test_equations_9_to_12_recover_the_parts_of_an_exact_mixture():
    rng = np.random.default_rng(0)
    first, second, noise = rng.random((3, 5, 40)) ** 4
    speech = rng.random((30, 5)) @ second
    background = 0.3 * rng.random((30, 5)) @ noise
    _, parts = split_frames(speech + background, Dictionary.from_counts(np.vstack([first, second]), [5, 5]), noise, 0.0)
    np.testing.assert_allclose(parts, [speech, background], atol=0.05)
    energies = np.column_stack([np.sum(part**2, axis=1) for part in parts])
    assert compute_segmental_snr(energies) == pytest.approx(
        10 * np.log10(np.sum(speech**2) / np.sum(background**2)), abs=0.1
    )
