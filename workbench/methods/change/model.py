"""What a healthy machine reads at each operating point, and how far a row lies from that."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, listed
from workbench.io.tables import START, feature_columns
from workbench.learning.folds import deal
from workbench.methods._rows import numbers_of, stuck_after, trailing_means
from workbench.methods.change.features import Settings
from workbench.methods.demagnetization.paper import Changes, Detector
from workbench.places import Place
from workbench.verdicts import HEALTHY

__all__ = ["ChangeModel", "Normal", "fit", "places_of", "units_of"]

CONDITIONS = ("speed", "load")
# One operating point spans these shares of the speed, and of the highest load.
SAME_POINT = {"speed": 0.05, "load": 0.1}
FEWEST_ROWS, MOST_ROWS = 5, 50_000  # Of more, an even sample is learned from.
FOLDS = 5
LEAST_DB = 0.5  # A level repeats no better than this from one mounting of a sensor to the next.
LEAST_SHARE = 0.01  # A reading that never moved may move by this share.
# These four were chosen on the pump loop and the fan.
LOG_SMOOTHING = 10
# A log's reading drifts if it correlates by more than this from one row to the next.
DRIFTING = 0.5
DRIFT = 10  # Such a reading may later wander this many times as far as it did.
JUMP = 3  # A step from row to row is a change at this many times the largest healthy one.
MARGIN = 1.2  # Later rows lie this much further out than held-out ones of the same sitting.


@dataclass(eq=False)
class Normal:
    """One point of one machine when it was healthy."""

    place: Place
    points: np.ndarray  # the operating points that were seen, in the steps of `_conditions`
    usual: np.ndarray  # each column's level at each operating point
    slopes: np.ndarray  # how each column's level moves with the conditions
    scatter: np.ndarray  # each column's standard deviation about its usual level
    growth: np.ndarray  # how the scatter's logarithm grows with the conditions, from their middle
    whitening: np.ndarray  # This turns deviations into independent ones, with a variance of 1.
    paper: Detector | None = None
    held_out: np.ndarray | None = None  # the distances of held-out healthy rows, at 1,001 quantiles
    jumps: np.ndarray | None = None  # the step from row to row at which each column has changed
    repeats: np.ndarray | None = None  # the equal readings after which each column counts as stuck
    units: str = ""  # the channels' units, where the recordings state them

    def nearest(self, conditions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's nearest operating point, and its distance in steps."""
        if not self.points.shape[1]:
            return np.zeros(len(conditions), int), np.zeros(len(conditions))
        from scipy.spatial import KDTree

        apart, point = KDTree(self.points).query(np.nan_to_num(conditions, nan=1e9), p=math.inf)
        return point, apart

    def deviations(self, values: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        """Return how far each value lies from what is usual at its row's speed and load.

        Where the scatter grows with those, that is scaled to the middle ones by `gains`.
        """
        if not self.points.shape[1]:
            return values - self.usual
        point = self.nearest(conditions)[0]
        usual = self.usual[point] + (conditions - self.points[point]) @ self.slopes
        return (values - usual) / self.gains(point)

    def gains(self, point: np.ndarray) -> np.ndarray:
        """Return each column's scatter at these operating points, against that at the middle."""
        return np.exp((self.points - self.points.mean(axis=0)) @ self.growth)[point]

    def distances(self, deviations: np.ndarray) -> np.ndarray:
        """Return each row's Mahalanobis distance, or the paper's distance from its plane."""
        if self.paper:
            return self.paper.distance(self.paper.codes(_positive(deviations / self.scatter)))
        independent = deviations @ self.whitening
        return np.sqrt(np.vecdot(independent, independent))

    def alarm_level(self, false_alarms: float) -> float:
        """Return the distance that this share of healthy rows passes.

        A few held-out rows show no tail, so it is at least what χ² gives, scaled to their median.
        """
        from scipy.special import chdtri

        if self.paper or self.held_out is None:
            return self.paper.threshold if self.paper else math.nan
        tail, middle = np.sqrt(chdtri(len(self.scatter), [false_alarms, 0.5]))
        seen, median = np.quantile(self.held_out, [1 - false_alarms, 0.5])
        return MARGIN * max(seen, tail * max(median / middle, 1))

    @classmethod
    def of(
        cls, place: Place, values: np.ndarray, conditions: np.ndarray, least: np.ndarray
    ) -> Self:
        """Learn the levels and the covariance. No column's scatter is taken for under `least`."""
        cell = np.unique(np.rint(conditions), axis=0, return_inverse=True)[1].ravel()
        points, usual = (
            pd.DataFrame(each).groupby(cell).mean().to_numpy() for each in (conditions, values)
        )
        within = conditions - points[cell]
        # Within an operating point, a slope counts only if the conditions moved to show it.
        gram = within.T @ within + np.eye(within.shape[1]) / 10
        slopes = np.linalg.solve(gram, within.T @ (values - usual[cell]))
        left = values - usual[cell] - within @ slopes
        # A level that rises with the speed scatters more too. A slope within chance is none.
        places = (points - points.mean(axis=0))[cell]
        sizes = np.log(np.abs(left) + least + left.std(axis=0) / 1000 + 1e-100)
        sizes, gram = sizes - sizes.mean(axis=0), places.T @ places + np.eye(places.shape[1])
        growth = np.linalg.solve(gram, places.T @ sizes)
        growth *= np.abs(growth) > 4 * np.outer(
            np.linalg.inv(gram).diagonal() ** 0.5, sizes.std(axis=0)
        )
        left /= np.exp(places @ growth)
        scatter = np.hypot(left.std(axis=0), least)
        # The correlations of few rows are mostly chance, so they are shrunk towards none.
        shrinkage = (len(scatter) / (len(scatter) + len(left))) ** 2
        sampled = left.T @ left / len(left) + np.diag(least**2)
        covariance = (1 - shrinkage) * sampled + shrinkage * np.diag(scatter**2)
        return cls(place, points, usual, slopes, scatter, growth, _whitening(covariance))


@dataclass(eq=False)
class ChangeModel:
    """Each point's healthy state, in these columns and at these conditions."""

    normals: list[Normal]
    columns: list[str]
    steps: dict[str, float]  # each condition that was given, and the highest value that it had
    smoothing: int
    ignored_: list[str]
    summary_: str

    def __post_init__(self) -> None:
        self.feature_names_in_ = np.array(self.columns, object)

    def conditions(self, table: pd.DataFrame) -> np.ndarray:
        """Return each row's speed and load, in steps of one operating point."""
        found = numbers_of(table, list(self.steps))
        for at, (name, top) in enumerate(self.steps.items()):
            share = found[:, at] / (top or 1)
            # Speeds compare by their ratio, down to a twentieth of the highest.
            found[:, at] = (
                np.log(np.abs(share) + 0.05) if name == "speed" else share
            ) / SAME_POINT[name]
        return found


def places_of(table: pd.DataFrame) -> list[tuple[Place, np.ndarray]]:
    """Return each machine's and point's rows. A `group` is one of its runs."""
    if not (named := [name for name in ("machine", "point") if name in table]):
        return [(Place(), np.arange(len(table)))]
    rows: dict[Place, np.ndarray] = {}
    for key, found in table.groupby(named, dropna=False, sort=False).indices.items():
        place = Place.of(
            dict(zip(named, key if isinstance(key, tuple) else [key], strict=True))
        ).key
        rows[place] = np.union1d(rows.get(place, found), found)
    return list(rows.items())


def units_of(table: pd.DataFrame) -> np.ndarray:
    """Return the units of each row's channels, or "" where none is stated."""
    return table.reindex(columns=["units"])["units"].astype(object).fillna("").to_numpy()


def fit(table: pd.DataFrame, recipe: str, seed: int, settings: Settings) -> ChangeModel:
    """Learn from the rows that are labelled healthy or, if none has a label, from all."""
    table = table[table["label"] == (HEALTHY if any(table["label"]) else "")]
    if len(table) < FEWEST_ROWS:
        raise WorkbenchError(
            f"There are {len(table)} healthy rows, and it takes {FEWEST_ROWS}; record more, or cut "
            "the recordings into rows with a window, as in -p window=0.5."
        )
    steps = {
        n: float(np.nanmax(np.abs(numbers_of(table, [n]))))
        for n in CONDITIONS
        if n in table and pd.to_numeric(table[n], errors="coerce").notna().all()
    }
    offered = [name for name in feature_columns(table, ("run", "time")) if name not in CONDITIONS]
    # A counter only says when a row was taken, and a column that is mostly empty says nothing.
    columns = [
        n
        for n in offered
        if (table[n].count() > len(table) / 2 and table[n].astype(float).diff().nunique() != 1)
        or table[n].nunique() == 1
    ]
    if not any(table[name].nunique() > 1 for name in columns):
        raise WorkbenchError("No column of numbers varies, so there is nothing to learn from.")
    model = ChangeModel(
        [], columns, steps, 1, [name for name in offered if name not in columns], ""
    )
    table = table[np.isfinite(numbers_of(table, columns)).all(axis=1)]
    model.smoothing = settings.smoothing or (LOG_SMOOTHING if _is_log(table, model) else 1)
    learned = 0
    for place, rows in places_of(table):
        sound = table.iloc[rows][~_wild(numbers_of(table.iloc[rows], columns))]
        model.normals.append(_learn(place, sound, model, recipe, seed))
        learned += len(sound)
    model.summary_ = (
        f"Learned {listed(columns, 6)} from {learned:,} healthy rows. Held-out ones set the "
        f"alarm level, for {100 * settings.false_alarms:g} % of false alarms."
    )
    if learned < len(table):
        model.summary_ += f" Rows left out as lying far from the rest: {len(table) - learned}."
    if model.ignored_:
        model.summary_ += f" Left out as counters or mostly empty: {listed(model.ignored_, 5)}."
    return model


def _wild(values: np.ndarray) -> np.ndarray:
    """Return which rows hold a glitch: a value far outside those of nine rows in ten.

    One such row would widen its column's scatter until no change showed in it.
    """
    ordered, spare = np.sort(values, axis=0), len(values) // 20
    low, high = ordered[spare], ordered[-1 - spare]
    return ((np.abs(values - (low + high) / 2) > 2.5 * (high - low)) & (high > low)).any(axis=1)


def _is_log(table: pd.DataFrame, model: ChangeModel) -> bool:
    """Whether the rows are successive readings: many to a file, and timed or else drifting."""
    if len(table) < 10 * LOG_SMOOTHING * table["file"].nunique():
        return False
    timed = any(name in table and table[name].notna().all() for name in (START, "time"))
    return timed or any(_drifting(numbers_of(table[:MOST_ROWS], model.columns)))


def _learn(place: Place, table: pd.DataFrame, model: ChangeModel, recipe: str, seed: int) -> Normal:
    if len(table) < FEWEST_ROWS:
        raise WorkbenchError(
            f"{place.name} has under {FEWEST_ROWS} whole healthy rows; record more."
        )
    raw, raw_conditions = numbers_of(table, model.columns), model.conditions(table)
    in_db = np.array([name.endswith("(dB)") for name in model.columns])
    still = np.ptp(raw, axis=0) == 0
    least = np.where(in_db, LEAST_DB, (LEAST_SHARE * np.abs(raw[0]) + 1e-9) * still)
    files = pd.factorize(table["file"])[0]
    both, counts = trailing_means(np.hstack([raw, raw_conditions]), files, model.smoothing)
    kept = np.flatnonzero(counts == counts.max())[:: math.ceil(len(raw) / MOST_ROWS)]
    values, conditions = np.hsplit(both[kept], [raw.shape[1]])
    least = least + 1e-6 * values.std(axis=0)
    normal = Normal.of(place, values, conditions, least)
    normal.repeats, normal.units = stuck_after(raw), units_of(table)[0]
    if recipe == "paper":
        scaled = _positive(normal.deviations(values, conditions) / normal.scatter)
        return replace(normal, paper=Detector.fit(scaled, Changes(), seed))
    drift = np.zeros(raw.shape[1])
    if model.smoothing > 1:
        deviations = normal.deviations(raw, raw_conditions)
        drift = DRIFT * _drifting(deviations[:MOST_ROWS])
        normal.jumps = JUMP * (np.abs(np.diff(deviations, axis=0)).max(axis=0) + least)

    def allowing(fitted: Normal) -> Normal:
        covariance = np.linalg.inv(fitted.whitening @ fitted.whitening.T) + np.diag(drift**2)
        return replace(fitted, whitening=_whitening(covariance))

    # Whole runs are held out where there are several, and else blocks of successive rows.
    runs = pd.factorize(table["group"])[0][kept] if "group" in table else np.zeros(1)
    fold = deal(runs, FOLDS) if len(np.unique(runs)) > 2 else deal(len(kept), FOLDS)
    cell, distances = normal.nearest(conditions)[0], []
    for held in (fold == number for number in np.unique(fold)):
        # An operating point that only these rows have is held out in halves.
        held &= np.isin(cell, cell[~held]) | (np.arange(len(held)) % 2 == 0)
        trial = allowing(Normal.of(place, values[~held], conditions[~held], least))
        held &= trial.nearest(conditions)[1] <= 1
        distances.append(trial.distances(trial.deviations(values[held], conditions[held])))
    if len(seen := np.concatenate(distances)) < FEWEST_ROWS - 2:
        raise WorkbenchError(
            f"{place.name} was hardly recorded twice at one speed and load; record more."
        )
    return replace(allowing(normal), held_out=np.quantile(seen, np.linspace(0, 1, 1001)))


def _drifting(values: np.ndarray) -> np.ndarray:
    """Return how far each column drifts by itself, as a standard deviation, or 0 if it does not.

    What the other columns explain, such as a load that they all follow, is no drift of its own.
    """
    scale = values.std(axis=0) + 1e-100
    scores = (values - values.mean(axis=0)) / scale
    precision = np.linalg.inv(scores.T @ scores / len(scores) + 1e-6 * np.eye(len(scale)))
    residuals = scores @ precision / precision.diagonal()
    lagged = np.vecdot(residuals[1:].T, residuals[:-1].T)
    slow = lagged > DRIFTING * np.vecdot(residuals.T, residuals.T)
    return scale * residuals.std(axis=0) * slow


def _whitening(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _positive(scores: np.ndarray) -> np.ndarray:
    """Shift standard scores to about 1, as the per-unit signals of the paper's network are."""
    return np.maximum(1 + scores / 10, 0)
