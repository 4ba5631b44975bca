"""Damaged rolling bearings, from the envelope spectrum of their vibration."""

from workbench.methods import Indicator, Method
from workbench.methods.bearings.features import measure, unit_of
from workbench.methods.bearings.model import BearingModel, fit, judge
from workbench.methods.bearings.settings import Orders, Settings, fault_orders
from workbench.simulate.bearing import ORDERS

__all__ = ["METHOD", "Orders", "Settings", "fault_orders"]

METHOD = Method(
    name="bearings",
    fault="bearing damage",
    finding="The bearing is likely to be damaged",
    advice={
        "healthy": "Nothing needs doing. Measure again in one to three months, at the same point.",
        "mild": "Check the lubrication and have a spare at hand. Measure again within two weeks, "
        "and plan to change the bearing if the lines or the velocity rise.",
        "severe": "Change the bearing at the next chance. Until then, measure it every few days.",
    },
    unchecked="A small pit on a ball often leaves no line, and can be missed. Unbalance, "
    "alignment, looseness, gears, lubrication and the motor were not judged.",
    needs=(
        "Record the acceleration of the bearing's housing for 100 revolutions at 10 kHz or more, "
        "at a steady speed, and give that speed and the bearing's orders or geometry."
    ),
    settings=Settings,
    measure=measure,
    unit_of=unit_of,
    fit=fit,
    estimator=BearingModel,
    judge=judge,
    indicator=Indicator(
        figure="defect_db",
        label="Defect lines over the noise (dB)",
        text="{:.0f} dB",
        edges=("alarm_db",),
        step=20.0,  # tenfold lines
    ),
    simulator="bearing",
    notebook="05_bearings.ipynb",
    demo_settings=ORDERS,
    needs_model=False,
)
