"""Options, checks and files that several commands share."""

import argparse
import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .._core.checks import check_choice
from .._core.files import check_writable
from ..io.outputs import output_files


def add_backend(parser: argparse.ArgumentParser, default: str | None, shown: str = "%(default)s") -> None:
    text = f"the CPU, the GPU, or the GPU if there is one (default: {shown})"
    parser.add_argument("--backend", choices=("numpy", "cupy", "auto"), default=default, help=text)


def add_output(parser: argparse.ArgumentParser, what: str, default: str) -> None:
    parser.add_argument("-o", "--output", type=Path, help=f"{what} (default: {default})")
    parser.add_argument("--force", action="store_true", help="replace what an earlier run wrote there")


def add_figure_arguments(parser: argparse.ArgumentParser, stem: str, seeded: str) -> None:
    add_output(parser, "the figure, as .png, .pdf or .svg", f"a new {stem}*.png")
    parser.add_argument("--seed", type=int, default=0, help=f"seed of {seeded} (default: 0)")


@contextlib.contextmanager
def figure_file(options: argparse.Namespace, stem: str) -> Iterator[Callable[[Any], None]]:
    """Gives a function that saves the figure. Enter before the work, so that a bad choice fails at once."""
    names = itertools.chain([f"{stem}.png"], (f"{stem}-{n}.png" for n in itertools.count(2)))
    path = options.output or next(path for path in map(Path, names) if options.force or not path.exists())
    check_choice("figure format", path.suffix.lower(), (".png", ".pdf", ".svg"))
    check_writable(path, options.force)
    with output_files(path.parent, [path.name], force=options.force) as drafts:
        yield lambda figure: figure.savefig(drafts / path.name, dpi=110)
    print(f"The figure is in {path}")
