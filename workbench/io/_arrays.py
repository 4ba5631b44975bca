"""Tables from NumPy arrays and pandas objects, and from NumPy, Parquet and MATLAB files."""

import math
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from workbench.errors import listed
from workbench.io import _cells
from workbench.io._cells import EPOCH, number, read_clock
from workbench.io._columns import (
    CLOCK_UNIT,
    UNIT_KEYS,
    Notes,
    Stated,
    looks_like_time,
    may_be_channel,
    seconds_in,
    stated_for,
    stated_rate,
)
from workbench.io._limits import Unreadable, check_bytes, check_declared
from workbench.io._table import Table, unread
from workbench.recording import Gap

if TYPE_CHECKING:
    import pandas as pd

MOST_CHANNELS = 1024  # A matrix with more in both directions is an image or a spectrogram.
MOST_SETTINGS = 16  # So few numbers, deep in a struct, are settings and no samples.

# Fields under which loggers and Simulink keep a signal's samples, beside its name.
_SAMPLES = ("data", "values")


class Signal(NamedTuple):
    """One column of a binary file, with the rate and start that the file gives for it."""

    name: str
    values: np.ndarray
    unit: str = ""
    stated: Stated = Stated(source="")
    start: datetime | None = None
    gaps: tuple[Gap, ...] = ()


def tables_of(format: str, signals: Iterable[Signal], **shared: Any) -> list[Table]:
    """Return a table for each set of signals that share a time base, and one to name the rest."""
    sets: dict[tuple[Any, ...], list[Signal]] = defaultdict(list)
    others = []
    for signal in signals:
        if signal.values.dtype.kind in "iufmM" and signal.values.ndim == 1 and len(signal.values):
            breaks = tuple(gap.index for gap in signal.gaps)
            sets[len(signal.values), signal.stated.rate, breaks].append(_in_seconds(signal))
        elif signal.values.size and may_be_channel(signal.name):
            others.append(signal.name)
    tables = []
    for found in sets.values():
        values = np.array([signal.values for signal in found], dtype=float)
        names, units = [signal.name for signal in found], [signal.unit for signal in found]
        start = next((signal.start for signal in found if signal.start), None)
        tables.append(
            Table(format, values, names, units, found[0].stated, start, found[0].gaps, **shared)
        )
    return [*tables, unread(others)]


def signals_in(name: str, array: np.ndarray) -> list[Signal]:
    """Return a vector as one signal, and a matrix as one for each line along its longer side."""
    if array.dtype.names:
        return [signal for field in array.dtype.names for signal in signals_in(field, array[field])]
    array = np.atleast_1d(array.squeeze())
    if array.ndim != 2 or min(array.shape) > MOST_CHANNELS:
        return [Signal(name, array)]
    lines = array.T if len(array) >= array.shape[1] else array
    return [Signal(name and f"{name} {at}", line) for at, line in enumerate(lines, 1)]


def from_array(array: np.ndarray, format: str = "numpy") -> list[Table]:
    """Read a vector or a matrix, all of whose lines are channels, or an array with named fields."""
    if np.ma.isMaskedArray(array) and not array.dtype.names:
        array = np.ma.filled(array.astype(float), np.nan)
    tables = tables_of(format, signals_in("", array), only_channels=not array.dtype.names)
    if not tables[0].values.size:
        raise Unreadable(
            f"has shape {array.shape} and type {array.dtype}; "
            "give a vector or matrix of real numbers."
        )
    return tables


def from_frame(frame: "pd.DataFrame", format: str = "pandas") -> list[Table]:
    """Read a table's numbers and times. Its index counts if it is named or holds times."""
    noted = frame.attrs.get("VariableUnits") or frame.attrs.get("varUnits") or []  # by MATLAB
    units = dict(zip(frame, noted, strict=True)) if len(noted) == frame.shape[1] else {}
    if frame.index.name or frame.index.dtype.kind in "fmM":
        frame = frame.reset_index(names=frame.index.name or "time", allow_duplicates=True)
    signals = []
    for label, column in frame.infer_objects().items():
        name = " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
        name = "" if isinstance(label, int) else name
        if unit := units.get(label):
            name = f"{name} [{unit}]"
        if column.dtype.kind in "iuf":
            signals.append(Signal(name, column.to_numpy(float, na_value=np.nan)))
        elif column.dtype.kind in "mM":
            zoned = getattr(column.dtype, "tz", None)
            start = EPOCH.replace(tzinfo=UTC) if zoned else None
            signals.append(
                Signal(
                    name, (column.dt.tz_convert(None) if zoned else column).to_numpy(), start=start
                )
            )
        elif column.dtype.kind != "b":
            words = column.astype(object).fillna("").astype(str).str.strip().tolist()
            signals.append(_from_words(name, words))
    return tables_of(format, signals)


def read_npy(path: Path) -> list[Table]:
    """Read an array that NumPy saved."""
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    check_declared(array.size, path.stat().st_size)
    return from_array(array, "npy")


def read_parquet(path: Path) -> list[Table]:
    """Read a Parquet table."""
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_declared(file.metadata.num_rows * file.metadata.num_columns, path.stat().st_size)
        return from_frame(file.read().to_pandas(), "parquet")


def _from_words(name: str, words: list[str]) -> Signal:
    """Return a column of text as the clock times or numbers that it spells, if it does."""
    kinds = [kind for kind in map(_cells.kind_of, words[:100]) if kind != _cells.BLANK]
    if kinds.count(_cells.CLOCK) > len(kinds) / 2:
        clock = read_clock(words)
        return Signal(name, clock.seconds, CLOCK_UNIT, start=clock.origin)
    if kinds.count(_cells.NUMBER) <= len(kinds) / 2:
        return Signal(name, np.array(words[:1]))
    decimal = _cells.decimal_mark(words[:100], ";")
    values = [_cells.number(word, decimal) for word in words]
    if None in values:
        row = values.index(None)
        raise Unreadable(
            f"has {words[row][:40]!r} in row {row + 1} of column {name}, where a number belongs; "
            "correct it, or leave the cell blank."
        )
    return Signal(name, np.array(values))


def _in_seconds(signal: Signal) -> Signal:
    """Turn a signal of moments or durations into seconds from its first."""
    values = signal.values
    if values.dtype.kind not in "mM":
        return signal
    first = values[np.argmax(~np.isnat(values))]
    start = None
    if values.dtype.kind == "M" and not np.isnat(first):
        zone = signal.start.tzinfo if signal.start else None
        start = first.astype("datetime64[us]").item().replace(tzinfo=zone)
    seconds = (values - first) / np.timedelta64(1, "s")
    return signal._replace(values=seconds, unit=CLOCK_UNIT, start=start)


def read_npz(path: Path) -> list[Table]:
    """Read the arrays that NumPy saved together, as MATLAB's variables are read."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        check_bytes(sum(part.file_size for part in arrays.zip.infolist()), path.stat().st_size)
        return _from_variables("npz", dict(arrays))


def read_matlab(path: Path) -> list[Table]:
    """Read every vector, matrix, table and timetable, in structs and cells too."""
    with path.open("rb") as file:
        head = file.read(128)
    modern = head.startswith(b"MATLAB 7.3") or head[124:] == b"\0\2IM"
    with warnings.catch_warnings(action="ignore"):  # of objects, which are listed as left out
        # SciPy reads neither HDF5 nor the objects, such as tables, to which the header points.
        if modern or (head.startswith(b"MATLAB") and head[116:124].strip(b" \0")):
            found = _with_objects(path, modern)
        else:
            from scipy import io

            check_declared(sum(math.prod(v[1]) for v in io.whosmat(path)), path.stat().st_size)
            found = io.loadmat(path)
    variables = {name: value for name, value in found.items() if not name.startswith("__")}
    return _from_variables("mat73" if modern else "mat5", variables)


def read_hdf5(path: Path) -> list[Table]:
    """Read the datasets of a plain HDF5 file as MATLAB's variables, with attributes as notes."""
    import h5py

    def unpacked(name: str, node: Any) -> Any:
        inner = node.items() if isinstance(node, h5py.Group) else ()
        found = {key: unpacked(key, each) for key, each in inner if key[0] != "#"}
        notes = {key: np.asarray(value) for key, value in node.attrs.items() if np.size(value) == 1}
        notes = {key: x.astype(str) if x.dtype.kind in "SO" else x for key, x in notes.items()}
        if not isinstance(node, h5py.Dataset):
            return found | notes
        if node.size == 1 and (unit := notes.get("units", notes.get("unit"))):
            return np.array(f"{np.asarray(node[()]).item()} {unit.item()}")
        return {name: np.asarray(node[()])} | notes if notes else np.asarray(node[()])

    check_declared(sum(_hdf5_sizes(path)), path.stat().st_size)
    with h5py.File(path, "r") as file:
        return _from_variables("hdf5", unpacked("", file))


def _with_objects(path: Path, modern: bool) -> dict[str, Any]:
    import pandas as pd

    with pd.option_context("future.infer_string", True):  # which the import would set for good
        from matio import load_from_mat, whosmat

        sizes = _hdf5_sizes(path) if modern else [math.prod(v[0]) for v in whosmat(path).values()]
        check_declared(sum(sizes), path.stat().st_size)
        return load_from_mat(path, add_table_attrs=True)


def _hdf5_sizes(path: Path) -> list[int]:
    import h5py

    def measure(name: str, link: Any) -> None:
        if not isinstance(link, h5py.HardLink) or getattr(file[name], "external", None):
            raise Unreadable("keeps its data in other files; save it again as one file.")
        sizes.append(getattr(file[name], "size", 0))

    sizes: list[int] = []
    with h5py.File(path, "r") as file:
        file.visititems_links(measure)
    return sizes


def _from_variables(format: str, variables: dict[str, Any]) -> list[Table]:
    """Read named arrays. Scalars and text are notes on the arrays that lie nearest to them."""
    arrays, scalars, tables = {}, {}, []
    for name, value in _leaves("", variables):
        if hasattr(value, "columns"):
            tables += [replace(table, title=name) for table in from_frame(value, format)]
        elif not isinstance(value, np.ndarray):
            tables.append(unread([f"{name} ({getattr(value, 'classname', type(value).__name__)})"]))
        elif value.size > 1 and not (value.size <= MOST_SETTINGS and name.count(".") > 2):
            arrays[name] = value
        elif value.size == 1:
            scalars[name] = str(value.item())
    # A lone matrix is read as a text table with no header is, so its first column may be time.
    lone = len(arrays) == 1 and next(iter(arrays.values())).squeeze().ndim == 2
    # Samples with no name that rise evenly, beside others as many, are their times.
    sizes = Counter(array.size for array in arrays.values())
    timed = {
        name
        for name, x in arrays.items()
        if name.rpartition(".")[2].lower() in _SAMPLES and sizes[x.size] > 1 and x.dtype.kind == "f"
        if x.squeeze().ndim == 1 and looks_like_time(x.ravel()) and (x % 1).any()
    }
    # A field goes by its own name where no other has it.
    short = len({name.rpartition(".")[2] for name in arrays.keys() - timed}) == len(arrays) - len(
        timed
    )
    holders = {name.rpartition(".")[0] for name in arrays}
    signals = []
    for name, array in arrays.items():
        scopes = _notes_on(name, scalars, holders)
        stated = next(
            (found for found in map(stated_rate, scopes) if found.source), Stated(source="")
        )
        units = [unit for notes in scopes if (unit := stated_for(notes, UNIT_KEYS, [1])[0])]
        field = "time" if name in timed else name.rpartition(".")[2]
        signal_like = field != "t" and may_be_channel(field)
        unit = units[0] if units and signal_like != bool(seconds_in(units[0])) and not lone else ""
        signals += [
            signal._replace(unit=unit, stated=stated._replace(sure=False))
            for signal in signals_in(
                "" if lone else field if short or name in timed else name, array
            )
        ]
    notes = [[name.rpartition(".")[2], text] for name, text in scalars.items()] if lone else []
    speeds = {number(text, ".") for name, text in scalars.items() if name.lower().endswith("rpm")}
    speed = speeds.pop() if len(speeds) == 1 else None
    tables += tables_of(format, signals, notes=notes, speed=speed)
    if not any(table.values.size for table in tables):
        held = listed([name for table in tables for name in table.names], 3)
        only = f", only {held}" if held else ""
        raise Unreadable(
            f"holds no numeric vector, matrix or table{only}; save the samples as one."
        )
    return tables


def _notes_on(array: str, scalars: dict[str, str], holders: set[str]) -> list[Notes]:
    """Return the scalars that may describe an array, in sets from the nearest to the farthest.

    First come those named after it, as `fs_current` is, then those of each struct around it, and
    last those of the structs that are none of the `holders` of arrays.
    """
    its_name = re.compile(rf"(?i)\b{re.escape(_spaced(array))}\b")
    scopes: dict[float, Notes] = defaultdict(list)
    for name, text in scalars.items():
        struct, key = name.rpartition(".")[0], _spaced(name)
        if not struct or array.startswith(f"{struct}."):
            scopes[-math.inf if its_name.search(key) else -len(struct)].append(
                [its_name.sub("", key).strip(), text]
            )
        elif struct not in holders:
            scopes[1].append([key, text])
    return [scopes[distance] for distance in sorted(scopes)]


def _spaced(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])|_", " ", name.rpartition(".")[2])


def _series(name: str, properties: dict[str, Any]) -> dict[str, Any]:
    """Return a MATLAB timeseries as a struct. An even one keeps only its step."""
    times, data = (
        getattr(properties.get(key), "properties", {}) for key in ("TimeInfo", "DataInfo")
    )

    def text(value: Any) -> str:
        return "".join(map(str, np.ravel("" if value is None else value)))

    unit, label = text(times.get("Units")) or "s", text(properties.get("Name"))
    fields = {
        label if label not in ("", "unnamed") else name.rpartition(".")[2]: properties.get("Data_")
    }
    fields["units"] = np.array(text(data.get("Units")))
    stamps = max(properties.get("Time_", []), times.get("Time_", []), key=np.size)
    step = {"time step": np.array(f"{text(times.get('Increment_'))} {unit}")}
    return fields | ({f"time [{unit}]": stamps} if np.size(stamps) > 1 else step)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if (
        isinstance(value, np.ndarray) and value.dtype.kind in "OV" and value.dtype.hasobject
    ):  # MATLAB's structs and cells
        for at, inner in enumerate(value.T.flat, 1):
            fields = {key: inner[key] for key in value.dtype.names or ()}
            yield from _leaves(f"{name} {at}" if value.size > 1 else name, fields or inner)
    elif getattr(value, "classname", "") == "timeseries":
        yield from _leaves(name, _series(name, value.properties))
    elif isinstance(value, dict):
        labels = [np.ravel(x) for key, x in value.items() if key.lower() in ("name", "label")]
        label = next((x.item() for x in labels if x.size == 1 and x.dtype.kind in "UT"), "")
        for key, inner in value.items():
            field = label if label and key.lower() in _SAMPLES else key
            yield from _leaves(f"{name}.{field}".lstrip("."), inner)
    else:
        yield name, value
