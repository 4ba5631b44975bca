"""Opening recordings as they were saved."""

import math
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from workbench.channels import fits, split_unit
from workbench.errors import WorkbenchError, check_rate, listed
from workbench.io import _arrays
from workbench.io._columns import SAME_RATE
from workbench.io._limits import Unreadable, check_bytes, naming
from workbench.io._paths import comtrade_pair, inside, is_zip, node, unpacked
from workbench.io._table import Table, by_time_base, contradicted, renamed, to_recording
from workbench.recording import GIVEN, Recording

__all__ = ["naming", "read"]

# Each format's name, reader, the bytes that open its files, and their suffixes.
_FORMATS = (
    ("gzip", "_text.read_text", rb"\x1f\x8b", ".gz"),
    ("NumPy", "_arrays.read_npz", rb"PK\x03\x04.{26}[^/]*?\.npy", ".npz"),
    ("spreadsheet", "_text.read_workbook", rb"PK\x03\x04|\xd0\xcf\x11\xe0", ".xlsx .xlsm .ods"),
    ("MATLAB", "_arrays.read_matlab", rb"MATLAB \d\.\d MAT", ".mat"),
    ("HDF5", "_arrays.read_hdf5", rb"\x89HDF", ".h5 .hdf5"),
    ("TDMS", "_instruments.read_tdms", rb"TDSm", ".tdms"),
    ("WAV", "_instruments.read_wav", rb"(RIFF|RIFX|RF64)....WAVE|fLaC", ".wav .flac"),
    ("UFF", "_instruments.read_uff", rb"    -1 *\r?\n +(58|151|164)b?\s", ".uff .unv .uff58"),
    ("MDF", "_instruments.read_mdf", rb"(MDF     |UnFinMF )\d", ".mf4 .mdf"),
    ("COMTRADE", "_instruments.read_comtrade", rb"--- file type: CFG", ".cfg .cff"),
    ("Parquet", "_arrays.read_parquet", rb"PAR1", ".parquet .pq"),
    ("NumPy", "_arrays.read_npy", rb"\x93NUMPY", ".npy"),
    ("Arrow", "_instruments.read_capture", rb"\xff\xff\xff\xff", ".arrows"),
    ("oscilloscope", "_instruments.read_scope", rb"..:WFM#|(#\d+)?WAVEDESC", ".wfm .bin .isf .trc"),
)
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".lvm", ".asc", ".prn", ".tab", ".xls")
SUFFIXES = frozenset([*TEXT_SUFFIXES, *(suffix for row in _FORMATS for suffix in row[3].split())])
MOST_NAMED = 4  # A note names few channels, since every verdict repeats it.
_NO_RECORDING = re.compile(r"(?i)(readme|licen[cs]e|changelog|notes?|manifest)\b.*")


def read(
    source: Any,
    rate: float | None = None,
    *,
    holding: Collection[str] = (),
    columns: Sequence[str] = (),
    encoding: str | None = None,
    resample: float | None = None,
) -> Recording:
    """Open a file, a NumPy array, or a pandas table or series as a recording.

    Parameters
    ----------
    source
        The data, or its path, which may lead into a ZIP archive: `rig.zip/run1.csv`.
    rate
        In Hz. It serves where the source states none, and is refused if it contradicts the source.
        It outranks a rate that was only inferred from a name, such as `fs`.
    holding
        Of channels on several time bases, the longest set is read, or the one that holds the most
        of these names. The others are listed in `left_out`. `After/Ia` names `Ia` in a sheet.
    columns
        A name such as "Ia [A]" for every column, or for every column but time and counters.
    encoding
        Such as "cp1250", for a text that is not in UTF-8 and whose names come out garbled.
    resample
        A rate in Hz to bring it to. Rows at uneven times are first joined by straight lines.
    """
    for given in (rate, resample):
        if given is not None:
            check_rate(given)
    check_encoding(encoding)
    on_disk = isinstance(source, str | os.PathLike)
    origin = os.fspath(source) if on_disk else f"the {type(source).__name__}"
    kind, reader = "table", _object_tables
    with ExitStack() as stack:
        if on_disk:
            with naming(origin, "file"):
                source = stack.enter_context(unpacked(_sole_file(Path(source).expanduser())))
                kind, reader = _file_reader(source, encoding)
        with naming(origin, kind), np.errstate(all="ignore"):
            found = _chosen(
                reader(source), rate and float(rate), origin, holding, columns, resample
            )
    return found.resample(resample) if resample and resample != found.rate else found


def check_encoding(encoding: str | None) -> None:
    """Refuse a name that is no encoding's."""
    try:
        b"0".decode(encoding or "utf-8", "ignore")
    except (LookupError, TypeError):
        raise WorkbenchError(f"The encoding is {encoding!r}; give one such as cp1250.") from None


def is_recording(path: Path) -> bool:
    """Whether a file is named as a recording is. A COMTRADE record goes by its .cfg."""
    suffix = Path(path.name.lower().removesuffix(".zip")).suffix
    named = suffix in SUFFIXES and not _NO_RECORDING.fullmatch(path.name)
    filed = named and (is_zip(path) or not node(path).is_dir())
    return filed and path not in comtrade_pair(path)[1:]


def _sole_file(path: Path) -> Path:
    """Return the one recording in an archive, or any other path as it is."""
    found = list(filter(is_recording, inside(path))) if is_zip(path) else [path]
    if len(found) != 1 or node(found[0]).is_dir():
        raise Unreadable("is a folder; give one of its files, or open it with Dataset.open.")
    return found[0]


def _file_reader(path: Path, encoding: str | None) -> tuple[str, Callable[..., Any]]:
    """Return a file's format and its reader: by its first bytes, else by its suffix, else text."""
    if not path.is_file():
        raise FileNotFoundError(path)
    size = path.stat().st_size
    if not size:
        raise Unreadable("is empty; record or export it again.")
    check_bytes(size, size)
    with path.open("rb") as file:
        opening = file.read(128)
    suffix = ".cfg" if comtrade_pair(path) else path.suffix.lower()
    found = [row for row in _FORMATS if re.match(row[2], opening, re.DOTALL)]
    found += [row for row in _FORMATS if suffix in row[3].split()]
    kind, reader = found[0][:2] if found else ("text", "_text.read_text")
    module, function = reader.split(".")
    read = getattr(import_module(f"workbench.io.{module}"), function)
    return kind, partial(read, encoding=encoding) if kind in ("text", "gzip", "COMTRADE") else read


def _object_tables(source: Any) -> list[Table] | Recording:
    if isinstance(source, Recording):
        return source
    if hasattr(source, "to_frame"):
        source = source.to_frame()
    if hasattr(source, "infer_objects"):
        return _arrays.from_frame(source)
    if isinstance(source, np.ndarray | list | tuple):
        return _arrays.from_array(np.asanyarray(source))
    raise Unreadable("is no recording; give a file's path, a NumPy array or a pandas table.")


def _chosen(
    found: list[Table] | Recording,
    rate: float | None,
    origin: str,
    holding: Collection[str],
    columns: Sequence[str],
    resample: float | None,
) -> Recording:
    """Return the longest set of channels, or the one that the user means, and name the rest."""
    if isinstance(found, Recording):
        if rate and found.rate and not math.isclose(rate, found.rate, rel_tol=SAME_RATE):
            raise contradicted(found.rate, rate)
        source = GIVEN if rate and rate != found.rate else found.rate_from
        return renamed(replace(found, rate=rate or found.rate, rate_from=source), columns)
    widest = max(found, key=lambda table: table.values.shape[::-1])
    if len(columns) == len(widest.names):
        units = [
            split_unit(name)[1] or stated
            for name, stated in zip(columns, widest.units, strict=True)
        ]
        named = replace(widest, names=list(columns), units=units, only_channels=False)
        found, columns = [named if table is widest else table for table in found], ()
    tables = [part for table in found for part in by_time_base(table)]
    wanted = {split_unit(name)[0].casefold() for name in holding}

    def titled(table: Table, name: str) -> str:
        return f"{table.title}/{name}" if table.title else name

    def rank(table: Table) -> tuple[int, ...]:
        names = [*table.channels, *(titled(table, name) for name in table.channels)]
        held = [pattern for pattern in wanted if any(fits(name, pattern) for name in names)]
        if not (table.channels and table.values.size):
            return (bool(table.values.size),)
        # Blocks side by side fill different numbers of rows.
        first = table.values[table.columns.channels[0]]
        rows = np.isfinite(first).sum() if len(tables) > len(found) else len(first)
        return True, len(held), rows, len(table.channels)

    best = max(tables, key=rank)
    if not best.values.size:
        raise Unreadable("holds no numeric samples against time; record or export it again.")
    others = [
        titled(table, name) if name in best.channels else name
        for table in tables
        if table is not best
        for name in table.channels
    ]
    names = [titled(best, n) if titled(best, n).casefold() in wanted else n for n in best.names]
    recording = renamed(to_recording(replace(best, names=names), rate, origin, resample), columns)
    if not (others := list(dict.fromkeys(others))):
        return recording
    note = f"Part of the file was not read: {listed(others, MOST_NAMED)}."
    return replace(
        recording, left_out=(*recording.left_out, *others), notes=(*recording.notes, note)
    )
