"""Damaged rolling bearings, from the envelope spectrum of their vibration."""

from workbench.methods import Advice, Concern, Indicator, Method
from workbench.methods.bearings.features import NUMBERS, WORDS, unit_of
from workbench.methods.bearings.model import BearingModel, fit, judge, measure, upgrade
from workbench.methods.bearings.settings import FEATURE_SETTINGS, Orders, Settings, fault_orders
from workbench.simulate.bearing import ORDERS
from workbench.verdicts import HEALTHY, MILD, SEVERE

__all__ = ["METHOD", "Orders", "Settings", "fault_orders"]

METHOD = Method(
    name="bearings",
    fault="bearing damage",
    concerns={
        "": Concern(
            "The bearing is likely to be damaged",
            {
                HEALTHY: Advice("", 90),
                MILD: Advice("Check the bearing's lubrication, and have a spare at hand.", 14),
                SEVERE: Advice("Change the bearing at the next chance.", 3),
            },
        ),
        "vibration": Concern(
            "The machine vibrates too hard",
            {
                MILD: Advice("Plan to check the balance, the alignment and the fastenings.", 14),
                SEVERE: Advice(
                    "Vibration this strong does damage, so check the balance, the alignment and "
                    "the fastenings now.",
                    3,
                ),
            },
            figure="velocity",
        ),
        "changed": Concern(
            "The machine vibrates more than when it was healthy",
            {
                MILD: Advice("Look for the cause in the lubrication, mounting and load.", 14),
                SEVERE: Advice("Inspect the machine and the sensor now.", 3),
            },
        ),
    },
    unchecked="A small pit on a ball often leaves no line, and can be missed. The vibration is "
    "rated, but its causes, such as unbalance, misalignment and worn gears, are not told apart.",
    needs=(
        "Record the acceleration of the bearing's housing for 100 revolutions at 10 kHz or more, "
        "and give the shaft's speed or a tachometer, and the bearing's orders if you know them."
    ),
    settings=Settings,
    feature_settings=FEATURE_SETTINGS,
    measure=measure,
    columns=(*NUMBERS, *WORDS),
    unit_of=unit_of,
    fit=fit,
    estimator=BearingModel,
    judge=judge,
    upgrade=upgrade,
    indicators=(
        Indicator(
            figure="depth",
            name="depth",
            label="Depth of impacts",
            text="{:.2f}",
            edges=("alarm_depth",),
            step=2.0,  # to about the most that five harmonics reach
        ),
        Indicator(
            figure="velocity",
            name="velocity",
            label="Velocity (mm/s)",
            text="{:.1f} mm/s",
            edge_figures=("zone_c_from", "zone_d_from"),
            limits=("ISO zone C", "ISO zone D"),
            comparable=("shaft_rpm",),
            stopped_below=0.02,
        ),
        Indicator(
            figure="acceleration",
            name="acceleration",
            label="Times the first level",
            text="{:.1f} times its first level",
            limits=("twice its first level", "four times its first level"),
            comparable=("shaft_rpm", "zone_c_from"),  # the second is there if the unit is known
            stopped_below=0.01,
        ),
    ),
    figures="workbench.plots.bearings",
    simulator="bearing",
    notebook="05_bearings.ipynb",
    demo_settings=ORDERS,
    model_optional=True,
)
