"""A dq model fitted to healthy rows, which says how each signal would answer a loss of flux.

Every signal is a share of its largest healthy value, so line or phase, RMS or peak, and the pole
count all vanish into the fitted values. The values need not be the motor's true ones: `ResponseMap`
corrects what the model misses on healthy rows, and takes only the fault's effect from it.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

Signals = Mapping[str, np.ndarray]

__all__ = ["Circuit", "identify", "load_of", "load_signal_of", "size_of"]

# Each value's typical size, how far motors stray from it, and its bounds. The priors decide only
# what the data cannot, as when every row is at one speed. `_Problem.circuit` scales them.
_PRIORS = {
    "flux": (1.0, 0.5, 0.1, 3.0),
    "ld": (0.3, 0.4, 0.01, 4.0),
    "saliency": (0.0, 0.7, 0.0, 10.0),
    "resistance": (0.04, 0.1, 0.0, 1.0),
    "drop": (0.0, 0.02, 0.0, 0.3),
    "limit": (1.0, 0.1, 0.7, 9.0),
    "saturation": (0.0, 0.7, 0.0, 10.0),
    "advance": (1.0, 0.15, 0.0, 2.0),
    "torque_gain": (1.0, 1.0, 0.05, 5.0),
    "reluctance": (1.0, 0.05, 0.0, 1.0),
    "friction": (0.0, 0.02, -0.1, 0.3),
    "drag": (0.0, 0.02, -0.1, 0.3),
    "iron": (0.0, 0.03, 0.0, 0.3),
    "power_gain": (1.0, 0.03, 0.05, 5.0),
    "copper": (1.0, 0.2, 0.0, 5.0),
    "idle_loss": (0.0, 0.005, -0.1, 0.3),
    "linear_loss": (0.0, 0.02, -0.5, 0.5),
    "square_loss": (0.0, 0.02, -0.5, 0.5),
}
# These can cancel one another, so each has a prior that favours zero: past the first value, it
# costs the second in standard deviations.
_SPARSE = {"saliency": (0.15, 3.0), "saturation": (0.15, 2.0)}
_NO_LIMIT = 8.0
# Kinds of drive to start from, simplest first. A later one must fit clearly better.
_STARTS: tuple[dict[str, float], ...] = (
    {"limit": _NO_LIMIT},
    {"limit": _NO_LIMIT, "saliency": 1.0, "torque_gain": 0.7},
    {"limit": _NO_LIMIT, "saliency": 1.0, "reluctance": 0.1},
    {"limit": 0.98, "ld": 0.6},
    {"limit": 0.98, "ld": 0.7, "saliency": 1.0, "flux": 0.7},
    {"limit": 0.98, "ld": 1.2, "saliency": 2.5, "flux": 0.5},
    {"limit": 0.98, "ld": 0.7, "saliency": 1.0, "flux": 0.7, "reluctance": 0.1},
)
_CLEARLY_BETTER = 3.0
_FIRST_ERROR, _LEAST_ERROR = 0.01, 0.001
_INDEPENDENT_POINTS = 50  # More points than this only repeat the model's errors.


class State(NamedTuple):
    """The dq currents at a speed, and the saliency that saturation leaves there."""

    speed: np.ndarray
    i_d: np.ndarray
    i_q: np.ndarray
    saliency: np.ndarray  # L_q − L_d


class Circuit(NamedTuple):
    """Per-unit values of a motor and its drive. Each may be a column, to try many at once."""

    flux: Any
    ld: Any
    saliency: Any
    resistance: Any
    drop: Any  # the inverter's constant voltage drop
    limit: Any  # the voltage at which the field is weakened
    saturation: Any  # how i_q shrinks L_q
    advance: Any  # 1 for maximum torque per ampere, 0 for i_d = 0
    torque_gain: Any
    reluctance: Any  # the share of reluctance torque that the torque signal includes
    friction: Any
    drag: Any
    iron: Any  # the torque that iron loss takes, at the magnets' own flux and the top speed
    power_gain: Any
    copper: Any  # the share of the copper loss that the power signal includes: 0 at the shaft
    idle_loss: Any
    linear_loss: Any
    square_loss: Any

    @property
    def salient(self) -> bool:
        """Whether reluctance torque matters, as it does with interior magnets."""
        return self.saliency * self.advance > 0.3 * self.flux

    def solve(
        self, speed: np.ndarray, demand: np.ndarray, loss: float = 0.0, adapts: bool = False
    ) -> State:
        """Return the state in which (ψ − ΔL i_d) i_q meets `demand` after a `loss` of flux.

        The drive chooses its current's angle for intact magnets, unless it `adapts` to the loss.
        """
        flux = self.flux * (1 - loss)
        believed, i_q = flux if adapts else self.flux, demand / flux
        i_q = i_q / (1 + (self.saliency * i_q / self.flux) ** 2) ** 0.25
        for _ in range(6):
            saliency = self._saliency(i_q)
            counted, steered = self.reluctance * saliency, self.advance * np.maximum(saliency, 0)
            root = np.sqrt(believed**2 + (2 * steered * i_q) ** 2)
            i_d = -2 * steered * i_q**2 / (believed + root)
            slope = flux - counted * i_d + 2 * counted * steered * i_q**2 / root
            i_q = i_q - ((flux - counted * i_d) * i_q - demand) / slope

        # Newton's method walks along the curve of constant torque, down to the voltage limit.
        best_d = i_d
        for _ in range(8):
            linked = np.maximum(flux - counted * i_d, flux / 2)
            state = State(speed, i_d, i_q := demand / linked, saliency)
            v_d, v_q = self._voltages(state, loss)
            voltage = np.sqrt(v_d**2 + v_q**2)
            if np.all((voltage <= self.limit) & (i_d == best_d)):
                break
            turn = counted * i_q / linked
            slope = v_d * (self.resistance - speed * (self.ld + saliency) * turn)
            slope = (slope + v_q * (speed * self.ld + self.resistance * turn)) / voltage
            step = (voltage - self.limit) / np.maximum(slope, 0.1 * speed * self.ld)
            i_d = np.minimum(np.maximum(i_d - step, -self.flux / self.ld - 1), best_d)
            saliency = self._saliency(demand / np.maximum(flux - counted * i_d, flux / 2))
            counted = self.reluctance * saliency
        return state

    def _saliency(self, i_q: np.ndarray) -> np.ndarray:
        lq = (self.ld + self.saliency) / np.sqrt(1 + self.saturation * np.minimum(i_q**2, 4))
        return lq - self.ld

    def read(self, state: State, loss: Any = 0.0) -> dict[str, np.ndarray]:
        """Return the signals in a state, after a `loss` of flux."""
        speed, i_d, i_q, saliency = state
        current = np.sqrt(i_d**2 + i_q**2)
        flux = self.flux * (1 - loss)
        power = speed * (flux - saliency * i_d) * i_q
        power = power + self.copper * (self.resistance * current + self.drop) * current
        others = self.idle_loss + speed * (self.linear_loss + speed * self.square_loss)
        torque = self.torque_gain * (flux - self.reluctance * saliency * i_d) * i_q
        v_d, v_q = self._voltages(state, loss)
        return {
            "current": current,
            "voltage": np.sqrt(v_d**2 + v_q**2),
            "power": self.power_gain * power + others,
            "torque": torque - self.lost_torque(state, loss),
        }

    def lost_torque(self, state: State, loss: Any = 0.0) -> np.ndarray:
        """Return the torque of friction, windage and iron loss. The last goes with flux squared."""
        linked = 1 - loss + self.ld * state.i_d / self.flux
        return (
            self.friction + self.drag * state.speed + self.iron * linked**2 * (1 + state.speed) / 2
        )

    def _voltages(self, state: State, loss: Any) -> tuple[np.ndarray, np.ndarray]:
        speed, i_d, i_q, saliency = state
        ohms = self.resistance + self.drop / np.sqrt(i_d**2 + i_q**2 + 1e-6)
        return (
            ohms * i_d - speed * (self.ld + saliency) * i_q,
            ohms * i_q + speed * (self.flux * (1 - loss) + self.ld * i_d),
        )


def load_signal_of(names: Any) -> str:
    """Return the signal that stands for the load. The others are predicted from it and speed."""
    return next(name for name in ("torque", "power", "current") if name in names)


def load_of(signals: Signals, load_signal: str, speed: np.ndarray) -> np.ndarray:
    """Return the load that a signal shows."""
    return signals[load_signal] / speed if load_signal == "power" else signals[load_signal]


def size_of(name: str, value: np.ndarray, speed: np.ndarray, load: np.ndarray) -> np.ndarray:
    """Return what a signal's error is a fraction of. Power passes through zero in braking."""
    return np.maximum(abs(value), speed * abs(load) / 2 if name == "power" else 1e-6)


_TYPICAL, _SPREAD, _LOW, _HIGH = np.array([_PRIORS[name] for name in Circuit._fields]).T


def identify(points: Signals, watts: float, shaft_power: bool) -> tuple[Circuit, float]:
    """Return the circuit that best gives these per-unit signals, and its typical relative error.

    `watts` is the per-unit power that one unit of torque at one unit of speed would give.
    """
    return _identified(
        tuple((name, *values) for name, values in points.items()), watts, shaft_power
    )


@lru_cache(maxsize=8)  # recipes that are compared, and a notebook's steps, fit the same rows
def _identified(signals: tuple[Any, ...], watts: float, shaft_power: bool) -> tuple[Circuit, float]:
    from scipy.optimize import least_squares

    problem = _Problem({name: np.array(values) for name, *values in signals}, watts, shaft_power)

    def refine(
        start: np.ndarray, error: np.ndarray | float, steps: int, tolerance: float
    ) -> tuple[float, np.ndarray]:
        def jacobian(values: np.ndarray) -> np.ndarray:
            nudges = np.vstack([0 * _SPREAD, np.diag(_SPREAD * 1e-5)])
            found = problem.residuals(values + nudges, error)
            return (found[1:] - found[0]).T / (_SPREAD * 1e-5)

        result = least_squares(
            lambda values: problem.residuals(values[None], error)[0],
            np.clip(start, _LOW + _SPREAD / 20, _HIGH - _SPREAD / 20),
            jacobian,
            bounds=(_LOW, _HIGH),
            x_scale=_SPREAD,
            ftol=tolerance,
            max_nfev=steps,
        )
        return result.cost, result.x

    lowest, best = np.inf, problem.typical
    for start in _STARTS:
        values = [start.get(n, v) for n, v in zip(Circuit._fields, problem.typical, strict=True)]
        cost, found = refine(np.array(values), _FIRST_ERROR, 20, 1e-3)
        if cost < lowest - _CLEARLY_BETTER:
            lowest, best = cost, found
    for _ in range(2):
        best = refine(best, np.maximum(problem.errors(best), _LEAST_ERROR), 40, 1e-5)[1]
    circuit = Circuit(*(float(column[0, 0]) for column in problem.circuit(best[None])))
    return circuit, float(np.median(problem.errors(best)))


class _Problem:
    """The residuals of many trial circuits at once, one to a row."""

    def __init__(self, points: Signals, watts: float, shaft_power: bool):
        self.points, self.watts, self.speed = points, watts, points["speed"]
        self.load_signal = load_signal_of(points)
        self.load = load_of(points, self.load_signal, self.speed)
        self.outputs = [name for name in points if name not in ("speed", self.load_signal)]
        self.typical = np.where(np.equal(Circuit._fields, "copper"), not shaft_power, _TYPICAL)
        self.spread = _SPREAD.copy()
        if self.load_signal != "torque":
            self.spread[Circuit._fields.index("power_gain")] = 1.0
        voltage = points.get("voltage", self.speed)
        unlimited = voltage <= max(0.9, np.median(voltage) * (np.ptp(voltage) < 0.2))
        self.flux = float(np.median((voltage / self.speed)[unlimited | ~unlimited.any()]))

    def circuit(self, values: np.ndarray) -> Circuit:
        trial = Circuit(*values.T[..., None])
        flux = trial.flux * self.flux
        torque_gain = trial.torque_gain / flux
        return trial._replace(
            flux=flux,
            ld=trial.ld * flux,
            saliency=trial.saliency * flux,
            torque_gain=torque_gain,
            power_gain=trial.power_gain * torque_gain * self.watts,
        )

    def misses(self, values: np.ndarray) -> np.ndarray:
        circuit, speed, load = self.circuit(values), self.speed, self.load
        if self.load_signal == "torque":
            demand = (load + circuit.friction + circuit.drag * speed) / circuit.torque_gain
            demand = (
                load + circuit.lost_torque(circuit.solve(speed, demand))
            ) / circuit.torque_gain
        else:
            demand = load * circuit.flux
            for _ in range(4):
                shown = load_of(circuit.read(circuit.solve(speed, demand)), self.load_signal, speed)
                demand = demand * np.clip(load / shown, 0.25, 4)
        read = circuit.read(circuit.solve(speed, demand))
        names = self.outputs if self.load_signal == "torque" else [*self.outputs, self.load_signal]
        seen = self.points
        return np.hstack([(read[n] - seen[n]) / size_of(n, seen[n], speed, load) for n in names])

    def errors(self, values: np.ndarray) -> np.ndarray:
        """Return the typical size of each miss: halfway between its signal's and all signals'."""
        misses = 1.48 * abs(self.misses(values[None])).reshape(-1, len(self.speed))
        return ((np.median(misses, axis=1) + np.median(misses)) / 2).repeat(len(self.speed))

    def residuals(self, values: np.ndarray, error: np.ndarray | float) -> np.ndarray:
        weight = np.sqrt(min(1, _INDEPENDENT_POINTS / len(self.speed)))
        strayed = (values - self.typical) / self.spread
        strayed[:, Circuit._fields.index("limit")] = 0
        for name, (slight, cost) in _SPARSE.items():
            at = Circuit._fields.index(name)
            strayed[:, at] += cost * np.tanh(values[:, at] / slight)
        return np.hstack([weight * _softened(self.misses(values) / error), _softened(strayed)])


def _softened(residual: np.ndarray) -> np.ndarray:
    """Return a residual whose square grows only linearly once it is large."""
    return residual * (1 + residual**2 / 4) ** -0.25
