import numpy as np
from scipy import sparse

from skcompose.coding.dictionary import Dictionary, expand_code
from skcompose.coding.hurmalainen import Example, learn_label_array, learn_shrunk_label_array


def test_expand_code_is_equation_1():
    rng = np.random.default_rng(0)
    code = rng.random((9, 4)) * (rng.random((9, 4)) < 0.4)
    labels = rng.random((4, 3))
    expected = sum(np.convolve(code[:, atom], labels[atom]) for atom in range(4))
    np.testing.assert_allclose(expand_code(sparse.csr_array(code), 3) @ labels.ravel(), expected)


def test_published_label_array_recovers_the_generating_array():
    rng = np.random.default_rng(1)
    expected, examples = np.zeros((12, 2)), []
    expected[:6, 0] = rng.random(6)
    expected[6:, 1] = rng.random(6)
    for speaker in (0, 1) * 4:
        code = sparse.csr_array(rng.random((30, 4)) * (rng.random((30, 4)) < 0.2) * (np.arange(4) // 2 == speaker))
        examples.append(Example(code, expand_code(code, 3) @ expected[:, speaker], speaker))
    dictionary = Dictionary.from_counts(np.ones((4, 3, 1)), [2, 2])
    np.testing.assert_allclose(learn_label_array(examples, dictionary, n_iter=500).toarray(), expected, atol=0.01)


def test_shrunk_label_array_divides_an_atom_between_two_speakers():
    # Atoms 0 and 1 were cut from speaker 0, but 1 is used as much for speaker 1. Atom 3 is never used.
    examples = [
        Example(sparse.csr_array(np.tile(used, (20, 1))), np.ones(20), speaker)
        for speaker, used in enumerate([[1.0, 1, 0, 0], [0, 1, 1, 0]])
    ]
    labels = learn_shrunk_label_array(examples, Dictionary.from_counts(np.ones((4, 1)), [2, 2]), 0.01).toarray()
    np.testing.assert_allclose(
        labels / labels.sum(axis=1, keepdims=True), [[1, 0], [0.5, 0.5], [0, 1], [0, 1]], atol=0.02
    )
