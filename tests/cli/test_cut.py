"""The `cut` command: its clips, and what a second run may change."""

import json
import os
import shutil
import wave
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
import soxr
from typer.testing import CliRunner

from skcompose.cli import app
from tests.cli.helpers import read_tree, run_cli


@pytest.fixture(autouse=True)
def corpus(working_directory):
    Path("in/more").mkdir(parents=True)
    sf.write("in/a.flac", soxr.resample(sf.read("two.wav")[0], 16000, 44100), 44100)
    shutil.copy("one.wav", "in/more/a.wav")


def read_clips(directory="out"):
    return {path: content for path, content in read_tree(directory).items() if path.endswith((".wav", ".flac"))}


def read_manifest(directory="out"):
    """Return the manifest, after checking that it lists exactly the clips that exist."""
    table = pd.read_csv(f"{directory}/manifest.csv")
    assert sorted(table["file"]) == sorted(read_clips(directory))
    return table


def test_clips_match_manifest_at_source_sample_rate():
    run_cli("cut in -o out --max-duration 4")
    assert list(read_manifest()["sample_rate"]) == [44100, 44100, 16000]
    for row in read_manifest().itertuples():
        samples, sample_rate = sf.read(row.source)
        with wave.open(f"out/{row.file}") as clip:
            assert (clip.getframerate(), clip.getsampwidth()) == (sample_rate, 2)
        expected = samples[round(row.source_start * sample_rate) : round(row.source_end * sample_rate)]
        np.testing.assert_allclose(sf.read(f"out/{row.file}")[0], expected, atol=1e-4)


def test_manifest_of_one_speaker_can_be_enrolled():
    run_cli("cut in -o out -m model --speaker voice-2 --denoise -f flac")
    assert list(read_manifest()["speaker"]) == ["voice-2"]
    assert "voice-2: 1 span (1 whole file)" in run_cli("fit out/manifest.csv").stderr


def test_second_run_cuts_only_unfinished_sources():
    Path("in/bad.wav").write_text("no audio")
    assert "bad.wav" in run_cli("cut in -o in/out", 1).stderr
    modification_times = {path: path.stat().st_mtime_ns for path in Path("in/out").rglob("*.wav")}
    shutil.copy("one.wav", "in/bad.wav")
    assert "2 of 3 recordings are cut already" in run_cli("cut in -o in/out").stderr
    assert len(read_manifest("in/out")) == len(modification_times) + 1
    assert all(path.stat().st_mtime_ns == time for path, time in modification_times.items())


def test_changed_source_and_deleted_clip_are_cut_again():
    run_cli("cut in -o out")
    Path("out", min(read_clips())).unlink()
    shutil.copy("two.wav", "in/more/a.wav")
    run_cli("cut in -o out")
    run_cli("cut in -o expected")
    assert read_clips() == read_clips("expected") and read_manifest().equals(read_manifest("expected"))


def test_other_files_and_other_options_require_force():
    Path("out").mkdir()
    Path("out/a-00000001.wav").write_text("user data")
    assert "holds other files" in run_cli("cut in -o out", 1).stderr
    run_cli("cut in -o out --force")
    Path("out/a-20240115.wav").write_text("user data")
    assert "another --min-snr" in run_cli("cut in -o out --min-snr 40", 1).stderr
    run_cli("cut in -o out --min-snr 40 --force")
    assert list(read_clips().values()) == [b"user data"] * 2
    assert "inside the output directory" in run_cli("cut one.wav -o . --force", 1).stderr


@pytest.mark.parametrize("source", ["mistyped.wav", "in/a.flac"])
def test_unreadable_input_with_force_changes_nothing(source):
    run_cli("cut in -o out")
    expected = read_tree("out")
    Path("in/a.flac").write_text("no audio")
    assert source in run_cli(f"cut {source} -o out --max-duration 2 --force", 1).stderr
    assert read_tree("out") == expected


def test_force_keeps_clips_of_other_sources_until_they_are_cut_again():
    run_cli("cut in -o out")
    run_cli("cut in/a.flac -o out -f flac --force")
    assert {(os.path.dirname(file), file[-4:]) for file in read_manifest()["file"]} == {("", "flac"), ("more", ".wav")}
    assert "1 of 2 recordings are cut already" in run_cli("cut in -o out -f flac").stderr
    assert read_manifest()["file"].str.endswith(".flac").all()


@pytest.mark.parametrize("options", ["--denoise", "-f flac"])
def test_modified_clip_is_neither_replaced_nor_deleted(options):
    run_cli("cut in/more -o out")
    (path,) = Path("out").glob("*.wav")
    stat = path.stat()
    path.write_bytes(path.read_bytes()[:-2] + b"ab")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    expected = read_tree("out")
    run_cli("cut in/more -o out --force")
    assert f"{path} has been modified" in run_cli(f"cut in/more -o out {options} --force", 1).stderr
    assert read_tree("out") == expected


@pytest.mark.parametrize("pattern", ["*.wav", "manifest.csv"])
def test_user_file_at_output_path_is_not_replaced(pattern):
    run_cli("cut one.wav -o probe")
    (path,) = Path("probe").glob(pattern)
    Path("out").mkdir()
    Path("out", path.name).write_text("user data")
    assert path.name in run_cli("cut one.wav -o out --force", 1).stderr
    assert read_tree("out") == {path.name: b"user data"}


def test_each_piped_recording_keeps_its_clips():
    clips = []
    for name in ("one.wav", "two.wav", "one.wav"):
        assert CliRunner().invoke(app, ["cut", "-", "-o", "out"], input=Path(name).read_bytes()).exit_code == 0
        clips.append(read_clips())
    assert clips[0] and clips[0].items() < clips[1].items() and clips[1] == clips[2]
    assert len(read_manifest()) == len(clips[1])


@pytest.mark.parametrize(
    ("relocate", "source", "target"),
    [
        (shutil.move, "in", "new"),
        (shutil.move, "in/more", "in/renamed"),
        (lambda *paths: shutil.copytree(*paths, copy_function=shutil.copy), "in", "new"),
    ],
)
def test_relocated_corpus_is_not_cut_twice(relocate, source, target):
    run_cli("cut in -o out")
    expected = read_clips()
    relocate(source, target)
    assert "2 of 2 recordings are cut already" in run_cli(f"cut {Path(target).parts[0]} -o out").stderr
    assert read_clips() == expected and all(map(os.path.exists, read_manifest()["source"]))


def test_other_recording_with_same_name_is_refused():
    run_cli("cut in/a.flac -o out")
    expected = read_tree("out")
    Path("in/a.flac").unlink()
    assert "earlier input in/a.flac" in run_cli("cut in/more -o out --force", 1).stderr
    assert read_tree("out") == expected


def write_first_format_directory(has_final_manifest):
    """Write what release 0.2.0 wrote for ``cut in -o out``: flat, numbered names and no checksums."""
    options = dict.fromkeys(["model", "embedding", "false_accept_rate", "threshold", "min_speech", "min_pause"])
    options |= {"padding": 0.1, "n_speakers": None, "min_duration": 1.0, "max_duration": 15.0, "max_pause": 1.0}
    options |= {"min_snr": None, "one_talker": False, "speaker": None, "denoise": False, "format": "wav", "track": None}
    discarded = [options | {"min_snr": 3}, ["../old.wav", "old", [1, 1], [{"file": "old-00000000.wav"}]]]
    records, rows = [*discarded, options], []
    Path("out").mkdir()
    for source, name in (("in/a.flac", "a"), ("in/more/a.wav", "a-2")):
        row = {"file": f"{name}-00001000.wav", "duration": 3.0, "speaker": None, "talker": None, "confidence": None}
        row |= {"snr": 9.5, "noise": None, "sample_rate": 16000, "source": source, "source_start": 1, "source_end": 4}
        stat = [os.stat(source).st_size, os.stat(source).st_mtime_ns]
        records += [[f"../{source}", name, None, []], [f"../{source}", name, stat, [row]]]
        rows.append(row)
        shutil.copy("one.wav", f"out/{row['file']}")
    pd.DataFrame(rows if has_final_manifest else rows[:1]).to_csv("out/manifest.csv", index=False)
    Path("out/.skcompose-cut.jsonl").write_text("".join(f"\n{json.dumps(record)}" for record in records))
    os.utime("out/.skcompose-cut.jsonl" if has_final_manifest else "out/manifest.csv", (0, 0))


@pytest.mark.parametrize("has_final_manifest", [True, False])
def test_directory_of_first_format_is_extended_but_never_overwritten(has_final_manifest):
    write_first_format_directory(has_final_manifest)
    original_clips = read_clips()
    shutil.move("in", "renamed")
    shutil.copy("one.wav", "renamed/new.wav")
    assert "2 of 3 recordings are cut already" in run_cli("cut renamed -o out").stderr
    assert list(read_manifest()["source"]) == ["renamed/a.flac", "renamed/more/a.wav", "renamed/new.wav"]
    assert "release 0.2.0" in run_cli("cut renamed -o out -f flac --force", 1).stderr
    assert original_clips.items() < read_clips().items() and len(read_manifest()) == 3
