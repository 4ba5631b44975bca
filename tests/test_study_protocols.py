"""A study's scores are true or refused, and its protocols agree with scikit-learn's own."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from scipy.io import savemat
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import workbench as wb
from workbench.feature_sets import fault_orders, statistics
from workbench.io.dataset import Entry
from workbench.learning.autoencoder import PlaneDetector, import_tensorflow
from workbench.learning.networks import NetworkClassifier
from workbench.simulate import bearing

NEAREST = {"nearest": KNeighborsClassifier(1)}
LOGISTIC = {"logistic": make_pipeline(StandardScaler(), LogisticRegression())}


def rig(classes="ab" * 6, gap=0.0, seed=0, prefix=""):
    """Each specimen has a level of its own. Only `gap` tells the classes apart."""
    rng, rows = np.random.default_rng(seed), []
    for number, label in enumerate(classes):
        for load, start in np.ndindex(2, 5):
            x, y = rng.normal([number, gap * (label == "b")], [0.01, 0.01 + (gap > 0)])
            facts = {"file": f"{prefix}{number}-{load}.csv", "label": label, "load": load}
            rows.append(
                facts | {"group": f"{prefix}{number}", "window_start": start, "x": x, "y": y}
            )
    return pd.DataFrame(rows).assign(error=None)


def accuracy(table, models=NEAREST, **options):
    return wb.evaluate(models, table, **options).scores["accuracy"].iloc[0]


@pytest.fixture
def own_names(tmp_path):
    """Files as CWRU publishes them, of which the sound ones lack a channel."""
    rng = np.random.default_rng(0)
    for number, label in enumerate(["sound", "pitted"] * 4, 97):
        ends = ("DE", "FE") if label == "sound" else ("DE", "FE", "BA")
        size = 1 + (label == "pitted")
        (tmp_path / label).mkdir(exist_ok=True)
        channels = {f"X{number:03}_{end}_time": size * rng.normal(size=(2000, 1)) for end in ends}
        savemat(tmp_path / label / f"{number}.mat", channels)
    return tmp_path


def test_channels_named_after_their_files_are_matched(own_names):
    table = wb.features(statistics, own_names / "{label}/*.mat", rate=1000, window=0.5)
    result = wb.evaluate(LOGISTIC, table)
    assert result.scores["accuracy"]["logistic"] == 1
    assert {name.partition(":")[0] for name in result.features} == {"X*_DE_time", "X*_FE_time"}
    assert "whole files lack X*_BA_time:rms" in result.split


@pytest.mark.parametrize("channels", ["*_de_time", 1, {"vibration": "X*DE*"}, [1.0]])
def test_a_channel_is_chosen_by_pattern_or_position(own_names, channels):
    def first(piece):
        return {"count": len(piece.channels), "drive": "DE" in piece.channels[0]}

    table = wb.features(first, own_names / "*/*.mat", rate=1000, channels=channels)
    assert table["drive"].all()
    assert list(table["count"]) == [1] * 8


def test_folders_of_classes_suggest_the_pattern(own_names):
    with pytest.raises(wb.WorkbenchError, match=r"\{label\}"):
        wb.evaluate(NEAREST, wb.features(statistics, own_names, rate=1000))


def test_columns_that_tell_the_files_apart_are_refused():
    table = rig().drop(columns="y")
    table = table.join(table.pivot(columns="file", values="x")).drop(columns="x")
    with pytest.raises(wb.WorkbenchError, match="tell the files apart"):
        wb.evaluate(RandomForestClassifier(), table)


def test_groups_count_however_they_were_typed():
    table = rig()
    fair = accuracy(table)
    assert fair < 0.5
    assert accuracy(table.assign(group=table["group"].where(table["load"] == 0))) == fair
    assert accuracy(table.assign(group=table["group"].mask(table["group"].duplicated()))) == fair
    spelt = [f"0{g}" if load else f"{g}.0" for g, load in zip(table.group, table.load, strict=True)]
    assert accuracy(table.assign(group=spelt)) < 0.5
    with pytest.raises(wb.WorkbenchError, match=r"3-1\.csv has no group"):
        accuracy(table.assign(group=table["group"].mask(table["file"] == "3-1.csv")))


def test_a_copied_file_stays_on_one_side_but_coarse_values_join_nothing():
    table = rig()
    copies = table.assign(group="copy " + table["group"], file="copy " + table["file"])
    result = wb.evaluate(NEAREST, pd.concat([table, copies]))
    assert result.scores["accuracy"]["nearest"] < 0.5
    assert "copies of a file" in result.split
    assert "12 whole groups" in wb.evaluate(NEAREST, rig(gap=2).assign(x=1).round(1)).split


def test_lost_rows_are_counted_and_many_are_refused():
    table = rig(gap=9)
    table.loc[:5, "error"] = "clipped"
    assert "6 of 120 rows, in 2 of 24 files" in wb.evaluate(LOGISTIC, table).split
    table.loc[::2, "error"] = "clipped"
    with pytest.raises(wb.WorkbenchError, match=r"would mislead\. clipped"):
        wb.evaluate(LOGISTIC, table)


def test_one_faulty_specimen_gives_no_score_and_an_untested_class_no_mistakes():
    with pytest.raises(wb.WorkbenchError, match="only one is of b"):
        wb.evaluate(LOGISTIC, rig("aaaab", gap=9))
    table = rig(gap=30).drop(columns="x")
    table.loc[table["file"] == "0-1.csv", ["label", "y"]] = "c", -50
    result = wb.evaluate(LOGISTIC, table, scoring="f1_macro")
    assert list(result.scores.loc["logistic", ["accuracy", "f1_macro"]]) == [1, 1]


def test_numbered_files_are_apart_and_spans_of_one_file_are_not(tmp_path):
    names = [f"run ({number}).csv" for number in range(6)]
    for number, name in enumerate(names):
        np.savetxt(tmp_path / name, np.random.default_rng(number).normal(size=400))
    rows = [(n, "ab"[at % 2], span) for at, n in enumerate(names) for span in ("0-2", "2-4")]
    pd.DataFrame(rows, columns=["file", "label", "span"]).to_csv(tmp_path / "manifest.csv")
    assert (
        "6 whole files" in wb.evaluate(NEAREST, wb.features(statistics, tmp_path, rate=100)).split
    )


def test_every_feature_that_a_function_gives_is_seen_or_named():
    def odd(piece):
        x = piece.samples[0]
        return {"speed": x[0], "rate": x[1], "time": x[2], "bins": x[3:5], "mood": "calm"}

    rng = np.random.default_rng(0)
    data = [
        Entry(str(n), wb.read(rng.normal(size=9), 1), {"label": "ab"[n % 2], "speed": n % 2})
        for n in range(8)
    ]
    result = wb.evaluate(NEAREST, wb.features(odd, data).assign(wear=0.1))
    assert result.features == ["speed", "rate", "time", "bins_0", "bins_1"]
    assert "no estimator sees mood, wear" in result.split


SAVED = {
    "plain": lambda t, p: t.to_csv(p, index=False),
    "index": lambda t, p: t.to_csv(p),
    "german": lambda t, p: t.to_csv(p, sep=";", decimal=","),
    "utf-16": lambda t, p: t.to_csv(p, sep="\t", encoding="utf-16"),
    "capitals": lambda t, p: t.rename(columns=lambda c: c.replace("_", " ").title()).to_csv(p),
    "no error": lambda t, p: t.drop(columns="error").to_csv(p),
    "bare": lambda t, p: t[["x", "y", "group", "label"]].to_csv(p),
    "thousands": lambda t, p: t.assign(y=(t.y + 5000).map("{:,.9f}".format)).to_csv(p),
    "title": lambda t, p: p.write_text("Features of the rig\n\n" + t.to_csv()),
    "joined": lambda t, p: p.write_text(t[:50].to_csv() + t[50:].to_csv()),
    "workbook": lambda t, p: t.to_excel(p),
    "merged": lambda t, p: t.assign(**t[["label", "group"]][~t["group"].duplicated()]).to_csv(p),
    "none": lambda t, p: t.replace({"a": "None"}).to_csv(p),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_scores_alike_however_it_was_saved(tmp_path, way):
    table, path = rig(gap=2), tmp_path / ("t.xlsx" if way == "workbook" else "t.csv")
    SAVED[way](table, path)
    result = wb.evaluate(LOGISTIC, path)
    assert [name.lower() for name in result.features] == ["x", "y"]
    assert result.scores["accuracy"]["logistic"] == accuracy(table, LOGISTIC)


@given(
    st.permutations(["file", "label", "group", "size", "window_start", "x", "y", "error", "No."])
)
def test_no_order_of_the_columns_makes_a_fact_or_a_rows_number_a_feature(order):
    table = rig("aabb").assign(size=lambda t: t["label"].map(ord), **{"No.": range(40)})
    start = order.index("window_start")
    as_made = "file" in order[:2] and order.index("label") < start < order.index("error")
    assume(not (as_made and {"size", "No."} & {*order[start:]}))  # That is where features go.
    assert sorted(wb.evaluate(NEAREST, table[order]).features) == ["x", "y"]


def test_a_test_table_must_have_the_features():
    table = rig(gap=2)
    assert accuracy(table, test=table.rename(columns={"y": "Y"})) == accuracy(table)
    with pytest.raises(wb.WorkbenchError, match="lacks y"):
        accuracy(table, test=table.drop(columns="y"))


def test_a_spoilt_cell_removes_no_feature(tmp_path):
    table = rig(gap=2).astype({"y": object})
    table.loc[7, "y"] = "#DIV/0!"
    table.to_csv(tmp_path / "t.csv")
    for given_as in (table, tmp_path / "t.csv"):
        assert wb.evaluate(RandomForestClassifier(5), given_as).features == ["x", "y"]
    table.loc[7, "y"] = "see notes"
    with pytest.raises(wb.WorkbenchError, match="y has 'see notes' among its numbers"):
        wb.evaluate(NEAREST, table)


@pytest.mark.parametrize(
    "detector",
    [IsolationForest(contamination=0.02), LocalOutlierFactor(novelty=True), PlaneDetector()],
)
def test_an_outlier_detector_learns_the_healthy_rows(detector):
    table = rig("aaaaaab", gap=12).replace({"a": "Normal"})
    table = table.assign(x=table["y"] + np.random.default_rng(1).normal(size=len(table)))
    result = wb.evaluate({"it": detector}, table, folds=2)
    scores, rows = result.scores.loc["it"], result.of("it")
    both = rows[rows["fold"] == rows["fold"][rows["truth"] == "faulty"].iloc[0]]
    assert scores["auc"] == pytest.approx(roc_auc_score(both["truth"], both["decision"]))
    assert scores["auc"] > 0.9
    assert scores["false_alarms"] < 0.25
    assert result.scores.loc["dummy", "auc"] == 0.5


def test_measurements_are_no_classes_and_a_table_takes_no_options_of_features():
    table = rig().assign(wear=lambda t: 0.05 + t["x"].round() / 50)
    with pytest.raises(wb.WorkbenchError, match="use regressors"):
        wb.evaluate(NEAREST, table, target="wear")
    result = wb.evaluate(LinearRegression(), table, target="wear", scoring="r2")
    assert result.scores["r2"].iloc[0] > 0.99
    table = wb.features("bearings", bearing.demo("severe"), speed=1770)
    for options in ({"bpfo": 3.585}, {"speed": 900}, {"span": (0, 1)}):
        with pytest.raises(wb.WorkbenchError, match="shapes the features"):
            wb.diagnose("bearings", table, **options)


def test_across_loads_shared_specimens_are_held_out_or_owned_up_to():
    table = rig()
    idle, loaded = table[table["load"] == 0], table[table["load"] == 1]
    scores = wb.evaluate(NEAREST, idle, test=loaded, hold_out=None).scores
    assert scores["accuracy"]["nearest"] < 0.5
    assert scores["accuracy"]["nearest, groups shared"] == 1
    assert "groups lie on both sides" in wb.evaluate(NEAREST, table, hold_out="load").split
    assert "share groups" in wb.evaluate(NEAREST, idle[:10], test=loaded[:10]).split


def test_across_rigs_it_is_one_fit_on_all_of_the_first():
    here, there = rig(gap=2), rig(gap=2, seed=1, prefix="other ")
    fitted = LogisticRegression().fit(here[["x", "y"]], here["label"])
    result = wb.evaluate({"it": LogisticRegression()}, here, test={"far": there, "near": here})
    assert result.scores["accuracy"]["it, far"] == fitted.score(there[["x", "y"]], there["label"])
    assert result.scores["accuracy"]["it, near"] == accuracy(here, {"it": LogisticRegression()})
    assert (
        list(result.table().columns) == list(result.compare("it", "dummy").index) == ["far", "near"]
    )


@given(st.lists(st.integers(0, 7), min_size=1, max_size=8), st.integers(0, 9))
def test_no_test_row_is_judged_by_a_fit_that_met_its_specimen(tested, seed):
    table = rig("abababab")[::3]
    test = table[table["group"].isin(map(str, tested))].assign(y=0.0)
    for trial in wb.evaluate(NEAREST, table[:20], test=test, seed=seed).trials["nearest"]:
        assert not set(trial.rows["x"].round()) & set(trial.estimator._fit_X[:, 0].round())


def test_scorers_seeds_and_the_corrected_test_match_their_definitions():
    models = LOGISTIC | {"forest": RandomForestClassifier(3, random_state=0), "svm": SVC()}
    result = wb.evaluate(
        models, rig(gap=1), seeds=3, scoring=["f1_macro", "roc_auc", "neg_log_loss"]
    )
    seeds = [rows for _, rows in result.of("forest").groupby("seed")]
    f1 = [f1_score(rows["truth"], rows["predicted"], average="macro") for rows in seeds]
    assert len(set(f1)) == 3
    scores = result.scores.loc["forest", ["f1_macro", "f1_macro_spread"]]
    assert list(scores) == pytest.approx([np.mean(f1), np.std(f1, ddof=1)])
    losses = [
        log_loss(r["truth"], r[["p(a)", "p(b)"]]) for _, r in result.of("logistic").groupby("seed")
    ]
    assert result.scores["neg_log_loss"]["logistic"] == pytest.approx(-np.mean(losses))
    assert result.scores["roc_auc"]["dummy"] == 0.5
    assert result.scores["roc_auc"].notna().all()
    right = result.predictions.pivot_table("right", ["seed", "fold"], "contender")
    gains = (right["logistic"] - right["forest"]).astype(float)
    t = gains.mean() / np.sqrt((1 / 15 + 1 / 4) * gains.var())
    assert result.compare("logistic", "forest")["p_value"] == pytest.approx(
        2 * stats.t.sf(abs(t), 14)
    )
    assert r"f1\_macro" in result.to_latex()
    with pytest.raises(wb.WorkbenchError, match="f1_macro"):
        wb.evaluate(NEAREST, rig(), scoring="f1-macro")


def test_a_grouped_search_inside_an_estimator_holds_out_groups():
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=GroupKFold(3))
    result = wb.evaluate({"it": make_pipeline(StandardScaler(), search)}, rig().drop(columns="y"))
    assert max(trial.estimator[-1].best_score_ for trial in result.trials["it"]) < 0.7


def bearings(rates=(12_000,)):
    return [
        Entry(
            f"{n}.csv",
            bearing.simulate(impact=3 * (n % 2), seconds=1, seed=n, rate=rates[n % len(rates)]),
            {"label": ["healthy", "pitted"][n % 2], "group": n, "speed": 1770, **bearing.ORDERS},
        )
        for n in range(4)
    ]


def test_windows_keep_their_samples_at_one_rate_and_noise_has_its_ratio():
    data = bearings((12_000, 24_000))
    clean, noisy = (wb.windows(data, 0.25, snr_db=ratio) for ratio in (None, 6))
    assert {each.shape for each in clean["samples"]} == {(1, 3000)}
    assert np.array_equal(clean["samples"][1], data[0].load().samples[:, 3000:6000])
    signal, both = (np.hstack(list(table["samples"][:4])) for table in (clean, noisy))
    assert 20 * np.log10(signal.std() / (both - signal).std()) == pytest.approx(6, abs=0.2)


def test_fault_orders_read_the_depth_of_a_known_modulation():
    t = np.arange(12_000) / 12_000
    x = np.sqrt(1 + 0.5 * np.cos(2 * np.pi * 108 * t)) * np.sin(2 * np.pi * 3000 * t)
    found = fault_orders(wb.read(7 * x, 12_000), speed=1800, bpfo=3.6, bpfi=5.4)
    assert found["outer"] == 0
    assert found["depth"] == pytest.approx(20 * np.log10(0.5), abs=0.1)
    assert found["inner"] < -60


def test_networks_learn_from_samples_and_others_from_features():
    keras = import_tensorflow().keras
    layers = [keras.layers.Conv1D(4, 16, 4, activation="relu"), keras.layers.GlobalMaxPooling1D()]
    own = keras.Sequential([keras.Input((600, 1)), *layers, keras.layers.Dense(1)])
    table = wb.windows(
        bearings(), 0.05, step=0.005, features=lambda piece: {"top": piece.samples.max()}
    )
    models = {"cnn": NetworkClassifier(), "own": NetworkClassifier(own, learning_rate=0.03)}
    result = wb.evaluate(models | {"bare": own} | LOGISTIC, table)
    assert result.scores["accuracy"][["cnn", "own", "logistic"]].min() > 0.9
    assert result.features == ["top"]
    again = wb.evaluate(models["cnn"], table).predictions["p(pitted)"]
    assert list(again[: len(table)]) == pytest.approx(list(result.of("cnn")["p(pitted)"]), abs=1e-3)
    peak = FunctionTransformer(lambda windows: windows[:, 0].max(axis=1, keepdims=True))
    assert accuracy(table.drop(columns="top"), make_pipeline(peak, LogisticRegression())) > 0.9


def test_the_studys_figures_and_the_users_own_are_saved(tmp_path):
    from matplotlib.figure import Figure

    table = rig(gap=2)
    result = wb.evaluate(LOGISTIC, table, test={0: table, 6: table}, seeds=2)
    figures = [result.plot_tests(), result.plot_map(), result.plot_map("PCA")]
    figures += [table.hvplot.box("y", by="label"), table.hvplot.box("y"), Figure().subplots()]
    for figure in figures:
        wb.save_figure(figure, tmp_path / "a.png", width=50.8, dpi=100)
        assert int.from_bytes((tmp_path / "a.png").read_bytes()[16:20]) == 200


@pytest.mark.slow
def test_the_manuals_study_gives_the_reference_table(measured, tmp_path, monkeypatch):
    docs = Path(__file__).parent.parent / "docs"
    [code] = re.findall(r"```py\n(.*?)```", (docs / "your-own-study.md").read_text("utf-8"), re.S)
    (tmp_path / "cwru").symlink_to(measured / "data/bearings/cwru")
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    page = (docs / "validation.md").read_text("utf-8")
    for model, shared in [
        (m, names["table"].iloc[4 + at, 0]) for at, m in enumerate(names["models"])
    ]:
        stated = re.findall(r"([\d.]+) ±", re.search(rf"^\| {model} \|.*", page, re.M)[0])
        found = [float(cell.split()[0]) for cell in (shared, *names["table"].loc[model])]
        assert found == pytest.approx([*map(float, stated)], abs=0.08 if model == "CNN" else 0.03)
    assert (tmp_path / "noise.pdf").read_bytes().startswith(b"%PDF")
