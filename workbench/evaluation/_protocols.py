"""Which rows each fit learns from and is tested on, for a user's estimators."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, check_choice, listed
from workbench.evaluation._problem import FAULTY, Problem
from workbench.io.tables import START
from workbench.learning.folds import deal
from workbench.splits import OPTIMISTIC, files_of, hold_out_whole, specimens_of, without_copies


class Protocol(NamedTuple):
    """For each fit, its training rows and the fold of each of its test rows."""

    fits: list[tuple[pd.Index, pd.Series]]
    words: str
    units: pd.Series  # what an estimator's own search should hold out in turn


def protocols(problem: Problem, hold_out: str | None, folds: int, seed: int) -> dict[str, Protocol]:
    """Return the fairest protocol under "", and any that was asked for and flatters by its name."""
    if hold_out not in (None, "file"):
        return {"": _by_specimen(problem, hold_out, folds, seed)}
    table, crossing = problem.table, problem.test.notna().any()
    if hold_out:
        units = _joined(problem, files_of(table))
    else:  # A window is the same one in every table, whatever noise it was given.
        place = table.get(START, problem.rows) if crossing else table.index.to_series()
        units = (
            place.groupby([table["file"], place], sort=False, dropna=False).ngroup().rename("row")
        )
    asked = _flattering(_holding_out(problem, units, folds, seed))
    try:
        fair = _by_specimen(problem, "group", folds, seed)
    except WorkbenchError:
        return {"": asked}
    if [list(test.index) for _, test in fair.fits] == [list(test.index) for _, test in asked.fits]:
        return {"": fair}
    kinder = "groups shared" if crossing else "files held out" if hold_out else "rows mixed"
    return {"": fair, f", {kinder}": asked}


def _by_specimen(problem: Problem, column: str, folds: int, seed: int) -> Protocol:
    table, crossing = problem.table, problem.test.notna().any()
    files = _joined(problem, files_of(table))
    if column != "group":
        check_choice("column", column, table.columns)
    named = table.filter([column, "machine"]).notna().any(axis="columns")
    if not named.groupby(problem.test, dropna=False).any().all():
        names = pd.Series("", table.index)
    else:
        names = specimens_of(table, column, table.index)
    if column == "group" and names[names != ""].nunique() < 2:
        return _flattering(
            _holding_out(problem, files, folds, seed), "no two groups are named, so "
        )
    units = _joined(problem, names)
    joined = listed(list(names[names != units].unique()), 3)
    copies = f"what shares copies of a file, as {joined} does, counts as one, so "
    try:
        found = _holding_out(problem, units, folds, seed)
    except WorkbenchError as error:
        if crossing:
            cause = f"the tables share {names.name}s that cannot be held out, and "
            return _flattering(_holding_out(problem, files, folds, seed), cause)
        cause = " Some hold copies of each other's files." if joined else ""
        raise WorkbenchError(
            f'{error}{cause} Add specimens, or settle for hold_out="file".'
        ) from None
    found = found._replace(words=copies + found.words) if joined else found
    with suppress(WorkbenchError):
        groups = specimens_of(table, "group", table.index).replace("", None)
        if any(groups[test.index].dropna().isin(groups[train]).any() for train, test in found.fits):
            return _flattering(found, "groups lie on both sides, with ")
    return found


def _joined(problem: Problem, units: pd.Series) -> pd.Series:
    values = problem.table[problem.features]
    if problem.samples is not None:
        values = pd.DataFrame(problem.samples[:, 0, :16])
    return without_copies(units, files_of(problem.table), values)


def _flattering(protocol: Protocol, cause: str = "") -> Protocol:
    words = protocol.words.replace("whole rows held", "random rows held").replace(
        "whole rows", "rows"
    )
    return protocol._replace(words=f"{cause}{words}; {OPTIMISTIC}")


def _holding_out(problem: Problem, units: pd.Series, folds: int, seed: int) -> Protocol:
    """Test each row on a fit that has met no row of its unit."""
    truth, learned = problem.truth, problem.test.isna()
    unlearned = [FAULTY] if problem.task == "outliers" else []
    tested = learned if learned.all() else ~learned
    fits, words = [], []
    if problem.task == "classes" and (unknown := tested & ~truth.isin(truth[learned])).any():
        lacking = listed([*map(str, truth[unknown].unique())], 5)
        words.append(f"{lacking} cannot be tested, as training lacks it")
        tested = tested & ~unknown
        if not tested.any():
            raise WorkbenchError("The test table has none of the training table's classes.")
    shared = tested & units.isin(units[learned])
    if shared.any():
        split = hold_out_whole(units[learned], truth[learned], folds, seed, unlearned)
        fold = units.map(split.fold.groupby(units).first())
        scored = shared & ~truth.isin(truth[split.untested])
        for number in np.unique(fold[scored]):
            test = fold[scored & (fold == number)].astype(int)
            fits.append((units.index[learned & (fold != number)], test))
        words.insert(
            0, split.words if learned.all() else f"of what the tables share, {split.words}"
        )
    if len(new := units[tested & ~shared]):
        # One fit serves for all of these. They are dealt into folds only to show a spread.
        fits.append((units.index[learned], pd.Series(folds + deal(new, folds), new.index)))
        words.insert(0, f"tested on {new.nunique()} whole {units.name}s that training lacks")
    if not fits:
        raise WorkbenchError(f"No {units.name} of the test table can be held out.")
    return Protocol(fits, "; ".join(words), units)
