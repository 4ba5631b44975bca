"""A folder of takes, each listed in its manifest.

A take's row first goes to a small file of its own, and from there to the manifest. So it is not
lost while a spreadsheet has the manifest locked, and waits for the next chance.
"""

import json
import re
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from workbench.capture._source import Block, Source
from workbench.capture._take import Take, Watch, record, unwatched
from workbench.errors import WorkbenchError
from workbench.io import manifest
from workbench.io.dataset import Dataset, Entry
from workbench.io.sheets import read_sheet
from workbench.support.files import write_text

__all__ = [
    "amend",
    "check_folder",
    "check_listable",
    "last_number",
    "list_take",
    "list_waiting",
    "next_path",
    "read_facts",
    "record_listed",
    "suffix_for",
    "takes_folder",
    "takes_in",
]

MOST_CSV_VALUES = 2_000_000  # A take of more values, or about 40 MB as text, is written in binary.
WAITING = ".unlisted"  # the suffix of a row that is not in the manifest yet


def takes_folder(folder: Path, method: str, *, simulated: bool) -> Path:
    """Return where takes go. Simulated ones have a subfolder, so they never join measured ones."""
    return folder / f"simulated-{method}" if simulated else folder


def last_number(folder: Path) -> int:
    """Return the number of the folder's latest take, or 0."""
    return max((_number_of(path.name) for path in folder.glob("take-*")), default=0)


def next_path(folder: Path, label: str, source: Source, seconds: float) -> Path:
    """Return a name that follows the folder's takes."""
    words = ["take", f"{last_number(folder) + 1:04}", *re.findall(r"\w+", label[:40])]
    return folder / ("-".join(words) + suffix_for(source, seconds))


def suffix_for(source: Source, seconds: float) -> str:
    """Return the suffix that suits a take's size."""
    values = seconds * source.rate * len(source.channels)
    return ".csv" if values <= MOST_CSV_VALUES else ".arrows"


def read_facts(cells: Mapping[str, Any], origin: str = "The manifest") -> dict[str, Any]:
    """Return a take's cells as the manifest's reader understands them, or raise its complaint."""
    texts = {name: manifest.as_cell(value) for name, value in cells.items() if name != "file"}
    (row,) = manifest.rows_from(origin, {"this take": texts})
    if row.problem:
        raise WorkbenchError(row.problem)
    return row.facts


def check_folder(folder: Path) -> None:
    """Raise if a file stands where the folder should."""
    if taken := [each for each in (folder, *folder.parents) if each.is_file()]:
        raise WorkbenchError(f"{taken[0]} is a file; give a folder to keep the takes in.")


def check_listable(folder: Path) -> None:
    """Raise unless the folder's manifest, if it has one, can take another row now."""
    check_folder(folder)
    path = manifest.manifest_in(folder)
    if path is None or not path.stat().st_size:
        return
    if path.suffix.lower() != ".csv":
        raise WorkbenchError(f"No row can be added to {path}; save it as {manifest.MANIFEST}.")
    try:
        path.open("r+b").close()
    except OSError as error:
        raise WorkbenchError(
            f"{path} cannot be written ({error.strerror}); close it in Excel, and record again."
        ) from error
    list(read_sheet(path, manifest.FILE_HEADINGS).body())


def record_listed(
    source: Source,
    path: Path,
    facts: Mapping[str, Any],
    *,
    seconds: float,
    watch: Watch = unwatched,
) -> Take:
    """Record a take, and list it with its first samples, so that one cut short is listed too."""
    listing: list[Future] = []

    def list_once(take: Take, block: Block) -> bool | None:
        if take.start and not listing:
            listing.append(aside.submit(list_take, take, facts))
        return watch(take, block)

    with ThreadPoolExecutor(1) as aside:
        take = record(source, path, seconds=seconds, watch=list_once)
    for job in listing:
        job.result()
    return take


def list_take(take: Take, facts: Mapping[str, Any]) -> None:
    """Give a take its row: its start time and `facts`. If the row has to wait, it does."""
    ours = {"file": take.path.name, "time": take.start and take.start.isoformat(timespec="seconds")}
    row = ours | {name: value for name, value in facts.items() if name not in ours}
    write_text(take.path.with_name(f".{take.path.name}{WAITING}"), json.dumps(row))
    with suppress(WorkbenchError):
        list_waiting(take.path.parent)


def list_waiting(folder: Path) -> None:
    """Move the waiting rows to the manifest, or raise to say that they still wait."""
    for waiting, row in _waiting_in(folder).items():
        try:
            if (folder / row["file"]).exists():
                _drop_row(folder, row["file"])
                manifest.append_row(folder, row)
        except (OSError, WorkbenchError) as error:
            cause = "is locked or read-only; close it in Excel."
            raise WorkbenchError(
                f"{folder / row['file']} is saved, but is not listed yet. "
                f"{f'The manifest {cause}' if isinstance(error, OSError) else error} "
                "The recorder, or the next take in this folder, then adds its row."
            ) from error
        waiting.unlink(missing_ok=True)


def takes_in(folder: Path) -> Dataset:
    """Return the takes that the folder still holds, with those whose rows are waiting."""
    waiting = {row["file"]: row for row in _waiting_in(folder).values()}
    listed = Dataset.open(folder) if manifest.manifest_in(folder) else ()
    entries = [entry for entry in listed if entry.file not in waiting]
    entries += [Entry(file, folder / file, read_facts(row)) for file, row in waiting.items()]
    return Dataset((e for e in entries if (folder / e.file).exists()), origin=str(folder))


def amend(folder: Path, file: str, cells: Mapping[str, str]) -> None:
    """Change some cells of a take's row, adding their columns if need be."""
    check_listable(folder)
    list_waiting(folder)
    with FileLock(folder / ".manifest.lock"):
        path = manifest.manifest_in(folder) or folder / manifest.MANIFEST
        sheet = read_sheet(path, manifest.FILE_HEADINGS)
        names = [name for name, _ in manifest.headings_of(sheet)]
        sheet.rows[sheet.header] += (new := [name for name in cells if name not in names])
        for number, row in list(sheet.body()):
            if row[names.index("file")] == file:
                typed = sheet.rows[number - 1]
                typed += [""] * (len(row) - len(typed))
                for name, cell in cells.items():
                    typed[[*names, *new].index(name)] = manifest.as_cell(cell)
        manifest.write_rows(path, sheet.rows, sheet.separator)


def _waiting_in(folder: Path) -> dict[Path, dict[str, Any]]:
    rows = {}
    for path in sorted(folder.glob(f".*{WAITING}")):
        with suppress(FileNotFoundError):  # another thread has just listed it
            rows[path] = json.loads(path.read_bytes())
    return rows


def _drop_row(folder: Path, file: str) -> None:
    """Remove the row of an earlier take whose place this file takes, by name or by number."""
    path = manifest.manifest_in(folder)
    if path is None or path.suffix.lower() != ".csv" or not path.stat().st_size:
        return

    def is_replaced(name: str) -> bool:
        renamed = 0 < _number_of(name) == _number_of(file) and not (folder / name).exists()
        return name == file or renamed

    with FileLock(folder / ".manifest.lock"):
        sheet = read_sheet(path, manifest.FILE_HEADINGS)
        at = [name for name, _ in manifest.headings_of(sheet)].index("file")
        gone = {number for number, row in sheet.body() if is_replaced(row[at])}
        if gone:
            kept = [row for number, row in enumerate(sheet.rows, 1) if number not in gone]
            manifest.write_rows(path, kept, sheet.separator)


def _number_of(name: str) -> int:
    found = re.match(r"take-(\d+)", name)
    return int(found[1]) if found else 0
