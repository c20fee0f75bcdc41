"""Runs the docstring examples, the README and the gallery, and checks their results."""

import doctest
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import skcompose as sk

ROOT = Path(__file__).parents[1]
# Their `__module__` is the top package, so pytest's doctest collector skips them.
CLASSES = [
    value for name in sk.__all__ if isinstance(value := getattr(sk, name), type) and ">>>" in (value.__doc__ or "")
]


@pytest.mark.parametrize("public", CLASSES, ids=lambda public: public.__name__)
def test_docstring_examples(public):
    example = doctest.DocTestParser().get_doctest(
        public.__doc__, {"np": np, public.__name__: public}, public.__name__, None, 0
    )
    assert doctest.DocTestRunner().run(example).failed == 0


def test_readme_code_prints_its_commented_output(capsys):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*# (.*)", code)


def has_effect_of_both_parameters(result):
    """From the best cell of the heat map, a change of either parameter alone can cost over 15% of the score."""
    scores = result["scores"] if "Accuracy" in result["figure"].axes[-1].get_ylabel() else 1 / result["scores"]
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    return max(scores[row].min(), scores[:, column].min()) < 0.85 * scores.max()


# For each example: a pattern for its output, or a predicate of its global variables.
EXPECTED_RESULTS = {
    "a_paper_step_by_step": r"voice-1 at -?[012]\.\d dB",
    "compose_with_scikit_learn": r"\[1\. 1\.\]",
    "dask_cluster": r"Threads: (\['voice-0' 'voice-1' 'voice-2' 'voice-0' 'voice-1' 'voice-2'\])\s+Dask: +\1",
    "discriminant_analysis": lambda result: np.all(
        [curve[-1] for curve in result["curves"].values()] > np.array([60, 95])
    ),
    "enrol_and_remove": r"None\n.*voice-2\n.*None",
    "field_recording": r"voice-0 +[456]\.\d dB\n.*voice-1 +[456].*\n.*voice-0 +[456].*\n.*a stranger +[456]",
    "filter_a_corpus": r"Keep: \['mixed at 25 dB'\]",
    "hierarchy": r"default: voice-2 over machine at [45]\.\d dB.*\npublished: voice-2 over machine at [3-7]\.",
    "interview": r"s: host.*\n.*stranger-1.*\n.*s: host.*\n.*stranger-2.*\n.*caller: [1-9]",
    "other_sounds": r"(.*then [1-9]\d\n){3}",
    "save_and_load": r"\['voice-1'\]\n.* speaker='voice-1'",
    "size_and_sparsity": has_effect_of_both_parameters,
    "tune_convolutive": has_effect_of_both_parameters,
    "tune_for_noise": r"clean: scores \[1\. 1\. 1\. 1\.\].*\nat -12 dB.*'tsw__sparsity': 0\.25",
    "tune_noise_classifier": has_effect_of_both_parameters,
    "tune_snr": has_effect_of_both_parameters,
    "tune_tsw": has_effect_of_both_parameters,
}


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.stem)
def test_example_gives_the_expected_result(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    result = runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    expected, output = EXPECTED_RESULTS[script.stem], capsys.readouterr().out
    assert expected(result) if callable(expected) else re.search(expected, output), output
    assert script.name in (ROOT / "docs/examples.md").read_text(encoding="utf-8")
