"""scikit-learn's own checks, on the unmodified classes. Each check that cannot apply is declared with its reason.

The checks pass 2-D arrays with rows of a few values. A class that takes audio reads each row as a waveform, so it gets
a sample rate at which a frame has as few samples as possible.
"""

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import parametrize_with_checks

import skcompose as sk


def declare_failures(reason, names):
    return {f"check_{name}": reason for name in names.split()}


NEGATIVE = declare_failures(
    "it ignores the positive_only tag, and magnitudes are never negative",
    "decision_proba_consistency class_weight_classifiers",
)
CROSS_FITTED = declare_failures(
    "fit_transform codes no sample with atoms from itself, and so differs from transform, as TargetEncoder's does",
    "transformer_data_not_an_array transformer_general",
)
ANY_LENGTH = declare_failures(
    "a row is a waveform of any length, so there is no number of features to record, enforce or name in an error",
    "n_features_in n_features_in_after_fitting estimators_empty_data_messages",
)
RAGGED = declare_failures(
    "the output is a list of spectrograms, which has no shape",
    "transformer_data_not_an_array transformers_unfitted_stateless transformer_general",
)
NO_TRAINING = declare_failures(
    "fit ignores X", "fit1d complex_data dtype_object estimators_nan_inf estimator_sparse_tag"
)
TOO_SHORT = "its rows are shorter than a frame"
TOO_SHORT_FOR_ANALYZER = declare_failures(
    f"{TOO_SHORT}, or silent; test_contract.py and test_persistence.py check these properties on recordings",
    """classifier_data_not_an_array classifiers_classes classifiers_one_label classifiers_train
    decision_proba_consistency dict_unchanged dont_overwrite_parameters estimators_dtypes estimators_fit_returns_self
    estimators_nan_inf estimators_overwrite_params estimators_partial_fit_n_features estimators_pickle
    f_contiguous_array_estimator fit2d_1feature fit2d_predict1d fit_check_is_fitted fit_idempotent fit_score_takes_y
    methods_sample_order_invariance methods_subset_invariance pipeline_consistency readonly_memmap_input supervised_y_2d
    transformer_data_not_an_array transformer_general transformer_preserve_dtypes""",
)
SINGLE_PRECISION = declare_failures(
    "the solver runs in float32, so weighted and repeated samples agree to 1e-4 and not to 1e-7",
    "sample_weight_equivalence_on_dense_data",
)
CASES = [
    (sk.StftMagnitude(sample_rate=34), ANY_LENGTH | RAGGED),
    (
        sk.MelPatcher(sample_rate=50, n_mels=1, min_frequency=0, frame_duration=0.06),
        ANY_LENGTH | RAGGED | declare_failures(TOO_SHORT, "fit_idempotent"),
    ),
    (sk.SpectrogramPooler(), {}),
    (sk.BlockSparseNoiseClassifier(), NEGATIVE | CROSS_FITTED),
    (sk.TSWSpeakerClassifier(), NEGATIVE | CROSS_FITTED),
    (sk.ConvolutiveSCSpeakerClassifier(), NEGATIVE),
    (sk.NoiseMatchedSpeakerClassifier(), NEGATIVE | CROSS_FITTED),
    (sk.SegmentalSNREstimator(), {}),
    (sk.SegmentalSNREstimator(method="published"), {}),
    (sk.HierarchicalClassifier(), {}),
    (sk.SourceDictionary(), CROSS_FITTED),
    (sk.SparseDiscriminantAnalysis(), SINGLE_PRECISION),
    (sk.Analyzer(sample_rate=67), ANY_LENGTH | TOO_SHORT_FOR_ANALYZER),
    (sk.Diarizer(), ANY_LENGTH | NO_TRAINING),
    (sk.SpeechFinder(), ANY_LENGTH | NO_TRAINING),
    (sk.SpeakerVerifier(), ANY_LENGTH | NO_TRAINING),
]
EXPECTED_FAILURES = {type(estimator): failures for estimator, failures in CASES}


@parametrize_with_checks(
    [estimator for estimator, _ in CASES],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES[type(estimator)],
    xfail_strict=True,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_estimator_check(estimator, check):
    check(estimator)


def test_every_public_estimator_is_checked():
    values = [getattr(sk, name) for name in sk.__all__]
    assert {x for x in values if isinstance(x, type) and issubclass(x, BaseEstimator)} == set(EXPECTED_FAILURES)
