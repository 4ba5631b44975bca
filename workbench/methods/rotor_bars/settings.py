"""What a user may set, and the limits that every part of the method shares."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from workbench.channels import MAINS_HZ
from workbench.errors import WorkbenchError
from workbench.methods._rows import number

__all__ = ["MILD_DB", "SEVERE_DB", "Settings", "positive"]

# The guideline table of mcp-server-mcsa (LGDiMaggio): healthy up to -50 dB, incipient up to -45,
# moderate above that, and severe above -35. Sound rotors reach -45 dB, so the alarm allows 1 dB
# for the error of measuring one. Broken ones read as low as -49 dB, so between the first two
# levels only the motor's own healthy recording decides.
SOUND_DB = -50.0
MILD_DB = -44.0
SEVERE_DB = -35.0

LIGHTEST_SLIP = 0.005  # Below this slip, the cage carries too little current to show a break.
COMMON_SLIP = 0.015  # A loaded motor of ordinary size has about this slip or more.
USUAL_SLIP = 0.10  # With no other sign of the slip, the search goes up to this one.
HIGHEST_SLIP = 0.25
# A Hann window's leakage is under -55 dB from 6 bins out. Remedies ask for 8, to leave a margin.
RESOLVED_BINS = 6
ADVISED_BINS = 8

MAINS_ERROR = 0.004  # An interconnected grid keeps within this share of its frequency, or 0.2 Hz.
LOADED = 0.6  # From this share of the rated slip, the rotor carries most of the current.
# Behind a drive that regulates its current, simulated broken rotors read as low as -54 dB.
DRIVE_DB = 4.5


@dataclass(frozen=True)
class Settings:
    """The grade levels, the rotor's bar count and the shape of the map."""

    mild_db: float = MILD_DB  # the stronger sideband against the supply line
    severe_db: float = SEVERE_DB
    # Of the phase currents. NEMA MG 1 allows the voltages 1 % and forbids running over 5 %, and
    # the currents' unbalance is 6 to 10 times theirs.
    mild_unbalance: float = 0.10
    severe_unbalance: float = 0.30
    bars: int = 0  # bars in the rotor, or 0 if unknown; a manifest's `bars` column comes first
    map_rows: int = 0  # 0 sizes the map from the number of recordings
    map_columns: int = 0
    neighbourhood: float = 3.0  # the starting radius, in units
    clusters: int = 0  # 0 gives one for each label, or without labels cuts at the largest gap

    def __post_init__(self) -> None:
        if not self.mild_db <= self.severe_db < 0:
            raise WorkbenchError(
                f"mild_db is {self.mild_db:g} and severe_db is {self.severe_db:g}; give negative "
                f"levels with mild_db the lower, such as {MILD_DB:g} and {SEVERE_DB:g}."
            )
        if not 0 < self.mild_unbalance < self.severe_unbalance:
            raise WorkbenchError(
                f"mild_unbalance is {self.mild_unbalance:g} and severe_unbalance is "
                f"{self.severe_unbalance:g}; give rising fractions, such as 0.1 and 0.3."
            )
        for name in ("bars", "map_rows", "map_columns", "clusters"):
            if getattr(self, name) < 0:
                raise WorkbenchError(f"{name} is {getattr(self, name)}; give a count, or 0.")
        if not self.neighbourhood >= 1:
            raise WorkbenchError(f"neighbourhood is {self.neighbourhood:g}; give 1 unit or more.")


def on_mains(hz: float) -> bool:
    """Whether this is the frequency of the mains. Any other supply is taken for a drive."""
    return any(abs(hz / mains - 1) <= MAINS_ERROR for mains in MAINS_HZ)


def weakening_db(slip: float, given_slip: float, supply_hz: float) -> float:
    """Return how much lower a fault may read here than in a loaded motor on the mains.

    The sidebands follow the rotor's current, which at light load is in proportion to the slip.
    `given_slip`, which may be the nameplate's, is NaN if no speed was given.
    """
    common = COMMON_SLIP * max(1, MAINS_HZ[0] / supply_hz)  # a load fixes the slip in Hz
    loaded = max(common, LOADED * given_slip)
    share = min(1.0, max(slip, LIGHTEST_SLIP) / loaded)
    return -20 * math.log10(share) + (0 if on_mains(supply_hz) else DRIVE_DB)


def positive(facts: Mapping[str, Any], name: str) -> float | None:
    """Return a fact's size, or None where it is missing or 0. A reversed motor's speed is < 0."""
    value = abs(number(facts, name))
    return value if 0 < value < math.inf else None
