"""Flux loss from the signed d and q parts of current and voltage, at any load and on ramps.

    u_q =  ω ψ_d(i_d, i_q) + R i_q + the inverter's drop
    u_d = −ω ψ_q(i_d, i_q) + R i_d + the inverter's drop

With ψ_d and ψ_q as polynomials, both are linear in their unknowns, so Bayesian regression fits
them and knows where it extrapolates. The magnets' flux ψ is ψ_d at no current, and a loss of a
share x lowers u_q by x ω ψ. It never lowers u_d, as a bad sensor or another motor may.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from workbench.learning.folds import deal
from workbench.methods.demagnetization._evidence import (
    COPPER_PER_KELVIN,
    LEAST_SCATTER,
    MAGNET_PER_KELVIN,
    MAGNET_PER_KELVIN_ERROR,
    Evidence,
    weigh_look_alikes,
)
from workbench.methods.demagnetization.circuit import Signals
from workbench.methods.demagnetization.features import MAGNETS, PARTS, WINDING
from workbench.methods.demagnetization.rows import KEPT, LEAST_SPEED, MISSING, OUTSIDE, STANDSTILL

_FLUX, _RESISTANCE = 0, 1  # the places of these two among the terms of u_q
_CELL = 0.04  # Rows within this share of the top speed and current are one operating point.
_REPEATS = 2  # More rows than this at one point only repeat the equations' error there.
_FOLDS = 5
_CAUCHY = 2.385  # the width of Cauchy weights that is 95 % efficient on Gaussian scatter
# The term for the inverter's drop misses at least this share of the top voltage.
_LEAST_OFFSET = 0.003
_LEAST_SKEW = 0.1  # A logged speed may lag the voltages by this share of a window.
# These are standard deviations of R, as shares. An unseen warming of 40 K is two of the second.
_WINDING_ERROR = {"measured": 0.02, "unknown": 0.08}
# Weaker magnets saturate the iron less, so a loss x may enlarge u_d, by up to this share of x. In
# the Paderborn motor it is 0.4. The second value is the uncertainty of that, either way.
_RELIEF, _RELIEF_ERROR = 0.6, 0.1
_FARTHEST = 0.025  # A row is outside the fit if extrapolating makes a small loss this uncertain.


def _q_terms(rows: Signals, reaction: float) -> list[tuple[np.ndarray, float]]:
    """Return each term of u_q with the size that its weight may have, all per unit.

    The sizes are orders of magnitude, which decide only what the healthy rows cannot.
    """
    speed, i_d, i_q = rows["speed"], rows["i_d"], rows["i_q"]
    # Saturation is even in i_q, and smooth at zero.
    d, q = reaction * i_d, reaction * (np.sqrt(i_q * i_q + 0.04) - 0.2)
    wd, wq = speed * d, speed * q
    saturation = (wq, wd * d, wd * q, wq * q, wd * d * d, wd * d * q, wd * q * q, wq * q * q)
    return [
        (speed * (1 - MAGNET_PER_KELVIN * rows[MAGNETS]), 10),
        (i_q * (1 + COPPER_PER_KELVIN * rows[WINDING]), 0.1),
        (wd, 1),
        *((term, 0.15) for term in saturation),
        (speed * reaction * i_q, 0.05),  # an error in the rotor's angle turns u_d into u_q,
        (speed * speed * reaction * i_q, 0.05),  # and so does a delay
        (i_q / rows["size"], 0.01),  # the inverter's drop
        (np.ones_like(speed), 0.005),  # a sensor's offset
        (speed * rows[MAGNETS], 0.0003),  # other magnets than NdFeB
        (i_q * rows[WINDING], 0.0001),  # resistance outside the winding
    ]


def _d_terms(rows: Signals, reaction: float) -> list[tuple[np.ndarray, float]]:
    """Return the same for u_d."""
    speed, i_d, i_q = rows["speed"], rows["i_d"], rows["i_q"]
    d, q, linked = reaction * i_d, reaction * abs(i_q), speed * i_q
    saturation = (d, q, d * d, d * q, q * q, d * q * q, q * q * q)
    return [
        (linked, 3),
        (i_d * (1 + COPPER_PER_KELVIN * rows[WINDING]), 0.1),
        *((linked * reaction * term, 0.3) for term in saturation),
        *((term, 0.05) for term in (speed, speed * d, speed * speed, speed * speed * d)),
        (i_d / rows["size"], 0.01),
        (np.ones_like(speed), 0.005),
    ]


def _sources(rows: Signals) -> np.ndarray:
    """Return what scatter grows with, squared: nothing, speed, current, both, and a ramp."""
    speed, current = rows["speed"] ** 2, rows["size"] ** 2
    return np.array(
        [np.ones_like(speed), speed, current, speed * current, speed * rows["ramp"] ** 2]
    )


@dataclass(eq=False)
class Equation:
    """One voltage's weights, their covariance, and the variance from each of the `_sources`."""

    weights: np.ndarray
    covariance: np.ndarray
    scatter: np.ndarray

    @classmethod
    def fit(
        cls,
        terms: list[tuple[np.ndarray, float]],
        voltage: np.ndarray,
        sources: np.ndarray,
        share: np.ndarray,
        fold: np.ndarray,
    ) -> Self:
        """Fit robustly, with each row counting by its `share`.

        The scatter is that of each `fold` against a fit to the others, and is scaled so that 95 %
        of those rows lie within two standard deviations.
        """
        from scipy.optimize import nnls

        design, prior = (np.array(part) for part in zip(*terms, strict=True))

        def solve(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            covariance = np.linalg.inv(design * weight @ design.T + np.diag(prior**-2.0))
            return covariance @ (design * weight @ voltage), covariance

        least = np.array([_LEAST_OFFSET, LEAST_SCATTER, 0, 0, _LEAST_SKEW]) ** 2
        scatter, weight = np.full(len(sources), 0.01**2), share / 0.02**2
        for _ in range(12):
            missed = voltage - solve(weight)[0] @ design
            variance = scatter @ sources
            # Squares are capped at three standard deviations, so that outliers set no scatter.
            squares, trust = np.minimum(missed**2, 9 * variance), np.sqrt(share) / variance
            scatter = np.maximum(nnls((sources * trust).T, squares * trust)[0], least)
            weight = share / (scatter @ sources + (missed / _CAUCHY) ** 2)

        ratios = np.empty(len(voltage))
        for held in (fold == each for each in np.unique(fold)):
            part = cls(*solve(weight * ~held), scatter)
            expected, variance = part.predict(design[:, held])
            ratios[held] = (voltage[held] - expected) ** 2 / (variance + scatter @ sources[:, held])
        edge = np.quantile(ratios, 0.95, weights=share, method="inverted_cdf")
        weights, covariance = solve(weight)
        widening = max(float(edge) / 2**2, 1.0)
        return cls(weights, covariance * widening, scatter * widening)

    def predict(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the voltage for terms × rows, and its variance from the weights' uncertainty."""
        return self.weights @ design, np.einsum("tn,tn->n", self.covariance @ design, design)


@dataclass(eq=False)
class DqModel:
    """The two voltage equations of a healthy motor, per unit.

    `reaction` is the flux that the top current makes, as a share of the magnets', up to 1. It says
    how much saturation to expect. `usual` has the healthy rows' median temperatures.
    """

    d: Equation
    q: Equation
    reaction: float
    usual: dict[str, float]

    @classmethod
    def fit(cls, healthy: Signals) -> tuple[Self, float]:
        """Learn from a healthy motor's turning rows. Also return the typical relative error."""
        usual = {n: float(np.nanmedian(healthy[n])) for n in (MAGNETS, WINDING) if n in healthy}
        rows = _prepared(healthy, usual)[0]
        fast = rows["speed"] >= np.median(rows["speed"])
        d_flux, q_flux = (abs(rows[name] / rows["speed"])[fast] for name in ("u_q", "u_d"))
        reaction = min(float(np.quantile(q_flux, 0.95) / (np.quantile(d_flux, 0.95) + 1e-9)), 1.0)
        reaction = max(reaction, 0.2)
        cells = pd.DataFrame({name: rows[name] // _CELL for name in ("speed", "i_d", "i_q")})
        share = np.minimum(_REPEATS / cells.groupby(list(cells)).transform("size").to_numpy(), 1)
        # Whole speeds are held out or, where there are too few of those, stretches of the log.
        fold = deal(cells["speed"] if cells["speed"].nunique() > _FOLDS else len(share), _FOLDS)
        d, q = (
            Equation.fit(terms(rows, reaction), rows[name], _sources(rows), share, fold)
            for terms, name in ((_d_terms, "u_d"), (_q_terms, "u_q"))
        )
        model = cls(d, q, reaction, usual)
        return model, float(np.median(abs(model.weigh(healthy).loss[fast])))

    def weigh(self, signals: Signals) -> Evidence:
        """Return the evidence in per-unit rows."""
        rows, warmer = _prepared(signals, self.usual)
        flux, resistance = self.q.weights[[_FLUX, _RESISTANCE]]
        emf = rows["speed"] * flux
        d_terms, q_terms = (
            np.array([term for term, _ in terms(rows, self.reaction)])
            for terms in (_d_terms, _q_terms)
        )
        (u_d, d_uncertainty), (u_q, q_uncertainty) = (
            self.d.predict(d_terms),
            self.q.predict(q_terms),
        )
        loss = (u_q - rows["u_q"]) / emf

        ohmic = resistance * np.array([rows["i_d"], rows["i_q"]])
        measured = np.isfinite(warmer[WINDING]) & (signals.get(WINDING) != signals.get(MAGNETS))
        heating = ohmic * np.where(measured, _WINDING_ERROR["measured"], _WINDING_ERROR["unknown"])
        sources = _sources(rows)
        d_variance = d_uncertainty + self.d.scatter @ sources + heating[0] ** 2
        d_variance += (_RELIEF_ERROR * loss * u_d) ** 2
        q_variance = q_uncertainty + self.q.scatter @ sources + heating[1] ** 2
        q_variance += (MAGNET_PER_KELVIN_ERROR * rows[MAGNETS] * emf) ** 2
        reach = 2 * np.sqrt(q_variance / emf**2 + loss**2 * self.q.covariance[0, 0] / flux**2)

        weight = np.array([d_variance, q_variance]) ** -0.5
        healthy, magnets = np.array([u_d, u_q]), np.array([0 * emf, emf])
        seen = (np.array([rows["u_d"], rows["u_q"]]) - healthy) * weight
        enlarged = seen[0] * np.sign(u_d)
        relief = np.clip(enlarged, 0, _RELIEF * np.maximum(loss, 0) * abs(u_d) * weight[0])
        effects = {
            "resistance": ohmic,
            # ψ goes with the turns, and R and L with their square.
            "turns": magnets + (2 - np.clip(loss, -1, 1)) * (healthy - magnets),
            "speed": ohmic - healthy,
            "current": magnets - healthy,
            "voltage": healthy,
        }
        missing = np.isnan([signals[name] for name in ("speed", *PARTS)]).any(axis=0)
        # Slow rows are poor for their scatter, and not for being far from the healthy rows.
        allowed = np.maximum(_FARTHEST, loss / 4) * emf
        far = q_uncertainty > np.maximum(allowed**2, self.q.scatter @ sources)
        tests = [missing, signals["speed"] < LEAST_SPEED, far]
        return Evidence(
            left_out=np.select(tests, [MISSING, STANDSTILL, OUTSIDE], KEPT),
            loss=loss,
            low=loss - reach,
            high=loss + reach,
            misfit=(enlarged - relief) ** 2,
            null=(enlarged - relief) ** 2 + seen[1] ** 2,
            visibility=(0.1 * emf * weight[1]) ** 2,
            magnets_warmer=warmer[MAGNETS],
            winding_warmer=warmer[WINDING],
            **weigh_look_alikes(seen, {name: effect * weight for name, effect in effects.items()}),
        )


def _prepared(signals: Signals, usual: dict[str, float]) -> tuple[Signals, Signals]:
    """Return finite rows for the terms, and how much warmer than usual each sensor reads."""
    names = ("speed", "ramp", *PARTS)
    rows = {name: np.nan_to_num(np.clip(signals[name], -100, 100)) for name in names}
    rows["speed"] = np.maximum(rows["speed"], LEAST_SPEED / 2)
    # The inverter's drop turns over within about 2 % of the top current.
    rows["size"] = np.sqrt(rows["i_d"] ** 2 + rows["i_q"] ** 2 + 0.02**2)
    unknown = np.full(len(rows["speed"]), np.nan)
    warmer = {n: signals[n] - usual[n] if n in usual else unknown for n in (MAGNETS, WINDING)}
    return rows | {name: np.nan_to_num(kelvin) for name, kelvin in warmer.items()}, warmer
