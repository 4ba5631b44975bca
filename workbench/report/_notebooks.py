"""The notebooks that can be run: those that ship with the package, and users' own."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import WorkbenchError, check_choice
from workbench.methods import NAMES, get_method
from workbench.support.files import shipped
from workbench.support.parameters import Parameter, declared

CAPTURE = "capture"
_OTHERS = {
    CAPTURE: "00_capture.ipynb",
    "your-own-study": "04_your_own_study.ipynb",
    "signals": "06_signals.ipynb",
    "change-and-life": "07_change_and_life.ipynb",
}


@dataclass(frozen=True)
class Notebook:
    """A notebook's name in reports, its parameters, and what its own metadata says of it."""

    name: str
    path: Path
    parameters: dict[str, Parameter]
    method: str  # whose settings it takes in its `settings` parameter, or ""
    # A shipped notebook's edition rises when older copies stop working. Any other's is 0.
    edition: int
    simulated_only: frozenset[str]  # the parameters that change nothing in a user's results

    @property
    def kinds(self) -> dict[str, type]:
        """The type of everything that `-p` may set."""
        declared_kinds = {name: line.kind for name, line in self.parameters.items()}
        if not (self.method and "settings" in declared_kinds):
            return declared_kinds
        del declared_kinds["settings"]
        return get_method(self.method).setting_types | declared_kinds


def shipped_notebooks() -> dict[str, Path]:
    """Return the path of each notebook that ships with the package, by its name."""
    files = {name: get_method(name).notebook for name in NAMES} | _OTHERS
    return {name: shipped("notebooks") / file for name, file in files.items()}


def default_reports() -> list[str]:
    """Return the names of the papers' notebooks, and of the capture notebook."""
    return [*(name for name in NAMES if get_method(name).published), CAPTURE]


def open_notebook(name: str | os.PathLike[str]) -> Notebook:
    """Open a shipped notebook by its name, or any other by its path."""
    path, name = Path(name), os.fspath(name)
    if path.suffix.lower() == ".ipynb":
        name = path.stem
    else:
        check_choice("report", name, shipped_notebooks())
        path = shipped_notebooks()[name]
    if not path.is_file():
        raise WorkbenchError(f"There is no notebook {path}; check the path.")
    try:
        content = json.loads(path.read_bytes())
        about = content["metadata"].get("workbench", {})
        parameters = declared(content["cells"])
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError) as error:
        raise WorkbenchError(
            f"{path} is no notebook, or its parameters cell is not Python ({error}); mend it."
        ) from error
    simulated_only = frozenset(about.get("simulated_only", ()))
    return Notebook(
        name, path, parameters, about.get("method", ""), about.get("edition", 0), simulated_only
    )
