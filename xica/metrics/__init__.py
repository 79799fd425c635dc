"""Scores of a separation against the truth, batched and on the device."""

from .information import mutual_information_reduction
from .separation import amari_index, best_permutation, snr

__all__ = ["amari_index", "best_permutation", "mutual_information_reduction", "snr"]
