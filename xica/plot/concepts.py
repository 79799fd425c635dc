"""The figures of Akaho's digit experiment."""

import numpy as np
from matplotlib.figure import Figure

from .._core.interfaces import Array
from ..concepts.experiment import COLUMNS, METHODS, N_ATTRIBUTES, SHARES, Score, accuracies
from ._colours import BLUE, RED

_GREY = "0.65"
_N_SHOWN = 50


def canonical_correlations(values: Array, shuffled: Array) -> Figure:
    """The first 50, beside those of the same images and utterances paired at random."""
    figure = Figure(figsize=(6.5, 3.6), layout="constrained")
    panel = figure.subplots()
    for series, colour, label in ((values, BLUE, "DataSet(1)"), (shuffled, _GREY, "Shuffled")):
        shown = series[:_N_SHOWN]
        panel.plot(np.arange(len(shown)) + 1, shown, "o-", color=colour, markersize=3.5, label=label)
    panel.axhline(N_ATTRIBUTES**-0.5, color="0.2", linestyle=":", label="One attribute, known exactly: 1/√3")
    panel.set(xlabel="Dimension", ylabel="Canonical correlation", ylim=(0, 0.7))
    panel.grid(alpha=0.3)
    panel.legend(frameon=False, loc="lower left")
    return figure


def accuracy(scores: list[Score]) -> Figure:
    """Each attribute on DataSet(1), and all three as the pairs are thinned."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    bars, lines = figure.subplots(1, 2, sharey=True)
    for offset, method, colour in zip((-0.27, 0, 0.27), METHODS, (_GREY, RED, BLUE), strict=True):
        means = np.array([accuracies(scores, method, share).mean(axis=0) for share in SHARES])
        bars.bar(np.arange(len(COLUMNS)) + offset, means[0], 0.27, color=colour, label=method)
        lines.plot(SHARES, means[:, -1], "o-", color=colour)
    bars.set_xticks(range(len(COLUMNS)), COLUMNS)
    bars.set(title="DataSet(1)", ylabel="Unseen images answered right (%)", ylim=(0, 104))
    lines.set(title="All three words", xlabel="Share of the pairs kept", xticks=SHARES)
    lines.invert_xaxis()
    lines.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(METHODS), frameon=False)
    return figure
