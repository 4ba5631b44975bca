"""One run over a fleet: judge it, report on flagged machines, and write the page."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from workbench.errors import WorkbenchError, check_choice, counted
from workbench.fleet._cache import Cache, fingerprint
from workbench.fleet._page import fleet_page
from workbench.fleet._verdicts import (
    Job,
    judge_all,
    last_known,
    plan,
    progress,
    settings_of,
    without_model,
)
from workbench.fleet._workers import Failure, Workers
from workbench.io.dataset import Dataset, Entry
from workbench.io.manifest import recordings_in
from workbench.machines import Machine, Reading, advice_for, machines_of
from workbench.pages import scripts_for
from workbench.pipeline import settings_for
from workbench.pipeline.model import versions
from workbench.places import canonical_name
from workbench.report.condition import condition_page
from workbench.support.files import as_csv
from workbench.support.outputs import Outputs
from workbench.verdicts import ERROR, FAULTS, worst_of

FORMAT_VERSION = 1  # This is the version of fleet.json.
REPORTS = ("flagged", "all", "none")
SECONDS_PER_REPORT = 0.3
SCRIPT = "figures.js"  # The machines' pages share this, at over a megabyte.
_FILES = ("index.html", "fleet.csv", "fleet.json")


def run_fleet(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    method: str | None = None,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    opening: Mapping[str, Any] | None = None,
    reports: str = "flagged",
    scheduler: str | None = None,
    workers: int | None = None,
    timeout: float = 600,
) -> list[Machine]:
    """Write `index.html`, `fleet.csv`, `fleet.json` and reports; return the machines, worst first.

    `method` and `model` serve manifest rows that name none, and `opening` holds options for
    `Dataset.open`. `timeout` is the seconds that one recording may take.
    """
    check_choice("choice of reports", reports, REPORTS)
    folder, out = Path(folder).resolve(), Path(out).resolve()
    if out == folder:
        raise WorkbenchError(f"{out} holds the recordings; give another folder as --out.")
    if not folder.exists():
        raise WorkbenchError(f"There is no folder {folder}; check the path.")
    entries = list(Dataset.open(folder, **opening or {}))
    if out.is_relative_to(folder):  # an earlier run's table is no recording
        tables = set(out.glob("fleet*.csv"))
        entries = [entry for entry in entries if entry.source not in tables]
    jobs = plan(entries, folder, method, model, settings or {})
    warnings = _unlisted(folder, out, entries)
    outputs = Outputs(out, "fleet")
    if not outputs.names() and (old := _last_run(out / "fleet.json")):
        reports_of_old = (f"machines/{Path(m['report']).name}" for m in old if m["report"])
        outputs.adopt([*_FILES, *reports_of_old])
    outputs.claim(_FILES)
    out.mkdir(parents=True, exist_ok=True)
    with _alone_in(out), closing(Cache(out / ".cache")) as store:
        outputs = Outputs(out, "fleet")  # anew, as a run may have ended meanwhile
        outputs.remove_drafts()
        before = _last_run(out / "fleet.json")
        with Workers(scheduler, workers) as pool:
            readings, problems = _judge(jobs, store, pool, timeout)
            machines = machines_of(readings)
            wanted = [m for m in machines if reports == "all" or m.standing.is_fault]
            wanted = [] if reports == "none" else wanted
            pages = _write_reports(wanted, outputs, store, pool, timeout)
        warnings += problems + _guesses(machines) + _gone(before or [], machines)
        for warning in warnings:
            print(warning, file=sys.stderr)
        table = outputs.write("fleet.csv", as_csv(_table(readings, machines)))
        links = [pages.get(_page_of(machine), (None, "")) for machine in machines]
        page = fleet_page(folder.name, machines, links, warnings=warnings, table=table)
        outputs.write("index.html", page)
        _write_record(outputs, machines, links)
    return machines


def _unlisted(folder: Path, out: Path, entries: list[Entry]) -> list[str]:
    """Return a sentence on the recordings that this run passes over, if any."""
    listed = {path for entry in entries for path in entry.paths}
    folders = [path for path in folder.glob("**/") if path != out]
    found = [file for path in folders for file in recordings_in(path) if file not in listed]
    if not found:
        return []
    return [
        f"The run passes over {counted(len(found), 'file')} in the folder, such as "
        f"{found[0].relative_to(folder)}; list each recording in its manifest.csv."
    ]


def _alone_in(out: Path) -> Any:
    lock = FileLock(out / ".workbench-lock")
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another run to finish with {out}.", file=sys.stderr, flush=True)
        return lock.acquire()


def _last_run(path: Path) -> list[dict[str, Any]] | None:
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] == FORMAT_VERSION:
            return list(record["machines"])
    except (ValueError, LookupError, TypeError):
        pass
    raise WorkbenchError(f"{path} is damaged or from a newer workbench; upgrade, or remove it.")


def _table(readings: list[Reading], machines: list[Machine]) -> pd.DataFrame:
    # A machine's history has withheld what a stopped or slowed machine seemed to show.
    judged = {id(r.entry): (machine.name, r) for machine in machines for r in machine.history}
    return pd.DataFrame(
        {
            "file": reading.entry.file,
            "machine": name,
            "method": reading.method,
            "time": reading.time,
            "verdict": reading.verdict,
            "reason": reading.reason,
            "point": reading.place.spot,
            "findings": "; ".join("{finding}: {grade}".format(**f) for f in reading.findings),
            **reading.figures,
        }
        for name, reading in (judged[id(each.entry)] for each in readings)
    )


def _judge(
    jobs: list[Job], store: Cache, pool: Workers, timeout: float
) -> tuple[list[Reading], list[str]]:
    """Return each job's reading, and any trouble with a model."""
    settings = {setup: settings_of(setup, store) for setup in {job.setup for job in jobs}}
    # A method that needs no model can still show a fault when its model cannot be used.
    ready = [job if isinstance(settings[job.setup], dict) else without_model(job) for job in jobs]
    judged = iter(judge_all(list(filter(None, ready)), store, pool, timeout))
    readings, problems = [], set()
    for job, done in zip(jobs, ready, strict=True):
        method, model, chosen = job.setup.method, job.setup.model, settings[job.setup]
        row: dict[str, Any] = next(judged) if done else {"verdict": ERROR}
        if not isinstance(chosen, dict):
            problems.add(str(chosen))
            known = last_known(job, chosen, store)
            if known["digest"] or worst_of(row["verdict"], row.get("findings", ())) not in FAULTS:
                row = known
            model, chosen = None, settings_for(method, **dict(job.setup.settings))
        readings.append(Reading(job.entry, method, **row, model=model, settings=chosen))
    return readings, sorted(problems)


def _guesses(machines: list[Machine]) -> list[str]:
    counts = Counter(why for m in machines for why in {fault.guess for _, fault in m.faults} if why)
    return [
        f"A better recording does not clear the fault of {counted(n, 'machine')}, as {why}."
        for why, n in counts.items()
    ]


def _gone(before: list[dict[str, Any]], machines: list[Machine]) -> list[str]:
    now = {(canonical_name(m.name), r.method) for m in machines for r in m.history}
    names = [m["machine"] for m in before if (canonical_name(m["machine"]), m["method"]) not in now]
    return [f"In the last run and no longer in the folder: {', '.join(names)}."] if names else []


def _page_of(machine: Machine) -> str:
    """Return its report's place in the output folder. No name can reach outside it, or clash."""
    plain = "-".join(re.findall(r"[A-Za-z0-9]+", machine.name))[:40]
    return f"machines/{plain or 'machine'}-{fingerprint(machine.name, machine.is_named)[:8]}.html"


def _write_reports(
    wanted: list[Machine], outputs: Outputs, store: Cache, pool: Workers, timeout: float
) -> dict[str, tuple[str | None, str]]:
    """Bring the reports up to date. Return for each wanted page its link, or why it failed."""
    libraries = versions()
    keys = {_page_of(m): fingerprint(m, m.standing, libraries) for m in wanted}
    pages: dict[str, tuple[str | None, str]] = {
        page: (link, "")
        for page, key in keys.items()
        if (link := store.get(f"page {page}", key)) and outputs.holds(link)
    }
    stale = [machine for machine in wanted if _page_of(machine) not in pages]
    costs = [SECONDS_PER_REPORT] * len(stale)
    for machine, html in progress(pool.map(_report_on, stale, costs, timeout), costs):
        page = _page_of(machine)
        if isinstance(html, Failure):
            pages[page] = None, html.reason
        else:
            pages[page] = outputs.write(page, html), ""
            store.put(f"page {page}", keys[page], pages[page][0])
    if not wanted:
        outputs.remove(SCRIPT)
    elif stale or not outputs.holds(SCRIPT):
        outputs.write(SCRIPT, "\n".join(scripts_for("Bokeh.embed")))
    # An outdated report would show a verdict that no longer holds.
    for name in set(outputs.names()) - {link for link, _ in pages.values()}:
        if name.startswith("machines/"):
            outputs.remove(name)
    return pages


def _report_on(machine: Machine) -> str:
    return condition_page([machine], back="../index.html", shared=f"../{SCRIPT}")


def _write_record(
    outputs: Outputs, machines: list[Machine], links: list[tuple[str | None, str]]
) -> None:
    records = [
        {
            "machine": machine.name,
            "method": machine.method,
            "verdict": machine.standing.verdict,
            "standing": machine.standing.label,
            "alarm": machine.standing.alarm,
            "change": machine.change,
            "recordings": len(machine.history),
            "report": link,
            "advice": advice_for(machine),
            "faults": [
                {
                    "method": fault.reading.method,
                    "point": series.spot,
                    "finding": fault.finding or None,
                    "grade": fault.verdict,
                    "reason": fault.reason,
                }
                for series, fault in machine.faults
            ],
        }
        for machine, (link, _) in zip(machines, links, strict=True)
    ]
    record = {"format_version": FORMAT_VERSION, "machines": records}
    outputs.write("fleet.json", json.dumps(record, indent=1))
