"""A permanent-magnet motor on a speed-controlled drive, from the steady-state dq equations.

    v_d = R i_d − ω L_q i_q        v_q = R i_q + ω (ψ + L_d i_d)
    T = 1.5 p (ψ + (L_d − L_q) i_d) i_q

Currents and voltages here are phase peaks, ω is the electrical speed and p the pole pairs. The
drive knows only the nameplate flux. It follows that flux's curve of maximum torque per ampere,
raises the current until the shaft carries the load, and weakens the field at its voltage limit.

For each kelvin, the magnets lose 0.1 % of their flux and the copper gains 0.393 % in resistance.
Only the 750 W motor's ratings and poles come from the paper. Saturation, harmonics and the partial
demagnetization of one pole are left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.errors import WorkbenchError, check_choice
from workbench.io.dataset import Dataset, Entry
from workbench.recording import Recording
from workbench.verdicts import HEALTHY, MILD, SEVERE

__all__ = [
    "MOTORS",
    "SERVO",
    "Motor",
    "Sensors",
    "as_recording",
    "demo",
    "drive_cycle",
    "example",
    "experiment",
    "operating_point",
    "protocol",
    "record",
    "rows",
    "shift",
    "steady_state",
]

UNITS = {
    "current": "A",  # phase RMS
    "voltage": "V",  # line RMS
    "speed": "rpm",
    "power": "W",  # electrical
    "torque": "N m",
    "temperature": "°C",
}
FLUX_LOSS = {HEALTHY: 0.0, MILD: 0.10, SEVERE: 0.25}  # the paper's three motors
RATE = 1000.0  # Hz, as in the paper
COLD = 25.0  # A Motor's values hold at this temperature, in °C.
MAGNET_PER_KELVIN = 0.001  # reversible loss of flux in NdFeB
COPPER_PER_KELVIN = 0.00393
RIPPLE = 0.01  # white noise on each sample, as a fraction of the reading


@dataclass(frozen=True)
class Motor:
    """A motor and its drive. The magnets are on the surface where `ld` equals `lq`."""

    pole_pairs: int
    flux: float  # Wb
    resistance: float  # Ω per phase
    ld: float  # H
    lq: float  # H
    voltage_limit: float  # V, phase peak
    top_speed: float  # rpm
    top_torque: float  # N m
    base_speed: float  # rpm, above which the load is limited to constant power
    friction: float = 0.0  # N m
    drag: float = 0.0  # N m per rad/s, for windage and iron loss
    inertia: float = 0.0  # kg m²


# The paper gives SERVO's ratings and poles. Every other value is typical of the size.
SERVO = Motor(4, 0.11, 1.1, 6e-3, 6e-3, 179, 2000, 2.5, 2000, 0.02, 1e-4, 1e-3)
PUMP = Motor(3, 0.29, 0.22, 3.4e-3, 3.4e-3, 326, 3000, 35, 3000, 0.2, 8e-4, 0.02)
HOIST = Motor(3, 0.52, 0.6, 11e-3, 24e-3, 326, 1500, 40, 1500, 0.3, 1e-3, 0.05)
TRACTION = Motor(4, 0.075, 0.012, 0.2e-3, 0.5e-3, 200, 10000, 200, 3500, 0.4, 1e-3, 0.06)
MOTORS = {
    "750 W surface": SERVO,
    "11 kW surface": PUMP,
    "6 kW interior": HOIST,
    "73 kW traction": TRACTION,
}


@dataclass(frozen=True)
class Sensors:
    """What the drive reports.

    `noise` is the standard deviation of each one-second reading, as a fraction of it.
    """

    noise: float = 0.003
    measured_torque: bool = False  # otherwise the drive's estimate, from the nameplate flux
    temperature: bool = False  # whether the magnets' temperature is recorded

    def __post_init__(self) -> None:
        if self.noise < 0:
            raise WorkbenchError(f"noise is {self.noise:g}; give 0 or more.")


DRIVE = Sensors()


def steady_state(
    motor: Motor,
    speed: ArrayLike,
    load: ArrayLike,
    *,
    flux_loss: ArrayLike = 0.0,
    magnet_rise: ArrayLike = 0.0,
    winding_rise: ArrayLike = 0.0,
) -> pd.DataFrame:
    """Return `i_d`, `i_q`, `v_d` and `v_q` at each speed (rpm) and shaft load (N m).

    `flux_loss` is a fraction, and the two rises are in kelvin above `COLD`.
    """
    rpm, shaft, lost, magnet, winding = np.broadcast_arrays(
        *map(np.atleast_1d, (speed, load, flux_loss, magnet_rise, winding_rise))
    )
    turning = rpm * np.pi / 30
    omega = motor.pole_pairs * turning
    flux = motor.flux * (1 - lost) * (1 - MAGNET_PER_KELVIN * magnet)
    resistance = motor.resistance * (1 + COPPER_PER_KELVIN * winding)
    torque = shaft + motor.friction * np.sign(turning) + motor.drag * turning
    demand = torque / (1.5 * motor.pole_pairs)
    saliency = motor.lq - motor.ld

    def best_d(i_q: np.ndarray) -> np.ndarray:
        return -2 * saliency * i_q**2 / (motor.flux + np.hypot(motor.flux, 2 * saliency * i_q))

    def state(i_d: np.ndarray) -> dict[str, np.ndarray]:
        i_q = demand / (flux - saliency * i_d)
        v_d = resistance * i_d - omega * motor.lq * i_q
        v_q = resistance * i_q + omega * (flux + motor.ld * i_d)
        return {"i_d": i_d, "i_q": i_q, "v_d": v_d, "v_q": v_q}

    def within_limit(i_d: np.ndarray) -> np.ndarray:
        found = state(i_d)
        return np.hypot(found["v_d"], found["v_q"]) <= motor.voltage_limit

    def carries_load(i_q: np.ndarray) -> np.ndarray:
        return (flux - saliency * best_d(i_q)) * i_q >= abs(demand)

    i_d = best_d(_bisect(carries_load, abs(demand) / flux, np.zeros(flux.shape)))
    if not (free := within_limit(i_d)).all():
        no_d_flux = -flux / motor.ld
        if (beyond := ~free & ~within_limit(no_d_flux)).any():
            raise WorkbenchError(
                f"The drive has too little voltage for {shaft[beyond][0]:g} N m at "
                f"{rpm[beyond][0]:g} rpm; lower the speed or the load."
            )
        i_d = np.where(free, i_d, _bisect(within_limit, no_d_flux, i_d))
    return pd.DataFrame(state(i_d))


def _bisect(
    holds: Callable[[np.ndarray], np.ndarray], true_at: np.ndarray, false_at: np.ndarray
) -> np.ndarray:
    for _ in range(40):
        middle = (true_at + false_at) / 2
        good = holds(middle)
        true_at, false_at = np.where(good, middle, true_at), np.where(good, false_at, middle)
    return true_at


def rows(
    motor: Motor,
    speed: ArrayLike,
    load: ArrayLike,
    *,
    flux_loss: ArrayLike = 0.0,
    magnet_rise: ArrayLike = 0.0,
    winding_rise: ArrayLike = 0.0,
    sensors: Sensors = DRIVE,
    seed: int | np.random.Generator = 0,
) -> pd.DataFrame:
    """Return the one-second RMS readings at each operating point, without making the samples."""
    dq = steady_state(
        motor, speed, load, flux_loss=flux_loss, magnet_rise=magnet_rise, winding_rise=winding_rise
    )
    estimate = 1.5 * motor.pole_pairs * (motor.flux + (motor.ld - motor.lq) * dq.i_d) * dq.i_q
    exact = pd.DataFrame(
        {
            "current": np.hypot(dq.i_d, dq.i_q) / np.sqrt(2),
            "voltage": np.hypot(dq.v_d, dq.v_q) * np.sqrt(1.5),
            "speed": np.broadcast_to(speed, len(dq)),
            "power": 1.5 * (dq.v_d * dq.i_d + dq.v_q * dq.i_q),
            "torque": np.broadcast_to(load, len(dq)) if sensors.measured_torque else estimate,
        }
    )
    read = exact * np.random.default_rng(seed).normal(1, sensors.noise, exact.shape)
    if sensors.temperature:
        read["temperature"] = COLD + np.broadcast_to(magnet_rise, len(dq))
    return read


def record(
    motor: Motor,
    speed: ArrayLike,
    load: ArrayLike,
    *,
    seconds: float,
    rate: float = RATE,
    flux_loss: ArrayLike = 0.0,
    sensors: Sensors = DRIVE,
    seed: int | np.random.Generator = 0,
) -> Recording:
    """Return the drive's signals. `speed`, `load` and `flux_loss` are one value, or several that
    are spread evenly over the recording and joined by ramps."""
    rng = np.random.default_rng(seed)
    count = max(round(seconds * rate), 1)
    rpm, shaft, lost = (
        np.interp(np.linspace(0, 1, count), np.linspace(0, 1, np.size(knots)), np.ravel(knots))
        for knots in (speed, load, flux_loss)
    )
    accelerating = motor.inertia * np.diff(rpm, prepend=rpm[0]) * rate * np.pi / 30
    exact = Sensors(0.0, temperature=sensors.temperature)
    table = rows(motor, rpm, shaft + accelerating, flux_loss=lost, sensors=exact)
    if sensors.measured_torque:
        table["torque"] = shaft
    noisy = [name for name in table if name != "temperature"]
    second = (np.arange(count) / rate).astype(int)
    wander = rng.normal(1, sensors.noise, (second[-1] + 1, len(noisy)))[second]
    table[noisy] *= wander + rng.normal(0, RIPPLE, wander.shape)
    return as_recording(table, rate)


def as_recording(table: pd.DataFrame, rate: float | None = None) -> Recording:
    """Wrap the signal columns of a table. With no rate, each row is an operating point."""
    names = tuple(name for name in UNITS if name in table)
    units = tuple(UNITS[name] for name in names)
    channels = tuple(name.replace("temperature", "magnet_temperature") for name in names)
    samples = table[list(names)].to_numpy().T
    return Recording(samples, rate, channels, units, origin="simulated drive")


def operating_point(
    motor: Motor, speed_share: ArrayLike, load_share: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Return rpm and N m for shares of the top speed, and of the most torque at that speed."""
    speed = motor.top_speed * np.asarray(speed_share)
    return speed, motor.top_torque * np.minimum(1, motor.base_speed / speed) * load_share


def protocol(
    motor: Motor = SERVO,
    *,
    sensors: Sensors = DRIVE,
    spread: float = 0.0,
    points: int = 10,
    repeats: int = 20,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the paper's training and test rows, with their `label` and true `flux_loss`.

    Training is a healthy grid of 10 speeds and 5 loads, 20 times over. The test repeats random
    `points` in each grade. In each row the magnets and the winding are up to `spread` kelvin
    warm: the winding anywhere in that range, and the magnets within a quarter of it of the winding.
    """
    rng = np.random.default_rng(seed)

    def run(speed_share: np.ndarray, load_share: np.ndarray, label: str) -> pd.DataFrame:
        winding = rng.uniform(0, 1, len(speed_share))
        magnet = np.clip(winding + rng.uniform(-0.25, 0.25, len(winding)), 0, 1)
        return rows(
            motor,
            *operating_point(motor, speed_share, load_share),
            flux_loss=FLUX_LOSS[label],
            magnet_rise=spread * magnet,
            winding_rise=spread * winding,
            sensors=sensors,
            seed=rng,
        ).assign(label=label, flux_loss=FLUX_LOSS[label])

    speeds, loads = np.meshgrid(np.linspace(0.1, 1, 10), np.linspace(0.2, 1, 5))
    training = run(speeds.repeat(20), loads.repeat(20), HEALTHY)
    speed, load = (rng.uniform(low, 1, points).repeat(repeats) for low in (0.1, 0.2))
    return training, pd.concat([run(speed, load, g) for g in FLUX_LOSS], ignore_index=True)


def example(seed: int = 0, *, sensors: Sensors = DRIVE) -> Dataset:
    """Return the paper's `experiment` on its own 750 W servo motor."""
    return experiment(sensors=sensors, seed=seed)


def experiment(motor: Motor = SERVO, *, points: int = 10, **options: Any) -> Dataset:
    """Return the `protocol` as four tables of RMS rows: a healthy map, and 200 rows of each grade.

    The test rows lie at this many random `points`, and `options` are the protocol's.
    """
    training, test = protocol(motor, points=points, repeats=200 // points, **options)
    tables = {"map_healthy.csv": training}
    tables |= {f"test_{label}.csv": part for label, part in test.groupby("label")}
    entries = [
        Entry(file, as_recording(table), {"label": table["label"].iloc[0]})
        for file, table in tables.items()
    ]
    return Dataset(entries, origin="a simulated motor", simulated=True)


def demo(
    verdict: str, *, seconds: float = 10.0, seed: int = 0, rate: float = RATE, take: int = 0
) -> Recording:
    """Return the example's motor in one grade, at an operating point drawn from the seed.

    Each `take` has other noise.
    """
    check_choice("grade", verdict, FLUX_LOSS)
    rng = np.random.default_rng(seed)
    speed, load = operating_point(SERVO, *rng.uniform(0.3, 0.9, 2))
    rng = np.random.default_rng([seed, take]) if take else rng
    return record(
        SERVO, speed, load, seconds=seconds, rate=rate, flux_loss=FLUX_LOSS[verdict], seed=rng
    )


def shift(seed: int = 0, *, sensors: Sensors = DRIVE) -> Recording:
    """Return ten untidy minutes of the example's motor at 50 Hz: stops, ramps, idling, reversing
    and braking, while overheating takes first 10 % and then 25 % of the flux."""
    duty = [(0, 0), (900, 1.2), (1600, 2), (1600, 0), (-1200, -1.5), (1400, -1.2)]
    speed, load = np.repeat(duty * 3, 6, axis=0).T
    lost = [0, 0, 0, 0, 0.1, 0.1, 0.1, 0.25, 0.25, 0.25]
    return record(
        SERVO, speed, load, seconds=600, rate=50, flux_loss=lost, sensors=sensors, seed=seed
    )


def drive_cycle(
    motor: Motor = TRACTION,
    *,
    seconds: float = 600.0,
    rate: float = 10.0,
    flux_loss: ArrayLike = 0.0,
    noise: float = 0.003,
    seed: int = 0,
) -> Recording:
    """Return the speed and the d and q parts of a motor that never runs steadily.

    Every five seconds it heads for a new random speed and load, driving or braking. `flux_loss` is
    as for `record`, and `noise` is that of each sample, as a fraction of the signal's top value.
    """
    rng = np.random.default_rng(seed)
    turns = rng.uniform([0.05, -0.8], [1, 0.8], (round(seconds / 5) + 2, 2)).T
    speed_share, load_share, lost = (
        np.interp(np.linspace(0, 1, round(seconds * rate)), np.linspace(0, 1, np.size(x)), x)
        for x in (*turns, np.ravel(flux_loss))
    )
    speed, load = operating_point(motor, speed_share, load_share)
    exact = np.vstack([speed, steady_state(motor, speed, load, flux_loss=lost).to_numpy().T])
    samples = exact + rng.normal(0, noise, exact.shape) * abs(exact).max(axis=1, keepdims=True)
    names, units = ("speed", "i_d", "i_q", "u_d", "u_q"), ("rpm", "A", "A", "V", "V")
    return Recording(samples, rate, names, units, origin="simulated drive cycle")
