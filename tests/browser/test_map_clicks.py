import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

CELL = """
import workbench as wb
from workbench.simulate.induction import example
from workbench.widgets.maps import browse_units

motors = example()
table = wb.features("rotor-bars", motors)
trained = wb.fit("rotor-bars", table).estimator.map
"""
# The page's place of the centre of the unit with the most healthy recordings, and its number.
HEALTHY_UNIT = """() => {
  const view = [...Bokeh.index.all_views()].find(view => view.frame && view.model.match_aspect);
  const box = view.el.getBoundingClientRect();
  const cells = view.model.renderers[0].data_source.data;
  const scores = [...cells.hits].map((hits, unit) => cells.label[unit] == "healthy" ? hits : 0);
  const unit = scores.indexOf(Math.max(...scores));
  const x = view.frame.x_scale.compute(cells.x[unit]);
  return [box.x + x, box.y + view.frame.y_scale.compute(cells.y[unit]), unit];
}"""
SHOWS_UNIT = """unit => [...Bokeh.index.all_views()].some(view =>
  view.model.title?.text?.startsWith(`Unit ${unit} holds`) &&
  [...view.model.renderers[0].data_source.data.file].every(file => file.includes("healthy")))"""


def test_clicking_a_unit_shows_its_spectra(lab):
    lab.write("map.ipynb", CELL, "browse_units(trained, table, motors)")
    lab.open("map.ipynb")
    figures = lab.page.locator(".bk-Figure")
    expect(figures).to_have_count(2)
    figures.first.scroll_into_view_if_needed()
    x, y, unit = lab.page.evaluate(HEALTHY_UNIT)
    assert not lab.page.evaluate(SHOWS_UNIT, unit)
    lab.page.mouse.click(x, y)
    lab.page.wait_for_function(SHOWS_UNIT, arg=unit)
    lab.page.wait_for_timeout(500)
    assert lab.page.evaluate(HEALTHY_UNIT) == pytest.approx([x, y, unit], abs=1)  # it stays put
    assert lab.page.problems == []
