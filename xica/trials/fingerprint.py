"""A digest of a user's function, by which a folder of trials notices that it has been edited.

A method's results cannot serve for this, since many methods start at random.
"""

import contextlib
import dis
import functools
import hashlib
import os
import sysconfig
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

_INSTALLED = (*map(sysconfig.get_path, ["stdlib", "purelib"]), f"{Path(__file__).parents[1]}{os.sep}")


def fingerprint(function: Callable[..., Any]) -> str:
    """Of its code and the values that it names, and likewise for the user's functions among those."""
    words: list[object] = []
    numbers: dict[int, int] = {}
    for value in (found := [function]):  # The list grows, and holds each object so that no id is used twice.
        if isinstance(value, types.FunctionType | dict):  # Only these can lead back to themselves.
            words.append(numbers.get(id(value)))
            if id(value) in numbers:
                continue
            numbers[id(value)] = len(numbers)
        word, parts = _contents(value)
        words.append((word, len(parts)))
        found += parts
    return hashlib.sha256(repr(words).encode()).hexdigest()


def _contents(value: Any) -> tuple[object, list[Any]]:
    """A description of the object itself, and the objects that it depends on."""
    match value:
        case types.FunctionType() if not value.__code__.co_filename.startswith(_INSTALLED):
            named = [value.__globals__.get(name) for name in _names(value.__code__)]
            return None, [value.__code__, value.__defaults__, value.__kwdefaults__, *_cells(value), *named]
        case types.FunctionType():
            return value.__qualname__, [getattr(value, "__wrapped__", None)]
        case types.CodeType():
            return (value.co_code, value.co_names), list(value.co_consts)
        case types.MethodType():
            return None, [value.__func__, value.__self__]
        case functools.partial():
            return None, [value.func, value.args, value.keywords]
        case tuple():
            return None, list(value)
        case dict():
            return None, list(value.items())
        case np.ndarray():
            return hashlib.sha256(value.tobytes()).hexdigest(), []
        case types.ModuleType() | type():
            return value.__name__, []
        case frozenset() | set():
            return sorted(map(repr, value)), []
        case list():  # Usually a log that the function appends to.
            return None, []
    if callable(value) and isinstance(call := type(value).__call__, types.FunctionType):
        return None, [call, getattr(value, "__dict__", None)]
    return type(value).__name__ if " at 0x" in repr(value) else repr(value), []


def _names(code: types.CodeType) -> Iterator[str]:
    """The globals that it, or a function inside it, loads."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _cells(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It is empty.
            yield cell.cell_contents
