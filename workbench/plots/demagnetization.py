"""Figures of flux loss, of the region in which it can be judged, and of the paper's stages."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.diagnosis import Diagnosis
from workbench.errors import WorkbenchError
from workbench.io.dataset import Entry
from workbench.methods.demagnetization.circuit import load_signal_of
from workbench.methods.demagnetization.features import PARTS, SIGNALS, heading
from workbench.methods.demagnetization.model import coverage, operating_points
from workbench.methods.demagnetization.paper import FEWEST_ABNORMAL
from workbench.methods.demagnetization.settings import Settings
from workbench.pages import COLOURS, INK, MARKERS, SERIES
from workbench.pipeline import diagnose
from workbench.pipeline.model import Model
from workbench.plots.theme import FONT, grade_lines, styled
from workbench.recording import DAY
from workbench.verdicts import CANNOT_TELL, GRADES, SEVERE

__all__ = [
    "clusters",
    "codes_and_plane",
    "distances",
    "elbow",
    "evidence",
    "flux_loss",
    "loss_curve",
    "operating_map",
    "preview",
    "steps",
]

MOST_POINTS = 600  # A figure draws at most this many points of each kind.
_DISTANCE = "Distance (code units)"
_SYMBOLS_3D = {"triangle": "diamond"}  # Plotly has no triangle in 3-D
_LOSS = hv.Dimension("loss", label="Flux loss (%)")


def _sample(rows: pd.DataFrame, most: int = MOST_POINTS) -> pd.DataFrame:
    """Return at most `most` rows, the same ones each time."""
    return rows if len(rows) <= most else rows.sample(most, random_state=0).sort_index()


def _kinds(rows: pd.DataFrame, column: str) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Yield the name, a sample and the look of each cluster, or each label, in a column."""
    if pd.api.types.is_integer_dtype(rows[column]):
        for level, part in rows.groupby(column):
            look = {"color": SERIES[level % len(SERIES)], "marker": "circle"}
            yield f"cluster {level}" if level else "normal", _sample(part), look
        return
    named = rows[column].where(rows[column].isin(COLOURS.keys() | {""}), "other fault")
    for name in (*GRADES, CANNOT_TELL, "", "other fault"):
        if len(part := rows[named == name]):
            like = name if name in COLOURS else CANNOT_TELL
            marker = "cross" if name == "other fault" else MARKERS[like]
            yield name or "unlabelled", _sample(part), {"color": COLOURS[like], "marker": marker}


def preview(table: pd.DataFrame) -> pd.DataFrame:
    """Return a few rows of a feature table's signals, each headed by its unit."""
    rows = _sample(table.filter([*SIGNALS, *PARTS, "temperature"]).dropna(how="all"), 4)
    return rows.rename(columns=lambda name: heading(table, name))


def flux_loss(diagnosis: Diagnosis, settings: Mapping[str, Any], *, title: str = "") -> Any:
    """Plot each row's flux loss and 95 % interval by verdict, or return None if none has one.

    One log is drawn against time, with any severe warning shaded. Rows with no grade are ticked
    along the bottom.
    """
    judged = diagnosis.table
    if "flux_loss" not in judged:
        return None
    timed = "seconds" in judged and judged["seconds"].is_monotonic_increasing
    unit, size = ("days", DAY) if timed and judged["seconds"].max() > 2 * DAY else ("s", 1)
    x = hv.Dimension("x", label=f"Time ({unit})" if timed else "Row")
    percents = judged.reindex(columns=["flux_loss", "flux_loss_low", "flux_loss_high"]) * 100
    rows = judged.join(percents.round(2).set_axis(["loss", "low", "high"], axis="columns"))
    rows["x"] = judged["seconds"] / size if timed else np.arange(1, len(judged) + 1)
    graded = rows["verdict"].isin(GRADES)
    used, bars = rows[graded], _sample(rows[graded])
    floor = np.nanmin([*bars["low"], *bars["loss"], 0]) - 4
    ceiling = np.nanmax([*bars["high"], *bars["loss"], 100 * settings["severe"]]) + 4
    intervals = hv.Segments((bars.x, bars.low, bars.x, bars.high), [x, _LOSS, "x1", "high"])
    parts = [intervals.opts(color="#C9CDD3")]
    if timed and (warning := used["severe_warning"] > 0).any():
        spans = used[warning].groupby((~warning).cumsum()).x.agg(["min", "max"]).to_numpy()
        boxes = [(start, floor, stop + settings["window"] / size, ceiling) for start, stop in spans]
        shade = hv.Rectangles(boxes, [x, _LOSS, "x1", "high"], label="warning")
        parts += [shade.opts(color=COLOURS[SEVERE], alpha=0.12, line_alpha=0, show_legend=True)]
    for name, part, look in _kinds(used, "verdict"):
        parts += [part.hvplot.scatter("x", "loss", label=name, hover=False).opts(size=5, **look)]
    if len(rest := _sample(rows[~graded])):
        ticks = (rest.x, np.full(len(rest), floor + 1), rest["reason"].str.partition(";")[0])
        marks = hv.Scatter(ticks, x, [_LOSS, "why"], label=CANNOT_TELL)
        look = {"color": COLOURS[CANNOT_TELL], "marker": "dash", "angle": 90, "size": 8}
        parts += [marks.opts(tools=["hover"], **look)]
    mild = judged["mild_from"].min() if "mild_from" in judged else settings["mild"]
    parts += grade_lines(100 * mild, 100 * settings["severe"])
    title = title or "Flux loss with 95 % intervals"
    return styled(hv.Overlay(parts), title=title, ylim=(floor, ceiling), shared_axes=False)


def evidence(entry: Entry, history: pd.DataFrame, model: Model | None, settings: Settings) -> Any:
    """Plot the flux loss through one recording."""
    chosen = vars(settings)
    return flux_loss(diagnose("demagnetization", entry, model=model, **chosen), chosen)


def operating_map(fitted: Model, judged: pd.DataFrame, diagnosis: Diagnosis) -> Any:
    """Plot a recommended model's region and healthy rows, and the `judged` rows of a diagnosis."""
    model, settings = fitted.estimator.flux, Settings(**fitted.settings)
    if model is None:
        raise WorkbenchError("Only a model of RMS signals has a map; fit on `steady_rows(table)`.")
    healthy = operating_points(model, model.healthy_table())
    tested = operating_points(model, judged)
    graded = diagnosis.table["verdict"].isin(GRADES).to_numpy()
    braking = bool((healthy["load"] < 0).any() or (tested["load"] < 0).any())
    strips = coverage(model, settings, braking=braking)
    load_signal = load_signal_of(model.scales)
    speed, load = (heading(judged, name) for name in ("speed", load_signal))
    if load_signal == "power":
        in_si_units = (speed, load) == ("Speed (rpm)", "Power (W)")
        load = "Power ÷ speed (N m)" if in_si_units else "Power ÷ speed"
    axes = [hv.Dimension("speed", label=speed), hv.Dimension("load", label=load)]
    parts = []
    for cleared, name, colour in (
        (True, "fitted", "#DCECF6"),
        (False, "a loss would barely show", "#D3D5D9"),
    ):
        corners = strips[strips["cleared"] == cleared].filter(regex="_low|_high")
        if len(corners):
            boxes = corners[["speed_low", "load_low", "speed_high", "load_high"]].to_numpy()
            area = hv.Rectangles(boxes.round(4), [*axes, "x1", "y1"], label=name)
            parts += [area.opts(color=colour, line_color=colour, show_legend=True)]
    for name, rows, look in (
        ("healthy data", healthy, {"color": COLOURS["healthy"], "size": 4}),
        ("judged", tested[graded], {"color": INK, "marker": "x", "size": 6}),
        (
            CANNOT_TELL,
            tested[~graded],
            {"color": "#882255", "marker": "diamond", "size": 8},
        ),
    ):
        if len(rows):
            points = _sample(rows).round(3).hvplot.scatter("speed", "load", label=name, hover=False)
            parts += [points.opts(**look)]
    return styled(hv.Overlay(parts), title="Where the model can judge")


def loss_curve(losses: np.ndarray) -> Any:
    """Plot an autoencoder's reconstruction error in each epoch."""
    curve = pd.Series(losses, range(1, len(losses) + 1)).hvplot.line(
        xlabel="Epoch", ylabel="MSE (scaled units)", logy=True, color=INK
    )
    return styled(curve, height=240, title="Training loss")


def codes_and_plane(codes: np.ndarray, groups: Iterable[Any], plane: Any, title: str) -> Any:
    """Return a rotating view of rows × 3 codes, and of the plane z = p0 + p1 x + p2 y.

    `groups` has each row's label, or the number of its cluster.
    """
    import plotly.graph_objects as go

    x, y = (np.linspace(axis.min(), axis.max(), 2) for axis in codes.T[:2])
    p0, p1, p2 = plane
    grey = [(0, "#9AA0A8"), (1, "#9AA0A8")]
    sheet = {"colorscale": grey, "showscale": False, "opacity": 0.35, "hoverinfo": "skip"}
    traces = [go.Surface(x=x, y=y, z=p0 + p1 * x + p2 * y[:, None], **sheet)]
    for name, part, look in _kinds(pd.DataFrame(codes[:, :3]).assign(group=list(groups)), "group"):
        symbol = _SYMBOLS_3D.get(look["marker"], look["marker"])
        marker = {"size": 3, "color": look["color"], "symbol": symbol}
        xyz = {axis: part[at].to_numpy("f4") for at, axis in enumerate("xyz")}
        traces += [go.Scatter3d(**xyz, mode="markers", name=name, marker=marker, showlegend=True)]
    # Look almost along the plane, so that height above it shows at once.
    eye = np.array([p2, -p1, 0.0]) / (np.hypot(p1, p2) or 1) * 2.4 + [0, 0, 0.3]
    scene = {f"{axis}axis": {"title": f"Code {axis}", "nticks": 4} for axis in "xyz"}
    layout = {
        "title": {"text": f"<b>{title}</b> (drag to rotate)", "font": {"size": 14}, "x": 0.01},
        "scene": scene
        | {"aspectmode": "data", "camera": {"eye": dict(zip("xyz", eye, strict=True))}},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "itemsizing": "constant"},
        "margin": {"l": 0, "r": 0, "t": 70, "b": 0},
        "font": {"family": FONT, "color": INK},
    }
    return go.Figure(traces, layout | {"height": 440, "template": "none"})


def distances(distance: np.ndarray, labels: Iterable[str], threshold: float) -> Any:
    """Plot each test row's distance to the plane, by its label, against the threshold."""
    rows = pd.DataFrame({"label": list(labels), "distance": distance})
    parts = [
        hv.Scatter(
            (part.index + 1, part["distance"].round(5)), "Test row", _DISTANCE, label=name
        ).opts(size=4, **look)
        for name, part, look in _kinds(rows, "label")
    ]
    line = ([1, len(rows)], [threshold] * 2)
    parts += [hv.Curve(line, "Test row", _DISTANCE, label="threshold").opts(color=INK)]
    return styled(hv.Overlay(parts), title="Distance to the plane")


def elbow(sums: np.ndarray, chosen: int) -> Any:
    """Plot the squared error within 1, 2, 3 and more clusters, or say why there is none."""
    if np.isnan(sums).all():
        return f"Fewer than {FEWEST_ABNORMAL} rows are abnormal, so there is nothing to cluster."
    errors = pd.Series(sums, range(1, len(sums) + 1))
    line = errors.hvplot.line(
        xlabel="Clusters", ylabel="SSE (code units²)", color=INK, label="within clusters"
    )
    mark = hv.Scatter([(chosen, errors.get(chosen))], label="chosen").opts(size=10, color=SERIES[1])
    return styled(line * mark, height=220, title="The elbow")


def clusters(rows: pd.DataFrame, title: str = "Clusters of the abnormal rows") -> Any:
    """Plot the `distance` of rows whose `level` is above 0 against `speed`, coloured by level."""
    abnormal = _sample(rows[rows["level"] > 0])
    colours = np.take(SERIES, abnormal["level"], mode="wrap")
    columns = (abnormal["speed"].round(1), abnormal["distance"].round(5), colours)
    points = hv.Scatter(columns, heading(rows, "speed"), [_DISTANCE, "colour"])
    return styled(points.opts(color="colour", size=4), height=280, title=title, shared_axes=False)


def steps(ablation: pd.DataFrame) -> Any:
    """Plot the test rows' distances, in thresholds, after each step of `model.ablation`."""
    place, names = pd.factorize(ablation["step"])
    ratio = np.maximum(ablation["distance"] / ablation["threshold"], 0.02)
    groups = list(_kinds(ablation.assign(step=place, ratio=ratio).reset_index(), "label"))
    parts = [hv.VLine(1).opts(color=INK, line_width=1)]
    for lane, (name, rows, look) in enumerate(groups):
        placed = rows.assign(step=rows["step"] + 0.22 * (lane - (len(groups) - 1) / 2))
        points = (
            placed[["ratio", "step"]]
            .round(3)
            .hvplot.scatter("ratio", "step", label=name, hover=False, logx=True)
        )
        parts += [points.opts(size=4, alpha=0.6, **look)]
    return styled(
        hv.Overlay(parts),
        height=400,
        title="What each change does",
        xlabel="Distance ÷ threshold",
        ylabel="",
        yticks=list(enumerate(names)),
        invert_yaxis=True,
        logx=True,
        xticks=[(tick, f"{tick:g}") for tick in (0.1, 1, 10, 100)],
        xlim=(0.015, None),
    )
