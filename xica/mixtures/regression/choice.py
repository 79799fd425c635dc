"""The number of components that BIC prefers, for each problem on its own."""

import math
from collections.abc import Iterable

from ..._core.backends import namespace
from ..._core.control import choose
from ..._core.interfaces import Fields, Namespace
from ..._core.loop import Status
from ..._core.stacks import pad

_COMPONENT_AXES = {"weights": -1, "intercept": -2, "coef": -3, "covariance": -3, "responsibilities": -1}


def with_lowest_bic(fits: Iterable[Fields]) -> Fields:
    """Of fits with ever more components. One that collapsed is chosen only if all did."""
    best: Fields = {}
    scores = []
    for fit in fits:
        xp = namespace(fit["bic"])
        scores.append(xp.where(fit["status"] == int(Status.DIVERGED), math.inf, fit["bic"]))
        if best:
            best = _widened(xp, best, fit["weights"].shape[-1], fit["restarts"].shape[-1])
            is_better = scores[-1] < xp.min(xp.stack(scores[:-1]), axis=0)
            chosen = choose(xp, is_better, tuple(fit.values()), tuple(best.values()))
            fit = dict(zip(fit, chosen, strict=True))
        best = fit
    return best | {"bics": xp.stack(scores, axis=-1)}


def _widened(xp: Namespace, fit: Fields, n_components: int, n_runs: int) -> Fields:
    """With further components of weight 0, whose covariance is regular so that densities can be taken."""
    fills = {"covariance": fit["covariance"][:, :1, ...]}
    wider = {key: pad(fit[key], n_components, axis, fills.get(key)) for key, axis in _COMPONENT_AXES.items()}
    return fit | wider | {"restarts": pad(fit["restarts"], n_runs, -1, fit["restarts"][:, -1:])}


def trimmed(fit: Fields) -> Fields:
    """Without the components that no problem has."""
    kept = slice(int(namespace(fit["weights"]).max(fit["n_components"])))
    return fit | {key: fit[key][..., kept, *[slice(None)] * ~axis] for key, axis in _COMPONENT_AXES.items()}
