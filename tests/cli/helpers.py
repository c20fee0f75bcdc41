import shlex
import subprocess
import sys
from pathlib import Path

import soundfile as sf
from typer.testing import CliRunner

import skcompose as sk
from skcompose.cli import app


def run_cli(command_line, exit_code=0):
    result = CliRunner().invoke(app, shlex.split(command_line), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def run_subprocess(command_line, **options):
    arguments = [sys.executable, "-m", "skcompose", *shlex.split(command_line)]
    return subprocess.run(arguments, **{"capture_output": True} | options)


def read_tree(directory="."):
    """Return the content of each file below `directory`, by its relative path."""
    paths = sorted(path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def write_audio(path, samples):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    sf.write(path, samples, 16000, "FLOAT")


def write_speakers():
    for index, (samples, name) in enumerate(zip(*sk.datasets.make_speakers(2, 3, 2), strict=True)):
        write_audio(f"speakers/{name}/{index}.wav", samples)
    for samples, name in zip(*sk.datasets.make_noises(["hum", "white"], 4), strict=True):
        write_audio(f"noise/{name}.wav", samples)
