"""Turning the lines of a text file of any size into columns, a piece at a time."""

import io
import math
import re
from collections.abc import Iterable, Iterator
from typing import IO, AnyStr, NamedTuple

import numpy as np

from workbench.io import _cells
from workbench.io._cells import CLOCK, SPACES
from workbench.io._columns import STATUS_NAME
from workbench.io._layout import FEW_LINES, TOTAL, Layout
from workbench.io._limits import LONGEST_LINE, Unreadable, check_bytes

COMPILE_FROM = 2**26  # From this many bytes, the compiled parser is worth its import.
_MISSING = [*_cells.MISSING, *map(str.upper, _cells.MISSING)]
_NOTE = re.compile(rf'(?i)\n"?(#|({TOTAL})\b)'.encode())

HEAD = 2**17  # The data must begin within this many bytes.
PIECE = 2**19
_parsed_bytes = 0


class Note(NamedTuple):
    """A line that is no data, and how many data rows come before it."""

    row: int
    line: int
    cells: list[str]


class Rows(NamedTuple):
    """`values` is wanted columns × rows. The cells of each clock column are kept as text."""

    values: np.ndarray
    clocks: dict[int, list[str]]
    notes: list[Note]
    lines: int


def parse_regular(data: bytes, layout: Layout, size: int) -> Rows | None:
    """Parse lines that all have the usual cells, from a file of this size, or return None."""
    global _parsed_bytes
    if layout.shape.kinds[0] != _cells.NUMBER and _NOTE.search(b"\n" + data):
        return None  # no number column would reveal a comment or a row of totals
    # Many small files repay the compiled parser too. They get the same digits from either one.
    _parsed_bytes += len(data)
    compiled = max(size, _parsed_bytes) >= COMPILE_FROM
    plain = compiled and CLOCK not in layout.shape.kinds and data.endswith(b"\n")
    return (_with_kernel(data, layout, size < COMPILE_FROM) if plain else None) or _with_arrow(
        data, layout
    )


def _with_kernel(data: bytes, layout: Layout, exact: bool) -> Rows | None:
    from workbench.io._kernel import parse

    shape, wanted = layout.shape, layout.wanted
    targets = np.full(len(shape.kinds), -1)
    targets[wanted] = range(len(wanted))
    out = np.empty((len(wanted), _count_lines(data)))
    text = np.frombuffer(data, np.uint8)
    count = parse(text, ord(shape.separator), ord(shape.decimal), targets, out, exact)
    return None if count < 0 else Rows(out, {}, [], count)


def _with_arrow(data: bytes, layout: Layout) -> Rows | None:
    import pyarrow as pa
    from pyarrow import csv

    shape = layout.shape
    separator = shape.separator
    if separator == SPACES:
        separator = "\t"
        if len(shape.kinds) > 1:
            data = b"\n".join([b"\t".join(line.split()) for line in data.split(b"\n")])
    types = {
        str(column): pa.string() if shape.kinds[column] == CLOCK else pa.float64()
        for column in layout.wanted
    }
    names = [str(column) for column in range(len(shape.kinds))]
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                decimal_point=shape.decimal,
                null_values=_MISSING,
            ),
        )
    except pa.ArrowInvalid:
        return None
    values, clocks = np.zeros((len(types), len(table))), {}
    for at, column in enumerate(table.columns):
        if column.type == pa.string():
            clocks[at] = column.to_pylist()
        else:
            values[at] = column.to_numpy()
    return Rows(values, clocks, [], _count_lines(data))


def _count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # beats bytes.count


def parse_any(text: str, layout: Layout, first_line: int) -> Rows:
    """Parse lines with short rows, notes and odd numbers among them, or name the wrong cell."""
    shape = layout.shape
    clocks: dict[int, list[str]] = {
        at: [] for at, column in enumerate(layout.wanted) if shape.kinds[column] == CLOCK
    }
    values: list[float] = []
    notes, count, filled = [], 0, 0
    for number, line in enumerate(text.split("\n"), first_line):
        if not line.strip(" \x1a\0" if shape.separator == "\t" else " \t\x1a\0"):
            continue
        row = _cells.split(line, shape.separator) or [""]
        if _cells.is_comment(line) or shape.is_note(row):
            # Empty rows just before a note set it off from the data.
            count = filled
            del values[count * len(layout.wanted) :]
            for texts in clocks.values():
                del texts[count:]
            notes.append(Note(count, number, row))
            continue
        _check_width(row, layout, number)
        row += [""] * (len(shape.kinds) - len(row))
        for at, column in enumerate(layout.wanted):
            if at in clocks:
                clocks[at].append(row[column])
            values.append(0.0 if at in clocks else _value(row[column], column, layout, number))
        count += 1
        filled = count if any(row) else filled
    columns = np.array(values).reshape(count, len(layout.wanted)).T.copy()
    return Rows(columns, clocks, notes, text.count("\n"))


def _check_width(row: list[str], layout: Layout, line: int) -> None:
    shape = layout.shape
    width = len(shape.kinds)
    extra = len(row) > width and any(_cells.kind_of(cell) == _cells.NUMBER for cell in row[width:])
    # Between spaces, a missing cell would move its neighbours into the wrong columns.
    if extra or (shape.separator == SPACES and len(row) <= shape.filled[-1]):
        raise Unreadable(
            f"has {len(row)} cells on line {line}, where other rows have {width}; "
            "correct or delete that line."
        )


def _value(cell: str, column: int, layout: Layout, line: int) -> float:
    shape = layout.shape
    bare, unit = _cells.peel_unit(cell) if shape.cell_units[column] else (cell, "")
    value = _cells.number(bare, shape.decimal) if unit in ("", shape.cell_units[column]) else None
    if value is not None:
        return value
    if shape.kinds[column] == _cells.BLANK or STATUS_NAME.fullmatch(layout.names[column].lower()):
        return math.nan  # such a column may hold the odd word
    if CLOCK in shape.kinds and not re.search(r"\d", cell):
        return math.nan  # a logger's word for a reading that failed
    raise not_a_number(cell, column, layout, line)


def not_a_number(cell: str, column: int, layout: Layout, line: int) -> Unreadable:
    """Return the error for a cell that should be a number."""
    place = layout.names[column] or column + 1
    return Unreadable(
        f"has {cell[:40]!r} on line {line}, in column {place}, where a number belongs; "
        "correct it, or leave the cell blank."
    )


def pieces_of(stream: IO[bytes], size: int, encoding: str | None) -> tuple[str, Iterator[bytes]]:
    """Return an encoding that extends ASCII, and the text in it, in pieces that end with a line."""
    head = stream.read(HEAD)
    if not head.strip():
        raise Unreadable("is empty; record or export it again.")
    encoding = _cells.encoding_of(head, encoding)
    stream.seek(0)
    if b"0".decode(encoding, "ignore") != "0" or (b"\r" in head and re.search(rb"\r[^\n]", head)):
        text = io.TextIOWrapper(stream, encoding, "replace")
        return "utf-8", (piece.encode() for piece in _by_line(text, size))
    return encoding, _by_line(stream, size)


def decoded(piece: bytes, encoding: str) -> str:
    """Return a piece as text, with plain line feeds."""
    return piece.decode(encoding, "replace").replace("\r\n", "\n").removeprefix("\ufeff")


def whole_lines(
    pieces: Iterable[bytes], layout: Layout, capture: bool, ending: list[bytes]
) -> Iterator[bytes]:
    """Yield the pieces without a last line that is cut off.

    `ending` is left holding the last whole line, and what was cut off.
    """
    shape = layout.shape
    for piece in pieces:
        piece = piece.rstrip(b"\0")  # which a power cut leaves
        end = piece.rfind(b"\n") + 1
        row = _cells.split(piece[end:].decode("latin-1"), shape.separator)
        # A clock time or an exponent that stops halfway looks like a word.
        begun = len(row) == 1 and re.fullmatch(r"[-+\d\s.,:/eET]+", row[0])
        short = any(row) and (begun or not shape.is_note(row)) and len(row) <= shape.filled[-1]
        halfway = any(row) and (
            (2 < len(row) == shape.filled[-1] + 1 and row[-2] and not row[-1])
            or re.search(r"\d[eE][-+]?$|^[-+]$", row[-1])
            or _lacks_digits(piece)
        )
        cut = piece[end:] if capture or short or halfway else b""
        piece = piece.removesuffix(cut)
        ending[:] = piece[piece.rfind(b"\n", 0, -1) + 1 :], cut
        yield piece


def _by_line(stream: IO[AnyStr], size: int) -> Iterator[AnyStr]:
    total = 0
    while piece := stream.read(PIECE if total else HEAD):
        rest = stream.readline(LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            raise Unreadable(
                f"has a line beyond the limit of {LONGEST_LINE >> 20} MB; "
                "save it with a row for each sample."
            )
        total += len(piece) + len(rest)
        check_bytes(total, size)
        yield piece + rest


def _lacks_digits(piece: bytes) -> bool:
    """Whether the last number stops short of the fixed format that ends the lines before it."""
    *lines, last = piece[-4096:].splitlines()[1:] or [b""]
    ends = [re.search(rb"(?<=\d)\.(\d{2,})([eE][+-]\d+)?$", line) for line in lines]
    numeric = re.fullmatch(rb"[-+\d\s.,;:/eE]*[-+\d.eE]", last)
    if len(ends) < FEW_LINES / 2 or not all(ends) or not numeric:
        return False
    lengths = {len(end[0]) for end in ends if end}
    fixed = any(end[2] or end[1].endswith(b"0") for end in ends if end) and len(lengths) == 1
    return fixed and last[-min(lengths) :][:1] != b"."
