import numpy as np

from skcompose.coding.likelihood import NoisyLikelihood, quantize_power
from skcompose.coding.tracking import NoiseTracker


def test_tracker_estimates_a_modulated_noise_under_speech():
    rng = np.random.default_rng(3)
    modulation = rng.normal(0, 5, (400, 1))
    noise = (modulation + rng.normal(0, 1, (400, 40))).astype(np.float32)
    speech = np.where(np.arange(40) < 15, 30, -40).astype(np.float32) + 0 * noise
    mixture = 10 * np.log10(10 ** (noise / 10) + 10 ** (speech / 10))
    estimate = NoiseTracker(noise[:300], np.ones(40, bool), 3).track_noise(mixture[300:], speech[300:])
    assert np.sqrt(np.mean((estimate - modulation[300:]) ** 2)) < 0.8


def test_likelihood_recovers_the_gain_and_the_exemplars_of_a_mixture():
    rng = np.random.default_rng(0)
    speech = (10 ** rng.uniform(-3, 1, (60, 96))).astype(np.float32)
    noise = rng.gamma(4, 0.05, (260, 96)).astype(np.float32)
    likelihood = NoisyLikelihood(noise[20:], np.ones(96, bool), 3)
    frames = likelihood.quantize_frames(10 * speech[20:40] + noise[:20])
    matches = likelihood.match_exemplars(frames, quantize_power(speech), np.array([[0, 60]]), 4, (-6, 0, 6), 1)
    assert np.all(matches.shifts[0, 1:-1] == 6)
    np.testing.assert_array_equal(matches.starts[0, 1:-1], np.arange(20, 38))
