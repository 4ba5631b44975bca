"""Whether any machine has changed since it was healthy."""

from workbench.methods import Advice, Concern, Indicator, Method
from workbench.methods.change.features import Settings, measure
from workbench.methods.change.model import ChangeModel, fit
from workbench.methods.change.verdict import judge
from workbench.verdicts import HEALTHY, MILD

__all__ = ["METHOD", "Settings", "measure"]

METHOD = Method(
    name="change",
    fault="change",
    concerns={
        "": Concern(
            "The machine has changed since it was healthy",
            {
                HEALTHY: Advice("", 90),
                MILD: Advice("Find out what changed: the machine, its duty or a sensor.", 7),
            },
        ),
    },
    unchecked="It names no fault, and does not see one that was there when it learned the machine.",
    needs="Record the same sensors as when it was healthy, at a like speed and load.",
    settings=Settings,
    feature_settings=("window",),
    measure=measure,
    table_headings=("error", "label", "group", "machine", "date", "datetime"),
    fit=fit,
    estimator=ChangeModel,
    judge=judge,
    learns_from="healthy",
    recipes=("recommended", "paper"),
    contenders={"paper": {"recipe": "paper"}, "recommended": {}},
    indicators=(
        Indicator(
            figure="change",
            name="change",
            label="Change",
            text="{:.1f} times its alarm level",
            edge_figures=("changed_from",),
        ),
    ),
    figures="workbench.plots.change",
    simulator="bearing",
)
