"""Recordings and what is known of each, loaded only when they are needed."""

import csv
import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache
from numbers import Real
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from workbench.channels import resolve
from workbench.errors import WorkbenchError
from workbench.io import SUFFIXES, TEXT_SUFFIXES, check_encoding, is_recording, manifest, read
from workbench.io._layout import NO_NUMBERS
from workbench.io._limits import naming
from workbench.io._paths import WILDCARD, archive_of, comtrade_pair, inside, is_zip, matches, node
from workbench.io.manifest import KNOWN_COLUMNS as KNOWN_COLUMNS
from workbench.io.manifest import MANIFEST
from workbench.places import canonical_name
from workbench.recording import Recording
from workbench.support.files import as_text, replacing

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["OPENING", "Dataset", "Entry", "write_csv"]

# The options of `Dataset.open`.
OPENING = (
    *("rate", "speed", "poles", "machine", "point", "time"),
    *("channels", "span", "columns", "encoding", "resample"),
)
Choice = str | int | Sequence[str | int]  # of channels
TIME_DECIMALS = 12
_ABOUT_THE_SET = re.compile(r"(?i)index|labels?|meta.*|.*(info|description|summary|conditions)")


@dataclass(frozen=True)
class Entry:
    """One manifest row: the name shown in results, its recording, and its non-empty cells.

    `problem` says what is wrong with the row, if anything. It is raised on `load`, so that one
    bad row stops no other. `channels` holds names by role, and under "" those to keep alone.
    """

    file: str
    source: Path | Recording
    facts: Mapping[str, Any] = field(default_factory=dict)
    channels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    span: tuple[float, float] | None = None
    problem: str = ""
    columns: tuple[str, ...] = ()
    encoding: str | None = None
    resample: float | None = None
    # Its rows of a feature table, if it has no samples.
    rows: Any = field(default=None, compare=False, repr=False)

    @property
    def row(self) -> dict[str, Any]:
        """Its `file`, its facts and any choice of `channel`, as a manifest would list them."""
        chosen = {"channel": manifest.channel_cell(self.channels)} if self.channels else {}
        rate = {"rate": self.resample} if self.resample and "rate" in self.facts else {}
        return {"file": self.file, **self.facts, **chosen, **rate}

    @property
    def paths(self) -> list[Path]:
        """The files that `load` reads: none for a recording in memory, two for COMTRADE."""
        if isinstance(self.source, Recording):
            return []
        path = _as_spelt(self.source)
        archive = archive_of(path)
        return [archive] if archive else comtrade_pair(path) or [path]

    def load(self) -> Recording:
        """Read the recording, with the user's channel roles and time range applied."""
        if self.problem:
            raise WorkbenchError(self.problem)
        source = self.source if isinstance(self.source, Recording) else _as_spelt(self.source)
        named = [name for names in self.channels.values() for name in names]
        recording = read(
            source,
            self.facts.get("rate"),
            holding=named,
            columns=self.columns,
            encoding=self.encoding,
            resample=self.resample,
        )
        if self.channels:
            roles = dict(self.channels)
            if alone := roles.pop("", ()):
                roles = {role: resolve(recording, names) for role, names in roles.items()}
                kept = dict.fromkeys(sum(roles.values(), resolve(recording, alone)))
                recording = replace(recording[list(kept)], left_out=())
            recording = replace(recording, roles=roles)
        recording = replace(recording, facts={**recording.facts, **self.facts})
        return recording.between(*self.span) if self.span else recording


class Dataset(Sequence[Entry]):
    """Recordings and what is known about each."""

    def __init__(self, entries: Iterable[Entry], *, origin: str = "", simulated: bool = False):
        self.entries = tuple(entries)
        self.origin = origin
        self.simulated = simulated

    @classmethod
    def open(
        cls,
        data: Any,
        *,
        rate: float | None = None,
        speed: float | None = None,
        poles: int | None = None,
        machine: str | None = None,
        point: str | None = None,
        time: str | date | None = None,
        channels: Mapping[str, Choice] | Choice | None = None,
        span: tuple[float, float] | None = None,
        columns: str | Sequence[str] | None = None,
        encoding: str | None = None,
        resample: float | None = None,
    ) -> "Dataset":
        """Open a file, a folder, a recording, an array, a dataset, or a list of any of them.

        Parameters
        ----------
        data
            A ZIP archive counts as a folder. A path may be a pattern, in which `*` is any text,
            `**` any folders, and a field such as `{label}` a fact: `rig/{label}/{group}_*.mat`.
            A file takes its facts from a manifest that lists it, in its folder or the one above.
        rate, speed, poles
            In Hz, rpm and poles. They outrank a manifest's.
        machine, point, time
            Whose recordings they are, where on it the sensor was, and when. These outrank it too.
        channels
            The channels to keep, or those of each role, by name, by a pattern such as
            `*_DE_time`, or by number from 1.
        span
            The range of seconds to use.
        columns
            Names for the files' columns, as a list or as "time, Ia [A], Ib [A]".
        encoding
            Such as "cp1250", for a manifest or files whose names come out garbled.
        resample
            A rate in Hz to bring every file to, also one whose rows come at uneven times.
        """
        check_encoding(encoding)
        if not isinstance(channels, Mapping):
            channels = {"": channels} if channels or channels == 0 else {}
        if span is not None and not (np.shape(span) == (2,) and 0 <= span[0] < span[1]):
            raise WorkbenchError(f"span is {span!r}; give a start and a later stop in seconds.")
        given: dict[str, Any] = {
            "rate": rate,
            "speed": speed,
            "poles": poles,
            "machine": machine,
            "point": point,
        }
        given["time"] = manifest.read_time(time) if time else None
        facts = {name: value for name, value in given.items() if value is not None}
        typed = columns.split(",") if isinstance(columns, str) else columns or ()
        headings = tuple(str(name).strip() for name in typed)
        if len(set(headings)) < len(headings) or not all(headings):
            raise WorkbenchError(f"columns is {columns!r}; give each column a name of its own.")
        asked = facts or channels or span or encoding or resample
        if isinstance(data, Dataset) and not (asked or headings):
            return data
        roles = {
            role: (str(names),) if isinstance(names, str | int) else tuple(map(str, names))
            for role, names in channels.items()
        }
        several = isinstance(data, list | tuple) and not any(isinstance(x, Real) for x in data[:1])
        items = list(data) if several else [data]
        entries = [
            entry
            for item in items
            for entry in _entries(item, rate, headings, encoding, resample, len(items) > 1)
        ]
        if not entries:
            raise WorkbenchError("No data was given; name a file or a folder.")
        for name in facts.keys() & {"machine", "point"}:
            if len({canonical_name(entry.facts.get(name)) for entry in entries} - {""}) > 1:
                raise WorkbenchError(
                    f"The manifest names more than one {name}, and --{name} would merge them; "
                    "leave it out, or give only that one's files."
                )
        # An array or a table has been read under these names already.
        if all(
            not isinstance(item, str | os.PathLike | Dataset | Entry | Recording) for item in items
        ):
            headings = ()
        if asked or headings or len(items) > 1:
            names = _distinct([entry.file for entry in entries])
            entries = [
                replace(
                    entry,
                    file=name,
                    facts={**entry.facts, **facts},
                    channels={**entry.channels, **roles},
                    span=span or entry.span,
                    columns=headings or entry.columns,
                    encoding=encoding or entry.encoding,
                    resample=resample or entry.resample,
                )
                for entry, name in zip(entries, names, strict=True)
            ]
        origins = [
            os.fspath(item) if isinstance(item, str | os.PathLike) else _origin(item)
            for item in items
        ]
        simulated = all(isinstance(item, Dataset) and item.simulated for item in items)
        return cls(entries, origin=", ".join(dict.fromkeys(origins)), simulated=simulated)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        return self.entries[index]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __repr__(self) -> str:
        return f"<Dataset {self.origin!r}: {len(self)} recordings>"

    @property
    def manifest(self) -> "pd.DataFrame":
        """A row for each recording: its file and facts."""
        import pandas as pd

        return pd.DataFrame([entry.row for entry in self])

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write each recording as CSV, and a manifest, to a new or empty folder."""
        folder = Path(folder)
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise WorkbenchError(f"{folder} is in use; choose a new or empty folder.")
        names = _distinct([MANIFEST, *(_csv_name(entry.file) for entry in self)])[1:]
        rows = []
        for entry, name in zip(self, names, strict=True):
            recording = entry.load()
            write_csv(folder / name, recording)
            rows.append(replace(entry, file=name, channels=_chosen_in(recording, entry)).row)
        manifest.write_manifest(folder / MANIFEST, rows)


def _chosen_in(recording: Recording, entry: Entry) -> dict[str, tuple[str, ...]]:
    """Return an entry's choice of channels as it applies to its loaded recording.

    A name that a manifest's cell cannot hold is given by its number.
    """
    chosen = {role: resolve(recording, names) for role, names in recording.roles.items()}
    if "" in entry.channels:
        chosen[""] = recording.channels
    numbers = {name: str(n) for n, name in enumerate(recording.channels, 1) if {*name} & {*",;="}}
    return {role: tuple(numbers.get(n, n) for n in names) for role, names in chosen.items()}


def _entries(
    item: Any,
    rate: float | None,
    columns: Sequence[str],
    encoding: str | None,
    resample: float | None,
    prefixed: bool,
) -> Iterable[Entry]:
    """Return one item's entries. `prefixed` puts a folder's path before the names of its files."""
    if isinstance(item, Dataset | Entry):
        return item if isinstance(item, Dataset) else [item]
    if not isinstance(item, str | os.PathLike):
        recording = (
            item
            if isinstance(item, Recording)
            else read(item, rate, columns=columns, resample=None if rate else resample)
        )
        return [Entry(recording.origin, recording)]
    path = Path(item).expanduser()
    with naming(os.fspath(item), "folder"):
        if WILDCARD.search(str(path)) and not path.exists():
            path, entries = _matched(path, encoding)
        elif manifest.is_manifest(path):
            entries, path = _listed(path, encoding), path.parent
        elif not node(path).is_dir():
            return _single(os.fspath(item), path, encoding)
        elif not (entries := _in_folder(path, encoding)):
            raise WorkbenchError(
                f"{item} holds no recordings; put files such as CSV, MAT, TDMS or WAV in it."
            )
    return _under(path.as_posix(), entries) if prefixed and path.parts else entries


def _single(name: str, path: Path, encoding: str | None) -> list[Entry]:
    """Return a file's entry or, if a manifest nearby lists it, one for each of its rows there."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link is listed under its own name)
    for folder in whole.parents[:2]:
        with suppress(OSError):  # as for a folder that may not be listed
            listing = _manifest_in(folder, folder.stat().st_mtime_ns)
            listed = _by_path(listing, listing.stat().st_ctime_ns, encoding) if listing else {}
            if rows := listed.get(whole):
                names = _distinct([name] * len(rows))
                return [replace(e, file=n, source=path) for e, n in zip(rows, names, strict=True)]
    return [Entry(name, path)]


@lru_cache(maxsize=16)
def _manifest_in(folder: Path, modified: int) -> Path | None:
    return manifest.manifest_in(folder)


@lru_cache(maxsize=4)
def _by_path(listing: Path, changed: int, encoding: str | None) -> dict[Path, list[Entry]]:
    """Return a manifest's entries by their paths. A shell may name thousands of its files."""
    found: dict[Path, list[Entry]] = {}
    try:
        for entry in _listed(listing, encoding):
            found.setdefault(_as_spelt(cast(Path, entry.source)), []).append(entry)
    except WorkbenchError as error:
        print(f"The manifest is not used. {error}", file=sys.stderr)
    return found


def _matched(pattern: Path, encoding: str | None) -> tuple[Path, list[Entry]]:
    """Return the folder in which a pattern starts, and the recordings that fit it."""
    folder = next(
        above for above in pattern.parents if not WILDCARD.search(str(above)) or above.exists()
    )
    fields: dict[str, dict[str, str]] = {}
    entries: dict[str, Entry] = {}
    for path, said in matches(folder, pattern.relative_to(folder).parts):
        name = path.relative_to(folder).as_posix()
        # A suffix that is spelt out is a recording's, whether it is a usual one or not.
        unusual = path.suffix == pattern.suffix and path.suffix.lower() not in {"", *SUFFIXES}
        if node(path).is_dir():
            found = _under(name, _in_folder(path, encoding))
        else:
            found = [Entry(name, path)] if unusual or is_recording(path) else []
        entries |= {entry.file: entry for entry in found}
        fields |= {entry.file: said for entry in found}
    if not entries:
        raise WorkbenchError(f"No recording fits {pattern}; check the pattern and its folder.")
    _name_misfits(folder, pattern, entries)
    rows = manifest.rows_from(str(pattern), fields)
    return folder, [
        replace(
            entry,
            facts={**entry.facts, **row.facts},
            channels=row.channels or entry.channels,
            problem=row.problem or entry.problem,
        )
        for entry, row in zip(entries.values(), rows, strict=True)
    ]


def _name_misfits(folder: Path, pattern: Path, taken: Collection[str]) -> None:
    """Tell of the recordings that a pattern passes over only because they lack its fields."""
    *above, last = pattern.relative_to(folder).parts
    if "{" not in last:
        return
    beside = (
        path for path, _ in matches(folder, (*above, "*" + WILDCARD.sub("*", pattern.suffix)))
    )
    names = (path.relative_to(folder).as_posix() for path in beside if is_recording(path))
    if left := [name for name in names if name not in taken]:
        message = f"{len(left)} file(s) do not fit {last} and are left out, such as {left[0]}."
        print(message, file=sys.stderr)


def _in_folder(folder: Path, encoding: str | None) -> list[Entry]:
    """Return the manifest's entries, else the folder's recordings, else those of its folders."""
    paths = inside(folder)
    if listing := min(filter(manifest.is_manifest, paths), default=None):
        return _listed(listing, encoding)
    # An archive that has been unpacked beside itself would count twice.
    unzipped = {name for path in paths if not is_zip(path) for name in (path.name, path.stem)}
    paths = [path for path in paths if not (is_zip(path) and path.stem in unzipped)]
    files = [Entry(path.name, path) for path in paths if is_recording(path)]
    inner = [p for p in paths if node(p).is_dir() and not (p.is_symlink() or p.name[0] == "_")]
    if not inner or not all(map(_is_stray, files)):
        return files
    below = [entry for path in inner for entry in _under(path.name, _in_folder(path, encoding))]
    return below or files


def _is_stray(entry: Entry) -> bool:
    """Whether a file that lies beside folders is a text about them, and no recording."""
    name = Path(entry.file)
    if name.suffix.lower() not in TEXT_SUFFIXES:
        return False
    try:
        return bool(_ABOUT_THE_SET.fullmatch(name.stem) or not entry.load())
    except WorkbenchError as error:
        return str(error).endswith(NO_NUMBERS) or "is empty" in str(error)


def _listed(listing: Path, encoding: str | None) -> list[Entry]:
    rows = manifest.read_manifest(listing, encoding)
    names = [row.file for row in rows]
    if any(row.span or row.channels for row in rows):
        names = _distinct(names)
    return [
        Entry(
            name, _beside(listing.parent, row.file), row.facts, row.channels, row.span, row.problem
        )
        for name, row in zip(names, rows, strict=True)
    ]


def _under(prefix: str, entries: list[Entry]) -> list[Entry]:
    return [replace(entry, file=f"{prefix}/{entry.file}") for entry in entries]


def _beside(folder: Path, file: str) -> Path:
    """Return a listed file's path. A full path from another PC is sought by its last parts."""
    if not (file.startswith("/") or file[1:3] == ":/") or Path(file).exists():
        return folder / file
    parts = PureWindowsPath(file).parts[1:]
    tails = (folder.joinpath(*parts[at:]) for at in range(len(parts)))
    return next((tail for tail in tails if tail.is_file()), Path(file))


def _as_spelt(path: Path) -> Path:
    """Return the one file whose name differs only in case or in how accents are coded."""
    with suppress(OSError, ValueError):  # `read` says what is wrong with the path
        if not path.exists() and path.parent != path:
            folder = _as_spelt(path.parent)
            return _spellings(folder, folder.stat().st_mtime_ns).get(_folded(path.name)) or path
    return path


@lru_cache(maxsize=16)
def _spellings(folder: Path, modified: int) -> dict[str, Path | None]:
    found: dict[str, Path | None] = {}
    for path in folder.iterdir():
        found[_folded(path.name)] = None if _folded(path.name) in found else path
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _distinct(names: list[str]) -> list[str]:
    """Number each repeat of a name, before its suffix."""
    seen: Counter[str] = Counter()
    taken, distinct = set(names), []
    for name in names:
        seen[name] += 1
        new, suffix = name, PurePosixPath(name).suffix if seen[name] > 1 else ""
        while seen[name] > 1 and new in taken:
            new = f"{name.removesuffix(suffix)} ({seen[name]}){suffix}"
            seen[name] += new in taken
        taken.add(new)
        distinct.append(new)
    return distinct


def _csv_name(file: str) -> str:
    """Return a name that stays inside the folder, and ends in .csv."""
    path = PureWindowsPath(file.removesuffix(".gz"))
    inside = PureWindowsPath(path.name) if path.anchor or ".." in path.parts else path
    return inside.with_suffix(".csv").as_posix()


def _origin(item: Any) -> str:
    return item.origin if isinstance(item, Dataset | Recording) else type(item).__name__


def write_csv(path: Path, recording: Recording) -> None:
    """Write time and channels, with units in the header and all the digits of each sample."""
    import pyarrow as pa
    from pyarrow.csv import WriteOptions
    from pyarrow.csv import write_csv as write_rows

    pairs = zip(recording.channels, recording.units, strict=True)
    header = [as_text(f"{name} [{unit}]" if unit else name) for name, unit in pairs]
    columns = list(recording.samples)
    if recording.rate:
        header.insert(0, "time [s]")
        columns.insert(0, recording.time_at(np.arange(len(recording))).round(TIME_DECIMALS))
    with replacing(path) as draft:
        with draft.open("w", encoding="utf-8", newline="") as file:
            if recording.start:
                file.write(f"# start: {recording.start.isoformat()}\n")
            if recording.rate and (recording.gaps or len(recording) < 2):
                file.write(f"# rate: {recording.rate!r} Hz\n")
            csv.writer(file, lineterminator="\n").writerow(header)
        with draft.open("ab") as rows:
            table = pa.table(columns, names=header)
            write_rows(table, rows, WriteOptions(include_header=False))
