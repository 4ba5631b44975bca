"""Each reach into a plotting library's private parts still finds what it expects."""

import holoviews as hv
import pandas as pd
from bokeh.embed import components
from bokeh.plotting import figure
from jupyter_bokeh import BokehModel
from panel.io.notebook import AUTOLOAD_NB_JS

from workbench.plots import patches


def test_the_loader_has_a_pause_to_take_out():
    with open(AUTOLOAD_NB_JS.filename, encoding="utf-8") as template:  # noqa: PTH123
        loader = template.read()
    assert patches.without_pause(loader) != loader


def test_a_figures_script_has_a_limit_to_raise():
    script = components(hv.render(hv.Curve([1, 2])))[0]
    assert patches.with_patience(script) != script


def test_hvplot_sets_a_width_that_can_be_dropped():
    line = pd.Series([1, 2]).hvplot.line(color="red")
    assert "width" in line.opts.get(defaults=False).kwargs
    patches.drop_widths(line)
    options = line.opts.get(defaults=False).kwargs
    assert ("width" in options, options["color"]) == (False, "red")


def test_a_canvas_sends_many_changes_as_one_patch(monkeypatch):
    assert hasattr(BokehModel, "_document_patched")
    plot, sent = figure(title="a"), []
    canvas = patches.Canvas(plot)
    monkeypatch.setattr(canvas, "send", lambda message, *_, **__: sent.append(message))
    with canvas.together():
        plot.title.text, plot.height = "b", 123
    assert len(sent) == 3
    assert "123" in sent[-1]["payload"]
