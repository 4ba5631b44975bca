"""A plan of operating points, checked against a manifest."""

from collections.abc import Iterable, Mapping
from itertools import product

import numpy as np
import pandas as pd

from workbench.channels import logged_speed
from workbench.errors import WorkbenchError
from workbench.recording import Recording

__all__ = ["Plan", "speed_off_plan"]

# A drive holds its set speed well within this share, and plans step by more.
SPEED_TOLERANCE = 0.02
STANDSTILL = 2.0  # At the lowest speeds, the tolerance is this many rpm.


class Plan:
    """Every combination of the conditions' values, each to be recorded `repeats` times."""

    def __init__(self, *, repeats: int = 1, **conditions: Iterable[float]) -> None:
        self.repeats = repeats
        self.points = [
            dict(zip(conditions, map(float, values), strict=True))
            for values in product(*conditions.values())
        ]
        if repeats < 1 or not conditions or not self.points:
            raise WorkbenchError(
                "A plan needs values and repeats, as in Plan(repeats=3, load=[50, 75, 100])."
            )

    def left(self, manifest: pd.DataFrame, label: str = "") -> list[int]:
        """Return how many takes with this label each point still lacks."""
        labels = manifest.reindex(columns=["label"])["label"].astype(object).fillna("")
        takes = manifest[labels == label].reindex(columns=list(self.points[0]))
        values = takes.apply(pd.to_numeric, errors="coerce").to_numpy(float)
        done = [np.isclose(values, [*point.values()]).all(axis=1).sum() for point in self.points]
        return [max(0, self.repeats - int(count)) for count in done]

    def table(self, manifest: pd.DataFrame, label: str = "") -> pd.DataFrame:
        """Return `left` as a table, with a column for each value of the first condition."""
        table = pd.DataFrame(self.points).map("{:g}".format)
        first, *others = table
        table = table.assign(left=self.left(manifest, label))
        return table.pivot_table("left", others, first, "first", sort=False)


def speed_off_plan(recording: Recording, point: Mapping[str, float]) -> float | None:
    """Return the recording's median speed in rpm, if it has one that is not the point's `speed`."""
    if "speed" not in point or not len(logged := logged_speed(recording)):
        return None
    speed = float(np.median(logged))
    off = abs(abs(speed) - abs(point["speed"]))
    return speed if off > max(SPEED_TOLERANCE * abs(point["speed"]), STANDSTILL) else None


# Chang, Wang and Tsai's training set, in rpm and N m. They give the ranges and 50 points, not
# the grid.
PAPER_PLAN = Plan(repeats=20, speed=range(200, 2001, 200), load=[0.5, 1, 1.5, 2, 2.5])
