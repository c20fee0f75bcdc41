"""The accuracy gate fails on a regression, and only then."""

import json
from pathlib import Path

import numpy as np
import pytest

import skcompose as sk


@pytest.fixture
def accuracy(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    import accuracy

    return accuracy


@pytest.fixture
def run_gate(accuracy, monkeypatch, tmp_path):
    """Return a function that runs the gate on given figures, with baselines of 90 for `speaker` and 5 for `eer`."""
    baseline_path = tmp_path / "baseline.json"
    baseline_path.write_text(json.dumps({"suite/model": {"speaker": 90, "eer": 5}, "other": {"eer": 5}}))
    tolerances = {"speaker": accuracy.allow_drop(1.6), "eer": accuracy.allow_rise(0.3)}

    def run_gate(speaker, eer, *arguments):
        checks = {
            "suite/model": accuracy.Check(lambda _: {"speaker": speaker, "eer": eer}, tolerances),
            "other": accuracy.Check(lambda _: {"eer": 5}, {"eer": tolerances["eer"]}),
        }
        monkeypatch.setattr(accuracy, "CHECKS", checks)
        return accuracy.main([*arguments, "--data", str(tmp_path), "--baseline", str(baseline_path)])

    return run_gate


@pytest.mark.parametrize(
    ("speaker", "eer", "expected_status"),
    [
        (90, 5, 0),
        (88.4, 5.3, 0),
        (100, 0, 0),
        (88.39, 5, 1),
        (90, 5.31, 1),
        (float("nan"), 5, 1),
        (90, float("nan"), 1),
    ],
)
def test_gate_fails_only_beyond_tolerance_in_worse_direction(run_gate, capsys, speaker, eer, expected_status):
    assert run_gate(speaker, eer) == expected_status
    assert ("FAILED on suite/model" in capsys.readouterr().out) == bool(expected_status)


def test_suite_names_select_checks(run_gate):
    assert [run_gate(0, 5, name) for name in ("suite", "suite/model", "other")] == [1, 1, 0]
    with pytest.raises(SystemExit, match="2"):
        run_gate(90, 5, "misspelled")


def test_update_rewrites_only_selected_figures(run_gate, tmp_path):
    assert run_gate(80, 7, "suite", "--update") == 0
    expected = {"suite/model": {"speaker": 80, "eer": 7}, "other": {"eer": 5}}
    assert json.loads((tmp_path / "baseline.json").read_text()) == expected


def test_gate_skips_without_data(accuracy, tmp_path, capsys):
    assert accuracy.main(["--data", str(tmp_path / "missing")]) == 0
    assert "SKIPPED" in capsys.readouterr().out


def test_every_tolerance_has_committed_figure(accuracy):
    baselines = json.loads(accuracy.BASELINE_PATH.read_text())
    assert {name: set(figures) for name, figures in baselines.items()} == {
        name: set(check.tolerances) for name, check in accuracy.CHECKS.items()
    }


def test_gate_fails_on_detector_that_finds_no_speech(accuracy, data, monkeypatch, capsys):
    (silent_report,) = sk.SpeechFinder().analyze([sk.Recording(np.zeros(16000), 16000)])
    monkeypatch.setattr(sk.SpeechFinder, "analyze", lambda self, X: [silent_report] * len(X))
    assert accuracy.main(["detection", "--data", str(data)]) == 1
    assert "FAILED on detection meetings," in capsys.readouterr().out
