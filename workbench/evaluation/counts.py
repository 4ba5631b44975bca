"""Counting right and wrong predictions."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.verdicts import FAULTS, GRADES, HEALTHY

__all__ = ["confusion", "counts_of", "is_right", "lost_rows"]

MOST_LOST = 1 / 3  # With more of the rows unreadable, the rest may be just the easy ones.


def lost_rows(table: pd.DataFrame) -> list[str]:
    """Return a note on the rows that have an error, if any do. Too many are refused.

    An unreadable file has one row where others have many, so each file counts alike.
    """
    if not (lost := table["error"].notna()).any():
        return []
    shares = lost.groupby(table["file"]).mean()
    words = f"{lost.sum()} of {len(lost)} rows, in {(shares > 0).sum()} of {len(shares)} files,"
    if max(shares.mean(), lost.mean()) > MOST_LOST:
        raise WorkbenchError(
            f"{words} have no features, so a score of the rest would mislead. "
            f"{table['error'][lost].iloc[0]}"
        )
    return [f"{words} have no features and are left out"]


def is_right(truth: Iterable[str], verdict: Iterable[str]) -> np.ndarray:
    """Whether each verdict suits its label. Either grade suits a fault of unknown grade."""
    label, said = np.array(list(truth), object), np.array(list(verdict), object)
    return np.where(np.isin(label, GRADES), label == said, np.isin(said, FAULTS))


def counts_of(truth: Iterable[Any], predicted: Iterable[Any]) -> pd.DataFrame:
    """Return how many rows of each true class get each prediction, with the grades first."""
    true = pd.Series(list(truth), dtype=str).replace("", "unlabelled")
    counts = pd.crosstab(true, pd.Series(list(predicted), dtype=str))
    places = {name: place for place, name in enumerate((HEALTHY, "normal", *FAULTS))}
    for axis in ("index", "columns"):
        counts = counts.sort_index(axis=axis, key=lambda names: names.map(places), kind="stable")
    return counts


def confusion(truth: Iterable[Any], predicted: Iterable[Any]) -> pd.DataFrame:
    """Return the count and the share of each true class's rows that get each prediction."""
    if (counts := counts_of(truth, predicted)).empty:
        return pd.DataFrame(columns=["No rows"])
    shares = counts.div(counts.sum(axis=1), axis=0).map(lambda share: f" ({share * 100:.1f} %)")
    return (counts.astype(str) + shares).rename_axis(index=None, columns="True ↓, called →")
