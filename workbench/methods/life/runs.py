"""A table of runs: whose each row is, its age, and the truth about runs that ended in failure."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.channels import split_unit
from workbench.errors import WorkbenchError
from workbench.io.sheets import key_of
from workbench.io.tables import feature_columns
from workbench.methods._rows import numbers_of
from workbench.places import canonical_name, written_name
from workbench.verdicts import GRADES

__all__ = ["AGES", "Runs", "Settings", "runs_of", "signals_of", "truth"]

AGES = ("age", "cycle", "cycles", "hours")  # the headings that a column of ages may have


@dataclass(frozen=True)
class Settings:
    """The life left at which each grade begins, as a share of the usual life."""

    mild_share: float = 0.25
    severe_share: float = 0.1
    window: float = 0.0  # seconds of a waveform in each row, or 0 for all of it

    def __post_init__(self) -> None:
        if not (0 < self.severe_share < self.mild_share < 1 and 0 <= self.window < math.inf):
            raise WorkbenchError("Give severe_share under mild_share, as in 0.1 and 0.25.")


class Runs(NamedTuple):
    """A table's rows, sorted by run and then by age. `order` is where each lies in the table."""

    order: np.ndarray
    run: np.ndarray  # numbered from 0
    age: np.ndarray
    names: np.ndarray

    @property
    def lives(self) -> np.ndarray:
        """Each run's last age."""
        return self.age[np.flatnonzero(np.diff(self.run, append=-1))]

    @property
    def firsts(self) -> np.ndarray:
        """Each run's first age."""
        return self.age[np.flatnonzero(np.diff(self.run, prepend=-1))]

    @property
    def steps(self) -> np.ndarray:
        """Each row's age since its run's row before, with 0 for the first."""
        return np.diff(self.age, prepend=0) * (np.diff(self.run, prepend=-1) == 0)

    @property
    def left(self) -> np.ndarray:
        """Each row's true life left, if its run ended in failure."""
        return self.lives[self.run] - self.age


def age_column(table: pd.DataFrame) -> str:
    """Return the heading of the ages."""
    keys = {key_of(split_unit(name)[0]): name for name in table}
    if not (found := [keys[name] for name in AGES if name in keys]):
        raise WorkbenchError("There is no column `age`; give each row's age, in any one unit.")
    return found[0]


def runs_of(table: pd.DataFrame) -> Runs:
    """Sort the rows into runs, by their `group`, `machine` or else `file`."""
    age = numbers_of(table, [age_column(table)])[:, 0]
    owners = table.filter(["group", "machine", "file"]).dropna(axis="columns", how="all").iloc[:, 0]
    if owners.isna().any():
        raise WorkbenchError(f"Row {owners.isna().argmax() + 1} has no {owners.name}; fill it in.")
    cells, written = pd.factorize(owners)
    same = pd.factorize(np.array([*map(canonical_name, written)], object))[0]
    run, names = same[cells], np.array([*map(written_name, written)], object)
    names = names[np.unique(same, return_index=True)[1]]
    if not (age >= 0).all():
        raise WorkbenchError(
            f"Row {(age >= 0).argmin() + 1} has no age, or a negative one; correct it."
        )
    order = np.argsort(run, kind="stable")
    # An age that falls may be a typing error, or a second life under the same name.
    if len(back := order[1:][(np.diff(age[order]) < 0) & (np.diff(run[order]) == 0)]):
        raise WorkbenchError(
            f"The ages of {names[run[back[0]]]} are out of order at row {back[0] + 1}; sort its "
            "rows by age, and give each life a `group` of its own."
        )
    return Runs(order, run[order], age[order], names)


def signals_of(table: pd.DataFrame) -> list[str]:
    """Return the columns of numbers that vary, apart from the age."""
    names = [name for name in feature_columns(table) if name != age_column(table)]
    return [
        n for n in names if table[n].count() > len(table) / 2 and table[n].min() < table[n].max()
    ]


def truth(table: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add each row's true life left, its grade and its `share` of life, and rank the columns.

    A column's `monotonicity` is the size of its mean rank correlation with age, and its
    `trendability` the least of any run's in that direction. Both are 1 for a perfect indicator.
    """
    runs, names = runs_of(table), signals_of(table)
    ranks = table[names].iloc[runs.order].groupby(runs.run).rank()
    ages = pd.Series(runs.age, ranks.index).groupby(runs.run).rank()
    with np.errstate(invalid="ignore", divide="ignore"):
        by_run = pd.DataFrame(run.corrwith(ages) for _, run in ranks.groupby(runs.run)).fillna(0)
    by_run *= np.sign(by_run.mean())
    ranking = pd.DataFrame({"monotonicity": by_run.mean(), "trendability": by_run.min().clip(0)})
    left, share = np.empty((2, len(table)))
    left[runs.order], share[runs.order] = runs.left, runs.age / runs.lives[runs.run]
    edges = np.median(runs.lives) * np.array([settings.mild_share, settings.severe_share])
    labels = np.array(GRADES, object)[(left[:, None] <= edges).sum(axis=1)]
    known = table.assign(true_left=left, share=share, label=labels)
    known.attrs["facts"] = [*table.attrs.get("facts", ()), "true_left", "share"]
    known["group"] = pd.Series(runs.names[runs.run], table.index[runs.order])
    return known, ranking.rename_axis("column").sort_values("monotonicity", ascending=False)
