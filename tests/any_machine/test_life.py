"""The life left: on the engines, the cells and the bearings, and the time to a limit by a trend."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.cli import main
from workbench.machines.trend import time_to_reach
from workbench.report import write_condition_report


def runs(count=20, seed=0, wear=1.0):
    rng, parts = np.random.default_rng(seed), []
    for number in range(count):
        age = np.arange(1, rng.integers(80, 240))
        level = wear * 5 * (age / age[-1]) ** 3 + rng.normal(0, 0.3, len(age))
        parts.append(
            pd.DataFrame({"group": f"r{number}", "age": age, "level": level, "fixed": 1.0})
        )
    return pd.concat(parts, ignore_index=True)


def opened(measured, name, group, age):
    table = pd.read_csv(measured / f"data/life/{name}.csv.gz")
    return table.rename(columns={group: "group", age: "age"})


@pytest.fixture(scope="module")
def model():
    return wb.fit("life", runs())


def test_the_engines(measured):
    train, test = (opened(measured, f"engines-{n}", "engine", "cycle") for n in ("train", "test"))
    found = wb.diagnose("life", test, model=wb.fit("life", train)).table.join(test["true_left"])
    last = found[~test["group"].duplicated(keep="last")]
    assert (
        np.sqrt(np.square(last["left"].clip(0, 125) - last["true_left"].clip(0, 125)).mean()) < 10.1
    )
    assert 0.9 <= last["true_left"].between(last["left_low"], last["left_high"]).mean() <= 0.95


def test_the_cells(measured):
    result = wb.evaluate("life", opened(measured, "cells", "cell", "cycle"))
    rows = result.of("recommended")
    assert (rows["estimate"] - rows["reading"]).abs()[rows["share"] > 0.5].median() < 12
    assert result.by_share()["coverage", "recommended"].min() > 0.87
    assert not ((rows["truth"] == "severe") & (rows["predicted"] == "healthy")).mean() > 0.002
    assert result.ranking().index[0] == "QD"


def test_the_bearings_get_no_number(measured):
    table = opened(measured, "bearings", "bearing", "snapshot")
    assert "add nothing" in wb.fit("life", table).summary
    rows = wb.evaluate("life", table).of("recommended")
    assert (set(rows["predicted"]), rows["estimate"].count()) == ({"cannot tell"}, 0)
    assert rows["reading"].between(rows["low"], rows["high"]).mean() >= 0.9


@given(st.integers(3, 30), st.integers(0, 99))
def test_noise_foretells_nothing(count, seed):
    assert "add nothing" in wb.fit("life", runs(count, seed, wear=0)).summary


@pytest.mark.parametrize("count", [6, 15, 60])
def test_the_interval_holds_nine_times_in_ten(count):
    later, held = runs(60, 99), []
    left = later.groupby("group")["age"].transform("max") - later["age"]
    for seed in range(5):
        found = wb.diagnose("life", later, model=wb.fit("life", runs(count, seed))).table
        held.append(left.between(found["left_low"], found["left_high"]).mean())
    assert 0.88 < np.mean(held) < (0.96 if count > 50 else 0.99)


@given(st.integers(1, 70))
def test_an_estimate_uses_only_its_own_runs_past(model, rows):
    table = runs(3, 5)
    mixed = table.sort_values("age", kind="stable")  # the runs' rows now alternate
    whole = wb.diagnose("life", mixed, model=model).table.set_axis(mixed.index)
    part = table[table["group"] == "r1"][:rows]
    alone = wb.diagnose("life", part, model=model)[-1]["figures"]
    assert alone["left"] == pytest.approx(whole.loc[part.index[-1], "left"], rel=0.01)


def test_strange_or_missing_readings_are_not_cleared(model):
    young = runs(1)[:20]
    assert wb.diagnose("life", young, model=model).counts == {"healthy": 20}
    for spoilt, cause in [
        (young.assign(level=-40), "far outside"),
        (young.drop(columns="level"), "no value for level"),
    ]:
        found = wb.diagnose("life", spoilt, model=model)[-1]
        assert (found["verdict"], cause in found["reason"]) == ("cannot tell", True)


def lives(table):
    return table.groupby("group")["age"].transform("max")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda t: t[::-1], "out of order"),
        (lambda t: pd.concat([t, t[:2].assign(group="short")]), "short has only 2 rows"),
        (lambda t: t.drop(columns="level"), "No column of numbers varies"),
        (lambda t: t.drop(columns="age"), "no column `age`"),
        (lambda t: t.assign(age=t["age"].where(t.index != 7)), "Row 8 has no age"),
        (lambda t: t.assign(RUL=(lives(t) - t["age"]).clip(0, 60)), "'RUL' gives the answer away"),
        (lambda t: t.assign(used=t["age"] / lives(t)), "'used' gives"),
        (lambda t: t.assign(total=lives(t)), "'total' gives"),
        (lambda t: t[t["group"] < "r10"], "takes 3 runs"),
    ],
)
def test_bad_input_gets_a_sentence(spoil, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.fit("life", spoil(runs()))


def test_files_a_report_and_a_fleet(tmp_path, capsys):
    runs().to_csv(tmp_path / "failed.csv", index=False, sep=";", decimal=",")
    assert main(["fit", "life", str(tmp_path / "failed.csv"), f"--out={tmp_path / 'm'}"]) == 0
    assert "and age alone by" in capsys.readouterr().err
    (plant := tmp_path / "plant").mkdir()
    one = runs(1, 7).drop(columns="group")
    one[:-3].to_csv(plant / "old.csv", index=False)
    one[:30].to_csv(plant / "new.csv", index=False)
    (plant / "manifest.csv").write_text("file,machine\nold.csv,Old\nnew.csv,New\n")
    words = ["--method=life", f"--model={tmp_path / 'm'}", f"--out={tmp_path / 'out'}"]
    assert main(["fleet", str(plant), *words]) == 0
    machines = json.loads((tmp_path / "out/fleet.json").read_bytes())["machines"]
    assert [each["verdict"] for each in machines] == ["severe", "healthy"]
    assert "nine times in ten" in (tmp_path / "out" / machines[0]["report"]).read_text("utf-8")
    write_condition_report("life", runs(3, 8), tmp_path / "r.html", model=tmp_path / "m")
    assert (tmp_path / "r.html").read_text("utf-8").count("Overhaul or replace it now.") == 3


def back_test(times, values, limit):
    """Return whether each range held that was given before the limit was passed."""
    times, values = np.asarray(times, float), np.asarray(values, float)
    past = int(np.argmax(values >= limit))
    reached = (
        np.interp(limit, values[past - 1 : past + 1], times[past - 1 : past + 1]) if past else 0
    )
    ranges = [
        (time_to_reach(times[: n + 1], values[: n + 1], limit), times[n]) for n in range(past)
    ]
    return [found[0] <= reached - now <= found[1] for found, now in ranges if found]


def test_the_range_of_a_trend_on_the_milling_tools_and_the_ims_run(measured):
    cuts = pd.read_csv(measured / "data/milling/manifest.csv").dropna(subset="wear")
    milling = [
        held
        for _, tool in cuts.groupby("group")
        for limit in (0.3, 0.4, 0.5)
        for held in back_test(tool["cutting_time"], tool["wear"], limit)
    ]
    run = wb.Dataset.open(measured / "data/bearings/ims")[:-1]
    found = wb.diagnose("bearings", run, channels={"vibration": 1}, bpfo=7.0921, bpfi=8.9079).table
    level = found["acceleration"] / found["acceleration"][0]
    ims = [
        held for limit in (2, 4) for held in back_test([e.facts["run"] for e in run], level, limit)
    ]
    assert (sum(milling), len(milling), sum(ims), len(ims)) == (140, 141, 9, 13)


def test_a_page_gives_a_range_or_says_why_not(measured, tmp_path):
    run = wb.Dataset.open(measured / "data/bearings/ims")
    for files, words in [
        (2, "there are too few"),
        (7, "No indicator has a steady rise"),
        (16, "will probably reach"),
    ]:
        write_condition_report(
            "bearings", run[:files], tmp_path / "r.html", channels={"vibration": 1}
        )
        assert words in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda run: run.assign(level=run["level"].where(run["age"] < 0.7 * len(run), 0)),
        lambda run: run.assign(age=60 * run["age"]),
        lambda run: run[-10:],
        lambda run: run[::-40][::-1],
    ],
)
def test_a_failing_machine_is_not_cleared_on_a_spoilt_history(model, spoil):
    found = wb.diagnose("life", spoil(runs(1, 5)), model=model)
    assert found.table["verdict"].iloc[-1] in ("severe", "cannot tell")


def test_a_late_warning_is_given_though_nothing_shows_earlier():
    def sudden(table):
        left = table.groupby("group")["age"].transform("max") - table["age"]
        return table.assign(level=table["level"] + (3 - left / 5).clip(0))

    model = wb.fit("life", sudden(runs(wear=0)))
    verdicts = wb.diagnose("life", sudden(runs(1, 5, wear=0)), model=model).table["verdict"]
    assert verdicts.iloc[-1] == "severe"
    assert "healthy" not in set(verdicts[-20:])
