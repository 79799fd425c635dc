"""What a source model has to say, and what it may leave out.

A model gives each sample of a source y a cost G(y), and a weight phi(y) for which ``phi |y|^2 / 2`` bounds
that cost up to a constant. It is immutable, and what it learns is in a named record of real *parameters*:

- (sources, n) for each problem, which in a recording is a bin; or
- `PerSample` of (sources, n, frames), shared by all bins of a recording.

The methods that take `xp` are formulas.
"""

import dataclasses
from typing import Any, ClassVar, NamedTuple

from ..._core.interfaces import Array, Namespace, PerSample, Record
from ..._core.linalg import identity, power
from ..._core.samples import by_source


class Derivatives(NamedTuple):
    """Of J in the relative coordinates E of ``(I + E) W``. The first two are columns."""

    cost: Array
    """``E[G(y_k)]``."""
    mean_slope: Array
    """``E[slope_k]``, where the slope is the derivative of ``phi(y) y``."""
    gradient: Array
    """``E[phi_k y_k conj(y_l)] - I``."""
    curvature: Array
    """``E[slope_k |y_l|^2]``."""


@dataclasses.dataclass(frozen=True)
class SourceModel:
    """`weights` and `cost` are all that the auxiliary-function rules need."""

    has_derivatives: ClassVar[bool] = False
    """Whether it offers `terms`. The default method is then the quasi-Newton one."""
    is_adaptive: ClassVar[bool] = False
    """Whether it fits itself to each source. It has no such bound then, so the rules run with log cosh."""
    has_bound: ClassVar[bool] = True
    """Whether no cost bends more than `weights` at zero, so that a sweep can rescue a stuck search."""

    def start(self, n_bins: int, n_sources: int, n_frames: int, seed: int | None) -> Record:
        """The first parameters, in NumPy. A problem's own may have a leading axis of bins."""
        return ()

    def resume(self, result: Any) -> Record:
        """The parameters in an earlier result, or None to start them afresh."""
        return None

    def weights(self, xp: Namespace, y: Array, parameters: Record) -> Array:
        raise NotImplementedError

    def cost(self, xp: Namespace, y: Array, parameters: Record) -> Array:
        raise NotImplementedError

    def update(self, xp: Namespace, Z: Array, W: Array, parameters: Record) -> Record:
        """Before each sweep: parameters under which ``W @ Z`` costs no more."""
        return parameters

    def rescale(self, xp: Namespace, W: Array, parameters: Record) -> tuple[Array, Record]:
        """After each sweep: where W can trade its scale with the parameters, a pair that stays in range."""
        return W, parameters

    def terms(self, xp: Namespace, y: Array, parameters: Record) -> tuple[Array, Array, Array]:
        """The cost, the score ``phi(y) y`` and the slope of each sample."""
        raise NotImplementedError

    def derivatives(
        self,
        xp: Namespace,
        Z: Array,
        W: Array,
        parameters: Record,
        weight: PerSample | None,
        with_curvature: bool,
    ) -> Derivatives:
        """One pass. Without `with_curvature`, that field may hold anything."""
        *products, means = by_source(xp, _Terms(self, with_curvature), Z, W, parameters, weight=weight)
        return Derivatives(
            means[..., :1], means[..., 1:], products[0] - identity(xp, W), xp.real(products[-1])
        )

    def refit(
        self, xp: Namespace, W: Array, parameters: Record, found: Derivatives, n_samples: int
    ) -> tuple[Record, Derivatives]:
        """After each quasi-Newton step: better parameters, and the derivatives under those."""
        return parameters, found


@dataclasses.dataclass(frozen=True)
class _Terms:
    model: SourceModel
    with_curvature: bool

    @property
    def pairs(self) -> tuple[tuple[int, int], ...]:
        return ((1, 0), (2, 3)) if self.with_curvature else ((1, 0),)

    def pointwise(self, xp: Namespace, y: Array, /, *values: Record) -> Record:
        cost, score, slope = self.model.terms(xp, y, *values)
        return (score, slope, power(xp, y)) if self.with_curvature else (score,), (cost, slope)


@dataclasses.dataclass(frozen=True)
class TiedModel(SourceModel):
    """A model of spectra, which ties the bins of a source together through values for each frame.

    In the two formulas on `frames` the roles are swapped: frames are the problems and bins the samples. So a
    frame's parameters are its own, and W and the bins' parameters are `PerSample`.
    """

    def update_frames(self, xp: Namespace, frames: Array, W: Record, parameters: Record) -> Record:
        """Before `update`: the parameters, with better ones for each frame."""
        raise NotImplementedError

    def frame_cost(self, xp: Namespace, frames: Array, W: Record, parameters: Record) -> Array:
        """Each source's cost in a frame, as a column and per bin. It takes the place of `cost`."""
        raise NotImplementedError

    def free_scale(self, xp: Namespace, variances: Array) -> Array:
        """What a start's variances, (recordings, bins, sources, 1), may be divided by."""
        return xp.mean(variances, axis=1, keepdims=True)


def demixed_frame(xp: Namespace, frame: Array, W: Array) -> Array:
    """The sources in each bin of a frame, where W is (sources, channels, bins)."""
    return xp.sum(W * frame[..., None, :, :], axis=-2)
