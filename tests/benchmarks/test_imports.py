"""CI does not run most benchmarks, so a name that the package drops must at least fail their imports."""

import importlib
import tempfile
from pathlib import Path

import pytest

BENCHMARK_DIRECTORY = Path(__file__).parents[2] / "benchmarks"
OPTIONAL_PACKAGES = {"librosa", "psutil", "silero_vad", "torch"}


@pytest.mark.parametrize("path", sorted(BENCHMARK_DIRECTORY.glob("*.py")), ids=lambda path: path.stem)
def test_benchmark_imports(path, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    try:
        module = importlib.import_module(path.stem)
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL_PACKAGES:
            raise
        pytest.skip(f"{error.name} is not installed")
    assert Path(module.__file__) == path
