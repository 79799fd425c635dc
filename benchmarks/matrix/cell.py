"""One row of the matrix: a call on an input, beside its peers and the least work that it needs."""

import functools
import importlib
from collections.abc import Callable
from typing import NamedTuple


class Peer(NamedTuple):
    """Another library's call for the same job. It imports that library itself."""

    name: str
    call: Callable[[], object]
    share: float = 1.0
    """A peer that takes one problem at a time is timed on this share of them, and its time is scaled."""


class Work(NamedTuple):
    """What any implementation of the method has to do."""

    n_bytes: float
    """The input and the output, once each."""
    operations: float = 0.0
    """Real multiplications and additions in the products over the samples."""
    bits: int = 64


class Case(NamedTuple):
    call: Callable[[], object]
    peers: list[Peer]
    work: Callable[[object], Work]
    """From the call's result, which knows how many iterations ran."""


class Cell(NamedTuple):
    call: str
    input: str
    build: Callable[[], Case]
    """Makes the data, which is not timed."""
    times_first_call: bool = False


def imported(path):
    """Importing is part of a first call, so it happens inside the call."""
    module, name = path.rsplit(".", 1)
    return getattr(importlib.import_module(module), name)


def lazily(prepare, *arguments, **options):
    """The call that `prepare` gives, made ready when it is first needed."""
    ready = functools.cache(lambda: prepare(*arguments, **options))
    return lambda: ready()()
