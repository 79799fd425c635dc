"""The one iteration loop: it stops each problem on its own and drops it from the work."""

import enum
import math
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

from .backends import namespace
from .interfaces import Array, Formula, Kernels, Namespace
from .linalg import power, total_power
from .stacks import indices, merge, take

MAX_ITER = 10**7  # Kernels count in floating point, and single precision is exact up to here.
_SHRINK_AT = 0.75

type Step = Callable[..., tuple[Array, Array]]
"""``step(xp, signals, estimate, *parameters)`` gives the next estimate and the gradient at this one."""
AnyState = TypeVar("AnyState", bound=NamedTuple)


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
    """A problem that is still running at the end has used all of its iterations."""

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


def begin(start: Array) -> State:
    xp = namespace(start)
    running = xp.ones(start.shape[0], dtype=xp.bool, device=start.device)
    return State(running, ~running, xp.zeros_like(running, dtype=xp.float32), start)


def iterate[AnyState: NamedTuple](
    kernels: Kernels,
    formula: Formula,
    signals: Array,
    state: AnyState,
    *values: float,
    steps: int,
    watch: Callable[[AnyState], None] | None = None,
    **settings: Hashable,
) -> AnyState:
    """Feed `formula` its own result until no problem is running, or for at most `steps` steps.

    `state` is a named tuple that begins like `State`. `watch` sees it, for all problems, after each step.
    """
    xp, rebuild = namespace(signals), type(state)._make
    problems = xp.arange(signals.shape[0], device=signals.device)
    finished = []
    while steps > 0:
        times = 1 if watch else min(steps, kernels.steps_between_looks)
        state = rebuild(kernels.repeat(formula, signals, state, *values, times=times, **settings))
        steps -= times
        if watch:
            watch(state)
        if not steps or not (n_running := int(xp.count_nonzero(state[0]))):
            break
        if not watch and n_running <= _SHRINK_AT * signals.shape[0]:
            stopped, running = indices(~state[0]), indices(state[0])
            finished.append((xp.take(problems, stopped), take(state, stopped)))
            problems, signals = take([problems, signals], running)
            state = rebuild(take(state, running))
    return rebuild(merge([*finished, (problems, state)]))


def is_flat(xp: Namespace, gradient: Array, tol: Array | float) -> Array:
    """The stop rule."""
    return xp.all(power(xp, gradient) < tol * tol, axis=(-2, -1))


def advance(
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
    """The formula for a rule that needs no memory. Judging the last estimate takes one step more."""
    proposal, gradient = step(xp, signals, estimate, *parameters)
    is_finite = total_power(xp, proposal)[..., 0, 0] < math.inf
    converged = converged | (running & is_flat(xp, gradient, tol))
    running = running & ~converged & is_finite
    moves = running & (n_iter < max_iter)
    return State(
        running,
        converged,
        xp.where(moves, n_iter + 1, n_iter),
        xp.where(moves[..., None, None], proposal, estimate),
    )
