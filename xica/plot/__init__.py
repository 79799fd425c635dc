"""Matplotlib figures. Importing this package imports matplotlib."""

from .audio import spectrograms
from .ica import convergence, sources
from .mixtures import bifurcation
from .trials import paper_figure, trial_curves, trial_summary

__all__ = [
    "bifurcation",
    "convergence",
    "paper_figure",
    "sources",
    "spectrograms",
    "trial_curves",
    "trial_summary",
]
