"""The figures of flux loss, and of where it can be judged."""

from dataclasses import replace

import holoviews as hv
import numpy as np
import pytest

import workbench as wb
from workbench.io.dataset import Entry
from workbench.methods.demagnetization import Settings
from workbench.methods.demagnetization.model import coverage
from workbench.plots import demagnetization as plots
from workbench.simulate import pmsm


def test_the_map_shades_what_was_fitted(model):
    strips = coverage(model.estimator.flux, Settings(), braking=False)
    assert strips.cleared.mean() > 0.9
    extent = [strips.speed_low.min(), strips.speed_high.max(), strips.load_high.max()]
    assert extent == pytest.approx([0.85 * 200, 1.05 * 2000, 1.1 * 2.55], rel=0.12)


@pytest.mark.parametrize(("speed", "label", "level"), [(1500, "mild", 10), (0, "cannot tell", -3)])
def test_the_evidence_figure_shows_each_window(model, speed, label, level):
    log = pmsm.record(pmsm.SERVO, speed, 1.5, seconds=6, rate=50, flux_loss=0.1)
    figure = plots.evidence(Entry("log.csv", log), None, model, Settings())
    (points,) = figure.traverse(specs=[hv.Scatter])
    assert points.label == label
    assert points.dimension_values(1) == pytest.approx(np.full(6, level), abs=2)
    assert hv.render(figure).xaxis.axis_label == "Time (s)"


@pytest.mark.parametrize(
    ("unit", "heading"), [("%", "Torque (%)"), ("", "Torque"), ("lbf ft", "Torque (N m)")]
)
def test_a_signal_is_headed_by_the_unit_that_it_is_in(unit, heading):
    log = pmsm.as_recording(pmsm.protocol(repeats=1)[0])
    table = wb.features("demagnetization", replace(log, units=(*log.units[:-1], unit)))
    assert plots.preview(table).columns[-1] == heading
    model = wb.fit("demagnetization", table)
    figure = plots.operating_map(model, table, wb.diagnose("demagnetization", table, model=model))
    assert hv.render(figure).yaxis.axis_label == heading


def test_the_figure_draws_the_lower_edge_where_the_magnets_temperature_is_known():
    def log(seed):
        cycle = pmsm.drive_cycle(seed=seed)
        samples = np.vstack([cycle.samples, np.full(len(cycle), 25.0)])
        names, units = (*cycle.channels, "magnet temperature"), (*cycle.units, "°C")
        return replace(cycle, samples=samples, channels=names, units=units)

    model = wb.fit("demagnetization", log(0))
    figure = plots.evidence(Entry("log.csv", log(1)), None, model, Settings())
    assert [line.y for line in figure.traverse(specs=[hv.HLine])] == [1.5, 17.5]
