"""Stopping `cut` at any point loses nothing, and the next run completes its work."""

import io
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from skcompose.analysis.base import AnalysisMixin
from skcompose.cli import cutting
from tests.cli.helpers import read_tree, run_cli

# Replaces some clips under the same names, supersedes others, and adds a source in a new subdirectory.
RECUT = "cut in -o out --max-duration 2.5 --force -j 1"


@pytest.fixture(autouse=True)
def cache_analysis(monkeypatch):
    """Analyze each recording once, because these tests run `cut` hundreds of times."""
    cut_recording = AnalysisMixin.cut
    cache = {}

    def cut_cached(analyzer, recording, **options):
        key = recording.name, *options.values()
        if key not in cache:
            cache[key] = list(cut_recording(analyzer, recording, **options))
        return cache[key]

    monkeypatch.setattr(AnalysisMixin, "cut", cut_cached)


@pytest.fixture
def states(working_directory):
    """Prepare ``out`` with a user's file and transcripts, and return its files before and after `RECUT`."""
    Path("in/more").mkdir(parents=True)
    shutil.copy("two.wav", "in/a.wav")
    shutil.copy("one.wav", "in/b.wav")
    run_cli("cut in/a.wav -o out --max-duration 4 --padding 0.3")
    run_cli("cut in/b.wav -o out --max-duration 4 --force")
    shutil.copy("one.wav", "in/more/c.wav")
    pd.read_csv("out/manifest.csv").assign(transcript="typed later").to_csv("out/manifest.csv", index=False)
    Path("out/a-20240115.wav").write_text("user data")
    shutil.copytree("out", "initial")
    run_cli(RECUT)
    initial, final = read_tree("initial"), read_tree("out")
    assert any(path.endswith(".wav") and final.get(path, content) != content for path, content in initial.items())
    assert initial.keys() - final.keys()
    restore_directory("initial")
    return initial, final


def restore_directory(snapshot):
    shutil.rmtree("out")
    shutil.copytree(snapshot, "out")


@contextmanager
def wrap_file_operations(callback):
    """Call `callback` before and after each operation that can change a file, while `cut` holds its lock."""
    is_active = False

    def wrap_operation(operation):
        def run_operation(*arguments, **options):
            nonlocal is_active
            if not is_active or (operation is open_file and arguments[1:2] == ("rb",)):
                return operation(*arguments, **options)
            is_active = False  # The callback's operations are not intercepted.
            callback()
            try:
                return operation(*arguments, **options)
            finally:
                callback()
                is_active = True

        return run_operation

    @contextmanager
    def lock_and_intercept(path):
        nonlocal is_active
        with lock_file(path):
            is_active = True
            try:
                yield
            finally:
                is_active = False

    lock_file, open_file = cutting.lock_file, open
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cutting, "lock_file", lock_and_intercept)
        for name in ("replace", "rename", "unlink", "mkdir", "rmdir", "fsync"):
            patch.setattr(os, name, wrap_operation(getattr(os, name)))
        patch.setattr(io, "open", wrap_operation(open_file))
        patch.setattr("builtins.open", wrap_operation(open_file))
        yield


def assert_nothing_is_lost(initial, final):
    """Check ``out`` as a stopped run left it, and again after the same command has been repeated."""
    files = read_tree("out")
    assert files["a-20240115.wav"] == b"user data"
    assert initial["manifest.csv"] in (files["manifest.csv"], files.get("manifest-backup-1.csv"))
    assert set(pd.read_csv("out/manifest.csv")["file"]) <= files.keys()
    assert all(files[path] in (initial.get(path), final.get(path)) for path in files if path.endswith(".wav"))
    for prefix in ("a-0", "b-0"):  # Either all old clips of a source exist, or all new ones do, perhaps still staged.
        old_clips = {path: content for path, content in initial.items() if path.startswith(prefix)}
        new_contents = {content for path, content in final.items() if path.startswith(prefix)}
        assert old_clips.items() <= files.items() or new_contents <= set(files.values())
    run_cli(RECUT)
    files = read_tree("out")
    assert files["manifest-backup-1.csv"] == initial["manifest.csv"]
    assert sorted(files["manifest.csv"].splitlines()) == sorted(final["manifest.csv"].splitlines())
    assert {path: files[path] for path in files if path.endswith(".wav")} == {
        path: final[path] for path in final if path.endswith(".wav")
    }


def test_kill_at_any_file_operation_loses_nothing(states):
    """A copy of the directory at one instant is what a kill at that instant leaves: no cleanup handler has run."""
    snapshots = []

    def save_snapshot():
        if (files := read_tree("out")) not in snapshots[-1:]:
            shutil.copytree("out", f"snapshot-{len(snapshots)}", ignore=shutil.ignore_patterns("*.lock"))
            snapshots.append(files)

    with wrap_file_operations(save_snapshot):
        run_cli(RECUT)
    assert len(snapshots) > 30
    for index in range(len(snapshots)):
        restore_directory(f"snapshot-{index}")
        run_cli("cut missing.wav -o out --force", 1)  # Recovery must not depend on the sources being cut again.
        assert set(pd.read_csv("out/manifest.csv")["file"]) | {"a-20240115.wav"} == {
            path for path in read_tree("out") if path.endswith(".wav")
        }
        restore_directory(f"snapshot-{index}")
        assert_nothing_is_lost(*states)


def test_interrupt_at_any_file_operation_loses_nothing(states):
    step_count = 0
    interrupt_index = -1

    def count_or_interrupt():
        nonlocal step_count
        step_count += 1
        if step_count == interrupt_index:
            raise KeyboardInterrupt

    with wrap_file_operations(count_or_interrupt):
        run_cli(RECUT)
    assert step_count > 100
    for interrupt_index in range(2, step_count + 1, 2):  # After each operation, which is also before the next one.
        restore_directory("initial")
        step_count = 0
        with wrap_file_operations(count_or_interrupt):
            run_cli(RECUT, 130)
        assert step_count == interrupt_index
        assert_nothing_is_lost(*states)


def test_truncated_journal_record_is_ignored(states):
    with open("out/.skcompose-cut.jsonl", "a") as journal:
        journal.write('\n["../in/mo')
    assert_nothing_is_lost(*states)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="requires SIGKILL")
def test_sigkill_between_two_renames_loses_nothing(states):
    script = """
import os, signal, skcompose.cli

def replace_and_kill(source, target, replace=os.replace):
    replace(source, target)
    if os.path.basename(target).startswith("b-0"):
        os.kill(os.getpid(), signal.SIGKILL)

os.replace = replace_and_kill
skcompose.cli.main()
"""
    assert subprocess.run([sys.executable, "-c", script, *RECUT.split()]).returncode == -signal.SIGKILL
    assert Path("out/.manifest.csv.lock").exists()
    assert_nothing_is_lost(*states)
