"""The commands that open or run the notebooks."""

import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from workbench.cli import _options
from workbench.errors import WorkbenchError
from workbench.methods import NAMES
from workbench.support.files import shipped


def add_commands(commands: Any) -> None:
    parser = _options.add_command(commands, "lab", lab)
    parser.add_argument(
        "folder", nargs="?", default="notebooks", metavar="FOLDER", help="default: notebooks"
    )
    parser.add_argument("--port", type=_options.count, help="the port to serve on")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")

    parser = _options.add_command(commands, "report", report)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"{', '.join(NAMES)}, capture, your-own-study, signals, change-and-life, or a path",
    )
    parser.add_argument("--data", metavar="DATA", help="a file or folder; default: simulated")
    parser.add_argument("--model", metavar="MODEL", help="a file from `workbench fit`")
    parser.add_argument("--out", default="reports", metavar="DIR", help="default: reports")
    parser.add_argument("--code", action="store_true", help="show the notebook's code too")
    _options.add_parameters(parser, "a notebook's parameter, or a setting of its method")
    parser.add_argument(
        "--sweep",
        type=_options.pair,
        action="append",
        default=[],
        metavar="NAME=A,B,...",
        help="run every combination of such values, and write one page that compares them",
    )
    _options.add_opening(parser)


def lab(args: Namespace) -> None:
    """Open JupyterLab on your own copy of the notebooks."""
    from jupyterlab.labapp import LabApp

    from workbench.report import shipped_notebooks

    folder = Path(args.folder)
    if folder.resolve() == shipped("notebooks").resolve():  # in a clone, and not to be edited
        folder = folder.resolve().with_name("my-notebooks")
        _options.say(f"Your copies of the notebooks are in {folder}.")
    folder.mkdir(parents=True, exist_ok=True)
    copies = {_place_for(path, folder): path for path in shipped_notebooks().values()}
    copies |= {folder / "data" / p.parent.name / p.name: p for p in shipped("data").glob("*/*")}
    handed_out = (folder / "lab.ipynb").exists()  # a student's folder has its own notebook
    for copy, original in copies.items():
        if not (handed_out or copy.exists()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copy)
    words = [f"--ServerApp.root_dir={folder.resolve()}"]
    if args.port:
        words.append(f"--port={args.port}")
    if args.no_browser:
        words.append("--no-browser")
    if sys.platform != "win32" and os.geteuid() == 0:
        words.append("--allow-root")
    LabApp.launch_instance(words)


def _place_for(notebook: Path, folder: Path) -> Path:
    """Return where a shipped notebook's copy belongs: beside an outdated one, if there is one."""
    from workbench.report import open_notebook

    copy, edition = folder / notebook.name, open_notebook(notebook).edition
    try:
        if open_notebook(copy).edition >= edition:
            return copy
    except WorkbenchError:  # there is none yet, or the file is no notebook
        return copy
    beside = copy.with_stem(f"{copy.stem}_v{edition}")
    _options.say(f"{copy} is from an older workbench, and may not run; use {beside.name} instead.")
    return beside


def report(args: Namespace) -> None:
    """Run the notebooks, and write each as one HTML file that opens offline."""
    from workbench.report import sweep, write_reports

    paths = {"data": args.data, "model": args.model}
    parameters = dict(args.parameter) | {name: path for name, path in paths.items() if path}
    shared = {"parameters": parameters, "opening": _options.opening(args), "code": args.code}
    if args.sweep:
        grid: dict[str, list[str]] = {}
        for name, values in args.sweep:
            grid[name] = list(dict.fromkeys([*grid.get(name, ()), *values.split(",")]))
        print(sweep(args.names, args.out, grid, **shared))
    else:
        print(write_reports(args.names, args.out, **shared))
