"""Users' methods and scores: their checks, and calls that catch their errors so that a run goes on."""

import contextlib
import threading
import traceback
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array
from .._core.stacks import pad
from .checks import check_keys, check_label
from .fingerprint import fingerprint

# A function of one trial often holds an estimator or a generator, which two threads must not share.
_ONE_AT_A_TIME = threading.RLock()


class TrialWarning(UserWarning):
    """A method or a score of the user's raised an error in some trial."""


class UserFunction(NamedTuple):
    """``function(*arrays)`` of one trial on the host, or if batched ``function(xp, *stacks)``."""

    name: str
    function: Callable[..., Any]
    is_batched: bool

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "batched" if self.is_batched else "function": fingerprint(self.function)}


def named_function(kind: str, entry: Any, *keys: str) -> tuple[str, str, Callable[..., Any]]:
    """From a function, or a dict with one of the keys: its name, that key and the function."""
    entry = {"function": entry} if callable(entry) else entry
    check_keys(entry, ("name", *keys), f"a {kind} of your own")
    given = [key for key in keys if key in entry]
    if len(given) != 1 or not callable(function := entry[given[0]]):
        raise ValueError(f"A {kind} of your own needs one callable, as {' or '.join(keys)}: {entry!r}.")
    name = entry.get("name", getattr(function, "__name__", "<unnamed>").lstrip("_"))
    if name in ("<lambda>", "<unnamed>"):
        raise ValueError(f'Give that {kind} a name: {kind}s=[{{"name": "mine", "{given[0]}": ...}}].')
    return check_label(kind, name), given[0], function


def is_user_entry(entry: object) -> bool:
    return callable(entry) or isinstance(entry, Mapping)


class Calls:
    """Calls of users' functions on the trials of one batch. It keeps the first error of each."""

    def __init__(self, wanted: range, condition: str) -> None:
        self._wanted, self._condition = wanted, condition
        self.errors: dict[str, str] = {}

    def fill(self, out: Array, user: UserFunction, trials: Array, *stacks: Array) -> Array:
        """Write each trial's result to `out`, and say on the host which trials failed."""
        xp, has_failed = namespace(out), np.zeros(out.shape[0], bool)
        if user.is_batched:
            with contextlib.suppress(Exception):  # The trials then go one by one, so that only some fail.
                _store(user.function(xp, *(stack.copy() for stack in stacks)), out)
                return has_failed
        target, stacks = (out, stacks) if user.is_batched else (to_numpy(out), tuple(map(to_numpy, stacks)))
        for row, trial in enumerate(to_numpy(trials).tolist()):
            if trial not in self._wanted:
                continue
            place, first = (slice(row, row + 1), (xp,)) if user.is_batched else (row, ())
            try:
                with _ONE_AT_A_TIME:
                    _store(user.function(*first, *(stack[place].copy() for stack in stacks)), target[place])
            except Exception as error:
                has_failed[row] = True
                if user.name not in self.errors:
                    self.errors[user.name] = self._report(user, trial, error)
        out[...] = move_like(target, out)
        return has_failed

    def _report(self, user: UserFunction, trial: int, error: Exception) -> str:
        frames = error.__traceback__ and error.__traceback__.tb_next
        shown = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        return (
            f"{user.name} failed in trial {trial} of {self._condition}. The run goes on, and each such trial "
            f'has the status "failed".\n{shown}'
        )


def _store(result: Any, out: Array) -> None:
    array = result if hasattr(result, "__dlpack__") else np.asarray(result)
    if isinstance(array, np.ndarray) and array.dtype.kind not in "biufc":
        raise TypeError(f"It must return numbers of shape {out.shape}, not {type(result).__name__}.")
    if array.ndim == out.ndim > 1 and array.shape[-2] < out.shape[-2]:  # It found fewer sources.
        array = pad(array, out.shape[-2], -2)
    if tuple(array.shape) != out.shape:
        raise ValueError(f"It must return numbers of shape {out.shape}, not {tuple(array.shape)}.")
    namespace(out).copyto(out, move_like(array, out))
