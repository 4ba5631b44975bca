"""Marks and feedback from students' saved notebooks, none of whose code is run."""

import os
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.classroom._answers import LOG, Attempt, Notebook, read_notebook
from workbench.classroom._handout import KEY_COLUMNS, NOTEBOOK
from workbench.classroom._labs import LABS, Question
from workbench.errors import WorkbenchError, check_choice
from workbench.io.sheets import read_sheet
from workbench.support.files import as_csv
from workbench.support.outputs import Outputs

ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")


@dataclass
class Student:
    """A student's rows of the key, and their solution, if the class still has it."""

    name: str
    folder: str
    lab: str
    details: dict[str, str]  # the roster's other columns
    key: dict[str, str] = field(default_factory=dict)
    solution: Notebook | None = None

    def answers_in(self, notebook: Notebook) -> dict[str, Any]:
        """Return the answer that counts for each question that the notebook answers."""
        asked, found = LABS[self.lab].asked, notebook.attempts
        return {q: _final(found[q], asked[q], self.key[q]).value for q in self.key if q in found}

    def earned(self, answers: Mapping[str, Any]) -> dict[str, int]:
        """Return the mark for each question."""
        asked = LABS[self.lab].asked
        return {q: int(asked[q].matches(answers.get(q), right)) for q, right in self.key.items()}


def mark_class(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Write `marks.csv` and `feedback/NAME.txt`, and return the marks, one for each question."""
    root = Path(folder)
    students = _students(root)
    handed_in = {_plain(path.name): path for path in root.glob("students/[!.]*")}
    folders = {s.folder: handed_in.pop(_plain(s.folder), None) for s in students}
    beside = _by_student(handed_in.values(), students)
    outputs, marks = Outputs(root, "class"), []
    for student in students:
        notebook, problems = _submission(folders[student.folder], student, students)
        problems += [
            f"{path.name} lies beside the folder; unpack or move it there to be marked."
            for path in beside[student.folder]
        ]
        answers = student.answers_in(notebook) if notebook else {}
        earned, asked = student.earned(answers), LABS[student.lab].asked
        marked = notebook.path.relative_to(root / "students").as_posix() if notebook else ""
        total = {"marks": sum(earned.values()), "out_of": len(earned)}
        notes = {"problem": " ".join(problems), "marked": marked.partition("/")[2]}
        marks.append({"student": student.name} | student.details | total | notes | earned)
        lines = [f"{student.name}: {total['marks']} of {total['out_of']}"]
        lines.append(f"Marked from {notes['marked']}." if notebook else "No notebook was marked.")
        lines += [f"{q}: {_comment(asked[q], answers.get(q), a)}" for q, a in student.key.items()]
        outputs.write(f"feedback/{student.folder}.txt", "\n".join(lines) + "\n")
    for stray in beside[""]:
        print(f"{stray} is in no row of key.csv; rename it to be marked.", file=sys.stderr)
    table = pd.DataFrame(marks)
    outputs.write("marks.csv", as_csv(table))
    return table


def _plain(name: str) -> str:
    """Return a folder's name as it stays across systems, which differ in case and accents."""
    return unicodedata.normalize("NFC", name).casefold()


def _students(root: Path) -> list[Student]:
    path = root / "key.csv"
    if not path.is_file():
        raise WorkbenchError(
            f"There is no {path}; give the folder that `class new` wrote, "
            "or run that command again if it was stopped."
        )
    sheet, students = read_sheet(path, ["student"]), {}
    names, titles = [name for name, _ in sheet.headings], sheet.rows[sheet.header]
    ours = {name: names.index(name) for name in KEY_COLUMNS if name in names}
    others = {title: at for at, title in enumerate(titles) if title and at not in ours.values()}
    for number, cells in sheet.body():
        row = {name: cells[at] for name, at in ours.items()}
        if missing := [name for name in KEY_COLUMNS if name != "file" and not row.get(name)]:
            raise WorkbenchError(f"{path} has no {missing[0]} in row {number}; fill it in.")
        check_choice("lab", row["method"], LABS)
        asked, name = LABS[row["method"]].asked, Path(row["folder"]).name
        check_choice("question", row["question"], asked)
        if asked[row["question"]].read(row["answer"]) is None:
            raise WorkbenchError(
                f"{path} has the answer {row['answer']!r} in row {number}; "
                f"give {asked[row['question']].form}."
            )
        if name not in students:
            details = {title: cells[at] for title, at in others.items()}
            students[name] = Student(row["student"], name, row["method"], details)
            with suppress(WorkbenchError):  # a latecomer's may not have been copied over
                students[name].solution = read_notebook(root / "solutions" / f"{name}.ipynb")
        students[name].key[row["question"]] = row["answer"]
    return list(students.values())


def _by_student(strays: Iterable[Path], students: list[Student]) -> dict[str, list[Path]]:
    """Give each stray file to the student with the longest name that it holds, or else to ""."""

    def words(name: str) -> str:
        return " ".join(["", *re.findall(r"[^\W_]+", _plain(name)), ""])

    names = {student.folder: words(student.folder) for student in students}
    found = defaultdict(list)
    for path in sorted(strays):
        title = words(path.name)
        owners = [folder for folder, name in names.items() if name.strip() and name in title]
        found[max(owners, key=len) if owners and path.is_file() else ""].append(path)
    return found


def _submission(
    folder: Path | None, student: Student, everyone: list[Student]
) -> tuple[Notebook | None, list[str]]:
    """Return the notebook to mark, and whatever the instructor should look into."""
    if not folder:
        return None, ["No folder of this name was handed in."]
    answered, problems = {}, []
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder)
        if any(part.startswith((".", "__MACOSX")) for part in inside.parts) or not path.is_file():
            continue
        name = inside.as_posix()
        if path.suffix.lower() in ARCHIVES:
            problems.append(f"{name} was not opened; unpack it to have it marked.")
        elif ".ipynb" in path.name.lower():
            try:
                notebook = read_notebook(path)
            except WorkbenchError as error:
                problems.append(str(error))
                continue
            if objection := _objection(notebook, student, everyone):
                problems.append(f"{name} {objection}, and does not count.")
            elif student.answers_in(notebook):
                answered[name] = notebook
    if not answered:
        return None, problems or ["No notebook in the folder has an answer."]
    answers = {name: student.answers_in(notebook) for name, notebook in answered.items()}
    chosen = _latest(answered, answers)
    earned = student.earned(answers[chosen])
    for name, others in answers.items():
        if student.earned(others) != earned and not others.items() <= answers[chosen].items():
            worth = sum(student.earned(others).values())
            problems.append(f"{name} disagrees with {chosen}, and would earn {worth}.")
    return answered[chosen], problems + _warnings(answered[chosen], student)


def _objection(notebook: Notebook, student: Student, everyone: list[Student]) -> str:
    """Say why a notebook is not this student's own work on this lab, or return ""."""
    solution = student.solution
    if notebook.is_solution or (_is_unstamped_copy(notebook, solution) and not _is_lab(notebook)):
        return "is a solution"
    if notebook.lab and notebook.lab != student.lab:
        return f"is from the {notebook.lab} lab"
    if notebook.student:
        owners = {_plain(student.name), _plain(solution.student if solution else student.name)}
        return "" if _plain(notebook.student) in owners else f"was handed to {notebook.student}"
    if solution and notebook.given not in (None, solution.given):
        for other in everyone:
            if other.solution and other.solution.given == notebook.given:
                return f"has the numbers that were handed to {other.name}"
    return ""


def _is_unstamped_copy(notebook: Notebook, solution: Notebook | None) -> bool:
    """Whether it reads, to the letter, as a solution of version 0.1, which bore no stamp."""
    return bool(solution and not solution.is_solution and notebook.typed == solution.typed)


def _is_lab(notebook: Notebook) -> bool:
    return notebook.path.name == NOTEBOOK


def _latest(notebooks: Mapping[str, Notebook], answers: Mapping[str, Mapping[str, Any]]) -> str:
    """Choose the notebook that was handed out, unless the work plainly went on in another.

    It did if another holds the same answers and more, or over twice as many. Copying a folder
    resets the times of its files, so those only break a tie.
    """
    most = max(map(len, answers.values()))

    def rank(name: str) -> tuple[float, ...]:
        mine = answers[name]
        outgrown = any(mine.items() < others.items() for others in answers.values())
        left = outgrown or 2 * len(mine) < most
        saved = notebooks[name].path.stat().st_mtime
        return not left, -name.count("/"), _is_lab(notebooks[name]), len(mine), saved

    return max(notebooks, key=rank)


def _final(attempts: list[Attempt], question: Question, right: str) -> Attempt:
    """Return the answer that the student last saw accepted; or else one typed and never run."""

    def rank(attempt: Attempt) -> tuple[Any, ...]:
        readable = question.read(attempt.value) is not None
        agrees = question.matches(attempt.value, right) if question.formula else readable
        return attempt.was_run and agrees, readable, not attempt.was_run, attempt.rank

    return max(attempts, key=rank)


def _warnings(notebook: Notebook, student: Student) -> list[str]:
    """Say where the notebook that is marked may not give what its student meant."""
    warnings, solution = [], student.solution
    if _is_unstamped_copy(notebook, solution):
        warnings.append(f"{notebook.path.name} has the solution's answers to the letter.")
    if solution and notebook.given not in (None, solution.given):
        warnings.append(f"{notebook.path.name} has other numbers in `given` than were handed out.")
    for name, right in student.key.items():
        question, attempts = LABS[student.lab].asked[name], notebook.attempts.get(name)
        if not attempts:
            continue
        final = _final(attempts, question, right)
        if question.matches(final.value, right):
            continue
        if any(question.matches(attempt.value, right) for attempt in attempts):
            warnings.append(
                f"{name} is marked as {final.value[:40]!r}, but was also answered right."
            )
        elif any(not a.was_run and question.read(a.value) is None for a in attempts):
            warnings.append(f"{name} has no value for its code, in the outputs or in {LOG}.")
    return warnings


def _comment(question: Question, answer: Any, right: str) -> str:
    if question.matches(answer, right):
        return "right."
    given = "no answer" if answer is None else f"you gave {str(answer)[:40]!r}"
    return f"{given}; it is {right}. {question.hint}"
