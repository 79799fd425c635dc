"""The loops around the traced code: over problems, repeats, stages, segments and tiles.

It knows no mathematics, so what Numba compiles here serves every formula. It uses pointers, not arrays, and
never raises, so the machine code needs no part of Numba to run.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba import float32, float64, int64
from numba.core import cgutils
from numba.extending import intrinsic

from .job import SEGMENT_VECTORS, TILE_VECTORS, UPDATE, Call, Job, Stage, Task, Tiles

_JOB, _TILES, _STAGE, _CALL = (
    numba.types.NamedUniTuple(int64, len(kind._fields), kind) for kind in (Job, Tiles, Stage, Call)
)
_GEMM = numba.types.UniTuple(int64, 14)  # The address of a BLAS routine, and its arguments.
_JOB_BYTES = 8 * len(Job._fields)
_OPTIONS = {"error_model": "numpy", "forceinline": True, "_nrt": False}


def _compiled(function: Callable[..., Any]) -> Any:
    """For its annotated types alone. Numba would otherwise compile it again for each literal argument."""
    kinds = {int: int64, float: float64, Job: _JOB, Stage: _STAGE}
    signature = tuple(kinds[kind] for name, kind in function.__annotations__.items() if name != "return")
    return numba.njit(signature, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


@intrinsic
def _at(_: Any, address: Any, kind: Any) -> Any:
    pointer = numba.types.CPointer(kind.instance_type)

    def generate(context: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(pointer))

    return pointer(address, kind), generate


@intrinsic
def _call(_: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, __: Any, values: Any) -> None:
        function = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [cgutils.intp_t] * len(arguments))
        pointer = builder.inttoptr(values[0], function.as_pointer())
        builder.call(pointer, cgutils.unpack_tuple(builder, values[1]))

    return numba.void(address, arguments), generate


@_compiled
def _get(real_bytes: int, reals: int, index: int) -> float:
    return _at(reals, float32)[index] if real_bytes == 4 else _at(reals, float64)[index]


@_compiled
def _set(real_bytes: int, reals: int, index: int, value: float) -> None:
    if real_bytes == 4:
        _at(reals, float32)[index] = value
    else:
        _at(reals, float64)[index] = value


@_compiled
def _load_row(job: Job, problem: int, lane: int) -> None:
    for slot in range(job.n_inputs):
        value = _get(job.real_bytes, job.rows, problem * job.row_length + slot)
        _set(job.real_bytes, job.table, slot * job.lanes + lane, value)


@_compiled
def _store_row(job: Job, problem: int, lane: int) -> None:
    for slot in range(job.first_output, job.row_length):
        value = _get(job.real_bytes, job.table, slot * job.lanes + lane)
        _set(job.real_bytes, job.rows, problem * job.row_length + slot, value)


@_compiled
def _update(table: int, stage: Stage) -> None:
    for _ in range(stage.times):
        for i in range(stage.n_calls):
            _call(_at(stage.calls, _CALL)[i].address, (table, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))


@_compiled
def _sum_segments(job: Job, stage: Stage, problem: int, lane: int, first: int, last: int) -> None:
    """Run a pass over some segments of one problem. Its last call folds the sums into a row of `totals`."""
    calls, lanes, vector_bytes = _at(stage.calls, _CALL), job.lanes, job.lanes * job.real_bytes
    n_vectors, leftover = job.n_samples // lanes, job.n_samples % lanes
    column, tile = job.table + lane * job.real_bytes, job.scratch + job.n_sums * vector_bytes
    signals, out = job.signals + problem * job.signals_stride, job.out + problem * job.out_stride
    given = job.given + problem // job.n_sharing * job.given_stride
    tile_vectors = TILE_VECTORS if stage.n_calls > 2 else n_vectors
    for segment in range(first, last):
        vector = segment * SEGMENT_VECTORS
        end = vector + SEGMENT_VECTORS if segment < job.n_segments - 1 else n_vectors
        # Leftover samples go first, as the last full vector. The next tile clears the lanes that overlap.
        is_leftover, first_kept = leftover > 0 and end == n_vectors, lanes
        while vector < end:
            start = job.n_samples - lanes if is_leftover else vector * lanes
            count = 1 if is_leftover else min(tile_vectors, end - vector)
            for i in range(stage.n_calls - 1):
                sums = job.scratch + calls[i].first_sum * vector_bytes
                span = (job.n_samples, job.given_length, start, count, first_kept)
                _call(calls[i].address, (column, signals, given, out, tile, sums, *span))
            vector, first_kept = (vector, lanes - leftover) if is_leftover else (vector + count, 0)
            is_leftover = False
        totals = job.totals + 8 * segment * (job.n_sums + lanes)
        _call(calls[stage.n_calls - 1].address, (0, 0, 0, totals, 0, job.scratch, 0, 0, 0, 0, 0))


@_compiled
def _store_means(job: Job, stage: Stage, lane: int) -> None:
    totals, share = _at(job.totals, float64), 1 / job.n_samples
    for segment in range(1, job.n_segments):
        for i in range(stage.n_sums):
            totals[i] += totals[segment * (job.n_sums + job.lanes) + i]
    for i in range(stage.n_sums):
        _set(job.real_bytes, job.table, (stage.first_slot + i) * job.lanes + lane, totals[i] * share)


@_compiled
def _run_problems(job: Job, address: int, first: int, last: int) -> None:
    """Take a group of problems through all repeats while it is in cache, each in a lane of the table.

    The steps are called through the front door, which halves the time to compile them.
    """
    while first < last:
        size = min(job.group_size, last - first)
        for lane in range(size):
            _call(job.skeleton, (address, Task.LOAD_ROW.value, 0, first + lane, lane, 0, 0))
        for _ in range(job.times):
            is_open = 0  # A bit for each lane.
            for lane in range(size):
                is_open |= (not job.is_gated or _get(job.real_bytes, job.table, lane) != 0) << lane
            if not is_open:
                break
            for stage in range(job.n_stages):
                if _at(job.stages, _STAGE)[stage].n_sums == UPDATE:
                    _call(job.skeleton, (address, Task.UPDATE.value, stage, 0, 0, 0, 0))
                    continue
                for lane in range(size):
                    if is_open >> lane & 1:
                        place = (stage, first + lane, lane, 0, job.n_segments)
                        _call(job.skeleton, (address, Task.SUM_SEGMENTS.value, *place))
                        _call(job.skeleton, (address, Task.STORE_MEANS.value, *place))
        for lane in range(size):
            _call(job.skeleton, (address, Task.STORE_ROW.value, 0, first + lane, lane, 0, 0))
        first += size


@_compiled
def _run_tiles(job: Job, address: int, first: int, last: int) -> None:
    """For each tile: the first of the gemms on it, the job on each row, and then the other gemms."""
    tiles = _at(address + _JOB_BYTES, _TILES)[0]
    for tile in range(first, last):
        for i in range(tiles.n_gemms):
            g = _at(tiles.gemms, _GEMM)[i]
            operand = tiles.signals + tile * tiles.tile_bytes if i == 0 else g[7]
            _call(g[0], (g[1], g[2], g[3], g[4], g[5], g[6], operand, g[8], g[9], g[10], g[11], g[12], g[13]))
            if i == 0:
                _call(job.skeleton, (address, Task.RUN_PROBLEMS.value, 0, 0, 0, 0, job.n_problems))
        for i in range(job.n_problems * job.row_length):
            _at(tiles.sums, float64)[i] += _get(job.real_bytes, job.rows, i)


def _run(address: int, task: int, stage_number: int, problem: int, lane: int, first: int, last: int) -> None:
    job = _at(address, _JOB)[0]
    stage = _at(job.stages, _STAGE)[stage_number]
    if task == Task.RUN_PROBLEMS:
        _run_problems(job, address, first, last)
    elif task == Task.RUN_TILES:
        _run_tiles(job, address, first, last)
    elif task == Task.LOAD_ROW:
        _load_row(job, problem, lane)
    elif task == Task.UPDATE:
        _update(job.table, stage)
    elif task == Task.SUM_SEGMENTS:
        _sum_segments(job, stage, problem, lane, first, last)
    elif task == Task.STORE_MEANS:
        _store_means(job, stage, lane)
    else:
        _store_row(job, problem, lane)


def skeleton_source() -> str:
    """The LLVM IR of `_run`, under the name "skeleton"."""
    compiled = numba.cfunc(numba.void(*[int64] * 7), **_OPTIONS)(_run)
    return compiled.inspect_llvm().replace(compiled.native_name, "skeleton")
