"""The public contract of simulate, fit, diagnose, features and inspect, for every method."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench.cli import main
from workbench.diagnosis import Diagnosis
from workbench.io.dataset import write_csv
from workbench.methods import NAMES, get_method
from workbench.report import shipped_notebooks
from workbench.simulate import induction, pmsm
from workbench.support.files import replacing, shipped
from workbench.support.parameters import typed

MODELS = Path(__file__).with_name("models")


@pytest.fixture
def run(capsys):
    def run(*words):
        try:
            status = main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="module", params=NAMES)
def fitted(request, tmp_path_factory):
    method, folder = request.param, tmp_path_factory.mktemp(request.param)
    assert main(["simulate", method, "--out", str(folder / "data")]) == 0
    model = wb.fit(method, folder / "data")
    model.save(folder / "model")
    return method, folder / "data", folder / "model", model


def test_a_saved_model_gives_the_same_answers(fitted, run):
    method, data, path, model = fitted
    status, out, _ = run("diagnose", method, data, "--model", path, "--json")
    entries = json.loads(out)
    assert status == 0
    assert entries == list(wb.diagnose(method, data, model=model))
    assert {entry["verdict"] for entry in entries} >= {"healthy", "mild", "severe"}
    figure = get_method(method).indicator.figure
    assert all(e["reason"].endswith(".") and figure in e["figures"] for e in entries)
    assert list(dict.fromkeys(e["file"] for e in entries)) == list(
        wb.Dataset.open(data).manifest.file
    )


def test_a_model_records_how_it_was_made(fitted):
    model = wb.load_model(fitted[2])
    assert (model.recipe, model.seed) == ("recommended", 0)
    assert model.features
    assert all(f["low"] <= f["high"] and "unit" in f for f in model.features.values())
    assert {"numpy", "fault-workbench"} <= set(model.versions)


def test_bad_files_do_not_stop_a_batch(fitted, run, tmp_path):
    method, data, path, _ = fitted
    good = wb.Dataset.open(data)[0].source
    (tmp_path / "empty.csv").touch()
    bad = [tmp_path / "empty.csv", tmp_path / "absent.csv"]
    status, out, err = run("diagnose", method, bad[0], good, bad[1], "--model", path, "--json")
    first, *middle, last = json.loads(out)
    assert status == 1
    assert [(e["file"], e["verdict"]) for e in (first, last)] == [(str(p), "error") for p in bad]
    assert "error" not in {entry["verdict"] for entry in middle}
    assert "absent.csv" in err


def test_features_export_and_overwrite_nothing(fitted, run, tmp_path):
    method, data, _, model = fitted
    words = ["features", method, wb.Dataset.open(data)[0].source, "--out", tmp_path / "f.csv"]
    assert run(*words)[0] == 0
    assert set(model.features) & set(pd.read_csv(tmp_path / "f.csv"))
    assert run(*words)[0] == 1


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.model")), ids=lambda path: path.stem)
def test_models_of_every_format_version_still_judge_without_tensorflow(path):
    script = """
import sys, workbench as wb
from workbench.methods import get_method
model = wb.load_model(sys.argv[1])
data = get_method(model.method).example(0)
print(*wb.diagnose(model.method, data[:: len(data) // 16 or 1], model=model).counts)
assert "tensorflow" not in sys.modules
"""
    found = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert "healthy" in found
    assert "mild" in found or "severe" in found


@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
def test_a_damaged_model_is_refused_or_unchanged(tmp_path, place, cut):
    original = MODELS / "1-demagnetization-recommended.model"
    data = bytearray(original.read_bytes())
    at = int(place * len(data))
    data[at] ^= 0xFF
    (tmp_path / "m").write_bytes(data[:at] if cut else data)
    try:
        assert wb.load_model(tmp_path / "m").features == wb.load_model(original).features
    except wb.WorkbenchError as error:
        assert str(tmp_path / "m") in str(error)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("model.json", '{"format_version": 99}')
    with pytest.raises(wb.WorkbenchError, match="upgrade"):
        wb.load_model(tmp_path / "m")


def test_a_model_never_replaces_a_recording(tmp_path):
    (tmp_path / "run.csv").write_text("1\n2\n")
    with pytest.raises(wb.WorkbenchError, match="not a model"):
        wb.load_model(MODELS / "1-rotor-bars-recommended.model").save(tmp_path / "run.csv")
    assert (tmp_path / "run.csv").read_text() == "1\n2\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "kept") as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_inspect_gives_the_rate_and_rms(run, tmp_path):
    (tmp_path / "a.csv").write_text("time (ms),Ia [A]\n0,3\n1,-3\n2,3\n3,-3\n")
    found = json.loads(run("inspect", tmp_path / "a.csv", "--json")[1])
    assert (found["format"], found["rate"], found["samples"]) == ("csv", pytest.approx(1000), 4)
    assert found["channels"] == [{"name": "Ia", "unit": "A", "role": "current", "rms": 3}]
    assert "1000 Hz" in run("inspect", tmp_path / "a.csv")[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "name a command"),
        ("inspect absent.csv", "absent.csv"),
        ("inspect a.csv --rate -5", "above 0"),
        ("diagnose rotor a.csv", "rotor-bars"),
        ("diagnose tool-wear a.csv", "needs a model"),
        ("diagnose tool-wear a.csv --model absent", "no model file"),
        (f"diagnose tool-wear a.csv --model {MODELS}/1-rotor-bars-paper.model", "for rotor-bars"),
        ("diagnose rotor-bars a.csv -p barz=44", "did you mean 'bars'"),
        ("diagnose rotor-bars a.csv -p bars=many", "whole number"),
        ("fit rotor-bars absent.csv --out m", "absent.csv"),
        ("fleet absent --out out", "no folder"),
        ("class mark absent", "key.csv"),
    ],
)
def test_a_mistake_gets_one_line(run, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(*words.split())
    assert (status != 0, out, err.count("\n")) == (True, "", 1)
    assert cause in err


def test_every_method_has_the_default_settings_typed():
    for name in NAMES:
        method = get_method(name)
        defaults = vars(method.configure({}))
        assert {k: typed(k, str(v), method.setting_types) for k, v in defaults.items()} == defaults


@pytest.mark.parametrize("method", NAMES)
def test_the_templates_fit_and_diagnose(method):
    data = shipped("data") / method
    verdicts = wb.diagnose(method, data, model=wb.fit(method, data)).counts
    assert {"healthy", "severe"} <= set(verdicts)
    assert "error" not in verdicts


def test_lab_never_overwrites_a_copy(tmp_path, monkeypatch):
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", lambda words: None)
    (tmp_path / "02_rotor_bars.ipynb").write_text("mine")
    assert main(["lab", str(tmp_path)]) == 0
    assert (tmp_path / "02_rotor_bars.ipynb").read_text() == "mine"
    assert len(list(tmp_path.glob("*.ipynb"))) == len(shipped_notebooks())
    assert (tmp_path / "data/tool-wear/manifest.csv").exists()


def test_lab_in_a_clone_leaves_the_shipped_notebooks_alone(tmp_path, monkeypatch, run):
    served = []
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", served.extend)
    monkeypatch.setattr("workbench.cli._notebooks.shipped", lambda name: tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert "my-notebooks" in run("lab")[2]
    assert served[0] == f"--ServerApp.root_dir={tmp_path / 'my-notebooks'}"
    assert (tmp_path / "my-notebooks/02_rotor_bars.ipynb").exists()


def test_lab_offers_the_new_notebook_beside_an_outdated_copy(tmp_path, monkeypatch, run):
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", lambda words: None)
    old = '{"cells": [], "metadata": {}}'
    (tmp_path / "02_rotor_bars.ipynb").write_text(old)
    assert "02_rotor_bars_v2.ipynb" in run("lab", tmp_path)[2]
    assert (tmp_path / "02_rotor_bars.ipynb").read_text() == old
    assert "SelfOrganizingMap" in (tmp_path / "02_rotor_bars_v2.ipynb").read_text("utf-8")
    assert len(list(tmp_path.glob("*_v2.ipynb"))) == 1


@given(st.lists(st.tuples(st.text(max_size=8), st.floats(), st.none() | st.text(max_size=3))))
def test_the_json_holds_exactly_the_entries(rows):
    table = pd.DataFrame(rows, columns=["file", "level", "part"]).assign(
        verdict="mild", reason='"{'
    )
    Diagnosis(table).write_json(stream := io.StringIO())
    assert json.loads(stream.getvalue()) == list(Diagnosis(table))


def test_each_line_of_a_log_says_which_window_or_row_it_is(run, tmp_path):
    wb.fit("demagnetization", pmsm.example(0)).save(model := tmp_path / "m.model")
    write_csv(tmp_path / "log.csv", pmsm.demo("healthy"))
    pmsm.rows(pmsm.SERVO, [1000, 1500], [1, 2]).to_csv(tmp_path / "typed.csv", index=False)
    for file, ending in (("log.csv", "(at 1 s)"), ("typed.csv", "(row 2)")):
        _, out, _ = run("diagnose", "demagnetization", tmp_path / file, "--model", model)
        assert out.splitlines()[1].endswith(ending)


def test_a_speed_may_be_given_like_a_setting(run, tmp_path):
    write_csv(file := tmp_path / "motor.csv", induction.demo("severe"))
    spellings = ("--speed=2875", "-pspeed=2875")
    outputs = [run("diagnose", "rotor-bars", file, "--json", w) for w in spellings]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(
    "members", [["old/model.json"], ["my_model.json"], ["model.json", "a.bin"], ["model.json"]]
)
def test_saving_a_model_destroys_no_other_zip(tmp_path, members):
    with zipfile.ZipFile(backup := tmp_path / "backup.zip", "w") as archive:
        for name in members:
            archive.writestr(name, "{}")
    before = backup.read_bytes()
    with pytest.raises(wb.WorkbenchError, match="is not a model"):
        wb.load_model(MODELS / "2-bearings-recommended.model").save(backup)
    assert backup.read_bytes() == before


def test_the_condition_reports_command_loses_no_page_and_names_the_one_it_wrote(tmp_path, capsys):
    write_csv(file := tmp_path / "a.csv", get_method("bearings").machine.demo("severe", seconds=2))
    page = tmp_path / "x.html"

    def diagnose(*data):
        return main(
            [
                "diagnose",
                "bearings",
                *map(str, data),
                f"--report={page}",
                "--machine=Fan 2",
                "--time=2026-03-02",
            ]
        )

    assert diagnose(file) == 0
    assert "Finding, severe: The velocity is 9.0 mm/s" in capsys.readouterr().out
    good = page.read_text("utf-8")
    assert "<h1>Condition of Fan 2</h1>" in good
    assert "2026-03-02, in a.csv" in good
    (tmp_path / "empty.csv").touch()
    assert [diagnose("b.csv"), diagnose(file, "b.csv"), diagnose(tmp_path / "empty.csv")] == [1] * 3
    assert page.read_text("utf-8") == good
    page.write_text("edited")
    diagnose(file)
    assert f"Wrote {tmp_path / 'x.new.html'}." in capsys.readouterr().err


@pytest.mark.parametrize("step", ["methods.bearings.features.spectrum", "pipeline.judge"])
def test_running_out_of_memory_ends_in_one_sentence(tmp_path, monkeypatch, capsys, step):
    write_csv(file := tmp_path / "a.csv", get_method("bearings").machine.demo("mild", seconds=1))
    monkeypatch.setattr(f"workbench.{step}", lambda *_, **__: np.empty(2**50))
    assert main(["diagnose", "bearings", str(file)]) == 1
    assert "close other programs" in capsys.readouterr().err
