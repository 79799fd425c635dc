"""Separate the channels of a .npy, CSV, TSV or audio file into independent sources."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ..io.outputs import output_files
from ..io.signals import SignalFile, read_signals, write_sources
from ..separation.ica import auxica
from ..separation.models import MODELS
from ..separation.result import ICAResult
from ..separation.rules import RULES
from ._options import add_backend, add_output

_AUXICA_OPTIONS = ("n_components", "method", "contrast", "max_iter", "tol", "backend")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="its longer axis is taken for the samples")
    add_output(parser, "the folder to write to", "NAME_ica")
    parser.add_argument("--plot", action="store_true", help="also draw the sources and the convergence")
    parser.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="a table's decimal mark: . or ,"
    )
    parser.add_argument(
        "--skip", action="append", default=[], metavar="COLUMN", help="a column to ignore; may be repeated"
    )
    parser.add_argument("-n", "--n-components", type=int, help="how many sources (default: the data's rank)")
    parser.add_argument("--method", choices=("auto", *RULES), default="auto")
    parser.add_argument("--contrast", choices=MODELS, default="auto")
    parser.add_argument("--max-iter", type=int, default=1000)
    parser.add_argument("--tol", type=float, help="the bound on the relative gradient")
    add_backend(parser, "numpy")


def run(options: argparse.Namespace) -> None:
    recording = read_signals(options.file, options.decimal, options.skip)
    if recording.signals.shape[-2] < 2:
        raise ValueError(f"{options.file} has fewer than two channels, so there is nothing to separate.")
    if options.plot and recording.signals.ndim > 2:
        raise ValueError(f"--plot draws one problem, and {options.file} holds a batch.")
    folder = options.output or Path(f"{options.file.stem}_ica")
    writers = dict(_writers(recording, options.plot))
    chosen = {name: getattr(options, name) for name in _AUXICA_OPTIONS}
    with output_files(folder, list(writers), inputs=[options.file], force=options.force) as drafts:
        result = auxica(recording.signals, history=options.plot, **chosen)
        for name, write in writers.items():
            write(drafts / name, result)
    for label, value in _report(recording, result):
        print(f"{label:12}{value}")
    print(f"{'Wrote':12}{', '.join(writers)} in {folder}")


def _writers(
    recording: SignalFile, with_plots: bool
) -> Iterator[tuple[str, Callable[[Path, ICAResult], object]]]:
    yield "result.npz", lambda path, result: result.save(path)
    yield f"sources{recording.suffix}", lambda path, result: write_sources(path, result.sources, recording)
    if recording.suffix == ".npy":
        yield "demixing.npy", lambda path, result: np.save(path, result.demixing)
        yield "mixing.npy", lambda path, result: np.save(path, result.mixing)
    else:
        yield "demixing.csv", lambda path, result: np.savetxt(path, result.demixing, delimiter=",")
        yield "mixing.csv", lambda path, result: np.savetxt(path, result.mixing, delimiter=",")
    if with_plots:
        from .. import plot

        yield "sources.png", lambda path, result: plot.sources(result, recording.sample_rate).savefig(path)
        yield "convergence.png", lambda path, result: plot.convergence(result).savefig(path)


def _report(recording: SignalFile, result: ICAResult) -> Iterator[tuple[str, str]]:
    *batch, n_channels, n_samples = recording.signals.shape
    problems = f", {result.rank.size} problems" if batch else ""
    yield "Input", f"{n_channels} channels, {n_samples} samples{problems}"
    if recording.left_out:
        yield "Left out", f"{', '.join(map(repr, recording.left_out))}: text, or always rising like a time"
    yield "Rank", _span(result.rank)
    yield "Sources", f"{result.sources.shape[-2]}, of which {_span(result.subgaussian.sum(-1))} sub-Gaussian"
    yield "Iterations", _span(result.n_iter)
    n_converged = result.converged.sum()
    yield "Converged", f"{n_converged} of {result.rank.size}" if batch else ("no", "yes")[n_converged]


def _span(values: np.typing.NDArray[np.integer]) -> str:
    return f"{values.min()}" if values.min() == values.max() else f"{values.min()} to {values.max()}"
