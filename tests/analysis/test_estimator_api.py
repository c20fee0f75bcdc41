import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

import skcompose as sk

CLASSES = [sk.Diarizer, sk.SpeechFinder, sk.SpeakerVerifier]


def run_estimator(estimator, X):
    return estimator.compare(X, X).tolist() if hasattr(estimator, "compare") else estimator.analyze(X)


@pytest.mark.parametrize("estimator_class", CLASSES)
def test_parameters_follow_the_scikit_learn_contract(estimator_class):
    estimator = estimator_class(sample_rate=8000)
    for check in (
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
    ):
        check(estimator_class.__name__, estimator)
    check_is_fitted(estimator)
    assert repr(estimator) == f"{estimator_class.__name__}(sample_rate=8000)"
    assert "sample_rate" in estimator_html_repr(estimator)


@pytest.mark.parametrize("estimator_class", CLASSES)
def test_set_params_takes_effect_in_clones_and_pickles(estimator_class, noisy):
    X = [sk.Recording(noisy[0], 16000)]
    estimator = estimator_class()
    default_result = run_estimator(estimator, X)
    expected = run_estimator(estimator_class(sample_rate=12000), X)
    estimator.set_params(sample_rate=12000)
    assert expected != default_result
    for duplicate in (estimator, clone(estimator).fit(X), pickle.loads(pickle.dumps(estimator))):
        assert run_estimator(duplicate, X) == expected


@pytest.mark.parametrize("estimator_class", CLASSES)
def test_every_invalid_parameter_is_rejected_at_first_use(estimator_class):
    for name in estimator_class().get_params():
        estimator = estimator_class(**{name: "invalid"})
        with pytest.raises(ValueError, match=f"'{name}' parameter of {estimator_class.__name__} .* 'invalid'"):
            run_estimator(estimator, [np.zeros(16000)])
