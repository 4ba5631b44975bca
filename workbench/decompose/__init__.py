"""Empirical mode decomposition, its ensembles and Hilbert spectrum, VMD, and JADE."""

from workbench.decompose._empirical import Modes, ceemdan, eemd, emd, jeemd
from workbench.decompose._hilbert import Hilbert
from workbench.decompose._jade import Separation, jade
from workbench.decompose._variational import vmd

__all__ = ["Hilbert", "Modes", "Separation", "ceemdan", "eemd", "emd", "jade", "jeemd", "vmd"]
