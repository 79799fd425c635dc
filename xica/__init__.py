"""Batched blind source separation on NumPy and CuPy."""

import importlib
import types

from . import datasets, metrics, trials
from ._core.backends import BackendError
from ._core.loop import Status
from ._version import __version__ as __version__
from .audio import Separation, StreamSeparator, istft, separate, stft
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
from .separation import (
    Contrast,
    ConvergenceWarning,
    ICAResult,
    IdentifiabilityWarning,
    IVAResult,
    OutlierWarning,
    RankWarning,
    Stability,
    auxica,
    auxiva,
    fastica,
    ilrma,
    natural_gradient,
    stability,
)
from .trials import run_trials

__all__ = [
    "BackendError",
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
]


def __getattr__(name: str) -> types.ModuleType:
    # These two would add a second to the import.
    if name in ("estimators", "plot"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module 'xica' has no attribute {name!r}")
