"""Options that several commands share."""

import argparse
import math
import sys
from collections.abc import Callable
from typing import Any

from workbench.methods import ALL_NAMES


def add_command(commands: Any, name: str, run: Callable[..., Any]) -> argparse.ArgumentParser:
    """Add a command that calls `run`, whose docstring is its help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_method(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", choices=ALL_NAMES, metavar="METHOD", help=", ".join(ALL_NAMES))


def add_parameters(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument(
        "-p", "--parameter", type=pair, action="append", default=[], metavar="NAME=VALUE", help=text
    )


def add_opening(parser: argparse.ArgumentParser) -> None:
    """Add the options of every command that reads data."""
    group = parser.add_argument_group("reading data")
    group.add_argument("--rate", type=positive, metavar="HZ", help="where the file states none")
    group.add_argument("--speed", type=positive, metavar="RPM", help="measured or nameplate speed")
    group.add_argument("--poles", type=count, metavar="N", help="the motor's poles (not pairs)")
    group.add_argument("--machine", metavar="NAME", help="the machine that was recorded")
    group.add_argument("--point", metavar="NAME", help="where on it the sensor was")
    group.add_argument("--time", metavar="WHEN", help='when, as in "2026-03-02 09:00"')
    group.add_argument(
        "--channel",
        type=lambda text: pair(text if "=" in text else f"={text}"),
        action="append",
        default=[],
        metavar="[ROLE=]NAME",
        help="a channel to use, by name, pattern or number from 1, with any role such as current",
    )
    group.add_argument(
        "--span", type=float, nargs=2, metavar=("FROM", "TO"), help="the seconds to use"
    )
    group.add_argument("--columns", metavar="NAMES", help="names for the columns: time,Ia,Ib")
    group.add_argument(
        "--resample", type=positive, metavar="HZ", help="bring files to this rate, even uneven ones"
    )
    group.add_argument("--encoding", metavar="NAME", help="such as cp1250, if names are garbled")


def opening(args: argparse.Namespace) -> dict[str, Any]:
    """Return the given options as `Dataset.open` takes them."""
    channels: dict[str, list[str]] = {}
    for role, name in args.channel:
        channels.setdefault(role.lower(), []).append(name)
    names = (
        "rate",
        "speed",
        "poles",
        "machine",
        "point",
        "time",
        "span",
        "columns",
        "encoding",
        "resample",
    )
    given = {name: getattr(args, name) for name in names}
    return {name: value for name, value in (given | {"channels": channels}).items() if value}


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no '='")
    return name.strip(), value


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"give a number above 0, not {text}")
    return float(text)


def count(text: str) -> int:
    positive(text)
    return int(text)


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"give a whole number from 0 to {2**32 - 1}, not {text}")
    return int(text)


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    print(message, file=sys.stderr, flush=True)
