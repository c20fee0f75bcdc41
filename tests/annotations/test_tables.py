import datetime
import unicodedata

import openpyxl
import pytest

from skcompose.annotations import load_labels, load_list, load_named, read_spans

SPANS = [(1.5, 4.25, "Zoë Ng"), (5.0, 9.0, "Bob"), (62.5, 70.125, "Zoë Ng")]
TRACK = "1.500000\t4.250000\tZoë Ng\n5.000000\t9.000000\tBob\n62.500000\t70.125000\tZoë Ng\n"
TABLE = "start,end,speaker\n1.5,4.25,Zoë Ng\n5,9,Bob\n62.5,70.125,Zoë Ng\n"
RTTM = "".join(
    f"SPEAKER a 1 {a} {b - a} <NA> <NA> {speaker.replace(' ', '%20')} <NA> <NA>\n" for a, b, speaker in SPANS
)


def write_text(text, name="labels.txt", encoding="utf-8"):
    with open(name, "wb") as file:
        file.write(text.encode(encoding))
    return name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("text", "name"), [(TRACK, "a.txt"), (TABLE, "a.csv"), (RTTM, "a.RTTM")], ids=str.isascii)
def test_encoding_and_line_end_do_not_change_spans(text, name, line_end, encoding):
    assert read_spans(write_text(text.replace("\n", line_end), name, encoding)) == SPANS


@pytest.mark.parametrize(
    "text",
    [
        TRACK.replace(".", ","),
        TRACK.replace("\t", "  "),
        TRACK.replace("Bob\n", "Bob\n\\\t100.0\t4000.0\n\n12.0\t12.0\tcheck this\n"),
        unicodedata.normalize("NFD", TRACK),
        TRACK.replace("0\tZoë Ng\n5", "0\tZOË  NG \n5"),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "|"),
        TABLE.partition("\n")[2],
        "Interview, second day\n\n" + TRACK,
        "sep=;\n" + TABLE.replace(",", ";"),
        "Interview, second day\nStart: noon\n,,\n" + TABLE.replace("\n", "\n,,\n"),
        TABLE.replace("start,end,speaker", "Start Time (s), END_TIME ,Speaker Name"),
        TABLE.replace("62.5,70.125", "1:02.5,00:01:10.125"),
        TABLE.replace("1.5,4.25", '"1,5","4,25"').replace("62.5,70.125", '"1:02,5","70,125"'),
        'Speaker,note,start_ms,durationMs\nZoë Ng,,1500,2750\nBob,"a, b\nc",5000,4000\nZoë Ng,,62500,7625\n',
    ],
    ids=range(15),
)
def test_formatting_variants_give_the_same_spans(text):
    assert read_spans(write_text(text)) == SPANS


def test_a_workbook_with_times_of_day_and_numbered_speakers():
    book = openpyxl.Workbook()
    for row in (["Session 1"], [], ["Speaker", "Start", "End"], [19, 1.5, datetime.time(0, 1, 2, 500000)]):
        book.active.append(row)
    book.save("a.xlsx")
    assert read_spans("a.xlsx") == [(1.5, 62.5, "19")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("5,9", "soon,9"), "line 3: 'soon' is not a time"),
        (TABLE.replace("5,9", "1.2.3,9"), "line 3: '1.2.3' is not a time"),
        (TABLE.replace("5,9", "9,5"), "line 3: the end, 5 s, is before"),
        (TABLE.replace("5,9", "5,"), "line 3: .* give both times"),
        (TABLE.replace("5,9", '5,"1,234"'), "line 3: '1,234' may have decimals or thousands"),
        (TABLE.replace(".", ","), "line 2: the row has more cells than the 3"),
        (TABLE.replace("Bob", '"Bob'), "unclosed quotation mark"),
        (TABLE.replace("end", "start"), "line 1: two columns"),
        (TABLE.replace("end", "whenever"), "line 1: .* none called end"),
        ("1,2,3\n4,5,6\n", "line 1: the columns .* cannot be identified"),
        (TRACK.replace("Bob", ""), "line 2: the speaker is empty"),
        ("0\t9\tAnn\n2\t3\tBob\n", "line 2: 'Bob' always overlaps"),
        ("", "assigns no speech"),
        ("\0\1\2", "is not text"),
    ],
    ids=range(14),
)
def test_invalid_row_is_refused_with_its_line(text, message):
    with pytest.raises(ValueError, match=f"labels.txt.*{message}"):
        load_labels("a.wav", write_text(text))


def test_thousands_are_read_when_both_separators_occur():
    assert read_spans(write_text("start;end;speaker\n1.234,5;1 240,25;A\n")) == [(1234.5, 1240.25, "A")]


def test_enrolment_excludes_overlaps_and_unenrolled_labels():
    X, y = load_labels("a.wav", write_text("0\t5\tAnn\n4\t8\tBob\n7\t12\tstranger-1\n12\t13\tann\n"))
    assert y == ["Ann", "Bob"] and [x.speech for x in X] == [((0, 4), (12, 13)), ((5, 7),)]


def test_one_file_or_directory_labels_several_recordings(tmp_path):
    both = write_text(RTTM + "SPEAKER b 1 1 2 <NA> <NA> Cy <NA> <NA>\n", "all.rttm")
    (tmp_path / "labels").mkdir()
    write_text(TRACK, "labels/A.txt"), write_text("1\t3\tCy", "labels/b.txt")
    for labels in (both, "labels"):
        X, y = load_labels("Audio", labels)
        assert [(x.source.name, speaker) for x, speaker in zip(X, y, strict=True)] == [
            ("a.wav", "Zoë Ng"), ("a.wav", "Bob"), ("b.wav", "Cy")
        ]  # fmt: skip
    with pytest.raises(ValueError, match="not 'c'"):
        read_spans(both, "c.wav")
    with pytest.raises(ValueError, match="names no recording"):
        load_labels("Audio", "labels/A.txt")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("seg_start,seg_end", "0,1800"),
        ("segmentStartTime,segmentEndTime", "0,1800"),
        ("t_start,t_end", "0,1800"),
        ("start (h),end (h)", "0,0.5"),
        ("start (hh:mm),end (hh:mm)", "0:00,0:30"),
        ("start (mm:ss),end (mm:ss)", "0:00,30:00"),
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", "00:00:00.000,00:30:00.000"),
        ("start in minutes,duration [m]", "0,30"),
        ("start,end", "0 h,0.5 h"),
    ],
)
def test_time_columns_and_their_units_are_applied(header, row):
    X, _ = load_list(write_text(f"file,speaker,{header}\nAudio/a.wav,Ann,{row}\n", "list.csv"))
    assert X[0].speech == ((0, 1800),)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("start (frames),end (frames)", r"'start \(frames\)' may hold times"),
        ("start,end_sample", "'end_sample' may hold times"),
        ("vad_start,vad_end", "'vad_start' may hold times"),
        ("t0,t1", "'t0' may hold times"),
        ("start (ms),end", r"only one of 'start \(ms\)' and 'end' has a unit"),
    ],
)
def test_unknown_time_columns_and_units_are_refused_by_name(header, message):
    with pytest.raises(ValueError, match=f"line 1: .*{message}"):
        load_list(write_text(f"file,speaker,{header}\nAudio/a.wav,Ann,0,8\n", "list.csv"))


def test_manifest_lists_speakerle_files():
    header = "file,duration,speaker,talker,gender,source,source_start,source_end"
    X, y = load_list(write_text(f"{header}\nAudio/a.wav,2,Ann,Ann,f,long.wav,5,7\n", "manifest.csv"))
    assert (X[0].speech, y) == (None, ["Ann"])


def test_htk_labels_are_refused_and_lab_files_in_seconds_are_read():
    with pytest.raises(ValueError, match=r"line 1: .*HTK"):
        read_spans(write_text("0 80000000 Ann\n80000000 160000000 Bob\n", "a.lab"))
    assert read_spans(write_text("0 8 Ann\n", "a.lab")) == [(0, 8, "Ann")]


@pytest.mark.parametrize("value", ["NA", "#N/A", "NULL", "nan", "<NA>", "#REF!"])
def test_missing_value_is_not_a_speaker(value):
    rttm = RTTM.replace("Bob", value)
    for path in (write_text(TRACK.replace("Bob", value)), write_text(rttm, "a.rttm")):
        assert read_spans(path)[1] == (5, 9, "")
        with pytest.raises(ValueError, match=r"line 2: .*missing value"):
            load_labels("a.wav", path)


@pytest.mark.parametrize("name", ["Na", "Nan", "SP"])
def test_name_that_resembles_a_marker_is_a_speaker(name):
    assert read_spans(write_text(TABLE.replace("Bob", name)))[1] == (5, 9, name)


def test_name_and_label_columns_are_ambiguous_without_a_speaker_column():
    with pytest.raises(ValueError, match="'name' and 'label', may be the speaker"):
        read_spans(write_text("start,end,name,label\n0,1,clip1,Ann\n"))
    assert read_spans(write_text("start,end,name,label,speaker\n0,1,clip1,x,Ann\n")) == [(0, 1, "Ann")]


def test_labels_of_another_recording_are_refused_with_both_names():
    for path in (write_text(RTTM, "b.rttm"), write_text("file,start,end,speaker\na,0,1,Ann\n")):
        with pytest.raises(ValueError, match="labels 'a', not 'b'"):
            load_labels("Audio/b.wav", path)
        assert read_spans(path, "Audio/A.wav") == read_spans(path, "-") != []


def test_recordings_of_one_name_are_distinguished_by_directory():
    path = write_text("file,start,end,speaker\nmon/a.wav,0,1,Ann\ntue/a.wav,2,3,Bob\n")
    assert read_spans(path, "corpus/tue/a.wav") == [(2, 3, "Bob")]
    for recording in ("wed/a.wav", None):
        with pytest.raises(ValueError, match="several"):
            read_spans(path, recording)


@pytest.mark.parametrize("tail", [" <NA> <NA>", " <NA>", ""])
def test_rttm_speaker_with_a_space_is_refused(tail):
    with pytest.raises(ValueError, match="no space in a name"):
        read_spans(write_text(f"SPEAKER a 1 0 1 <NA> <NA> Ann Lee{tail}\n", "a.rttm"))


@pytest.mark.parametrize(
    "text",
    [
        "file,speaker,start,end\nAudio/a.wav,Ann,,\nAudio/b.wav,Bob,1,2\nAudio/b.wav,Bob,3,4\n",
        "Voices\n\nSPEAKER;From;To;File Name\nAnn;;;audio\\A.WAV\nBob;1;2;Audio/b\nbob;0:03;0:04;./Audio/b.wav\n",
        "Audio/a.wav\tAnn\nAudio/b.wav\tBob\t1\t2\nAudio/b.wav\tBob\t3\t4\n",
    ],
    ids=range(3),
)
def test_list_paths_are_relative_to_the_list(text, tmp_path, monkeypatch):
    write_text(text, "list.csv")
    monkeypatch.chdir("Audio")
    X, y = load_list(tmp_path / "list.csv")
    assert y == ["Ann", "Bob"]
    assert [(x.source.name, x.speech) for x in X] == [("a.wav", None), ("b.wav", ((1, 2), (3, 4)))]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("c.wav,Ann", "line 2: there is no file 'c.wav'"), ("Audio/a.wav,Ann\nAudio/a.wav,Bob", "line 3: all of")],
)
def test_invalid_list_is_refused_with_its_line(rows, message):
    with pytest.raises(ValueError, match=message):
        load_list(write_text(f"file,speaker\n{rows}", "list.csv"))


@pytest.mark.parametrize("pattern", ["*_{speaker}_*", "{digit}_{speaker}_{take}.wav", "?_{SPEAKER}_*.WAV"])
def test_labels_in_file_names(pattern):
    assert load_named(["7_theo_12.wav", "x/0_Theo_1.wav", "3_lucas_0.wav"], pattern)[1] == ["Theo", "Theo", "lucas"]


def test_unmatched_or_ambiguous_file_name_is_refused():
    assert load_named(["19/198/0001.flac"], "{speaker}/*/*")[1] == ["19"]
    with pytest.raises(ValueError, match="does not match"):
        load_named(["theo.wav"], "*_{speaker}_*")
    with pytest.raises(ValueError, match="may be 'mary' or 'ann'"):
        load_named(["7_mary_ann_12.wav"], "*_{speaker}_*")
