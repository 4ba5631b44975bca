"""Whether a machine has changed: on measured sets, on known answers, and through each way in."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.cli import main
from workbench.io.dataset import Entry
from workbench.simulate import bearing


def readings(count, seed=0, columns=5):
    rng = np.random.default_rng(seed)
    mixed = rng.normal(size=(count, columns)) + rng.normal(size=(count, 1))
    return pd.DataFrame(10 + mixed, columns=[f"c{n}" for n in range(columns)])


def alarms(data, model, **options):
    return (
        wb.diagnose("change", data, model=model, **options).table["verdict"] != "healthy"
    ).mean()


def pump_loop(measured, recipe):
    said, truth = [], []
    for _, rows in pd.read_csv(measured / "data/change/pump-loop.csv.gz").groupby("experiment"):
        logged = rows.drop(columns=["anomaly", "experiment"])
        model = wb.fit("change", logged[:400], recipe=recipe)
        said += list(wb.diagnose("change", logged[400:], model=model).table["verdict"] == "mild")
        truth += list(rows["anomaly"][400:] > 0)
    said, truth = np.array(said), np.array(truth)
    return 2 * (said & truth).sum() / (said.sum() + truth.sum()), said[~truth].mean()


def fan(measured, recipe):
    takes, false, found = np.load(measured / "data/change/ceiling-fan.npz"), [], []
    for speed in ("low", "med", "high"):
        sound, coin = (
            [wb.Recording(x, 200, "xyz") for x in takes[f"{speed}_{n}_weight"]] for n in "01"
        )
        model = wb.fit("change", sound[: len(sound) // 2], recipe=recipe)
        false.append(alarms(sound[len(sound) // 2 :], model))
        found.append(alarms(coin, model))
    return np.mean(found), np.mean(false)


def test_the_pump_loop_and_the_fan(measured):
    score, false = pump_loop(measured, "recommended")
    assert (score > 0.80, false < 0.12) == (True, True)
    assert fan(measured, "recommended") == (1, pytest.approx(1 / 444))


@pytest.mark.slow
def test_the_papers_recipe_on_those(measured):
    print(figures := (*pump_loop(measured, "paper"), *fan(measured, "paper")))
    assert figures[0] < 0.6


def test_the_ims_bearing_has_changed_once_it_is_damaged(measured):
    run = wb.Dataset.open(measured / "data/bearings/ims", channels={"": 1})
    found = wb.diagnose("change", run[7:], model=wb.fit("change", run[1:7])).table
    assert list(found["verdict"][:2]) == ["healthy"] * 2
    assert set(found["verdict"][4:]) == {"mild"}


@given(st.integers(8, 2000), st.integers(1, 20), st.integers(0, 99))
def test_like_rows_seldom_raise_an_alarm(count, columns, seed):
    model = wb.fit("change", readings(count, seed, columns))
    assert alarms(readings(2000, seed + 1, columns), model) < (0.02 if count > 50 else 0.15)


def test_the_reason_names_the_column_its_move_and_its_start():
    later = readings(100, 1)
    later.loc[60:, "c3"] -= 12
    found = wb.diagnose("change", later, model=wb.fit("change", readings(300)))[-1]
    assert (found["figures"]["moved"], found["figures"]["since"]) == ("c3", "row 61")
    assert found["figures"]["moved_by"] == pytest.approx(-12, abs=4)


def test_columns_that_follow_one_slow_load_still_show_a_change():
    def log(seed):
        return readings(2000, seed) / 10 + 5 * np.sin(np.arange(2000) / 100)[:, None]

    model, later = wb.fit("change", log(0)), log(1)
    assert alarms(later, model) < 0.02
    assert alarms(later.assign(c0=later["c0"] + 1)[10:], model) == 1


def test_speed_and_load_are_allowed_for_and_others_are_not_judged():
    def at(speed, load, seed):
        return (readings(100, seed) + speed / 20 + load**2 / 100).assign(speed=speed, load=load)

    points = [(speed, load) for speed in (1000, 1500) for load in (0, 50, 100)]
    model = wb.fit("change", pd.concat(at(*point, n) for n, point in enumerate(points)))
    assert alarms(at(1500, 50, 9), model) <= 0.02
    assert alarms(at(1000, 50, 9).assign(speed=1500), model) == 1
    for other in (at(1250, 50, 9), at(1500, 140, 9), at(1500, 50, 9).drop(columns="load")):
        assert wb.diagnose("change", other, model=model).counts == {"cannot tell": 100}


def test_each_machine_is_held_against_itself():
    model = wb.fit(
        "change",
        pd.concat([readings(99).assign(machine="A"), (readings(99) + 30).assign(machine="B")]),
    )
    verdicts = [
        wb.diagnose("change", readings(1, 1).assign(machine=name), model=model)[0] for name in "aBC"
    ]
    assert [each["verdict"] for each in verdicts] == ["healthy", "mild", "cannot tell"]


def test_a_lost_column_or_another_rate_is_not_cleared():
    found = wb.diagnose(
        "change", readings(3).drop(columns="c1"), model=wb.fit("change", readings(99))
    )
    assert "no value for c1" in found[0]["reason"]
    model = wb.fit("change", bearing.simulate(impact=0), window=1)
    assert alarms(bearing.simulate(impact=0, seed=1), model) == 0
    assert set(
        wb.diagnose("change", bearing.simulate(impact=0, rate=5000), model=model).counts
    ) != {"healthy"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (readings(3), "window"),
        (0 * readings(20), "varies"),
        (readings(20).assign(label="bad"), "0 healthy"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(data, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.fit("change", data)


def test_a_plant_from_the_command_line(tmp_path, capsys):
    def take(week, impact):
        facts = {"machine": "P1", "time": f"2026-{1 + week // 4:02}-{1 + 7 * (week % 4):02}"}
        return Entry(f"{week}.csv", bearing.simulate(impact=impact, seconds=1, seed=week), facts)

    wb.Dataset([take(week, 0) for week in range(8)]).save(tmp_path / "healthy")
    wb.Dataset([take(8 + n, size) for n, size in enumerate([0, 0, 3, 4])]).save(tmp_path / "later")
    model = f"--model={tmp_path / 'm'}"
    assert main(["fit", "change", str(tmp_path / "healthy"), f"--out={tmp_path / 'm'}"]) == 0
    assert "1 % of false alarms" in capsys.readouterr().err
    assert (
        main(
            [
                "fleet",
                str(tmp_path / "later"),
                "--method=change",
                model,
                f"--out={tmp_path / 'out'}",
            ]
        )
        == 0
    )
    [machine] = json.loads((tmp_path / "out/fleet.json").read_bytes())["machines"]
    assert machine["verdict"] == "mild"
    page = (tmp_path / "out" / machine["report"]).read_text("utf-8")
    assert "changed since 2026-03-15" in page
    assert "Now against then" in page
    assert wb.evaluate("change", bearing.example(), recipes=["recommended"], window=0.5).scores.size


@pytest.mark.parametrize("glitch", [0, 9999, "#DIV/0!"])
def test_one_bad_cell_in_the_baseline_blinds_no_column(glitch):
    healthy = readings(60).rename(columns={"c0": "rate"}).astype({"rate": type(glitch)})
    healthy.loc[7, "rate"] = glitch
    later = readings(20, 1).rename(columns={"c0": "rate"})
    assert alarms(later.assign(rate=later["rate"] + 12), wb.fit("change", healthy)) == 1


def test_the_same_numbers_in_another_unit_are_not_healthy():
    def shaking(unit):
        return wb.Recording(np.random.default_rng(0).normal(size=20_000), 2000, ["x"], [unit])

    model = wb.fit("change", shaking("m/s2"), window=0.5)
    assert wb.diagnose("change", shaking("g"), model=model).counts == {"cannot tell": 20}
    assert alarms(shaking("m/s²"), model) == 0


def test_a_change_shows_at_low_speed_though_the_scatter_grows_with_speed():
    def running(rpm, times=1):
        level = times * (rpm / 1000) ** 2 * rng.normal(1, 0.05, len(rpm))
        return pd.DataFrame({"Speed (RPM)": rpm, "rms": level})

    rng = np.random.default_rng(0)
    model = wb.fit("change", running(rng.uniform(600, 3000, 400)))
    assert alarms(running(np.full(50, 700), 1.6), model) > 0.9
    assert alarms(running(rng.uniform(600, 3000, 2000)), model) < 0.02


def test_a_stuck_or_swinging_sensor_in_a_log_is_not_healthy():
    model, later = wb.fit("change", readings(1000), smoothing=10), readings(200, 1)
    assert alarms(later.assign(c1=10.0), model) > 0.9
    assert (
        alarms(
            later.assign(c1=later["c1"] + 20 * (-1) ** later.index.to_numpy().astype(float)), model
        )
        > 0.9
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_days_log_has_changed_as_a_whole_only_if_its_readings_have(seed):
    def whole(rows):
        return next(wb.diagnose("change", log(rows), model=model).by_file())["verdict"]

    def log(rows):
        return wb.Recording(rows.to_numpy().T, 1, list(rows))

    model, day = wb.fit("change", log(readings(2000, seed))), readings(86_400, 9 + seed)
    assert whole(day) == "healthy"
    day.loc[40_000:40_020, "c2"] += 4
    assert whole(day) == "mild"
