"""Options and checks that several commands share."""

import argparse
from collections.abc import Collection, Sequence
from pathlib import Path

from .._core.files import check_writable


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
