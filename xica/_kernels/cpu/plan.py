"""From a program to machine code, and the plan by which the skeleton calls it."""

import base64
import collections
import functools
import itertools
from typing import TypedDict

from ..tracing.pieces import cut
from ..tracing.program import Pass, Program, Update
from .job import TILE_VECTORS, UPDATE
from .native import object_code
from .source import Printer

_LONG_UPDATE = 2500  # Lines. Optimising a longer one takes seconds, and only loops and sweeps repay that.
_LONGEST_FOLD = 64  # Sums. LLVM allocates registers in quadratic time.


class StagePlan(TypedDict):
    calls: list[tuple[str, int]]
    """Each function's name, and the number of its first sum."""
    first_slot: int
    n_sums: int
    n_staged: int
    n_lines: int


class Plan(TypedDict):
    objects: list[str]
    """In base 64."""
    stages: list[StagePlan]
    lanes: int
    n_slots: int


def compile_program(program: Program, lanes: int) -> Plan:
    writer = _Writer(program, lanes)
    stages = [
        writer.pass_(stage) if isinstance(stage, Pass) else writer.updates(stage) for stage in program.stages
    ]
    objects = [
        base64.b64encode(object_code("".join(parts), effort)).decode()
        for effort, parts in writer.sources.items()
    ]
    return Plan(objects=objects, stages=stages, lanes=lanes, n_slots=writer.n_slots)


class _Writer:
    def __init__(self, program: Program, lanes: int) -> None:
        self.sources: dict[int, list[str]] = collections.defaultdict(list)
        """The IR to compile at each of LLVM's optimisation levels."""
        self.n_slots = program.n_slots
        self._program, self._printer = program, Printer(program.layout, lanes, TILE_VECTORS)
        self._names: dict[tuple[str, int], str] = {}
        self._n_runs = collections.Counter(u for s in program.stages if isinstance(s, tuple) for u in s)
        self._update, self.pass_ = functools.cache(self._pieces), functools.cache(self._pass)

    def updates(self, stage: tuple[Update, ...]) -> StagePlan:
        calls, n_lines = [call for u in stage for call in self._update(u)], sum(len(u.code) for u in stage)
        return StagePlan(calls=calls, first_slot=0, n_sums=UPDATE, n_staged=0, n_lines=n_lines)

    def _pieces(self, update: Update) -> list[tuple[str, int]]:
        pieces, n_slots = cut(update.code, self._program.n_slots)
        self.n_slots = max(self.n_slots, n_slots)
        is_swept = self._program.layout.is_gated and max(self._n_runs.values()) > 1
        longest = _LONG_UPDATE * (4 if is_swept or self._n_runs[update] > 1 else 1)
        effort = 0 if len(update.code) > longest else 2
        return [(self._define(self._printer.update(piece), effort), 0) for piece in pieces]

    def _pass(self, stage: Pass) -> StagePlan:
        *offsets, n_sums = itertools.accumulate(stage.loop_sizes, initial=0)
        loops = [(stage.shared, 0), *zip(stage.loops, offsets, strict=True)]
        calls = [(self._define(self._printer.loop(code)), offset) for code, offset in loops if code]
        return StagePlan(
            calls=[*calls, (self._fold(n_sums), 0)],
            first_slot=stage.first_slot,
            n_sums=n_sums,
            n_staged=stage.n_staged,
            n_lines=sum(len(code) for code, _ in loops),
        )

    def _fold(self, n_sums: int) -> str:
        sizes = [min(_LONGEST_FOLD, n_sums - first) for first in range(0, n_sums, _LONGEST_FOLD)]
        names = {size: self._define(self._printer.fold(size)) for size in dict.fromkeys(sizes)}
        if len(sizes) == 1:
            return names[n_sums]
        return self._define(self._printer.in_blocks([names[size] for size in sizes], _LONGEST_FOLD))

    def _define(self, function: str, effort: int = 2) -> str:
        if (function, effort) not in self._names:
            self._names[function, effort] = name = f"f{len(self._names)}"
            self.sources[effort].append(f"define void @{name}{function}")
        return self._names[function, effort]
