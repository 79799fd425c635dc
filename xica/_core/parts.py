"""Formulas in parts. With many sources a whole formula would take minutes to compile."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np

from .interfaces import Array, Formula, Kernels, Namespace


@dataclasses.dataclass(frozen=True)
class Fusing:
    """NumPy as an `xp` under which each `Part` goes to these kernels."""

    kernels: Kernels

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


@dataclasses.dataclass(frozen=True)
class Part:
    """Marks a formula that is worth fusing alone, where the formula that calls it runs as array code."""

    formula: Formula

    def __call__(
        self, xp: Namespace, signals: Array | None, *values: Array | float, **settings: Hashable
    ) -> tuple[Array, ...]:
        if isinstance(xp, Fusing):
            return xp.kernels.run(self.formula, signals, *values, **settings)
        return self.formula(xp, signals, *values, **settings)
