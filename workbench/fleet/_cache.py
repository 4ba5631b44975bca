"""What earlier runs worked out, so that a later run redoes only what changed."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError

SETTLED_SECONDS = 2  # the coarsest clock that a file system keeps


class Cache:
    """JSON values by name, each good only for the key it was stored with."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explaining():
            self._store = sqlite3.connect(path, isolation_level=None)
            # Each value is safe from a kill once put, and no put waits for the disk.
            self._store.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS kept (name PRIMARY KEY, key, value)"
            )

    def get(self, name: str, key: str) -> Any:
        """Return the value, or None if there is none for this key."""
        query = "SELECT value FROM kept WHERE name = ? AND key = ?"
        with self._explaining():
            row = self._store.execute(query, (name, key)).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, name: str, key: str, value: Any) -> None:
        with self._explaining():
            self._store.execute(
                "REPLACE INTO kept VALUES (?, ?, ?)", (name, key, json.dumps(value))
            )

    def close(self) -> None:
        self._store.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise WorkbenchError(
                f"Cannot use {self._path} ({error}); free some space on its disk or check its "
                "permissions, and run again to resume from here."
            ) from error
        except sqlite3.DatabaseError as error:
            raise WorkbenchError(
                f"{self._path} is damaged or is not a fleet's; move it and run again."
            ) from error


def fingerprint(*parts: Any) -> str:
    """Return a short key that changes whenever any part does."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def digest_of(paths: list[Path]) -> str:
    """Return a key for the content of these files."""
    digests = []
    for path in paths:
        with path.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return fingerprint(*digests)


def stamp_of(paths: list[Path]) -> list[int] | None:
    """Return the sizes and times that any write would change, which spares reading the content.

    A file that is missing, or so new that a second write could share its time, has no stamp.
    """
    try:
        found = [path.stat() for path in paths]
    except OSError:
        return None
    if any(time.time() - status.st_ctime < SETTLED_SECONDS for status in found):
        return None
    return [n for s in found for n in (s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)]
