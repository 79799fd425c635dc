"""Long work that a stream can spread over its blocks: a generator that yields wherever it may pause."""

from collections.abc import Generator

type Steps[Result] = Generator[None, None, Result]


def finished[Result](steps: Steps[Result]) -> Result:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


def pieces(start: int, stop: int, length: int) -> list[slice]:
    return [slice(first, min(first + length, stop)) for first in range(start, stop, length)]
