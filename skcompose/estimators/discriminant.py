"""The discriminant baseline of Hurmalainen et al."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import svds
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.covariance import shrunk_covariance
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from .._base import Estimator
from .._rules import require_integer, require_number
from .base import CLASS_WEIGHT

# All set by hand.
_SCORE_UPDATE_COUNT = 8  # The class scores converge in a few.
_GRADIENT_STEP_COUNT = 60  # On the loadings, per update of the scores.
_COVARIANCE_SHRINKAGE = 1e-3  # With few samples, the projections have no variance within a class.


def _apply_soft_threshold(loadings: np.ndarray, n_nonzero: int) -> np.ndarray:
    """Shrink each row by the L1 penalty that leaves `n_nonzero` entries."""
    if n_nonzero >= loadings.shape[1]:
        return loadings
    penalties = np.partition(np.abs(loadings), -n_nonzero - 1)[:, [-n_nonzero - 1]]
    return loadings - loadings.clip(-penalties, penalties)


def _fit_loadings(X: np.ndarray, indicators: np.ndarray, n_nonzero: int, alpha: float) -> np.ndarray:
    """Solve optimal scoring with an elastic net, for unit-norm columns of `X` and one-hot class `indicators`.

    The rows of both are scaled by the square root of the sample weights. Each row of the result is a discriminant.
    """
    between = (indicators / np.linalg.norm(indicators, axis=0)).T @ X
    scores = np.linalg.eigh(between @ between.T)[1].T[:0:-1]  # Drops the constant score, which has eigenvalue 0.
    norm = svds(X, 1, return_singular_vectors=False, random_state=0)[0] if min(X.shape) > 1 else np.linalg.norm(X)
    step_size = 1 / float(norm**2 + alpha)
    X = X.astype(np.float32)  # Its products take nearly all the time.
    loadings = np.zeros((len(scores), X.shape[1]), np.float32)
    for _ in range(_SCORE_UPDATE_COUNT):
        extrapolated = loadings
        correlations = (scores @ between).astype(np.float32)
        for step in range(_GRADIENT_STEP_COUNT):  # Accelerated proximal gradient descent.
            gradient = (X @ extrapolated.T).T @ X - correlations + np.float32(alpha) * extrapolated
            updated = _apply_soft_threshold(extrapolated - step_size * gradient, n_nonzero)
            extrapolated = updated + step / (step + 3) * (updated - loadings)
            loadings = updated
        left, _, right = np.linalg.svd(loadings @ between.T, full_matrices=False)
        scores = left @ right
    return loadings


def _validate_weights(sample_weight: Any, y: np.ndarray) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(y))
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    check_consistent_length(weights, y)
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        raise ValueError(
            "sample_weight must be 1-D and non-negative, and not all weights may be zero; "
            f"got shape {weights.shape} and values from {weights.min():g} to {weights.max():g}."
        )
    return weights


class SparseDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, Estimator):
    """Linear discriminants with few features each: the baseline in section 3.3 of Hurmalainen et al.

    With standardized features ``X`` and one-hot classes ``Y``, it minimizes
    ``|Y @ scores - X @ b|**2 + alpha * |b|**2 + penalty * sum(abs(b))`` over the loadings ``b`` and
    orthonormal class scores. The penalty is that which leaves `n_nonzero` loadings in each discriminant.
    Linear discriminant analysis of the projections then gives the classes.

    Parameters
    ----------
    n_nonzero : int, default=500
        The maximum number of features per discriminant.
    alpha : float, default=1.0
        The L2 penalty, for features of unit norm.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's samples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    components_ : ndarray of shape (n_classes - 1, n_features)
        The sparse loadings, for the features as they are given.
    coef_ : ndarray of shape (n_classes, n_features)
        Of the log probabilities, which are linear. With two classes, the one row is of the second's log odds.
    intercept_ : ndarray of shape (n_classes,)

    References
    ----------
    L. Clemmensen, T. Hastie, D. Witten and B. Ersbøll, "Sparse discriminant analysis", Technometrics, 2011.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 50))
    >>> model = SparseDiscriminantAnalysis(n_nonzero=2).fit(X, X[:, 3] > X[:, 7])
    >>> np.flatnonzero(model.components_).tolist()
    [3, 7]
    """

    __module__ = "skcompose"

    _rules = {"n_nonzero": require_integer(1), "alpha": require_number(above=0), "class_weight": CLASS_WEIGHT}

    def __init__(self, n_nonzero: int = 500, *, alpha: float = 1.0, class_weight: Any = None) -> None:
        self.n_nonzero = n_nonzero
        self.alpha = alpha
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the discriminants.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            An integer weight has the effect of repeating a sample.

        Returns
        -------
        self
        """
        with self._atomic_update() as model:
            X, y = validate_data(model, X, y, dtype=np.float64)
            check_classification_targets(y)
            weights = _validate_weights(sample_weight, y)
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
            model.classes_, indices = np.unique(y, return_inverse=True)
            if not 1 < len(model.classes_) < len(X):
                raise ValueError(
                    "SparseDiscriminantAnalysis requires 2 <= n_classes < n_samples; "
                    f"got {len(model.classes_)} class(es), n_samples={len(X)}."
                )
            if self.class_weight == "balanced":
                weights = weights / np.bincount(indices, weights)[indices]
            else:
                weights = weights * compute_sample_weight(self.class_weight, y)
            model._fit_discriminants(X, indices, weights / weights.sum())
        return self

    def _fit_discriminants(self, X: np.ndarray, indices: np.ndarray, weights: np.ndarray) -> None:
        indicators, root_weights = np.eye(len(self.classes_))[indices], np.sqrt(weights)[:, None]
        centered = (X - weights @ X) * root_weights * (np.ptp(X, axis=0) > 0)
        norms = np.linalg.norm(centered, axis=0)
        norms[norms == 0] = 1
        self.components_ = (
            _fit_loadings(centered / norms, indicators * root_weights, self.n_nonzero, self.alpha) / norms
        )
        # scikit-learn's LinearDiscriminantAnalysis takes no weights.
        projections, priors = X @ self.components_.T, weights @ indicators
        means = (indicators.T * weights) @ projections / priors[:, None]
        residuals = (projections - means[indices]) * root_weights
        coef = np.linalg.lstsq(shrunk_covariance(residuals.T @ residuals, _COVARIANCE_SHRINKAGE), means.T)[0].T
        intercept = np.log(priors) - np.sum(coef * means, axis=1) / 2
        if len(priors) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.coef_, self.intercept_ = coef @ self.components_, intercept

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def transform(self, X: Any) -> np.ndarray:
        """Project the samples on the discriminants: ``X @ components_.T``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes - 1)
        """
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.components_.T

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each class, with Gaussian projections of equal covariance.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Compute the natural logarithm of `predict_proba`, without underflow.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        logits = self.decision_function(X)
        return log_softmax(np.outer(logits, [0, 1]) if logits.ndim == 1 else logits, axis=1)

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute log probabilities, up to a constant per sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, the second one's log odds, of shape (n_samples,).
        """
        check_is_fitted(self)
        logits = validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        logits = self.decision_function(X)
        return self.classes_[(logits > 0).astype(int) if logits.ndim == 1 else logits.argmax(axis=1)]
