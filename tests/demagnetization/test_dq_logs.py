"""Logs with d and q parts, from a hub motor that shares no code with the package's simulator."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.simulate import pmsm

ALARMS = ["mild", "severe"]


def ride(loss=0.0, *, seed=1, seconds=300, turns=1.0, magnets=0.0, winding=0.0, brakes=True):
    """A 10 Hz log with inverter drop, coasting, stops, outliers and a speed that lags."""
    rng = np.random.default_rng(seed)
    time = np.arange(seconds * 10) / 10

    def wander(low, high, every):
        knots = np.arange(0, seconds + every, every)
        return np.interp(time, knots, rng.uniform(low, high, len(knots)))

    erpm = wander(-1500, 9000, 6).clip(0)
    i_q = wander(-25 * brakes, 40, 1.5) * (wander(-1, 3, 4) > 0)
    omega = erpm * np.pi / 30
    flux = 0.025 * turns * (1 - loss) * (1 - 0.0012 * magnets) / (1 + 0.04 * (i_q / 40) ** 2)
    ohms, henries = 0.11 * turns**2 * (1 + 0.0039 * winding), 2.5e-4 * turns**2
    u_q = omega * flux + ohms * i_q + 0.3 * np.tanh(i_q) + henries * np.gradient(i_q, time)
    log = pd.DataFrame(
        {
            "time": time,
            "speed": np.interp(time - 0.05, time, erpm) * rng.normal(1, 0.01, len(time)),
            "d_axis_current": rng.normal(0, 0.3, len(time)),
            "q_axis_current": i_q + rng.normal(0, 0.5, len(time)),
            "d_axis_voltage": -omega * henries * i_q + rng.normal(0, 0.15, len(time)),
            "q_axis_voltage": u_q + rng.normal(0, 0.15, len(time)),
            "temp_motor": 30.0 + winding,
        }
    )
    log.loc[rng.random(len(log)) < 0.01, "q_axis_voltage"] *= 0.3
    return log


def diagnose(log, model):
    return wb.diagnose("demagnetization", log, model=model)


def verdict(log, model):
    return next(diagnose(log, model).by_file())


@pytest.fixture(scope="module")
def hub():
    return wb.fit("demagnetization", ride(seed=0))


@pytest.mark.parametrize(("grade", "loss"), pmsm.FLUX_LOSS.items())
def test_a_ride_that_is_never_steady_gets_its_grade(hub, grade, loss):
    assert verdict(ride(loss), hub)["verdict"] == grade
    judged = diagnose(ride(loss), hub).table.dropna(subset="flux_loss")
    assert (judged.verdict == grade).mean() >= 0.7
    assert (~judged.verdict.isin([grade, "cannot tell"])).mean() <= 0.01
    assert judged.flux_loss.median() == pytest.approx(loss, abs=0.005)
    assert ((judged.flux_loss_low <= loss) & (loss <= judged.flux_loss_high)).mean() >= 0.93


def test_braking_is_no_fault_even_if_it_was_never_fitted():
    model = wb.fit("demagnetization", ride(seed=0, brakes=False))
    assert not diagnose(ride(), model).table.verdict.isin(ALARMS).any()


def test_a_table_of_single_samples_is_judged_too():
    model = wb.fit("demagnetization", ride(seed=0).drop(columns="time"))
    assert verdict(ride(0.25).drop(columns="time"), model)["verdict"] == "severe"
    sound = diagnose(ride().drop(columns="time"), model).table
    assert sound.verdict.isin(ALARMS).mean() <= 0.015  # one sample in 100 is an outlier


@pytest.mark.parametrize(
    "gains",
    [
        {"speed": -1, "q_axis_current": -1, "q_axis_voltage": -1},
        {"q_axis_current": -1, "d_axis_current": -1},
        {"speed": 1 / 15, "q_axis_voltage": 1e3, "d_axis_voltage": -1e3},
    ],
)
def test_signs_and_units_do_not_change_the_answer(gains):
    def as_logged(log):
        return log.assign(**{name: log[name] * gain for name, gain in gains.items()})

    model = wb.fit("demagnetization", as_logged(ride(seed=0)))
    found = diagnose(as_logged(ride(0.1)), model).table
    assert found.flux_loss.median() == pytest.approx(0.1, abs=0.005)


def test_a_winding_sensor_is_not_taken_for_the_magnets(hub):
    for log in (ride(magnets=15), ride().assign(temp_motor=0.0), ride(magnets=80, winding=80)):
        assert diagnose(log, hub).table.verdict.isin(ALARMS).mean() <= 0.005
    assert (diagnose(ride(0.1, winding=100), hub).table.verdict == "healthy").mean() <= 0.01


@pytest.mark.parametrize("turns", [0.7, 0.85])
def test_another_motor_is_not_called_demagnetized(hub, turns):
    found = diagnose(ride(turns=turns), hub).table
    assert not found.verdict.isin(ALARMS).any()
    assert found.reason.str.contains("not the fitted motor").mean() > 0.6


def test_a_low_voltage_reading_is_named_and_never_graded(hub):
    log = ride()
    log[["d_axis_voltage", "q_axis_voltage"]] *= 0.8
    entry = verdict(log, hub)
    assert entry["verdict"] == "cannot tell"
    assert diagnose(log, hub).table.reason.str.contains("voltage sensor").mean() > 0.6


def test_a_loss_that_begins_near_the_end_counts(hub):
    late = ride(np.repeat([0, 0.25], [2880, 120]))
    assert verdict(late, hub)["verdict"] == "severe"


def test_rides_that_disagree_stop_the_fit(tmp_path):
    for seed, (name, loss) in enumerate({"a": 0, "b": 0.1, "c": 0}.items()):
        ride(loss, seed=seed, seconds=100).to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.raises(wb.WorkbenchError, match=r"less than .*: \S*b.csv \(\d+%\);"):
        wb.fit("demagnetization", tmp_path)


def test_one_operating_point_serves_that_point_alone():
    def log(speed, loss, seed):
        load = np.full(30, 1.5)
        parts = pmsm.steady_state(pmsm.SERVO, speed, load, flux_loss=loss).assign(speed=speed)
        return parts * np.random.default_rng(seed).normal(1, 0.003, parts.shape)

    model = wb.fit("demagnetization", log(1500, 0, 0))
    for grade, loss in pmsm.FLUX_LOSS.items():
        assert (diagnose(log(1500, loss, 1), model).table.verdict == grade).mean() >= 0.9
    assert diagnose(log(300, 0, 1), model).counts == {"cannot tell": 30}


def test_field_weakening_has_no_blind_band():
    model = wb.fit("demagnetization", pmsm.drive_cycle())
    for grade, loss in pmsm.FLUX_LOSS.items():
        found = diagnose(pmsm.drive_cycle(flux_loss=loss, seconds=200, seed=1), model).table
        assert (found.verdict == grade).mean() >= 0.95


def test_a_saved_model_gives_the_same_answers(hub, tmp_path):
    hub.save(tmp_path / "hub.model")
    assert diagnose(ride(0.1), tmp_path / "hub.model").table.equals(diagnose(ride(0.1), hub).table)


def test_a_log_without_the_parts_is_told_what_it_lacks(hub):
    assert "d and q parts" in diagnose(pmsm.demo("mild", seconds=1), hub)[0]["reason"]


def test_voltages_that_no_motor_gives_are_refused():
    log = ride().drop(columns="time")
    with pytest.raises(wb.WorkbenchError, match="motor's equations"):
        wb.fit("demagnetization", log.transform(np.random.default_rng(0).permutation))


@given(st.lists(st.floats(width=32), min_size=5, max_size=5))
def test_any_numbers_get_a_verdict_and_a_sentence(hub, numbers):
    row = pd.DataFrame([numbers], columns=["dq_speed", "i_d", "i_q", "u_d", "u_q"])
    entry = diagnose(row.assign(file="row", error=None), hub)[0]
    assert entry["reason"].endswith(".")
    assert entry["verdict"] == "cannot tell" or numbers[0] * numbers[4] > 0
