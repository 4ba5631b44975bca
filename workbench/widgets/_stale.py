"""Marking a cell's results when anything that they were made from has changed since.

Each variable keeps the parameters' values and the cells' code that went into it. So a result stays
marked until all the cells that it rests on have run again, in whatever order it is redrawn.
"""

import ast
from collections.abc import Collection, Iterator
from functools import cache
from html import escape
from typing import Any

from IPython import get_ipython
from IPython.display import display

from workbench.errors import joined
from workbench.plots.frontend import request, running_cell
from workbench.widgets._state import state

# What went into a value: a parameter's name or a cell's id, with its value or code at the time.
Inputs = set[tuple[str, str]]
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.FunctionDef, ast.Import, ast.ImportFrom)


class Provenance:
    """What each variable, and each cell's output, was made from."""

    def __init__(self) -> None:
        self._inputs: dict[str, Inputs] = {}
        self._later: dict[str, set[str]] = {}  # the names that a function reads when it is called
        self._code: dict[str, str] = {}  # with which each cell last ran
        self._marks: dict[str, tuple[Any, Inputs, str]] = {}  # each cell's place, inputs and words
        self._marked_in = ""  # the request that last made a mark

    def mark_cell(self, live: Collection[str] = ()) -> None:
        """Give the running cell a place for its mark. Its figures follow the `live` parameters."""
        if (cell := running_cell()) and (message := request()["msg_id"]) != self._marked_in:
            self._marked_in = message
            inputs = {pair for pair in self._read_by(self._statements()) if pair[0] not in live}
            words = self._words(inputs, cell)
            if inputs:
                self._marks[cell] = (
                    display(_banner(words), raw=True, display_id=True),
                    inputs,
                    words,
                )

    def note_cell(self, *_: object) -> None:
        """Record what went into the variables that the cell has just set."""
        statements, parameters = self._statements(), state().parameters
        assigned = {name for each in statements for name in _names(each, ast.Store)}
        if (cell := running_cell()) and not (parameters and parameters.keys() <= assigned):
            self._code[cell] = "".join(map(ast.dump, statements))
            inputs = self._read_by(statements) | {(cell, self._code[cell])}
            for each in statements:
                for name in _names(each, ast.Store) | {getattr(each, "name", "")} - {""}:
                    self._later.pop(name, None)
                    # A branch that was not taken leaves the variable as an earlier cell made it.
                    before = self._inputs.get(name, set())
                    kept = not isinstance(each, _SIMPLE) and cell not in dict(before)
                    self._inputs[name] = inputs | before if kept else inputs
                    if isinstance(each, ast.FunctionDef):
                        self._inputs[name], self._later[name] = (
                            {(cell, self._code[cell])},
                            _free(each),
                        )
                    elif follows := getattr(type(state().variables.get(name)), "follows", None):
                        self._inputs[name], self._later[name] = set(), set(follows)
        self.refresh()

    def refresh(self, *_: object) -> None:
        """Show or clear each cell's mark."""
        for cell, (place, inputs, shown) in self._marks.items():
            if (words := self._words(inputs, cell)) != shown:
                place.update(_banner(words), raw=True)
                self._marks[cell] = place, inputs, words

    def _words(self, inputs: Inputs, cell: str) -> str:
        now = {name: repr(value) for name, value in state().parameters.items()} | self._code
        changed = {key for key, value in inputs if key != cell and now.get(key, value) != value}
        return (
            joined(sorted({"a cell's code" if key in self._code else key for key in changed}))
            if changed
            else ""
        )

    def _statements(self) -> list[ast.stmt]:
        shell: Any = get_ipython()
        try:
            return ast.parse(shell.transform_cell(request()["content"]["code"])).body
        except (SyntaxError, KeyError):
            return []

    def _read_by(self, statements: list[ast.stmt]) -> Inputs:
        """Return what went into the variables that these statements read before they set them."""
        names: set[str] = set()
        written: set[str] = set()
        for each in statements:
            names |= _free(each) - written
            written |= _names(each, ast.Store) | {getattr(each, "name", "")}
        while more := {n for name in names for n in self._later.get(name, ())} - names - written:
            names |= more
        parameters = state().parameters
        found = {(name, repr(parameters[name])) for name in names & parameters.keys()}
        return found.union(*(self._inputs.get(name, ()) for name in names - parameters.keys()))


def _names(node: ast.AST, use: type) -> set[str]:
    """Return the notebook's variables that a statement sets, or every name that it reads."""

    def within(node: ast.AST) -> Iterator[ast.AST]:
        yield node
        if use is ast.Load or not isinstance(
            node, ast.FunctionDef | ast.Lambda | ast.comprehension
        ):
            for child in ast.iter_child_nodes(node):
                yield from within(child)

    return {n.id for n in within(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def _free(statement: ast.stmt) -> set[str]:
    """Return the names that a statement takes from earlier ones."""
    bound = {
        node.arg if isinstance(node, ast.arg) else node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.arg)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    }
    if isinstance(statement, ast.Assign):  # as in `x = f(x)`
        bound -= _names(statement, ast.Store)
    return _names(statement, ast.Load) - bound


def _banner(changed: str) -> dict[str, str]:
    html = (
        '<div class="alert alert-warning workbench-stale"><b>Out of date.</b> This was worked out '
        f"before {escape(changed)} changed. Run ▸ Run All Cells renews it, with your choices.</div>"
    )
    return {"text/html": html if changed else "<span></span>"}


@cache
def provenance() -> Provenance:
    """Return the record of the notebook that this kernel runs. A headless run never asks."""
    found, shell = Provenance(), get_ipython()
    state().listen("stale", found.refresh)
    if shell:
        shell.events.register("post_run_cell", found.note_cell)
    return found
