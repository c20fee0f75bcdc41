"""Calibration of scores to probabilities, by multinomial logistic regression on simulated trials."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# All set by hand.
_MAX_TRIAL_SECONDS = 5.0  # Of effective speech: the calibration is not extrapolated past its trials.
_REFERENCE_SECONDS = 1.5  # The duration for which the prior weights are given.
_DURATION_EXPONENT = 0.4  # It would be 1 for independent frames.
_PRIOR_TRIAL_COUNT = 2.0  # The strength of the L2 penalty toward the prior.
_MIN_WEIGHT_RATIO = 0.02  # Of the prior weight, so that no feature changes sign.


def compute_duration_factor(seconds: float) -> float:
    """Return the factor on a mean score over `seconds` of effective speech."""
    return float((min(seconds, _MAX_TRIAL_SECONDS) / _REFERENCE_SECONDS) ** _DURATION_EXPONENT)


def fit_weights(features: np.ndarray, targets: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the weights with which ``softmax(features @ weights)`` has the lowest log loss on `targets`.

    `features` has shape (n_trials, n_classes, n_features). An L2 penalty toward `prior` determines the weights when
    the trials are few or separable.
    """
    if not len(features) or features.shape[1] < 2:
        return prior.astype(float)
    scaled = features * prior
    trials = np.arange(len(features))

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(scaled @ weights, axis=1)
        errors = np.exp(log_probabilities)
        errors[trials, targets] -= 1
        gradient = np.einsum("tc,tcf->f", errors, scaled) + _PRIOR_TRIAL_COUNT * (weights - 1)
        return _PRIOR_TRIAL_COUNT / 2 * np.sum((weights - 1) ** 2) - log_probabilities[trials, targets].sum(), gradient

    bounds = [(_MIN_WEIGHT_RATIO, None)] * len(prior)
    return minimize(compute_loss, np.ones(len(prior)), jac=True, method="L-BFGS-B", bounds=bounds).x * prior
