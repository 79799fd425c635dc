"""Formulas in parts. With many sources a whole formula would take minutes to compile."""

import dataclasses
from collections.abc import Hashable
from typing import Any

from .interfaces import Array, Formula, Namespace

MAX_CHANNELS_IN_PARTS = 16


@dataclasses.dataclass(frozen=True)
class Fusing:
    """An array library as an `xp` under which a formula's parts go to compiled kernels."""

    library: Namespace
    run_part: Formula
    """As `Kernels.run`. It may still run a part as array code."""
    by_source: Formula
    """As `Kernels.by_source`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.library, name)


@dataclasses.dataclass(frozen=True)
class Part:
    """Marks a formula that is worth fusing alone, where the formula that calls it runs as array code."""

    formula: Formula

    def __call__(
        self, xp: Namespace, signals: Array | None, *values: Array | float, **settings: Hashable
    ) -> tuple[Array, ...]:
        if isinstance(xp, Fusing):
            return xp.run_part(self.formula, signals, *values, **settings)
        return self.formula(xp, signals, *values, **settings)
