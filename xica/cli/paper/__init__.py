"""Run the experiment of the AuxICA paper, print its table and draw its Figure 1."""

import argparse
from pathlib import Path
from typing import Any

from .._options import add_backend, add_figure_arguments, figure_file

_DEFAULTS: dict[str, Any] = {"trials": 100, "seed": 0, "backend": "auto"}
_TABLED_SWEEPS = (5, 10, 50)


class _SubCommands(argparse._SubParsersAction):  # type: ignore[type-arg]
    """Refuses the options of the bare command before a sub-command, which argparse would drop."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        for name, value in vars(namespace).items():
            if value is not parser.get_default(name):
                parser.error(f"--{name} comes before {values[0]}. Put a command's options after its name.")
        super().__call__(parser, namespace, values, option_string)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.register("action", "parsers", _SubCommands)
    add_figure_arguments(parser, "figure1", seeded="the trials")
    parser.set_defaults(seed=None)  # So that `_SubCommands` can tell whether it was given.
    parser.add_argument("--trials", type=float, help="trials for each condition (default: 100)")
    add_backend(parser, None, "auto")
    parser.add_argument("--folder", type=Path, help="keep the scores here, to resume or extend the run")


def run(options: argparse.Namespace) -> None:
    import pandas as pd

    from ... import plot, trials
    from ..._core.checks import check_whole
    from ...trials.paper import EXPERIMENT, iteration_times
    from ...trials.spec import MAX_TRIALS

    given = _DEFAULTS | {name: value for name, value in vars(options).items() if value is not None}
    experiment: dict[str, Any] = EXPERIMENT | {name: given[name] for name in ("seed", "backend")}
    experiment["n_trials"] = check_whole("--trials", given["trials"], 1, MAX_TRIALS)
    with figure_file(options, "figure1") as save_figure:
        if options.folder:
            trials.write_trials(options.folder, **experiment)
        curves = trials.curves(options.folder or trials.run_trials(**experiment))
        print(f"Mean SNR in dB over {curves['n_trials'].min():,} trials, by the number of iterations\n")
        print(f"{_table(curves)}\n")
        save_figure(plot.paper_figure(curves, pd.DataFrame(iteration_times(experiment["backend"]))))


def _table(curves: Any) -> str:
    is_last = curves["iteration"] == curves.groupby("method")["iteration"].transform("max")
    is_early = curves["method"].str.startswith("Aux") & curves["iteration"].isin(_TABLED_SWEEPS)
    shown = curves[is_last | is_early]
    counts = shown.groupby("method", sort=False)["iteration"].unique()
    rows = [["", "", *counts.index], ["Source", "K", *(" / ".join(f"{n:4}" for n in own) for own in counts)]]
    for (source, n_sources), own in shown.groupby(["source", "n_sources"], sort=False):
        means = (" / ".join(f"{x:4.1f}" for x in own["mean"][own["method"] == name]) for name in counts.index)
        rows.append([source, str(n_sources), *means])
    left, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(left), *map(str.rjust, rest, widths)]) for name, *rest in rows)
