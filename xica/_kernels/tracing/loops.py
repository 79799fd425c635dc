"""`scan` on symbols: a long loop is traced once, and not once for each step."""

import contextvars
import functools
import itertools
from collections.abc import Callable

from ..._core import sizes
from ..._core.interfaces import Namespace, Record
from ..._core.records import leaves, mapped
from .graph import Graph, Loop, Node, Scalar, walk
from .symbolic import Symbolic

current_graph: contextvars.ContextVar[Graph] = contextvars.ContextVar("current_graph")
"""A loop's state may be all constants, which do not know their graph."""


def scan(
    xp: Namespace, step: Callable[..., Record], state: Record, *stacks: Symbolic, times: int = 0
) -> Record:
    recording = current_graph.get()
    first_inside, times = len(recording), times or stacks[0].shape[-3]
    steps = [tuple(stack[..., i, :, :] for stack in stacks) for i in range(times)]
    carried, items = (
        _symbols(r, lambda _: recording.node("carried", tag=object())) for r in (state, steps[0])
    )
    following = _scalars(step(carried, *items))
    if times == 1 or (stacks and (len(recording) - first_inside) * times <= sizes.LONGEST_UNROLLED_LOOP):
        return functools.reduce(lambda state, own: step(state, *own), steps, state)

    body, outside = _body(following, first_inside)
    is_read = [item in body for item in _scalars(items)]
    read_items, *values = (list(itertools.compress(_scalars(own), is_read)) for own in (items, *steps))
    loop = Loop(_scalars(state), _scalars(carried), following, read_items, values)
    node = recording.node("loop", *outside, *loop.start, *itertools.chain(*values), tag=loop)
    return _symbols(carried, lambda own: recording.node("result", node, tag=own))


class _Before:
    """The nodes from before a loop, but for those of each sample, which a pass in it must compute itself."""

    def __init__(self, first_inside: int) -> None:
        self._first_inside = first_inside

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and node.number < self._first_inside and not node.per_sample


def _body(following: list[Scalar], first_inside: int) -> tuple[set[Node], list[Node]]:
    """The nodes that a step needs, and those of them that it reads from outside."""
    nodes = walk(following, before := _Before(first_inside))
    return set(nodes), [node for node in nodes if node in before]


def _scalars(record: Record) -> list[Scalar]:
    return [scalar for array in leaves(record) for scalar in array.scalars()]


def _symbols(record: Record, make: Callable[[Scalar], Node]) -> Record:
    return mapped(lambda array: Symbolic.from_scalars(list(map(make, array.scalars())), array.spec), record)
