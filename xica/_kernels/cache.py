"""Compiled code, kept on disk between processes."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import time
import types
from collections.abc import Callable
from pathlib import Path

from .._core.files import writing

_PACKAGE = Path(__file__).parents[1]
_IMPORTED_AT = time.time()


def cached(key: object, make: Callable[[], bytes], version: bytes = b"") -> bytes:
    """What `make` gave for this key, unless that was under another `version`."""
    name = hashlib.sha256(repr(key).encode())
    path = _folder() / name.hexdigest()

    def sealed(content: bytes) -> bytes:
        # Running a damaged file would crash the process, so a checksum follows the content.
        return content + hashlib.sha256(name.digest() + version + content).digest()

    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored == sealed(content := stored[: -name.digest_size]):
            return content
    content = make()
    with contextlib.suppress(OSError):  # Without a writable folder, each process compiles for itself.
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing(path) as draft:
            draft.write_bytes(sealed(content))
    return content


def cached_by_name(key: object, make: Callable[[], bytes]) -> bytes:
    """Like `cached`, for a key that holds functions. Only xica's own are known by their names."""
    try:
        name, version = (_PACKAGE, _name(key)), _source_digest()
    except LookupError:
        return make()
    return cached(name, make, version)


def _folder() -> Path:
    import platformdirs

    try:
        return Path(os.environ.get("XICA_CACHE_DIR") or platformdirs.user_cache_dir("xica"))
    except RuntimeError:  # A user with no home, as in some containers.
        return Path(os.devnull)


def _name(value: object) -> object:
    if isinstance(value, tuple):
        return [_name(item) for item in value]
    if isinstance(value, types.MethodType):
        return _name((value.__func__, value.__self__))
    if isinstance(value, types.FunctionType) and _is_ours(value) and not value.__closure__:
        return value.__module__, value.__qualname__, list(value.__code__.co_positions())
    if dataclasses.is_dataclass(value) and _is_ours(type(value)):
        return type(value), _name(tuple(vars(value).values()))
    if isinstance(value, str | bytes | int | float | slice | None):
        return value
    raise LookupError(value)


def _is_ours(definition: Callable[..., object]) -> bool:
    return str(definition.__module__).startswith("xica.")


@functools.cache
def _source_digest() -> bytes:
    """Any change of xica's source may change what a name stands for."""
    paths = sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("*.cu")])
    try:
        content = b"".join(path.read_bytes() for path in paths)
        is_what_runs = paths and max(path.stat().st_ctime for path in paths) < _IMPORTED_AT
    except OSError as error:
        raise LookupError from error
    if not is_what_runs:
        raise LookupError("The source is missing, or has changed since it was imported.")
    return hashlib.sha256(content).digest()
