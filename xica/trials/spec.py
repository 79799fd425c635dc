"""Everything that a trial's scores depend on."""

import hashlib
import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import check_choice, check_positive, check_whole
from .._core.inputs import MAX_CHANNELS
from .._core.loop import MAX_ITER
from .checks import check_distinct, listed
from .columns import checked_scores
from .methods import SHARED_OPTIONS, AnyMethod, Method, checked_methods
from .sources import Source, checked_source
from .streams import stream_key
from .user import UserFunction

MAX_TRIALS = 10**9
_MOST_VALUES = 2 * 10**8  # In one trial.
_MOST_METHODS = 1000
_MOST_CONDITIONS = 10_000
_LOUDEST_NOISE = 1e6
_PRECISIONS = {"single": 32, "double": 64}
_PROBED_ENTRIES, _MOST_PROBED_TRIALS = 2**19, 1000


class Condition(NamedTuple):
    source: Source
    n_sources: int
    n_samples: int
    noise: float
    seed: int
    dtype: np.dtype[Any]

    @property
    def title(self) -> str:
        return f"{self.source.name}, {self.n_sources} x {self.n_samples}"

    def key(self, purpose: str) -> int:
        """Of a random stream. It omits the noise and the precision, so that those share their trials."""
        return stream_key(self.seed, self.source.name, self.n_sources, self.n_samples, purpose)


class Spec(NamedTuple):
    methods: tuple[AnyMethod, ...]
    conditions: tuple[Condition, ...]
    scores: dict[str, UserFunction | None]
    score_at: tuple[int, ...]
    description: dict[str, Any]
    """All of it as plain data. A user's function appears as a digest."""


def checked_spec(options: Mapping[str, Any]) -> Spec:
    """`options` are the arguments of `run_trials`."""
    precision, seed = options["precision"], check_whole("seed", options["seed"], 0, math.inf)
    check_choice("precision", precision, _PRECISIONS)
    methods = _methods(options, bits := _PRECISIONS[precision])
    scores, score_at = checked_scores(options["scores"]), _score_at(options, methods)
    sources = [checked_source(entry) for entry in listed("sources", options["sources"])]
    axes = _axes(options, sources)
    conditions, digests = [], {}
    for source, n_sources, n_samples in itertools.product(sources, axes["n_sources"], axes["n_samples"]):
        is_complex = source.is_complex((n_sources, n_samples))
        dtype = np.dtype(f"complex{2 * bits}" if is_complex else f"float{bits}")
        conditions += [Condition(source, n_sources, n_samples, level, seed, dtype) for level in axes["noise"]]
        if not source.is_built_in:
            digests[conditions[-1].title] = _digest(conditions[-1])
    description = {
        "methods": [method.describe() for method in methods],
        **axes,
        "source_digests": digests,
        "scores": [user.describe() if user else {"name": name} for name, user in scores.items()],
        "score_at": score_at,
        "precision": str(precision),
        "seed": seed,
    }
    return Spec(tuple(methods), tuple(conditions), scores, tuple(score_at), description)


def _methods(options: Mapping[str, Any], bits: int) -> list[AnyMethod]:
    shared = {key: options[key] for key in SHARED_OPTIONS if options[key] is not None}
    groups = (checked_methods(entry, shared, bits) for entry in listed("methods", options["methods"]))
    methods = list(itertools.islice(itertools.chain.from_iterable(groups), _MOST_METHODS + 1))
    if len(methods) > _MOST_METHODS:
        raise ValueError(f"methods and their options make over {_MOST_METHODS:,} combinations. Use fewer.")
    check_distinct("methods", (method.name for method in methods))
    return methods


def _counts(options: Mapping[str, Any], name: str, lowest: int, highest: int) -> list[int]:
    values = listed(name, options[name], or_empty=name == "score_at")
    return [check_whole(name, value, lowest, highest) for value in values]


def _score_at(options: Mapping[str, Any], methods: list[AnyMethod]) -> list[int]:
    counts = sorted(set(_counts(options, "score_at", 0, MAX_ITER)))
    limits = [method.max_iter for method in methods if isinstance(method, Method)]
    if counts and not limits:
        raise ValueError("score_at needs a built-in method, since your own are scored only at their end.")
    if counts and counts[-1] > max(limits):
        raise ValueError(f"score_at holds {counts[-1]}, but no method's max_iter is above {max(limits)}.")
    return counts


def _axes(options: Mapping[str, Any], sources: list[Source]) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {
        "sources": [source.name for source in sources],
        "n_sources": _counts(options, "n_sources", 2, MAX_CHANNELS),
        "n_samples": _counts(options, "n_samples", 3, _MOST_VALUES),
        "noise": [abs(check_positive("noise", x, or_zero=True)) for x in listed("noise", options["noise"])],
    }
    for name, values in axes.items():
        check_distinct(name, values)
    if (fewest := min(axes["n_samples"])) <= (most := max(axes["n_sources"])):
        raise ValueError(f"n_samples must be above n_sources, but they hold {fewest} and {most}.")
    if (largest := most * max(axes["n_samples"])) > _MOST_VALUES:
        raise ValueError(f"n_sources times n_samples is {largest:,}, and the limit is {_MOST_VALUES:,}.")
    if (loudest := max(axes["noise"])) > _LOUDEST_NOISE:
        raise ValueError(f"noise is a ratio of amplitudes, up to {_LOUDEST_NOISE:g}, not {loudest:g}.")
    if (count := math.prod(map(len, axes.values()))) > _MOST_CONDITIONS:
        raise ValueError(f"The grid has {count:,} conditions, and the limit is {_MOST_CONDITIONS:,}.")
    return axes


def _digest(condition: Condition) -> str:
    """Of the first trials' sources. Unlike a function's text, it changes with the constants that it reads."""
    shape = (condition.n_sources, condition.n_samples)
    n_trials = min(-(-_PROBED_ENTRIES // math.prod(shape)), _MOST_PROBED_TRIALS)
    drawn, again = (np.empty((count, *shape), condition.dtype) for count in (n_trials, -(-n_trials // 8)))
    for out in (drawn, again):
        with np.errstate(all="ignore"):
            condition.source.fill(out, condition.key("sources"), 0)
    if not np.isfinite(drawn).all():
        raise ValueError(f"Source {condition.source.name!r} gives NaN or an infinity.")
    if again.tobytes() != drawn[: len(again)].tobytes():
        raise ValueError(
            f"Source {condition.source.name!r} gives other numbers each time, so its trials could not be "
            "repeated. Take all randomness from its arguments."
        )
    return hashlib.sha256(drawn.tobytes()).hexdigest()
