"""Separate the talkers in a recording from several microphones."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._core.backends import resolve_backend, to_numpy
from .._core.interfaces import Array
from .._kernels import Kernels
from ..audio.filters import METHODS
from ..audio.job import Job, Options, Reference
from ..audio.overview import overview
from ..audio.recording import MAX_SOURCES
from ..io.audio import AudioFiles, write_unclipped
from ..io.outputs import output_files
from ._options import add_backend, add_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", type=Path, nargs="+", metavar="IN", help="one multichannel file, or one for each recorder"
    )
    add_output(parser, "the folder to write to", "NAME_separated")
    parser.add_argument("--plot", action="store_true", help="also draw the spectrograms")
    parser.add_argument("-n", "--n-sources", type=int, help="how many talkers (default: count them)")
    parser.add_argument("--dereverberate", action="store_true", help="move late echo to the residual")
    parser.add_argument(
        "--no-synchronise", dest="synchronise", action="store_false", help="do not look for offsets and drift"
    )
    parser.add_argument(
        "--reference",
        type=microphone,
        help="the microphone to hear them at, from 0, or 'all' (default: the first that hears them)",
    )
    parser.add_argument("--method", choices=METHODS, default="auto")
    parser.add_argument("--window-ms", type=float, help="the window (default: from the recording, up to 640)")
    add_backend(parser, "numpy")


def microphone(text: str) -> Reference:
    return "all" if text.lower() == "all" else int(text)


class _Watched(AudioFiles):
    """A file that moves a progress bar as it is read."""

    bar: Any

    def blocks(self, length: int) -> Iterator[Array]:
        for block in super().blocks(length):
            self.bar.total = max(self.bar.total, self.bar.n + block.shape[-1])  # Drift adds a pass.
            self.bar.update(block.shape[-1])
            yield block


def run(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    files, backend = [_Watched([path]) for path in options.files], resolve_backend(options.backend)
    chosen, n_microphones = (
        Options(*(getattr(options, name) for name in Options._fields)),
        sum(f.shape[0] for f in files),
    )
    chosen.check(files[0].name, n_microphones)
    stem = options.files[0].stem
    folder = options.output or Path(f"{stem}_separated")
    names = [f"{stem}_{number}.wav" for number in range(options.n_sources or min(n_microphones, MAX_SOURCES))]
    residual, figures = f"{stem}_residual.wav", [f"{stem}.png"] * options.plot
    length, n_passes = sum(file.shape[1] for file in files), 1 + options.synchronise + options.dereverberate
    progress = {
        "bar_format": "{desc}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
        "leave": False,
        "disable": None,
    }
    with (
        output_files(
            folder, [*names, residual, *figures], inputs=options.files, force=options.force
        ) as drafts,
        tqdm(total=n_passes * length, desc="Finding the talkers: ", **progress) as bar,
    ):
        for file in files:
            file.bar = bar
        job = Job(files, chosen, backend, Kernels("auto"))
        bar.set_description("Separating")
        bar.reset(round(bar.n / n_passes))
        names = [*names[: len(job.references)], residual]
        unsorted, shape = (
            [drafts / f"unsorted-{name}" for name in names],
            (len(job.channels), job.recorders.shape[1]),
        )
        gain = write_unclipped(unsorted, map(to_numpy, job.outputs()), int(job.recorders.sample_rate), shape)
        for number, name in zip([*job.activity.order(), -1], names, strict=True):
            unsorted[number].rename(drafts / name)
        for name in figures:
            bar.set_description("Drawing")
            bar.reset()
            _draw(job, [drafts / name for name in names], gain).savefig(drafts / name, dpi=110)
    _report(job, names)
    print(f"Wrote {', '.join(names + figures)} in {folder}")
    if gain < 1:
        print(f"All are {-20 * math.log10(gain):.1f} dB quieter than in the recording, so that none clips.")


def _report(job: Job, names: list[str]) -> None:
    count, seconds = len(job.references), job.recorders.shape[1] / job.recorders.sample_rate
    print(f"{count} talker{'s' * (count != 1)} in {seconds:.1f} s")
    found = job.activity.levels_and_times()
    for name, number in zip(names, job.activity.order(), strict=False):
        level, time = found[number]
        print(f"  {name}: {level:.1f} dBFS at microphone {job.references[number]}, speaks for {time:.1f} s")
    clocks = job.recorders.clocks
    for clock in filter(any, dict.fromkeys(clocks)):
        numbers = [str(number) for number, own in enumerate(clocks) if own == clock]
        shift = f"offset {clock.offset_s:+.3f} s, drift {1e6 * clock.drift:+.1f} ppm"
        print(f"Synchronised microphone{'s' * (len(numbers) > 1)} {', '.join(numbers)}: {shift}")
    if not any(map(any, clocks)):
        print("The microphones were taken as synchronous.")


def _draw(job: Job, paths: list[Path], gain: float) -> Any:
    from ..plot.audio import draw_spectrograms

    microphones = [*(job.references[number] for number in job.activity.order()), job.reference]
    powers = [overview(job.recorders, job.reference)]
    for path, number in zip(paths, microphones, strict=True):
        powers.append(overview(AudioFiles([path]), number * job.is_everywhere) / gain**2)
    titles = [f"Microphone {job.reference}", *(path.name for path in paths)]
    return draw_spectrograms(np.stack(powers), job.recorders, titles)
