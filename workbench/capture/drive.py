"""The virtual drive: the simulated servo motor behind a real Modbus server, on loopback only."""

import asyncio
import logging
import threading
import time
from collections.abc import Coroutine
from typing import Any, Self

import numpy as np
from pymodbus.client import ModbusTcpClient
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from workbench.errors import WorkbenchError, check_choice
from workbench.simulate import pmsm
from workbench.verdicts import HEALTHY

__all__ = ["HOST", "SIGNALS", "VirtualDrive"]

HOST = "127.0.0.1"
PROFILE = "drive"  # the shipped profile that describes the registers below
FIRST_REGISTER = 400
# Each is a float32, with its low word first.
SIGNALS = ("speed", "current", "voltage", "power", "torque")

logging.getLogger("pymodbus").addHandler(logging.NullHandler())


class VirtualDrive:
    """Serves each second's RMS values, read-only, until it is closed. Port 0 takes a free one."""

    _point: tuple[float, float]

    def __init__(self, port: int = 0, *, state: str = HEALTHY, seed: int = 0) -> None:
        check_choice("state", state, pmsm.FLUX_LOSS)
        if not 0 <= port < 2**16:
            raise WorkbenchError(f"There is no port {port}; give one from 0 to {2**16 - 1}.")
        self._flux_loss, self._random = pmsm.FLUX_LOSS[state], np.random.default_rng(seed)
        self.run_at(speed=pmsm.SERVO.top_speed / 2, load=pmsm.SERVO.top_torque / 2)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._server = self._wait_for(self._listen(port))
        except RuntimeError as error:
            self._stop_loop()
            raise WorkbenchError(f"Port {port} is in use or barred; choose another.") from error
        self.address = f"tcp://{HOST}:{self._server.transport.sockets[0].getsockname()[1]}"

    def run_at(self, *, speed: float | None = None, load: float | None = None) -> None:
        """Move to a speed in rpm and a shaft load in N m. One that is left out stays as it is."""
        motor = pmsm.SERVO
        speed = self._point[0] if speed is None else speed
        load = self._point[1] if load is None else load
        if isinstance(speed, str) or isinstance(load, str):
            raise WorkbenchError(
                f"The virtual drive cannot run at speed={speed}, load={load}; "
                "give numbers, in rpm and N m."
            )
        if not (abs(speed) <= motor.top_speed and abs(load) <= motor.top_torque):
            raise WorkbenchError(
                f"The motor cannot carry {load:g} N m at {speed:g} rpm; "
                f"stay within {motor.top_torque:g} N m and {motor.top_speed:g} rpm."
            )
        self._point, self._second = (speed, load), -1

    def close(self) -> None:
        """Stop serving, and drop every client."""
        if not self._loop.is_closed():
            self._wait_for(self._server.shutdown())
            self._stop_loop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _listen(self, port: int) -> Any:
        block = SimData(
            FIRST_REGISTER, count=2 * len(SIGNALS), datatype=DataType.REGISTERS, readonly=True
        )
        server = ModbusTcpServer(SimDevice(1, block, action=self._refresh), address=(HOST, port))
        await server.serve_forever(background=True)
        return server

    async def _refresh(
        self, _function: int, _start: int, _at: int, _count: int, registers: list[int], _: Any
    ) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second = second
            row = pmsm.rows(pmsm.SERVO, *self._point, flux_loss=self._flux_loss, seed=self._random)
            words = ModbusTcpClient.convert_to_registers(
                [row[name].item() for name in SIGNALS], ModbusTcpClient.DATATYPE.FLOAT32, "little"
            )
            registers[: len(words)] = words

    def _wait_for(self, job: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(job, self._loop).result()

    def _stop_loop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
