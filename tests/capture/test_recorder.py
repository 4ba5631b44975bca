"""The recorder's panel, worked through its controls as a user would, but with no browser."""

import re
import shlex
import time
from functools import partial
from html import unescape

import pandas as pd
import pytest

import workbench as wb
from workbench.capture import _modbus
from workbench.capture.drive import VirtualDrive
from workbench.capture.monitor import Monitor
from workbench.capture.plan import PAPER_PLAN, Plan
from workbench.cli import main
from workbench.io.dataset import write_csv
from workbench.simulate import pmsm
from workbench.widgets import _forms, capture

PLAN = Plan(speed=[200, 1000], load=[1.5])


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Panel:
    def __init__(self, recorder, box):
        self.recorder, self.box = recorder, box

    def parts(self, widget=None):
        for child in getattr(widget or self.box, "children", ()):
            yield child
            yield from self.parts(child)

    def __getitem__(self, label):
        described = (part for part in self.parts() if hasattr(part, "description"))
        return next(part for part in described if part.description.startswith(label))

    def enter(self, **values):
        for label, value in values.items():
            self[label.replace("_", " ")].value = value

    def text(self, name):
        (part,) = (part for part in self.parts() if f"workbench-{name}" in part._dom_classes)
        return " ".join(unescape(re.sub("<.*?>", " ", part.value)).split())

    def connect(self):
        self["Connect"].click()
        wait_for(lambda: "Connected" in self.text("link") or self.text("problem"))
        assert self.text("problem") == ""

    def press(self, button):
        self[button].click()
        wait_for(lambda: self["Stop"].disabled)


@pytest.fixture
def panel(tmp_path, monkeypatch):
    shown = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(capture, "headless", lambda: False)
    monkeypatch.setattr(capture, "show_controls", shown.append)
    monkeypatch.setattr(capture.Recorder, "_current", None)
    yield lambda method="rotor-bars", **options: Panel(
        capture.Recorder(method, "my takes", **{"seconds": 0.2} | options), shown[-1]
    )
    capture.Recorder._current.disconnect()


@pytest.fixture
def drive():
    with VirtualDrive() as served:
        yield served


@pytest.fixture
def at_the_drive(panel, drive):
    opened = panel("demagnetization", source="modbus", address=drive.address, plan=PLAN)
    assert "drive" in opened["Profile"].options
    opened.enter(Profile="drive", Rate=20)
    opened.connect()
    return opened


def test_what_was_typed_outlasts_a_connection_and_a_kernel(panel):
    first = panel()
    first.connect()
    first.enter(Channel_1="clamp", Scale=100, Label="mild", Specimen="motor A", Seconds=0.1)
    first.press("Record")
    first.recorder.disconnect()
    first.connect()
    first.press("Record")
    first.recorder.disconnect()
    capture.Recorder._current = None
    second = panel()
    second.connect()
    second.press("Record")
    takes = wb.Dataset.open("my takes/simulated-rotor-bars")
    assert {(take.facts["label"], take.facts["group"]) for take in takes} == {("mild", "motor A")}
    recordings = [take.load() for take in takes]
    assert [recording.channels[0] for recording in recordings] == ["clamp"] * 3
    assert all(recording.samples[0].std() > 100 for recording in recordings)
    assert len({recording.samples.tobytes() for recording in recordings}) == 3
    assert "take-0001" in second.text("takes")
    assert panel(seconds=3)["Seconds"].value == 3  # the notebook's own change wins


def test_every_take_is_listed_and_judged_again_by_a_model_fitted_in_the_panel(
    at_the_drive, drive, tmp_path, monkeypatch
):
    panel = at_the_drive
    panel.enter(Takes=2)
    panel.press("Record")
    assert panel.text("takes").count("cannot tell") == 2
    panel.press("Fit a model from healthy takes")
    assert "is labelled healthy" in panel.text("problem")
    folder = tmp_path / "my takes"
    write_csv(folder / "map.csv", pmsm.example()[0].load())
    rows = [
        pd.read_csv(folder / "manifest.csv"),
        pd.DataFrame([{"file": "map.csv", "label": "OK"}]),
    ]
    pd.concat(rows).to_csv(folder / "manifest.csv", index=False)

    command = shlex.split(re.search("`(.*)`", panel.text("verdict"))[1])
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path.parent)
        assert main(command[1:]) == 0
    panel.enter(Model=command[-1], Which="take-0001.csv")
    panel.press("Judge")
    assert panel.text("takes").count("demagnetization-1.model") == 2  # once in the other's advice
    assert panel.recorder.last.take.path.name == "take-0002.csv"

    panel.press("Fit")
    assert panel["Model"].value == str(folder / "demagnetization-2.model")
    assert panel.text("takes").count("demagnetization-2.model") == 3
    assert "healthy demagnetization, demagnetization-2.model" in panel.text("takes")  # the map
    assert panel.recorder.last.judge.endswith("demagnetization-2.model")
    assert panel.text("problem") == ""


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"Model": "absent.model"}, "no model file absent.model"),
        ({"More_columns": "speed=fast"}, "More columns has 'fast'.*where a number belongs"),
        ({"More_columns": "load=half"}, "cannot run at .*load=half; give numbers"),
        ({"More_columns": "load=1", "Planned": "speed 200, load 1.5"}, "planned point sets load"),
        ({"Seconds": 0}, "above 0"),
    ],
)
def test_a_mistake_is_told_before_anything_is_recorded(panel, tmp_path, typed, message):
    opened = panel(source="virtual drive", plan=PLAN)
    opened.connect()
    opened.enter(**typed)
    opened.press("Record")
    assert re.search(message, opened.text("problem"))
    assert not list(tmp_path.rglob("*.csv"))


def test_more_columns_are_read_as_a_manifests_are(panel):
    opened = panel()
    opened.connect()
    opened.enter(More_columns="rpm=1460 rpm, load=half, serial=007")
    opened.press("Record")
    (take,) = wb.Dataset.open("my takes/simulated-rotor-bars")
    assert [take.facts[name] for name in ("speed", "load", "serial")] == [1460, "half", "007"]
    (found,) = wb.diagnose("rotor-bars", [take]).by_file()
    assert (opened.recorder.last.reason, opened.text("problem")) == (found["reason"], "")


def test_the_virtual_drive_meets_the_papers_slowest_point(panel):
    opened = panel(source="virtual drive", plan=PAPER_PLAN)
    opened.enter(Rate=20, Planned="speed 200, load 0.5", Takes=2)
    opened.connect()
    opened.press("Record")
    assert opened.text("problem") == ""
    assert (
        list(wb.Dataset.open("my takes/simulated-demagnetization").manifest["speed"]) == [200] * 2
    )


def test_a_planned_point_is_listed_only_if_the_drive_ran_there(at_the_drive, drive, tmp_path):
    panel = at_the_drive
    wait_for(lambda: panel.recorder._monitor.recent())
    panel.enter(Planned="speed 200, load 1.5")
    panel.press("Record")
    assert "the planned point is at 200 rpm" in panel.text("problem")
    assert not list(tmp_path.rglob("*.csv"))

    panel.enter(Planned="speed 1000, load 1.5", Seconds=2, Takes=5)
    panel["Record"].click()
    wait_for(lambda: "Recording" in panel.text("status"))
    drive.run_at(speed=1500)
    wait_for(lambda: panel["Stop"].disabled)
    assert "listed at that speed" in panel.text("problem")
    (take,) = wb.Dataset.open("my takes")
    assert take.facts["speed"] == pytest.approx(1500, rel=0.01) and "load" not in take.facts


def test_a_lost_device_leaves_word_of_where_the_take_is(at_the_drive, drive, monkeypatch, tmp_path):
    monkeypatch.setattr(_modbus, "SILENCE", 0.3)
    panel, path = at_the_drive, tmp_path / "my takes" / "take-0001.csv"
    panel.enter(Seconds=60)
    panel["Record"].click()
    wait_for(lambda: path.with_name("manifest.csv").exists())
    drive.close()
    wait_for(lambda: panel["Stop"].disabled and panel.text("link") == "Disconnected.")
    assert panel.text("problem").count("stopped answering") == 1
    assert f"{path} holds" in panel.text("status") and path.name in panel.text("takes")


def test_a_take_is_listed_once_excel_lets_go(panel, excel, monkeypatch):
    monkeypatch.setattr(capture, "RETRY_SECONDS", 0.05)
    opened, folder = panel(), "my takes/simulated-rotor-bars"
    opened.connect()
    opened.press("Record")
    opened.enter(Takes=2, Seconds=0.5)
    opened["Record"].click()
    wait_for(lambda: "Recording" in opened.text("status"))
    excel.holds = True
    wait_for(lambda: "is saved, but is not listed yet" in opened.text("problem"))
    assert "take-0003" in opened.text("status") and len(wb.Dataset.open(folder)) < 3
    excel.holds = False
    wait_for(lambda: not opened.text("problem"))
    assert len(wb.Dataset.open(folder)) == 3


@pytest.mark.parametrize("method", ["demagnetization", "tool-wear"])
def test_a_first_try_on_the_simulator_works_after_fit_and_after_a_restart(
    panel, method, monkeypatch
):
    monkeypatch.setattr(_forms, "Simulator", partial(_forms.Simulator, realtime=False))
    monkeypatch.setattr(Monitor, "_watch", lambda self: None)
    shown, states = (
        panel(method, seconds=10 if method[0] == "d" else 0.5),
        ["severe", "mild", "healthy"],
    )
    for state in states:
        shown.enter(Machine=state, Label=state, Takes=2)
        shown.connect()
        shown.press("Record")
        assert "the simulated example's model" in shown.text("verdict")
        shown.recorder.disconnect()
    shown.press("Fit")
    listed = re.findall(rf"(\w+) {method}, {method}-1.model", shown.text("takes"))
    assert listed == [state for state in reversed(states) for _ in range(2)]
    shown.enter(Which="take-0001-severe.csv")
    shown.press("Judge")
    capture.Recorder._current = None
    again = panel(method)
    assert "not judged" not in again.text("takes")
    assert (again.recorder.last.take.path.name, again.recorder.last.verdict) == (
        "take-0006-healthy.csv",
        "healthy",
    )
    again.enter(Method="bearings")
    assert (again["Model"].value, again.recorder.last) == ("", None)


def test_a_take_is_relabelled_and_a_file_is_no_folder(panel, tmp_path):
    shown = panel()
    shown.connect()
    shown.press("Record")
    shown.enter(Which="take-0001.csv", Label="mild", Specimen="=A")
    shown.press("Relabel")
    [entry] = wb.Dataset.open("my takes/simulated-rotor-bars")
    assert (entry.facts["label"], entry.facts["group"]) == ("mild", "=A")
    (tmp_path / "notes").touch()
    shown.enter(Folder="notes")
    assert shown.text("verdict") == ""
    shown.press("Record")
    assert "notes is a file" in shown.text("problem")
