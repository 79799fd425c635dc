"""Timing a cell beside its fastest peer and the hardware's floor."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from timing import best_ms

from xica._core.threads import spread_each, thread_count

ROUNDS, LONG_MS = 3, 8000


class Limits(NamedTuple):
    """For each millisecond."""

    n_bytes: float
    operations: dict[int, float]

    def floor(self, work):
        return max(work.n_bytes / self.n_bytes, work.operations / self.operations[work.bits])


class Row(NamedTuple):
    call: str
    input: str
    ms: float
    peer: str | None
    peer_ms: float | None
    floor_ms: float


def limits(xp):
    """The rates of a copy of 512 MB, and of a product of two matrices of 2,048 rows."""
    n_parts = thread_count() if xp is np else 1
    source, target = xp.ones((2, n_parts, 2**27 // n_parts), "f4")

    def ms(call):
        return best_ms(lambda: (call(), float(target[0, 0])), seconds=1)  # Reading waits for a GPU.

    copy = ms(lambda: spread_each(lambda i: xp.copyto(target[i], source[i]), len(source), True))
    matrices = {bits: xp.ones((2048, 2048), f"float{bits}") for bits in (32, 64)}
    rates = {bits: 2 * 2048**3 / ms(lambda A=A: A @ A) for bits, A in matrices.items()}
    return Limits(2 * source.nbytes / copy, rates)


def later_calls(cell, machine):
    """xica and its fastest peer take turns, so that a busy spell slows both alike."""
    case = cell.build()
    floor = machine.floor(case.work(case.call()))
    if not case.peers:
        return Row(cell.call, cell.input, min(best_ms(case.call) for _ in range(ROUNDS)), None, None, floor)
    # An import may hide in a peer's first call. A call of seconds needs no repeat.
    once = {peer: best_ms(peer.call, 1e-9) for peer in case.peers}
    again = {peer: once[peer] if once[peer] > LONG_MS else best_ms(peer.call) for peer in case.peers}
    peer = min(case.peers, key=lambda peer: again[peer] / peer.share)
    ours, theirs = [], [once[peer], again[peer]]
    for _ in range(ROUNDS):
        ours.append(best_ms(case.call))
        if ours[0] > LONG_MS / 2:
            break
        theirs += [best_ms(peer.call)] if again[peer] < 1000 else []
    return Row(cell.call, cell.input, min(ours), peer.name, min(theirs) / peer.share, floor)


def first_calls(number, row):
    """Seconds in a new process: xica with an empty cache, xica with a full one, and the peer."""

    def seconds(who, cache):
        command = [sys.executable, Path(__file__).parent, "--child", str(number), who]
        output = subprocess.check_output(command, env=os.environ | {"XICA_CACHE_DIR": cache})
        return json.loads(output.splitlines()[-1])

    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (seconds("xica", cache) for _ in range(3))
        return cold, min(warm), row.peer and min(seconds(row.peer, cache) for _ in range(2))


def time_first_call(cell, who, import_seconds):
    """In the new process. A peer that was timed on a share of the problems pays its start only once."""
    case = cell.build()
    if who == "xica":
        return import_seconds + best_ms(case.call, 1e-9) / 1e3
    peer = next(peer for peer in case.peers if peer.name == who)
    first = best_ms(peer.call, 1e-9)
    return (first + (best_ms(peer.call) * (1 / peer.share - 1) if peer.share < 1 else 0)) / 1e3
