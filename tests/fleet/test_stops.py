"""A pump that stood or was slowed clears no fault, and stops no fleet."""

import pytest

import workbench as wb
from workbench.fleet import run_fleet
from workbench.io.dataset import Entry
from workbench.simulate import bearing


@pytest.mark.parametrize(
    ("speed", "gain", "verdict"),
    [(1770, 1, "healthy"), (900, 1, "mild"), (1770, 1 / 80, "mild"), (1770, 1e-4, "mild")],
)
def test_a_later_quiet_recording(tmp_path, speed, gain, verdict):
    quiet = bearing.simulate(impact=0, speed=speed)
    recordings = (
        bearing.simulate(),
        wb.Recording(gain * quiet.samples, quiet.rate, quiet.channels, quiet.units),
    )
    facts = {"machine": "pump", "method": "bearings", **bearing.ORDERS}
    entries = [
        Entry(f"{n}.csv", recording, facts | {"run": n, "speed": rpm})
        for n, (recording, rpm) in enumerate(zip(recordings, (1770, speed), strict=True))
    ]
    other = Entry("current.csv", quiet, {"machine": "fan", "method": "rotor-bars"})
    wb.Dataset([*entries, other]).save(tmp_path / "plant")
    machines = {m.name: m for m in run_fleet(tmp_path / "plant", tmp_path / "out", reports="none")}
    assert machines["pump"].standing.verdict == verdict
    assert len(wb.diagnose("bearings", tmp_path / "plant")) == 2
