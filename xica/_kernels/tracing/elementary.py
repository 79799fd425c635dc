"""exp, log and tanh from arithmetic alone, to the precision of the dtype.

A call into the C library would take the samples one at a time. These vectorise.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .graph import (
    Scalar,
    absolute,
    divide,
    exponent,
    floor,
    if_equal,
    if_less,
    negative,
    subtract,
    two_to_the,
)

# log 2 in two parts, the first so short that its product with an exponent is exact.
_LOG2_HEAD = 0.693359375
_LOG2_TAIL = -2.1219444005469058e-4


def _polynomial(coefficients: Sequence[float], x: Scalar) -> Scalar:
    return functools.reduce(lambda total, c: total * x + c, reversed(coefficients))


def exp(x: Scalar, precision: "np.finfo[Any]") -> Scalar:
    whole = floor(x * (1 / math.log(2)) + 0.5)
    rest = x + whole * -_LOG2_HEAD + whole * -_LOG2_TAIL
    series = [1 / math.factorial(n) for n in range(8 if precision.bits == 32 else 14)]
    value = _polynomial(series, rest) * two_to_the(whole)
    value = if_less(whole, float(precision.minexp), 0.0, value)
    return if_less(precision.maxexp - 1.0, whole, math.inf, value)


def log(x: Scalar, precision: "np.finfo[Any]") -> Scalar:
    whole = exponent(x * math.sqrt(2))
    mantissa = x * two_to_the(negative(whole))
    ratio = divide(mantissa + -1.0, mantissa + 1.0)
    series = [2 / (2 * n + 1) for n in range(5 if precision.bits == 32 else 11)]
    value = ratio * _polynomial(series, ratio * ratio) + whole * math.log(2)
    value = if_less(0.0, x, value, if_equal(x, 0.0, -math.inf, math.nan))
    return if_equal(x, math.inf, x, value)


def log1p(x: Scalar, precision: "np.finfo[Any]") -> Scalar:
    rounded = x + 1.0
    lost = subtract(x, rounded + -1.0)
    return log(rounded, precision) + if_less(absolute(x), 1.0, divide(lost, rounded), 0.0)


def tanh(x: Scalar, precision: "np.finfo[Any]") -> Scalar:
    """Written as x times a function of x^2, so that ``tanh(r) / r`` sheds its division."""
    saturation, depth = (8.5, 12) if precision.bits == 32 else (19.0, 28)
    numerator, denominator = _lambert_fraction(depth)
    size, square = absolute(x), x * x
    return x * divide(
        if_less(size, saturation, _polynomial(numerator, square), 1.0),
        if_less(size, saturation, _polynomial(denominator, square), size),
    )


@functools.cache
def _lambert_fraction(depth: int) -> tuple[list[float], list[float]]:
    """``tanh(x) / x = 1 / (1 + s / (3 + s / (5 + ...)))`` with ``s = x^2``, as two polynomials in s."""
    s, numerator, denominator = np.poly1d([1.0, 0.0]), np.poly1d([0.0]), np.poly1d([1.0])
    for odd in range(2 * depth - 1, 0, -2):
        numerator, denominator = denominator, odd * denominator + s * numerator
    return (numerator.c[::-1] / numerator(0)).tolist(), (denominator.c[::-1] / numerator(0)).tolist()
