"""What a notebook shows: figures, controls around them, a data picker and the verdict."""

from workbench.widgets._conclusion import conclude, leave_out
from workbench.widgets._controls import choice, explore, field, show_command, slider
from workbench.widgets._output import show
from workbench.widgets._picker import Picker

__all__ = [
    "Picker",
    "choice",
    "conclude",
    "explore",
    "field",
    "leave_out",
    "show",
    "show_command",
    "slider",
]
