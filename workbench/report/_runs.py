"""From names and parameters to reports on disk."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from workbench.errors import WorkbenchError
from workbench.methods import get_method
from workbench.pages import render
from workbench.pipeline import open_saved, settings_for
from workbench.pipeline.feature_tables import feature_table
from workbench.pipeline.model import versions
from workbench.report._notebooks import Notebook, default_reports, open_notebook
from workbench.support.files import as_csv
from workbench.support.outputs import Outputs
from workbench.support.parameters import share_out
from workbench.support.running import in_parallel

Result = dict[str, Any]
_NO_RESULT: Result = {"verdict": None, "headline": "", "data": "", "verdicts": [], "scores": {}}


@dataclass(frozen=True)
class Run:
    """One notebook with checked parameters, and the page that it becomes."""

    notebook: Notebook
    parameters: dict[str, Any]  # the notebook's parameters and its method's settings
    stem: str  # the name of its page and its JSON, within the output folder

    @property
    def injected(self) -> dict[str, Any]:
        """The parameters as the notebook takes them, with the settings that it lacks in one."""
        declared = {k: v for k, v in self.parameters.items() if k in self.notebook.parameters}
        settings = {k: v for k, v in self.parameters.items() if k not in declared}
        return declared | {"settings": settings} if settings else declared


def write_reports(
    names: Sequence[str | os.PathLike[str]] = (),
    out: str | os.PathLike[str] = "reports",
    *,
    parameters: Mapping[str, Any] | None = None,
    opening: Mapping[str, Any] | None = None,
    code: bool = False,
) -> Path:
    """Run notebooks into HTML reports, each with its JSON, and return the index page.

    Parameters
    ----------
    names
        Methods, "capture", or the paths of any notebooks. With none, the four default reports.
    out
        The folder to write to.
    parameters
        Each goes to the notebooks that declare it, or whose method has it as a setting.
    opening
        Options for `Dataset.open`, such as `rate`.
    code
        Whether the pages show the notebooks' code.

    A notebook that fails leaves its earlier report as it was.
    """
    runs = plan(names, Path(out), parameters or {}, opening or {})
    outputs = claimed(Path(out), runs)
    results = perform(runs, outputs, code=code)
    index = write_index(outputs)
    raise_failures(runs, results)
    return index


def plan(
    names: Sequence[str | os.PathLike[str]],
    out: Path,
    parameters: Mapping[str, Any],
    opening: Mapping[str, Any],
) -> list[Run]:
    """Check all that can be checked before a kernel starts."""
    opened = [open_notebook(name) for name in dict.fromkeys(names or default_reports())]
    notebooks = {notebook.name: notebook for notebook in opened}
    if len(notebooks) < len(opened) or notebooks.keys() & {"index", "sweep"}:
        raise WorkbenchError("Two pages would have the same name; rename one of the notebooks.")
    chosen = share_out(parameters, {name: each.kinds for name, each in notebooks.items()})
    if (parameters.get("data") or parameters.get("model")) and not names:
        raise WorkbenchError("Name the method that the data is for, as in `report rotor-bars`.")
    if opening and not parameters.get("data"):
        raise WorkbenchError("Options for reading data were given with no data; add --data.")
    runs = []
    for name, notebook in notebooks.items():
        values = chosen[name]
        if notebook.method:
            _check_inputs(notebook.method, values)
        if notebook.path == open_notebook("capture").path:
            values = {"folder": str(out / "captures")} | values
        if opening:
            if "opening" not in notebook.parameters:
                raise WorkbenchError(f"{name} has no `opening` parameter for how to read data.")
            values |= {"opening": dict(opening)}
        runs.append(Run(notebook, values, name))
    return runs


def _check_inputs(method: str, values: dict[str, Any]) -> None:
    if values.get("data"):
        open_saved(values["data"])
        record = get_method(method)
        if record.learns_from != "readings" and feature_table(values["data"], record) is not None:
            raise WorkbenchError(
                f"{values['data']} is a table of features, and this notebook draws recordings; "
                "give those, or use `workbench diagnose --report`."
            )
    settings_for(method, values.get("model"))


def claimed(out: Path, runs: Sequence[Run], *others: str) -> Outputs:
    """Return the output folder, once it is sure that the runs overwrite no file of the user's."""
    outputs = Outputs(out, "report")
    files = [f"{run.stem}.{suffix}" for run in runs for suffix in ("html", "json")]
    files += [f"{run.stem}-{table}.csv" for run in runs for table in ("scores", "verdicts")]
    outputs.claim(["index.html", *files, *others])
    return outputs


def perform(runs: Sequence[Run], outputs: Outputs, *, code: bool) -> list[Result | str]:
    """Make the reports, one on each core, and return each one's result or why it failed."""
    from workbench.report.kernel import kernel

    kernels: list[Any] = []
    cells = sum(run.notebook.path.read_bytes().count(b'"outputs"') for run in runs)
    progress = tqdm(total=cells, unit="cell", disable=None, leave=False)

    def attempt(run: Run) -> Result | str:
        progress.write(f"Running {run.stem}", file=sys.stderr)
        try:
            with kernel(preload="workbench.widgets" if run.notebook.edition else "") as manager:
                kernels.append(manager.provisioner.process)
                return _report(run, outputs, code, manager, lambda **_: progress.update())
        except WorkbenchError as error:
            return str(error)

    def kill_kernels() -> None:
        for process in kernels:  # Ctrl-C does not reach them
            process.kill()

    with progress:
        return list(in_parallel(attempt, runs, on_exit=kill_kernels))


def raise_failures(runs: Sequence[Run], results: Sequence[Result | str]) -> None:
    """Raise one error that names each run that failed."""
    pairs = zip(runs, results, strict=True)
    if failures := [f"{run.stem}: {why}" for run, why in pairs if isinstance(why, str)]:
        raise WorkbenchError("\n".join(failures))


def write_index(outputs: Outputs) -> Path:
    """List every report in the folder, whichever run wrote it."""
    files = [name for name in outputs.names() if name.endswith(".json") and "/" not in name]
    usual = default_reports()
    names = [file.removesuffix(".json") for file in files if outputs.holds(file)]
    names.sort(key=lambda name: (usual.index(name) if name in usual else len(usual), name))
    results = {name: json.loads((outputs.folder / f"{name}.json").read_bytes()) for name in names}
    page = render("index", title="Reports", results=results, swept=outputs.holds("sweep.html"))
    return outputs.folder / outputs.write("index.html", page)


def _report(run: Run, outputs: Outputs, code: bool, manager: Any, on_cell: Callable) -> Result:
    from workbench.report import _export, kernel

    executed = kernel.execute(run.notebook.path, run.injected, manager, on_cell)
    shown = [output for cell in executed.cells for output in cell.get("outputs", ())]
    found = [o["metadata"]["workbench"] for o in shown if "workbench" in o.get("metadata", {})]
    result = _NO_RESULT | (found[-1] if found else {})
    parameters = {name: line.default for name, line in run.notebook.parameters.items()}
    parameters.pop("settings", None)
    parameters |= run.parameters
    title = _export.title_of(executed) or run.notebook.name
    listed = parameters | {"data": result["data"]} if result["data"] else parameters
    page = outputs.write(f"{run.stem}.html", _export.page(executed, listed, code=code, title=title))
    tqdm.write(f"Wrote {outputs.folder / page}", file=sys.stderr)
    result |= {"title": title, "parameters": parameters, "versions": versions()}
    outputs.write(f"{run.stem}.json", json.dumps(result, indent=2, default=str))
    scores = [{"score": name} | score for name, score in result["scores"].items()]
    for name, rows in {"scores": scores, "verdicts": result["verdicts"]}.items():
        if rows:
            outputs.write(f"{run.stem}-{name}.csv", as_csv(pd.DataFrame(rows)))
        else:
            outputs.remove(f"{run.stem}-{name}.csv")
    return result
