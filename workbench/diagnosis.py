"""Verdicts, each with its reason, figures and findings."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
import pandas as pd

from workbench.support.masks import true_runs
from workbench.verdicts import (
    CANNOT_TELL,
    FAULTS,
    GRADES,
    HEALTHY,
    MILD,
    SEVERE,
    WORST_FIRST,
    worst_of,
)

__all__ = ["Diagnosis", "worst_first"]

_WORDS = ["file", "verdict", "reason"]
BATCH = 20_000  # entries encoded at once
PERSISTS = 3  # successive windows that show a fault to be more than a blip
STRAY_SHARE = 0.01  # This share of a sound machine's windows may raise an alarm by chance.
# In a healthy file, this share of the running windows may follow the last graded one.
MOST_UNSEEN = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """A verdict for each recording, window or row, in input order.

    `table` has the columns `file`, `verdict` and `reason`, then one for each figure, and last the
    `findings`, as a tuple of `verdicts.Finding`. Iterating gives the entries that
    `workbench diagnose --json` prints.
    """

    table: pd.DataFrame

    def __post_init__(self) -> None:
        table = self.table.copy(deep=False)
        given = table.pop("findings") if "findings" in table else ()
        findings = [tuple(found) if isinstance(found, tuple | list) else () for found in given]
        findings = findings or [()] * len(table)
        table["findings"] = pd.Series(findings, table.index, object)
        object.__setattr__(self, "table", table)

    def __repr__(self) -> str:
        return f"<Diagnosis: {self.tally}>"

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

    @property
    def tally(self) -> str:
        """The counts in words, and how many entries have a finding."""
        words = ", ".join(f"{n} {verdict}" for verdict, n in self.counts.items())
        found = self.table["findings"].astype(bool).sum()
        return f"{words}; {found} with a finding" if found else words

    def by_file(self) -> Iterator[dict[str, Any]]:
        """Yield one entry for each file, however many windows or rows it has.

        Windows in which the machine is `idle` are set aside. The file gets the worst grade, and
        each finding, that persists among the others. It is `healthy` only if most of them were
        graded, up to its end, and no unexplained change persists or ends it. Every command,
        report and panel that grades a file does so here.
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
        from workbench.pages import html_table

        named = [", ".join(f"{f.finding} ({f.grade})" for f in x) for x in self.table["findings"]]
        return html_table(self.table.assign(findings=named), rows=20)


def worst_first(diagnosis: Diagnosis, figure: str) -> pd.DataFrame:
    """Return a row for each file, with its figures: the worst first, then by this one, falling."""
    entries = list(diagnosis.by_file())
    rows = pd.DataFrame(entry | entry["figures"] for entry in entries)
    ranks = [WORST_FIRST.index(worst_of(entry["verdict"], entry["findings"])) for entry in entries]
    keys = pd.DataFrame({"rank": ranks, "size": rows.get(figure)})
    order = keys.sort_values(["rank", "size"], ascending=[True, False]).index
    return rows.drop(columns=["figures", "findings"]).loc[order]


def _overall(rows: pd.DataFrame) -> dict[str, Any]:
    """Return the entry that stands for all of a file's rows."""
    if len(rows) == 1:
        return next(_entries(rows))
    if "age" in rows and rows["age"].notna().any():
        latest = rows.sort_values("age", kind="stable", na_position="first").drop_duplicates(
            "group", keep="last"
        )
        return min(_entries(latest), key=lambda entry: WORST_FIRST.index(entry["verdict"]))
    running = rows[rows["idle"].isna()] if "idle" in rows else rows
    findings = _lasting_findings(running)
    if running["verdict"].isin(GRADES).any():
        entry = _graded(running, changed=bool(findings))
    else:
        entry = _commonest(running if len(running) else rows)
    tally = ", ".join(f"{n} {verdict}" for verdict, n in Diagnosis(rows).counts.items())
    entry["reason"] += f" The file's {len(rows)} windows or rows read: {tally}."
    return entry | {"findings": findings}


def _graded(running: pd.DataFrame, *, changed: bool) -> dict[str, Any]:
    """Return the entry of a file that has graded rows. `changed` is whether a finding persists."""
    is_graded = running["verdict"].isin(GRADES).to_numpy()
    graded, ungraded = running[is_graded], running[~is_graded]
    span = int(graded["mean_of"].max()) if "mean_of" in graded else 1
    grade = _lasting_grade(graded["verdict"], span)
    if grade == HEALTHY:
        if graded["verdict"].iloc[-1] in FAULTS:
            entry = next(_entries(graded.tail(1))) | {"verdict": CANNOT_TELL}
            entry["reason"] += " Only the last row shows that, which may be chance; measure again."
            return entry
        unexplained = ungraded[ungraded["findings"].astype(bool)]
        if len(unexplained) and (changed or unexplained.index[-1] == running.index[-1]):
            return _commonest(unexplained)
        if len(ungraded) > len(graded):
            return _commonest(ungraded)
        unseen = int(is_graded[::-1].argmax())
        if unseen >= max(PERSISTS, MOST_UNSEEN * len(running)):
            return _commonest(running.tail(unseen))
    return _typical(graded[graded["verdict"] == grade])


def _lasting_grade(grades: pd.Series, span: int = 1) -> str:
    """Return the worst grade that these successive windows persist in reaching."""
    if _persists((grades == SEVERE).to_numpy(), span):
        return SEVERE
    return MILD if _persists(grades.isin(FAULTS).to_numpy(), span) else HEALTHY


def _persists(shown: np.ndarray, span: int) -> bool:
    """Whether something shows in three windows in a row, in the last two, or too often for chance.

    Too often is in half of them, or over three standard deviations more often than strays do.
    Where each row is a mean of `span` readings, one stray reading shows in that many rows.
    """
    count, strays = shown.sum(), STRAY_SHARE * len(shown)
    _, lengths = true_runs(shown)
    in_a_row = lengths.max(initial=0) >= PERSISTS + span - 1
    often = 2 * count >= len(shown) or count > strays + 3 * math.sqrt(span * strays) + 1
    return bool(in_a_row or often or shown[-2:].all())


def _lasting_findings(running: pd.DataFrame) -> list[dict[str, str]]:
    """Return each finding that persists, with its commonest reason at the grade that does."""
    each = running["findings"].reset_index(drop=True).explode().dropna()
    found = pd.DataFrame(each.tolist(), each.index, ["finding", "grade", "reason"])
    lasting = []
    for name, rows in found.groupby("finding", sort=False):
        grade = _lasting_grade(rows["grade"].reindex(range(len(running))))
        if grade in FAULTS:
            reason = rows["reason"][rows["grade"] == grade].mode()[0]
            lasting.append({"finding": name, "grade": grade, "reason": reason})
    return lasting


def _commonest(rows: pd.DataFrame) -> dict[str, Any]:
    """Return a row with the commonest reason, among those that came nearest to a grade."""
    figures = rows.count(axis="columns")
    fullest = rows[figures == figures.max()]
    return _typical(fullest[fullest["reason"] == fullest["reason"].mode()[0]])


def _typical(rows: pd.DataFrame) -> dict[str, Any]:
    """Return the row whose figures lie nearest to their medians."""
    off_middle = (rows.select_dtypes("number").rank(pct=True) - 0.5).abs().fillna(0.5)
    return next(_entries(rows.iloc[[off_middle.sum(axis="columns").argmin()]]))


def _as_json(table: pd.DataFrame) -> str:
    """Return a comma and a line for each entry. Rows repeat values, so each is encoded once."""

    def encoded(column: pd.Series, *befores: str) -> tuple[np.ndarray, np.ndarray]:
        codes, values = pd.factorize(column.to_numpy())  # a missing value gets the last text
        plain = map(_as_dictionaries, values) if column.name == "findings" else values.tolist()
        texts = [json.dumps(value) for value in plain]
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
    codes, texts = encoded(table["findings"], '}, "findings": ')
    parts.append((texts[0] + "}")[codes])
    return "".join(np.column_stack(parts).ravel().tolist())


def _as_dictionaries(findings: tuple[Any, ...]) -> list[dict[str, str]]:
    return [finding._asdict() for finding in findings]


def _figures(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=[*_WORDS, "findings"]).replace([np.inf, -np.inf], np.nan)


def _entries(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    figures = _figures(table)
    names = list(figures)
    columns = [figures[name].to_numpy(dtype=object, na_value=None).tolist() for name in names]
    for file, verdict, reason, findings, *values in zip(
        *(table[name].tolist() for name in (*_WORDS, "findings")), *columns, strict=True
    ):
        known = {n: value for n, value in zip(names, values, strict=True) if value is not None}
        entry = {"file": file, "verdict": verdict, "reason": reason, "figures": known}
        yield entry | {"findings": _as_dictionaries(findings)}
