"""The paper's detector: an autoencoder's three codes, a plane through the healthy ones, and a
threshold on the distance from it (Chang, Wang and Tsai, sections 3.1 to 3.3)."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from workbench.learning.trained import Network, fit_plane, off_plane
from workbench.methods.demagnetization.settings import Settings
from workbench.verdicts import HEALTHY, MILD, SEVERE

__all__ = [
    "STEPS",
    "Changes",
    "Clusters",
    "Detector",
    "Sorting",
    "into_levels",
    "sort_rows",
    "sums_of_squares",
]

FEWEST_ABNORMAL = 10
MOST_CLUSTERS = 6
_SAME_LEVEL = 0.04  # Clusters closer than this in flux loss are one level, cut by scatter.
_SAMPLE = 2000

# An epoch has this many healthy rows, as in the paper. More are sampled, and fewer repeated.
_ROWS = 1000
_GOOD_PLANE, _TRIES = 0.9, 5  # The paper fits again until R² passes 0.9.
IMITATED = (0.1, 0.2)
_LEAST = 1e-3  # Per-unit signals are held above this, so that a zero has a logarithm.


class Clusters(NamedTuple):
    """Cluster centres in rising order of their rows' median flux loss, and that loss."""

    centres: np.ndarray
    losses: np.ndarray

    @classmethod
    def find(cls, points: np.ndarray, loss: np.ndarray, clusters: int = 0) -> Self:
        """Cluster the points. With no number given, take the elbow, or fewer clusters if some
        would differ too little in flux loss to be separate levels."""
        for count in range(clusters or _elbow(sums_of_squares(points)), 0, -1):
            centres = _k_means(points, count)[0]
            member = _nearest(points, centres)
            used = np.unique(member)
            losses = np.array([np.median(loss[member == one]) for one in used])
            order = np.argsort(losses)
            if clusters or (np.diff(losses[order]) > _SAME_LEVEL).all():
                break
        return cls(centres[used[order]], losses[order])

    def of(self, points: np.ndarray) -> np.ndarray:
        """Return each point's level, from 0."""
        return _nearest(points, self.centres)


def sums_of_squares(points: np.ndarray) -> np.ndarray:
    """Return the sum of squared errors within clusters, for 1 to `MOST_CLUSTERS` of them."""
    if len(points) < FEWEST_ABNORMAL:
        return np.full(MOST_CLUSTERS, np.nan)
    return np.array([_k_means(points, count)[1] for count in range(1, MOST_CLUSTERS + 1)])


def _elbow(sums: np.ndarray) -> int:
    return int(np.diff(np.log(sums + 1e-18), 2).argmax()) + 2


def _k_means(points: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    sample = np.random.default_rng(0).permutation(points)[:_SAMPLE]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # repeated rows
        found = KMeans(min(count, len(sample)), n_init=2, random_state=0).fit(sample)
    return found.cluster_centers_, found.inertia_


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)


@dataclass(frozen=True)
class Changes:
    """The defaults are the paper's, and each field is one departure from it."""

    logarithms: bool = False
    hidden: int = 0
    flatness: float = 0.0
    imitation: bool = False
    by_distance: bool = False
    anneal: bool = False
    restarts: int = 1


def _steps() -> dict[str, Changes]:
    changes: dict[str, dict[str, Any]] = {
        "As published": {},
        "Log of each signal": {"logarithms": True},
        "Wider network": {"hidden": 16},
        "Pull codes to a plane": {"flatness": 10.0},
        "Push imitated faults off": {"imitation": True},
        "K-means on distance": {"by_distance": True},
        "Annealed learning rate": {"anneal": True},
        "Best of 8 restarts": {"restarts": 8},
    }
    so_far = Changes()
    return {name: (so_far := replace(so_far, **change)) for name, change in changes.items()}


STEPS = _steps()  # Each step keeps the changes before it.
LITERAL, *_, WORKING = STEPS.values()


@dataclass(frozen=True, eq=False)
class Detector:
    """An encoder, the plane z = p0 + p1 x + p2 y, and the largest healthy distance from it."""

    changes: Changes
    centre: np.ndarray
    scale: np.ndarray
    network: Network
    loss_curve: np.ndarray
    plane: np.ndarray
    threshold: float = 0.0

    @classmethod
    def fit(
        cls, healthy: np.ndarray, changes: Changes, seed: int, faults: np.ndarray | None = None
    ) -> Self:
        """Train on `healthy` rows × signals. No measured fault is used.

        With `changes.imitation`, `faults` holds those rows as they would read after each of the
        `IMITATED` losses, as losses × kinds of drive × rows × signals.
        """
        from workbench.learning.autoencoder import Autoencoder

        values = _values(healthy, changes)
        centre, scale = np.zeros(values.shape[1]), values.max(axis=0)
        if changes.logarithms:
            centre = (values.max(axis=0) + values.min(axis=0)) / 2
            scale = np.maximum(np.ptp(values, axis=0), 1)
        rng = np.random.default_rng(seed)
        chosen = np.resize(rng.permutation(len(healthy)), _ROWS)
        rows, heights = healthy[chosen], np.zeros(_ROWS)
        if changes.imitation and faults is not None:
            level, drive = rng.integers(faults.shape[:2], size=(_ROWS, 2)).T
            rows = np.vstack([rows, faults[level, drive, chosen]])
            heights = np.concatenate([heights, np.take(IMITATED, level)])

        def margin(detector: Self) -> float:
            distance = detector.distance(detector.codes(rows[heights > 0]))
            return float(np.minimum(distance / detector.threshold, 4).sum())

        for _ in range(_TRIES):
            trained = Autoencoder(
                hidden=changes.hidden,
                flatness=changes.flatness,
                restarts=changes.restarts,
                batch_size=32 * len(rows) // _ROWS,
                learning_rate=0.01 if changes.anneal else 0.001,
                anneal=changes.anneal,
                random_state=int(rng.integers(2**31)),
            ).fit((_values(rows, changes) - centre) / scale, heights=heights)
            restarts = zip(trained.networks_, trained.loss_curves_, strict=True)
            untried = (cls(changes, centre, scale, *restart, np.zeros(3)) for restart in restarts)
            best = max((detector._levelled(healthy) for detector in untried), key=margin)
            if best.plane_fit(best.codes(healthy))["R²"] > _GOOD_PLANE:
                break
        return best

    def _levelled(self, healthy: np.ndarray) -> Self:
        codes = self.codes(healthy)
        levelled = replace(self, plane=fit_plane(codes))
        return replace(levelled, threshold=max(float(levelled.distance(codes).max()), 1e-9))

    def codes(self, rows: np.ndarray) -> np.ndarray:
        """Return the three codes of each row of per-unit signals."""
        return self.network.encode((_values(rows, self.changes) - self.centre) / self.scale)

    def distance(self, codes: np.ndarray) -> np.ndarray:
        """Return each code's distance from the plane."""
        return off_plane(self.plane, codes)

    def plane_fit(self, codes: np.ndarray) -> dict[str, float]:
        """Return the plane's parameters, and how well it fits these codes."""
        squares = (self.plane[0] + codes @ np.append(self.plane[1:], -1)) ** 2
        fit = {"SSE": squares.sum(), "RMSE": np.sqrt(squares.mean())}
        fit["R²"] = 1 - squares.mean() / max(codes[:, 2].var(), 1e-18)
        return dict(zip(("p0", "p1", "p2"), self.plane, strict=True)) | fit


def _values(rows: np.ndarray, changes: Changes) -> np.ndarray:
    return np.log(np.maximum(abs(rows), _LEAST)) if changes.logarithms else abs(rows)


def into_levels(
    clusterer: Any, points: np.ndarray, distance: np.ndarray, threshold: float
) -> np.ndarray:
    """Return each row's level: 0 within the threshold, and beyond it its cluster's number from 1.

    `clusterer` is any of scikit-learn's, and sees the `points` of the abnormal rows. Clusters
    are numbered by their median `distance` from the plane, since their own numbers mean nothing.
    Fewer than ten abnormal rows are all level 1.
    """
    abnormal = distance > threshold
    level = abnormal.astype(int)
    if abnormal.sum() >= FEWEST_ABNORMAL:
        member = np.unique(clusterer.fit_predict(points[abnormal]), return_inverse=True)[1]
        medians = [np.median(distance[abnormal][member == one]) for one in range(member.max() + 1)]
        level[abnormal] = 1 + np.argsort(np.argsort(medians))[member]
    return level


@dataclass(frozen=True, eq=False)
class Sorting:
    """Rows as the paper's two stages sort them. `level` is −1 for a normal or ungraded row."""

    distance: np.ndarray
    threshold: float
    points: np.ndarray  # what K-means sees
    levels: Clusters | None
    level: np.ndarray
    verdict: np.ndarray

    @property
    def abnormal(self) -> np.ndarray:
        """Whether each row is beyond the threshold."""
        return self.distance > self.threshold


def sort_rows(
    detector: Detector,
    codes: np.ndarray,
    loss: np.ndarray | None,
    settings: Settings,
    kept: Clusters | None = None,
) -> Sorting:
    """Sort rows by their codes. `loss`, the physical estimate, only orders and grades clusters.

    With none, their distance orders them. Without `kept` levels from earlier rows, they are found
    among these.
    """
    distance = detector.distance(codes)
    threshold = settings.threshold or detector.threshold
    abnormal = distance > threshold
    by_distance = detector.changes.by_distance
    points = distance[:, None] if by_distance else codes
    levels, level = kept, np.full(len(codes), -1)
    if levels is None and abnormal.sum() >= FEWEST_ABNORMAL:
        clusters = settings.clusters or (0 if by_distance else 2)
        levels = Clusters.find(
            points[abnormal], (distance if loss is None else loss)[abnormal], clusters
        )
    severe = np.zeros(len(codes), dtype=bool)
    if levels is not None:
        level[abnormal] = levels.of(points[abnormal])
        severe = levels.losses[level] >= settings.severe if by_distance else level > 0
    verdict = np.array([HEALTHY, MILD, SEVERE], dtype=object)[abnormal * (1 + severe)]
    return Sorting(distance, threshold, points, levels, level, verdict)
