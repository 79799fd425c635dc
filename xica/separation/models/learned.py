"""A density for each source, learned from its samples by score matching (Pham and Garat 1997).

The score ``psi = G'`` of a source of unit power is linear between fixed knots, and constant beyond them. For
complex data it is a function of the amplitude. With hats f_j, which are 1 at knot j and 0 at the others::

    psi = sum_j v_j f_j
    v minimises  E[psi^2] - 2 E[slope] + lambda integral (psi' - 1)^2 + E[(psi' - 1)^2] / steepest

The first two terms are the squared distance to the true score, up to a constant. The others draw it towards
the Gaussian's: lambda does so most where samples are few, and the last keeps its slope below `steepest`.
Only neighbouring hats overlap, so v solves a tridiagonal system.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._core.interfaces import Array, Namespace, Record
from ..._core.linalg import identity, is_complex
from ..._core.samples import by_source
from .base import Derivatives, SourceModel
from .contrast import amplitude, slope

_HALF = (0.12, 0.45, 0.9, 1.4, 2.0, 3.2, 6.0)
_KNOTS = ((*(-knot for knot in _HALF[::-1]), *_HALF), (0.0, 0.035, 0.11, 0.35, 1.0, 4.0))
"""Of a real value, and of an amplitude. Sparse sources need those near zero."""
_STEEPEST = 200.0  # Steeper scores gain a few dB on sparse sources, and take several times the steps.
_LEAST_TAIL_SCORE = 0.1  # A score that points outwards would leave J with no minimum.


class Density(NamedTuple):
    score: Array
    """(sources, knots): v. It is all zero until it has been learned."""
    level: Array
    """The constant in G that makes the density integrate to 1."""

    def mirrored(self, xp: Namespace) -> "Density":
        """That of minus a real source."""
        return Density(-xp.flip(self.score, axis=-1), self.level)


@dataclasses.dataclass(frozen=True)
class Learned(SourceModel):
    has_derivatives = True
    is_adaptive = True
    has_bound = False

    def start(self, n_bins: int, n_sources: int, n_frames: int, seed: int | None) -> Density:
        return Density(np.zeros((n_sources, len(_KNOTS[0]))), np.zeros((n_sources, 1)))

    def resume(self, result: Any) -> Density | None:
        return (
            Density(result._density[..., :-1], result._density[..., -1:])
            if result._density.shape[-1]
            else None
        )

    def cost(self, xp: Namespace, y: Array, parameters: Density) -> Array:
        return self.terms(xp, y, parameters)[0]

    def terms(self, xp: Namespace, y: Array, parameters: Density) -> tuple[Array, Array, Array]:
        u, knots = _argument(xp, y)
        cost, score, curvature = _spline(xp, u, knots, parameters.score)
        if not is_complex(xp, y):
            return cost + parameters.level, score, curvature
        weight = xp.where(u > knots[1], score / u, curvature)  # At an exact zero, rounding would be divided.
        return cost + parameters.level, weight * y, slope(xp, y, weight, curvature)

    def derivatives(self, xp: Namespace, Z: Array, W: Array, *values: Any) -> Derivatives:
        """The density was made for this scale, so no step changes that. J may have no minimum along it."""
        found = super().derivatives(xp, Z, W, *values)
        return found._replace(gradient=xp.where(xp.real(identity(xp, W)) > 0, 0.0, found.gradient))


def _argument(xp: Namespace, y: Array) -> tuple[Array, tuple[float, ...]]:
    return (amplitude(xp, y), _KNOTS[1]) if is_complex(xp, y) else (y, _KNOTS[0])


def _spline(xp: Namespace, u: Array, knots: tuple[float, ...], v: Array) -> tuple[Array, Array, Array]:
    """G, psi and psi'. Between two knots, ``psi = a + c u`` and ``G = e + a u + c u^2 / 2``."""
    values = [v[..., j : j + 1] for j in range(len(knots))]
    zero, segments = xp.zeros_like(values[0]), list(itertools.pairwise(knots))
    slopes = [(values[j + 1] - values[j]) * (1 / (high - low)) for j, (low, high) in enumerate(segments)]
    constant = sum(rise * (-0.5 * low**2) for rise, low in zip(slopes, knots, strict=False))
    a, c, e, rise_before = values[0], zero, constant, zero
    for knot, value, rise in zip(knots, values, [*slopes, zero], strict=True):
        constant, rise_before = constant + (rise - rise_before) * (0.5 * knot**2), rise
        is_above = u > knot
        a, c, e = (xp.where(is_above, *pair) for pair in ((value - rise * knot, a), (rise, c), (constant, e)))
    score = a + c * u
    return e + (a + score) * (0.5 * u), score, c


@dataclasses.dataclass(frozen=True)
class _Ramps:
    """For each segment, a ramp that rises across it from 0 to 1: its value, its square and its slope."""

    pairs = ()

    def pointwise(self, xp: Namespace, y: Array, /, *values: Record) -> Record:
        return (), self._terms(xp, y)

    def _terms(self, xp: Namespace, y: Array) -> Iterator[Array]:
        """One at a time, since array code would otherwise hold forty tiles."""
        u, knots = _argument(xp, y)
        for low, high in itertools.pairwise(knots):
            ramp = (xp.minimum(xp.maximum(u, low), high) - low) * (1 / (high - low))
            yield from (ramp, ramp * ramp, xp.astype(u > low, u.dtype))
            if is_complex(xp, y):
                yield ramp * (1 / u)
        yield xp.astype(u > knots[-1], u.dtype)


def ramp_means(xp: Namespace, Z: Array, W: Array, weight: Record) -> Array:
    """The one pass that `fitted` needs. The rows of W have unit length."""
    return by_source(xp, _Ramps(), Z, W, weight=weight)[0]


def fitted(xp: Namespace, _: None, means: Array, smoothing: Array, *, is_circular: bool) -> Density:
    """From the `ramp_means` of one source. `smoothing` is lambda."""
    knots, count = _KNOTS[is_circular], 3 + is_circular
    means = [means[..., i : i + 1] for i in range(means.shape[-1])]
    above = [*means[2::count], means[-1]]
    diagonal, beside, right = [1 - above[0]], [], [0.0]
    for j, (low, high) in enumerate(itertools.pairwise(knots)):
        # Of the ramp to the powers 0, 1 and 2, within its segment.
        share, first, second = (mean - above[j + 1] for mean in (above[j], *means[count * j : count * j + 2]))
        density = share / (high - low)
        penalty = smoothing + density / _STEEPEST
        stiffness = penalty / (high - low)
        pull = penalty + ((density + means[count * j + 3]) / 2 if is_circular else density)
        diagonal[j:] = diagonal[j] + share - 2 * first + second + stiffness, second + stiffness
        beside.append(first - second - stiffness)
        right[j:] = right[j] - pull, pull
    diagonal[-1] = diagonal[-1] + above[-1]
    v = _solve_tridiagonal(*(part[is_circular:] for part in (diagonal, beside, right)))
    v = [0 * v[0], *v] if is_circular else [xp.minimum(v[0], -_LEAST_TAIL_SCORE), *v[1:]]
    v[-1] = xp.maximum(v[-1], _LEAST_TAIL_SCORE)
    score = xp.concat(v + [0 * v[0]] * (len(_KNOTS[0]) - len(v)), axis=-1)
    return Density(score, _level(xp, knots, score, is_circular))


def _solve_tridiagonal(diagonal: list[Array], beside: list[Array], right: list[Array]) -> list[Array]:
    for j, entry in enumerate(beside):
        factor = entry / diagonal[j]
        diagonal[j + 1], right[j + 1] = diagonal[j + 1] - factor * entry, right[j + 1] - factor * right[j]
    solution = [right[-1] / diagonal[-1]]
    for j in reversed(range(len(beside))):
        solution.insert(0, (right[j] - beside[j] * solution[0]) / diagonal[j])
    return solution


def _level(xp: Namespace, knots: tuple[float, ...], score: Array, is_circular: bool) -> Array:
    """The logarithm of the integral of exp(-G) between the knots, by Gauss's rule of two points a segment.

    A complex source has the density exp(-2 G) in the plane.
    """
    pairs = [(low, high - low) for low, high in itertools.pairwise(knots)]
    u = [low + width * (0.5 + side / math.sqrt(12)) for low, width in pairs for side in (-1, 1)]
    shares = [pairs[i // 2][1] / 2 * (2 * math.pi * at if is_circular else 1) for i, at in enumerate(u)]
    u, shares = (xp.asarray([row], dtype=score.dtype, device=score.device) for row in (u, shares))
    exponent = -(1 + is_circular) * _spline(xp, u, knots, score)[0]
    top = xp.max(exponent, axis=-1, keepdims=True)
    return (top + xp.log(xp.sum(shares * xp.exp(exponent - top), axis=-1, keepdims=True))) / (1 + is_circular)
