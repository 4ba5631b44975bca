"""The SOM Toolbox's views of a map, on true hexagons."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import DataRange1d

from workbench.learning.trained import Grid
from workbench.pages import COLOURS, INK, MARKERS, SERIES, SYMBOLS
from workbench.plots.patches import Hexagons
from workbench.plots.theme import styled

__all__ = [
    "clustered",
    "component_planes",
    "davies_bouldin",
    "dendrogram",
    "hexagons",
    "labelled",
    "lattice",
    "path",
    "projection",
    "u_matrix",
]

Looks = dict[str, tuple[str, str]]  # each name's colour and marker

BLANK = "#DDE0E4"
LATTICE = "#B8BDC4"
SPARE_COLOURS = (*SERIES[3:], SERIES[1])  # Green comes last, since a label may name a fault.
PLANES_IN_A_ROW = 3


def u_matrix(grid: Grid, unit: str = "") -> Any:
    """Draw the distance between each two neighbours, around each unit's mean distance."""
    first, second = np.nonzero(np.triu(grid.neighbours))
    centres = np.vstack([grid.centres, (grid.centres[first] + grid.centres[second]) / 2])
    between = np.linalg.norm(grid.weights[first] - grid.weights[second], axis=1)
    places = [*map(str, range(len(grid))), *map("{} to {}".format, first, second)]
    cells = hexagons(
        centres, {"distance": np.append(grid.u_matrix(), between), "unit": places}, 0.5
    )
    cells.opts(color="distance", cmap="gray_r", colorbar=True, clabel=f"Distance {unit}".strip())
    dots = hv.Points(grid.centres).opts(color=SERIES[1], size=4)
    return lattice(cells * dots, "U-matrix")


def labelled(grid: Grid, labels: np.ndarray, hits: np.ndarray | None, title: str) -> Any:
    """Colour each unit by its label, where "" is none, and write its number of hits on it."""
    counts = np.zeros(len(grid), int) if hits is None else hits
    texts = [f"{SYMBOLS.get(label, '')}{n or ''}" for label, n in zip(labels, counts, strict=True)]
    hover = {"label": labels} if hits is None else {"label": labels, "hits": hits}
    return lattice(_painted(grid, labels, _looks(labels), texts, hover), title)


def clustered(grid: Grid, clusters: np.ndarray, labels: np.ndarray) -> Any:
    """Number each unit by its cluster, and colour each cluster by its commonest label.

    The legend does not depend on the count of clusters, so a slider redraws this in place.
    """
    votes = [pd.Series(labels[clusters == n]).replace("", None).mode() for n in np.unique(clusters)]
    names = np.array([vote[0] if len(vote) else "" for vote in votes], dtype=object)[clusters]
    texts = [f"{SYMBOLS.get(name, '')}{n + 1}" for name, n in zip(names, clusters, strict=True)]
    looks = _looks(labels)
    if not looks:  # with no labels, the clusters take the colours
        names = (clusters + 1).astype(str)
        looks = _looks(names)
    hover = {"cluster": clusters + 1, "label": names}
    return lattice(_painted(grid, names, looks, texts, hover), "The units' clusters")


def component_planes(grid: Grid, names: Sequence[str]) -> Any:
    """Draw each feature's weight across the map, from its lowest value to its highest."""
    low = grid.centres.min(axis=0)
    size = np.ptp(grid.centres, axis=0)
    places = [divmod(plane, PLANES_IN_A_ROW) for plane in range(len(names))]
    corners = np.array([(column, -row) for row, column in places]) * (size + np.array([2, 3]))
    shades = (grid.weights - grid.weights.min(axis=0)) / (np.ptp(grid.weights, axis=0) + 1e-300)
    values = {"shade": shades.T.ravel(), "weight": grid.weights.T.ravel()}
    cells = hexagons(np.vstack([grid.centres - low + corner for corner in corners]), values)
    cells.opts(color="shade", cmap="viridis", line_width=0, hover_tooltips=["weight"])
    titles = _texts(corners + size * (0.5, 1) + (0, 1.3), names)
    height = 60 + 100 * (places[-1][0] + 1)
    return lattice(cells * titles, "Component planes: yellow is high", height=height)


def path(figure: Any, grid: Grid, units: np.ndarray) -> Any:
    """Draw a sequence of best-matching units over a map, from a ring to a star."""
    steps = grid.centres[units] - (0, 0.28)  # below each unit's text
    line = hv.Path([steps]).opts(color=INK, line_width=2)
    look = {"color": INK, "fill_color": "white", "line_width": 2}
    stops = hv.Points(steps).opts(color=INK, size=6)
    first = hv.Points(steps[:1], label="first").opts(size=12, **look)
    last = hv.Points(steps[-1:], label="last").opts(size=16, marker="star", **look)
    return lattice(figure * line * stops * first * last, "One motor's path across the map")


def projection(grid: Grid, samples: np.ndarray, labels: np.ndarray, pca: Any) -> Any:
    """Draw the samples and the map's lattice on the first two components of a fitted PCA."""
    points = pd.DataFrame(pca.transform(samples)[:, :2], columns=["first", "second"])
    units = pca.transform(grid.weights)[:, :2]
    ends = [units[side] for side in np.nonzero(np.triu(grid.neighbours))]
    links = hv.Segments(np.hstack(ends), ["first", "second", "x1", "y1"]).opts(color=LATTICE)
    nodes = hv.Scatter(units, "first", "second", label="map units").opts(color=INK, size=3)
    named = np.where(labels == "", "unlabelled", labels)
    marks = [
        points[named == label].hvplot.scatter(
            "first", "second", label=label, color=colour, marker=marker, alpha=0.75, hover=False
        )
        for label, (colour, marker) in _looks(named).items()
    ]
    first, second = 100 * pca.explained_variance_ratio_[:2]
    return styled(
        hv.Overlay([links, *marks, nodes]),
        title="The recordings and the map",
        xlabel=f"First component ({first:.0f} % of the variance)",
        ylabel=f"Second component ({second:.0f} %)",
    )


def dendrogram(linkage: np.ndarray, count: int) -> Any:
    """Draw Ward's tree of the units, and the cut that leaves `count` clusters."""
    from scipy.cluster import hierarchy

    tree = hierarchy.dendrogram(linkage, no_plot=True)
    x, y = (
        np.pad(tree[key], [(0, 0), (0, 1)], constant_values=np.nan) for key in ("icoord", "dcoord")
    )
    heights = np.concatenate([[0], linkage[:, 2], linkage[-1:, 2]])
    cut = heights[len(heights) - count - 1 :][:2].mean()
    branches = hv.Curve((x.ravel(), y.ravel()), "leaf", "height").opts(color=INK, line_width=1)
    line = hv.HLine(cut).opts(color=SERIES[3], line_dash="dashed", line_width=1.5)
    look: dict[str, Any] = {"xaxis": None, "ylabel": "Ward distance", "show_grid": False}
    return styled(
        branches * line, title=f"The units' dendrogram, cut into {count}", height=220, **look
    )


def davies_bouldin(indices: Mapping[int, float]) -> Any:
    """Draw the Davies-Bouldin index against the cluster count."""
    table = pd.DataFrame({"clusters": list(indices), "separation": list(indices.values())})
    figure = table.hvplot.line("clusters", "separation", color=INK, hover=False)
    figure *= table.hvplot.scatter("clusters", "separation", color=INK)
    axes = {
        "xlabel": "Number of clusters",
        "ylabel": "Davies-Bouldin index",
        "xticks": list(indices),
    }
    return styled(figure, title="Separation: lower is better", height=200, **axes)


def hexagons(centres: np.ndarray, values: Mapping[str, Any], width: float = 1.0) -> Any:
    """Return a hexagon about each centre, whose `values` show on hover."""
    cells = Hexagons({"x": centres[:, 0], "y": centres[:, 1], **values}, vdims=list(values))
    return cells.opts(
        radius=width / math.sqrt(3), line_color="white", tools=["hover"], show_legend=False
    )


def lattice(figure: Any, title: str, height: int = 260) -> Any:
    """Finish a figure of hexagons, with no axes and the same scale both ways."""
    bare = {"xaxis": None, "yaxis": None, "show_grid": False, "shared_axes": False}
    return styled(figure, title=title, height=height, hooks=[_keep_shape], **bare)


def _keep_shape(plot: Any, _: Any) -> None:
    """HoloViews keeps a data aspect only at a fixed size. Bokeh's own ranges keep it at any."""
    if not isinstance(plot.state.x_range, DataRange1d):
        x, y = (DataRange1d(range_padding=0.03) for _ in "xy")
        plot.state.update(x_range=x, y_range=y)
    plot.state.match_aspect = True  # which each update would switch off


def _painted(
    grid: Grid, names: np.ndarray, looks: Looks, texts: Sequence[str], hover: Mapping[str, Any]
) -> Any:
    colours = [looks[name][0] if name else BLANK for name in names]
    cells = hexagons(grid.centres, {"colour": colours, "unit": np.arange(len(grid)), **hover})
    cells.opts(color="colour", fill_alpha=0.55, hover_tooltips=["unit", *hover])
    keys = [
        hv.Points([(np.nan, np.nan)], label=name).opts(color=colour, marker=marker, size=10)
        for name, (colour, marker) in looks.items()
    ]
    return hv.Overlay([cells, _texts(grid.centres, texts), *keys])


def _texts(places: np.ndarray, texts: Sequence[str]) -> Any:
    labels = hv.Labels((*places.T, list(texts)), vdims="text")
    return labels.opts(text_color=INK, text_font_size="12px")


def _looks(labels: np.ndarray) -> Looks:
    """Return each label's colour and marker: a verdict's own, or else the next free one."""
    present = set(labels) - {""}
    looks = {label: (COLOURS[label], MARKERS[label]) for label in COLOURS if label in present}
    spare = zip(cycle(SPARE_COLOURS), cycle(["hex", "inverted_triangle", "star", "plus"]))
    return looks | dict(zip(sorted(present - set(looks)), spare, strict=False))
