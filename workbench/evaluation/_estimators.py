"""Fitting a user's scikit-learn estimators on the folds of a feature table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, check_choice
from workbench.io.dataset import KNOWN_COLUMNS
from workbench.io.tables import START, completed
from workbench.pipeline.feature_tables import feature_table
from workbench.splits import OPTIMISTIC, Split, files_of, hold_out_whole, specimens_of
from workbench.verdicts import tidy_label

DUMMY = "dummy"
SHUFFLES = 5  # To find its importance, each feature is shuffled this often in each fold.


class Problem(NamedTuple):
    """The rows that have a truth and features, and the names of those features."""

    table: pd.DataFrame
    truth: pd.Series
    features: list[str]
    left_out: int


class Trial(NamedTuple):
    """An estimator that was fitted on the other folds, and one fold's rows."""

    estimator: Any
    rows: pd.DataFrame
    truth: pd.Series
    predicted: np.ndarray


def named(estimators: Any) -> dict[str, Any]:
    """Return the estimators by name, with a dummy that always says the commonest or the mean."""
    from sklearn.base import is_regressor
    from sklearn.dummy import DummyClassifier, DummyRegressor

    if not isinstance(estimators, Mapping):
        estimators = {type(estimators).__name__: estimators}
    for name, estimator in estimators.items():
        if isinstance(estimator, type) or not hasattr(estimator, "predict"):
            raise WorkbenchError(
                f"{name} is no estimator; give some as in {{'forest': RandomForestClassifier()}}."
            )
    kinds = set(map(is_regressor, estimators.values()))
    if len(kinds) != 1:
        raise WorkbenchError("Give classifiers or regressors: at least one, and not both kinds.")
    dummy = DummyRegressor() if kinds.pop() else DummyClassifier()
    return {**estimators, DUMMY: estimators.get(DUMMY, dummy)}


def pose(
    data: Any, target: str, hold_out: str | None, features: Sequence[str] | None, *, numeric: bool
) -> Problem:
    """Choose the rows and columns to learn from. By default, no fact of a file is a feature."""
    table = data if isinstance(data, pd.DataFrame) else feature_table(data, None)
    if table is None:
        raise WorkbenchError("Estimators are scored on a feature table; make one with wb.features.")
    facts = [*KNOWN_COLUMNS, *table.attrs.get("facts", ()), "error", target, hold_out]
    whole = completed(table)  # which may give a column the manifest's name for it
    whole = whole.assign(**{c: table[c].to_numpy() for c in (target, hold_out or "") if c in table})
    if target not in whole:
        offered = [
            name for name in table.attrs.get("facts", whole) if name not in ("file", "error")
        ]
        raise WorkbenchError(
            f"There is no column {target!r} to predict; set target to one of "
            f"{', '.join(map(str, offered[:20])) or 'the columns of your manifest'}."
        )
    for name in features or ():
        check_choice("column", name, whole.columns)
    unread = whole["error"].notna() & (whole["error"] != "")
    if unread.all():
        raise WorkbenchError(" ".join(["No row has features.", *map(str, whole["error"][:1])]))
    truth = _numbers(whole[target]) if numeric else _classes(whole[target])
    usable = truth.notna() & ~unread
    if START in whole:
        facts += list(whole.loc[:, :START])
    numbers = whole[usable].select_dtypes(["number", "bool"]).dropna(axis="columns", how="all")
    features = list(features or numbers.columns.drop(facts, errors="ignore"))
    if not (features and usable.any()):
        raise WorkbenchError(f"No row has both a {target} and a column of numbers to learn from.")
    truth = truth[usable].infer_objects()
    return Problem(whole[usable], truth, features, int((~usable).sum()))


def splits(problem: Problem, hold_out: str | None, folds: int, seed: int) -> dict[str, Split]:
    """Return the fairest split under "", and any that was asked for and flatters, by its name."""
    table, truth = problem.table, problem.truth
    if hold_out not in (None, "file"):
        return {"": _by_specimen(problem, hold_out, folds, seed)}
    units = files_of(table) if hold_out else pd.Series(table.index, table.index, name="row")
    asked = hold_out_whole(units, truth, folds, seed)
    asked = asked._replace(
        words=f"{asked.words.replace('whole rows', 'random rows')}; {OPTIMISTIC}"
    )
    try:
        fair = _by_specimen(problem, "group", folds, seed)
    except WorkbenchError:
        return {"": asked}
    if fair.fold.equals(asked.fold):
        return {"": fair}
    return {"": fair, ", files held out" if hold_out else ", rows mixed": asked}


def _by_specimen(problem: Problem, column: str, folds: int, seed: int) -> Split:
    table, truth = problem.table, problem.truth
    names = specimens_of(table, column)
    if column != "group":
        check_choice("column", column, table.columns)
    elif names[names != ""].nunique() < 2:
        split = hold_out_whole(files_of(table), truth, folds, seed)
        return split._replace(words=f"no two groups are named, so {split.words}; {OPTIMISTIC}")
    try:
        return hold_out_whole(names, truth, folds, seed)
    except WorkbenchError as error:
        raise WorkbenchError(f'{error} Add specimens, or settle for hold_out="file".') from None


def trials(name: str, estimator: Any, problem: Problem, split: Split) -> Iterator[Trial]:
    """Fit a copy of the estimator for each fold."""
    from sklearn.base import clone

    rows, truth = problem.table[problem.features], problem.truth
    for training, test in split.parts(rows):
        try:
            fitted = clone(estimator).fit(training, truth[training.index])
            predicted = np.ravel(fitted.predict(test))
        except ValueError as error:
            advice = f"{', '.join(_gaps(rows)[:5])} has empty cells; put a SimpleImputer before it."
            raise WorkbenchError(f"{name} failed: {advice if _gaps(rows) else error}") from error
        yield Trial(fitted, test, truth[test.index], predicted)


def importances(tried: Sequence[Trial], seed: int = 0) -> pd.DataFrame:
    """Return how much the held-out score worsens when each feature is shuffled, most first."""
    from sklearn.base import is_regressor

    rng, losses = np.random.default_rng(seed), []
    # A fold may hold one class alone, so the values are drawn from the rows of every fold.
    every = pd.concat(trial.rows for trial in tried)

    def loss(trial: Trial, rows: pd.DataFrame) -> float:
        said, truth = trial.estimator.predict(rows), trial.truth[rows.index].to_numpy()
        return np.mean(abs(said - truth) if is_regressor(trial.estimator) else said != truth)

    for trial in tried:
        rows, usual = pd.concat([trial.rows] * SHUFFLES), loss(trial, trial.rows)
        shuffled = (rows.assign(**{name: rng.choice(every[name], len(rows))}) for name in rows)
        losses.append([loss(trial, each) - usual for each in shuffled])
    by_fold = pd.DataFrame(losses, columns=every.columns)
    table = pd.DataFrame({"importance": by_fold.mean(), "spread": by_fold.std()})
    return table.rename_axis("feature").sort_values("importance", ascending=False, kind="stable")


def _gaps(rows: pd.DataFrame) -> list[str]:
    return list(rows.columns[rows.isna().any()])


def _numbers(given: pd.Series) -> pd.Series:
    try:
        return pd.to_numeric(given).astype(float)
    except ValueError as error:
        raise WorkbenchError(f"{given.name} is not a number ({error}); use a classifier.") from None


def _classes(given: pd.Series) -> pd.Series:
    """Return whole numbers as they are, and other classes as text in one spelling each."""
    if pd.api.types.is_integer_dtype(given):
        return given
    text = given.astype(object).where(given.notna(), "").map(tidy_label).astype(object)
    return text.groupby(text.str.casefold()).transform("first").where(text != "")
