import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.detection import DetectionErrorRate
from pyannote.metrics.diarization import DiarizationErrorRate
from pyannote.metrics.identification import IdentificationErrorRate

from skcompose import metrics


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("metric", "reference"),
    [(metrics.diarisation_error, DiarizationErrorRate), (metrics.identification_error, IdentificationErrorRate)],
)
def test_error_rate_agrees_with_pyannote(metric, reference, seed):
    rng = np.random.default_rng(seed)
    annotations = [Annotation(), Annotation()]
    sides = [
        [(a, b, name) for name in "abc" for a, b in np.sort(rng.uniform(0, 30, 6)).reshape(3, 2)] for _ in annotations
    ]
    for annotation, turns in zip(annotations, sides, strict=True):
        for start, end, name in turns:
            annotation[Segment(start, end), name] = name
    expected = 100 * reference()(*annotations, uem=Timeline([Segment(0, 30)]))
    assert metric(*sides) == pytest.approx(expected)


def test_only_identification_error_depends_on_speaker_names():
    timelines = [(0, 4, "Ann"), (4, 9, "Bob")], [(0, 4, "stranger-1"), (4, 9, "stranger-2")]
    assert (metrics.diarisation_error(*timelines), metrics.identification_error(*timelines)) == (0, 100)


def test_si_sdr_ignores_gain_and_measures_added_noise():
    clean, noise = np.random.default_rng(0).normal(size=(2, 100000))
    assert metrics.si_sdr(clean, 7 * (clean + 0.1 * noise)) == pytest.approx(20, abs=0.1)


def test_rates_with_empty_hypothesis():
    assert (metrics.miss_rate([(0, 1)], []), metrics.false_alarm_rate([(0, 1)], [])) == (100, 0)
    assert metrics.segment_error([(0, 1)], [], 4) == 25


def test_calibrated_answers_have_no_calibration_error():
    confidence, draws = np.random.default_rng(1).random((2, 50000))
    assert (
        metrics.calibration_error(draws < confidence, confidence)
        < 1
        < metrics.calibration_error(draws < confidence**2, confidence)
    )


def test_diarisation_error_without_true_speech():
    assert metrics.diarisation_error([], []) == 0 and metrics.diarisation_error([], [(0, 1, "a")]) == 100


@pytest.mark.filterwarnings("ignore:'uem' was approximated")
@pytest.mark.parametrize("seed", range(12))
def test_timeline_errors_agree_with_pyannote(seed):
    rng = np.random.default_rng(seed)
    collar = [0, 0.25, 0.5][seed % 3]

    def make_timeline(speakers):
        return [(a, b, label) for label in speakers for a, b in np.sort(rng.uniform(0, 60, 10)).reshape(-1, 2)]

    def to_annotation(turns, rename=lambda label: label):
        result = Annotation()
        for track, (start, end, label) in enumerate(turns):
            result[Segment(start, end), track] = rename(label)
        return result

    def mask_non_target(label):
        return label if label in "ab" else "stranger"

    true, found = make_timeline("abcd"[: 1 + seed % 4]), make_timeline("bxay"[: 1 + seed // 3])
    assert metrics.timeline_errors(true, found, collar=collar, enrolled="ab").percentages == pytest.approx(
        {
            "detection": 100 * DetectionErrorRate(collar)(to_annotation(true), to_annotation(found)),
            "diarisation": 100 * DiarizationErrorRate(collar)(to_annotation(true), to_annotation(found)),
            "naming": 100
            * IdentificationErrorRate(collar=collar)(
                to_annotation(true, mask_non_target), to_annotation(found, mask_non_target)
            ),
        }
    )
