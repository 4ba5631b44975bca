"""Scores on held-out data, of the very verdicts that `fit` and `diagnose` give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench import pipeline
from workbench.diagnosis import Diagnosis
from workbench.errors import WorkbenchError, check_choice
from workbench.evaluation import _estimators
from workbench.evaluation.counts import confusion, is_right
from workbench.methods import Method, get_method
from workbench.pipeline import ModelSource, labels_of
from workbench.pipeline.model import Model
from workbench.splits import Split, hold_out_groups, hold_out_healthy, operating_points
from workbench.verdicts import CANNOT_TELL, ERROR, FAULTS, GRADES, HEALTHY

__all__ = ["Evaluation", "confusion", "evaluate", "fit_and_diagnose", "grades_of", "is_right"]

SPREAD_FOLDS = 5  # The test rows of a single fit are dealt into this many folds, to show a spread.
FEWEST_READINGS = 5  # fewer are passed over in favour of the labels
SIGNIFICANCE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How each contender did on rows that it was not fitted on.

    `predictions` has a row for each held-out prediction: `contender`, `fold`, the feature
    table's `row` and `file`, the `truth`, what was `predicted`, and whether that is `right`. Where
    a number was estimated, it has the `reading`, the `estimate` and any `low` and `high`.

    `calls` has the call that fitted each contender, and `unscored` says why any has no score.
    `splits` has the split of any that was scored on another than `split`. `trials` holds the
    scikit-learn estimators as they were fitted for each fold.
    """

    predictions: pd.DataFrame
    split: str
    calls: Mapping[str, str]
    unscored: Mapping[str, str]
    splits: Mapping[str, str] = field(default_factory=dict)
    trials: Mapping[str, Sequence[_estimators.Trial]] = field(default_factory=dict)
    target: str = ""
    indicators: pd.DataFrame | None = None  # the columns, as a method with no estimator ranks them

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each contender.

        `accuracy` is the share of right predictions, with `cannot tell` as wrong. `error` is the
        mean absolute error of a number, and `coverage` the share of readings within the interval.
        `spread` is the standard deviation over folds, of the accuracy or else of the error.
        """
        rows = self._measures()
        measures = [name for name in rows if name not in ("contender", "fold")]
        table = rows.groupby("contender")[measures].mean()
        by_fold = rows.groupby(["contender", "fold"])[measures[0]].mean()
        table.insert(1, "spread", by_fold.groupby("contender").std())
        table = table.reindex(list(self.calls)).rename_axis("contender")
        splits = [{**self.splits, **self.unscored}.get(name, self.split) for name in self.calls]
        return table.assign(split=splits, call=list(self.calls.values()))

    def by_share(self, bins: int = 5) -> pd.DataFrame:
        """Return the median `error` and the `coverage` in each part of the runs' lives."""
        if "share" not in self.predictions:
            raise WorkbenchError("Only the life left is scored by the share of life.")
        parts = pd.cut(self.predictions["share"], np.linspace(0, 1, bins + 1), include_lowest=True)
        names = [f"{100 * k // bins} to {100 * (k + 1) // bins} %" for k in range(bins)]
        rows = self._measures().groupby(
            [parts.cat.rename_categories(names), "contender"], observed=True
        )
        return rows.agg({"error": "median", "coverage": "mean"}).unstack()

    @property
    def chance(self) -> float:
        """The accuracy of always naming the commonest true class."""
        return float(self.predictions["truth"].value_counts(normalize=True).max())

    def of(self, contender: str) -> pd.DataFrame:
        """Return one contender's predictions, indexed by the feature table's rows."""
        check_choice("contender", contender, self.calls)
        return self.predictions[self.predictions["contender"] == contender].set_index("row")

    def only(self, *contenders: str) -> "Evaluation":
        """Return the evaluation of these contenders alone."""
        rows = self.predictions[self.predictions["contender"].isin(contenders)]
        unscored = {name: why for name, why in self.unscored.items() if name in contenders}
        calls = {name: self.calls[name] for name in contenders}
        return replace(self, predictions=rows, calls=calls, unscored=unscored)

    def confusion(self, contender: str) -> pd.DataFrame:
        """Return the count and share of each true class's rows that get each prediction."""
        rows = self.of(contender).dropna(subset="truth")
        return confusion(rows["truth"], rows["predicted"])

    @property
    def features(self) -> list[str]:
        """The columns that the scikit-learn estimators saw."""
        return next((list(tried[0].rows) for tried in self.trials.values()), [])

    def ranking(self, contender: str | None = None) -> pd.DataFrame:
        """Return each feature's `importance` to an estimator (the first), and its `spread`.

        That is the held-out accuracy lost, or error gained, when its values are drawn at random.
        Features that stand in for each other all rank low.
        """
        if self.indicators is not None:
            return self.indicators
        if not self.trials:
            raise WorkbenchError("Only a scikit-learn estimator's features can be ranked.")
        contender = contender or next(iter(self.trials))
        check_choice("contender", contender, self.trials)
        return _estimators.importances(self.trials[contender])

    def plot(self, contender: str | None = None) -> Any:
        """Draw a contender's (the first's) confusion matrix, or its estimates against the truth."""
        from workbench.plots import results

        contender = contender or next(iter(self.predictions["contender"]), "")
        return results.mistakes(self.of(contender), contender, self.target)

    def plot_ranking(self, contender: str | None = None) -> Any:
        """Draw the features that lead an estimator's (the first's) `ranking`."""
        from workbench.plots import results

        return results.ranking(self.ranking(contender))

    def beats(self, contender: str, other: str) -> bool:
        """Whether one does clearly better, by a one-sided paired t-test over the folds at 5 %.

        Halving the other's mistakes, and leading in every fold, also counts.
        """
        from scipy.special import stdtrit

        rows = self._measures()
        rows["loss"] = rows["error"] if "error" in rows else 1 - rows["accuracy"]
        losses = rows.pivot_table("loss", "fold", "contender").reindex(columns=[contender, other])
        gains = (losses[other] - losses[contender]).dropna()
        large = gains.min() > 0 and gains.mean() > losses[other].mean() / 2
        return bool(large or gains.mean() > stdtrit(len(gains) - 1, 1 - SIGNIFICANCE) * gains.sem())

    @classmethod
    def over_seeds(cls, repeats: Iterable["Evaluation"]) -> "Evaluation":
        """Pool repeated evaluations, so that the spread is over the repeats."""
        first, *others = every = list(repeats)
        if not others:
            return first
        parts = [each.predictions.assign(fold=number) for number, each in enumerate(every)]
        split = f"{first.split}; over {len(every)} seeds"
        return replace(first, predictions=pd.concat(parts, ignore_index=True), split=split)

    def _measures(self) -> pd.DataFrame:
        found = self.predictions
        rows = found[["contender", "fold"]].copy()
        if "right" in found:
            rows["accuracy"] = found["right"].astype(float)
        if "estimate" in found:
            rows["error"] = (found["estimate"] - found["reading"]).abs()
        if "low" in found:
            within = found["reading"].between(found["low"], found["high"])
            rows["coverage"] = within.astype(float).where(
                found["low"].notna() & found["reading"].notna()
            )
        if "reason" in found:
            withheld = (found["predicted"] == CANNOT_TELL).astype(float)
            rows["cannot_tell"] = withheld.where(found["truth"].notna())
        return rows

    def __repr__(self) -> str:
        others = (f"{name}: {why}" for name, why in {**self.splits, **self.unscored}.items())
        table = self.scores.drop(columns=["split", "call"]).round(3)
        seen = [f"Features: {', '.join(self.features)}."] if self.trials else []
        if "share" in self.predictions:
            seen = [str(self.by_share().round(2)), str(self.ranking().head().round(2))]
        return "\n".join([str(table), f"Split: {self.split}.", *others, *seen])

    def _repr_html_(self) -> str:
        from workbench.pages import html_table, render

        table = html_table(self.scores.drop(columns="split"))
        if "share" in self.predictions:
            table += html_table(self.by_share()) + html_table(self.ranking().head(10))
        return render("evaluation", table=table, evaluation=self)


def evaluate(
    contenders: Any,
    data: Any,
    *,
    target: str = "label",
    hold_out: str | None = "group",
    folds: int | None = None,
    seed: int = 0,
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
        A feature table. For a method, also whatever `features` takes.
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
    if not isinstance(contenders, str | Method):
        if options:
            raise WorkbenchError(
                f"{min(options)} is an option for a method, and not for estimators."
            )
        return _of_estimators(contenders, data, target, hold_out, folds or 5, seed, features)
    method = get_method(contenders)
    fitted = pipeline.model_for(method, model) if model else None
    opening = pipeline.pop_opening(options)
    settings = pipeline.settings_for(method, fitted, **options)
    table = pipeline.features(method, data, **opening, **settings)
    if target != "label":
        table = table.assign(label=_column(table, target))
    table, indicators = table[table["error"].isna()], None
    if method.truth:
        table, indicators = method.truth(table, method.configure(settings))
    chosen = {name: {"recipe": name} for name in recipes} if recipes else method.contenders
    fits = {name: {"seed": seed} | settings | dict(keywords) for name, keywords in chosen.items()}
    if fitted:
        found = _of_model(method, table, fitted, fits, settings)
    else:
        by, folds = hold_out or "file", folds or method.folds
        found = _of_recipes(method, table, fits, settings, by, folds, seed)
    return replace(found, indicators=indicators)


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
    contenders: Any,
    data: Any,
    target: str,
    hold_out: str | None,
    folds: int,
    seed: int,
    features: Sequence[str] | None,
) -> Evaluation:
    from sklearn.base import is_regressor

    estimators = _estimators.named(contenders)
    numeric = is_regressor(estimators[_estimators.DUMMY])
    problem = _estimators.pose(data, target, hold_out, features, numeric=numeric)
    splits = _estimators.splits(problem, hold_out, folds, seed)
    parts, calls, trials = [], {}, {}
    words: dict[str, str] = {}
    for suffix, split in splits.items():
        for own_name, estimator in estimators.items():
            if suffix and own_name == _estimators.DUMMY:
                continue
            name = f"{own_name}{suffix}"
            calls[name] = " ".join(repr(estimator).split())
            words |= {name: split.words} if suffix else {}
            trials[name] = list(_estimators.trials(name, estimator, problem, split))
            for number, (_, test, true, said) in enumerate(trials[name]):
                rows = problem.table.loc[test.index, ["file"]]
                rows = rows.assign(contender=name, fold=number, truth=true, predicted=said)
                found = {"reading": true, "estimate": said} if numeric else {"right": true == said}
                parts.append(rows.assign(**found))
    how = splits[""].words
    if problem.left_out:
        how += f"; {problem.left_out} rows with an error or no {target} are left out"
    return replace(_evaluation(parts, how, calls, {}), splits=words, trials=trials, target=target)


def _evaluation(
    parts: list[pd.DataFrame], split: str, calls: dict[str, str], unscored: dict[str, str]
) -> Evaluation:
    empty = pd.DataFrame(columns=["contender", "fold", "file", "truth", "predicted", "right"])
    rows = pd.concat(parts or [empty]).rename_axis("row").reset_index()
    first = ["contender", "fold", "row"]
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
