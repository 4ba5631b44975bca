"""What each bearing reads when it is healthy, and how that changes a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.methods._rows import machine_of, records
from workbench.methods.bearings.features import LEVELS, WORDS
from workbench.methods.bearings.settings import Settings
from workbench.methods.bearings.verdict import rule
from workbench.verdicts import FAULTS, HEALTHY

__all__ = ["Baseline", "BearingModel", "fit", "judge"]

LEARNED = ("shaft_rpm", "velocity", "impacts", "ringing", *LEVELS)
SAME_SPEED = 0.1  # over which an unbalance's velocity changes by a third at most


@dataclass(frozen=True)
class Baseline:
    """The medians of one bearing's healthy recordings at one speed."""

    name: str  # of its machine or group, or "" if it has none
    velocity_unit: str
    usual: dict[str, float]


@dataclass(eq=False)
class BearingModel:
    """The baselines. A bearing or a speed that has none is judged as if there were no model."""

    baselines: list[Baseline]
    screened_: dict[str, str]

    def __post_init__(self) -> None:
        self.feature_names_in_ = np.array(LEARNED, object)

    def own(self, row: Mapping[str, Any]) -> dict[str, float]:
        """Return the healthy figures of the row's bearing at its speed, or none."""
        name, names = machine_of(row), {baseline.name for baseline in self.baselines}
        only = len(names) == 1 and (not name or "" in names)
        for each in self.baselines:
            alike = each.velocity_unit == row["velocity_unit"] and (only or each.name == name)
            if alike and abs(row["shaft_rpm"] / each.usual["shaft_rpm"] - 1) <= SAME_SPEED:
                return each.usual
        return {}


def fit(table: pd.DataFrame, recipe: str, seed: int, settings: Settings) -> BearingModel:
    """Learn from the recordings labelled healthy or, with no labels, from the cleared ones."""
    screened, labelled = {}, any(table["label"])
    healthy: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in records(table, WORDS):
        said = rule(row, settings, {})
        if labelled and row["label"] != HEALTHY and not row["obstacle"]:
            continue
        spoilt = row["obstacle"] or row["doubt"] or said["verdict"] in FAULTS
        if spoilt or not (labelled or said["verdict"] == HEALTHY):
            screened[row["file"]] = said["reason"]
        else:
            healthy.setdefault((machine_of(row), row["velocity_unit"]), []).append(row)
    if screened.keys() >= set(table["file"]):
        file, why = next(iter(screened.items()))
        raise WorkbenchError(f"No recording can be fitted on. {file}: {why}")
    baselines = []
    for key, rows in healthy.items():
        left = pd.DataFrame(rows, columns=LEARNED)
        while len(left):
            near = left["shaft_rpm"] <= left["shaft_rpm"].min() * (1 + SAME_SPEED)
            baselines.append(Baseline(*key, left[near].median().dropna().to_dict()))
            left = left[~near]
    return BearingModel(baselines, screened)


def judge(table: pd.DataFrame, model: BearingModel | None, settings: Settings) -> pd.DataFrame:
    """Give each row its verdict, reason and figures."""
    judged = []
    for row in records(table, WORDS):
        own = model.own(row) if model else {}
        judged.append(rule(row, settings, own))
        if model and not own and "defect_db" in judged[-1]:
            judged[-1]["reason"] += (
                " The model has no healthy record of this bearing at this speed."
            )
    return pd.DataFrame(judged, table.index)
