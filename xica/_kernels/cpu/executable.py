"""One compiled formula, and how its work is shared among the threads."""

import base64
import functools
from collections.abc import Iterator

import numpy as np

from ..._core import sizes
from ..._core.interfaces import Array
from ..._core.threads import spread, thread_count
from ..executable import Executable
from ..tracing.program import Layout, real_type_name
from .job import SEGMENT_VECTORS, TILE_VECTORS, UPDATE, Call, Job, Stage, address_of, aligned_empty, packed
from .native import Library
from .plan import Plan
from .skeleton import skeleton


class CpuExecutable(Executable):
    def __init__(self, layout: Layout, plan: Plan) -> None:
        super().__init__(layout, layout.n_public_slots)
        self.skeleton = skeleton(real_type_name(layout.dtype))
        self._lanes, self._n_slots, stages = plan["lanes"], plan["n_slots"], plan["stages"]
        passes = [stage for stage in stages if stage["n_sums"] != UPDATE]
        self._n_sums = max((stage["n_sums"] for stage in passes), default=0)
        self._scratch_length = self._n_sums + TILE_VECTORS * max((s["n_staged"] for s in passes), default=0)
        self._pass_lengths = [stage["n_lines"] for stage in passes]
        self._update_length = sum(s["n_lines"] for s in stages if s["n_sums"] == UPDATE)

        self._library = library = Library(map(base64.b64decode, plan["objects"]))
        self._calls = [
            np.array([Call(library.address(name), first_sum) for name, first_sum in stage["calls"]])
            for stage in stages
        ]
        self._stages = [
            Stage(address_of(calls), len(calls), stage["first_slot"], stage["n_sums"])
            for stage, calls in zip(stages, self._calls, strict=True)
        ]
        self._stage_array = np.array(self._stages)
        first_output = layout.outputs[0].first_slot if layout.outputs else self.row_length
        self._first_fields = (  # Those of a `Job` that no call changes.
            *(self.skeleton.addresses["run_problems"], address_of(self._stage_array), len(stages)),
            *(self._lanes, layout.is_gated, self.row_length, first_output or self.row_length, first_output),
            self._n_sums,
        )

    def __call__(
        self, table: Array, signals: Array | None, given: Array | None, out: Array | None, times: int
    ) -> None:
        n_problems, n_samples = len(table), 0 if signals is None else signals.shape[-1]
        longest_pass = n_samples * max(self._pass_lengths, default=0)
        if (
            2 * longest_pass > sizes.LINES_FOR_THREADS
            and n_problems < 4 * thread_count()
            and thread_count() > 1
        ):
            job, workspace = self.job(table, signals, given, out, times)
            for problem in range(n_problems):
                self._run_long(job, workspace, problem)
            return

        def work(queue: Iterator[slice]) -> None:
            job, _workspace = self.job(table, signals, given, out, times)
            for span in queue:
                self.skeleton.run("run_problems", packed(job), span=span)

        total_work = n_problems * times * (n_samples * sum(self._pass_lengths) + self._update_length)
        # A span of less work would cost more to hand out than it evens out.
        spread(work, n_problems, total_work >= sizes.LINES_FOR_THREADS, total_work // sizes.LINES_FOR_THREADS)

    def _run_long(self, job: Job, workspace: Array, problem: int) -> None:
        """The skeleton's steps for one problem, with the segments of each pass spread over the threads."""

        def sum_segments(stage: int, queue: Iterator[slice]) -> None:
            _memory, scratch = aligned_empty((self._scratch_length, self._lanes), self.layout.dtype)
            own = packed(job._replace(scratch=scratch))
            for span in queue:
                self.skeleton.run("sum_segments", own, stage, problem, span)

        def run(task: str, stage: int = 0) -> None:
            self.skeleton.run(task, shared, stage, problem)

        shared = packed(job)
        run("load_row")
        for _ in range(job.times):
            if job.is_gated and workspace[0, 0] == 0:
                break
            for stage, (*_, n_sums) in enumerate(self._stages):
                if n_sums != UPDATE:
                    spread(functools.partial(sum_segments, stage), job.n_segments)
                run("update" if n_sums == UPDATE else "store_means", stage)
        run("store_row")

    def job(
        self, table: Array, signals: Array | None, given: Array | None, out: Array | None, times: int
    ) -> tuple[Job, Array]:
        """One thread's job, and the memory that it works in: vectors of slots, of scratch and of totals."""
        lanes, dtype, n_samples = self._lanes, self.layout.dtype, 0 if signals is None else signals.shape[-1]
        n_segments = -(-(n_samples // lanes) // SEGMENT_VECTORS)
        n_total_vectors = n_segments * 2 * (self._n_sums // lanes + 2) + 1
        first_total = self._n_slots + self._scratch_length
        first_total += first_total % 2  # Totals are in double precision.
        vector_bytes = lanes * dtype.itemsize
        workspace, start = aligned_empty((first_total + n_total_vectors, lanes), dtype)
        workspace[: self._n_slots] = 0  # Lanes without a problem must not hold slow subnormal numbers.
        signals_address, signals_stride = _place(signals)
        job = Job(
            *self._first_fields,
            len(table),
            address_of(table),
            signals_address,
            signals_stride,
            *_place(out),
            *_place(given),
            given_length=0 if given is None else given.strides[1] // given.itemsize,
            n_sharing=1 if given is None else len(table) // len(given),
            n_samples=n_samples,
            n_segments=n_segments,
            group_size=max(1, min(lanes, sizes.GROUP_BYTES // max(signals_stride, 1))),
            times=times,
            table=start,
            scratch=start + self._n_slots * vector_bytes,
            totals=start + first_total * vector_bytes,
        )
        return job, workspace


def _place(signals: Array | None) -> tuple[int, int]:
    """The address of the first problem, and the bytes from one to the next."""
    if signals is None:
        return 0, 0
    return address_of(signals), signals.strides[0] if len(signals) > 1 else signals.nbytes
