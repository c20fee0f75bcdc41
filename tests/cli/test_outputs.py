"""The output paths and the overwrite checks of all commands."""

import os
import shutil
from pathlib import Path

import pytest

import skcompose as sk
from tests.cli.helpers import read_tree, run_cli

PER_RECORDING_COMMANDS = [
    "separate {} -o out",
    "separate {} -o speech --noise-output out",
    "separate {} --each-talker -o out",
    "analyze {} -f audacity -o out",
    "diarize {} -f textgrid -o out",
    "analyze {} --plot out",
    "cut {} -o out",
]


def copy_recording(source, *paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, path)


@pytest.mark.parametrize("command_line", PER_RECORDING_COMMANDS)
def test_output_path_is_independent_of_other_inputs(command_line):
    def read_outputs():
        run_cli(command_line.format("corpus") + " --force")
        return {path: content for path, content in read_tree("out").items() if "take" in path}

    copy_recording("one.wav", "corpus/b/take.wav")
    expected = read_outputs()
    copy_recording("two.wav", "corpus/a/take.wav")
    outputs = read_outputs()
    assert expected and expected == {path: content for path, content in outputs.items() if path.startswith("b/")}
    assert {os.path.dirname(path) for path in outputs} == {"a", "b"}


@pytest.mark.parametrize("command_line", PER_RECORDING_COMMANDS)
@pytest.mark.parametrize(
    ("arguments", "second"), [("a b", "b/take.wav"), ("a", "a/take.flac"), ("a/take.wav b/TAKE.wav", "b/TAKE.wav")]
)
def test_colliding_outputs_are_refused(command_line, arguments, second):
    copy_recording("one.wav", "a/take.wav")
    copy_recording("two.wav", second)
    expected = read_tree()
    stderr = run_cli(command_line.format(arguments) + " --force", exit_code=1).stderr
    assert "a/take.wav" in stderr and second in stderr and read_tree() == expected


def test_output_that_collides_with_directory_is_refused():
    copy_recording("one.wav", "corpus/take.txt/one.wav", "corpus/take.wav")
    assert "both be written" in run_cli("analyze corpus -f audacity -o out", exit_code=1).stderr


def test_colliding_talker_outputs_are_refused(voices):
    X, y = voices
    sk.Analyzer().fit(X, [{"voice-0": "b-c", "voice-1": "c"}.get(label, label) for label in y]).save("model")
    copy_recording("two.wav", "corpus/a.wav")
    copy_recording("one.wav", "corpus/a-b.wav")
    assert "a-b-c.wav" in run_cli("separate corpus -m model --each-talker -o out --force", exit_code=1).stderr


def test_file_arguments_are_named_by_their_stems():
    copy_recording("one.wav", "corpus/day/three.wav")
    run_cli("analyze one.wav corpus two.wav -m model -f audacity -o labels --plot images")
    assert list(read_tree("images")) == ["day/three.png", "one.png", "two.png"]
    assert [line.split("\t")[2] for line in Path("labels/two.txt").read_text().splitlines()] == ["voice-0", "voice-2"]


def test_html_directory_has_index_and_distinct_titles():
    copy_recording("one.wav", "corpus/a/take.wav", "corpus/b/take.wav", "corpus/index.wav")
    run_cli("analyze corpus -f html --no-audio -o pages")
    pages = {path: content.decode() for path, content in read_tree("pages").items()}
    assert list(pages) == ["a/take.html", "b/take.html", "index.html", "index.wav.html"]
    assert all(path in pages["index.html"] for path in ("a/take.html", "b/take.html", "index.wav.html"))
    assert "<title>b/take.wav" in pages["b/take.html"] and "../index.html" in pages["b/take.html"]
    assert "not updated" in run_cli("analyze two.wav -f html -o pages").stderr
    assert Path("pages/two.html").exists() and read_tree("pages")["index.html"].decode() == pages["index.html"]


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("analyze one.wav -o one.wav --force", "is an input"),
        ("analyze one.wav -m model -o model --force", "is an input"),
        ("separate one.wav -o link.wav --force", "is an input"),
        ("separate one.wav two.wav -o . --force", "is an input"),
        ("separate one.wav -o two.wav", "--force"),
        ("separate one.wav -o x.wav --noise-output x.wav", "twice"),
        ("separate one.wav -o x.mp3", "must end in .wav"),
        ("separate one.wav -m model --speaker unknown -o x.wav", "not enrolled"),
        ("enroll model voice-1 --remove -o model --force", "is an input"),
        ("enroll model new missing.wav --in-place", "missing.wav"),
        ("analyze one.wav -o missing/out", "no directory"),
        ("analyze one.wav --plot x.unknown", "image format"),
        ("analyze one.wav -m one.wav", "not a model"),
        ("analyze one.wav -m model --false-accept-rate 5", "false_accept_rate"),
        ("fit missing -o new", "not a directory"),
    ],
)
def test_error_names_cause_and_changes_no_file(command_line, cause):
    Path("link.wav").symlink_to("one.wav")
    expected = read_tree()
    assert cause in run_cli(command_line, exit_code=1).stderr
    assert read_tree() == expected and sorted(os.listdir()) == list(expected)
