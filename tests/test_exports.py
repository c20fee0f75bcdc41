import csv
import io
import json
from urllib.parse import unquote

import numpy as np
import pandas as pd
import parselmouth
import pytest
from parselmouth.praat import call
from pyannote.database.util import load_rttm
from speach import elan

import skcompose as sk
from skcompose import exports

SPECIAL_LABELS = [
    "Doe, Jane",
    "two words",
    "[red]x[/]",
    "=1+1",
    "-2",
    'say "hi"',
    "tab\there",
    "line\nbreak",
    "\x1b[2J",
    "Zoë 李",
    "NA",
    "<unknown>",
    "50%",
]


def make_report(label, file="a b.wav"):
    turns = [sk.Turn(0.5, 2.0, label, 0.9, 3.0, label), sk.Turn(1.5, 3.0, None, 0.1, np.nan, None)]
    return sk.Report(file, label, label, 0.9, label, np.nan, [(0.5, 3.0)], [label, None], turns, 4.0)


@pytest.mark.parametrize("label", SPECIAL_LABELS)
def test_special_characters_stay_text_in_every_format(label, tmp_path):
    reports = [make_report(label, f"{label.replace('/', '')}.wav")]
    (parsed,) = json.loads(exports.to_json(reports), parse_constant=pytest.fail)
    assert (parsed["speaker"], parsed["snr"], parsed["turns"][1]["speaker"]) == (label, None, None)

    for turns in (False, True):
        rows = list(csv.DictReader(io.StringIO(exports.to_csv(reports, turns=turns))))
        assert len(rows) == 1 + turns and rows[0]["speaker"].lstrip("'") == exports.escape_unprintable(label)
        assert not any(rows[0][name].startswith(("=", "-")) for name in ("file", "speaker", "noise"))

    (tmp_path / "x.rttm").write_text(exports.to_rttm(reports), encoding="utf-8")
    ((uri, annotation),) = load_rttm(tmp_path / "x.rttm").items()
    (first, _, name), (_, _, stranger) = annotation.itertracks(yield_label=True)
    assert (unquote(uri), unquote(name), first.start, first.end) == (label.replace("/", ""), label, 0.5, 2.0)
    assert stranger == exports.UNKNOWN != name

    assert [line.count("\t") for line in exports.to_audacity(reports[0]).splitlines()] == [2, 2]
    assert "\x1b" not in exports.to_csv(reports) + exports.to_audacity(reports[0]) + exports.to_rttm(reports)


def test_files_with_one_stem_are_distinct_in_rttm():
    assert {
        line.split()[1]
        for line in exports.to_rttm([make_report("x", "a/1.wav"), make_report("x", "b/1.wav")]).splitlines()
    } == {"a/1.wav", "b/1.wav"}


def test_reports_convert_to_a_dataframe():
    assert pd.DataFrame([make_report("x"), make_report("y")])["speaker"].tolist() == ["x", "y"]
    assert pd.DataFrame(exports.turn_rows([make_report("x")]))["end"].tolist() == [2, 3]
    assert pd.DataFrame(exports.report_rows([make_report("x")]))["speech_seconds"].tolist() == [2.5]


@pytest.mark.parametrize("label", ["a;=1+1", 'a;"=1+1"', "a; @SUM(1);-2", ";+1"])
@pytest.mark.parametrize("turns", [False, True])
def test_no_cell_is_a_formula_when_a_spreadsheet_splits_on_semicolons(label, turns):
    text = exports.to_csv([make_report(label, label)], turns=turns)
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=";") for cell in row]
    assert len(cells) > 4 and not any(cell.lstrip(' "').startswith(("=", "+", "-", "@")) for cell in cells)


def test_strangers_are_distinct_in_every_format():
    turns = [sk.Turn(i, i + 1, None, 0.5, 3.0, None, f"stranger-{i}") for i in (1, 2)]
    two = sk.Report("a.wav", None, None, 0.0, None, 3.0, [(1, 3)], [None], turns, 4.0)
    for text in (
        exports.to_json([two]),
        exports.to_csv([two], turns=True),
        exports.to_rttm([two]),
        exports.to_audacity(two),
    ):
        assert "stranger-1" in text and "stranger-2" in text
    assert exports.report_rows([two])[0]["n_speakers"] == 2


@pytest.mark.parametrize("label", SPECIAL_LABELS[:-2])
def test_praat_and_an_independent_reader_of_elan_find_a_tier_per_talker(label, tmp_path):
    escaped = exports.escape_unprintable(label)
    expected = {escaped: [(0.5, 2.0, escaped)], "<unknown>": [(1.5, 3.0, "<unknown>")]}
    (tmp_path / "x.TextGrid").write_text(exports.to_textgrid(make_report(label)), encoding="utf-16")
    grid = parselmouth.read(str(tmp_path / "x.TextGrid"))
    queries = "Get start time of interval", "Get end time of interval", "Get label of interval"
    tiers = {call(grid, "Get tier name", i): [tuple(call(grid, query, i, 2) for query in queries)] for i in (1, 2)}
    assert tiers == expected and grid.xmax == 4 and call(grid, "Get number of intervals", 1) == 3

    (tmp_path / "x.eaf").write_text(exports.to_elan(make_report(label), media="a b.wav"), encoding="utf-8")
    document = elan.read_eaf(tmp_path / "x.eaf")
    assert {tier.ID: [(a.from_ts.sec, a.to_ts.sec, a.text) for a in tier] for tier in document} == expected
    assert document.media_url.endswith("/a%20b.wav")


def test_a_data_frame_of_reports_has_the_columns_of_the_csv_and_an_unknown_count_is_blank(analyzer, noisy):
    reports = [*sk.SpeechFinder().analyze([noisy[0], np.zeros(8000)]), *analyzer.analyze(noisy[:1])]
    frame = pd.DataFrame(reports)
    saved = pd.read_csv(io.StringIO(exports.to_csv(reports)))
    assert set(saved) <= set(frame)
    for table in (frame, saved):
        np.testing.assert_equal(table["n_speakers"].to_numpy(), [np.nan, 0, 1])
        np.testing.assert_allclose(table["speech_seconds"], [2, 0, 2], atol=0.3)
