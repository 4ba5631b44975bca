"""What each bearing reads when it is healthy, and how that changes a verdict."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, listed
from workbench.methods._rows import one_row, records
from workbench.methods.baseline import Baseline, baselines_for
from workbench.methods.bearings.features import LEVELS, LOUDNESS, WORDS, Analysis, analyse, parts_of
from workbench.methods.bearings.levels import BANDS
from workbench.methods.bearings.settings import Settings
from workbench.methods.bearings.verdict import Reference, case_of, describe
from workbench.places import Place
from workbench.recording import Recording
from workbench.verdicts import FAULTS, HEALTHY, WORST_FIRST

__all__ = ["BearingModel", "fit", "judge", "measure", "upgrade", "worst_part"]

LOUDNESS_LEARNED = ("shaft_rpm", "velocity", *BANDS)
LEARNED = (*LOUDNESS_LEARNED, "impacts", "recurring", "smeared", *LEVELS)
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


def worst_part(recording: Recording, facts: Mapping[str, Any], settings: Settings) -> Analysis:
    """Measure a long recording's parts. Return the worst, with the highest levels of them all."""
    first, *others = parts_of(recording, facts)
    worst = analyse(first, facts, settings)

    def rank(found: Analysis) -> tuple[int, float]:
        said = _said(found.values, settings)
        return -WORST_FIRST.index(said["verdict"]), said.get("depth", 0)

    for part in others:
        both = worst, analyse(part, facts, settings)
        worst = max(both, key=rank)
        worst.values.update({n: np.fmax(*(each.values[n] for each in both)) for n in LOUDNESS})
    return worst


def measure(recording: Recording, facts: Mapping[str, Any], settings: Settings) -> pd.DataFrame:
    """Return the recording's one row of features."""
    return one_row(worst_part(recording, facts, settings).values)


def fit(table: pd.DataFrame, recipe: str, seed: int, settings: Settings) -> BearingModel:
    """Learn from the recordings labelled healthy or, with no labels, from all that can be judged.

    Recordings with a defect's lines serve only a bearing that has no others. Those lines count as
    the machine's own only if the recordings are labelled healthy.
    """
    screened, labelled = {}, any(table["label"])
    healthy: dict[tuple[Place, str], list[dict[str, Any]]] = {}
    for row in records(table, WORDS):
        row |= {key: _said(row, settings)[key] for key in ("verdict", "reason")}
        if labelled and row["label"] != HEALTHY and not row["unusable"]:
            continue
        if row["unusable"] or row["inconclusive"] or row["other_rpm"] or row["idle"] == 1:
            screened[row["file"]] = row["reason"]
        else:
            healthy.setdefault((Place.of(row).key, row["velocity_unit"]), []).append(row)
    if not healthy:
        why = [f"{file}: {reason}" for file, reason in screened.items()]
        why.append("None is labelled healthy; add some of the sound machine.")
        raise WorkbenchError(f"No recording can be fitted on. {why[0]}")
    for rows in healthy.values():
        kept = [row for row in rows if row["verdict"] == HEALTHY and not labelled]
        if kept := kept or [row for row in rows if row["verdict"] not in FAULTS]:
            screened |= {row["file"]: row["reason"] for row in rows if row not in kept}
            rows[:] = kept
    if damaged := [r["file"] for rows in healthy.values() for r in rows if r["verdict"] in FAULTS]:
        warnings.warn(
            f"The baseline comes from recordings with a defect's lines: {listed(damaged, 3)}. "
            "If that bearing is damaged, fit again once it is changed.",
            stacklevel=3,
        )
    baselines = []
    for (_, unit), rows in healthy.items():
        left = pd.DataFrame(
            rows, columns=LEARNED if labelled or rows[0]["verdict"] == HEALTHY else LOUDNESS_LEARNED
        )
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
    judged = [_said(row, settings, model) for row in records(table, WORDS)]
    return pd.DataFrame(judged, table.index)


def _said(
    row: Mapping[str, Any], settings: Settings, model: BearingModel | None = None
) -> dict[str, Any]:
    return describe(
        case_of(row, settings, model.reference(row) if model else Reference()), settings
    )
