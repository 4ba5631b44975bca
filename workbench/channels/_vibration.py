"""Choosing the channels that hold a machine's vibration."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from workbench.channels._roles import candidates_for, channels_for, role_of, words_of
from workbench.channels._units import motion_unit
from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.recording import Recording

VOLTS = ("V", "mV")  # Any sensor may put these out.
# A slow reading, such as a load, moves by less than this share of its range in a step.
SMOOTHEST = 1e-3
_PULSES = re.compile(r"tach|key ?phas|pulse|trigger|encoder|ttl")


def vibration_channels(recording: Recording) -> tuple[Recording, list[str]]:
    """Return all channels that may be vibration, and those of them that need not be.

    The user's choice stands alone. Otherwise the channels that are named as vibration come with
    every lively one that has no other role.
    """
    # The bracket in `vib (A)` holds a direction, and no unit.
    units = [
        "" if unit in [*"HAXYZ"] and role_of(name, "V") == "vibration" else unit
        for name, unit in zip(recording.channels, recording.units, strict=True)
    ]
    recording = replace(recording, units=tuple(units))
    named, unnamed = candidates_for(recording, "vibration"), []
    if "vibration" not in recording.roles:
        taken = {*named, *(n for role in recording.roles for n in candidates_for(recording, role))}
        for name, unit, x in zip(recording.channels, units, recording.samples, strict=True):
            slow = named and np.abs(np.diff(x)).mean() < SMOOTHEST * np.ptp(x)
            if not (name in taken or slow) and _may_be_vibration(name, unit):
                unnamed.append(name)
    if not (named or unnamed):
        raise WorkbenchError(
            f"{recording.origin} has no vibration channel; name one with --channel vibration=NAME."
        )
    found = channels_for(replace(recording, roles={"vibration": (*named, *unnamed)}), "vibration")
    assert found
    return found, unnamed if named else []


def _may_be_vibration(name: str, unit: str) -> bool:
    """Whether nothing more than a unit of volts, or a lone letter, suggests another role.

    In a vibration's file a letter names a direction, as in H, V and A. Only n is still a speed.
    """
    words = [word for word in words_of(name) if word.isalpha() and word not in ("motor", "rms")]
    lettered = len("".join(words)) == 1 and words != ["n"]
    role = role_of("" if lettered else name, "" if unit in VOLTS else unit)
    return bool(motion_unit(unit)) or not (role or _PULSES.search(" ".join(words)))
