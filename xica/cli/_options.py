"""Options, checks and files that several commands share."""

import argparse
import itertools
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from .._core.checks import check_choice
from .._core.files import check_writable, writing


def add_backend(parser: argparse.ArgumentParser, default: str | None, shown: str = "%(default)s") -> None:
    parser.add_argument(
        "--backend",
        choices=("numpy", "cupy", "auto"),
        default=default,
        help=f"the CPU, the GPU, or the GPU if there is one (default: {shown})",
    )


def add_output(parser: argparse.ArgumentParser, what: str, default: str) -> None:
    parser.add_argument("-o", "--output", type=Path, help=f"{what} (default: {default})")
    parser.add_argument("--force", action="store_true", help="replace what an earlier run wrote there")


def check_outputs(paths: Sequence[Path], inputs: Collection[Path], force: bool) -> None:
    """Fail before the work. The paths share a folder, which is only made once the work has begun well."""
    folder = paths[0].parent.absolute()
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    if not (existing := missing[-1].parent if missing else folder).is_dir():
        raise NotADirectoryError(f"{existing} is a file. Name a folder with -o.")
    for path in missing[-1:] or paths:
        if path.exists() and any(map(path.samefile, inputs)):
            raise ValueError(f"{path} is an input. Choose another place with -o.")
        check_writable(path, force)


def add_figure_arguments(parser: argparse.ArgumentParser, stem: str, seeded: str) -> None:
    add_output(parser, "the figure, as .png, .pdf or .svg", f"a new {stem}*.png")
    parser.add_argument("--seed", type=int, default=0, help=f"seed of {seeded} (default: 0)")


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
