"""Running a formula on symbols."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._core.interfaces import Formula, Record
from ..._core.records import mapped, own_leaves, unwrapped
from ..._core.samples import average
from . import graph, namespace
from .graph import Graph, Node, Scalar
from .loops import current_graph
from .program import Field, Layout, Spec
from .symbolic import Symbolic, lift


class Call(NamedTuple):
    kind: Literal["run", "repeat", "write"]
    """To repeat, results take the slots of the first values. To write, the first result is signals."""
    formula: Formula
    settings: dict[str, Any]


class Trace(NamedTuple):
    layout: Layout
    inputs: dict[Node, int]
    """The slot of each input."""
    stores: list[tuple[int, Scalar]]
    """The results for the table, with their slots."""
    writes: list[Scalar]
    """The results for each sample."""


@np.errstate(all="ignore")  # Constants may be infinite or NaN.
def trace(call: Call, signals: Spec | None, structure: Record, values: list[Spec]) -> Trace:
    """Record a formula whose arguments have this `structure`, and arrays with the specs in `values`."""
    formula = functools.partial(call.formula, **call.settings)
    feeds_back, writes_signals = call.kind == "repeat", call.kind == "write"
    current_graph.set(recording := Graph())
    inputs, n_slots = _fields((spec for spec in values if not spec.is_per_sample), 0)
    rows = itertools.accumulate((spec.n_slots for spec in values if spec.is_per_sample), initial=0)
    slots = (field.first_slot for field in inputs)
    arguments = [
        _symbols(recording, "given", spec, next(rows))
        if spec.is_per_sample
        else _symbols(recording, "input", spec, next(slots))
        for spec in values
    ]
    symbols = iter(arguments)
    records = mapped(lambda _: next(symbols), structure)
    result = own_leaves(formula(namespace, signals and _symbols(recording, "sample", signals, 0), *records))
    recording.close()
    results, writes = (result[1:], result[0].scalars()) if writes_signals else (result, [])
    if feeds_back:
        outputs = inputs[: len(results)]
    else:
        outputs, n_slots = _fields((array.spec for array in results), n_slots)
    stores = [
        store
        for field, array in zip(outputs, results, strict=True)
        for store in enumerate(array.scalars(), field.first_slot)
    ]
    dtypes = [spec.dtype for spec in (signals, *values) if spec]
    is_double = recording.is_double or any(dtype in (np.float64, np.complex128) for dtype in dtypes)
    parts = result[0].spec.parts if writes_signals else 1
    layout = Layout(
        np.dtype("f8" if is_double else "f4"), signals, parts, inputs, outputs, n_slots, feeds_back
    )
    nodes = (node for array in arguments for node in array.scalars())
    return Trace(layout, {node: node.tag for node in nodes if node.op == "input"}, stores, writes)


@np.errstate(all="ignore")
def tracing_error(function: Formula) -> str | None:
    """Why ``function(xp, real_array)`` cannot be traced, if it cannot."""
    try:
        function(namespace, _symbols(Graph(), "sample", Spec((1, 1), np.dtype("f4")), 0))
    except (AttributeError, TypeError) as error:
        return str(error).replace(f"module '{namespace.__name__}'", "xp")
    return None


def _fields(specs: Iterable[Spec], slot: int) -> tuple[list[Field], int]:
    fields = []
    for spec in specs:
        fields.append(Field(spec, slot))
        slot += spec.n_slots + spec.n_slots % 2  # The table is also viewed as complex.
    return fields, slot


def _symbols(recording: Graph, op: str, spec: Spec, first: int) -> Symbolic:
    return Symbolic.from_scalars([recording.node(op, tag=first + i) for i in range(spec.n_slots)], spec)


@average.register(Symbolic)
def _average(signals: Symbolic, statistic: Callable[..., Record], *values: Record) -> Record:
    terms = statistic(signals, *unwrapped(values, lambda own: own, lambda shared: shared))
    return mapped(lambda term: term.on_planes(functools.partial(lift, graph.mean)), terms)
