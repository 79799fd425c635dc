"""Batched blind source separation on NumPy and CuPy."""

# From Python 3.15, each of these is imported when one of its names is first used.
__lazy_modules__ = [
    "xica.audio",
    "xica.concepts",
    "xica.correlation",
    "xica.mixtures",
    "xica.saved",
    "xica.separation.iva",
    "xica.separation.stability",
    "xica.trials",
]

import importlib.util
import types

from ._core.backends import BackendError
from ._core.loop import Status
from ._core.report import ConvergenceWarning, RankWarning
from ._version import __version__ as __version__
from .audio import CACGMMResult, Separation, StreamSeparator, cacgmm, istft, separate, stft, wpe
from .concepts import ConceptModel, ConceptWarning, learn_concepts
from .correlation import CCAResult, cca
from .mixtures import (
    RBBMBias,
    RBBMPath,
    RBBMResult,
    RegressionMixtureResult,
    rbbm,
    rbbm_bias,
    rbbm_path,
    regression_mixture,
)
from .saved import load
from .separation.ica import auxica, fastica, natural_gradient
from .separation.iva import auxiva, ilrma
from .separation.iva_result import IVAResult
from .separation.models.contrast import Contrast
from .separation.report import IdentifiabilityWarning, OutlierWarning
from .separation.result import ICAResult
from .separation.stability import Stability, stability
from .trials import run_trials

__all__ = [
    "BackendError",
    "CACGMMResult",
    "CCAResult",
    "ConceptModel",
    "ConceptWarning",
    "Contrast",
    "ConvergenceWarning",
    "ICAResult",
    "IVAResult",
    "IdentifiabilityWarning",
    "OutlierWarning",
    "RBBMBias",
    "RBBMPath",
    "RBBMResult",
    "RankWarning",
    "RegressionMixtureResult",
    "Separation",
    "Stability",
    "Status",
    "StreamSeparator",
    "auxica",
    "auxiva",
    "cacgmm",
    "cca",
    "datasets",
    "estimators",
    "fastica",
    "ilrma",
    "istft",
    "learn_concepts",
    "load",
    "metrics",
    "natural_gradient",
    "plot",
    "rbbm",
    "rbbm_bias",
    "rbbm_path",
    "regression_mixture",
    "run_trials",
    "separate",
    "stability",
    "stft",
    "trials",
    "wpe",
]


def __getattr__(name: str) -> types.ModuleType:
    if not name.startswith("_") and importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module 'xica' has no attribute {name!r}")
