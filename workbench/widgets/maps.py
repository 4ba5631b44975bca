"""A map whose units open their recordings' spectra when clicked."""

from functools import cache
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.io.dataset import Dataset
from workbench.methods.rotor_bars.paper import LabelledMap
from workbench.pages import INK
from workbench.plots import rotor_bars, som
from workbench.plots.frontend import headless
from workbench.widgets._output import show

__all__ = ["browse_units"]


def browse_units(trained: LabelledMap, table: pd.DataFrame, dataset: Dataset) -> None:
    """Show a rotor model's map with the table's hits, and the spectra of the unit last clicked.

    At first that is the unit of the strongest sideband.
    """
    grid, entries = trained.grid, {entry.file: entry for entry in dataset}
    units = trained.place(table)["unit"]
    hits = np.bincount(units, minlength=len(grid))

    def unit_at(x: float, y: float) -> int:
        return int(np.linalg.norm(grid.centres - (x, y), axis=1).argmin())

    def draw_map(x: float, y: float) -> Any:
        outline = som.hexagons(grid.centres[[unit_at(x, y)]], {})
        outline.opts(fill_alpha=0, line_color=INK, line_width=3, tools=[])
        title = "Labels by vote, and hits"
        return som.lattice(som.labelled(grid, trained.labels, hits, title) * outline, title)

    @cache
    def draw_spectra(unit: int) -> Any:
        files = table.loc[units.index[units == unit], "file"]
        heading = f"Unit {unit} holds {len(files)} of the recordings"
        return rotor_bars.spectra([entries[file] for file in files], heading)

    x, y = grid.centres[units[table["(1-2s)f"].idxmax()]]
    if headless():
        show(draw_map(x, y), draw_spectra(unit_at(x, y)))
        return
    tap = hv.streams.Tap(x=x, y=y)
    clickable = hv.DynamicMap(draw_map, streams=[tap])
    show(clickable, hv.DynamicMap(lambda x, y: draw_spectra(unit_at(x, y)), streams=[tap]))
