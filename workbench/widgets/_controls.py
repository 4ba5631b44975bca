"""Controls that redraw figures, and the command that reproduces what they are set to."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np

from workbench.errors import WorkbenchError
from workbench.plots.frontend import headless, running_cell
from workbench.support.files import shell_line, shipped
from workbench.support.parameters import declared
from workbench.widgets._output import in_the_notebooks_words, show, show_controls
from workbench.widgets._stale import provenance
from workbench.widgets._state import state

_LOOK = {"style": {"description_width": "14em"}, "layout": {"width": "min(36em, 100%)"}}


def slider(label: str, value: float, low: float, high: float, step: float = 1) -> widgets.Widget:
    """Return a slider, of integers if `step` is one. Its range widens to hold `value`."""
    whole = isinstance(step, int) and value == int(value)
    # The front end moves a value onto the steps from the low end, so those are laid through it.
    steps_below = max(math.floor((value - low) / step + 1e-9), 0)
    return (widgets.IntSlider if whole else widgets.FloatSlider)(
        value=value,
        min=min(round(value - steps_below * step, 12), value),
        max=max(high, value),
        step=step,
        description=label,
        readout_format="d" if whole else f".{_decimals(step)}f",
        **_LOOK,
    )


def _decimals(step: float) -> int:
    return len(np.format_float_positional(step, 2, fractional=False).partition(".")[2])


def choice(label: str, value: Any, options: Sequence[Any]) -> widgets.Widget:
    """Return a drop-down list."""
    return widgets.Dropdown(value=value, options=options, description=label, **_LOOK)


def field(label: str, value: float | str) -> widgets.Widget:
    """Return a box in which to type a number or some text."""
    box = widgets.Text if isinstance(value, str) else widgets.FloatText
    return box(value=value, description=label, continuous_update=False, **_LOOK)


def explore(draw: Callable[..., Any], **controls: widgets.Widget) -> None:
    """Show `draw(**values)`, and redraw it whenever a control moves.

    `draw` returns one thing that `show` takes, or a tuple of them that keeps its length.
    Name a control after the notebook parameter that it sets: controls of one name move together.
    A headless run shows the figures at the starting values, and no control.

    While the kernel draws, the front end holds back all but a control's newest value, so stale
    requests are dropped.
    """

    def drawn() -> tuple[Any, ...]:
        items = draw(**{name: control.value for name, control in controls.items()})
        items = items if isinstance(items, tuple) else (items,)
        return items if headless() else tuple(map(in_the_notebooks_words, items))

    if headless():
        show(*drawn())
        return
    from workbench.widgets._live import LiveView

    shared = {name: controls[name] for name in controls.keys() & state().parameters}
    for name, control in shared.items():
        if state().is_chosen(name):
            _move(control, state().variables[name])
    provenance().mark_cell(live=shared)
    views = [LiveView(item) for item in drawn()]
    status = widgets.Label().add_class("workbench-status")
    # What each parameter was at each control's starting place, which may stand for a default.
    starts = {name: (control.value, state().variables[name]) for name, control in shared.items()}
    following: set[str] = set()

    def redraw(name: str, change: Any) -> None:
        if name in shared and name not in following:
            start, parameter = starts[name]
            state().choose(name, parameter if _alike(change.new, start) else change.new)
        status.value = "Working…"
        try:
            for view, item in zip(views, drawn(), strict=True):
                view.update(item)
            status.value = ""
        except Exception as error:  # a callback's error would reach only the log
            known = isinstance(error, WorkbenchError)
            status.value = (
                in_the_notebooks_words(str(error)) if known else f"The redraw failed with {error!r}"
            )

    def follow(name: str) -> None:
        if name in shared:
            start, parameter = starts[name]
            value = state().variables[name]
            following.add(name)
            _move(shared[name], start if value in (parameter, None) else value)
            following.remove(name)

    for name, control in controls.items():
        control.observe(partial(redraw, name), "value")
    state().listen((running_cell(), *controls), follow)
    drawing = widgets.VBox(views).add_class("workbench-views")
    show_controls(
        widgets.VBox([*controls.values(), status, drawing]).add_class("workbench-explore")
    )


def _alike(one: Any, other: Any) -> bool:
    # A slider reports its own rounding when it first appears, which is no choice.
    return math.isclose(one, other, rel_tol=1e-5) if isinstance(one, float) else one == other


def _move(control: Any, value: Any) -> None:
    """Give a control this value, widening a slider's range if need be."""
    if hasattr(control, "max"):
        control.min, control.max = min(control.min, value), max(control.max, value)
    elif value not in getattr(control, "_options_values", [value]):
        return
    if not _alike(control.value, value):
        control.value = value


def show_command(name: str) -> None:
    """Show the command for the named notebook, and keep it current. Headless, show nothing."""
    if headless():
        return
    line = widgets.HTML().add_class("workbench-command")
    state().find_notebook()

    def refresh(_: str = "") -> None:
        text = escape(report_command(name, state().variables, state().notebook))
        line.value = f"To make a report with these settings, save and run <code>{text}</code>"

    state().listen("command", refresh)
    refresh()
    show_controls(line)


def report_command(name: str, values: dict[str, Any], copy: Path | None = None) -> str:
    """Return the command that runs the user's `copy`, or else the shipped notebook of this name.

    It sets each parameter that differs from the saved notebook's.
    """
    [path] = (
        [copy]
        if copy and copy.exists()
        else shipped("notebooks").glob(f"??_{name.replace('-', '_')}.ipynb")
    )
    words = ["workbench", "report", str(path) if path == copy else name]
    notebook = json.loads(path.read_bytes())
    for key, line in declared(notebook["cells"]).items():
        value = values.get(key, line.default)
        if isinstance(value, bool | int | float | str) and value != line.default:
            text = f"{value:.12g}" if isinstance(value, float) else value
            if key in ("data", "model"):  # in full, since the command may be run from any folder
                words += [f"--{key}={Path(str(text)).expanduser().absolute()}"]
            else:
                words += ["-p", f"{key}={text}"]
    settings = {k: v for k, v in values.get("settings", {}).items() if not values.get(k)}
    words += [word for k, v in settings.items() for word in ("-p", f"{k}={v}")]
    return shell_line([*words, *_opening_words(values.get("opening", {}))])


def _opening_words(opening: dict[str, Any]) -> Iterator[str]:
    for option, value in opening.items():
        if option == "channels":
            for role, names in (value if isinstance(value, dict) else {"": value}).items():
                for name in names if isinstance(names, list | tuple) else [names]:
                    yield f"--channel={role}={name}" if role else f"--channel={name}"
        elif option == "columns" and not isinstance(value, str):
            yield from ("--columns", ",".join(value))
        else:
            yield from map(str, [f"--{option}", *(value if option == "span" else [value])])
