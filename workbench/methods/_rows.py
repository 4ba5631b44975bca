"""A feature table's rows: one at a time, as arrays, and as running means."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError


def records(table: pd.DataFrame, words: Iterable[str]) -> list[dict[str, Any]]:
    """Return the rows as dictionaries. Empty `words`, which a CSV file makes NaN, are "" again."""
    rows = [dict(zip(map(str, table.columns), row, strict=True)) for row in table.to_numpy(object)]
    return [row | {name: "" for name in words if pd.isna(row.get(name))} for row in rows]


def one_row(values: Mapping[str, Any]) -> pd.DataFrame:
    """Return a row of numbers and words as a table. In two blocks, pandas handles it faster."""
    words = {name: value for name, value in values.items() if isinstance(value, str)}
    numbers = {name: value for name, value in values.items() if name not in words}
    blocks = [
        pd.DataFrame(np.array([[*part.values()]], kind), columns=[*part], dtype=kind)
        for part, kind in ((numbers, float), (words, object))
    ]
    return pd.concat(blocks, axis="columns")


def number(facts: Mapping[str, Any], name: str) -> float:
    """Return a fact as a number, or NaN where it is missing."""
    try:
        return float(facts.get(name, math.nan))
    except (TypeError, ValueError):
        raise WorkbenchError(f"{name} is {facts[name]!r}; give a plain number.") from None


def numbers_of(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Return these columns as rows of floats, with NaN for a missing column, text or infinity."""
    values = np.full((len(table), len(names)), np.nan, order="F")
    for at, name in enumerate(names):
        if name in table:
            values[:, at] = pd.to_numeric(table[name], errors="coerce").to_numpy(
                float, na_value=np.nan
            )
    values[np.isinf(values)] = np.nan
    return values


def first_of(names: Sequence[str] | np.ndarray, flags: np.ndarray) -> pd.Categorical:
    """Return for each row the name of its first flagged column, or "" if it has none."""
    places = (1 + flags.argmax(axis=1)) * flags.any(axis=1) if flags.any() else np.zeros(len(flags))
    return pd.Categorical(["", *names])[np.asarray(places, int)]


def times_repeated(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return how often in a row each cell's owner has read just that value before it."""
    same = (values[1:] == values[:-1]) & (np.diff(owners) == 0)[:, None]
    counts, index = np.zeros(values.shape, np.int32, order="F"), np.arange(1, len(values))
    for column in np.flatnonzero(same.any(axis=0)):
        counts[1:, column] = index - np.maximum.accumulate(index * ~same[:, column])
    return counts


def stuck_after(values: np.ndarray) -> np.ndarray:
    """Return after how many repeats each column counts as stuck, given how sound ones read.

    A column that may stand still for a tenth of the rows, as a setting does, never counts.
    """
    longest = times_repeated(values, np.zeros(len(values))).max(axis=0)
    return np.where(longest < len(values) / 10, 9 + 5 * longest, 2**30)


def means_since(values: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Return for each row the mean of the rows from its `first` up to itself."""
    sums = np.zeros((len(values) + 1, values.shape[1]), order="F")
    np.cumsum(values, axis=0, out=sums[1:])
    counts = np.arange(1, len(values) + 1) - firsts
    return (sums[1:] - sums.T.take(firsts, axis=1).T) / counts[:, None]


def trailing_means(
    values: np.ndarray, owners: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of each row and up to `size - 1` before it of its owner, and their number."""
    index = np.arange(len(values))
    begins = np.maximum.accumulate(index * (np.diff(owners, prepend=-1) != 0))
    firsts = np.maximum(begins, index - size + 1)
    return means_since(values, firsts) if size > 1 else values, index - firsts + 1
