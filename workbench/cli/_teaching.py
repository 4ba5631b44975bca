"""The commands that set up a class, mark it, and check an installation."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from workbench.cli import _options
from workbench.methods import NAMES


def add_commands(commands: Any) -> None:
    group = commands.add_parser("class", help="Set up or mark a teaching lab.")
    steps = group.add_subparsers(title="steps", metavar="STEP", required=True)
    parser = _options.add_command(steps, "new", new)
    labs = [name for name in NAMES if name != "bearings"]  # There is one for each paper.
    parser.add_argument("method", choices=labs, metavar="LAB", help=", ".join(labs))
    parser.add_argument("--roster", required=True, metavar="FILE", help="has the students' names")
    parser.add_argument(
        "--seed", type=_options.seed, required=True, metavar="N", help="keep it from the students"
    )
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--encoding", metavar="NAME", help="such as cp1250, if names are garbled")
    _options.add_command(steps, "mark", mark).add_argument("folder", metavar="DIR")
    _options.add_command(commands, "doctor", doctor)


def new(args: Namespace) -> None:
    """Give each student a notebook and recordings of their own mystery machines."""
    from workbench.classroom import new_class

    names = new_class(args.method, args.roster, args.out, seed=args.seed, encoding=args.encoding)
    _options.say(
        f"Hand out the {len(names)} folders in {Path(args.out, 'students')}. "
        "Keep key.csv and solutions to yourself."
    )


def mark(args: Namespace) -> None:
    """Mark the students' saved notebooks, without running them."""
    from workbench.classroom import mark_class

    for row in mark_class(args.folder).to_dict("records"):
        marked = f", from {row['marked']}" if row["marked"] else ""
        line = f"{row['student']}: {row['marks']} of {row['out_of']}{marked}. {row['problem']}"
        print(line.rstrip())
    _options.say(f"Wrote the marks and feedback to {args.folder}.")


def doctor(args: Namespace) -> int:
    """Check this installation, and give the fix for whatever fails."""
    from workbench.cli._doctor import findings

    failed = False
    for part, ok, detail, needed in findings():
        status = "ok" if ok else "FAILED" if needed else "absent"
        print(f"{status:8}{part}: {detail}", flush=True)
        failed |= needed and not ok
    return int(failed)
