"""How independent the sources are, where no truth is known."""

import math

from .._core.backends import move_like, namespace, stage, where_input_lives
from .._core.inputs import as_signals, check_finite
from .._core.interfaces import Array
from .._core.linalg import is_complex, to_double


@where_input_lives
def mutual_information_reduction(demixing: Array, X: Array) -> Array:
    """How much less the sources ``demixing @ X`` depend on each other than the channels do, in bits a sample.

    It is ``sum h(x_i) - sum h(y_k) + log|det W|`` (Delorme and others, 2012), with Vasicek's estimate of each
    entropy from spacings of ``sqrt(samples)``. Higher is better. Compare methods on the same X only.

    Parameters
    ----------
    demixing : (..., channels, channels)
    X : (..., channels, samples)
        Real.

    Returns
    -------
    (...)
    """
    X = stage(template := as_signals(X), None)
    xp, demixing = namespace(X), move_like(as_signals(demixing, "demixing"), X)
    if is_complex(xp, X) or is_complex(xp, demixing):
        raise ValueError("The mutual information reduction is defined for real signals only.")
    if demixing.shape[-2:] != (X.shape[-2],) * 2 or X.shape[-1] <= max(X.shape[-2], 4):
        raise ValueError(
            "demixing must be (..., channels, channels) and X (..., channels, samples) with more samples, "
            f"but they are {tuple(demixing.shape)} and {tuple(X.shape)}. For fewer sources, reduce X first."
        )
    check_finite(demixing, "demixing")
    check_finite(X)
    X, demixing = to_double(xp, X), to_double(xp, demixing)
    nats = _entropy(X) - _entropy(demixing @ X) + xp.linalg.slogdet(demixing)[1]
    return move_like(nats / math.log(2), template)


def _entropy(signals: Array) -> Array:
    """Summed over the rows, and up to a constant."""
    xp, n_samples = namespace(signals), signals.shape[-1]
    ordered, m = xp.sort(signals, axis=-1, stable=False), round(math.sqrt(n_samples))
    spacings = ordered[..., m:] - ordered[..., :-m]
    if not xp.all(spacings > 0):
        raise ValueError(f"A signal has one value in over {m} samples, so its entropy cannot be estimated.")
    return xp.sum(xp.mean(xp.log(spacings), axis=-1), axis=-1)
