"""How hard a machine shakes, which sensors were judged, and whose baseline serves."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests.bearings.test_bearing_verdicts import make, said
from workbench.io.dataset import Entry
from workbench.simulate.bearing import ORDERS


def grades(found):
    return {finding["finding"]: finding["grade"] for finding in found["findings"]}


def sine(velocity, rpm, rate=12_000, unit="m/s²"):
    """Return a shaft's line of this RMS velocity in mm/s, in a little noise."""
    omega, time = 2 * np.pi * rpm / 60, np.arange(round(rate * 40 * 60 / rpm)) / rate
    size = {"m/s²": omega / 1000, "mm/s": 1, "in/s": 1 / 25.4, "µm": 1000 / omega}[unit]
    x = np.sin(omega * time) + np.random.default_rng(0).normal(0, 1e-4, len(time))
    return wb.Recording(np.sqrt(2) * velocity * size * x, rate, ("x",), (unit,))


@pytest.mark.parametrize(
    ("velocity", "machine", "grade"),
    [
        (4, "", None),
        (6, "", "mild"),
        (16, "", "severe"),
        (3, "medium-rigid", "mild"),
        (6, "large-flexible", None),
        (10, "large-flexible", "mild"),
    ],
)
def test_the_zone_is_a_finding_whatever_the_bearing_does(velocity, machine, grade):
    recording = make(impact=0, velocity=velocity)
    for found in (
        said(recording, machine_class=machine),
        said(recording, machine_class=machine, speed=None),
    ):
        assert grades(found).get("vibration") == grade


@given(
    st.integers(150, 3600),
    st.sampled_from(["m/s²", "mm/s", "in/s", "µm"]),
    st.sampled_from([1000, 12_000]),
)
def test_the_velocity_is_right_at_any_speed_rate_and_unit(rpm, unit, rate):
    found = said(sine(12, rpm, rate, unit), speed=rpm)
    assert found["velocity"] == pytest.approx(12, rel=0.03)
    assert (found["zone"], grades(found)) == ("D", {"vibration": "severe"})


def test_the_measured_pumps_that_shake_have_findings(measured):
    pumps = wb.Dataset.open(measured / "data/pumps")
    found = [grades(entry).get("vibration") for entry in wb.diagnose("bearings", pumps, unit="g")]
    expected = {"misalignment": "severe", "unbalance": "mild"}
    assert found == [expected.get(state) for state in pumps.manifest["state"]]


def beside_sound(x, names):
    rows = [make(impact=0, seed=n).samples[0] for n in range(len(names))]
    return wb.Recording([rows[0], x, *rows[2:]], 12_000, names)


@pytest.mark.parametrize("names", ["HVA", "UVW", "VWU", ("1H", "1V"), ("Motor_H", "Motor_V")])
def test_a_letter_for_a_direction_is_no_voltage(names):
    assert said(beside_sound(make().samples[0], tuple(names)))["part"] == "outer race"


@pytest.mark.parametrize(
    "spoil",
    [lambda x: 0 * x, lambda x: np.nan * x, lambda x: x.clip(-2, 2), np.sign, lambda x: x / 1e4],
    ids=["flat", "blank", "clipped", "square", "unplugged"],
)
def test_a_sensor_that_cannot_be_judged_stops_healthy_and_hides_no_fault(spoil, tmp_path):
    both = beside_sound(spoil(make().samples[0]), ("vib_NDE", "vib_DE"))
    wb.Dataset.open(both).save(tmp_path / "saved")
    for data in (both, tmp_path / "saved"):
        found = said(data)
        assert found["verdict"] == "cannot tell"
        assert "vib_DE" in found["reason"]
    assert said(both, channels={"vibration": "vib_NDE"})["verdict"] == "healthy"
    faulty = replace(both, samples=[make().samples[0], both.samples[1]])
    assert said(faulty)["verdict"] == "mild"


def test_channels_that_were_not_judged_are_named():
    assert said(beside_sound(make().samples[0], ("vib", "CH2")))["verdict"] == "mild"
    idle = said(beside_sound(np.zeros(36_000), ("vib", "CH2")))
    assert (idle["verdict"], "CH2" in idle["reason"]) == ("healthy", True)
    pulses = beside_sound(5.0 * (np.arange(36_000) % 407 < 9), ("CH1", "Keyphasor"))
    assert said(pulses)["verdict"] == "healthy"
    bracketed = replace(beside_sound(make().samples[0], ("vib", "vib 2")), units=("H", "A"))
    assert said(bracketed)["verdict"] == "mild"
    assert said(replace(make(impact=0), left_out=("vib_DE",)))["verdict"] == "cannot tell"


def taken(gain=1.0, seed=0, **facts):
    sound = make(impact=0, velocity=0.05, noise=0.05, seed=seed)
    recording = replace(sound, samples=gain * sound.samples)
    return Entry(f"{gain} {facts}", recording, {"speed": 1770, "label": "ok"} | facts)


@pytest.fixture(scope="module")
def model():
    known = [
        taken(machine="P1"),
        taken(71, machine="P2", point="DE"),
        taken(machine="P2", point="NDE"),
    ]
    return wb.fit("bearings", known, **ORDERS)


@pytest.mark.parametrize(
    ("facts", "verdict", "finding", "asks"),
    [
        ({"machine": "p1"}, "cannot tell", "severe", False),
        ({"machine": "P2", "point": "de"}, "healthy", None, False),
        ({"machine": "P2", "point": "NDE"}, "cannot tell", "severe", False),
        ({"machine": "P2"}, "cannot tell", None, True),
        ({"machine": "P-1"}, "cannot tell", None, True),
        ({}, "cannot tell", None, True),
    ],
)
def test_a_loud_recording_is_cleared_only_by_its_own_baseline(model, facts, verdict, finding, asks):
    [found] = wb.diagnose("bearings", taken(71, 1, **facts), model=model)
    assert (found["verdict"], grades(found).get("changed")) == (verdict, finding)
    assert ("--machine" in found["reason"]) == asks


def test_an_unnamed_recording_that_is_as_quiet_as_any_is_cleared(model):
    assert wb.diagnose("bearings", taken(seed=1), model=model)[0]["verdict"] == "healthy"


def test_a_recording_in_another_unit_than_the_models_is_not_cleared(model):
    entry = taken(71, machine="P1")
    entry = replace(entry, source=replace(entry.source, units=("",)))
    assert wb.diagnose("bearings", entry, model=model)[0]["verdict"] == "cannot tell"


def test_a_velocity_beside_an_acceleration_is_rated():
    both = replace(
        beside_sound(16 * 2**0.5 * np.sin(np.arange(36_000) / 65), ("acc", "vel")),
        units=("g", "mm/s"),
    )
    assert said(both)["velocity"] == pytest.approx(16, rel=0.02)
