"""What each machine read when it was healthy, and whose readings a recording is held against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.errors import listed
from workbench.places import Place

__all__ = ["Baseline", "baselines_for"]

MOST_NAMED = 4


@dataclass(frozen=True)
class Baseline:
    """The `usual` features of one point of one machine, at one operating point."""

    place: Place
    usual: dict[str, float]
    unit: str = ""  # the signal's unit, where the features depend on it


def baselines_for(row: Mapping[str, Any], baselines: Sequence[Any]) -> tuple[list[Any], str]:
    """Return the baselines, or any things with a `place`, of a recording's machine and point.

    Where that cannot be told, return all that might be its own, and a sentence on what to name.
    """
    place = Place.of(row)
    places = place.among({baseline.place for baseline in baselines})
    found = [each for each in baselines if each.place in places] or list(baselines)
    if len({each.key for each in places}) == 1 or not found:
        return found, ""
    known = listed(list(dict.fromkeys(each.place.name for each in found)), MOST_NAMED)
    which = "which this is" if places else place.name
    return found, (
        f"The model knows {known}, but not {which}; name it with --machine and --point, or in the "
        "manifest's `machine` and `point` columns, or fit a model of it."
    )
