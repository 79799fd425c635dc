"""The loops around the traced code: over problems, repeats, stages, segments and tiles.

It knows no mathematics, so it is compiled once for each precision and serves every formula. Each method
writes its loops into the function that calls it.
"""

import contextlib
import ctypes
import functools
from collections.abc import Iterator

from .job import SEGMENT_VECTORS, TILE_VECTORS, Call, Gemm, Job, Stage, Tiles
from .native import Library, object_code
from .scalars import Function, Memory, Operand, Value

_TASKS = ("run_problems", "run_tiles", "load_row", "update", "sum_segments", "store_means", "store_row")


class _Loops:
    """Each task is a function of a job's address, a stage's number, a problem, and a span of something."""

    def __init__(self, task: str, real: str) -> None:
        self.code = code = Function(task, 5)
        self.address, stage, self.problem, first, self.last = code.arguments
        self.first: Operand = first
        self.job = job = code.record(Job, self.address)
        self.stage = code.record(Stage, job.stages, stage)
        self.real, self.real_bytes = real, 4 if real == "float" else 8
        self.rows, self.table, self.totals = (
            Memory(job.rows, real),
            Memory(job.table, real),
            Memory(job.totals, "double"),
        )
        self.lane: Operand = 0
        getattr(self, task)()

    def load_row(self) -> None:
        with self.code.each(0, self.job.n_inputs) as slot:
            self.table[slot * self.job.lanes + self.lane] = self.rows[
                self.problem * self.job.row_length + slot
            ]

    def store_row(self) -> None:
        with self.code.each(self.job.first_output, self.job.row_length) as slot:
            self.rows[self.problem * self.job.row_length + slot] = self.table[
                slot * self.job.lanes + self.lane
            ]

    def update(self) -> None:
        with self.code.each(0, self.stage.n_calls) as i:
            self.code.call(self.code.record(Call, self.stage.calls, i).address, self.job.table, *[0] * 10)

    def sum_segments(self) -> None:
        """Run a pass over some segments of one problem. Its last call folds the sums into `totals`."""
        code, job, stage, lanes = self.code, self.job, self.stage, self.job.lanes
        vector_bytes, n_vectors = lanes * self.real_bytes, job.n_samples // lanes
        places = (
            job.table + self.lane * self.real_bytes,
            job.signals + self.problem * job.signals_stride,
            job.given + self.problem // job.n_sharing * job.given_stride,
            job.out + self.problem * job.out_stride,
            job.scratch + job.n_sums * vector_bytes,
        )

        def run_loops(start: Value, count: Operand, first_kept_lane: Value) -> None:
            with code.each(0, stage.n_calls - 1) as i:
                loop = code.record(Call, stage.calls, i)
                span = job.n_samples, job.given_length, start, count, first_kept_lane
                code.call(loop.address, *places, job.scratch + loop.first_sum * vector_bytes, *span)

        tile_vectors = code.select(stage.n_calls > 2, TILE_VECTORS, SEGMENT_VECTORS)
        with code.each(self.first, self.last) as segment:
            start, is_last = segment * SEGMENT_VECTORS, segment > job.n_segments - 2
            end = code.select(is_last, n_vectors, start + SEGMENT_VECTORS)
            # Leftover samples go first, as the last full vector. The next tile clears the lanes that overlap.
            with code.when(leftover := is_last * (job.n_samples - n_vectors * lanes)):
                run_loops(job.n_samples - lanes, 1, lanes)
            with code.each(start, end, tile_vectors) as vector:
                count = code.select(end - vector < tile_vectors, end - vector, tile_vectors)
                run_loops(vector * lanes, count, code.select(vector > start, 0, lanes - leftover))
            fold, totals = code.record(Call, stage.calls, stage.n_calls - 1), segment * (job.n_sums + lanes)
            code.call(fold.address, 0, 0, 0, job.totals + totals * 8, 0, job.scratch, *[0] * 5)

    def store_means(self) -> None:
        code, job, totals = self.code, self.job, self.totals
        share = code.value(
            f"fdiv double 1.0, {code.value(f'sitofp i64 {job.n_samples} to double')}", "double"
        )
        with code.each(1, job.n_segments) as segment, code.each(0, self.stage.n_sums) as i:
            totals[i] += totals[segment * (job.n_sums + job.lanes) + i]
        with code.each(0, self.stage.n_sums) as i:
            self.table[(self.stage.first_slot + i) * job.lanes + self.lane] = totals[i] * share

    def run_problems(self) -> None:
        """Take a group of problems through all repeats while it is in cache, each in a lane of the table."""
        code, job, last = self.code, self.job, self.last
        n_open = Memory(code.value(f"ptrtoint ptr {code.value('alloca i64')} to i64"))
        with code.each(self.first, last, job.group_size) as first:
            size = code.select(last - first < job.group_size, last - first, job.group_size)

            @contextlib.contextmanager
            def each_problem() -> Iterator[Value]:
                """It gives whether the problem still has to be worked on."""
                with code.each(0, size) as self.lane:
                    self.problem = first + self.lane
                    yield code.select(job.is_gated, self.table[self.lane] > 0.0, 1)

            with each_problem():
                self.load_row()
            with code.each(0, job.times):
                n_open[0] = 0
                with each_problem() as is_open:
                    n_open[0] += is_open
                with code.when(n_open[0]), code.each(0, job.n_stages) as number:
                    self.stage = code.record(Stage, job.stages, number)
                    with code.when(self.stage.n_sums < 0):
                        self.update()
                    with code.when(self.stage.n_sums > -1), each_problem() as is_open, code.when(is_open):
                        self.first, self.last = 0, job.n_segments
                        self.sum_segments()
                        self.store_means()
            with each_problem():
                self.store_row()

    def run_tiles(self) -> None:
        """For each tile: the first of the gemms on it, the job on each row, and then the other gemms."""
        code, job = self.code, self.job
        tiles = code.record(Tiles, self.address + 8 * len(Job._fields))
        with code.each(self.first, self.last) as tile:
            code.call(*code.record(Gemm, tiles.gemms)._replace(a=tiles.signals + tile * tiles.tile_bytes))
            with code.each(0, tiles.n_weights) as i:
                Memory(job.given, self.real)[i] = Memory(tiles.weights, self.real)[tile * tiles.n_weights + i]
            code.call(job.run_problems, self.address, 0, 0, 0, job.n_problems)
            with code.each(1, tiles.n_gemms) as i:
                code.call(*code.record(Gemm, tiles.gemms, i))
            with code.each(0, job.n_problems * job.row_length) as i:
                Memory(tiles.sums, "double")[i] += self.rows[i]


class Skeleton:
    """The tasks as machine code, for tables of "float" or "double"."""

    def __init__(self, real: str) -> None:
        self._library = Library(
            [object_code("".join(str(_Loops(task, real).code) for task in _TASKS), effort=2)]
        )
        self.addresses = {task: self._library.address(task) for task in _TASKS}
        signature = ctypes.CFUNCTYPE(None, ctypes.c_char_p, *[ctypes.c_int64] * 4)
        self._tasks = {task: signature(address) for task, address in self.addresses.items()}

    def run(self, task: str, job: bytes, stage: int = 0, problem: int = 0, span: slice = slice(0, 0)) -> None:
        """It releases the GIL."""
        self._tasks[task](job, stage, problem, span.start, span.stop)


skeleton = functools.cache(Skeleton)
