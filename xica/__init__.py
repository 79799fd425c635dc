"""Batched blind source separation on NumPy and CuPy."""

from . import datasets, metrics
from ._core.backends import BackendError
from ._core.loop import Status
from .ica import Contrast, ConvergenceWarning, ICAResult, IdentifiabilityWarning, OutlierWarning, RankWarning, auxica, fastica, natural_gradient

__version__ = "0.1.0"

__all__ = [
    "BackendError",
    "Contrast",
    "ConvergenceWarning",
    "ICAResult", "IdentifiabilityWarning", "OutlierWarning",
    "RankWarning",
    "Status",
    "auxica",
    "datasets",
    "fastica",
    "metrics",
    "natural_gradient",
]
