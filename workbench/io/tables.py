"""Tables of features, as `features` or a person saved them."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.channels import split_unit
from workbench.errors import WorkbenchError
from workbench.io import _cells
from workbench.io._limits import naming
from workbench.io.manifest import (
    KNOWN_COLUMNS,
    NUMBER_COLUMNS,
    column_meant,
    is_manifest,
    unit_size,
)
from workbench.io.sheets import WORKBOOKS, Sheet, read_sheet
from workbench.places import written_name

__all__ = ["START", "completed", "feature_columns", "known_headings", "read_table", "with_numbers"]

START = "window_start"  # the column that parts a file's facts from its features
HEAD = 2**16  # A saved table's header must lie within this many bytes.
# These columns are text, even if they hold digits.
_NAMES = ("file", "group", "label", "machine", "point", "channel")
_INDEX = re.compile(r"Unnamed: \d+|index|level_0")  # what pandas calls its own index
# A manifest's other columns might be features here.
_FACTS = {*KNOWN_COLUMNS, "error", START} - {"rate", "speed", "poles", "supply", "time", "span"}


def read_table(path: Path, accepts: Callable[[list[str]], bool]) -> pd.DataFrame | None:
    """Read a CSV file or workbook that has, under any title rows, a header that `accepts` takes."""
    head, workbook = None, path.suffix.lower() in WORKBOOKS and not is_manifest(path)
    if workbook or re.search(r"(?<!manifest)\.(csv|tsv|txt)(\.gz)?$", path.name.lower()):
        with suppress(WorkbenchError):  # reading it as a recording says what is wrong
            head = read_sheet(path, accepts, most_bytes=HEAD)
    if head is None:
        return None
    with naming(str(path), "table"):
        if workbook or not {"file", "error"} <= set(head.rows[head.header]):
            return _typed(head if workbook else read_sheet(path, accepts))
        # It is from `features`, so regular and perhaps huge.
        cells = [cell for row in head.rows[head.header + 1 :][:10] for cell in row]
        decimal = _cells.decimal_mark(
            (cell for cell in cells if not _cells.reads_both_ways(cell)), head.separator
        )
        table = pd.read_csv(
            path,
            sep=head.separator,
            decimal=decimal,
            skiprows=head.header,
            dtype=dict.fromkeys(_NAMES, str),
            encoding=head.encoding,
            encoding_errors="replace",
            keep_default_na=False,  # or a class called None would be lost
            na_values=[""],
            skipinitialspace=True,
        )
    table = table[table["file"] != "file"].dropna(how="all")  # as where two were joined
    return with_numbers(table, decimal)


def with_numbers(table: pd.DataFrame, decimal: str = ".") -> pd.DataFrame:
    """Return the table with numbers in each column of text that holds only those, or `#DIV/0!`."""

    def number(cell: object) -> float | None:
        return _cells.number(written_name(cell), decimal) if pd.api.types.is_scalar(cell) else None

    found = {}
    for name in table.columns[[kind.kind == "O" for kind in table.dtypes]]:
        if name not in (*_NAMES, "error") and None not in map(number, table[name][:10]):
            codes, cells = pd.factorize(table[name], use_na_sentinel=False)
            if None not in (numbers := [*map(number, cells)]) and not pd.isna(numbers).all():
                found[name] = np.array(numbers)[codes]
    return table.assign(**found) if found else table


def completed(table: pd.DataFrame, origin: str = "row", *, one_file: bool = False) -> pd.DataFrame:
    """Return a table from elsewhere with a manifest's headings and units, and a `file` column.

    Each row is a file of its own, unless it is `one_file` for each of its groups.
    """
    names = known_headings(table.columns, {"speed", "load"} if one_file else ())
    table = with_numbers(table.rename(columns=names).rename(columns=str).reset_index(drop=True))
    table = table.copy()
    for heading, name in names.items():
        if name in NUMBER_COLUMNS and (size := unit_size(name, split_unit(heading)[1]) or 1) != 1:
            table[name] = pd.to_numeric(table[name], errors="coerce") * size
    if "file" not in table and one_file:
        whose = table.filter(["group", "machine"]).assign(nobody=np.nan).iloc[:, 0]
        owners, written = pd.factorize(whose, use_na_sentinel=False)
        files = [f"{origin} {written_name(name)}".strip() for name in written]
        table["file"] = pd.Series(np.array(files, object)[owners], dtype=object)
    elif "file" not in table:
        table["file"] = [f"{origin} {n}" for n in range(1, len(table) + 1)]
    return table if "error" in table else table.assign(error=None)


def feature_columns(table: pd.DataFrame, facts: Collection[str] = KNOWN_COLUMNS) -> list[str]:
    """Return the columns of numbers that were measured, as against the `facts` of a file.

    `features` puts a file's facts before `window_start`, and what it measured from there up to
    `error`. So a feature may have a fact's name, such as `speed`.
    """
    names = list(table.columns)
    start = names.index(START) + 1 if START in names[:-2] else 0
    measured = names[start : names.index("error")] if start and "error" in names else []
    left_out = {*facts, *table.attrs.get("facts", ())} - {*measured} | {*_NAMES, START, "error"}
    return [
        name
        for name, kind in table.dtypes[start:].items()
        if kind.kind in "biuf" and name not in left_out and not _INDEX.fullmatch(str(name))
    ]


def known_headings(headings: Iterable[Any], also: Iterable[str] = ()) -> dict[str, str]:
    """Return the manifest's name for each heading that has one. An exact name comes first."""
    meant = {h: column_meant(split_unit(h)[0]) for h in headings if isinstance(h, str)}
    found = {}
    for name in {*_FACTS, *also}:
        if alike := [heading for heading in meant if meant[heading] == name]:
            found[name if name in alike else alike[0]] = name
    return found


def _typed(sheet: Sheet) -> pd.DataFrame:
    """Return a table as a person saved it, with numbers in every column that holds only those."""
    typed = [cell.strip() for cell in sheet.rows[sheet.header]]
    table = pd.DataFrame([row for _, row in sheet.body()], columns=typed, dtype=object)
    known = known_headings(typed)
    numeric = [name for name in typed if known.get(name) not in _NAMES]
    decimal = _cells.decimal_mark(table[numeric].to_numpy().ravel(), sheet.separator)
    columns = {}
    for place, (name, (_, unit)) in enumerate(zip(typed, sheet.headings, strict=True)):
        cells = table.iloc[:, place]
        column = cells.where(cells != "")
        in_cells = {_cells.peel_unit(cell)[1] for cell in cells} - {""}
        if len(in_cells) == 1:  # as in "0.05 mm"
            cells, unit = cells.map(lambda cell: _cells.peel_unit(cell)[0]), in_cells.pop()
        numbers = [_cells.number(cell, decimal) for cell in cells] if name in numeric else [None]
        if None not in numbers:
            column = pd.Series(numbers, dtype=float)
        if known.get(name) in NUMBER_COLUMNS and unit and not split_unit(name)[1]:
            name = f"{name} ({unit})"  # from the cells, or from a row of units
        if name or column.notna().any():
            columns[name or f"Unnamed: {place}"] = column  # as pandas calls its own index
    return pd.DataFrame(columns)
