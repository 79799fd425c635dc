"""Figure 1 of the AuxICA paper."""

from collections.abc import Iterable

from matplotlib.figure import Figure

from ..trials.paper import CONDITIONS, METHODS, Curve

_STYLES = (
    ("#0072b2", "o-"),
    ("#d55e00", "s-"),
    ("#009e73", "^-"),
    ("0.65", "--"),
    ("0.4", "-."),
    ("0.1", ":"),
)


def paper_figure(curves: Iterable[Curve]) -> Figure:
    """SNR against computing time, with a row for each kind of source and a column for each K."""
    figure = Figure(figsize=(9, 9.5), layout="constrained")
    panels = dict(zip(CONDITIONS, figure.subplots(3, 2, sharex="col", sharey="row").flat, strict=True))
    for curve in curves:
        colour, line = _STYLES[METHODS.index(curve.method)]
        microseconds = [1e6 * n * curve.seconds_per_iteration for n in curve.snr]
        panels[curve.source, curve.n_sources].semilogx(
            microseconds,
            [snr.mean() for snr in curve.snr.values()],
            line,
            color=colour,
            markersize=3.5,
            label=curve.method.name,
        )
    for (source, n_sources), panel in panels.items():
        title = f"{source.replace('_', '-').capitalize()}, K = {n_sources}"
        panel.set(title=title, xlabel="Computing time per trial (µs)", ylabel="Mean SNR (dB)")
        panel.grid(alpha=0.3)
        panel.label_outer()
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    return figure
