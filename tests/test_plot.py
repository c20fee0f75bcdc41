import io
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import skcompose as sk
from skcompose.plot import AccuracyDisplay, AtomsDisplay, ReportDisplay, SpeakerActivityDisplay

CONVERSATION = sk.datasets.make_conversation([(0, 1, 4), (2, 5, 8)], 9)


@pytest.fixture(autouse=True)
def _render_figures():
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), dpi=30)
    plt.close("all")


def test_a_report_shows_a_row_per_talker_and_names_as_text(analyzer):
    turns, spectrum, _ = ReportDisplay.from_estimator(analyzer, sk.Recording(CONVERSATION, name=r"$\broken{$")).ax_
    assert [label.get_text() for label in turns.get_yticklabels()] == ["voice-0", "voice-2"]
    assert spectrum.get_xlim() == pytest.approx((0, 9), abs=0.02)


def test_silence_can_be_drawn():
    assert "no speech" in ReportDisplay.from_estimator(sk.SpeechFinder(), np.zeros(9000)).ax_[0].get_title("left")


def test_activity_and_atoms_come_from_the_model(analyzer, voices):
    model = make_pipeline(sk.MelPatcher(), sk.ConvolutiveSCSpeakerClassifier(n_atoms=50)).fit(*voices)
    for source in (analyzer, model):
        first, second = np.array_split(
            SpeakerActivityDisplay.from_estimator(source, CONVERSATION).ax_.images[0].get_array(), 2, axis=1
        )
        assert (first.sum(axis=1).argmax(), second.sum(axis=1).argmax()) == (0, 2)
    assert AtomsDisplay.from_estimator(model, "voice-1").ax_.images[0].get_array().shape == (100, 16 * 11)


def test_accuracy_rises_with_snr(analyzer, bank):
    X, y = sk.datasets.make_speakers(5, 1, 2, random_state=3)
    (line,) = AccuracyDisplay.from_estimator(analyzer, X, y, bank, snrs=[20, -50]).ax_.lines
    assert line.get_ydata()[0] < line.get_ydata()[1] == 100


def test_the_package_can_be_inspected_without_matplotlib():
    code = "import sys, inspect; sys.modules['matplotlib'] = None; import skcompose as sk; inspect.getmembers(sk)"
    result = subprocess.run(
        [sys.executable, "-c", f"{code}; sk.plot.create_detached_axes()"], capture_output=True, text=True
    )
    assert "in create_detached_axes" in result.stderr and "install skcompose's 'plot' extra" in result.stderr
