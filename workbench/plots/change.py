"""A machine now, against what it read when it was healthy."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench import pipeline
from workbench.io.dataset import Entry
from workbench.methods.baseline import baselines_for
from workbench.methods.change import METHOD, Settings
from workbench.methods.change.verdict import deviations_of
from workbench.pages import COLOURS
from workbench.pipeline.model import Model
from workbench.plots.theme import styled
from workbench.verdicts import HEALTHY, MILD

__all__ = ["evidence", "now_and_then"]

MOST_COLUMNS = 12
USUAL = 3  # Nearly all healthy rows lie within this many times their scatter.


def evidence(entry: Entry, history: Any, model: Model, settings: Settings) -> Any:
    """Draw a recording against its healthy self."""
    return now_and_then(
        pipeline.tabulate([entry], [pipeline.measure(METHOD, entry, settings)[0]]), model
    )


def now_and_then(table: pd.DataFrame, model: Model) -> Any:
    """Draw the columns that have moved most, in the row of a feature table that has moved most."""
    fitted = model.estimator
    place = table.filter(["machine", "point"]).iloc[-1].to_dict()
    normal = baselines_for(place, fitted.normals)[0][0]
    deviations = deviations_of(table, fitted, normal)[0]
    moved = deviations[normal.distances(deviations).argmax()]
    rows = pd.DataFrame({"column": fitted.columns, "moved": moved, "times": moved / normal.scatter})
    rows = rows.loc[np.sort(rows["times"].abs().nlargest(MOST_COLUMNS).index)[::-1]]
    rows["place"] = np.arange(len(rows))
    then = hv.Rectangles(
        [(-USUAL, -0.5, USUAL, len(rows) - 0.5)],
        ["times", "place", "x1", "y1"],
        label="when healthy",
    )
    now = hv.Scatter(rows, "times", ["place", "column", "moved"], label="now")
    return styled(
        then.opts(color=COLOURS[HEALTHY], alpha=0.2, line_alpha=0, show_legend=True)
        * now.opts(color=COLOURS[MILD], size=9, tools=["hover"], padding=0.05),
        yticks=[(row.place, f"{row.column}: {row.moved:+.2g}") for row in rows.itertuples()],
        xlabel="Move, in times its healthy scatter",
        ylabel="",
        title="Now against then",
        height=90 + 20 * len(rows),
        shared_axes=False,
    )
