"""The error that a user can put right."""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Real

__all__ = ["WorkbenchError", "check_choice", "check_rate", "counted", "joined", "listed"]


class WorkbenchError(ValueError):
    """A mistake in the input, told in one sentence that names the cause and the remedy."""


def check_choice(kind: str, value: object, allowed: Iterable[object]) -> None:
    """Raise unless `value` is allowed, offering the nearest name and listing the rest."""
    options = list(allowed)
    if value in options:
        return
    names = [str(option) for option in options]
    near = get_close_matches(str(value).lower(), names, n=1)
    hint = f"did you mean {near[0]!r}? Choose" if near else "choose"
    raise WorkbenchError(f"There is no {kind} {value!r}; {hint} from {', '.join(names)}.")


def check_rate(rate: object) -> None:
    """Raise unless `rate` is a positive, finite number."""
    if not isinstance(rate, Real) or not 0 < float(rate) < math.inf:
        raise WorkbenchError(f"The rate is {rate!r}; give a positive number of hertz.")


def counted(count: int, noun: str) -> str:
    """Return a count and its noun, as in "1 file" and "2 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Sequence[str]) -> str:
    """Return names as in "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def listed(names: Sequence[str], most: int) -> str:
    """Return the first few names for a message, and a count of the rest."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
