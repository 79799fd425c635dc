"""One chunk of problems, from signals to sources, without leaving its device."""

import dataclasses
import math
from typing import NamedTuple

from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array, Namespace
from .._core.loop import Status, Step, iterate
from .._core.stacks import equally_long, indices, merge, pad, take
from .._core.whitening import Whitening, whiten
from .._kernels import select_kernels
from . import baselines, rules
from .components import Components, describe, mean_contrast
from .contrasts import Contrast
from .start import whitened_start

_STEPS: dict[str, Step] = {
    "auxica1": rules.auxica1,
    "auxica2": rules.auxica2,
    "iss": rules.iss,
    "fastica": baselines.fastica,
    "natural_gradient": baselines.natural_gradient,
}


@dataclasses.dataclass(frozen=True)
class Rule:
    """An update rule with its source model. It compares by value, so that its kernel is found again."""

    method: str
    contrast: Contrast

    def __call__(self, xp: Namespace, Z: Array, W: Array, *parameters: float) -> tuple[Array, Array]:
        return _STEPS[self.method](xp, Z, W, self.contrast, *parameters)


class Solution(NamedTuple):
    """The small arrays of a result, with room for all the sources that were asked for."""

    demixing: Array
    mixing: Array
    scale: Array
    objective: Array
    history: Array
    n_iter: Array
    converged: Array
    status: Array
    mean: Array
    rank: Array


@dataclasses.dataclass
class Solver:
    n_sources: int
    rule: Rule
    parameters: tuple[float, ...]
    center: bool | None
    keep_order: bool
    tol: float
    max_iter: int
    history: bool
    kernels: str
    has_run_fused: bool = False

    def solve(self, X: Array, start: Array | None, out: Array) -> Solution:
        """Separate a stack. `out` holds the whitened data meanwhile, and the sources in the end."""
        xp = namespace(X)
        kernels = select_kernels(self.kernels, X)
        whitening = whiten(kernels, X, self.center)
        counts = to_numpy(whitening.rank).clip(max=self.n_sources)
        if counts.min() == counts.max():
            solution = self._solve_equal_rank(X, whitening, start, int(counts[0]), out)
        else:
            groups = {
                int(count): indices(xp.asarray(counts == count, device=X.device)) for count in set(counts)
            }
            solutions = [
                self._solve_equal_rank(
                    xp.take(X, group, axis=0),
                    Whitening(*take(whitening, group)),
                    None if start is None else xp.take(start, group, axis=0),
                    count,
                    out,
                )
                for count, group in groups.items()
            ]
            histories = equally_long([solution.history for solution in solutions])
            solutions = [s._replace(history=history) for s, history in zip(solutions, histories, strict=True)]
            solution = Solution(*merge(list(zip(groups.values(), solutions, strict=True))))
        kernels.transform(xp.astype(solution.demixing, X.dtype), X, xp.astype(solution.mean, X.dtype), out)
        return solution

    def _solve_equal_rank(
        self, X: Array, whitening: Whitening, start: Array | None, count: int, room: Array
    ) -> Solution:
        xp = namespace(X)
        if count == 0:
            return self._silence(xp, whitening)
        whitener, colourer = whitening.matrix[:, :count, :], whitening.inverse[:, :, :count]
        shape = (X.shape[0], count, X.shape[-1])
        outer = select_kernels(self.kernels, X)
        Z = outer.transform(
            whitener, X, whitening.mean, xp.reshape(xp.reshape(room, (-1,))[: math.prod(shape)], shape)
        )
        inner = select_kernels(self.kernels, Z)
        self.has_run_fused |= inner.name == "fused"

        def components(W: Array) -> Components:
            (cost,) = inner.run(mean_contrast, Z, W, contrast=self.rule.contrast)
            return Components(
                *outer.run(describe, None, W, cost, whitener, colourer, keep_order=self.keep_order)
            )

        if start is None:
            W = xp.broadcast_to(xp.eye(count, dtype=X.dtype, device=X.device), (X.shape[0], count, count))
        else:
            orthogonal = self.rule.method == "fastica"
            (W,) = outer.run(whitened_start, None, start[:, :count, :], colourer, orthogonal=orthogonal)
            W = xp.astype(W, X.dtype)
        history = [components(W).objective] if self.history else []
        watch = (lambda W: history.append(components(W).objective)) if self.history else None
        end = iterate(
            inner, self.rule, Z, W, *self.parameters, tol=self.tol, max_iter=self.max_iter, watch=watch
        )

        demixing, mixing, scale, objective = components(end.estimate)
        return Solution(
            pad(demixing, self.n_sources, -2),
            pad(mixing, self.n_sources, -1),
            pad(scale, self.n_sources, -1),
            objective,
            xp.stack(history, axis=-1) if history else objective[:, None][:, :0],
            xp.astype(end.n_iter, xp.int64),
            end.converged,
            end.status(is_deficient=count < self.n_sources),
            whitening.mean,
            whitening.rank,
        )

    def _silence(self, xp: Namespace, whitening: Whitening) -> Solution:
        """The solution of problems of rank zero."""
        mixing = xp.zeros_like(whitening.inverse[:, :, : self.n_sources])
        scale = xp.real(mixing[:, 0, :])
        status = xp.full_like(whitening.rank, int(Status.RANK_DEFICIENT), dtype=xp.int8)
        history, converged = scale[:, : int(self.history)], whitening.rank > 0
        return Solution(
            mixing.mT, mixing, scale, scale[:, 0], history, whitening.rank, converged, status, whitening.mean,
            whitening.rank,
        )  # fmt: skip
