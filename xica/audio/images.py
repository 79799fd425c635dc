"""How the microphones hear the sources of a demixing matrix: formulas, and what the aligner needs of them."""

from .._core.backends import namespace
from .._core.interfaces import Array, Evaluator, Namespace
from .._core.linalg import invert_unit_rows, orthogonalise, power, row_power, to_double
from .alignment import pooled

BINS_PER_GROUP = 4
SILENCE = 1e-20
"""A power far below the rounding of spectra whose peak is 1."""


def unit_rows_and_images(xp: Namespace, W: Array, dewhitening: Array) -> tuple[Array, Array]:
    """Rows of unit length, and for each a row of what the microphones hear of it."""
    W = to_double(xp, W)
    unit = W / xp.sqrt(row_power(xp, W))
    return unit, xp.matmul(dewhitening, invert_unit_rows(xp, unit)[0]).mT


def source_powers(kernels: Evaluator, Z: Array, W: Array) -> Array:
    xp = namespace(Z)
    out = xp.empty((*W.shape[:2], Z.shape[2]), dtype=xp.float32, device=Z.device)
    return kernels.map(_powers, Z, out, xp.astype(W, Z.dtype))


def _powers(xp: Namespace, Z: Array, W: Array) -> tuple[Array]:
    return (power(xp, W @ Z),)


def heard_rows(kernels: Evaluator, W: Array, dewhitening: Array) -> tuple[Array, Array]:
    """The rows and directions for the aligner. `dewhitening` leads from W's input to the microphones."""
    rows, directions = (namespace(W).astype(x, W.dtype) for x in kernels.run(_heard, None, W, dewhitening))
    return rows, directions


def _heard(xp: Namespace, _: None, W: Array, dewhitening: Array) -> tuple[Array, Array]:
    """Rows at the level at which the microphones hear each source, and the sources' directions."""
    unit, images = unit_rows_and_images(xp, W, dewhitening)
    length = xp.sqrt(row_power(xp, images) + SILENCE)
    # Close microphones hear all sources nearly alike. Orthogonal directions keep only how they differ.
    return length * unit, orthogonalise(xp, images / length + SILENCE)


def unit_columns(mixing: Array) -> Array:
    """The sources' directions."""
    xp = namespace(mixing)
    return mixing / xp.sqrt(xp.sum(power(xp, mixing), axis=1, keepdims=True) + SILENCE)


def first_good_microphones(levels: Array) -> list[int]:
    """From (microphones, sources) levels on the host, the first that hears each within 20 dB of the best."""
    return (levels >= 0.01 * levels.max(axis=0)).argmax(axis=0).tolist()


def smooth_over_frequency(powers: Array) -> Array:
    """For each group of bins, the mean over a dozen bins around it."""
    return smooth_groups(pooled(powers, BINS_PER_GROUP))


def smooth_groups(sums: Array) -> Array:
    own = sums / (3.5 * BINS_PER_GROUP)
    mean = 1.5 * own
    mean[1:, ...] += own[:-1, ...]
    mean[:-1, ...] += own[1:, ...]
    return mean
