"""Figures of cuts, their features, and wear along a tool's life."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.channels import cutting_sensors, role_of
from workbench.io.dataset import Entry
from workbench.methods.tool_wear.features import steady_part
from workbench.methods.tool_wear.paper import MODES, PAPER
from workbench.methods.tool_wear.settings import Settings
from workbench.pages import COLOURS, INK, MARKERS, SERIES
from workbench.plots.signals import plot_signals
from workbench.plots.theme import grade_lines, styled
from workbench.recording import Recording
from workbench.verdicts import CANNOT_TELL, MILD, SEVERE

if TYPE_CHECKING:
    from workbench.pipeline.model import Model

__all__ = [
    "evidence",
    "feature_ranks",
    "median_features",
    "mode_features",
    "steady_cut",
    "wear_curves",
]

MOST_TOOLS = 24  # One figure shows this many tools side by side.
MOST_POINTS = 600  # A scatter draws at most this many points of each state.
KINDS = {
    "J-EEMD": (SERIES[1], "circle"),
    "level": (INK, "square"),
    "shape": (SERIES[2], "triangle"),
}
_DASHED = {"line_dash": "dashed", "line_width": 1.5}


def steady_cut(recording: Recording, channel: str) -> Any:
    """Draw one sensor of a cut, with the steady part shaded."""
    cut = cutting_sensors(recording)
    first, stop = steady_part(cut)
    shade = hv.VSpan(*cut.time_at(np.array([first, stop - 1]))).opts(color=SERIES[1], alpha=0.15)
    title = "The steady part of a cut (shaded)"
    return styled(plot_signals(cut[channel]) * shade, height=200, title=title, show_legend=False)


def _leading(cuts: pd.DataFrame) -> list[str]:
    """Return two of the table's channels: a vibration and an emission, where it has them."""
    names = [name.removesuffix(":energy_1") for name in cuts.filter(regex=":energy_1$")]
    names = sorted(names, key=lambda name: role_of(name) != "vibration")
    return [*names[:1], *sorted(names[1:], key=lambda name: role_of(name) != "emission")][:2]


def mode_features(cuts: pd.DataFrame, channels: Sequence[str] = ()) -> Any:
    """Draw each mode's energy ratio against its gravity frequency, by the cuts' `state`."""
    panels = []
    for channel in channels or _leading(cuts):
        layers = []
        for state, part in cuts.groupby("state", sort=False):
            hz, ratio = (
                part.reindex(columns=[f"{channel}:{kind}_{n + 1}" for n in range(MODES)])
                .to_numpy()[:: MODES * len(part) // MOST_POINTS + 1]
                .ravel()
                for kind in ("gravity_hz", "energy")
            )
            look = state if state in COLOURS else MILD if state else CANNOT_TELL
            layers.append(
                pd.DataFrame({"hz": hz, "ratio": ratio}).hvplot.scatter(
                    "hz", "ratio", label=state or "unknown", color=COLOURS[look],
                    marker=MARKERS[look], size=30, alpha=0.65, hover=False,
                )
            )  # fmt: skip
        axes = {"xlabel": "Gravity frequency (Hz)", "ylabel": "Energy ratio", "ylim": (0, None)}
        title = f"Modes 1 to {MODES} of {channel}"
        panels.append(styled(hv.Overlay(layers), height=260, title=title, **axes))
    return hv.Layout(panels).cols(1).opts(shared_axes=False, sizing_mode="stretch_width")


def median_features(cuts: pd.DataFrame, channels: Sequence[str] = ()) -> pd.DataFrame:
    """Return the median energy ratios and gravity frequencies of each channel in each `state`."""
    kinds = ("Energy ratio {}", "Gravity {} (Hz)")
    headings = [kind.format(n + 1) for kind in kinds for n in range(MODES)]
    rows = [
        (
            channel,
            state or "unknown",
            *part.reindex(columns=[f"{channel}:{name}" for name in PAPER]).median(),
        )
        for channel in channels or _leading(cuts)
        for state, part in cuts.groupby("state", sort=False)
    ]
    return pd.DataFrame(rows, columns=["Channel", "State", *headings]).round(3)


def feature_ranks(ranking: pd.DataFrame) -> Any:
    """Draw every feature by its separation and trend, or return None where either is unknown."""
    known = ranking.dropna().reset_index().assign(strength=lambda table: table["trend"].abs())
    if known.empty:
        return None
    layers = [
        known[known["kind"] == kind].hvplot.scatter(
            "separation", "strength", label=kind, color=colour, marker=marker, size=60, alpha=0.8,
            hover_cols=["feature"],
        )
        for kind, (colour, marker) in KINDS.items()
    ]  # fmt: skip
    return styled(
        hv.Overlay(layers),
        title="The best features lie top right",
        xlabel="Separation of the states (η²)",
        ylabel="Steadiness of the trend (|ρ|)",
        xlim=(-0.02, 1.02),
        ylim=(-0.03, 1.05),
    )


def wear_curves(cuts: pd.DataFrame, limit: float) -> Any:
    """Draw the tools side by side: each cut's `estimate` from `low` to `high`, and its `reading`.

    `cuts` are in order, and `tool` numbers their tools.
    """
    tool = cuts["tool"].rank(method="dense") - 1 if "group" in cuts else 0 * cuts["tool"]
    by_tool = cuts.groupby(tool)
    place = tool + 0.85 * (by_tool.cumcount() + 0.5) / by_tool["tool"].transform("size")
    cuts = cuts.assign(place=place.round(4))[tool < MOST_TOOLS]
    tools = [life for _, life in cuts.dropna(subset="estimate").groupby(tool)]
    bands = [
        (np.r_[life["place"], life["place"][::-1]], np.r_[life["low"], life["high"][::-1]])
        for life in tools
    ]
    # A NaN lifts the pen between tools.
    line = np.vstack([np.r_[life[["place", "estimate"]], [[np.nan] * 2]] for life in tools])
    read = cuts[["place", "reading", "file"]].dropna().rename(columns={"reading": "wear"})
    ends = [(0, limit), (len(tools), limit)]
    layers = [
        hv.Polygons(bands, ["place", "wear"]).opts(color=SERIES[2], alpha=0.3, line_color=None),
        hv.Curve(line, "place", "wear", label="estimate").opts(color=SERIES[5], line_width=2),
        read.hvplot.scatter(
            "place", "wear", label="reading", color=INK, size=14, hover_cols="file"
        ),
        hv.Curve(ends, label="limit").opts(color=COLOURS[SEVERE], **_DASHED),
    ]
    names = [
        (int(life["place"].iloc[0]) + 0.425, str(life["group"].iloc[0]) if "group" in life else "")
        for life in tools
    ]
    shown = f" (the first {MOST_TOOLS} tools)" if tool.max() >= MOST_TOOLS else ""
    return styled(
        hv.Overlay(layers),
        height=340,
        title=f"Held-out wear, with 90 % intervals{shown}",
        xlabel="Each tool's cuts, in order",
        ylabel="Flank wear (mm)",
        xlim=(-0.1, len(tools)),
        xticks=names,
        xrotation=60,
    )


def evidence(entry: Entry, history: pd.DataFrame, model: "Model | None", settings: Settings) -> Any:
    """Draw the wear of this cut's tool against its cutting time, with its interval and the limit.

    `history` has each file's facts and figures. With no millimetres, the cut itself is drawn.
    """
    tool = entry.facts.get("group")
    rows = history[history["group"] == tool] if tool and "group" in history else history
    rows = rows if tool else rows[rows["file"] == entry.file]
    if "wear_mm" not in rows or (rows := rows.dropna(subset="wear_mm")).empty:
        cut = cutting_sensors(entry.load())
        return steady_cut(cut, cut.channels[0])
    rows = rows.assign(file=[Path(file).name for file in rows["file"]])
    timed = "cutting_time" in rows and rows["cutting_time"].notna().all()
    rows = rows.assign(age=rows["cutting_time"] if timed else np.arange(1, len(rows) + 1))
    rows, last = rows.sort_values("age"), rows["age"].max()
    axes = [hv.Dimension("age", label="Cutting time (min)" if timed else "Cut"), "wear_mm"]
    bars = (rows["age"], rows["wear_low_mm"], rows["age"], rows["wear_high_mm"])
    end = 1.15 * last if timed and last else last + 1
    limit = hv.Curve([(0, settings.limit_mm), (end, settings.limit_mm)], *axes, label="limit")
    layers = [
        hv.Segments(bars, [*axes, "x1", "y1"]).opts(color="#C9CDD3", line_width=4),
        hv.Curve(rows, *axes).opts(color=INK, line_width=1),
        *grade_lines(*settings.edges),
        limit.opts(color=INK, line_dash="dotted", line_width=2),
    ]
    for verdict, part in rows.groupby("verdict"):
        marks = hv.Scatter(part, axes[0], ["wear_mm", "file"], label=verdict)
        layers.append(
            marks.opts(color=COLOURS[verdict], marker=MARKERS[verdict], size=9, tools=["hover"])
        )
    top = 1.1 * max(rows["wear_high_mm"].max(), settings.limit_mm, settings.severe_mm)
    title = f"Wear of {tool or Path(entry.file).name}, with 90 % intervals"
    look: dict[str, Any] = {
        "ylabel": "Flank wear (mm)",
        "xlim": (0, end),
        "ylim": (0, top),
        "shared_axes": False,
    }
    return styled(hv.Overlay(layers), height=280, title=title, **look)
