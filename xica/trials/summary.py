"""Statistics over trials, for each method and condition."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.checks import check_positive
from .._core.interfaces import Array
from .._core.loop import Status

if TYPE_CHECKING:
    import pandas as pd

    from .cells import Cell, Trials

_QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


def summarise(trials: Trials, confidence: float = 0.95) -> pd.DataFrame:
    """The final scores, with a row for each condition and method.

    Parameters
    ----------
    trials
        A table from `run_trials`, any selection of its rows, or a run's folder. A folder is read one column
        of one condition at a time, so its table need not fit in memory.
    confidence
        The level of the intervals.

    Returns
    -------
    pandas.DataFrame
        After the labels: n_trials; n_scored, the trials whose SNR is defined; the SNR's mean, with Student's
        interval ci_low to ci_high; its std, q05, q25, median, q75 and q95; the mean n_iter; the shares that
        converged and diverged, the latter with Wilson's interval diverged_low to diverged_high. Trials that
        diverged count with their last finite estimate.
    """
    import pandas as pd

    from .cells import open_cells

    cells, level = open_cells(trials), _upper_level(confidence)
    snr = _snr_rows(cells.of("snr"), level)
    n_iter = [{"n_iter": values.mean()} for _, values in cells.of("n_iter")]
    shares = [_shares(values, level) for _, values in cells.of("status")]
    return pd.DataFrame([a | b | c for a, b, c in zip(snr, n_iter, shares, strict=True)])


def curves(trials: Trials, confidence: float = 0.95) -> pd.DataFrame:
    """The scores on the way, with a row for each condition, method and iteration of `score_at`.

    The arguments, and the columns about the SNR, are those of `summarise`. A trial that has stopped keeps its
    score. A method has no rows past its `max_iter`.
    """
    import pandas as pd

    from .cells import open_cells

    cells, level = open_cells(trials), _upper_level(confidence)
    matches = (re.fullmatch(r"snr_(\d+)", str(name)) for name in cells.columns)
    if not (counts := sorted(int(match[1]) for match in matches if match)):
        raise ValueError("These trials were scored only at their end. Run them with score_at=[1, 2, 5, ...].")
    by_count = [_snr_rows(cells.of(f"snr_{count}"), level, iteration=count) for count in counts]
    return pd.DataFrame([row for rows in zip(*by_count, strict=True) for row in rows if row["n_scored"]])


def _upper_level(confidence: float) -> float:
    if check_positive("confidence", confidence) >= 1:
        raise ValueError(f"confidence must be below 1, such as 0.95, not {confidence!r}.")
    return (1 + confidence) / 2


def _snr_rows(cells: Iterable[Cell], level: float, **more_labels: int) -> list[dict[str, Any]]:
    return [labels | more_labels | _snr_statistics(values, level) for labels, values in cells]


def _snr_statistics(values: Array, level: float) -> dict[str, float]:
    from scipy.special import stdtrit

    scored = values[~np.isnan(values)]
    n, mean, std, quantiles = len(scored), math.nan, math.nan, np.full(len(_QUANTILES), math.nan)
    if n:
        mean = scored.mean(dtype=float)
        pieces = np.array_split(scored, 1 + n // 2**20)  # No copy of it all in double precision.
        std = math.sqrt(sum(np.square(x - mean).sum() for x in pieces) / (n - 1)) if n > 1 else math.nan
        quantiles = np.quantile(scored, list(_QUANTILES.values()), overwrite_input=True)
    margin = stdtrit(n - 1, level) * std / math.sqrt(n) if n > 1 else math.nan
    counts = {"n_trials": len(values), "n_scored": n}
    spread = {"mean": mean, "ci_low": mean - margin, "ci_high": mean + margin, "std": std}
    return counts | spread | dict(zip(_QUANTILES, quantiles.tolist(), strict=True))


def _shares(status: Array, level: float) -> dict[str, float]:
    from scipy.special import ndtri

    n, z = len(status), ndtri(level)
    converged, diverged = (np.count_nonzero(status == code) for code in (Status.CONVERGED, Status.DIVERGED))
    middle, margin = diverged + z**2 / 2, z * math.sqrt(diverged * (1 - diverged / n) + z**2 / 4)
    return {
        "converged": converged / n,
        "diverged": diverged / n,
        "diverged_low": (middle - margin) / (n + z**2) if diverged else 0.0,
        "diverged_high": min((middle + margin) / (n + z**2), 1.0),
    }
