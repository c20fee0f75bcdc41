from itertools import product

import numpy as np

from skcompose.speaker.viterbi import viterbi


def test_the_best_path_beats_every_other():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(7, 3))
    switches = rng.random(7)
    paths = np.array(list(product(range(3), repeat=7)))
    totals = scores[np.arange(7), paths].sum(axis=1) - (np.diff(paths) != 0) @ switches[1:]
    np.testing.assert_array_equal(viterbi(scores, switches), paths[totals.argmax()])
