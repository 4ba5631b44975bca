"""Text, numbers, dates and clock times as people and instruments write them."""

import codecs
import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from workbench.channels import is_unit
from workbench.io._limits import Unreadable
from workbench.recording import DAY

EPOCH = datetime(1970, 1, 1)
# Spreadsheets count days from the end of 1899. These counts span the years 2000 to 2099.
SERIAL_DAYS = (36_526, 73_051)
SERIAL_EPOCH = 25_569

_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d\d(?:\d\d)?"
    r"|\d\d?(?:st|nd|rd|th)?[-. ]+[A-Za-z]{3,9}[-., ]+\d\d(?:\d\d)?"
    r"|[A-Za-z]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4}|\d+ days?"
)
_TIME = (
    r"(?P<first>\d+):(?P<second>\d\d)(?::(?P<third>\d\d?))?(?:[.,:](?P<fraction>\d+))?"
    r" ?(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|GMT|[+-]\d\d:?\d\d)?"
)
_CLOCK = rf"^['\s]*(?P<date>{_DATE})?[T_, ]*(?:{_TIME})?\s*$"

CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030", "big5")
# What Western text never holds: a run of accents, or a letter of another code page inside a word.
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{3}|[\x81\x83\x8d\x8f\x90\x9d]|[\x8c\x9f\xa3\xaf\xb3\xb9][a-z]|\xf8[\xe1\xed]"
)
BINARY = (
    "holds binary data of no known format; export it as CSV or another format that workbench reads."
)
SPACES = " "  # As a separator, this stands for any run of white space.
SEPARATORS = (";", "\t", "|", ",")
COMMENT_MARKS = ("#", "%", "//", "```")
_ERRORS = ("#n/a", "#nv", "#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!")
# What stands for a missing value in spreadsheets, and for one out of range in instruments.
MISSING = (
    *("", "nan", "na", "n/a", "null", "none", "-", "--", "---", "–", "—", "?", "-1.#ind"),
    *_ERRORS,
    *("ol", "over", "+over", "-over", "overflow", "overrange", "burnout", "+++++++", "-------"),
)
# What historians and loggers write in place of a reading that failed.
_FAILED = re.compile(
    r"(?i)[a-z/ ]*(time ?out|timed out|fail(ed|ure)?|(over|under|out of) ?range|off-?line|invalid)"
    r"|bad( \w+)?|no (data|value|signal|sample|result)|(dis|not )connected|shutdown|scan off"
)
BLANK, NUMBER, CLOCK, TEXT = "blank", "number", "clock", "text"

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]?(?i:inf(inity)?)")
_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([ ,.'’])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNIT = re.compile(r"([+-]?[\d.,][\d.,' ]*+(?:[eE][+-]?\d+)?+)\s*([^\d.,].*)")
_WORD = re.compile(r'"[^"]*"(?!\S)|[\[(][^\])]*[\])]|\S+(?: [\[(][^\])]*[\])])?')


class Clock(NamedTuple):
    """Seconds from `origin`, NaN for a blank. `origin` is None without a date that is certain."""

    seconds: np.ndarray
    origin: datetime | None


def is_clock(cell: str) -> bool:
    """Whether the cell is a date, a time of day or both."""
    found = re.match(_CLOCK, cell)
    return bool(found and (found["date"] or found["first"]))


def has_date(cell: str) -> bool:
    """Whether the cell is a date, with or without a time of day."""
    found = re.match(_CLOCK, cell)
    return bool(found and found["date"])


def read_clock(cells: Sequence[str]) -> Clock:
    """Read a column of dates and times. Where day and month could swap, the closer dates hold."""
    import pyarrow as pa
    import pyarrow.compute as pc

    parts = pc.extract_regex(pa.array(cells, pa.string()), _CLOCK)
    if parts.null_count:
        wrong = cells[pc.index(parts.is_null(), True).as_py()]
        raise Unreadable(f"has {wrong!r} among its dates and times; correct it.")

    def numbers(name: str, prefix: str = "") -> np.ndarray:
        digits = pc.binary_join_element_wise(prefix or "0", parts.field(name), "")
        return digits.cast(pa.float64()).to_numpy()

    def given(name: str) -> np.ndarray:
        return pc.not_equal(parts.field(name), "").to_numpy(zero_copy_only=False)

    def distinct(name: str) -> tuple[list[str], np.ndarray]:
        coded = parts.field(name).dictionary_encode()
        return coded.dictionary.to_pylist(), coded.indices.to_numpy()

    first, second = numbers("first"), numbers("second")
    halves, which = distinct("half")
    afternoon = np.array([half.lower() == "pm" for half in halves])[which]
    hours = np.where(given("half"), first % 12 + 12 * afternoon, first)
    seconds = 3600 * hours + 60 * second + numbers("third")
    # A spreadsheet shows fractions of a second as minutes:seconds.tenths, without the hour.
    hourless = given("fraction") & ~given("third")
    seconds = np.where(hourless, 60 * first + second, seconds) + numbers("fraction", "0.")
    seconds[~given("first") & ~given("date")] = np.nan
    zones, which = distinct("zone")
    seconds -= np.array([_offset(zone) for zone in zones])[which]
    dates, which = distinct("date")
    if not any(dates):
        period = 3600 if hourless.any() else DAY
        wraps = np.cumsum(np.diff(seconds, prepend=np.nan) < -0.9 * period)
        return Clock(seconds + period * wraps, None)
    readings = _readings(dates)
    days = min(readings, key=lambda days: np.nanmax(days) - np.nanmin(days))
    spans = [np.nanmax(days) - np.nanmin(days) for days in readings]
    origin = EPOCH.replace(tzinfo=UTC if any(zones) else None) + timedelta(np.nanmin(days))
    certain = spans.count(min(spans)) == 1 and "day" not in max(dates)
    return Clock(seconds + DAY * (days - np.nanmin(days))[which], origin if certain else None)


def is_ambiguous(cells: Sequence[str]) -> bool:
    """Whether all these dates could be read with the day first or with the month first."""
    dates = {found["date"] for cell in cells if (found := re.match(_CLOCK, cell))} - {None}
    return bool(dates) and len(_readings(list(dates))) > 1


def from_epoch(count: float) -> tuple[float, datetime] | None:
    """Return the seconds in one unit and the moment, if this is a Unix time of this century."""
    for unit in (1, 1e-3, 1e-6, 1e-9):
        if SERIAL_DAYS[0] < count * unit / DAY + SERIAL_EPOCH < SERIAL_DAYS[1]:
            return unit, datetime.fromtimestamp(count * unit, UTC)
    return None


def from_serial(days: float) -> datetime | None:
    """Return the moment, if this is a spreadsheet's date of this century."""
    if not SERIAL_DAYS[0] < days < SERIAL_DAYS[1]:
        return None
    return EPOCH + timedelta(seconds=round((days - SERIAL_EPOCH) * DAY, 3))


def _readings(dates: list[str]) -> list[np.ndarray]:
    """Return the days since 1970 for each order of day and month that suits every date."""
    readings = []
    for day_first in (True, False):
        with suppress(ValueError):
            readings.append(np.array([_day(date, day_first) for date in dates], float))
    if not readings:
        raise Unreadable(
            f"has dates that fit no one calendar order, from {max(dates)!r} to {min(dates)!r}; "
            "write them as year-month-day."
        )
    return readings[:1] if np.array_equal(readings[0], readings[-1], equal_nan=True) else readings


def _day(date: str, day_first: bool) -> float:
    if not date:
        return np.nan
    if re.fullmatch(r"\d+ days?", date):  # a duration, as pandas saves one
        return int(date.split()[0])
    if re.search("[A-Za-z]", date):
        from dateutil.parser import parse

        return (parse(date, dayfirst=True) - EPOCH).days
    first, second, third = map(int, re.split("[-/.]", date))
    if first > 31:
        return (datetime(first, second, third) - EPOCH).days
    day, month = (first, second) if day_first or "." in date else (second, first)
    return (datetime(third + 2000 * (third < 100), month, day) - EPOCH).days


def _offset(zone: str) -> int:
    if not zone.startswith(("+", "-")):
        return 0
    return int(f"{zone[0]}1") * (3600 * int(zone[1:3]) + 60 * int(zone[-2:]))


def encoding_of(data: bytes, given: str | None = None) -> str:
    """Return the encoding of these bytes, unless one is given, or raise if they are not text."""
    if given:
        return given
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(re.findall(rb"[\0-\x08\x0e-\x1a]", data[:4000].rstrip(b"\0"))) > 20:
        raise Unreadable(BINARY)
    with suppress(UnicodeDecodeError):
        codecs.utf_8_decode(data)  # which lets the last character be unfinished
        return "utf-8-sig"
    # On a few Western words, the detector would take "m/s²" for Polish.
    if not _NOT_WESTERN.search(data):
        return "cp1252"
    from chardet import detect

    words = b"\n".join(line for line in data.splitlines() if not line.isascii())
    return detect(words, include_encodings=CODE_PAGES)["encoding"] or "cp1252"


def split(line: str, separator: str) -> list[str]:
    """Return a line's cells, without their padding and quotes."""
    if separator == SPACES:
        return [word.strip('"') for word in _WORD.findall(line)]
    quoted = '"' in line
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True) if quoted else None
    return [cell.strip() for cell in (next(reader) if reader else line.split(separator))]


def is_comment(line: str) -> bool:
    """Whether the line opens with a comment mark, and not with a cell such as #N/A or #12."""
    line = line.lstrip().lower()
    if re.fullmatch(r";[^;]*[a-z]{2}[^;]*[ ,][^;]*", line):  # and no row whose first cell is empty
        return kind_of(line[1:].strip()) == TEXT
    return line.startswith(COMMENT_MARKS) and not (
        line.startswith(_ERRORS) or re.match(r"#\d+[,;\t]", line)
    )


def kind_of(cell: str) -> str:
    """Return whether a cell is blank, a number (perhaps with a unit), a clock time or text."""
    if _PLAIN.fullmatch(cell):
        return NUMBER
    if cell.lower() in MISSING or _FAILED.fullmatch(cell):
        return BLANK
    if is_clock(cell):
        return CLOCK
    return TEXT if number(peel_unit(cell)[0], ".") is None else NUMBER


def peel_unit(cell: str) -> tuple[str, str]:
    """Split `1450 rpm` into its number and its unit. Any other cell has the unit ""."""
    found = _WITH_UNIT.fullmatch(cell)
    return (found[1].strip(), found[2]) if found and is_unit(found[2]) else (cell, "")


def number(cell: str, decimal: str) -> float | None:
    """Return a cell's value, NaN if it is marked as missing, and None if it is no number.

    The `decimal` mark decides only what could be read both ways, such as 1,234 or 1.234.
    """
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("∞", "inf")
    if _EITHER.fullmatch(cell):
        return float(cell.replace(decimal, "_").replace(",", "").replace(".", "").replace("_", "."))
    if _PLAIN.fullmatch(cell):
        return float(cell)
    if _COMMA.fullmatch(cell):
        return float(cell.replace(",", "."))
    if found := _GROUPED.fullmatch(cell):
        return float(f"{found[1].replace(found[2], '')}.{found[3] or 0}")
    if cell.startswith(("+ ", "- ")):
        return number(cell[0] + cell[1:].lstrip(), decimal)
    return math.nan if cell.lower() in MISSING or _FAILED.fullmatch(cell) else None


def decimal_mark(numbers: Iterable[str], separator: str) -> str:
    """Return the decimal mark that these cells show, or else that their separator suggests."""
    ambiguous = []
    for cell in numbers:
        if reads_both_ways(cell):
            ambiguous.append(cell)
        elif found := re.fullmatch(r"[^.]*(\.)\d+([eE].*)?|[^,]*(,)\d+([eE].*)?", cell):
            return found[1] or found[3]
    commas = [cell for cell in ambiguous if "," in cell]
    if commas and (separator == "," or len(commas) < len(ambiguous)):
        raise Unreadable(
            f"has {commas[0]!r}, whose comma may mark decimals or thousands; "
            "save it with decimal points and no thousands separators."
        )
    return "," if commas else "."


def reads_both_ways(cell: str) -> bool:
    """Whether the cell's one mark could stand before decimals or between thousands."""
    return bool(_EITHER.fullmatch(cell))
