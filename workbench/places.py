"""Who a recording is of: which machine, and which point on it.

Models, splits, reports and fleets all ask here, so that they agree.
"""

import math
import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

__all__ = ["Place", "canonical_name", "written_name"]

# The other headings under which a plant's manifest tells a machine's sensors apart.
_POINTS = re.compile(
    r"(\w+_)?(point|position|location|sensor|bearing|end|side|direction|axis)(_(id|no|number|name))?"
)


@cache
def _is_point(heading: str) -> bool:
    return bool(_POINTS.fullmatch(str(heading)))


def written_name(cell: object) -> str:
    """Return a name as a person wrote it: "" for a blank cell, and "7" for the number 7.0."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.15g}"
    return "" if cell is None or str(cell) == "<NA>" else " ".join(str(cell).split())


def canonical_name(cell: object) -> str:
    """Return the one spelling of a name, in which `P1` is `p1`, and `01` and `1.0` are `1`."""
    return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", written_name(cell).casefold())


class Place(NamedTuple):
    """Where a recording was taken, as its manifest row spells it. "" stands for not named."""

    machine: str = ""
    point: str = ""
    group: str = ""  # the specimen within the machine, such as one bearing or one insert
    channel: str = ""

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Place":
        """Read it from a manifest's or a feature table's row. `group` can name the machine."""
        machine, point, group, channel = (written_name(facts.get(name)) for name in cls._fields)
        for heading, cell in facts.items():
            # A fraction there is a measurement, and no name.
            if (
                heading != "point"
                and _is_point(heading)
                and not (isinstance(cell, float) and cell % 1)
            ):
                point = f"{point} {written_name(cell)}".strip()
        return cls(machine, point, group, channel) if machine else cls(group, point, "", channel)

    @property
    def key(self) -> "Place":
        """The place in canonical spelling, which is equal for recordings of one point."""
        return Place(*map(canonical_name, self))

    @property
    def spot(self) -> str:
        """Where on the machine it is, in words."""
        channel = re.sub(r"\w+=", "", self.channel)
        parts = {"point": self.point, "group": self.group, "channel": channel}
        return ", ".join(f"{kind} {n}" if n.isdigit() else n for kind, n in parts.items() if n)

    @property
    def name(self) -> str:
        """The machine, and where on it, in words."""
        machine = self.machine or "an unnamed machine"
        return f"{machine} ({self.spot})" if self.spot else machine

    def among(self, known: Collection["Place"]) -> set["Place"]:
        """Return the known places that this one may be. It is identified if there is just one.

        A name that either side leaves out rules nothing out, but a name that both give is
        preferred. Channels go by many names, so a channel only chooses among what is left.
        """
        found = set(known)
        for field, name in self.key._asdict().items():
            if name:
                same = {place for place in found if getattr(place.key, field) == name}
                unnamed = {place for place in found if not getattr(place, field)}
                found = same or (found if field == "channel" else unnamed)
        return found
