"""Experiments over many random trials."""

from .api import read_trials, regenerate, run_trials, write_trials
from .summary import curves, summarise
from .user import TrialWarning

__all__ = ["TrialWarning", "curves", "read_trials", "regenerate", "run_trials", "summarise", "write_trials"]
