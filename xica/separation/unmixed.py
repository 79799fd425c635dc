"""What every linear separation has: sources, and the matrices that lead to them and back."""

import dataclasses

import numpy as np

from .._core.backends import move_like, namespace, where_input_lives
from .._core.checks import check_count
from .._core.inputs import as_signals, check_finite
from .._core.interfaces import Array, Formula, Namespace
from .._kernels import ReferenceKernels


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Unmixed:
    sources: Array
    demixing: Array
    mixing: Array
    mean: Array

    @where_input_lives
    def transform(self, X: Array) -> Array:
        """The sources in other samples of the same channels."""
        return _mapped(_demixed, _matching(X, "X", self.demixing, "channels"), self.demixing, self.mean)

    @where_input_lives
    def inverse_transform(self, sources: Array) -> Array:
        """The channels that these sources make. Zero a source first to remove it."""
        sources = _matching(sources, "sources", self.mixing, "sources")
        return _mapped(_mixed, sources, self.mixing, self.mean)

    @where_input_lives
    def project_back(self, reference: int = 0) -> Array:
        """Each source as channel `reference` hears it. All M of them add up to it, less its mean."""
        n_channels = self.mixing.shape[-2]
        reference = check_count("reference", reference, -n_channels, n_channels - 1)
        return self.mixing[..., reference, :, None] * self.sources


def _demixed(xp: Namespace, X: Array, demixing: Array, mean: Array) -> tuple[Array]:
    return (xp.matmul(demixing, X - mean),)


def _mixed(xp: Namespace, sources: Array, mixing: Array, mean: Array) -> tuple[Array]:
    return (xp.matmul(mixing, sources) + mean,)


def _mapped(formula: Formula, signals: Array, *values: Array) -> Array:
    """On the host, a tile at a time on all cores. It is too quick to repay compiling."""
    xp, (matrix, mean) = namespace(signals), (move_like(value, signals) for value in values)
    if xp is not np or (signals.shape[:-2], signals.dtype) != (matrix.shape[:-2], matrix.dtype):
        return formula(xp, signals, matrix, mean)[0]
    out = np.empty((*matrix.shape[:-1], signals.shape[-1]), signals.dtype)
    stacks = (array.reshape(-1, *array.shape[-2:]) for array in (signals, out, matrix, mean))
    ReferenceKernels().map(formula, *stacks)
    return out


def _matching(values: Array, name: str, matrix: Array, rows: str) -> Array:
    signals = as_signals(values, name)
    *batch, _, n_rows = matrix.shape
    leading = zip(reversed(batch), reversed(signals.shape[:-2]), strict=False)
    if signals.shape[-2] != n_rows or any(1 not in sizes and sizes[0] != sizes[1] for sizes in leading):
        raise ValueError(
            f"{name} has shape {tuple(signals.shape)}, but this result needs "
            f"({''.join(f'{size}, ' for size in batch)}{n_rows} {rows}, samples)."
        )
    check_finite(signals, name)
    return signals
