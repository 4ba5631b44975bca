"""Learning the life left from each run's past, and how far that can be trusted.

The signals become a few components. Each gives its level, its change since new and its recent
slopes, and a kernel ridge regression turns those and the age into a score. Held-out runs then show
what life was left at each score.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.learning.folds import deal
from workbench.methods._rows import means_since, numbers_of, stuck_after
from workbench.methods.life.runs import Runs, Settings, runs_of, signals_of

__all__ = ["LifeModel", "fit"]

FEWEST_RUNS, FEWEST_ROWS, MOST_ROWS = 3, 5, 30_000  # Of more rows, an even sample is learned from.
FOLDS = 5
COVERAGE = 0.9
# These were chosen on the engines and the cells. Times are shares of the usual life.
COMPONENTS, CENTRES, RIDGE = 3, 200, 1e-6
WINDOWS, NEW = (0.03, 0.1, 0.3), 0.15
HORIZON = 0.25  # The score is 1 - exp(-left / this), so that the far future counts for little.
SCORE_BINS, FAR = 25, 0.95
# The signals count if their error is under this share of that of age alone, and of always saying 0.
SKILL = 0.8
GIVEAWAY = 0.9999  # No measurement correlates this well with the truth.


@dataclass(eq=False)
class LifeModel:
    """A regression on a run's past, and what held-out runs had left at each of its scores."""

    columns: list[str]
    lives: np.ndarray  # the lengths of the runs that it learned from
    limits: np.ndarray  # each column's lowest and highest usual value
    mixes: np.ndarray  # the weights that turn the columns into components
    scaling: np.ndarray  # each feature's mean and weight
    centres: np.ndarray
    weights: np.ndarray
    calibration: np.ndarray | None = None  # rows of a score, and the low, middle and high life left
    age_alone: bool = False  # It was asked to go by age, and so gives that as its estimate.
    late_only: bool = False  # The signals foretell only the last of a life.
    repeats: np.ndarray | None = None  # the equal readings after which each column counts as stuck
    # The latest age at which a run began, and the usual age between rows.
    logging: tuple[float, float] = (0.0, 0.0)
    summary_: str = ""

    def __post_init__(self) -> None:
        self.feature_names_in_ = np.array(self.columns, object)

    def history(self, runs: Runs, values: np.ndarray) -> np.ndarray:
        """Return each row's features, which are of its own and earlier rows only."""
        usual, index = np.median(self.lives), np.arange(len(values))
        low, high = self.limits
        # A lone wild reading must not outweigh the others.
        parts = (
            values.clip(2 * low - high, 2 * high - low) @ self.mixes - (low + high) / 2 @ self.mixes
        )
        first = np.flatnonzero(np.diff(runs.run, prepend=-1))[runs.run]
        clock = runs.age + runs.run * (runs.age.max() + 2 * usual)
        means = [means_since(parts, clock.searchsorted(clock - size * usual)) for size in WINDOWS]
        young = np.minimum(index, clock.searchsorted(clock[first] + NEW * usual, "right") - 1)
        new = means_since(parts, first)[young]
        slopes = [recent - longer for recent, longer in pairwise(means)]
        return np.hstack([runs.age[:, None] / usual, means[0], means[0] - new, *slopes])

    def basis(self, features: np.ndarray) -> np.ndarray:
        """Return a Gaussian kernel about each centre, the scaled features and a constant."""
        x = ((features - self.scaling[0]) * self.scaling[1]).astype(np.float32)
        x = np.hstack([x, np.vecdot(x, x)[:, None], np.ones((len(x), 1), np.float32)])
        centres = self.centres
        terms = np.column_stack([2 * centres, -np.ones(len(centres)), -np.vecdot(centres, centres)])
        kernels = x @ terms.T.astype(np.float32)
        return np.hstack(
            [np.exp(kernels.clip(-30, out=kernels), out=kernels), x[:, :-2], x[:, -1:]]
        )

    def scores(self, runs: Runs, values: np.ndarray) -> np.ndarray:
        """Return each row's score, from about 0 at its failure to 1 while that is far off."""
        features, weights = self.history(runs, values), self.weights.astype(np.float32)
        chunks = np.array_split(features, len(features) // 1000 + 1)  # that fit the cache
        return np.concatenate([self.basis(chunk) @ weights for chunk in chunks])

    def lives_at(self, scores: np.ndarray) -> np.ndarray:
        """Return the low end, the estimate and the high end of the life left at each score."""
        assert self.calibration is not None
        bins, *columns = self.calibration.T
        low, middle, high = (np.interp(scores, bins, column) for column in columns)
        # A score near 1 says only that the failure is far off.
        direct = -HORIZON * np.median(self.lives) * np.log(1 - scores.clip(0, FAR))
        return np.array(
            [low, np.where(scores < FAR, direct, np.maximum(middle, direct)).clip(low, high), high]
        )

    def by_age(self, age: np.ndarray) -> np.ndarray:
        """Return the low, middle and high life left of the runs that outlived each age."""
        lives = np.sort(self.lives)
        shares = [_tail(len(lives)), 0.5, 1 - _tail(len(lives))]
        table = np.array([np.quantile(lives[at:], shares) for at in range(len(lives))])
        ends = table[lives.searchsorted(age).clip(max=len(lives) - 1)].T
        # Few runs cannot show how early or how late the next one may fail.
        ends[0] *= _tail(len(lives)) > 0
        ends[2] = np.maximum(ends[2], age) * (1 + 2 / len(lives))
        return np.maximum(ends - age, 0)

    @classmethod
    def of(cls, columns: list[str], runs: Runs, values: np.ndarray, seed: int) -> Self:
        """Fit the regression."""
        kept, nothing = slice(None, None, len(values) // MOST_ROWS + 1), np.empty(0)
        steps = np.diff(values, axis=0)[np.diff(runs.run) == 0][kept]
        # A column counts by how far it moves beside its own noise.
        scale = np.maximum(steps.std(axis=0) / 2**0.5, values[kept].std(axis=0) / 5) + 1e-100
        axes = np.eye(len(columns))
        if len(columns) > COMPONENTS:
            axes = np.linalg.eigh(np.cov((values[kept] / scale).T))[1][:, -COMPONENTS:]
        limits = np.quantile(values[kept], [0.001, 0.999], axis=0)
        model = cls(columns, runs.lives, limits, axes / scale[:, None], nothing, nothing, nothing)
        features = model.history(runs, values)[kept]
        target = 1 - np.exp(-runs.left[kept] / (HORIZON * np.median(runs.lives)))
        mean, size = features.mean(axis=0), features.std(axis=0) + 1e-100
        relevance = np.abs((features - mean).T @ (target - target.mean())) / size
        model.scaling = np.array([mean, relevance / (np.linalg.norm(relevance) + 1e-100) / size])
        chosen = np.random.default_rng(seed).permutation(features)[:CENTRES]
        model.centres = (chosen - mean) * model.scaling[1]
        basis = model.basis(features).astype(float)
        gram = basis.T @ basis + RIDGE * len(basis) * np.eye(basis.shape[1])
        model.weights = np.linalg.solve(gram, basis.T @ target)
        return model


def fit(table: pd.DataFrame, recipe: str, seed: int, settings: Settings) -> LifeModel:
    """Learn from runs that each end at their failure, and test that against age alone."""
    runs, columns = runs_of(table), signals_of(table)
    counts = np.bincount(runs.run)
    if len(counts) < FEWEST_RUNS:
        raise WorkbenchError(
            f"It takes {FEWEST_RUNS} runs to failure; name each row's run in `group`."
        )
    if counts.min() < FEWEST_ROWS or not runs.lives.all():
        raise WorkbenchError(
            f"Run {runs.names[counts.argmin()]} has only {counts.min()} rows, or no age; give each "
            f"run {FEWEST_ROWS} or more up to its failure, or leave that one out."
        )
    if not columns:
        raise WorkbenchError("No column of numbers varies but the age; add the machine's readings.")
    values = pd.DataFrame(numbers_of(table, columns)[runs.order])
    values = values.groupby(runs.run).ffill().fillna(values.median()).to_numpy()
    _check_fair(columns, runs, values)
    model = LifeModel.of(columns, runs, values, seed)
    model.repeats = stuck_after(values)
    model.logging = float(runs.firsts.max()), float(np.median(runs.steps))
    if recipe == "baseline":
        return replace(model, age_alone=True, summary_="It goes by age alone.")

    fold, left = deal(runs.run, FOLDS), runs.left
    scores, blind, by_age = np.empty((3, len(values)))
    for held in (fold == number for number in np.unique(fold)):
        training, test = _some(runs, ~held), _some(runs, held)
        for answers, given in ((scores, values), (blind, 0 * values[:, :1])):
            trial = LifeModel.of(columns[: given.shape[1]], training, given[~held], seed)
            answers[held] = trial.scores(test, given[held])
        by_age[held] = trial.by_age(test.age)[1]
    calibrated = replace(model, calibration=_calibrated(scores, left, fold, len(counts)))
    # The baselines are this regression with no signals, the lives of the runs, and always saying 0.
    baselines = calibrated.lives_at(blind)[1], by_age, 0
    answers = np.array(np.broadcast_arrays(calibrated.lives_at(scores)[1], *baselines))
    skilled, errors = _skill(answers, runs, math.inf)
    summary = (
        f"In the second half of {len(counts)} held-out lives, it is off by {errors[0]:.3g} "
        f"on average, and age alone by {min(errors[1:3]):.3g}."
    )
    if skilled:
        return replace(calibrated, summary_=summary)
    if _skill(answers, runs, settings.severe_share * np.median(runs.lives))[0]:
        summary += " The signals warn only shortly before a failure, and give no earlier estimate."
        return replace(calibrated, late_only=True, summary_=summary)
    return replace(
        model, summary_=f"{summary} The signals add nothing sure, so it gives no estimate."
    )


def _skill(answers: np.ndarray, runs: Runs, cap: float) -> tuple[bool, list[float]]:
    """Return whether the first answers clearly beat the others, and the error of each.

    That is in the second half of life, with answers and truth capped, and each run counting once.
    """
    late = runs.left <= runs.age
    errors = pd.DataFrame(np.abs(answers.clip(max=cap) - runs.left.clip(max=cap)).T[late])
    errors = errors.groupby(runs.run[late]).mean()
    ours, baseline = errors[0], errors[errors.mean()[1:].idxmin()]
    # A sign test at about 5 % says whether it leads in more runs than chance gives.
    leads = (ours < baseline).sum() - len(ours) / 2 >= 0.8 * len(ours) ** 0.5
    return leads and ours.mean() < SKILL * baseline.mean(), list(errors.mean())


def _some(runs: Runs, rows: np.ndarray) -> Runs:
    return Runs(runs.order[rows], pd.factorize(runs.run[rows])[0], runs.age[rows], runs.names)


def _tail(runs: int) -> float:
    """Return the share to cut off each end, so that a new run lies within nine times in ten."""
    return max((1 - COVERAGE) / 2 - 1 / runs, 0)


def _calibrated(scores: np.ndarray, left: np.ndarray, fold: np.ndarray, runs: int) -> np.ndarray:
    """Return the narrowest calibration that holds in runs that had no part in it either."""
    for tail in np.linspace((1 - COVERAGE) / 2, 0, 6):
        holds = np.empty(len(scores), bool)
        for held in (fold == number for number in np.unique(fold)):
            bins, low, _, high = _calibration(scores[~held], left[~held], tail, runs).T
            low, high = (np.interp(scores[held], bins, end) for end in (low, high))
            holds[held] = (low <= left[held]) & (left[held] <= high)
        if holds.mean() >= COVERAGE + 0.5 / runs:
            break
    return _calibration(scores, left, tail, runs)


def _calibration(scores: np.ndarray, left: np.ndarray, tail: float, runs: int) -> np.ndarray:
    """Return each bin of held-out scores, with the low, middle and high life that it had left."""
    count = int(np.clip(len(scores) // 40, 3, SCORE_BINS))
    rows = []
    for part in np.array_split(np.argsort(scores), count):
        rows.append([np.median(scores[part]), *np.quantile(left[part], [tail, 0.5, 1 - tail])])
    table = np.array([[min(0, rows[0][0] - 1e-6), 0, 0, rows[0][3] / 2], *rows])
    table[:, 1] = np.minimum.accumulate(table[::-1, 1])[::-1]
    table[:, 2:] = np.maximum.accumulate(table[:, 2:])
    # Few runs cannot show how early or how late the next one may fail.
    table[:, [1, 3]] *= 1 + np.array([-1, 1]) / runs
    return table


def _check_fair(columns: list[str], runs: Runs, values: np.ndarray) -> None:
    """Refuse a column that was worked out from the time of failure."""
    life = runs.lives[runs.run]
    late = runs.left <= life / 4  # where a life left is no longer capped
    with np.errstate(invalid="ignore", divide="ignore"):
        alike = np.corrcoef([runs.left[late], (runs.age / life)[late], life[late]], values[late].T)
    for name, correlations in zip(columns, np.abs(alike[3:, :3]), strict=True):
        if (correlations > GIVEAWAY).any():
            raise WorkbenchError(
                f"The column {name!r} gives the answer away, as it follows the time of failure "
                "exactly; leave it out."
            )
