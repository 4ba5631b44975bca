"""Estimates of wear from the clock and from the sensors, and their blend.

Wear is in units of the mean reading. Estimates are blended as log(1 + wear), since their errors
grow with wear. Every weight and interval comes from the errors on tools that were held out.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

# These powers of the age stand for running in, steady wear and the final rise.
POWERS = np.array([0.5, 1.0, 3.0])
# Before fitting, the powers have these shares of the mean wear at the mean age.
START = np.log([0.4, 0.4, 0.1])
# Pulls towards START and towards no effect of a condition, each against one reading's error.
# These, and the other constants marked as tuned, were chosen on the sets in docs/validation.md.
SHAPE_PULL, PACE_PULL = 0.02, 0.1
# One tool's pace of wear is held within these multiples of the usual pace.
PACE_RANGE = (1 / 3, 3)

# These are ridge penalties for each row, on inputs whose variances add up to 1.
PENALTIES = np.geomspace(1e-3, 0.3, 6)
MOST_INPUTS = 100  # A regression's cost grows as the cube of its inputs.
# A condition counts as this share of all the features. The value was tuned.
CONDITION_VARIANCE = 0.2
REACH = 1.0  # An input is followed this many fitted ranges beyond its fitted range.
FILLED = 0.8  # A row or a column with under this share of its cells is not used.

SHARPNESS = 2  # A member counts by its inverse squared error, to this power. The value was tuned.
# Standard deviations between the sensors and the curve past which the sensors take over. To clear
# a tool that the clock calls worn needs the stronger evidence.
FAST_GATE, SLOW_GATE = 2, 4
# The trend is a line through the latest eighth of a tool's cuts, up to this many.
CUTS_PER_SMOOTHED, MOST_SMOOTHED = 8, 64
# The interval's low end, the wear that one such cut in four is past, and the interval's high end.
QUANTILES = {"low": 0.05, "quartile": 0.75, "high": 0.95}
COVERAGE = QUANTILES["high"] - QUANTILES["low"]
CURVE_SKILL = 0.25  # A curve with less held-out skill gives no time left. The value was tuned.

# A curve holds to this many times the longest fitted life, as lives scatter by that much.
PAST_REACH = 1.25
CURVE = "wear curve"


class Inputs(NamedTuple):
    """What the members read: each cut's tool, age, and named `columns` with NaN for unknown."""

    tool: np.ndarray
    age: np.ndarray
    columns: dict[str, np.ndarray]

    def take(self, names: list[str]) -> np.ndarray:
        """Return these columns, as cuts × names."""
        return np.array([self.columns[name] for name in names]).reshape(-1, len(self.tool)).T


@dataclass(frozen=True)
class Curve:
    """wear = a √u + b u + c u³, where u = Σ exp(β · conditions) Δage / `unit`.

    With logarithms of speed, feed and depth as conditions, that is the extended Taylor law.
    Past `reach`, the largest u fitted on, the curve goes straight on.
    """

    conditions: list[str]
    shape: np.ndarray  # the logarithms of a, b and c
    pace: np.ndarray  # β
    unit: float
    reach: float = np.inf

    @classmethod
    def fit(cls, inputs: Inputs, conditions: list[str], wear: np.ndarray) -> "Curve":
        """Minimize the error of log(1 + wear) over the cuts whose wear is known."""
        from scipy.optimize import leastsq

        given = inputs.take(conditions)
        rows = np.isfinite(wear + inputs.age + given.sum(axis=1))
        unit, truth = float(inputs.age[rows].mean()), np.log1p(wear[rows])
        start = np.r_[START, np.zeros(len(conditions))]
        pull = np.r_[np.full(3, SHAPE_PULL), np.full(len(conditions), PACE_PULL)]

        accumulated = _accumulator(inputs, np.isfinite(given.sum(axis=1)))

        def used(values: np.ndarray) -> np.ndarray:
            return accumulated(np.exp(given @ values[3:]) / unit)[rows]

        def residuals(values: np.ndarray) -> np.ndarray:
            fitted = used(values)[:, None] ** POWERS @ np.exp(values[:3])
            return np.concatenate([np.log1p(fitted) - truth, pull * (values - start)])

        with np.errstate(over="ignore", invalid="ignore"):  # in a trial step that is then refused
            values = leastsq(residuals, start, ftol=1e-4, full_output=True)[0]
        return cls(conditions, values[:3], values[3:], unit, float(used(values).max()))

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Return log(1 + wear) of a usual tool."""
        rates = self.rates(inputs)
        return np.log1p(self._wear_at(_accumulator(inputs, np.isfinite(rates))(rates)))

    def rates(self, inputs: Inputs) -> np.ndarray:
        """Return how fast u grows with age, under each cut's conditions."""
        return np.exp(inputs.take(self.conditions) @ self.pace) / self.unit

    def used_at(self, estimate: np.ndarray | float) -> np.ndarray:
        """Return the u at which a usual tool reaches this log(1 + wear)."""
        grid = self.reach * np.r_[0, np.geomspace(1e-4, 1e3, 2000)]
        return np.asarray(np.interp(np.expm1(estimate), self._wear_at(grid), grid))

    def _wear_at(self, used: np.ndarray) -> np.ndarray:
        within = np.minimum(used, self.reach)
        slope = np.exp(self.shape) @ (POWERS * self.reach ** (POWERS - 1))
        return within[:, None] ** POWERS @ np.exp(self.shape) + slope * (used - within)


def _accumulator(inputs: Inputs, paced: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from rates to Σ rate × Δage, over each tool's `paced` cuts so far."""
    known = np.flatnonzero(np.isfinite(inputs.age) & paced)
    age, starts = inputs.age[known], np.diff(inputs.tool[known], prepend=-1) != 0
    aged = np.where(starts, age, np.diff(age, prepend=0))
    first = np.flatnonzero(starts)[np.cumsum(starts) - 1]

    def accumulated(rates: np.ndarray) -> np.ndarray:
        steps = aged * rates[known]
        sums, totals = steps.cumsum(), np.full(len(rates), np.nan)
        totals[known] = sums - (sums - steps)[first]
        return np.maximum(totals, 0)

    return accumulated


@dataclass(frozen=True)
class Ridge:
    """A linear estimate of wear, or of log(1 + wear), from inputs held from `low` to `high`."""

    source: str  # where the estimate comes from, in words
    names: list[str]
    weights: np.ndarray
    offset: float
    low: np.ndarray
    high: np.ndarray
    usual: np.ndarray  # stands in for a minor input that is missing
    logarithmic: bool = True

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Return log(1 + wear), with NaN where inputs that matter are unknown."""
        given = inputs.take(self.names)
        sway = np.abs(self.weights) * (self.high - self.low)
        enough = np.isfinite(given) @ sway > (1 + FILLED) / 2 * sway.sum()
        given = np.where(np.isnan(given), self.usual, given.clip(self.low, self.high))
        linear = np.where(enough, np.maximum(given @ self.weights + self.offset, 0), np.nan)
        return linear if self.logarithmic else np.log1p(linear)


class Regression(NamedTuple):
    """A ridge to be fitted: the features that it reads, and the conditions beside them."""

    source: str
    features: list[str]
    conditions: list[str]

    def fit(
        self, inputs: Inputs, wear: np.ndarray, folds: np.ndarray
    ) -> tuple[Ridge, np.ndarray] | None:
        """Return the best ridge and its held-out estimates, or None if under two folds have data.

        Each fold's estimates come from the penalty and target that did best on the other folds.
        """
        names, count = self.features + self.conditions, len(self.features)
        given = inputs.take(names)
        complete = np.isfinite(given[:, :count]).mean(axis=1) >= FILLED
        complete &= np.isfinite(given[:, count:]).all(axis=1)
        rows = complete & np.isfinite(wear)
        if len(np.unique(folds[rows])) < 2:
            return None
        usual = pd.DataFrame(given[rows]).mean().fillna(0).to_numpy()
        given = np.where(np.isnan(given), usual, given)
        logarithmic = np.repeat([False, True], len(PENALTIES))
        held = np.full((len(wear), len(logarithmic)), np.nan)
        for fold in np.unique(folds[complete]):
            rest, out = rows & (folds != fold), complete & (folds == fold)
            weights, offsets = _ridges(given[rest], wear[rest], count)
            held[out] = np.maximum(given[out].clip(*_reach(given[rest])) @ weights + offsets, 0)
        held = np.where(logarithmic, held, np.log1p(held))
        errors = np.nan_to_num(_wear(held) - wear[:, None]) ** 2
        by_fold = (folds == np.arange(folds.max() + 1)[:, None]) @ errors
        chosen, best = (errors.sum(axis=0) - by_fold).argmin(axis=1), errors.sum(axis=0).argmin()
        weights, offsets = _ridges(given[rows], wear[rows], count)
        ridge = Ridge(
            self.source, names, weights[:, best].copy(), float(offsets[best]), *_reach(given[rows]),
            usual, bool(logarithmic[best]),
        )  # fmt: skip
        return ridge, held[np.arange(len(wear)), chosen[folds]]


def _ridges(given: np.ndarray, wear: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and offsets at each penalty, for wear and then for log(1 + wear).

    Each of the first `count` columns gets a variance in proportion to its t statistic against
    wear, so that the penalty falls on the features that say little.
    """
    from scipy.linalg import eigh

    targets = np.column_stack([wear, np.log1p(wear)])
    mean, sd = given.mean(axis=0), np.where(np.ptp(given, axis=0) > 0, given.std(axis=0), np.inf)
    scores = (given - mean) / sd
    moments = scores.T @ (targets - targets.mean(axis=0)) / len(wear)
    explained = moments[:count, 0] ** 2 / (wear.var() + 1e-12)
    strength = np.sqrt(explained / (1.001 - explained)) + 1e-12
    size = np.sqrt(np.r_[strength / strength.sum(), np.full(len(sd) - count, CONDITION_VARIANCE)])
    kept = np.argsort(-size)[:MOST_INPUTS]
    scores = scores[:, kept] * size[kept]
    variances, axes = eigh(scores.T @ scores / len(wear), driver="evd", check_finite=False)
    along = axes.T @ (moments * size[:, None])[kept]
    shrunk = along[:, :, None] / (variances[:, None, None] + PENALTIES)
    weights = np.zeros((len(sd), 2 * len(PENALTIES)))
    weights[kept] = axes @ shrunk.reshape(len(kept), -1) * (size / sd)[kept, None]
    return weights, np.repeat(targets.mean(axis=0), len(PENALTIES)) - mean @ weights


def _reach(given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = given.min(axis=0), given.max(axis=0)
    return low - REACH * (high - low), high + REACH * (high - low)


class Blend(NamedTuple):
    """A weighted mean of the curves, another of the ridges, and the weighing of those two."""

    shares: np.ndarray  # members × 2
    trust: float  # the sensors' weight against the curve's
    apart: float  # the root mean square of the distance between the two
    centre: float
    gain: float  # undoes the pull of noisy estimates towards the centre, which reads worn tools low

    @classmethod
    def fit(cls, held: np.ndarray, truth: np.ndarray, votes: np.ndarray) -> "Blend":
        """Fit on cuts × members, with NaN where a member has no estimate.

        `votes` are the members' `shares` before their errors are counted.
        """
        shares = _merits(held, truth)[:, None] * votes
        curve, sensors = _means(held, shares)
        apart = np.sqrt(np.mean((sensors - curve) ** 2)) + 1e-9
        merits = _merits(np.column_stack([curve, sensors]), truth)
        trust = float(merits[1] / merits.sum())
        centre = float(truth.mean())
        mixed = curve + trust * (sensors - curve) - centre
        gain = max(mixed @ (truth - centre) / (mixed @ mixed + 1e-9), 1)
        return cls(shares, trust, apart, centre, gain)

    def __call__(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the estimates, and the sensors' pull on them where those are far from the curve.

        The sensors then take over, since no clock foresees a tool's own pace or a chipped edge.
        """
        curve, sensors = _means(members, self.shares)
        ahead = sensors - curve
        estimate = self.centre + self.gain * (curve + self.trust * ahead - self.centre)
        apart = np.abs(ahead) / self.apart + 1e-12
        fast, slow = (
            (1 - np.minimum(gate / apart, 1) ** 2) * (sensors - estimate)
            for gate in (FAST_GATE, SLOW_GATE)
        )
        return np.maximum(estimate + np.where(ahead > 0, fast, slow), 0), fast


def _merits(held: np.ndarray, truth: np.ndarray) -> np.ndarray:
    errors = (held - truth[:, None]) ** 2
    return (np.isfinite(errors).sum(axis=0) / (np.nansum(errors, axis=0) + 1e-9)) ** SHARPNESS


def _means(members: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the curves' mean and the ridges'. Each stands in where the other is absent."""
    total = np.isfinite(members) @ shares
    means = np.nan_to_num(members) @ shares / np.where(total > 0, total, np.nan)
    curve, sensors = np.where(total > 0, means, means[:, ::-1]).T
    return curve, sensors


class Trend:
    """One tool's wear and life left from its estimates so far, in bounded memory.

    Wear does not heal, so the trend never falls below a level that two successive cuts reached.
    One cut alone sets no floor, or a knock would condemn the tool for life.
    """

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=MOST_SMOOTHED)
        self._count = 0
        self._previous = self._floor = 0.0
        self._least_left, self._wear_then = np.inf, 0.0

    def add(self, estimate: float) -> float:
        """Take the next cut's estimate, and return the trend at that cut."""
        self._recent.append(estimate)
        self._count += 1
        span = min(max(self._count // CUTS_PER_SMOOTHED, 1), MOST_SMOOTHED)
        latest = np.array(self._recent)[-span:]
        line_end = latest @ (6 * np.arange(span) + 4 - 2 * span) / (span * (span + 1))
        confirmed = min(line_end, self._previous, *latest[-2:])
        self._floor, self._previous = max(self._floor, confirmed), line_end
        return max(line_end, self._floor)

    def count_down(self, left: float, estimate: float, high: float) -> float:
        """Return the life left, which rises only if this cut's `high` end refutes another cut."""
        if left < self._least_left or high < self._wear_then:
            self._least_left, self._wear_then = left, estimate
        return self._least_left


class Calibration(NamedTuple):
    """A blend, and what it did on held-out tools."""

    blend: Blend
    spread: np.ndarray  # the mean error is spread[0] + spread[1] × the estimate
    quantiles: np.ndarray  # the quantiles of truth - estimate, in units of that mean error
    correlation: float  # the estimates' correlation with the readings


@dataclass(frozen=True)
class Ensemble:
    """The fitted members, with their estimates for the fitted cuts while those were held out."""

    curves: list[Curve]
    ridges: list[Ridge]
    held_out: np.ndarray  # cuts × members: the curves, then the ridges
    truth: np.ndarray
    tool: np.ndarray
    folds: np.ndarray

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        paces: list[list[str]],
        regressions: list[Regression],
        wear: np.ndarray,
        folds: np.ndarray,
    ) -> "Ensemble":
        """Fit a curve for each set of conditions in `paces`, and each regression.

        Members that have readings in under two folds are left out.
        """
        curves, ridges, held = [], [], []
        for conditions in paces:
            timed = np.isfinite(wear + inputs.take(conditions).sum(axis=1)) & (inputs.age > 0)
            if len(np.unique(folds[timed])) > 1:
                curves.append(Curve.fit(inputs, conditions, wear))
                held.append(np.empty(len(wear)))
                for fold in np.unique(folds):
                    rest = Curve.fit(inputs, conditions, np.where(folds == fold, np.nan, wear))
                    held[-1][folds == fold] = rest.predict(inputs)[folds == fold]
        for regression in regressions:
            if found := regression.fit(inputs, wear, folds):
                ridges.append(found[0])
                held.append(found[1])
        held_out = np.array(held).reshape(-1, len(wear)).T.copy()
        return cls(curves, ridges, held_out, np.log1p(wear), inputs.tool, folds)

    def estimate(self, inputs: Inputs) -> pd.DataFrame:
        """Return each cut's `estimate`, the distance from it to each of `QUANTILES`, its members'
        held-out `correlation`, the weightiest (`basis`), and whether any ridge `sensed` it."""
        members: list[Curve | Ridge] = [*self.curves, *self.ridges]
        by_member = np.column_stack([member.predict(inputs) for member in members])
        numbers = np.full((len(by_member), 2 + len(QUANTILES)), np.nan)
        basis = np.full(len(by_member), "", object)
        sources = [CURVE] * len(self.curves) + [ridge.source for ridge in self.ridges]
        patterns, which = np.unique(np.isfinite(by_member), axis=0, return_inverse=True)
        for number, present in enumerate(patterns):
            if not present.any():
                continue
            rows = which == number
            blend, spread, quantiles, correlation = self._calibrated(present)
            estimate, disagreement = blend(by_member[rows])
            margins = np.outer(spread[0] + spread[1] * estimate, quantiles)
            # However well the clock did on the fitted tools, it cannot rule out what sensors show.
            shown = _means(by_member[rows], blend.shares)[1] - estimate
            margins[:, 0] = np.minimum(margins[:, 0] - np.abs(disagreement), shown)
            margins[:, -1] = np.maximum(margins[:, -1] + np.maximum(disagreement, 0), shown)
            numbers[rows] = np.column_stack(
                [estimate, margins, np.full(len(disagreement), correlation)]
            )
            clocked = present[: len(self.curves)].any() and blend.trust < 0.5
            sensor = sources[blend.shares[:, 1].argmax()]
            basis[rows] = np.where(clocked & (disagreement <= 0), CURVE, sensor)
        found = pd.DataFrame(numbers, columns=["estimate", *QUANTILES, "correlation"])
        return found.assign(
            basis=basis, sensed=np.isfinite(by_member[:, len(self.curves) :]).any(1)
        )

    def is_timed(self, inputs: Inputs) -> np.ndarray:
        """Return whether a curve with skill was fitted on tools as old as each cut's."""
        timed = np.zeros(len(inputs.tool), bool)
        for curve, _ in self._skilled_curves():
            timed |= curve.used_at(curve.predict(inputs)) <= PAST_REACH * curve.reach
        return timed

    def life_left(
        self, inputs: Inputs, estimates: np.ndarray, limit: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the u that takes each cut to `limit`, and the rate at which its age adds to u.

        `estimates` has three columns, the estimate and its high and low ends, and so has the u.
        The tool's own pace so far counts for more as it nears the limit, and tells nothing when
        new. The ends also allow for as much error in the pace as held-out tools showed.
        """
        left, rates = np.full(estimates.shape, np.nan), np.full(len(estimates), np.nan)
        for curve, held in self._skilled_curves():  # the best that has a cut's inputs comes last
            usual, now = curve.used_at(curve.predict(inputs)), curve.used_at(estimates)
            end = curve.used_at(limit)
            pace = np.clip(now[:, 0] / (usual + 1e-12), *PACE_RANGE)
            pace **= np.sqrt(np.minimum(now[:, 0] / end, 1))
            worn = np.isfinite(held) & (self.truth >= np.nanmedian(self.truth))
            paces = curve.used_at(self.truth[worn]) / (curve.used_at(held[worn]) + 1e-12)
            off = np.exp(_quantile(np.abs(np.log(paces.clip(*PACE_RANGE))), COVERAGE))
            known = np.isfinite(usual)
            left[known] = (np.maximum(end - now, 0) / np.outer(pace, [1, off, 1 / off]))[known]
            rates[known] = curve.rates(inputs)[known]
        return left, rates

    def _skilled_curves(self) -> list[tuple[Curve, np.ndarray]]:
        """Return each curve that followed held-out wear with its estimates there, the best last."""
        held = self.held_out.T[: len(self.curves)]
        skills = [_skill(estimates, self.truth) for estimates in held]
        return [(self.curves[n], held[n]) for n in np.argsort(skills) if skills[n] >= CURVE_SKILL]

    @cached_property
    def _calibrations(self) -> dict[bytes, Calibration]:
        return {}

    def _calibrated(self, present: np.ndarray) -> Calibration:
        """Blend these members, and try the blend on tools that its weights have not met."""
        if present.tobytes() in self._calibrations:
            return self._calibrations[present.tobytes()]
        held = np.where(present, self.held_out, np.nan)
        rows = np.isfinite(held).any(axis=1)
        held, truth, folds = held[rows], self.truth[rows], self.folds[rows]
        # A ridge has a vote for each input, or many single channels would outvote their sum.
        votes = np.array([(1, 0)] * len(self.curves) + [(0, len(r.names)) for r in self.ridges])
        read, tried = np.isfinite(truth), np.empty(len(held))
        for fold in np.unique(folds):
            others = read & (folds != fold)
            blend = Blend.fit(held[others], truth[others], votes)
            tried[folds == fold] = blend(held[folds == fold])[0]
        trends: defaultdict[int, Trend] = defaultdict(Trend)
        tried = np.array([trends[t].add(z) for t, z in zip(self.tool[rows], tried, strict=True)])
        tried, errors = tried[read], (truth - tried)[read]
        # A line through the errors' sizes, which neither falls nor starts below half their mean.
        size = np.abs(errors).mean() + 1e-9
        slope = np.mean((tried - tried.mean()) * np.abs(errors)) / (tried.var() + 1e-9)
        slope = np.clip(slope, 0, size / 2 / (tried.mean() + 1e-9))
        spread = np.array([size - slope * tried.mean(), slope])
        scaled = errors / (spread[0] + spread[1] * tried)
        # Errors to one side on these tools may fall to the other on the next.
        either = _quantile(np.abs(scaled), COVERAGE)
        low, quartile, high = (_quantile(scaled, share) for share in QUANTILES.values())
        quantiles = np.array([min(low, -either), max(quartile, 0), max(high, either)])
        # One tool's errors move together, so n tools are n draws, as in a prediction interval.
        quantiles[[0, -1]] *= np.sqrt(1 + 1 / len(np.unique(folds[read])))
        blend = Blend.fit(held[read], truth[read], votes)
        follows = np.cov(tried, truth[read])[0, 1] / (tried.std() * truth[read].std() + 1e-9)
        found = Calibration(blend, spread, quantiles, float(follows))
        return self._calibrations.setdefault(present.tobytes(), found)


def _wear(estimate: np.ndarray) -> np.ndarray:
    return np.expm1(np.minimum(estimate, 50))


def _quantile(values: np.ndarray, share: float) -> float:
    """Return the bound that a further value stays under this often, as in conformal prediction."""
    return float(np.quantile(values, share, method="weibull"))


def _skill(estimates: np.ndarray, truth: np.ndarray) -> float:
    """Return the share of a constant guess's error that these estimates remove."""
    both = np.isfinite(estimates + truth)
    guess = np.abs(truth[both] - np.median(truth[both])).sum()
    return float(1 - np.abs(estimates - truth)[both].sum() / guess) if guess else 0.0
