"""A machine's life left, as it was estimated at each age."""

from typing import Any

import holoviews as hv
import pandas as pd

from workbench import pipeline
from workbench.io.dataset import Entry
from workbench.methods.life import METHOD, Settings
from workbench.pages import INK, SERIES
from workbench.pipeline.model import Model
from workbench.plots.theme import styled

__all__ = ["evidence", "life_left"]

MOST_POINTS = 1000


def evidence(entry: Entry, history: pd.DataFrame, model: Model, settings: Settings) -> Any:
    """Draw a log's estimates, or those of a machine's recordings if each gave one."""
    rows = pipeline.measure(METHOD, entry, settings)[0]
    if len(rows) > 1:
        history = pipeline.judge(METHOD, pipeline.tabulate([entry], [rows]), model, settings).table
    return life_left(history) if "left_low" in history else None


def life_left(estimates: pd.DataFrame) -> Any:
    """Draw the last group's life left against its age, from a diagnosis's table."""
    rows = estimates[estimates["group"] == estimates["group"].iloc[-1]]
    rows = rows.reindex(columns=["age", "left", "left_low", "left_high"])
    rows = rows[:: -(len(rows) // MOST_POINTS + 1)][::-1].dropna(subset="left_low")
    band = hv.Area(rows, "age", ["left_low", "left_high"], label="nine times in ten")
    line = hv.Curve(rows, "age", "left", label="estimate").opts(color=INK, tools=["hover"])
    look: dict[str, Any] = {"xlabel": "Age", "ylabel": "Life left", "title": "", "height": 240}
    return styled(
        band.opts(color=SERIES[2], alpha=0.3, line_alpha=0) * line, shared_axes=False, **look
    )
