"""Independent component analysis on stacks of problems."""

from .._core.report import ConvergenceWarning, RankWarning
from .ica import auxica, fastica, natural_gradient
from .iva import auxiva, ilrma
from .iva_result import IVAResult
from .models.contrast import Contrast
from .report import IdentifiabilityWarning, OutlierWarning
from .result import ICAResult, load
from .stability import Stability, stability

__all__ = [
    "Contrast",
    "ConvergenceWarning",
    "ICAResult",
    "IVAResult",
    "IdentifiabilityWarning",
    "OutlierWarning",
    "RankWarning",
    "Stability",
    "auxica",
    "auxiva",
    "fastica",
    "ilrma",
    "load",
    "natural_gradient",
    "stability",
]
