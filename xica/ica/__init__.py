"""Independent component analysis on stacks of problems."""

from .api import auxica, fastica, natural_gradient
from .contrasts import Contrast
from .report import ConvergenceWarning, IdentifiabilityWarning, OutlierWarning, RankWarning
from .result import ICAResult

__all__ = [
    "Contrast",
    "ConvergenceWarning",
    "ICAResult", "IdentifiabilityWarning", "OutlierWarning",
    "RankWarning",
    "auxica",
    "fastica",
    "natural_gradient",
]
