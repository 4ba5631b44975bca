import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.io.dataset import Entry
from workbench.io.manifest import append_row
from workbench.io.sheets import read_sheet
from workbench.recording import Gap
from workbench.verdicts import read_label

FACTS = {"label": "mild", "group": "0042", "rate": 5000, "wear": 0.25}
FACTS |= {"time": datetime(2024, 3, 14, 10, 30)}
HEADER = "file,label,group,rate,wear,time\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "a.csv").write_text("Ia\n1\n2\n")
    return tmp_path


def opened(folder, manifest, encoding="utf-8", **options):
    (folder / "manifest.csv").write_text(manifest, encoding=encoding)
    return wb.Dataset.open(folder, **options)


@pytest.mark.parametrize(
    "manifest",
    [
        HEADER + "raw/a.csv,mild,0042,5000,0.25,2024-03-14T10:30:00\n",
        "Tests;;\n\nFile Name ; LABEL;Group;Rate (kHz);Wear [µm];Date\n;;\n"
        " raw\\A.CSV ;Mild ;0042;5;250;14.03.2024 10:30\n;;;;;\nTotal;;;5;250;\n",
        "sep=;\nfile;label;group;rate;wear;time\nraw/a.csv;MILD;0042;5.000;0,25;14 Mar 24 10:30\n",
        HEADER + 'C:\\Ann\\raw\\a.csv,mild,0042,"5,000 Hz",0.25 mm,3/14/2024 10:30 AM\n',
        HEADER.replace(",", "\t") + "\t\t\tHz\tmm\t\nraw/a.csv\tmild\t0042\t5e3\t.25\t45365.4375\n",
        "file,label,group,rate,wear,date,time,\nraw/a.csv,mild,0042,5000.0,0.25,2024/3/14,10:30,\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_manifest_as_typed(folder, manifest, encoding):
    (entry,) = opened(folder, manifest, encoding)
    assert entry.facts == FACTS
    assert pickle.loads(pickle.dumps(entry)).load().rate == 5000


def test_manifest_in_a_workbook(folder):
    pd.DataFrame([{"file": "raw/a.csv"} | FACTS]).to_excel(folder / "manifest.xlsx", index=False)
    assert wb.Dataset.open(folder)[0].facts == FACTS


@pytest.mark.parametrize(
    "specimen", ["Tool", "Tool No.", "tool #", "Insert", "MotorID", "Specimen"]
)
@pytest.mark.parametrize("wear", ["VB", "Flank wear", "VBmax", "Tool wear"])
def test_plain_headings_serve_as_group_and_wear(folder, specimen, wear):
    (entry,) = opened(folder, f"file,{specimen},{wear} (µm)\na,07,250\n")
    assert entry.facts == {"group": "07", "wear": 0.25}


@pytest.mark.parametrize(
    ("table", "facts"),
    [
        ("file,Tool,Group\na,T1,A", {"tool": "T1", "group": "A"}),
        ("file,Insert,Tool\na,CNMG,1\nb,CNMG,2", {"insert": "CNMG", "group": "1"}),
        ("file,Tool,Insert\na,T1,1\nb,T1,2", {"tool": "T1", "group": "1"}),
        ("file,Motor (kW),Tool type\na,4,drill", {"motor": 4, "tool_type": "drill"}),
    ],
)
def test_only_the_specimens_own_heading_is_the_group(folder, table, facts):
    assert opened(folder, table)[0].facts == facts


@pytest.mark.parametrize("heading", ["Machine name", "Machine ID", "Asset", "Equipment No."])
def test_plain_headings_serve_as_machine(folder, heading):
    assert opened(folder, f"file,{heading}\na,007\n")[0].facts == {"machine": "007"}


@pytest.mark.parametrize("date", ["2026-02-30", "2026-13-01 10:00", "31/04/2026", "30 Feb 2026"])
def test_an_impossible_date_spoils_only_its_row(folder, date):
    good, bad = opened(folder, f"file,time\na,2026-02-03\nb,{date}\n")
    assert (good.facts, good.problem) == ({"time": datetime(2026, 2, 3)}, "")
    assert f"{date!r} as the time in row 3, which is no day of the calendar" in bad.problem


def test_a_new_rows_group_goes_under_the_users_heading(folder):
    opened(folder, "file,Motor\na,M1\n")
    path = append_row(folder, {"file": "b", "group": "M2"})
    assert path.read_text().split() == ["file,Motor", "a,M1", "b,M2"]


def test_conditions_are_numbers_only_if_all_are(folder):
    table = "file,Feed (mm/rev),steel,lot,Speed (m/min)\na,0.2,1045,007,200\nb,,C45,008,250\n"
    first, second = opened(folder, table)
    assert first.facts == {"feed": 0.2, "steel": "1045", "lot": "007", "speed (m/min)": 200}
    assert "feed" not in second.facts


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ("gone.csv;10", r"gone\.csv does not exist"),
        ("raw/a.csv;fast", "'fast' as the rate in row 2"),
        ("raw/a.csv;5.000", "decimals or thousands"),
        (";10", "no file in row 2"),
    ],
)
def test_bad_row_fails_alone(folder, row, told):
    bad, good = opened(folder, f"file;rate\n{row}\nraw/a.csv;10\n")
    assert good.load().rate == 10
    with pytest.raises(wb.WorkbenchError, match=told):
        bad.load()


@pytest.mark.parametrize(
    ("manifest", "told"),
    [
        ("", "is empty"),
        ("name,label\na,mild\n", "no column headed 'file'"),
        ("file,label\n", "lists no files"),
        ("file,wear\na,0,25\n", "3 cells in row 2"),
        ("file,Label,label\na,b,c\n", "two columns"),
        ("file,time\na,01/02/2024\nb,01/03/2024\n", "day and month could swap"),
    ],
)
def test_bad_manifest_is_named(folder, manifest, told):
    with pytest.raises(wb.WorkbenchError, match=f"manifest.csv .*{told}"):
        opened(folder, manifest)


def test_folder_without_a_manifest(tmp_path):
    names = "run10.csv run2.CSV relay.cfg relay.dat README.txt .hidden.csv ~$run.xlsx photo.png"
    for name in names.split():
        (tmp_path / name).touch()
    assert [e.file for e in wb.Dataset.open(tmp_path)] == ["relay.cfg", "run2.CSV", "run10.csv"]
    assert [path.name for path in wb.Dataset.open(tmp_path)[0].paths] == ["relay.cfg", "relay.dat"]


def test_folder_of_folders(folder):
    assert [entry.file for entry in wb.Dataset.open(folder)] == ["raw/a.csv"]


def test_empty_folder_is_refused(tmp_path):
    with pytest.raises(wb.WorkbenchError, match="holds no recordings"):
        wb.Dataset.open(tmp_path)


def test_several_sources_keep_distinct_names(folder):
    dataset = wb.Dataset.open([folder / "raw", folder / "raw", np.ones(4), np.ones(4)], rate=10)
    assert len({entry.file for entry in dataset}) == 4
    assert {entry.load().rate for entry in dataset} == {10}


def test_options_reach_an_open_dataset(folder):
    dataset = wb.Dataset.open(wb.Dataset.open(folder), rate=1, span=(1, 2), channels={"speed": 1})
    recording = dataset[0].load()
    assert (recording.samples.tolist(), recording.roles) == ([[2]], {"speed": ("1",)})


def test_saved_folder_reads_back_the_same_and_is_never_overwritten(tmp_path):
    samples = np.random.default_rng(0).normal(size=(2, 300))
    samples[1, 7] = np.nan
    start, gaps = datetime(2024, 3, 14), (Gap(100, 0.5),)
    take = wb.Recording(samples, 7680, ("Ia, filtered", "n"), ("A", "rpm"), start, gaps)
    facts = FACTS | {"note": "=1+1"}
    dataset = wb.Dataset([Entry("../a.wav", take, facts | {"rate": 7680}), Entry("a.csv", take)])
    dataset.save(tmp_path)
    first, second = wb.Dataset.open(tmp_path)
    assert (first.file, first.facts, second.file) == ("a.csv", dataset[0].facts, "a (2).csv")
    back = second.load()
    np.testing.assert_array_equal(back.samples, samples)
    assert (back.rate, back.channels, back.units) == (7680, take.channels, take.units)
    assert (back.start, back.gaps) == (start, ((100, pytest.approx(0.5)),))
    with pytest.raises(wb.WorkbenchError, match="new or empty folder"):
        dataset.save(tmp_path)


def test_appended_row_suits_the_users_manifest(folder):
    typed = "Tests;;\nFile;Wear (µm);Oil\nraw/a.csv;12,50 ;0042\n"
    opened(folder, typed)
    path = append_row(folder, {"file": "b.csv", "wear": 0.1005, "group": "=Müller"})
    assert path.read_text(encoding="utf-8-sig") == (
        typed.replace("Oil", "Oil;group") + "b.csv;100,5;;'=Müller\n"
    )
    assert wb.Dataset.open(folder)[1].facts == {"wear": 0.1005, "group": "=Müller"}


def test_rows_appended_at_once_join_the_recordings_already_there(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: append_row(folder / "raw", {"file": f"{at}.csv"}), range(8)))
    files = {entry.file for entry in wb.Dataset.open(folder / "raw")}
    assert files == {"a.csv", *(f"{at}.csv" for at in range(8))}


def test_roster(tmp_path):
    (tmp_path / "roster.csv").write_text("Lab 2\n\nStudent \nMa\n\nZoë\n", encoding="cp1252")
    sheet = read_sheet(tmp_path / "roster.csv", "student")
    assert sheet.headings == [("student", "")]
    assert [row for _, row in sheet.body()] == [["Ma"], ["Zoë"]]


@pytest.mark.parametrize("option", [{"span": 5}, {"span": (3, 1)}])
def test_a_misshapen_option_is_named(option):
    with pytest.raises(wb.WorkbenchError, match=next(iter(option))):
        wb.Dataset.open(np.zeros(9), **option)


@pytest.fixture(params=["rig", "rig.zip"])
def rig(request, tmp_path):
    """A published set, unpacked or as it was downloaded."""
    for name in ("inner race/B7_1797", "inner race/B7_1750", "normal/N10_1797", "normal/N9_1797"):
        path = tmp_path / "rig" / f"{name}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("0,1.5,7\n2,2.5,8\n4,0.5,6\n6,3.5,9\n")
    (tmp_path / "rig" / "about.txt").write_text("Recorded by Ann on the small rig.\n")
    shutil.make_archive(tmp_path / "rig", "zip", tmp_path / "rig")
    return tmp_path / request.param


def test_stray_text_hides_no_folder(rig):
    dataset = wb.Dataset.open(rig)
    assert [entry.file for entry in dataset][2:] == ["normal/N9_1797.csv", "normal/N10_1797.csv"]
    assert pickle.loads(pickle.dumps(dataset[0])).load().origin == str(rig / dataset[0].file)
    assert all(path.is_file() for path in dataset[0].paths)
    assert len(wb.Dataset.open(rig.parent)) == 4


def test_facts_come_from_a_pattern(rig):
    dataset = wb.Dataset.open(rig / "{label}/{group}_{speed}.csv", rate=10)
    assert dataset[0].facts == {"label": "inner race", "group": "B7", "speed": 1750, "rate": 10}
    assert list(dataset.manifest["group"]) == ["B7", "B7", "N9", "N10"]
    assert wb.Dataset.open(rig / "{label}")[3].facts == {"label": "normal"}
    assert len(wb.Dataset.open(rig / "normal/*.csv")) == 2
    assert len(wb.Dataset.open(rig / "**/*_1797.csv")) == 3
    with pytest.raises(wb.WorkbenchError, match="No recording fits"):
        wb.Dataset.open(rig / "*.mat")


def test_a_file_that_lacks_a_patterns_fields_is_named(rig, capsys):
    assert len(wb.Dataset.open(rig / "{label}/{group}_{speed}.csv")) == 4
    assert capsys.readouterr().err == ""
    assert len(wb.Dataset.open(rig / "{label}/N{group}_*.csv")) == 2
    assert capsys.readouterr().err.startswith("2 file(s) do not fit N{group}_*.csv")


def test_columns_can_be_named(rig):
    recording = wb.Dataset.open(rig, columns="time [ms], Ia [A], n")[0].load()
    assert (recording.rate, recording.channels, recording.units) == (500, ("Ia", "n"), ("A", ""))
    array = np.c_[np.arange(9) / 10, np.ones(9)]
    assert wb.Dataset.open(array, columns=["time", "Ia"])[0].load().rate == 10
    with pytest.raises(wb.WorkbenchError, match="3 channels, but 2 columns"):
        wb.Dataset.open(rig, columns="a,b")[0].load()


@pytest.mark.parametrize(
    "table",
    [
        "span,channel\nb.csv,1-3,2\nb.csv,0 to 1,",
        "From,To (ms),Channel\nb.csv,1,3000,y\nb.csv,0,1000,",
    ],
)
def test_a_row_has_its_own_span_and_channel(folder, table):
    (folder / "b.csv").write_text("x,y\n5,1\n3,7\n4,2\n1,9\n")
    first, second = opened(folder, f"file,{table}current=x\n", rate=1)
    assert (first.file, first.facts, second.file) == ("b.csv", {"rate": 1}, "b (2).csv")
    assert first.load().samples.tolist() == [[7, 2]]
    assert (len(second.load()), second.load().roles) == (1, {"current": ("x",)})


def test_zipped_manifest_and_zipped_file(folder):
    (folder / "raw" / "manifest.csv").write_text(
        "file,Class,Date measured\na.csv,ball,2026-03-04\n"
    )
    archive = shutil.make_archive(folder / "set", "zip", folder / "raw")
    (entry,) = wb.Dataset.open(archive)
    assert entry.facts == {"label": "ball", "time": datetime(2026, 3, 4)}
    assert entry.load().samples.tolist() == wb.read(archive).samples.tolist() == [[1, 2]]


def test_a_short_name_is_no_unit(tmp_path):
    (tmp_path / "roster.csv").write_text("Student,Section\nMa,A\nBob,B\n")
    sheet = read_sheet(tmp_path / "roster.csv", "student")
    assert [row[0] for _, row in sheet.body()] == ["Ma", "Bob"]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1250", "Łukasz"), ("cp1250", "Dvořák"), ("cp1251", "насос"), ("gbk", "电机"),
     ("cp932", "モータ"), ("cp1252", "Núñez"), ("cp1252", "Inès")],
)  # fmt: skip
def test_manifest_in_a_code_page(folder, encoding, name):
    (folder / f"{name}.csv").write_text("Ia\n1\n2\n")
    assert len(opened(folder, f"file,label\n{name}.csv,healthy\n", encoding)[0].load()) == 2


def test_a_garbled_name_asks_for_the_encoding(folder):
    (folder / "αντλία.csv").write_text("Ia\n1\n2\n")
    with pytest.raises(wb.WorkbenchError, match="--encoding"):
        opened(folder, "file\nαντλία.csv\n", "cp1253")[0].load()
    assert len(wb.Dataset.open(folder, encoding="cp1253")[0].load()) == 2


@pytest.mark.parametrize(
    ("cell", "hour"),
    [
        ("20260304", 0),
        ("20260304_1000", 10),
        ("20260304100000", 10),
        ("2026.03.04.10.00.00", 10),
        ("2026-03-04_10-00", 10),
        ("4th March 2026", 0),
        ("March 4th 2026", 0),
    ],
)
def test_a_date_as_a_file_name_or_a_logbook_spells_it(folder, cell, hour):
    assert opened(folder, f"file,date\na,{cell}\n")[0].facts == {"time": datetime(2026, 3, 4, hour)}


def test_a_zipped_file_counts_among_plain_ones(folder):
    shutil.make_archive(folder / "b.csv", "zip", folder / "raw")
    (folder / "c.csv").write_text("Ia\n3\n4\n")
    (folder / "half a download.zip").write_bytes(b"PK\x03\x04")
    loaded = {entry.file: entry.load().samples.tolist() for entry in wb.Dataset.open(folder)}
    assert loaded == {"b.csv.zip": [[1, 2]], "c.csv": [[3, 4]]}


@pytest.mark.parametrize(
    ("meaning", "labels"),
    [
        (
            "healthy",
            [
                "0.0",
                "0,0",
                0.0,
                False,
                "FALSE",
                "healthy_1",
                "Healthy 2",
                "normal_0hp",
                "OK3",
                "Healthy-DE",
                "healthy (new)",
                "Normal Baseline",
                "no",
            ],
        ),
        ("severe", ["severe_1", "Severe 2"]),
        ("", ["unknown 3", " ", "n/a"]),
        (
            None,
            [
                "True",
                "1.0",
                "0.007",
                "1 broken bar",
                "unhealthy_1",
                "not healthy",
                "outer 0",
                "normal wear",
                "new crack",
            ],
        ),
    ],
)
def test_what_labels_mean(meaning, labels):
    assert [read_label(label) for label in labels] == [
        label if meaning is None else meaning for label in labels
    ]


@pytest.fixture
def two_ends(tmp_path):
    (tmp_path / "week1").mkdir()
    (tmp_path / "week1/a.csv").write_text("DE,NDE,n\n1,2,3\n4,5,7\n2,1,4\n")
    (tmp_path / "manifest.csv").write_text(
        "file,machine,Measurement point,rate,channel\n"
        "week1/A.csv,P1,drive,100,DE\nweek1/a.csv,P1,free,100,vibration=2; speed=n\n"
    )
    return tmp_path


def test_a_single_file_takes_its_rows_from_the_manifest_and_options_outrank_them(two_ends):
    drive, free = wb.Dataset.open(two_ends / "week1/a.csv", machine="P2", time="2 March 2026 9:00")
    assert drive.facts == {
        "machine": "P2",
        "point": "drive",
        "rate": 100,
        "time": datetime(2026, 3, 2, 9),
    }
    assert (drive.load().channels, free.facts["point"]) == (("DE",), "free")
    with pytest.raises(wb.WorkbenchError, match="more than one point"):
        wb.Dataset.open(two_ends, point="motor")
    with pytest.raises(wb.WorkbenchError, match="'soon', where a date belongs"):
        wb.Dataset.open(two_ends, time="soon")


def test_saving_keeps_the_choice_of_channels(two_ends, tmp_path_factory):
    wb.Dataset.open(two_ends).save(copy := tmp_path_factory.mktemp("copy"))
    drive, free = wb.Dataset.open(copy)
    assert drive.channels == {"": ("DE",)}
    assert free.load().roles == {"vibration": ("NDE",), "speed": ("n",)}
