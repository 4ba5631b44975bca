"""The package's shape: imports point down, and heavy libraries load only when they are used."""

import ast
import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import workbench
from workbench.methods import NAMES

PACKAGE = Path(workbench.__file__).parent
LAYERS = (
    "errors verdicts places _files _outputs _parameters _running recording channels",
    "io simulate capture",
    "spectra quality decompose learning",
    "methods",
    "feature_sets _feature_tables _own_features diagnosis model pipeline",
    "splits _estimators evaluation machines",
    "_pages plots",
    "widgets",
    "report fleet classroom",
    "cli __main__",
)
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})
}
PUBLIC = [name for name in MODULES if "._" not in f".{name}"]
# Conveniences such as `recording.plot()`, which import inside the function.
UPWARD = {
    "recording": {"plots", "spectra", "quality", "_pages"},
    "spectra": {"plots"},
    "diagnosis": {"_pages"},
    "evaluation": {"_pages", "plots"},
    "decompose._hilbert": {"plots"},
    "decompose.study": {"report"},  # its findings in words
    "capture._playback": {"methods"},  # the simulator that a method's name stands for
}


def imported(node):
    """Yield what a module imports anywhere, bar for its type annotations."""
    if isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def test_imports_point_down():
    upward = [
        f"{module} imports {name}"
        for module, path in MODULES.items()
        for name in imported(ast.parse(path.read_bytes()))
        if name.startswith("workbench.")
        and RANK[layer := name.split(".")[1]] > RANK[module.split(".")[0]]
        and layer not in UPWARD.get(module, ())
    ]
    assert upward == []


@pytest.mark.parametrize("module", ["pipeline", "evaluation", "splits", "model", "diagnosis"])
def test_the_pipeline_knows_no_method(module):
    nodes = ast.walk(ast.parse(MODULES[module].read_bytes()))
    assert not {node.value for node in nodes if isinstance(node, ast.Constant)} & set(NAMES)


def test_public_modules_list_their_names_and_document_them():
    undocumented = [
        f"{name}.{member}"
        for name in PUBLIC
        for module in [import_module(f"workbench.{name}")]
        for member in module.__all__
        if inspect.isfunction(found := getattr(module, member)) or inspect.isclass(found)
        if not found.__doc__
    ]
    assert undocumented == []


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import workbench, workbench.cli", "numpy pandas"),
        (
            "import workbench as wb; wb.read, wb.diagnose; from workbench.methods import *\n"
            "[get_method(name) for name in NAMES]",
            "tensorflow numba bokeh pymodbus sounddevice pyvisa distributed",
        ),
    ],
)
def test_heavy_imports_are_lazy(code, absent):
    script = f"{code}\nimport sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(absent.split()) & set(loaded) == set()
