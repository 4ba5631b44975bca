"""The manual's examples run, in order, in an empty folder, and its links lead somewhere."""

import ast
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import nbformat
import pytest

from workbench.methods import ALL_NAMES, NAMES, get_method
from workbench.report import open_notebook, shipped_notebooks

ROOT = Path(__file__).parent.parent
PAGES = sorted(ROOT.glob("docs/*.md"))


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path):
    script = "import subprocess\n" + "\n".join(
        code if kind == "python" else f"subprocess.run(['sh', '-ec', {code!r}], check=True)"
        for kind, code in examples(page)
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_notebooks_import_only_names_that_the_manual_shows():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.S))))
    for path in shipped_notebooks().values():
        cells = nbformat.read(path, as_version=4).cells
        tree = ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))
        imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        ours = {a.name for node in imports if "workbench" in node.module for a in node.names}
        assert ours - shown == set(), path.name


def has_heading(page, anchor):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return anchor in [re.sub(r"[^\w-]", "", words.lower().replace(" ", "-")) for words in headings]


def test_links_lead_to_files_and_headings():
    broken = [
        (page.name, name, anchor)
        for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES]
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8"))
        for target in [page.parent / name if name else page]
        if not target.exists() or (anchor and not has_heading(target, anchor))
    ]
    assert broken == []


@pytest.mark.parametrize("name", ALL_NAMES)
def test_every_setting_and_parameter_is_in_the_manual(name):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    known = [
        *get_method(name).setting_types,
        *(open_notebook(name).parameters if name in NAMES else ()),
    ]
    assert [word for word in known if not re.search(f"`{word}[`=]", manual)] == []


@pytest.mark.parametrize("name", shipped_notebooks())
def test_a_notebook_ships_without_outputs(name):
    cells = nbformat.read(shipped_notebooks()[name], as_version=4).cells
    assert not any(cell.get("outputs") for cell in cells)


@pytest.mark.parametrize("name", ALL_NAMES)
def test_the_manual_lists_each_methods_rules_in_their_order(name):
    rules = import_module(f"workbench.methods.{name.replace('-', '_')}.verdict").RULES
    page = (ROOT / "docs/rules.md").read_text("utf-8")
    section = page.split(f"\n## {name.replace('-', ' ').capitalize()}\n")[1].split("\n## ")[0]
    table = section.split("| Rules, in order | Verdict |\n")[1].split("\n\n")[0]
    rows = re.findall(r"^\| ([a-z ,]+) \| `([a-z ]+)`[^|]* \|$", table, re.M)
    listed = [(name, verdict) for names, verdict in rows for name in names.split(", ")]
    assert listed == [(rule.name, rule.verdict) for rule in rules]
