"""The one reader of delimited text, which also serves LabVIEW's files and spreadsheets."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta
from itertools import chain, groupby
from pathlib import Path
from typing import IO, cast

import numpy as np

from workbench.channels import split_unit
from workbench.io import _cells, _columns
from workbench.io._cells import read_clock
from workbench.io._columns import CLOCK_UNIT
from workbench.io._layout import FEW_LINES, NO_NUMBERS, Layout, find_layout, is_faulty
from workbench.io._limits import Unreadable, check_bytes, check_values
from workbench.io._rows import (
    PIECE,
    Note,
    Rows,
    decoded,
    not_a_number,
    parse_any,
    parse_regular,
    pieces_of,
    whole_lines,
)
from workbench.io._table import Table, unread
from workbench.io._times import late_starts
from workbench.support.running import cores, in_parallel

CAPTURE_MARK = "# format: workbench capture"
MILLISECONDS = re.compile(r"(?i)ms|msec|milli(seconds?|tm)")
# It takes this many rows to tell a table among words from a text with the odd number.
FEWEST_ROWS = 4
# A table with more columns than this, no header and fewer rows has a channel in each row.
WIDEST = 256

MOST_THREADS = 8
MARK = "LabVIEW Measurement"
# Delta_X may have three digits only, so a segment's length is no better known than this share.
SLACK = 0.01


def read_text(path: Path, encoding: str | None) -> list[Table]:
    """Read a text table, which may be gzipped."""
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        return parse_text(cast(IO[bytes], stream), path.stat().st_size, encoding)


def parse_text(stream: IO[bytes], size: int, encoding: str | None) -> list[Table]:
    """Read the table in a stream that takes `size` bytes on disk, and name its columns of text."""
    encoding, pieces = pieces_of(stream, size, encoding)
    first = next(pieces, b"")
    lines = decoded(first, encoding).split("\n")
    capture = lines[0].startswith(CAPTURE_MARK)
    if not lines[-1] or capture or len(lines) > FEW_LINES:
        lines.pop()  # it may be cut off
    try:
        layout = find_layout(lines)
    except Unreadable as error:
        raise Unreadable(_cells.BINARY) if b"\0" in first.rstrip(b"\0") else error from None
    body = first.split(b"\n", layout.first_line)[-1]
    ending = [b"", b""]
    pieces = whole_lines(chain([body], pieces), layout, capture, ending)
    rows = _joined(_parsed(pieces, layout, encoding, size), size / max(1, len(body)))
    if rows.values.shape[1] < FEWEST_ROWS and _is_prose(layout):
        raise Unreadable(NO_NUMBERS)
    seams = _seams(rows, layout)
    table = replace(_table(rows, layout), cut=bool(ending[1]))
    if capture:
        names, units = map(list, zip(*map(split_unit, table.names), strict=True))
        units[0] = CLOCK_UNIT
        table = replace(table, stated=_columns.Stated(table.stated.rate))
        return [replace(table, names=names, units=units, on_grid=True, only_channels=True)]
    if lines[0].startswith(MARK):
        return with_segments(table, rows.notes)
    # Oscilloscopes pad a trace with rows of a time and empty cells. A written NaN is a sample.
    opening = _cells.split(lines[layout.first_line], layout.shape.separator)
    closing = _cells.split(decoded(ending[0], encoding).rstrip("\n"), layout.shape.separator)
    before = len(opening) > 1 and not any(opening[1:])
    after = not any(cell and _cells.kind_of(cell) == _cells.BLANK for cell in closing)
    worded = zip(layout.names, layout.shape.kinds, strict=True)
    texts = [name for name, kind in worded if kind == _cells.TEXT and _columns.may_be_channel(name)]
    return [replace(table, seams=seams, padded=(before, after)), unread(texts)]


def _parsed(pieces: Iterable[bytes], layout: Layout, encoding: str, size: int) -> Iterator[Rows]:
    line = layout.first_line + 1
    threads = min(cores(), MOST_THREADS) if size > 2 * PIECE else 1
    for piece, rows in in_parallel(lambda p: (p, parse_regular(p, layout, size)), pieces, threads):
        rows = rows or parse_any(decoded(piece, encoding), layout, line)
        line += rows.lines
        yield rows


def _joined(parts: Iterator[Rows], pieces: float) -> Rows:
    """Join the parts in one array, sized for a file of about this many first `pieces`."""
    values, clocks, notes, lines = next(parts)
    count = values.shape[1]
    for part in parts:
        stop = count + part.values.shape[1]
        check_values(stop * len(values))
        if stop > values.shape[1]:
            # Memory that is never written to costs nothing, so the guess is generous.
            larger = np.empty((len(values), max(2 * stop, int(1.5 * pieces * count))))
            larger[:, :count] = values[:, :count]
            values, pieces = larger, 0
        values[:, count:stop] = part.values
        notes += [note._replace(row=note.row + count) for note in part.notes]
        for at, texts in part.clocks.items():
            clocks[at] += texts
        count, lines = stop, lines + part.lines
    return Rows(values[:, :count], clocks, notes, lines)


def _is_prose(layout: Layout) -> bool:
    worded = _cells.TEXT in layout.shape.kinds
    if any(layout.names):
        return worded and layout.shape.separator == _cells.SPACES
    return worded or bool(layout.notes)


def _table(rows: Rows, layout: Layout) -> Table:
    values, places = rows.values, layout.wanted
    names, units = ([labels[at] for at in places] for labels in (layout.names, layout.units))
    start = _columns.stated_start(layout.notes)
    if rows.clocks and values.size:
        texts = list(rows.clocks.values())
        dates = [column for column in texts if ":" not in column[0]]
        times = [column for column in texts if ":" in column[0]]
        apart = dates and times and re.match(r"\d+:", times[0][0])
        pairs = zip(dates[0], times[0], strict=True) if apart else ()
        clock = read_clock([f"{date} {time}" for date, time in pairs] or (times or dates)[0])
        start = clock.origin
        # Loggers whose clock shows whole seconds give the rest a column of its own.
        rest = [at for at, name in enumerate(names) if MILLISECONDS.fullmatch(name)]
        seconds = clock.seconds + values[rest].sum(axis=0) / 1000
        for at in [*rows.clocks, *rest]:
            values[at], units[at] = seconds, CLOCK_UNIT
        # Trend exports give each channel its own dates and times.
        for at, column in [*rows.clocks.items()][1:]:
            if not apart and ":" in column[0] and _cells.has_date(column[0]):
                values[at] = read_clock(column).seconds
    if len(values) > max(WIDEST, values.shape[1]) and not any(names):
        values = values.T.copy()
        names, units, places = [""] * len(values), [""] * len(values), []
    notes, decimal = layout.notes, layout.shape.decimal
    stated = _columns.stated_rate(notes, decimal)
    return Table(
        "csv", values, names, units, stated, start, notes=notes, decimal=decimal, places=places
    )


def _seams(rows: Rows, layout: Layout) -> tuple[int, ...]:
    """Return the rows before which the header comes again. Any other word in the data is wrong."""
    known = {note[0] for note in layout.notes}
    seams: dict[int, None] = {}
    for note in rows.notes:
        if note.cells[0].startswith((*_cells.COMMENT_MARKS, ";")) or _is_footer(note, rows, layout):
            continue
        if note.cells[0] not in known and note.cells not in layout.notes:
            column = min(layout.shape.filled[0], len(note.cells) - 1)
            raise not_a_number(note.cells[column] or note.cells[0], column, layout, note.line)
        seams[note.row] = None
    return tuple(seams)


def _is_footer(note: Note, rows: Rows, layout: Layout) -> bool:
    """Whether no values follow the note, and it is no last row with a mistyped first cell."""
    mistyped = is_faulty(" ".join(note.cells), note.cells, layout.shape) and len(layout.wanted) > 1
    return not mistyped and bool(np.isnan(rows.values[:, note.row : note.row + FEW_LINES]).all())


def with_segments(table: Table, notes: list[Note]) -> list[Table]:
    """Return LabVIEW's table, with a gap wherever a segment's header starts it late."""
    headers = {0: table.notes}
    headers |= {row: [n.cells for n in group] for row, group in groupby(notes, lambda n: n.row)}
    said = {
        at: {row[0]: row[1] for row in header if len(row) > 1}
        for at, header in headers.items()
        if at < table.values.shape[1]
    }
    said = {at: keys for at, keys in said.items() if {"X0", "Date", "Time"} <= keys.keys()}
    steps = {
        row[place]
        for row in table.notes
        for place, x in zip(table.places or (), table.values, strict=False)
        if row[0] == "Delta_X" and 0 < place < len(row) and row[place] and not np.isnan(x).all()
    }
    steps |= {keys["Delta_X"] for keys in said.values() if "Delta_X" in keys}
    if len(steps) > 1 and table.names.count("X_Value") < 2:
        raise Unreadable("has several time steps; save it with a time column for each channel.")
    if said and table.stated.rate:
        starts = np.array([_cells.number(keys["X0"], table.decimal) or 0 for keys in said.values()])
        if not np.ptp(starts):
            starts = read_clock(
                [f"{keys['Date']} {keys['Time']}" for keys in said.values()]
            ).seconds
        gaps = late_starts(dict(zip(said, starts, strict=True)), table.stated.rate, SLACK)
        table = replace(table, gaps=gaps)
    return [replace(table, format="lvm", padded=(False, True))]


def read_workbook(path: Path) -> list[Table]:
    """Read each sheet that holds a block of numbers, and name the others."""
    tables, faults = [], {}
    for name, rows in sheets_in(path):
        text = "".join(_as_line(row) for row in rows).encode()
        try:
            found = parse_text(io.BytesIO(text), len(text), "utf-8")
            tables += [replace(table, format="xlsx", title=name) for table in found]
        except Unreadable as error:
            faults[len(rows)] = Unreadable(f"(sheet {name}) {error}")
            tables.append(unread([f"sheet {name}"] if rows else []))
    # A sheet of notes is passed over, but never a faulty sheet that is longer than the rest.
    if faults and max(faults) >= max(1, *(table.values.shape[1] + 1 for table in tables)):
        raise faults[max(faults)]
    return tables


def sheets_in(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield each sheet's name, and its cells as text."""
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_bytes(sum(part.file_size for part in archive.infolist()), path.stat().st_size)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            yield name, [[_text(cell) for cell in row] for row in rows]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # all the digits that a spreadsheet keeps
    if isinstance(cell, datetime | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds()} s"
    return str(cell)


def _as_line(row: list[str]) -> str:
    """Return a row as a line of text, with quotes that keep each remark in one piece."""
    cells = [" ".join(cell.replace('"', "'").split()) for cell in row]
    quoted = (f'"{cell}"' if " " in cell else cell for cell in cells[1:])
    return "\t".join([*cells[:1], *quoted]) + "\n"
