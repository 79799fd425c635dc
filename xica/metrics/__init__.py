"""Scores of a separation against the truth, batched and on the device."""

from .separation import amari_index, best_permutation, snr

__all__ = ["amari_index", "best_permutation", "snr"]
