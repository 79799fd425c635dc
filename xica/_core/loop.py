"""The one iteration loop: it stops each problem on its own and drops it from the work."""

import enum
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from .backends import namespace
from .interfaces import Array, Kernels, Namespace
from .linalg import power, total_power
from .stacks import indices, merge, take

MAX_ITER = 10**7  # Kernels count in floating point, and single precision is exact up to here.
_SHRINK_AT = 0.75

Step: TypeAlias = Callable[..., tuple[Array, Array]]
"""``step(xp, signals, estimate, *parameters)`` gives the next estimate and the gradient at this one."""


class Status(enum.IntEnum):
    """How one problem ended."""

    CONVERGED = 0
    MAX_ITER = 1
    """It used all of `max_iter`."""
    DIVERGED = 2
    """A step overflowed. The result holds the last finite estimate."""
    RANK_DEFICIENT = 3
    """The data holds fewer sources than were asked for. Those that it holds were separated."""


class State(NamedTuple):
    running: Array
    converged: Array
    n_iter: Array
    estimate: Array

    def status(self, is_deficient: bool) -> Array:
        xp = namespace(self.running)
        status = xp.full_like(self.running, int(Status.DIVERGED), dtype=xp.int8)
        for ended_so, code in ((self.converged, Status.CONVERGED), (self.running, Status.MAX_ITER)):
            status = xp.where(ended_so, int(Status.RANK_DEFICIENT if is_deficient else code), status)
        return status


def iterate(
    kernels: Kernels,
    step: Step,
    signals: Array,
    start: Array,
    *parameters: float,
    tol: float,
    max_iter: int,
    watch: Callable[[Array], None] | None = None,
) -> State:
    """Run `step` from `start`. A problem that is still running at the end has used all of `max_iter`.

    `watch` is called with the estimates of all problems after each step.
    """
    xp = namespace(signals)
    running = xp.ones(start.shape[0], dtype=xp.bool, device=start.device)
    state = State(running, ~running, xp.zeros_like(running, dtype=xp.float32), start)
    problems = xp.arange(start.shape[0], device=start.device)
    finished = []
    steps_left = max_iter + (tol > 0)  # The last estimate is judged by the step that would follow it.
    while steps_left:
        times = 1 if watch else min(steps_left, kernels.steps_between_looks)
        state = State(
            *kernels.repeat(_advance, signals, state, tol, max_iter, *parameters, times=times, step=step)
        )
        steps_left -= times
        if watch:
            watch(state.estimate)
        if not steps_left or not (n_running := int(xp.count_nonzero(state.running))):
            break
        if not watch and n_running <= _SHRINK_AT * signals.shape[0]:
            stopped, running = indices(~state.running), indices(state.running)
            finished.append((xp.take(problems, stopped), take(state, stopped)))
            problems, signals = take([problems, signals], running)
            state = State(*take(state, running))
    return State(*merge([*finished, (problems, state)]))


def _advance(
    xp: Namespace,
    signals: Array,
    running: Array,
    converged: Array,
    n_iter: Array,
    estimate: Array,
    tol: float,
    max_iter: int,
    *parameters: float,
    step: Step,
) -> State:
    proposal, gradient = step(xp, signals, estimate, *parameters)
    is_finite = total_power(xp, proposal)[..., 0, 0] < math.inf
    is_flat = xp.all(power(xp, gradient) < tol * tol, axis=(-2, -1))
    converged = converged | (running & is_flat)
    running = running & ~is_flat & is_finite
    moves = running & (n_iter < max_iter)
    return State(
        running,
        converged,
        xp.where(moves, n_iter + 1, n_iter),
        xp.where(moves[..., None, None], proposal, estimate),
    )
