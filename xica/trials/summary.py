"""Statistics over trials, for each method and condition."""

__lazy_modules__ = ["scipy.special"]  # A run that is not summarised does not need it.

import math
import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from .._core.interfaces import Array
from .._core.loop import Status
from .._core.tables import upper_level
from .cells import Trials, chosen_score, open_cells
from .columns import UNCOUNTED

_QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


def summarise(
    trials: Trials, confidence: float = 0.95, *, score: str | None = None, baseline: str | None = None
) -> pd.DataFrame:
    """The final scores, with a row for each condition and method.

    Parameters
    ----------
    trials
        A table from `run_trials`, any selection of its rows, or a run's folder. A folder is read one column
        of one condition at a time, so its table need not fit in memory.
    confidence
        The level of the intervals.
    score
        Which score. By default the SNR, or if the run has none, its first.
    baseline
        The name of a method to compare each with, trial by trial.

    Returns
    -------
    pandas.DataFrame
        After the labels: n_trials; n_scored, the trials whose score is defined; its mean, with Student's
        interval ci_low to ci_high; its std, q05, q25, median, q75 and q95; the mean n_iter; the shares that
        converged and diverged, the latter with Wilson's interval diverged_low to diverged_high. Trials that
        diverged count with their last finite estimate. With a baseline: difference, the mean of the score
        less the baseline's over the n_pairs trials that have both; its interval difference_low to
        difference_high; and p_value, of the paired t test.
    """
    cells, level = open_cells(trials), upper_level(confidence)
    score = chosen_score(cells, score)
    rows = _score_rows(cells, score, level, baseline, score=score)
    n_iter = [{"n_iter": x.mean() if x.min() > UNCOUNTED else math.nan} for _, x in cells.of("n_iter")]
    shares = [_shares(values, level) for _, values in cells.of("status")]
    return pd.DataFrame([a | b | c for a, b, c in zip(rows, n_iter, shares, strict=True)])


def curves(
    trials: Trials, confidence: float = 0.95, *, score: str | None = None, baseline: str | None = None
) -> pd.DataFrame:
    """The scores on the way, with a row for each condition, method and iteration of `score_at`.

    The arguments, and the columns about the score, are those of `summarise`. A trial that has stopped keeps
    its score. A method has no rows past its `max_iter`.
    """
    cells, level = open_cells(trials), upper_level(confidence)
    score = chosen_score(cells, score)
    matches = (re.fullmatch(rf"{re.escape(score)}_(\d+)", str(name)) for name in cells.columns)
    if not (counts := sorted(int(match[1]) for match in matches if match)):
        raise ValueError("These trials were scored only at their end. Run them with score_at=[1, 2, 5, ...].")
    by_count = [_score_rows(cells, f"{score}_{n}", level, baseline, score=score, iteration=n) for n in counts]
    return pd.DataFrame([row for rows in zip(*by_count, strict=True) for row in rows if row["n_scored"]])


@np.errstate(invalid="ignore")  # A user's score may be infinite.
def _score_rows(
    cells: Any, column: str, level: float, baseline: str | None, **more_labels: object
) -> list[dict[str, Any]]:
    rows = [labels | more_labels | _statistics(values, level) for labels, values in cells.of(column)]
    if baseline is None:
        return rows
    differences = cells.differences(column, baseline)
    return [row | _paired(values, level) for row, values in zip(rows, differences, strict=True)]


def _statistics(values: Array, level: float) -> dict[str, float]:
    scored = values[~np.isnan(values)]
    mean, std, margin = _mean_and_spread(scored, level)
    levels = list(_QUANTILES.values())
    quantiles = np.quantile(scored if len(scored) else [math.nan], levels, overwrite_input=True).tolist()
    counts = {"n_trials": len(values), "n_scored": len(scored)}
    spread = {"mean": mean, "ci_low": mean - margin, "ci_high": mean + margin, "std": std}
    return counts | spread | dict(zip(_QUANTILES, quantiles, strict=True))


def _paired(differences: Array, level: float) -> dict[str, float]:
    n = len(pairs := differences[~np.isnan(differences)])
    mean, std, margin = _mean_and_spread(pairs, level)
    p_value = 2 * stdtr(n - 1, -abs(mean) * math.sqrt(n) / std) if std > 0 else math.nan
    interval = {"difference": mean, "difference_low": mean - margin, "difference_high": mean + margin}
    return {"n_pairs": n} | interval | {"p_value": p_value}


def _mean_and_spread(values: Array, level: float) -> tuple[float, float, float]:
    """The mean, the standard deviation, and half the width of the mean's interval."""
    mean = values.mean(dtype=float) if (n := len(values)) else math.nan
    if n < 2:
        return mean, math.nan, math.nan
    pieces = np.array_split(values, 1 + n // 2**20)  # No copy of it all in double precision.
    std = math.sqrt(sum(np.square(x - mean).sum() for x in pieces) / (n - 1))
    return mean, std, stdtrit(n - 1, level) * std / math.sqrt(n)


def _shares(status: Array, level: float) -> dict[str, float]:
    """With Wilson's interval. Importing `scipy.stats` for it would take longer than a small run."""
    n, z = len(status), ndtri(level)
    converged, diverged = (np.count_nonzero(status == code) for code in (Status.CONVERGED, Status.DIVERGED))
    middle, margin = diverged + z**2 / 2, z * math.sqrt(diverged * (1 - diverged / n) + z**2 / 4)
    return {
        "converged": converged / n,
        "diverged": diverged / n,
        "diverged_low": (middle - margin) / (n + z**2) if diverged else 0.0,
        "diverged_high": min((middle + margin) / (n + z**2), 1.0),
    }
