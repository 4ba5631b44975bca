import json
import os
import re
import shutil
import subprocess
import sys
import time

import nbformat
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.classroom import mark_class, new_class
from workbench.classroom._answers import STAMP
from workbench.classroom._labs import LABS, response
from workbench.cli import main
from workbench.methods import get_method
from workbench.report.kernel import execute, kernel

ROSTER = "Lab group 3\n\nID;Student\n1;Student A\n2;=Ünal/../B\n\n"
FOLDERS = ["Student A", "Ünal_.._B"]


def make(folder, method, roster=ROSTER, seed=7):
    folder.mkdir(exist_ok=True)
    (folder / "roster.csv").write_text(roster, encoding="utf-8")
    new_class(method, folder / "roster.csv", folder / "class", seed=seed)
    return folder / "class"


def key_of(folder, name):
    key = pd.read_csv(folder / "key.csv")
    return dict(key.loc[key["folder"] == name, ["question", "answer"]].to_numpy())


def answer(folder, name, *, right=9, wrong=0, as_file="lab.ipynb"):
    """Save a copy of a student's notebook with so many answers typed in, and never run."""
    own, key = folder / "students" / name, key_of(folder, name)
    text = re.sub(r"(answer\(\w+=).*?\)", r"\1None)", (own / "lab.ipynb").read_text("utf-8"))
    for number, (question, value) in enumerate(list(key.items())[: right + wrong]):
        if number >= right:
            value = "999" if value[0].isdigit() else "mild" if value == "severe" else "severe"
        text = text.replace(f"({question}=None)", f"({question}= '{value}')")
    (own / as_file).parent.mkdir(exist_ok=True)
    (own / as_file).write_text(text, "utf-8")


@pytest.fixture(scope="module")
def handed_out(tmp_path_factory):
    return make(tmp_path_factory.mktemp("rotor"), "rotor-bars", "student\nAnn\nAnn Lee\n")


@pytest.fixture(params=["stamped", "as version 0.1 made it"])
def rotor(request, handed_out, tmp_path):
    folder = shutil.copytree(handed_out, tmp_path / "class")
    for path in folder.rglob("*.ipynb") if request.param != "stamped" else ():
        notebook = nbformat.read(path, as_version=4)
        del notebook.metadata[STAMP]
        nbformat.write(notebook, path)
    return folder


def ann(folder):
    row = mark_class(folder).iloc[0]
    return row["marks"], row["marked"], row["problem"]


@pytest.fixture(scope="module", params=list(LABS))
def lab(request, tmp_path_factory):
    return request.param, make(tmp_path_factory.mktemp("lab"), request.param)


def test_an_untouched_notebook_earns_nothing_and_the_solutions_answers_everything(
    lab, tmp_path, monkeypatch
):
    folder = shutil.copytree(lab[1], tmp_path / "class")
    assert list(mark_class(folder)["marks"]) == [0, 0]
    own = folder / "students" / FOLDERS[0]
    before = sorted(own.iterdir())
    monkeypatch.chdir(folder / "solutions")
    with kernel() as manager:
        solved = execute(folder / "solutions" / f"{FOLDERS[0]}.ipynb", {}, manager)
    assert ": not yet" not in str([cell.get("outputs") for cell in solved.cells])
    assert sorted(own.iterdir()) == before
    del solved.metadata[STAMP]
    for cell in solved.cells:
        cell.source = ""  # only what the run recorded is left, as for a computed answer
    nbformat.write(solved, own / "lab.ipynb")
    answer(folder, FOLDERS[1])
    marks = mark_class(folder)
    assert list(marks["marks"]) == list(marks["out_of"]) == [len(LABS[lab[0]].asked)] * 2
    assert list(marks["problem"]) == ["", ""]
    assert pd.read_csv(folder / "marks.csv")["student"][1] == "'=Ünal/../B"


def test_the_recordings_lead_to_the_key(lab):
    method, folder = lab
    chosen = get_method(method)
    model = wb.fit(method, chosen.example(0)) if chosen.needs_model else None
    for row in pd.read_csv(folder / "key.csv").dropna(subset="file").itertuples():
        diagnosis = wb.diagnose(method, folder / "students" / row.folder / row.file, model=model)
        assert next(diagnosis.by_file())["verdict"] == row.answer


def test_a_folder_gives_nothing_away(lab):
    first, second = (lab[1] / "students" / name for name in FOLDERS)
    assert sorted(p.name for p in first.iterdir()) == sorted(p.name for p in second.iterdir())
    for file in first.glob("*.csv"):
        assert not any(word in file.read_text("utf-8") for word in ("healthy", "mild", "severe"))
        assert file.read_bytes() != (second / file.name).read_bytes()
    cells = [json.loads((own / "lab.ipynb").read_bytes())["cells"] for own in (first, second)]
    assert [a["metadata"] for a, b in zip(*cells, strict=True) if a != b] == [{"tags": ["given"]}]


def test_a_seed_repeats_whatever_else_the_roster_holds(tmp_path):
    def recording(name, **options):
        folder = make(tmp_path / name, "rotor-bars", **options)
        return (folder / "students/Student A/machine_1.csv").read_bytes()

    first = recording("first")
    assert recording("again", roster="student\nStudent C\nStudent A\n") == first
    assert recording("other", seed=8) != first


def test_bad_submissions_are_listed_and_no_code_is_run(tmp_path, capsys):
    folder = make(tmp_path, "rotor-bars", "student\nabsent\nmangled\nodd\ncoder\n")
    shutil.rmtree(folder / "students/absent")
    (folder / "students/mangled/lab.ipynb").write_text('{"cells": [{"cell_ty')
    (folder / "students/odd/lab.ipynb").write_text('{"cells": [7]}')
    trap = key_of(folder, "coder")["short_record"].capitalize()
    code = f"answer(slip=open({str(tmp_path / 'ran')!r}, 'w'))\nanswer(short_record={trap!r})\n("
    notebook = {"cells": [{"cell_type": "code", "source": code}]}
    (folder / "students/coder/lab.ipynb").write_text(json.dumps(notebook))
    assert main(["class", "mark", str(folder)]) == 0
    marks = pd.read_csv(folder / "marks.csv")
    assert list(marks["marks"]) == [0, 0, 0, 1]
    assert list(marks["problem"].notna()) == [True, True, True, True]
    assert "absent: 0 of 9. No folder" in capsys.readouterr().out
    assert not (tmp_path / "ran").exists()


def test_work_counts_however_it_is_handed_in(tmp_path, capsys):
    folder = make(tmp_path, "rotor-bars", "student\nZoë\n")
    key = pd.read_csv(folder / "key.csv").set_index("question")["answer"]
    own = (folder / "students/Zoë").rename(folder / "students/zoe\u0308")
    comma = key["lower_sideband_hz"].replace(".", ",")
    cell = {
        "cell_type": "code",
        "source": f"answer(slip=4)\nanswer(slip=a / b)  # again\nanswer(lower_sideband_hz={comma})",
        "outputs": [{"metadata": {"workbench_answers": {"slip": v}}} for v in ("4", key["slip"])],
    }
    (own / "done").mkdir()
    (own / "done/lab.ipynb.json").write_text(json.dumps({"cells": [cell]}))
    (folder / "students/stranger").mkdir()
    assert list(mark_class(folder)["marks"]) == [2]
    assert "stranger" in capsys.readouterr().err


def test_work_is_never_overwritten_and_names_never_clash(tmp_path):
    with pytest.raises(wb.WorkbenchError, match="share a folder"):
        make(tmp_path, "rotor-bars", "student\nStudent A\nstudent a\n")
    make(tmp_path, "rotor-bars")
    with pytest.raises(wb.WorkbenchError, match="already holds a class"):
        make(tmp_path, "rotor-bars")


def test_the_questions_agree_with_a_worked_example():
    motor = {"supply_hz": 50, "poles": 4, "speed_rpm": 1440, "longer": 10}
    worked = {"slip": "4 %", "lower_sideband_hz": "46,0", "seconds_needed": 2, "floor_drop_db": 10}
    asked = LABS["rotor-bars"].asked
    assert {response(asked[name], value, motor) for name, value in worked.items()} == {
        "that agrees."
    }
    assert response(asked["slip"], 4, motor).startswith("not yet")


@given(st.sampled_from(["healthy", "mild", "severe", "cannot tell"]))
def test_a_self_check_treats_every_verdict_alike(verdict):
    question = LABS["rotor-bars"].asked["short_record"]
    assert response(question, verdict, {}) == response(question, "mild", {})


def test_a_solution_never_counts(rotor):
    answer(rotor, "Ann", right=2)
    shutil.copy(rotor / "solutions/Ann.ipynb", rotor / "students/Ann")
    assert ann(rotor) == (2, "lab.ipynb", "Ann.ipynb is a solution, and does not count.")


@pytest.mark.parametrize("name", ["old/lab.ipynb", "lab-Copy1.ipynb"])
def test_of_answers_that_were_never_run_those_saved_clearly_later_count(rotor, name):
    answer(rotor, "Ann", right=8)
    answer(rotor, "Ann", right=4, wrong=5, as_file=name)
    assert ann(rotor) == (
        8,
        f"lab.ipynb, {name}" if "/" in name else f"{name}, lab.ipynb",
        f"{name} has other answers, which do not count.",
    )
    os.utime(rotor / "students/Ann/lab.ipynb", (0, time.time() - 3600))
    marks, marked, problem = ann(rotor)
    assert (marks, marked, "was also answered right" in problem) == (4, name, True)


def test_work_that_went_on_in_a_copy_is_marked_there(rotor):
    answer(rotor, "Ann", right=6)
    answer(rotor, "Ann", as_file="final.ipynb")
    assert ann(rotor) == (9, "final.ipynb", "")
    assert "Marked from final.ipynb" in (rotor / "feedback/Ann.txt").read_text()


def test_a_classmates_notebook_and_another_labs_do_not_count(rotor):
    answer(rotor, "Ann Lee")
    text = (rotor / "students/Ann Lee/lab.ipynb").read_text("utf-8")
    (rotor / "students/Ann/hers.ipynb").write_text(text, "utf-8")
    (rotor / "students/Ann/last.ipynb").write_text(text.replace("rotor-bars", "tool-wear"), "utf-8")
    marks, marked, problem = ann(rotor)
    assert (marks, marked) == (0, "")
    assert re.search("hers.ipynb .* to Ann Lee.* last.ipynb is from the tool-wear lab", problem)


@pytest.mark.parametrize(
    "place",
    [
        "students/Ann (1)/lab.ipynb",
        "students/Lee_Ann.zip",
        "students/Ann_4711_assignsubmission_file_/lab.ipynb",
        "submissions/xann_12_345_lab-1.ipynb",
        "download.zip",
    ],
)
def test_work_is_matched_by_its_stamp_wherever_it_lies(handed_out, tmp_path, place):
    folder = shutil.copytree(handed_out, tmp_path / "class")
    answer(folder, "Ann")
    work = (folder / "students/Ann").rename(tmp_path / "work")
    if place.endswith(".zip"):
        shutil.make_archive(str(folder / place[:-4]), "zip", work)
    else:
        (folder / place).parent.mkdir()
        shutil.copy(work / "lab.ipynb", folder / place)
    assert list(mark_class(folder)["marks"]) == [9, 0]


def test_a_classmates_copy_under_a_course_sites_name_changes_no_mark(handed_out, tmp_path):
    folder = shutil.copytree(handed_out, tmp_path / "class")
    answer(folder, "Ann", as_file="../leeann_12_346_lab.ipynb")
    answer(folder, "Ann", right=0, wrong=9)
    marks = mark_class(folder)
    assert list(marks["marks"]) == [0, 0]
    assert "was handed to Ann" in marks["problem"][1]


def test_an_archive_that_does_not_open_is_mentioned(rotor):
    (rotor / "students/Ann Lee (2).zip").touch()
    first, second = mark_class(rotor)["problem"]
    assert "Ann Lee (2).zip was not opened" in second and "Lee" not in first


def test_answers_accepted_after_the_last_save_count(rotor):
    answer(rotor, "Ann", right=0, wrong=9)
    lines = [
        json.dumps({"question": q, "value": a, "time": time.time(), "code": f"answer({q}={a!r})"})
        for q, a in key_of(rotor, "Ann").items()
    ]
    (rotor / "students/Ann/answers.jsonl").write_text("\n".join(lines))
    assert ann(rotor) == (9, "lab.ipynb", "")


def test_a_course_sites_roster_gives_each_student_once(tmp_path):
    roster = "Names,SIS ID,Lab\n    Points Possible,,9\nAnn Lee,11,\nAnn Lee,12,\n,13,\n"
    made = make(tmp_path, "rotor-bars", roster)
    assert list(mark_class(made)["student"]) == ["Ann Lee (11)", "Ann Lee (12)", "13"]


def test_the_answer_last_seen_accepted_is_marked_even_with_the_outputs_cleared(
    handed_out, tmp_path, monkeypatch
):
    folder = shutil.copytree(handed_out, tmp_path / "class")
    key, path = key_of(folder, "Ann"), folder / "students/Ann/lab.ipynb"
    other = "mild" if key["machine_1"] == "severe" else "severe"
    notebook = nbformat.read(path, as_version=4)
    start = (
        "from workbench.classroom import answer_sheet\nanswer = answer_sheet('rotor-bars', given)"
    )
    as_run = [
        start,
        f"answer(machine_1={other!r})",
        f"verdict = {key['machine_1']!r}\nanswer(machine_1=verdict)",
        "n = given['speed_rpm']\nanswer(slip=(1500 - n) / 1500)",
        "answer(slip=0.5)",
    ]
    notebook.cells[2:] = map(nbformat.v4.new_code_cell, as_run)
    nbformat.write(notebook, path)
    monkeypatch.chdir(path.parent)
    with kernel() as manager:
        notebook = execute(path, {}, manager)
    assert f"takes the place of {other!r}" in str(notebook.cells[-3].outputs)
    notebook.cells.append(notebook.cells.pop(-4))  # the first guess was in a cell lower down

    def marks():
        nbformat.write(notebook, path)
        return ann(folder)

    assert marks() == (2, "lab.ipynb", "")
    log = path.with_name("answers.jsonl").rename(tmp_path / "log")
    assert marks() == (2, "lab.ipynb", "")
    for cell in notebook.cells[1:]:
        cell.outputs, cell.execution_count = [], None
    assert marks()[0] == 0 and "slip has no value" in marks()[2]
    log.rename(path.with_name("answers.jsonl"))
    notebook.cells[-3].source += "  # a later note"
    assert marks() == (2, "lab.ipynb", "")


def test_a_key_that_no_answer_could_match_is_refused(rotor):
    key = pd.read_csv(rotor / "key.csv")
    key.loc[5, "answer"] = "sever"
    key.to_csv(rotor / "key.csv", index=False)
    with pytest.raises(wb.WorkbenchError, match="'sever' in row 7; give one of 'healthy'"):
        mark_class(rotor)


@pytest.mark.parametrize(
    ("roster", "name", "folder", "kept"),
    [
        ("Name,ID,Marks\nCON,007,3", "CON", "CON_", {"ID": "007", "roster Marks": "3"}),
        ("Student ID;Student Name\n01;Aux. B", "Aux. B", "Aux_. B", {"Student ID": "01"}),
        ("Last Name,First Name\nLee,Conn", "Conn Lee", "Conn Lee", {"Last Name": "Lee"}),
        ("Name,Surname\nAnn,Lee", "Ann Lee", "Ann Lee", {"Name": "Ann"}),
    ],
)
def test_a_roster_is_read_as_it_comes_and_its_columns_reach_the_marks(
    tmp_path, roster, name, folder, kept
):
    made = make(tmp_path, "rotor-bars", roster)
    assert [path.name for path in made.glob("students/*")] == [folder]
    mark_class(made)
    (row,) = pd.read_csv(made / "marks.csv", dtype=str).to_dict("records")
    assert row["student"] == name and kept.items() <= row.items()


def test_a_rosters_encoding_can_be_named(tmp_path, capsys):
    (tmp_path / "roster.csv").write_text("Name\nMałgorzata\n", "cp1250")
    words = ["class", "new", "rotor-bars", f"--roster={tmp_path / 'roster.csv'}", "--seed=1"]
    assert main([*words, f"--out={tmp_path}", "--encoding=polish"]) == 1
    assert "polish" in capsys.readouterr().err
    assert main([*words, f"--out={tmp_path}", "--encoding=cp1250"]) == 0
    assert [path.name for path in tmp_path.glob("students/*")] == ["Małgorzata"]


def test_class_new_runs_again_after_it_was_killed(tmp_path):
    (tmp_path / "long.csv").write_text("student\n" + "".join(f"S{n}\n" for n in range(500)))
    words = ["class", "new", "rotor-bars", "--roster=long.csv", "--seed=1", "--out=class"]
    with subprocess.Popen([sys.executable, "-m", "workbench", *words], cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.rglob("machine_1.csv")):
            time.sleep(0.05)
        process.kill()
    with pytest.raises(wb.WorkbenchError, match="again if it was stopped"):
        mark_class(tmp_path / "class")
    folder = make(tmp_path, "rotor-bars")
    assert sorted(path.name for path in folder.iterdir()) == ["key.csv", "solutions", "students"]
    key = (folder / "key.csv").read_bytes()
    (folder / "key.csv").unlink()
    assert (make(tmp_path, "rotor-bars") / "key.csv").read_bytes() == key
    answer(folder, FOLDERS[0])
    (folder / "key.csv").unlink()
    with pytest.raises(wb.WorkbenchError, match="already holds a class with another"):
        make(tmp_path, "rotor-bars")


@pytest.mark.slow
@pytest.mark.parametrize("method", LABS)
def test_a_class_meets_every_answer_to_its_trap(tmp_path, method):
    folder = make(tmp_path, method, "student\n" + "".join(f"S{n}\n" for n in range(12)))
    key = pd.read_csv(folder / "key.csv")
    found = key.loc[key["question"] == LABS[method].trap, "answer"]
    assert set(found) == set(LABS[method].trap_cases)


def test_marking_again_keeps_what_the_instructor_edited(tmp_path):
    folder = make(tmp_path, "rotor-bars")
    mark_class(folder)
    edited = [folder / "marks.csv", folder / "feedback" / f"{FOLDERS[0]}.txt"]
    for path in edited:
        path.write_text("One more mark for the argument.")
    mark_class(folder)
    assert {path.read_text() for path in edited} == {"One more mark for the argument."}
    assert list(pd.read_csv(folder / "marks.new.csv")["marks"]) == [0, 0]
