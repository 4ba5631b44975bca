"""The commands that record from a device, and that serve the virtual drive."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from workbench.cli._options import add_command, positive, say, seed
from workbench.verdicts import GRADES, HEALTHY

DRIVE_PORT = 5020  # Modbus's own port, 502, needs an administrator


def add_commands(commands: Any) -> None:
    """Add `capture` and `drive`."""
    parser = add_command(commands, "capture", capture)
    parser.add_argument("source", metavar="SOURCE", help="modbus, audio, scope, simulator, replay")
    parser.add_argument("--seconds", type=positive, required=True, metavar="S", help="how long")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a new .csv or .arrows file"
    )
    parser.add_argument(
        "--address",
        metavar="A",
        help="tcp://HOST:PORT, a serial port, a VISA name, a sound card, the file to replay, "
        "or the METHOD whose machine to simulate",
    )
    parser.add_argument(
        "--profile", metavar="FILE", help="the device's signals: a TOML file, or drive"
    )
    parser.add_argument("--rate", type=positive, metavar="HZ", help="samples or polls a second")
    parser.add_argument("--label", help="list the take in its folder's manifest, with this label")
    _add_machine(parser)

    parser = add_command(commands, "drive", drive)
    parser.add_argument("--port", type=int, default=DRIVE_PORT, help="0 takes a free one")
    parser.add_argument("--speed", type=float, metavar="RPM", help="hold this speed")
    parser.add_argument("--load", type=float, metavar="NM", help="hold this load")
    parser.add_argument(
        "--dwell", type=positive, default=20.0, metavar="S", help="time at each operating point"
    )
    _add_machine(parser)


def _add_machine(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the simulated machine")
    group.add_argument("--state", choices=GRADES, default=HEALTHY)
    group.add_argument("--seed", type=seed, default=0, metavar="N")


def capture(args: argparse.Namespace) -> None:
    """Record from a drive, a sound card, an oscilloscope or a simulated machine."""
    from tqdm import tqdm

    from workbench.capture import Block, Take, check_target, open_source, record

    check_target(args.out)  # before any device is touched
    run: Callable[..., Take] = record
    if args.label is not None:
        from workbench.capture.folder import check_listable, list_waiting, record_listed

        check_listable(args.out.parent)
        run = partial(record_listed, facts={"label": args.label})
    take = Take(args.out)

    def watch(so_far: Take, _: Block) -> None:
        nonlocal take
        take = so_far
        progress.update(take.seconds - progress.n)

    options = {name: getattr(args, name) for name in ("profile", "rate", "state", "seed")}
    with open_source(args.source, args.address, **options) as source:
        say(f"{source.device}: recording {args.seconds:g} s. Ctrl-C stops and keeps the samples.")
        look = "{n:.1f} s |{bar}|"
        try:
            with tqdm(total=args.seconds, bar_format=look, disable=None, leave=False) as progress:
                run(source, args.out, seconds=args.seconds, watch=watch)
        except KeyboardInterrupt:
            print(take)
            raise
    print(take)
    if args.label is not None:
        list_waiting(args.out.parent)


def drive(args: argparse.Namespace) -> None:
    """Serve a simulated servo drive over Modbus TCP, to this computer only."""
    import numpy as np

    from workbench.capture.drive import PROFILE, VirtualDrive
    from workbench.capture.plan import PAPER_PLAN

    held = {name: v for name in ("speed", "load") if (v := getattr(args, name)) is not None}
    order = np.random.default_rng(args.seed).permutation(len(PAPER_PLAN.points))
    points = [PAPER_PLAN.points[index] | held for index in order]
    with VirtualDrive(args.port, state=args.state, seed=args.seed) as served:
        served.run_at(**points[0])
        print(served.address, flush=True)
        say(
            f"Serving a {args.state} motor until Ctrl-C. Record it with: workbench capture modbus "
            f"--address {served.address} --profile {PROFILE} --seconds 20 --out drive.csv"
        )
        for point in cycle(points):
            served.run_at(**point)
            time.sleep(args.dwell)
