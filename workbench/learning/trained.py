"""A trained autoencoder and a trained map as plain arrays, so that judging needs only NumPy."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

__all__ = ["Grid", "Network", "fit_plane", "map_shape", "off_plane", "votes"]


class Network(NamedTuple):
    """Dense layers with tanh after each. The first half is the encoder."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """Return the code of each row."""
        return self._through(rows, slice(len(self.weights) // 2))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return the row that each code stands for."""
        return self._through(codes, slice(len(self.weights) // 2, None))

    def _through(self, values: np.ndarray, layers: slice) -> np.ndarray:
        for weight, bias in zip(self.weights[layers], self.biases[layers], strict=True):
            values = np.tanh(values @ weight + bias)
        return values


def fit_plane(codes: np.ndarray) -> np.ndarray:
    """Return p of the plane z = p0 + p1 x + p2 y, where z is the last code, by least squares."""
    return np.linalg.lstsq(np.column_stack([np.ones(len(codes)), codes[:, :-1]]), codes[:, -1])[0]


def off_plane(plane: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each code's distance from the plane: |p0 + p1 x + p2 y − z| / √(p1² + p2² + 1)."""
    normal = np.append(plane[1:], -1)
    return abs(plane[0] + codes @ normal) / np.linalg.norm(normal)


def map_shape(samples: int) -> tuple[int, int]:
    """Return columns and rows for about 5√n units, the usual rule: 11 × 5 for 120."""
    units = 5 * math.sqrt(samples)
    rows = max(round(math.sqrt(units * 5 / 11)), 2)
    return max(round(units / rows), 2), rows


@dataclass(frozen=True, eq=False)
class Grid:
    """Each unit's weights, and its centre on a hexagonal lattice with a spacing of 1."""

    weights: np.ndarray
    centres: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Whether each two units touch. It follows from the centres, so it suits any shape."""
        return np.isclose(np.linalg.norm(self.centres[:, None] - self.centres, axis=2), 1)

    def distances(self, samples: np.ndarray) -> np.ndarray:
        """Return the distance from each sample to each unit."""
        return np.stack([np.linalg.norm(samples - unit, axis=1) for unit in self.weights], axis=1)

    def winners(self, samples: np.ndarray) -> np.ndarray:
        """Return each sample's best-matching unit."""
        return self.distances(samples).argmin(axis=1)

    def u_matrix(self) -> np.ndarray:
        """Return each unit's mean distance to the neighbours that it has."""
        return (self.distances(self.weights) * self.neighbours).sum(axis=1) / self.neighbours.sum(1)

    def hits(self, samples: np.ndarray) -> np.ndarray:
        """Return how many samples each unit wins."""
        return np.bincount(self.winners(samples), minlength=len(self))

    def quantization_error(self, samples: np.ndarray) -> float:
        """Return the mean distance from a sample to its best-matching unit."""
        return float(self.distances(samples).min(axis=1).mean())

    def topographic_error(self, samples: np.ndarray) -> float:
        """Return the share of samples whose two nearest units do not touch."""
        best, second = self.distances(samples).argsort(axis=1)[:, :2].T
        return float(1 - self.neighbours[best, second].mean())

    def label_by_cluster(
        self, units: np.ndarray, labels: np.ndarray, clusters: np.ndarray
    ) -> np.ndarray:
        """Return for each unit the commonest label among the samples of its cluster.

        `units` and `labels` are the samples', and `clusters` the units'. "" is no label.
        """
        return votes(clusters[units], labels, clusters.max() + 1)[clusters]

    def label_by_unit(
        self, units: np.ndarray, labels: np.ndarray, clusters: np.ndarray, reach: float = math.inf
    ) -> np.ndarray:
        """Return for each unit the commonest label among its own samples.

        A unit with none follows the nearest one in its cluster that has, within `reach`.
        """
        voted, apart = votes(units, labels, len(self)), self.distances(self.weights)
        allowed = (voted != "") & (clusters[:, None] == clusters) & (apart <= reach)
        nearest = np.where(allowed, apart, np.inf).argmin(axis=1)
        return np.where(allowed.any(axis=1), voted[nearest], "")


def votes(places: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Return the most frequent label at each of `count` places. "" is no label, and has no vote."""
    won = np.full(count, "", object)
    for place in np.unique(places[labels != ""]):
        names, tally = np.unique(labels[(places == place) & (labels != "")], return_counts=True)
        won[place] = names[tally.argmax()]
    return won
