"""Results in words, for the top of a notebook's report. They hold for any method."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from workbench.diagnosis import Diagnosis
from workbench.errors import counted, joined
from workbench.evaluation import Evaluation
from workbench.io.dataset import Dataset
from workbench.methods import get_method
from workbench.pipeline import settings_for
from workbench.verdicts import CANNOT_TELL, ERROR, FAULTS, HEALTHY, with_findings, worst, worst_of

__all__ = ["headline", "percent", "study_summary", "summary"]


def summary(
    method: str,
    dataset: Dataset,
    diagnosis: Diagnosis,
    evaluation: Evaluation,
    *notes: str,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Return the arguments of `widgets.conclude` for a method's notebook.

    The user's data is headlined by its verdicts, and simulated data by its scores. `notes` are
    the notebook's own, of which empty ones are dropped. Any of the `settings` that is not the
    default is stated.
    """
    verdict, words = headline(method, diagnosis)
    said = [*_score_notes(method, evaluation), *notes]
    defaults = settings_for(method)
    if unusual := [f"{k} = {v!r}" for k, v in (settings or {}).items() if v != defaults[k]]:
        said.append(f"Settings that are not the defaults: {', '.join(unusual)}.")
    if dataset.simulated:
        if said and len(evaluation.predictions):
            words = said.pop(0)
        said.append(
            "The machine is simulated. The scores compare the recipes, and promise nothing for a "
            "real one."
        )
    return {
        "headline": words,
        "verdict": None if dataset.simulated else verdict,
        "notes": list(filter(None, said)),
        "dataset": dataset,
        "diagnosis": diagnosis,
        "evaluation": evaluation,
        "published": get_method(method).published,
    }


def study_summary(dataset: Dataset, evaluation: Evaluation) -> dict[str, Any]:
    """Return the arguments of `widgets.conclude` for scikit-learn estimators."""
    scores = evaluation.scores
    fair = scores[scores["split"] == evaluation.split].drop("dummy")
    numeric = "accuracy" not in scores

    def best_of(rows: pd.DataFrame) -> str:
        return rows["error"].idxmin() if numeric else rows["accuracy"].idxmax()

    def score(name: str) -> str:
        if numeric:
            return f"a mean error of {scores.loc[name, 'error']:.3g}"
        return percent(scores.loc[name, "accuracy"])

    best = best_of(fair)
    words = f"On held-out data, {best} scores {score(best)}, and a dummy {score('dummy')}."
    notes = []
    if evaluation.splits:
        flattered = best_of(scores.loc[list(evaluation.splits)])
        name, _, how = flattered.rpartition(", ")
        notes.append(
            f"A kinder split says nothing of a new machine. With {how}, {name} scores "
            f"{score(flattered)}, where it fairly scores {score(name)}."
        )
    if not evaluation.beats(best, "dummy"):
        notes.insert(0, f"Over the folds, {best} does not clearly beat the dummy.")
    if len(fair) > 1:
        notes.append("The best of several models is a little flattered by being chosen.")
    return {"headline": words, "notes": notes, "dataset": dataset, "evaluation": evaluation}


def headline(method: str, diagnosis: Diagnosis) -> tuple[str, str]:
    """Return the worst verdict or finding of any file, and a sentence on all the files."""
    files = list(diagnosis.by_file())
    counts = Counter(entry["verdict"] for entry in files)
    findings = [found for entry in files for found in entry["findings"]]
    grade = worst_of(worst(counts), findings)
    if len(files) == 1:
        return grade, with_findings(files[0]["reason"], findings)
    words = {HEALTHY: "cleared", CANNOT_TELL: "left undecided", ERROR: "unreadable"}
    rest = [f"{counts[verdict]} {word}" for verdict, word in words.items() if verdict in counts]
    faulty = [f"{counts[verdict]} {verdict}" for verdict in reversed(FAULTS) if verdict in counts]
    found = f"Signs of {get_method(method).fault} show in "
    found += f"{sum(counts[grade] for grade in FAULTS) or 'none'} of {len(files)} recordings"
    if faulty:
        found += f" ({', '.join(faulty)})"
    sentences = [f"{found}, with {joined(rest)}." if rest else f"{found}."]
    for name, count in Counter(each["finding"] for each in findings).items():
        concern = get_method(method).concern(name)
        sentences.append(f"{concern.headline} in {counted(count, 'recording')}.")
    return grade, " ".join(sentences)


def percent(share: float) -> str:
    """Write a share in per cent, to a tenth."""
    return f"{round(share * 100, 1):g} %"


def _score_notes(method: str, evaluation: Evaluation) -> list[str]:
    """Say how the default did on the rows whose truth is known, and what undercuts that."""
    scores = evaluation.scores.dropna(subset="accuracy")
    if scores.empty:
        return []
    name = "recommended" if "recommended" in scores.index else scores.index[0]
    score, rows = scores.loc[name], evaluation.of(name).dropna(subset="truth")
    notes = [
        f"The {name} recipe grades {percent(score['accuracy'])} of {len(rows)} test rows rightly, "
        f"where always naming the commonest grade would give {percent(evaluation.chance)}."
    ]
    faulty = rows["truth"] != HEALTHY
    if faulty.any():
        notes.append(
            f"It calls {(rows['predicted'][faulty] == HEALTHY).sum()} of the {faulty.sum()} faulty "
            f"rows healthy, and raises an alarm on {rows['predicted'][~faulty].isin(FAULTS).sum()} "
            f"of the {(~faulty).sum()} healthy ones."
        )
    else:
        notes.append("No row is labelled as a fault, so the scores say nothing of misses.")
    if len(withheld := rows.loc[rows["predicted"] == CANNOT_TELL, "reason"]):
        notes.append(
            f"It cannot tell for {len(withheld)}, which count as wrong. "
            f"The commonest reason: {withheld.mode()[0]}"
        )
    if pd.notna(score.get("coverage")):
        notes.append(
            f"{get_method(method).indicator.label} is off by {score['error']:.3f} on average, and "
            f"the interval holds {percent(score['coverage'])} of the readings."
        )
    compared = name != "baseline" and "baseline" in scores.index
    if compared and not evaluation.beats(name, "baseline"):
        notes.append("On this data it does not clearly beat the baseline.")
    return notes
