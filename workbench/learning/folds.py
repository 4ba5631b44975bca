"""Dealing rows into folds, so that no specimen lies on both sides of a split."""

import warnings
from typing import Any

import numpy as np

__all__ = ["deal"]


def deal(units: Any, count: int, truth: Any = None, seed: int = 0) -> np.ndarray:
    """Return each row's fold, from 0 to under `count`. The rows of one unit share theirs.

    With no `truth`, the units are dealt in turn in their sorted order. With one they are shuffled,
    and classes, though not floats, are spread evenly over the folds. Where `units` is only a number
    of rows, those are cut into blocks of successive ones.
    """
    if np.ndim(units) == 0:
        return np.arange(units) * count // units
    names, unit = np.unique(np.asarray(units), return_inverse=True)
    if truth is None:
        return unit % count
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

    stratified = StratifiedKFold if len(names) == len(unit) else StratifiedGroupKFold
    splitter = GroupKFold if np.asarray(truth).dtype.kind == "f" else stratified
    folds = np.empty(len(unit), int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a class of few rows
        parts = splitter(count, shuffle=True, random_state=seed).split(unit, truth, unit)
        for number, (_, test) in enumerate(parts):
            folds[test] = number
    return folds
