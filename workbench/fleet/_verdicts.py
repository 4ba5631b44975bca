"""A verdict for every recording of a fleet, reusing all that has not changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from workbench import pipeline
from workbench.errors import WorkbenchError
from workbench.fleet._cache import Cache, digest_of, fingerprint, stamp_of
from workbench.fleet._workers import Failure, Workers
from workbench.io.dataset import Entry
from workbench.machines import order_of, time_of
from workbench.methods import ALL_NAMES, Method, get_method
from workbench.pipeline.model import Model, load_model, versions
from workbench.places import Place
from workbench.support.parameters import share_out
from workbench.verdicts import CANNOT_TELL, ERROR

# Rough costs, which only size the batches and decide whether a cluster pays.
SECONDS_PER_FILE = 0.01
SECONDS_PER_BYTE = 1e-8
SECONDS_PER_VERDICT = 0.001
SECONDS_PER_MACHINE = 0.01


@dataclass(frozen=True)
class Setup:
    """How a recording is judged. `key` covers all this, the model's content and the versions."""

    method: str
    model: str | None
    settings: tuple[tuple[str, Any], ...]
    key: str


@dataclass(frozen=True)
class Job:
    """One recording of one machine. `name` stands for it in the cache."""

    entry: Entry
    machine: str
    setup: Setup
    name: str


@lru_cache(maxsize=64)
def opened(setup: Setup) -> tuple[Method, Model | None, Any]:
    """Return the method, model and settings, which each process opens once."""
    if not setup.method:
        raise WorkbenchError("Its manifest row names no method; add one, or give --method.")
    method = get_method(setup.method)
    model = pipeline.model_for(method, setup.model)
    settings = pipeline.settings_for(method.name, model, **dict(setup.settings))
    return method, model, method.configure(settings)


def measure(item: tuple[Job, str | None]) -> dict[str, Any]:
    """Return the file's stamp and digest, and its features unless the digest is the one given."""
    job, known = item
    method, _, settings = opened(job.setup)
    paths = job.entry.paths
    if job.entry.problem or not paths[0].is_file():
        raise WorkbenchError(
            job.entry.problem or f"There is no file {paths[0]}; correct the manifest."
        )
    found: dict[str, Any] = {"stamp": stamp_of(paths), "digest": digest_of(paths)}
    if found["digest"] == known:
        return found
    rows, start = pipeline.measure(method, job.entry, settings)
    return found | {"start": start and start.isoformat(), "features": rows.to_dict("list")}


def judge(item: tuple[list[Job], list[dict[str, list[Any]]]]) -> list[dict[str, Any]]:
    """Return one verdict for each of a machine's recordings, which come oldest first."""
    jobs, features = item
    method, model, settings = opened(jobs[0].setup)
    # A manifest may list one file twice, so the rows go by their place.
    entries = [replace(job.entry, file=str(place)) for place, job in enumerate(jobs)]
    table = pipeline.tabulate(entries, [pd.DataFrame(columns) for columns in features])
    found = pipeline.judge(method, table, model, settings).by_file()
    return [
        {name: row[name] for name in ("verdict", "reason", "figures", "findings")} for row in found
    ]


def plan(
    entries: list[Entry],
    folder: Path,
    method: str | None,
    model: str | None,
    settings: Mapping[str, Any],
) -> list[Job]:
    """Return a job for each recording. `method` and `model` serve rows that name none."""
    names = [_method_meant(str(entry.facts.get("method", method or ""))) for entry in entries]
    if not any(names):
        raise WorkbenchError(
            f"Nothing in {folder} names a method; add a method column to its manifest, "
            "or give --method."
        )
    used = set(names) & set(ALL_NAMES) if settings else ()  # a rerun need import no method
    chosen = share_out(settings, {name: get_method(name).setting_types for name in used})
    libraries, served = versions(), method
    if model and not method and len(set(names)) > 1:
        with suppress(WorkbenchError):  # which each recording then reports
            served = load_model(model).method

    @cache
    def setup(name: str, listed_model: str | None) -> Setup:
        fallback = model if served in (None, name) else None
        path = folder / listed_model.replace("\\", "/") if listed_model else fallback
        path = Path(path).resolve() if path else None
        content = digest_of([path]) if path and path.is_file() else path
        values = tuple(sorted(chosen.get(name, {}).items()))
        tables = [Path(str(value)) for _, value in values if Path(str(value)).is_file()]
        key = fingerprint(name, content, values, digest_of(tables), libraries)
        return Setup(name, str(path) if path else None, values, key)

    return [
        Job(
            entry,
            Place.of(entry.facts).key.machine or entry.file,
            setup(name, entry.facts.get("model")),
            fingerprint(name, entry),
        )
        for entry, name in zip(entries, names, strict=True)
    ]


@cache
def _method_meant(typed: str) -> str:
    """Return the method that a cell such as `Bearing` or `demagnetisation` stands for."""
    return next(iter(get_close_matches(typed.lower(), ALL_NAMES, cutoff=0.85)), typed.lower())


def settings_of(setup: Setup, store: Cache) -> dict[str, Any] | WorkbenchError:
    """Return every setting of a setup, or why its model cannot be used."""
    if setup.method not in ALL_NAMES:  # each of its recordings gets that error
        return {}
    if known := store.get("settings " + setup.key, setup.key):
        return known
    try:
        settings = vars(opened(setup)[2])
    except WorkbenchError as error:
        if not setup.model and not get_method(setup.method).needs_model:
            raise  # a setting is wrong
        return error
    store.put("settings " + setup.key, setup.key, settings)
    return settings


def without_model(job: Job) -> Job | None:
    """Return the job with no model, or None if its method needs one."""
    if get_method(job.setup.method).needs_model:
        return None
    return replace(job, setup=replace(job.setup, model=None, key=fingerprint(job.setup.key, None)))


def last_known(job: Job, error: WorkbenchError, store: Cache) -> dict[str, Any]:
    """Return the row of a recording whose model cannot be used, as an earlier run judged it."""
    if row := store.get(_last_name(job), ""):
        row["reason"] += " This verdict is from an earlier run, as the model cannot be used now."
        return row
    unjudged = {"verdict": CANNOT_TELL, "reason": str(error), "figures": {}}
    return unjudged | {"time": time_of(job.entry, None), "digest": None}


def _last_name(job: Job) -> str:
    return fingerprint("last", job.machine, job.setup.method, job.entry.file)


def judge_all(
    jobs: list[Job], store: Cache, workers: Workers, timeout: float
) -> list[dict[str, Any]]:
    """Return each job's `time`, `verdict`, `reason`, `figures`, `findings` and file's `digest`."""
    files = _measure(jobs, store, workers, timeout)
    rows: list[dict[str, Any]] = [
        _failed(found) | {"time": time_of(job.entry, None), "digest": None}
        if isinstance(found := files[job.name], Failure)
        else {"time": time_of(job.entry, found.get("start")), "digest": found["digest"]}
        for job in jobs
    ]
    series = defaultdict(list)
    for place in sorted(
        range(len(jobs)), key=lambda at: order_of(jobs[at].entry, rows[at]["time"])
    ):
        if rows[place]["digest"]:
            series[jobs[place].machine, jobs[place].setup].append(place)

    def slot(places: list[int]) -> tuple[str, str]:
        first = jobs[places[0]]
        name = fingerprint("verdicts", first.machine, first.setup.method, first.setup.model)
        return name, fingerprint(
            first.setup.key, [(jobs[p].name, rows[p]["digest"]) for p in places]
        )

    def fill(places: list[int], verdicts: list[dict[str, Any]]) -> None:
        for place, verdict in zip(places, verdicts, strict=True):
            rows[place] |= verdict

    stale = []
    for places in series.values():
        if kept := store.get(*slot(places)):
            fill(places, kept)
        else:
            stale.append(places)
    items = (
        ([jobs[p] for p in places], [store.get(jobs[p].name, rows[p]["digest"]) for p in places])
        for places in stale
    )
    costs = [SECONDS_PER_MACHINE + SECONDS_PER_VERDICT * len(places) for places in stale]
    for (of_series, _), verdicts in progress(workers.map(judge, items, costs, timeout), costs):
        places = series[of_series[0].machine, of_series[0].setup]
        if isinstance(verdicts, Failure):
            verdicts = [_failed(verdicts)] * len(places)
        else:
            store.put(*slot(places), verdicts)
        fill(places, verdicts)
        for place in places:
            if rows[place]["verdict"] != ERROR and jobs[place].setup.model:
                store.put(_last_name(jobs[place]), "", rows[place])
    return rows


def progress(results: Iterator[Any], costs: list[float]) -> Iterable[Any]:
    """Show a progress bar on a terminal."""
    return tqdm(results, total=len(costs), disable=None, leave=False)


def _measure(jobs: list[Job], store: Cache, workers: Workers, timeout: float) -> dict[str, Any]:
    """Cache each file's features under its digest, and return what is known of each file."""
    files: dict[str, Any] = {}
    stale, costs = [], []
    for job in jobs:
        kept = files[job.name] = store.get(f"file {job.name}", job.setup.key) or {}
        stamp = stamp_of(job.entry.paths)
        if not stamp or stamp != kept.get("stamp"):
            stale.append((job, kept.get("digest")))
            costs.append(SECONDS_PER_FILE + SECONDS_PER_BYTE * (stamp[0] if stamp else 0))
    for (job, _), found in progress(workers.map(measure, stale, costs, timeout), costs):
        if not isinstance(found, Failure):
            if "features" in found:
                store.put(job.name, found["digest"], found.pop("features"))
            else:
                found = files[job.name] | found
            store.put(f"file {job.name}", job.setup.key, found)
        files[job.name] = found
    return files


def _failed(failure: Failure) -> dict[str, Any]:
    return {"verdict": ERROR, "reason": failure.reason, "figures": {}}
