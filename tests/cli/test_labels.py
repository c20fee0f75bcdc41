import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import skcompose as sk
from tests.cli.helpers import run_cli, write_audio, write_speakers


def get_enrolled_seconds(model):
    return {
        row["speaker"]: row["speech_seconds"] for row in json.loads(run_cli(f"info {model} --json").stdout)["speakers"]
    }


def test_fit_and_enroll_accept_spans_and_warn_of_short_enrollment():
    Path("track.txt").write_text("1\t4\tAnn\n5\t8\tBob\n")
    assert "Ann has only" in run_cli("fit two.wav --labels track.txt").stderr
    assert get_enrolled_seconds("two.skc") == pytest.approx({"Ann": 3, "Bob": 3}, abs=0.5)
    assert json.loads(run_cli("analyze two.wav -m two.skc -f json").stdout)[0]["speakers"] == ["Ann", "Bob"]
    Path("list.csv").write_text("file;speaker;start;end\none.wav;Cy;;\ntwo.wav;BOB;5,5;7,5\n")
    run_cli("enroll two.skc list.csv --in-place")
    assert get_enrolled_seconds("two.skc") == pytest.approx({"Ann": 3, "Bob": 5, "Cy": 3}, abs=0.7)
    assert "is an input" in run_cli("fit two.wav --labels track.txt -o track.txt --force", 1).stderr
    assert "--labels" in run_cli("fit one.wav", 1).stderr


def test_list_pattern_and_directories_give_identical_models():
    write_speakers()
    files = sorted(Path("speakers").glob("*/*"))
    Path("list.csv").write_text("file,speaker\n" + "".join(f"{file},{file.parent.name}\n" for file in files))
    Path("flat").mkdir()
    for file in files:
        shutil.copy(file, f"flat/{file.stem}_{file.parent.name}_x.wav")
    for source in ("speakers", "list.csv", "flat --pattern *_{speaker}_*"):
        assert "sounds more like" not in run_cli(f"fit {source}").stderr
    assert Path("speakers.skc").read_bytes() == Path("list.skc").read_bytes() == Path("flat.skc").read_bytes()
    assert json.loads(run_cli("evaluate list.csv --snr 20 --folds 2 --json").stdout)[0]["accuracy"] == 100


def test_fit_reports_the_one_mislabeled_clip(data):
    readers = sorted((data / "speech/long").glob("*"))[:4]
    for reader in readers:
        samples = np.concatenate([sk.audio.load(path) for path in sk.datasets.audio_files(reader)[:8]])
        for i in range(4):
            write_audio(f"readers/{reader.stem}/{i}.wav", samples[i * 80000 : (i + 1) * 80000])
    Path(f"readers/{readers[0].stem}/3.wav").rename(f"readers/{readers[1].stem}/stray.wav")
    (note,) = [line for line in run_cli("fit readers").stderr.splitlines() if line.startswith("Note")]
    assert "stray.wav" in note and note.endswith(f"more like {readers[0].stem}.")


def test_info_shows_a_model_of_the_first_format_and_one_that_needs_an_embedding(voices):
    sk.Analyzer(embedding=lambda samples: abs(sk.audio.load(samples)[:8]) + 1).fit(*voices).save("outside")
    assert json.loads(run_cli("info outside --json").stdout)["embedding"]
    output = run_cli("info model").stdout
    assert "Format: 3" in output and "hum, machine" in output and "voice-4" in output
    (old,) = (Path(__file__).parents[1] / "saved/v1").glob("*.skc")
    assert "Format: 1" in run_cli(f"info {old}").stdout


def test_evaluate_scores_a_timeline_against_the_users_labels():
    def compute_errors(track, options="-m model"):
        Path("truth.txt").write_text(track)
        (row,) = json.loads(run_cli(f"evaluate two.wav --against truth.txt --json --collar 0.5 {options}").stdout)
        return [round(value, -1) for name, value in row.items() if name.endswith("error")]

    assert compute_errors("1\t4\tVoice-0\n5\t8\tvoice-2\n") == [0, 0, 0]
    assert compute_errors("1\t4\tvoice-2\n5\t8\tvoice-0\n") == [0, 0, 100]
    assert compute_errors("1\t4\tA\n5\t8\tA\n", "") == [0, 50]
    assert compute_errors("1\t4\t\n", "")[0] >= 100 and compute_errors("1\t4\t\n", "--labelled-part") == [0]


def test_a_search_lists_only_the_recordings_and_turns_of_one_speaker():
    result = run_cli("analyze one.wav two.wav -m model --speaker voice-2")
    assert "two.wav" in result.stdout and "one.wav" not in result.stdout and "1 of 2" in result.stderr
    assert len(run_cli("analyze one.wav two.wav -m model --speaker voice-2 -f rttm").stdout.splitlines()) == 1
    assert "not enrolled" in run_cli("analyze one.wav -m model --speaker nobody", 1).stderr


@pytest.mark.parametrize("suffix", ["TextGrid", "eaf"])
def test_output_suffix_selects_the_format(suffix):
    run_cli(f"analyze two.wav -m model -o two.{suffix}")
    assert [span.speaker for span in sk.annotations.read_spans(f"two.{suffix}")] == ["voice-0", "voice-2"]


def test_separate_accepts_a_directory_and_reports_its_invalid_file():
    Path("in").mkdir()
    shutil.copy("one.wav", "in"), shutil.copy("two.wav", "in")
    Path("in/bad.wav").write_text("no audio")
    assert "bad.wav" in run_cli("separate in -o out --noise-output rest", 1).stderr
    assert sorted(path.name for path in Path("out").iterdir()) == ["one.wav", "two.wav"]
    assert sf.read("out/two.wav")[0] + sf.read("rest/two.wav")[0] == pytest.approx(sf.read("two.wav")[0], abs=1e-5)


def test_a_span_far_past_the_end_gives_a_warning():
    Path("list.csv").write_text("file,speaker,start,end\ntwo.wav,Ann,00:00:00,01:02:00\n")
    assert "runs to 3720 s, past its end" in run_cli("fit list.csv").stderr
