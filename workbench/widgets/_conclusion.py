"""A notebook's verdict, which a report opens with, and the sections that a report leaves out."""

import json
from collections.abc import Sequence
from typing import Any

from IPython.display import display

from workbench.diagnosis import Diagnosis
from workbench.evaluation import Evaluation
from workbench.io.dataset import Dataset
from workbench.pages import render
from workbench.plots.frontend import headless
from workbench.plots.html import as_html
from workbench.verdicts import WORST_FIRST, with_findings
from workbench.widgets._output import in_the_notebooks_words, show
from workbench.widgets._stale import provenance
from workbench.widgets._state import state


def conclude(
    headline: str,
    *,
    verdict: str | None = None,
    notes: Sequence[str] = (),
    dataset: Dataset | None = None,
    diagnosis: Diagnosis | None = None,
    evaluation: Evaluation | None = None,
    published: str = "",
    figure: Any = None,
) -> None:
    """Show a notebook's result, and hand it to the JSON of its report.

    Parameters
    ----------
    headline, notes
        The main sentence, and those that qualify it.
    verdict
        The grade that the headline speaks of, if it speaks of one.
    dataset
        Says where the data came from.
    diagnosis
        Gives each file's verdict.
    evaluation, published
        The scores, and a sentence on the paper's own.
    figure
        The key figure, which is shown below.
    """
    if not headless():
        moved = {
            k: v for k, v in state().parameters.items() if state().is_chosen(k) and k != "data"
        }
        said = ", ".join(f"{name} = {value!r}" for name, value in moved.items())
        notes = [*notes, f"Set by a control: {said}."] if moved else notes
    files = diagnosis.by_file() if diagnosis else ()
    result: dict[str, Any] = {
        "verdict": verdict,
        "headline": headline,
        "notes": list(notes),
        "data": "" if dataset is None else "simulated" if dataset.simulated else dataset.origin,
        "verdicts": [
            {"file": row["file"], "verdict": row["verdict"]}
            | {"reason": with_findings(row["reason"], row["findings"])}
            for row in files
        ],
        "scores": json.loads(evaluation.scores.to_json(orient="index")) if evaluation else {},
        "published": published,
        "chance": evaluation.chance if evaluation and "right" in evaluation.predictions else None,
    }
    worst_first = sorted(result["verdicts"], key=lambda row: WORST_FIRST.index(row["verdict"]))
    html = render("conclusion", **result, worst_first=worst_first)
    if headless():
        display({"text/html": html}, metadata={"workbench": result}, raw=True)
    else:
        provenance().mark_cell()
        display({"text/html": in_the_notebooks_words(html)}, raw=True)
    show(figure)


def leave_out(tag: str, reason: str) -> None:
    """Say why the user's data cannot serve the cells with this tag.

    A report runs none of those cells, and gives the reason in their place. A notebook goes on
    with simulated data, and this says so.
    """
    text = f"{reason} The cells of this section use simulated data instead."
    omission = {"tag": tag, "html": as_html(f"{reason} This section is left out.")}
    html = f'<div class="alert alert-warning">{as_html(text)}</div>'
    display({"text/html": html}, metadata={"workbench_leave_out": omission}, raw=True)
