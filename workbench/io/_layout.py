"""The layout of a text file: its separator and kinds of cell, its headings, and its first row."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from statistics import mode

from workbench.channels import is_unit
from workbench.io import _cells
from workbench.io._cells import BLANK, CLOCK, NUMBER, SPACES, TEXT
from workbench.io._columns import (
    NAME_KEYS,
    STATUS_NAME,
    TIME_NAME,
    UNIT_KEYS,
    UNKNOWN_UNIT,
    Notes,
    may_be_channel,
    may_be_time,
    seconds_in,
    spaced_name,
    stated_rate,
)
from workbench.io._limits import Unreadable

FEW_LINES = 40  # Up to this many lines are all looked at. Of more, the second half is sampled.
SAMPLED_LINES = 8
TOP_LINES = 2 * FEW_LINES
NO_NUMBERS = "has no rows of numbers; give a table with a column for each channel."
VALUES = (NUMBER, CLOCK)
TOTAL = r"(grand )?totals?|sum(me)?|mean|average|avg|gesamt"

HEADER_ROWS = 4
_LABEL = re.compile(r"(?i);?(headers?|legend|columns|fields|labels|(channel )?names):?")
# What loggers put in a row of units, under their time and counter.
_AXIS_UNITS = {"sequence", "ts", "rn", "no.", "-", "value"}


@dataclass(frozen=True)
class Shape:
    """How the data rows are written. `kinds` has each column's usual kind of cell."""

    separator: str
    decimal: str
    kinds: tuple[str, ...]
    cell_units: tuple[str, ...]  # the unit of each column whose cells carry one

    @cached_property
    def filled(self) -> list[int]:
        """The columns that hold numbers or clock times."""
        return [column for column, kind in enumerate(self.kinds) if kind in VALUES]

    def kinds_in(self, row: list[str]) -> list[str]:
        """Return the row's kinds of cell in those columns. One of the wrong kind is text."""
        found = [(_cells.kind_of(row[at]), self.kinds[at]) for at in self.filled if at < len(row)]
        return [kind if kind in (usual, BLANK) else TEXT for kind, usual in found]

    def is_note(self, row: list[str]) -> bool:
        """Whether the row opens with a word where a data row has a value or nothing."""
        if re.fullmatch(TOTAL, row[0].rstrip(":").lower()):
            return True
        first = self.filled[0]
        if len(row) <= first:
            return any(row)
        # Settings may stand well to the left of the data, but a key touches its value.
        keyed = first == 1 and self.kinds[0] == BLANK and _cells.kind_of(row[0]) == TEXT
        return keyed or self.kinds_in(row[: first + 1]) == [TEXT]


def find_shape(lines: list[str]) -> Shape:
    """Return the shape of the data rows among a file's first lines."""
    if len(lines) > FEW_LINES:
        half = len(lines) // 2
        picked = lines[half :: half // SAMPLED_LINES | 1]
    else:
        picked = lines
    picked = [line for line in picked if not _cells.is_comment(line)]
    text = "\n".join(picked)
    best: tuple[int, str, list[list[str]], list[list[str]]] = (0, "", [], [])
    for separator in [mark for mark in _cells.SEPARATORS if mark in text] + [SPACES]:
        if separator == SPACES and best[0] > len(text) * 0.8 and ("." in text or best[1] != ","):
            break
        rows = [_cells.split(line, separator) for line in picked]
        kinds = [[_cells.kind_of(cell) for cell in row] for row in rows]
        # The right separator leaves the most characters inside values.
        covered = sum(
            len(cell) + 1
            for pair in zip(rows, kinds, strict=True)
            for cell, kind in zip(*pair, strict=True)
            if kind in VALUES
        )
        commas = separator == SPACES and best[1] == "," and _one_decimal_column(lines, picked)
        # Spaces part the words of a remark too, so they must do clearly better.
        if covered > best[0] * (1.25 if separator == SPACES else 1) or commas:
            best = (covered, separator, rows, kinds)
    if not best[0]:
        raise Unreadable(NO_NUMBERS)
    return _usual_shape(*best[1:])


def _one_decimal_column(lines: list[str], picked: list[str]) -> bool:
    """Whether lines such as `1,25` are one number each and not two."""
    pattern = re.compile(r"\s*[+-]?\d+(,\d+)?([eE][+-]?\d+)?\s*")
    if sum(not pattern.fullmatch(line) for line in picked if line) > len(picked) / 2:
        return False
    first = next(at for at, line in enumerate(lines) if pattern.fullmatch(line))
    body = "\n".join(lines[first:])
    if first and lines[first - 1].strip():
        return "," not in lines[first - 1]
    return bool(re.search(r",0\d|^-0,|\d[eE]", body, re.MULTILINE))


def _usual_shape(separator: str, rows: list[list[str]], kinds: list[list[str]]) -> Shape:
    """Return the shape of the rows that have the most values in the same places."""
    places = [frozenset(at for at, kind in enumerate(row) if kind in VALUES) for row in kinds]
    weights: Counter[frozenset[int]] = Counter()
    for filled, row in zip(places, kinds, strict=True):
        weights[filled] += len(filled) ** 2 * (1 if TEXT in row else 3)
    usual = weights.most_common(1)[0][0]
    lead = min(usual)
    # Rows with blanks count as data too, but not a preamble's keys with their values.
    opens = kinds[places.index(usual)][0] == TEXT
    data = [
        at
        for at, filled in enumerate(places)
        if filled == usual
        or (filled and (opens or lead > 1 or kinds[at][0] != TEXT) and _no_text(kinds[at], usual))
    ]
    width = Counter(len(rows[at]) for at in data).most_common(1)[0][0]
    width = max(width, *(max(places[at]) + 1 for at in data if places[at] == usual))
    shape, units, numbers = [], [], []
    for column in range(width):
        seen = [(kinds[at][column], rows[at][column]) for at in data if column < len(rows[at])]
        counts = Counter(kind for kind, _ in seen if kind != BLANK)
        kind = max(counts, key=lambda kind: (counts[kind], kind != TEXT), default=BLANK)
        shape.append(kind if column >= lead or counts[kind] > len(data) / 2 else BLANK)
        values = [_cells.peel_unit(cell) for kind, cell in seen if kind == NUMBER]
        units.append(mode([unit for _, unit in values] or [""]))
        numbers += [value for value, _ in values if shape[-1] == NUMBER]
    return Shape(separator, _cells.decimal_mark(numbers, separator), tuple(shape), tuple(units))


def _no_text(kinds: list[str], columns: frozenset[int]) -> bool:
    return all(kinds[column] != TEXT for column in columns if column < len(kinds))


def find_headings(lines: list[str], shape: Shape) -> tuple[list[str], list[str]]:
    """Return the names and units in the lines just above the data."""
    width = len(shape.kinds)
    names, units = [""] * width, [""] * width
    rows = [_header_cells(line, shape) or [""] for line in lines]
    for key, *labelled in rows:  # A row of names may open with a label that the data rows lack.
        if len(labelled) == width and shape.kinds[0] != BLANK and _LABEL.fullmatch(key):
            return labelled, units
    keyed = [row[:width] for row in rows if len(row) >= width > 1 and NAME_KEYS.fullmatch(row[0])]
    listed = next((row for row in reversed(keyed) if all(row[at] for at in shape.filled)), [])
    # Some loggers put many rows of settings between their units and the data.
    timed = [at for at, row in enumerate(rows) if row[0] == "s" and len(row) >= width]
    rows = rows[: timed[-1] + 1] if timed else rows[-HEADER_ROWS:]
    for at in reversed(range(len(rows))):
        if _is_setting(rows[at]):
            continue
        row = (rows[at] + [""] * width)[:width]
        named_above = at > 0 and _are_names(rows[at - 1], shape)
        if not any(units) and named_above and _are_units(row, shape):
            units = [re.sub(r"^[\[(]\s*|\s*[\])]$", "", cell) for cell in row]
            units = ["" if u in ("-", "Value") or UNIT_KEYS.fullmatch(u) else u for u in units]
        elif _are_names(rows[at], shape) and not (width == 1 and re.search("[:=]", row[0])):
            names = ["", *row[1:]] if NAME_KEYS.fullmatch(row[0]) and width > 1 else row
            break
        elif len(shape.filled) < 3:  # any short note would pass for a header
            break
    # Where the last row above the data is only a setting, a row such as `Name, Ia` has the names.
    channels = [name for name in names if name and not TIME_NAME.fullmatch(spaced_name(name))]
    numbered = names[0] in channels and any(_cells.kind_of(name) == NUMBER for name in channels)
    if (
        listed
        and shape.kinds[0] == NUMBER
        and (numbered or not any(names) or listed[0] in listed[1:])
    ):
        names = ["time" if name == listed[0] else name for name in listed]
        units = [UNKNOWN_UNIT if name == "time" else "" for name in names]
    elif listed and shape.kinds[0] == CLOCK and len(set(listed)) < len(listed):
        names = [" ".join(dict.fromkeys(pair)) for pair in zip(listed, names, strict=True)]
    spelled = [name if is_unit(name) and len(name) > 3 else "" for name in names]
    return names, [unit or name for unit, name in zip(units, spelled, strict=True)]


def is_name(cell: str) -> bool:
    """Whether the cell could name a column: a small number does, and a setting does not."""
    if _cells.kind_of(cell) in VALUES:
        return bool(re.fullmatch(r"\d{1,2}( ?[A-Za-z]+)?", cell))
    return bool(cell) and not re.search(r"[:=]\s*[-+]?\d[\d.,]*(\s|$|[a-zA-Z/:-])", cell)


def _is_setting(row: list[str]) -> bool:
    """Whether the row is a key with numbers, as `Gain,2,5` is, and not `time,1` or `Probe,1,2`."""
    key, *values = [cell for cell in row if cell] or [""]
    if _cells.kind_of(key) != TEXT or set(map(_cells.kind_of, values)) != {NUMBER}:
        return False
    if len(values) > 1 and values == [str(number + 1) for number in range(len(values))]:
        return False
    return may_be_channel(key) and not (may_be_time(key) or NAME_KEYS.fullmatch(key))


def _header_cells(line: str, shape: Shape) -> list[str]:
    marks = "#+|%|//" if shape.separator == ";" else "#+|%|//|;"
    line = re.sub(rf"^\s*({marks}) *(?=[\w\"\[(])", "", line)
    row = _cells.split(line, shape.separator)
    width = shape.filled[-1] + 1
    if shape.separator == SPACES and len(row) != len(shape.kinds):
        wider = re.split(r"\s*[\t,;]\s*|\s{2,}", line.strip())
        if len(shape.kinds) == 1:
            return [line.strip().strip('"')]
        row = wider if len(wider) > 1 else row
    # R leaves the column of row names out of the header.
    return ["", *row] if 1 < len(row) == len(shape.kinds) - 1 == width - 1 else row


def _are_names(row: list[str], shape: Shape) -> bool:
    found = [row[column] if column < len(row) else "" for column in shape.filled]
    if len(found) > 1 and not found[0]:
        found = found[1:]
    if UNIT_KEYS.fullmatch(row[0]):
        return False
    timed = TIME_NAME.fullmatch(row[0].lower()) and shape.kinds[0] != BLANK
    keyed = shape.kinds[0] == BLANK and shape.filled[0] == 1 and row[0]
    if keyed and not (NAME_KEYS.fullmatch(row[0]) or row[0] == "X_Value"):
        return False
    named = sum(map(is_name, found))
    return named == len(found) or (named > len(found) / 2 and bool(timed or found[0]))


def _are_units(row: list[str], shape: Shape) -> bool:
    if row[0].lower() == "time":
        return False
    found = [row[column] for column in shape.filled if row[column]]
    known = [
        cell
        for cell in found
        if is_unit(cell) or seconds_in(cell) or cell[0] in "[(" or cell.lower() in _AXIS_UNITS
    ]
    return bool(UNIT_KEYS.fullmatch(row[0])) or len(known) >= max(1, len(found) / 2)


@dataclass(frozen=True)
class Layout:
    """Where the data starts, each column's name and unit, and the notes above and beside it."""

    shape: Shape
    first_line: int
    names: list[str]
    units: list[str]
    notes: Notes

    @cached_property
    def wanted(self) -> list[int]:
        """The columns to read: those with values, and named ones that may get some later."""
        return [
            at
            for at, kind in enumerate(self.shape.kinds)
            if kind in VALUES
            # A name with a number under it or in it is a setting.
            or (kind == BLANK and is_name(self.names[at]) and not self.units[at][-1:].isdigit())
        ]


def find_layout(lines: list[str]) -> Layout:
    """Work out the layout from a file's first lines."""
    top = next((at for at, line in enumerate(lines[:TOP_LINES]) if _heads_time(line)), 0)
    shape = find_shape(lines[top:])
    first = top + _find_start(lines[top:], shape)
    opening = [_cells.kind_of(cell) for cell in _cells.split(lines[first], shape.separator)]
    if opening.count(NUMBER) > len(shape.filled) and TEXT not in opening:
        # A block of slower channels ends before the lines that were sampled.
        early = find_shape(lines[first : first + SAMPLED_LINES])
        shape = early if early.separator == shape.separator else shape
    if shape.kinds[0] == BLANK and shape.filled[0] == 1 and _heads_remarks(lines, first, shape):
        shape = replace(shape, kinds=(TEXT, *shape.kinds[1:]))
        first = top + _find_start(lines[top:], shape)
    _check_commas(lines[max(0, first - 1) : first + FEW_LINES], shape)
    above = [line for line in lines[:first] if re.search(r"\w", line)]
    names, units = find_headings(above[-FEW_LINES:], shape)
    units = [unit or in_cells for unit, in_cells in zip(units, shape.cell_units, strict=True)]
    notes = [_note(line, shape.separator) for line in above]
    if shape.kinds[0] != NUMBER and shape.filled[0] > 1 and not any(names):
        notes += _side_notes(lines[first : first + FEW_LINES], shape)
    return Layout(shape, first, names, units, notes)


def _heads_time(line: str) -> bool:
    """Whether this is a header that opens with time, so that all above it is a preamble."""
    found = re.match(r'"?([^\W\d][\w ]*)"?[,;\t] ?"?([^\W\d][^,;\t"]*)"?[,;\t]', line)
    return bool(
        found and TIME_NAME.fullmatch(spaced_name(found[1])) and _cells.kind_of(found[2]) == TEXT
    )


def _heads_remarks(lines: list[str], first: int, shape: Shape) -> bool:
    """Whether a nearly empty first column has a heading, and is not the keys of a preamble."""
    for at in range(max(0, first - 2), first):
        key, *others = _cells.split(lines[at].lower(), shape.separator) or [""]
        named = len({*filter(is_name, others)}) == len(others) > 1 and not NAME_KEYS.fullmatch(key)
        remarks = STATUS_NAME.fullmatch(key) and key != "mode"
        if (named and at == 0) or remarks or any(map(TIME_NAME.fullmatch, others)):
            return True
    return False


def _find_start(lines: list[str], shape: Shape) -> int:
    """Return the first line that reads as data and has no header just after it."""

    def counted(first: int) -> Iterator[tuple[int, list[str], int, int]]:
        """Yield each line's place, cells, and counts of values and of words where values belong."""
        for at in range(first, len(lines)):
            if lines[at].strip() and not _cells.is_comment(lines[at]):
                row = _cells.split(lines[at], shape.separator)
                kinds = shape.kinds_in(row)
                yield at, row, sum(kind in VALUES for kind in kinds), kinds.count(TEXT)

    width = len(shape.filled)
    under_names = False
    for at, row, values, words in counted(0):
        # Just under the names, a missing or mistyped value must not pass for a note.
        after = list(islice(counted(at + 1), 2))
        amid = under_names and len(row) >= len(shape.kinds) and after and after[0][3] < width
        if amid and is_faulty(lines[at], row, shape):
            return at
        under_names = words == width and not re.search(r"\d$", row[0])
        fits = values > width / 2 or (values and len(row) > shape.filled[-1])
        if not fits or shape.is_note(row):
            continue
        if values < width and any(words for *_, words in after):
            continue
        below = after[0][1] if after else []
        headed = after and after[0][3] == width == len(set(below) - {""}) > 1
        if not headed and not _numbers_columns(row, below):
            return at
    raise Unreadable(NO_NUMBERS)


def is_faulty(line: str, row: list[str], shape: Shape) -> bool:
    """Whether this is a data row but for one cell, or one with no value but marks of none."""
    kinds = shape.kinds_in(row)
    if set(kinds) == {BLANK}:
        return bool(re.search(r'[A-Za-z"]', line)) and not shape.is_note(row)
    if kinds.count(TEXT) != 1 or BLANK in kinds:
        return False
    if len(kinds) == 1:
        return bool(re.fullmatch(r"[^:=]*\d[.,]\d+", line)) and not stated_rate([[line]]).rate
    return len(row) == len(shape.kinds) and (kinds[0] != TEXT or row[0][-1:].isdigit())


def _numbers_columns(row: list[str], below: list[str]) -> bool:
    """Whether this is a header of 0, 1, 2 and so on, as a table with no names is saved."""
    filled = [cell for cell in row if cell]
    counted = filled in ([str(at + base) for at in range(len(filled))] for base in (0, 1))
    decimals = sum(bool(re.search(r"\d[.,]\d", cell)) for cell in below)
    return counted and len(row) > 1 and row[-1] != "" and decimals >= len(filled)


def _check_commas(lines: list[str], shape: Shape) -> None:
    """Refuse whole numbers in up to twice as many columns as the header has."""
    names = _cells.split(lines[0], ",")
    width = len(shape.kinds)
    short = shape.separator == "," and width / 2 <= len(names) < width and len(names) > 1
    whole = "." not in "".join(lines[1:])
    if short and whole and all(_cells.kind_of(name) == TEXT for name in names):
        raise Unreadable(
            f"has {len(names)} names for {width} columns; name every column, or, if commas mark "
            "its decimals too, save it with semicolons between the cells."
        )


def _note(line: str, separator: str) -> list[str]:
    if separator == SPACES or separator not in line:  # it has separators of its own, or is prose
        return [cell.strip(' "') for cell in re.split(r"[;\t]|(?<!\d)[,:=]|,(?!\d)", line)]
    return _cells.split(line, separator)


def _side_notes(lines: list[str], shape: Shape) -> Notes:
    """Return the settings that some oscilloscopes write to the left of each block of data."""
    rows = [_cells.split(line, shape.separator) for line in lines]
    return [[cell for at, cell in enumerate(row) if at not in shape.filled] for row in rows]
