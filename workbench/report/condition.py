"""The condition report: what is wrong with a machine, why, and what to do about it."""

import os
from collections import defaultdict
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

import pandas as pd

from workbench import pipeline
from workbench._feature_tables import feature_table
from workbench._outputs import Outputs
from workbench._pages import render
from workbench.channels import resolve
from workbench.diagnosis import Diagnosis
from workbench.errors import WorkbenchError
from workbench.io.dataset import KNOWN_COLUMNS, Dataset, Entry
from workbench.methods import NAMES, Method, get_method
from workbench.model import Model, versions
from workbench.recording import Recording
from workbench.report.machines import Machine, machine_names, oldest_first, time_of
from workbench.verdicts import CANNOT_TELL, ERROR, GRADES, HEALTHY, WORST_FIRST

__all__ = ["condition_page", "write_condition_report"]

MOST_MACHINES = 10  # that a folder's report goes into, after its table of every file
MOST_PRINTED = 100  # rows of that table
MOST_CHANNELS = 12
DAY = 86_400  # seconds
_DRAWING = Lock()  # HoloViews keeps every figure's options in one store, which threads share


def write_condition_report(
    method: str,
    data: Any,
    path: str | os.PathLike[str],
    *,
    model: pipeline.ModelSource = None,
    **options: Any,
) -> Diagnosis:
    """Diagnose recordings, write their condition report, and return the diagnosis.

    Parameters
    ----------
    method, data, model, **options
        As for `diagnose`.
    path
        The HTML file to write. Only an earlier, unedited report is replaced.
    """
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise WorkbenchError(f"{path.name} must end in .html; for a PDF, print it from a browser.")
    outputs = Outputs(path.parent, "diagnose", {})
    outputs.claim([path.name])
    fitted = pipeline.model_for(get_method(method), model)
    opening = pipeline.pop_opening(options)
    settings = pipeline.settings_for(method, fitted, **options)
    table = feature_table(data, get_method(method), fitted.features if fitted else ())
    dataset = Dataset.open(data, **opening) if table is None else _rows_as_entries(table)
    judged = dataset if table is None else table
    diagnosis = pipeline.diagnose(method, judged, model=fitted, **settings)
    machines = _machines(method, dataset, diagnosis, model, settings)
    subject = machines[0].name if len(machines) == 1 else f"{len(machines)} machines"
    title = f"Condition of {subject}"
    outputs.write(path.name, condition_page(machines, title))
    return diagnosis


def condition_page(machines: list[Machine], title: str, *, back: str = "") -> str:
    """Return the report on these machines, worst first, which has a link to the page `back`."""
    shown = ([m for m in machines if m.standing.is_fault] or machines[:1])[:MOST_MACHINES]
    files = [(machine, row) for machine in machines for row in reversed(machine.history)]
    files.sort(key=lambda pair: WORST_FIRST.index(pair[1]["verdict"]))
    first = machines[0]
    defaults = pipeline.settings_for(first.method) if first.method in NAMES else {}
    model = "unsaved" if isinstance(first.model, Model) else Path(first.model or "none").name
    made = {"method": first.method, "model": model}
    made |= {name: value for name, value in first.settings.items() if value != defaults.get(name)}
    return render(
        "condition",
        title=title,
        back=back,
        files=files,
        printed=MOST_PRINTED,
        machines=len(machines),
        sections=[_section(m, headed=len(machines) > 1) for m in shown],
        made=made,
        version=versions().get("fault-workbench", ""),
    )


def _section(machine: Machine, *, headed: bool) -> str:
    now, method = machine.standing, get_method(machine.method) if machine.method in NAMES else None
    entry, row = machine.entries[now.deciding], machine.history[now.deciding]
    recording = None
    with suppress(WorkbenchError):  # the reason already says why it cannot be read
        recording = entry.load()
    findings = {
        ERROR: "The recording could not be judged",
        CANNOT_TELL: "This recording cannot settle it",
        HEALTHY: f"No sign of {method and method.fault}",
    }
    advice = method.advice.get(now.verdict) if method and not now.out_of_date else None
    first = "Record it again." if now.out_of_date else "Follow the reason above, or record again."
    return render(
        "machine",
        machine=machine,
        method=method,
        headed=headed,
        row=row,
        time=row["time"] or time_of(entry, recording.start if recording else None),
        recording=recording,
        signals=_signals(recording) if recording else "",
        finding=findings.get(now.verdict) or (method and method.finding),
        advice=advice or (method and f"{first} {method.needs}"),
        alike=sum(other["verdict"] == now.verdict for other in machine.history),
        figures=_figures(machine, method) if method else [],
    )


def _signals(recording: Recording) -> str:
    """Say what was recorded: the channels that the user chose, or else all, and for how long."""
    chosen = [name for names in recording.roles.values() for name in resolve(recording, names)]
    others = [name for name in recording.channels if name not in chosen]
    names = ", ".join(others[:MOST_CHANNELS]) + (" and more" if len(others) > MOST_CHANNELS else "")
    if chosen:
        names = ", ".join(chosen) + (f" (beside {names})" if others else "")
    if recording.rate and recording.rate >= 1 / 60:
        return f"{names}: {recording.duration:.5g} s at {recording.rate:.6g} Hz"
    rows = len(recording)
    days = f" over the next {(rows - 1) / recording.rate / DAY:.3g} days" if recording.rate else ""
    return f"{names}: {rows} row{'s' if rows > 1 else ''}{days}"


def _figures(machine: Machine, method: Method) -> list[str]:
    """Return the evidence for a machine's standing, and its trend, as far as they can be drawn."""
    from workbench.plots import results
    from workbench.plots._html import as_html

    history = pd.DataFrame(
        {**own.facts, **said, **said["figures"]}
        for own, said in zip(machine.entries, machine.history, strict=True)
    )
    entry, figures = machine.entries[machine.standing.deciding], []
    with _DRAWING:
        if machine.standing.verdict != ERROR:
            with suppress(WorkbenchError):  # as for a row of a feature table, which has no samples
                model = pipeline.model_for(method, machine.model)
                evidence = import_module(method.figures).evidence
                figures.append(evidence(entry, history, model, method.configure(machine.settings)))
        # Wear against cutting time is already its evidence, unless the recordings have dates too.
        drawn = method.learns_from_readings and history["time"].isna().any()
        if history["verdict"].isin(GRADES).sum() > 1 and not drawn:
            figures.append(results.history(history, method.indicator, machine.edges))
        return [as_html(figure) for figure in figures if figure is not None]


def _machines(
    method: str, dataset: Dataset, diagnosis: Diagnosis, model: Any, settings: dict[str, Any]
) -> list[Machine]:
    verdicts = {row["file"]: row for row in diagnosis.by_file()}
    own = defaultdict(list)
    for name, entry in zip(machine_names(dataset), dataset, strict=True):
        own[name].append(entry)
    machines = []
    for name, entries in own.items():
        rows = [
            verdicts[entry.file]
            | {"time": time_of(entry, _start(entry) if len(entries) > 1 else None)}
            | {"digest": repr(verdicts[entry.file]["figures"])}  # a copy has the same figures
            for entry in entries
        ]
        order = oldest_first(entries, rows)
        ordered = [entries[place] for place in order], [rows[place] for place in order]
        machines.append(Machine(name, method, *ordered, model, settings))
    return sorted(machines, key=lambda machine: machine.order)


def _start(entry: Entry) -> Any:
    with suppress(WorkbenchError):
        return None if "time" in entry.facts else entry.load().start
    return None


def _rows_as_entries(table: pd.DataFrame) -> Dataset:
    rows = table.filter(KNOWN_COLUMNS).drop_duplicates("file").to_dict("records")
    entries = [
        Entry(row["file"], Path(row["file"]), {k: v for k, v in row.items() if pd.notna(v)})
        for row in rows
    ]
    return Dataset(entries, origin="a feature table")
