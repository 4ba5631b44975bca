"""Which channel is which, and in what unit. No method chooses its channels for itself."""

from workbench.channels._drive import axis_of, drive_signal, drive_temperatures
from workbench.channels._phases import (
    MAINS_HZ,
    REVERSALS,
    are_three_phases,
    no_clear_current,
    phase_currents,
    possible_clamps,
    sum_to_zero,
)
from workbench.channels._roles import (
    NOT_SENSORS,
    channels_for,
    cutting_sensors,
    fits,
    logged_speed,
    names_for,
    resolve,
    role_of,
    shaft_channels,
    unread,
)
from workbench.channels._units import (
    ROLE_UNITS,
    in_role_unit,
    is_unit,
    motion_unit,
    plain_unit,
    split_unit,
    unit_change,
)
from workbench.channels._vibration import VOLTS, vibration_channels

__all__ = [
    "MAINS_HZ",
    "NOT_SENSORS",
    "REVERSALS",
    "ROLE_UNITS",
    "VOLTS",
    "are_three_phases",
    "axis_of",
    "channels_for",
    "cutting_sensors",
    "drive_signal",
    "drive_temperatures",
    "fits",
    "in_role_unit",
    "is_unit",
    "logged_speed",
    "motion_unit",
    "names_for",
    "no_clear_current",
    "phase_currents",
    "plain_unit",
    "possible_clamps",
    "resolve",
    "role_of",
    "shaft_channels",
    "split_unit",
    "sum_to_zero",
    "unit_change",
    "unread",
    "vibration_channels",
]
