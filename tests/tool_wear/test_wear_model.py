from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import workbench as wb
from workbench.io.dataset import Dataset, Entry
from workbench.methods.tool_wear._estimates import Curve, Inputs, Trend
from workbench.methods.tool_wear.estimator import WearRegressor
from workbench.simulate import turning

CONDITIONS = ["cutting_speed", "depth", "feed", "nose_radius"]


def judged(data, model, **options):
    return wb.diagnose("tool-wear", data, model=model, **options).table


def same(ours, theirs):
    pd.testing.assert_frame_equal(ours.reset_index(drop=True), theirs.reset_index(drop=True))


def test_unseen_tools_get_millimetres_an_interval_and_the_time_left(wear_model, unseen):
    result = judged(unseen, wear_model)
    assert (result["wear_mm"] - unseen["wear"]).abs().mean() < 0.025
    assert unseen["wear"].between(result["wear_low_mm"], result["wear_high_mm"]).mean() > 0.8
    within = []
    for _, tool in unseen.groupby("group"):
        left = np.interp(0.3, tool["wear"], tool["cutting_time"]) - tool["cutting_time"]
        life = left.iloc[0]
        error = result["minutes_left"][tool.index] - left.clip(lower=0)
        assert error[2:].abs().max() < 0.3 * life
        ends = result.loc[tool.index]
        within += list(left.between(ends["minutes_left_low"], ends["minutes_left_high"])[left > 0])
    assert np.mean(within) > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_cheerful_near_the_limit(fitted_on, unseen, seed):
    random = np.random.default_rng(seed)
    tools = random.choice(fitted_on["group"].unique(), 2 + seed, replace=False)
    model, limit = wb.fit("tool-wear", fitted_on[fitted_on["group"].isin(tools)]), 0.15 + seed / 20
    result = judged(unseen, model, limit_mm=limit)
    near = result[result["wear_high_mm"] >= limit]
    assert len(near) > 20
    assert "healthy" not in set(near["verdict"])
    assert not near["reason"].str.contains("left to").any()
    assert not (near["minutes_left_low"] > 0).any()
    assert not (result["minutes_left"].groupby(unseen["group"]).diff() > 0).any()


def test_intervals_from_one_tool_hold_for_others(fitted_on, unseen):
    first = fitted_on[fitted_on["group"] == fitted_on["group"].iloc[0]].drop(columns=CONDITIONS)
    result = judged(unseen.drop(columns=CONDITIONS), wb.fit("tool-wear", first))
    assert unseen["wear"].between(result["wear_low_mm"], result["wear_high_mm"]).mean() > 0.85
    assert "healthy" in set(result["verdict"])
    assert "healthy" not in set(result["verdict"][unseen["wear"] >= 0.3])


@pytest.mark.parametrize("clock", [[], ["cutting_time", "run"]])
def test_a_model_that_met_no_worn_tool_clears_none(fitted_on, unseen, clock):
    young, cuts = (t.drop(columns=clock, errors="ignore") for t in (fitted_on, unseen))
    result = judged(cuts, wb.fit("tool-wear", young[young["wear"] < 0.15]))
    assert "healthy" not in set(result["verdict"][unseen["wear"] >= 0.3])
    assert not clock or "healthy" not in set(result["verdict"])


def test_two_tools_are_enough_to_grade_worn_cuts(fitted_on, unseen):
    model = wb.fit("tool-wear", fitted_on[fitted_on["group"].isin(["tool01", "tool04"])])
    result = judged(unseen, model)
    assert result["verdict"][unseen["wear"] > 0.22].isin(["mild", "severe"]).all()
    assert unseen["wear"].between(result["wear_low_mm"], result["wear_high_mm"]).mean() > 0.8


def test_a_clock_that_tools_do_not_follow_does_not_spoil_the_sensors(fitted_on, unseen):
    table = pd.concat([fitted_on, unseen.assign(group=unseen["group"] + "b")], ignore_index=True)
    paces = np.random.default_rng(0).lognormal(0, 0.6, 16)[pd.factorize(table["group"])[0]]
    table["cutting_time"] *= paces
    recipes = ["recommended", "sensors", "baseline"]
    errors = wb.evaluate("tool-wear", table, recipes=recipes, folds=4).scores["error"]
    assert errors["recommended"] < 1.05 * errors["sensors"] < errors["baseline"] / 2


def test_an_edge_is_not_moved_by_rounding(wear_model, unseen):
    wear = judged(unseen, wear_model)["wear_mm"][6]
    result = judged(unseen, wear_model, severe_mm=np.nextafter(wear, 1), mild_mm=wear / 2)
    assert result["verdict"][6] == "severe"


def test_the_edges_and_the_limit_are_settings(wear_model, unseen):
    usual = judged(unseen, wear_model)
    moved = judged(unseen, wear_model, mild_mm=0.1, severe_mm=0.4, limit_mm=0.45)
    grades = pd.cut(usual["wear_mm"], [-1, 0.1, 0.4, 9], labels=["healthy", "mild", "severe"])
    near = (usual["wear_mm"] < 0.1) & moved["reason"].str.contains("one in four or more")
    assert list(moved["verdict"]) == list(grades.mask(near, "mild"))
    assert (usual["wear_high_mm"][near] > 0.1).all()
    assert list(moved["minutes_left"] > 0) == list(usual["wear_mm"] < 0.45)


def test_a_reloaded_model_gives_the_same_answers(wear_model, unseen, tmp_path):
    wear_model.save(tmp_path / "model")
    same(judged(unseen, tmp_path / "model"), judged(unseen, wear_model))


def test_a_model_of_format_1_still_judges(unseen):
    result = judged(unseen, Path(__file__).parents[1] / "models/1-tool-wear-recommended.model")
    assert (result["wear_mm"] - unseen["wear"]).abs().mean() < 0.025


def test_features_from_another_noise_level_are_refused(wear_model, unseen):
    with pytest.raises(wb.WorkbenchError, match=r"noise=0\.4"):
        judged(unseen, wear_model, noise=0.2)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sets(st.sampled_from(["run", "cutting_time", "feed"]), max_size=2))
def test_no_later_cut_other_tool_reading_or_label_moves_an_estimate(
    wear_model, unseen, seed, dropped
):
    random = np.random.default_rng(seed)
    cut = unseen.iloc[random.integers(len(unseen))]
    so_far = (unseen["group"] == cut["group"]) & (unseen["run"] <= cut["run"])
    spoilt = unseen.assign(wear=random.random(len(unseen)), label="severe")
    levels = list(unseen.filter(regex=":(rms|sd)$"))
    spoilt.loc[~so_far, levels] *= random.lognormal(0, 1.5, (sum(~so_far), 1))
    spoilt = spoilt.sample(frac=1, random_state=seed)
    expected = judged(unseen[so_far].drop(columns=["wear", *dropped]), wear_model)
    result = judged(spoilt.drop(columns=list(dropped)), wear_model)
    same(result.set_index("file").loc[expected["file"]].reset_index(), expected)


@pytest.mark.parametrize(
    "missing",
    [
        ["cutting_time"],
        ["run"],
        CONDITIONS,
        ["group"],
        ["group", "run", "cutting_time", *CONDITIONS],
    ],
)
def test_any_column_may_be_missing_when_fitting_or_diagnosing(
    wear_model, fitted_on, unseen, missing
):
    without = wb.fit("tool-wear", fitted_on.drop(columns=missing))
    for model in (without, wear_model):
        result = judged(unseen.drop(columns=missing), model)
        assert (result["wear_mm"] - unseen["wear"]).abs().mean() < 0.03
        assert "cannot tell" not in set(result["verdict"])


def test_run_numbers_give_the_life_left_in_cuts(fitted_on, unseen):
    model = wb.fit("tool-wear", fitted_on.drop(columns="cutting_time"))
    tool = unseen[unseen["group"] == "tool01"]
    left = np.interp(0.3, tool["wear"], tool["run"]) - tool["run"]
    assert list(judged(tool, model)["cuts_left"]) == pytest.approx(left.clip(lower=0), abs=1.5)


def test_an_age_that_is_not_the_tools_own_gives_no_time_left(fitted_on, unseen):
    def counted_on(table, start):
        return table.assign(cutting_time=2.5, run=start + np.arange(len(table)))

    model = wb.fit("tool-wear", counted_on(fitted_on, 1))
    result = judged(counted_on(unseen, 100), model)
    assert (result["wear_mm"] - unseen["wear"]).abs().mean() < 0.03
    assert result.filter(like="_left").isna().all(axis=None)


def test_a_few_readings_suffice(fitted_on, unseen):
    model = wb.fit("tool-wear", fitted_on.assign(wear=fitted_on["wear"][::3]))
    assert (judged(unseen, model)["wear_mm"] - unseen["wear"]).abs().mean() < 0.035


@pytest.mark.parametrize("renumbered", [False, True])
@pytest.mark.parametrize("missing", [[], ["cutting_time"], ["cutting_time", "run"]])
def test_a_tool_first_seen_half_worn_is_not_taken_for_new(wear_model, unseen, missing, renumbered):
    late = unseen[unseen["wear"] > 0.22].reset_index(drop=True)
    late["run"] = late.groupby("group").cumcount() + 1 if renumbered else late["run"]
    result = judged(late.drop(columns=missing), wear_model)
    assert abs((result["wear_mm"] - late["wear"]).mean()) < 0.03


@pytest.mark.parametrize("grade", ["healthy", "mild", "severe"])
def test_a_lone_recording_is_judged_by_its_sensors(wear_model, grade):
    cuts = [turning.demo(grade, seed=seed) for seed in range(3)]
    assert set(judged(cuts, wear_model)["verdict"]) == {grade}


def test_hundreds_of_cuts_by_two_tools():
    made = turning.experiment([turning.REFERENCE] * 3, cuts=100, last_mm=0.35, seconds=0.05)
    table = wb.features("tool-wear", made, trials=1)
    third = table[table["group"] == "tool03"].reset_index(drop=True)
    result = judged(third, wb.fit("tool-wear", table[table["group"] != "tool03"]))
    assert (result["wear_mm"] - third["wear"]).abs().mean() < 0.025
    assert third["wear"].between(result["wear_low_mm"], result["wear_high_mm"]).mean() > 0.8


def test_labels_alone_give_grades_and_no_millimetres(fitted_on, unseen):
    def labelled(table, *names):
        label = np.array(names)[np.digitize(table["wear"], [0.2, 0.3])]
        return table.assign(label=label).drop(columns="wear")

    grades = ("healthy", "mild", "severe")
    result = judged(unseen, wb.fit("tool-wear", labelled(fitted_on, *grades)))
    assert (result["verdict"] == labelled(unseen, *grades)["label"]).mean() > 0.8
    assert "wear_mm" not in result
    result = judged(unseen, wb.fit("tool-wear", labelled(fitted_on, "healthy", "blunt", "blunt")))
    assert ((result["verdict"] == "mild") == (unseen["wear"] >= 0.2)).mean() > 0.85
    assert "unknown grade" in result["reason"].iloc[-1]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table.drop(columns="wear"), "`wear` column"),
        (lambda table: table[:1], "at least 5"),
        (lambda table: table.assign(wear=table["wear"] * 1000), "look like µm"),
        (lambda table: table.assign(wear=table["wear"] / 25.4), "if they are inches"),
        (lambda table: table.assign(wear=table["wear"].mask(table.index == 3, 99)), "cannot be"),
        (lambda table: table[:3].assign(wear=None, label="mild"), "only 3 came with a label"),
        (lambda table: table.assign(wear=0.1), "have the same one"),
        (
            lambda table: table.assign(corrupt="x is flat").filter(regex="^[^:]*$"),
            "No cut is usable",
        ),
    ],
)
def test_data_that_cannot_be_fitted_on_says_why(fitted_on, change, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        wb.fit("tool-wear", change(fitted_on))


@pytest.mark.parametrize("named", [True, False])
def test_sensors_in_separate_files_at_their_own_rates_make_one_cut(named):
    def apart(seed):
        entries = []
        for entry in turning.experiment(turning.JOB_CONDITIONS, last_mm=0.5, cuts=6, seed=seed):
            for x, name, step in zip(entry.source.samples, ("vib", "ae"), (2, 1), strict=True):
                part = wb.Recording(x[::step], 10_000 / step, (name if named else "1",))
                entries.append(Entry(f"{name}/{entry.file}", part, entry.facts | {"sensor": name}))
        return Dataset(entries)

    model = wb.fit("tool-wear", apart(0), trials=2)
    assert len(model.estimator.limits) == 2
    result = judged(data := apart(1), model)
    assert list(result["wear_mm"][::2]) == list(result["wear_mm"][1::2])
    assert (result["wear_mm"] - data.manifest["wear"]).abs().mean() < 0.035


def test_two_tools_with_one_name_keep_their_own_histories(wear_model, unseen):
    one, other = (unseen[unseen["group"] == name] for name in ("tool01", "tool05"))
    other = other[: len(one)]
    both = pd.concat([one[: len(other)], other])
    same(judged(both.assign(group="tool"), wear_model), judged(both, wear_model))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: np.where(np.arange(x.shape[1]) == 99, 1e6, x),
        lambda x: x * 1000,
        lambda x: x / 1000,
        lambda x: x * np.nan,
        lambda x: x[:, :20],
        np.zeros_like,
    ],
)
def test_a_corrupt_cut_is_listed_and_spoils_no_other(wear_model, fitted_on, spoil):
    entry = turning.example(0)[0]
    bad = replace(entry, source=replace(entry.source, samples=spoil(entry.source.samples)))
    table = pd.concat([wb.features("tool-wear", Dataset([bad])), fitted_on[1:]], ignore_index=True)
    assert list(wb.fit("tool-wear", table).screened) == [entry.file]
    result = judged(table, wear_model)
    assert result["verdict"][0] == "cannot tell"
    same(result[1:], judged(fitted_on[1:], wear_model))


def test_other_sensors_or_another_rate_cannot_be_judged(wear_model):
    cut = turning.demo("healthy")
    renamed = wb.Recording(cut.samples, cut.rate, ("Fx", "Fy"))
    result = judged([renamed, turning.demo("healthy", rate=20_000), cut["emission"]], wear_model)
    assert list(result["verdict"]) == ["cannot tell", "cannot tell", "healthy"]
    assert "fitted on emission, vibration, and this recording has Fx, Fy" in result["reason"][0]
    assert "20000 Hz in place of 10000 Hz" in result["reason"][1]


def test_a_tool_that_chips_early_is_judged_by_its_sensors(wear_model):
    tool = list(turning.example(1))[:3]
    tool[2] = replace(tool[2], source=turning.cut(turning.JOB_CONDITIONS[0], 0.45))
    last = judged(Dataset(tool), wear_model).iloc[-1]
    assert last["verdict"] == "severe"
    assert last["wear_low_mm"] < 0.45 < last["wear_high_mm"]


def test_a_level_that_grows_out_of_range_cut_by_cut_is_evidence(wear_model, unseen):
    tool = unseen[unseen["group"] == "tool01"].copy()
    levels = list(tool.filter(regex=":(rms|sd)$"))
    tool[levels] = tool[levels].mul(1.5 ** (tool["run"] - 1), axis="index")
    assert set(judged(tool, wear_model)["verdict"][4:]) == {"severe"}


def test_wear_beyond_any_fitted_is_still_severe(wear_model):
    assert judged(turning.cut(turning.REFERENCE, 1.5), wear_model)["verdict"][0] == "severe"


def test_a_far_condition_cannot_be_told_and_keeps_its_figure(fitted_on, unseen):
    model = wb.fit("tool-wear", fitted_on.assign(material="steel", note=fitted_on["file"]))
    for change in ({"cutting_speed": 500}, {"depth": 4}, {"material": "brass"}):
        result = judged(unseen[:3].assign(**change), model)
        assert set(result["verdict"]) == {"cannot tell"}
        assert next(iter(change)) in result["reason"][0]
        assert result["wear_mm"].notna().all()
    assert judged(unseen[:1].assign(material="Steel", note="new"), model)["verdict"][0] == "healthy"


@pytest.mark.parametrize("grouped", [True, False])
def test_columns_that_do_not_bear_on_wear_change_nothing(fitted_on, unseen, grouped):
    def noted(table, start, names):
        rows = np.arange(len(table))
        tool = pd.factorize(table["group"])[0]
        return table.assign(
            operator=np.array(names)[tool % 2],
            notes=np.where(table["wear"] > 0.3, *names),
            date=names[0],
            vb_max=table["wear"] + start,
            part=start + rows,
            site=names[1],
            shift=np.array(names)[rows % 2],
            tray=start + np.array([3, 1, 4, 1, 5, 9, 2, 6])[tool],
        ).drop(columns=dropped)

    dropped = [] if grouped else ["group", "tray"]
    model = wb.fit("tool-wear", noted(fitted_on, 1, ["Ann", "Bob"]))
    plain = wb.fit("tool-wear", fitted_on.drop(columns=dropped[:1]))
    result = judged(noted(unseen, 900, ["Cy", "Di"]), model)
    same(result, judged(unseen.drop(columns=dropped[:1]), plain))


def test_a_condition_under_any_heading_is_known_by_its_effect():
    made = [replace(turning.REFERENCE, cutting_speed=speed) for speed in (170, 210, 260) * 2]
    table = wb.features("tool-wear", turning.experiment(made, cuts=5, seconds=0.1), trials=1)
    table = table.rename(columns={"cutting_speed": "snijsnelheid"})
    result = judged(table[:1].assign(snijsnelheid=600), wb.fit("tool-wear", table)).iloc[0]
    assert result["verdict"] == "cannot tell"
    assert "snijsnelheid is 600" in result["reason"]
    assert "drop the column" in result["reason"]


def test_a_condition_that_changes_from_cut_to_cut_is_known_by_the_levels(fitted_on):
    hard = fitted_on["run"] % 2 == 0
    table = fitted_on.assign(bar=np.where(hard, "hard", "soft"))
    table.loc[hard, list(table.filter(regex=":(rms|sd)$"))] *= 1.3
    assert list(wb.fit("tool-wear", table).estimator.conditions.levels) == ["bar"]


def test_intervals_from_three_like_tools_hold_for_tools_at_another_pace():
    def worn_at(*paces):
        entries = []
        for pace in paces:
            for run in range(1, 9):
                wear = float(turning.flank_wear(run / 10 * pace))
                cut = turning.cut(turning.REFERENCE, wear, seconds=0.3, seed=(int(100 * pace), run))
                facts = {"group": str(pace), "cutting_time": 2 * run, "wear": wear}
                entries.append(Entry(f"{pace}_{run}.csv", cut, facts))
        return wb.features("tool-wear", Dataset(entries), trials=1)

    model, new = wb.fit("tool-wear", worn_at(0.87, 1, 1.15)), worn_at(0.5, 1.05, 1.9)
    result = judged(new, model)
    assert new["wear"].between(result["wear_low_mm"], result["wear_high_mm"]).mean() >= 0.9
    width = (result["wear_high_mm"] - result["wear_low_mm"]) / (
        result["wear_mm"] + model.estimator.scale
    )
    _, usual, fast = width.groupby(new["group"]).last()
    assert fast > 1.1 * usual


@pytest.mark.parametrize("count", [3, 5])
def test_intervals_from_short_lived_tools_hold_for_the_usual_ones(fitted_on, unseen, count):
    shortest = fitted_on.groupby("group").size().nsmallest(count).index
    result = judged(unseen, wb.fit("tool-wear", fitted_on[fitted_on["group"].isin(shortest)]))
    assert unseen["wear"].between(result["wear_low_mm"], result["wear_high_mm"]).mean() >= 0.88


def test_intervals_hold_for_a_new_combination_of_conditions(fitted_on, unseen):
    new = ["tool04", "tool08"]
    model = wb.fit("tool-wear", fitted_on[~fitted_on["group"].isin(new)])
    result = judged(unseen, model)
    within = unseen["wear"].between(result["wear_low_mm"], result["wear_high_mm"])
    assert within[unseen["group"].isin(new)].mean() > 0.8


def as_lathe(samples):
    return wb.Recording(samples, turning.RATE, ("vibration", "emission"), ("m/s²", "V"))


@pytest.mark.parametrize("level", [1, 2, 4])
def test_hum_and_white_noise_are_no_cuts(wear_model, level):
    sd = level * turning.demo("healthy").samples.std(axis=1, keepdims=True)
    noise = np.random.default_rng(level).standard_normal((2, 10_000))
    hum = np.sqrt(2) * np.sin(2 * np.pi * 50 * np.arange(10_000) / turning.RATE) + noise / 100
    result = judged([as_lathe(sd * hum), as_lathe(sd * noise)], wear_model)
    assert set(result["verdict"]) == {"cannot tell"}
    assert result["wear_mm"].isna().all()


def test_a_halved_gain_clears_no_worn_cut(wear_model):
    cuts = [turning.demo(grade, seed=seed) for grade in ("mild", "severe") for seed in range(3)]
    result = judged([as_lathe(cut.samples / 2) for cut in cuts], wear_model)
    assert set(result["verdict"]) == {"cannot tell"}


def test_another_lathes_cuts_are_refused_or_covered(wear_model):
    made = [(wear, tuning) for wear in (0.05, 0.25, 0.4) for tuning in (0.6, 0.8, 1.4)]
    cuts = [turning.cut(turning.REFERENCE, wear, tuning=tuning) for wear, tuning in made]
    result, wear = judged(cuts, wear_model), pd.Series([wear for wear, _ in made])
    covered = wear.between(result["wear_low_mm"], result["wear_high_mm"])
    assert (covered | (result["verdict"] == "cannot tell")).mean() > 0.85


@pytest.mark.parametrize("order", ["run", "time", "rows", "newest first"])
def test_a_restart_of_the_cutting_time_begins_a_new_tool(wear_model, unseen, order):
    tools = unseen[unseen["group"].isin(["tool01", "tool05"])].drop(columns="run")
    count = np.arange(1, len(tools) + 1)
    expected, turret = judged(tools, wear_model), tools.assign(group="T1")
    if order == "run":
        turret["run"] = count
    if order == "time":
        turret["time"] = pd.Timestamp("2026-01-05") + pd.to_timedelta(count, "h")
    result = judged(turret if order == "rows" else turret[::-1], wear_model)
    same(result.sort_values("file"), expected)


@pytest.mark.parametrize("stated", [{}, {"time": "2026-01-05"}, {"cutting_time": 2.5}])
def test_rows_that_state_no_order_may_come_in_any(wear_model, unseen, stated):
    table = unseen.drop(columns=["run", "cutting_time"]).assign(**stated)
    result = judged(table[::-1], wear_model)[::-1]
    same(result, judged(table, wear_model))
    assert set(result["verdict"][(table["wear"] < 0.12).to_numpy()]) == {"healthy"}


def with_own(table):
    noise = np.random.default_rng(len(table)).normal(0, 0.002, len(table))
    return table.assign(**{"my feature": table["wear"] + noise, "VB max": table["wear"]})


def test_a_researchers_own_feature_counts_and_may_be_absent(wear_model, fitted_on, unseen):
    model = wb.fit("tool-wear", with_own(fitted_on))
    assert "my feature" in model.features
    assert "VB max" in model.ignored
    assert (judged(with_own(unseen), model)["wear_mm"] - unseen["wear"]).abs().mean() < 0.004
    assert (judged(unseen, model)["wear_mm"] - unseen["wear"]).abs().mean() < 0.025


def test_features_that_say_nothing_give_no_grade(fitted_on):
    noise = pd.DataFrame(
        np.random.default_rng(0).normal(size=(len(fitted_on), 2)), columns=["a", "b"]
    )
    table = fitted_on[["group", "wear"]].join(noise)
    assert set(judged(table, wb.fit("tool-wear", table))["verdict"]) == {"cannot tell"}


@pytest.mark.parametrize("name", ["features.csv", "features.csv.gz"])
def test_a_table_made_elsewhere_fits_and_diagnoses(fitted_on, unseen, tmp_path, name):
    def foreign(table):
        own = table.filter(regex=":(rms|band_.|centroid_hz)$").rename(columns=str.upper)
        own.iloc[::7, 2] = np.nan
        signed = np.log(table["vibration:gravity_hz_1"] / 3000)
        return own.assign(feed_force=signed, tool=table["group"], Vb=table["wear"], site="A")

    foreign(fitted_on).to_csv(tmp_path / name)
    wb.fit("tool-wear", tmp_path / name).save(tmp_path / "model")
    model, table = wb.load_model(tmp_path / "model"), foreign(unseen).drop(columns="Vb")
    assert "feed_force" in model.features
    assert model.ignored == ["Unnamed: 0", "site"]
    assert (judged(table, model)["wear_mm"] - unseen["wear"]).abs().mean() < 0.03
    assert "lacks" in judged(table.iloc[:, 8:], model)["reason"][0]
    table.iloc[:, :12] /= 1000
    assert set(judged(table, model)["verdict"]) == {"cannot tell"}


def test_the_curve_recovers_taylors_exponent_and_adds_up_changing_speeds():
    tool, minutes = np.repeat(np.arange(3), 20), np.tile(np.linspace(0.05, 1, 20), 3)
    speeds = np.array([180, 220, 260])[tool]
    lives = 20 * (220 / speeds) ** (1 / 0.3)
    speed = np.log(speeds / 220) * 5
    inputs = Inputs(tool, minutes * lives, {"speed": speed})
    curve = Curve.fit(inputs, ["speed"], turning.flank_wear(minutes) / 0.16)
    assert 5 * curve.pace == pytest.approx([1 / 0.3], rel=0.01)
    ages = np.array([lives[0], lives[0] + lives[-1]]) / 2
    slow_then_fast = Inputs(np.zeros(2, int), ages, {"speed": speed[[0, -1]]})
    assert 0.16 * np.expm1(curve.predict(slow_then_fast))[-1] == pytest.approx(0.3, rel=0.05)


def test_the_trend_follows_a_line_holds_confirmed_wear_and_forgets_one_knock():
    def followed(values):
        return list(map(Trend().add, values))

    assert followed(np.linspace(0, 1, 900)) == pytest.approx(np.linspace(0, 1, 900))
    assert followed([0.1, 0.3, 0.3, 0.2]) == pytest.approx([0.1, 0.3, 0.3, 0.3])
    assert followed([0.1, 0.9, 0.1]) == pytest.approx([0.1, 0.9, 0.1])
    assert followed([0.1] * 200 + [2.0] + [0.1] * 30)[-1] == pytest.approx(0.1)


def test_the_estimator_keeps_scikit_learns_contract(fitted_on, unseen):
    regressor = WearRegressor(features=("rms", "sd"), clock=False)
    check_estimator(regressor, on_skip=None)
    with pytest.raises(NotFittedError):
        regressor.predict(unseen)
    x, y = fitted_on.drop(columns="wear"), fitted_on["wear"]
    assert cross_val_score(regressor, x, y, groups=x["group"], cv=GroupKFold(2)).min() > 0.8
    first = clone(regressor).fit(x, y).predict(unseen)
    assert list(regressor.fit(unseen).fit(x, y).predict(unseen)) == list(first)
    low, high = regressor.predict_interval(unseen).T
    assert all((low <= first) & (first <= high))
    arrays = [table.filter(like=":").to_numpy() for table in (fitted_on, unseen)]
    assert regressor.fit(arrays[0], y).score(arrays[1], unseen["wear"]) > 0.9
