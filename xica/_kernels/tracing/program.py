"""What the code generators are given: a table of slots per problem, and stages that work on it."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np


def real_type_name(dtype: np.dtype[Any]) -> str:
    """As both C and LLVM call it."""
    return "float" if np.finfo(dtype).bits == 32 else "double"


class Spec(NamedTuple):
    """The shape and dtype of one problem's array."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_per_sample: bool = False

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def parts(self) -> int:
        return 2 if self.is_complex else 1

    @property
    def n_slots(self) -> int:
        return math.prod(self.shape) * self.parts


class Field(NamedTuple):
    spec: Spec
    first_slot: int


class Layout(NamedTuple):
    dtype: np.dtype[Any]
    """The real dtype of the table and of all arithmetic."""
    signals: Spec | None
    written_parts: int
    """2 if the signals that it writes are complex, else 1."""
    inputs: list[Field]
    outputs: list[Field]
    n_public_slots: int
    """Inputs and outputs come first in the table. The slots after them are scratch."""
    is_gated: bool
    """Whether a problem with 0 in its first slot is left out of the passes."""

    @classmethod
    def from_json(cls, parts: list[Any]) -> "Layout":
        """From nested lists, with dtypes as their names."""

        def spec(shape: list[int], dtype: str, is_per_sample: bool) -> Spec:
            return Spec(tuple(shape), np.dtype(dtype), is_per_sample)

        dtype, signals, written_parts, inputs, outputs, *rest = parts
        inputs, outputs = ([Field(spec(*own), slot) for own, slot in fields] for fields in (inputs, outputs))
        return cls(np.dtype(dtype), signals and spec(*signals), written_parts, inputs, outputs, *rest)


class Instruction(NamedTuple):
    """One line of code. Its result is named by its position in the list.

    Arithmetic is named as in `graph`. The other operations move values to or from `place`:

    - load, store: a slot of the table
    - parameter: a slot of the table that a pass reads
    - sample, write: a real component of the signals in, or of the signals out
    - given: a real component of the values that vary along the samples
    - stage, unstage: a row of the buffer between the loops of a pass
    - accumulate: a sum of the loop
    """

    op: str
    args: tuple[int | float, ...] = ()
    """Positions of earlier instructions (int) and constants (float)."""
    place: int = 0


@dataclasses.dataclass(frozen=True, eq=False)
class Update:
    """Work on the table alone."""

    code: list[Instruction]


@dataclasses.dataclass(frozen=True, eq=False)
class Pass:
    """One reading of the samples, which leaves means in consecutive slots.

    Sums that do not fit the registers are split among several `loops`. `shared` then computes what they have
    in common, a tile of samples at a time.
    """

    shared: list[Instruction]
    loops: list[list[Instruction]]
    first_slot: int

    @property
    def n_staged(self) -> int:
        return sum(line.op == "stage" for line in self.shared)

    @property
    def loop_sizes(self) -> list[int]:
        return [sum(line.op == "accumulate" for line in loop) for loop in self.loops]


class Program(NamedTuple):
    layout: Layout
    stages: list[tuple[Update, ...] | Pass]
    """In the order in which they run. The body of a loop is the same objects again."""
    n_slots: int
