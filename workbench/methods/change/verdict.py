"""Whether each row has changed, in which column, by how much and since when."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from workbench.errors import listed
from workbench.io.tables import START
from workbench.methods._rows import first_of, numbers_of, times_repeated, trailing_means
from workbench.methods.baseline import baselines_for
from workbench.methods.change.features import Settings
from workbench.methods.change.model import ChangeModel, Normal, places_of, units_of
from workbench.methods.rules import Case, Rule, decide_rows, two_figures
from workbench.verdicts import CANNOT_TELL, HEALTHY, MILD

__all__ = ["RULES", "deviations_of", "judge"]

RULES = (
    Rule("unknown machine", CANNOT_TELL, lambda c: c.unknown != "", "{unknown}"),
    Rule(
        "other units",
        CANNOT_TELL,
        lambda c: c.other_units,
        "It is in {units}, and the healthy recordings were in {healthy_units}; convert it.",
    ),
    Rule(
        "outside",
        CANNOT_TELL,
        lambda c: c.apart > 1,
        "Its {conditions} is missing, or is not among those of the healthy recordings; record it "
        "as those were, or fit on healthy recordings like it.",
    ),
    Rule(
        "changed",
        MILD,
        lambda c: c.change >= 1,
        "It has changed since {since}. Most of all, {moved} has moved by {moved_by:+g}{also}.",
    ),
    Rule(
        "jumpy",
        MILD,
        lambda c: c.jumpy != "",
        "It has changed: {jumpy} jumps from row to row far more than it did.",
    ),
    Rule(
        "stuck",
        CANNOT_TELL,
        lambda c: c.stuck != "",
        "Its {stuck} has stopped moving; check that sensor.",
    ),
    Rule(
        "incomplete",
        CANNOT_TELL,
        lambda c: c.incomplete,
        "It has no value for {lacking}; give the same columns, or the same sensors, rate and "
        "length, as were fitted on.",
    ),
    Rule("unchanged", HEALTHY, lambda c: True, "It reads as it did when it was healthy."),
)


def judge(table: pd.DataFrame, model: ChangeModel, settings: Settings) -> pd.DataFrame:
    """Give each row its verdict, reason and figures."""
    parts = []
    for place, rows in places_of(table):
        normals, unknown = baselines_for(place._asdict(), model.normals)
        part = table if len(rows) == len(table) else table.iloc[rows]
        parts.append(_judged(part, model, normals[0], unknown, settings).set_axis(part.index))
    return pd.concat(parts).reindex(table.index)


def deviations_of(
    table: pd.DataFrame, model: ChangeModel, normal: Normal
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's mean deviations, how many rows they are of, and which cells it lacks."""
    deviations = normal.deviations(numbers_of(table, model.columns), model.conditions(table))
    deviations[missing := np.isnan(deviations)] = 0
    return *trailing_means(deviations, pd.factorize(table["file"])[0], model.smoothing), missing


def _judged(
    table: pd.DataFrame, model: ChangeModel, normal: Normal, unknown: str, settings: Settings
) -> pd.DataFrame:
    deviations, counts, missing = deviations_of(table, model, normal)
    # The first rows of a log are means of fewer readings, and so scatter more.
    change = normal.distances(deviations) * np.sqrt(counts / model.smoothing)
    change /= normal.alarm_level(settings.false_alarms)
    (point, apart), names = normal.nearest(model.conditions(table)), np.array(model.columns, object)
    units, files = units_of(table), pd.factorize(table["file"])[0]
    other_units = (units != "") & (units != normal.units) & bool(normal.units)
    changed = (change >= 1) & (apart <= 1) & ~other_units & (not unknown)
    rows = np.flatnonzero(changed)

    # Of the changed rows, the column that adds most to the distance, and any close second.
    shares = deviations[rows] * (deviations[rows] @ (normal.whitening @ normal.whitening.T))
    moved, second = np.zeros((2, len(table)), int)
    moved[rows] = shares.argmax(axis=1)
    most, shares[np.arange(len(rows)), moved[rows]] = shares.max(axis=1, initial=0), -np.inf
    second[rows] = (1 + shares.argmax(axis=1)) * (shares.max(axis=1, initial=0) > most / 3)
    moved_by = np.full(len(table), np.nan)
    moved_by[rows] = (deviations[rows] * normal.gains(point[rows]))[range(len(rows)), moved[rows]]

    # A mean of successive rows hides a sensor that is stuck, or one that swings.
    values = numbers_of(table, model.columns)
    stuck = times_repeated(values, files) >= normal.repeats
    jumpy = np.zeros_like(stuck)
    if normal.jumps is not None:
        steps = np.diff(normal.deviations(values, model.conditions(table)), axis=0)
        jumpy[1:] = (np.abs(steps) > normal.jumps) & (np.diff(files) == 0)[:, None]

    # A change lasts through a dip of a row or two under the alarm level.
    begins = np.zeros(len(table), bool)
    begins[rows] = np.diff(rows, prepend=-np.inf) > model.smoothing + 2
    since = [_when(table, row) for row in np.flatnonzero(begins).tolist()]
    case = Case(
        unknown=np.full(len(table), unknown, object),
        other_units=other_units,
        units=units,
        healthy_units=np.full(len(table), normal.units, object),
        stuck=first_of(names, stuck),
        jumpy=first_of(names, jumpy),
        apart=apart,
        conditions=np.full(len(table), " or ".join(model.steps), object),
        change=change,
        since=pd.Categorical(["", *since])[np.cumsum(begins) * changed],
        moved=pd.Categorical(names)[moved],
        moved_by=two_figures(moved_by),
        also=pd.Categorical(["", *(f", and next {name}" for name in names)])[second],
        incomplete=missing.any(axis=1),
        lacking=np.full(len(table), listed(list(names[missing.any(axis=0)]), 3), object),
    )
    ruled = decide_rows(RULES, case)
    ruled["change"] = np.where(ruled.pop("rule").isin(["changed", "unchanged"]), change, np.nan)
    words = {name: pd.Series(getattr(case, name)).where(changed) for name in ("moved", "since")}
    seconds = {"seconds": table[START].to_numpy()} if START in table else {}
    return ruled.assign(
        changed_from=1.0, **words, moved_by=moved_by, mean_of=model.smoothing, **seconds
    )


def _when(table: pd.DataFrame, row: int) -> str:
    """Return a row's time, or else its place."""
    start = table[START].iat[row] if START in table else np.nan
    if "time" in table and pd.notna(time := table["time"].iat[row]):
        if isinstance(time, datetime) and start > 0:
            time = time + timedelta(seconds=round(start))
        return str(time).removesuffix(" 00:00:00")
    if start > 0:
        return f"{start:.10g} s"
    return (
        f"row {row + 1}" if np.isnan(start) else "its start" if not row else f"recording {row + 1}"
    )
