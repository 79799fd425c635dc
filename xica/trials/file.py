"""A specification in a TOML file, whose keys are the arguments of `run_trials`."""

import functools
import runpy
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..io.text import read_text
from .api import with_defaults
from .checks import check_keys

_MOST_BYTES = 2**20
_FUNCTION_KEYS = {"function", "from_uniform", "batched"}


def read_options(path: Path) -> dict[str, Any]:
    """Paths in the file are relative to its folder."""
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path} is over 1 MB, so it is not a specification.")
    try:
        options = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    if not options:
        raise ValueError(f'{path} holds no specification. Begin with a line such as methods = ["auxica1"].')
    check_keys(options, [key for key in with_defaults({}) if key != "client"], str(path))
    if isinstance(options.get("out"), str) and options["out"]:
        options["out"] = path.parent / Path(options["out"]).expanduser()
    load = functools.cache(lambda name: runpy.run_path(str(path.parent / name)))
    for entries in (options.get(name, []) for name in ("sources", "methods", "scores")):
        for entry in entries if isinstance(entries, list) else [entries]:
            for key in _FUNCTION_KEYS.intersection(entry if isinstance(entry, dict) else ()):
                entry[key] = _function(key, entry[key], load)
    return options


def _function(key: str, reference: Any, load: Callable[[str], dict[str, Any]]) -> Any:
    """Run as a script and not imported, the function travels to a cluster's workers without its file."""
    file, _, name = str(reference).rpartition(":")
    if not file.endswith(".py"):
        raise ValueError(f'{key} must look like "my_sources.py:student", not {reference!r}.')
    if not callable(function := load(file).get(name)):
        raise ValueError(f"{file} has no function {name!r}.")
    return function
