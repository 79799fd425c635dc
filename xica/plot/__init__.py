"""Figures. Importing this package imports matplotlib."""

from .paper import paper_figure

__all__ = ["paper_figure"]
