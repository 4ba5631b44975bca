"""One answer for each machine: over its points, methods, findings and trends."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.cli import main
from workbench.io.dataset import Entry, write_csv
from workbench.machines import Reading, advice_for, machines_of
from workbench.pipeline import settings_for
from workbench.places import Place, canonical_name
from workbench.report import write_condition_report
from workbench.simulate import bearing, induction
from workbench.verdicts import WORST_FIRST

START = datetime.now().replace(microsecond=0) - timedelta(days=100)
ZONES = {"zone_c_from": 4.5, "zone_d_from": 7.1}
SHAKES = [{"finding": "vibration", "grade": "severe", "reason": "It shakes."}]


def reading(verdict, day=None, method="bearings", figures=None, findings=(), channel=None, **facts):
    time = None if day is None else str(START + timedelta(days=day))
    facts, channels = {"machine": "pump"} | facts, {"": (channel,)} if channel else {}
    entry = Entry(f"{day} {facts}", Path("x"), facts, channels)
    said = verdict, "Because.", figures or {}, findings
    return Reading(entry, method, *said, time, repr((day, facts)), settings=settings_for(method))


def only(*readings):
    [machine] = machines_of(readings)
    return machine


@pytest.mark.parametrize("column", ["point", "group", "channel", "position", "side", "sensor_no"])
def test_only_a_later_recording_of_the_same_point_clears_a_fault(column):
    first = [reading("severe", 0, **{column: "DE"}), reading("healthy", 0.001, **{column: "NDE"})]
    assert only(*first).standing.verdict == "severe"
    assert only(*first, reading("healthy", 7, **{column: "de"})).standing.verdict == "healthy"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("vib_DE", "vib_NDE", "severe"),
        ("vib_DE, vib_NDE", "vib_NDE", "severe"),
        ("vib_DE", "vib_DE, vib_NDE", "healthy"),
        ("X105_DE_time", "X097_DE_time", "healthy"),
    ],
)
def test_a_recording_of_other_sensors_clears_nothing(before, after, verdict):
    pairs = [("severe", 0, before), ("healthy", 1, after)]
    machine = only(*(reading(v, day, figures={"channels": names}) for v, day, names in pairs))
    assert machine.standing.verdict == verdict


def test_two_recordings_of_one_run_are_in_no_order():
    assert only(reading("severe", run=1), reading("healthy", run=1)).standing.verdict == "severe"
    assert only(reading("severe", run=1), reading("healthy", run=2)).standing.verdict == "healthy"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ([("healthy", None)] * 5, [("healthy", None)] * 3 + [("severe", None)], "severe"),
        ([("healthy", 0), ("severe", 1)], [("healthy", 2)], "healthy"),
        ([("healthy", 0), ("severe", 2)], [("healthy", 1), ("healthy", 3)], "severe"),
    ],
    ids=["no times", "replaced", "side by side"],
)
def test_an_insert_is_cleared_only_by_one_that_is_known_to_have_replaced_it(old, new, verdict):
    cuts = [
        reading(grade, day, "tool-wear", group=name, run=run)
        for name, insert in (("old", old), ("new", new))
        for run, (grade, day) in enumerate(insert, 1)
    ]
    assert only(*cuts).standing.verdict == verdict


@pytest.mark.parametrize(
    ("later", "figures", "verdict"),
    [
        ("healthy", {"velocity": 1}, "healthy"),
        ("cannot tell", {"velocity": 1}, "cannot tell"),
        ("healthy", {}, "severe"),
        ("cannot tell", {"velocity": 0.1, "idle": 1}, "severe"),
        ("error", {}, "severe"),
    ],
)
def test_a_finding_stands_until_it_is_measured_again_while_running(later, figures, verdict):
    shaking = reading("healthy", 0, figures={"velocity": 16} | ZONES, findings=SHAKES)
    assert only(shaking, reading(later, 7, figures=figures | ZONES)).standing.verdict == verdict


@given(st.lists(st.tuples(st.sampled_from(WORST_FIRST), st.booleans()), min_size=1, max_size=4))
def test_nothing_needs_doing_only_if_every_point_is_healthy_and_has_no_finding(points):
    machine = only(
        *(
            reading(verdict, 0, findings=SHAKES if shakes else (), point=number)
            for number, (verdict, shakes) in enumerate(points)
        )
    )
    sound = set(points) == {("healthy", False)}
    advice = advice_for(machine)
    assert (machine.standing.verdict == "healthy") == sound == ("Nothing needs doing" in advice)
    assert advice.count("Measure again") <= 1


def weekly(name, figure, values, verdict="mild", method="bearings", days=7, last=70):
    return [
        reading(
            verdict,
            last - days * (len(values) - 1 - n),
            method,
            {figure: value} | ZONES,
            machine=name,
        )
        for n, value in enumerate(values)
    ]


def test_a_rising_velocity_ranks_above_a_steady_one():
    history = weekly("a", "velocity", [7.5] * 3, "severe") + weekly(
        "b", "velocity", [2, 8, 18], "severe"
    )
    rising, steady = machines_of(history)
    assert (rising.name, rising.change, steady.change) == (
        "b",
        "velocity up from 8.0 mm/s",
        "steady",
    )


@pytest.mark.parametrize(("days", "rise"), [(7, 30 / 7), (60, 0.5), (0.25, 30), (0.001, 1)])
def test_urgency_is_the_level_in_thirty_days(days, rise):
    machine = only(*weekly("a", "stronger_db", [-43, -42], method="rotor-bars", days=days))
    assert machine.urgency == pytest.approx((-42 + rise + 44) / 9)


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ([1.5, 2.6, 3.8], "reaches ISO zone C within 5 days. Measure again within 3 days."),
        ([1, 2, 3, 4.3, 4.28], "reaches ISO zone C within 2 days. Measure again within 3 days."),
        ([3.6, 3.4, 3.8], "Nothing needs doing. Measure again within 3 months."),
    ],
)
def test_a_sound_machine_that_heads_for_a_limit_is_measured_sooner(values, advice):
    history = weekly("a", "velocity", values, "healthy", last=100)
    assert advice_for(only(*history)).endswith(advice)


def test_an_old_clearance_is_overdue():
    advice = advice_for(only(reading("healthy", 0, figures={"velocity": 1} | ZONES)))
    assert advice.endswith("was due after 3 months, and is overdue.")


@pytest.mark.parametrize(
    ("later", "risen"),
    [({}, True), ({"shaft_rpm": 750}, False), ({"zone_c_from": 4.5}, False)],
    ids=["alike", "another speed", "now with a unit"],
)
def test_an_acceleration_is_held_only_against_like_recordings(later, risen):
    levels = [{"acceleration": 1}, *[{"acceleration": 4} | later] * 5]
    history = [
        reading("healthy", 95 + n, figures={"shaft_rpm": 1480} | f) for n, f in enumerate(levels)
    ]
    assert ("has risen to 4.0 times" in advice_for(only(*history))) == risen


def test_a_stopped_machine_clears_nothing_and_a_group_is_no_replacement():
    faulty = reading("severe", 0, figures={"velocity": 9} | ZONES, point="motor", group="DE")
    stopped = reading("healthy", 7, figures={"velocity": 0.03} | ZONES, point="motor", group="DE")
    other = reading("healthy", 8, point="motor", group="NDE")
    assert only(faulty, stopped, other).standing.verdict == "severe"


def test_the_ims_bearing_is_urgent_ninety_minutes_from_its_end(measured, tmp_path):
    run = wb.Dataset.open(measured / "data/bearings/ims")[:-1]
    orders = {"bpfo": 7.0921, "bpfi": 8.9079, "channels": {"vibration": 1}}
    last = write_condition_report("bearings", run, tmp_path / "r.html", **orders)[-1]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Change the bearing at the next chance. The acceleration has risen to 6." in page
    level = f"{last['figures']['depth']:.2f}"
    assert f"depth is {level}" in page
    assert f"Trend of the depth, last at {level}" in page


def test_a_pump_with_a_current_and_a_vibration_is_one_machine_with_one_page(tmp_path):
    write_csv(tmp_path / "plant/i.csv", induction.demo("healthy", seconds=6)["current_a"])
    write_csv(tmp_path / "plant/v.csv", bearing.simulate(impact=0, velocity=16, seconds=3))
    rows = [
        {"file": "i.csv", "machine": "P1", "method": "rotor-bars"},
        {"file": "v.csv", "machine": "p1", "method": "bearings", "speed": 1770, **bearing.ORDERS},
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "plant/manifest.csv", index=False)
    out = tmp_path / "out"
    assert main(["fleet", str(tmp_path / "plant"), f"--out={out}", "--fail-on=severe"]) == 3
    [machine] = json.loads((out / "fleet.json").read_bytes())["machines"]
    assert (machine["machine"], machine["verdict"], machine["alarm"]) == ("P1", "severe", True)
    assert [fault["finding"] for fault in machine["faults"]] == ["vibration"]
    page = (out / machine["report"]).read_text("utf-8")
    for words in ("vibrates too hard", "No sign of broken bars", "1770 rpm"):
        assert words in page
    assert "Nothing needs doing" not in page
    assert list(pd.read_csv(out / "fleet.csv")["findings"].fillna("")) == ["", "vibration: severe"]


@pytest.mark.parametrize("names", [("P1", "p1", " P1 "), (1, "01", "1.0", 1.0), ("A  b", "a b")])
def test_spellings_of_one_name(names):
    assert len({canonical_name(name) for name in names}) == 1


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        (Place("p1", "de"), [0]),
        (Place("P1"), [0, 1]),
        (Place("P1", "motor"), []),
        (Place("P2", "DE"), [2]),
        (Place("P3"), []),
        (Place(), [0, 1, 2]),
    ],
)
def test_which_known_places_a_recording_may_be_of(asked, found):
    known = [Place("P1", "DE"), Place("P1", "NDE"), Place("P2")]
    assert asked.among(known) == {known[at] for at in found}


def test_a_sound_bearing_whose_velocity_is_unknown_is_not_told_that_nothing_needs_doing():
    advice = advice_for(only(reading("healthy", 99, figures={"level_db": 3.0})))
    assert "velocity could not be measured" in advice
    assert "Nothing needs doing" not in advice
