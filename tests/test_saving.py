"""Figures for print keep their size, data, words and colours."""

import re
from pathlib import Path

import holoviews as hv
import nbformat
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.image import imread

import workbench as wb
from workbench.io.dataset import Entry
from workbench.learning.som import SelfOrganizingMap
from workbench.machines import Reading, Trend
from workbench.methods import NAMES, get_method
from workbench.methods.rotor_bars import Settings
from workbench.pages import COLOURS
from workbench.plots import results, som
from workbench.plots.saving import as_matplotlib
from workbench.report import shipped_notebooks, write_reports

TONE = wb.read(np.sin(2 * np.pi * 50 * np.arange(2000) / 1000), rate=1000)


def test_each_format_has_a_columns_width_and_keeps_its_words(tmp_path):
    for name in ("a.pdf", "a.svg", "a.PNG"):
        wb.save_figure(TONE.spectrum().opts(title="$5 to $6"), tmp_path / name, dpi=254)
    assert imread(tmp_path / "a.PNG").shape[1] == pytest.approx(900, abs=1)
    assert re.search(rb"/MediaBox \[ 0 0 255\.1", (tmp_path / "a.pdf").read_bytes())
    assert {"Frequency (Hz)", "$5 to $6"} <= set(
        re.findall(">([^<]*)</text>", (tmp_path / "a.svg").read_text("utf-8"))
    )


def test_a_spectrums_peak_is_where_it_was():
    [axes] = as_matplotlib(TONE.spectrum()).axes
    hz, amplitude = axes.lines[0].get_data()
    assert (hz[amplitude.argmax()], amplitude.max()) == pytest.approx((50, 1), rel=0.01)
    assert axes.get_yscale() == "log"


def test_a_history_keeps_its_dates_colours_and_grade_lines():
    indicator = get_method("rotor-bars").indicator
    history = [
        Reading(
            Entry("f", Path("f")),
            "",
            "",
            "",
            {indicator.figure: db},
            time=time,
            settings=vars(Settings()),
        )
        for time, db in (("2026-01-01", -60.0), ("2026-03-01", -30.0))
    ]
    [axes] = as_matplotlib(results.trend(Trend.of(indicator, history))).axes
    healthy, severe = axes.collections
    assert np.subtract(severe.get_offsets()[0], healthy.get_offsets()[0]).tolist() == [59, 30]
    assert to_hex(severe.get_facecolor()[0]) == COLOURS["severe"].lower()
    assert {-44, -35} <= {line.get_ydata()[0] for line in axes.lines}
    assert axes.get_xlim()[0] < healthy.get_offsets()[0, 0] < axes.get_xlim()[1]


def test_a_maps_hexagons_are_regular_on_paper():
    grid = (
        SelfOrganizingMap(4, 3, epochs=2).fit(np.random.default_rng(0).normal(size=(40, 3))).grid_
    )
    page = as_matplotlib(som.u_matrix(grid), width=120, height=40)
    page.draw_without_rendering()
    axes = page.axes[0]
    corners = axes.transData.transform(axes.collections[0].get_paths()[0].vertices[:7])
    sides = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    assert sides == pytest.approx([sides[0]] * 6)


@pytest.mark.parametrize(
    ("figure", "name", "words"),
    [
        (TONE, "a.pdf", "no figure"),
        (hv.Curve([1]), "a.jpg", "must end"),
        (hv.Div("a"), "a.pdf", ""),
    ],
)
def test_what_cannot_be_saved_is_refused_and_leaves_no_file(figure, name, words, tmp_path):
    with pytest.raises(wb.WorkbenchError, match=words or "cannot be saved"):
        wb.save_figure(figure, tmp_path / name)
    assert list(tmp_path.iterdir()) == []


SAVE_EACH = """
import workbench as wb, workbench.widgets._output as output, holoviews as hv, itertools
numbers, as_html = itertools.count(), output.as_html
def saving(item):
    if isinstance(item, hv.core.Dimensioned) or output.is_plotly(item):
        wb.save_figure(item, f"{FOLDER}/{next(numbers)}.svg")
    return as_html(item)
output.as_html = saving
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_figure_of_a_notebook_can_be_saved(name, tmp_path):
    notebook = nbformat.read(shipped_notebooks()[name], as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(f"FOLDER = {str(tmp_path)!r}{SAVE_EACH}"))
    nbformat.write(notebook, tmp_path / "all.ipynb")
    write_reports([tmp_path / "all.ipynb"], tmp_path / "out")
    assert len(list(tmp_path.glob("*.svg"))) >= 4
