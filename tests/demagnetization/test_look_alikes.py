"""What may be taken for lost flux in RMS signals, or may hide it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from workbench.simulate import pmsm

ALARMS = ["mild", "severe"]
SPEED, LOAD = pmsm.operating_point(pmsm.SERVO, *np.random.default_rng(0).uniform(0.2, 1, (2, 200)))


def diagnose(rows, model):
    return wb.diagnose("demagnetization", rows, model=model).table


def servo(load=LOAD, **state):
    return pmsm.rows(pmsm.SERVO, SPEED, load, seed=1, **state)


@pytest.fixture(scope="module")
def healthy():
    return pmsm.protocol(repeats=5)[0].drop(columns=["label", "flux_loss"])


@pytest.mark.parametrize("name", ["winding_temp", "Motor temperature", "Temperature"])
def test_only_a_magnet_sensor_is_taken_for_the_magnets(healthy, name):
    model = wb.fit("demagnetization", healthy.assign(**{name: 30.0}))

    def verdicts(reading, **state):
        return diagnose(servo(**state).assign(**{name: reading}), model).verdict

    assert (verdicts(30.0, magnet_rise=15) == "healthy").mean() >= 0.98
    assert (verdicts(0.0) == "healthy").mean() >= 0.98
    assert not (verdicts(130.0, winding_rise=100, flux_loss=0.1) == "healthy").any()
    assert not verdicts(110.0, winding_rise=80, magnet_rise=80).isin(ALARMS).any()


def test_a_magnet_sensor_earns_the_low_edge_unless_it_is_unplugged(healthy):
    model = wb.fit("demagnetization", healthy.assign(magnet_temp=30.0))
    hot = {"magnet_rise": 60, "winding_rise": 60}
    for rows, reading, grade in [
        (servo(**hot), 90.0, "healthy"),
        (servo(flux_loss=0.03), 30.0, "mild"),
        (servo(), 0.0, "healthy"),
        (servo(), -273.0, "healthy"),
    ]:
        assert (diagnose(rows.assign(magnet_temp=reading), model).verdict == grade).mean() >= 0.95


def test_unlabelled_files_are_left_out_beside_a_healthy_one(healthy):
    parts = [healthy.assign(file="a", label="healthy"), servo(flux_loss=0.25).assign(file="b")]
    model = wb.fit("demagnetization", pd.concat(parts).assign(error=None))
    assert list(model.screened) == ["b"]
    assert set(diagnose(servo(flux_loss=0.25), model).verdict) == {"severe"}


@pytest.mark.parametrize("grades", [("mild",), ("severe",), ("mild", "severe")])
@pytest.mark.parametrize("takes", ["maps", "one point", "a point each"])
def test_files_that_disagree_on_flux_stop_the_fit_by_name(grades, takes):
    parts = []
    for number, grade in enumerate(("healthy", *grades)):
        loss = pmsm.FLUX_LOSS[grade]
        if takes == "maps":
            logs = [servo(flux_loss=loss)]
        else:
            seeds = [0] if takes == "one point" else range(4 * number, 4 * number + 4)
            logs = [pmsm.demo(grade, rate=50, seed=seed) for seed in seeds]
        for take, log in enumerate(logs):
            parts.append(wb.features("demagnetization", log).assign(file=f"{grade}/{take}"))
    named = "" if takes == "a point each" else f".*less than healthy/.*{grades[-1]}/"
    with pytest.raises(wb.WorkbenchError, match=f"disagree on flux{named}"):
        wb.fit("demagnetization", pd.concat(parts))


def test_a_warm_file_does_not_stop_the_fit(healthy):
    parts = [
        healthy.assign(file="cold"),
        servo(magnet_rise=40, winding_rise=40).assign(file="warm"),
    ]
    assert not wb.fit("demagnetization", pd.concat(parts).assign(error=None)).screened


@pytest.mark.parametrize("dropped", [[], ["torque"], ["torque", "power"]])
def test_braking_that_was_not_fitted_raises_no_alarm(healthy, dropped):
    model = wb.fit("demagnetization", healthy.drop(columns=dropped))
    found = diagnose(servo(-LOAD).drop(columns=dropped), model)
    assert not found.verdict.isin(ALARMS).any()
    assert found.reason.str.contains("braking").mean() > 0.7


def test_i_q_tells_braking_from_a_loss_where_the_voltage_has_no_sign(healthy):
    def logged(rows, sign):
        return rows[["speed", "voltage"]].assign(i_d=0.0, i_q=sign * rows.current)

    model = wb.fit("demagnetization", logged(healthy, 1))
    assert diagnose(logged(servo(-LOAD), -1), model).reason.str.contains("braking").all()
    assert (diagnose(logged(servo(flux_loss=0.1), 1), model).verdict == "mild").mean() > 0.95


@pytest.mark.parametrize("turns", [0.7, 0.85])
def test_another_motor_is_not_called_demagnetized(model, turns):
    rows = servo()
    found = diagnose(rows.assign(current=rows.current / turns, voltage=rows.voltage * turns), model)
    assert not found.verdict.isin(ALARMS).any()
    assert found.reason.str.contains("not the fitted motor").mean() > 0.9


def test_every_sensor_that_could_explain_a_change_is_named(model):
    rows = servo()
    found = diagnose(rows.assign(voltage=rows.voltage * 0.88, power=rows.power * 0.88), model)
    assert found.reason.str.contains("voltage sensor").mean() > 0.95
    assert found.reason.str.contains("speed sensor").mean() > 0.5


@pytest.mark.parametrize("loss", [0.1, 0.25])
def test_signals_that_cannot_show_a_loss_clear_no_row(bench, loss):
    motor, dropped = bench(torque="estimated"), ["voltage", "power"]
    model = wb.fit("demagnetization", motor.grid(repeats=3).drop(columns=dropped))
    assert set(diagnose(motor.anywhere(loss).drop(columns=dropped), model).verdict) == {
        "cannot tell"
    }


def test_heavy_iron_loss_hides_no_severe_loss(bench):
    motor = bench.traction(iron=0.03)
    model = wb.fit("demagnetization", motor.grid(loads=12, lightest=0.1).drop(columns="power"))
    mild, severe = (diagnose(motor.anywhere(x).drop(columns="power"), model) for x in (0.1, 0.25))
    assert not (severe.verdict == "healthy").any()
    assert (mild.verdict == "healthy").mean() <= 0.02


@pytest.mark.parametrize("flux", [0.09, 0.1])
def test_another_motor_raises_no_alarm_where_a_few_rows_fit_by_chance(healthy, flux):
    other = replace(pmsm.SERVO, flux=flux, resistance=1.65, ld=0.018, lq=0.018)
    found = diagnose(pmsm.rows(other, SPEED, LOAD, seed=1), wb.fit("demagnetization", healthy))
    assert set(found.verdict) == {"cannot tell"}


@pytest.mark.parametrize("sound", [5, 100])
def test_rows_that_fit_nothing_never_turn_a_loss_into_healthy(healthy, sound):
    garbled = servo()[:60].assign(
        power=lambda rows: 2 * rows.power, voltage=lambda r: r.voltage / 2
    )
    log = pd.concat([servo()[:sound], garbled, servo(flux_loss=0.25)[:10]], ignore_index=True)
    found = wb.diagnose("demagnetization", log, model=wb.fit("demagnetization", healthy))
    assert next(found.by_file())["verdict"] == ("severe" if sound == 100 else "cannot tell")


def test_a_long_table_is_judged_as_its_rows_are_alone(healthy):
    model, rows = wb.fit("demagnetization", healthy), servo(flux_loss=0.1)
    long = diagnose(pd.concat([rows] * 300, ignore_index=True), model)
    assert list(long.reason) == list(diagnose(rows, model).reason) * 300
