"""The `xica` command."""

import argparse
import importlib
import pkgutil
import signal
import sys
import types
import warnings
from collections.abc import Sequence

import numpy as np

from .. import BackendError, __version__

_MISUSED, _SIGNALLED = 2, 128


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="xica", description="Blind source separation and mixture learning.")
    parser.add_argument("--version", action="version", version=f"xica {__version__}")
    _add_commands(parser, sys.modules[__name__], sys.argv[1:] if arguments is None else arguments)
    options = parser.parse_args(arguments)
    # Until it has freed one large block, glibc returns the temporaries of each pass to the system, and gets
    # new pages for the next (see M_MMAP_THRESHOLD in mallopt(3)). The library leaves that as it is in a
    # user's process, but this process is ours. The block is never touched.
    np.empty(2**24, np.uint8)
    # Unwinding removes the drafts of unfinished files.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNALLED + number))
    try:
        _run(options)
    except (BackendError, OSError, ValueError) as error:
        sys.exit(f"xica: {error}")
    except KeyboardInterrupt:
        sys.exit(_SIGNALLED + signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _run(options: argparse.Namespace) -> None:
    """Warnings come as plain lines, after the command's own output."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        try:
            options.run(options)
        finally:  # A warning may be what explains an error.
            for text in dict.fromkeys(str(warning.message) for warning in caught):
                print(f"Warning: {text}", file=sys.stderr)


def _add_commands(parser: argparse.ArgumentParser, package: types.ModuleType, words: Sequence[str]) -> None:
    """Each public module is a command, with `add_arguments` and `run`. Packages hold sub-commands."""
    names = [module.name for module in pkgutil.iter_modules(package.__path__) if module.name[0] != "_"]
    commands = parser.add_subparsers(metavar="COMMAND")
    if not hasattr(package, "run"):
        parser.set_defaults(run=lambda _: parser.exit(_MISUSED, parser.format_help()))
    # Importing only the command that was named saves a tenth of a short run.
    for name in words[:1] if words and words[0] in names else names:
        command = importlib.import_module(f".{name}", package.__name__)
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        if hasattr(command, "run"):
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
        if hasattr(command, "__path__"):
            _add_commands(subparser, command, words[1:])
