"""Each row's life left, with its interval, and the grade that follows from it."""

import numpy as np
import pandas as pd

from workbench.errors import listed
from workbench.methods._rows import numbers_of
from workbench.methods.life.model import LifeModel
from workbench.methods.life.runs import Settings, runs_of
from workbench.methods.rules import Case, Rule, decide_rows, two_figures
from workbench.verdicts import CANNOT_TELL, HEALTHY, MILD, SEVERE

__all__ = ["RULES", "judge"]

_LEFT = (
    "Its life left is about {about:g}, in the unit of its age. Nine times in ten it is {low:g} to "
    "{high:g}."
)
RULES = (
    Rule(
        "no skill",
        CANNOT_TELL,
        lambda c: c.unskilled,
        "In the runs that were learned from, the signals did not foretell the failures. By age "
        "alone it has {low:g} to {high:g} left.",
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
    reach = high - low + 0.01 * np.abs(high)
    far = (values < low - reach) | (values > high + reach)
    used = not model.age_alone
    incomplete, unlike = missing.any(axis=1) & used, far.any(axis=1) & used
    if model.calibration is None:
        left_low, left, left_high = model.by_age(runs.age)
    else:
        left_low, left, left_high = model.lives_at(model.scores(runs, values))
    usual = np.median(model.lives)
    case = Case(
        unskilled=np.full(len(table), used and model.calibration is None),
        incomplete=incomplete,
        lacking=np.full(len(table), listed(list(names[missing.any(axis=0)]), 3), object),
        unlike=unlike,
        strange=pd.Categorical(names)[far.argmax(axis=1) if unlike.any() else unlike.astype(int)],
        left=left,
        left_low=left_low,
        about=two_figures(left),
        low=two_figures(left_low),
        high=two_figures(left_high),
        mild=settings.mild_share * usual,
        severe=settings.severe_share * usual,
    )
    ruled = decide_rows(RULES, case).drop(columns="rule")
    doubted = (incomplete | unlike) & ~case.unskilled
    ruled = ruled.assign(
        group=pd.Categorical(runs.names)[runs.run],
        age=runs.age,
        left=np.where(doubted | case.unskilled, np.nan, left),
        left_low=np.where(doubted, np.nan, left_low),
        left_high=np.where(doubted, np.nan, left_high),
    )
    return ruled.set_axis(table.index[runs.order]).reindex(table.index)
