"""Checks that the parts of a specification share."""

import collections
import difflib
import numbers
import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from .._core.backends import require_cupy
from .._core.checks import check_positive

_MOST_VALUES = 1000
_BYTES = {"": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def listed(name: str, values: Any, *, or_empty: bool = False) -> list[Any]:
    """One value or several, as a list."""
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(values, list | tuple | range):
        return [values]
    if not (0 if or_empty else 1) <= len(values) <= _MOST_VALUES:
        raise ValueError(f"{name} must have from 1 to {_MOST_VALUES:,} values, not {len(values):,}.")
    return list(values)


def byte_count(name: str, value: Any) -> float:
    if isinstance(value, numbers.Real):
        return check_positive(name, float(value))
    parts = re.fullmatch(r"(\d+\.?\d*(?:e\d+)?) *([a-z]*)", str(value).strip().lower())
    if not parts or parts[2] not in _BYTES:
        raise ValueError(f'{name} must be a number of bytes or a size such as "500 MB", not {value!r}.')
    return check_positive(name, float(parts[1]) * _BYTES[parts[2]])


def check_fits(n_bytes: int, what: str, advice: str, backend: str = "numpy") -> None:
    """Memory is only handed out as it is filled, so without this the run would die near its end."""
    import psutil

    free = psutil.virtual_memory().available
    if backend == "cupy":
        cupy = require_cupy()
        free = cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()
    if n_bytes > free:
        raise ValueError(f"{what} needs {n_bytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. {advice}")


def check_keys(given: Mapping[str, Any], known: Collection[str], place: str) -> None:
    for key in given:
        if key not in known:
            close = difflib.get_close_matches(str(key).lower(), known, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(known)}."
            raise ValueError(f"Unknown key {key!r} in {place}. {advice}")


def check_distinct(name: str, values: Iterable[Hashable]) -> None:
    for value, count in collections.Counter(values).items():
        if count > 1:
            raise ValueError(f"{name} holds {value!r} more than once.")


def check_label(kind: str, name: Any) -> str:
    """Spreadsheets would take some other beginnings for a formula, and legends for a hidden entry."""
    if not (isinstance(name, str) and name[:1].isalnum() and name.isprintable()):
        raise ValueError(f"A {kind}'s name must be a line that begins with a letter or digit, not {name!r}.")
    return name
