"""Marks and feedback from students' saved notebooks, none of whose code is run."""

import os
import re
import sys
import time
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from workbench.classroom._answers import LOG, MAX_BYTES, Attempt, Notebook, read_notebook
from workbench.classroom._handout import KEY_COLUMNS, NOTEBOOK
from workbench.classroom._labs import LABS, Question
from workbench.errors import WorkbenchError, check_choice
from workbench.io.sheets import read_sheet
from workbench.support.files import as_csv
from workbench.support.outputs import Outputs

ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")


@dataclass(eq=False)
class Student:
    """A student's rows of the key, and their solution, if the class still has it."""

    name: str
    folder: str
    lab: str
    details: dict[str, str]  # the roster's other columns
    key: dict[str, str] = field(default_factory=dict)
    solution: Notebook | None = None
    work: dict[str, Notebook] = field(default_factory=dict)  # The key is where each was found.
    problems: list[str] = field(default_factory=list)

    def attempts(self, question: str) -> dict[Attempt, str]:
        """Return every answer to a question, with the notebook that has it."""
        saved = {name: notebook.saved for name, notebook in self.work.items()}
        found = {}
        for name, notebook in self.work.items():
            # Copying a folder gives its files times within a minute, which then say nothing.
            order = saved[name] > max(saved.values()) - 60, -name.count("/"), _is_lab(notebook)
            for attempt in notebook.attempts.get(question, ()):
                when, *rest = attempt.rank
                found[attempt._replace(rank=(when, *order, saved[name], *rest))] = name
        return found

    def finals(self) -> dict[str, Attempt]:
        """Return the answer that counts for each question that has one."""
        asked = LABS[self.lab].asked
        return {
            name: _final(list(attempts), asked[name], right)
            for name, right in self.key.items()
            if (attempts := self.attempts(name))
        }

    def earned(self, answers: Mapping[str, Any]) -> dict[str, int]:
        """Return the mark for each question."""
        asked = LABS[self.lab].asked
        return {q: int(asked[q].matches(answers.get(q), right)) for q, right in self.key.items()}


def mark_class(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Write `marks.csv` and `feedback/NAME.txt`, and return the marks, one for each question."""
    root = Path(folder)
    students = _students(root)
    with TemporaryDirectory() as scratch:
        _collect(root, students, Path(scratch))
    outputs, marks = Outputs(root, "class"), []
    for student in students:
        finals = student.finals()
        answers = {question: attempt.value for question, attempt in finals.items()}
        earned, asked = student.earned(answers), LABS[student.lab].asked
        whole = [
            name
            for name, notebook in student.work.items()
            if all(a in [b.value for b in notebook.attempts.get(q, ())] for q, a in answers.items())
        ]
        sources = sorted({student.attempts(q)[attempt] for q, attempt in finals.items()})
        sources = whole[:1] if whole and len(sources) > 1 else sources
        problems = student.problems + _warnings(student, finals)
        total = {"marks": sum(earned.values()), "out_of": len(earned)}
        notes = {"problem": " ".join(problems), "marked": ", ".join(sources)}
        marks.append({"student": student.name} | student.details | total | notes | earned)
        lines = [f"{student.name}: {total['marks']} of {total['out_of']}"]
        lines.append(f"Marked from {notes['marked']}." if sources else "No notebook was marked.")
        lines += [f"{q}: {_comment(asked[q], answers.get(q), a)}" for q, a in student.key.items()]
        outputs.write(f"feedback/{student.folder}.txt", "\n".join(lines) + "\n")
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


def _collect(root: Path, students: list[Student], scratch: Path) -> None:
    """Give each notebook under the class's folder to the student whose stamp it bears.

    One with no stamp goes by the name in its path. One that lies under a classmate's name counts
    only if its owner has no other answers, since it may be a copy that was changed.
    """
    stamps = {_plain(s.solution.student if s.solution else s.name): s for s in students}
    stamps |= {_plain(student.name): student for student in students}
    matched: list[tuple[Student, str, Notebook]] = []
    elsewhere, foreign = [], set()
    for place, path in _handed_in(root, scratch):
        namesakes = _named_in(place, students)
        named = next(iter(namesakes), None)
        shown = place.removeprefix("students/")
        shown = shown.removeprefix(f"{named.folder}/") if named else shown
        try:
            if ".ipynb" not in path.name.lower():
                raise WorkbenchError(f"{shown} was not opened; unpack it to have it marked.")
            notebook = read_notebook(path)
        except WorkbenchError as error:
            for each in namesakes:
                each.problems.append(str(error))
            if not named:
                _tell(f"{place}: {error}")
            continue
        stamped = stamps.get(_plain(notebook.student)) if not notebook.is_solution else None
        if not (student := stamped if stamped in namesakes else named or stamped):
            _tell(f"{place} is in no row of key.csv; rename it to be marked.")
        elif objection := _objection(notebook, student, students):
            student.problems.append(f"{shown} {objection}, and does not count.")
            foreign.add(path.parent)
            if stamped and not _objection(notebook, stamped, students):
                elsewhere.append((stamped, place.removeprefix("students/"), notebook))
        else:
            matched.append((student, shown, notebook))
    for path in root.glob("students/[!._]*"):
        if not (_named_in(path.name, students) or path.is_file() or any(path.rglob("*.ipynb*"))):
            _tell(f"{path} is in no row of key.csv, and holds no notebook.")
    owners = Counter(folder for folder, _ in {(n.path.parent, s.folder) for s, _, n in matched})
    for student, shown, notebook in matched:
        # The log beside one student's notebooks is all theirs, saved in a notebook or not.
        if notebook.path.parent not in foreign and owners[notebook.path.parent] == 1:
            both = {
                q: notebook.attempts.get(q, []) + notebook.unsaved.get(q, []) for q in student.key
            }
            notebook = replace(notebook, attempts=both)
        student.work[shown] = notebook
    for student, shown, notebook in elsewhere:
        if not student.finals() and notebook.attempts:
            student.work[shown] = notebook
            student.problems.append(f"{shown} lies under a classmate's name, and was marked.")


def _tell(words: str) -> None:
    print(words, file=sys.stderr)


def _handed_in(root: Path, scratch: Path) -> Iterator[tuple[str, Path]]:
    """Yield where each notebook lies and its file, and any archive that cannot be opened."""
    for number, path in enumerate(sorted(root.rglob("*"))):
        place = path.relative_to(root).as_posix()
        if re.search(r"^(solutions|feedback)/|(^|/)(\.|__MACOSX)", place) or not path.is_file():
            continue
        if path.suffix.lower() == ".zip" and _unpack(path, inside := scratch / str(number)):
            found = _handed_in(inside, scratch / f"{number} inside")
            yield from ((f"{place}/{name}", file) for name, file in found)
        elif path.suffix.lower() in ARCHIVES or ".ipynb" in path.name.lower():
            yield place, path


def _unpack(path: Path, folder: Path) -> bool:
    """Take the notebooks and logs out of an archive, and return whether that could be done."""
    try:
        with zipfile.ZipFile(path) as archive:
            # A site's download may hold each student's own archive, but none goes deeper.
            kinds = r"(?i)\.(ipynb|jsonl)" + (
                "" if folder.parent.name.endswith(" inside") else r"|\.zip$"
            )
            wanted = [member for member in archive.infolist() if re.search(kinds, member.filename)]
            if sum(member.file_size for member in wanted) > 10 * MAX_BYTES:
                return False
            for member in wanted:
                saved = time.mktime((*member.date_time, 0, 0, -1))
                os.utime(archive.extract(member, folder), (saved, saved))
    except (OSError, zipfile.BadZipFile, RuntimeError, zlib.error):
        return False
    return bool(wanted)


def _named_in(place: str, students: list[Student]) -> list[Student]:
    """Return the students whom a path names best: by their folder, their ID, or their name.

    Course sites write a name in either order, and Canvas runs it together with no accents.
    """

    words, parts = set(re.findall(r"[^\W_]+", _plain(place))), place.split("/")
    leading = [_letters(re.split(r"_(?:LATE_)?\d", part)[0]) for part in parts]

    def fit(student: Student) -> tuple[bool, bool, bool, int]:
        name_words = set(re.findall(r"[^\W_]+", _plain(student.folder)))
        spelt = (_letters(student.name) or None) in leading
        numbered = spelt and not words.isdisjoint(student.details.values())
        in_words = not spelt and name_words and name_words <= words
        length = len(student.folder) if in_words else 0
        return _plain(student.folder) in map(_plain, parts), numbered, spelt, length

    best = max(fits := list(map(fit, students)))
    return [s for s, each in zip(students, fits, strict=True) if each == best and any(best)]


@cache
def _letters(name: str) -> str:
    return "".join(sorted(re.findall(r"[^\W\d_]", unicodedata.normalize("NFKD", _plain(name)))))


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


def _final(attempts: list[Attempt], question: Question, right: str) -> Attempt:
    """Return the answer that the student last saw accepted; or else one typed and never run."""

    def rank(attempt: Attempt) -> tuple[Any, ...]:
        readable = question.read(attempt.value) is not None
        agrees = question.matches(attempt.value, right) if question.formula else readable
        return attempt.was_run and agrees, readable, not attempt.was_run, attempt.rank

    return max(attempts, key=rank)


def _warnings(student: Student, finals: Mapping[str, Attempt]) -> list[str]:
    """Say where the marks may not be what the student meant, or earned."""
    warnings, solution = [], student.solution
    if not (student.work or student.problems):
        return ["No folder or notebook of theirs was handed in."]
    if not (finals or student.problems):
        warnings.append("No notebook of theirs has an answer.")
    for name, notebook in student.work.items():
        if _is_unstamped_copy(notebook, solution):
            warnings.append(f"{name} has the solution's answers to the letter.")
        if solution and notebook.given not in (None, solution.given):
            warnings.append(f"{name} has other numbers in `given` than were handed out.")
    overruled = {
        source
        for name, final in finals.items()
        for attempt, source in student.attempts(name).items()
        if source != student.attempts(name)[final] and attempt.value != final.value
    }
    if overruled:
        warnings.append(f"{', '.join(sorted(overruled))} has other answers, which do not count.")
    for name, final in finals.items():
        question, attempts, right = (
            LABS[student.lab].asked[name],
            student.attempts(name),
            student.key[name],
        )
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
