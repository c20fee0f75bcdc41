import numpy as np
import pytest

from skcompose.solvers._kernels import int16
from skcompose.solvers._kernels.rows import find_peak_rows, normalize_rows
from skcompose.solvers._kernels.select import select_largest
from skcompose.solvers.matching import MAX_COST, CostTable, match_exemplars


@pytest.mark.parametrize("count", [1, 11, 16, 37])
def test_quantized_gram_matrix_is_accurate_to_four_digits(count):
    rows = np.random.default_rng(0).normal(size=(count, 64)).astype(np.float32)
    pairs, scales = int16.quantize_rows(rows)
    out = np.zeros((len(scales), len(scales)), np.float32)
    int16.compute_gram(
        pairs, scales, count, int16.allocate_quantized(16, 64)[0], int16.allocate_quantized(32, 32)[0], out
    )
    np.testing.assert_allclose(out[:count, :count], rows @ rows.T, atol=64e-4)


@pytest.mark.parametrize("seed", range(5))
def test_quantized_products_are_within_error_bound(seed):
    rng = np.random.default_rng(seed)
    # Rows of any scale: constant rows and isolated peaks are the cases where integers could overflow.
    left, right = (rng.normal(size=(n, 96)) ** 5 * 10.0 ** rng.integers(-9, 9, (n, 1)) for n in rng.integers(4, 50, 2))
    for rows in (left, right):
        rows[0], rows[1], rows[2] = 0, -1, np.eye(96)[7]
    left, right = left.astype(np.float32), right.astype(np.float32)
    (pairs, scales), panels = int16.quantize_rows(left), int16.build_panels(right)
    out = np.zeros((len(scales), len(panels.scales)), np.float32)
    int16.multiply_quantized(pairs, scales, len(left), panels.pairs, panels.scales, 0 * panels.scales, out)
    bound = np.outer(scales[: len(left)], np.abs(right).sum(axis=1))
    bound += np.outer(np.abs(left).sum(axis=1), panels.scales[: len(right)])
    assert np.all(np.abs(out[: len(left), : len(right)] - left.astype(float) @ right.T) <= 0.6 * bound)


def test_normalize_rows_and_find_peak_rows_match_numpy():
    rows = np.random.default_rng(0).random((40, 5))
    actual = normalize_rows(rows, rows.sum(axis=1))
    np.testing.assert_allclose(actual, np.pad(rows / rows.sum(axis=1)[:, None], ((0, 0), (0, 27))), rtol=1e-6)
    np.testing.assert_array_equal(find_peak_rows(actual), actual.argmax(axis=0))


@pytest.mark.parametrize("threshold", [0.0, 2.0, 9.0])
@pytest.mark.parametrize("digits", [0, 6], ids=["ties", "distinct"])
@pytest.mark.parametrize("max_count", [0, 1, 20])
def test_select_largest_matches_sort(threshold, digits, max_count):
    values = np.random.default_rng(0).normal(size=301).round(digits).astype(np.float32)
    values[-1] = 2.5  # in the part that fills no whole vector
    out = np.empty(max_count, np.int32)
    actual = out[: select_largest(values, np.float32(threshold), out)]
    assert len(set(actual)) == len(actual)
    assert sorted(values[actual], reverse=True) == sorted(values[values > threshold], reverse=True)[:max_count]


def make_cost_table(costs):
    table = CostTable(costs.shape)
    table.costs[:] = costs
    return table


@pytest.mark.parametrize(("length", "stride"), [(1, 1), (3, 2), (3, 1)])
def test_match_exemplars_matches_exhaustive_search(length, stride):
    rng = np.random.default_rng(0)
    groups, shifts = np.array([[0, 20], [20, 45], [45, 46], [46, 346]]), (-2, 1, 3)  # the last spans two chunks
    costs = rng.integers(2 * MAX_COST, size=(37, 9, 12), dtype=np.uint8).clip(max=MAX_COST)
    exemplars = rng.integers(8, size=(346, 37), dtype=np.uint8)
    observed, origins = rng.integers(9, size=(150, 37)), rng.integers(-3, 6, size=(150, 37))
    origins[::7, 3], origins[::5, 4] = -200, 200  # far past either end of the costs
    actual = match_exemplars(
        make_cost_table(costs), observed, origins, exemplars, groups, shifts, length=length, stride=stride
    )

    def compute_patch_costs(start, shift):
        frames = [
            costs[np.arange(37), observed, np.clip(origins + exemplars[start + lag * stride] + shift, 0, 11)].sum(
                axis=1
            )
            for lag in range(length)
        ]
        return sum(frames[lag][lag : 151 - length + lag] for lag in range(length))

    span = (length - 1) * stride
    for group, (first, end) in enumerate(groups):
        valid_starts = range(first, end - span)
        expected = np.min(
            [compute_patch_costs(start, shift) for start in valid_starts for shift in shifts]
            or [np.full(151 - length, np.inf)],
            axis=0,
        )
        np.testing.assert_array_equal(actual.costs[group], expected)
        if valid_starts:
            assert compute_patch_costs(actual.starts[group, 70], actual.shifts[group, 70])[70] == expected[70]


def test_match_exemplars_rejects_costs_above_max_cost():
    cells = np.zeros((3, 1), int)
    with pytest.raises(ValueError, match="at most 63"):
        match_exemplars(
            make_cost_table(np.full((1, 1, 4), 64, np.uint8)),
            cells,
            cells,
            np.array([[0]]),
            np.array([[0, 1]]),
            (0, 1, 2),
            length=1,
        )


def test_match_exemplars_rejects_more_than_64_levels():
    cells = np.zeros((3, 1), int)
    with pytest.raises(ValueError, match="at most 64 levels"):
        match_exemplars(
            make_cost_table(np.zeros((1, 1, 4), np.uint8)),
            cells,
            cells,
            np.array([[60]]),
            np.array([[0, 1]]),
            (0, 2, 4),
            length=1,
        )
