"""One method on one whitened batch, with its estimates at chosen iterations."""

from collections.abc import Sequence

from .._core.backends import namespace
from .._core.interfaces import Array
from .._core.loop import MAX_ITER
from .._kernels import Kernels, resolve_kernels
from ..separation.engine import White
from ..separation.estimate import Estimate
from ..separation.models.contrast import Contrast
from ..separation.start import Start, first_estimate
from ..separation.strategy import minimise
from .methods import Method


def separate(method: Method, white: White, counts: Sequence[int]) -> tuple[Estimate, list[Array]]:
    """The last estimate, and W after each count of iterations. The counts ascend to `max_iter`."""
    Z, plan = white.signals, method.plan
    functions = method.contrast.functions if isinstance(method.contrast, Contrast) else []
    kernels = Kernels(resolve_kernels("auto", Z, 1, functions).choice, is_long_job=True)
    start = first_estimate(kernels, white, Start(None, plan.model.start(1, Z.shape[1], Z.shape[2], 0)), plan)
    snapshots = _Snapshots(start.W, counts) if counts else None
    end, _ = minimise(kernels, Z, start, plan, snapshots)
    return end, snapshots.ending_at(end) if snapshots else []


class _Snapshots:
    """A `Watch` that keeps W at each of these counts. A call gives the iterations until the next one."""

    def __init__(self, start: Array, counts: Sequence[int]) -> None:
        xp = self._xp = namespace(start)
        self._counts = xp.asarray([*counts, MAX_ITER + 1], dtype=xp.float64)
        self._estimates = xp.stack([start] * len(self._counts))  # The last takes the steps after all counts.

    def __call__(self, estimate: Estimate) -> int:
        xp, n_iter = self._xp, estimate.n_iter[:, 0, 0].astype(self._counts.dtype)
        self._estimates[xp.searchsorted(self._counts, n_iter), xp.arange(len(n_iter))] = estimate.W
        gaps = self._counts[xp.searchsorted(self._counts, n_iter, side="right")] - n_iter
        return int(xp.min(xp.where(estimate.running[:, 0, 0], gaps, MAX_ITER)))

    def ending_at(self, last: Estimate) -> list[Array]:
        has_ended = last.n_iter <= self._counts[:-1, None, None, None]
        return list(self._xp.where(has_ended, last.W, self._estimates[:-1]))
