import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

import workbench as wb
from workbench.cli import main
from workbench.fleet import _cache, run_fleet
from workbench.fleet._workers import Workers
from workbench.io.dataset import write_csv
from workbench.simulate import pmsm

PRESS = "=press <b>2</b>/../x"
WORST_FIRST = {
    PRESS: "severe, unconfirmed",  # it rose the fastest
    "mill": "severe",
    "pump": "mild",
    "blip": "mild, seen once",
    "spoilt": "error",
    "short": "cannot tell",
    "fan": "healthy",
}


@pytest.fixture
def done(monkeypatch):
    """Do the tasks in this process, and list each one's name."""
    names = []

    def here(self, task, items, costs, timeout):
        for item in items:
            result = task(item)
            if task.__name__ != "measure" or "features" in result:
                names.append(task.__name__)
            yield item, result

    monkeypatch.setattr(Workers, "map", here)
    monkeypatch.setattr(_cache, "SETTLED_SECONDS", 0)
    return names


def labels(machines):
    return [(machine.name, machine.standing.label) for machine in machines]


def test_the_worst_machine_comes_first_and_each_recording_has_a_row(plant, tmp_path, done):
    before = sorted(plant.iterdir())
    machines = run_fleet(plant, tmp_path / "out", reports="none")
    assert labels(machines) == list(WORST_FIRST.items())
    table = pd.read_csv(tmp_path / "out/fleet.csv")
    assert list(table["file"]) == list(pd.read_csv(plant / "manifest.csv")["file"])
    assert {"machine", "time", "verdict", "reason", "sideband_db"} <= set(table)
    assert f"'{PRESS}" in set(table["machine"])
    assert "<b>2</b>" not in (tmp_path / "out/index.html").read_text("utf-8")
    assert sorted(plant.iterdir()) == before


def test_a_second_run_redoes_only_what_changed(plant, tmp_path, done, monkeypatch):
    def rerun(**options):
        done.clear()
        run_fleet(plant, tmp_path / "out", reports="none", **options)
        return done.count("measure"), done.count("judge")

    assert rerun() == (15, 7)
    first = (tmp_path / "out/fleet.csv").read_bytes()
    assert rerun() == (0, 0)
    assert (tmp_path / "out/fleet.csv").read_bytes() == first
    (plant / "r0.csv").touch()
    assert rerun() == (0, 0)
    old = (plant / "r1.csv").stat()
    shutil.copyfile(plant / "r9.csv", plant / "r1.csv")
    os.utime(plant / "r1.csv", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert rerun() == (1, 1)
    assert "<b>was healthy, up from" in (tmp_path / "out/index.html").read_text("utf-8")
    assert rerun(settings={"mild_db": "-43"}) == (15, 7)
    monkeypatch.setattr("workbench.fleet._verdicts.versions", lambda: {"fault-workbench": "99"})
    assert rerun(settings={"mild_db": "-43"}) == (15, 7)


def test_a_refitted_model_judges_again(tmp_path, done):
    folder, model = tmp_path / "drive", str(tmp_path / "drive.model")
    main(["simulate", "demagnetization", "--out", str(folder)])

    def verdicts():
        options = {"method": "demagnetization", "model": model, "reports": "none"}
        return {m.name: m.standing.verdict for m in run_fleet(folder, tmp_path / "out", **options)}

    main(["fit", "demagnetization", str(folder), "--out", model])
    assert verdicts()["test_mild.csv"] == "mild"
    main(["fit", "demagnetization", str(folder), "--out", model, "-p", "severe=0.06"])
    assert verdicts()["test_mild.csv"] == "severe"


@pytest.mark.parametrize(
    ("keep", "level", "status"),
    [("blip", "mild", 0), ("pump", "mild", 3), ("pump", "severe", 0), ("=press", "severe", 3),
     ("spoilt", "mild", 0), ("spoilt", "cannot-tell", 3), ("fan", "cannot-tell", 0)],
)  # fmt: skip
def test_the_exit_status_follows_the_worst_machine(plant, tmp_path, done, keep, level, status):
    manifest = pd.read_csv(plant / "manifest.csv")
    manifest[manifest["machine"].str.startswith(keep)].to_csv(plant / "manifest.csv", index=False)
    words = ["fleet", str(plant), f"--out={tmp_path / 'out'}", "--reports=none"]
    assert (main(words), main([*words, "--fail-on", level])) == (0, status)


def test_spellings_of_a_name_merge_and_unlisted_files_are_named(plant, tmp_path, done, capsys):
    (plant / "manifest.csv").write_text("file,machine\nr3.csv,Pump\nr4.csv,pump\nr0.csv,\n")
    machines = run_fleet(plant, plant / "out", method="rotor-bars", reports="none")
    assert labels(machines) == [("Pump", "mild"), ("r0.csv", "healthy")]
    assert "12 files" in capsys.readouterr().err
    assert "12 files" in (plant / "out/index.html").read_text("utf-8")


def test_results_of_format_1_still_open(plant, tmp_path, done):
    (tmp_path / "out").mkdir()
    shutil.copyfile(Path(__file__).with_name("fleet-1.json"), tmp_path / "out/fleet.json")
    run_fleet(plant, tmp_path / "out", reports="none")
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert "no longer in the folder: crane" in page


def test_a_full_disk_ends_in_one_sentence(plant, tmp_path, done, monkeypatch, capsys):
    connect = sqlite3.connect

    def cramped(*words, **options):
        store = connect(*words, **options)
        store.execute("PRAGMA max_page_count = 5")
        return store

    monkeypatch.setattr(sqlite3, "connect", cramped)
    assert main(["fleet", str(plant), f"--out={tmp_path / 'out'}"]) == 1
    assert "disk is full); free some space" in capsys.readouterr().err


def test_the_command_names_the_page_that_it_wrote(plant, tmp_path, done, capsys):
    words = ["fleet", str(plant), f"--out={tmp_path}/out", "--reports=none"]
    main(words)
    (tmp_path / "out/index.html").write_text("edited")
    main(words)
    assert capsys.readouterr().out.split() == [
        f"{tmp_path}/out/index{n}.html" for n in ("", ".new")
    ]


def cached(out):
    with closing(sqlite3.connect(out / ".cache")) as store:
        return store.execute("SELECT count(*) FROM kept").fetchone()[0]


def is_drawing(run):
    """Whether the run's child has begun to load the libraries that draw its reports."""
    with suppress(psutil.NoSuchProcess):
        return any("matplotlib" in m.path for p in run.children() for m in p.memory_maps())


def test_a_killed_run_leaves_nothing_behind_and_two_runs_finish_it(plant, tmp_path):
    out = tmp_path / "out"
    words = [sys.executable, "-m", "workbench", "fleet", plant, "--out", out]
    killed = psutil.Popen(words)
    while not is_drawing(killed):
        assert killed.poll() is None
        time.sleep(0.02)
    helpers = killed.children(recursive=True)
    killed.kill()
    _, alive = psutil.wait_procs(helpers, timeout=20)
    assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
    assert cached(out) > 15
    assert not (out / "index.html").exists()

    runs = [subprocess.Popen([*words, "--reports=none"]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    machines = json.loads((out / "fleet.json").read_bytes())["machines"]
    assert {m["machine"]: m["standing"] for m in machines} == WORST_FIRST


@pytest.mark.parametrize("name", ["index.html", "fleet.csv", "fleet.json"])
def test_a_users_file_stops_the_run_before_it_starts(plant, tmp_path, done, name):
    (tmp_path / name).write_text("mine")
    assert main(["fleet", str(plant), "--out", str(tmp_path)]) == 1
    assert ((tmp_path / name).read_text(), done) == ("mine", [])


def test_files_that_only_look_like_a_runs_own_are_kept(plant, tmp_path, done):
    mine = [tmp_path / "out" / name for name in ("machines/p-20260302.html", ".a.draft", ".lock")]
    mine[0].parent.mkdir(parents=True)
    for path in mine:
        path.write_text("mine")
    for _ in range(2):
        run_fleet(plant, tmp_path / "out", reports="none")
    assert [path.read_text() for path in mine] == 3 * ["mine"]


def listing(plant, header, *rows):
    (plant / "manifest.csv").write_text("\n".join([header, *rows]))


@pytest.mark.parametrize(
    ("header", "rows", "column"),
    [
        ("file,machine,when it was", ["r9.csv,pump,today", "r0.csv,pump,last year"], "`time`"),
        ("file,group,time", ["r9.csv,hall,2026-03-02", "r0.csv,hall,2026-03-09"], "`machine`"),
    ],
)
def test_nothing_clears_a_fault_on_a_guess(plant, tmp_path, done, capsys, header, rows, column):
    listing(plant, header, *rows)
    [machine] = run_fleet(plant, tmp_path / "out", method="rotor-bars", reports="none")
    assert machine.standing.verdict == "severe"
    assert column in capsys.readouterr().err


def test_a_change_comes_from_the_recordings_and_survives_a_rerun(plant, tmp_path, done):
    for _ in range(2):
        changes = {m.name: m.change for m in run_fleet(plant, tmp_path / "out", reports="none")}
        assert changes[PRESS].startswith("was healthy, up from -")
        assert changes["short"] == "first recording"


def test_an_old_clearance_is_out_of_date_and_the_value_is_the_deciding_one(plant, tmp_path, done):
    rows = ["r0.csv,fan,2020-03-02", "r9.csv,mill,2020-03-02", "r1.csv,mill,2020-03-02"]
    listing(plant, "file,machine,time", *rows)
    mill, fan = run_fleet(plant, tmp_path / "out", method="rotor-bars", reports="none")
    assert fan.standing.label == "healthy, out of date"
    assert mill.leading.trends[0].now.value > -40
    assert "same date reads healthy" in mill.standing.reason


def test_a_renamed_model_clears_no_alarm(plant, tmp_path, done, capsys):
    model = tmp_path / "motors.model"
    wb.fit("rotor-bars", plant / "r0.csv").save(model)
    options = {"model": str(model), "reports": "none"}
    before = labels(run_fleet(plant, tmp_path / "out", **options))
    model.rename(tmp_path / "other.model")
    after = labels(run_fleet(plant, tmp_path / "out", **options))
    assert after[:4] == before[:4]
    assert "There is no model file" in capsys.readouterr().err
    assert "error" not in set(pd.read_csv(tmp_path / "out/fleet.csv")["verdict"])


def test_a_table_that_excel_holds_open_does_not_stop_the_page(plant, tmp_path, done, monkeypatch):
    run_fleet(plant, tmp_path / "out", reports="none")
    replace = Path.replace

    def locked(draft, target):
        if target.name == "fleet.csv":
            raise PermissionError(13, "in use")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", locked)
    listing(plant, "file,machine", "r9.csv,Ω")
    run_fleet(plant, tmp_path / "out", method="rotor-bars", reports="none")
    assert 'href="fleet.new.csv"' in (tmp_path / "out/index.html").read_text("utf-8")
    assert (tmp_path / "out/fleet.new.csv").read_bytes().startswith("\ufeff".encode())


def test_one_model_serves_its_own_method_however_that_is_spelt(plant, tmp_path, done):
    write_csv(plant / "axis.csv", pmsm.demo("severe"))
    rows = "file,machine,method\nr0.csv,fan,Rotor bar\naxis.csv,axis,Demagnetisation\n"
    (plant / "manifest.csv").write_text(rows)
    wb.fit("demagnetization", pmsm.example(0)).save(model := tmp_path / "axis.model")
    machines = run_fleet(plant, tmp_path / "out", model=model, reports="none")
    assert labels(machines) == [("axis", "severe, unconfirmed"), ("fan", "healthy")]


def test_a_missing_model_hides_no_fault_that_shows_without_one(plant, tmp_path, done):
    listing(plant, "file,machine", "r9.csv,mill", "r0.csv,fan")
    machines = run_fleet(plant, tmp_path / "out", method="rotor-bars", model="lost.model")
    assert labels(machines) == [("mill", "severe, unconfirmed"), ("fan", "cannot tell")]
