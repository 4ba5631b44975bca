"""Small tables of text that people type or save, such as manifests and rosters."""

import csv
import gzip
import io
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.channels import is_unit, split_unit
from workbench.errors import WorkbenchError
from workbench.io import _cells
from workbench.io._limits import Unreadable, naming
from workbench.io._paths import unpacked
from workbench.support.files import FORMULA_STARTS

__all__ = ["Sheet", "key_of", "read_sheet"]

LARGEST = 2**26  # bytes
TITLE_ROWS = 100
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Sheet:
    """Every row of a file as typed, and which of them is the header."""

    path: Path
    rows: list[list[str]]
    header: int
    separator: str
    required: int  # the column that every row fills
    encoding: str

    @property
    def headings(self) -> list[tuple[str, str]]:
        """Each column's name, in lower case with underscores, and its unit."""
        pairs = [split_unit(_clean(cell)) for cell in self.rows[self.header]]
        below = self._units_row() + [""] * len(pairs)
        return [(key_of(name), unit or below[at]) for at, (name, unit) in enumerate(pairs)]

    def body(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each filled row's number from 1, and its trimmed cells, one for each heading."""
        header = [_clean(cell) for cell in self.rows[self.header]]
        first = self.header + 1 + bool(self._units_row())
        for number, raw in enumerate(self.rows[first:], first + 1):
            row = [_clean(cell) for cell in raw] + [""] * (len(header) - len(raw))
            filled = [cell for cell in row if cell not in ("", "-")]
            if not filled or row == header or row[0].startswith(("# ", "```")):
                continue
            if any(row[len(header) :]):
                raise WorkbenchError(
                    f"{self.path} has {len(raw)} cells in row {number} and {len(header)} headings; "
                    f"put quotes around any cell that holds {self.separator!r}."
                )
            if not re.fullmatch(r"(?i)(grand )?totals?:?", filled[0]):
                yield number, row[: len(header)]

    def _units_row(self) -> list[str]:
        below = self.rows[self.header + 1 : self.header + 2] or [[]]
        row = [_clean(cell) for cell in below[0]]
        filled = [cell for cell in row if cell not in ("", "-")]
        # A student called Ma in section A is no row of units.
        required_cell = "".join(row[self.required : self.required + 1]).strip("[]()-")
        units = (is_unit(cell) or re.fullmatch(r"[\[(].*[\])]", cell) for cell in filled)
        if filled and all(units) and required_cell not in filled:
            return [cell.strip("[]()-") for cell in row]
        return []


def read_sheet(
    path: str | os.PathLike[str],
    required: Sequence[str] | Callable[[list[str]], bool],
    encoding: str | None = None,
    most_bytes: int = LARGEST + 1,
) -> Sheet:
    """Read a CSV file or workbook, or its first bytes, whose header may lie under title rows.

    The header is the first row to name the `required` column, in any of the spellings that are
    listed, of which the first is the one to advise. Or it is the first that such a function takes.
    """
    names = [] if callable(required) else required
    path = Path(path)
    with naming(str(path), "table"), unpacked(path) as file:
        for separator, used, rows in _readings(file, encoding, most_bytes):
            for at, row in enumerate(rows[:TITLE_ROWS]):
                cells = [_clean(cell) for cell in row]
                if callable(required) and required(cells):
                    return Sheet(path, rows, at, separator, 0, used)
                named = [
                    n
                    for n, cell in enumerate(cells)
                    if names and key_of(split_unit(cell)[0]) in names
                ]
                if named and not _is_title(rows, at, names):
                    return Sheet(path, rows, at, separator, named[0], used)
        raise Unreadable(f"has no column headed {''.join(names[:1])!r}; add one to its header row.")


def key_of(name: str) -> str:
    """Return a heading in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", name.lower().strip("# "))


def _readings(
    path: Path, encoding: str | None, most: int
) -> Iterator[tuple[str, str, list[list[str]]]]:
    """Yield the separator, encoding and rows of each sheet, or of each way to split the text."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        data = file.read(most)
    if len(data) > LARGEST:
        raise Unreadable(f"is larger than the limit of {LARGEST >> 20} MB for a list; split it.")
    if path.suffix.lower() in WORKBOOKS:
        from workbench.io._text import sheets_in

        yield from ((",", "", rows) for _, rows in sheets_in(path))
        return
    if not data.strip():
        raise Unreadable("is empty; give it a header row and a row for each item.")
    encoding = _cells.encoding_of(data, encoding)
    text = data.decode(encoding, "replace").lstrip("\ufeff").replace("\0", "")
    lines = text.splitlines()[:TITLE_ROWS]
    for mark in sorted(",;\t|", key=lambda mark: -sum(mark in line for line in lines)):
        stream = io.StringIO(text, newline="")
        yield mark, encoding, list(csv.reader(stream, delimiter=mark, skipinitialspace=True))


def _is_title(rows: list[list[str]], at: int, names: Sequence[str]) -> bool:
    """Whether a wider row just below names the column too, as under a note `File, motors.xlsx`."""
    width = sum(map(bool, rows[at]))
    return any(
        sum(map(bool, row)) > width and any(key_of(cell) in names for cell in row)
        for row in rows[at + 1 : at + 10]
    )


def _clean(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ")
    cell = cell.strip()
    return (
        cell[1:] if cell.startswith("'") and cell[1:].lstrip().startswith(FORMULA_STARTS) else cell
    )
