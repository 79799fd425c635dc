"""Checks of options, with errors that name the cause and the fix."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    value = value.item() if isinstance(value, np.generic) else value
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"Unknown {name} {value!r}. Choose from {', '.join(map(repr, choices))}.")


def check_count(name: str, value: int, lowest: int, highest: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not lowest <= value <= highest:
        span = f"of at least {lowest}" if highest == math.inf else f"from {lowest} to {highest:,}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def check_whole(name: str, value: Any, lowest: int, highest: float) -> int:
    """A count, which may be written as 1e6."""
    is_whole_float = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return check_count(name, int(value) if is_whole_float else value, lowest, highest)


def check_positive(name: str, value: float, *, or_zero: bool = False) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not (0 < value < math.inf or (or_zero and value == 0)):
        bound = "of at least 0" if or_zero else "above 0"
        raise ValueError(f"{name} must be a finite number {bound}, not {value!r}.")
    return float(value)
