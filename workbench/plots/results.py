"""Figures of any method's results: a machine's history, and held-out scores."""

from collections.abc import Mapping
from importlib import import_module
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.diagnosis import Diagnosis, worst_first
from workbench.errors import check_choice
from workbench.evaluation.counts import counts_of
from workbench.io.dataset import Dataset
from workbench.machines import Trend
from workbench.methods import get_method
from workbench.pages import COLOURS, INK, MARKERS, SERIES
from workbench.pipeline.model import Model
from workbench.plots.theme import styled
from workbench.verdicts import ERROR, FAULTS, GRADES

if TYPE_CHECKING:
    from workbench.evaluation import Evaluation

__all__ = ["evidence", "feature_map", "mistakes", "ranking", "scores", "sweep_lines", "trend"]


def trend(course: Trend) -> Any:
    """Draw an indicator's samples by their grade, with its limits named in the legend."""
    samples, indicator = course.samples, course.indicator
    dated = all(sample.reading.date for sample in samples)
    rows = pd.DataFrame(
        {
            "when": sample.reading.date if dated else number,
            "value": sample.value,
            "file": Path(sample.reading.entry.file).name,
            "grade": GRADES[sum(sample.value >= edge for edge in sample.edges)],
        }
        for number, sample in enumerate(samples, 1)
    )
    x = hv.Dimension("when", label="Date" if dated else "Recording, oldest first")
    y = hv.Dimension("value", label=indicator.label)
    layers = [hv.Curve(rows, x, y).opts(color="#B8BDC4", line_width=1, padding=0.05)]
    for grade, part in rows.groupby("grade"):
        dots = hv.Scatter(part, x, [y, "file"])
        layers.append(
            dots.opts(color=COLOURS[grade], marker=MARKERS[grade], size=8, tools=["hover"])
        )
    edges = np.array([sample.edges for sample in samples])
    for grade, name, edge in zip(FAULTS, indicator.limits, edges.T, strict=False):
        limit = hv.Curve((rows["when"], edge), x, y, label=name.removeprefix("the "))
        layers.append(
            limit.opts(color=COLOURS[grade], line_dash="dashed", interpolation="steps-mid")
        )
    low, high = min(rows["value"].min(), edges.min()), max(rows["value"].max(), edges.max())
    room = (high - low) / 8 or 1
    look = {"ylim": (low - room, high + room), "xlabel": "" if dated else x.label}
    return styled(hv.Overlay(layers), height=150, title="", shared_axes=False, **look)


def scores(evaluation: "Evaluation", title: str = "Held-out scores") -> Any:
    """Draw each contender's mean error, or its accuracy where no number was estimated."""
    table = evaluation.scores
    column, label = ("error", "Mean error") if "error" in table else ("accuracy", "Accuracy")
    return _bars(table[column].dropna(), label, title)


def mistakes(predictions: pd.DataFrame, title: str, target: str = "") -> Any:
    """Draw a contender's estimates against the true numbers, or else its confusion matrix."""
    if "estimate" in predictions:
        rows = predictions.dropna(subset=["reading", "estimate"])
        x = hv.Dimension("reading", label=f"True {target}".strip())
        y = hv.Dimension("estimate", label=f"Estimated {target}".strip())
        ends = [rows["reading"].min(), rows["reading"].max()]
        line = hv.Curve((ends, ends), x, y).opts(color="#B8BDC4", line_width=1, padding=0.05)
        dots = hv.Scatter(rows, x, [y, "file"]).opts(color=SERIES[2], size=6, tools=["hover"])
        return styled(line * dots.opts(padding=0.05), title=title, shared_axes=False)
    rows = predictions.dropna(subset="truth")
    counts = counts_of(rows["truth"], rows["predicted"]).rename_axis("truth")
    called = counts.index.union(counts.columns, sort=False).rename("predicted")
    counts = counts.reindex(columns=called, fill_value=0)
    cells = counts[::-1].T.stack().rename("rows").reset_index()
    cells["share"] = cells["rows"] / cells.groupby("truth")["rows"].transform("sum")
    axes = [hv.Dimension("predicted", label="Called"), hv.Dimension("truth", label="True")]
    shades = hv.HeatMap(cells, axes, ["share", "rows"]).opts(cmap="Blues", clim=(0, 1.8))
    numbers = hv.Labels(cells[cells["rows"] > 0].astype(str), axes, "rows").opts(text_color=INK)
    look = {"xrotation": 45 if counts.shape[1] > 4 else 0, "show_grid": False, "shared_axes": False}
    return styled(shades * numbers, height=130 + 32 * len(counts), title=title, **look)


def feature_map(features: pd.DataFrame, truth: pd.Series, kind: str) -> Any:
    """Draw up to 2,000 rows' standardized features in two dimensions, coloured by their truth."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    rows = features.sample(min(len(features), 2000), random_state=0).astype(float)
    scores = ((rows - rows.mean()) / rows.std()).fillna(0).assign(spare=0).to_numpy()
    ways = {"tsne": TSNE(perplexity=min(30, len(rows) / 4), random_state=0), "pca": PCA(2)}
    check_choice("kind of map", key := kind.lower().replace("-", ""), ways)
    axes = [f"{kind} 1", f"{kind} 2"]
    dots = pd.DataFrame(ways[key].fit_transform(scores), rows.index, axes).assign(truth=truth)
    if truth.dtype.kind == "f":
        figure = hv.Points(dots, axes).opts(color="truth", cmap="viridis", colorbar=True, size=5)
    else:
        looks = zip(cycle(SERIES), cycle(MARKERS.values()), dots.groupby("truth"))
        figure = hv.Overlay(
            [
                hv.Points(points, axes, label=str(name)).opts(color=colour, marker=marker, size=5)
                for colour, marker, (name, points) in looks
            ]
        )
    return styled(figure, height=380, title="", shared_axes=False)


def ranking(table: pd.DataFrame, most: int = 12) -> Any:
    """Draw the first rows of `Evaluation.ranking`."""
    return _bars(table["importance"][:most], "Score lost without it", "What the model relies on")


def _bars(values: pd.Series, label: str, title: str) -> Any:
    bars = values[::-1].rename(label).rename_axis("name").reset_index()
    figure = bars.hvplot.barh("name", label, color=SERIES[2], line_color=None)
    return styled(figure, height=90 + 28 * len(bars), xlabel="", title=title, shared_axes=False)


def evidence(
    method: str,
    dataset: Dataset,
    diagnosis: Diagnosis,
    model: Model | None,
    settings: Mapping[str, Any],
) -> Any:
    """Draw why the worst recording got its verdict, or return None if none could be judged."""
    record = get_method(method)
    files = worst_first(diagnosis, record.indicator.figure)
    files = files[files["verdict"] != ERROR]
    if files.empty or (record.needs_model and model is None):
        return None
    entry = next((entry for entry in dataset if entry.file == files["file"].iloc[0]), None)
    if entry is None:  # a row of a feature table
        return None
    facts = dataset.manifest.drop_duplicates("file")
    history = facts.drop(columns=files.columns[1:], errors="ignore").merge(files, on="file")
    return import_module(record.figures).evidence(entry, history, model, record.configure(settings))


def sweep_lines(
    summary: pd.DataFrame, names: list[str], title: str, label: str, chance: float = np.nan
) -> Any:
    """Draw each `score`'s `mean` and `spread` against the swept parameters' values."""
    labels = (
        summary[names].astype(str).agg(", ".join, axis="columns") if names else summary["report"]
    )
    numeric = len(names) == 1 and pd.api.types.is_float_dtype(summary[names[0]])
    place, ticks = pd.factorize(labels)
    rows = summary.assign(x=summary[names[0]] if numeric else place).sort_values("x", kind="stable")
    layers = []
    for colour, (name, points) in zip(cycle(SERIES), rows.groupby("score", sort=False)):
        spread = points["spread"].fillna(0)
        ends = (points["x"], points["mean"] - spread, points["x"], points["mean"] + spread)
        layers += [
            hv.Curve(points, "x", "mean").opts(color=colour, line_width=1.5),
            hv.Segments(ends, ["x", "mean", "x1", "y1"]).opts(color=colour),
            hv.Scatter(points, "x", "mean", label=name).opts(color=colour, size=7, padding=0.1),
        ]
    if chance > 0:
        level = [(rows["x"].min(), chance), (rows["x"].max(), chance)]
        layers.append(
            hv.Curve(level, "x", "mean", label="chance").opts(color=INK, line_dash="dashed")
        )
    axes: dict[str, Any] = {} if numeric else {"xticks": list(enumerate(ticks))}
    axes |= {"xlabel": ", ".join(names), "ylabel": label}
    return styled(hv.Overlay(layers), title=title, shared_axes=False, **axes)
