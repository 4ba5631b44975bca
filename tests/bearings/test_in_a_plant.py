"""Sound machines that imitate a defect, speeds that change or are wrong, and users' own tables."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import workbench as wb
from tests.bearings.plant import B6205, B6309, B6313, Machine
from workbench.io.dataset import Entry

SEEDS = st.integers(0, 999)
STATES = {
    None: lambda machine: machine,
    "outer race": lambda machine: machine.strikes(3.585),
    "inner race": lambda machine: machine.strikes(5.415, 12, carried=1),
}


def said(machine, orders=B6205, speed=1480, **options):
    recording = machine.recording() if isinstance(machine, Machine) else machine
    [entry] = wb.diagnose("bearings", recording, speed=speed, **orders | options)
    return entry | entry["figures"]


def is_right(found, part):
    return found.get("part") == part and (found["verdict"] == "healthy") == (part is None)


@given(st.floats(0, 0.03), st.integers(1, 3), SEEDS)
def test_five_vanes_are_no_inner_race_when_the_speed_drifts(drift, sharpness, seed):
    pump = Machine(seed=seed, change=drift, seconds=3).vanes(5, sharpness)
    assert said(pump, B6309)["verdict"] in ("healthy", "cannot tell")


def test_an_inner_race_shows_beside_five_vanes():
    pump = Machine(change=0.015).vanes(5, 1)
    assert said(pump, B6309)["verdict"] == "healthy"
    assert said(pump.strikes(4.963, 25, carried=1), B6309)["part"] == "inner race"


@given(
    st.floats(37, 47),
    st.sampled_from([B6313, {"bpfo": 4.09, "bpfi": 5.91}, {}]),
    st.sampled_from([0, 0.01]),
)
def test_an_inverter_raises_no_alarm(hz, orders, drift):
    motor = Machine(30 * 0.98 * hz, change=drift, seconds=3).inverter(hz)
    assert said(motor, orders, 30 * hz)["verdict"] in ("healthy", "cannot tell")


def test_gears_are_no_cage_and_hide_no_race():
    assert said(Machine().gears(23, 58))["verdict"] == "healthy"
    assert "a gear on a slower shaft" in said(Machine().gears(23, 58, rough=2))["reason"]
    assert said(Machine().gears(23, 58).strikes(3.585))["part"] == "outer race"


@given(st.floats(0.02, 0.05), st.sampled_from([(3.585, 3, 0), (5.415, 5, 1)]), SEEDS)
def test_impacts_that_scatter_are_not_cleared(scatter, fault, seed):
    order, size, carried = fault
    assert said(Machine(seed=seed).strikes(order, size, scatter, carried))["verdict"] != "healthy"


@pytest.mark.parametrize("part", STATES)
@pytest.mark.parametrize("given", [1100 / 60, 115, 550, 820, 1480, 2200, None])
def test_a_wrong_speed_neither_clears_nor_names(part, given):
    found = said(STATES[part](Machine(1100, seconds=12, rate=12_000)), speed=given)
    assert (found["verdict"], found.get("part")) == ("cannot tell", None)
    if part:
        order = B6205["bpfo" if part == "outer race" else "bpfi"]
        assert found["impact_hz"] == pytest.approx(order * 1100 / 60, rel=0.01)


def test_a_geometry_that_swaps_the_races_names_neither():
    found = said(STATES["inner race"](Machine()), {"bpfo": 5.4, "bpfi": 7.6})
    assert (found["verdict"], found.get("part")) == ("mild", None)


@pytest.mark.parametrize("part", STATES)
def test_a_ramp_is_judged_by_its_speed_channel_or_its_tachometer(part):
    ramp = STATES[part](Machine(change=0.3, lines=0))
    for channel, options in [
        ({"speed": ramp.rpm}, {"speed": None}),
        ({"tacho": ramp.pulses()}, {"speed": None}),
        ({"tacho": ramp.pulses(4)}, {"speed": None, "pulses": 4}),
        ({"tacho": ramp.pulses(4)}, {"speed": 1480}),
    ]:
        found = said(ramp.recording(**channel), **options)
        assert is_right(found, part)
        assert found["shaft_rpm"] == pytest.approx(1480, rel=0.005)


@pytest.mark.parametrize("part", STATES)
@pytest.mark.parametrize(
    "options", [{"change": 0.05}, {"swing": 0.02}, {"rate": 96_000}, {"lines": 1}], ids=str
)
def test_a_wandering_speed_a_high_rate_or_a_single_line_changes_nothing(part, options):
    assert is_right(said(STATES[part](Machine(**options))), part)


@given(st.integers(700, 3600), SEEDS)
def test_a_steady_machine_with_one_line_is_cleared(rpm, seed):
    machine = Machine(rpm, seed=seed, lines=1, seconds=120 * 60 / rpm, rate=16_000)
    assert said(machine, speed=rpm)["verdict"] == "healthy"


def test_a_speed_saved_beside_the_samples_is_used(tmp_path):
    savemat(tmp_path / "a.mat", {"X1_DE_time": Machine().strikes(3.585).x, "X1RPM": 1480})
    assert said(tmp_path / "a.mat", speed=None, rate=25_600)["part"] == "outer race"


def test_a_long_record_is_judged_to_its_end_in_little_memory():
    sound, faulty = Machine(seconds=45).x, Machine(seconds=45).strikes(3.585).x
    recording = wb.Recording(np.concatenate([sound] * 5 + [faulty]), 25_600, ["vibration"])
    tracemalloc.start()
    found = said(recording)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["part"] == "outer race"
    assert peak < 2.5 * recording.samples.nbytes


def test_a_model_hears_hiss_above_the_ringing():
    model, later = wb.fit("bearings", Machine().recording(), speed=1480, **B6205), Machine(seed=1)
    later.x += later.hiss(7000, 11_000, 5)
    found = said(later, model=model)
    assert (found["verdict"], found["findings"][0]["finding"]) == ("cannot tell", "changed")


def test_a_baseline_with_lines_is_fitted_aloud_and_clears_them_only_if_labelled():
    def taken(size, seed, **facts):
        recording = Machine(seed=seed).strikes(3.585, size).recording()
        return Entry(f"{size} {seed}", recording, {"speed": 1480, **B6205, **facts})

    for facts, same in [({"label": "healthy"}, "healthy"), ({}, "mild")]:
        with pytest.warns(UserWarning, match="a defect's lines"):
            model = wb.fit("bearings", taken(1.2, 0, **facts))
        found = wb.diagnose("bearings", [taken(1.2, 1), taken(6, 2)], model=model)
        assert [entry["verdict"] for entry in found] == [same, "mild"]
    with pytest.raises(wb.WorkbenchError, match="None is labelled healthy"):
        wb.fit("bearings", taken(6, 0, label="outer race"))


@pytest.mark.parametrize(
    "text",
    [
        "bearing,bpfo,bpfi\n6309,3.037,4.963\n6205,3.585,5.415\n",
        "My bearings\n\nBearing;BPFO;BPFI;Balls;Ball diameter;Pitch diameter\n"
        "6309-2RS;3,037;4,963;;;\n6205;;;9;7,94;39,04\n",
    ],
)
def test_a_bearing_is_named_from_the_users_table(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    table, faulty = {"bearing_table": str(tmp_path / "t.csv")}, Machine().strikes(3.585)
    assert said(faulty, table, bearing="6205")["part"] == "outer race"
    listed = Entry("x", faulty.recording(), {"bearing": 6205.0})
    assert said(listed, table)["part"] == "outer race"
    assert "6309" in said(faulty, table, bearing="6206")["reason"]


@pytest.mark.parametrize(
    ("unit", "gain", "options"),
    [
        ("V", 1, {"unit": "g"}),
        ("g pk", 1, {}),
        ("V", 0.1, {"sensitivity": 100}),
        ("mV", 100, {"sensitivity": 100}),
    ],
)
def test_a_unit_or_a_sensitivity_rates_the_velocity(unit, gain, options):
    true = Machine().recording()
    saved = replace(true, samples=true.samples / 9.80665 * gain, units=(unit,))
    assert said(saved, **options)["velocity"] == pytest.approx(said(true)["velocity"])


def test_a_manifests_unit_and_bearing_may_be_places():
    entry = Entry("x", Machine().recording(), {"unit": "Boiler 2", "bearing": "drive end"})
    assert said(entry)["verdict"] == "healthy"


def test_a_users_own_limits_grade_the_velocity_and_each_axis_is_reported():
    machine = Machine(lines=0)
    peak = 2**0.5 * 2 * np.pi * 1480 / 60 / 1000  # in m/s², of 1 mm/s at the shaft's speed
    rows = [machine.x / 20 + size * k * peak * machine.wave(k) for k, size in ((1, 1), (2, 2))]
    axes = wb.Recording(rows, machine.rate, ["H", "V"], ["m/s²"] * 2)
    assert said(axes)["findings"] == []
    [finding] = said(axes, velocity_mild=0.8, velocity_severe=1.8)["findings"]
    assert finding["grade"] == "severe"
    assert "H 1.0, 0.0 and 0.0; V 0.0, 2.0 and 0.0" in finding["reason"]
    assert "twice the shaft's speed" in finding["reason"]


@given(st.floats(0.7, 1.3), st.floats(1, 10))
def test_a_tone_beside_the_shafts_line_hides_no_defect(ratio, size):
    machine = Machine(seconds=3).strikes(3.585)
    machine.x += 0.25 * size * machine.wave(ratio)
    assert said(machine)["verdict"] != "healthy"


@given(st.floats(0.05, 0.3), st.integers(0, 3), st.sampled_from([*STATES][1:]), SEEDS)
def test_a_ramp_that_nothing_logs_hides_no_defect(change, lines, part, seed):
    machine = STATES[part](Machine(change=change, lines=lines, seed=seed))
    stuck = machine.recording(speed=np.full(len(machine.x), 1480.0))
    assert "healthy" not in (said(machine)["verdict"], said(stuck)["verdict"])


@pytest.mark.parametrize("order", [3, 100 / (1480 / 60)])
@pytest.mark.parametrize("orders", [B6205, {}], ids=["wrong geometry", "none"])
def test_deep_impacts_on_a_harmonic_are_not_cleared(order, orders):
    assert said(Machine().strikes(order, 6, scatter=0.001), orders)["verdict"] != "healthy"


def test_a_defect_beyond_a_missing_sample_is_found():
    x = np.r_[Machine().x, np.nan, Machine(seconds=4).strikes(3.585).x]
    assert said(wb.Recording(x, 25_600, ["vibration"]))["part"] == "outer race"
