"""The folders that commands write to, in which no file of the user's is ever lost.

A command replaces or deletes only a file that it wrote itself, and that nobody has edited since.
It knows those by a ledger of their digests, which it keeps in the folder.
"""

import hashlib
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.support.files import replacing

__all__ = ["Outputs"]

SPARE_LINES = 1000  # outdated lines that a ledger may hold before it is rewritten
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.draft")


class Outputs:
    """The files that one `command` keeps in `folder`, named by their paths within it."""

    def __init__(self, folder: Path, command: str) -> None:
        self.folder, self._command = folder, command
        self._ledger = folder / f".workbench-{command}"
        self._digests: defaultdict[str, list[str]] = defaultdict(list)
        if self._ledger.is_file():
            self._read_ledger()

    def claim(self, names: Iterable[str]) -> None:
        """Raise if any of these names is taken by a file that this command never wrote."""
        for name in names:
            if name not in self._digests and (self.folder / name).exists():
                raise WorkbenchError(
                    f"{self.folder / name} is not from `workbench {self._command}`, and would be "
                    "overwritten; move it, or choose another folder."
                )

    def adopt(self, names: Iterable[str]) -> None:
        """Take these files for the command's own, as in a folder from before there were ledgers.

        An edit to a table could not be seen, so a copy of each stays beside it.
        """
        for name in names:
            if (path := self.folder / name).is_file():
                if path.suffix == ".csv":
                    shutil.copy2(path, self.folder / self._name_beside(name, "old"))
                self._note(name, _digest(path.read_bytes()))

    def write(self, name: str, text: str) -> str:
        """Write a file whole or not at all, and return its name.

        A file that has been edited or is locked stays, and the new one gets a name beside it.
        """
        content, path = text.encode(), self.folder / name
        if path.is_file() and path.read_bytes() == content:
            self._note(name, _digest(content))
            return name
        if not self._is_free(name):
            name = self._name_beside(name, "new")
            _say(f"{path} was changed by hand and is kept; the new one is {Path(name).name}.")
        try:
            self._put(name, content)
        except PermissionError:  # on Windows, Excel locks a file that it has open
            locked, name = name, self._name_beside(name, "new")
            self._put(name, content)
            _say(f"{self.folder / locked} is in use; the new one is {Path(name).name}.")
        return name

    def holds(self, name: str) -> bool:
        """Whether the file is there, just as this command wrote it."""
        path = self.folder / name
        known = self._digests.get(name)
        return bool(known and path.is_file() and _digest(path.read_bytes()) in known)

    def newest(self, name: str) -> Path:
        """Return the file that `write` last made for this name, which may lie beside it."""
        beside = self.folder.glob(Path(name).with_suffix(f".new*{Path(name).suffix}").as_posix())
        written = [path for path in beside if self.holds(path.relative_to(self.folder).as_posix())]
        return max([self.folder / name, *written], key=lambda path: path.stat().st_mtime_ns)

    def names(self) -> list[str]:
        """Return the names that this command has written, edited since or not."""
        return list(self._digests)

    def remove(self, name: str) -> None:
        """Delete a file, unless it has been edited."""
        if self.holds(name):
            (self.folder / name).unlink()

    def remove_drafts(self) -> None:
        """Delete the half-written files of a killed run. No other run may be under way."""
        for folder in {(self.folder / name).parent for name in self._digests}:
            for path in folder.glob(".*.draft"):
                if _DRAFT.fullmatch(path.name):
                    path.unlink()

    def _put(self, name: str, content: bytes) -> None:
        self._note(name, _digest(content))  # first, so that a killed run still knows the file
        with replacing(self.folder / name) as draft:
            draft.write_bytes(content)

    def _is_free(self, name: str) -> bool:
        return not (self.folder / name).exists() or self.holds(name)

    def _name_beside(self, name: str, word: str) -> str:
        path = Path(name)
        tags = (word if number == 1 else f"{word}{number}" for number in count(1))
        names = (path.with_suffix(f".{tag}{path.suffix}").as_posix() for tag in tags)
        return next(filter(self._is_free, names))

    def _note(self, name: str, digest: str) -> None:
        if self._digests[name][-1:] == [digest]:
            return
        self._digests[name].append(digest)
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._ledger.open("a", encoding="utf-8") as ledger:
            ledger.write(f"{digest} {name}\n")

    def _read_ledger(self) -> None:
        lines = self._ledger.read_text("utf-8", "replace").splitlines()
        for digest, _, name in (line.partition(" ") for line in lines):
            if name and not Path(name).is_absolute() and ".." not in Path(name).parts:
                self._digests[name].append(digest)
        if len(lines) > 2 * len(self._digests) + SPARE_LINES:
            latest = (f"{d} {name}\n" for name, seen in self._digests.items() for d in seen[-2:])
            with replacing(self._ledger) as draft:
                draft.write_text("".join(latest), encoding="utf-8")


def _digest(content: bytes) -> str:
    """Return a digest that a change of line ends, as Git or Windows makes, leaves the same."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _say(message: str) -> None:
    print(message, file=sys.stderr)
