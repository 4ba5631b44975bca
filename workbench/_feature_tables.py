"""Telling a table of features, in memory or saved, from a recording."""

import gzip
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.channels import split_unit
from workbench.io import _cells
from workbench.io._limits import naming
from workbench.io._manifest import column_meant, unit_size
from workbench.io._sheets import Sheet, key_of, read_sheet
from workbench.io.dataset import Dataset
from workbench.methods import Method

HEAD = 2**16  # bytes in which a saved table's header must lie
_NAMES = ("file", "group", "label", "machine", "point", "channel")  # text, even if they are digits
_FACTS = (*_NAMES, "wear", "cutting_time", "run", "error")


def feature_table(
    data: Any, method: Method | None, fitted: Collection[str] = ()
) -> pd.DataFrame | None:
    """Return `data` as a feature table with `file` and `error`, or None if it holds recordings.

    A table that `features` made is always one. A method that learns from readings also takes
    any table that names each row's specimen and has its truth, or has the `fitted` features.
    """
    if isinstance(data, list | tuple) and len(data) == 1:
        [data] = data
    if isinstance(data, Dataset) and len(data) == 1 and method and method.learns_from_readings:
        data = data[0].source if isinstance(data[0].source, Path) else data  # as a picker gives it
    origin = "row"
    if isinstance(data, str | os.PathLike):
        origin, data = f"{Path(data).name} row", _read(Path(data).expanduser(), method, fitted)
    if not isinstance(data, pd.DataFrame):
        return None
    if {"file", "error"} <= set(data):
        return data.reset_index(drop=True)
    return completed(data, origin) if _is_features(data.columns, method, fitted) else None


def completed(table: pd.DataFrame, origin: str = "row") -> pd.DataFrame:
    """Return a table from elsewhere with a manifest's headings, and a `file` for each row."""
    names = _known_headings(table.columns)
    table = table.rename(columns=names).rename(columns=str).reset_index(drop=True).copy()
    for heading, name in names.items():
        if name == "wear" and (size := unit_size(name, split_unit(heading)[1])) not in (1, None):
            table["wear"] = pd.to_numeric(table["wear"], errors="coerce") * size
    missing = {"file": [f"{origin} {n}" for n in range(1, len(table) + 1)], "error": None}
    return table.assign(**{name: cells for name, cells in missing.items() if name not in table})


def _known_headings(headings: Iterable[Any]) -> dict[str, str]:
    """Return the manifest's name for each heading that has one. An exact name comes first."""
    meant = {h: column_meant(split_unit(h)[0]) for h in headings if isinstance(h, str)}
    found = {}
    for name in _FACTS:
        if alike := [heading for heading in meant if meant[heading] == name]:
            found[name if name in alike else alike[0]] = name
    return found


def _is_features(headings: Iterable[Any], method: Method | None, fitted: Collection[str]) -> bool:
    given, known = set(headings), set(_known_headings(headings).values())
    if {"file", "error"} <= given:
        return True
    if not (method and method.learns_from_readings):
        return False
    if len(fitted):
        return bool(given.intersection(fitted) - set(_FACTS))
    return bool(known & {"file", "group"} and known & {method.indicator.reading, "label"})


def _read(path: Path, method: Method | None, fitted: Collection[str]) -> pd.DataFrame | None:
    """Read a CSV file whose header, under any title rows, is that of a feature table."""
    saved = path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv", ".txt"))
    if not (saved and os.path.isfile(path)) or path.stem.lower() == "manifest":  # noqa: PTH113
        return None
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            lines = file.read(HEAD).decode("utf-8-sig", "replace").splitlines()[:10]
    except (OSError, EOFError):  # reading it as a recording says what is wrong
        return None
    for number, line in enumerate(lines):
        separator = max(",;\t", key=line.count)
        headings = [cell.strip(' "') for cell in line.split(separator)]
        if {"file", "error"} <= set(headings):  # from `features`, so regular and perhaps huge
            comma = separator != "," and re.search(r"\d,\d", "".join(lines[number + 1 :]))
            table = pd.read_csv(
                path,
                sep=separator,
                decimal="," if comma else ".",
                skiprows=number,
                dtype=dict.fromkeys(_NAMES, str),
                encoding_errors="replace",
                skipinitialspace=True,
            )
            return table.dropna(how="all")
        if _is_features(headings, method, fitted):
            sheet = read_sheet(path, key_of(split_unit(next(filter(None, headings)))[0]))
            with naming(str(path), "table"):
                return _typed(sheet)
    return None


def _typed(sheet: Sheet) -> pd.DataFrame:
    """Return a table as a person saved it, with numbers in every column that holds only those."""
    typed = [cell.strip() for cell in sheet.rows[sheet.header]]
    table = pd.DataFrame([row for _, row in sheet.body()], columns=typed, dtype=object)
    known = _known_headings(typed)
    numeric = [name for name in typed if known.get(name) not in _NAMES]
    decimal = _cells.decimal_mark(table[numeric].to_numpy().ravel(), sheet.separator)
    columns = {}
    for place, (name, (_, unit)) in enumerate(zip(typed, sheet.headings, strict=True)):
        cells = table.iloc[:, place]
        column = cells.where(cells != "")
        numbers = [_cells.number(cell, decimal) for cell in cells] if name in numeric else [None]
        if None not in numbers:
            column = pd.Series(numbers, dtype=float)
        if known.get(name) == "wear" and unit and not split_unit(name)[1]:  # from a row of units
            name = f"{name} ({unit})"
        if name or column.notna().any():
            columns[name or f"Unnamed: {place}"] = column  # as pandas calls its own index
    return pd.DataFrame(columns)
