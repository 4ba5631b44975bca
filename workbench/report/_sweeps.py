"""A grid of parameters, run in parallel into one page that compares the scores."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.errors import WorkbenchError
from workbench.methods import NAMES
from workbench.pages import html_table, render
from workbench.report._notebooks import default_reports
from workbench.report._runs import Result, Run, claimed, perform, plan, raise_failures, write_index
from workbench.support.files import as_csv

MAX_COMBINATIONS = 10_000


def sweep(
    names: Sequence[str],
    out: str | os.PathLike[str],
    grid: Mapping[str, Sequence[Any]],
    *,
    parameters: Mapping[str, Any] | None = None,
    opening: Mapping[str, Any] | None = None,
    code: bool = False,
) -> Path:
    """Report on every combination of the grid's values, and return the comparison page.

    The other arguments are those of `write_reports`.
    """
    if (size := math.prod(map(len, grid.values()))) > MAX_COMBINATIONS:
        raise WorkbenchError(f"The grid has {size} combinations; keep to {MAX_COMBINATIONS}.")
    folder = Path(out)
    runs = [
        replace(run, stem=f"sweep/{run.notebook.name}-{number}")
        for number, values in enumerate(product(*grid.values()), start=1)
        for run in plan(
            names or [name for name in default_reports() if name in NAMES],
            folder,
            {**(parameters or {}), **dict(zip(grid, values, strict=True))},
            opening or {},
        )
    ]
    outputs = claimed(folder, runs, "sweep.csv", "sweep-summary.csv", "sweep.html")
    for run in runs:
        _check_applies(run, grid)
    results = perform(runs, outputs, code=code)
    pairs = list(zip(runs, results, strict=True))
    done = [(run, result) for run, result in pairs if not isinstance(result, str)]
    if not done:  # the last sweep stays as it was
        raise_failures(runs, results)
    table = pd.DataFrame(
        {"report": run.notebook.name, **{name: _cell(run.parameters.get(name)) for name in grid}}
        | {
            name: score.get("accuracy", score.get("error"))
            for name, score in result["scores"].items()
        }
        for run, result in done
    )
    idle = [name for name in grid if _changes_nothing(name, done, grid)]
    summary = _over_seeds(table, list(grid), seeded="seed" in grid and "seed" not in idle)
    # The files keep shares, and the page has them in per cent.
    errors = {run.notebook.name for run, result in done if result.get("chance") is None}
    shown, shares = summary.copy(), ~summary["report"].isin(errors)
    shown.loc[shares, ["mean", "spread"]] *= 100
    shown["measure"] = shares.map({True: "accuracy (%)", False: "mean error"})
    chance = (
        pd.Series([r.get("chance") for _, r in done], table["report"], float)
        .groupby(level=0)
        .mean()
    )
    figure = _figure(shown, [name for name in grid if name != "seed"], 100 * chance)
    html = render(
        "sweep",
        title="Parameter sweep",
        names=list(grid),
        recipes=list(table.columns[1 + len(grid) :]),
        runs=pairs,
        idle=idle,
        summary=html_table(shown, rows=len(shown)),
        meanings={
            k: run.notebook.parameters[k].meaning
            for run in runs
            for k in grid.keys() & run.notebook.parameters
        },
        figure=figure,
        fixed={
            k: v for _, result in done for k, v in result["parameters"].items() if k not in grid
        },
        versions=done[0][1]["versions"],
        splits=sorted(
            {
                f"{run.notebook.name}. Data: {result['data']}. Split: {score['split']}"
                for run, result in done
                for score in result["scores"].values()
            }
        ),
        table=outputs.write("sweep.csv", as_csv(table)),
        means=outputs.write("sweep-summary.csv", as_csv(summary)),
    )
    page = outputs.write("sweep.html", html)
    write_index(outputs)
    raise_failures(runs, results)
    return folder / page


def _check_applies(run: Run, grid: Mapping[str, Any]) -> None:
    if run.parameters.get("data") and (idle := grid.keys() & run.notebook.simulated_only):
        raise WorkbenchError(
            f"{min(idle)} changes only the simulated machine of {run.notebook.name}, so with "
            "--data every run would be the same; sweep another parameter, or leave out --data."
        )


def _cell(value: Any) -> Any:
    return str(value) if isinstance(value, list | dict) else value


def _changes_nothing(name: str, done: list[tuple[Run, Result]], grid: Mapping[str, Any]) -> bool:
    """Whether runs that differ only in this parameter all have the same scores and verdicts."""
    outcomes = defaultdict(list)
    for run, result in done:
        others = [run.notebook.name, *(run.parameters.get(key) for key in grid if key != name)]
        numbers = [
            [v for v in s.values() if not isinstance(v, str)] for s in result["scores"].values()
        ]
        outcomes[repr(others)].append(repr((numbers, result["verdicts"], result["headline"])))
    compared = [seen for seen in outcomes.values() if len(seen) > 1]
    return bool(compared) and all(len(set(seen)) == 1 for seen in compared)


def _over_seeds(table: pd.DataFrame, names: list[str], *, seeded: bool) -> pd.DataFrame:
    """Return each score's mean, and its spread where the seeds made different runs."""
    keys = ["report", *(name for name in names if name != "seed")]
    scores = table.melt(["report", *names], var_name="score").dropna(subset="value")
    grouped = scores.astype({"value": float}).groupby([*keys, "score"], sort=False, dropna=False)
    summary = grouped["value"].agg(mean="mean", spread="std", seeds="size").reset_index()
    return summary if seeded else summary.assign(spread=float("nan"), seeds=1)


def _figure(summary: pd.DataFrame, names: list[str], chance: pd.Series) -> str:
    if summary.empty:
        return ""
    from workbench.plots.html import as_html
    from workbench.plots.results import sweep_lines

    figures = (
        sweep_lines(rows, names, title, rows["measure"].iloc[0].capitalize(), chance[title])
        for title, rows in summary.groupby("report", sort=False)
    )
    return "".join(map(as_html, figures))
