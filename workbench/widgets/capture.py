"""The recorder: choose a source, watch it, and record labelled takes into a folder."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from html import escape
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import ipywidgets as widgets

from workbench.capture import CutShort, Simulator, Take, check_positive
from workbench.capture import folder as listing
from workbench.capture.monitor import Monitor
from workbench.capture.plan import Plan, speed_off_plan
from workbench.errors import WorkbenchError
from workbench.io import read
from workbench.io.dataset import Dataset, Entry
from workbench.methods import get_method
from workbench.pages import COLOURS, SYMBOLS
from workbench.pipeline import diagnose, example_model, fit, model_for
from workbench.pipeline.model import Model
from workbench.signals.spectra import spectrum
from workbench.support.files import shell_line, write_text
from workbench.verdicts import CANNOT_TELL, GRADES, HEALTHY, read_label, with_findings, worst_of
from workbench.widgets._forms import (
    ALL_TAKES,
    Memory,
    SignalView,
    SourceForm,
    TakeForm,
    TakeList,
    field,
    row,
)
from workbench.widgets._output import headless, show_controls

__all__ = ["Recorder", "judge_take", "rehearse"]

FEWEST_FOR_SPECTRUM = 256
FRAME_SECONDS = 0.2
IDLE_SECONDS = 30 * 60  # After this long, a forgotten recorder lets go of its device.
RETRY_SECONDS = 1.0  # A locked manifest is tried again this often, and the list is redrawn.
MEMORY = ".recorder.json"  # This file lies in the notebook's folder of takes.
VERDICTS = ".verdicts.json"  # Each folder keeps its takes' verdicts in this file.


@dataclass(frozen=True)
class Judged:
    """A take, as a dataset of one recording, with a method's verdict on it."""

    take: Take
    dataset: Dataset
    verdict: str
    reason: str
    judge: str  # the method, and the model if there was one

    @property
    def headline(self) -> str:
        """The verdict as a sentence."""
        machine = "simulated machine" if self.dataset.simulated else "machine"
        found = f"is judged {self.verdict}" if self.verdict in GRADES else "cannot be judged"
        return f"The {machine} in {self.take.path.name} {found}."

    def figure(self) -> Any:
        """Draw the first channel's spectrum, or its samples where they are too few for one."""
        whole = self.dataset[0].load()
        recording = whole[whole.channels[0]]
        longest = max(map(len, recording.segments()))
        if longest < FEWEST_FOR_SPECTRUM:
            return recording.plot()
        return spectrum(recording).plot(title=f"The spectrum of {whole.channels[0]}")


def judge_take(
    take: Take, method: str, facts: Mapping[str, Any], *, model: str = "", simulated: bool = False
) -> Judged:
    """Judge a take. A simulated machine needs no `model`, as its own example gives one."""
    entry = Entry(take.path.name, take.path, listing.read_facts(facts))
    return _judge(take, entry, method, model, simulated)


def _judge(take: Take, entry: Entry, method: str, model: str, simulated: bool) -> Judged:
    dataset = Dataset([entry], origin=str(take.path), simulated=simulated)
    fitted: Model | str | None = model or None
    judge = f"{method}, {Path(model).name}" if model else method
    if not fitted and get_method(method).needs_model:
        if not simulated:
            folder = take.path.parent.absolute()
            words = ["workbench", "fit", method, folder, "--out", _new_model(folder, method)]
            reason = (
                "This method needs a model. Record and label more takes, and then press Fit or "
                f"run `{shell_line(words)}`."
            )
            return Judged(take, dataset, CANNOT_TELL, reason, judge)
        fitted, judge = example_model(method), f"{method}, the simulated example's model"
    settings = get_method(method).demo_settings if simulated else {}
    found = next(diagnose(method, dataset, model=fitted, **settings).by_file())
    reason = with_findings(found["reason"], found["findings"])
    return Judged(take, dataset, worst_of(found["verdict"], found["findings"]), reason, judge)


def _new_model(folder: Path, method: str) -> Path:
    paths = (folder / f"{method}-{number}.model" for number in count(1))
    return next(path for path in paths if not path.exists())


def rehearse(method: str, folder: str, *, state: str, seconds: float, seed: int = 0) -> Judged:
    """Record, list and judge a take of the method's simulated machine, without the wait.

    The same rehearsal is recorded only once, however often it is asked for.
    """
    place = listing.takes_folder(Path(folder).expanduser(), method, simulated=True)
    listing.check_folder(place)
    with Simulator(method, state=state, seed=seed, realtime=False) as source:
        suffix = listing.suffix_for(source, seconds)
        path = place / f"rehearsal-{state}-{seconds:g}s-seed{seed}{suffix}"
        if not path.exists():
            listing.record_listed(source, path, {"label": state}, seconds=seconds)
    return judge_take(Take.of(path, read(path)), method, {}, simulated=True)


class Recorder:
    """Shows the recording panel, and closes the one before it. A headless run shows none.

    `last` is the folder's latest take, with its verdict. All waiting is done in threads, so cells
    still run. The verdicts and what is typed into the panel are kept in `folder`.
    """

    _current: ClassVar["Recorder | None"] = None

    def __init__(
        self,
        method: str,
        folder: str,
        *,
        seconds: float = 10.0,
        source: str = "simulator",
        address: str = "",
        profile: str = "",
        model: str = "",
        plan: Plan | None = None,
        state: str = HEALTHY,
        seed: int = 0,
    ) -> None:
        self._takes: dict[Path, Take] = {}
        self._monitor: Monitor | None = None
        self._session, self._connected, self._busy = threading.Thread(), False, False
        self._stop, self._leave = threading.Event(), threading.Event()
        if headless():
            return
        if before := Recorder._current:
            self._takes = before._takes
        self._take_over()
        self._seed, self._memory = seed, Memory(Path(folder).expanduser().absolute() / MEMORY)
        self._source = SourceForm(method, source, address, profile, state)
        self._form, self._view = TakeForm(folder, seconds, model, plan), SignalView()
        self._memory.keep(*self._source.controls, *self._form.controls)
        self._connect = _button("Connect", self.connect)
        self._disconnect = _button("Disconnect", self._leave.set)
        self._record = _button("Record", self.record, button_style="danger")
        self._halt = _button("Stop", self._stop.set)
        self._again, self._fit = _button("Judge", self.judge), _button("Fit", self.fit)
        self._fit.layout.width = "auto"
        self._progress = field(widgets.FloatProgress, "", 16, max=1)
        self._link = widgets.HTML().add_class("workbench-link")
        self._status = widgets.HTML().add_class("workbench-status")
        self._problem = widgets.HTML().add_class("workbench-problem")
        self._verdict = widgets.HTML().add_class("workbench-verdict")
        self._list = TakeList(self._again, _button("Relabel", self.relabel), self._fit)
        form, origin = self._form, self._source
        for control in (form.folder, origin.source, origin.method):
            control.observe(self._move_on, "value")
        form.label.observe(lambda _: self._refresh(), "value")
        origin.method.observe(lambda _: setattr(form.model, "value", ""), "value")
        self._refresh()
        parts = [origin, row(self._connect, self._disconnect, self._link), self._view, form]
        parts += [row(self._record, self._halt, self._progress), self._status, self._problem]
        parts += [self._verdict, self._list, form.plan_view]
        show_controls(
            widgets.VBox(parts, layout={"grid_gap": "0.4em"}).add_class("workbench-recorder")
        )

    @property
    def last(self) -> Judged | None:
        """The folder's latest take, with its verdict."""
        takes = [] if headless() else listing.takes_in(self._place())
        recorded = [entry for entry in takes if entry.file.startswith("take-")]
        if not recorded:
            return None
        path = self._place() / recorded[-1].file
        if not (kept := _verdicts_in(path.parent).get(_key(path))):
            return self._judge_one(recorded[-1], path.parent)
        dataset = Dataset(recorded[-1:], origin=str(path), simulated=self._source.simulated)
        return Judged(
            Take.of(path, recorded[-1].load()), dataset, kept["verdict"], kept["reason"], kept["by"]
        )

    def connect(self) -> None:
        """Open the chosen source, and show its signal until `disconnect`."""
        self._take_over()
        self._leave.clear()
        self._connected, self._problem.value = True, ""
        self._offer()
        self._session = threading.Thread(target=self._run_session, daemon=True)
        self._session.start()

    def disconnect(self) -> None:
        """End any take, and release the device before returning."""
        self._leave.set()
        if self._session.is_alive():
            self._session.join()

    def record(self) -> None:
        """Start the takes that the form asks for."""
        if monitor := self._monitor:
            self._start(lambda: self._record_takes(monitor))

    def judge(self) -> None:
        """Judge the chosen take, or all of them, with the method and model that are chosen now."""
        self._start(self._judge_chosen)

    def fit(self) -> None:
        """Fit a model on the folder's takes, save it beside them, and judge them with it."""
        self._start(self._fit_model)

    def relabel(self) -> None:
        """Give the chosen take the form's label and specimen."""
        self._start(self._relabel)

    def _relabel(self) -> None:
        if (chosen := self._list.chosen.value) == ALL_TAKES:
            raise WorkbenchError("Choose one take under Which, type its Label, and press Relabel.")
        facts = self._form.facts()
        cells = {"label": facts.get("label", "")} | {k: facts[k] for k in facts.keys() & {"group"}}
        listing.amend(self._place(), chosen, cells)

    def _move_on(self, _: object) -> None:
        """Clear what was said of another folder."""
        self._verdict.value = self._status.value = self._problem.value = ""
        self._refresh()

    def _take_over(self) -> None:
        if Recorder._current:
            Recorder._current.disconnect()
        Recorder._current = self

    def _start(self, job: Callable[[], None]) -> None:
        """Run one job at a time, in a thread."""

        def run() -> None:
            with self._telling():
                job()
            self._busy = False
            self._refresh()
            self._await_manifest(folder)

        if not self._busy:
            self._busy, self._problem.value, folder = True, "", self._place()
            self._stop.clear()
            self._offer()
            threading.Thread(target=run, daemon=True).start()

    def _run_session(self) -> None:
        _say(self._link, "Connecting…")
        with self._telling(), ExitStack() as cleanup:
            # A simulator draws new noise for each take and each wait, so this repeats no take.
            done = 2 * listing.last_number(self._place())
            self._monitor = monitor = Monitor(self._source.connect(cleanup, self._seed, done))
            cleanup.callback(monitor.close)
            self._view.attach(monitor, self._source.source.value, self._memory)
            self._offer()
            _say(self._link, f"Connected: {monitor.source.device}.")
            self._follow(monitor)
        _say(self._link, "Disconnected.")
        self._monitor, self._connected = None, False
        self._offer()

    def _follow(self, monitor: Monitor) -> None:
        used = time.monotonic()
        while not self._leave.wait(FRAME_SECONDS) and time.monotonic() - used < IDLE_SECONDS:
            if monitor.failure:
                raise monitor.failure
            self._view.refresh(monitor)
            self._progress.value = monitor.progress
            if self._busy:
                used = time.monotonic()

    def _record_takes(self, monitor: Monitor) -> None:
        folder, facts, point = self._place(), self._form.facts(), self._form.point()
        seconds, wanted = self._form.seconds.value, self._form.takes.value
        check_positive("length in seconds", seconds)
        self._model()
        listing.check_listable(folder)
        monitor.describe(self._view.channels())
        self._reach(point, facts, monitor)
        self._verdict.value = ""
        made: list[Path] = []
        while len(made) < wanted:
            _say(self._status, f"Recording take {len(made) + 1} of {wanted}…")
            path = listing.next_path(folder, facts.get("label", ""), monitor.source, seconds)
            take = Take(path)
            try:
                take = monitor.record(path, facts | point, seconds, self._stop)
            except (WorkbenchError, OSError) as error:
                take = error.take if isinstance(error, CutShort) else take
                self._tell(error)
            _say(self._status, str(take))
            if not take.samples:
                break
            made.append(path)
            self._takes[path] = take
            with self._telling():
                self._hold_to(point, take, facts)
            self._refresh()
            if self._stop.is_set() or self._leave.is_set() or self._problem.value:
                break
        self._stop.clear()
        self._refresh(advance=True)
        self._judge_all([e for e in listing.takes_in(folder) if folder / e.file in made], folder)

    def _reach(
        self, point: Mapping[str, float], facts: Mapping[str, Any], monitor: Monitor
    ) -> None:
        """Move the virtual drive to the operating point, or check that the machine is there."""
        if drive := self._source.drive:
            cells = listing.read_facts({**facts, **point})
            drive.run_at(speed=cells.get("speed"), load=cells.get("load"))
        elif point and self._source.simulated:
            raise WorkbenchError(
                "The simulator runs at a point of its own; set Planned point to none, or choose "
                "the virtual drive."
            )
        elif point and (recent := monitor.recent()):
            last_second = max(1, round(recent.require_rate()))
            newest = recent.rows(max(0, len(recent) - last_second), len(recent))
            if (speed := speed_off_plan(newest, point)) is not None:
                raise WorkbenchError(
                    f"The machine runs at {speed:.0f} rpm, and the planned point is at "
                    f"{point['speed']:g} rpm; set the drive to that, or choose another point."
                )

    def _hold_to(self, point: Mapping[str, float], take: Take, facts: Mapping[str, Any]) -> None:
        """List a take that left its planned point under its own speed, and say so."""
        if point and (speed := speed_off_plan(read(take.path), point)) is not None:
            listing.list_take(take, {**facts, "speed": round(speed)})
            raise WorkbenchError(
                f"{take.path.name} ran at {speed:.0f} rpm, so it is listed at that speed and not "
                f"at the planned {point['speed']:g} rpm; set the drive, and record again."
            )

    def _judge_chosen(self) -> None:
        folder, chosen = self._place(), self._list.chosen.value
        entries = listing.takes_in(folder)
        self._judge_all([entry for entry in entries if chosen in (ALL_TAKES, entry.file)], folder)

    def _judge_all(self, entries: Sequence[Entry], folder: Path) -> None:
        shown = time.monotonic()
        for entry in entries:
            if self._stop.is_set():
                break
            _say(self._verdict, f"Judging {entry.file}…")
            try:
                judged = self._judge_one(entry, folder)
            finally:
                self._verdict.value = ""
            self._verdict.value = _announcement(judged)
            if time.monotonic() > shown + RETRY_SECONDS:
                self._refresh()
                shown = time.monotonic()

    def _judge_one(self, entry: Entry, folder: Path) -> Judged:
        path, source = folder / entry.file, self._source
        if path not in self._takes:
            with suppress(WorkbenchError):  # the verdict gives the reason
                self._takes[path] = Take.of(path, entry.load())
        take = self._takes.get(path, Take(path))
        judged = _judge(take, entry, source.method.value, self._model(), source.simulated)
        cells = {"holds": _holds(take), "verdict": judged.verdict, "by": judged.judge}
        kept = _verdicts_in(folder) | {_key(path): cells | {"reason": judged.reason}}
        with suppress(OSError):  # A folder that is read-only can still be judged.
            write_text(folder / VERDICTS, json.dumps(kept))
        return judged

    def _fit_model(self) -> None:
        method, folder = self._source.method.value, self._place()
        takes = chosen = listing.takes_in(folder)
        if get_method(method).learns_from == "healthy":
            chosen = Dataset(t for t in takes if read_label(t.facts.get("label")) == HEALTHY)
        if not chosen:
            raise WorkbenchError(f"No take in {folder} is labelled healthy; record some first.")
        _say(self._status, "Fitting…")
        try:
            model, path = fit(method, chosen), _new_model(folder, method)
        finally:
            self._status.value = ""
        model.save(path)
        self._form.model.value = str(path)
        left_out = [f"Left out {file}: {reason}" for file, reason in model.screened.items()]
        _say(self._status, " ".join([f"The model is saved as {path}.", *left_out]))
        self._judge_all(takes, folder)

    def _await_manifest(self, folder: Path) -> None:
        """Say that takes are not listed yet, and list them once the manifest is free."""
        told = ""
        while Recorder._current is self and not self._busy:
            try:
                listing.list_waiting(folder)
            except WorkbenchError as error:
                told = self._tell(error)
                time.sleep(RETRY_SECONDS)
            else:
                self._problem.value = self._problem.value.replace(told, "")
                return

    def _model(self) -> str:
        """Return the model's path, or "" for none, once it is known to open."""
        path = self._form.model.value.strip()
        path = path and str(Path(path).expanduser())
        if path:
            model_for(get_method(self._source.method.value), path)
        return path

    def _place(self) -> Path:
        folder = Path(self._form.folder.value.strip()).expanduser().absolute()
        method, simulated = self._source.method.value, self._source.simulated
        return listing.takes_folder(folder, method, simulated=simulated)

    def _refresh(self, *, advance: bool = False) -> None:
        """Show what the folder holds now."""
        with self._telling():
            folder = self._place()
            with suppress(WorkbenchError):
                listing.list_waiting(folder)
            takes = listing.takes_in(folder)
            self._form.show_plan(takes.manifest, advance=advance)
            kept = _verdicts_in(folder)
            rows = {
                e.file: self._cells(folder / e.file, e) | kept.get(_key(folder / e.file), {})
                for e in takes
            }
            self._list.show(folder, rows)
        self._offer()

    def _cells(self, path: Path, entry: Entry) -> dict[str, str]:
        cells = {"label": entry.facts.get("label", ""), "holds": "", "verdict": "not judged"}
        if take := self._takes.get(path):
            cells["holds"] = _holds(take)
        return cells

    def _offer(self) -> None:
        """Enable the controls that make sense now."""
        self._source.lock(self._connected or self._busy)
        self._connect.disabled, self._disconnect.disabled = self._connected, not self._connected
        self._record.disabled = self._busy or self._monitor is None
        self._again.disabled = self._fit.disabled = self._busy
        self._halt.disabled = not self._busy
        kind = (
            "healthy" if get_method(self._source.method.value).learns_from == "healthy" else "these"
        )
        self._fit.description = f"Fit a model from {kind} takes"

    @contextmanager
    def _telling(self) -> Iterator[None]:
        """Show a failure in the panel, as one in a thread or a callback reaches only the log."""
        try:
            yield
        except Exception as error:
            self._tell(error)

    def _tell(self, error: Exception) -> str:
        """Add a failure to those on show, and return its HTML."""
        text = str(error) if isinstance(error, WorkbenchError | OSError) else repr(error)
        html = _paragraph(f"<b>{escape(text)}</b>")
        if escape(text) not in self._problem.value:
            self._problem.value += html
        return html


def _holds(take: Take) -> str:
    return f"{take.seconds:.4g} s, {take.losses}"


def _key(path: Path) -> str:
    """Return a take's name and size, which a new take in its place does not share."""
    return f"{path.name} {path.stat().st_size}"


def _verdicts_in(folder: Path) -> dict[str, dict[str, str]]:
    with suppress(OSError, ValueError, TypeError):  # none yet, or spoilt
        return dict(json.loads((folder / VERDICTS).read_bytes()))
    return {}


def _button(label: str, act: Callable[[], object], **look: str) -> widgets.Button:
    button = widgets.Button(description=label, **look)
    button.on_click(lambda _: act())
    return button


def _say(line: widgets.HTML, text: str) -> None:
    line.value = _paragraph(escape(text))


def _announcement(judged: Judged) -> str:
    mark = f'<span style="color:{COLOURS[judged.verdict]}">{SYMBOLS[judged.verdict]}</span>'
    name = escape(judged.take.path.name)
    return _paragraph(
        f"{mark} <b>{judged.verdict.capitalize()}</b>, {name}. {escape(judged.reason)} "
        f"Judged by {escape(judged.judge)}."
    )


def _paragraph(html: str) -> str:
    return f'<div style="line-height:1.5">{html}</div>'
