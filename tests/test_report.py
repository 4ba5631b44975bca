"""Running notebooks, tried on a small one that can be told to fail."""

import json
import socket
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from jupyter_client.connect import LocalPortCache
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

import workbench as wb
from workbench.cli import main
from workbench.io.dataset import write_csv
from workbench.methods import get_method
from workbench.report import kernel, shipped_notebooks
from workbench.simulate import induction
from workbench.widgets._controls import report_command

CELLS = [
    new_markdown_cell("# A small study\n\nIts law is $E = m c^2$."),
    new_markdown_cell("Move the slider.", metadata={"tags": ["live"]}),
    new_code_cell(
        'asset: str = ""\nseed: int = 0\nnoise: float = 0.0\n'
        'thorough: bool = False\nfail: str = ""',
        metadata={"tags": ["parameters"]},
    ),
    new_code_cell(
        """
import ipywidgets
from IPython.display import display
secret = 1 / (fail != "cell")
with (box := ipywidgets.Output()):
    1 / (fail != "widget")
"""
    ),
    new_code_cell(
        """
score = {"accuracy": 1 - noise - seed / 100, "spread": None, "split": "by hand"}
result = {"verdict": None, "headline": asset, "data": "simulated", "scores": {"paper": score}}
display({"text/html": "<p>The verdict</p>"}, metadata={"workbench": result}, raw=True)
""",
        metadata={"tags": ["verdict"]},
    ),
]


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = new_notebook(cells=CELLS, metadata={"kernelspec": kernelspec})
    nbformat.write(notebook, tmp_path / "small.ipynb")

    def report(*words):
        return (
            main(["report", str(tmp_path / "small.ipynb"), f"--out={tmp_path}", *words]),
            capsys.readouterr().err,
        )

    return report


def test_a_report_opens_with_its_verdict_and_keeps_text_as_text(report, tmp_path):
    asset = '0042 "\\<script>é'
    assert report("-p", f"asset={asset}", "-p", "thorough=false")[0] == 0
    result = json.loads((tmp_path / "small.json").read_bytes())
    assert (result["headline"], result["parameters"]["thorough"]) == (asset, False)
    page = (tmp_path / "small.html").read_text("utf-8")
    assert page.index("A small study") < page.index("The verdict") < page.index("<math")
    assert not any(text in page for text in ("secret", "Move the slider", "<script>é"))
    assert "&lt;script&gt;é" in (tmp_path / "index.html").read_text("utf-8")
    assert report("--code")[0] == 0
    assert "secret" in (tmp_path / "small.html").read_text("utf-8")


@pytest.mark.parametrize("place", ["cell", "widget"])
def test_a_failure_is_told_and_leaves_the_last_report(report, tmp_path, place):
    assert report()[0] == 0
    last = (tmp_path / "small.html").read_bytes()
    status, message = report("-p", f"fail={place}")
    assert status == 1
    assert place in message
    assert "ZeroDivisionError" in message
    assert (tmp_path / "small.html").read_bytes() == last


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-p noize=0.1", "did you mean 'noise'"),
        ("-p noise=loud", "a number"),
        ("-p noise=nan", "a number"),
        ("-p seed=1.5", "whole number"),
        ("-p thorough=maybe", "true or false"),
        ("--sweep seed=1,x", "whole number"),
        ("--rate 100", "--data"),
    ],
)
def test_a_wrong_parameter_stops_the_run_before_a_kernel_starts(report, monkeypatch, words, cause):
    monkeypatch.delattr(kernel, "kernel")
    status, message = report(*words.split())
    assert status == 1
    assert cause in message


def test_a_sweep_compares_every_combination(report, tmp_path):
    assert report("--sweep", "noise=0.1,0.3", "--sweep", "seed=0,2")[0] == 0
    assert list(pd.read_csv(tmp_path / "sweep.csv")["paper"]) == pytest.approx(
        [0.9, 0.88, 0.7, 0.68]
    )
    means = pd.read_csv(tmp_path / "sweep-summary.csv")[["mean", "spread", "seeds"]]
    assert list(means.iloc[1]) == pytest.approx([0.69, 0.02 / 2**0.5, 2])
    assert "Bokeh.embed" in (tmp_path / "sweep.html").read_text("utf-8")


def test_a_sweep_says_when_a_parameter_changed_nothing(report, tmp_path):
    assert report("--sweep", "thorough=true,false")[0] == 0
    assert "thorough changed no score" in (tmp_path / "sweep.html").read_text("utf-8")


def test_the_exported_command_quotes_what_was_typed_and_runs_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = {"seed": 3, "data": "my runs; rm", "opening": {"rate": 500}, "unrelated": 1}
    assert report_command("rotor-bars", values) == (
        f"workbench report rotor-bars '--data={tmp_path}/my runs; rm' -p seed=3 --rate 500"
    )


def test_plain_papermill_runs_a_notebook(tmp_path):
    words = [shipped_notebooks()["capture"], "out.ipynb", "-p", "state", "mild", "-k", "python3"]
    subprocess.run([sys.executable, "-m", "papermill", *words], cwd=tmp_path, check=True)
    cells = nbformat.read(tmp_path / "out.ipynb", as_version=4).cells
    shown = [output.get("metadata", {}) for cell in cells for output in cell.get("outputs", ())]
    assert [found["workbench"]["verdict"] for found in shown if "workbench" in found] == ["mild"]


@pytest.mark.parametrize("name", ["index.html", "small.html", "small.json"])
def test_a_users_file_stops_the_run_before_it_starts(report, tmp_path, name):
    (tmp_path / name).write_text("mine")
    status, message = report()
    assert (status, message.count("\n"), (tmp_path / name).read_text()) == (1, 1, "mine")
    assert name in message


def test_a_stray_result_of_another_method_is_passed_over(report, tmp_path):
    (tmp_path / "rotor-bars.json").write_text("[1, 2")
    assert report()[0] == 0


def test_a_sweep_that_wholly_fails_leaves_the_last_one(report, tmp_path):
    assert report("--sweep", "seed=1")[0] == 0
    last = (tmp_path / "sweep.csv").read_bytes()
    assert report("--sweep", "seed=2", "-p", "fail=cell")[0] == 1
    assert (tmp_path / "sweep.csv").read_bytes() == last


def test_any_papermill_notebook_becomes_a_report(tmp_path):
    cells = [
        new_code_cell("size = 1\nnames = ['a']\ntitle = None", metadata={"tags": ["parameters"]}),
        new_code_cell("import matplotlib.pyplot as plt\nplt.plot([1, size]);"),
        new_code_cell("print(f'<{title}>')\nsize * len(names)"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "my study.ipynb")
    words = ["-p", "size=1.5", "-p", "names=['a', 'b', 'c']", "-p", "title=Rig 2"]
    assert main(["report", str(tmp_path / "my study.ipynb"), f"--out={tmp_path}", *words]) == 0
    page = (tmp_path / "my study.html").read_text("utf-8")
    assert all(text in page for text in ("data:image/png", "&lt;Rig 2&gt;", "<pre>4.5</pre>"))
    assert "my%20study.html" in (tmp_path / "index.html").read_text("utf-8")


def test_a_report_takes_its_methods_settings_and_holds_no_simulated_figure(tmp_path):
    write_csv(file := tmp_path / "motor.csv", induction.demo("severe"))
    words = ["report", "rotor-bars", f"--data={file}", f"--out={tmp_path}", "-p", "severe_db=-10"]
    assert main(words) == 0
    result = json.loads((tmp_path / "rotor-bars.json").read_bytes())
    assert [(row["file"], row["verdict"]) for row in result["verdicts"]] == [(str(file), "mild")]
    page = (tmp_path / "rotor-bars.html").read_text("utf-8")
    assert "This section is left out" in page
    assert "U-matrix" not in page


def test_a_kernel_whose_tcp_port_was_taken_starts_again(monkeypatch, tmp_path):
    monkeypatch.setattr(kernel, "FILE_SOCKETS", False)  # as on Windows
    cell = nbformat.v4.new_code_cell("print(6 * 7)")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "small.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports, find = [taken.getsockname()[1]], LocalPortCache.find_available_port
        monkeypatch.setattr(
            LocalPortCache,
            "find_available_port",
            lambda self, ip: ports.pop() if ports else find(self, ip),
        )
        monkeypatch.setattr(LocalPortCache, "return_port", lambda self, port: None)
        with kernel.kernel() as manager:
            notebook = kernel.execute(tmp_path / "small.ipynb", {}, manager)
    assert ports == []
    assert notebook.cells[-1].outputs[0].text == "42\n"


def test_a_sweep_of_the_simulator_is_refused_on_a_users_data(tmp_path, capsys):
    (tmp_path / "log.csv").touch()
    words = ["demagnetization", f"--data={tmp_path / 'log.csv'}", f"--out={tmp_path / 'out'}"]
    assert main(["report", *words, "--sweep", "noise=0,0.02"]) == 1
    assert "only the simulated machine" in capsys.readouterr().err


@pytest.mark.slow
def test_a_table_of_features_gives_a_tool_wear_report_and_no_other(tmp_path, capsys):
    for method, status in (("tool-wear", 0), ("rotor-bars", 1)):
        file = tmp_path / f"{method} features.csv"
        wb.features(method, get_method(method).example()).to_csv(file, index=False)
        assert main(["report", method, f"--data={file}", f"--out={tmp_path / 'out'}"]) == status
    assert "is a table of features" in capsys.readouterr().err
    assert "the estimate catches" in (tmp_path / "out/tool-wear.html").read_text("utf-8")
