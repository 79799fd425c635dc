"""Run the Monte-Carlo trials that a TOML file specifies, or resume them, and summarise their scores."""

import argparse
import contextlib
from pathlib import Path
from typing import Any

from ..io.outputs import output_files
from ..io.text import write_frame
from ._options import add_backend

_OVERRIDES = ("out", "n_trials", "backend", "memory")
_MOST_PRINTED_ROWS = 200
_FORMATS = {"mean": "{:.2f}", "interval": "+-{:.2f}", "q05": "{:.2f}", "n_iter": "{:.1f}"}
_FORMATS |= dict.fromkeys(["converged", "diverged"], "{:.2%}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spec", type=Path, metavar="SPEC.toml", help="its keys are those of xica.run_trials")
    parser.add_argument("-o", "--out", type=Path, help="the folder of the run (default: SPEC_trials)")
    parser.add_argument("--trials", type=float, dest="n_trials", metavar="N", help="for each condition")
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
    _report(Path(chosen["out"]).expanduser(), has_curves=chosen.get("score_at", []) != [])


def _client(address: str | None) -> Any:
    if address is None:
        return contextlib.nullcontext()
    try:
        from ..trials.cluster import Client
    except ImportError as error:
        raise ValueError(f'--scheduler needs Dask: pip install "dask[distributed]" ({error}).') from None
    return Client(address)


def _report(folder: Path, has_curves: bool) -> None:
    from .. import plot, trials
    from ..plot.trials import MOST_PANELS

    summary = trials.summarise(folder)
    print(f"SNR in dB, with the 95% confidence interval of its mean\n\n{_table(summary)}\n")
    reports: dict[str, Any] = {"summary": (summary, plot.trial_summary)}
    if has_curves:
        reports["curves"] = (trials.curves(folder), plot.trial_curves)
    is_drawable = len(summary) <= MOST_PANELS * summary["method"].nunique()
    names = [f"{name}.{suffix}" for name in reports for suffix in ("csv", "png")]
    with output_files(folder, names, force=True) as drafts:
        for name, (table, draw) in reports.items():
            write_frame(drafts / f"{name}.csv", table)
            if is_drawable and not table.empty:
                draw(table).savefig(drafts / f"{name}.png", dpi=110)
        names = [name for name in names if (drafts / name).exists()]
    print(f"Wrote {', '.join(names)} in {folder}. The scores are in its folder chunks.")
    if not is_drawable:
        print(f"There are no figures, since they hold at most {MOST_PANELS} conditions.")


def _table(summary: Any) -> str:
    summary = summary.assign(interval=summary["ci_high"] - summary["mean"])
    numbers = {name: summary[name].map(form.format) for name, form in _FORMATS.items()}
    shown = summary[["source", "n_sources", "n_samples", "noise", "method", "n_trials"]].assign(**numbers)
    return shown.to_string(index=False, max_rows=_MOST_PRINTED_ROWS)
