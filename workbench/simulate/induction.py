"""The stator current of a cage induction motor with broken rotor bars.

The equivalent circuit gives the slip and the current at a load. The dq equations, linearized
there, give the lines that a broken cage and a swinging load put about the fundamental. Space
harmonics are outside that model: their lines have theory's frequencies and assumed levels.

The nameplate is the paper's: 5.5 kW, 50 Hz, 2875 rpm and 11.9 A. The 44 bars, the inertia and the
spread between motors are assumed, as are the levels of the eccentricity lines and of the pairs
beyond the first. No current flows between the bars, so real faults are often fainter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from workbench.errors import WorkbenchError, check_choice
from workbench.io.dataset import Dataset, Entry
from workbench.recording import Recording
from workbench.verdicts import GRADES

__all__ = [
    "Motor",
    "OperatingPoint",
    "decline",
    "demo",
    "example",
    "experiment",
    "operating_point",
    "random_motor",
    "sidebands",
    "simulate",
]

PAPER_LOADS = (0.5, 0.75, 1.0)
PAPER_RATE = 4000.0
EXAMPLE_RATE = 2000.0
DRIFT_PERIOD = 40.0  # s
# Assumed levels of the lines (h - 2ks)f, by (h, k), as shares of the current that the cage's
# asymmetry diverts. Theory makes (5 - 4s)f and (5 - 6s)f the strong ones.
CAGE_LINES = {(5, 1): 0.03, (5, 2): 0.35, (5, 3): 0.15, (5, 4): 0.02, (7, 3): 0.08, (7, 4): 0.12}


@dataclass(frozen=True)
class Motor:
    """A motor with its load's inertia. The defaults fit the nameplate of Aroui et al.

    Resistances and reactances are ohms per phase at the rated frequency.
    """

    voltage: float = 220.0  # V RMS per phase; an inverter scales it with the frequency
    rated_hz: float = 50.0
    rated_torque: float = 18.3  # N m
    poles: int = 2
    bars: int = 44
    stator_resistance: float = 1.3
    rotor_resistance: float = 0.835
    leakage_reactance: float = 1.7  # the stator's, and also the rotor's
    magnetizing_reactance: float = 36.0
    inertia: float = 0.03  # kg m²
    # The share by which casting leaves a sound cage's resistance uneven.
    residual_asymmetry: float = 0.002
    eccentricity: float = 0.003  # each line at supply ± rotor frequency, over the fundamental
    fifth: float = 0.025  # the fifth harmonic, as a share of the fundamental
    seventh: float = 0.012
    pitch: float = 1.0  # scales CAGE_LINES; a winding of 4/5 pitch has no fifth


class OperatingPoint(NamedTuple):
    """A steady state. Currents are peak phasors in amperes, with the voltage on the real axis."""

    slip: float
    stator: complex
    rotor: complex
    rotor_resistance: float  # ohms, raised by the broken bars
    asymmetry: float  # half the difference between the rotor's two axes, in ohms


def random_motor(seed: int) -> Motor:
    """Return another motor of the default type, with its own tolerances, heat and load inertia."""
    spread = {
        "rotor_resistance": 1.12,
        "stator_resistance": 1.12,
        "magnetizing_reactance": 1.15,
        "leakage_reactance": 1.1,
        **dict.fromkeys(["inertia", "residual_asymmetry", "eccentricity"], 2.0),
        **dict.fromkeys(["fifth", "seventh", "pitch"], 1.5),
    }
    rng = np.random.default_rng(seed)
    drawn: dict[str, Any] = {
        name: getattr(Motor, name) * factor ** rng.uniform(-1, 1) for name, factor in spread.items()
    }
    return Motor(**drawn)


def operating_point(
    motor: Motor, *, load: float = 1.0, broken: float = 0, supply_hz: float = 50.0
) -> OperatingPoint:
    """Solve the equivalent circuit at a share of the rated torque.

    Breaking n of N bars adds n / (N - 3n) of the rotor's resistance to its mean, and as much to
    its asymmetry: one of three equivalent phases has lost n of its N / 3 bars.
    """
    if not 0 <= broken < motor.bars / 6 or load <= 0 or supply_hz <= 0:
        raise WorkbenchError(
            f"Give a positive load and supply_hz, and under {motor.bars / 6:.3g} broken bars."
        )
    added = broken / (motor.bars - 3 * broken)
    resistance = motor.rotor_resistance * (1 + added)
    scale = supply_hz / motor.rated_hz
    leakage, mutual = 1j * scale * motor.leakage_reactance, 1j * scale * motor.magnetizing_reactance
    winding = motor.stator_resistance + leakage
    source = scale * motor.voltage * mutual / (winding + mutual)  # Thevenin's, seen by the rotor
    series = winding * mutual / (winding + mutual) + leakage
    gap_power = load * motor.rated_torque * 4 * math.pi * supply_hz / motor.poles
    middle = 1.5 * abs(source) ** 2 / gap_power - series.real
    if middle < abs(series):
        raise WorkbenchError(f"The motor stalls at a load of {load:g}; give a lighter one.")
    apparent = middle + math.sqrt(middle**2 - abs(series) ** 2)  # rotor resistance over slip
    rotor = -math.sqrt(2) * source / (series + apparent)
    stator = -rotor * (apparent + leakage + mutual) / mutual
    asymmetry = motor.rotor_resistance * (added + motor.residual_asymmetry)
    return OperatingPoint(resistance / apparent, stator, rotor, resistance, asymmetry)


def sidebands(
    motor: Motor,
    point: OperatingPoint,
    supply_hz: float,
    *,
    swing: float = 0.0,
    swing_hz: float | None = None,
) -> tuple[complex, complex]:
    """Return the phasors of the lines below and above the supply, with the speed free to ripple.

    They are the cage's, 2sf away, or with `swing_hz` those of a load torque that swings by
    `swing` N m.
    """
    omega, pairs = 2 * math.pi * supply_hz, motor.poles / 2
    beat = 2 * point.slip * omega if swing_hz is None else 2 * math.pi * swing_hz
    mutual = motor.magnetizing_reactance / (2 * math.pi * motor.rated_hz)
    inductance = mutual * (1 + np.eye(2) * motor.leakage_reactance / motor.magnetizing_reactance)
    rotor_flux = inductance[1] @ [point.stator, point.rotor]

    def impedance(offset: float) -> np.ndarray:
        turning = np.array([[omega + offset], [point.slip * omega + offset]])
        return (
            np.diag([motor.stator_resistance, point.rotor_resistance]) + 1j * turning * inductance
        )

    # Unknowns: the upper stator and rotor lines, the conjugates of the lower, the speed ripple.
    system = np.zeros((5, 5), complex)
    system[:2, :2], system[2:4, 2:4] = impedance(beat), impedance(-beat).conj()
    system[[1, 3], 4] = -1j * rotor_flux, 1j * rotor_flux.conjugate()
    torque = np.array([point.rotor.conjugate(), -point.stator.conjugate()]) / 2j
    system[4, :4] = 1.5 * pairs * mutual * np.concatenate([torque, torque.conj()])
    system[4, 4] = -1j * beat * motor.inertia / pairs
    cage = -point.asymmetry * point.rotor if swing_hz is None else 0
    upper, _, lower, *_ = np.linalg.solve(system, [0, 0, 0, cage, swing / 2])
    return lower.conjugate(), upper


def simulate(
    motor: Motor | None = None,
    *,
    broken: float = 0,
    load: float = 1.0,
    supply_hz: float = 50.0,
    drift_hz: float = 0.02,
    swing: float = 0.0,
    swing_hz: float = 3.0,
    noise: float = 0.005,
    seconds: float = 10.0,
    rate: float = PAPER_RATE,
    phases: int = 3,
    seed: int = 0,
) -> Recording:
    """Return the phase currents in amperes.

    `load` is a share of the rated torque and `swing` a share of the load. The supply wanders by
    ± `drift_hz`. `noise` is the sensor's standard deviation over the RMS current.
    """
    check_choice("number of phases", phases, (1, 2, 3))
    if rate <= 4 * supply_hz:
        raise WorkbenchError(f"A rate of {rate:g} Hz is too low; give over {4 * supply_hz:g} Hz.")
    motor, rng = motor or Motor(), np.random.default_rng(seed)
    point = operating_point(motor, load=load, broken=broken, supply_hz=supply_hz)
    time = np.arange(round(seconds * rate)) / rate
    start = rng.uniform(0, 2 * math.pi, 5)
    wander = drift_hz * DRIFT_PERIOD * np.sin(2 * math.pi * time / DRIFT_PERIOD + start[0])
    angle = 2 * math.pi * supply_hz * time + wander + start[1]
    field = np.exp(1j * angle)
    beat = np.exp(1j * (2 * point.slip * angle + start[2]))
    sway = np.exp(1j * (2 * math.pi * swing_hz * time + start[3]))
    shaft = np.cos((1 - point.slip) * 2 / motor.poles * angle + start[4])

    share = point.asymmetry / point.rotor_resistance
    lower, upper = sidebands(motor, point, supply_hz)
    torque = swing * load * motor.rated_torque
    below, above = sidebands(motor, point, supply_hz, swing=torque, swing_hz=swing_hz)
    envelope = point.stator * (1 + 2 * motor.eccentricity * shaft)
    envelope += below * sway.conj() + above * sway
    # Each further pair (1 ± 2ks)f is one order higher in the asymmetry: a geometric series.
    envelope += (lower / (beat - 2 * share)) + upper * beat / (1 - 2 * share * beat)
    vector = envelope * field
    for order, level in {5: motor.fifth, 7: motor.seventh}.items():
        if order * supply_hz >= rate / 2:  # the recorder's anti-alias filter
            continue
        harmonic = level * abs(point.stator) * (1 + swing * sway.real) + sum(
            motor.pitch * part * share * point.rotor * beat.conj() ** k
            for (h, k), part in CAGE_LINES.items()
            if h == order
        )
        wave = harmonic * field**order
        vector += wave.conj() if order == 5 else wave  # the fifth turns backwards
    currents = (np.exp(-2j * math.pi / 3 * np.arange(phases))[:, None] * vector).real
    currents = currents + rng.normal(0, noise * abs(point.stator) / math.sqrt(2), currents.shape)
    names = ("current_a", "current_b", "current_c")[:phases]
    return Recording(currents, rate, names, ("A",) * phases, origin="a simulated induction motor")


def experiment(
    seed: int = 0,
    *,
    motors: int = 6,
    repeats: int = 3,
    loads: Sequence[float] = PAPER_LOADS,
    seconds: float = 5.0,
    **options: Any,
) -> Dataset:
    """Run the paper's test on several motors: 0, 1 and 2 broken bars at each load, one phase.

    Each run misses its load by up to 3 % of rated. `options` go to `simulate`.
    """
    rng = np.random.default_rng(seed)
    entries = []
    for number in range(1, motors + 1):
        motor = random_motor(int(rng.integers(2**32)))
        for broken, load, run in product(range(len(GRADES)), loads, range(1, repeats + 1)):
            name = f"motor{number}_{GRADES[broken]}_load{100 * load:.0f}_{run}.csv"
            recording = simulate(
                motor,
                broken=broken,
                load=load + rng.uniform(-0.03, 0.03),
                seconds=seconds,
                seed=int(rng.integers(2**32)),
                **{"phases": 1} | options,
            )
            facts = {"label": GRADES[broken], "group": f"motor{number}", "load": load}
            entries.append(Entry(name, replace(recording, origin=name), facts))
    return Dataset(entries, origin="simulated induction motors", simulated=True)


def decline(seed: int = 0, *, visits: int = 12) -> Dataset:
    """Return one motor's visits, in order, as its cage goes from sound to two broken bars."""
    rng, motor = np.random.default_rng(seed), random_motor(seed)
    entries = []
    for run, broken in enumerate(2 * np.linspace(0, 1, visits) ** 2, 1):
        load, draw = rng.uniform(0.6, 1), int(rng.integers(2**32))
        recording = simulate(motor, broken=broken, load=load, seconds=5, phases=1, seed=draw)
        entries.append(
            Entry(f"visit{run}.csv", recording, {"group": "a failing motor", "run": run})
        )
    return Dataset(entries, origin="a simulated failing motor", simulated=True)


def example(seed: int = 0) -> Dataset:
    """Return a small labelled folder: four motors in three grades at three loads."""
    return experiment(seed, motors=4, repeats=1, rate=EXAMPLE_RATE)


def demo(
    verdict: str, *, seconds: float = 10.0, seed: int = 0, rate: float = EXAMPLE_RATE, take: int = 0
) -> Recording:
    """Return the default motor with 0, 1 or 2 broken bars, at a load drawn from the seed."""
    check_choice("grade", verdict, GRADES)
    load = np.random.default_rng(seed).uniform(0.6, 1.0)
    broken = GRADES.index(verdict)
    return simulate(broken=broken, load=load, seconds=seconds, rate=rate, seed=seed + take)
