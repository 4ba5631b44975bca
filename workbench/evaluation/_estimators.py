"""Fitting a user's estimators as a protocol says, and asking which features they rely on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.evaluation._problem import FAULTY, Problem, Task
from workbench.evaluation._protocols import Protocol
from workbench.verdicts import HEALTHY

DUMMY = "dummy"
# To find its importance, each feature is shuffled up to five times, for about this many rows.
SHUFFLES, SHUFFLED_ROWS = 5, 2000
CELLS_AT_ONCE = 2**21  # Shuffled tables are joined up to this size, as each call has a fixed cost.


class Trial(NamedTuple):
    """An estimator that was fitted on the other folds, and one fold's rows."""

    estimator: Any
    rows: Any  # a table of features, or an array of samples
    truth: pd.Series


def named(estimators: Any) -> tuple[dict[str, Any], Task]:
    """Return the estimators by name, with a dummy that says the commonest or the mean."""
    from sklearn.dummy import DummyClassifier, DummyRegressor

    if not isinstance(estimators, Mapping):
        estimators = {type(estimators).__name__: estimators}
    found = {}
    for name, estimator in estimators.items():
        if isinstance(estimator, type) or not hasattr(estimator, "predict"):
            raise WorkbenchError(
                f"{name} is no estimator; give some as in {{'forest': RandomForestClassifier()}}."
            )
        found[str(name)] = estimator
        if hasattr(estimator, "layers"):
            from workbench.learning.networks import NetworkClassifier

            found[str(name)] = NetworkClassifier(estimator)
    tasks = set(map(_task, found.values()))
    if len(tasks) != 1:
        raise WorkbenchError("Give classifiers, regressors or outlier detectors: all of one kind.")
    dummy = DummyRegressor() if tasks == {"number"} else DummyClassifier()
    return {DUMMY: dummy} | found if DUMMY in found else found | {DUMMY: dummy}, tasks.pop()


def _task(estimator: Any) -> Task:
    from sklearn.utils import get_tags

    tasks: dict[Any, Task] = {"regressor": "number", "outlier_detector": "outliers"}
    return tasks.get(get_tags(estimator).estimator_type, "classes")


def inputs_for(name: str, estimator: Any, problem: Problem) -> Any:
    """Return the features, or the samples for an estimator that takes them or if there are none."""
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.utils import get_tags

    first = estimator
    while hasattr(first, "steps") or (hasattr(first, "cv") and hasattr(first, "estimator")):
        first = first.steps[0][1] if hasattr(first, "steps") else first.estimator
    library = type(first).__module__.partition(".")[0]
    wanted = library in ("aeon", "sktime") or (
        library != "sklearn" and hasattr(first, "fit") and get_tags(first).input_tags.three_d_array
    )
    if problem.features and not wanted:
        return problem.table[problem.features]
    if problem.samples is None:
        raise WorkbenchError(f"{name} learns from samples; make the table with wb.windows.")
    flat = library == "sklearn" and not isinstance(first, FunctionTransformer)
    return problem.samples.reshape(len(problem.samples), -1) if flat else problem.samples


def trials(
    name: str, estimator: Any, problem: Problem, protocol: Protocol, seed: int, reseed: bool
) -> Iterator[tuple[Trial, pd.DataFrame]]:
    """Fit a copy of the estimator for each fold, and give its predictions.

    The seed goes to every `random_state` that is unset or, to `reseed`, to all of them.
    """
    from sklearn.base import clone

    inputs, truth = inputs_for(name, estimator, problem), problem.truth
    for training, fold in protocol.fits:
        if problem.task == "outliers":
            training = training[truth[training] == HEALTHY]
        rows, test = (inputs.take(index, axis=0) for index in (training, fold.index))
        fitted, known, units = clone(estimator), truth[training], protocol.units[training]
        try:
            for key, value in fitted.get_params().items():
                if key.endswith("random_state") and (reseed or value is None):
                    fitted.set_params(**{key: seed})
                elif "Group" in type(value).__name__ and hasattr(value, "split"):
                    fitted.set_params(**{key: list(value.split(rows, known, units))})
            fitted.fit(rows, known)
            said = _responses(fitted, test, problem.task).set_axis(fold.index)
        except ValueError as error:
            gaps = [name for name in problem.features if problem.table[name].isna().any()]
            advice = f"{', '.join(gaps[:5])} has empty cells; put a SimpleImputer before it."
            cause = advice if gaps and "NaN" in str(error) else error
            raise WorkbenchError(f"{name} failed: {cause}") from error
        yield Trial(fitted, test, truth[fold.index]), said.assign(fold=fold, truth=truth)


def _predicted(estimator: Any, rows: Any) -> np.ndarray:
    said = np.ravel(estimator.predict(rows))
    return np.where(said < 0, FAULTY, HEALTHY) if _task(estimator) == "outliers" else said


def _responses(estimator: Any, rows: Any, task: Task) -> pd.DataFrame:
    """Return what is `predicted`, any `decision` between two classes, and any probabilities."""
    said = pd.DataFrame({"predicted": _predicted(estimator, rows)})
    two = task == "outliers" or len(getattr(estimator, "classes_", ())) == 2
    if two and hasattr(estimator, "decision_function"):
        said["decision"] = estimator.decision_function(rows)
    if task != "number" and hasattr(estimator, "predict_proba"):
        said[[f"p({name})" for name in estimator.classes_]] = estimator.predict_proba(rows)
    return said


def importances(tried: Sequence[Trial], seed: int = 0) -> pd.DataFrame:
    """Return how much the held-out score worsens when each feature is shuffled, most first."""
    if not isinstance(tried[0].rows, pd.DataFrame):
        raise WorkbenchError("That estimator learned from samples, and has no features to rank.")
    rng, losses = np.random.default_rng(seed), []
    # A fold may hold one class alone, so the values are drawn from the rows of every fold.
    every = pd.concat(trial.rows for trial in tried)
    pool, count = every.to_numpy(), every.shape[1]

    def loss(trial: Trial, tables: np.ndarray) -> np.ndarray:
        rows = pd.DataFrame(tables.reshape(-1, count), columns=every.columns, copy=False)
        said = _predicted(trial.estimator, rows).reshape(len(tables), -1, len(trial.truth))
        truth, numeric = trial.truth.to_numpy(), _task(trial.estimator) == "number"
        return (abs(said - truth) if numeric else said != truth).mean(axis=(1, 2))

    for trial in tried:
        rows = np.tile(trial.rows.to_numpy(), (np.clip(SHUFFLED_ROWS // len(pool), 1, SHUFFLES), 1))
        tables = np.tile(rows, (np.clip(CELLS_AT_ONCE // rows.size, 1, count), 1, 1))
        lost = []
        for first in range(0, count, len(tables)):
            columns = np.arange(first, min(first + len(tables), count))
            drawn = rng.integers(len(pool), size=(len(columns), len(rows)))
            tables[columns - first, :, columns] = pool[drawn, columns[:, None]]
            lost.append(loss(trial, tables[: len(columns)]))
            tables[columns - first, :, columns] = rows[:, columns].T
        losses.append(np.concatenate(lost) - loss(trial, rows[None]))
    by_fold = pd.DataFrame(losses, columns=every.columns)
    table = pd.DataFrame({"importance": by_fold.mean(), "spread": by_fold.std()})
    return table.rename_axis("feature").sort_values("importance", ascending=False, kind="stable")
