"""Recording from drives, sound cards, oscilloscopes and simulated machines."""

import os
from importlib import import_module

from workbench.capture._playback import TONES, Replay, Simulator, Tones
from workbench.capture._source import (
    Block,
    Channel,
    Source,
    check_drivers,
    check_positive,
    install_command,
    load_profile,
)
from workbench.capture._take import CutShort, Take, check_target, record
from workbench.errors import WorkbenchError, check_choice
from workbench.verdicts import HEALTHY

__all__ = [
    "Block",
    "Channel",
    "CutShort",
    "Simulator",
    "Source",
    "Take",
    "check_drivers",
    "check_positive",
    "check_target",
    "open_source",
    "record",
]

SOURCES = ("simulator", "replay", "modbus", "audio", "scope")


def open_source(
    name: str,
    address: str | None = None,
    *,
    profile: str | os.PathLike[str] | None = None,
    rate: float | None = None,
    state: str = HEALTHY,
    seed: int = 0,
) -> Source:
    """Open one of `SOURCES`. `address` names the device, the file or the simulated machine.

    `state` and `seed` are the simulated machine's grade and its draw of an operating point.
    """
    check_choice("source", name, SOURCES)
    if rate is not None:
        check_positive("rate in Hz", rate)
    if name in ("simulator", "replay"):
        if profile is not None:
            raise WorkbenchError(f"The {name} source takes no profile; leave it out.")
        if name == "replay":
            return Replay(address, rate)
        if address == TONES:
            return Tones(rate)
        return Simulator(address or "rotor-bars", rate, state=state, seed=seed)
    if command := install_command(name):
        raise WorkbenchError(f"The {name} source's driver is missing; run `{command}`.")
    hardware = getattr(import_module(f"{__name__}._{name}"), name.capitalize())
    return hardware(address, load_profile(profile), rate)
