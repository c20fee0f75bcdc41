"""Start-up, pipes and the standard streams."""

import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import skcompose as sk
from tests.cli.helpers import run_cli, run_subprocess


def test_help_imports_no_numerical_library():
    result = run_subprocess("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, text=True, check=True)
    assert "analyze" in result.stdout and "typer" in result.stderr and "numpy" not in result.stderr


def test_version_option_prints_version():
    assert run_cli("--version").stdout == f"skcompose {sk.__version__}\n"


@pytest.mark.parametrize(("source", "sink"), [("-", "-"), ("/dev/stdin", "/dev/stdout")])
def test_pipes_work_as_input_and_output(source, sink):
    run_cli("separate one.wav -o speech.wav")
    speech = run_subprocess(f"separate {source} -o {sink}", input=Path("one.wav").read_bytes()).stdout
    np.testing.assert_array_equal(sk.audio.load(io.BytesIO(speech)), sf.read("speech.wav")[0])
    (report,) = json.loads(run_subprocess(f"analyze {source} -f json -o {sink}", input=speech).stdout)
    assert report["duration"] == pytest.approx(5, abs=0.02)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="requires /dev/full")
def test_full_disk_prints_one_line_error():
    assert "/dev/full: No space left" in run_cli("separate one.wav -o /dev/full", exit_code=1).stderr
    with open("/dev/full", "w") as sink:
        result = run_subprocess("analyze one.wav", capture_output=False, stdout=sink, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and result.stderr.endswith("Error: standard output: No space left on device.\n")


def test_unencodable_name_is_escaped():
    Path("one.wav").rename("李.wav")
    assert rb"\u674e.wav" in run_subprocess("analyze 李.wav", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
