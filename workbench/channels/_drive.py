"""Choosing the motor's own signals among the many channels of a drive's log."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from workbench.channels._roles import (
    SET_POINTS,
    candidates_for,
    channels_for,
    is_motors,
    is_plain,
    is_supply,
    words_of,
)
from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.recording import Recording

_MAGNETS, _WINDING = r"magnet|rotor|\bt?(pm|mag)\b", r"winding|wicklung"
# Among several channels of one role, the names of those that say most about the flux, best first.
_BEST = {
    "power": [r"elec|input|\b(el|in|ac)\b"],
    "torque": [r"meas|shaft|sensor"],
    "temperature": [_MAGNETS, _WINDING],
}
_NOT_THE_MOTOR = r"amb|room|cool|water|oil|sink|igbt|inverter|drive|bearing|battery"
_THE_MOTOR = r"mag|rotor|\bt?pm\b|winding|wicklung|stator|mot|^(t|temp\w*)( \d+| \w| deg ?\w)?$"
_NEUTRAL = r"neutral|earth|ground|leakage|^[iuv] ?n\b"
# The ways in which the parts of one quantity are lettered.
_AXES = ("d", "q")
_NUMBERS = ("1", "2", "3")
_PARTS = (
    _AXES,
    ("alpha", "beta"),
    ("ab", "bc", "ca", "ac"),
    ("uv", "vw", "wu", "uw"),
    ("rs", "st", "tr"),
    ("12", "23", "31", "13"),
    ("l1l2", "l2l3", "l3l1"),
    ("l1", "l2", "l3"),
    *map(tuple, ("abc", "uvw", "rst")),
    _NUMBERS,
)
_UNBALANCE = 1.2  # the largest ratio between the RMS values of channels taken for phases 1 to 3


def drive_signal(recording: Recording, role: str) -> Recording | None:
    """Return the motor's one quantity in this role: a channel, its phases, or its d and q parts.

    The user's choice is taken as it is. Where the names leave a doubt, the user is asked.
    """
    found = channels_for(recording, role)
    if found is None:
        return None
    if role in recording.roles and role not in ("speed", "power", "torque"):
        return found
    if role in ("current", "voltage"):
        choices = _electrical(recording, candidates_for(recording, role))
    elif role == "temperature":
        choices = _thermal(recording, candidates_for(recording, role))
    else:
        choices = [[name] for name in _best(role, found.channels)]
    if len(choices) > 1:
        listed = ", ".join(" with ".join(parts) for parts in choices)
        raise WorkbenchError(
            f"{recording.origin} has more than one {role} ({listed}); "
            f"choose the motor's with --channel {role}=NAME."
        )
    if not choices:
        return None
    return channels_for(replace(recording, roles={role: tuple(choices[0])}), role)


def drive_temperatures(recording: Recording) -> dict[str, Recording]:
    """Return the sensors whose names say where they sit: in the "magnets", or by the "winding".

    One that is named for the motor or the stator is the winding's, since few motors have any other.
    """
    best = drive_signal(recording, "temperature")
    if best is None:
        return {}
    name = _spaced(best.channels[0])
    if not re.search(_MAGNETS, name):
        return {"winding": best} if re.search(rf"{_WINDING}|stator|mot", name) else {}
    others = [n for n in candidates_for(recording, "temperature") if n not in best.channels]
    choices = _thermal(recording, [n for n in others if not re.search(_MAGNETS, _spaced(n))])
    if len(choices) != 1:
        return {"magnets": best}
    winding = replace(recording, roles={"temperature": tuple(choices[0])})
    return {"magnets": best, "winding": channels_for(winding, "temperature") or best}


def axis_of(name: str) -> str:
    """Return "d" or "q" for a part in the rotor's frame, which is signed and steady, or ""."""
    found = re.search(r"\b(?:[iuv]s?|s)?([dq])(?:s|ref|act|axis)?\b", _spaced(name))
    return found[1] if found else ""


def _electrical(recording: Recording, names: Sequence[str]) -> list[list[str]]:
    """Return the currents or voltages that have the best claim to be the motor's."""
    names = [n for n in names if not is_supply(n) and not re.search(_NEUTRAL, _spaced(n))]
    quantities = _quantities(recording, names)
    # The d part alone says nothing of the whole, and Ud is also a name for the DC link.
    quantities = [parts for parts in quantities if {axis_of(name) for name in parts} != {"d"}]

    def drawbacks(parts: list[str]) -> tuple[bool, ...]:
        name, axes = parts[0], {axis_of(name) for name in parts}
        whole = axes == set(_AXES)
        return (
            not SET_POINTS.isdisjoint(words_of(name)),
            axes == {"q"},
            not (whole or is_motors(name)),
            recording[[name]].units[0] == "%",
            not whole,
        )

    best = [parts for parts in quantities if drawbacks(parts) == min(map(drawbacks, quantities))]
    return best if all(is_plain(name) or axis_of(name) for name, *_ in best) else quantities


def _thermal(recording: Recording, names: Sequence[str]) -> list[list[str]]:
    """Return the temperatures that may be the motor's. Any other would hide its warming."""
    of_the_motor = [
        name
        for name in names
        if re.search(_THE_MOTOR, _spaced(name))
        and not re.search(_NOT_THE_MOTOR, _spaced(name))
        and SET_POINTS.isdisjoint(words_of(name))
    ]
    best = _best("temperature", of_the_motor)
    named = any(re.search("|".join(_BEST["temperature"]), _spaced(name)) for name in best)
    return _quantities(recording, best) if named else [[name] for name in best]


def _best(role: str, names: Sequence[str]) -> Sequence[str]:
    for pattern in _BEST.get(role, ()):
        if best := [name for name in names if re.search(pattern, _spaced(name))]:
            return best
    return names


def _quantities(recording: Recording, names: Sequence[str]) -> list[list[str]]:
    """Put together the channels whose names differ only in the letter of a phase or an axis."""
    alike = defaultdict(list)
    for letters in _PARTS:
        for name in names:
            # A drive numbers its parameters, as in "01.21 U-phase current".
            text = "".join(words_of(re.sub(r"^[A-Za-z]?\d[\d.:-]*\s", "", name)))
            for found in re.finditer(f"(?=({'|'.join(letters)}))", text):
                alike[letters, text[: found.start()], text[found.end(1) :]].append(name)
    quantities, left = [], list(names)
    for (letters, before, _), parts in sorted(alike.items(), key=lambda item: -len(item[1])):
        machines = re.search(r"(motor|drive|axis|ch|channel)$", before) and letters != _AXES
        if not 2 <= len(parts) <= 3 or machines or not set(parts) <= set(left):
            continue
        if letters != _NUMBERS or _balanced(recording[parts].samples):
            quantities.append(parts)
            left = [name for name in left if name not in parts]
    return quantities + [[name] for name in left]


def _balanced(samples: np.ndarray) -> bool:
    """Whether these are three channels of one size, since a number alone names no phase."""
    sizes = np.sqrt(np.nansum(samples**2, axis=1))
    return len(sizes) == 3 and sizes.max() <= _UNBALANCE * sizes.min()


def _spaced(name: str) -> str:
    return " ".join(words_of(name))
