"""Bridges to scikit-learn and MNE. Importing this package imports scikit-learn."""

from .ica import AuxICA
from .mne import fit_mne

__all__ = ["AuxICA", "fit_mne"]
