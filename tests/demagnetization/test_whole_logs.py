"""A log is cleared only if all of its running was seen to be healthy."""

from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from workbench.simulate import pmsm

RATE = 50


@pytest.fixture(scope="module")
def fitted():
    return wb.fit("demagnetization", pmsm.example())


def whole(model, *parts):
    """Judge a log of (grade, seconds, gains by channel) in turn."""
    pieces = []
    for seed, (grade, seconds, gains) in enumerate(parts):
        part = pmsm.demo(grade, seconds=seconds, rate=RATE, seed=seed)
        pieces.append(part.samples * [[gains.get(n, gains.get("*", 1))] for n in part.channels])
    log = replace(part, samples=np.hstack(pieces))
    [entry] = wb.diagnose("demagnetization", log, model=model).by_file()
    return entry["verdict"], [finding["finding"] for finding in entry["findings"]]


@pytest.mark.parametrize("seconds", [5, 297])
@pytest.mark.parametrize("after", [0, 100])
def test_a_current_that_is_too_high_is_a_finding(fitted, seconds, after):
    parts = [("healthy", 3, {}), ("healthy", seconds, {"current": 1.5}), ("healthy", after, {})]
    assert whole(fitted, *(part for part in parts if part[1])) == ("cannot tell", ["changed"])


@pytest.mark.parametrize(("seconds", "verdict"), [(1, "cannot tell"), (2, "severe")])
def test_a_fault_that_trips_the_drive_is_not_cleared(fitted, seconds, verdict):
    parts = [("healthy", 60, {}), ("severe", seconds, {}), ("healthy", 60, {"*": 0})]
    assert whole(fitted, *parts)[0] == verdict


def test_a_motor_that_mostly_stands_is_judged_by_its_running(fitted):
    stopped = ("healthy", 100, {"*": 0})
    assert whole(fitted, stopped, ("healthy", 10, {}), stopped) == ("healthy", [])


def test_severe_windows_in_pairs_add_up(fitted):
    parts = 20 * [("healthy", 3, {}), ("severe", 2, {})] + [("healthy", 3, {})]
    assert whole(fitted, *parts)[0] == "severe"


@pytest.mark.parametrize(
    "gains",
    [{"speed": 0}, {"torque": 0}, {"speed": 0, "voltage": 0.1, "power": 0.1, "current": 3}],
    ids=["dead encoder", "dead torque", "stalled"],
)
def test_a_motor_that_only_seems_to_stand_is_not_idle(fitted, gains):
    found = whole(fitted, ("healthy", 200, {}), ("healthy", 100, gains))
    assert found == ("cannot tell", ["changed"])
