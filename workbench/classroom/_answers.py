"""How a student's answers are kept as they are given, and read back without running any code.

Each answer goes into its cell's output, and into a log beside the notebook, which outlasts the
clearing of outputs. It also keeps what was answered after the notebook was last saved.
"""

import ast
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from workbench.classroom._labs import LABS, response
from workbench.errors import WorkbenchError, check_choice

LOG = "answers.jsonl"
# These keys are in the metadata of a cell's output.
SAVED_AS, SAVED_AT = "workbench_answers", "workbench_answered_at"
# This key of a notebook's metadata holds its student, and whether it is a solution.
STAMP = "workbench_lab"
MAX_BYTES = 200 * 2**20

_ANSWER = re.compile(r"^answer\((\w+) *= *(.*?)\) *(?:#.*)?$", re.MULTILINE)
_LAB = re.compile(r"answer_sheet\([\"']([\w-]+)")
_GIVEN = re.compile(r"^given = (\{.*\})", re.MULTILINE)
_MALFORMED = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def answer_sheet(method: str, given: Mapping[str, Any], *, log: bool = True) -> Callable[..., None]:
    """Return `answer(question=value)`, which shows a hint and keeps the value for marking."""
    from IPython import get_ipython
    from IPython.display import display

    asked, path, shell = LABS[method].asked, Path(LOG).absolute(), get_ipython()
    noted: dict[str, Any] = {}

    def answer(**values: Any) -> None:
        for name, value in values.items():
            check_choice("question", name, asked)
            question, now = asked[name], time.time()
            saved, text = None if value is None else str(value), response(question, value, given)
            if not question.formula and (choice := question.read(value)):
                if noted.get(name, choice) != choice:
                    text += f" It takes the place of {noted[name]!r}."
                noted[name] = choice
            metadata = {SAVED_AS: {name: saved}, SAVED_AT: now}
            display({"text/plain": f"{name}: {text}"}, metadata=metadata, raw=True)
            if log and shell and saved is not None:
                code = shell.history_manager.input_hist_raw[-1]
                line = json.dumps({"question": name, "value": saved, "time": now, "code": code})
                with suppress(OSError), path.open("a", encoding="utf-8") as file:
                    file.write(line + "\n")

    return answer


class Attempt(NamedTuple):
    """One answer to a question. Of two that were both run, or both not, the higher `rank` leads.

    That begins with the time at which it was run, or with 0 if that is not known.
    """

    value: str
    was_run: bool
    rank: tuple[float, ...]


@dataclass(frozen=True)
class Notebook:
    """What marking needs of a saved notebook. Version 0.1 stamped none with its `student`."""

    path: Path
    saved: float  # the time at which its file was last saved
    lab: str
    given: Any
    student: str
    is_solution: bool
    typed: list[tuple[str, str]]  # each question with the text of its answer, from top to bottom
    attempts: dict[str, list[Attempt]]
    # The log's attempts from code that this notebook does not hold.
    unsaved: dict[str, list[Attempt]]


def read_notebook(path: Path) -> Notebook:
    """Read a notebook, and the log beside it, as data."""
    try:
        return _notebook(path)
    except _MALFORMED as why:
        raise WorkbenchError(f"{path.name} is not a readable notebook ({why}).") from why


def _notebook(path: Path) -> Notebook:
    content = json.loads(_bytes_of(path))
    cells = [cell for cell in content["cells"] if cell["cell_type"] == "code"]
    sources = ["".join(cell["source"]).strip() for cell in cells]
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    unsaved: dict[str, list[Attempt]] = defaultdict(list)
    typed = []
    for place, (cell, source) in enumerate(zip(cells, sources, strict=True)):
        run = {}
        for question, attempt in _outputs(cell):
            attempts[question].append(attempt)
            run[question] = attempt.value
        handed_out = str(cell.get("id")).startswith("cell-")  # Jupyter gives new cells other ids
        for line, (question, text) in enumerate(_ANSWER.findall(source)):
            typed.append((question, text))
            value = _literal(text, run.get(question) or text)
            if value is not None and str(value) != run.get(question):
                attempts[question].append(Attempt(str(value), False, (0, handed_out, -place, line)))
    # A course's site may put each student's name before the names of their files.
    owner = path.name.partition("_")[0] + "_"
    for log in path.parent.glob("*.jsonl"):
        if log.name == LOG or log.name.startswith(owner):
            for question, attempt, held in _logged(log, set(sources), set(typed)):
                (attempts if held else unsaved)[question].append(attempt)
    code, stamp = "\n".join(sources), content.get("metadata", {}).get(STAMP, {})
    lab, given = _LAB.search(code), _GIVEN.search(code)
    return Notebook(
        path,
        saved=path.stat().st_mtime,
        lab=lab[1] if lab else "",
        given=_literal(given[1], None) if given else None,
        student=str(stamp.get("student", "")),
        is_solution=bool(stamp.get("solution")),
        typed=typed,
        attempts=dict(attempts),
        unsaved=dict(unsaved),
    )


def _outputs(cell: Mapping[str, Any]) -> Iterator[tuple[str, Attempt]]:
    """Yield the answers that a cell showed. Version 0.1 kept no time, but Jupyter counts runs."""
    for number, output in enumerate(cell.get("outputs", ())):
        metadata = output.get("metadata", {})
        runs = float(cell.get("execution_count") or 0)
        rank = (float(metadata.get(SAVED_AT, 0)), runs, number)
        for question, value in metadata.get(SAVED_AS, {}).items():
            if value is not None:
                yield question, Attempt(str(value), True, rank)


def _logged(
    path: Path, sources: set[str], typed: set[tuple[str, str]]
) -> Iterator[tuple[str, Attempt, bool]]:
    """Yield the log's answers, and whether each one's cell or own line is in the notebook."""
    for line in _bytes_of(path).splitlines():
        with suppress(*_MALFORMED):  # cut short, or edited
            entry = json.loads(line)
            question, code = str(entry["question"]), entry["code"].strip()
            calls = {call for call in _ANSWER.findall(code) if call[0] == question}
            held = code in sources or bool(calls and calls <= typed)
            yield question, Attempt(str(entry["value"]), True, (float(entry["time"]),)), held


def _literal(text: str, otherwise: Any) -> Any:
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, MemoryError):
        return otherwise
    return text if isinstance(value, tuple) else value  # a decimal comma


def _bytes_of(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is over {MAX_BYTES >> 20} MB")
    return path.read_bytes()
