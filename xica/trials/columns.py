"""Which scores a run gives, and the columns that hold them."""

import re
from collections.abc import Iterable
from typing import Any

from .._core.checks import check_choice
from .._core.loop import Status
from .checks import check_distinct, listed
from .user import UserFunction, is_user_entry, named_function

CONDITION = ["source", "n_sources", "n_samples", "noise"]
STATUSES = [*(status.name.lower() for status in Status), "failed"]
FAILED = len(Status)
"""A user's function raised an error."""
UNCOUNTED = -1
"""The `n_iter` of a user's method."""
NOT_SCORES = ["method", *CONDITION, "trial", "n_iter", "status"]
BUILT_IN_SCORES = ("snr", "amari")


def score_columns(names: Iterable[str], score_at: Iterable[int]) -> list[list[str]]:
    """For each score, its column at the end and those at the iterations of `score_at`."""
    return [[name, *(f"{name}_{count}" for count in score_at)] for name in names]


def checked_scores(entries: Any) -> dict[str, UserFunction | None]:
    """By name. The built-in scores have no function here."""
    scores = [_checked_score(entry) for entry in listed("scores", entries)]
    check_distinct("scores", (name for name, _ in scores))
    return dict(scores)


def _checked_score(entry: Any) -> tuple[str, UserFunction | None]:
    if not is_user_entry(entry):
        check_choice("score", entry, BUILT_IN_SCORES)
        return str(entry), None
    name, _, function = named_function("score", entry, "function")
    if name in (*BUILT_IN_SCORES, *NOT_SCORES):
        raise ValueError(f"The table has a column {name!r} already. Give your score another name.")
    # It is part of the names of files, and of the columns for `score_at`.
    if not name.isidentifier() or re.search(r"_\d+$", name):
        raise ValueError(f"A score's name must be an identifier that does not end as _1 does, not {name!r}.")
    return name, UserFunction(name, function, is_batched=True)
