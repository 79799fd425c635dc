"""The public functions."""

import inspect
import os
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._core.backends import resolve_backend
from .._core.checks import check_whole
from ..datasets import SOURCES, Mixture
from ..separation.models.contrast import Contrast
from .checks import check_keys
from .chunks import Chunk
from .folder import Folder
from .generation import batch_holding, draw_batch
from .run import Run
from .spec import MAX_TRIALS, checked_spec
from .table import Grid, Table


def run_trials(
    methods: Any = "auto",
    sources: Any = SOURCES,
    n_sources: int | Sequence[int] = (2, 6),
    n_samples: int | Sequence[int] = 1000,
    *,
    noise: float | Sequence[float] = 0.0,
    n_trials: int = 1000,
    seed: int = 0,
    scores: Any = "snr",
    score_at: int | Sequence[int] = (),
    contrast: str | Contrast = "auto",
    center: bool | Literal["auto"] = "auto",
    max_iter: int | None = None,
    tol: float | None = None,
    precision: Literal["single", "double"] = "single",
    backend: Literal["auto", "numpy", "cupy"] = "auto",
    memory: float | str | None = None,
    out: str | os.PathLike[str] | None = None,
    client: Any = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Separate random mixtures with each method, under each condition, and score the results.

    A condition is a combination of `sources`, `n_sources`, `n_samples` and `noise`; each takes one value or
    a list. All methods see the same trials. On one backend and kind of processor, a trial's data and scores
    do not depend on `n_trials`, `memory`, `client`, resuming, or the rest of the grid.

    Parameters
    ----------
    methods
        "auto", "auxica1", "auxica2", "iss", "fastica" or "natural_gradient". For options, give a dict such as
        ``{"method": "natural_gradient", "step_size": [0.1, 0.2], "name": "Gradient"}``; lists make a grid.
        Your own is a ``function(X)`` from one trial's (channels, samples) to its demixing matrix, or a dict
        with a "name" and either that "function" or "batched": ``f(xp, X)``, for a stack on the device.
    sources
        Complex: "stationary", "sparse", "heavy_tailed", "qpsk", "qam16", "gaussian". Real: "laplace",
        "real_sparse", "real_heavy_tailed", "uniform", "binary", "real_gaussian". Your own is a
        ``function(rng, shape)`` that draws one trial's sources from a NumPy generator, or a dict with a
        "name" and either that "function" or "from_uniform": ``f(xp, u, v)``, which runs on the device.
    n_sources, n_samples
        There are as many channels as sources, and the mixing matrix is normal with variance 1.
    noise
        The amplitude of white Gaussian noise on the channels, relative to that of the trial's mixture.
    n_trials
        For each condition.
    scores
        "snr", "amari", or your own ``function(xp, demixing, mixing)`` from stacks to a number for each trial,
        or a dict of a "name" and that "function".
    score_at
        Iterations after which to score the built-in methods as well.
    contrast, center, max_iter, tol
        As in `xica.auxica`, for the methods that do not set their own.
    seed
        Of all trials.
    precision
        "single" or "double", for the data and the iteration.
    backend
        With a `client`, "auto" asks a worker.
    memory
        The budget that sizes a chunk, in bytes or as "500 MB". The table is not part of it.
    out
        A folder that keeps each finished chunk. A second call resumes there, or extends `n_trials`.
    client
        A ``dask.distributed.Client`` to run the chunks on.
    progress
        Whether to show a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each condition, method and trial: method, source, n_sources, n_samples, noise, trial, each
        score, n_iter, status, and such as ``snr_N`` for each N of `score_at`. The SNR is in dB, and is that
        of ``xica.metrics.snr(result.project_back(), mixture.images())``, where the images are centred if
        the method centres.

    Warns
    -----
    TrialWarning
        With the first error that each of your methods and scores raises. Such a trial's status is "failed".

    Examples
    --------
    >>> import xica
    >>> table = xica.run_trials(["auxica1", "fastica"], "sparse", 2, n_trials=500, progress=False)
    >>> xica.trials.summarise(table).set_index("method")["mean"].idxmax()
    'auxica1'
    """
    run = Run(dict(locals()))
    grid = Grid(run.spec.description)
    extent = [Chunk(number, 0, run.n_trials) for number in range(len(grid.conditions))]
    table = Table(grid, extent, f"The table for n_trials={run.n_trials:,}")
    run.complete(table.put)
    return table.frame()


def write_trials(out: str | os.PathLike[str], **options: Any) -> None:
    """`run_trials` into the folder `out`, without holding the table in memory. The options are the same."""
    Run(with_defaults(options | {"out": "" if out is None else out})).complete(lambda *_: None)


def read_trials(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The table of all trials that a folder holds, even while its run is unfinished."""
    stored = Folder(folder)
    table = Table(stored.grid, chunks := stored.chunks())
    for chunk in chunks:
        table.put(chunk, stored.read(chunk))
    return table.frame()


def regenerate(
    source: Any,
    n_sources: int,
    n_samples: int,
    trial: int,
    *,
    noise: float = 0.0,
    seed: int = 0,
    precision: Literal["single", "double"] = "single",
    backend: Literal["auto", "numpy", "cupy"] = "auto",
) -> Mixture:
    """The data behind a row of the table, as arrays of the backend. Its signals include any noise."""
    axes = {"sources": [source], "n_sources": [n_sources], "n_samples": [n_samples], "noise": [noise]}
    [condition] = checked_spec(with_defaults(axes | {"seed": seed, "precision": precision})).conditions
    device = resolve_backend(backend) or "numpy"
    trial = check_whole("trial", trial, 0, MAX_TRIALS - 1)
    with np.errstate(all="ignore"):
        signals, latents, mixing, _, _ = draw_batch(condition, trial, device)
    index, rows = batch_holding(condition, trial, device).index(trial), slice(condition.n_sources)
    return Mixture(signals[index].copy(), latents[index, rows].copy(), mixing[index, :, rows].copy())


def with_defaults(options: dict[str, Any]) -> dict[str, Any]:
    defaults = {name: value.default for name, value in inspect.signature(run_trials).parameters.items()}
    check_keys(options, defaults, "the options")
    return defaults | options
