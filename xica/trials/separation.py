"""One method on one whitened batch, with its estimates on the way."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from .._core.backends import namespace
from .._core.interfaces import Array, Kernels
from .._core.linalg import identity
from .._core.loop import State
from .._core.whitening import WhiteData
from .._kernels import resolve_kernels, select_kernels
from ..separation import Contrast
from ..separation.history import History
from ..separation.strategy import Strategy
from .methods import Method


def separate(method: Method, data: WhiteData, counts: Sequence[int]) -> tuple[State, list[Array]]:
    """The last state, and the estimate after each count of iterations. The counts ascend to `max_iter`."""
    xp, strategy, (n_trials, rank, _) = namespace(data.room), method.strategy, data.room.shape
    functions = method.contrast.functions if isinstance(method.contrast, Contrast) else []
    is_traceable = resolve_kernels("auto", data.room, rank, functions) == "auto"
    kernels = select_kernels("fused" if is_traceable else "reference", data.room)
    start = xp.broadcast_to(identity(xp, data.room), (n_trials, rank, rank))
    if counts and not strategy.is_adaptive and strategy.method != "auto":
        return _in_stages(strategy, kernels, data, start, counts)
    snapshots = _Snapshots(start, counts) if counts else None
    state = strategy.minimise(kernels, data, start, None, snapshots).state
    return state, snapshots.ending_at(state) if snapshots else []


def _in_stages(
    strategy: Strategy, kernels: Kernels, data: WhiteData, W: Array, counts: Sequence[int]
) -> tuple[State, list[Array]]:
    """A plain rule remembers nothing but its estimate, so it can stop and go on at full speed."""
    estimates, n_iter, done = {}, 0, 0
    for count in dict.fromkeys([*counts, strategy.max_iter]):
        stage = dataclasses.replace(strategy, max_iter=count - done)
        state = stage.minimise(kernels, data, W, None, None).state
        W = estimates[count] = state.estimate
        n_iter, done = n_iter + state.n_iter, count
    return state._replace(n_iter=n_iter), [estimates[count] for count in counts]


class _Snapshots(History):
    """Watches every step of a method with a memory, which would take another path if it were restarted."""

    def __init__(self, start: Array, counts: Sequence[int]) -> None:
        xp = self._xp = namespace(start)
        self._counts = xp.asarray(counts, dtype=xp.float32)
        self._estimates = xp.stack([start] * (len(counts) + 1))  # The last takes the steps after all counts.

    def watcher(self, Z: Array, problems: Array | None) -> Callable[[Any], None]:
        trials = self._xp.arange(len(Z)) if problems is None else problems

        def watch(state: Any) -> None:
            next_count = self._xp.searchsorted(self._counts, state.n_iter.astype(self._counts.dtype))
            self._estimates[next_count, trials] = state.estimate

        return watch

    def ending_at(self, last: State) -> list[Array]:
        has_ended = (last.n_iter <= self._counts[:, None])[..., None, None]
        return list(self._xp.where(has_ended, last.estimate, self._estimates[:-1]))
