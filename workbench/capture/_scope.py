"""A bench oscilloscope over SCPI. It records a sweep to its own memory, and then hands it over."""

import math
import re
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from typing import Any, Literal

import numpy as np
import pyvisa

from workbench.capture._source import (
    PAUSE,
    SILENCE,
    Block,
    Input,
    Source,
    load_profile,
    now,
    settings_in,
    signals_in,
)
from workbench.errors import WorkbenchError

MAKES = {"rigol": "rigol", "keysight": "keysight", "agilent": "keysight", "tektronix": "tektronix"}
DIVISIONS = 10  # Every make has at least this many divisions across its screen.
ARMING = 5.0  # seconds that a scope may take to stop or to arm
# Less than this share of the sweep that was set is only the screen's points, or one page of them.
SHORTEST = 0.5
SHORTFALL = 0.25  # seconds by which a sweep may miss the take's end, and not be followed by another
TIMEOUT_MS = 5000
BLOCK = 2**18  # samples handed on at once


@dataclass(frozen=True)
class Dialect:
    """One make's commands. data/profiles/rigol.toml explains each key."""

    setup: list
    show: str
    steps: list
    timebase: str
    arm: str
    force: str
    status: str
    select: list
    describe: dict
    fetch: list
    type: Literal["uint8", "int8", "uint16", "int16"]
    stop: str = ""
    depth: str = ""
    busy_bits: int = 0
    chunk: int = 2**31
    hole: float = math.nan


class Scope(Source):
    """Each sweep is unbroken, and the time between two sweeps is a gap."""

    def __init__(self, address: str | None, profile: Mapping[str, Any], rate: float | None):
        if not address:
            raise WorkbenchError(
                "The scope source needs --address: tcp://HOST:PORT or a VISA name such as "
                "TCPIP::HOST::INSTR."
            )
        inputs = signals_in(profile, Input) or (Input("CH1", "V", channel=1),)
        self.channels, self._numbers = inputs, [sensor.channel for sensor in inputs]
        self.device, self._least_rate = f"The scope at {address}", rate or 0
        self._scope = _connect(address)
        try:
            with self._talking():
                identity = self._scope.query("*IDN?").strip()
                self._dialect = settings_in(_commands(profile, identity), Dialect)
                self._send(*self._dialect.setup)
                for number in self._numbers:
                    self._send(self._dialect.show, channel=number)
        except BaseException:
            self.close()
            raise
        self.device = f"{identity} at {address}"

    def stream(self, seconds: float) -> Generator[Block, None, None]:
        per_division = _step_up(seconds / DIVISIONS, self._dialect.steps)
        sweep, due, began = per_division * DIVISIONS, 0, 0.0
        with self._talking():
            yield from self._stop()
            self._send(self._dialect.timebase, seconds=f"{per_division:g}")
            while True:
                yield from self._arm(sweep, due)
                yield from self._trigger(sweep, due)
                ended, ended_at = time.perf_counter(), now()
                volts, rate = yield from self._download(sweep, due)
                length = volts.shape[1] / rate
                if not due:
                    self.rate, began = rate, ended - length
                    self.start = ended_at - timedelta(seconds=length)
                elif rate != self.rate:
                    raise WorkbenchError(f"{self.device} changed its rate; leave its knobs alone.")
                else:
                    due = max(due + 1, round((ended - length - began) * rate))
                for first in range(0, volts.shape[1], BLOCK):
                    yield Block(due + first, volts[:, first : first + BLOCK])
                due += volts.shape[1] + round(min(time.perf_counter() - ended, SHORTFALL) * rate)
                yield self.nothing(due)

    def close(self) -> None:
        self._scope.close()

    def _is_busy(self) -> bool:
        status, bits = self._scope.query(self._dialect.status).strip(), self._dialect.busy_bits
        return bool(int(status) & bits) if bits else status != "STOP"

    def _stop(self) -> Iterator[Block]:
        """End any sweep that is under way, which could otherwise pass for the next one."""
        if not self._dialect.stop:
            return
        self._send(self._dialect.stop)
        deadline = time.perf_counter() + ARMING
        while self._is_busy():
            if time.perf_counter() > deadline:
                raise WorkbenchError(f"{self.device} does not stop; press its Stop key.")
            time.sleep(PAUSE)
            yield self.nothing(0)

    def _arm(self, sweep: float, due: int) -> Iterator[Block]:
        """Wait until the scope is armed. Until then it says that it has stopped, as it did before.

        A sweep that is shorter than the time between two looks can pass unseen.
        """
        self._send(self._dialect.arm)
        sent = looked = time.perf_counter()
        unseen = 0.0
        while not self._is_busy():
            unseen, looked = max(unseen, time.perf_counter() - looked), time.perf_counter()
            if looked > sent + ARMING:
                if unseen >= sweep:
                    return
                raise WorkbenchError(
                    f"{self.device} did not arm, so it still holds an old sweep; take it out of "
                    "roll mode, and check the arm command in its profile."
                )
            time.sleep(min(PAUSE, sweep / DIVISIONS))
            yield self.nothing(due)

    def _trigger(self, sweep: float, due: int) -> Iterator[Block]:
        """Force the trigger until the scope has stopped."""
        deadline = time.perf_counter() + 2 * sweep + SILENCE
        while self._is_busy():
            if time.perf_counter() > deadline:
                raise WorkbenchError(
                    f"{self.device} never finished its sweep; take it out of roll mode."
                )
            self._send(self._dialect.force)
            time.sleep(PAUSE)
            yield self.nothing(due)

    def _download(self, sweep: float, due: int) -> Generator[Block, None, tuple[np.ndarray, float]]:
        dialect, rows, shapes = self._dialect, [], set()
        for number in self._numbers:
            self._send(*dialect.select, channel=number)
            told = {"code_offset": 0.0, "origin": 0.0}
            for query, names in dialect.describe.items():
                told |= zip(names.split(), self._scope.query_ascii_values(query), strict=False)
            if told["points"] < 1 or told["interval"] <= 0:
                raise WorkbenchError(f"{self.device} has no sweep on channel {number}; turn it on.")
            points = self._points(int(told["points"]), told["interval"], sweep)
            shapes.add((points, told["interval"]))
            if len(shapes) > 1:
                raise WorkbenchError(f"{self.device} has no sweep on channel {number}; turn it on.")
            rate = float(f"{1 / told['interval']:.10g}")
            if rate < self._least_rate:
                raise WorkbenchError(
                    f"{self.device} holds {rate:g} Hz over a sweep this long, not "
                    f"{self._least_rate:g} Hz; record for less time or deepen its memory."
                )
            rows.append(np.empty(points, np.float32))
            for first in range(0, points, dialect.chunk):
                codes = self._fetch(first, min(first + dialect.chunk, points))
                steps = codes - told["reference"] - told["code_offset"]
                volts = np.where(codes == dialect.hole, np.nan, steps * told["step"])
                rows[-1][first : first + len(codes)] = volts + told["origin"]
                yield self.nothing(due)
        return np.stack(rows), rate

    def _points(self, stated: int, interval: float, sweep: float) -> int:
        """Return how many points the sweep has, which some scopes state only for their screen."""
        points = stated
        if self._dialect.depth:
            depth = self._scope.query(self._dialect.depth).strip()
            points = max(stated, round(sweep / interval)) if depth == "AUTO" else int(float(depth))
        if points * interval < SHORTEST * sweep:
            raise WorkbenchError(
                f"{self.device} offers {points * interval:.3g} s of a sweep that was set to "
                f"{sweep:g} s; record for less time, or check the depth command in its profile."
            )
        return points

    def _fetch(self, first: int, stop: int) -> np.ndarray:
        *commands, query = self._dialect.fetch
        self._send(*commands, first=first + 1, last=stop)
        codes = self._scope.query_binary_values(
            query, np.dtype(self._dialect.type).char, is_big_endian=True, container=np.array
        )
        if len(codes) != stop - first:
            raise WorkbenchError(
                f"{self.device} sent {len(codes)} points where it promised {stop - first}; "
                "check the type and chunk in its profile."
            )
        return codes

    def _send(self, *commands: str, **values: object) -> None:
        for command in commands:
            self._scope.write(command.format(**values))

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except WorkbenchError:
            raise
        except (pyvisa.Error, OSError, EOFError) as error:
            raise WorkbenchError(
                f"{self.device} does not answer ({error}); check its address, cable and profile."
            ) from error
        except (ValueError, LookupError) as error:
            raise WorkbenchError(
                f"{self.device} does not fit its profile ({error!r}); check the profile's commands."
            ) from error


def _connect(address: str) -> Any:
    """Open exactly this address, through a vendor's VISA if one is installed, or else PyVISA-py.

    Listing resources would broadcast, so it is never done.
    """
    socket = re.fullmatch(r"tcp://([^:/]+):(\d+)", address)
    name = f"TCPIP::{socket[1]}::{socket[2]}::SOCKET" if socket else address
    try:
        pyvisa.rname.parse_resource_name(name)
    except pyvisa.rname.InvalidResourceName as error:
        raise WorkbenchError(
            f"{address!r} is not a scope's address; give tcp://HOST:PORT or a VISA name such as "
            "TCPIP::HOST::INSTR."
        ) from error
    try:
        return pyvisa.ResourceManager().open_resource(
            name,
            open_timeout=TIMEOUT_MS,
            timeout=TIMEOUT_MS,
            read_termination="\n",
            write_termination="\n",
        )
    except Exception as error:  # pyvisa-py raises a bare Exception when it cannot connect
        on_usb = name.upper().startswith("USB")
        usb = ", and run `pip install pyusb libusb-package`" if on_usb else ""
        raise WorkbenchError(
            f"The scope at {address} cannot be opened ({' '.join(str(error).split())}); "
            f"check the address and the cable{usb}."
        ) from error


def _commands(profile: Mapping[str, Any], identity: str) -> dict[str, Any]:
    """Return the profile, with the shipped commands of the scope's make for any that it lacks."""
    make = next((ours for word, ours in MAKES.items() if word in identity.lower()), None)
    if "fetch" in profile:
        return dict(profile)
    if make is None:
        raise WorkbenchError(
            f"There is no profile for the scope {identity!r}; give --profile with the nearest of "
            "rigol, keysight and tektronix, or with a copy that holds its commands."
        )
    return load_profile(make) | dict(profile)


def _step_up(seconds: float, steps: list[float]) -> float:
    """Return the shortest time per division that the scope has, of `seconds` or more."""
    decades = count(math.floor(math.log10(seconds)))
    settings = (step * 10.0**decade for decade in decades for step in steps or [1])
    return next(time for time in settings if time > seconds or math.isclose(time, seconds))
