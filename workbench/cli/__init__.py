"""The `workbench` command. Each subcommand imports what it needs only when it runs."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from workbench.cli import _analysis, _capture, _fleet, _notebooks, _teaching
from workbench.errors import WorkbenchError

__all__ = ["main"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`.\n")


def main(words: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = _Parser(
        prog="workbench",
        description="Explore a machine's signals, diagnose its faults, and estimate its life.",
    )
    parser.add_argument("--version", action="store_true", help="show the versions in use")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for group in (_notebooks, _analysis, _capture, _fleet, _teaching):
        group.add_commands(commands)
    args = parser.parse_args(words)
    # Python's own search for garbage takes a tenth of the time of imports, and more again at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe has no Ω, for one
        sys.stdout.reconfigure(errors="backslashreplace")
    if args.version:
        from workbench.pipeline.model import versions

        print("\n".join(f"{name} {version}" for name, version in versions().items()))
        return 0
    if "run" not in args:
        parser.error("name a command")
    try:
        return args.run(args) or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except WorkbenchError as error:
        message, status = str(error), 1
    except OSError as error:
        place = error.filename2 or error.filename or "a file or device"
        message, status = f"Cannot use {place} ({error.strerror or error}); check it and retry.", 1
    except MemoryError:
        message, status = "The memory ran out; close other programs, or give less data.", 1
    except KeyboardInterrupt:
        message, status = "Stopped.", 130
    print(f"workbench: {message}", file=sys.stderr)
    return status
