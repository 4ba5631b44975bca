"""Tool wear from J-EEMD features, after Chen, Fu and Li (2013), extended to millimetres."""

from workbench.methods import Advice, Concern, Indicator, Method
from workbench.methods.tool_wear._monitor import Monitor
from workbench.methods.tool_wear.features import measure, unit_of
from workbench.methods.tool_wear.model import RECIPES, WearModel, fit, upgrade
from workbench.methods.tool_wear.settings import Settings
from workbench.methods.tool_wear.verdict import judge
from workbench.verdicts import HEALTHY, MILD, SEVERE

__all__ = ["METHOD", "Monitor", "Settings"]

METHOD = Method(
    name="tool-wear",
    fault="a worn tool",
    concerns={
        "": Concern(
            "The tool is probably worn",
            {
                HEALTHY: Advice("Go on cutting, and record the next cuts."),
                MILD: Advice("Have a new edge ready, check the finish, and record every cut."),
                SEVERE: Advice("Change the edge before the next part, and check the last parts."),
            },
        ),
    },
    unchecked="It does not cover crater wear, built-up edge, the holder or the spindle.",
    needs=(
        "Record vibration, acoustic emission, force or spindle current during each cut from the "
        "tool's first, for at least 2,048 samples of steady cutting, at the rate the model was "
        "fitted on."
    ),
    settings=Settings,
    feature_settings=("noise", "trials", "windows"),
    measure=measure,
    unit_of=unit_of,
    fit=fit,
    estimator=WearModel,
    upgrade=upgrade,
    judge=judge,
    indicators=(
        Indicator(
            figure="wear_mm",
            name="flank wear",
            label="Flank wear (mm)",
            text="{:.3f} mm",
            edges=("mild_mm", "severe_mm"),
            reading="wear",
            interval=("wear_low_mm", "wear_high_mm"),
        ),
    ),
    figures="workbench.plots.tool_wear",
    simulator="turning",
    notebook="03_tool_wear.ipynb",
    learns_from="readings",
    recipes=tuple(RECIPES),
    contenders={name: {"recipe": name} for name in ("paper", "recommended", "baseline")},
    consumable=True,
    folds=16,
    published="The paper shows features for three wear states, and gives no accuracy.",
)
