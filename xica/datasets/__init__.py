"""Synthetic sources and mixtures, batched."""

from .synthetic import SOURCES, Mixture, mixture, random_mixing, sources

__all__ = ["SOURCES", "Mixture", "mixture", "random_mixing", "sources"]
