"""Compiled code, kept on disk between processes.

It is filed under a fingerprint of the code and constants that made it, as this process holds them. So neither
a file that has changed since its import nor a patched function can leave wrong code for a later process.
"""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import os
import sys
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .._core.files import writing

_PACKAGE = Path(__file__).parents[1]
_MOST_BYTES = 2**29
_WRITES_BETWEEN_TRIMS = 32
_writes = itertools.count()
# Code from these is known by its name.
_LIBRARIES = sys.stdlib_module_names | {"array_api_compat", "llvmlite", "numpy"}
_STATEFUL = ("xica._core.threads", __name__)  # They change as a process runs, and are never compiled.
_PLAIN = {str, bytes, int, float, bool, types.NoneType}
_WRAPPED = ("__wrapped__", "registry", "__func__", "__self__", "fget", "func", "args", "keywords")
_WRAPPERS = (types.MethodType, functools.partial, functools.cached_property, property)


def cached(key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key of plain data, with the same code and constants in its module."""
    try:
        name = key, _fingerprint(sys.modules[make.__module__])
    except LookupError:
        return make()
    return _stored(name, make)


def cached_by_name(key: object, make: Callable[[], bytes]) -> bytes:
    """Like `cached`, for a key that holds functions and classes. If one is a user's, nothing is kept."""
    names = sorted(name for name in sys.modules.copy() if name.startswith(f"{__package__}."))
    packages = (sys.modules[name] for name in names if hasattr(sys.modules[name], "__path__"))
    compiler = (sys.modules[make.__module__], *packages)
    try:
        name = np.__version__, _fingerprint(key), _first_fingerprint(compiler), _files_stamp()
    except (LookupError, OSError):
        return make()
    # The compiler is large, so it is looked at again only before a write.
    return _stored(name, make, may_write=lambda: _fingerprint(compiler) == _first_fingerprint(compiler))


def _stored(key: object, make: Callable[[], bytes], may_write: Callable[[], bool] = lambda: True) -> bytes:
    name = hashlib.sha256(repr(key).encode())
    path = _folder() / name.hexdigest()

    def sealed(content: bytes) -> bytes:
        # Running a damaged file would crash the process, so a checksum follows the content.
        return content + hashlib.sha256(name.digest() + content).digest()

    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored == sealed(content := stored[: -name.digest_size]):
            with contextlib.suppress(OSError):  # The folder may be read-only.
                os.utime(path)
            return content
    content = make()
    with contextlib.suppress(OSError, LookupError):  # Then each process compiles for itself.
        if may_write():
            path.parent.mkdir(parents=True, exist_ok=True)
            with writing(path) as draft:
                draft.write_bytes(sealed(content))
            if next(_writes) % _WRITES_BETWEEN_TRIMS == 0:
                _trim(path.parent)
    return content


def _trim(folder: Path) -> None:
    """Keep the most recently used files that fit the limit. Files with other names are not ours."""
    files, total = {path: path.stat() for path in folder.glob("[0-9a-f]" * 64)}, 0
    for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
        if (total := total + files[path].st_size) > _MOST_BYTES:
            path.unlink(missing_ok=True)


def _folder() -> Path:
    import platformdirs

    try:
        return Path(os.environ.get("XICA_CACHE_DIR") or platformdirs.user_cache_dir("xica"))
    except RuntimeError:  # A user with no home, as in some containers.
        return Path(os.devnull)


@functools.cache
def _files_stamp() -> bytes:
    """For what a fingerprint cannot see: data files, and modules that a function imports as it runs."""
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(_PACKAGE) for name in names)
    sources = sorted(path for path in paths if path.endswith((".py", ".cu")))
    return _fingerprint([(status.st_mtime_ns, status.st_size) for status in map(os.stat, sources)])


def _fingerprint(root: object) -> bytes:
    """A digest of `root` and of all that it refers to. A user's function or class raises LookupError."""
    words: list[object] = []
    seen: dict[int, tuple[int, object]] = {}  # It holds each object, so that no id is used again.
    waiting: list[Any] = [root]
    while waiting:
        if type(value := waiting.pop()) in _PLAIN:
            words.append(value)
        elif type(value) in (tuple, list):
            words.append([len(value)])
            waiting += value
        elif id(value) in seen:
            words.append((seen[id(value)][0],))
        else:
            seen[id(value)] = len(seen), value
            waiting.append(_contents(value))
    return hashlib.sha256(repr(words).encode()).digest()


_first_fingerprint = functools.cache(_fingerprint)


def _contents(value: Any) -> object:
    """What the behaviour of an object depends on."""
    if isinstance(value, types.FunctionType) and _is_ours(value.__globals__.get("__name__", "")):
        digest, names = _code_summary(value.__code__)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return digest, value.__defaults__, value.__kwdefaults__, cells, _members(value.__globals__, names)
    if isinstance(value, types.ModuleType):
        return _members(vars(value), vars(value)) if _is_ours(value.__name__) else value.__name__
    if isinstance(value, type) and _is_ours(value.__module__):
        return value.__qualname__, value.__bases__, _members(vars(value), vars(value))
    if _is_ours(type(value).__module__):
        fields = (
            [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else ()
        )
        state = [getattr(value, name) for name in fields] or getattr(value, "__dict__", None)
        return type(value), state, list(value) if isinstance(value, tuple) else None
    if isinstance(value, _WRAPPERS) or hasattr(value, "__wrapped__"):
        return [getattr(value, name, None) for name in _WRAPPED]
    if isinstance(value, dict | types.MappingProxyType):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(_fingerprint, value))
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, value.tobytes()
    if callable(value) and not hasattr(value, "__name__"):
        raise LookupError(value)
    if " at 0x" in (text := repr(value)):  # Such as a lock, or a library's function.
        return type(value).__name__, getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    return text


def _members(space: Any, names: Iterable[str]) -> list[object]:
    """The named entries of a namespace, but for those that Python adds: it does so lazily."""
    found: list[object] = []
    for name in filter(space.__contains__, list(names)):
        value = space[name]
        is_added = name.startswith("__") and ("annot" in name or not _is_from_a_file(value))
        is_submodule = isinstance(value, types.ModuleType) and "__path__" in space
        if not (is_added or (is_submodule and value.__name__.startswith(f"{space['__name__']}."))):
            found += name, value
    return found


def _is_from_a_file(value: object) -> bool:
    return isinstance(value, types.FunctionType) and not value.__code__.co_filename.startswith("<")


@functools.cache
def _code_summary(code: types.CodeType) -> tuple[str, list[str]]:
    """Its digest, and the names that it may look up."""
    names, constants = set(code.co_names), list(code.co_consts)
    for place, constant in enumerate(constants):
        if isinstance(constant, types.CodeType):
            constants[place], inner_names = _code_summary(constant)
            names.update(inner_names)
        elif isinstance(constant, frozenset):
            constants[place] = sorted(map(repr, constant))
    text = repr((code.co_names, code.co_varnames, constants))
    return hashlib.sha256(code.co_code + text.encode()).hexdigest(), sorted(names)


@functools.cache
def _is_ours(module: str) -> bool:
    """True for a module of xica's, and False for a library's. That of a user raises LookupError."""
    if (package := module.partition(".")[0]) != "xica" and package not in _LIBRARIES:
        raise LookupError(module)
    return package == "xica" and module not in _STATEFUL
