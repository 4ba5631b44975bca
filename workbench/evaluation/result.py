"""Held-out predictions, and the scores, tests, tables and figures that follow from them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, check_choice, listed
from workbench.evaluation import _estimators
from workbench.evaluation._problem import FAULTY
from workbench.evaluation.counts import confusion, is_right
from workbench.verdicts import CANNOT_TELL, HEALTHY

__all__ = ["Evaluation"]

SIGNIFICANCE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How each contender did on rows that it was not fitted on.

    `predictions` has a row for each held-out prediction: `contender`, `seed`, `fold`, the feature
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
    scorers: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each contender.

        `accuracy` is the share of right predictions, with `cannot tell` as wrong. `error` is the
        mean absolute error of a number, and `coverage` the share of readings within the interval.
        `spread` is the standard deviation of the first measure, over the seeds or else over the
        folds. Each scorer has a column, for all folds together, and another for its spread.
        """
        by_seed = self._by("contender", "seed")
        repeated = self.predictions["seed"].nunique() > 1
        spreads = (by_seed if repeated else self._by_fold).groupby("contender").std()
        table = by_seed.groupby("contender").mean()
        table.insert(1, "spread", spreads.iloc[:, 0])
        for name in self.scorers.keys() - {table.columns[0]}:
            table.insert(table.columns.get_loc(name) + 1, f"{name}_spread", spreads[name])
        table = table.reindex(list(self.calls)).rename_axis("contender")
        splits = [{**self.splits, **self.unscored}.get(name, self.split) for name in self.calls]
        return table.assign(split=splits, call=list(self.calls.values()))

    def table(self, measure: str | None = None) -> pd.DataFrame:
        """Return each "mean ± spread", with a column for each test table or else each measure."""
        scores, tests = self.scores, self._tests
        measures = [
            scores.columns[0],
            *(name for name in self.scorers if name != scores.columns[0]),
        ]
        check_choice("measure", measure or measures[0], measures)
        cells = pd.DataFrame(index=scores.index)
        for name in [measure] if measure else measures:
            pairs = zip(scores[name], scores.get(f"{name}_spread", scores["spread"]), strict=True)
            cells[name] = [
                f"{a:.3f} ± {b:.3f}".replace(" ± nan", "").replace("nan", "–") for a, b in pairs
            ]
        if tests["test"].isna().all():
            return cells.rename_axis(None)
        wide = tests.assign(cell=cells.iloc[:, 0]).pivot(
            index="model", columns="test", values="cell"
        )
        return wide.loc[tests["model"].unique(), tests["test"].unique()].rename_axis(
            index=None, columns=None
        )

    def to_latex(self, measure: str | None = None) -> str:
        """Return `table` as LaTeX for the booktabs package, with the split in a comment."""
        tabular = self.table(measure).to_latex(escape=True).replace("±", r"$\pm$")
        return f"% {' '.join(self.split.split())}\n{tabular}"

    def compare(self, contender: str, other: str, measure: str | None = None) -> Any:
        """Return the `difference` of two contenders' scores, its 95 % interval and its `p_value`.

        It is a two-sided paired t-test over the folds. Their training rows overlap, so with k folds
        and n differences their variance counts (1/n + 1/(k - 1)) times (Nadeau and Bengio, 2003).
        With several test tables, two models' names give a row for each.
        """
        from scipy.stats import t

        tests = self._tests
        if contender not in self.calls and contender in set(tests["model"]):
            names = tests["test"].unique()
            rows = [self.compare(f"{contender}, {n}", f"{other}, {n}", measure) for n in names]
            return pd.DataFrame(rows, index=names)
        scores = self._paired(contender, other, measure)
        gains, folds = scores.iloc[:, 0] - scores.iloc[:, 1], scores.groupby("seed").size().mean()
        if not folds > 1:
            raise WorkbenchError("A comparison needs two folds or more; test on more specimens.")
        error = gains.std() * np.sqrt(1 / len(gains) + 1 / (folds - 1))
        ratio = gains.mean() / max(error, 1e-12)
        reach = t.ppf(1 - SIGNIFICANCE / 2, len(gains) - 1) * error
        found = {"difference": gains.mean(), "low": gains.mean() - reach}
        found |= {"high": gains.mean() + reach, "p_value": 2 * t.sf(abs(ratio), len(gains) - 1)}
        return pd.Series(found, name=f"{contender} - {other}")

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
        first = self.predictions["contender"] == next(iter(self.predictions["contender"]), "")
        return float(self.predictions["truth"][first].value_counts(normalize=True).max())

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

    def beside(self, name: str, truth: pd.Series, predicted: Any) -> "Evaluation":
        """Return it with one more contender, from its predictions for rows that it has not met."""
        rows = pd.DataFrame({"truth": truth, "predicted": np.asarray(predicted)}).rename_axis("row")
        rows = rows[truth.notna() & (truth != "")].reset_index()
        if truth.dtype.kind == "f":
            rows = rows.set_axis(["row", "reading", "estimate"], axis="columns")
        else:
            rows["right"] = is_right(rows["truth"], rows["predicted"])
        rows = pd.concat([self.predictions, rows.assign(contender=name, seed=0, fold=0)])
        splits = {**self.splits, name: "the rows that the steps above hold out"}
        calls = {**self.calls, name: ""}
        return replace(self, predictions=rows.reset_index(drop=True), calls=calls, splits=splits)

    def confusion(self, contender: str) -> pd.DataFrame:
        """Return the count and share of each true class's rows that get each prediction."""
        rows = self.of(contender).dropna(subset="truth")
        return confusion(rows["truth"], rows["predicted"])

    @property
    def features(self) -> list[str]:
        """The columns that the scikit-learn estimators saw."""
        return list(next(iter(self._tabular.values()))[0].rows) if self._tabular else []

    def ranking(self, contender: str | None = None) -> pd.DataFrame:
        """Return each feature's `importance` to an estimator (the first), and its `spread`.

        That is the held-out accuracy lost, or error gained, when its values are drawn at random.
        Features that stand in for each other all rank low.
        """
        if self.indicators is not None:
            return self.indicators
        if not self.trials:
            raise WorkbenchError("Only a scikit-learn estimator's features can be ranked.")
        contender = contender or next(iter(self._tabular or self.trials))
        contender = self._tests["model"].dropna().get(contender, contender)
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

    def plot_tests(self, measure: str | None = None) -> Any:
        """Draw each model's score and its spread across the test tables, such as of noise."""
        from workbench.plots import results

        if self._tests["test"].nunique() < 2:
            raise WorkbenchError("There is no curve to draw; give several tables by name as test=.")
        scores, name = self.scores, measure or self.scores.columns[0]
        check_choice("measure", name, scores)
        spread = scores.get(f"{name}_spread", scores["spread"])
        rows = self._tests.assign(mean=scores[name], spread=spread)
        figure = results.sweep_lines(
            rows.rename(columns={"model": "score"}), ["test"], "", name.capitalize()
        )
        return figure.opts(xlabel="Tested on")

    def plot_map(self, kind: str = "t-SNE") -> Any:
        """Draw the tested rows' features in two dimensions, by "t-SNE" or "PCA"."""
        from workbench.plots import results

        if not self._tabular:
            raise WorkbenchError("Only features can be mapped; give wb.windows some.")
        tried = next(iter(self._tabular.values()))
        rows = pd.concat(trial.rows.assign(truth=trial.truth) for trial in tried)
        rows = rows[~rows.index.duplicated()]
        return results.feature_map(rows.drop(columns="truth"), rows["truth"], kind)

    def beats(self, contender: str, other: str) -> bool:
        """Whether one does clearly better, by `compare` taken one-sided at 5 %.

        Halving the other's mistakes, and leading in every fold, also counts.
        """
        if not {contender, other} <= set(self.predictions["contender"]):
            return False
        measure = "error" if "error" in self._by_fold else "accuracy"
        scores = self._paired(contender, other, measure)
        ours, theirs = (scores if measure == "error" else 1 - scores).to_numpy().T
        if ours.mean() >= theirs.mean() or scores.groupby("seed").size().max() < 2:
            return bool((ours < theirs / 2).all())
        large = (ours < theirs).all() and ours.mean() < theirs.mean() / 2
        return bool(large or self.compare(contender, other, measure)["p_value"] < 2 * SIGNIFICANCE)

    @classmethod
    def over_seeds(cls, repeats: Iterable["Evaluation"]) -> "Evaluation":
        """Pool repeated evaluations, so that the spread is over the repeats."""
        first, *others = every = list(repeats)
        if not others:
            return first
        parts = [each.predictions.assign(seed=number) for number, each in enumerate(every)]
        split = f"{first.split}; over {len(every)} seeds"
        return replace(first, predictions=pd.concat(parts, ignore_index=True), split=split)

    @property
    def _tabular(self) -> dict[str, Sequence[_estimators.Trial]]:
        """The trials of the estimators that learned from features."""
        return {n: tried for n, tried in self.trials.items() if hasattr(tried[0].rows, "columns")}

    @property
    def _tests(self) -> pd.DataFrame:
        """Each contender's `model`, and the table of its `test`."""
        rows = self.predictions.drop_duplicates("contender").set_index("contender")
        return rows.reindex(columns=["model", "test"])

    def _paired(self, contender: str, other: str, measure: str | None) -> pd.DataFrame:
        for name in (contender, other):
            check_choice("contender", name, self.calls)
        check_choice("measure", measure := measure or self._by_fold.columns[0], self._by_fold)
        if self.splits.get(contender) != self.splits.get(other):
            raise WorkbenchError("Those were scored on different splits, so no folds pair up.")
        return self._by_fold[measure].unstack("contender")[[contender, other]].dropna()

    @cached_property
    def _by_fold(self) -> pd.DataFrame:
        return self._by("contender", "seed", "fold")

    def _by(self, *keys: str) -> pd.DataFrame:
        """Return every measure of each of these groups of predictions."""
        rows = self._measures().drop(columns={"seed", "fold"} - {*keys})
        table = rows.groupby(list(keys)).mean()
        if self.scorers and len(rows):
            from workbench.evaluation._scorers import score

            truths = self.predictions.dropna(subset="truth").groupby("contender")["truth"]
            classes = {name: np.unique(truth.infer_objects()) for name, truth in truths}
            for key, predicted in self.predictions.groupby(list(keys)):
                for name, scorer in self.scorers.items():
                    try:
                        with warnings.catch_warnings(action="ignore"):  # A fold may lack a class.
                            table.loc[key, name] = score(scorer, predicted, classes[key[0]])
                    except (ValueError, AttributeError) as error:
                        if "fold" not in keys and key[0] == next(iter(self.calls)):
                            raise WorkbenchError(f"{name} cannot be scored: {error}") from error
        table = table.reindex(columns=list(dict.fromkeys([*table, *self.scorers])))
        # Different fits' probabilities are on no one scale, so those scores are the folds' mean.
        for name, scorer in self.scorers.items():
            if "fold" not in keys and getattr(scorer, "_response_method", "predict") != "predict":
                sizes, folds = (
                    self.predictions.value_counts([*keys, "fold"]),
                    self._by_fold[name].dropna(),
                )
                sums = [
                    each.groupby(list(keys)).sum() for each in (folds * sizes, sizes[folds.index])
                ]
                table[name] = (sums[0] / sums[1]).reindex(table.index).fillna(table[name])
        return table

    def _measures(self) -> pd.DataFrame:
        found = self.predictions
        rows = found[["contender", "seed", "fold"]].copy()
        if "right" in found:
            rows["accuracy"] = found["right"].astype(float)
        if "estimate" in found:
            rows["error"] = (found["estimate"] - found["reading"]).abs()
        if "low" in found:
            within = found["reading"].between(found["low"], found["high"])
            rows["coverage"] = within.astype(float).where(
                found["low"].notna() & found["reading"].notna()
            )
        if "auc" in self.scorers and found["truth"].isin([HEALTHY, FAULTY]).all():
            alarms = (found["predicted"] == FAULTY).astype(float)
            rows["false_alarms"] = alarms.where(found["truth"] == HEALTHY)
            rows["found"] = alarms.where(found["truth"] == FAULTY)
        if "reason" in found:
            withheld = (found["predicted"] == CANNOT_TELL).astype(float)
            rows["cannot_tell"] = withheld.where(found["truth"].notna())
        return rows

    def __repr__(self) -> str:
        others = (f"{name}: {why}" for name, why in {**self.splits, **self.unscored}.items())
        table = self.scores.drop(columns=["split", "call"]).round(3)
        seen = [f"Features: {listed(self.features, 30)}."] if self.features else []
        if "share" in self.predictions:
            seen = [str(self.by_share().round(2)), str(self.ranking().head().round(2))]
        return "\n".join([str(table), f"Split: {self.split}.", *others, *seen])

    def _repr_html_(self) -> str:
        from workbench.pages import html_table, render

        table = html_table(self.scores.drop(columns="split"))
        if "share" in self.predictions:
            table += html_table(self.by_share()) + html_table(self.ranking().head(10))
        return render("evaluation", table=table, evaluation=self)
