"""Choosing the channels that hold a machine's vibration."""

from dataclasses import replace

from workbench.channels._roles import candidates_for, channels_for, role_of, words_of
from workbench.errors import WorkbenchError
from workbench.recording import Recording

VOLTS = ("V", "mV")  # which any sensor may put out


def vibration_channels(recording: Recording) -> tuple[Recording, list[str]]:
    """Return the vibration sensors, and the names of other channels that could be some.

    They are the channels named as vibration or, if there are none, all with no other role.
    """
    chosen = {name for role in recording.roles for name in candidates_for(recording, role)}
    pairs = zip(recording.channels, recording.units, strict=True)
    unnamed = [name for name, unit in pairs if name not in chosen and _has_no_role(name, unit)]
    if named := candidates_for(recording, "vibration"):
        sensors = channels_for(replace(recording, roles={"vibration": named}), "vibration")
        assert sensors
        return sensors, [] if "vibration" in recording.roles else unnamed
    if not unnamed:
        raise WorkbenchError(
            f"{recording.origin} has no vibration channel; name one with --channel vibration=NAME."
        )
    return recording[unnamed], []


def _has_no_role(name: str, unit: str) -> bool:
    """Whether nothing more than a unit of volts, or a lone letter, suggests a role.

    In a vibration's file a letter names a direction, as in H, V and A. Only n is still a speed.
    """
    unit = "" if unit in VOLTS else unit
    letters = [word for word in words_of(name) if word.isalpha() and word not in ("motor", "rms")]
    lettered = len("".join(letters)) == 1 and letters != ["n"]
    return role_of("" if lettered else name, unit) is None
