"""Matplotlib figures. Importing this package imports matplotlib."""

from .ica import convergence, sources
from .paper import paper_figure

__all__ = ["convergence", "paper_figure", "sources"]
