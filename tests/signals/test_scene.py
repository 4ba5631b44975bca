"""What the viewer works out, the code that it shows, and the plain figures."""

import holoviews as hv
import numpy as np
import pytest
from bokeh.models import HoverTool
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.io.dataset import write_csv
from workbench.simulate import bearing

PUMP = bearing.demo("severe", seconds=3)
OTHER = bearing.simulate(rate=20_000, seconds=2)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "unit": st.sampled_from(["g", "mm/s"]),
        "low": st.just(100),
        "axis": st.sampled_from(["cpm", "orders"]),
        "db": st.booleans(),
        "stacked": st.booleans(),
        "window": st.just("flattop"),
        "resolution_hz": st.sampled_from([0.01, 4]),
        "seconds": st.sampled_from([(0.5, 0.75), (2.5, 3)]),
        "bearing": st.just((3.585, 5.415)),
    },
)


def curves(figure):
    return [curve.array() for curve in figure.traverse(specs=[hv.Curve])]


@given(OPTIONS, st.sampled_from([0, 1770]))
def test_the_code_draws_what_is_shown(options, speed):
    recordings = [PUMP, OTHER] if speed else [PUMP]
    scene = wb.view(*recordings, speed=speed, **options).scene
    scene.point_at("spectrum", 30, 30)
    made = {"wb": wb, "recordings": recordings}
    exec(scene.code(), made)
    _, spectrum, envelope, _ = scene.figures()
    for ours, theirs in zip(
        curves(spectrum + envelope), curves(made["spectrum"] + made["envelope"]), strict=True
    ):
        assert np.array_equal(ours, theirs)


def test_a_files_name_stays_text_and_the_figures_can_be_saved(tmp_path):
    write_csv(path := tmp_path / "it's <b>a $pump$.csv", PUMP)
    scene = wb.view(path, path, stacked=True).scene
    exec(scene.code(), made := {"wb": wb})
    for figure in [*scene.figures(), made["spectrum"]]:
        wb.save_figure(figure, tmp_path / "figure.svg")
    assert made["parts"][0].samples == pytest.approx(PUMP["vibration"].samples, rel=1e-5)


def test_the_marks_are_the_machines_own_frequencies():
    scene = wb.view(
        OTHER, speed=1440, bearing=(3.585, 5.415, 2.357), teeth=(23, 58), supply=50
    ).scene
    marks = {name: hz for hz, name in scene.marks("spectrum")}
    expected = {
        "outer race": 86.04,
        "ball": 113.136,
        "mesh": 552,
        "next shaft": 9.5172,
        "(1-2s)f": 46,
    }
    assert {name: marks[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_a_long_view_is_sampled_and_a_zoom_is_resolved():
    index = np.arange(3_000_000)
    x = np.sin(2 * np.pi * 0.1 * index) + 0.1 * np.sin(2 * np.pi * 0.10001 * index)
    scene = wb.view(wb.read(x, 1000)).scene
    assert "averages=4" in scene.code()
    scene.zooms["spectrum"] = (99.9, 100.1)
    assert list(scene.peaks("spectrum")["hz"][:2]) == pytest.approx([100, 100.01], abs=1e-3)


def test_plain_spectra_overlay_at_full_width_with_their_own_colours_names_and_hover():
    drawn = hv.render(PUMP["vibration"].spectrum() * wb.read(OTHER.samples, 20_000).spectrum())
    lines = [each.glyph for each in drawn.renderers if type(each.glyph).__name__ == "Line"]
    assert len({line.line_color for line in lines}) == len(drawn.legend[0].items) == 2
    assert (drawn.sizing_mode, drawn.xaxis.axis_label) == ("stretch_width", "Frequency (Hz)")
    assert drawn.select({"type": HoverTool})


@given(st.floats(0.02, 3), st.sampled_from([None, (2000, 4000), (90, 110)]))
def test_a_spectrogram_fills_its_band_and_its_time(seconds, band):
    found = wb.spectrogram(PUMP["vibration"].between(0, seconds), band_hz=band)
    assert np.isfinite(found.amplitude[0, 0]).sum() >= min(200, seconds * 1500)
    low, high = band or (0, 6000)
    step = found.hz[1] - found.hz[0]
    assert (found.hz[0], found.hz[-1]) == pytest.approx((low, high), abs=1.5 * step)
    assert hv.render(PUMP.spectrogram(band_hz=band, resolution_hz=10, window="flattop"))
