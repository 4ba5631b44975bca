"""A folder for each student on a roster, and the key for the instructor."""

import filecmp
import hashlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
import numpy as np
import pandas as pd

from workbench.classroom._answers import STAMP
from workbench.classroom._labs import LABS, MYSTERIES, Lab, notebook_of
from workbench.errors import WorkbenchError, check_choice
from workbench.io import check_encoding
from workbench.io.dataset import write_csv
from workbench.io.sheets import key_of, read_sheet
from workbench.methods import get_method
from workbench.pipeline import diagnose, example_model, features
from workbench.recording import Recording
from workbench.support.files import as_csv, write_text
from workbench.verdicts import GRADES

MAX_STUDENTS = 2000
MAX_DRAWS = 100  # One recording is drawn at most this often.
NOTEBOOK = "lab.ipynb"
DRAFT = ".unfinished-class"
KEY_COLUMNS = ("student", "folder", "method", "question", "file", "answer")
MARKS_COLUMNS = ("marks", "out_of", "problem", "marked")

_WHOLE_NAMES = (
    "student",
    "student_name",
    "studentname",
    "full_name",
    "fullname",
    "students",
    "names",
)
_FIRST_NAMES = ("first_name", "firstname", "first", "given_name", "given_names", "forename")
_LAST_NAMES = ("last_name", "lastname", "last", "family_name", "surname")
_ID = re.compile(r"(.*_)?(id|number|no|nr|e_?mail(_address)?|user_?name|login)\.?|matri\w*")
# Canvas adds these rows to a roster.
_NOT_STUDENTS = ("points possible", "student, test", "test student")
_RESERVED = re.compile(r"(?i)^(con|prn|aux|nul|(com|lpt)[\d¹²³]|conin\$|conout\$)(?= *(\.|$))")


def new_class(
    method: str,
    roster: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    seed: int,
    encoding: str | None = None,
) -> list[str]:
    """Write `students/NAME/`, `solutions/NAME.ipynb` and `key.csv`, and return the folder names.

    A student's work depends only on the seed and their name, not on the rest of the roster.
    `encoding` is the roster's, such as "cp1250", for names that would otherwise come out garbled.
    """
    check_choice("lab", method, LABS)
    check_encoding(encoding)
    folder = Path(out)
    if (folder / "key.csv").exists():
        raise WorkbenchError(f"{folder} already holds a class; give a new folder as --out.")
    taken = [*KEY_COLUMNS, *MARKS_COLUMNS, *LABS[method].asked]
    students = _students(Path(roster), encoding, taken)
    draft = folder / DRAFT
    shutil.rmtree(draft, ignore_errors=True)  # that of a run that was killed
    try:
        _write_class(draft, method, students, seed)
        _move(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return list(students)


def _move(draft: Path, folder: Path) -> None:
    """Move the class into place, its key last, and replace no file but with an exact copy."""
    files = [*draft.glob("students/*/*"), *draft.glob("solutions/*"), draft / "key.csv"]
    places = {file: folder / file.relative_to(draft) for file in files}
    for file, place in places.items():
        if place.exists() and not filecmp.cmp(file, place, shallow=False):
            raise WorkbenchError(
                f"{folder} already holds a class with another {place.relative_to(folder)}, though "
                "no key.csv; give a new folder as --out."
            )
    for file, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        file.replace(place)


def _write_class(
    folder: Path, method: str, students: Mapping[str, Mapping[str, str]], seed: int
) -> None:
    model = example_model(method) if get_method(method).needs_model else None

    def verdicts_on(recording: Recording) -> set[str]:
        table = features(method, recording)
        found = (diagnose(method, table, model=model, **edges) for edges in LABS[method].margins)
        return {next(diagnosis.by_file())["verdict"] for diagnosis in found}

    key = []
    for name, row in students.items():
        student = row["student"]
        given, recordings, answers = _draw(LABS[method], seed, student, verdicts_on)
        home, notebook = folder / "students" / name, _notebook(method, student, given)
        write_text(home / NOTEBOOK, nbformat.writes(notebook))
        for question, recording in recordings.items():
            write_csv(home / f"{question}.csv", recording)
        _solve(notebook, name, answers)
        write_text(folder / "solutions" / f"{name}.ipynb", nbformat.writes(notebook))
        key += [
            {"student": student, "folder": name, "method": method, "question": question}
            | {"file": f"{question}.csv" if question in recordings else "", "answer": answer}
            | dict(row)
            for question, answer in answers.items()
        ]
    write_text(folder / "key.csv", as_csv(pd.DataFrame(key)))


def _students(roster: Path, encoding: str | None, taken: list[str]) -> dict[str, dict[str, str]]:
    """Return each student's name and other cells, under a folder name that is safe on any system.

    A column whose heading is among those `taken` gets another.
    """
    sheet = read_sheet(roster, [*_WHOLE_NAMES, "name", *_FIRST_NAMES, *_LAST_NAMES], encoding)
    headings = [name for name, _ in sheet.headings]
    parts, titles = _name_columns(headings), {}
    for at, title in enumerate(map(str.strip, sheet.rows[sheet.header])):
        if title and [at] != parts:
            title = f"roster {title}" if headings[at] in taken or key_of(title) in taken else title
            titles[f"{title} {at + 1}" if title in titles else title] = at
    ids = [at for at, name in enumerate(headings) if _ID.fullmatch(name)]
    listed = []
    for _, cells in sheet.body():
        name = " ".join(cells[at] for at in parts).strip()
        number_of = next(filter(None, (cells[at] for at in ids)), "")
        if (name or number_of) and name.lower() not in _NOT_STUDENTS:
            listed.append((name or number_of, number_of, cells))
    namesakes = Counter(name.casefold() for name, _, _ in listed)
    rows = [
        {"student": f"{name} ({number})" if number and namesakes[name.casefold()] > 1 else name}
        | {title: cells[at] for title, at in titles.items()}
        for name, number, cells in listed
    ]
    if not 0 < len(rows) <= MAX_STUDENTS:
        raise WorkbenchError(f"{roster} lists {len(rows)} students; list 1 to {MAX_STUDENTS}.")
    found: dict[str, tuple[str, dict[str, str]]] = {}
    for row in rows:
        folder = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", row["student"])[:60].strip(" .=+-@") or "_"
        folder = _RESERVED.sub(r"\1_", folder)  # Windows keeps these names for devices
        if folder.casefold() in found:
            raise WorkbenchError(
                f"{roster} lists {found[folder.casefold()][1]['student']!r} and "
                f"{row['student']!r}, who would share a folder; add a number or an initial to one."
            )
        found[folder.casefold()] = (folder, row)
    return dict(found.values())


def _name_columns(headings: list[str]) -> list[int]:
    """Return the column with the whole name, or those with its parts.

    Beside a first or a last name, a column headed `Name` is the other part.
    """

    def among(names: tuple[str, ...]) -> list[int]:
        return [headings.index(name) for name in names if name in headings][:1]

    first, last, plain = among(_FIRST_NAMES), among(_LAST_NAMES), among(("name",))
    return among(_WHOLE_NAMES) or list(dict.fromkeys((first or plain) + (last or plain)))


def _draw(
    lab: Lab, seed: int, student: str, verdicts_on: Callable[[Recording], set[str]]
) -> tuple[dict[str, Any], dict[str, Recording], dict[str, Any]]:
    random = np.random.default_rng([seed, *hashlib.sha256(student.encode()).digest()])
    given = {name: random.choice(values).item() for name, values in lab.givens.items()}
    grades = {name: GRADES[random.integers(len(GRADES))] for name in MYSTERIES}

    def fair(make: Callable[[int], Recording], truth: str) -> Recording:
        """Draw until the evidence is clear of the edges, so that no one loses a mark to chance."""
        for each in random.integers(2**32, size=MAX_DRAWS):
            if verdicts_on(recording := make(int(each))) == {truth}:
                return recording
        raise WorkbenchError(
            f"No machine drawn for {student} is plainly {truth}; try a new --seed."
        )

    recordings = {name: fair(partial(lab.mystery, grade), grade) for name, grade in grades.items()}
    trap_answer, case = list(lab.trap_cases.items())[random.integers(len(lab.trap_cases))]
    if isinstance(case, str):
        given["case"] = case
    else:
        recordings[lab.trap] = fair(case, trap_answer)
    numbers = {n: float(f"{q.formula(given):.5g}") for n, q in lab.questions.items() if q.formula}
    return given, recordings, numbers | grades | {lab.trap: trap_answer}


def _notebook(method: str, student: str, given: Mapping[str, Any]) -> nbformat.NotebookNode:
    notebook = nbformat.reads(notebook_of(method).read_text("utf-8"), as_version=4)
    notebook.metadata[STAMP] = {"student": student}
    for cell in notebook.cells:
        if "given" in cell.metadata.get("tags", ()):
            cell.source = f"given = {given!r}"
    return notebook


def _solve(notebook: nbformat.NotebookNode, folder: str, answers: Mapping[str, Any]) -> None:
    """Fill in the answers. A solution runs in its student's folder, and writes nothing there."""
    notebook.metadata[STAMP]["solution"] = True
    for cell in notebook.cells:
        cell.source = re.sub(r"(answer_sheet\(.*)\)", r"\1, log=False)", cell.source)
        for question, answer in answers.items():
            cell.source = cell.source.replace(f"({question}=None)", f"({question}={answer!r})")
    recordings = f"../students/{folder}"
    code = f"import os\n\nif os.path.isdir(recordings := {recordings!r}):\n    os.chdir(recordings)"
    notebook.cells.insert(1, nbformat.v4.new_code_cell(code, id="solution"))
