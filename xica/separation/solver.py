"""One chunk of problems, from signals to sources, without leaving its device."""

import dataclasses
import math
from typing import NamedTuple

from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array, Kernels, Namespace
from .._core.loop import Status
from .._core.samples import own_threads
from .._core.stacks import equally_long, indices, merge, pad, take
from .._core.whitening import WhiteData, Whitening, whiten
from .._kernels import select_kernels
from .components import describe
from .history import History
from .rules import RULES
from .start import Start, whitened_start
from .statistics import identifiable, model_cost
from .strategy import Strategy

# Cheap and generous: it only picks the sources in which an outlier is then looked for.
_SPREAD_OF_ONE_PEAK = 1.003


class Solution(NamedTuple):
    """The small arrays of a result, with room for all the sources that were asked for."""

    demixing: Array
    mixing: Array
    scale: Array
    subgaussian: Array
    identifiable: Array
    has_one_peak: Array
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
    strategy: Strategy
    center: bool | None
    keep_order: bool
    history: bool
    kernels: str
    has_run_fused: bool = False

    def solve(self, X: Array, start: Start | None, out: Array) -> Solution:
        """Separate a stack. `out` holds the whitened data meanwhile, and the sources in the end."""
        xp = namespace(X)
        kernels = select_kernels(self.kernels, X)
        with own_threads(X):
            whitening = whiten(kernels, X, self.center)
            counts = to_numpy(whitening.rank).clip(max=self.n_sources)
            if counts.min() == counts.max():
                solution = self._solve_equal_rank(X, whitening, start, int(counts[0]), out)
            else:
                solution = self._solve_by_rank(X, whitening, start, counts, out)
            kernels.transform(
                xp.astype(solution.demixing, X.dtype), X, xp.astype(solution.mean, X.dtype), out
            )
        return solution

    def _solve_by_rank(
        self, X: Array, whitening: Whitening, start: Start | None, counts: Array, room: Array
    ) -> Solution:
        xp = namespace(X)
        groups, solutions = [], []
        for count in set(counts.tolist()):
            groups.append(group := indices(xp.asarray(counts == count, device=X.device)))
            signals, *own = take([X, *whitening], group)
            own_start = start and Start(*take(start, group))
            solutions.append(self._solve_equal_rank(signals, Whitening(*own), own_start, count, room))
        histories = equally_long([solution.history for solution in solutions])
        solutions = [s._replace(history=history) for s, history in zip(solutions, histories, strict=True)]
        return Solution(*merge(list(zip(groups, solutions, strict=True))))

    def _solve_equal_rank(
        self, X: Array, whitening: Whitening, start: Start | None, count: int, room: Array
    ) -> Solution:
        xp = namespace(X)
        if count == 0:
            return self._silence(xp, whitening)
        whitener, colourer = whitening.matrix[:, :count, :], whitening.inverse[:, :, :count]
        shape = (X.shape[0], count, X.shape[-1])
        outer = select_kernels(self.kernels, X)
        room = xp.reshape(xp.reshape(room, (-1,))[: math.prod(shape)], shape)
        data, inner = WhiteData(outer, whitener, X, whitening.mean, room), select_kernels(self.kernels, room)
        if inner.name != "reference" and (inner.name != "wide" or self.strategy.method not in RULES):
            self.has_run_fused = True

        history = History(inner, self.strategy.contrast) if self.history else None
        W = self._first_estimate(outer, room, start, colourer)
        known = start and start.is_subgaussian[:, :count, :]
        state, is_subgaussian, summary = self.strategy.minimise(inner, data, W, known, history)

        cost = model_cost(xp, state.estimate, summary.cost, is_subgaussian)
        is_identifiable = identifiable(data.signals, state.estimate, summary, is_subgaussian)
        flags = xp.concat(
            [is_subgaussian, is_identifiable, summary.spread_of_peaks < _SPREAD_OF_ONE_PEAK], axis=-1
        )
        demixing, mixing, scale, objective, flags = outer.run(
            describe, None, state.estimate, cost, xp.astype(flags, xp.float32), whitener, colourer,
            keep_order=self.keep_order,
        )  # fmt: skip
        flags = pad(flags, self.n_sources, -2) > 0
        return Solution(
            pad(demixing, self.n_sources, -2),
            pad(mixing, self.n_sources, -1),
            pad(scale, self.n_sources, -1),
            flags[..., 0],
            flags[..., 1],
            flags[..., 2],
            objective,
            history.ending_at(objective) if history else objective[:, None][:, :0],
            xp.astype(state.n_iter, xp.int64),
            state.converged,
            state.status(is_deficient=count < self.n_sources),
            whitening.mean,
            whitening.rank,
        )

    def _first_estimate(self, kernels: Kernels, Z: Array, start: Start | None, colourer: Array) -> Array:
        xp, (n_problems, count, _) = namespace(Z), Z.shape
        if start is None:
            return xp.broadcast_to(xp.eye(count, dtype=Z.dtype, device=Z.device), (n_problems, count, count))
        orthogonal = self.strategy.method == "fastica"
        (W,) = kernels.run(
            whitened_start, None, start.demixing[:, :count, :], colourer, orthogonal=orthogonal
        )
        return xp.astype(W, Z.dtype)

    def _silence(self, xp: Namespace, whitening: Whitening) -> Solution:
        """The solution of problems of rank zero."""
        mixing = xp.zeros_like(whitening.inverse[:, :, : self.n_sources])
        zeros = xp.real(mixing[:, 0, :])
        return Solution(
            demixing=mixing.mT,
            mixing=mixing,
            scale=zeros,
            subgaussian=zeros > 0,
            identifiable=zeros > 0,
            has_one_peak=zeros > 0,
            objective=zeros[:, 0],
            history=zeros[:, : int(self.history)],
            n_iter=whitening.rank,
            converged=whitening.rank > 0,
            status=xp.full_like(whitening.rank, int(Status.RANK_DEFICIENT), dtype=xp.int8),
            mean=whitening.mean,
            rank=whitening.rank,
        )
