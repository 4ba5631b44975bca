"""The command that reports on a whole fleet."""

from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from workbench.cli import _options
from workbench.methods import ALL_NAMES
from workbench.support.outputs import Outputs
from workbench.verdicts import CANNOT_TELL, MILD, SEVERE, WORST_FIRST

# This exit status means a flagged machine. 1 is a failed run, and 2 a mistyped command.
FLAGGED = 3
_LEVELS = {"severe": SEVERE, "mild": MILD, "cannot-tell": CANNOT_TELL}


def add_commands(commands: Any) -> None:
    parser = _options.add_command(commands, "fleet", fleet)
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--method", choices=ALL_NAMES, help="for rows that name none")
    parser.add_argument("--model", metavar="MODEL", help="for rows that name none")
    parser.add_argument(
        "--reports",
        choices=("flagged", "all", "none"),
        default="flagged",
        help="the machines that get a report of their own; default: flagged",
    )
    parser.add_argument(
        "--fail-on",
        choices=_LEVELS,
        help=f"exit with {FLAGGED} if any machine stands at this verdict or worse",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--scheduler", metavar="ADDRESS", help="of an existing Dask cluster")
    where.add_argument("--workers", type=_options.count, metavar="N", help="local Dask workers")
    parser.add_argument(
        "--timeout",
        type=_options.positive,
        default=600,
        metavar="S",
        help="the seconds that one recording may take; default: 600",
    )
    _options.add_parameters(parser, "a setting of the methods that have it")
    _options.add_opening(parser)


def fleet(args: Namespace) -> int:
    """Turn a folder of many machines' recordings into one page, worst first."""
    from workbench.fleet import run_fleet

    names = ("method", "model", "reports", "scheduler", "workers", "timeout")
    machines = run_fleet(
        args.folder,
        args.out,
        settings=dict(args.parameter),
        opening=_options.opening(args),
        **{name: getattr(args, name) for name in names},
    )
    counts = Counter(machine.standing.label for machine in machines)
    _options.say(f"Machines: {'; '.join(f'{n} {label}' for label, n in counts.items())}.")
    print(Outputs(Path(args.out), "fleet").newest("index.html"))
    if not args.fail_on:
        return 0
    # A mild fault that was seen only once is below `mild`, since it raises no alarm.
    worst, level = machines[0].standing, _LEVELS[args.fail_on]
    reached = WORST_FIRST.index(worst.verdict) <= WORST_FIRST.index(level)
    return FLAGGED if reached and (worst.alarm or level == CANNOT_TELL) else 0
