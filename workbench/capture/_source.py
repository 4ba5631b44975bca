"""What every source provides, the profile that describes a device, and its driver."""

import math
import os
import sys
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from ctypes.util import find_library
from dataclasses import MISSING, dataclass, fields
from datetime import datetime
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar, get_args, get_origin

import numpy as np

from workbench.errors import WorkbenchError, check_choice
from workbench.support.files import shipped

PAUSE = 0.05  # seconds between looks at a device that has nothing yet
SILENCE = 10.0  # seconds without a sample after which a device counts as gone

Table = TypeVar("Table")
_KINDS = {int: "an integer", float: "a number", str: "quoted text", list: "a list", dict: "a table"}

_PACKAGES = {
    "modbus": (("pymodbus.client", "serial"), '"pymodbus[serial]"'),
    "audio": (("_sounddevice",), "sounddevice"),  # `sounddevice` itself probes cards on import
    "scope": (("pyvisa", "pyvisa_py"), "pyvisa pyvisa-py"),
}


@dataclass(frozen=True)
class Channel:
    """A signal's name and unit. Its value is the device's reading times `scale`."""

    name: str
    unit: str = ""
    scale: float = 1.0

    def __post_init__(self) -> None:
        if self.name.strip().lower() in ("", "time"):
            raise WorkbenchError(
                f"A channel cannot be named {self.name!r}; give a name such as 'current'."
            )
        if not (self.name + self.unit).isprintable():
            raise WorkbenchError(f"Keep the name and unit of {self.name!r} to one line each.")
        if self.scale == 0 or not math.isfinite(self.scale):
            raise WorkbenchError(
                f"The scale of {self.name} is {self.scale}; give a number other than 0."
            )

    @property
    def title(self) -> str:
        """The name with its unit, as a column or an axis shows it."""
        return f"{self.name} [{self.unit}]" if self.unit else self.name


class Block(NamedTuple):
    """Unbroken readings, channels × time. `first` counts sample periods from the stream's start.

    A block that begins after the previous one's `stop` follows a gap. An empty block says that
    nothing more will come from before `first`.
    """

    first: int
    samples: np.ndarray

    @property
    def stop(self) -> int:
        return self.first + self.samples.shape[1]


class Source(ABC):
    """An open device. `rate`, in Hz, and `start` hold from a stream's first sample on."""

    device: str
    channels: tuple[Channel, ...]
    rate: float = 0.0
    start: datetime
    full_scale: float | None = None  # the reading at which the input clips, where that is known

    @abstractmethod
    def stream(self, seconds: float) -> Generator[Block, None, None]:
        """Yield blocks from now on, and an empty one often enough that the caller can stop.

        `seconds` is the stretch that the caller needs unbroken, for a device that works in sweeps.
        """

    def close(self) -> None:  # noqa: B027 (a source with no device has nothing to release)
        """Release the device."""

    def scaled(self, samples: np.ndarray) -> np.ndarray:
        """Return readings in their channels' units."""
        return samples * np.array([[channel.scale] for channel in self.channels], samples.dtype)

    def nothing(self, until: int) -> Block:
        """Return an empty block."""
        return Block(until, np.empty((len(self.channels), 0)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def now() -> datetime:
    """Return the local time, with its offset from UTC."""
    return datetime.now().astimezone()


def check_distinct(channels: tuple[Channel, ...]) -> None:
    """Raise if two channels share a name."""
    names = [channel.name for channel in channels]
    if len(set(names)) < len(names):
        raise WorkbenchError(f"The channels are named {', '.join(names)}; give each its own name.")


def check_positive(name: str, value: float) -> None:
    """Raise unless `value` is a finite number above 0."""
    if not 0 < value < math.inf:
        raise WorkbenchError(f"The {name} is {value:g}; give a number above 0.")


@dataclass(frozen=True, kw_only=True)
class Input(Channel):
    """A sensor on a numbered input of a sound card or an oscilloscope."""

    channel: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.channel < 1:
            raise WorkbenchError(f"{self.name} is on channel {self.channel}; count them from 1.")


def load_profile(profile: str | os.PathLike[str] | None) -> dict[str, Any]:
    """Read a profile from its path, or a shipped one by its name. None is an empty profile."""
    if profile is None:
        return {}
    ours = {path.stem: path for path in sorted((shipped("data") / "profiles").glob("*.toml"))}
    path = Path(profile) if Path(profile).is_file() else ours.get(str(profile))
    if path is None:
        raise WorkbenchError(
            f"There is no profile {profile}; give a TOML file or one of {', '.join(ours)}."
        )
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise WorkbenchError(f"{profile} is not TOML in UTF-8 ({error}); correct it.") from error


def signals_in(profile: Mapping[str, Any], kind: type[Table]) -> tuple[Table, ...]:
    """Return a `kind` for each `[signals.NAME]` table, in the profile's order."""
    tables = profile.get("signals", {})
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise WorkbenchError("The profile's signals are not tables; head each [signals.NAME].")
    return tuple(
        settings_in({"name": name, **table}, kind, f"[signals.{name}]")
        for name, table in tables.items()
    )


def settings_in(table: Mapping[str, Any], kind: type[Table], where: str = "the profile") -> Table:
    """Fill the dataclass `kind` from a table, refusing a misspelt, missing or ill-typed key."""
    known = {field.name: field for field in fields(kind)}  # type: ignore[arg-type]
    given = {key: value for key, value in table.items() if key != "signals"}
    for key, value in given.items():
        check_choice(f"key in {where} named", key, known)
        wanted: Any = known[key].type
        if get_origin(wanted) is Literal:
            check_choice(f"{key} in {where} named", value, get_args(wanted))
        elif type(value) is not wanted and (type(value), wanted) != (int, float):
            raise WorkbenchError(f"In {where}, {key} is {value!r}; give {_KINDS[wanted]}.")
    for key, field in known.items():
        if key not in given and field.default is MISSING:
            raise WorkbenchError(f"There is no {key} in {where}; add a line `{key} = ...`.")
    return kind(**given)


def check_drivers() -> dict[str, str | None]:
    """Return, for each hardware source, None if its driver loads and else the install command."""
    return {source: install_command(source) for source in _PACKAGES}


def install_command(source: str) -> str | None:
    """Return the command that installs what this hardware source lacks, or None."""
    modules, packages = _PACKAGES[source]
    try:
        for module in modules:
            import_module(module)
    except ImportError:
        return f"{'pip' if find_spec('pip') else 'uv pip'} install {packages}"
    # The wheels for macOS and Windows carry PortAudio.
    if source == "audio" and sys.platform == "linux" and not find_library("portaudio"):
        return "sudo apt install libportaudio2"
    return None
