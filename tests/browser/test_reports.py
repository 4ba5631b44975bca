"""The reports as their readers get them: one file each, in Chromium, with the network off."""

import json
import re
import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import expect

from workbench.io.dataset import write_csv
from workbench.pipeline import example_model
from workbench.report._notebooks import default_reports, shipped_notebooks
from workbench.simulate import pmsm

pytestmark = pytest.mark.slow

MEGABYTES = {name: 8 if name == "demagnetization" else 4 for name in default_reports()}
# How many colours each Bokeh plot has painted; empty axes have only a few greys.
COLOURS_DRAWN = """() => [...Bokeh.index.query(view => view.model.type == "Figure")].map(view => {
    const canvas = view.export("png", false).canvas;
    const {x0, y0, width, height} = view.frame.bbox;
    const pixels = canvas.getContext("2d").getImageData(x0, y0, width, height).data;
    return new Set(new Uint32Array(pixels.buffer)).size;
})"""


def report(folder, *words):
    subprocess.run([sys.executable, "-m", "workbench", "report", *words], cwd=folder, check=True)
    return folder / "reports"


def assert_drawn(page, path):
    figures = len(re.findall(r'<div class="figure">', path.read_text("utf-8")))
    page.goto(path.as_uri())
    page.wait_for_function(
        f"Bokeh.documents.length == {figures} && Bokeh.documents.every(d => d.is_idle)",
        timeout=120_000,
    )
    colours = page.evaluate(COLOURS_DRAWN)
    assert len(colours) >= figures > 0
    assert min(colours) > 5
    assert page.problems == []


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    return report(tmp_path_factory.mktemp("empty"))


@pytest.mark.parametrize("name", default_reports())
def test_a_report_draws_every_figure_offline_on_a_phone(reports, page, name):
    page.set_viewport_size({"width": 390, "height": 800})
    assert_drawn(page, reports / f"{name}.html")
    assert page.locator("h1 + *").get_attribute("class") == "conclusion"
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert (reports / f"{name}.html").stat().st_size < MEGABYTES[name] * 1e6
    assert f'href="{name}.html"' in (reports / "index.html").read_text("utf-8")
    for view in page.locator(".plotly-graph-div").all():
        assert view.locator("canvas").count() > 0


# The paper's recipe must stay as poor, and as good, as the manual says that it is.
SIMULATED = {
    "demagnetization": {"paper": (0.3, 0.5), "recommended": (0.98, 1), "baseline": (0.98, 1)},
    "rotor-bars": {"paper": (0.7, 0.97), "recommended": (0.98, 1), "baseline": (0.8, 1)},
    "tool-wear": {"paper": (0.4, 0.8), "recommended": (0.9, 1), "baseline": (0.9, 1)},
}


@pytest.mark.parametrize("name", SIMULATED)
def test_the_three_scores_keep_their_level_and_say_how_they_were_made(reports, name):
    result = json.loads((reports / f"{name}.json").read_bytes())
    assert result["data"] == "simulated"
    for recipe, (low, high) in SIMULATED[name].items():
        score = result["scores"][recipe]
        assert low <= score["accuracy"] <= high
        assert score["split"]
        assert score["call"].startswith("wb.fit(")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "data", "words", "files", "least"),
    [
        ("rotor-bars", "rotor-bars", [], 180, 0.98),
        ("tool-wear", "milling", ["-p", "severe_mm=0.4"], 167, 0.8),
    ],
)
def test_measured_data_gets_a_report(measured, tmp_path, page, name, data, words, files, least):
    folder = report(tmp_path, name, "--data", measured / "data" / data, *words)
    assert_drawn(page, folder / f"{name}.html")
    result = json.loads((folder / f"{name}.json").read_bytes())
    assert result["data"].endswith(data)
    assert len(result["verdicts"]) == files
    assert result["scores"]["recommended"]["accuracy"] >= least


@pytest.mark.slow
@pytest.mark.parametrize("name", SIMULATED)
def test_the_thorough_studies_run(tmp_path, name):
    folder = report(tmp_path, name, "-p", "thorough=true")
    score = json.loads((folder / f"{name}.json").read_bytes())["scores"]["recommended"]
    assert score["accuracy"] >= SIMULATED[name]["recommended"][0]
    assert "over 10 seeds" in (folder / f"{name}.html").read_text("utf-8")


def test_on_paper_no_figure_is_blank_or_cut(reports, page):
    assert_drawn(page, reports / "demagnetization.html")
    views = page.locator(".plotly-graph-div").count()
    expect(page.locator("img.print")).to_have_count(views)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 718, "height": 1000})  # A4, within its margins
    assert page.locator("img.print:visible").count() == views > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 718


def test_every_row_of_a_stack_of_modes_is_named(reports, page):
    assert_drawn(page, reports / "tool-wear.html")
    policies = page.evaluate(
        """[...Bokeh.index.query(view => view.model.major_label_overrides?.size > 1)]
            .map(view => view.model.major_label_policy.type)"""
    )
    assert set(policies) == {"AllLabels"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "step", "other"),
    [
        ("demagnetization", "MaxAbsScaler", "StandardScaler"),
        (
            "rotor-bars",
            'AgglomerativeClustering(clusters, linkage=\\"ward',
            'AgglomerativeClustering(1, linkage=\\"ward',
        ),
        (
            "tool-wear",
            "decompose = partial(jeemd, trials=count",
            "decompose = partial(eemd, trials=count",
        ),
    ],
)
def test_a_swapped_step_reaches_the_score(reports, tmp_path, name, step, other):
    text = shipped_notebooks()[name].read_text("utf-8")
    assert step in text
    (tmp_path / "mine.ipynb").write_text(text.replace(step, other), "utf-8")
    before = json.loads((reports / f"{name}.json").read_bytes())["scores"]
    after = json.loads((report(tmp_path, "mine.ipynb") / "mine.json").read_bytes())["scores"]
    assert after["as edited"] != before["as edited"]
    assert after["recommended"] == before["recommended"]


@pytest.mark.slow
def test_a_faulty_file_is_never_fitted_as_healthy_and_a_bare_figure_is_kept(tmp_path, page):
    write_csv(tmp_path / "severe.csv", pmsm.demo("severe"))
    example_model("demagnetization").save(tmp_path / "m.model")
    folder = report(tmp_path, "demagnetization", "--data=severe.csv", "--model=m.model")
    text = (folder / "demagnetization.html").read_text("utf-8")
    assert "No rows are labelled healthy" in text
    assert "Healthy codes" not in text
    cell = nbformat.v4.new_code_cell("import hvplot.pandas, pandas\npandas.Series([1, 3]).hvplot()")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "bare.ipynb")
    page.goto((report(tmp_path, "bare.ipynb") / "bare.html").as_uri())
    page.locator(".figure canvas").first.wait_for(state="attached")
