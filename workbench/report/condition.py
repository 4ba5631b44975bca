"""The condition report: what is wrong with a machine, why, and what to do about it."""

import os
import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

import pandas as pd

from workbench import pipeline
from workbench.channels import resolve
from workbench.diagnosis import Diagnosis
from workbench.errors import WorkbenchError, counted, listed
from workbench.io.dataset import KNOWN_COLUMNS, Dataset, Entry
from workbench.machines import Machine, Reading, Series, Standing, advice_for, machines_of, time_of
from workbench.methods import Method, get_method
from workbench.pages import render
from workbench.pipeline.feature_tables import feature_table
from workbench.pipeline.model import versions
from workbench.recording import DAY, Recording
from workbench.support.outputs import Outputs
from workbench.verdicts import CANNOT_TELL, ERROR, HEALTHY, WORST_FIRST, worst_of

__all__ = ["condition_page", "condition_report", "write_condition_report"]

MOST_MACHINES = 10  # After its table of every file, a folder's report goes into this many machines.
MOST_PRINTED = 100  # A printed page has at most this many rows of that table.
MOST_CHANNELS = 12
_DRAWING = Lock()  # HoloViews keeps every figure's options in one store, which threads share
# What marks a remedy as meant for whoever runs the program, and not for the report's reader.
_FOR_THE_OPERATOR = re.compile(r"--[a-z]|-p \w|`|\w=\w|\b(manifest|model|fit|column|rename)\b")
_NOT_JUDGED = "The file or its description has a fault, which says nothing of the machine."


def write_condition_report(
    method: str | Method,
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
        The HTML file to write. Only an earlier, unedited report is replaced, and not even that
        if a path is mistyped or nothing can be read.
    """
    return condition_report(method, data, Path(path), model, options)[0]


def condition_report(
    method: str | Method,
    data: Any,
    path: Path,
    model: pipeline.ModelSource,
    options: dict[str, Any],
) -> tuple[Diagnosis, Path]:
    """Do `write_condition_report`'s work, and also return the path that was in fact written."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise WorkbenchError(f"{path.name} must end in .html; for a PDF, print it from a browser.")
    outputs = Outputs(path.parent, "diagnose")
    outputs.claim([path.name])
    record = get_method(method)
    fitted = pipeline.model_for(record, model)
    opening = pipeline.pop_opening(options)
    settings = pipeline.settings_for(method, fitted, **options)
    chosen = record.configure(settings)
    if (table := feature_table(data, record, fitted.features if fitted else ())) is not None:
        dataset = Dataset.open(_rows_as_entries(table), **opening)
        starts = [None] * len(dataset)
    else:
        dataset = pipeline.meant_for(record, pipeline.open_saved(data, **opening))
        parts, starts = zip(*(pipeline.measure(record, e, chosen) for e in dataset), strict=True)
        table = pipeline.tabulate(dataset, parts)
    diagnosis = pipeline.judge(record, table, fitted, chosen)
    if set(diagnosis.counts) == {ERROR}:
        raise WorkbenchError(f"No report is written. {diagnosis[0]['reason']}")
    said = {entry.pop("file"): entry for entry in diagnosis.by_file()}
    machines = machines_of(
        Reading(
            entry,
            record.name,
            **said[entry.file],
            time=time_of(entry, start),
            digest=repr(said[entry.file]["figures"]),  # a copy has the same figures
            model=model,
            settings=settings,
        )
        for entry, start in zip(dataset, starts, strict=True)
    )
    return diagnosis, path.parent / outputs.write(path.name, condition_page(machines))


def condition_page(machines: list[Machine], *, back: str = "", shared: str = "") -> str:
    """Return the report on these machines, worst first, which has a link to the page `back`.

    It holds Bokeh's script, unless that is `shared` in a file of this name.
    """
    shown = ([m for m in machines if m.standing.is_fault] or machines[:1])[:MOST_MACHINES]
    files = [_listed(reading) for machine in machines for reading in reversed(machine.history)]
    files.sort(key=lambda row: WORST_FIRST.index(row["grade"]))
    title = f"Condition of {machines[0].name}" if machines[0].is_named else "Condition report"
    return render(
        "condition",
        title=title if len(machines) == 1 else f"Condition of {len(machines)} machines",
        back=back,
        shared=shared,
        files=files,
        printed=MOST_PRINTED,
        machines=len(machines),
        sections=[_section(machine, headed=len(machines) > 1) for machine in shown],
        version=versions().get("fault-workbench", ""),
    )


def _section(machine: Machine, *, headed: bool) -> str:
    """Return one machine's answer, and then the evidence at each of its points."""
    first = machine.series[0]
    faults = machine.faults or [(first, first.verdict)]
    said = [standing for _, standing in faults]
    return render(
        "machine",
        name=machine.name if machine.is_named else Path(machine.name).name,
        standing=machine.standing,
        headed=headed,
        claims=[_claim(*pair) for pair in faults],
        advice=advice_for(machine),
        checks=[_check(series, said, alone=len(machine.series) == 1) for series in machine.series],
        files=[_listed(reading) for reading in reversed(machine.history)],
    )


def _claim(series: Series, standing: Standing) -> dict[str, Any]:
    """Return a standing's headline and reason."""
    headlines = {
        ERROR: "The recording could not be judged",
        CANNOT_TELL: "This recording cannot settle it",
    }
    if method := series.method:
        headlines[CANNOT_TELL] = f"The check for {method.fault} is not conclusive"
        headlines[HEALTHY] = f"No sign of {method.fault}"
        headlines.setdefault(standing.verdict, method.concern(standing.finding).headline)
    return {
        "standing": standing,
        "headline": headlines[standing.verdict],
        "spot": series.spot,
        "reason": _for_the_reader(standing.reason, standing.reading),
    }


def _check(series: Series, said: list[Standing], *, alone: bool) -> dict[str, Any]:
    """Return what one method found at one point. The page has already `said` some standings."""
    reading, recording = series.standings[0].reading, None
    with suppress(WorkbenchError):  # the reason already says why it cannot be read
        recording = reading.entry.load()
    speed = reading.figures.get("shaft_rpm", reading.entry.facts.get("speed"))
    defaults = pipeline.settings_for(reading.method) if series.method else {}
    settings = [
        f"{name} {value}" for name, value in reading.settings.items() if value != defaults[name]
    ]
    time = (reading.time or "").removesuffix(" 00:00:00")
    facts = {
        "Point": series.spot if alone else "",
        "Recorded": ", in ".join(filter(None, [time, Path(reading.entry.file).name])),
        "Signals": recording and _signals(recording),
        "Shaft speed": speed and f"{abs(speed):.0f} rpm",
        "Last change": len(series.history) > 1 and series.change,
        "Outlook": series.outlook,
    }
    return {
        "series": series,
        "claim": None if series.verdict in said else _claim(series, series.verdict),
        "facts": {name: value for name, value in facts.items() if value},
        "settings": settings,
        "left_out": recording.left_out if recording else (),
        "figures": _figures(series, reading.entry, recording, alone=alone),
    }


def _listed(reading: Reading) -> dict[str, Any]:
    """Return a reading's row in a table of recordings."""
    reasons = [reading.reason, *(found["reason"] for found in reading.findings)]
    where = [reading.place.machine, reading.place.spot, reading.time]
    return {
        "file": Path(reading.entry.file).name,
        "where": ", ".join(filter(None, where)).removesuffix(" 00:00:00"),
        "grade": worst_of(reading.verdict, reading.findings),
        "reason": _for_the_reader(" ".join(reasons), reading),
    }


def _for_the_reader(reason: str, reading: Reading) -> str:
    """Return a reason without its folders, and without the remedies that are the operator's.

    A reason's sentences each give a cause, and may give a remedy after a semicolon.
    """
    if reading.verdict == ERROR:
        return _NOT_JUDGED
    for path in [*reading.entry.paths, Path(reading.entry.file)]:
        reason = reason.replace(str(path), path.name)
    sentences = []
    for sentence in re.split(r"(?<=\.) (?=[A-Z])", reason):
        cause, *remedies = sentence.removesuffix(".").split("; ")
        kept = [remedy for remedy in remedies if not _FOR_THE_OPERATOR.search(remedy)]
        if not re.search(r"--[a-z]|-p \w|`|manifest|model (file|knows)|needs a model", cause):
            sentences.append("; ".join([cause, *kept]) + ".")
    return " ".join(sentences) or _NOT_JUDGED


def _signals(recording: Recording) -> str:
    """Say what was recorded: the channels that the user chose, or else all, and for how long."""
    chosen = [name for names in recording.roles.values() for name in resolve(recording, names)]
    names = listed([name for name in recording.channels if name not in chosen], MOST_CHANNELS)
    if chosen:
        names = ", ".join(chosen) + (f" (beside {names})" if names else "")
    if recording.rate and recording.rate >= 1 / 60:
        return f"{names}: {recording.duration:.5g} s at {recording.rate:.6g} Hz"
    rows = len(recording)
    days = f" over the next {(rows - 1) / recording.rate / DAY:.3g} days" if recording.rate else ""
    return f"{names}: {counted(rows, 'row')}{days}"


def _figures(
    series: Series, read: Entry, recording: Recording | None, *, alone: bool
) -> list[tuple[str, str]]:
    """Return the captions and figures of a point's evidence and trends, where they can be drawn.

    `recording` is the one of the entry `read`. A sound point among others gets only one trend.
    """
    from workbench.plots import results
    from workbench.plots.html import as_html

    if not (method := series.method):
        return []
    history = pd.DataFrame(
        {**each.entry.row, "verdict": each.verdict, "time": each.time, **each.figures}
        for each in series.history
    )
    figures: dict[Any, Any] = {}
    shown = [each for each in series.standings if each.is_fault]
    if alone and not shown and series.verdict.verdict != ERROR:
        shown = [series.verdict]
    if not method.figures:
        shown = []
    with _DRAWING:
        for standing in shown:
            reading = standing.reading
            entry, settings = reading.entry, method.configure(reading.settings)
            if recording and entry is read and not method.table_headings:
                entry = Entry(entry.file, recording, entry.row)
            plots = import_module(method.figures)
            draw = getattr(plots, f"{standing.finding}_evidence", plots.evidence)
            with suppress(WorkbenchError):  # as for a row of a feature table, which has no samples
                model = pipeline.model_for(method, reading.model)
                figures[draw] = figures.get(draw) or draw(entry, history, model, settings)
        # Wear against cutting time is already its evidence, unless the recordings have dates too.
        trends = [] if method.consumable and history["time"].isna().any() else series.trends
        trends = trends if alone or shown else trends[:1]
        drawn = [("", figure) for figure in figures.values() if figure is not None]
        for trend in trends:
            if len(trend.samples) > 1:
                caption = f"Trend of the {trend.indicator.name}, last at {trend.text}"
                drawn.append((caption, results.trend(trend)))
        return [(caption, as_html(figure)) for caption, figure in drawn]


def _rows_as_entries(table: pd.DataFrame) -> list[Entry]:
    rows = (
        table.filter(KNOWN_COLUMNS)
        .drop_duplicates("file", keep="last")
        .set_index("file", drop=False)
        .loc[table["file"].unique()]
        .to_dict("records")
    )
    return [
        Entry(
            row["file"], Path(row["file"]), {k: v for k, v in row.items() if pd.notna(v)}, rows=part
        )
        for row, (_, part) in zip(rows, table.groupby("file", sort=False), strict=True)
    ]
