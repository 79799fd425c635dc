"""Expressions of real scalars, simplified as they are built.

Equal expressions are one node, constants fold, and signs move outwards. So a zero in a triangular matrix and
the second half of a Hermitian one cost nothing, though the formula never mentions them. Truth is 1 or 0.
"""

import dataclasses
import math
from collections.abc import Callable, Container, Hashable, Iterable
from typing import Any

import numpy as np

type Scalar = Any
"""A `Node` or a float."""

# What crosses from the samples, or from a loop, to the problem needs a stage of its own.
BARRIERS = ("mean", "loop")


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}
        self.is_double = False

    def node(self, op: str, *args: Scalar, tag: Any = None) -> "Node":
        key = (op, args, tag)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = Node(self, len(self._nodes), op, args, tag)
        return node

    def __len__(self) -> int:
        return len(self._nodes)

    def close(self) -> None:
        """Let go of the nodes. They point back here, and the garbage collector is slow to free cycles."""
        self._nodes.clear()


class Node:
    __slots__ = ("args", "depth", "graph", "number", "op", "per_sample", "tag")

    def __init__(self, graph: Graph, number: int, op: str, args: tuple[Scalar, ...], tag: Any) -> None:
        self.graph, self.number, self.op, self.args, self.tag = graph, number, op, args, tag
        depth, per_sample = 0, op in ("sample", "given")
        for arg in args:
            if type(arg) is Node:
                per_sample |= arg.per_sample
                if arg.depth > depth:
                    depth = arg.depth
        self.depth: int = depth + (op in BARRIERS)
        """How many barriers lie between the inputs and this node."""
        self.per_sample: bool = per_sample and op != "mean"

    # NumPy's matmul and sum call these on arrays of nodes.
    def __add__(self, other: Scalar) -> Scalar:
        return add(self, other)

    def __mul__(self, other: Scalar) -> Scalar:
        return multiply(self, other)

    __radd__, __rmul__ = __add__, __mul__


@dataclasses.dataclass(frozen=True, eq=False)
class Loop:
    """The tag of a "loop" node, whose arguments are all that it reads from outside."""

    start: list[Scalar]
    carried: list[Node]
    following: list[Scalar]
    """The body: the next value of each of `carried`."""
    items: list[Node]
    steps: list[list[Scalar]]
    """For each step, the values of `items`."""


def _is(value: Scalar, op: str) -> bool:
    return type(value) is Node and value.op == op


def _apply(op: str, fold: Callable[..., Any], *args: Scalar) -> Scalar:
    for arg in args:
        if type(arg) is Node:
            return arg.graph.node(op, *args)
    return float(fold(*args))


def _in_order(a: Scalar, b: Scalar) -> bool:
    return type(b) is not Node or (type(a) is Node and a.number <= b.number)


def negative(a: Scalar) -> Scalar:
    if type(a) is not Node:
        return -a
    return a.args[0] if a.op == "neg" else a.graph.node("neg", a)


def add(a: Scalar, b: Scalar) -> Scalar:
    if not _in_order(a, b):
        a, b = b, a
    if type(a) is not Node:
        return a + b
    if b == 0:
        return a
    if a.op == "neg":
        return negative(subtract(a.args[0], b))
    return subtract(a, b.args[0]) if _is(b, "neg") else a.graph.node("add", a, b)


def subtract(a: Scalar, b: Scalar) -> Scalar:
    if type(b) is not Node or b.op == "neg":
        return add(a, negative(b))
    if _is(a, "neg"):
        return negative(add(a.args[0], b))
    if a is b:
        return 0.0
    return b.graph.node("sub", a, b) if _in_order(a, b) else negative(subtract(b, a))


def multiply(a: Scalar, b: Scalar) -> Scalar:
    if not _in_order(a, b):
        a, b = b, a
    if type(a) is not Node:
        return a * b
    if a.op == "neg":
        return negative(multiply(a.args[0], b))
    if a is b and a.op == "sqrt":
        return a.args[0]
    if type(b) is Node:
        return negative(multiply(a, b.args[0])) if b.op == "neg" else a.graph.node("mul", a, b)
    if b < 0:
        return negative(multiply(a, -b))
    return 0.0 if b == 0 else a if b == 1 else a.graph.node("mul", a, b)


def divide(a: Scalar, b: Scalar) -> Scalar:
    if type(b) is not Node:
        return multiply(a, 1 / b if b else math.inf)
    if a == 0:
        return 0.0
    if _is(a, "mul") and b in a.args:
        return a.args[a.args[0] is b]
    return b.graph.node("div", a, b)


def sqrt(a: Scalar) -> Scalar:
    return _apply("sqrt", np.sqrt, a)


def absolute(a: Scalar) -> Scalar:
    return a if _is(a, "sqrt") or _is(a, "abs") else _apply("abs", abs, a)


def floor(a: Scalar) -> Scalar:
    return _apply("floor", np.floor, a)


def two_to_the(whole: Scalar) -> Scalar:
    """``2 ** whole``, for a whole number among the dtype's normal exponents."""
    return _apply("two_to_the", np.exp2, whole)


def exponent(positive: Scalar) -> Scalar:
    """``floor(log2(positive))``, for a normal number."""
    return _apply("exponent", lambda x: np.frexp(x)[1] - 1, positive)


def if_less(a: Scalar, b: Scalar, then: Scalar = 1.0, otherwise: Scalar = 0.0) -> Scalar:
    if type(a) is not Node and type(b) is not Node:
        return then if a < b else otherwise
    return otherwise if a is b or then == otherwise else _apply("if_less", float, a, b, then, otherwise)


def if_equal(a: Scalar, b: Scalar, then: Scalar = 1.0, otherwise: Scalar = 0.0) -> Scalar:
    if type(a) is not Node and type(b) is not Node:
        return then if a == b else otherwise
    return then if then == otherwise else _apply("if_equal", float, a, b, then, otherwise)


def select(condition: Scalar, then: Scalar, otherwise: Scalar) -> Scalar:
    for op, choose in (("if_less", if_less), ("if_equal", if_equal)):
        if _is(condition, op) and condition.args[2:] == (1.0, 0.0):
            return choose(condition.args[0], condition.args[1], then, otherwise)
    return if_equal(condition, 0.0, otherwise, then)


def maximum(a: Scalar, b: Scalar) -> Scalar:
    return if_less(a, b, b, a)


def minimum(a: Scalar, b: Scalar) -> Scalar:
    return if_less(b, a, b, a)


def mean(term: Scalar) -> Scalar:
    """The mean over the samples."""
    if type(term) is not Node or not term.per_sample:
        return term
    return negative(mean(term.args[0])) if term.op == "neg" else term.graph.node("mean", term)


def walk(roots: Iterable[Scalar], leaves: Container[Node] = ()) -> list[Node]:
    """The nodes that `roots` need, each just after its arguments, which keeps few values alive at once."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif type(node) is Node and node not in seen:
            seen.add(node)
            stack.append((node, True))
            if node not in leaves:
                stack += [(arg, False) for arg in reversed(node.args)]
    return order
