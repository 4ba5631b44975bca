"""scikit-learn's scorers, applied to predictions that were made already."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metaestimators import available_if

from workbench.errors import check_choice


def scorers_of(scoring: Any) -> dict[str, Any]:
    """Return scorers by name, from one, a list or a dictionary of names or of scorers."""
    if not isinstance(scoring, Mapping):
        given = [scoring] if isinstance(scoring, str) or callable(scoring) else scoring
        scoring = {
            each if isinstance(each, str) else getattr(each, "_score_func", each).__name__: each
            for each in given
        }
    for each in scoring.values():
        if isinstance(each, str):
            check_choice("scorer", each, get_scorer_names())
    return {name: get_scorer(each) for name, each in scoring.items()}


def score(scorer: Any, predictions: pd.DataFrame, classes: np.ndarray) -> float:
    """Return the score of these rows of `Evaluation.predictions`."""
    rows = predictions.dropna(axis="columns", how="all").infer_objects()
    truth = rows["reading" if "estimate" in rows else "truth"].dropna()
    if getattr(scorer, "_kwargs", {}).get("average") == "macro" and "roc" not in repr(scorer):
        scorer = copy(
            scorer
        )  # A class that is never tested must not count as one with a score of 0.
        scorer._kwargs = {"labels": np.unique(truth), **scorer._kwargs}
    return float(scorer(_Replay(rows, classes), rows.loc[truth.index], truth))


class _Replay(BaseEstimator):
    """An estimator whose input is its own predictions, so that all folds are scored together."""

    def __init__(self, rows: pd.DataFrame, classes_: np.ndarray):
        self.rows = rows
        self.classes_ = classes_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if "estimate" in self.rows else "classifier"
        return tags

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return rows["estimate" if "estimate" in rows else "predicted"].to_numpy()

    @available_if(lambda self: "decision" in self.rows)
    def decision_function(self, rows: pd.DataFrame) -> np.ndarray:
        return rows["decision"].to_numpy()

    @available_if(lambda self: self.rows.filter(like="p(").size)
    def predict_proba(self, rows: pd.DataFrame) -> np.ndarray:
        shares = rows.reindex(columns=[f"p({name})" for name in self.classes_]).fillna(0) + 1e-12
        return shares.div(shares.sum(axis="columns"), axis="index").to_numpy()
