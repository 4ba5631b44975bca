"""Writing files and commands safely, and finding the files that ship with the package."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["as_csv", "as_text", "replacing", "shell_line", "shipped", "write_text"]

FORMULA_STARTS = ("=", "+", "-", "@")


def shipped(folder: str) -> Path:
    """Return `notebooks` or `data`, which a wheel holds in the package and a clone beside it."""
    inside = Path(__file__).parents[1] / folder
    return inside if inside.is_dir() else Path(__file__).parents[2] / folder


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path that takes the place of `path` only if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid4().hex}.draft")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text whole or not at all."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def as_csv(table: "pd.DataFrame") -> str:
    """Return results as CSV whose text stays text when a spreadsheet opens it."""
    safe = table.rename(columns=as_text)
    for column in safe.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        safe[column] = safe[column].map(as_text)
    text = safe.to_csv(index=False, lineterminator="\n")
    return text if text.isascii() else "\ufeff" + text  # by which Excel knows UTF-8


def as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS)
    return f"'{cell}" if risky else cell


def shell_line(words: Iterable[object]) -> str:
    """Return a command as one line for this system's shell, with each word quoted as needed."""
    texts = [str(word) for word in words]
    if sys.platform != "win32":
        return shlex.join(texts)
    # cmd.exe and PowerShell both take double quotes, which must also cover their operators.
    escaped = (re.sub(r'(\\*)("|$)', lambda m: 2 * m[1] + (m[2] and '\\"'), t) for t in texts)
    pairs = zip(texts, escaped, strict=True)
    return " ".join(t if re.fullmatch(r"[\w.:/\\=+-]+", t) else f'"{e}"' for t, e in pairs)
