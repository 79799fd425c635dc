"""Compiled code, kept on disk between processes.

It is filed under a fingerprint of the code and constants that made it, as this process holds them. So neither
a file that has changed since its import nor a patched function can leave wrong code for a later process.
"""

import contextlib
import functools
import hashlib
import marshal
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._core.files import writing

_MOST_BYTES = 2**29
# Code from these is known by its name.
_LIBRARIES = sys.stdlib_module_names | {"array_api_compat", "llvmlite", "numpy"}
_STATEFUL = ("xica._core.threads", __name__)  # They change as a process runs, and are never compiled.
_WRAPPERS = (types.MethodType, functools.partial, functools.cached_property, property)
_WRAPPED = ("__wrapped__", "registry", "__func__", "__self__", "fget", "func", "args", "keywords")


def cached(key: object, make: Callable[[], bytes], *modules: types.ModuleType) -> bytes:
    """What `make` gave for this key, with the same code and constants in its module and in `modules`.

    Where the key or those modules hold a user's function or class, nothing is kept.
    """
    makers = (sys.modules[make.__module__], *modules)
    try:
        # The makers are large, so they are looked at once, and again only before a write.
        name = _fingerprint((key, np.__version__, _first_fingerprint(makers)))
    except (LookupError, ValueError):  # The second is a closure with an empty cell.
        return make()
    path = _folder() / name.hex()

    def sealed(content: bytes) -> bytes:
        # Running a damaged file would crash the process, so a checksum follows the content.
        return content + hashlib.sha256(name + content).digest()

    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored == sealed(content := stored[: -len(name)]):
            return content
    content = make()
    with contextlib.suppress(OSError, LookupError, ValueError):  # Then each process compiles for itself.
        if _fingerprint(makers) == _first_fingerprint(makers):
            path.parent.mkdir(parents=True, exist_ok=True)
            _trim(path.parent)
            with writing(path) as draft:
                draft.write_bytes(sealed(content))
    return content


def cached_by_name(key: object, make: Callable[[], bytes]) -> bytes:
    """For code that passes through the tracer and a target: the packages beside this module."""
    packages = (x for _, x in sorted(vars(sys.modules[__package__]).items()) if hasattr(x, "__path__"))
    skeletons = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*/*.cu"))]
    return cached((key, skeletons), make, *packages)


@functools.cache
def _trim(folder: Path) -> None:
    """Once in a process, keep the newest files that fit the limit. Files with other names are not ours."""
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


def _fingerprint(root: object) -> bytes:
    """A digest of `root` and of all that it refers to. A user's function or class raises LookupError."""
    words: list[object] = []
    numbers: dict[int, int] = {}
    for value in (found := [root]):  # The list grows, and holds each object so that no id is used twice.
        if value is None or type(value) in (str, bytes, int, float, bool):
            words.append(value)
        elif type(value) is tuple or type(value) is list:
            words.append([len(value)])
            found += value
        else:
            found += [] if id(value) in numbers else [_contents(value)]
            words.append((numbers.setdefault(id(value), len(numbers)),))
    return hashlib.sha256(marshal.dumps(words, 2)).digest()  # Later formats depend on reference counts.


_first_fingerprint = functools.cache(_fingerprint)


def _contents(value: Any) -> object:
    """What the behaviour of an object depends on."""
    if isinstance(value, types.FunctionType) and _is_ours(value.__globals__.get("__name__", "")):
        code, names = _summary(value.__code__)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return code, value.__defaults__, value.__kwdefaults__, cells, [*map(value.__globals__.get, names)]
    if isinstance(value, types.ModuleType):
        return _members(value) if _is_ours(value.__name__) else value.__name__
    if isinstance(value, type) and _is_ours(value.__module__):
        return value.__qualname__, value.__bases__, _members(value)
    if _is_ours(type(value).__module__):
        # A dataclass's other attributes are cached properties, which come and go.
        fields = getattr(value, "__dataclass_fields__", getattr(value, "__dict__", ()))
        return type(value), [getattr(value, name) for name in fields], isinstance(value, tuple) and [*value]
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
    # The text of a lock, or of a library's function, holds an address.
    return getattr(value, "__qualname__", None) if " at 0x" in repr(value) else repr(value)


@functools.cache
def _summary(code: types.CodeType) -> tuple[bytes, list[str]]:
    """Its fingerprint, and the names that it or a function inside it may look up."""
    inner = {item: _summary(item) for item in code.co_consts if isinstance(item, types.CodeType)}
    constants = [inner.get(item, item) for item in code.co_consts]
    names = set(code.co_names).union(*(names for _, names in inner.values()))
    return _fingerprint((code.co_code, code.co_names, code.co_varnames, constants)), sorted(names)


def _members(owner: object) -> list[object]:
    """Of a module or a class. Submodules, annotations and other special data may appear at any time."""
    return [
        (name, value)
        for name, value in vars(owner).copy().items()
        if not isinstance(value, types.ModuleType)
        and (not name.startswith("__") or (isinstance(value, types.FunctionType) and "annot" not in name))
    ]


@functools.cache
def _is_ours(module: str) -> bool:
    """True for a module of xica's, and False for a library's. That of a user raises LookupError."""
    if (package := module.partition(".")[0]) != "xica" and package not in _LIBRARIES:
        raise LookupError(module)
    return package == "xica" and module not in _STATEFUL
