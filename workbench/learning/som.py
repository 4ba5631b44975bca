"""A hexagonal self-organizing map with Ward clusters, as a scikit-learn estimator on MiniSom."""

import math
from typing import Any

import numpy as np
from minisom import MiniSom
from scipy.cluster.hierarchy import cut_tree, ward
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, TransformerMixin, clone
from sklearn.metrics import davies_bouldin_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from workbench.errors import WorkbenchError, check_choice
from workbench.learning.trained import Grid

__all__ = ["MapClassifier", "SelfOrganizingMap"]

MOST_UNITS = 2500  # The tables of distances between units grow as the square of their number.


class SelfOrganizingMap(ClusterMixin, TransformerMixin, BaseEstimator):
    """Kohonen's map with a Gaussian neighbourhood. It does not scale the features.

    Parameters
    ----------
    columns, rows
        The size of the hexagonal lattice, in units.
    neighbourhood
        The Gaussian's starting radius in units, which shrinks to a third.
    epochs
        Passes over the samples.
    training
        "batch", or "sequential" for one random sample at a time.
    n_clusters
        How many of Ward's clusters the units are cut into. None cuts at the largest gap.
        Clusters are numbered by their mean weight, lowest first.
    random_state
        Fixes the order of the samples.

    `predict` gives clusters and `transform` the distance to each unit. `grid_` has the weights,
    the U-matrix, the hits and the two errors.
    """

    def __init__(
        self,
        columns: int = 11,
        rows: int = 5,
        *,
        neighbourhood: float = 3.0,
        epochs: int = 15,
        training: str = "batch",
        n_clusters: int | None = None,
        random_state: Any = 0,
    ):
        self.columns = columns
        self.rows = rows
        self.neighbourhood = neighbourhood
        self.epochs = epochs
        self.training = training
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "SelfOrganizingMap":
        """Train the map and cluster its units. Labels are not used."""
        check_choice("training", self.training, ("batch", "sequential"))
        if min(self.columns, self.rows) < 2 or self.columns * self.rows > MOST_UNITS:
            raise WorkbenchError(
                f"A map of {self.columns} × {self.rows} will not do; give at least 2 columns and "
                f"2 rows, and at most {MOST_UNITS} units."
            )
        samples, batch = self._checked(X, reset=True), self.training == "batch"
        som = MiniSom(
            self.columns,
            self.rows,
            samples.shape[1],
            sigma=min(self.neighbourhood, math.hypot(self.columns, self.rows) - 1),
            learning_rate=1.0 if batch else 0.5,
            # Kohonen's batch rule replaces the weights outright, at every epoch.
            decay_function=(lambda rate, *_: rate) if batch else "linear_decay_to_zero",
            topology="hexagonal",
            random_seed=check_random_state(self.random_state).randint(2**31),
        )
        if min(samples.shape) > 1:
            som.pca_weights_init(samples)
        else:
            som.random_weights_init(samples)
        if batch:
            som.train_batch_offline(samples, self.epochs)
        else:
            som.train_random(samples, self.epochs * len(samples))
        centres = np.stack(som.get_euclidean_coordinates(), axis=-1).reshape(-1, 2)
        self.grid_ = Grid(som.get_weights().reshape(len(centres), -1), centres)
        self.linkage_ = ward(self.grid_.weights)
        self.unit_clusters_ = self.cut(self.n_clusters)
        self.labels_ = self.unit_clusters_[self.grid_.winners(samples)]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the distance from each sample to each unit."""
        check_is_fitted(self)
        return self.grid_.distances(self._checked(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of each sample's best-matching unit."""
        check_is_fitted(self)
        return self.unit_clusters_[self.grid_.winners(self._checked(X, reset=False))]

    def score_samples(self, X: Any) -> np.ndarray:
        """Return minus the distance to the best-matching unit, so that lower is more unusual."""
        check_is_fitted(self)
        return -self.grid_.distances(self._checked(X, reset=False)).min(axis=1)

    def cut(self, count: int | None) -> np.ndarray:
        """Return each unit's cluster for another cluster count, without training again."""
        units = len(self.grid_)
        count = count or units - 1 - int(np.diff(self.linkage_[:, 2]).argmax())
        if not 1 <= count <= units:
            raise WorkbenchError(f"{units} units make no {count} clusters; give 1 to {units}.")
        clusters = cut_tree(self.linkage_, count)[:, 0]
        means = np.bincount(clusters, self.grid_.weights.mean(axis=1)) / np.bincount(clusters)
        return means.argsort().argsort()[clusters]

    def davies_bouldin(self, most: int = 8) -> dict[int, float]:
        """Return the units' Davies-Bouldin index for each cluster count. Lower is better."""
        counts = range(2, min(most + 1, len(self.grid_)))
        return {n: float(davies_bouldin_score(self.grid_.weights, self.cut(n))) for n in counts}

    def _checked(self, X: Any, *, reset: bool) -> np.ndarray:
        samples = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite=False)
        if not np.isfinite(samples).all():
            row, column = np.argwhere(~np.isfinite(samples))[0]
            name = getattr(self, "feature_names_in_", range(samples.shape[1]))[column]
            raise WorkbenchError(
                f"Row {row}, column {name} is NaN or inf, which would spread to every unit; "
                "leave that row or column out."
            )
        return samples


class MapClassifier(ClassifierMixin, BaseEstimator):
    """A self-organizing map whose units take their labels by a vote of the training samples.

    Parameters
    ----------
    som
        The `SelfOrganizingMap` to train, without the labels. By default it is 11 × 5.
    vote
        "unit" gives each unit its own vote, and "cluster" one to each of Ward's clusters.

    A sample gets the label of the nearest unit that has one. Fitting gives `som_`, and
    `unit_classes_` with each unit's place in `classes_`, or -1.
    """

    def __init__(self, som: SelfOrganizingMap | None = None, *, vote: str = "unit"):
        self.som = som
        self.vote = vote

    def fit(self, X: Any, y: Any) -> "MapClassifier":
        """Train the map, and label its units."""
        check_choice("vote", self.vote, ("unit", "cluster"))
        samples, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.som_ = (SelfOrganizingMap() if self.som is None else clone(self.som)).fit(samples)
        grid = self.som_.grid_
        label = grid.label_by_unit if self.vote == "unit" else grid.label_by_cluster
        won = label(grid.winners(samples), codes.astype(str), self.som_.unit_clusters_)
        self.unit_classes_ = np.where(won == "", "-1", won).astype(int)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the label of each sample's nearest labelled unit."""
        check_is_fitted(self)
        distances = self.som_.transform(validate_data(self, X, reset=False, dtype=float))
        units = np.where(self.unit_classes_ >= 0, distances, np.inf).argmin(axis=1)
        return self.classes_[self.unit_classes_[units]]
