from functools import partial
from operator import mul

import joblib
import pytest

from skcompose._parallel import map_parallel


class Doubler:
    """A stand-in for a model, which counts how often it is pickled."""

    pickle_count = 0

    def __call__(self, item):
        return 2 * item

    def __reduce__(self):
        self.pickle_count += 1
        return partial, (mul, 2)


@pytest.mark.parametrize(("item_count", "expected_pickle_count"), [(0, 0), (1, 0), (64, 8)])
def test_process_backend_keeps_order_and_pickles_once_per_batch(item_count, expected_pickle_count):
    model = Doubler()
    with joblib.parallel_config("loky"):
        assert map_parallel(model, range(item_count), n_jobs=2) == list(range(0, 2 * item_count, 2))
    assert model.pickle_count == expected_pickle_count
