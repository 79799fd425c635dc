"""Run the Monte-Carlo trials that a TOML file specifies, or resume them, and summarise their scores."""

import argparse
import contextlib
from pathlib import Path
from typing import Any

from ..io.export import write_frame
from ..io.outputs import output_files
from ._options import add_backend

_OVERRIDES = ("out", "n_trials", "backend", "memory")
_MOST_PRINTED_ROWS = 200
_FORMATS = {"n_iter": "{:.1f}", "converged": "{:.2%}", "diverged": "{:.2%}"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spec", type=Path, metavar="SPEC.toml", help="its keys are those of xica.run_trials")
    parser.add_argument("-o", "--out", type=Path, help="the folder of the run (default: SPEC_trials)")
    parser.add_argument("--trials", type=float, dest="n_trials", metavar="N", help="for each condition")
    parser.add_argument("--baseline", metavar="METHOD", help="compare each method with this one, in pairs")
    add_backend(parser, None, "the file's, or auto")
    parser.add_argument("--memory", metavar="SIZE", help="the budget that sizes a chunk, such as 500MB")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")


def run(options: argparse.Namespace) -> None:
    from ..trials import write_trials
    from ..trials.file import read_options

    chosen = {"out": options.spec.with_name(f"{options.spec.stem}_trials")} | read_options(options.spec)
    chosen |= {name: value for name in _OVERRIDES if (value := getattr(options, name)) is not None}
    with _client(options.scheduler) as client:
        write_trials(**chosen, client=client)
    has_curves = chosen.get("score_at", []) != []
    _report(Path(chosen["out"]).expanduser(), has_curves, options.baseline)


def _client(address: str | None) -> Any:
    if address is None:
        return contextlib.nullcontext()
    try:
        from ..trials.cluster import Client
    except ImportError as error:
        raise ValueError(f'--scheduler needs Dask: pip install "dask[distributed]" ({error}).') from None
    return Client(address)


def _report(folder: Path, has_curves: bool, baseline: str | None) -> None:
    import pandas as pd

    from .. import plot, trials
    from ..plot.trials import MOST_PANELS
    from ..trials.folder import Folder

    grid = Folder(folder).grid
    kinds: dict[str, Any] = {"summary": (trials.summarise, plot.trial_summary)}
    if has_curves:
        kinds["curves"] = (trials.curves, plot.trial_curves)
    suffixes = {score: f"_{score}.png" if number else ".png" for number, score in enumerate(grid.score_names)}
    names = [kind + suffix for kind in kinds for suffix in (".csv", *suffixes.values())]
    is_drawable = len(grid.conditions) <= MOST_PANELS
    with output_files(folder, names, force=True) as drafts:
        for kind, (summarise, draw) in kinds.items():
            tables = {score: summarise(folder, score=score, baseline=baseline) for score in suffixes}
            write_frame(drafts / f"{kind}.csv", pd.concat(tables.values()))
            for score, table in tables.items():
                if kind == "summary":
                    print(_table(table, score, baseline), end="\n\n")
                if is_drawable and not table.empty:
                    draw(table).savefig(drafts / (kind + suffixes[score]), dpi=110)
        names = [name for name in names if (drafts / name).exists()]
    print(f"Wrote {', '.join(names)} in {folder}. The scores are in its folder chunks.")
    if not is_drawable:
        print(f"There are no figures, since they hold at most {MOST_PANELS} conditions.")


def _table(summary: Any, score: str, baseline: str | None) -> str:
    title, form = ("SNR in dB", "{:.2f}") if score == "snr" else (score, "{:.4g}")
    title += ", with the 95% confidence interval of its mean"
    shown = summary[["source", "n_sources", "n_samples", "noise", "method", "n_trials"]]
    if (summary["n_scored"] < summary["n_trials"]).any():
        shown = shown.assign(n_scored=summary["n_scored"])

    def with_interval(mean: str, high: str) -> Any:
        return summary[mean].map(form.format) + " +-" + (summary[high] - summary[mean]).map(form.format)

    shown = shown.assign(mean=with_interval("mean", "ci_high"), q05=summary["q05"].map(form.format))
    if baseline is not None:
        title += f" and of its paired difference from {baseline}"
        shown = shown.assign(difference=with_interval("difference", "difference_high"))
    rest = {name: summary[name].map(style.format, na_action="ignore") for name, style in _FORMATS.items()}
    return f"{title}\n\n{shown.assign(**rest).to_string(index=False, na_rep='', max_rows=_MOST_PRINTED_ROWS)}"
