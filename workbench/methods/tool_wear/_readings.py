"""What a model learns from: the wear of each cut, and the folds that hold tools out."""

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.learning.folds import deal
from workbench.methods.tool_wear._cuts import Cuts
from workbench.verdicts import HEALTHY, MILD, SEVERE

FEWEST_READINGS = 5
# A reading may be a little under zero, and no insert's flank is wider than 5 mm.
POSSIBLE_MM = (-0.05, 5.0)
SAME_MM = 0.005
WORN = "worn"  # Any label that is no verdict stands for a fault of unknown grade.
STAND_INS = {HEALTHY: 0.5, MILD: 1.5, WORN: 2.0, SEVERE: 2.5}

MOST_FOLDS, BLOCKS = 16, 5


def readings(table: pd.DataFrame, cuts: Cuts) -> tuple[np.ndarray, dict[str, float]]:
    """Return each cut's wear, NaN where unread or corrupt, and the grades that stood in for it."""
    wear = np.where(cuts.intact, cuts.numbers("wear"), np.nan)
    if _enough(wear):
        _check(table, cuts, wear)
        return np.maximum(wear, 0), {}
    labels = cuts.words("label").fillna("")
    stand_ins = np.array([STAND_INS.get(label, STAND_INS[WORN]) for label in labels])
    stand_ins[~cuts.intact | (labels == "")] = np.nan
    if _enough(stand_ins):
        return stand_ins, {name: value for name, value in STAND_INS.items() if value in stand_ins}
    counts = {"a `wear` reading": np.isfinite(wear).sum(), "a label": np.isfinite(stand_ins).sum()}
    kind = max(counts, key=lambda kind: counts[kind])
    if not counts[kind]:
        remedy = "none has a reading; list the cuts in a manifest.csv with a `wear` column in mm, "
        remedy += "or a `label` column of healthy, mild and severe"
    elif counts[kind] < FEWEST_READINGS:
        remedy = f"only {counts[kind]} came with {kind}; record more, from new tools and worn ones"
    else:
        remedy = f"all {counts[kind]} with {kind} have the same one; add cuts by other tools"
    raise WorkbenchError(
        f"Fitting needs at least {FEWEST_READINGS} intact cuts that differ in wear, and {remedy}."
    )


def _enough(values: np.ndarray) -> bool:
    known = values[np.isfinite(values)]
    return len(known) >= FEWEST_READINGS and known.max() > max(known.min(), 0)


def _check(table: pd.DataFrame, cuts: Cuts, wear: np.ndarray) -> None:
    if np.nanmedian(wear[wear != 0]) > POSSIBLE_MM[1]:
        raise WorkbenchError(
            f"The wear readings reach {np.nanmax(wear):g}, so they look like µm; give millimetres, "
            "or head the column `wear (µm)`."
        )
    if (odd := np.flatnonzero((wear < POSSIBLE_MM[0]) | (wear > POSSIBLE_MM[1]))).size:
        raise WorkbenchError(
            f"The wear of {cuts.table['file'].iloc[odd[0]]} is {wear[odd[0]]:g}, which cannot be "
            "a flank's width in mm; give millimetres, and leave the cell empty where none was read."
        )
    stated = pd.to_numeric(table["wear"], errors="coerce").to_numpy(float)
    if (clash := np.flatnonzero(np.abs(stated - wear[cuts.of_row]) > SAME_MM)).size:
        files = table["file"][cuts.of_row == cuts.of_row[clash[0]]]
        raise WorkbenchError(
            f"{' and '.join(files)} share a group and a run but differ in wear; "
            "give each tool its own group, and each cut its own run."
        )


def named_tools(cuts: Cuts, wear: np.ndarray) -> list[str]:
    """Return the `group` of each tool that has one, and a reading."""
    names = cuts.words("group").where(np.isfinite(wear))
    return list(names.groupby(cuts.tool).first().dropna())


def folds_of(cuts: Cuts, wear: np.ndarray) -> np.ndarray:
    """Return each cut's fold.

    Folds hold out whole tools. With one tool, or no `group`, they are blocks of successive cuts.
    """
    read = np.isfinite(wear)
    if (tools := len(named_tools(cuts, wear))) > 1:
        return deal(np.searchsorted(np.unique(cuts.tool[read]), cuts.tool), min(tools, MOST_FOLDS))
    return deal(read.sum(), BLOCKS)[np.maximum(np.cumsum(read) - 1, 0)]
