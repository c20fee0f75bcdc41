from dataclasses import replace

import numpy as np
import pytest

import skcompose as sk
from skcompose.coding.adaptation import add_adaptive_atoms, reweight_groups
from skcompose.coding.dictionary import Dictionary, compute_l1_penalty, normalize_atoms, reconstruct_frames


@pytest.fixture(params=[1, 3], ids=["frames", "patches"])
def dictionary(request):
    atoms = normalize_atoms(np.random.default_rng(0).gamma(0.7, size=(80, request.param, 24)))
    return replace(Dictionary.from_counts(atoms, [20] * 4), sparsity=0.05)


def compute_divergence(frames, model):
    return np.sum(frames * np.log(frames / (model + 1e-9)) - frames + model)


def test_reweighting_lowers_the_group_objective_and_concentrates_the_weights(dictionary):
    frames = np.random.default_rng(1).gamma(2, size=(40, 24)) + 8 * np.vstack(dictionary.atoms[:20])[:40].mean(axis=0)
    problem = dictionary.make_problem(frames)
    codes = dictionary.run_solver([problem, *reweight_groups(dictionary, [problem], 0.5)])
    totals = [np.bincount(dictionary.labels, code.sum(axis=0)) for code in codes]
    unit = compute_l1_penalty(1, dictionary.atoms.sum(axis=(1, 2)))
    before, after = (
        compute_divergence(frames, reconstruct_frames(code, dictionary.atoms))
        + unit * (0.05 * total.sum() + 0.5 * np.sqrt(totals[0].sum() * total).sum())
        for code, total in zip(codes, totals, strict=True)
    )
    assert after < before and totals[1].max() / totals[1].sum() > totals[0].max() / totals[0].sum()


def test_an_adaptive_atom_learns_a_noise_that_no_fixed_atom_has(dictionary):
    rng = np.random.default_rng(2)
    speech = np.vstack(dictionary.atoms[rng.integers(20, size=60)] * rng.uniform(0.5, 2, (60, 1, 1)))
    tone = np.eye(24)[5] + np.eye(24)[17]
    problem = dictionary.make_problem(speech + tone)
    errors = []
    for candidate in (problem, *add_adaptive_atoms(dictionary, [problem], 1, 0)):
        errors.append(np.sum((dictionary.decompose_problem(candidate)[1][:-1].sum(axis=0) - speech) ** 2))
    assert errors[1] < 0.3 * errors[0]


def test_discriminative_atoms_take_less_weight_from_other_labels_than_learnt_ones(data):
    features = sk.MelPatcher(patch_frames=1)
    readers = sorted((data / "speech/read").iterdir())[:6]
    speech = [np.concatenate([sk.audio.load(path) for path in sorted(x.glob("a-*/*.flac"))[:8]]) for x in readers]
    train, test, y = [x[:320000] for x in speech], [x[-160000:] for x in speech], np.arange(6)
    leakage = []
    for atoms in ("learnt", "discriminative"):
        dictionary = sk.SourceDictionary(60, atoms=atoms).fit(features.transform(train), y)
        weights = dictionary.transform(features.transform(test)) ** 2
        leakage.append(weights[y[:, None] != dictionary.atom_sources_].sum() / weights.sum())
    assert leakage[1] < leakage[0]
