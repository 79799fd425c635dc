"""Cutting a stack of problems apart and putting it back together."""

from collections.abc import Iterator, Sequence

from .backends import namespace
from .interfaces import Array, Record
from .records import mapped


def spans(length: int, most: int) -> Iterator[slice]:
    """Slices of nearly equal size, none longer than `most`, that cover `length`."""
    count = -(-length // max(most, 1))
    return (slice(length * i // count, length * (i + 1) // count) for i in range(count))


def take(record: Record, problems: Array) -> Record:
    xp = namespace(problems)
    return mapped(
        lambda a: xp.take(a, problems, axis=0), tuple(record) if isinstance(record, list) else record
    )


def subset(record: Record, is_chosen: Array) -> Record:
    """The chosen problems. If that is all of them, nothing is copied."""
    problems = indices(is_chosen)
    return record if problems.shape == is_chosen.shape else take(record, problems)


def indices(mask: Array) -> Array:
    return namespace(mask).nonzero(mask)[0]


def join(arrays: Sequence[Array], axis: int = 0) -> Array:
    return arrays[0] if len(arrays) == 1 else namespace(arrays[0]).concat(arrays, axis=axis)


def stack_up(*arrays: Array) -> Array:
    """Join stacks. Where the last axes differ, as histories do, the shorter repeat their last value."""
    length = max(array.shape[-1] for array in arrays)
    return join([pad(a, length, -1, a[..., -1:]) if a.ndim > 1 and a.shape[-1] else a for a in arrays])


def merge(parts: Sequence[tuple[Array, Record]]) -> Record:
    """Undo `take`: each part is the indices of some problems and the record that belongs to them."""
    problems, records = zip(*parts, strict=True)
    if len(parts) == 1:
        return records[0]
    records = tuple(tuple(record) if isinstance(record, list) else record for record in records)
    return take(mapped(stack_up, *records), namespace(problems[0]).argsort(join(problems)))


def replaced(record: Record, is_chosen: Array, own: Record) -> Record:
    """The record, with `own` in the place of the chosen problems."""
    if not (others := indices(~is_chosen)).shape[0]:
        return own
    return merge([(others, take(record, others)), (indices(is_chosen), own)])


def pad(array: Array, size: int, axis: int, fill: Array = None) -> Array:
    """Lengthen `axis` to `size` with `fill`, or with zeros."""
    shape = list(array.shape)
    shape[axis] = size - shape[axis]
    if shape[axis] == 0:
        return array
    xp = namespace(array)
    rest = xp.zeros(tuple(shape), dtype=array.dtype, device=array.device)
    if fill is not None:
        rest[...] = fill
    return join([array, rest], axis)


def flat(array: Array) -> Array:
    """(recordings, bins or frames, ...) as one stack of problems."""
    return namespace(array).reshape(array, (array.shape[0] * array.shape[1], *array.shape[2:]))


def grouped(stack: Array, n_recordings: int) -> Array:
    """Undo `flat`."""
    return namespace(stack).reshape(stack, (n_recordings, stack.shape[0] // n_recordings, *stack.shape[1:]))


def contiguous(view: Array) -> Array:
    """A copy in the order of its own axes. The standard has no `order` option."""
    copy = namespace(view).empty(view.shape, dtype=view.dtype, device=view.device)
    copy[...] = view
    return copy
