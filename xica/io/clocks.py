"""Which columns count or time the samples."""

import re

import numpy as np

from .._core.interfaces import Array

CLOCK_NAME = re.compile(
    r"time|date|stamp|clock|count(?!s)|index|^sample|^(t|ms|s|sec|seconds)\b", re.IGNORECASE
)
_FEWEST_STEPS = 16  # In fewer, any channel may have a regular shape by chance.
_JITTER_SAMPLES = 8
_UNIX_TIME = 1e9


def is_clock(column: Array, name: str = "") -> bool:
    """Whether it rises throughout but for jitter, or in equal steps between restarts."""
    values = column[~np.isnan(column)]
    if len(values) < 2 or values.min() == values.max():
        return False
    steps = np.diff(values)
    n_rises, n_falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if n_falls == 0 or len(steps) < _FEWEST_STEPS:
        return not n_falls
    is_named = CLOCK_NAME.search(name) is not None
    # A clock that jitters still rises over `lag` samples. So would a channel that drifts, over a long lag,
    # which is therefore allowed only with a clock's name or the values of Unix time.
    lag = len(values) // _FEWEST_STEPS
    lag = lag if is_named or values.min() > _UNIX_TIME else min(lag, _JITTER_SAMPLES)
    if n_rises == 0 or (values[lag:] >= values[:-lag]).all() or (is_named and n_rises > 3 * n_falls):
        return True
    return bool(values.min() >= 0 and n_rises > 1.5 * n_falls) and _has_equal_steps(values, steps)


def _has_equal_steps(values: Array, steps: Array) -> bool:
    """Steps are taken modulo the range, so that a counter's wrap equals the others."""
    step = np.median(steps[steps > 0])
    steps = steps[steps != 0] % (np.ptp(values) + step)
    return bool(np.mean(abs(steps - step) < step / 2) > 0.9)
