"""Printing a program as CUDA C++: one struct and one kernel for each stage, around `skeleton.cu`."""

import collections
import itertools
import math
from collections.abc import Iterable, Iterator
from importlib import resources
from typing import Any

import numpy as np

from ..tracing.pieces import cut
from ..tracing.program import Field, Instruction, Pass, Program, Update, real_type_name

WARP = 32
SEGMENT = 2048
UPDATE_THREADS = 32  # Updates are few and long, so small blocks spread them over more multiprocessors.
OPTIONS = ("--std=c++17", "--prec-div=false", "--prec-sqrt=false")
_LONGEST_TILE = 128
_TILE_BYTES = 40_000  # With the parameters, a block has 48 kB of shared memory.
_LONG_UPDATE = 4000  # Lines. A longer one is compiled in pieces.
_SHORT_LOOP = 200  # Lines. A short loop waits for memory unless several samples are in flight.

_VALUES = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "neg": "-{0}",
    "sqrt": "sqrt({0})",
    "abs": "fabs({0})",
    "floor": "floor({0})",
    "if_less": "{0} < {1} ? {2} : {3}",
    "if_equal": "{0} == {1} ? {2} : {3}",
    "two_to_the": "exp2({0})",
    "exponent": "logb({0})",
    "load": "{slot}",
    "parameter": "parameters[{parameter}]",
    "sample": "signals[{place} / PARTS * n_samples].part[{place} % PARTS]",
    "given": "given[{place} * n_samples]",
    "unstage": "tile[{place} * TILE]",
}
_EFFECTS = {
    "store": "{slot} = {0};",
    "stage": "tile[{place} * TILE] = {0};",
    "accumulate": "sums[{place}] += {0};",
    "write": "out[{place} / WRITTEN_PARTS * n_samples].part[{place} % WRITTEN_PARTS] = {0};",
}

_PRELUDE = """using real = {real};
using stored = {stored};
constexpr int PARTS = {parts}, WRITTEN_PARTS = {written_parts}, N_CHANNELS = {n_channels};
constexpr int ROW_LENGTH = {row_length}, N_SCRATCH = {n_scratch}, SEGMENT = {segment};
constexpr bool IS_GATED = {is_gated};
"""

_FILL = """
extern "C" __global__ void __launch_bounds__(WARP) fill(real* table{parameters}) {{
    real* row = table + (long long)blockIdx.x * ROW_LENGTH;
{copies}
}}
"""
_FILL_PARAMETERS = ", const char* array{0}, long long problem{0}, long long entry{0}, double number{0}"
_COPY = "copy<{part}, {parts}>(row + {first}, {count}, array{i}, problem{i}, entry{i}, number{i});"
_INTEGER_TYPES = {1: "signed char", 2: "short", 4: "int", 8: "long long"}

_FUNCTION = """
static __device__ {inlining} void update{number}(real* row, real* scratch) {{
{code}
}}
"""

_UPDATE = """
struct Stage{number} {{
    static __device__ __forceinline__ void run(real* row) {{
        real scratch[N_SCRATCH + 1];
{code}
    }}
}};
extern "C" __global__ void __launch_bounds__({threads}, 1) stage{number}(real* table, long long n_problems) {{
    update<Stage{number}>(table, n_problems);
}}
"""

_PASS = """
__device__ const int PARAMETER_SLOTS{number}[] = {{{parameter_slots}}};
__device__ const int FIRST_SUMS{number}[] = {{{first_sums}}};
struct Stage{number} {{
    static constexpr int N_PARAMETERS = {n_parameters}, N_LOOPS = {n_loops}, MOST_SUMS = {most_sums},
        N_STAGED = {n_staged}, TILE = {tile}, N_WRITTEN = {n_written} / WRITTEN_PARTS, UNROLL = {unroll};
    static __device__ int parameter_slot(int i) {{ return PARAMETER_SLOTS{number}[i]; }}
    static __device__ int first_sum(int loop) {{ return FIRST_SUMS{number}[loop]; }}
    static __device__ __forceinline__ void share(const real* parameters, const Sample* signals,
        const stored* given, long long n_samples, real* tile) {{
{shared}
    }}
    static __device__ __forceinline__ void loop(int which, const real* parameters, const Sample* signals,
        const stored* given, Written* out, long long n_samples, const real* tile, real* sums) {{
        switch (which) {{
{cases}
        }}
    }}
}};
extern "C" __global__ void __launch_bounds__({threads}) stage{number}(
    const real* table, const Sample* signals, const stored* given, Written* out, real* means,
    long long means_stride, long long n_samples, long long n_segments, long long n_sharing,
    long long given_stride) {{
    pass<Stage{number}>(
        table, signals, given, out, means, means_stride, n_samples, n_segments, n_sharing, given_stride);
}}
"""


def threads_per_block(stage: tuple[Update, ...] | Pass) -> int:
    return WARP * len(stage.loops) if isinstance(stage, Pass) else UPDATE_THREADS


def kernel_numbers(program: Program) -> dict[tuple[Update, ...] | Pass, int]:
    """A stage has one kernel, however often it runs."""
    return {stage: number for number, stage in enumerate(dict.fromkeys(program.stages))}


def cuda_source(program: Program) -> str:
    layout, signals = program.layout, program.layout.signals
    n_runs = collections.Counter(u for stage in program.stages if isinstance(stage, tuple) for u in stage)
    functions, calls, n_slots = list[str](), collections.defaultdict[Update, str](str), program.n_slots
    for update in n_runs:
        is_long = len(update.code) > _LONG_UPDATE
        pieces, n_needed = cut(update.code, program.n_slots) if is_long else ([update.code], 0)
        inlining, n_slots = "__noinline__" * (is_long or n_runs[update] > 1), max(n_slots, n_needed)
        for piece in pieces:
            calls[update] += f"update{len(functions)}(row, scratch);\n"
            code = _code(piece, [], program.n_slots)
            functions.append(_FUNCTION.format(number=len(functions), inlining=inlining, code=code))
    kernels = [
        _pass(number, stage, layout.dtype.itemsize)
        if isinstance(stage, Pass)
        else _UPDATE.format(
            number=number, threads=UPDATE_THREADS, code="".join(map(calls.__getitem__, stage))
        )
        for stage, number in kernel_numbers(program).items()
    ]
    prelude = _PRELUDE.format(
        real=real_type_name(layout.dtype),
        stored=real_type_name(signals.dtype if signals else layout.dtype),
        parts=signals.parts if signals else 1,
        written_parts=layout.written_parts,
        n_channels=signals.shape[0] if signals else 0,
        row_length=program.n_slots,
        n_scratch=n_slots - program.n_slots,
        segment=SEGMENT,
        is_gated=int(layout.is_gated),
    )
    skeleton = resources.files(__package__).joinpath("skeleton.cu").read_text()
    return "".join([prelude, skeleton, _fill(layout.inputs), *functions, *kernels])


def _fill(fields: list[Field]) -> str:
    def part(dtype: np.dtype[Any]) -> str:
        return real_type_name(dtype) if dtype.kind in "fc" else _INTEGER_TYPES[dtype.itemsize]

    copies = (
        _COPY.format(i=i, part=part(spec.dtype), parts=spec.parts, first=first, count=spec.n_slots)
        for i, (spec, first) in enumerate(fields)
    )
    return _FILL.format(
        parameters="".join(map(_FILL_PARAMETERS.format, range(len(fields)))), copies="\n".join(copies)
    )


def _pass(number: int, stage: Pass, real_bytes: int) -> str:
    threads = threads_per_block(stage)
    lines = list(itertools.chain(stage.shared, *stage.loops))
    slots = sorted({line.place for line in lines if line.op == "parameter"})
    return _PASS.format(
        number=number,
        threads=threads,
        parameter_slots=_listed([*slots, 0]),
        first_sums=_listed(itertools.accumulate(stage.loop_sizes, initial=0)),
        n_parameters=len(slots),
        n_loops=len(stage.loops),
        most_sums=max(stage.loop_sizes),
        n_staged=stage.n_staged,
        tile=min(threads, _LONGEST_TILE, _TILE_BYTES // (real_bytes * (stage.n_staged + 1))),
        n_written=sum(line.op == "write" for line in lines),
        unroll=4 if len(lines) < _SHORT_LOOP else 1,
        shared=_code(stage.shared, slots),
        cases="\n".join(
            f"case {i}: {{\n{_code(loop, slots)}\nbreak; }}" for i, loop in enumerate(stage.loops)
        ),
    )


def _code(code: list[Instruction], parameter_slots: list[int], row_length: int = 0) -> str:
    """Slots past the row are the thread's own scratch, where a warp's reads are coalesced."""
    parameters = {slot: i for i, slot in enumerate(parameter_slots)}

    def lines() -> Iterator[str]:
        for i, (op, args, place) in enumerate(code):
            operands = (f"v{arg}" if isinstance(arg, int) else _constant(arg) for arg in args)
            template = _EFFECTS.get(op) or f"const real v{i} = {_VALUES[op]};"
            slot = f"row[{place}]" if place < row_length else f"scratch[{place - row_length}]"
            yield template.format(*operands, place=place, slot=slot, parameter=parameters.get(place))

    return "\n".join(lines())


def _constant(value: float) -> str:
    if math.isfinite(value):
        return f"real({value!r})"
    # NVRTC has no math.h to name them.
    return f"real(__int_as_float({np.float32(value).view(np.int32)}))"


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))
