"""Which channel plays which role, and in what unit."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from workbench.channels._units import ROLE_UNITS, conversion, role_by_unit, split_unit, stated_unit
from workbench.errors import WorkbenchError, check_choice
from workbench.places import canonical_name

if TYPE_CHECKING:
    from workbench.recording import Recording

# Patterns for one word of a name. The first role with a match wins, so that "torque current" is
# a current and "spindle vibration" is no speed.
_WORDS = {
    "emission": r"ae|aerms|acoustic|emission",
    "vibration": r"vib\w*|acc|acc[xyz]|accel\w*|schwingung\w*|beschleunigung",
    "temperature": r"temp|temperatur\w*|magnet|tmotor|twinding",
    "current": r"\w*currents?|curr?|amps|\w*strom|smc(ac|dc)?|i[abc]",
    "voltage": r"\w*voltages?|volts?|\w*spannung",
    "power": r"\w*power|pwr|\w*leistung",
    "torque": r"\w*torque|trq|tq|\w*moment",
    "speed": r"\w*speed|spd|e?rpm|omega|\w*drehzahl",
    "force": r"\w*force|\w*kraft|thrust",
}
# Words of other languages, which are put into English first so that every rule here serves them.
_TRANSLATIONS = {
    "current": "courants? intensit[ée] corr?iente corrente intensidad pr[ąa]du? proud stroom "
    "str[öø]m ak[ıi]m[ıi]? ток[аи]? струм [电電]流 전류",
    "voltage": "tensi[oó]ne? tens[aã]o voltaje napi[ęe]cie nap[ěe]t[ií] sp[aä]nning gerilimi? "
    "напряжени[ея] напруга 电压 電[圧壓] 전압",
    "power": "puissance pot[eê]ncia potenza moc v[ýy]kon vermogen güç мощность 功率 電力 전력",
    "torque": "couple coppia koppel tork момент [转轉扭]矩 トルク 토크",
    "speed": "vitesse velocidade? velocit[àa] rota[çc][ãa]o pr[ęe]dko[śs][ćc] obroty ot[áa][čc]ky "
    "toerental varvtal скорость обороты частота.вращения [转轉]速 回転(速度|数) 회전수 속도",
    "temperature": "température teplota s[ıi]cakl[ıi]k температура [温溫]度 온도",
    "vibration": r"acc?[eé]l[eé]ra\w+ drgania вибр\w+ ускорение 振[动動] 加速度 진동 가속도",
    "force": "fuerza forza força siła сила(?!.ток) 切削(力|抵抗)",
    "phase": "fase faz[ay] фаз[аы] 相",
    "motor": "moteur motore silnika? двигател[ья] 电机 電機 马达 モーター? 모터",
    "output": r"sortie salida выход\w* 输出 輸出 出力 출력",
    "supply": r"réseau entrada сети вход\w* 输入 輸入 入力 电源 電源 电网",
    "bus": "шины звена 母[线線] 直流",
    "setpoint": "consigne consigna задание уставка 给定 設定 设定 指令",
    "factor": "facteur коэффициент 因[数數] 力率",
}
_ALPHABETS = r"[a-z\xe0-\u04ff]"  # Latin to Cyrillic. Other scripts put no spaces between words.
_FOREIGN = re.compile(
    "|".join(
        f"(?P<{word}>(?<!{_ALPHABETS}(?={_ALPHABETS}))(?:{'|'.join(others.split())})"
        f"(?!(?<={_ALPHABETS}){_ALPHABETS}))"
        for word, others in _TRANSLATIONS.items()
    )
)
# Textbook symbols, which count only as the whole name.
_PHASE = r"(s?[abcdq]|[uvwrst]|l|ab|bc|ca|uv|vw|wu|ll|ln|ph|phase[abcuvw]?|alpha|beta)?"
_SYMBOLS = {
    "current": rf"i{_PHASE}(dc|ac)?",
    "voltage": rf"[uv]{_PHASE}(dc|ac|bus)?",
    "power": r"p(el|elec|e|mech|in|act)?|kw",
    "torque": r"t(e|em|l|load|shaft)|tau[eml]?|n?m",
    "speed": r"n|[wω][mr]?",
    "temperature": r"pm|coolant|ambient|stator(winding|tooth|yoke)|t(pm|mag|amb)",
    "vibration": r"a[xyz]",
    "force": r"f[xyzcfpt]",
}
_QUALIFIERS = {"rms", "avg", "mean", "eff", "actual", "act", "meas", "motor", "mot", "out", "fb"}
_NO_ROLE = {"factor", "frequency", "freq", "angle", "status", "state", "error", "cutting", "feed"}
SET_POINTS = {
    *("ref", "reference", "set", "setpoint", "sp", "cmd", "command", "demand", "target", "soll"),
    *("limit", "rated", "nominal"),
}
# A channel with one of these words serves only if the role has no other.
_SECOND_BEST = SET_POINTS | {
    "erpm",  # electrical: the shaft's speed times the pairs of poles
    *("bus", "link", "udc", "vdc", "vbus", "idc", "battery"),
    *("ambient", "tamb", "coolant", "heatsink", "igbt", "inverter", "reactive", "apparent"),
}
# Words that put a current or a voltage before the inverter, or after it.
_LINK = r"[iuv]?(dc|bus|link|batt?|zk)|dc(bus|link)\w*|(batter|zwischenkreis)\w*"
_MAINS = r"mains|grid|supply|input|[iuv]in|(netz|eingang|versorgung)\w*"
_MOTOR = r"mot|[iuv]?out|output|(motor|stator|ausgang)s?(strom|spannung|current|voltage)?"
_PLAIN = (
    r"currents?|voltages?|amps|volts|strom|spannung|\d+|\w|[iuv]\w\w?|ab|bc|ca|wu"
    r"|phase|line|to|terminal|inverter|drive|total|input|del?|d[iu]"
)
_TACHOMETER = r"tach[oy]?(meter)?|keyphasor|kph|encoder|pulses?"
# These are set by the operator, or by how long the machine has run.
NOT_SENSORS = ("speed", "temperature")


def channels_for(recording: Recording, role: str) -> Recording | None:
    """Return every channel with this role, in the role's unit, or None if there is none.

    The user's choice in `recording.roles` comes first. A channel whose unit is unknown or of
    another kind, such as a current clamp's volts, keeps its samples and its unit.
    """
    names = names_for(recording, role)
    if not names:
        return None
    chosen = recording[names]
    stated = [stated_unit(*pair) for pair in zip(names, chosen.units, strict=True)]
    changes = [conversion(unit, role) for unit in stated]
    units = tuple(ROLE_UNITS[role] if c else u for c, u in zip(changes, stated, strict=True))
    zero, size = np.array([change or (0, 1) for change in changes]).T[..., None]
    same = not zero.any() and (size == 1).all()
    samples = chosen.samples if same else (chosen.samples - zero) * size
    return replace(chosen, samples=samples, units=units)


def names_for(recording: Recording, role: str) -> tuple[str, ...]:
    """Return the names of the channels with this role, in the file's order.

    Set points give way to readings, and the supply's current or voltage to the motor's.
    """
    found = candidates_for(recording, role)
    if recording.roles.get(role):
        return found
    if role in ("current", "voltage") and any(map(is_motors, found)):
        found = tuple(name for name in found if not is_supply(name))
    return tuple(name for name in found if _SECOND_BEST.isdisjoint(words_of(name))) or found


def candidates_for(recording: Recording, role: str) -> tuple[str, ...]:
    """Return the user's choice for this role, or else every channel that could play it."""
    for name in (role, *recording.roles):
        check_choice("channel role", name, ROLE_UNITS)
    chosen = {key: resolve(recording, names) for key, names in recording.roles.items()}
    taken = {name for names in chosen.values() for name in names}
    return chosen.get(role) or tuple(
        name
        for name, unit in zip(recording.channels, recording.units, strict=True)
        if name not in taken and role_of(name, unit) == role
    )


def shaft_channels(recording: Recording) -> list[str]:
    """Return the channels that are named as a shaft's speed, or as the pulses of a tachometer."""
    pulsed = [name for name in recording.channels if _has(_TACHOMETER, name)]
    return list(dict.fromkeys([*pulsed, *names_for(recording, "speed")]))


def unread(recording: Recording, role: str) -> list[str]:
    """Return the file's channels of this role that were not read, unless the user chose others."""
    if role in recording.roles:
        return []
    return [name for name in recording.left_out if role_of(name.rpartition("/")[2]) == role]


def is_plain(name: str) -> bool:
    """Whether the name of a current or voltage holds no word that could point past the motor."""
    words = set(words_of(split_unit(name)[0])) - _QUALIFIERS
    return all(re.fullmatch(f"{_MOTOR}|{_PLAIN}", word) for word in words)


def is_motors(name: str) -> bool:
    """Whether a current or voltage is plainly the motor's: its name says so, and nothing else."""
    return is_plain(name) and _has(_MOTOR, name) and not is_supply(name)


def is_supply(name: str) -> bool:
    """Whether a current or voltage is named as that of the mains or of the DC link."""
    return _has(_LINK, name) or (_has(_MAINS, name) and not _has(_MOTOR, name))


def _has(pattern: str, name: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words_of(name))


@lru_cache(maxsize=4096)
def role_of(name: str, unit: str = "") -> str | None:
    """Return the role that a channel's name and unit suggest, or None.

    A unit outranks a name, except volts, which any sensor may put out.
    """
    words = words_of(split_unit(name)[0])
    unit = stated_unit(name, unit)
    by_unit = role_by_unit(unit)
    if by_unit not in (None, "voltage"):
        return by_unit
    if not _NO_ROLE.isdisjoint(words) and "force" not in words:
        return None
    for role, pattern in _WORDS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return role
    kept = [word for word in words if word not in _QUALIFIERS | _SECOND_BEST and word.isalpha()]
    symbols = ["".join(kept or words).removesuffix("rms")]
    if unit and len(kept) > 1:
        symbols.append("".join(kept[:-1]))
    for role, pattern in _SYMBOLS.items():
        if any(re.fullmatch(pattern, symbol) for symbol in symbols):
            return role
    return by_unit


def words_of(name: str) -> list[str]:
    """Split a name into its words and numbers, in lower case and in English."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    words = " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))
    return _FOREIGN.sub(lambda found: f" {found.lastgroup} ", words).split()


def resolve(recording: Recording, wanted: str | int | Sequence[str | int]) -> tuple[str, ...]:
    """Return the channels that the user means by names, patterns or numbers from 1."""
    names = recording.channels
    loose = {str(number): name for number, name in enumerate(names, 1)}
    loose |= {name.casefold(): name for name in names} | {name: name for name in names}
    found = []
    for item in [wanted] if isinstance(wanted, str | int) else wanted:
        text = str(item).strip()
        spellings = (text, text.casefold(), split_unit(text)[0].casefold(), canonical_name(text))
        matches = [loose[spelling] for spelling in spellings if spelling in loose][:1]
        if not (matches := matches or [name for name in names if fits(name, text)]):
            raise WorkbenchError(
                f"{recording.origin} has no channel {text!r}; choose from {', '.join(names)}, "
                f"or give a number from 1 to {len(names)}."
            )
        found += matches
    return tuple(found)


def fits(name: str, pattern: str) -> bool:
    """Whether a channel's name fits a pattern, in which `*` is any text and `?` any letter."""
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))


def cutting_sensors(recording: Recording) -> Recording:
    """Return the channels that may show wear, each in its role's unit.

    A channel that the user gave a role takes the role's name, so that files with other headings
    match, and then the channels with no role are left out.
    """
    chosen: dict[str, tuple[np.ndarray, str]] = {}
    placed: set[str] = set()
    for role in ROLE_UNITS:
        placed.update(names_for(recording, role))
        part = channels_for(recording, role)
        if part is None or role in NOT_SENSORS:
            continue
        names = part.channels
        if role in recording.roles:
            names = (role, *(f"{role} {number}" for number in range(2, len(names) + 1)))
        chosen |= zip(names, zip(part.samples, part.units, strict=True), strict=True)
    if not recording.roles.keys() - set(NOT_SENSORS):
        every = zip(recording.channels, recording.samples, recording.units, strict=True)
        chosen |= {name: (x, unit) for name, x, unit in every if name not in placed}
    if not chosen:
        raise WorkbenchError(
            f"{recording.origin} has no vibration, emission, force or current channel; "
            "name one with --channel ROLE=NAME."
        )
    if chosen.keys() == set(recording.channels) and all(
        np.may_share_memory(x, recording.samples) for x, _ in chosen.values()
    ):
        return recording
    samples, units = zip(*chosen.values(), strict=True)
    return replace(recording, samples=np.array(samples), channels=(*chosen,), units=units, roles={})


def logged_speed(recording: Recording) -> np.ndarray:
    """Return the finite samples of a speed channel in rpm, or none if there is no such channel."""
    logged = channels_for(recording, "speed")
    samples = logged.samples[0] if logged and logged.units[0] in ("rpm", "") else np.empty(0)
    return samples[np.isfinite(samples)]
