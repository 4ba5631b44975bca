"""The one way through: recordings → feature table → model → diagnosis."""

import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from functools import cache
from typing import Any

import pandas as pd

from workbench.diagnosis import Diagnosis
from workbench.errors import WorkbenchError, check_choice
from workbench.io.dataset import OPENING, Dataset, Entry
from workbench.methods import Method, get_method
from workbench.pipeline.feature_tables import feature_table
from workbench.pipeline.model import Model, load_model, versions
from workbench.pipeline.windowing import Cutting, Function, measure_windows
from workbench.verdicts import ERROR, read_label, tidy_label

__all__ = ["diagnose", "features", "fit", "labels_of", "settings_for"]

ModelSource = Model | str | os.PathLike[str] | None


def features(method: str | Method | Function, data: Any, **options: Any) -> pd.DataFrame:
    """Return the feature table: `file`, the manifest's columns, the features and `error`.

    Parameters
    ----------
    method
        A method or its name, or a function from a `Recording` to its features by name.
    data
        A path, a recording, an array, a table, a dataset, or a list of them.
    **options
        `rate` (Hz), `speed` (rpm), `poles`, `channels`, `span` (s) and `columns`, as
        `Dataset.open` takes them, and the method's settings.

        A function takes no settings. It sees each whole recording, or else each `window` of so
        many seconds, one every `step` seconds. A slow one runs on `workers` cores, or on all.
        `snr_db` first adds white noise at that signal-to-noise ratio, which `seed` fixes.

    A file that cannot be read gets one row, with the reason under `error`. So does a window on
    which the function raises.
    """
    if callable(method):
        for name in options:
            check_choice("option", name, (*OPENING, *Cutting._fields))
        dataset = Dataset.open(data, **pop_opening(options))
        return tabulate(dataset, measure_windows(method, dataset, Cutting(**options)))
    chosen = get_method(method)
    return _table(chosen, _settings(chosen, options), data, options)


def fit(
    method: str | Method, data: Any, *, recipe: str = "recommended", seed: int = 0, **options: Any
) -> Model:
    """Learn a machine from its recordings, and return the `Model` that `diagnose` takes.

    Parameters
    ----------
    method
        The method's name, such as "rotor-bars", or a `Method` of your own.
    data
        Whatever `features` takes, or the table that it gave.
    recipe
        "recommended", "paper" for the published method, or "baseline" for the simplest alternative.
    seed
        Fixes all that is random.
    **options
        As for `features`. The settings are kept, and become the defaults of `diagnose`.

    The model's `screened` lists the files that were left out, and its `labels` says how each
    label was read.
    """
    chosen = get_method(method)
    check_choice("recipe", recipe, chosen.recipes)
    if not chosen.fit:
        raise WorkbenchError(f"{chosen.name} has nothing to fit; diagnose with no model.")
    settings = _settings(chosen, options)
    table = _table(chosen, settings, data, options)
    unread = table[table["error"].notna()]
    table = table.drop(unread.index)
    if table.empty:
        raise WorkbenchError(" ".join(["Nothing could be read to fit on.", *unread["error"][:1]]))
    given = table["label"].dropna().unique() if "label" in table else ()
    labels = {tidy_label(label): read_label(label) for label in given if tidy_label(label)}
    _check_columns(chosen, table)
    estimator = chosen.fit(table.assign(label=labels_of(table)), recipe, seed, settings)
    screened = getattr(estimator, "screened_", {})
    used = table[~table["file"].isin(list(screened))]
    numbers = used.filter(items=getattr(estimator, "feature_names_in_", ())).select_dtypes("number")
    return Model(
        method=chosen.name,
        recipe=recipe,
        seed=seed,
        settings=asdict(settings),
        features={
            name: {"unit": _unit(chosen, used, name), "low": column.min(), "high": column.max()}
            for name, column in numbers.dropna(axis="columns", how="all").items()
        },
        labels=labels,
        ignored=getattr(estimator, "ignored_", []),
        screened=dict(zip(unread["file"], unread["error"], strict=True)) | screened,
        versions=versions(),
        estimator=estimator,
    )


def diagnose(
    method: str | Method, data: Any, *, model: ModelSource = None, **options: Any
) -> Diagnosis:
    """Give a verdict, its reason and its figures for each recording, window or row.

    Parameters
    ----------
    method
        The method's name, such as "rotor-bars", or a `Method` of your own.
    data
        Whatever `features` takes, or the table that it gave.
    model
        A `Model` from `fit`, or the path of a saved one. Some methods need none.
    **options
        As for `features`. A setting that is not given is the model's.
    """
    chosen = get_method(method)
    fitted = model_for(chosen, model)
    settings = _settings(chosen, (fitted.settings if fitted else {}) | options)
    table = _table(chosen, settings, data, options, fitted)
    return judge(chosen, table, fitted, settings)


def settings_for(method: str | Method, model: ModelSource = None, **chosen: Any) -> dict[str, Any]:
    """Return every setting as `diagnose` would have it: chosen, or the model's, or the default.

    A value of None counts as not chosen, and a `model` of "" as none.
    """
    record = get_method(method)
    fitted = model_for(record, model) if model else None
    given = {name: value for name, value in chosen.items() if value is not None}
    return asdict(record.configure((fitted.settings if fitted else {}) | given))


def pop_opening(options: dict[str, Any]) -> dict[str, Any]:
    """Take the options of `Dataset.open` out of these, and return them."""
    return {name: options.pop(name) for name in OPENING if name in options}


def open_saved(data: Any, **opening: Any) -> Dataset:
    """Open data as `Dataset.open` does, but refuse at once a path at which nothing lies."""
    dataset = Dataset.open(data, **opening)
    items = data if isinstance(data, list | tuple) else [data]
    for item in items:
        if isinstance(item, str | os.PathLike):
            entries = dataset if len(items) == 1 else Dataset.open(item, **opening)
            paths = (path for entry in entries for path in entry.paths)
            if not any(path.exists() for path in paths):
                raise WorkbenchError(f"There is no file or folder {item}; check the path.")
    return dataset


def meant_for(method: Method, dataset: Dataset) -> Dataset:
    """Pass over the rows that a manifest gives to other methods, if it gives any to this one."""
    names = [entry.facts.get("method", "") for entry in dataset]
    chosen = [e for e, name in zip(dataset, names, strict=True) if name in ("", method.name)]
    if method.name not in names or len(chosen) == len(dataset):
        return dataset
    print(f"{len(dataset) - len(chosen)} rows for other methods are passed over.", file=sys.stderr)
    return Dataset(chosen, origin=dataset.origin, simulated=dataset.simulated)


def labels_of(table: pd.DataFrame) -> pd.Series:
    """Return each row's label as `verdicts.read_label` reads it, with "" for none."""
    given = table["label"] if "label" in table else pd.Series(None, table.index, object)
    meanings = {label: read_label(label) for label in given.dropna().unique()}
    return given.astype(object).map(meanings).astype(object).fillna("")


@cache
def example_model(method: str) -> Model:
    """Return a model of the method's simulated machine."""
    return fit(method, get_method(method).example())


def model_for(method: Method, model: ModelSource) -> Model | None:
    """Open the model, and check that the method can judge with it, or without one."""
    if model is None:
        if method.needs_model:
            raise WorkbenchError(
                f"{method.name} needs a model; make one with `workbench fit {method.name} DATA "
                "--out MODEL`, and give it as --model or in a fleet's `model` column."
            )
        return None
    opened = model if isinstance(model, Model) else load_model(model)
    if opened.method != method.name:
        raise WorkbenchError(
            f"The model was fitted for {opened.method}; give one fitted for {method.name}."
        )
    return opened


def measure(method: Method, entry: Entry, settings: Any) -> tuple[pd.DataFrame, datetime | None]:
    """Return one recording's features, or one row whose `error` says why not, and its start."""
    start = None
    try:
        if (rows := _rows_of(method, entry)) is not None:
            return rows.drop(columns=["file", "error"]), None
        recording = entry.load()
        start = recording.start
        rows = method.measure(recording, entry.facts, settings)
    except WorkbenchError as error:
        return pd.DataFrame({"error": [str(error)]}), start
    except MemoryError:
        why = "needs more memory than is free; close other programs, or judge a part with --span."
        return pd.DataFrame({"error": [f"{entry.file} {why}"]}), start
    return rows.assign(file_notes=" ".join(recording.notes)) if recording.notes else rows, start


def _rows_of(method: Method, entry: Entry) -> pd.DataFrame | None:
    """Return the entry's features, if it is a table of them."""
    listed = method.table_headings and entry.paths and entry.rows is None and not entry.problem
    return feature_table(entry.source, method) if listed else entry.rows


def tabulate(entries: Sequence[Entry], parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join each entry's facts to its rows from `measure`. A feature outranks a fact's column."""
    rows = pd.concat(parts, ignore_index=True)
    facts = Dataset(entries).manifest
    first_names = {entry.source: entry.file for entry in reversed(entries)}
    if len(first_names) < len(entries):  # No split may part the spans or channels of one file.
        facts["part_of"] = [first_names[entry.source] for entry in entries]
    facts = facts.loc[facts.index.repeat([len(part) for part in parts])].reset_index(drop=True)
    facts = facts.drop(columns=[*rows, "error"], errors="ignore")
    table = pd.concat([facts, rows], axis="columns")
    table["error"] = table.pop("error") if "error" in table else None
    table.attrs["facts"] = list(facts)  # so that `evaluate` takes none of them for a feature
    return table


def judge(method: Method, table: pd.DataFrame, model: Model | None, settings: Any) -> Diagnosis:
    """Judge a feature table. Rows that could not be read get the verdict `error`."""
    unread = table["error"].notna()
    parts = [pd.DataFrame({"verdict": ERROR, "reason": table.loc[unread, "error"]})]
    if not unread.all():
        _check_columns(method, table)
        judged = method.judge(
            table[~unread] if unread.any() else table, model.estimator if model else None, settings
        )
        if "file_notes" in table:
            judged["reason"] += (" " + table["file_notes"][~unread].astype(object)).fillna("")
        parts = [*parts, judged] if unread.any() else [judged]
    return Diagnosis(table[["file"]].join(pd.concat(parts)))


def _check_columns(method: Method, table: pd.DataFrame) -> None:
    """Explain a table that was edited, or made by another method or version."""
    if lost := [name for name in method.columns if name not in table]:
        raise WorkbenchError(
            f"The feature table lacks the column {lost[0]!r}; make it again with "
            "`workbench features`."
        )


def _unit(method: Method, table: pd.DataFrame, name: str) -> str:
    """Return a feature's usual unit, unless a column such as `torque_unit` states another."""
    stated = table[f"{name}_unit"].dropna() if f"{name}_unit" in table else ()
    return next(iter(stated), method.unit_of(name))


def _settings(method: Method, options: dict[str, Any]) -> Any:
    return method.configure({k: value for k, value in options.items() if k not in OPENING})


def _table(
    method: Method,
    settings: Any,
    data: Any,
    options: dict[str, Any],
    model: Model | None = None,
) -> pd.DataFrame:
    # A rate says that a table's rows are samples.
    sampled = options.get("rate") and isinstance(data, pd.DataFrame) and "error" not in data
    table = None if sampled else feature_table(data, method, model.features if model else ())
    made_with = {name: getattr(settings, name) for name in method.feature_settings}
    if table is None:
        dataset = meant_for(method, Dataset.open(data, **(opening := pop_opening(options))))
        table = tabulate(dataset, [measure(method, entry, settings)[0] for entry in dataset])
        table.attrs["made_with"] = made_with | opening
        return table
    if method.table_headings and options.get("speed"):
        table = table.assign(speed=options.pop("speed"))
    # A saved table does not say with which settings it was made.
    earlier, defaults = table.attrs.get("made_with", made_with), settings_for(method)
    for name in options.keys() & {
        "rate",
        "speed",
        "poles",
        "channels",
        "span",
        "resample",
        *made_with,
    }:
        if options[name] and options[name] not in (earlier.get(name), defaults.get(name)):
            raise WorkbenchError(
                f"{name} shapes the features, and this table of them was made with "
                f"{name}={earlier.get(name)}; give the recordings, or make the table again."
            )
    return table
