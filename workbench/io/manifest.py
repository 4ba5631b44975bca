"""A folder's manifest: reading what it says of each recording, and adding to it."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

from workbench.channels import in_role_unit, split_unit
from workbench.errors import WorkbenchError
from workbench.io import _cells, is_recording
from workbench.io._columns import hertz_in, seconds_in
from workbench.io._limits import Unreadable, naming
from workbench.io._paths import inside, node
from workbench.io.sheets import WORKBOOKS, Sheet, key_of, read_sheet
from workbench.support.files import as_text, replacing
from workbench.verdicts import tidy_label

__all__ = [
    "Row",
    "append_row",
    "as_cell",
    "channel_cell",
    "column_meant",
    "headings_of",
    "is_manifest",
    "manifest_in",
    "read_manifest",
    "read_time",
    "recordings_in",
    "rows_from",
    "unit_size",
    "write_manifest",
    "write_rows",
]

TEXT_COLUMNS = ("file", "label", "group", "machine", "point", "method", "model", "channel", "span")
NUMBER_COLUMNS = ("rate", "speed", "poles", "supply", "wear", "cutting_time")
# Any other manifest column is an operating condition.
KNOWN_COLUMNS = (*TEXT_COLUMNS, *NUMBER_COLUMNS, "run", "time", "part_of")

_MILLIMETRES = {"mm": 1.0, "µm": 1e-3, "μm": 1e-3, "um": 1e-3, "m": 1e3, "in": 25.4, "inch": 25.4}
_UNSTATED = ("", "-", "n/a", "#n/a", "nan")

MANIFEST = "manifest.csv"

FILE_HEADINGS = ("file", "filename", "file_name", "path")
_DONE = "measured|recorded|taken|collected|measurement|recording|test"
# The other headings of each column, as `key_of` spells them.
_SPELLINGS = {
    "file": "|".join(FILE_HEADINGS),
    "group": r"(group|specimen|tool|insert|cutter|drill|motor)_?(id|no|nr|number|name)?\.?",
    "machine": r"(machine|asset|equipment)_?(id|no|nr|number|name|tag)?\.?",
    "point": r"(meas(\.|uring|urement)?_?|sensor_)?point_?(id|no|nr|number|name)?\.?"
    "|(measuring|measurement|sensor)_(position|location)",
    "label": "class",
    "channel": "channels",
    "rate": "sampl(e|ing)_rate|rate_hz|fs",
    "speed": "(speed_)?rpm",
    "supply": "supply_(hz|frequency)",
    "wear": "(flank|tool)?_?wear(_mm|_vb)?|vb_?(max|b|mm)?",
    "time": f"date|timestamp|date[_/]?time|date_(of_)?({_DONE})|({_DONE})_(date|on|at)",
}
# A time as file names spell it, such as 20040212_1032 or 2004.02.12.10.32.39.
_STAMP = re.compile(r"(19|20)\d\d([-_.]?\d\d){2}([T_ .-]?\d\d([-_.]?\d\d){1,2})?")
_SPANS = (("from", "to"), ("start", "stop"), ("start", "end"))


def column_meant(name: str) -> str:
    """Return the column that a heading stands for, such as `wear` for `VB max`."""
    key = key_of(name)
    return next((column for column, other in _SPELLINGS.items() if re.fullmatch(other, key)), key)


def decimal_shown(separator: str, columns: dict[tuple[str, str], list[str]]) -> str:
    """Return the decimal mark that the numbers show, or "" where they leave it open."""
    numbers = {
        _cells.peel_unit(cell)[0]
        for (name, _), column in columns.items()
        if name not in (*TEXT_COLUMNS, "time")
        for cell in set(column)
    }
    clear = [
        n for n in numbers if _cells.kind_of(n) == _cells.NUMBER and not _cells.reads_both_ways(n)
    ]
    if any(re.search("[.,]", number) for number in clear):
        return _cells.decimal_mark(sorted(clear), separator)
    return "" if separator == ";" else "."


def meanings_of(name: str, unit: str, texts: set[str], decimal: str) -> dict[str, Any]:
    """Return what each cell of a column stands for, or an Unreadable. Blanks have no entry."""
    texts = {text for text in texts if text.lower() not in _UNSTATED}
    if name in TEXT_COLUMNS:
        return {text: _text(name, text) for text in texts}
    texts = {
        text for text in texts if name not in KNOWN_COLUMNS or text.lower() not in _cells.MISSING
    }
    if name == "time":
        return _times(sorted(texts))
    numbers = {text: _number(name, unit, text, decimal) for text in texts}
    if name in NUMBER_COLUMNS:
        return numbers
    # A column of codes such as 007, or with any word in it, stays text.
    plain = all(isinstance(number, Real) and number == number for number in numbers.values())
    plain = plain and len({_cells.peel_unit(text)[1] for text in texts} - {""}) < 2
    coded = name != "run" and any(re.match(r"0\d", text) for text in texts)
    return numbers if plain and not coded else {text: text for text in texts}


def _text(name: str, text: str) -> str:
    if name in ("file", "model"):
        return text.replace("\\", "/")
    if name == "method":
        return re.sub(r"[\s_]+", "-", text.lower())
    return tidy_label(text) if name == "label" else text


def _number(name: str, unit: str, text: str, decimal: str) -> float | Unreadable:
    bare, in_cell = _cells.peel_unit(text)
    measured = name in NUMBER_COLUMNS or any(name in pair for pair in _SPANS)
    size = unit_size(name, in_cell or unit) if measured else 1
    # Rates and speeds run to thousands, and wear and the like to three decimals.
    large = name in ("rate", "speed") and size == 1
    if large and _cells.reads_both_ways(bare) and not decimal:
        return Unreadable("whose mark may stand for decimals or thousands; write it without one.")
    value = _cells.number(bare, decimal or ("," if "," in bare else "."))
    if value is None or not size or not abs(value) < float("inf"):
        return Unreadable("where a number belongs; correct it, or leave the cell blank.")
    value = float(f"{value * size:.15g}") if size != 1 else value
    return int(value) if value.is_integer() and name != "wear" else value


def unit_size(name: str, unit: str) -> float | None:
    """Return a unit's size in the column's own unit, or None if it is of another kind."""
    if not unit or name == "poles":
        return 1
    if name == "speed":
        return in_role_unit(1, unit, "speed")
    if any(name in pair for pair in _SPANS):
        return seconds_in(unit)
    if name == "cutting_time":
        return (seconds_in(unit) or 0) / 60 or None
    return _MILLIMETRES.get(unit.lower()) if name == "wear" else hertz_in(unit)


def _times(texts: list[str]) -> dict[str, Any]:
    """Return moments with no zone, so that they sort together. A zoned one is moved to UTC."""
    moments: dict[str, Any] = {}
    for text in texts:
        try:
            if _STAMP.fullmatch(text):
                digits = re.sub(r"\D", "", text)
                moments[text] = datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
            _cells.is_ambiguous([text])
        except (Unreadable, ValueError):
            moments[text] = Unreadable("which is no day of the calendar; correct it.")
    dated = [text for text in texts if _cells.has_date(text) and text not in moments]
    if _cells.is_ambiguous(dated):
        raise Unreadable(
            f"has dates such as {dated[0]!r}, in which day and month could swap; "
            "write them as year-month-day."
        )
    if dated and (clock := _cells.read_clock(dated)).origin:
        origin = clock.origin.replace(tzinfo=None)
        moments |= zip(dated, (origin + timedelta(0, s) for s in clock.seconds), strict=True)
    for text in set(texts) - moments.keys():
        count = _cells.number(text, ".") or 0
        epoch = _cells.from_epoch(count)
        moment = epoch[1].replace(tzinfo=None) if epoch else _cells.from_serial(count)
        moments[text] = moment or Unreadable("where a date belongs; write it as year-month-day.")
    return moments


def as_cell(value: Any, decimal: str = ".") -> str:
    """Return the text of a cell that reads back as this value."""
    if value is None or value != value:
        return ""
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat(" ")
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        text = repr(float(value)).removesuffix(".0")
        if _cells.reads_both_ways(text):
            text += "0"  # A fourth decimal keeps 1.250 from being read as thousands.
        return text.replace(".", decimal or ",")
    return as_text(str(value))


class Row(NamedTuple):
    """A manifest's row: its file, its filled cells, and what is wrong with them, if anything."""

    file: str
    facts: dict[str, Any]
    problem: str
    span: tuple[float, float] | None = None
    channels: Mapping[str, tuple[str, ...]] = {}  # These go by role. Those under "" are kept alone.


def is_manifest(path: Path) -> bool:
    """Whether the file is named as a manifest is."""
    return path.stem.lower() == "manifest" and path.suffix.lower() in (".csv", *WORKBOOKS)


def manifest_in(folder: Path) -> Path | None:
    """Return the folder's manifest, a CSV file before a workbook."""
    return min(filter(is_manifest, inside(folder) if node(folder).is_dir() else ()), default=None)


def recordings_in(folder: Path) -> list[Path]:
    """Return the folder's recordings, with run2 before run10."""
    return list(filter(is_recording, inside(folder)))


def read_manifest(path: Path, encoding: str | None = None) -> list[Row]:
    """Return the rows, with numbers in Hz, rpm, mm and minutes, and times as datetimes."""
    sheet = read_sheet(path, FILE_HEADINGS, encoding)
    body = list(sheet.body())
    if not body:
        raise WorkbenchError(f"{path} lists no files; add a row for each recording, or delete it.")
    with naming(str(path), "table"):
        texts = _columns(sheet, [row for _, row in body])
        places = [f"row {number}" for number, _ in body]
        return _rows(str(path), texts, places, decimal_shown(sheet.separator, texts))


def rows_from(pattern: str, found: Mapping[str, Mapping[str, str]]) -> list[Row]:
    """Return the rows that a pattern's fields give, read as a manifest's cells are."""
    texts = {("file", ""): list(found)}
    for field in next(iter(found.values())):
        name, unit = split_unit(field)
        texts[column_meant(name), unit] = [said[field] for said in found.values()]
    return _rows(pattern, texts, list(found), ".")


def channel_cell(channels: Mapping[str, Iterable[str]]) -> str:
    """Return the `channel` cell that chooses these channels, which are listed by role."""
    choices = (f"{role}={name}" for role, names in channels.items() for name in names)
    return "; ".join(choice.removeprefix("=") for choice in choices)


def read_time(given: str | date) -> datetime:
    """Return the moment that a user gave, read as a manifest's `time` is."""
    text = str(given).strip()
    with naming("The time", "date"):
        if isinstance(moment := _times([text])[text], Unreadable):
            raise Unreadable(f"is {text!r}, {moment}")
    return moment


def _rows(
    origin: str, texts: dict[tuple[str, str], list[str]], places: list[str], decimal: str
) -> list[Row]:
    meanings = {key: meanings_of(*key, set(column), decimal) for key, column in texts.items()}
    rows = []
    for at, place in enumerate(places):
        facts, problem = {}, ""
        for key, column in texts.items():
            value = meanings[key].get(column[at])
            if isinstance(value, Unreadable):
                problem = f"{origin} has {column[at]!r} as the {key[0]} in {place}, {value}"
            elif value is not None:
                facts[key[0]] = value
        if "file" not in facts:
            problem = f"{origin} names no file in {place}; fill it in, or delete the row."
        span = _pop_span(facts)
        if span and not 0 <= span[0] < span[1]:
            problem = f"{origin} has no range of seconds in {place}; give one such as 2-10."
        channels: dict[str, tuple[str, ...]] = {}
        for choice in filter(None, re.split(r"\s*[;,]\s*", facts.pop("channel", ""))):
            role, _, name = (part.strip() for part in choice.rpartition("="))
            channels[role.lower()] = (*channels.get(role.lower(), ()), name)
        rows.append(Row(facts.pop("file", place), facts, problem, span, channels))
    return rows


def _pop_span(facts: dict[str, Any]) -> tuple[float, float] | None:
    """Take the row's own range of seconds out of its facts."""
    if "span" in facts:
        text = facts.pop("span").replace(",", ".")
        found = re.fullmatch(r"(\d*\.?\d+) *(?:[-–: ]|to|\.\.) *(\d*\.?\d+) ?s?", text)
        return (float(found[1]), float(found[2])) if found else (0, 0)
    for first, last in _SPANS:
        if isinstance(facts.get(first), Real) and isinstance(facts.get(last), Real):
            return facts.pop(first), facts.pop(last)
    return None


def write_manifest(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows of facts as a new manifest."""
    rows = list(rows)
    names = list(dict.fromkeys(name for row in rows for name in row))
    write_rows(path, [names, *([as_cell(row.get(name)) for name in names] for row in rows)], ",")


def append_row(folder: str | os.PathLike[str], facts: Mapping[str, Any]) -> Path:
    """Add a recording's row to the folder's manifest, whole or not at all, and return its path.

    The user's columns, cells, separator and units stay. A new manifest first lists the recordings
    that are in the folder already, or they would drop out of the dataset.
    """
    from filelock import FileLock

    folder = Path(folder)
    facts = {name: value for name, value in facts.items() if value not in (None, "")}
    with FileLock(folder / ".manifest.lock"):
        path = manifest_in(folder)
        if path is None or not path.stat().st_size:
            others = [{"file": file.name} for file in recordings_in(folder)]
            path = path or folder / MANIFEST
            write_manifest(path, [*(row for row in others if row["file"] != facts["file"]), facts])
            return path
        if path.suffix.lower() in WORKBOOKS:
            raise WorkbenchError(f"No row can be added to {path}; save it as {MANIFEST}.")
        sheet = read_sheet(path, FILE_HEADINGS)
        with naming(str(path), "table"):
            decimal = decimal_shown(
                sheet.separator, _columns(sheet, [row for _, row in sheet.body()])
            )
        headings = headings_of(sheet)
        new = [name for name in facts if name not in dict(headings)]
        row = []
        for name, unit in [*headings, *((name, "") for name in new)]:
            value = facts.get(name)
            if name in NUMBER_COLUMNS and unit and isinstance(value, Real):
                value = float(value) / (unit_size(name, unit) or 1)
            row.append(as_cell(value, decimal))
        rows = [*sheet.rows, row]
        rows[sheet.header] = rows[sheet.header] + new
        write_rows(path, rows, sheet.separator)
    return path


def headings_of(sheet: Sheet) -> list[tuple[str, str]]:
    """Return each column's name and unit. With a unit of another kind it is a plain condition."""
    headings = sheet.headings
    taken = {name for name, _ in headings}
    # Of several that may name the specimen, those with fewer values name a type or a holder.
    kinds = {
        name: len({row[at] for _, row in sheet.body()})
        for at, (name, unit) in enumerate(headings)
        if column_meant(name) == "group" and not unit
    }
    specimen = max(kinds, key=kinds.__getitem__, default="")
    for at, (name, unit) in enumerate(headings):
        if (meant := column_meant(name)) not in taken and (meant != "group" or name == specimen):
            taken.add(name := meant)
        foreign = name in NUMBER_COLUMNS and not unit_size(name, unit)
        foreign = foreign or (name == "time" and bool(seconds_in(unit)))
        headings[at] = f"{name} ({unit})" if foreign else name, unit
    return headings


def _columns(sheet: Sheet, rows: list[list[str]]) -> dict[tuple[str, str], list[str]]:
    """Return each named column's cells, with a date and a time of day joined."""
    columns: dict[tuple[str, str], list[str]] = {}
    for at, heading in enumerate(headings_of(sheet)):
        if heading[0] and any(heading[0] == name for name, _ in columns):
            raise Unreadable(f"has two columns headed {heading[0]!r}; rename one.")
        if heading[0]:
            columns[heading] = [row[at] for row in rows]
    times = columns.get(("time", ""), [])
    if ("date", "") in columns and all(re.match(r"\d+:|$", time) for time in times):
        pairs = zip(columns.pop(("date", "")), times, strict=True)
        columns["time", ""] = [f"{day} {time}".strip() for day, time in pairs]
    return columns


def write_rows(path: Path, rows: list[list[str]], separator: str) -> None:
    """Replace a manifest by these rows of cells."""
    # Spreadsheets take text for UTF-8 only after a byte-order mark.
    plain = all(cell.isascii() for row in rows for cell in row)
    encoding = "utf-8" if plain else "utf-8-sig"
    with replacing(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
