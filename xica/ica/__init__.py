"""Independent component analysis on stacks of problems."""

from .api import auxica, fastica, natural_gradient
from .contrasts import Contrast
from .report import ConvergenceWarning, IdentifiabilityWarning, OutlierWarning, RankWarning
from .result import ICAResult, load
from .stability import Stability, stability

__all__ = [
    "Contrast",
    "ConvergenceWarning",
    "ICAResult",
    "IdentifiabilityWarning",
    "OutlierWarning",
    "RankWarning",
    "Stability",
    "auxica",
    "fastica",
    "load",
    "natural_gradient",
    "stability",
]
