"""Experiments over many random trials."""
