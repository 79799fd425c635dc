"""From a program to machine code, and the plan by which the skeleton calls it."""

import base64
import collections
import itertools
from typing import TypedDict

from ..tracing import Pass, Program, Update
from .job import TILE_VECTORS, UPDATE
from .native import object_code
from .pieces import cut
from .source import Printer

_LONG_UPDATE = 4000  # Lines. Optimising a longer one takes more time than it saves, unless it repeats.
_LONGEST_FOLD = 64  # Sums. LLVM allocates registers in quadratic time.


class StagePlan(TypedDict):
    calls: list[tuple[str, int]]
    """Each function's name, and the number of its first sum."""
    times: int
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
        writer.update(stage) if isinstance(stage, Update) else writer.pass_(stage) for stage in program.stages
    ]
    objects = [
        base64.b64encode(object_code(source, effort)).decode() for effort, source in writer.sources.items()
    ]
    return Plan(objects=objects, stages=stages, lanes=lanes, n_slots=writer.n_slots)


class _Writer:
    def __init__(self, program: Program, lanes: int) -> None:
        self.sources: dict[int, str] = collections.defaultdict(str)
        """The IR to compile at each of LLVM's optimisation levels."""
        self.n_slots = program.n_slots
        self._program, self._printer = program, Printer(program.layout, lanes, TILE_VECTORS)
        self._names: dict[tuple[str, int], str] = {}

    def update(self, stage: Update) -> StagePlan:
        pieces, n_slots = cut(stage.code, self._program.n_slots)
        self.n_slots = max(self.n_slots, n_slots)
        is_one_off = stage.times == 1 and not self._program.layout.is_gated
        effort = 0 if is_one_off and len(stage.code) > _LONG_UPDATE else 2
        calls = [(self._define(self._printer.update(piece), effort), 0) for piece in pieces]
        return StagePlan(
            calls=calls, times=stage.times, first_slot=0, n_sums=UPDATE, n_staged=0, n_lines=len(stage.code)
        )

    def pass_(self, stage: Pass) -> StagePlan:
        *offsets, n_sums = itertools.accumulate(stage.loop_sizes, initial=0)
        loops = [(stage.shared, 0), *zip(stage.loops, offsets, strict=True)]
        calls = [(self._define(self._printer.loop(code)), offset) for code, offset in loops if code]
        return StagePlan(
            calls=[*calls, (self._fold(n_sums), 0)],
            times=1,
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
            self.sources[effort] += f"define void @{name}{function}"
        return self._names[function, effort]
