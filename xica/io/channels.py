"""The channels that a user asks for by name."""

import fnmatch
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.interfaces import Array

_MOST_NAMES_SHOWN = 100


class Selection(NamedTuple):
    """Names and patterns, in any letter case. Each may be a list with commas."""

    kept: Sequence[str] = ()
    skipped: Sequence[str] = ()

    def reasons(self, names: Sequence[str]) -> Array:
        """Why each is left out, which is "" for those that are not."""
        reasons = np.full(len(names), "", object)
        if self.kept:
            reasons[~_matches(names, self.kept)] = "not in --channels"
        reasons[_matches(names, self.skipped)] = "in --skip"
        return reasons


def _matches(names: Sequence[str], patterns: Sequence[str]) -> Array:
    folded, found = [name.casefold() for name in names], np.zeros(len(names), bool)
    for given in patterns:
        for pattern in [given] if given.casefold() in folded else given.split(","):
            key = pattern.strip().casefold()  # A name such as "x [uV]" is no pattern.
            matches = [name == key if key in folded else fnmatch.fnmatchcase(name, key) for name in folded]
            if not any(matches):
                shown = ", ".join(map(repr, names[:_MOST_NAMES_SHOWN]))
                raise ValueError(f"no channel or column is named {pattern!r}. They are {shown}.")
            found |= matches
    return found
