"""Each row's life left, with its interval, and the grade that follows from it."""

import numpy as np
import pandas as pd

from workbench.errors import listed
from workbench.methods._rows import first_of, numbers_of, times_repeated
from workbench.methods.life.model import NEW, WINDOWS, LifeModel
from workbench.methods.life.runs import Settings, runs_of
from workbench.methods.rules import Case, Rule, decide_rows, two_figures
from workbench.verdicts import CANNOT_TELL, HEALTHY, MILD, SEVERE

__all__ = ["RULES", "judge"]

OUTLIVED = 1.5  # A run has outlived the model at this many times the longest fitted life.
_LEFT = (
    "Its life left is about {about:g}, in the unit of its age. Nine times in ten it is {low:g} to "
    "{high:g}."
)
RULES = (
    # On held-out runs, the signals did not cut the error of age alone, or of always saying 0, by a
    # fifth and in most runs. If they did so only just before failure, only `severe` is given.
    Rule(
        "no skill",
        CANNOT_TELL,
        lambda c: c.unskilled,
        "In the runs that were learned from, the signals did not foretell a failure this early. "
        "By age alone it has {low:g} to {high:g} left.",
    ),
    Rule(
        "incomplete",
        CANNOT_TELL,
        lambda c: c.incomplete,
        "It has no value for {lacking}; give the columns that were fitted on.",
    ),
    Rule(
        "unlike",
        CANNOT_TELL,
        lambda c: c.unlike,
        "Its {strange} lies far outside the runs that were learned from, so its failure may be "
        "near; inspect it, and check that sensor and its unit.",
    ),
    Rule("nearly over", SEVERE, lambda c: c.left <= c.severe, _LEFT),
    Rule(
        "outlived",
        CANNOT_TELL,
        lambda c: c.outlived,
        "It is far older than any run that was learned from, so its failure may be near; inspect "
        "it, and check the unit of its age.",
    ),
    Rule(
        "stuck",
        CANNOT_TELL,
        lambda c: c.stuck != "",
        "Its {stuck} has stopped moving; check that sensor.",
    ),
    Rule(
        "other history",
        CANNOT_TELL,
        lambda c: c.patchy,
        "It was logged from later in its life, or less often, than the runs that were learned "
        "from; give its whole history, or fit on runs that were logged like it.",
    ),
    Rule("may be near", MILD, lambda c: c.left_low <= c.mild, _LEFT),
    Rule("far off", HEALTHY, lambda c: True, _LEFT),
)


def judge(table: pd.DataFrame, model: LifeModel, settings: Settings) -> pd.DataFrame:
    """Give each row its verdict, reason and figures, from its own and its run's earlier rows."""
    runs, names = runs_of(table), np.array(model.columns, object)
    values = numbers_of(table, model.columns)
    values = values if (np.diff(runs.order) == 1).all() else values[runs.order]
    low, high = model.limits
    if (missing := np.isnan(values)).any():
        values = pd.DataFrame(values).groupby(runs.run).ffill(limit=3).to_numpy()
        values = np.where(missing := np.isnan(values), (low + high) / 2, values)
    stuck = first_of(names, (times_repeated(values, runs.run) >= model.repeats) & ~missing)
    reach = high - low + 0.01 * np.abs(high)
    far = (values < low - reach) | (values > high + reach)
    used = not model.age_alone
    incomplete, unlike = missing.any(axis=1) & used, far.any(axis=1) & used
    if model.calibration is None:
        left_low, left, left_high = model.by_age(runs.age)
    else:
        left_low, left, left_high = model.lives_at(model.scores(runs, values))
    usual, unskilled = (
        np.median(model.lives),
        np.full(len(table), used and model.calibration is None),
    )
    near = left <= settings.severe_share * usual
    if model.late_only:
        unskilled = ~near
        left_low, left_high = np.where(near, [left_low, left_high], model.by_age(runs.age)[::2])
    latest, step = model.logging
    patchy = runs.firsts[runs.run] > latest + NEW * usual
    patchy |= runs.steps > max(3 * step, WINDOWS[0] * usual)
    case = Case(
        unskilled=unskilled,
        outlived=runs.age > OUTLIVED * model.lives.max(),
        stuck=stuck if used else np.full(len(table), ""),
        patchy=patchy & used,
        incomplete=incomplete,
        lacking=np.full(len(table), listed(list(names[missing.any(axis=0)]), 3), object),
        unlike=unlike,
        strange=first_of(names, far),
        left=left,
        left_low=left_low,
        about=two_figures(left),
        low=two_figures(left_low),
        high=two_figures(left_high),
        mild=settings.mild_share * usual,
        severe=settings.severe_share * usual,
    )
    ruled = decide_rows(RULES, case).drop(columns="rule")
    withheld = (ruled["verdict"] == CANNOT_TELL).to_numpy() & ~unskilled
    ruled = ruled.assign(
        group=pd.Categorical(runs.names)[runs.run],
        age=runs.age,
        left=np.where(withheld | case.unskilled, np.nan, left),
        left_low=np.where(withheld, np.nan, left_low),
        left_high=np.where(withheld, np.nan, left_high),
    )
    return ruled.set_axis(table.index[runs.order]).reindex(table.index)
