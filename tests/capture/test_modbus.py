"""The real client against pymodbus's own servers, over TCP and over a pair of pseudo-terminals."""

import asyncio
import os
import select
import socket
import threading
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymodbus import FramerType
from pymodbus.client import ModbusTcpClient
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

import workbench as wb
from workbench.capture import CutShort, _modbus, open_source, record
from workbench.capture._modbus import Link, Signal, spans_of
from workbench.capture.drive import VirtualDrive
from workbench.simulate import pmsm

SERIAL = ("rtu", "echo", "split")
COUNTER = 'timeout = 0.1\n[signals.current]\nregister = 0\ntype = "uint32"\n'


@contextmanager
def null_modem(hold, link):
    """Yield two joined serial ports. Replies wait on the line for as long as `hold()` is true.

    An `echo` adapter hears its own requests, and a `split` one hands on two bytes at first.
    """
    pty = pytest.importorskip("pty")
    (near, client), (far, server) = pty.openpty(), pty.openpty()
    done = threading.Event()

    def carry():
        waiting = []
        while not done.is_set():
            for end in select.select([near, far], [], [], 0.002)[0]:
                data = os.read(end, 1024)
                if end == far:
                    waiting += [data[:2], data[2:]] if link == "split" else [data]
                    continue
                if link == "echo":
                    os.write(near, data[:3])
                    done.wait(0.005)
                    os.write(near, data[3:])
                    done.wait(0.005)
                os.write(far, data)
            if waiting and not hold():
                os.write(near, waiting.pop(0))
                done.wait(0.01 * bool(waiting))

    thread = threading.Thread(target=carry, daemon=True)
    thread.start()
    yield os.ttyname(client), os.ttyname(server)
    done.set()
    thread.join()
    for end in (near, client, far, server):
        os.close(end)


class Device:
    """Holds `words` from register 0, or else counts its requests in registers 0 and 1."""

    def __init__(self, stack, link, words=None):
        self.requests, self.late = [], range(0)
        self.link, self.words = link, words
        self.loop = asyncio.new_event_loop()
        thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        thread.start()
        stack.callback(self.loop.close)
        stack.callback(thread.join)
        stack.callback(self.loop.call_soon_threadsafe, self.loop.stop)
        if link in SERIAL:
            hold = lambda: len(self.requests) in self.late  # noqa: E731
            self.address, self.port = stack.enter_context(null_modem(hold, link))
        self.server = asyncio.run_coroutine_threadsafe(self.listen(), self.loop).result()
        stack.callback(self.unplug)

    async def listen(self):
        data = SimData(0, values=self.words or [0, 0], datatype=DataType.REGISTERS)
        device = SimDevice(1, data, action=self.answer)
        if self.link in SERIAL:
            server = ModbusSerialServer(device, port=self.port, baudrate=115200)
        else:
            framer = FramerType.RTU if self.link == "gateway" else FramerType.SOCKET
            server = ModbusTcpServer(device, address=("127.0.0.1", 0), framer=framer)
        await server.serve_forever(background=True)
        if self.link not in SERIAL:
            self.address = f"tcp://127.0.0.1:{server.transport.sockets[0].getsockname()[1]}"
        return server

    async def answer(self, function, _start, address, count, registers, _values):
        self.requests.append((function, address, count))
        number = len(self.requests)
        if self.link not in SERIAL and number in self.late:
            await asyncio.sleep(0.15)
        if not self.words:
            registers[1] = number

    def unplug(self):
        asyncio.run_coroutine_threadsafe(self.server.shutdown(), self.loop).result()


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *args: Device(stack, *args)


def one_row(address, profile):
    with open_source("modbus", address, profile=profile) as source:
        block = next(block for block in source.stream(1) if block.samples.size)
        return source.scaled(block.samples)[:, 0]


@pytest.mark.parametrize("link", ["tcp", "rtu"])
def test_every_type_and_order_decodes_and_nothing_is_written(serve, profile, link):
    cases = [  # 1500 is 0x44BB8000 in IEEE 754
        ('type = "int16"\nscale = 0.1', [0xFF85], -12.3),
        ('type = "uint16"', [0xFF85], 65413),
        ('type = "int32"', [0xFFFE, 0x7960], -100000),
        ('type = "uint32"\nword_order = "little"', [0x0001, 0x8000], 2**31 + 1),
        ('type = "float32"', [0x44BB, 0x8000], 1500),
        ('type = "float32"\nword_order = "little"', [0x8000, 0x44BB], 1500),
        ('type = "float32"\nbyte_order = "little"\ntable = "input"', [0xBB44, 0x0080], 1500),
    ]
    text, words = "", []
    for number, (keys, raw, _) in enumerate(cases):
        text += f"[signals.s{number}]\nregister = {len(words)}\n{keys}\n"
        words += raw
    device = serve(link, words)
    assert one_row(device.address, profile(text)) == pytest.approx([c[2] for c in cases], 1e-12)
    assert set(device.requests) == {(3, 0, 10), (4, 10, 2)}


def test_a_long_map_is_split_between_values(serve, profile):
    device = serve("tcp", [word for n in range(70) for word in (1, n)])
    text = "".join(f'[signals.s{n}]\nregister = {2 * n}\ntype = "uint32"\n' for n in range(70))
    assert list(one_row(device.address, profile(text))) == [2**16 + n for n in range(70)]
    assert set(device.requests) == {(3, 0, 124), (3, 124, 16)}


def test_a_drive_is_never_asked_for_more_than_it_takes(serve, profile):
    device = serve("tcp", list(range(40)))
    text = "".join(f'[signals.s{n}]\nregister = {n}\ntype = "uint16"\n' for n in range(40))
    assert list(one_row(device.address, profile("max_registers = 16\n" + text))) == list(range(40))
    assert set(device.requests) == {(3, 0, 16), (3, 16, 16), (3, 32, 8)}


@pytest.mark.parametrize("link", [*SERIAL, "gateway"])
def test_an_echo_is_never_taken_for_the_reply(serve, profile, link):
    """The request for register 0x0300 is, byte for byte, a sound reply that holds 0."""
    device = serve(link, [0] * 0x300 + [5])
    text = 'framer = "rtu"\n[signals.speed]\nregister = 0x0300\ntype = "uint16"'
    assert list(one_row(device.address, profile(text))) == [5]


@given(st.lists(st.tuples(st.integers(0, 300), st.sampled_from(["int16", "int32"])), max_size=200))
def test_requests_cover_each_signal_and_no_other_register(places):
    signals = [Signal("s", register=register, type=kind) for register, kind in places]
    spans = spans_of(signals)
    assert all(span.size <= 125 for span in spans)
    assert all(any(span.holds(signal) for span in spans) for signal in signals)
    read = {register for span in spans for register in range(span.first, span.stop)}
    assert read == {register for s in signals for register in range(s.register, s.stop)}


@pytest.mark.parametrize("link", ["tcp", "rtu", "gateway"])
def test_a_late_reply_is_a_gap_and_never_answers_the_next_request(serve, profile, tmp_path, link):
    device = serve(link)
    device.late = range(8, 9)  # on the serial line, it arrives just after request 9 has left
    seen = []

    def watch(_, block):
        seen.extend((count, len(device.requests)) for count in block.samples[0])

    text = 'framer = "rtu"\n' * (link == "gateway") + COUNTER
    with open_source("modbus", device.address, profile=profile(text), rate=10) as source:
        take = record(source, tmp_path / "take.csv", seconds=1, watch=watch)
    recording = wb.read(take.path)
    assert all(count == newest for count, newest in seen)
    assert 8 not in recording.samples and recording.samples.max() > 9
    assert recording.gaps and recording.rate == 10
    assert take.achieved_rate == len(recording) < 10


def test_a_serial_line_refuses_a_kilohertz_and_names_its_rate(serve, profile):
    # Ten registers are 33 bytes of 10 bits there and back, and two pauses of 1.75 ms.
    assert 1 / Link().wire_seconds(10) == pytest.approx(157.1, abs=0.1)
    device = serve("rtu")
    with pytest.raises(wb.WorkbenchError, match=r"1000 Hz; the link holds (\d\d|1[0-4]0) Hz"):
        open_source("modbus", device.address, profile=profile(COUNTER), rate=1000)
    slow = profile("baudrate = 1200\n" + COUNTER.replace("0.1", "1"))
    with open_source("modbus", device.address, profile=slow) as source:
        assert source.rate <= 4


def test_a_pulled_cable_keeps_what_came_before(serve, profile, tmp_path, monkeypatch):
    monkeypatch.setattr(_modbus, "SILENCE", 0.5)
    device = serve("tcp")

    def watch(take, block):
        if take.samples == 3 and block.samples.size:
            device.unplug()

    with (
        open_source("modbus", device.address, profile=profile(COUNTER)) as source,
        pytest.raises(CutShort, match=r"stopped answering.*holds 3 samples"),
    ):
        record(source, tmp_path / "take.csv", seconds=60, watch=watch)
    assert len(wb.read(tmp_path / "take.csv")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('register = 0\ntype = "float32"\nword_order = "little"', "not plausible.*word_order"),
        ('register = 0\ntype = "uint16"\nmax = 3000', "reads 1.697e.04"),
        ('register = 50\ntype = "uint16"', "registers 50 to 50 .exception 2, illegal data address"),
        ('register = 400001\ntype = "uint16"', "address on the wire"),
        ('registr = 0\ntype = "uint16"', "did you mean 'register'"),
        ('register = "0"\ntype = "uint16"', "give an integer"),
        ('register = 0\ntype = "float"', "did you mean 'float32'"),
        ("register = 0", r"no type in \[signals.speed\]"),
        ("register = ", "not TOML"),
    ],
)
def test_a_wrong_profile_is_explained(serve, profile, text, message):
    device = serve("tcp", [0x4247, 0xEB85])  # 49.98
    with pytest.raises(wb.WorkbenchError, match=message):
        open_source("modbus", device.address, profile=profile(f"[signals.speed]\n{text}"))


def test_a_wrong_address_is_explained(profile, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address, message in [
            (None, "needs --address"),
            (f"127.0.0.1:{port}", "not a Modbus address"),
            (f"tcp://127.0.0.1:{port}", "cannot be reached"),
            (str(tmp_path / "ttyUSB0"), "cannot be reached"),
        ]:
            with pytest.raises(wb.WorkbenchError, match=message):
                open_source("modbus", address, profile=profile(COUNTER))


def test_the_virtual_drive_serves_its_motor_read_only():
    with VirtualDrive(state="severe") as drive:
        drive.run_at(speed=1200, load=2)
        host, port = drive.address.removeprefix("tcp://").split(":")
        with ModbusTcpClient(host, port=int(port)) as client:
            assert client.write_register(400, 1).isError()
        with pytest.raises(wb.WorkbenchError, match="in use"):
            VirtualDrive(int(port))
        exact = pmsm.rows(pmsm.SERVO, 1200, 2, flux_loss=0.25, sensors=pmsm.Sensors(0))
        wanted = exact[["speed", "current", "voltage", "power", "torque"]].to_numpy()[0]
        np.testing.assert_allclose(one_row(drive.address, "drive"), wanted, rtol=0.015)
    assert host == "127.0.0.1"


def test_a_value_out_of_range_is_a_missing_sample(serve, profile, tmp_path):
    text = '[signals.count]\nregister = 1\ntype = "int16"\nmax = 8\n'
    with open_source("modbus", serve("tcp").address, profile=profile(text), rate=20) as source:
        record(source, tmp_path / "take.csv", seconds=0.6)
    samples = wb.read(tmp_path / "take.csv").samples[0]
    assert (np.nanmax(samples) <= 8, np.isnan(samples[-1])) == (True, True)
