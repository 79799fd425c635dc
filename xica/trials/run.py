"""A run from its options to its last chunk, with or without a folder and a cluster."""

import contextlib
import os
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any

from tqdm import tqdm

from .._core.backends import resolve_backend
from .._core.checks import check_choice, check_whole
from .batch import Scored, Scores
from .checks import byte_count, check_fits
from .chunks import Chunk, batch_bytes, chunk_length, missing_chunks, score_chunk
from .folder import Folder
from .spec import MAX_TRIALS, checked_spec
from .user import TrialWarning

_FEWEST_CLUSTER_CHUNKS = 256  # Where there are that many batches, so that no worker stands idle.
_TOO_LARGE = {"numpy": "Lower n_samples or n_sources.", "cupy": 'Free the GPU, or pass backend="numpy".'}


class Run:
    def __init__(self, options: Mapping[str, Any]) -> None:
        """Check the arguments of `run_trials`."""
        self.n_trials = check_whole("n_trials", options["n_trials"], 1, MAX_TRIALS)
        memory = None if options["memory"] is None else byte_count("memory", options["memory"])
        self._out, self._client, self._progress = options["out"], options["client"], options["progress"]
        if not isinstance(self._out, str | os.PathLike | None) or self._out == "":
            raise ValueError(f"out must be the path of a folder, not {self._out!r}.")
        check_choice("progress", self._progress, (True, False))
        check_choice("backend", options["backend"], ("auto", "numpy", "cupy"))
        self.spec = checked_spec(options)
        if self._client is None:
            self._backend = backend = str(resolve_backend(options["backend"]))
        else:
            from .cluster import workers_backend

            self._backend = backend = workers_backend(self._client, options["backend"])
        conditions = self.spec.conditions
        needed = max(batch_bytes(self.spec, condition, backend, self.n_trials) for condition in conditions)
        if self._client is None:
            check_fits(needed, "A batch", _TOO_LARGE[backend], backend)
        if memory is not None and memory < needed:
            raise ValueError(f"memory is {memory / 1e6:g} MB, and one batch needs {-(-needed // 10**6)} MB.")
        self._total = self.n_trials * len(conditions)
        most = self.n_trials if self._client is None else self._total // _FEWEST_CLUSTER_CHUNKS
        self._lengths = [chunk_length(self.spec, one, backend, memory, most) for one in conditions]

    def complete(self, collect: Callable[[Chunk, Scores], None]) -> None:
        """Hand `collect` each chunk: first those that the folder holds, then the others as they finish."""
        if self._out is None:
            self._compute([], collect)
            return
        with Folder.claim(self._out, self.spec.description | {"backend": self._backend}) as folder:
            finished = []
            for chunk, scores in folder.intact([c for c in folder.chunks() if c.start < self.n_trials]):
                collect(chunk, scores)
                finished.append(chunk)
            if self._count(finished) < self._total:
                folder.check_extendable()
                self._compute(finished, folder.write, collect)

    def _count(self, chunks: list[Chunk]) -> int:
        return sum(min(chunk.stop, self.n_trials) - chunk.start for chunk in chunks)

    def _compute(self, finished: list[Chunk], *receivers: Callable[[Chunk, Scores], None]) -> None:
        style = {"unit": " trials", "unit_scale": True, "leave": False, "mininterval": 0.5}
        missing = missing_chunks(finished, self._lengths, self.n_trials)
        bar = tqdm(initial=self._count(finished), total=self._total, disable=not self._progress, **style)
        with bar, contextlib.closing(self._score(missing, bar.update)) as results:
            shown: set[str] = set()
            for chunk, (scores, errors) in results:
                for receive in receivers:
                    receive(chunk, scores)
                for name in sorted(errors.keys() - shown):
                    warnings.warn(errors[name], TrialWarning, stacklevel=4)
                    shown.add(name)

    def _score(
        self, chunks: Iterator[Chunk], advance: Callable[[int], object]
    ) -> Generator[tuple[Chunk, Scored], None, None]:
        if self._client is None:
            return ((chunk, score_chunk(self.spec, chunk, self._backend, advance)) for chunk in chunks)
        from .cluster import score_chunks

        return score_chunks(self._client, self.spec, chunks, self._backend, advance)
