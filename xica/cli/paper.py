"""Run the experiment of the AuxICA paper, print its table and draw its Figure 1."""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path

from .._core.checks import check_choice, check_count
from .._core.files import check_writable, writing
from ..trials.paper import CONDITIONS, METHODS, Curve, run_experiment

_MOST_TRIALS = 10_000  # All trials of a condition are in memory at once.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, help="the figure, as .png, .pdf or .svg (default: a new figure1*.png)"
    )
    parser.add_argument("--force", action="store_true", help="replace the figure if it exists")
    parser.add_argument("--trials", type=int, default=100, help="trials for each condition (default: 100)")
    parser.add_argument("--seed", type=int, default=0, help="seed of the trials (default: 0)")


def run(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ..plot import paper_figure

    n_trials, seed = (
        check_count("--trials", options.trials, 1, _MOST_TRIALS),
        check_count("--seed", options.seed, 0),
    )
    path = options.output or _default_path(options.force)
    check_choice("figure format", path.suffix.lower(), (".png", ".pdf", ".svg"))
    check_writable(path, options.force)
    experiment = run_experiment(n_trials, seed)
    curves = list(tqdm(experiment, total=len(CONDITIONS) * len(METHODS), unit="curve", leave=False))
    print(f"Mean SNR in dB over {n_trials} trials, by the number of iterations\n\n{_table(curves)}\n")
    with writing(path) as draft:
        paper_figure(curves).savefig(draft, dpi=110)
    print(f"Figure 1 is in {path}")


def _default_path(force: bool) -> Path:
    names = itertools.chain(["figure1.png"], (f"figure1-{n}.png" for n in itertools.count(2)))
    return next(path for path in map(Path, names) if force or not path.exists())


def _table(curves: Sequence[Curve]) -> str:
    rows = [
        ["", "", *(method.name for method in METHODS)],
        ["Source", "K", *(" / ".join(f"{n:4}" for n in method.tabled_at) for method in METHODS)],
    ]
    for (source, n_sources), own in itertools.groupby(curves, lambda curve: (curve.source, curve.n_sources)):
        scores = (" / ".join(f"{curve.snr[n].mean():4.1f}" for n in curve.method.tabled_at) for curve in own)
        rows.append([source, str(n_sources), *scores])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )
