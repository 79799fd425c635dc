"""One traced formula, compiled and ready to run on the CPU."""

import itertools
from collections.abc import Iterator

import numpy as np

from ..._core.interfaces import Array
from ..tracing import Pass, Trace, Update, schedule
from . import skeleton
from .native import Library
from .source import Printer
from .threads import spread

_CACHE_BYTES = 2**19  # A group of problems should stay in a core's second-level cache.
_WORK_PER_THREAD = 2**21  # Instructions times lanes: less is done before a thread has woken.


class CpuExecutable:
    def __init__(self, traced: Trace, lanes: int, most_sums: int) -> None:
        self.program = schedule(traced, most_sums)
        self.row_length = traced.layout.n_public_slots
        self._lanes = lanes
        passes = [stage for stage in self.program.stages if isinstance(stage, Pass)]
        updates = [stage for stage in self.program.stages if isinstance(stage, Update)]
        self._n_sums = max((sum(stage.loop_sizes) for stage in passes), default=0)
        self._n_staged = max((stage.n_staged for stage in passes), default=0)
        self._n_passes = max(len(passes), 1)
        self._work_per_sample = sum(len(code) for stage in passes for code in (stage.shared, *stage.loops))
        self._work_per_problem = sum(len(stage.code) * stage.times for stage in updates)
        self._link(Printer(traced.layout, lanes, skeleton.TILE_VECTORS))

    def _link(self, printer: Printer) -> None:
        functions: list[str] = []
        stages, first_sums = [], []
        for stage in self.program.stages:
            first = len(functions)
            if isinstance(stage, Update):
                functions.append(printer.update(f"f{first}", stage.code))
                first_sums.append(0)
                stages.append((first, first + 1, stage.times, 0, skeleton.UPDATE))
                continue
            for code, first_sum in zip(
                (stage.shared, *stage.loops), (0, 0, *itertools.accumulate(stage.loop_sizes)), strict=False
            ):
                if code:
                    functions.append(printer.loop(f"f{len(functions)}", code))
                    first_sums.append(first_sum)
            stages.append((first, len(functions), 1, stage.first_slot, sum(stage.loop_sizes)))
        self._library = Library("".join(functions))
        self._stages = np.array(stages, skeleton.STAGE)
        self._calls = np.array([(self._library.address(f"f{i}"), s) for i, s in enumerate(first_sums)], skeleton.CALL)

    def __call__(self, table: Array, signals: Array | None, out: Array | None, times: int) -> None:
        n_problems, n_samples = len(table), 0 if signals is None else signals.shape[-1]
        (address, stride), out_place = _place(signals), _place(out)
        group_size = max(1, min(self._lanes, _CACHE_BYTES // max(stride, 1)))
        is_gated = int(self.program.layout.is_gated)
        job = skeleton.Job(
            address, stride, *out_place, n_samples, self._lanes, group_size, times, is_gated, self._n_sums,
            self._n_staged,
        )  # fmt: skip
        n_segments = -(-(n_samples // self._lanes) // skeleton.SEGMENT_VECTORS)
        sample_work = n_samples * self._work_per_sample
        is_long = sample_work > 8 * _WORK_PER_THREAD * self._n_passes and n_problems < 4 * skeleton.N_THREADS
        run = skeleton.run_problems.py_func if is_long else skeleton.run_problems

        def work(queue: Iterator[slice]) -> None:
            lane_table = skeleton.aligned_zeros((self.program.n_slots, self._lanes), table.dtype)
            room = lane_table, skeleton.make_scratch(job, table.dtype), np.empty((n_segments, self._n_sums))
            for span in queue:
                run(job, self._stages, self._calls, table, span.start, span.stop, *room)

        total_work = n_problems * times * (sample_work + self._work_per_problem)
        is_worth_threads = total_work > 2 * _WORK_PER_THREAD and not is_long
        spread(work, n_problems, skeleton.N_THREADS if is_worth_threads else 1)


def _place(signals: Array | None) -> tuple[int, int]:
    """The address of the first problem, and the bytes from one to the next."""
    return (0, 0) if signals is None else (signals.ctypes.data, signals[0].nbytes)
