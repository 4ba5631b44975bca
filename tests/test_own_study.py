"""A user's features and estimators: windows, splits that leak nothing, and scores."""

import os
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

import workbench as wb
from workbench import feature_sets
from workbench.cli import main
from workbench.io.dataset import Entry
from workbench.learning.autoencoder import Autoencoder, PlaneDetector, import_tensorflow
from workbench.pipeline import windowing
from workbench.recording import Gap, Recording
from workbench.report import write_reports
from workbench.simulate import induction
from workbench.splits import hold_out_whole

NEAREST = {"nearest": KNeighborsClassifier(1)}


def mean(piece):
    return {"mean": piece.samples.mean()}


def ramp(samples=100, **more):
    return Recording(np.arange(samples), 10, ("x",), **more)


def specimens(classes="abababab", files=2):
    """Each specimen has a level of its own, which says nothing of its class."""
    rng = np.random.default_rng(0)
    return wb.Dataset(
        Entry(
            f"{number}-{file}",
            Recording(number + rng.normal(0, 0.01, 100), 10, ("x",)),
            {"label": label, "group": f"s{number}", "size": ord(label)},
        )
        for number, label in enumerate(classes)
        for file in range(files)
    )


def test_windows_tile_a_recording_and_never_span_a_gap():
    table = wb.features(mean, ramp(), window=3, step=2)
    assert list(table["window_start"]) == [0, 2, 4, 6]
    assert list(table["mean"]) == [14.5, 34.5, 54.5, 74.5]
    table = wb.features(mean, ramp(gaps=(Gap(45, 100.0),)), window=4)
    assert list(table["window_start"]) == [0, 104.5]


def test_a_bad_file_or_window_stops_no_other(tmp_path):
    def fragile(piece):
        return {"inverse": 1 / int(piece.samples[0, 0])}

    table = wb.features(fragile, [ramp(), tmp_path / "gone.csv", ramp(20)], window=5)
    assert table["inverse"].count() == 1
    reasons = list(table["error"].dropna())
    assert "ZeroDivisionError" in reasons[0]
    assert "gone.csv" in reasons[1]
    assert "shorter window" in reasons[2]


def test_slow_work_goes_to_other_processes_and_keeps_its_order(monkeypatch):
    monkeypatch.setattr(windowing, "PATIENCE", 0)
    table = wb.features(lambda x: mean(x) | {"pid": os.getpid()}, ramp(), window=1, workers=2)
    assert list(table["mean"]) == list(np.arange(4.5, 100, 10))
    assert (table["pid"][1:] != os.getpid()).all()
    many = wb.features(mean, specimens(), window=5, workers=2)
    assert many.equals(wb.features(mean, specimens(), window=5, workers=1))
    lock = threading.Lock()
    with pytest.raises(wb.WorkbenchError, match="workers=1"):
        wb.features(lambda x: {"held": lock.locked()}, ramp(), window=1, workers=2)


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [(mean, {"window": -1}, "positive"), (mean, {"step": 1}, "window"), (len, {}, "by name")],
)
def test_a_mistake_in_the_call_is_named(function, options, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        wb.features(function, ramp(), **options)


def test_the_built_in_features_of_a_sine_and_of_a_motor():
    sine = wb.read(2 * np.sin(2 * np.pi * 100 * np.arange(4000) / 2000), rate=2000)
    found = feature_sets.statistics(sine) | feature_sets.modes(sine, noise=0.01)
    assert found["rms"] == pytest.approx(2**0.5)
    assert found["kurtosis"] == pytest.approx(1.5)
    assert found["centroid_hz"] == pytest.approx(100, rel=0.02)
    assert sum(found[f"energy_{n}"] for n in (1, 2, 3)) > 0.9
    sound, broken = (feature_sets.sidebands(induction.demo(s)) for s in ("healthy", "severe"))
    assert broken["(1-2s)f"] > sound["(1-2s)f"] + 15


def test_recognizing_the_specimen_scores_only_with_rows_mixed():
    table = wb.features(mean, specimens(files=6), window=2)
    result = wb.evaluate(NEAREST, table, hold_out=None)
    assert result.features == ["mean"]  # and not `size`, a fact that gives the label away
    accuracy = result.scores["accuracy"]
    assert accuracy["nearest, rows mixed"] == 1
    assert accuracy["nearest"] <= accuracy["dummy"] == 0.5
    assert list(wb.evaluate(NEAREST, table).scores.index) == ["nearest", "dummy"]
    by_file = wb.evaluate(NEAREST, table, hold_out="file").scores["accuracy"]
    assert by_file["nearest, files held out"] > 0.7 > by_file["nearest"]


def test_a_saved_table_keeps_its_facts_apart_from_its_features(tmp_path):
    wb.features(mean, specimens(), window=5).to_csv(tmp_path / "table.csv", index=False)
    assert wb.evaluate(NEAREST, tmp_path / "table.csv").features == ["mean"]


def test_too_few_specimens_never_lead_to_a_leak_unasked():
    result = wb.evaluate(NEAREST, wb.features(mean, specimens("ababc"), window=5))
    assert "c cannot be tested" in result.split
    assert set(result.predictions["truth"]) == {"a", "b"}
    table = wb.features(mean, specimens("ab"), window=5)
    with pytest.raises(wb.WorkbenchError, match='hold_out="file"'):
        wb.evaluate(NEAREST, table)
    assert "optimistic" in wb.evaluate(NEAREST, table, hold_out="file").split
    assert "4 whole files" in wb.evaluate(NEAREST, table.drop(columns="group")).split


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from("abc")), min_size=1, max_size=40))
def test_no_unit_lies_on_both_sides(rows):
    table = pd.DataFrame(rows, columns=["group", "label"])
    try:
        split = hold_out_whole(table["group"], table["label"], 5, 0)
    except wb.WorkbenchError:
        return
    for training, test in split.parts(table):
        assert len(training)
        assert not set(training["group"]) & set(test["group"])


def test_a_regressor_on_a_table_from_elsewhere_and_its_ranking():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["useful", "idle"])
    table = table.assign(depth=3 * table["useful"], rig=np.arange(200) % 8)
    result = wb.evaluate(LinearRegression(), table, target="depth", hold_out="rig")
    error = result.scores["error"]
    assert error["LinearRegression"] == pytest.approx(0, abs=1e-9)
    assert error["dummy"] == pytest.approx(3 * (2 / np.pi) ** 0.5, rel=0.15)  # the mean of |x|
    importance = result.ranking()["importance"]
    assert importance["useful"] == pytest.approx(3 * 2 / np.pi**0.5, rel=0.15)  # of |x - x'|
    assert importance["idle"] == pytest.approx(0, abs=1e-9)


def test_an_empty_cell_is_named():
    table = wb.features(mean, specimens(), window=5)
    table.loc[3, "mean"] = np.nan
    with pytest.raises(wb.WorkbenchError, match="mean has empty cells"):
        wb.evaluate({"logistic": LogisticRegression()}, table)


def test_the_plane_detector_flags_rows_off_a_curved_sheet_and_far_along_it():
    def sheet(u, v):
        return np.column_stack([u, 100 * v, u * v, u + v, u**2]) + rng.normal(0, 0.005, (len(u), 5))

    rng = np.random.default_rng(0)
    detector = PlaneDetector().fit(sheet(*rng.uniform(0, 1, (2, 600))))
    fresh = sheet(*rng.uniform(0, 1, (2, 300)))
    assert (detector.predict(fresh) == -1).mean() < 0.05
    assert (detector.predict(fresh + np.array([0, 0, 0, 0.5, 0])) == -1).mean() > 0.9
    assert (detector.predict(sheet(*rng.uniform(3, 4, (2, 50)))) == -1).all()


def test_the_plane_detector_is_a_scikit_learn_estimator():
    tf = import_tensorflow()
    tf.config.run_functions_eagerly(True)  # each new shape would be compiled
    try:
        check_estimator(PlaneDetector(Autoencoder(epochs=1, batch_size=500)), on_skip=None)
    finally:
        tf.config.run_functions_eagerly(False)


def test_the_template_reports_on_a_pattern_and_saves_its_figures(tmp_path):
    for entry in specimens():
        folder = tmp_path / entry.facts["label"]
        folder.mkdir(exist_ok=True)
        np.savetxt(folder / f"s{entry.file}.csv", entry.load().samples[0])
    chosen = {"data": f"{tmp_path}/{{label}}/{{group}}-*.csv", "window": 5, "figures": tmp_path}
    write_reports(["your-own-study"], tmp_path / "out", parameters=chosen, opening={"rate": 10})
    scores = pd.read_csv(tmp_path / "out/your-own-study-scores.csv", index_col=0)
    assert "8 whole groups" in scores.loc["forest", "split"]
    assert (tmp_path / "confusion.pdf").read_bytes().startswith(b"%PDF")


def test_inspect_lists_what_a_pattern_finds(tmp_path, capsys):
    for name in ("worn_m1.csv", "new_m2.csv", "stray.csv"):
        np.savetxt(tmp_path / name, np.sin(np.arange(50)))
    assert main(["inspect", f"{tmp_path}/{{label}}_{{group}}.csv"]) == 0
    assert "worn_m1.csv worn m1 2 recordings" in " ".join(capsys.readouterr().err.split())
