"""What a user may set, and the orders at which a bearing's defects strike."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from workbench.channels import motion_unit
from workbench.errors import WorkbenchError, check_choice
from workbench.io.sheets import key_of
from workbench.io.tables import read_table
from workbench.methods._rows import number
from workbench.verdicts import tidy_label

__all__ = ["PARTS", "USUAL_CLASS", "ZONES", "Orders", "Settings", "fault_orders"]

# Each part, by the word that begins its features' names.
PARTS = {"outer": "outer race", "inner": "inner race", "ball": "ball", "cage": "cage"}
MOST_ORDER = 100  # A higher order would take over 200 rollers in a row.
# The velocities in mm/s RMS at which zones B, C and D begin, for groups 2 (15 to 300 kW) and 1 of
# ISO 10816-3, now ISO 20816-3, as predictive-maintenance-mcp 0.13 quotes them.
ZONES = {
    "medium-rigid": (1.4, 2.8, 4.5),
    "medium-flexible": (2.3, 4.5, 7.1),
    "large-rigid": (2.3, 4.5, 7.1),
    "large-flexible": (3.5, 7.1, 11.0),
}
# This class's limits lie between the others', and are also large-rigid's.
USUAL_CLASS = "medium-flexible"
_GEOMETRY = (
    *("bpfo", "bpfi", "bsf", "ftf", "balls", "ball_diameter", "pitch_diameter", "contact_angle"),
)
FEATURE_SETTINGS = (
    *(*_GEOMETRY, "bearing", "bearing_table", "pulses", "unit", "sensitivity", "band_low"),
    *("band_high", "machine_class", "velocity_mild", "velocity_severe"),
)


class Orders(NamedTuple):
    """A bearing's fault frequencies as multiples of the shaft's, with 0 for one that is unknown."""

    bpfo: float  # ball pass frequency of the outer race
    bpfi: float  # the same for the inner race
    bsf: float  # ball spin frequency
    ftf: float  # fundamental train frequency, which is the cage's

    def hz(self, speed: float) -> dict[str, float]:
        """Return the four frequencies in Hz at a shaft speed in rpm."""
        return {name: order * speed / 60 for name, order in self._asdict().items()}

    def strikes(self) -> dict[str, float]:
        """Return each known part's impacts per revolution. A ball strikes both races each spin."""
        orders = (self.bpfo, self.bpfi, 2 * self.bsf, self.ftf)
        return {part: order for part, order in zip(PARTS, orders, strict=True) if order}


def fault_orders(
    *, balls: int, ball_diameter: float, pitch_diameter: float, contact_angle: float = 0.0
) -> Orders:
    """Return the orders of a bearing whose inner ring turns, if nothing slips.

    With n balls or rollers in a row, of diameter d on a pitch diameter D in the same unit, a
    contact angle φ in degrees, and r = (d / D) cos φ: FTF = (1 - r) / 2, BPFO = n FTF,
    BPFI = n (1 + r) / 2 and BSF = D (1 - r²) / 2d.
    """
    if not (balls >= 3 and 0 < ball_diameter < pitch_diameter and 0 <= contact_angle <= 90):
        raise WorkbenchError(
            f"No bearing has {balls:g} balls of {ball_diameter:g} on a pitch of {pitch_diameter:g} "
            f"at {contact_angle:g}°; give balls, ball_diameter and a larger pitch_diameter."
        )
    ratio = ball_diameter / pitch_diameter * math.cos(math.radians(contact_angle))
    spin = pitch_diameter / (2 * ball_diameter) * (1 - ratio**2)
    return Orders(balls * (1 - ratio) / 2, balls * (1 + ratio) / 2, spin, (1 - ratio) / 2)


@dataclass(frozen=True)
class Settings:
    """The bearing, its machine and the alarm levels. Zero and "" stand for unknown."""

    bpfo: float = 0.0
    bpfi: float = 0.0
    bsf: float = 0.0
    ftf: float = 0.0
    balls: int = 0
    ball_diameter: float = 0.0
    pitch_diameter: float = 0.0
    contact_angle: float = 0.0  # in degrees
    bearing: str = ""  # a name in the bearing table, which gives the orders or the geometry
    bearing_table: str = ""  # the path of the user's own table
    pulses: float = 0.0  # a tachometer's pulses in a turn
    machine_class: str = ""  # a key of ZONES
    velocity_mild: float = 0.0  # the user's limits in mm/s, which replace the class's
    velocity_severe: float = 0.0
    unit: str = ""  # the unit of a channel that states no unit of motion
    sensitivity: float = 0.0  # the mV for each g, or for each `unit`, of a channel in volts
    band_low: float = 0.0  # The band is in Hz. With neither end given, several bands are searched.
    band_high: float = 0.0
    # In a trial on eight laboratories' rigs, sound bearings reached a depth of 0.46.
    alarm_depth: float = 0.5
    # Noise alone puts three lines of five over 10 dB less than once in a million records.
    alarm_db: float = 10.0
    # Before whitening, beating tones reach 16 dB on the CWRU rig with no such defect.
    plain_alarm_db: float = 20.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, str) and not 0 <= value < math.inf:
                raise WorkbenchError(f"{name} is {value:g}; give a positive number.")
        if self.machine_class:
            check_choice("machine_class", self.machine_class, ZONES)
        if self.unit and not motion_unit(self.unit):
            raise WorkbenchError(f"unit is {self.unit!r}; give one such as g, m/s2 or mm/s.")
        if self.bearing and not self.bearing_table:
            raise WorkbenchError(
                f"bearing is {self.bearing!r}, but none is built in; list yours in a table with "
                "the columns bearing, bpfo and bpfi, and give its path as bearing_table."
            )
        limits = self.velocity_mild, self.velocity_severe
        if any(limits) and not 0 < limits[0] < limits[1]:
            raise WorkbenchError("Give both velocity_mild and a higher velocity_severe, in mm/s.")
        bpfo, bpfi, _, ftf = self.orders
        if ftf >= 1 or 0 < bpfi < bpfo or max(bpfo, bpfi) > MOST_ORDER:
            cage = f" and ftf={ftf:g}" if ftf else ""
            raise WorkbenchError(
                f"No bearing has bpfo={bpfo:g} and bpfi={bpfi:g}{cage}; "
                "give multiples of the shaft's speed and not hertz, as in 3.585, 5.415 and 0.398."
            )

    @property
    def orders(self) -> Orders:
        """The orders that were given, and the geometry's for the others."""
        given = Orders(self.bpfo, self.bpfi, self.bsf, self.ftf)
        if not (self.balls or self.ball_diameter or self.pitch_diameter):
            return given
        derived = fault_orders(
            balls=self.balls,
            ball_diameter=self.ball_diameter,
            pitch_diameter=self.pitch_diameter,
            contact_angle=self.contact_angle,
        )
        return Orders(*(stated or other for stated, other in zip(given, derived, strict=True)))

    def with_facts(self, facts: Mapping[str, Any]) -> "Settings":
        """Return the settings of one recording, whose manifest's columns come first.

        A column `unit` may also name a part of the plant, and `bearing` a place on the machine.
        """
        stated = _stated(facts)
        if not motion_unit(stated.get("unit", "")):
            stated.pop("unit", None)
        name, path = (stated.get(key) or getattr(self, key) for key in ("bearing", "bearing_table"))
        if name and path:
            stated = (
                dict.fromkeys(_GEOMETRY, 0) | _listed(str(name), Path(path).expanduser()) | stated
            )
        else:
            stated.pop("bearing", None)
        return replace(self, **stated)


def _stated(cells: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings in a row of a manifest or of the bearing table."""
    return {
        field.name: tidy_label(cells[field.name])
        if field.type is str
        else number(cells, field.name)
        for field in fields(Settings)
        if field.name in cells and "alarm" not in field.name
    }


def _listed(name: str, path: Path) -> dict[str, Any]:
    """Return the settings that the user's table lists for this bearing."""
    table = read_table(path, lambda headings: "bearing" in map(key_of, headings))
    if table is None:
        raise WorkbenchError(f"{path} is no table with a column `bearing`; check bearing_table.")
    rows = [_stated(row.dropna().to_dict()) for _, row in table.rename(columns=key_of).iterrows()]
    named = {row.get("bearing", "").casefold(): row for row in rows}
    check_choice(f"bearing in {path} named", name.casefold(), named)
    if not named[name.casefold()].keys() & _GEOMETRY:
        raise WorkbenchError(f"{path} gives {name} no orders or geometry; fill them in.")
    return named[name.casefold()]
