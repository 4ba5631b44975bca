"""An estimate of flux loss from the RMS of a drive's signals, learned from healthy rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from workbench.methods.demagnetization._evidence import (
    COPPER_PER_KELVIN,
    LEAST_SCATTER,
    MAGNET_PER_KELVIN,
    MAGNET_PER_KELVIN_ERROR,
    UNEXPLAINED,
    Evidence,
    weigh_look_alikes,
)
from workbench.methods.demagnetization.circuit import (
    Circuit,
    Signals,
    identify,
    load_of,
    load_signal_of,
    size_of,
)
from workbench.methods.demagnetization.features import MAGNETS, SIGNALS, WINDING
from workbench.methods.demagnetization.rows import BRAKING, KEPT, LEAST_SPEED, OUTSIDE, places

# How far past the healthy rows a point may lie, as ratios. Going faster is held tightest, because
# the drive may begin to weaken the field there.
SLOWER, FASTER, LIGHTER, HEAVIER = 0.85, 1.05, 0.75, 1.1
_HOLE = 0.3  # the farthest from any healthy row, in shares of the top speed and load
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])

_MOST_POINTS = 400
_LENGTHS = (0.3, 1.0)  # The kernel tries these length scales.
_RIDGES = (1e-3, 1e-2, 0.1, 1.0, 10.0, 1e3)

# Effects are tabulated at these losses.
LOSSES = np.array([-0.12, 0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.65])
SMALL = 2  # the position of the loss up to which effects are taken as linear
_SPEEDS, _LOADS, _DEMANDS = 80, 48, 97
# In field weakening a loss lowers the current at light load and raises it at heavy load. The place
# of the blind band between is known only as well as the circuit fits, so this share of its error
# is added to the current's scatter there. It was tuned on simulated traction motors.
_BLIND = 0.3
_USUAL_LOSS = 0.3
_FRICTION = 0.008  # A torque signal shows friction if that is over this share of the top torque.
# An outlier lies this many robust standard deviations from the other rows of its operating point.
_OUTLIER = 8.0

INTERVAL = 4.0  # A rise of this much in χ² is two standard deviations, or a 95 % interval.

# Standard deviations of the winding's resistance, beyond what the healthy rows show. Warming
# raises it by 16 % in 40 K, which hides a loss of flux in motoring and imitates one in braking.
_WINDING = {"known": 0.01, "motoring": 0.02, "braking": 0.08, "second try": 0.1}
# The least error in the circuit's account of a fault. A poor fit or few points add to it.
_EFFECT_ERROR, _SALIENT_ERROR = 0.06, 0.02
# The power of one gain by which each look-alike multiplies each signal. A drive may work out its
# power or its torque from the sensor that is off.
_GAINS = {name: {name: 1} for name in SIGNALS} | {
    "voltage with power": {"voltage": 1, "power": 1},
    "current with power": {"current": 1, "power": 1},
    "turns": {"voltage": 1, "current": -1},
    "turns with a torque estimate": {"voltage": 1, "current": -1, "torque": -1},
}


def covered(
    speed: np.ndarray, load: np.ndarray, healthy_speed: np.ndarray, healthy_load: np.ndarray
) -> np.ndarray:
    """Whether each point is within the healthy rows' convex hull, and in no large hole of it.

    The hull is taken on logarithmic axes, where a limit of constant power is a straight line.
    """
    margins = np.log([(s, t) for s in (SLOWER, FASTER) for t in (LIGHTER, HEAVIER)]) @ _DIRECTIONS
    healthy = np.column_stack([healthy_speed, abs(healthy_load)])
    reach = (np.log(healthy) @ _DIRECTIONS).max(axis=0) + margins.max(axis=0)
    points = np.column_stack([speed, abs(load)])
    inside = (np.log(points) @ _DIRECTIONS <= reach).all(axis=1)
    top = healthy.max(axis=0)
    marks = np.unique(np.round(healthy / top / _HOLE * 6) * _HOLE / 6, axis=0)
    inside[inside] = np.linalg.norm(points[inside, None] / top - marks, axis=2).min(axis=1) < _HOLE
    return inside


def group_points(at: np.ndarray, most: int = _MOST_POINTS) -> tuple[np.ndarray, np.ndarray]:
    """Number each row's speed and its operating point, merging neighbours down to `most` points."""
    width = 0.03
    while len(np.unique(cells := np.round(at / width) @ [1000, 1])) > most:
        width *= 1.15
    return np.round(at[:, 0] / width), np.unique(cells, return_inverse=True)[1]


class Smoother:
    """Kernel ridge regression through operating points, tuned by holding out one speed at a time.

    `at` gives the rows' `places`. It runs whenever a model is opened, where importing scikit-learn
    would take longer than all the rest of a diagnosis.
    """

    def __init__(self, at: np.ndarray):
        speeds, self.point = group_points(at)
        self.at = self.by_point(at)
        self.repeats = np.bincount(self.point)
        fold = self.by_point(speeds)[:, 0]
        if len(np.unique(fold)) < 3:
            fold = np.arange(len(fold))
        self.folds = [np.flatnonzero(fold == one) for one in np.unique(fold)]

    def by_point(self, values: np.ndarray, how: str = "mean") -> np.ndarray:
        """Summarize the rows of each operating point."""
        return pd.DataFrame(values).groupby(self.point).agg(how).to_numpy()

    def fit(self, values: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the surface through one value a row `at` other places, and held-out errors."""
        target = self.by_point(values)[:, 0]
        trials = []
        for length, ridge in product(_LENGTHS, _RIDGES):
            inverse = np.linalg.inv(_matern(self.at, self.at, length) + ridge * np.eye(len(target)))
            weights, missed = inverse @ target, np.empty_like(target)
            for fold in self.folds:
                missed[fold] = np.linalg.solve(inverse[np.ix_(fold, fold)], weights[fold])
            trials.append((missed, weights, length))
        missed, weights, length = min(trials, key=lambda trial: abs(trial[0]).mean())
        return _matern(at, self.at, length) @ weights, values + (missed - target)[self.point]

    def scatter(self, errors: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Return the covariance of the errors near each place, widened where it rests on few."""
        width = errors.shape[1]
        moments = self.by_point((errors[:, :, None] * errors[:, None]).reshape(len(errors), -1))
        nearest = int(5 + (10 + len(self.at) / 20) / np.median(self.repeats))
        nearest = min(nearest, len(self.at)) - 1
        apart = _squared_distances(at, self.at)
        reach = np.partition(apart, nearest, axis=1)[:, [nearest]] + 1e-9
        weights = np.minimum(self.repeats, 5) * np.exp(-apart / reach)
        weights /= weights.sum(axis=1, keepdims=True)
        widening = 1 + 6 * (weights**2 / self.repeats).sum(axis=1, keepdims=True)
        return (widening * (weights @ moments)).reshape(-1, width, width)


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T, 0)


def _matern(a: np.ndarray, b: np.ndarray, length: float) -> np.ndarray:
    apart = np.sqrt(3 * _squared_distances(a, b)) / length
    return (1 + apart) * np.exp(-apart)


# For each speed and load: what a healthy motor reads, how much that scatters, and how a loss of
# flux or another change would move it. Tabulating this once makes judging a row a look-up.


class Drive(NamedTuple):
    """One way that a drive may answer a loss of flux. Healthy rows look the same in all of them."""

    measured_torque: bool
    power_from_estimate: bool = False  # The power is only the torque estimate times the speed.
    # How it chooses i_d: by the "nameplate" flux with feedback from its voltage limit, wholly from
    # a fixed "table", or so that it "adapts" to the flux that is left.
    control: str = "nameplate"


class ResponseMap:
    """Tables over braking or motoring × speed × load, flattened, for one set of signals.

    A change in `outputs` is a fraction of their `size`. `effects` is drives × `LOSSES` × nodes ×
    outputs, and `look_alikes` has the effect of a unit rise in each gain, or in resistance.
    `unlikely` marks the spans of `LOSSES` × drives that count only for a plainly abnormal row.
    """

    def __init__(self, circuit: Circuit, healthy: Signals, torque: str, shaft_power: bool):
        self.circuit, self.load_signal = circuit, load_signal_of(healthy)
        self.outputs = [n for n in healthy if n in SIGNALS and n not in ("speed", self.load_signal)]
        speed = healthy["speed"]
        load = load_of(healthy, self.load_signal, speed)
        self.speeds = np.geomspace(speed.min() * 0.8, speed.max() * 1.1, _SPEEDS)
        self.loads = np.geomspace(abs(load).min() * 0.7, abs(load).max() * 2.2, _LOADS)
        sign, node_speed, node_load = np.meshgrid([-1, 1], self.speeds, self.loads, indexing="ij")
        self.speed, self.load = node_speed.ravel(), (sign * node_load).ravel()
        self.inside = covered(self.speed, self.load, speed, load)
        self.fitted = np.isin(np.sign(self.load), np.sign(load))  # motoring, braking or both
        self.drives = self._drives(healthy, torque, shaft_power)
        # A torque signal that shows friction is no mere formula of the currents.
        sensed = torque == "unknown" and circuit.friction + circuit.drag + circuit.iron > _FRICTION
        estimates = np.array([not drive.measured_torque for drive in self.drives])
        unlikely = estimates & (sensed and not estimates.all())
        self.unlikely = unlikely | (LOSSES[1:, None] > _USUAL_LOSS)
        self._tabulate()
        self._learn(healthy, speed, load)

    def locate(self, speed: np.ndarray, load: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest node, and the healthy outputs in line with the four around."""
        cells, shares = [], []
        for axis, value in ((self.speeds, speed), (self.loads, abs(load))):
            within = np.clip(value, axis[0], axis[-1])
            cell = (np.log(within / axis[0]) / np.log(axis[1] / axis[0])).astype(int)
            cells.append(cell := np.minimum(cell, len(axis) - 2))
            shares.append(((value - axis[cell]) / np.diff(axis)[cell])[:, None])
        corner = ((load > 0) * _SPEEDS + cells[0]) * _LOADS + cells[1]
        slower, faster = (
            self.expected.take(at, 0) * (1 - shares[1]) + self.expected.take(at + 1, 0) * shares[1]
            for at in (corner, corner + _LOADS)
        )
        nearest = corner + (shares[0][:, 0] > 0.5) * _LOADS + (shares[1][:, 0] > 0.5)
        return nearest, slower + (faster - slower) * shares[0]

    def departure(self, signals: Signals) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's nearest node, and how far its outputs are from healthy."""
        speed = signals["speed"]
        load = load_of(signals, self.load_signal, speed)
        node, expected = self.locate(speed, load)
        seen = np.column_stack([signals[name] for name in self.outputs])
        return node, (seen - expected) / self._sizes(expected, speed, load)

    def _sizes(self, outputs: np.ndarray, speed: np.ndarray, load: np.ndarray) -> np.ndarray:
        named = zip(self.outputs, outputs.T, strict=True)
        return np.column_stack([size_of(name, value, speed, load) for name, value in named])

    def _drives(self, healthy: Signals, torque: str, shaft_power: bool) -> list[Drive]:
        if torque == "unknown" and self.circuit.salient and self.circuit.reluctance < 0.5:
            torque = "estimated"  # no sensor could miss the reluctance torque
        kinds = []
        if torque != "estimated":
            kinds.append(Drive(measured_torque=True))
        if torque == "estimated" or (torque == "unknown" and "torque" in healthy):
            kinds.append(Drive(measured_torque=False))
        if torque != "measured" and shaft_power and "power" in healthy:
            kinds.append(Drive(measured_torque=False, power_from_estimate=True))
        controls = ["nameplate"]
        if self.circuit.limit < 1.05:
            controls.append("table")
        if self.circuit.salient:
            controls.append("adapts")
        return [kind._replace(control=control) for kind, control in product(kinds, controls)]

    def _tabulate(self) -> None:
        circuit, speed = self.circuit, self.speeds[:, None]
        spacing = np.linspace(-1, 1, _DEMANDS)
        reach = 3 * max(circuit.flux, 1 / circuit.torque_gain)
        demand = np.tile(reach * spacing * abs(spacing), (_SPEEDS, 1))
        intact = circuit.solve(speed, demand)
        self.expected = self._at_nodes(circuit.read(intact))
        self.weakened = self._at_nodes(circuit.read(intact), ["voltage"]) > 0.99 * circuit.limit
        size = self._sizes(self.expected, self.speed, self.load)

        effects = np.zeros((len(self.drives), len(LOSSES), *size.shape))
        for k in np.flatnonzero(LOSSES):
            states = {
                control: circuit.solve(speed, demand, LOSSES[k], adapts=control == "adapts")
                for control in {drive.control for drive in self.drives} - {"table"}
            } | {"table": intact}
            for d, (measured, from_estimate, control) in enumerate(self.drives):
                signals, belief = (circuit.read(states[control], x) for x in (LOSSES[k], 0))
                if not measured:
                    signals["torque"] = belief["torque"]
                if from_estimate:
                    signals["power"] = belief["power"]
                effects[d, k] = (self._at_nodes(signals) - self.expected) / size
        self.effects = effects

        hotter = circuit._replace(resistance=circuit.resistance * 1.3)
        moved = self._at_nodes(hotter.read(hotter.solve(speed, demand))) - self.expected
        self.look_alikes = {"resistance": moved / size / 0.3}
        if self.load_signal == "current":  # which has no sign
            braking = np.tile(self.expected[: len(size) // 2], (2, 1))
            self.look_alikes["braking"] = np.log(braking / self.expected)
        for name, powers in _GAINS.items():
            gain = {signal: 1.05 ** powers.get(signal, 0) for signal in SIGNALS}
            load_gain = gain[self.load_signal] / (
                gain["speed"] if self.load_signal == "power" else 1
            )
            true = self.locate(self.speed / gain["speed"], self.load / load_gain)[1]
            moved = true * [gain[output] for output in self.outputs] - self.expected
            if name.split()[0] in ("turns", "speed", self.load_signal, *self.outputs):
                self.look_alikes[name] = _logarithm(moved / size) / np.log(1.05)

    def _at_nodes(self, signals: Signals, names: Sequence[str] = ()) -> np.ndarray:
        """Resample speeds × demands of signals at the nodes' loads, as a log would show those."""
        load = load_of(signals, self.load_signal, self.speeds[:, None])
        if self.load_signal == "current":
            load = load * np.sign(np.arange(_DEMANDS) - _DEMANDS // 2)
        wanted = np.concatenate([-self.loads, self.loads])
        steps = np.arange(_DEMANDS)
        rising = np.minimum.accumulate(load[:, ::-1], axis=1)[:, ::-1]
        found = [np.interp(wanted, row, steps + at * _DEMANDS) for at, row in enumerate(rising)]
        place = np.reshape(found, (_SPEEDS, 2, _LOADS)).transpose(1, 0, 2).ravel()
        cell = np.minimum(place.astype(int), load.size - 2)
        table = np.column_stack([signals[name].ravel() for name in names or self.outputs])
        return table[cell] + (table[cell + 1] - table[cell]) * (place - cell)[:, None]

    def _learn(self, healthy: Signals, speed: np.ndarray, load: np.ndarray) -> None:
        """Correct the circuit's readings by the healthy rows, and measure what is still missed."""
        node, missed = self.departure(healthy)
        smoother, nodes = Smoother(places(speed, load)), places(self.speed, self.load)
        middle = smoother.by_point(missed, "median")[smoother.point]
        usual = 1.48 * smoother.by_point(abs(missed - middle), "median")[smoother.point]
        missed = np.where(abs(missed - middle) > _OUTLIER * usual + 0.05, middle, missed)
        self.usual = {n: np.median(healthy[n]) for n in (MAGNETS, WINDING) if n in healthy}
        magnets, winding = np.nan_to_num(self.warmer(healthy))[..., None]
        missed -= self.look_alikes["resistance"][node] * COPPER_PER_KELVIN * winding
        # Kinds of drive answer warm magnets differently, and the healthy rows show which this is.
        per_kelvin = self.effects[:, SMALL, node] / LOSSES[SMALL] * MAGNET_PER_KELVIN
        missed = min(missed - per_kelvin * magnets, key=lambda left: left.var(axis=0).sum())
        fits = [smoother.fit(column, nodes) for column in missed.T]
        correction, held_out = (np.column_stack(part) for part in zip(*fits, strict=True))
        size = self._sizes(self.expected, self.speed, self.load)
        error = np.sqrt((correction[node] ** 2).mean(axis=0)).max()
        # No held-out row can show the blind band's place, or a voltage limit just beyond the rows.
        unseen = _BLIND * error * self.weakened * np.equal(self.outputs, "current")
        if "voltage" in healthy:
            voltage = self.expected[:, [self.outputs.index("voltage")]]
            unseen = np.hypot(unseen, np.maximum(voltage / healthy["voltage"].max() - 1, 0) / 2)
        self.expected = self.expected + size * correction
        self.scatter = smoother.scatter(held_out, nodes)
        diagonal = np.arange(len(self.outputs))
        self.scatter[:, diagonal, diagonal] = (
            1.05 * self.scatter[:, diagonal, diagonal] + LEAST_SCATTER**2 + unseen**2
        )

    def warmer(self, signals: Signals) -> np.ndarray:
        """Return by how many kelvin the magnets and the winding pass the healthy rows', or NaN."""
        unknown = np.full(len(signals["speed"]), np.nan)
        sensors = (MAGNETS, WINDING)
        return np.array([signals.get(n, unknown) - self.usual.get(n, np.nan) for n in sensors])


# How well each loss of flux, and each look-alike, accounts for a row.
#
# For a departure r from healthy and an effect e(δ), the misfit is χ² = (r − e)ᵀ C⁻¹ (r − e), where
# C is the healthy rows' held-out covariance. The estimate is the δ of least misfit over every kind
# of drive, and its interval holds each δ that comes within `INTERVAL` of that.


def _weigh(
    responses: ResponseMap,
    node: np.ndarray,
    departure: np.ndarray,
    reversible: np.ndarray,
    winding: np.ndarray,
    effect_error: float,
) -> dict[str, np.ndarray]:
    """Return each row's losses and misfits, as `Evidence` names them.

    `reversible` is the loss that each row's temperature accounts for. `winding` is the standard
    deviation of the resistance at each node, and `effect_error` that of the effects, as
    fractions.
    """
    used, at = np.unique(node, return_inverse=True)
    heating = responses.look_alikes["resistance"][used] * winding[used, None]
    scatter = responses.scatter[used] + heating[:, :, None] * heating[:, None]
    variance, axes = np.linalg.eigh(scatter)

    def turned(effects: np.ndarray) -> np.ndarray:
        """Put … × nodes × outputs on the scatter's own axes, as axes × … × rows."""
        return np.einsum("...nc,nca->a...n", effects[..., used, :], axes).astype("f4").take(at, -1)

    curves = turned(responses.effects.swapaxes(0, 1))
    warm = curves[:, SMALL] * (reversible / LOSSES[SMALL]).astype("f4")
    seen, gained = (
        np.einsum("nc,nca->an", values, axes[at]).astype("f4", order="C")[:, None] - warm
        for values in (np.clip(departure, -1e3, 1e3), _logarithm(departure))
    )
    weight = (variance[at].T + effect_error**2 * (seen**2).sum(axis=0).min(axis=0)) ** -0.5
    weight = weight.astype("f4", order="C")[:, None]
    null = ((seen * weight) ** 2).sum(axis=0)
    found = _losses(seen * weight, curves * weight[:, None], null.min(axis=0), responses.unlikely)
    gained = (gained * weight)[:, null.argmin(axis=0), np.arange(len(at))]
    look_alikes = turned(np.array(list(responses.look_alikes.values()))) * weight
    return found | weigh_look_alikes(
        gained, dict(zip(responses.look_alikes, look_alikes.swapaxes(0, 1), strict=True))
    )


def _logarithm(change: np.ndarray) -> np.ndarray:
    """Return relative changes as logarithms, in which a gain of any size is a straight line."""
    return np.log1p(np.clip(change, -0.99, 1e3))


def _losses(
    seen: np.ndarray, effects: np.ndarray, null: np.ndarray, unlikely: np.ndarray
) -> dict[str, np.ndarray]:
    """Project onto each straight piece of each drive's curve of effects."""
    left, step = seen[:, None] - effects[:, :-1], np.diff(effects, axis=1)
    length = np.einsum("akdn,akdn->kdn", step, step) + 1e-9
    along = np.einsum("akdn,akdn->kdn", left, step) / length
    across = np.einsum("akdn,akdn->kdn", left, left) - length * along**2
    across[unlikely] += np.where(null < UNEXPLAINED, 1e3, 0).astype("f4")
    share = np.clip(along, 0, 1)
    misfit = across + length * (along - share) ** 2
    start, width = (v.astype("f4")[:, None, None] for v in (LOSSES[:-1], np.diff(LOSSES)))
    loss = start + width * share
    # Of two losses that fit alike, the smaller is the estimate.
    ranked = (misfit + 10 * abs(loss)).reshape(-1, len(null))
    best = np.where(ranked == ranked.min(axis=0), loss.reshape(ranked.shape), 1).min(axis=0)
    least = misfit.min(axis=(0, 1))
    half = np.sqrt(np.maximum(least + INTERVAL - across, 0) / length)
    out = (misfit > least + INTERVAL) * np.float32(9)
    low = (start + width * np.maximum(along - half, 0) + out).min(axis=(0, 1))
    high = (start + width * np.minimum(along + half, 1) - out).max(axis=(0, 1))
    # How far from healthy the faintest loss of 10 to 30 % lies, whatever this row reads.
    plain = slice(*np.searchsorted(LOSSES, [0.1, _USUAL_LOSS]))
    nearest = -np.einsum("akdn,akdn->kdn", effects[:, plain], step[:, plain]) / length[plain]
    faintest = effects[:, plain] + np.clip(nearest, 0, 1) * step[:, plain]
    visibility = (faintest**2).sum(axis=0)[~unlikely[plain]].min(axis=0)
    return {
        "loss": best,
        "low": low,
        "high": high,
        "misfit": least,
        "null": null,
        "visibility": visibility,
    }


@dataclass(eq=False)
class FluxModel:
    """Healthy rows, the circuit fitted to them, and the scale of each signal.

    `scales` is negative for a signal whose sign is the opposite of the motor convention.
    """

    scales: dict[str, float]
    healthy: dict[str, np.ndarray]  # the healthy rows, per unit and turning forwards
    circuit: Circuit
    shaft_power: bool
    effect_error: float  # the circuit's error in a fault's effect, as a fraction of that effect
    _responses: dict[tuple[Any, ...], ResponseMap] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def fit(cls, scales: dict[str, float], healthy: dict[str, np.ndarray]) -> tuple[Self, float]:
        """Learn from a healthy motor's steady rows. Also return the typical relative error."""
        points = _points(healthy)
        watts, shaft_power = 1.0, False
        if {"power", "torque"} <= healthy.keys():
            ratio = points["power"] / points["torque"] / points["speed"]
            watts = abs(scales["torque"] * scales["speed"] / scales["power"]) * np.pi / 30
            if not 0.5 < ratio.median() / watts < 2.5:  # one of the three is not in SI units
                watts = float(ratio.quantile(0.1))
            shaft_power = bool((ratio / watts - 1).abs().quantile(0.8) < 0.02)
        circuit, error = identify({n: points[n].to_numpy() for n in points}, watts, shaft_power)
        effect_error = (
            _EFFECT_ERROR + _SALIENT_ERROR * circuit.salient + 2 * error + 0.1 / len(points)
        )
        return cls(scales, healthy, circuit, shaft_power, effect_error), error

    def responses(self, names: tuple[str, ...], torque: str) -> ResponseMap:
        """Return the responses for rows that have these signals."""
        if (key := (names, torque)) not in self._responses:
            healthy = {name: self.healthy[name] for name in names}
            self._responses[key] = ResponseMap(self.circuit, healthy, torque, self.shaft_power)
        return self._responses[key]

    def healthy_table(self) -> pd.DataFrame:
        """Return the healthy rows in their own units, turning forwards."""
        return pd.DataFrame(self.healthy) * pd.Series(self.scales)

    def imitate(self, loss: float, torque: str) -> np.ndarray:
        """Return the healthy `rows` as they would read after a loss, for each kind of drive."""
        responses = self.responses(tuple(self.healthy), torque)
        node = responses.departure(self.healthy)[0]
        rows = pd.DataFrame(self.healthy).filter(SIGNALS)
        drives = zip(
            responses.drives, responses.effects[:, np.searchsorted(LOSSES, loss)], strict=True
        )
        gains = [1 + effect[node] for drive, effect in drives if drive.control == "nameplate"]
        return np.array([rows.assign(**rows[responses.outputs] * gain) for gain in gains])

    def plain_loss(self, signals: Signals, torque: str) -> np.ndarray:
        """Return each row's loss by plain least squares, for the kind of drive that fits best.

        Unlike `weigh`, it sees a gain of flux, and a loss that was among the fitted rows. It is NaN
        outside the fit, and where a loss moves the signals by less than half its own size.
        """
        responses = self.responses(tuple(signals), torque)
        node, departure = responses.departure(signals)
        effects = responses.effects[:, SMALL, node] / LOSSES[SMALL]
        strength = (effects**2).sum(axis=2) + 1e-9
        losses = (effects * departure).sum(axis=2) / strength
        drive = abs(departure - losses[..., None] * effects).sum(axis=(1, 2)).argmin()
        inside = responses.inside[node]
        if not responses.drives[drive].measured_torque:  # then a loss inflates the load
            load = responses.load[node] * (1 - np.clip(losses[drive], -0.5, 0.5))
            inside |= responses.inside[responses.locate(signals["speed"], load)[0]]
        warm = MAGNET_PER_KELVIN * np.nan_to_num(responses.warmer(signals)[0])
        return np.where(inside & (strength[drive] > 0.5**2), losses[drive] - warm, np.nan)

    def weigh(self, signals: Signals, left_out: np.ndarray, torque: str) -> Evidence:
        """Return the evidence in per-unit rows that have all these signals.

        `left_out` is from `rows.left_out_of`.
        """
        responses = self.responses(tuple(signals), torque)
        speed = np.maximum(signals["speed"], LEAST_SPEED / 2)
        load = load_of(signals, responses.load_signal, speed)
        node, departure = responses.departure({**signals, "speed": speed})
        warmer = responses.warmer(signals)
        magnets, copper = np.nan_to_num(warmer)
        departure -= responses.look_alikes["resistance"][node] * COPPER_PER_KELVIN * copper[:, None]
        winding = np.where(responses.load > 0, _WINDING["motoring"], _WINDING["braking"])
        if WINDING in signals:
            winding[:] = _WINDING["known"]
        reversible = MAGNET_PER_KELVIN * magnets
        found = _weigh(responses, node, departure, reversible, winding, self.effect_error)
        if (again := found["misfit"] > UNEXPLAINED / 2).any():
            winding[:] = _WINDING["second try"]
            rows = node[again], departure[again], reversible[again]
            for name, values in _weigh(responses, *rows, winding, self.effect_error).items():
                found[name][..., again] = values
        for name, side in (("low", -1), ("high", 1)):
            reach = np.hypot(found[name] - found["loss"], 2 * MAGNET_PER_KELVIN_ERROR * magnets)
            found[name] = found["loss"] + side * reach
        # Flux loss raises the current and a torque estimate, so it is the true load that counts.
        inside = responses.inside[node]
        heavy = ~inside & (found["low"] > 0)
        unloaded = responses.locate(speed[heavy], (load * (1 - found["high"]))[heavy])[0]
        inside[heavy] = responses.inside[unloaded]
        inside &= abs(load) < responses.loads[-1]
        tests = [left_out != KEPT, ~responses.fitted[node], ~inside]
        left_out = np.select(tests, [left_out, BRAKING, OUTSIDE], KEPT)
        return Evidence(left_out, **found, magnets_warmer=warmer[0], winding_warmer=warmer[1])


def _points(healthy: dict[str, np.ndarray]) -> pd.DataFrame:
    """Average the rows of each operating point, passing over any that stray far from the rest."""
    load = load_of(healthy, load_signal_of(healthy), healthy["speed"])
    rows = pd.DataFrame(healthy).filter(SIGNALS)
    point = pd.Series(group_points(places(healthy["speed"], load), most=120)[1])
    typical = ((rows / rows.groupby(point).transform("median") - 1).abs() < 0.3).all(axis=1)
    return rows[typical | ~typical.groupby(point).transform("any")].groupby(point).mean()
