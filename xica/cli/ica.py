"""Separate the channels of an array, a table, audio or an EEG or MEG recording into independent sources."""

import argparse
import dataclasses
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ..io import eeg
from ..io.channels import Selection
from ..io.export import write_channels, write_matrix, write_sources
from ..io.notes import as_ranges
from ..io.outputs import output_files
from ..io.signals import SignalFile, read_signals
from ..separation.ica import auxica
from ..separation.models import MODELS
from ..separation.report import IdentifiabilityWarning
from ..separation.result import ICAResult
from ..separation.rules import RULES
from ._delays import delayed_share
from ._options import add_backend, add_output

type Writer = Callable[[Path, ICAResult], object]

_AUXICA_OPTIONS = ("n_components", "method", "contrast", "max_iter", "tol", "backend")
_MOST_DELAYED_SHARE = 0.05
_MOST_UNCOMPILED_ENTRIES = 20_000  # For one call on so few, loading the compiler takes longer than it saves.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE", help="one recording, or a file for each channel")
    add_output(parser, "the folder to write to", "NAME_ica")
    add("--plot", action="store_true", help="also draw the sources, convergence and scalp maps")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a table's decimal mark: . or ,")
    for option, what in (("--channels", "the only channels to use"), ("--skip", "channels to leave out")):
        text = f'{what}, as in Fz,Cz or "RAW_*"; may be repeated'
        add(option, action="append", default=[], metavar="NAMES", help=text)
    text = "how many sources, a share of the variance such as 0.99, or auto (default: the data's rank)"
    add("-n", "--n-components", type=components, help=text)
    add("--no-reject", action="store_true", help="also fit glitches and bursts")
    add("--method", choices=("auto", *RULES), default="auto")
    add("--contrast", choices=MODELS, default="auto")
    add("--max-iter", type=int, default=1000)
    add("--tol", type=float, help="the bound on the relative gradient")
    add_backend(parser, "numpy")


def components(text: str) -> float | str:
    return "auto" if text.lower() == "auto" else int(text) if text.isdecimal() else float(text)


def run(options: argparse.Namespace) -> None:
    recording = read_signals(options.files, options.decimal, Selection(options.channels, options.skip))
    first = options.files[0]
    _check(recording, first, options.plot)
    stem = Path(first.stem).stem if first.suffix.lower() == ".gz" else first.stem
    folder, writers = options.output or Path(f"{stem}_ica"), dict(_writers(recording, stem, options.plot))
    with output_files(folder, list(writers), inputs=options.files, force=options.force) as drafts:
        result = _fit(recording, options)
        for name, write in writers.items():
            write(drafts / name, result)
        names = [name for name in writers if (drafts / name).exists()]
    for label, value in _report(recording, result):
        print(f"{label:12}{value}")
    print(f"{'Wrote':12}{', '.join(names)} in {folder}")
    for text in _doubts(recording, result):
        warnings.warn(text, stacklevel=1)


def _doubts(recording: SignalFile, result: ICAResult) -> Iterator[str]:
    if result.rank.ndim == 0 and result.converged and not result.identifiable.all():
        yield (
            f"Sources {as_ranges(np.flatnonzero(~result.identifiable))} are not identifiable: other mixtures "
            "of them fit as well, as they do if sources are close to Gaussian."
        )
    is_audio = recording.suffix == ".wav"
    if is_audio and delayed_share(result.sources, recording.sample_rate or 0) > _MOST_DELAYED_SHARE:
        yield (
            "The sources are still mixed with delays or echoes, as in a room, which one matrix cannot undo. "
            "Use `xica separate` for a recording from microphones."
        )


def _check(recording: SignalFile, path: Path, with_plots: bool) -> None:
    n_channels, is_good = recording.signals.shape[-2], recording.is_good
    if n_channels < 2:
        notes = "".join(f" Left out: {note}." for note in recording.left_out)
        raise ValueError(f"{path} has fewer than two channels, so there is nothing to separate.{notes}")
    if with_plots and recording.signals.ndim > 2:
        raise ValueError(f"--plot draws one problem, and {path} holds a batch.")
    if is_good is not None and is_good.sum() <= n_channels:
        raise ValueError(f"Only {is_good.sum()} samples of {path} lie outside gaps and bad segments.")


def _fit(recording: SignalFile, options: argparse.Namespace) -> ICAResult:
    chosen = {name: getattr(options, name) for name in _AUXICA_OPTIONS} | {"history": options.plot}
    signals, is_good = recording.signals, recording.is_good
    chosen |= {"sample_weight": is_good, "reject": False if options.no_reject else "auto"}
    if signals.size <= _MOST_UNCOMPILED_ENTRIES:
        chosen["kernels"] = "reference"
    if signals.ndim == 2:  # `_doubts` names the sources instead.
        warnings.simplefilter("ignore", IdentifiabilityWarning)
    if not recording.info:
        return auxica(signals, **chosen)
    scales = eeg.type_scales(signals, recording.info, is_good)
    result = auxica(signals / scales, **chosen)
    return dataclasses.replace(
        result,
        demixing=result.demixing / scales.T,
        mixing=result.mixing * scales,
        mean=result.mean * scales,
        _minimiser=result._minimiser / scales.T,
    )


def _writers(recording: SignalFile, stem: str, with_plots: bool) -> Iterator[tuple[str, Writer]]:
    """The name of each file that the run may write, and the function that writes it."""
    signals, suffix, names, rate, is_good, *_, info = recording
    yield "result.npz", lambda path, result: result.save(path)
    yield f"sources{suffix}", lambda path, result: write_sources(path, result.sources, recording)
    matrix_suffix = ".npy" if suffix == ".npy" else ".csv"
    yield f"demixing{matrix_suffix}", lambda path, result: write_matrix(path, result.demixing)
    yield f"mixing{matrix_suffix}", lambda path, result: write_matrix(path, result.mixing)
    if names and signals.ndim == 2:
        yield "channels.csv", lambda path, result: write_channels(path, names, result.mixing, result.demixing)
    if info:
        yield f"{stem}-ica.fif", lambda path, result: eeg.write_mne_ica(path, result, signals, info, is_good)
    if with_plots:
        from ..plot import ica as plot

        yield "sources.png", lambda path, result: plot.sources(result, rate).savefig(path)
        yield "convergence.png", lambda path, result: plot.convergence(result).savefig(path)
        if info:

            def draw_maps(path: Path, result: ICAResult) -> None:
                if maps := plot.scalp_maps(result, info):
                    maps.savefig(path)

            yield "maps.png", draw_maps


def _report(recording: SignalFile, result: ICAResult) -> Iterator[tuple[str, str]]:
    *batch, n_channels, n_samples = recording.signals.shape
    problems = f", {result.rank.size} problems" if batch else ""
    filtered = f", high-passed at {eeg.HIGH_PASS_HZ:g} Hz" if recording.info else ""
    yield "Input", f"{n_channels} channels, {n_samples} samples{problems}{filtered}"
    if recording.names:
        yield "Channels", ", ".join(map(repr, recording.names))
    yield from (("Left out", note) for note in recording.left_out)
    if recording.is_good is not None and len(bad := np.flatnonzero(~recording.is_good)):
        yield "Marked bad" if recording.info else "Gaps", f"{len(bad)} samples, not fitted: {as_ranges(bad)}"
    if count := result.rejected.sum():
        where = "" if batch else f": {as_ranges(np.flatnonzero(result.rejected))}"
        yield "Rejected", f"{count} samples as artefacts, not fitted but kept in the sources{where}"
    yield "Rank", _span(result.rank)
    yield "Sources", f"{result.sources.shape[-2]}, of which {_span(result.subgaussian.sum(-1))} sub-Gaussian"
    yield "Iterations", _span(result.n_iter)
    n_converged = result.converged.sum()
    yield "Converged", f"{n_converged} of {result.rank.size}" if batch else ("no", "yes")[n_converged]


def _span(values: np.typing.NDArray[np.integer]) -> str:
    return f"{values.min()}" if values.min() == values.max() else f"{values.min()} to {values.max()}"
