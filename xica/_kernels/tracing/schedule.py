"""Cutting a trace into stages of straight-line code."""

import collections
import itertools
from collections.abc import Iterable, Mapping, Sequence

from ..._core.stacks import spans
from .graph import BARRIERS, Loop, Node, Scalar, walk
from .program import Instruction, Pass, Program, Update
from .tracer import Trace


def schedule(traced: Trace, most_sums: int, most_loops: int = 2**20) -> Program:
    """Means that do not depend on each other share a pass of up to `most_loops`, each with `most_sums`."""
    planner = _Planner(traced, most_sums, most_loops)
    planner.add_block(traced.stores, traced.writes)
    stages: list[tuple[Update, ...] | Pass] = []
    for stage in planner.stages:
        if isinstance(stage, Pass):
            stages.append(stage)
        elif stages and isinstance(stages[-1], tuple):
            stages[-1] += (stage,)
        else:
            stages.append((stage,))
    return Program(traced.layout, stages, planner.n_slots + planner.n_slots % 2)


def _count_uses(roots: list[Scalar]) -> collections.Counter[Scalar]:
    """How often each node is read, by the roots and by other nodes, those in the bodies of loops too."""
    uses, seen = collections.Counter(roots), set[Node]()
    while roots:
        nodes = [node for node in walk(roots, seen) if node not in seen]
        seen.update(nodes)
        roots = [value for node in nodes if node.op == "loop" for value in node.tag.following]
        uses.update(itertools.chain(roots, *(node.args for node in nodes)))
    return uses


class _Planner:
    def __init__(self, traced: Trace, most_sums: int, most_loops: int) -> None:
        self.stages: list[Update | Pass] = []
        self.n_slots = traced.layout.n_public_slots
        self._slots = dict(traced.inputs)
        self._most_sums, self._most_loops = most_sums, most_loops
        self._uses_left = _count_uses([*(value for _, value in traced.stores), *traced.writes])

    def _allocate(self, nodes: Sequence[Node]) -> dict[Node, int]:
        self.n_slots += len(nodes)
        return dict(zip(nodes, itertools.count(self.n_slots - len(nodes))))

    def add_block(self, stores: list[tuple[int, Scalar]], writes: list[Scalar]) -> None:
        """The passes and loops that these results need, and then the results."""
        nodes = walk([*(value for _, value in stores), *writes], self._slots)
        barriers = [node for node in nodes if node.op in BARRIERS and node not in self._slots]
        write_depth = 1 + max((value.depth for value in writes if isinstance(value, Node)), default=0)
        for depth in sorted({write_depth, *(node.depth for node in barriers)}):
            ready = [node for node in barriers if node.depth == depth]
            self.add_pass([node for node in ready if node.op == "mean"], writes * (depth == write_depth))
            for loop in (node for node in ready if node.op == "loop"):
                slots = self.add_loop(loop.tag, loop.args)
                self._slots |= {n: slots[n.tag] for n in nodes if n.op == "result" and n.args[0] is loop}
        self.add_update(stores)

    def add_update(self, stores: Sequence[tuple[int, Scalar]], needed: Iterable[Scalar] = ()) -> None:
        """Store these, and compute `needed`. What a later stage reads is kept in a slot."""
        values = [value for _, value in stores]
        new = [node for node in walk([*values, *needed], self._slots) if node not in self._slots]
        self._uses_left.subtract(collections.Counter(itertools.chain(values, *(node.args for node in new))))
        kept = self._allocate([node for node in new if self._uses_left[node] > 0])
        if results := [("store", *store) for store in (*stores, *((s, node) for node, s in kept.items()))]:
            reads = {node: Instruction("load", place=slot) for node, slot in self._slots.items()}
            self.stages.append(Update(_code(reads, results)))
        self._slots |= kept

    def add_loop(self, loop: Loop, inputs: Sequence[Scalar]) -> dict[Node, int]:
        """Each step fills the slots of the items, and runs the one body. It gives the results' slots."""
        slots = self._allocate(loop.carried)
        n_outside = len(inputs) - len(loop.start) - len(loop.items) * len(loop.steps)
        self.add_update(list(zip(slots.values(), loop.start, strict=True)), inputs[:n_outside])
        items, body = self._allocate(loop.items), list[Update | Pass]()
        self._slots |= slots | items
        for step in loop.steps:
            self.add_update(list(zip(items.values(), step, strict=True)))
            if body:
                self.stages += body
            else:
                first = len(self.stages)
                self.add_block(list(zip(slots.values(), loop.following, strict=True)), [])
                body = self.stages[first:]
        return slots

    def add_pass(self, means: list[Node], writes: list[Scalar]) -> None:
        if not means and not writes:
            return
        groups = [means] if writes else _group(means, self._most_sums)
        self._store_parameters([*(mean.args[0] for mean in means), *writes])  # One update for all passes.
        for own in spans(len(groups), self._most_loops):
            self._add_loops(groups[own], writes)

    def _add_loops(self, groups: list[list[Node]], writes: list[Scalar]) -> None:
        terms = [[mean.args[0] for mean in group] for group in groups]
        reads = self._store_parameters([*itertools.chain(*terms), *writes])
        staged = _shared(terms, reads)
        shared = _code(reads, _to("stage", staged))
        reads |= {node: Instruction("unstage", place=row) for row, node in enumerate(staged)}
        loops = [_code(reads, _to("write", writes) + _to("accumulate", group)) for group in terms]
        self.stages.append(Pass(shared, loops, self.n_slots))
        self._slots |= self._allocate(list(itertools.chain(*groups)))

    def _store_parameters(self, terms: list[Scalar]) -> dict[Node, Instruction]:
        """Have an update compute what is the same for all samples, and say how the pass reads it."""
        operands = [arg for node in walk(terms, self._slots) if node.per_sample for arg in node.args]
        parameters = dict.fromkeys(x for x in (*operands, *terms) if isinstance(x, Node) and not x.per_sample)
        self.add_update([], parameters)
        return {node: Instruction("parameter", place=self._slots[node]) for node in parameters}


def _group(means: list[Node], most: int) -> list[list[Node]]:
    """Split means into groups of about equal size. Those with a common last factor stay together."""

    def last_factor(mean: Node) -> int:
        term = mean.args[0]
        return max((arg.number for arg in term.args if isinstance(arg, Node)), default=term.number)

    groups: list[list[Node]] = []
    for _, together in itertools.groupby(sorted(means, key=last_factor), key=last_factor):
        cluster = list(together)
        even_size = len(means) / -(-len(means) // most)
        if not groups or len(groups[-1]) >= even_size or len(groups[-1]) + len(cluster) > most:
            groups.append([])
        groups[-1] += cluster
    return groups


def _shared(groups: list[list[Node]], parameters: Mapping[Node, Instruction]) -> list[Node]:
    """The last per-sample values that more than one group of terms needs."""
    needs = [[node for node in walk(terms, parameters) if node.per_sample] for terms in groups]
    users = collections.Counter(itertools.chain(*needs))
    operands = [arg for node, count in users.items() if count == 1 for arg in node.args]
    common = {node for node in itertools.chain(operands, *groups) if users[node] > 1}
    return sorted(common, key=lambda node: node.number)


def _to(op: str, values: Iterable[Scalar]) -> list[tuple[str, int, Scalar]]:
    return [(op, place, value) for place, value in enumerate(values)]


def _code(reads: Mapping[Node, Instruction], results: list[tuple[str, int, Scalar]]) -> list[Instruction]:
    """Compute each result from `reads`, and hand it to its operation and place."""
    code: list[Instruction] = []
    deferred: list[Instruction] = []
    lines: dict[Node, int] = {}
    known, held = set(reads), {line.place: node for node, line in reads.items()}
    for op, place, result in results:
        for node in walk([result], known):
            if node not in lines:
                known.add(node)
                lines[node] = len(code)
                code.append(reads.get(node) or _instruction(node, lines))
        line = Instruction(op, (_operand(result, lines),), place)
        # A store may replace a value that a later line still has to load.
        (deferred if op == "store" and place in held and held[place] not in lines else code).append(line)
    return code + deferred


def _instruction(node: Node, lines: Mapping[Node, int]) -> Instruction:
    return Instruction(node.op, tuple([_operand(arg, lines) for arg in node.args]), node.tag or 0)


def _operand(value: Scalar, lines: Mapping[Node, int]) -> int | float:
    return lines[value] if type(value) is Node else float(value)
