"""Verdicts, each with its reason and figures."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
import pandas as pd

from workbench.verdicts import CANNOT_TELL, FAULTS, GRADES, HEALTHY, WORST_FIRST

__all__ = ["Diagnosis", "worst_first"]

_WORDS = ["file", "verdict", "reason"]
BATCH = 20_000  # entries encoded at once
PERSISTS = 3  # graded rows in a row that show a fault to be more than a blip


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """A verdict for each recording, window or row, in input order.

    `table` has the columns `file`, `verdict` and `reason`, then one for each figure. Iterating
    gives the entries that `workbench diagnose --json` prints.
    """

    table: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Diagnosis: {', '.join(f'{n} {name}' for name, n in self.counts.items())}>"

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return _entries(self.table)

    def __getitem__(self, row: int) -> dict[str, Any]:
        return next(_entries(self.table.iloc[[row]]))

    @property
    def counts(self) -> dict[str, int]:
        """How many of each verdict there are, worst first."""
        found = self.table["verdict"].value_counts()
        return {verdict: int(found[verdict]) for verdict in WORST_FIRST if verdict in found}

    def by_file(self) -> Iterator[dict[str, Any]]:
        """Yield one entry for each file, however many rows it has.

        A file gets the worst grade that three graded rows in a row reach, or its last two, or half
        of them. If only its last row is a fault, it is `cannot tell`. Every command, report and
        panel that grades a file does so here.
        """
        if self.table["file"].is_unique:
            return iter(self)
        return (_overall(rows) for _, rows in self.table.groupby("file", sort=False))

    def write_json(self, stream: TextIO) -> None:
        """Write the entries as a JSON list, one to a line."""
        stream.write("[")
        for first in range(0, len(self), BATCH):
            text = _as_json(self.table.iloc[first : first + BATCH])
            stream.write(text if first else text.removeprefix(","))
        stream.write("\n]\n")

    def _repr_html_(self) -> str:
        from workbench._pages import html_table

        return html_table(self.table, rows=20)


def worst_first(diagnosis: Diagnosis, figure: str) -> pd.DataFrame:
    """Return a row for each file, with its figures: by verdict, and then by this one, falling."""
    rows = pd.DataFrame(entry | entry["figures"] for entry in diagnosis.by_file())
    keys = pd.DataFrame({"rank": rows["verdict"].map(WORST_FIRST.index), "size": rows.get(figure)})
    order = keys.sort_values(["rank", "size"], ascending=[True, False]).index
    return rows.drop(columns="figures").loc[order]


def _overall(rows: pd.DataFrame) -> dict[str, Any]:
    """Return the typical row among those of the worst grade that persists, or that half reach."""
    level = rows["verdict"].map({grade: i for i, grade in enumerate(GRADES)}).dropna().astype(int)
    ending = rows["verdict"].iloc[1 - PERSISTS :]
    if level.empty:  # the rows that came nearest to a grade say most, by their commonest reason
        figures = rows.count(axis="columns")
        fullest = rows[figures == figures.max()]
        chosen = fullest[fullest["reason"] == fullest["reason"].mode()[0]]
    else:
        half = level.quantile(0.5, interpolation="higher")
        last = level.reindex(ending.index).fillna(0).min()  # the end cuts a run short
        worst = max(half, last, level.rolling(PERSISTS).min().fillna(0).max())
        chosen = rows.loc[level.index[level == worst]]
    off_middle = (chosen.select_dtypes("number").rank(pct=True) - 0.5).abs().fillna(0.5)
    entry = Diagnosis(chosen)[int(off_middle.sum(axis="columns").argmin())]
    if entry["verdict"] == HEALTHY and ending.iloc[-1] in FAULTS:
        entry = Diagnosis(rows)[-1] | {"verdict": CANNOT_TELL}
        entry["reason"] += " Only the last row shows that, so it may be a glitch; measure again."
    if len(rows) > 1:
        tally = ", ".join(f"{n} {verdict}" for verdict, n in Diagnosis(rows).counts.items())
        entry["reason"] += f" The file's {len(rows)} windows or rows read: {tally}."
    return entry


def _as_json(table: pd.DataFrame) -> str:
    """Return a comma and a line for each entry. Rows repeat values, so each is encoded once."""

    def encoded(column: pd.Series, *befores: str) -> tuple[np.ndarray, np.ndarray]:
        codes, values = pd.factorize(column)  # a missing value gets -1, and so the last text
        texts = [json.dumps(value) for value in values.tolist()]
        return codes, np.array([[*(one + text for text in texts), ""] for one in befores], object)

    parts = []
    for name, before in zip(_WORDS, [",\n{", ", ", ", "], strict=True):
        codes, texts = encoded(table[name], f'{before}"{name}": ')
        parts.append(texts[0, codes])
    parts.append(np.array([', "figures": {'], object).repeat(len(table)))
    follows = np.zeros(len(table), int)
    for name, column in _figures(table).items():
        key = f"{json.dumps(name)}: "
        codes, texts = encoded(column, key, f", {key}")
        parts.append(texts[follows, codes])
        follows |= codes >= 0
    parts.append(np.array(["}}"], object).repeat(len(table)))
    return "".join(np.column_stack(parts).ravel().tolist())


def _figures(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=_WORDS).replace([np.inf, -np.inf], np.nan)


def _entries(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    figures = _figures(table)
    names = list(figures)
    columns = [figures[name].to_numpy(dtype=object, na_value=None).tolist() for name in names]
    for file, verdict, reason, *values in zip(
        *(table[name].tolist() for name in _WORDS), *columns, strict=True
    ):
        known = {n: value for n, value in zip(names, values, strict=True) if value is not None}
        yield {"file": file, "verdict": verdict, "reason": reason, "figures": known}
