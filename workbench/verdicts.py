"""The words that a diagnosis may use, and what a user's label means in those words."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

__all__ = [
    *("CANNOT_TELL", "ERROR", "FAULTS", "GRADES", "HEALTHY", "MILD", "SEVERE", "WORST_FIRST"),
    *("Finding", "read_label", "tidy_label", "with_findings", "worst", "worst_of"),
]

HEALTHY = "healthy"
MILD = "mild"
SEVERE = "severe"
CANNOT_TELL = "cannot tell"
ERROR = "error"

GRADES = (HEALTHY, MILD, SEVERE)
FAULTS = (MILD, SEVERE)
WORST_FIRST = (SEVERE, MILD, ERROR, CANNOT_TELL, HEALTHY)

# What each label means, as patterns for its words in lower case.
_MEANINGS = {
    HEALTHY: r"(healthy?|hlt|normal|good|ok(ay)?|sound|fine|intact|undamaged|baseline|reference"
    r"|nominal|new|fresh|sharp|unworn|gesund|gut|i ?o|sain|sano|正常)"
    r"( (motor|machine|rotor|tool|bearing|state|condition|operation))?"
    r"|(no|non|not|0|zero) ?(fault[sy]?|defects?|damaged?|wear|worn|broken( bars?)?)|fault ?free"
    r"|false|falsch|faux|falso|^no$",
    MILD: MILD,
    SEVERE: SEVERE,
    "": r"unknown|unlabell?ed|none|n a|nan?|tbd|cannot tell|error",
}
# What may follow such a label and only tell recordings apart, as in `healthy_1` or `Normal DE`.
_TAG = r"run|take|test|trial|load|no|full|half|new|baseline|n?de|hp|rpm|hz|[a-z]|\d++"


class Finding(NamedTuple):
    """Something wrong that a recording shows, other than the fault that its verdict speaks of."""

    finding: str  # a short name, such as "vibration"
    grade: str  # mild or severe
    reason: str


def worst(verdicts: Iterable[str]) -> str:
    """Return the verdict that comes first in `WORST_FIRST`."""
    return min(verdicts, key=WORST_FIRST.index)


def worst_of(verdict: str, findings: Iterable[Mapping[str, str]]) -> str:
    """Return the worst of a verdict and the grades of the findings that come with it."""
    return worst([verdict, *(found["grade"] for found in findings)])


def with_findings(reason: str, findings: Iterable[Mapping[str, str]]) -> str:
    """Return a reason, followed by each of the findings that come with it."""
    return " ".join([reason, *("Finding, {grade}: {reason}".format(**f) for f in findings)])


def tidy_label(label: object) -> str:
    """Return a label as text: trimmed, a verdict in lower case, and "" for a blank cell."""
    if isinstance(label, float):
        return "" if label != label else f"{label:g}"
    text = "" if label is None else str(label).strip()
    return text.lower() if text.lower() in WORST_FIRST else text


def read_label(label: object) -> str:
    """Return what a label means: a grade, "" for none, or its text for a fault of unknown grade.

    Everyday words for a sound machine, such as `Normal`, `good`, `OK`, `False` or 0, mean
    `healthy`. A number beside such a word, as in `healthy_1`, only counts the recordings.
    """
    text = tidy_label(label)
    words = " ".join(re.findall(r"[^\W_]+", text.casefold()))
    if re.fullmatch(r"0+( 0+)?", words):
        return HEALTHY
    for meaning, pattern in _MEANINGS.items():
        if re.fullmatch(rf"(\d+ )?(?:{pattern})(\d++)?( (?:{_TAG})(\d++|hp|rpm|hz)?)*", words):
            return meaning
    return text if words else ""
