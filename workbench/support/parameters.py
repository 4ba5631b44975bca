"""Typed-in values, and the parameters that a notebook declares."""

import ast
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from workbench.errors import WorkbenchError, check_choice

__all__ = ["Parameter", "declared", "share_out", "typed"]

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {kind.__name__: kind for kind in (bool, int, float, str, list, dict)}
_WANTED = {bool: "true or false", int: "a whole number", float: "a number, such as 0.5"}


def typed(name: str, value: object, kinds: Mapping[str, type]) -> Any:
    """Return `value` as the type that `kinds` gives for `name`, so `0042` can stay text."""
    check_choice("parameter", name, kinds)
    kind, text = kinds[name], str(value)
    if kind is str:
        return text
    if kind not in _WANTED:  # a list, a table of options, or whatever stands for a None
        return _literal(value)
    try:
        parsed = _TRUTH[text.strip().lower()] if kind is bool else kind(text)
        if math.isfinite(parsed):
            return parsed
    except (KeyError, ValueError):
        pass
    raise WorkbenchError(f"The parameter {name} is {text!r}; give {_WANTED[kind]}.")


def share_out(
    values: Mapping[str, object], kinds: Mapping[str, Mapping[str, type]]
) -> dict[str, dict[str, Any]]:
    """Give each value, typed, to every owner in `kinds` that declares it. One at least must."""
    known = {name: kind for types in kinds.values() for name, kind in types.items()}
    for name in values:
        check_choice("parameter", name, known)
    return {
        owner: {name: typed(name, value, types) for name, value in values.items() if name in types}
        for owner, types in kinds.items()
    }


class Parameter(NamedTuple):
    """A line of a notebook's parameters cell."""

    kind: type
    default: Any
    meaning: str = ""  # its comment


def declared(cells: list[dict[str, Any]]) -> dict[str, Parameter]:
    """Return the names that a notebook's `parameters` cell sets.

    Each has the type of its annotation, less any `| None`, or else the type of its value.
    """
    tagged = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
    lines = "".join(next(tagged, {"source": ""})["source"]).splitlines()
    found, lines = {}, [x for x in lines if not x.startswith(("%", "!"))]
    for line in ast.parse("\n".join(lines)).body:
        if isinstance(line, ast.AnnAssign) and line.value:
            target, annotation = ast.unparse(line.target), ast.unparse(line.annotation)
        elif isinstance(line, ast.Assign):
            target, annotation = ast.unparse(line.targets[0]), ""
        else:
            continue
        code = ast.unparse(line.value or line)
        default = _literal(code)
        # An unannotated 1 may stand for any number, so it takes whatever is typed.
        shown = (
            type(default) if isinstance(default, str | bool | float) and default != code else object
        )
        kind = _KINDS.get(annotation.removesuffix(" | None"), shown)
        found[target] = Parameter(kind, default, lines[line.lineno - 1].partition("  # ")[2])
    return found


def _literal(value: object) -> Any:
    """Return the Python value that a text spells, or else the text itself."""
    try:
        return ast.literal_eval(value) if isinstance(value, str) else value
    except (SyntaxError, ValueError):
        return value
