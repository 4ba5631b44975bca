"""The paper's map of recordings (Aroui, Koubaa and Toumi), and the changes that mend it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.learning.trained import Grid, map_shape
from workbench.methods.rotor_bars.features import LINES
from workbench.methods.rotor_bars.settings import Settings
from workbench.verdicts import GRADES

__all__ = ["STEPS", "Changes", "LabelledMap", "inputs", "train"]

FEWEST_FOR_MAP = 6
# A line this faint is taken as absent, so that the map does not sort recordings by their noise.
FAINTEST_DB = -60.0
# A cage's second pair is of second order in its asymmetry. More than this is a load's doing.
SECOND_PAIR = 0.2
# A recording is far at this many times the furthest training recording's distance from its unit.
FAR = 2.0


class Changes(NamedTuple):
    """The changes that are made to the paper's method. With none, it is the paper's."""

    relative: bool = False  # dB against the supply line, not amperes
    unscaled: bool = False  # no z-scores, which blow up the lines that hold only noise
    paired: bool = False  # the sums of the first two pairs, not 14 lines
    by_unit: bool = False  # batch training, and a vote in each unit and not each cluster


PUBLISHED = Changes()
MENDED = Changes(relative=True, unscaled=True, paired=True, by_unit=True)
STEPS = {
    "The paper: amperes, z-scores, labelled clusters": PUBLISHED,
    "+ dB against the supply line": Changes(relative=True),
    "+ no z-scores, and faint lines ignored": Changes(relative=True, unscaled=True),
    "+ the sum of each pair of sidebands": MENDED._replace(by_unit=False),
    "+ batch training, and a vote in each unit": MENDED,
}


def inputs(table: pd.DataFrame, changes: Changes = PUBLISHED) -> pd.DataFrame:
    """Return the map's features before any scaling: as published, the 14 lines in amperes."""
    levels = table.filter(LINES).astype(float)
    if not changes.relative:
        return (10 ** (levels / 20)).mul(table["current_rms"].astype(float), axis="index")
    if changes.paired:
        shares = 10 ** (levels / 20)
        first, second = (shares[f"(1-{k}s)f"] + shares[f"(1+{k}s)f"] for k in (2, 4))
        sums = {"(1±2s)f": first, "(1±4s)f": second.clip(upper=SECOND_PAIR * first)}
        levels = 20 * np.log10(pd.DataFrame(sums))
    return levels.clip(lower=FAINTEST_DB) if changes.unscaled else levels


@dataclass(frozen=True, eq=False)
class LabelledMap:
    """A trained map with its scaling, clusters and labels. A unit's label may be "", for none."""

    changes: Changes
    names: list[str]
    centre: np.ndarray
    scale: np.ndarray
    grid: Grid
    clusters: np.ndarray
    labels: np.ndarray
    reach: float  # how far a recording may lie from its unit

    def samples(self, table: pd.DataFrame) -> np.ndarray:
        """Return the rows in the map's own space."""
        return (inputs(table, self.changes)[self.names].to_numpy() - self.centre) / self.scale

    def place(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return each row's unit, cluster, label and distance. A row with no features has none."""
        distances = self.grid.distances(self.samples(table))
        units, nearest = distances.argmin(axis=1), distances.min(axis=1)
        found = {"unit": units, "cluster": self.clusters[units], "label": self.labels[units]}
        return pd.DataFrame(found | {"distance": nearest}, table.index)[np.isfinite(nearest)]


def train(table: pd.DataFrame, changes: Changes, settings: Settings, seed: int) -> LabelledMap:
    """Train and label a map on the features that every row has."""
    from workbench.learning.som import SelfOrganizingMap

    features = inputs(table, changes).dropna(axis="columns")
    values = features.to_numpy()
    centre, scale = values.mean(axis=0), np.ones(values.shape[1])
    if not changes.unscaled:
        scale = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
    columns, rows = map_shape(len(table))
    kinds = len(set(table["label"]) - {""})
    som = SelfOrganizingMap(
        settings.map_columns or columns,
        settings.map_rows or rows,
        neighbourhood=settings.neighbourhood,
        training="batch" if changes.by_unit else "sequential",
        n_clusters=settings.clusters or (kinds if 1 < kinds <= len(GRADES) else None),
        random_state=seed,
    ).fit((values - centre) / scale)
    reach = FAR * -som.score_samples((values - centre) / scale).min()
    if changes.unscaled:  # never under a doubling of the level, however alike the recordings are
        reach = max(reach, 20 * np.log10(FAR))
    grid, clusters = som.grid_, som.unit_clusters_
    units, given = grid.winners((values - centre) / scale), table["label"].to_numpy(object)
    labels = (
        grid.label_by_unit(units, given, clusters, reach)
        if changes.by_unit
        else grid.label_by_cluster(units, given, clusters)
    )
    return LabelledMap(changes, list(features), centre, scale, grid, clusters, labels, reach)
