"""The auxiliary function that the rules lower, and the steps that they have in common.

At the present W, J is bounded by ``1/2 sum_k w_k^H V_k w_k - log|det W|``, with ``V_k = E[phi_k x x^H]``.
Rules work on the present sources ``y = W z``, with ``U_k = E[phi_k y y^H] = W V_k W^H``. They look for the
matrix T of the next ``T W``, for which the bound is ``1/2 sum_k t_k^H U_k t_k - log|det T|``.
The iterates are the same, but U_k is nearly diagonal near a solution, which keeps single precision accurate.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..._core import sizes
from ..._core.control import scan
from ..._core.interfaces import Array, Namespace, PerSample, Record, SourceStatistic
from ..._core.linalg import adjoint, entry_bytes, identity
from ..._core.records import mapped
from ..._core.samples import average, by_source, weighted, weighted_covariances
from ..._core.stacks import spans
from ..models.base import SourceModel


@dataclasses.dataclass
class Bound:
    """White signals Z, the present W and a source model. Each mean that it gives is a pass over Z."""

    xp: Namespace
    Z: Array
    W: Array
    model: SourceModel
    parameters: Record
    weight: PerSample | None = None
    """Of each sample, if they differ. It is part of phi."""
    _covariances: Array = None

    def covariances(self, sources: slice | None = None) -> Array:
        """U_k for all sources or for a span of them, as (..., k, sources, sources)."""
        is_all = sources in (None, slice(0, self.W.shape[-2]))
        if is_all and self._covariances is not None:
            return self._covariances
        U = self.mean(lambda z, y, phi: weighted_covariances(self.xp, y, phi[..., sources or slice(None), :]))
        U = definite(self.xp, U)
        self._covariances = U if is_all else self._covariances
        return U

    def blocks(self) -> Iterator[slice]:
        """Spans of sources whose U_k take a bounded memory. Up to 64 sources there is one."""
        size = self.W.shape[-2]
        return spans(size, sizes.COVARIANCE_BYTES_PER_PASS // (entry_bytes(self.xp, self.W) * size**2))

    def gradient(self) -> Array:
        """The relative gradient ``E[phi y y^H] - I``. After all `covariances`, it takes no further pass."""
        xp, size = self.xp, self.W.shape[-2]
        if self._covariances is None and size > 2:
            return self.gradient_alone()
        rows = [self.covariances()[..., k, k : k + 1, :] for k in range(size)]
        return xp.concat(rows, axis=-2) - identity(xp, self.W)

    def gradient_alone(self) -> Array:
        """The same from a pass of K^2 T operations."""
        pull, _ = self.by_source(_Pull(self.model))
        return pull - identity(self.xp, self.W)

    def by_source(self, statistic: SourceStatistic) -> tuple[Array, ...]:
        return by_source(self.xp, statistic, self.Z, self.W, self.parameters, weight=self.weight)

    def mean(self, statistic: Callable[..., Record], *values: Array) -> Record:
        """The mean ``statistic(z, y, phi, *values)`` over all samples."""

        def of_tile(z: Array, W: Array, parameters: Record, weight: Array, *values: Array) -> Record:
            y = W @ z
            return statistic(z, y, weighted(self.model.weights(self.xp, y, parameters), weight), *values)

        return average(self.Z, of_tile, self.W, self.parameters, self.weight, *values)

    def covariances_within(self, rows: Array, E: Array) -> Array:
        """U_k among the sources ``rows @ z`` alone, with fresh weights. E says which sources they are."""
        xp, n_leading = self.xp, self.W.ndim - 2

        def selected(array: Array) -> Array:
            leading, (size, *trailing) = array.shape[:n_leading], array.shape[n_leading:]
            return xp.reshape(
                xp.real(E.mT) @ xp.reshape(array, (*leading, size, -1)), (*leading, -1, *trailing)
            )

        def statistic(z: Array, rows: Array, parameters: Record, weight: Array) -> Array:
            y = rows @ z
            phi = self.model.weights(xp, y, mapped(selected, parameters))
            return weighted_covariances(xp, y, weighted(phi, weight))

        return definite(xp, average(self.Z, statistic, rows, self.parameters, self.weight))


@dataclasses.dataclass(frozen=True)
class _Pull:
    model: SourceModel
    pairs = ((1, 0),)

    def pointwise(self, xp: Namespace, y: Array, /, *values: Record) -> Record:
        return (self.model.weights(xp, y, *values) * y,), (xp.zeros_like(xp.real(y[..., :1])),)


def definite(xp: Namespace, U: Array) -> Array:
    """Rounding could leave U_k indefinite while sources are nearly alike. This moves no fixed point."""
    return (1 - 32 * float(xp.finfo(U.dtype).eps) * (1 - xp.real(identity(xp, U)))) * U


def in_turn(
    xp: Namespace,
    step: Callable[..., Record],
    state: Record,
    W: Array,
    groups: Iterable[Sequence[int]],
    *stacks: Array,
) -> Record:
    """``state = step(state, E, *matrices)`` for each group of W's rows, with the next matrix of each stack.

    The columns of E are the group's unit vectors e_k, so ``E^T W`` are its rows.
    """
    numbers = xp.arange(W.shape[-2], dtype=xp.float32, device=W.device)[:, None]
    members = xp.asarray([[group] for group in groups], dtype=xp.float32, device=W.device)

    def with_selector(state: Record, group: Array, *matrices: Array) -> Record:
        return step(state, xp.astype(numbers == group, W.dtype), *matrices)

    return scan(xp, with_selector, state, members, *stacks)


def each_of(sources: slice) -> list[tuple[int]]:
    """Groups of one row."""
    return [(k,) for k in range(sources.start, sources.stop)]


def with_rows(xp: Namespace, matrix: Array, E: Array, rows: Array) -> Array:
    """The matrix with these in the place of the rows ``E^T matrix``."""
    return xp.where(
        xp.sum(xp.real(E), axis=-1, keepdims=True) > 0, E @ rows if E.shape[-1] > 1 else rows, matrix
    )


def moments_with(xp: Namespace, U: Array, T: Array, row: Array) -> tuple[Array, Array]:
    """The columns ``E[phi_k s_k conj(r)]`` and ``E[phi_k |r|^2]``, for ``s = T y`` and ``r = row y``."""
    *batch, n_sources, size, _ = U.shape
    pulled = xp.reshape(xp.reshape(U, (*batch, -1, size)) @ adjoint(xp, row), (*batch, n_sources, size))
    return xp.sum(T * pulled, axis=-1, keepdims=True), xp.real(pulled @ row.mT)
