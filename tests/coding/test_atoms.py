import numpy as np
import pytest

from skcompose.coding.atoms import average_templates, cluster_patches, sample_exemplars
from skcompose.coding.learning import refine_atoms
from skcompose.solvers import ConvolutiveCoder


@pytest.mark.parametrize("make_atoms", [sample_exemplars, cluster_patches, average_templates])
@pytest.mark.parametrize("n_frames", [2, 30, 400])
def test_atoms_have_unit_norm_and_come_only_from_their_origins(make_atoms, n_frames):
    dictionary = make_atoms([np.eye(n_frames, dtype=np.float32)], 12, 3, np.random.default_rng(0))  # band i is frame i
    assert 1 <= len(dictionary.atoms) <= 12
    np.testing.assert_allclose(np.linalg.norm(dictionary.atoms, axis=(1, 2)), 1, rtol=1e-5)
    for patch, (start_row, stop_row) in zip(dictionary.atoms, dictionary.origins, strict=True):
        assert patch[:, start_row:stop_row].sum() == pytest.approx(patch.sum())


def test_no_exemplar_spans_two_recordings():
    recordings = [np.tile(band, (length, 1)) for band, length in zip(np.eye(3), [9, 2, 7], strict=True)]
    patches = sample_exemplars(recordings, 100, 4, np.random.default_rng(0)).atoms
    assert len(patches) == 6 + 1 + 4 and (np.count_nonzero(patches.sum(axis=1), axis=1) == 1).all()


def test_templates_align_takes_of_different_lengths():
    takes = [np.repeat(np.eye(4), length, axis=0) for length in (3, 5, 8)]
    np.testing.assert_allclose(average_templates(takes, 4, 1, np.random.default_rng(0)).atoms[:, 0], np.eye(4))


@pytest.mark.parametrize("patch_frames", [1, 3])
def test_each_pass_of_learning_lowers_the_objective(patch_frames):
    rng = np.random.default_rng(0)
    frames = (rng.gamma(0.2, size=(300, 6)) @ rng.gamma(0.3, size=(6, 30)) + 0.01).astype(np.float32)
    initial = sample_exemplars([frames], 8, patch_frames, rng).atoms
    penalty = 0.1 * initial.sum(axis=(1, 2)).mean()

    def compute_objective(atoms):
        weights = ConvolutiveCoder(atoms, penalty, tol=1e-4).code(frames).toarray()
        model = sum(np.pad(weights @ atoms[:, i], ((i, patch_frames - 1 - i), (0, 0))) for i in range(patch_frames))
        return np.sum(frames * np.log(frames / (model + 1e-9)) - frames + model) + penalty * weights.sum()

    values = [compute_objective(refine_atoms(initial, [frames], 0.1, n_passes)) for n_passes in range(4)]
    assert np.all(np.diff(values) < 0) and values[-1] < 0.8 * values[0]
