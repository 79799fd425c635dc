"""The `xica` command."""

import argparse
import sys
from collections.abc import Sequence

from .. import BackendError, __version__
from . import ica, paper

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="xica", description="Blind source separation.")
    parser.add_argument("--version", action="version", version=f"xica {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (ica, paper):
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    options = parser.parse_args(arguments)
    try:
        options.run(options)
    except (BackendError, OSError, ValueError) as error:
        sys.exit(f"xica: {error}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
