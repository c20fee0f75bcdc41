"""A manifest that a user has edited in a spreadsheet survives later runs of `cut`."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.cli.helpers import read_tree, run_cli

MANIFEST = Path("out/manifest.csv")


@pytest.fixture
def table(working_directory):
    """Cut three clips, and return their manifest with a column of transcripts."""
    Path("in").mkdir()
    shutil.copy("two.wav", "in/Zoë.wav")
    shutil.copy("one.wav", "in/=one.wav")
    run_cli("cut in -o out --max-duration 4")
    return pd.read_csv(MANIFEST).assign(transcript=['très "bien"; oui, non', "two\nlines", "=1+1"])


@pytest.mark.parametrize(
    ("dialect", "write_options"),
    [
        ({}, {}),
        ({}, {"quoting": 1}),
        ({"encoding": "utf-8-sig"}, {"lineterminator": "\r\n"}),
        ({"encoding": "cp1252", "sep": ";", "decimal": ","}, {"lineterminator": "\r\n"}),
        ({"encoding": "utf-16", "sep": "\t"}, {"lineterminator": "\r\n"}),
    ],
)
def test_edits_survive_new_sources_and_new_options(table, dialect, write_options):
    edited = table.assign(speaker="Ann").drop(columns="noise").iloc[::-1, ::-1].reset_index(drop=True)
    edited.to_csv(MANIFEST, index=False, **dialect, **write_options)
    content = MANIFEST.read_bytes()
    run_cli("cut in -o out --max-duration 4")
    assert MANIFEST.read_bytes() == content

    shutil.copy("one.wav", "in/new.wav")
    run_cli("cut in -o out --max-duration 4")
    extended = pd.read_csv(MANIFEST, **dialect)
    pd.testing.assert_frame_equal(extended[:3], edited)
    assert list(extended["source"][3:]) == ["in/new.wav"] and extended["duration"][3] == edited["duration"][2]
    assert bool(list(Path("out").glob("manifest-backup-*"))) == ("quoting" in write_options)

    run_cli("cut in -o out --max-duration 4 -f flac --force")
    expected = extended.assign(file=extended["file"].str.replace(".wav", ".flac"))
    pd.testing.assert_frame_equal(pd.read_csv(MANIFEST, **dialect), expected)


def test_rows_of_superseded_clips_are_backed_up(table):
    table.to_csv(MANIFEST, index=False)
    content = MANIFEST.read_bytes()
    assert "manifest-backup-1.csv" in run_cli("cut in/Zoë.wav -o out --max-duration 2.5 --force").stderr
    assert Path("out/manifest-backup-1.csv").read_bytes() == content
    updated = pd.read_csv(MANIFEST)
    assert list(updated["transcript"].dropna()) == [table["transcript"][0]]
    assert sorted(updated["file"].str.lstrip("'")) == sorted(path.name for path in Path("out").glob("*.wav"))


def test_added_and_removed_rows_stay_so(table):
    Path("out", table["file"][2]).unlink()
    pd.concat([table[:1], pd.DataFrame({"file": ["mine.wav"]})]).to_csv(MANIFEST, index=False)
    shutil.copy("one.wav", "in/new.wav")
    run_cli("cut in -o out --max-duration 4")
    assert list(pd.read_csv(MANIFEST)["source"].fillna("")) == ["in/=one.wav", "", "in/new.wav"]
    assert not Path("out", table["file"][2]).exists()
    MANIFEST.unlink()
    run_cli("cut in -o out --max-duration 4")
    assert len(pd.read_csv(MANIFEST)) == len(list(Path("out").glob("*.wav"))) == 4


@pytest.mark.parametrize("content", [b"", b"clip,text\na.wav,hello\n", b'file,text\na.wav,"open\n', b"PK\3\4\0\xff"])
def test_unreadable_manifest_is_refused_before_any_change(table, content):
    MANIFEST.write_bytes(content)
    expected = read_tree("out")
    assert "manifest.csv is not" in run_cli("cut in -o out --force", 1).stderr
    assert read_tree("out") == expected
