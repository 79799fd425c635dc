"""The one iteration loop: it stops each problem on its own and drops it from the work."""

import enum
from collections.abc import Callable, Hashable
from typing import NamedTuple

from .backends import namespace
from .interfaces import Array, Evaluator, Formula, Record
from .records import leaves
from .stacks import indices, merge, take

MAX_ITER = 10**7  # Kernels count in floating point, and single precision is exact up to here.
_SHRINK_AT = 0.75

type Watch = Callable[[Record], int]
"""Sees the state of all problems, and says after how many steps it wants to see it again."""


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


def iterate(
    kernels: Evaluator,
    formula: Formula,
    signals: Array,
    state: Record,
    *values: float,
    steps: int,
    watch: Watch | None = None,
    first_look: int = MAX_ITER,
    **settings: Hashable,
) -> Record:
    """Feed `formula` its own result until no problem is running, or for at most `steps` steps.

    The first array in `state` says which problems are running. The formula must leave the others as they
    are, so that neither the batch nor the time between looks changes a result. An early
    `first_look` saves a GPU idle steps where most problems are expected to stop at once.
    """
    xp, problems, finished = namespace(signals), None, []
    while steps > 0:
        times = min(steps, kernels.steps_between_looks(signals), watch(state) if watch else steps, first_look)
        state = kernels.repeat(formula, signals, state, *values, times=times, **settings)
        steps, first_look = steps - times, MAX_ITER
        is_running = xp.reshape(leaves(state)[0], (-1,))
        if not steps or not (n_running := int(xp.count_nonzero(is_running))):
            break
        if not watch and n_running <= _SHRINK_AT * signals.shape[0]:
            problems = xp.arange(signals.shape[0], device=signals.device) if problems is None else problems
            finished.append(take((problems, state), indices(~is_running)))
            problems, signals, state = take((problems, signals, state), indices(is_running))
    if watch:
        watch(state)
    return merge([*finished, (problems, state)])
