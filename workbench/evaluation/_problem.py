"""What estimators learn from a user's tables: which rows, which columns, and which truth."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, check_choice, listed
from workbench.evaluation.counts import lost_rows
from workbench.io import naming
from workbench.io.manifest import NUMBER_COLUMNS, column_meant
from workbench.io.tables import START, completed, feature_columns, read_table
from workbench.pipeline.windowing import SAMPLES
from workbench.splits import files_of
from workbench.verdicts import HEALTHY, read_label, tidy_label

Task = Literal["classes", "number", "outliers"]

FAULTY = "faulty"  # To an outlier detector, this is every class but the healthy one.
MOST_LEVELS = 8  # More fractions than this are measurements, and no classes such as fault sizes.
# These columns of a manifest are measured, and are no settings of the machine.
READINGS = {*NUMBER_COLUMNS} - {"speed", "supply", "rate"}
MOST_LACKING = 0.2  # A column that more than this share of the files lack tells them apart.


class Problem(NamedTuple):
    """The rows that have a truth and features, with those of any test tables after the others."""

    table: pd.DataFrame
    rows: pd.Series  # each one's place in its own table
    test: pd.Series  # the name of each one's test table, or None in the table to learn from
    truth: pd.Series
    task: Task
    features: list[str]
    samples: np.ndarray | None  # rows × channels × time
    notes: list[str]


def pose(
    data: Any,
    tests: Mapping[str, Any],
    target: str,
    hold_out: str | None,
    features: Sequence[str] | None,
    task: Task,
) -> Problem:
    """Choose the rows and columns to learn from. By default, no fact of a file is a feature."""
    tables, notes = [], []
    for name, given in [(None, data), *tests.items()]:
        table = _opened(given, target, hold_out)
        labelled = _truth(table[target], task).notna()
        lost = lost_rows(table[labelled])
        if unlabelled := (~labelled).sum():
            lost.append(f"{unlabelled} rows with no {target} are left out")
        notes += [
            f"in {name or 'the test table'}, {each}" if tests and name is not None else each
            for each in lost
        ]
        tables.append(table[labelled & table["error"].isna()])
        if tables[-1].empty:
            raise WorkbenchError(f"No row has both a {target} and features.")
    for name in features or ():
        check_choice("column", name, tables[0].columns)
    offered = [name for name in _offered(tables[0], target) if name not in (target, hold_out)]
    chosen = list(features or (name for name in offered if tables[0][name].notna().any()))
    for at, name in enumerate(tests, 1):
        tables[at] = tables[at].rename(columns=lambda c: _spelt_as(c, chosen))
        if absent := [column for column in chosen if column not in tables[at]]:
            raise WorkbenchError(
                f"The test table {name}".strip() + f" lacks {listed(absent, 3)}; make it as the "
                "other was made, or name the columns that both have as features=."
            )
    whole = pd.concat(tables, ignore_index=True)
    truth = _truth(whole[target], task).infer_objects()
    lacking = _lacking(whole[chosen], files_of(whole), truth if task != "number" else None)
    if 2 * len(lacking) > len(chosen):
        raise WorkbenchError(
            f"Whole files lack {listed(lacking, 3)}, so the columns would tell the files apart. "
            "Choose like channels in all, as in channels=1, or name them with columns=."
        )
    chosen = [name for name in chosen if name not in lacking]
    if not (chosen or SAMPLES in whole):
        raise WorkbenchError("There is no column of numbers to learn from.")
    if lacking:
        notes.append(f"whole files lack {listed(lacking, 3)}, so no estimator sees that")
    if not features:
        notes += _passed_over(tables[0], target, {*offered, target, hold_out or ""})
    if "rate" in tables[0].attrs.get("facts", ()) and tables[0]["rate"].nunique() > 1:
        notes.append("the files' rates differ, which features may give away unless resampled")
    sizes = [len(table) for table in tables]
    return Problem(
        whole,
        pd.Series(np.concatenate([table.index for table in tables])),
        pd.Series(np.repeat(np.array([None, *tests], object), sizes), dtype=object),
        truth,
        task,
        chosen,
        _stacked(whole[SAMPLES]) if SAMPLES in whole else None,
        notes,
    )


def _spelt_as(name: str, names: Sequence[str]) -> str:
    return name if name in names else {n.casefold(): n for n in names}.get(name.casefold(), name)


def _is_as_made(table: pd.DataFrame, target: str) -> bool:
    """Whether the columns stand as `features` puts them, with the facts before `window_start`."""
    names = list(table.columns)
    if START not in names:
        return False
    before = set(names[: names.index(START)])
    known = target in before or target not in table.attrs.get("facts", [target])
    return known and "file" in names[:2] and "error" not in before


def _offered(table: pd.DataFrame, target: str) -> list[str]:
    """Return the columns that were measured, in whatever order they stand.

    A saved table does not say which are a file's facts, but those stay the same over its windows.
    """
    placed = feature_columns(table) if _is_as_made(table, target) else []
    others = feature_columns(table.drop(columns=START, errors="ignore"))
    others = [
        n for n in others if n not in placed and (table[n].astype(float).diff() == 1).mean() < 0.9
    ]
    if "facts" in table.attrs:
        return placed + others
    varies = table[others].groupby(table["file"]).nunique().max() > 1
    return placed + list(varies.index[varies]) or others


def _opened(data: Any, target: str, hold_out: str | None) -> pd.DataFrame:
    """Return a table with the manifest's headings, and the user's own for the two they named."""
    table = data
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".parquet":
        with naming(os.fspath(data), "table"):
            table = pd.read_parquet(Path(data).expanduser())
    elif isinstance(data, str | os.PathLike):
        wanted = {column_meant(target), "error", START}
        table = read_table(
            Path(data).expanduser(),
            lambda cells: sum(map(bool, cells)) > 1 and bool(wanted & {*map(column_meant, cells)}),
        )
    if not isinstance(table, pd.DataFrame):
        raise WorkbenchError(
            f"Estimators are scored on a feature table with a column {target!r}; make one with "
            "wb.features or wb.windows."
        )
    table = table.set_axis(table.columns.map(str), axis="columns")
    whole = completed(table)
    for name in filter(None, (target, hold_out)):
        if alike := [
            c for c in whole if name not in whole and column_meant(c) == column_meant(name)
        ]:
            whole = whole.rename(columns={alike[0]: name}) if name not in table else whole
        if name not in whole and name in table:
            whole[name] = table[name].to_numpy()
    if target not in whole:
        offered = [n for n in table.attrs.get("facts", whole) if n not in ("file", "error")]
        foldered = whole["file"].astype(str).str.contains("/").all()
        advice = " If each class has a folder, open them by a pattern such as rig/{label}/*."
        raise WorkbenchError(
            f"There is no column {target!r} to predict; set target to one of "
            f"{listed(offered, 20) or 'the columns of your manifest'}."
            + (advice if foldered else "")
        )
    if SAMPLES in whole and not any(isinstance(cell, np.ndarray) for cell in whole[SAMPLES][:1000]):
        whole = whole.drop(columns=SAMPLES)  # which a saved table has only as text
    named = whole.reindex(columns=["group"])["group"].dropna()
    if named.is_unique and 0 in named.index and named.index.equals(whole[target].dropna().index):
        whole[["group", target]] = whole[["group", target]].ffill()  # They were merged cells.
    elif whole[target].dtype.kind == "O" and 1 < whole[target].nunique() == whole[target].count():
        raise WorkbenchError(f"Each {target} stands only once, as in merged cells; fill them down.")
    return whole.assign(error=whole["error"].replace("", None))


def _truth(given: pd.Series, task: Task) -> pd.Series:
    """Return numbers, or classes in one spelling each, with NaN where there is none."""
    if task == "number":
        try:
            return pd.to_numeric(given).astype(float)
        except ValueError as error:
            raise WorkbenchError(
                f"{given.name} is no number ({error}); use a classifier."
            ) from None
    if task == "classes" and pd.api.types.is_integer_dtype(given):
        return given
    measured = given.dtype.kind == "f" and (given % 1 > 0).any()
    if measured and (given.nunique() > MOST_LEVELS or column_meant(str(given.name)) in READINGS):
        raise WorkbenchError(
            f"{given.name} holds measurements, and no classes; use regressors, or cut it into "
            "classes with pandas.cut."
        )
    read = read_label if task == "outliers" else tidy_label
    text = given.astype(object).map({cell: read(cell) for cell in given.dropna().unique()})
    text = text.astype(object).where(text.notna() & (text != ""))
    if task == "outliers":
        return text.mask(text.notna() & (text != HEALTHY), FAULTY)
    return text.groupby(text.map(str).str.casefold()).transform("first")


def _lacking(values: pd.DataFrame, files: pd.Series, classes: pd.Series | None) -> list[str]:
    """Return the columns that are empty in many whole files, or in a whole class."""
    filled = values.loc[:, values.isna().any()].notna()
    empty = ~filled.groupby(files).any()
    lacking = empty.sum() > max(MOST_LACKING * len(empty), 1)
    if classes is not None:
        lacking |= ~filled.groupby(classes).any().all()
    return list(filled.columns[lacking])


def _passed_over(table: pd.DataFrame, target: str, used: set[str]) -> list[str]:
    """Refuse a feature with stray text in it, and name other columns that may be meant as one."""
    facts = {*used, *table.attrs.get("facts", ()), "file", "label", "group", "error", SAMPLES}
    first = table.columns.get_loc(START) if _is_as_made(table, target) else 0
    others = [name for name in table.columns[first:] if name not in {*facts, START}]
    for name in others:
        numbers = pd.to_numeric(table[name].dropna().map(str), errors="coerce")
        if 0.5 < numbers.notna().mean() < 1:
            raise WorkbenchError(
                f"{name} has {table[name][numbers.isna().idxmax()]!r} among its numbers; "
                "correct that cell, or empty it."
            )
    return [f"no estimator sees {listed(others, 5)}"] if others else []


def _stacked(windows: pd.Series) -> np.ndarray:
    shapes = {np.shape(window) for window in windows}
    if () in shapes:
        raise WorkbenchError("Some rows have no samples; make every table with wb.windows.")
    if len(shapes) > 1:
        raise WorkbenchError(
            f"The windows differ in their channels or samples, as {min(shapes)} and {max(shapes)} "
            "do; give wb.windows a window, like channels= and one resample= for all."
        )
    return np.stack(list(windows), dtype=np.float32)
