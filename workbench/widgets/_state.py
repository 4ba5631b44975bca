"""The one set of settings that a notebook's picker, controls, verdict and command share.

A control's choice is written to the notebook's parameter of that name, and to a hidden file beside
the notebook. It lasts until the user types another value for the parameter.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from IPython import get_ipython

from workbench.support.files import write_text
from workbench.support.parameters import declared


class State:
    """What the controls chose for each parameter, with the typed value that it replaced."""

    def __init__(self, variables: dict[str, Any], notebook: Path | None) -> None:
        self.variables = variables
        self._notebook = notebook
        self._file = notebook and notebook.with_name(f".{notebook.stem}.controls.json")
        self._choices: dict[str, dict[str, Any]] = {}
        self._listeners: dict[object, Callable[[str], None]] = {}
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):  # none, or spoilt
            saved = json.loads(self._file.read_bytes()) if self._file else {}
            self._choices = {
                k: {"typed": v["typed"], "chosen": v["chosen"]} for k, v in saved.items()
            }

    @property
    def parameters(self) -> dict[str, Any]:
        """The present value of each name that the notebook's parameters cell sets."""
        names: Any = self.variables.get("__annotations__", ())  # serves an unsaved notebook
        with suppress(OSError, ValueError, SyntaxError, KeyError):
            if self._notebook:
                names = _declared_in(self._notebook, self._notebook.stat().st_mtime_ns)
        return {name: self.variables[name] for name in names if name in self.variables}

    def chosen(self, name: str, typed: Any) -> Any:
        """Return a control's choice in place of this typed value, if it has made one."""
        choice = self._choices.get(name)
        return choice["chosen"] if choice and _same(choice["typed"], typed) else typed

    def typed(self, name: str, present: Any) -> Any:
        """Return the value that a control's choice replaced, or else the present one."""
        return self._choices[name]["typed"] if name in self._choices else present

    def is_chosen(self, name: str) -> bool:
        """Whether a control has set this parameter."""
        return name in self._choices

    def choose(self, name: str, value: Any, typed: Any = None) -> None:
        """Set a parameter. `typed` is the value in the code, where that is in no parameter."""
        is_parameter = name in self.parameters
        typed = self.typed(name, self.variables[name] if is_parameter else typed)
        self._choices.pop(name, None)
        if not _same(value, typed):
            self._choices[name] = {"typed": typed, "chosen": value}
        if is_parameter:
            self.variables[name] = value
        self._save()
        for listener in list(self._listeners.values()):
            listener(name)

    def listen(self, key: object, listener: Callable[[str], None]) -> None:
        """Call `listener` with each name that changes. It replaces any earlier one of this key."""
        self._listeners[key] = listener

    def restore(self, *_: object) -> None:
        """Put the choices back where a cell has reset them, and drop those that were typed over."""
        for name, value in self.parameters.items():
            choice = self._choices.get(name)
            if choice and _same(value, choice["typed"]):
                self.variables[name] = choice["chosen"]
            elif choice and not _same(value, choice["chosen"]):
                del self._choices[name]
                self._save()

    def _save(self) -> None:
        with suppress(OSError):  # in a read-only folder the choices last as long as the kernel
            if self._file and self._choices:
                write_text(self._file, json.dumps(self._choices, indent=1, default=str))
            elif self._file:
                self._file.unlink(missing_ok=True)


@cache
def state() -> State:
    """Return the state of the notebook that this kernel runs. A headless run never asks."""
    shell: Any = get_ipython()
    notebook = Path(Path(os.environ.get("JPY_SESSION_NAME", "")).name)  # a kernel starts beside it
    found = State(shell.user_ns, notebook.absolute() if notebook.is_file() else None)
    found.restore()
    shell.events.register("post_run_cell", found.restore)
    return found


@lru_cache(maxsize=1)
def _declared_in(notebook: Path, modified: int) -> list[str]:
    """Return a notebook's parameters. It is read again only once it has been saved again."""
    return list(declared(json.loads(notebook.read_bytes())["cells"]))


def _same(one: Any, other: Any) -> bool:
    """Whether two values are equal once saved, which turns a tuple into a list."""
    return json.loads(json.dumps(one, default=str)) == json.loads(json.dumps(other, default=str))
