"""The life that any machine has left, learned from others that ran to failure."""

from workbench.methods import Advice, Concern, Indicator, Method
from workbench.methods.change import measure
from workbench.methods.life.model import LifeModel, fit
from workbench.methods.life.runs import AGES, Settings, truth
from workbench.methods.life.verdict import judge
from workbench.verdicts import HEALTHY, MILD, SEVERE

__all__ = ["METHOD", "Settings"]

METHOD = Method(
    name="life",
    fault="an early end to its life",
    concerns={
        "": Concern(
            "The machine is nearing the end of its life",
            {
                HEALTHY: Advice("Keep logging it."),
                MILD: Advice("Plan its overhaul or replacement, within the shortest life stated."),
                SEVERE: Advice("Overhaul or replace it now."),
            },
        ),
    },
    unchecked="It foresees only the kinds of failure that the runs it learned from had.",
    needs="Log its age and the same columns as the runs that failed, from when it was new.",
    settings=Settings,
    measure=measure,
    table_headings=("error", *AGES),
    fit=fit,
    estimator=LifeModel,
    judge=judge,
    truth=truth,
    learns_from="readings",
    recipes=("recommended", "baseline"),
    contenders={"recommended": {}, "age alone": {"recipe": "baseline"}},
    folds=5,
    indicators=(
        Indicator(
            figure="left",
            name="life left",
            label="Life left",
            text="{:.3g}",
            reading="true_left",
            interval=("left_low", "left_high"),
            rises=False,
        ),
    ),
    figures="workbench.plots.life",
)
