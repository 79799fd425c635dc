"""Arrays of graph nodes that behave like one problem's arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import elementary, graph
from .graph import Scalar
from .program import Spec

Plane = Any
"""A NumPy array of scalars."""


def lift(function: Callable[..., Scalar], *planes: Plane) -> Plane:
    """Apply a function of scalars to each entry, with broadcasting."""
    return np.asarray(np.frompyfunc(function, len(planes), 1)(*planes), dtype=object)


class Symbolic:
    """Real and imaginary planes of scalars. In a real array the second is all zeros, which fold away."""

    device = None
    __array_ufunc__ = None  # A formula that calls NumPy directly must fail, not compute on objects.

    def __init__(self, real: Plane, imag: Plane | None, dtype: Any) -> None:
        self.real = np.asarray(real, dtype=object)
        self.imag = np.full(self.real.shape, 0.0, object) if imag is None else np.asarray(imag, dtype=object)
        self.dtype = np.dtype(dtype)
        self.shape: tuple[int, ...] = self.real.shape
        self.ndim = self.real.ndim

    @classmethod
    def from_scalars(cls, scalars: list[Scalar], spec: Spec) -> Symbolic:
        parts = np.array(scalars, dtype=object).reshape(*spec.shape, spec.parts)
        return cls(parts[..., 0], parts[..., 1] if spec.is_complex else None, spec.dtype)

    @property
    def spec(self) -> Spec:
        return Spec(self.shape, self.dtype)

    def scalars(self) -> list[Scalar]:
        """The entries in the order of an array's memory."""
        return np.stack([self.real, self.imag][: self.spec.parts], axis=-1).ravel().tolist()

    def on_planes(self, function: Callable[[Plane], Plane]) -> Symbolic:
        """Apply something that is linear over the reals, or only moves entries."""
        return Symbolic(
            function(self.real), function(self.imag) if self.spec.is_complex else None, self.dtype
        )

    @property
    def mT(self) -> Symbolic:
        return self.on_planes(np.matrix_transpose)

    def __getitem__(self, key: Any) -> Symbolic:
        return self.on_planes(lambda plane: plane[key])

    def __bool__(self) -> bool:
        raise TypeError("it branches on a value; use xp.where")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("it calls NumPy directly; use xp")

    def __neg__(self) -> Symbolic:
        return self.on_planes(functools.partial(lift, graph.negative))

    def __abs__(self) -> Symbolic:
        if not self.spec.is_complex:
            return real_function(graph.absolute, self)
        length = lift(lambda re, im: graph.sqrt(re * re + im * im), self.real, self.imag)
        return Symbolic(length, None, np.finfo(self.dtype).dtype)

    def __add__(self, other: Any) -> Symbolic:
        (a, b), dtype = promote(self, other)
        return Symbolic(a.real + b.real, a.imag + b.imag, dtype)

    def __sub__(self, other: Any) -> Symbolic:
        return self + -other

    def __rsub__(self, other: Any) -> Symbolic:
        return -self + other

    def __mul__(self, other: Any) -> Symbolic:
        return _bilinear(np.multiply, self, other)

    def __matmul__(self, other: Any) -> Symbolic:
        return _bilinear(np.matmul, self, other)

    def __truediv__(self, other: Any) -> Symbolic:
        (_, divisor), _ = promote(self, other)
        if self.spec.is_complex or self.real.size > divisor.real.size:
            return self * (1 / divisor)  # One division for many entries.
        return real_function(graph.divide, self, other)

    def __rtruediv__(self, other: Any) -> Symbolic:
        return real_function(graph.divide, other, self)

    def __pow__(self, power: float) -> Symbolic:
        if power < 0:
            return 1 / self**-power
        if power == 0.5:
            return real_function(graph.sqrt, self)
        if power >= 1 and 2 * power == int(2 * power):
            return self if power == 1 else self * self ** (power - 1)
        return elementary_function(elementary.exp, power * elementary_function(elementary.log, self))

    def __lt__(self, other: Any) -> Symbolic:
        return real_function(graph.if_less, self, other, dtype=bool)

    def __gt__(self, other: Any) -> Symbolic:
        return real_function(graph.if_less, other, self, dtype=bool)

    def __eq__(self, other: Any) -> Symbolic:  # type: ignore[override]
        return real_function(graph.if_equal, self, other, dtype=bool)

    def __ne__(self, other: Any) -> Symbolic:  # type: ignore[override]
        return ~(self == other)

    def __le__(self, other: Any) -> Symbolic:
        return (self < other) | (self == other)

    def __ge__(self, other: Any) -> Symbolic:
        return (self > other) | (self == other)

    def __or__(self, other: Any) -> Symbolic:
        return real_function(graph.maximum, self, other)

    def __invert__(self) -> Symbolic:
        return self == 0

    __radd__, __rmul__, __and__ = __add__, __mul__, __mul__


def promote(*operands: Any) -> tuple[list[Symbolic], np.dtype[Any]]:
    """All operands as arrays, and their common dtype. Numbers take the dtype of the arrays."""
    dtype = np.result_type(*(x.dtype if isinstance(x, Symbolic) else float(x) for x in operands))
    return [x if isinstance(x, Symbolic) else Symbolic(float(x), None, np.float32) for x in operands], dtype


def real_function(function: Callable[..., Scalar], *operands: Any, dtype: Any = None) -> Symbolic:
    arrays, common = promote(*operands)
    if common.kind == "c":
        raise TypeError(f"{function.__name__} takes real numbers")
    return Symbolic(lift(function, *(array.real for array in arrays)), None, dtype or common)


def elementary_function(function: Callable[[Scalar, Any], Scalar], x: Any) -> Symbolic:
    precision = np.finfo(promote(x)[1])
    return real_function(lambda scalar: function(scalar, precision), x)


def _bilinear(product: Callable[[Plane, Plane], Plane], left: Any, right: Any) -> Symbolic:
    (a, b), dtype = promote(left, right)
    if not b.spec.is_complex:
        return Symbolic(
            product(a.real, b.real), product(a.imag, b.real) if a.spec.is_complex else None, dtype
        )
    real = lift(graph.subtract, product(a.real, b.real), product(a.imag, b.imag))
    return Symbolic(real, product(a.real, b.imag) + product(a.imag, b.real), dtype)
