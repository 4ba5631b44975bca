"""What each bearing reads when it is healthy, and how that changes a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.methods._rows import records
from workbench.methods.baseline import Baseline, baselines_for
from workbench.methods.bearings.features import LEVELS, WORDS
from workbench.methods.bearings.settings import Settings
from workbench.methods.bearings.verdict import Reference, case_of, describe
from workbench.places import Place
from workbench.verdicts import FAULTS, HEALTHY

__all__ = ["BearingModel", "fit", "judge", "upgrade"]

LEARNED = ("shaft_rpm", "velocity", "impacts", "ringing", *LEVELS)
# Over this share of the speed, an unbalance's velocity changes by a third at most.
SAME_SPEED = 0.1
_OTHER_SPEED = "The model has no healthy record of this bearing at this speed."


@dataclass(eq=False)
class BearingModel:
    """The medians of each bearing's healthy recordings, at each of its speeds."""

    baselines: list[Baseline]
    screened_: dict[str, str]

    def __post_init__(self) -> None:
        self.feature_names_in_ = np.array(LEARNED, object)

    def reference(self, row: Mapping[str, Any]) -> Reference:
        """Return what the row's bearing read when healthy, as far as that is known."""
        found, unmatched = baselines_for(row, self.baselines)
        alike = [each.usual for each in found if each.unit == row["velocity_unit"]]
        for usual in alike:
            if not unmatched and abs(row["shaft_rpm"] / usual["shaft_rpm"] - 1) <= SAME_SPEED:
                return Reference(usual)
        quietest = pd.DataFrame(alike).min().to_dict()
        return Reference(unmatched=unmatched or _OTHER_SPEED, quietest=quietest)


def fit(table: pd.DataFrame, recipe: str, seed: int, settings: Settings) -> BearingModel:
    """Learn from the recordings labelled healthy or, with no labels, from the cleared ones."""
    screened, labelled = {}, any(table["label"])
    healthy: dict[tuple[Place, str], list[dict[str, Any]]] = {}
    for row in records(table, WORDS):
        said = describe(case_of(row, settings, Reference()))
        if labelled and row["label"] != HEALTHY and not row["unusable"]:
            continue
        spoilt = row["unusable"] or row["inconclusive"] or said["verdict"] in FAULTS
        if spoilt or not (labelled or said["verdict"] == HEALTHY):
            screened[row["file"]] = said["reason"]
        else:
            healthy.setdefault((Place.of(row).key, row["velocity_unit"]), []).append(row)
    if screened.keys() >= set(table["file"]):
        file, why = next(iter(screened.items()))
        raise WorkbenchError(f"No recording can be fitted on. {file}: {why}")
    baselines = []
    for (_, unit), rows in healthy.items():
        left = pd.DataFrame(rows, columns=LEARNED)
        while len(left):
            near = left["shaft_rpm"] <= left["shaft_rpm"].min() * (1 + SAME_SPEED)
            usual = left[near].median().dropna().to_dict()
            baselines.append(Baseline(Place.of(rows[0]), usual, unit))
            left = left[~near]
    return BearingModel(baselines, screened)


def upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
    """Turn model format 2, whose baselines named only a machine, into today's."""
    for baseline in state["baselines"]:
        baseline["place"] = {"machine": baseline.pop("name")}
        baseline["unit"] = baseline.pop("velocity_unit")
    return state


def judge(table: pd.DataFrame, model: BearingModel | None, settings: Settings) -> pd.DataFrame:
    """Give each row its verdict, reason, figures and findings."""
    judged = [
        describe(case_of(row, settings, model.reference(row) if model else Reference()))
        for row in records(table, WORDS)
    ]
    return pd.DataFrame(judged, table.index)
