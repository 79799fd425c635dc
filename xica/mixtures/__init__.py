"""Akaho's mixture models on stacks of problems."""

from .radial.api import rbbm, rbbm_bias, rbbm_path
from .radial.result import RBBMBias, RBBMPath, RBBMResult
from .regression.api import regression_mixture
from .regression.result import RegressionMixtureResult

__all__ = [
    "RBBMBias",
    "RBBMPath",
    "RBBMResult",
    "RegressionMixtureResult",
    "rbbm",
    "rbbm_bias",
    "rbbm_path",
    "regression_mixture",
]
