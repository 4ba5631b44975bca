"""The package's shape: imports point down, and heavy libraries load only when they are used."""

import ast
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

import workbench
from workbench.methods import NAMES, get_method

PACKAGE = Path(workbench.__file__).parent
LAYERS = (
    "errors verdicts places support channels signals recording",
    "io simulate capture",
    "decompose learning",
    "methods",
    "feature_sets diagnosis pipeline",
    "splits evaluation machines",
    "pages plots",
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
    "recording": {"plots", "pages"},
    "signals.spectra": {"plots"},
    "signals.kurtogram": {"plots"},
    "signals.periods": {"plots"},
    "diagnosis": {"pages"},
    "evaluation.result": {"pages", "plots"},
    "decompose._hilbert": {"plots"},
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


def imports_of(module):
    """Return the package's modules that one imports, each by its own name."""
    names = [
        n for n in imported(ast.parse(MODULES[module].read_bytes())) if n.startswith("workbench.")
    ]
    names = [name.removeprefix("workbench.") for name in names]
    return {name if name in MODULES else name.rpartition(".")[0] for name in names} - {""}


def test_no_modules_import_each_other_in_a_circle():
    """A package's `__init__` may gather its own modules, which may in turn use it."""
    graph = {m: {n for n in imports_of(m) if not n.startswith(f"{m}.")} for m in MODULES}
    TopologicalSorter(graph).prepare()


def test_no_module_reaches_into_another_packages_private_one():
    reaching = [
        f"{module} imports {name}"
        for module in MODULES
        for name in imports_of(module)
        if "._" in name and not f"{module}.".startswith(name.partition("._")[0] + ".")
    ]
    assert reaching == []


SHARED = (
    "pipeline",
    "evaluation",
    "splits",
    "diagnosis",
    "machines.trend",
    "machines.advice",
    "io.tables",
    "signals",
)


@pytest.mark.parametrize("module", [m for m in MODULES if m.startswith(SHARED)])
def test_the_shared_layers_know_no_methods_name_setting_or_figure(module):
    """No string in their code, as against their docstrings, is a word of one method alone."""
    words = {*NAMES, "wear", "cutting_time", "flux_loss", "slip", "sideband_db"}
    for method in map(get_method, NAMES):
        words |= {*method.columns, *method.setting_types, *(i.figure for i in method.indicators)}
    # These are also a verdict, a signal's property, or part of what any method may give.
    words -= {
        "mild",
        "severe",
        "idle",
        "seconds",
        "channels",
        "unit",
        "window",
        "windows",
        "velocity",
        "kurtosis",
        "torque",
    }
    nodes = ast.walk(ast.parse(MODULES[module].read_bytes()))
    assert {node.value for node in nodes if isinstance(node, ast.Constant)} & words == set()
    assert not any(
        name.startswith(tuple(f"methods.{n.replace('-', '_')}" for n in NAMES))
        for name in imports_of(module)
    )


def test_public_modules_list_their_names_and_document_them():
    undocumented = [
        f"{name}.{member}"
        for name in PUBLIC
        for module in [import_module(f"workbench.{name}")]
        for member in (module.__all__ if ast.parse(MODULES[name].read_bytes()).body[1:] else ())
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
