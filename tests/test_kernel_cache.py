"""Each run is a new process, on two kernels of which one calls the other."""

import os
import subprocess
import sys

import pytest

OUTER = """
from skcompose._jit import compile_kernel
from inner import inner

@compile_kernel
def outer():
    return inner()

print(outer(), sum(outer.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    def run_kernels(value, setup="", **variables):
        (tmp_path / "inner.py").write_text(
            f"from skcompose._jit import compile_kernel\n@compile_kernel\ndef inner(): return {value}"
        )
        (tmp_path / "outer.py").write_text(OUTER)
        environment = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
        command = [sys.executable, "-B", "-c", f"{setup}\nimport outer"]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True).stdout.split()

    return run_kernels


def test_cache_is_invalidated_when_a_callee_changes(run):
    assert [run(1), run(1), run(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]


def test_corrupt_cache_is_rebuilt(run, tmp_path):
    run(1)
    for index in tmp_path.glob("__pycache__/*.nbi"):
        index.write_bytes(b"")
    assert [run(1), run(1)] == [[b"1", b"0"], [b"1", b"1"]]


def test_cache_write_failure_is_ignored(run):
    assert run(1, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))") == [b"1", b"0"]


def test_read_only_installation_without_home_compiles_once(run, tmp_path):
    (blocked := tmp_path / "__pycache__").touch()  # Even root cannot create a directory in a file.
    variables = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "TMPDIR": str(tmp_path)}
    assert [run(1, **variables), run(1, **variables)] == [[b"1", b"0"], [b"1", b"1"]]
