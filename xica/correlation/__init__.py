"""Canonical correlation analysis, in closed form."""

from .api import cca
from .result import CCAResult

__all__ = ["CCAResult", "cca"]
