"""A drive's registers, polled over Modbus TCP or RTU with the two functions that only read."""

import logging
import math
import statistics
import struct
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import numpy as np
from pymodbus import FramerType
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.exceptions import ModbusException

from workbench.capture._source import (
    PAUSE,
    SILENCE,
    Block,
    Channel,
    Source,
    check_positive,
    now,
    settings_in,
    signals_in,
)
from workbench.errors import WorkbenchError

MAX_READ = 125  # registers in one reply (Modbus application protocol, functions 3 and 4)
ADDRESSES = 2**16
_CODES = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
# No drive measures anything outside these sizes, and a float with its words swapped mostly does.
_TINY, _HUGE = 1e-15, 1e12

# The exception codes of the Modbus application protocol, section 7.
_EXCEPTIONS = {
    1: "illegal function",
    2: "illegal data address",
    3: "illegal data value",
    4: "server device failure",
    5: "acknowledge",
    6: "server device busy",
    8: "memory parity error",
    10: "gateway path unavailable",
    11: "gateway target device failed to respond",
}

TCP_PORT = 502
TRIAL_POLLS = 5  # This many polls are timed on opening, to learn how fast the link is.
HEADROOM = 0.7  # the share of each period that a usual poll takes at the rate that is advised


@dataclass(frozen=True)
class Link:
    """The profile's top-level keys. Serial settings are ignored over TCP."""

    device_id: int = 1
    rate: float = 10.0  # polls a second, unless the link is slower or the user gives a rate
    timeout: float = 0.5
    baudrate: int = 115200
    parity: Literal["N", "E", "O"] = "N"
    stopbits: Literal[1, 2] = 1
    max_registers: int = MAX_READ  # the most registers in one request
    # The framing over TCP, since a serial port always carries RTU.
    framer: Literal["socket", "rtu"] = "socket"

    def __post_init__(self) -> None:
        for name in ("rate", "timeout", "baudrate"):
            check_positive(f"profile's {name}", getattr(self, name))
        if not 0 <= self.device_id <= 255:
            raise WorkbenchError(f"The device_id is {self.device_id}; give one from 0 to 255.")
        if not 1 <= self.max_registers <= MAX_READ:
            raise WorkbenchError(
                f"The profile's max_registers is {self.max_registers}; give 1 to {MAX_READ}."
            )

    @property
    def byte_seconds(self) -> float:
        """The time of one byte on a serial line, with its start, parity and stop bits."""
        return (9 + (self.parity != "N") + self.stopbits) / self.baudrate

    @property
    def frame_pause(self) -> float:
        """The silence that parts RTU frames: 3.5 bytes, or 1.75 ms above 19200 baud."""
        return 0.00175 if self.baudrate > 19200 else 3.5 * self.byte_seconds

    def wire_seconds(self, count: int) -> float:
        """The least time of one RTU read: 8 bytes out, 5 and the registers back, two pauses."""
        return (8 + 5 + 2 * count) * self.byte_seconds + 2 * self.frame_pause


@dataclass(frozen=True, kw_only=True)
class Signal(Channel):
    """One `[signals.NAME]` table. `min` and `max` bound the scaled value."""

    register: int
    type: Literal["int16", "uint16", "int32", "uint32", "float32"]
    table: Literal["holding", "input"] = "holding"
    word_order: Literal["big", "little"] = "big"
    byte_order: Literal["big", "little"] = "big"
    min: float = -math.inf
    max: float = math.inf

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.register < 0 or self.stop > ADDRESSES:
            raise WorkbenchError(
                f"{self.name} is at register {self.register}; "
                f"give its address on the wire, from 0 to {ADDRESSES - 1}."
            )

    @property
    def stop(self) -> int:
        """The register after this signal's last."""
        return self.register + struct.calcsize(_CODES[self.type]) // 2

    def decode(self, words: Sequence[int]) -> float:
        """Return the unscaled reading that this signal's registers hold."""
        ordered = words if self.word_order == "big" else reversed(words)
        raw = b"".join(word.to_bytes(2, self.byte_order) for word in ordered)
        return struct.unpack(_CODES[self.type], raw)[0]

    def kept(self, reading: float) -> float:
        """Return the reading, or NaN if it is out of range, as a code for "no value" is."""
        return reading if self.min <= reading * self.scale <= self.max else math.nan

    def check(self, reading: float) -> None:
        """Raise if a reading is so unlikely that the profile must be wrong."""
        value = reading * self.scale
        if math.isfinite(self.min) or math.isfinite(self.max):
            plausible = self.min <= value <= self.max
        else:
            plausible = reading == 0 or _TINY < abs(reading) < _HUGE
        if not plausible:
            raise WorkbenchError(
                f"{self.name} reads {f'{value:.4g} {self.unit}'.strip()}, which is not plausible; "
                "check its register, type, word_order and byte_order in the profile, "
                "or set a min and max that allow it."
            )


class Span(NamedTuple):
    """The registers that one request reads."""

    table: str
    first: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.first

    def holds(self, signal: Signal) -> bool:
        inside = self.first <= signal.register and signal.stop <= self.stop
        return inside and signal.table == self.table


def spans_of(signals: Sequence[Signal], largest: int = MAX_READ) -> list[Span]:
    """Join neighbouring signals into requests, never cutting a value or reading between two.

    Many drives refuse a whole request that touches one register they do not have.
    """
    spans: list[Span] = []
    for span in sorted(Span(signal.table, signal.register, signal.stop) for signal in signals):
        touches = spans and spans[-1].table == span.table and span.first <= spans[-1].stop
        if touches and span.stop - spans[-1].first <= largest:
            spans[-1] = spans[-1]._replace(stop=max(span.stop, spans[-1].stop))
        else:
            spans.append(span)
    return spans


# Failures become gaps or errors here, so pymodbus need not print them as well.
logging.getLogger("pymodbus").addHandler(logging.NullHandler())


class _Refused(ModbusException):
    """The device answered with an exception code."""


class _WithoutEcho:
    """Takes a request's echo off what is received, as many RS485 adapters hear themselves.

    An echo can pass for a reply, checksum and all. pymodbus's `handle_local_echo` is not safe to
    leave on: where there is no echo, it drops a reply's first bytes if they come by themselves.
    """

    request = b""

    def __call__(self, sending: bool, packet: bytes) -> bytes:
        if sending:
            self.request = packet
            return packet
        return b"" if self.request.startswith(packet) else packet.removeprefix(self.request)


class Modbus(Source):
    """Polls on a fixed grid of periods. A reply counts only if it comes within its own period."""

    def __init__(self, address: str | None, profile: Mapping[str, Any], rate: float | None):
        self.channels = self._signals = signals_in(profile, Signal)
        if not address or not self._signals:
            raise WorkbenchError(
                "The modbus source needs --address (tcp://HOST:PORT or a serial port) "
                "and a --profile with a [signals.NAME] table for each signal, as `drive` has."
            )
        self._link = settings_in(profile, Link)
        self._spans = spans_of(self._signals, self._link.max_registers)
        self._client = _client(address, self._link)
        self._serial = isinstance(self._client, ModbusSerialClient)
        self._rtu = self._serial or self._link.framer == "rtu"
        self._in_step = True
        self._free_at = 0.0  # the end of the last period that was handed on
        self.device = f"Modbus device {self._link.device_id} at {address}"
        try:
            limit = 1 / self._poll_seconds()
            advised = float(f"{HEADROOM * limit:.2g}")
            if rate and rate >= limit:
                raise WorkbenchError(
                    f"{self.device} cannot be polled at {rate:g} Hz; the link holds {advised:g} "
                    "Hz, so give that --rate or less, and poll the drive's own RMS registers."
                )
        except BaseException:
            self.close()
            raise
        self.rate = rate or min(self._link.rate, advised)

    def stream(self, seconds: float) -> Generator[Block, None, None]:
        began = max(time.perf_counter(), self._free_at)
        self.start = now() + timedelta(seconds=began - time.perf_counter())
        period, last_answered = 0, 0
        while True:
            while (wait := began + period / self.rate - time.perf_counter()) > 0:
                time.sleep(min(wait, PAUSE))
                if wait > 2 * PAUSE:
                    yield self.nothing(period)
            readings = self._try_poll()
            ended = math.floor((time.perf_counter() - began) * self.rate)
            if readings is not None and ended <= period:
                last_answered, self._free_at = period, began + (period + 1) / self.rate
                yield Block(period, np.array(readings, dtype=float)[:, np.newaxis])
            elif ended - last_answered > max(SILENCE * self.rate, TRIAL_POLLS):
                raise WorkbenchError(f"{self.device} stopped answering; check its cable and power.")
            else:
                yield self.nothing(max(period, ended) + 1)
            period = max(period, ended) + 1

    def close(self) -> None:
        self._client.close()

    def _poll_seconds(self) -> float:
        """Check the device and the profile, and return how long a usual poll takes."""
        if not self._client.connect():
            raise WorkbenchError(
                f"{self.device} cannot be reached; check the address and the cable, "
                "and that no other program has the port open."
            )
        times, failure = [], None
        for _ in range(TRIAL_POLLS):
            try:
                self._recover()
                began = time.perf_counter()
                readings = self._poll()
                times.append(time.perf_counter() - began)
            except (ModbusException, OSError) as error:
                failure, self._in_step = error, False
        if not times:
            refused = failure.string if isinstance(failure, _Refused) else ""
            cause = refused or "gives no valid answer"
            line = "baudrate, parity" if self._serial else "framer"
            keys = "table and max_registers" if refused else f"{line} and timeout"
            raise WorkbenchError(
                f"{self.device} {cause}; check the profile's device_id, registers, {keys}."
            )
        for signal, reading in zip(self._signals, readings, strict=True):
            signal.check(reading)
        wire = sum(self._link.wire_seconds(span.size) for span in self._spans) * self._serial
        return max(wire, statistics.median(times))

    def _try_poll(self) -> list[float] | None:
        try:
            self._recover()
            return list(map(Signal.kept, self._signals, self._poll()))
        except (ModbusException, OSError):
            self._in_step = False
            return None

    def _poll(self) -> list[float]:
        readings = {}
        for span in self._spans:
            words = self._read(span)
            for signal in filter(span.holds, self._signals):
                place = slice(signal.register - span.first, signal.stop - span.first)
                readings[signal.name] = signal.decode(words[place])
        return [readings[signal.name] for signal in self._signals]

    def _read(self, span: Span) -> list[int]:
        client = self._client
        ask = (
            client.read_input_registers if span.table == "input" else client.read_holding_registers
        )
        if self._serial:
            time.sleep(self._link.frame_pause)
        reply = ask(span.first, count=span.size, device_id=self._link.device_id)
        if reply.isError():
            code = reply.exception_code
            raise _Refused(
                f"refuses {span.table} registers {span.first} to {span.stop - 1} "
                f"(exception {code}, {_EXCEPTIONS.get(code, 'which is its own')})"
            )
        if len(reply.registers) != span.size:
            raise ModbusException("The reply belongs to another request.")
        return list(reply.registers)

    def _recover(self) -> None:
        """After a failure, make sure that a late reply cannot pass for the next one.

        A new connection settles that over TCP. RTU frames have no number, but come in order. So
        ask for a length that no poll has: once that is answered, nothing older is on its way.
        """
        if self._in_step:
            return
        self._client.close()
        if self._rtu:
            longest = max(self._spans, key=lambda span: span.size)
            size = next(n for n in count(1) if all(n != span.size for span in self._spans))
            with suppress(_Refused):
                self._read(longest._replace(stop=longest.first + size))
        self._in_step = True


def _client(address: str, link: Link) -> ModbusTcpClient | ModbusSerialClient:
    if ":" not in address or address.startswith("/"):
        if link.device_id == 0:
            raise WorkbenchError("A device_id of 0 addresses the whole line; give the drive's own.")
        return ModbusSerialClient(
            address,
            baudrate=link.baudrate,
            parity=link.parity,
            stopbits=link.stopbits,
            timeout=link.timeout,
            retries=0,
            trace_packet=_WithoutEcho(),
        )
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme == "tcp" and parts.hostname:
            port = TCP_PORT if parts.port is None else parts.port
            return ModbusTcpClient(
                parts.hostname,
                port=port,
                framer=FramerType(link.framer),
                timeout=link.timeout,
                retries=0,
                trace_packet=_WithoutEcho() if link.framer == "rtu" else None,
            )
    raise WorkbenchError(
        f"{address!r} is not a Modbus address; give tcp://HOST:PORT, "
        "or a serial port such as /dev/ttyUSB0 or COM3."
    )
