"""Scores on held-out data, of the very verdicts that `fit` and `diagnose` give."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from workbench import pipeline
from workbench.diagnosis import Diagnosis
from workbench.errors import WorkbenchError, check_choice
from workbench.evaluation import _estimators
from workbench.evaluation._problem import Problem, pose
from workbench.evaluation._protocols import protocols
from workbench.evaluation.counts import confusion, is_right, lost_rows
from workbench.evaluation.result import Evaluation
from workbench.methods import Method, get_method
from workbench.pipeline import ModelSource, labels_of
from workbench.pipeline.model import Model
from workbench.splits import Split, hold_out_groups, hold_out_healthy, operating_points
from workbench.verdicts import CANNOT_TELL, ERROR, FAULTS, GRADES, HEALTHY

__all__ = ["Evaluation", "confusion", "evaluate", "fit_and_diagnose", "grades_of", "is_right"]

SPREAD_FOLDS = 5  # The test rows of a single fit are dealt into this many folds, to show a spread.
FEWEST_READINGS = 5  # With fewer readings than this, the labels are scored instead.


def evaluate(
    contenders: Any,
    data: Any,
    *,
    target: str = "label",
    hold_out: str | None = "group",
    folds: int | None = None,
    seed: int = 0,
    seeds: int | None = None,
    scoring: Any = (),
    test: Any = None,
    recipes: Sequence[str] | None = None,
    model: ModelSource = None,
    features: Sequence[str] | None = None,
    **options: Any,
) -> Evaluation:
    """Score a method's recipes, or scikit-learn estimators, on specimens that they never met.

    Parameters
    ----------
    contenders
        A method or its name, or scikit-learn estimators by name, to which a `dummy` is added. A
        method is scored only through `fit` and `diagnose`, and every labelled row counts.
    data
        A table from `features` or `windows`. For a method, also whatever `features` takes.
    target
        The column that estimators predict.
    hold_out
        The column that names the specimen. Its rows never lie on both sides of a split. For
        estimators, "file" holds out whole files and None holds out random rows. Both flatter, so
        their scores are shown beside those on whole specimens.
    folds
        The most folds to make. By default it is the method's own number, or 5.
    seed
        For the split and for each fit.
    seeds
        How often to repeat it all, with the seeds from `seed` on in every `random_state`.
    scoring
        Further measures: scikit-learn's scorers or their names.
    test
        For estimators, a table to test on in place of `data`, or several by name. Specimens that
        `data` has too are held out of its training in turn.
    recipes
        The method's recipes to score, in place of `paper`, `recommended` and `baseline`.
    model
        A fitted model of the method, to score on all of the data in place of fitting any.
    features
        The columns that estimators see. By default it is every numeric one that was measured.
    **options
        The method's settings, and the options of `Dataset.open`.
    """
    if folds is not None and folds < 2:
        raise WorkbenchError(f"folds is {folds}; give at least 2.")
    if not (seeds is None or (isinstance(seeds, int) and seeds > 0)):
        raise WorkbenchError(f"seeds is {seeds!r}; give the number of repeats.")
    if isinstance(contenders, str | Method):
        if test is not None:
            raise WorkbenchError("To test a method on other data, fit it and give that as model=.")
        once = _of_method(
            get_method(contenders), data, target, hold_out, folds, recipes, model, options
        )
    elif options:
        raise WorkbenchError(
            f"{min(options)} is no option for estimators; if it shapes the features, give it to "
            "wb.features."
        )
    else:
        estimators, task = _estimators.named(contenders)
        tests = test if isinstance(test, Mapping) else {} if test is None else {"": test}
        tests = {str(name): table for name, table in tests.items()}
        problem = pose(data, tests, target, hold_out, features, task)
        once = partial(_of_estimators, estimators, problem, hold_out, folds or 5, bool(seeds))
    result = Evaluation.over_seeds(map(once, range(seed, seed + (seeds or 1))))
    if scoring:
        from workbench.evaluation._scorers import scorers_of

        result = replace(result, scorers={**result.scorers, **scorers_of(scoring)})
        _ = result.scores  # so that a scorer that does not suit is refused here
    return result


def _of_method(
    method: Method,
    data: Any,
    target: str,
    hold_out: str | None,
    folds: int | None,
    recipes: Sequence[str] | None,
    model: ModelSource,
    options: dict[str, Any],
) -> Callable[[int], Evaluation]:
    """Measure the data, and return the function that scores the method on it with a seed."""
    fitted = pipeline.model_for(method, model) if model else None
    opening = pipeline.pop_opening(options)
    settings = pipeline.settings_for(method, fitted, **options)
    table = pipeline.features(method, data, **opening, **settings)
    if target != "label":
        table = table.assign(label=_column(table, target))
    whole, table, indicators = table, table[table["error"].isna()], None
    if method.truth:
        table, indicators = method.truth(table, method.configure(settings))
    chosen = {name: {"recipe": name} for name in recipes} if recipes else method.contenders

    def once(seed: int) -> Evaluation:
        fits = {name: {"seed": seed} | settings | dict(more) for name, more in chosen.items()}
        try:
            lost = lost_rows(whole)
        except WorkbenchError as error:
            return _evaluation([], _no_score(error), dict.fromkeys(fits, ""), {})
        if fitted:
            found = _of_model(method, table, fitted, fits, settings)
        else:
            by = hold_out or "file"
            found = _of_recipes(method, table, fits, settings, by, folds or method.folds, seed)
        return replace(found, split="; ".join([found.split, *lost]), indicators=indicators)

    return once


def grades_of(method: str | Method, table: pd.DataFrame, **settings: Any) -> pd.Series:
    """Return each row's true grade: from its reading and the grades' edges, or else its label."""
    indicator, settings = get_method(method).indicator, pipeline.settings_for(method, **settings)
    reading, labels = _readings(get_method(method), table), labels_of(table)
    if not indicator.rises:
        return labels
    place = np.digitize(reading.round(9), [round(settings[edge], 9) for edge in indicator.edges])
    return labels.where(reading.isna(), np.array(GRADES, object)[place])


def fit_and_diagnose(
    method: str, table: pd.DataFrame, *, model: ModelSource = None, seed: int = 0, **settings: Any
) -> tuple[Model | None, Diagnosis]:
    """Diagnose a feature table, and first fit on it if the method needs a model and has none.

    Also return the model. Data that cannot be fitted on is `cannot tell`. So is data that would
    be cleared only against rows of its own that nobody labelled healthy.
    """
    record = get_method(method)
    if model or not record.needs_model:
        fitted = pipeline.model_for(record, model or None)
        return fitted, pipeline.diagnose(method, table, model=fitted, **settings)
    training, healthy = table, labels_of(table) == HEALTHY
    assumed = (record.learns_from == "healthy") and not healthy.any()
    try:
        if record.learns_from == "healthy":
            training = table[hold_out_healthy(table).fold < 0 if assumed else healthy]
        fitted = pipeline.fit(method, training, seed=seed, **settings)
    except WorkbenchError as error:
        reason = f"No model was given with --model, and none can be fitted on this data. {error}"
        unread = table["error"].notna()
        verdicts = table[["file"]].assign(
            verdict=np.where(unread, ERROR, CANNOT_TELL),
            reason=np.where(unread, table["error"], reason),
        )
        return None, Diagnosis(verdicts)
    verdicts = pipeline.diagnose(method, table, model=fitted, **settings).table
    if assumed:
        # Once its healthy rows are withheld, stray alarms would decide a file.
        faulty = [row["file"] for row in Diagnosis(verdicts).by_file() if row["verdict"] in FAULTS]
        stray = verdicts["verdict"].isin(FAULTS) & ~verdicts["file"].isin(faulty)
        withheld = stray | (verdicts["verdict"] == HEALTHY)
        verdicts.loc[withheld, ["verdict", "reason"]] = (
            CANNOT_TELL,
            "It matches the first rows, but with no data known to be healthy, a fault that was "
            "there from the start cannot be seen; label a healthy recording, or give --model.",
        )
    return fitted, Diagnosis(verdicts)


def _of_recipes(
    method: Method,
    table: pd.DataFrame,
    fits: dict[str, dict[str, Any]],
    settings: dict[str, Any],
    hold_out: str,
    folds: int,
    seed: int,
) -> Evaluation:
    calls = {name: _call(method, keywords) for name, keywords in fits.items()}
    truth, reading = grades_of(method, table, **settings), _readings(method, table)
    try:
        if (truth == "").all():
            raise WorkbenchError("No row has a label or a reading to score against.")
        if method.learns_from == "healthy":
            split = hold_out_healthy(table)
        else:
            known = reading if reading.notna().any() else truth
            split = hold_out_groups(table, known, by=hold_out, folds=folds, seed=seed)
    except WorkbenchError as error:
        return _evaluation([], _no_score(error), calls, {})
    parts, unscored = [], {}
    for name, keywords in fits.items():
        try:
            verdicts = pd.concat(_held_out(method, table, split, keywords))
        except WorkbenchError as error:
            unscored[name] = _no_score(error)
        else:
            parts.append(_predictions(method, name, table, truth, verdicts))
    return _evaluation(parts, split.words, calls, unscored)


def _held_out(
    method: Method, table: pd.DataFrame, split: Split, keywords: dict[str, Any]
) -> Iterable[pd.DataFrame]:
    """Yield each fold's verdicts, from a model that was fitted on the other folds."""
    for number, (training, test) in enumerate(split.parts(table)):
        settings = {name: keywords[name] for name in method.setting_types}
        model = pipeline.fit(method, training, **keywords) if method.fit else None
        # A verdict may use the same specimen's earlier recordings, though never their truth.
        shown = test if split.whole else table
        verdicts = pipeline.diagnose(method, shown, model=model, **settings).table.set_axis(
            shown.index
        )
        fold = operating_points(test) % SPREAD_FOLDS if method.learns_from == "healthy" else number
        yield verdicts.loc[test.index].assign(fold=fold)


def _of_model(
    method: Method,
    table: pd.DataFrame,
    model: Model,
    fits: dict[str, dict[str, Any]],
    settings: dict[str, Any],
) -> Evaluation:
    """Score a given model under the name of the contender that it is."""
    made = model.settings | {"recipe": model.recipe}
    alike = (
        name
        for name, keywords in method.contenders.items()
        if ({"recipe": "recommended"} | dict(keywords)).items() <= made.items()
    )
    name = next(alike, model.recipe)
    calls = dict.fromkeys(fits, "") | {name: f'wb.diagnose("{method.name}", data, model=model)'}
    unscored = {other: "not scored, as a model was given" for other in calls if other != name}
    truth = grades_of(method, table, **settings)
    if (truth == "").all():
        return _evaluation([], "no score, as no row has a label or a reading", calls, unscored)
    verdicts = pipeline.diagnose(method, table, model=model, **settings).table
    verdicts = verdicts.set_axis(table.index).assign(fold=0)
    split = "the given model on every row, which is optimistic if it was fitted on any of them"
    return _evaluation([_predictions(method, name, table, truth, verdicts)], split, calls, unscored)


def _predictions(
    method: Method, name: str, table: pd.DataFrame, truth: pd.Series, verdicts: pd.DataFrame
) -> pd.DataFrame:
    verdicts = verdicts.sort_index()
    truth, indicator = truth[verdicts.index], method.indicator
    known = truth != ""
    rows = verdicts[["fold", "file"]].assign(
        truth=truth.where(known),
        predicted=verdicts["verdict"],
        right=pd.Series(is_right(truth, verdicts["verdict"]), truth.index, "boolean").where(known),
        reason=verdicts["reason"],
    )
    reading = _readings(method, table)
    if reading.notna().any() and indicator.figure in verdicts:
        rows = rows.assign(reading=reading, estimate=verdicts[indicator.figure])
        for end, figure in zip(("low", "high"), indicator.interval, strict=False):
            rows[end] = verdicts.get(figure)
    return rows.assign(contender=name, **({"share": table["share"]} if method.truth else {}))


def _of_estimators(
    estimators: Mapping[str, Any],
    problem: Problem,
    hold_out: str | None,
    folds: int,
    reseed: bool,
    seed: int,
) -> Evaluation:
    found = protocols(problem, hold_out, folds, seed)
    parts, calls, trials = [], {}, {}
    splits: dict[str, str] = {}
    for (suffix, protocol), (estimator_name, estimator) in product(
        found.items(), estimators.items()
    ):
        if suffix and estimator_name == _estimators.DUMMY:
            continue
        model = f"{estimator_name}{suffix}"
        tried = list(_estimators.trials(model, estimator, problem, protocol, seed, reseed))
        trials[model] = [trial for trial, _ in tried]
        rows = pd.concat(said for _, said in tried)
        rows.insert(0, "file", problem.table["file"])
        if problem.task == "number":
            rows = rows.assign(reading=rows["truth"], estimate=rows["predicted"])
        else:
            rows["right"] = rows["truth"] == rows["predicted"]
        for test in list(problem.test.dropna().unique()) or [None]:
            name = f"{model}, {test}" if test else model
            tested = rows if test is None else rows[problem.test[rows.index] == test]
            about = {"model": model, "test": test} if test else {}
            parts.append(
                tested.assign(contender=name, **about).set_axis(problem.rows[tested.index])
            )
            calls[name] = " ".join(repr(estimator).split())
            if suffix:
                splits[name] = protocol.words
    result = _evaluation(parts, "; ".join([found[""].words, *problem.notes]), calls, {})
    result = replace(result, splits=splits, trials=trials, target=str(problem.truth.name))
    if problem.task == "outliers":
        from workbench.evaluation._scorers import scorers_of

        return replace(result, scorers=scorers_of({"auc": "roc_auc"}))
    return result


def _evaluation(
    parts: list[pd.DataFrame], split: str, calls: dict[str, str], unscored: dict[str, str]
) -> Evaluation:
    empty = pd.DataFrame(columns=["contender", "fold", "file", "truth", "predicted", "right"])
    rows = pd.concat(parts or [empty]).rename_axis("row").reset_index()
    rows, first = rows.assign(seed=0), ["contender", "seed", "fold", "row"]
    return Evaluation(rows[first + [c for c in rows if c not in first]], split, calls, unscored)


def _readings(method: Method, table: pd.DataFrame) -> pd.Series:
    """Return the true values of the method's indicator, with NaN where none was read."""
    column = table.reindex(columns=[method.indicator.reading]).iloc[:, 0]
    values = pd.to_numeric(column, errors="coerce").astype(float)
    return values if values.count() >= FEWEST_READINGS else values * np.nan


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    check_choice("column", name, table.columns)
    return table[name]


def _call(method: Method, keywords: dict[str, Any]) -> str:
    defaults = pipeline.settings_for(method) | {"seed": 0, "recipe": "recommended"}
    changed = "".join(f", {k}={v!r}" for k, v in keywords.items() if v != defaults.get(k))
    return f"wb.fit({method.name!r}, training{changed})"


def _no_score(error: WorkbenchError) -> str:
    return f"no score. {error}"
