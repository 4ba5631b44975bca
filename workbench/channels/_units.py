"""The units that machines are measured in, and their many spellings."""

import math
import re
from typing import NamedTuple

ROLE_UNITS = {
    "current": "A",
    "voltage": "V",
    "speed": "rpm",
    "power": "W",
    "torque": "N m",
    "temperature": "°C",
    "vibration": "m/s²",
    "emission": "V",
    "force": "N",
}
# For each role, a unit's spellings (as `plain_unit` leaves them) and its size in the role's unit.
_SIZES: dict[str, dict[str, float]] = {
    "current": {"a amp amps ampere amperes": 1, "ma": 1e-3, "ua": 1e-6, "ka": 1e3},
    "voltage": {"v volt volts": 1, "mv": 1e-3, "uv": 1e-6, "kv": 1e3},
    "speed": {
        "rpm r/min rev/min 1/min /min min-1 u/min tr/min": 1,
        "krpm": 1e3,
        "rad/s rad/sec rads rads-1": 30 / math.pi,
        "rps rev/s r/s": 60,
        "deg/s °/s": 1 / 6,
    },
    "power": {"w watt watts": 1, "kw": 1e3, "mw": 1e-3, "hp": 745.69987},
    "torque": {
        "nm n-m newtonmeters newtonmetres": 1,
        "mnm": 1e-3,
        "ncm": 1e-2,
        "knm kn-m": 1e3,
        "lbft lbfft ftlb ftlbf lb-ft lbf-ft ft-lb ft-lbf": 1.3558179,
        "lbin lbfin inlb lb-in lbf-in in-lb": 0.11298483,
        "ozin oz-in": 0.0070615518,
        "kgfm": 9.80665,
        "kgfcm": 0.0980665,
    },
    "temperature": {"°c c degc celsius k kelvin": 1, "°f f degf fahrenheit": 5 / 9},
    "vibration": {"m/s2 m/sec2 m/s/s ms-2": 1, "mm/s2": 1e-3, "g": 9.80665, "mg": 9.80665e-3},
    "force": {"n newton newtons": 1, "kn": 1e3, "dan": 10, "lbf": 4.4482216, "kgf": 9.80665},
}
_UNITS = {
    spelling: (role, size)
    for role, sizes in _SIZES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}
# The units of a motion: how often each is differentiated from a displacement, and its size in SI.
_MOTIONS: dict[int, dict[str, float]] = {
    0: {"m": 1, "mm": 1e-3, "um": 1e-6, "mil mils": 25.4e-6},
    1: {"m/s": 1, "mm/s mm/sec": 1e-3, "um/s": 1e-6, "in/s in/sec inch/s ips": 0.0254},
    2: _SIZES["vibration"],
}
_ZEROS = dict.fromkeys(("k", "kelvin"), 273.15) | dict.fromkeys(
    ("°f", "f", "degf", "fahrenheit"), 32.0
)
_OTHER_UNITS = re.compile(
    r"[mun]?s|sec|seconds?|min|h|samples|[km]?hz|%|[kmh]?pa|bar|[mu]?m(/s|/min|/rev)?|db|deg|°|pu"
)
# The same letters with a capital M are a billion times larger.
_MEGA = ("MW", "MV", "MNm")
# Chinese and Japanese keyboards type wide forms of brackets and letters.
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {0x3010: "[", 0x3011: "]"}
_FOREIGN = {
    **{"с": "s", "сек": "s", "мс": "ms", "мкс": "us", "мин": "min", "гц": "hz", "кгц": "khz"},
    **{"а": "a", "ма": "ma", "ка": "ka", "в": "v", "мв": "mv", "кв": "kv", "вт": "w", "квт": "kw"},
    **{"об/мин": "rpm", "рад/с": "rad/s", "нм": "nm", "н": "n", "°с": "°c", "м/с2": "m/s2"},
    **{
        "秒": "s",
        "毫秒": "ms",
        "ミリ秒": "ms",
        "微秒": "us",
        "초": "s",
        "seg": "s",
        "转/分": "rpm",
    },
}


def split_unit(heading: str) -> tuple[str, str]:
    """Split `Speed (rpm)`, `Ia [A]`, `U / V` or `Torque in Nm` into a name and a unit."""
    heading = heading.translate(_NARROW).strip()
    if found := re.fullmatch(r"(.*?)[\s_]*\[(?!\d+\])([^\[\]]*)\]", heading):
        return found[1], found[2].strip()
    if found := re.fullmatch(r"(.*?)[\s_]*\(([^()]*)\)", heading):
        # Round brackets also hold remarks, as in "Current (phase 1)".
        inside = found[2].strip()
        if is_unit(inside) or re.fullmatch(r"\D{1,4}|\S+/\S+", inside):
            return found[1], inside
    found = re.fullmatch(r"(.+?)(?:\s*/\s*|\s+in\s+|,\s*)(.+)", heading)
    return (found[1], found[2]) if found and is_unit(found[2]) else (heading, "")


def is_unit(text: str) -> bool:
    """Whether this is a unit that machines are commonly measured in."""
    plain = plain_unit(text)
    return plain in _UNITS or bool(_OTHER_UNITS.fullmatch(plain) or motion_unit(plain))


def motion_unit(unit: str) -> tuple[int, float] | None:
    """Return what a unit of motion measures and its size in SI, or None for any other unit.

    The first is 0 for a displacement, 1 for a velocity and 2 for an acceleration.
    """
    for order, sizes in _MOTIONS.items():
        for spellings, size in sizes.items():
            if plain_unit(unit) in spellings.split():
                return order, size
    return None


class UnitChange(NamedTuple):
    """How values change with their unit: times `factor`, plus `offset`, and differentiated."""

    factor: float
    offset: float = 0.0
    derivatives: int = 0  # negative for integrals


def unit_change(old: str, new: str) -> UnitChange | None:
    """Return the way from one unit to another, or None if they measure different things."""
    if (source := motion_unit(old)) and (target := motion_unit(new)):
        return UnitChange(source[1] / target[1], derivatives=target[0] - source[0])
    role = role_by_unit(new) or ""
    if (first := conversion(old, role)) and (second := conversion(new, role)):
        factor = first[1] / second[1]
        return UnitChange(factor, second[0] - first[0] * factor)
    return None


def in_role_unit(value: float, unit: str, role: str) -> float | None:
    """Convert a value to the role's unit, or return None if the unit is of another kind."""
    change = conversion(unit, role)
    return (value - change[0]) * change[1] if change else None


def conversion(unit: str, role: str) -> tuple[float, float] | None:
    kind, size = _UNITS.get(plain_unit(unit), (None, 1))
    if kind != ("voltage" if role == "emission" else role):
        return None
    return _ZEROS.get(plain_unit(unit), 0.0), size * (1e9 if unit.replace(" ", "") in _MEGA else 1)


def stated_unit(name: str, unit: str) -> str:
    """Return the stated unit, or one in the name, as in `power_kW` or `omega_rad_s`."""
    if unit := unit or split_unit(name)[1]:
        return unit
    found = re.search(r"[_ ](rad[_/ ]s|[^_ ]{2,}|K)$", name)
    ending = found[1].replace("_", "/") if found else ""
    # "UA" and "UV" name phases far more often than microamps and microvolts.
    return ending if plain_unit(ending) in _UNITS.keys() - {"ua", "uv", "amp"} else ""


def plain_unit(unit: str) -> str:
    """Return a unit in lower-case Latin letters, without spaces, dots or a suffix such as rms."""
    unit = unit.lower().translate(str.maketrans("µμ²¹⁻º", "uu21-°")).replace("℃", "°c")
    unit = re.sub(r"(?<=[avgs2])[\s_]?(rms|ac|dc|pk|peak|eff)$|[\s.·⋅*^_]", "", unit)
    return _FOREIGN.get(unit, unit)


def role_by_unit(unit: str) -> str | None:
    """Return the role that is measured in this unit, if any is."""
    return _UNITS.get(plain_unit(unit), (None,))[0]
