"""A feature table's rows, one at a time, for the methods that judge each by rules."""

import math
from collections.abc import Iterable, Mapping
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
