"""The commands that look at, fit on and judge recordings."""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import workbench as wb
from workbench.cli import _options
from workbench.errors import WorkbenchError, listed
from workbench.methods import get_method
from workbench.support.files import as_csv, write_text
from workbench.support.parameters import typed
from workbench.verdicts import ERROR, with_findings

LISTED = 200  # columns that `fit` names


def add_commands(commands: Any) -> None:
    parser = _options.add_command(commands, "inspect", inspect)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print JSON")
    _options.add_opening(parser)

    parser = _options.add_command(commands, "simulate", simulate)
    _options.add_method(parser)
    parser.add_argument("--out", required=True, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--seed", type=_options.seed, default=0, metavar="N")

    parser = _add_analysis(commands, features)
    parser.add_argument("--out", required=True, metavar="CSV", help="a new file")

    parser = _add_analysis(commands, fit)
    parser.add_argument("--out", required=True, metavar="MODEL")
    parser.add_argument("--recipe", default="recommended", help="recommended, paper or baseline")
    parser.add_argument("--seed", type=_options.seed, default=0, metavar="N")

    parser = _add_analysis(commands, diagnose)
    parser.add_argument("--model", metavar="MODEL", help="a file from `workbench fit`")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--report", metavar="FILE.html", help="also write a condition report")


def _add_analysis(commands: Any, run: Any) -> Any:
    parser = _options.add_command(commands, run.__name__, run)
    _options.add_method(parser)
    parser.add_argument("data", nargs="+", metavar="DATA", help="files or folders")
    _options.add_parameters(parser, "a setting of the method, such as a grade's edge")
    _options.add_opening(parser)
    return parser


def _chosen(args: Namespace) -> dict[str, Any]:
    facts = {"rate": float, "speed": float, "poles": int}  # which users also type after -p
    kinds = get_method(args.method).setting_types | facts
    return _options.opening(args) | {k: typed(k, text, kinds) for k, text in args.parameter}


def inspect(args: Namespace) -> None:
    """Show a file's format, rate, channels and flaws."""
    from workbench.signals.quality import summarize

    if Path(args.file).is_dir():
        raise WorkbenchError(f"{args.file} is a folder; name one file in it.")
    dataset = wb.Dataset.open(args.file, **_options.opening(args))
    if len(dataset) > 1:  # a pattern or an archive
        listing = dataset.manifest.to_string(index=False, na_rep="", max_rows=60)
        _options.say(f"{listing}\n{len(dataset)} recordings, of which the first follows.")
    recording = dataset[0].load()
    summary = summarize(recording)
    if args.json:
        print(json.dumps(summary, indent=2))
        return
    timing = "no rate (give it with --rate)"
    if recording.rate:
        timing = f"{recording.rate:.7g} Hz, {recording.duration:.6g} s"
    started = f", from {summary['start']}" if summary["start"] else ""
    print(f"{args.file}: {recording.format}, {len(recording):,} samples, {timing}{started}")
    if recording.rate_from:
        print(f"Rate: {recording.rate_from}")
    width = max(map(len, recording.channels))
    for number, channel in enumerate(summary["channels"], start=1):
        rms = "no values" if channel["rms"] is None else f"RMS {channel['rms']:.5g}"
        role = f"({channel['role']})" if channel["role"] else ""
        print(f"{number:>4}  {channel['name']:{width}}  {rms} {channel['unit']} {role}".rstrip())
    if summary["left_out"]:
        print(f"Left out: {', '.join(summary['left_out'])}")
    for note in summary["notes"]:
        print(note)
    print("\n".join(flaw["message"] for flaw in summary["flaws"]) or "No flaw found.")


def simulate(args: Namespace) -> None:
    """Write a folder of simulated recordings, as a template for your own."""
    dataset = get_method(args.method).example(args.seed)
    dataset.save(args.out)
    _options.say(f"Wrote {len(dataset)} recordings and manifest.csv to {args.out}.")


def features(args: Namespace) -> int:
    """Write a method's feature table as CSV."""
    if Path(args.out).exists():
        raise WorkbenchError(f"{args.out} exists; remove it or choose another name.")
    table = wb.features(args.method, args.data, **_chosen(args))
    write_text(args.out, as_csv(table))
    errors = table["error"].dropna()
    for error in errors:
        _options.say(error)
    _options.say(f"Wrote {len(table)} rows to {args.out}.")
    return int(not errors.empty)


def fit(args: Namespace) -> None:
    """Fit a model on recordings, and save it as one file."""
    model = wb.fit(args.method, args.data, recipe=args.recipe, seed=args.seed, **_chosen(args))
    model.save(args.out)
    if model.summary:
        _options.say(model.summary)
    if get_method(args.method).learns_from == "readings":
        columns = {"Used": list(model.estimator.feature_names_in_), "Ignored": model.ignored}
        for heading, names in columns.items():
            _options.say(f"{heading}: {listed(names, LISTED) or 'no column'}.")
    if model.labels:
        _options.say(model.label_readings())
    for file, reason in model.screened.items():
        _options.say(f"Left out {file}: {reason}")
    _options.say(f"Wrote the {args.recipe} {args.method} model to {args.out}.")


def diagnose(args: Namespace) -> int:
    """Give a verdict and its reason for each recording, window or row."""
    if args.report:
        from workbench.report.condition import condition_report

        path = Path(args.report)
        diagnosis, path = condition_report(args.method, args.data, path, args.model, _chosen(args))
        _options.say(f"Wrote {path}.")
    else:
        diagnosis = wb.diagnose(args.method, args.data, model=args.model, **_chosen(args))
    table = diagnosis.table
    if args.json:
        diagnosis.write_json(sys.stdout)
    else:
        sys.stdout.writelines(_lines(table))
    if args.json or len(table) > 1:
        _options.say(diagnosis.tally)
    if not (args.json or table["file"].is_unique):
        for whole in diagnosis.by_file():
            headline = f"{whole['file']} as a whole is {whole['verdict']}."
            _options.say(with_findings(headline, whole["findings"]))
    errors = table.loc[table["verdict"] == ERROR, "reason"]
    for error in errors:
        _options.say(f"workbench: {error}")
    return int(not errors.empty)


def _lines(table: Any) -> Iterator[str]:
    """Yield a line for each verdict. Where a file has several, each says which it is."""
    from workbench.recording import DAY

    rows = table.assign(seconds=table.get("seconds", math.nan))
    files = rows.groupby("file")
    rows = rows.assign(
        several=rows["file"].duplicated(keep=False),
        number=files.cumcount() + 1,
        # A file of more than a day is a logbook, whose rows go by their numbers.
        seconds=rows["seconds"].where(files["seconds"].transform("max") < DAY),
    )
    names = ("file", "verdict", "reason", "findings", "several", "number", "seconds")
    columns = (rows[name].tolist() for name in names)
    for file, verdict, reason, findings, several, number, seconds in zip(*columns, strict=True):
        reason = with_findings(reason, [found._asdict() for found in findings])
        place = f" (row {number})" if math.isnan(seconds) else f" (at {seconds:.10g} s)"
        yield f"{file}: {verdict}. {reason}{place if several else ''}\n"
