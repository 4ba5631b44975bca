"""Takes in a folder: the manifest, the plan, the monitor, and the verdicts on them."""

import json
import threading
import time

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.capture import Channel, open_source, record
from workbench.capture.drive import VirtualDrive
from workbench.capture.folder import list_waiting, next_path, record_listed, takes_in
from workbench.capture.monitor import Monitor
from workbench.capture.plan import PAPER_PLAN, Plan
from workbench.cli import main
from workbench.plots.live import LivePlots
from workbench.widgets.capture import judge_take, rehearse


def test_a_plan_counts_only_takes_at_its_points_with_the_label():
    plan = Plan(repeats=2, speed=[200, 400], load=[0.5, 1])
    manifest = pd.DataFrame(
        [(200, 0.5, "healthy")] * 3 + [(400, "1", "healthy"), (400, 1, None), (9, "x", "healthy")],
        columns=["speed", "load", "label"],
    )
    assert plan.left(manifest, "healthy") == [0, 2, 2, 1]
    assert plan.left(manifest) == [2, 2, 2, 1]
    assert plan.table(manifest, "healthy").loc["1", "400"] == 1
    assert sum(PAPER_PLAN.left(pd.DataFrame())) == 50 * 20
    assert Plan(repeats=3, load=[50, 100]).table(pd.DataFrame()).to_numpy().tolist() == [[3, 3]]


def test_a_label_cannot_lead_a_take_out_of_its_folder(scripted, tmp_path):
    (tmp_path / "take-0041-old.arrows").touch()
    assert next_path(tmp_path, "../2 bars", scripted(), 10) == tmp_path / "take-0042-2-bars.csv"
    assert next_path(tmp_path, "", scripted(), 1e6) == tmp_path / "take-0042.arrows"


def test_rehearsals_add_to_a_folder_that_opens_as_a_dataset(tmp_path):
    for state in ("healthy", "severe", "healthy"):
        judged = rehearse("rotor-bars", str(tmp_path), state=state, seconds=10)
        assert judged.verdict == state and judged.dataset.simulated
    assert list(takes_in(judged.take.path.parent).manifest["label"]) == ["healthy", "severe"]
    assert [path.name for path in tmp_path.iterdir()] == ["simulated-rotor-bars"]
    assert judge_take(judged.take, "demagnetization", {}).verdict == "cannot tell"


@pytest.mark.parametrize("label", ["healthy", "mild"])
def test_a_take_recorded_in_place_of_a_deleted_one_is_listed_once(scripted, tmp_path, label):
    def take(label):
        source = scripted((0, [1, 2]))
        path = next_path(tmp_path, label, source, 1)
        return record_listed(source, path, {"label": label}, seconds=0.02).path

    (tmp_path / "manifest.csv").write_text("Notes;Filename\nmoved away;other.csv\n")
    first = take("healthy")
    take("healthy").unlink()
    again = take(label)
    manifest = wb.Dataset.open(tmp_path).manifest
    assert list(manifest["file"]) == ["other.csv", first.name, again.name]
    assert (manifest["notes"][0], manifest["label"][2]) == ("moved away", label)


def test_the_command_refuses_a_locked_manifest_before_it_records(excel, tmp_path, capsys):
    words = ["capture", "simulator", "--address", "tones", "--seconds", "0.1", "--label", "mild"]
    assert main([*words, "--out", str(tmp_path / "a.csv")]) == 0
    excel.holds = True
    assert main([*words, "--out", str(tmp_path / "b.csv")]) == 1
    assert "close it in Excel" in capsys.readouterr().err and not (tmp_path / "b.csv").exists()


def test_a_row_waits_while_the_manifest_is_locked(excel, scripted, tmp_path):
    def take(name):
        record_listed(scripted((0, [1, 2])), tmp_path / name, {"speed": 1460}, seconds=0.02)

    take("a.csv")
    excel.holds = True
    take("b.csv")
    with pytest.raises(wb.WorkbenchError, match=r"b.csv is saved, but is not listed yet.*Excel"):
        list_waiting(tmp_path)
    assert list(takes_in(tmp_path).manifest["file"]) == ["a.csv", "b.csv"]
    excel.holds = False
    take("c.csv")
    listed = wb.Dataset.open(tmp_path).manifest[["file", "speed"]]
    assert listed.to_numpy().tolist() == [["a.csv", 1460], ["b.csv", 1460], ["c.csv", 1460]]


def test_polled_rows_fit_a_model_that_finds_the_weak_magnets(tmp_path, capsys):
    def poll(state, name, points):
        with (
            VirtualDrive(state=state) as drive,
            open_source("modbus", drive.address, profile="drive", rate=25) as source,
        ):
            for number, point in enumerate(points):
                drive.run_at(**point)
                record(source, tmp_path / name / f"{number}.csv", seconds=0.04)
        return str(tmp_path / name)

    model = str(tmp_path / "motor.model")
    healthy = poll("healthy", "map", PAPER_PLAN.points)
    assert main(["fit", "demagnetization", healthy, "--out", model, "-p", "window=0.04"]) == 0
    capsys.readouterr()
    weak = poll("severe", "weak", [{"speed": 1100, "load": 1.2}])
    assert main(["diagnose", "demagnetization", weak, "--model", model, "--json"]) == 0
    (entry,) = json.loads(capsys.readouterr().out)
    assert entry["verdict"] == "severe"
    assert entry["figures"]["flux_loss"] == pytest.approx(0.25, abs=0.02)


def test_closing_a_monitor_ends_its_take_and_keeps_the_scale_it_began_with(tmp_path):
    monitor = Monitor(open_source("simulator", "tones"))
    tenfold = tuple(Channel(name, "A", 10) for name in "abcd")
    monitor.describe(tenfold)
    path = tmp_path / "take.arrows"
    taking = threading.Thread(target=monitor.record, args=[path, {}, 600, threading.Event()])
    taking.start()
    while not monitor.progress and taking.is_alive():
        time.sleep(0.01)
    monitor.describe(tuple(map(Channel, "abcd")))
    assert monitor.recent().units == ("A",) * 4
    monitor.close()
    taking.join()
    assert wb.read(path).samples.max() == pytest.approx(10)


def test_the_live_figures_cross_no_gap(scripted):
    wave = np.sin(2 * np.pi * 10 * np.arange(100) / 100)
    monitor = Monitor(scripted((0, wave[:33]), (50, wave)))
    while len(monitor.recent() or ()) < 133:
        time.sleep(0.01)
    plots = LivePlots()
    plots.show(monitor.recent())
    trace, spectrum = (f.renderers[0].data_source.data for f in (plots.trace, plots.spectrum))
    assert np.flatnonzero(np.isnan(trace["y"])).tolist() == [33]
    assert trace["x"][0] == pytest.approx(-1.49)
    assert (spectrum["x"][spectrum["y"].argmax()], spectrum["y"].max()) == pytest.approx((10, 1))
