"""A few steps on synthetic voices alone."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import onnxruntime  # noqa: E402

from skcompose.speaker.cohort import load_cohort  # noqa: E402
from skcompose.speaker.fusion import Fusion, compute_posteriors, load_calibration  # noqa: E402
from training import cohort, fit_clustering, fit_fusion, train_overlap, train_speaker, trials, voices  # noqa: E402


@pytest.fixture(scope="module")
def talkers():
    return voices.synthetic_talkers(4)


@pytest.fixture(scope="module")
def known(talkers):
    return voices.build({name: x[:80000] for name, x in talkers.items()}, (1.0,), seed=0, n_jobs=1)


def agrees_with_its_export(script, network, power, path):
    script.export(network, path)
    (exported,) = onnxruntime.InferenceSession(path).run(None, {"power": power})
    np.testing.assert_allclose(exported, network(torch.from_numpy(power)).detach(), atol=2e-3, rtol=1e-3)
    return abs(script.SHIPPED.stat().st_size - path.stat().st_size) < 2000


def test_the_speaker_network_trains_and_is_the_one_shipped(known, clips, tmp_path):
    network = train_speaker.train(known, known[:2], clips, 2, 0, tmp_path / "checkpoint")
    torch.manual_seed(0)
    assert not torch.equal(network.gather.weight, train_speaker.Classifier(4).network.gather.weight)
    power = voices.VoiceMixer(clips, 1).heard(known[0], 77)[None]
    assert agrees_with_its_export(train_speaker, network, power, tmp_path / "network.onnx")
    assert sum(path.stat().st_size for path in train_speaker.SHIPPED.parent.glob("*.*") if path.suffix != ".py") < 5e6


def test_the_overlap_network_trains_and_is_the_one_shipped(clips, tmp_path):
    network = train_overlap.train((clips, clips), {}, 2, 0, tmp_path / "checkpoint")
    power, talkers = train_overlap.OverlapMixer(clips, 1).examples(8, 200)
    assert {0, 1, 2} <= set(talkers.flatten().tolist())
    assert agrees_with_its_export(train_overlap, network, power[:1].numpy(), tmp_path / "overlap.onnx")


def test_the_cohorts_atoms_are_laid_out_for_the_matchers_stride():
    ramp = 10 ** (np.arange(900)[:, None] % 3 * -1.0 + np.random.default_rng(0).normal(0, 0.05, (900, 96)))
    patches = cohort._atoms([ramp.astype(np.float32)], 0)[:, 0].reshape(-1, 3, 2).swapaxes(1, 2).reshape(-1, 3)
    assert (np.ptp(patches, axis=1) >= 8).all()  # each patch holds all three levels, 10 dB apart


def test_the_fusion_recovers_known_likelihood_ratios_and_its_threshold_holds():
    rng = np.random.default_rng(0)

    def trial(same):  # scores of N(0, 1) and N(2, 1), whose log ratio is 2 x - 2
        return fit_fusion.Trial(
            rng.normal(2 * same, 1, (1, 1)), np.eye(5)[:1], 0 if same else -1, 10, True, rng.random() < 0.6
        )

    scored = [trial(number % 2) for number in range(4000)]
    fusion = fit_fusion.fit_fusion(scored)
    np.testing.assert_allclose(fusion(np.array([[0.0], [2.0]]), np.eye(5)[[0, 0]]), [-2, 2], atol=0.25)
    threshold = fit_fusion.fit_thresholds(scored, fusion)(0.02, 1, 10)
    fresh = compute_posteriors(fusion(rng.normal(size=(4000, 1)), np.eye(5)[:1])[:, None])
    assert np.mean(fresh >= threshold) == pytest.approx(0.015, abs=0.005)


def test_calibration_runs_on_the_product_and_gives_what_is_shipped(talkers, clips):
    people = trials.people({f"{number}": x[:128000] for number, x in enumerate(talkers.values())}, 0, 1, speeds=(1.0,))
    mixer = trials.TrialMixer(clips, 0)
    fusion = fit_fusion.fit_fusion(fit_fusion.scored_trials(mixer, people, load_cohort(), 1, 0))
    assert list(map(np.shape, fusion)) == list(map(np.shape, load_calibration().fusion)) and type(fusion) is Fusion
    conversations = fit_clustering.conversations(mixer, people, load_cohort(), 4, 0)
    assert fit_clustering.errors(conversations, load_calibration().clustering)[0] < 0.5
