"""Which channel is which, and in what unit. No method chooses its channels for itself."""

from workbench.channels._drive import axis_of, drive_signal, drive_temperatures
from workbench.channels._phases import PHASE_MISMATCH, no_clear_current, phase_currents
from workbench.channels._roles import (
    channels_for,
    cutting_sensors,
    logged_speed,
    names_for,
    resolve,
    role_of,
)
from workbench.channels._units import ROLE_UNITS, in_role_unit, is_unit, plain_unit, split_unit

__all__ = [
    "PHASE_MISMATCH",
    "ROLE_UNITS",
    "axis_of",
    "channels_for",
    "cutting_sensors",
    "drive_signal",
    "drive_temperatures",
    "in_role_unit",
    "is_unit",
    "logged_speed",
    "names_for",
    "no_clear_current",
    "phase_currents",
    "plain_unit",
    "resolve",
    "role_of",
    "split_unit",
]
