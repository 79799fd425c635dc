"""The slides' pipeline as written: CCA, a mixture of regressions, and the nearest utterance."""

from typing import Any

from .._core.backends import move_like, namespace
from .._core.interfaces import Array
from ..correlation import cca
from ..mixtures import regression_mixture
from .readout import Fit, Readout

N_VARIATES, N_EM_STEPS = 10, 30
_EM: dict[str, Any] = {"noise": "isotropic", "init": "projection", "max_iter": N_EM_STEPS, "tol": 0}


def fit_slides(X: Array, Y: Array, n_attributes: int, candidates: Array, **options: Any) -> Fit:
    """`candidates` are the utterances to answer with, on the host: one of each that repeats is enough.

    `options` replace the slides' own for `regression_mixture`.
    """
    xp, (n_pairs, n_features) = namespace(X), X.shape
    if n_pairs <= (fewest := max(n_features + Y.shape[1], n_attributes * (2 * N_VARIATES + 1))):
        raise ValueError(
            f'method="paper" needs more than {fewest} pairs for its parameters, and there are {n_pairs}. '
            "Add pairs, or use the default method."
        )
    analysis = cca(X, Y)
    U, V = (variates[:, : min(N_VARIATES, variates.shape[1])] for variates in analysis.transform(X, Y))
    mixture = regression_mixture(U, V, n_attributes, **_EM | options)
    coef = analysis.x_weights[:, : U.shape[1]] @ mixture.coef.mT
    utterances = move_like(candidates, V)
    intercept = mixture.intercept[:, None, :] - analysis.x_mean @ coef
    is_allowed = xp.ones((n_attributes, len(candidates)), dtype=xp.bool, device=V.device)
    readout = Readout(coef, intercept, xp.take(V, utterances, axis=0), is_allowed, utterances)
    return Fit(readout, xp.argmax(mixture.responsibilities, axis=1), analysis.correlations)
