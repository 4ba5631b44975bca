"""Telling a table of features, in memory or saved, from a recording."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.channels import split_unit
from workbench.errors import WorkbenchError
from workbench.io import read
from workbench.io.dataset import KNOWN_COLUMNS, Dataset
from workbench.io.sheets import key_of
from workbench.io.tables import completed, known_headings, read_table
from workbench.methods import Method
from workbench.recording import WAVEFORM_HZ

__all__ = ["feature_table"]


def feature_table(
    data: Any, method: Method | None, fitted: Collection[str] = ()
) -> pd.DataFrame | None:
    """Return `data` as a feature table with `file` and `error`, or None if it holds recordings.

    A table that `features` made is always one. A method that learns from readings also takes
    any table that names each row's specimen and has its truth, or has the `fitted` features.
    """
    reading = method.indicator.reading if method and method.learns_from == "readings" else ""
    whole = bool(method and method.table_headings)

    def is_features(headings: Iterable[Any]) -> bool:
        given = set(headings)
        if marks := method and method.table_headings:
            keys = {key_of(split_unit(str(name))[0]) for name in given}
            return bool(keys.intersection(marks)) or (
                isinstance(data, pd.DataFrame) and _is_slow(data)
            )
        if not reading or {"file", "error"} <= given:
            return {"file", "error"} <= given
        if len(fitted):
            return bool(given.intersection(fitted) - set(KNOWN_COLUMNS))
        known = set(known_headings(given).values())
        return bool(known & {"file", "group"} and known & {reading, "label"})

    if isinstance(data, list | tuple) and len(data) == 1:
        [data] = data
    if reading and not whole and isinstance(data, Dataset) and len(data) == 1:
        data = data[0].source  # a picker gives any file as a dataset
    origin = "table" if whole else "row"
    if isinstance(data, str | os.PathLike):
        origin, data = (
            Path(data).name + ("" if whole else " row"),
            read_table(Path(data).expanduser(), is_features),
        )
    if not (isinstance(data, pd.DataFrame) and is_features(data)):
        return None
    return (
        data.reset_index(drop=True)
        if {"file", "error"} <= set(data)
        else completed(data, origin, one_file=whole)
    )


def _is_slow(table: pd.DataFrame) -> bool:
    """Whether a table's rows are no samples of a waveform, as far as its time column says."""
    with suppress(WorkbenchError):
        return (read(table.head(100)).rate or 0) < WAVEFORM_HZ
    return True
