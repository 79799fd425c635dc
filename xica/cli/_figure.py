"""The options and the file of a command that draws one figure."""

import argparse
import itertools
from pathlib import Path
from typing import Any

from .._core.checks import check_choice
from .._core.files import check_writable, writing
from ._options import add_output


def add_figure_arguments(
    parser: argparse.ArgumentParser, stem: str, seeded: str, seed: int | None = 0
) -> None:
    add_output(parser, "the figure, as .png, .pdf or .svg", f"a new {stem}*.png")
    parser.add_argument("--seed", type=int, default=seed, help=f"seed of {seeded} (default: 0)")


def figure_path(options: argparse.Namespace, stem: str) -> Path:
    """Where the figure will go. Ask before the work, so that a bad choice fails at once."""
    names = itertools.chain([f"{stem}.png"], (f"{stem}-{n}.png" for n in itertools.count(2)))
    path = options.output or next(path for path in map(Path, names) if options.force or not path.exists())
    check_choice("figure format", path.suffix.lower(), (".png", ".pdf", ".svg"))
    check_writable(path, options.force)
    return path


def save_figure(figure: Any, path: Path) -> None:
    with writing(path) as draft:
        figure.savefig(draft, dpi=110)
    print(f"The figure is in {path}")
