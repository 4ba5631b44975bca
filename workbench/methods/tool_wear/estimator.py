"""The wear model as a scikit-learn estimator. Diagnosing never imports this, so it starts fast."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from workbench.errors import check_choice
from workbench.learning.folds import deal
from workbench.methods.tool_wear._estimates import Ensemble, Inputs, Regression
from workbench.methods.tool_wear._readings import BLOCKS, FEWEST_READINGS
from workbench.methods.tool_wear.features import FEATURES
from workbench.methods.tool_wear.model import Recipe, WearModel
from workbench.verdicts import read_label

__all__ = ["WearRegressor"]


class WearRegressor(RegressorMixin, BaseEstimator):
    """Flank wear in mm from a feature table, or from a plain array of features.

    A table has a `file` or a `group` column. `features` are those that each of its channels may
    give. `history` allows the tool's earlier cuts, and `clock` the cutting time and conditions.
    Split by `group`, so that tools stay whole. An array's rows each stand alone, and its intervals
    come from holding out blocks of successive rows.
    """

    def __init__(
        self, *, features: tuple[str, ...] = FEATURES, history: bool = True, clock: bool = True
    ) -> None:
        self.features = features
        self.history = history
        self.clock = clock

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the readings `y`. For a table they may be NaN, or be its own `wear`."""
        for name in self.features:
            check_choice("feature", name, FEATURES)
        self.model_: WearModel | Ensemble
        if isinstance(X, pd.DataFrame) and {"file", "group"} & set(X):
            validate_data(self, X, skip_check_array=True)
            table = (
                _with_files(X) if y is None else _with_files(X).assign(wear=np.asarray(y, float))
            )
            labels = table.get("label", pd.Series(None, table.index)).map(read_label)
            recipe = Recipe(tuple(self.features), self.history, self.clock)
            self.model_ = WearModel.fit(table.assign(label=labels), recipe)
            return self
        X, y = validate_data(
            self, X, y, dtype=float, y_numeric=True, ensure_min_samples=FEWEST_READINGS
        )
        self.zero_ = min(float(y.min()), 0.0)
        self.scale_ = float(y.mean()) - self.zero_ or 1.0
        inputs, folds = _lone_cuts(X), deal(len(X), BLOCKS)
        regression = Regression("features", list(inputs.columns), [])
        self.model_ = Ensemble.fit(inputs, [], [regression], (y - self.zero_) / self.scale_, folds)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each cut's wear, or NaN where nothing speaks for it."""
        return self._estimate(X)[:, 0]

    def predict_interval(self, X: Any) -> np.ndarray:
        """Return the low and high ends of each cut's 90 % interval, as two columns."""
        return self._estimate(X)[:, 1:]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² over the cuts that have both a reading and an estimate."""
        truth, said = np.asarray(y, float).ravel(), self.predict(X)
        both = np.isfinite(truth + said)
        weights = None if sample_weight is None else np.asarray(sample_weight)[both]
        return r2_score(truth[both], said[both], sample_weight=weights)

    def _estimate(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(self.model_, WearModel):
            table = _with_files(
                pd.DataFrame(X, columns=getattr(X, "columns", self.feature_names_in_))
            )
            return self.model_.estimate(table)[["wear", "low", "high"]].to_numpy()
        found = self.model_.estimate(_lone_cuts(validate_data(self, X, dtype=float, reset=False)))
        estimates = (
            found[["estimate"]].to_numpy() + np.c_[np.zeros(len(found)), found[["low", "high"]]]
        )
        return self.zero_ + self.scale_ * np.expm1(np.maximum(estimates, 0))


def _with_files(table: pd.DataFrame) -> pd.DataFrame:
    return table if "file" in table else table.assign(file=[f"row {n}" for n in table.index])


def _lone_cuts(rows: np.ndarray) -> Inputs:
    columns = {str(number): column for number, column in enumerate(rows.T)}
    return Inputs(np.arange(len(rows)), np.full(len(rows), np.nan), columns)
