"""The `xp` that a traced formula is given: the part of the array API that needs no branch on a value."""

import builtins
import functools
import math
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.linalg import adjoint, diagonalising_rotation, sorting_matrix
from . import elementary, graph
from . import namespace as xp
from .loops import scan
from .symbolic import Symbolic, elementary_function, lift, promote, real_function

bool, int8, int64, float32, float64 = np.bool, np.int8, np.int64, np.float32, np.float64
complex64, complex128, finfo = np.complex64, np.complex128, np.finfo
e, inf, pi = math.e, math.inf, math.pi

abs, matmul, pow = operator.abs, operator.matmul, operator.pow
sqrt = functools.partial(real_function, graph.sqrt)
maximum = functools.partial(real_function, graph.maximum)
minimum = functools.partial(real_function, graph.minimum)
exp = functools.partial(elementary_function, elementary.exp)
log = functools.partial(elementary_function, elementary.log)
log1p = functools.partial(elementary_function, elementary.log1p)
tanh = functools.partial(elementary_function, elementary.tanh)

_JACOBI_SWEEPS = 6


def _constant(values: Any, dtype: Any) -> Symbolic:
    return Symbolic(np.asarray(values, float).astype(object), None, dtype)


def eye(size: int, *, dtype: Any, device: None = None) -> Symbolic:
    return _constant(np.eye(size), dtype)


def arange(stop: int, *, dtype: Any, device: None = None) -> Symbolic:
    return _constant(np.arange(stop), dtype)


def zeros_like(x: Symbolic) -> Symbolic:
    return _constant(np.zeros(x.shape), x.dtype)


def ones_like(x: Symbolic, *, dtype: Any = None) -> Symbolic:
    return _constant(np.ones(x.shape), dtype or x.dtype)


def astype(x: Symbolic, dtype: Any, *, copy: builtins.bool = True) -> Symbolic:
    """Widening widens the whole kernel. Narrowing takes effect when a result is stored."""
    if np.dtype(dtype) in (float64, complex128):
        for scalar in x.scalars():
            if isinstance(scalar, graph.Node):
                scalar.graph.is_double = True
    return Symbolic(x.real, x.imag, dtype)


def real(x: Symbolic) -> Symbolic:
    return Symbolic(x.real, None, finfo(x.dtype).dtype)


def imag(x: Symbolic) -> Symbolic:
    return Symbolic(x.imag, None, finfo(x.dtype).dtype)


def conj(x: Symbolic) -> Symbolic:
    return Symbolic(x.real, lift(graph.negative, x.imag), x.dtype)


def square(x: Symbolic) -> Symbolic:
    return x * x


def cosh(x: Symbolic) -> Symbolic:
    return (exp(x) + exp(-x)) / 2


def clip(x: Symbolic, min: Any = None, max: Any = None) -> Symbolic:
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


def where(condition: Symbolic, then: Any, otherwise: Any) -> Symbolic:
    (a, b), dtype = promote(then, otherwise)
    choose = functools.partial(lift, graph.select, condition.real)
    return Symbolic(choose(a.real, b.real), choose(a.imag, b.imag), dtype)


def asarray(values: Any, *, dtype: Any, device: None = None) -> Symbolic:
    return _constant(values, dtype)


def reshape(x: Symbolic, shape: tuple[int, ...]) -> Symbolic:
    return x.on_planes(lambda plane: plane.reshape(shape))


def flip(x: Symbolic, *, axis: int) -> Symbolic:
    return x.on_planes(lambda plane: np.flip(plane, axis))


def concat(arrays: Sequence[Symbolic], *, axis: int) -> Symbolic:
    planes = [np.concatenate([getattr(x, part) for x in arrays], axis) for part in ("real", "imag")]
    return Symbolic(planes[0], planes[1], promote(*arrays)[1])


def _reduction(combine: Callable[[Any, Any], Any]) -> Callable[..., Symbolic]:
    def reduce(x: Symbolic, *, axis: int | tuple[int, ...], keepdims: builtins.bool = False) -> Symbolic:
        ufunc = np.frompyfunc(combine, 2, 1, identity=None)
        return x.on_planes(lambda plane: ufunc.reduce(plane, axis=axis, keepdims=keepdims))

    return reduce


sum, max, all = _reduction(graph.add), _reduction(graph.maximum), _reduction(graph.multiply)


def _diagonal(x: Symbolic) -> Symbolic:
    return x.on_planes(np.linalg.diagonal)


def _eigh(matrix: Symbolic) -> tuple[Symbolic, Symbolic]:
    """Jacobi's method. Neighbours swap after each rotation, so all pairs meet in `size` rounds."""
    size = matrix.shape[-1]

    def two_rounds(matrix_over_vectors: Symbolic) -> Symbolic:
        for first in (0, 1):
            rotation = eye(size, dtype=matrix.dtype)
            for k in range(first, size - 1, 2):
                pair = (slice(k, k + 2), slice(k, k + 2))
                block = diagonalising_rotation(xp, matrix_over_vectors[pair])[:, ::-1]
                rotation.real[pair], rotation.imag[pair] = block.real, block.imag
            turned = matrix_over_vectors @ rotation
            matrix_over_vectors = concat([adjoint(xp, rotation) @ turned[:size], turned[size:]], axis=0)
        return matrix_over_vectors

    start = concat([matrix, eye(size, dtype=matrix.dtype)], axis=0)
    end = scan(xp, two_rounds, start, times=1 if size <= 2 else (size * _JACOBI_SWEEPS) // 2)
    values = real(_diagonal(end[:size]))[None, :]
    order = sorting_matrix(xp, values)
    return (values @ order)[0], end[size:] @ order


linalg = types.SimpleNamespace(diagonal=_diagonal, eigh=_eigh)
